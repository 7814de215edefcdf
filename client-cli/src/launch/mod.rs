//! Which package or URL a server's entry stands for. Nothing is run, and no variable is expanded.

mod bridges;
mod call;
mod command;
mod endpoint;
mod identity;
mod indexed;
mod options;
mod package;
mod program;
mod runners;
mod scan;
mod shell;
mod spec;
#[cfg(test)]
mod tests;
mod variables;
mod version;
mod wrappers;

use std::ops::Range;

pub use endpoint::Endpoint;
pub use identity::Identity;
pub use indexed::Indexed;
use mcpdex_model::lookup::LookupSubject;
pub use package::{Package, PackageType};
use serde_json::Value;
use spec::Spec;
pub use variables::Variables;
pub use version::Wanted;

/// A word of a command line.
#[derive(Debug, Clone)]
pub struct Word {
    pub text: String,
    /// The value in the file that holds it. That may hold other words too.
    pub span: Range<usize>,
}

#[derive(Debug)]
pub struct Launch {
    pub target: Target,
    /// The other packages that run with it.
    pub companions: Vec<Companion>,
    /// What the target may be, until the registry has been asked about its index.
    pub indexed: Option<Indexed>,
    spec: Spec,
}

/// The server itself.
#[derive(Debug)]
pub enum Target {
    Package(Package),
    Url(Endpoint),
    /// A program or a script on the user's machine.
    Local,
    /// With the reason, as a clause.
    Unknown(&'static str),
}

#[derive(Debug)]
pub struct Companion {
    pub package: Package,
    /// It only connects the client to the target.
    pub is_bridge: bool,
}

impl Launch {
    pub fn of_url(url: &str) -> Self {
        let mut launch = Self::new(Endpoint::parse(url).map_or_else(Target::Unknown, Target::Url));
        launch.spec.whole.push(url.to_owned());
        launch
    }

    /// It has only the target and its bridges, until [`Self::add_packages_in`] finds the rest.
    pub fn of_command(words: &[Word], variables: &Variables) -> Self {
        command::read(words, variables)
    }

    pub fn unknown(reason: &'static str) -> Self {
        Self::new(Target::Unknown(reason))
    }

    fn new(target: Target) -> Self {
        Self {
            target,
            companions: Vec::new(),
            indexed: None,
            spec: Spec::default(),
        }
    }

    /// Takes each package that these lines name to a runner as a companion.
    pub fn add_packages_in(
        &mut self,
        lines: &[Vec<Word>],
        variables: &Variables,
    ) -> Result<(), &'static str> {
        for package in scan::packages(lines, variables)? {
            if !self.packages().any(|known| known.is_same_mention(&package)) {
                self.add_companion(package, false);
            }
        }
        Ok(())
    }

    /// A command that the client runs beside the server.
    pub fn add_helper(&mut self, line: &str) {
        self.spec.choices.push(line.to_owned());
    }

    /// The registry has confirmed the index of this package, which was known only by its name.
    pub fn confirm(&mut self, indexed: Indexed) {
        let package = indexed.into_package();
        self.companions.retain(|other| {
            other.package.spec.span != package.spec.span
                || other.package.identifier != package.identifier
        });
        self.target = Target::Package(package);
    }

    fn add_companion(&mut self, package: Package, is_bridge: bool) {
        self.companions.push(Companion { package, is_bridge });
    }

    /// The target first, if that is a package.
    pub fn packages(&self) -> impl Iterator<Item = &Package> {
        let companions = self.companions.iter().map(|companion| &companion.package);
        self.target.package().into_iter().chain(companions)
    }

    pub fn companion_identities(&self) -> Vec<Value> {
        let companions = self.companions.iter();
        companions
            .map(|companion| companion.package.identity())
            .collect()
    }

    pub fn subjects(&self) -> impl Iterator<Item = LookupSubject> {
        let companions = self
            .companions
            .iter()
            .map(|companion| companion.package.subject());
        self.target.subject().into_iter().chain(companions)
    }
}

impl Target {
    pub fn package(&self) -> Option<&Package> {
        match self {
            Self::Package(package) => Some(package),
            _ => None,
        }
    }

    pub fn subject(&self) -> Option<LookupSubject> {
        match self {
            Self::Package(package) => Some(package.subject()),
            Self::Url(endpoint) => Some(endpoint.subject()),
            Self::Local | Self::Unknown(_) => None,
        }
    }

    /// As a report gives it.
    pub fn identity(&self) -> Value {
        match self {
            Self::Package(package) => package.identity(),
            Self::Url(endpoint) => endpoint.identity(),
            Self::Local | Self::Unknown(_) => Value::Null,
        }
    }

    /// For a sentence.
    pub fn label(&self) -> String {
        match self {
            Self::Package(package) => package.to_string(),
            Self::Url(endpoint) => endpoint.shown.clone(),
            Self::Local => "local code".into(),
            Self::Unknown(_) => "a server that cannot be identified".into(),
        }
    }
}

impl Word {
    /// Other text from the same value of the file.
    fn with_text(&self, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            span: self.span.clone(),
        }
    }
}
