//! Decides which versions of a name a collection serves, and when one is held.

use std::collections::BTreeSet;

use mcpdex_model::{
    ServerName, Slug, Timestamp,
    approval::{Approval, Hold, Standing},
    change::{ChangeKind, Detail},
    collection::CollectionSpec,
    json, name,
    trust::{NamespaceStatus, host_of},
    version,
};

use super::{Approved, ExpectedDigest};
use crate::{
    Catalog, CatalogError, Result, StoredVersion,
    error::parse_text,
    observations,
    sql::On,
    trust::host_records,
    tx::{NewChange, Tx},
    versions::{fetch, select},
};

/// Each is compared on every change, so a collection that holds keeps this many earlier versions.
const MAX_APPROVED_VERSIONS: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, sqlx::FromRow)]
pub(super) struct Row {
    pub version: String,
    pub served: bool,
    pub was_served: bool,
    pub is_latest: bool,
    pub is_candidate: bool,
    pub written_at: i64,
    pub review_at: Option<i64>,
    pub hold: Option<String>,
    pub approval: Option<String>,
}

/// What a version is measured against.
enum Basis<'a> {
    Approved(Option<Approval>),
    /// The name is held, so even the same facts are not let in.
    Doubted(Option<Approval>),
    /// By whom it is being added, and the approval before.
    Added(&'a str, Option<Approval>),
}

impl Row {
    pub fn approval(&self) -> Result<Option<Approval>> {
        Ok(self
            .approval
            .as_deref()
            .map(serde_json::from_str)
            .transpose()?)
    }
}

/// The last written first.
pub(super) async fn rows(slug: &Slug, name: &str, on: On<'_>) -> Result<Vec<Row>> {
    let query = "SELECT version, served, was_served, is_latest, is_candidate, written_at, review_at, hold, approval
        FROM members WHERE slug = $1 AND name = $2 ORDER BY is_latest DESC, written_at DESC";
    sql!(query, slug, name).all(on).await
}

/// The facts of a version now, and the rule of the collection that they break, if any.
pub(super) async fn standing(
    spec: &CollectionSpec,
    version: &StoredVersion,
    mut on: On<'_>,
) -> Result<(Standing, Option<String>)> {
    let namespace = name::namespace(&version.name).to_ascii_lowercase();
    let owners = "SELECT record FROM namespace_keys WHERE namespace = $1 OR $1 LIKE namespace || '.%'
        UNION SELECT 'GitHub id ' || owner_id FROM namespaces WHERE namespace = $1 AND owner_id IS NOT NULL";
    let mut owners: Vec<String> = sql!(owners, namespace).column(on.again()).await?;
    owners.sort();
    let lapsed = version
        .trust()?
        .namespace
        .is_some_and(|namespace| namespace.status == NamespaceStatus::Lapsed);
    let mut standing = Standing::new(&version.document_value(), owners, lapsed);
    let (stored_observations, opts_out) = (
        observations::stored_observations(version, on.again()).await?,
        version.server().crawl_opt_out,
    );
    let seen: Vec<_> = stored_observations
        .iter()
        .map(|seen| (&seen.observation, seen.summary.outcome))
        .collect();
    for (seen, _) in &seen {
        let host = seen.url.as_deref().and_then(host_of).unwrap_or_default();
        standing.observe(
            seen,
            opts_out || host_records(&host, on.again()).await?.no_crawl,
            Timestamp::now(),
        );
    }
    Ok((standing, spec.rules.objection(&seen)))
}

impl Catalog {
    /// Approves the pinned or latest version as it is now, and returns it with the digest of its facts.
    pub async fn approve(
        &self,
        slug: &Slug,
        name: &ServerName,
        digest: &ExpectedDigest,
        actor: &str,
    ) -> Result<Approved> {
        let mut tx = self.begin().await?;
        let spec = super::one(slug, (&mut tx).into())
            .await?
            .ok_or_else(|| CatalogError::no_such_collection(slug))?
            .spec;
        if !spec.hold_on_change {
            return Err(CatalogError::Rejected(format!(
                "{slug} does not set hold_on_change, so nothing in it needs approval"
            )));
        }
        let candidate =
            "SELECT version FROM members WHERE slug = $1 AND name = $2 AND is_candidate";
        let version = match sql!(candidate, slug, name).value::<String>(&mut tx).await? {
            Some(version) => {
                crate::versions::fetch_one(name, &parse_text(&version)?, &mut tx).await?
            }
            None => None,
        };
        let version = version.ok_or_else(|| CatalogError::no_such_member(slug, name))?;
        let now = standing(&spec, &version, (&mut tx).into()).await?.0;
        let facts = &now.facts;
        if !digest.accepts(&facts.digest()) {
            return Err(CatalogError::Conflict(format!(
                "the facts of {name} have moved since that digest was shown, so nothing was approved; review them again"
            )));
        }
        let known = rows(slug, name, (&mut tx).into()).await?;
        let earlier = known
            .iter()
            .filter(|row| row.approval.is_some())
            .min_by_key(|row| row.version != *version.version);
        let approval =
            now.approved_after(earlier.map(Row::approval).transpose()?.flatten().as_ref());
        // Versions that are held or out of sight are superseded, and would be judged afresh.
        let settle = "UPDATE members SET approval = NULL, hold = NULL WHERE slug = $1 AND name = $2 AND NOT served";
        sql!(settle, slug, name).run(&mut tx).await?;
        let approve =
            "UPDATE members SET approval = $4 WHERE slug = $1 AND name = $2 AND version = $3";
        sql!(
            approve,
            slug,
            name,
            &version.version,
            json::to_string(&approval)
        )
        .run(&mut tx)
        .await?;
        tx.log_approval(slug, &version, facts, actor);
        tx.commit().await?;
        Ok(Approved {
            version: version.version,
            digest: facts.digest(),
        })
    }
}

