//! What an approver should know of a version, beside its tools and what has changed.

use mcpdex_holds::Facts;
use mcpdex_model::{
    Timestamp,
    advisory::PackageAdvisories,
    findings::{Finding, Rule},
    trust::Trust,
};
use serde_json::Value;

use super::{OfferSummary, facts::FactsLoader};
use crate::{Catalog, Result, StoredVersion};

#[derive(Debug)]
pub struct Background {
    /// Its server.json.
    pub document: Value,
    pub published_at: Timestamp,
    pub trust: Trust,
    /// Every key and account that has proved its namespace.
    pub owners: Vec<String>,
    pub offers: Vec<OfferSummary>,
    /// Those that are not about safety.
    pub other_findings: Vec<Finding>,
    pub advisories: Vec<PackageAdvisories>,
}

impl Catalog {
    /// `loader` has loaded these facts, and no others.
    pub(super) async fn background(
        &self,
        entry: &StoredVersion,
        facts: &Facts,
        loader: &FactsLoader,
    ) -> Result<Background> {
        let mut findings = loader.findings();
        findings.retain(|finding| !finding.rule().is_some_and(Rule::is_safety));

        Ok(Background {
            advisories: self.advisories_of(entry, &entry.server()).await?,
            document: entry.document_value(),
            published_at: entry.official.published_at,
            trust: entry.trust()?,
            owners: facts.owners.clone(),
            offers: facts.offers.iter().map(OfferSummary::from).collect(),
            other_findings: findings.into_iter().collect(),
        })
    }
}
