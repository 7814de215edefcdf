//! Keeping each version's count of advisories up to date, so that lists and collections need no more.

use std::collections::{HashMap, HashSet};

use mcpdex_model::{
    VersionId,
    advisory::{AdvisoryCounts, AdvisorySeverity},
    json,
    lookup::{LookupKey, PackageIdentity},
};

use super::{FlawsByPackage, fetch_flaws};
use crate::{Result, sql::ROWS_AT_ONCE, tx::Tx, versions::IdRow};

#[derive(sqlx::FromRow)]
struct PackageRow {
    #[sqlx(flatten, try_from = "IdRow")]
    id: VersionId,
    #[sqlx(try_from = "String")]
    lookup_key: LookupKey,
    package_version: Option<String>,
}

/// The severity of each advisory that applies, by its id.
type Severities = HashMap<String, AdvisorySeverity>;

impl Tx {
    /// Those of the packages that something is known against.
    pub async fn flawed_among(&mut self, keys: &[&LookupKey]) -> Result<HashSet<LookupKey>> {
        let mut flawed = HashSet::new();
        for keys in keys.chunks(ROWS_AT_ONCE) {
            let query = sql!("SELECT DISTINCT package FROM advisories")
                .bind_list(" WHERE package IN ", keys.iter().copied());
            flawed.extend(query.parsed_column::<LookupKey>(&mut *self).await?);
        }
        Ok(flawed)
    }

    pub async fn recount_advisories(&mut self, versions: &[&VersionId]) -> Result<()> {
        for versions in versions.chunks(ROWS_AT_ONCE) {
            let packages = self.packages_of(versions).await?;
            let keys: Vec<_> = packages.iter().map(|row| &row.lookup_key).collect();
            let flaws = fetch_flaws(keys, self.into()).await?;
            let severities = severities_by_version(packages, &flaws);

            let mut rows = Vec::new();
            for &id in versions {
                let own = severities.get(id).into_iter().flat_map(HashMap::values);
                let counts: AdvisoryCounts = own.copied().collect();
                let text = (!counts.is_empty()).then(|| json::to_string(&counts));
                rows.push(row![&id.name, &id.version, text]);
            }

            let update = sql!("WITH counted (name, version, advisories) AS (")
                .values(rows)
                .push(
                    ") UPDATE versions SET advisories = c.advisories FROM counted c
                     WHERE versions.name = c.name AND versions.version = c.version
                       AND versions.advisories IS DISTINCT FROM c.advisories",
                );
            update.run(&mut *self).await?;
        }
        Ok(())
    }

    async fn packages_of(&mut self, versions: &[&VersionId]) -> Result<Vec<PackageRow>> {
        let wanted = versions.iter().map(|id| row![&id.name, &id.version]);
        // `CROSS JOIN` makes SQLite start from the few versions.
        let query = sql!("WITH wanted (name, version) AS (")
            .values(wanted)
            .push(
                ") SELECT s.name, s.version, s.lookup_key, s.package_version
             FROM wanted w CROSS JOIN subjects s
             WHERE s.name = w.name AND s.version = w.version AND s.host IS NULL",
            );
        query.all(self).await
    }
}

fn severities_by_version(
    packages: Vec<PackageRow>,
    flaws: &FlawsByPackage,
) -> HashMap<VersionId, Severities> {
    let mut by_package: HashMap<PackageIdentity, Severities> = HashMap::new();
    let mut by_version: HashMap<VersionId, Severities> = HashMap::new();

    for row in packages {
        let Some(flaws) = flaws.get(&row.lookup_key) else {
            continue;
        };
        let package = PackageIdentity {
            key: row.lookup_key,
            version: row.package_version,
        };
        let severities = by_package.entry(package).or_insert_with_key(|package| {
            let advisories = flaws.applying_to(package.version.as_deref()).into_iter();
            advisories
                .map(|advisory| (advisory.id, advisory.severity))
                .collect()
        });
        by_version
            .entry(row.id)
            .or_default()
            .extend(severities.clone());
    }
    by_version
}
