//! Finding the names that a collection's file selects.

use std::collections::BTreeSet;

use mcpdex_model::{
    NamePattern, ServerName,
    collection::{CollectionSpec, Selector},
};

use super::unlisted::fetch_unlisted;
use crate::{Result, tx::Tx};

/// What a file's `[[servers]]` find in the catalogue.
#[derive(Default)]
pub(super) struct Selection {
    pub names: BTreeSet<ServerName>,
    pub warnings: Vec<String>,
}

impl Tx {
    pub(super) async fn select(&mut self, spec: &CollectionSpec) -> Result<Selection> {
        let mut selection = Selection::default();
        for selector in &spec.servers {
            let found = self.names_matching(&selector.name).await?;
            selection
                .warnings
                .extend(self.warning(spec, selector, &found).await?);
            selection.names.extend(found);
        }
        Ok(selection)
    }

    /// Case is ignored. An unlisted server matches only its exact name.
    pub async fn names_matching(&mut self, pattern: &NamePattern) -> Result<Vec<ServerName>> {
        if let Ok(name) = pattern.parse()
            && fetch_unlisted(&name, self.into()).await?.is_some()
        {
            return Ok(vec![name]);
        }

        let first = pattern.trim_end_matches('*').to_ascii_lowercase();
        // `~` sorts after every character that a name can hold.
        let last = if pattern.is_wildcard() {
            format!("{first}~")
        } else {
            first.clone()
        };

        let query = sql!(
            "SELECT name FROM servers WHERE lower_name >= ? AND lower_name <= ? ORDER BY name",
            first,
            last,
        );
        query.parsed_column(self).await
    }

    /// Says why a selector selects nothing.
    async fn warning(
        &mut self,
        spec: &CollectionSpec,
        selector: &Selector,
        found: &[ServerName],
    ) -> Result<Option<String>> {
        let wanted = &selector.name;
        let later = if spec.hold_on_change {
            "; what arrives later starts held"
        } else {
            ""
        };

        let Some(first) = found.first() else {
            return Ok(Some(format!(
                "nothing in the catalogue matches {wanted}{later}"
            )));
        };
        let is_spelt_exactly = found.iter().any(|name| name == wanted.as_str());
        if !selector.is_pattern() && !is_spelt_exactly {
            return Ok(Some(format!(
                "{wanted} is spelt {first} in the catalogue, and a collection needs the exact name"
            )));
        }
        if let Some(pin) = &selector.version
            && !self.has_undeleted_version(wanted, pin).await?
        {
            return Ok(Some(format!("{wanted} has no version {pin}{later}")));
        }
        Ok(None)
    }

    async fn has_undeleted_version(&mut self, name: &NamePattern, version: &str) -> Result<bool> {
        let query = sql!(
            "SELECT COUNT(*) FROM versions WHERE name = ? AND version = ? AND status <> 'deleted'",
            name,
            version,
        );
        Ok(query.count(self).await? > 0)
    }
}
