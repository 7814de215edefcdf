//! The properties that results can be filtered and counted by.

use std::ops::Range;

use indexmap::IndexSet;
use mcpdex_catalog::StoredObservation;
use mcpdex_model::{Server, name, observation::Observed, string_enum};

string_enum!(Facet {
    /// `remote` or `local`.
    Kind = "kind",
    Category = "category",
    Outcome = "outcome",
    Auth = "auth",
    PackageType = "packageType",
    Transport = "transport",
    Era = "era",
    Extension = "extension",
    Verified = "verified",
    Namespace = "namespace",
});

impl Facet {
    /// How a value is indexed.
    pub(crate) fn term(self, value: &str) -> String {
        format!(
            "{self}:{}",
            mcpdex_model::text::clip(value, 200).to_lowercase()
        )
    }

    pub(crate) fn read_term(term: &str) -> Option<(Self, &str)> {
        let (facet, value) = term.split_once(':')?;
        Some((facet.parse().ok()?, value))
    }
}

/// The terms of a segment's documents, laid out for counting. Namespaces aside, few combinations of them occur, so a
/// match is counted twice and not once for each term.
#[derive(Default)]
pub struct FacetColumn {
    /// By ordinal, which is in order.
    pub terms: IndexSet<Box<str>>,
    combinations: IndexSet<Vec<u32>>,
    /// By document: the ordinal of its namespace, and the combination of its other terms.
    documents: Vec<(Option<u32>, u32)>,
}

impl FacetColumn {
    /// Each document is the ordinals of its terms.
    pub fn new(
        terms: Vec<Box<str>>,
        documents: impl Iterator<Item = impl Iterator<Item = u64>>,
    ) -> Self {
        let mut column = Self {
            terms: terms.into_iter().collect(),
            ..Self::default()
        };
        let namespaces = column.ordinals(Facet::Namespace);
        for ordinals in documents {
            let (namespace, others): (Vec<_>, _) = ordinals
                .map(|ordinal| ordinal as u32)
                .partition(|ordinal| namespaces.contains(&(*ordinal as usize)));
            column.documents.push((
                namespace.first().copied(),
                column.combinations.insert_full(others).0 as u32,
            ));
        }
        column
    }

    pub fn ordinals(&self, facet: Facet) -> Range<usize> {
        // A semicolon is the character after the colon.
        let first_from = |bound: String| self.terms.partition_point(|term| **term < *bound);
        first_from(format!("{facet}:"))..first_from(format!("{facet};"))
    }

    /// How many of these documents have each term, by ordinal.
    pub fn count(&self, documents: impl Iterator<Item = u32>) -> Vec<u32> {
        let (mut of_term, mut of_combination) =
            (vec![0; self.terms.len()], vec![0; self.combinations.len()]);
        for (namespace, combination) in documents.map(|document| self.documents[document as usize])
        {
            of_combination[combination as usize] += 1;
            namespace
                .into_iter()
                .for_each(|ordinal| of_term[ordinal as usize] += 1);
        }
        for (ordinals, count) in self
            .combinations
            .iter()
            .zip(of_combination)
            .filter(|(_, count)| *count > 0)
        {
            ordinals
                .iter()
                .for_each(|ordinal| of_term[*ordinal as usize] += count);
        }
        of_term
    }
}

/// Sorted, and each once.
pub fn terms(
    server: &Server,
    observed: Option<&Observed>,
    stored_observations: &[StoredObservation],
    categories: &[&str],
    verified: bool,
) -> Vec<String> {
    let mut values = vec![
        (Facet::Namespace, name::namespace(&server.name)),
        (Facet::Verified, if verified { "true" } else { "false" }),
    ];
    for remote in &server.remotes {
        values.extend([(Facet::Kind, "remote"), (Facet::Transport, &remote.kind)]);
    }
    for package in &server.packages {
        values.extend([
            (Facet::Kind, "local"),
            (Facet::PackageType, &package.registry_type),
            (Facet::Transport, &package.transport.kind),
        ]);
    }
    if let Some(observed) = observed {
        values.push((Facet::Outcome, observed.outcome.as_str()));
        values.extend(observed.era.map(|era| (Facet::Era, era.as_str())));
        values.extend(observed.auth.map(|kind| (Facet::Auth, kind.as_str())));
    }
    values.extend(
        stored_observations
            .iter()
            .flat_map(|seen| seen.observation.extensions())
            .take(32)
            .map(|key| (Facet::Extension, key)),
    );
    values.extend(categories.iter().map(|slug| (Facet::Category, *slug)));
    let mut terms: Vec<_> = values
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(facet, value)| facet.term(value))
        .collect();
    terms.sort();
    terms.dedup();
    terms
}
