//! Finding the servers that list a URL or a package.

mod choice;
mod keys;
mod listings;
mod look_alikes;

use std::collections::HashMap;

pub(crate) use keys::LookupColumns;
pub(crate) use look_alikes::PackageNames;
use mcpdex_model::{
    Source,
    advisory::Advisory,
    collection::CollectionSpec,
    lookup::{ListingServer, LookAlike, LookupResult, LookupResults, PackageIdentity, Wanted},
    observation::Observed,
};

use self::listings::{Listing, PageAllowance};
use crate::{
    Catalog, Result,
    advisories::{self, FlawsByPackage},
    observations::whole_version_key,
    versions,
};

const MAX_NAMES: usize = 20;
const MAX_ADVISORIES: usize = 100;

/// Where a look-up finds servers.
#[derive(Debug, Clone, Copy)]
pub enum LookupScope<'a> {
    Catalogue,
    /// What the collection serves, and what it holds or keeps out.
    Members(&'a CollectionSpec),
    /// Only what the collection serves, which is all that a visitor may know of it.
    Served(&'a CollectionSpec),
}

#[derive(sqlx::FromRow)]
struct SummaryRow {
    summary: String,
    is_of_whole_version: bool,
}

impl<'a> LookupScope<'a> {
    fn collection(self) -> Option<&'a CollectionSpec> {
        match self {
            Self::Catalogue => None,
            Self::Members(spec) | Self::Served(spec) => Some(spec),
        }
    }
}

impl Catalog {
    pub async fn look_up(
        &self,
        subjects: &[Wanted],
        scope: LookupScope<'_>,
    ) -> Result<LookupResults> {
        let dates = self.advisory_dates().await?;
        let keys: Vec<_> = subjects.iter().map(Wanted::key).collect();
        let flaws = advisories::fetch_flaws(keys, self.into()).await?;

        let mut known: HashMap<&Wanted, LookupResult> = HashMap::new();
        let mut allowance = PageAllowance::new();
        let mut results = Vec::new();
        for wanted in subjects {
            if !known.contains_key(wanted) {
                let mut result = self.look_up_servers(wanted, scope, &mut allowance).await?;
                result.advisories_as_of = advisories::date_for(wanted.key(), &dates);
                add_advisories(&mut result, advisories_of(wanted, &flaws));
                known.insert(wanted, result);
            }
            results.push(known[wanted].clone());
        }

        Ok(LookupResults {
            results,
            advisories_as_of: dates.into_values().min(),
        })
    }

    async fn look_up_servers(
        &self,
        wanted: &Wanted,
        scope: LookupScope<'_>,
        allowance: &mut PageAllowance,
    ) -> Result<LookupResult> {
        let found = self.listings(wanted, scope, allowance).await?;
        let best = choice::best(&found.rows, wanted, scope);
        let mut names = choice::names(&found.rows, best, scope);
        let more_names = found.is_cut_short || names.len() > MAX_NAMES;
        names.truncate(MAX_NAMES);

        let mut result = LookupResult {
            names,
            more_names,
            placement: scope
                .collection()
                .map(|spec| choice::placement(best, wanted, spec)),
            ..LookupResult::default()
        };
        match (best, wanted.package()) {
            (Some(best), _) => result.server = self.describe_listing(best).await?,
            (None, Some(package)) => {
                result.looks_like = self.look_alike(package, scope, allowance).await?
            }
            (None, None) => {}
        }
        Ok(result)
    }

    async fn look_alike(
        &self,
        package: &PackageIdentity,
        scope: LookupScope<'_>,
        allowance: &mut PageAllowance,
    ) -> Result<Option<LookAlike>> {
        for key in self.similar_packages(&package.key).await? {
            let identifier = key.identifier().to_owned();
            let other = Wanted::Package(PackageIdentity { key, version: None });
            let rows = self.listings(&other, scope, allowance).await?.rows;
            let best = choice::best(&rows, &other, scope);
            if let Some(name) = choice::names(&rows, best, scope).into_iter().next() {
                return Ok(Some(LookAlike { identifier, name }));
            }
        }
        Ok(None)
    }

    /// `None` if the version has gone meanwhile.
    async fn describe_listing(&self, listing: &Listing) -> Result<Option<ListingServer>> {
        let id = &listing.id;
        let Some(entry) = versions::fetch_without_document(id, self.into()).await? else {
            return Ok(None);
        };

        let mut summaries = Vec::new();
        if entry.observed.is_some() && !entry.is_deleted() {
            summaries = self.summaries_of(listing).await?;
        }
        let crawl = summaries.iter().find(|seen| seen.source == Source::Crawl);
        let with_tools = summaries.iter().find(|seen| seen.tool_count.is_some());

        Ok(Some(ListingServer {
            is_latest: entry.official.is_latest,
            is_owner: listing.is_by_owner(),
            status: entry.official.status,
            taken_down: entry.taken_down,
            successor: entry.trust()?.successor,
            package_version: listing.package_version.clone(),
            outcome: crawl.map(|seen| seen.outcome),
            observed: with_tools.cloned(),
            safety_warning: summaries.iter().any(|seen| seen.safety_warning),
            status_message: entry.official.status_message,
            name: entry.name,
            version: entry.version,
        }))
    }

    /// Those of the subject and then those of the version as a whole, each the most trusted first.
    async fn summaries_of(&self, listing: &Listing) -> Result<Vec<Observed>> {
        let whole_version = whole_version_key(&listing.id.version);
        let query = sql!(
            "SELECT summary, subject = ? AS is_of_whole_version FROM observations
             WHERE subject IN (?, ?) AND owner IN ('', ?)",
            &whole_version,
            &listing.subject,
            &whole_version,
            &listing.id.name,
        );

        let mut ranked: Vec<(bool, Observed)> = Vec::new();
        for row in query.all::<SummaryRow>(self).await? {
            ranked.push((row.is_of_whole_version, serde_json::from_str(&row.summary)?));
        }
        ranked.sort_by_key(|(is_of_whole_version, seen)| (*is_of_whole_version, seen.source));
        Ok(ranked.into_iter().map(|(_, seen)| seen).collect())
    }
}

fn advisories_of(wanted: &Wanted, flaws: &FlawsByPackage) -> Vec<Advisory> {
    match (flaws.get(wanted.key()), wanted.package_version()) {
        (None, _) => Vec::new(),
        (Some(flaws), None) => flaws.of_all_versions(),
        (Some(flaws), version) => flaws.applying_to(version),
    }
}

fn add_advisories(result: &mut LookupResult, mut advisories: Vec<Advisory>) {
    let omitted = advisories.len().saturating_sub(MAX_ADVISORIES);
    advisories.truncate(MAX_ADVISORIES);
    result.advisories = advisories;
    result.omitted_advisories = (omitted > 0).then_some(omitted);
}
