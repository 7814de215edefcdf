//! The registry's copy of the advisories, and reading it. `mcpdex-advisories` has the rules.

mod counts;
mod dumps;
mod store;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub use dumps::DumpState;
use mcpdex_advisories::{Ecosystem, Flaw, PackageFlaws};
use mcpdex_model::{
    Server, Subject, Timestamp,
    advisory::PackageAdvisories,
    lookup::{LookupKey, PackageIdentity},
    observation::PackageRef,
    server::Package,
    text::{count, one_line},
};

use crate::{
    Catalog, Result, StoredVersion,
    error::parse_text,
    sql::{On, ROWS_AT_ONCE},
};

/// The date of the copy, for each type of package that it covers.
pub type AdvisoryDates = BTreeMap<Ecosystem, Timestamp>;

/// A package that nothing is known against has no entry.
pub(crate) type FlawsByPackage = HashMap<LookupKey, PackageFlaws>;

#[derive(sqlx::FromRow)]
struct FlawRow {
    #[sqlx(try_from = "String")]
    package: LookupKey,
    body: String,
}

pub(crate) async fn fetch_flaws<'a>(
    packages: impl IntoIterator<Item = &'a LookupKey>,
    mut on: On<'_>,
) -> Result<FlawsByPackage> {
    let mut distinct: BTreeSet<&LookupKey> = packages.into_iter().collect();
    distinct.retain(|key| Ecosystem::of(key).is_some());

    let mut flaws: HashMap<LookupKey, Vec<Flaw>> = HashMap::new();
    for keys in Vec::from_iter(distinct).chunks(ROWS_AT_ONCE) {
        let query = sql!("SELECT package, body FROM advisories")
            .bind_list(" WHERE package IN ", keys.iter().copied());
        for row in query.all::<FlawRow>(on.again()).await? {
            let flaw = serde_json::from_str(&row.body)?;
            flaws.entry(row.package).or_default().push(flaw);
        }
    }

    let mut merged = HashMap::new();
    for (key, flaws) in flaws {
        if let Some(ecosystem) = Ecosystem::of(&key) {
            merged.insert(key, PackageFlaws::new(ecosystem, flaws));
        }
    }
    Ok(merged)
}

pub(crate) async fn fetch_dates(on: On<'_>) -> Result<AdvisoryDates> {
    let query = sql!("SELECT ecosystem, as_of FROM advisory_dates");
    let mut dates = AdvisoryDates::new();
    for (ecosystem, as_of) in query.all::<(String, i64)>(on).await? {
        dates.insert(parse_text(&ecosystem)?, Timestamp(as_of));
    }
    Ok(dates)
}

pub(crate) fn date_for(key: &LookupKey, dates: &AdvisoryDates) -> Option<Timestamp> {
    dates.get(&Ecosystem::of(key)?).copied()
}

impl Catalog {
    pub async fn advisory_dates(&self) -> Result<AdvisoryDates> {
        fetch_dates(self.into()).await
    }

    /// One for each package that is watched, in the entry's order. `server` is the version's entry.
    pub async fn advisories_of(
        &self,
        version: &StoredVersion,
        server: &Server,
    ) -> Result<Vec<PackageAdvisories>> {
        if server.packages.is_empty() {
            return Ok(Vec::new());
        }

        let mut packages = Vec::new();
        for subject in self.watched_subjects(server) {
            if let Subject::Package(package) = subject {
                packages.push((PackageIdentity::from(&package), package));
            }
        }

        let dates = self.advisory_dates().await?;
        let mut flaws = FlawsByPackage::new();
        if !version.advisories.is_empty() {
            let keys: Vec<_> = packages.iter().map(|(identity, _)| &identity.key).collect();
            flaws = fetch_flaws(keys, self.into()).await?;
        }

        let mut all = Vec::new();
        for (identity, package) in packages {
            let flaws = flaws.get(&identity.key);
            let applying = flaws.map(|flaws| flaws.applying_to(identity.version.as_deref()));
            all.push(PackageAdvisories {
                not_checked: other_fetches(server, &package),
                package,
                advisories: applying.unwrap_or_default(),
                advisories_as_of: date_for(&identity.key, &dates),
            });
        }

        let distinct: HashSet<PackageRef> =
            server.packages.iter().map(Package::reference).collect();
        let past_limit = distinct.len() - all.len();
        if let Some(last) = all.last_mut().filter(|_| past_limit > 0) {
            last.not_checked.push(format!(
                "The entry has {} after this one, past the registry's limit.",
                count(past_limit, "package")
            ));
        }
        Ok(all)
    }
}

fn other_fetches(server: &Server, wanted: &PackageRef) -> Vec<String> {
    let mut packages = server
        .packages
        .iter()
        .filter(|package| package.reference() == *wanted);
    let other = packages.find_map(Package::fetch_override);
    Vec::from_iter(other.map(|other| {
        format!(
            "Its runner is told to fetch something else too, by `{}`.",
            one_line(&other, 200)
        )
    }))
}
