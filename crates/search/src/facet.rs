//! The properties that results can be filtered and counted by.

use mcpdex_catalog::Sighting;
use mcpdex_model::{Server, name, observation::Observed, words};

words!(Facet {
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
        format!("{self}:{}", mcpdex_model::text::clip(value, 200).to_lowercase())
    }

    pub(crate) fn read_term(term: &str) -> Option<(Self, &str)> {
        let (facet, value) = term.split_once(':')?;
        Some((facet.parse().ok()?, value))
    }
}

/// Sorted, and each once.
pub fn terms(
    server: &Server,
    observed: Option<&Observed>,
    sightings: &[Sighting],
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
        sightings.iter().flat_map(|seen| seen.observation.extensions()).take(32).map(|key| (Facet::Extension, key)),
    );
    values.extend(categories.iter().map(|slug| (Facet::Category, *slug)));
    let mut terms: Vec<_> =
        values.into_iter().filter(|(_, value)| !value.is_empty()).map(|(facet, value)| facet.term(value)).collect();
    terms.sort();
    terms.dedup();
    terms
}
