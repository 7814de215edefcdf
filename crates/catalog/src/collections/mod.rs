//! Curated sub-registries. Their members are worked out inside the write that affects them, so a
//! changed server is never served, not even for a moment.

mod members;
mod review;

use std::collections::BTreeSet;

use mcpdex_model::{
    Digest, NamePattern, ServerName, Slug, Version,
    change::{ChangeKind, Detail},
    collection::{CollectionAccess, CollectionSpec},
    json,
};
pub use members::{Member, MemberState};
use serde::Serialize;

use crate::{
    Catalog, CatalogError, Result,
    sql::On,
    tokens::random_hex,
    tx::{NewChange, Tx},
};

#[derive(Debug, Clone)]
pub struct Collection {
    pub spec: CollectionSpec,
    secret: String,
}

impl Collection {
    /// What follows `/c/` in its URL.
    pub fn key(&self) -> String {
        match self.spec.access {
            CollectionAccess::Link => format!("{}~{}", self.spec.slug, self.secret),
            _ => self.spec.slug.to_string(),
        }
    }

    /// Whether a URL with this key needs no token. Digests are compared, so that timing tells nothing.
    pub fn opens_to(&self, key: &str) -> bool {
        self.spec.access != CollectionAccess::Token
            && json::sha256(key.as_bytes()) == json::sha256(self.key().as_bytes())
    }
}

/// What applying a file does.
#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    /// The collection's base URL, below the registry's.
    pub path: String,
    pub created: bool,
    /// Of the file, as opposed to the servers that it selects.
    pub changed: bool,
    /// Each as `name@version`.
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub held: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ApplyMode {
    Commit,
    /// Says what would change, and stores nothing.
    DryRun,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MemberFilter {
    All,
    /// Those that are held, or excluded by a rule.
    Withheld,
}

/// The digest of the facts that an approver was shown.
#[derive(Debug, Clone, PartialEq)]
pub enum ExpectedDigest {
    /// None was given, so the facts are approved as they are now.
    Any,
    Exactly(Digest),
    /// What was given is not a digest, so no facts have it.
    Malformed,
}

impl ExpectedDigest {
    pub fn from_typed(typed: Option<&str>) -> Self {
        match typed {
            None => Self::Any,
            Some(text) => text.parse().map_or(Self::Malformed, Self::Exactly),
        }
    }

    fn accepts(&self, digest: &Digest) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(expected) => expected == digest,
            Self::Malformed => false,
        }
    }
}

/// The version that was approved, and the digest of its facts.
#[derive(Debug, Clone)]
pub struct Approved {
    pub version: Version,
    pub digest: Digest,
}

pub(crate) async fn all(on: On<'_>) -> Result<Vec<Collection>> {
    let rows: Vec<(String, String)> = sql!("SELECT spec, secret FROM collections ORDER BY slug")
        .all(on)
        .await?;
    rows.into_iter()
        .map(|(spec, secret)| {
            Ok(Collection {
                spec: serde_json::from_str(&spec)?,
                secret,
            })
        })
        .collect()
}

async fn one(slug: &Slug, on: On<'_>) -> Result<Option<Collection>> {
    let row: Option<(String, String)> =
        sql!("SELECT spec, secret FROM collections WHERE slug = $1", slug)
            .optional(on)
            .await?;
    row.map(|(spec, secret)| {
        Ok(Collection {
            spec: serde_json::from_str(&spec)?,
            secret,
        })
    })
    .transpose()
}

fn held(spec: &CollectionSpec) -> crate::sql::Sql {
    let held = "SELECT name || '@' || version FROM members WHERE slug = $1 AND is_candidate AND hold IS NOT NULL AND $2 ORDER BY name";
    sql!(held, &spec.slug, spec.hold_on_change)
}

impl Catalog {
    pub async fn collections(&self) -> Result<Vec<Collection>> {
        all(self.into()).await
    }

    pub async fn collection(&self, slug: &Slug) -> Result<Option<Collection>> {
        one(slug, self.into()).await
    }

    /// Each as `name@version`.
    pub async fn held(&self, spec: &CollectionSpec) -> Result<Vec<String>> {
        held(spec).column(self).await
    }