impl Tx {
    /// Reviews these names, and every member under these namespaces, in each collection that selects them.
    pub async fn review_touched(&mut self, touched: BTreeSet<String>) -> Result<()> {
        for collection in super::all((&mut *self).into()).await? {
            let mut names = BTreeSet::new();
            for name in &touched {
                if name.contains('/') {
                    names.insert(name.clone());
                } else if name.contains('.') {
                    let under = "SELECT DISTINCT name FROM members WHERE slug = $1 AND LOWER(name) LIKE $2 || '%'";
                    names.extend(
                        sql!(under, &collection.spec.slug, name)
                            .column::<String>(&mut *self)
                            .await?,
                    );
                }
            }
            for name in names
                .iter()
                .filter(|name| collection.spec.selector_for(name).is_some())
            {
                self.review(&collection.spec, name, None).await?;
            }
        }
        Ok(())
    }

    /// `adder` is who is adding the name to the collection just now, which approves it unless it is held.
    pub async fn review(
        &mut self,
        spec: &CollectionSpec,
        name: &str,
        adder: Option<&str>,
    ) -> Result<()> {
        let known = rows(&spec.slug, name, (&mut *self).into()).await?;
        let selector = spec.selector_for(name);
        let mut after: Vec<Row> = (known.iter().cloned())
            .map(|row| Row {
                served: false,
                is_latest: false,
                is_candidate: false,
                review_at: None,
                ..row
            })
            .collect();
        if selector.is_none() || !spec.hold_on_change {
            after.iter_mut().for_each(|row| row.approval = None);
        }
        let pin = selector.and_then(|selector| selector.version.as_deref());
        let versions = if selector.is_some() {
            self.eligible(spec, name, pin, &known).await?
        } else {
            Vec::new()
        };
        // Once what was approved has changed, only `approve` or an approval that still holds lets a version in.
        let (mut sound, is_in_doubt) = (None, |rows: &[Row]| {
            rows.iter()
                .any(|row| row.hold.is_some() && row.approval.is_some())
        });
        // From the lowest up, so that a new version is measured against approvals that still hold.
        for (at, version) in versions.iter().enumerate() {
            let mut row = after
                .iter()
                .find(|row| row.version == *version.version)
                .cloned()
                .unwrap_or_default();
            (row.version, row.is_candidate) =
                (version.version.to_string(), at + 1 == versions.len());
            row.served = true;
            if spec.hold_on_change || spec.rules != Default::default() {
                let (standing, objection) = standing(spec, version, (&mut *self).into()).await?;
                if spec.hold_on_change && row.hold.is_none() {
                    let earlier = sound
                        .as_ref()
                        .or(after.iter().find(|other| other.approval.is_some()));
                    let basis = match adder.filter(|_| row.is_candidate && !is_in_doubt(&after)) {
                        _ if row.approval.is_some() => Basis::Approved(row.approval()?),
                        Some(adder) => {
                            Basis::Added(adder, earlier.map(Row::approval).transpose()?.flatten())
                        }
                        None if sound.is_none() && is_in_doubt(&after) => {
                            Basis::Doubted(earlier.map(Row::approval).transpose()?.flatten())
                        }
                        None => Basis::Approved(earlier.map(Row::approval).transpose()?.flatten()),
                    };
                    self.judge(&spec.slug, version, &mut row, &standing, basis)
                        .await?;
                    sound = if row.hold.is_none() {
                        Some(row.clone())
                    } else {
                        sound
                    };
                }
                row.served = objection.is_none() && (row.hold.is_none() || !spec.hold_on_change);
            }
            after.retain(|other| other.version != row.version);
            after.insert(0, row);
        }
        // A version that has dropped out of sight is no longer compared, so its approval would go stale.
        if sound.is_some() {
            let is_gone = |row: &&mut Row| {
                row.hold.is_none()
                    && !versions
                        .iter()
                        .any(|version| *version.version == row.version)
            };
            after
                .iter_mut()
                .filter(is_gone)
                .for_each(|row| row.approval = None);
        }
        if let Some(highest) = after.iter_mut().find(|row| row.served) {
            highest.is_latest = true;
        }
        self.store_members(&spec.slug, name, &known, after).await
    }

