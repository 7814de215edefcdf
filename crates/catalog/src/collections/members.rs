//! A collection as its curator sees it: what is served, what is held, and why.

use mcpdex_model::{
    Digest, ServerName, Slug, Timestamp, Version, VersionId, approval::Hold,
    collection::CollectionSpec, string_enum,
};
use serde::Serialize;

use super::{
    MemberFilter,
    review::{rows, standing},
};
use crate::{Catalog, Result, error::parse_text, versions::fetch_ids};

string_enum!(
    /// `excluded` is by one of the collection's rules.
    MemberState { Served = "served", Held = "held", Excluded = "excluded" }
);

/// The pinned or latest version of a name that a collection selects.
#[derive(Debug, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    #[schema(value_type = String)]
    pub name: ServerName,
    #[schema(value_type = String)]
    pub version: Version,
    pub state: MemberState,
    /// The highest version that is served, which may be an earlier one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub served_version: Option<Version>,
    /// Its tools are known, so a change to them would be noticed.
    pub watched: bool,
    /// Packages whose content can change under the same reference.
    pub mutable_packages: Vec<String>,
    /// The hold as it was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// How the facts differ from the last approval now: what approving would accept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<Hold>,
    /// The rule that it breaks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
    #[schema(value_type = String)]
    pub digest: Digest,
}

impl Catalog {
    /// Those that are not served first, then by name.
    pub async fn members(
        &self,
        spec: &CollectionSpec,
        filter: MemberFilter,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Member>> {
        let candidates = "SELECT name, version FROM members WHERE slug = $1 AND is_candidate AND NOT (served AND $4) ORDER BY served, name LIMIT $2 OFFSET $3";
        let mut members = Vec::new();
        let only_withheld = filter == MemberFilter::Withheld;
        let candidates = sql!(candidates, &spec.slug, limit, offset, only_withheld);
        for VersionId { name, version } in fetch_ids(candidates, self).await? {
            let rows = rows(&spec.slug, &name, self.into()).await?;
            let own = rows.iter().find(|row| row.version == *version);
            let Some((own, stored)) = own.zip(self.version(&name, &version).await?) else {
                continue;
            };
            let (now, objection) = standing(spec, &stored, self.into()).await?;
            let hold = own
                .hold
                .as_deref()
                .filter(|_| spec.hold_on_change)
                .map(serde_json::from_str::<Hold>)
                .transpose()?;
            let basis = [own]
                .into_iter()
                .chain(&rows)
                .find(|row| row.approval.is_some())
                .unwrap_or(own)
                .approval()?;
            let packages = stored.server().packages.into_iter();
            members.push(Member {
                state: match hold {
                    Some(_) => MemberState::Held,
                    None if own.served => MemberState::Served,
                    None => MemberState::Excluded,
                },
                served_version: rows
                    .iter()
                    .find(|row| row.is_latest)
                    .map(|row| parse_text(&row.version))
                    .transpose()?,
                watched: now.facts.is_watched(),
                mutable_packages: packages
                    .filter(|package| package.is_mutable())
                    .map(|package| package.identifier)
                    .collect(),
                pending: basis.and_then(|basis| basis.departure(&now, Timestamp::now())),
                digest: now.facts.digest(),
                hold,
                objection,
                name,
                version,
            });
        }
        Ok(members)
    }

    pub async fn served_names(&self, slug: &Slug) -> Result<Vec<ServerName>> {
        sql!(
            "SELECT name FROM members WHERE slug = $1 AND served AND is_latest ORDER BY name",
            slug
        )
        .parsed_column(self)
        .await
    }
}