    /// Makes the collection what `spec` says. Only what the file newly selects is approved.
    pub async fn apply_collection(
        &self,
        spec: CollectionSpec,
        actor: &str,
        mode: ApplyMode,
    ) -> Result<Applied> {
        let mut tx = self.begin().await?;
        let before = one(&spec.slug, (&mut tx).into()).await?;
        // A link that was withdrawn must not come back to life.
        let secret = match &before {
            Some(before) if before.spec.access == spec.access => before.secret.clone(),
            _ => random_hex(16)?,
        };
        let before = before.map(|before| before.spec);
        let mut applied = Applied {
            created: before.is_none(),
            changed: before.as_ref() != Some(&spec),
            ..Applied::default()
        };
        let upsert = "INSERT INTO collections (slug, spec, secret) VALUES ($1, $2, $3) ON CONFLICT (slug) DO UPDATE SET spec = $2, secret = $3";
        sql!(upsert, &spec.slug, json::to_string(&spec), &secret)
            .run(&mut tx)
            .await?;
        if applied.changed {
            tx.log_collection(ChangeKind::CollectionApplied, &spec.slug, actor);
        }

        let served_before = tx.served(&spec.slug).await?;
        let mut names: BTreeSet<ServerName> = sql!(
            "SELECT DISTINCT name FROM members WHERE slug = $1",
            &spec.slug
        )
        .parsed_column(&mut tx)
        .await?
        .into_iter()
        .collect();
        for selector in &spec.servers {
            let found = tx.names_matching(&selector.name).await?;
            applied
                .warnings
                .extend(tx.warning(selector, &found, spec.hold_on_change).await?);
            names.extend(found);
        }
        for name in &names {
            let pin = |spec: &CollectionSpec| {
                spec.selector_for(name)
                    .map(|selector| selector.version.clone())
            };
            let was_selected_so = before
                .as_ref()
                .is_some_and(|before| before.hold_on_change && pin(before) == pin(&spec));
            tx.review(&spec, name, (!was_selected_so).then_some(actor))
                .await?;
        }
        let served = tx.served(&spec.slug).await?;
        applied.added = served.difference(&served_before).cloned().collect();
        applied.removed = served_before.difference(&served).cloned().collect();
        applied.held = held(&spec).column(&mut tx).await?;
        let slug = spec.slug.clone();
        applied.path = format!("/c/{}", Collection { spec, secret }.key());
        if mode == ApplyMode::Commit {
            // What is first observed counts as approved, so the first look must not wait for the schedule.
            tx.enqueue_members(&slug).await?;
            tx.commit().await?;
        }
        Ok(applied)
    }

    pub async fn remove_collection(&self, slug: &Slug, actor: &str) -> Result<()> {
        let mut tx = self.begin().await?;
        if sql!("DELETE FROM collections WHERE slug = $1", slug)
            .run(&mut tx)
            .await?
            == 0
        {
            return Err(CatalogError::no_such_collection(slug));
        }
        sql!("DELETE FROM members WHERE slug = $1", slug)
            .run(&mut tx)
            .await?;
        tx.log_collection(ChangeKind::CollectionRemoved, slug, actor);
        tx.commit().await
    }
}

impl Tx {
    fn log_collection(&mut self, kind: ChangeKind, slug: &Slug, actor: &str) {
        let detail = Detail {
            collection: Some(slug.to_owned()),
            ..Detail::by(actor.to_owned())
        };
        self.log(NewChange::new(kind, slug, None), Some(&detail));
    }

    async fn served(&mut self, slug: &Slug) -> Result<BTreeSet<String>> {
        let served = sql!(
            "SELECT name || '@' || version FROM members WHERE slug = $1 AND served AND is_latest",
            slug
        );
        Ok(served.column(self).await?.into_iter().collect())
    }

    /// Case is ignored.
    pub async fn names_matching(&mut self, pattern: &NamePattern) -> Result<Vec<ServerName>> {
        let from = pattern.trim_end_matches('*').to_ascii_lowercase();
        // No name holds a character after `z`.
        let to = if pattern.is_wildcard() {
            format!("{from}~")
        } else {
            from.clone()
        };
        sql!(
            "SELECT name FROM servers WHERE lower_name >= $1 AND lower_name <= $2 ORDER BY name",
            from,
            to
        )
        .parsed_column(self)
        .await
    }

    async fn has_undeleted_version(&mut self, name: &NamePattern, pin: &str) -> Result<bool> {
        let count = "SELECT COUNT(*) FROM versions WHERE name = $1 AND version = $2 AND status <> 'deleted'";
        Ok(sql!(count, name, pin).count(self).await? > 0)
    }

    async fn warning(
        &mut self,
        selector: &mcpdex_model::collection::Selector,
        found: &[ServerName],
        holds: bool,
    ) -> Result<Option<String>> {
        let (wanted, later) = (
            &selector.name,
            if holds {
                "; what arrives later starts held"
            } else {
                ""
            },
        );
        Ok(match (found.first(), &selector.version) {
            (None, _) => Some(format!("nothing in the catalogue matches {wanted}{later}")),
            (Some(other), _)
                if !selector.is_pattern()
                    && !found.iter().any(|name| name == wanted.as_str())
                    && wanted.matches(other) =>
            {
                Some(format!(
                    "{wanted} is spelt {other} in the catalogue, and a collection needs the exact name"
                ))
            }
            (_, Some(pin)) if !self.has_undeleted_version(wanted, pin).await? => {
                Some(format!("{wanted} has no version {pin}{later}"))
            }
            _ => None,
        })
    }
}
