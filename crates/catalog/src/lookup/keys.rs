//! The columns of `subjects` that look-ups go by.

use mcpdex_model::{
    Server, Subject, SubjectKey, VersionId,
    lookup::{LookupKey, PackageIdentity},
    name::{namespace, reverse_labels},
    trust::{EndpointOwnership, PackageLevel, Trust, host_of, is_within_domain},
};

use crate::{
    Catalog, Result, StoredVersion,
    sql::{Argument, ROWS_AT_ONCE},
    tx::Tx,
    versions,
};

const VERSIONS_IN_A_BATCH: usize = 200;

/// How well an entry is known to own a subject, from the best to the worst. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum OwnerRank {
    Verified = 0,
    /// The URL is in the domain that the namespace spells. A mirrored entry has no better claim.
    NamedAfterHost = 1,
    Unknown = 2,
}

pub(crate) struct LookupColumns {
    /// `None` for a remote whose URL cannot be read.
    pub key: Option<LookupKey>,
    package_version: Option<String>,
    owner_rank: OwnerRank,
}

impl LookupColumns {
    pub fn of(subject: &Subject, server: &Server, trust: &Trust) -> Self {
        let (key, package_version) = match subject {
            Subject::Url(url) => (LookupKey::of_url(url), None),
            Subject::Package(package) => {
                let PackageIdentity { key, version } = package.into();
                (Some(key), version)
            }
            Subject::Entry(_) => (None, None),
        };
        Self {
            key,
            package_version,
            owner_rank: owner_rank(subject, &server.name, trust),
        }
    }

    /// `lookup_key`, `package_version` and `owner_rank`.
    pub fn arguments(&self) -> Vec<Argument> {
        row![
            self.key.as_deref().unwrap_or_default(),
            self.package_version.as_ref(),
            self.owner_rank as i64,
        ]
    }
}

fn owner_rank(subject: &Subject, name: &str, trust: &Trust) -> OwnerRank {
    let is_verified = match subject {
        Subject::Url(url) => trust.endpoints.iter().any(|endpoint| {
            endpoint.url == *url && endpoint.ownership != EndpointOwnership::Unproved
        }),
        Subject::Package(package) => trust
            .packages
            .iter()
            .any(|check| check.package == *package && check.ownership == PackageLevel::Verified),
        Subject::Entry(_) => false,
    };
    if is_verified {
        return OwnerRank::Verified;
    }

    let domain = reverse_labels(namespace(name)).to_ascii_lowercase();
    match subject {
        Subject::Url(url) if host_of(url).is_some_and(|host| is_within_domain(&host, &domain)) => {
            OwnerRank::NamedAfterHost
        }
        _ => OwnerRank::Unknown,
    }
}

impl Catalog {
    /// Follows migration 8. Each batch commits by itself, and the next process goes on.
    pub(crate) async fn fill_lookup_keys(&self) -> Result<()> {
        let unfilled = || sql!("SELECT name, version FROM subjects WHERE lookup_key IS NULL");

        while unfilled().exists(self).await? {
            let mut tx = self.begin().await?;
            let ids = versions::fetch_ids(unfilled().limit(VERSIONS_IN_A_BATCH), &mut tx).await?;
            if ids.is_empty() {
                break;
            }

            // A row that its document no longer explains must not be found again.
            let blank = with_wanted(&ids).push(
                "UPDATE subjects SET lookup_key = ''
                 WHERE (name, version) IN (SELECT name, version FROM wanted)",
            );
            blank.run(&mut tx).await?;

            let query = with_wanted(&ids)
                .append(versions::select())
                .push(" WHERE (name, version) IN (SELECT name, version FROM wanted)");
            let mut rows = Vec::new();
            for stored in versions::fetch(query, &mut tx).await? {
                rows.extend(lookup_rows(&stored, &stored.trust()?));
            }
            tx.update_lookup_columns(rows).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}

fn with_wanted(ids: &[VersionId]) -> crate::sql::Sql {
    let rows = ids.iter().map(|id| row![&id.name, &id.version]);
    sql!("WITH wanted (name, version) AS (")
        .values(rows)
        .push(") ")
}

fn lookup_rows(stored: &StoredVersion, trust: &Trust) -> Vec<Vec<Argument>> {
    let server = stored.server();
    let mut rows = Vec::new();
    for subject in server.subjects() {
        let key: SubjectKey = subject.key();
        let mut row = row![&stored.name, &stored.version, key];
        row.extend(LookupColumns::of(&subject, &server, trust).arguments());
        rows.push(row);
    }
    rows
}

impl Tx {
    /// Follows a change to what is verified about a version.
    pub async fn rank_owners(&mut self, stored: &StoredVersion, trust: &Trust) -> Result<()> {
        self.update_lookup_columns(lookup_rows(stored, trust)).await
    }

    async fn update_lookup_columns(&mut self, rows: Vec<Vec<Argument>>) -> Result<()> {
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            // `|| ''` makes SQLite look the rows up by their version.
            let update = sql!(
                "WITH fresh (name, version, subject, lookup_key, package_version, owner_rank) AS ("
            )
            .values(rows.by_ref().take(ROWS_AT_ONCE))
            .push(
                ") UPDATE subjects
                     SET lookup_key = n.lookup_key, package_version = n.package_version,
                         owner_rank = n.owner_rank
                     FROM fresh n
                     WHERE subjects.name = n.name AND subjects.version = n.version
                       AND subjects.subject || '' = n.subject",
            );
            update.run(&mut *self).await?;
        }
        Ok(())
    }
}
