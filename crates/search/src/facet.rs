//! The properties that results can be filtered and counted by.

use mcpdex_catalog::Preview;
use mcpdex_model::{Server, name, observation::Observed, string_enum, text::clip};

const MAX_VALUE_CHARS: usize = 200;
const MAX_EXTENSIONS: usize = 32;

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
    /// The term that a value is indexed as, such as `kind:remote`.
    pub(crate) fn term(self, value: &str) -> String {
        format!("{self}:{}", self.normalise(value))
    }

    /// A value as the index spells it. `verified` takes the spellings of every other flag.
    pub fn normalise(self, value: &str) -> String {
        let value = clip(value, MAX_VALUE_CHARS).to_lowercase();
        match (self, value.as_str()) {
            (Self::Verified, "t" | "1") => "true".into(),
            (Self::Verified, "f" | "0") => "false".into(),
            _ => value,
        }
    }
}

/// Collects the facet terms of one server.
#[derive(Default)]
pub struct FacetTerms(Vec<String>);

impl FacetTerms {
    pub fn add(&mut self, facet: Facet, value: &str) {
        if !value.is_empty() {
            self.0.push(facet.term(value));
        }
    }

    /// Adds what the entry declares.
    pub fn add_declared(&mut self, server: &Server) {
        self.add(Facet::Namespace, name::namespace(&server.name));
        for remote in &server.remotes {
            self.add(Facet::Kind, "remote");
            self.add(Facet::Transport, &remote.kind);
        }
        for package in &server.packages {
            self.add(Facet::Kind, "local");
            self.add(Facet::PackageType, &package.registry_type);
            self.add(Facet::Transport, &package.transport.kind);
        }
    }

    pub fn add_observed(&mut self, observed: &Observed) {
        self.add(Facet::Outcome, observed.outcome.as_str());
        if let Some(era) = observed.era {
            self.add(Facet::Era, era.as_str());
        }
        if let Some(auth) = observed.auth {
            self.add(Facet::Auth, auth.as_str());
        }
    }

    pub fn add_extensions(&mut self, observations: &[Preview]) {
        let extensions = observations
            .iter()
            .flat_map(|stored| stored.observation.extensions());
        for extension in extensions.take(MAX_EXTENSIONS) {
            self.add(Facet::Extension, extension);
        }
    }

    /// The terms in order, without repeats.
    pub fn into_sorted(mut self) -> Vec<String> {
        self.0.sort();
        self.0.dedup();
        self.0
    }
}