    /// The undeleted versions that the collection could serve, from the lowest to the highest.
    async fn eligible(
        &mut self,
        spec: &CollectionSpec,
        name: &str,
        pin: Option<&str>,
        known: &[Row],
    ) -> Result<Vec<StoredVersion>> {
        let query = select().bind(" WHERE status <> 'deleted' AND name = ", name);
        let approved = known
            .iter()
            .filter(|row| row.approval.is_some() && row.hold.is_none())
            .map(|row| &row.version);
        let query = match pin {
            Some(pin) => query.bind(" AND version = ", pin),
            None if spec.hold_on_change => query
                .bind_list(" AND (is_latest OR version IN ", approved)
                .push(")"),
            None => query,
        };
        let mut versions = fetch(query, self).await?;
        versions.sort_by(|a, b| {
            version::compare(
                (&a.version, a.official.published_at),
                (&b.version, b.official.published_at),
            )
        });
        let excess = if spec.hold_on_change {
            versions.len().saturating_sub(MAX_APPROVED_VERSIONS + 1)
        } else {
            0
        };
        Ok(versions.split_off(excess))
    }

    /// Approves the version, carries an approval on, or holds it.
    async fn judge(
        &mut self,
        slug: &Slug,
        version: &StoredVersion,
        row: &mut Row,
        now: &Standing,
        basis: Basis<'_>,
    ) -> Result<()> {
        let (basis, basis_is_held) = match basis {
            Basis::Approved(approval) => (approval, false),
            Basis::Doubted(approval) => (approval, true),
            Basis::Added(adder, earlier) => {
                self.log_approval(slug, version, &now.facts, adder);
                (Some(now.approved_after(earlier.as_ref())), false)
            }
        };
        let because = |cause: &str| Hold {
            at: self.now,
            causes: vec![cause.into()],
            differences: Vec::new(),
        };
        let hold = match basis {
            None => because("it has never been approved"),
            Some(mut basis) => match basis.departure(now, self.now) {
                Some(hold) => hold,
                None if basis_is_held => because("the version before it is held"),
                None => {
                    basis.absorb(now);
                    (row.approval, row.review_at) =
                        (Some(json::to_string(&basis)), now.stale_at.map(|at| at.0));
                    return Ok(());
                }
            },
        };
        row.hold = Some(json::to_string(&hold));
        let detail = Detail {
            collection: Some(slug.to_owned()),
            message: Some(hold.causes.join("; ")),
            digest: Some(now.facts.digest()),
            ..Detail::with_differences(hold.differences)
        };
        self.log(
            NewChange::new(ChangeKind::Held, &version.name, Some(&version.version)),
            Some(&detail),
        );
        Ok(())
    }

    fn log_approval(
        &mut self,
        slug: &Slug,
        version: &StoredVersion,
        facts: &Approval,
        actor: &str,
    ) {
        let detail = Detail {
            collection: Some(slug.to_owned()),
            digest: Some(facts.digest()),
            ..Detail::by(actor.to_owned())
        };
        self.log(
            NewChange::new(ChangeKind::Approved, &version.name, Some(&version.version)),
            Some(&detail),
        );
    }

    async fn store_members(
        &mut self,
        slug: &Slug,
        name: &str,
        known: &[Row],
        after: Vec<Row>,
    ) -> Result<()> {
        let is_in = |rows: &[Row]| rows.iter().any(|row| row.served);
        if is_in(known) != is_in(&after) {
            let kind = if is_in(&after) {
                ChangeKind::Entered
            } else {
                ChangeKind::Left
            };
            self.log(
                NewChange::new(kind, name, None),
                Some(&Detail {
                    collection: Some(slug.to_owned()),
                    ..Detail::default()
                }),
            );
        }
        for mut row in after {
            let before = known.iter().find(|before| before.version == row.version);
            row.was_served |= row.served;
            if before == Some(&row) {
                continue;
            }
            if before.is_none_or(|before| {
                (before.served, before.is_latest) != (row.served, row.is_latest)
            }) {
                row.written_at = self.now.0;
            }
            let upsert = sql!(
                "INSERT INTO members (slug, name, version, served, was_served, is_latest, is_candidate, written_at, review_at, hold, approval)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (slug, name, version) DO UPDATE
                 SET served = $4, was_served = $5, is_latest = $6, is_candidate = $7, written_at = $8, review_at = $9, hold = $10, approval = $11",
                slug, name, row.version, row.served, row.was_served, row.is_latest, row.is_candidate, row.written_at, row.review_at, row.hold, row.approval,
            );
            upsert.run(&mut *self).await?;
        }
        Ok(())
    }
}
