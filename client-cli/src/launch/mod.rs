//! Which package or URL a server's entry stands for. Nothing is run, and no variable is expanded.

mod command;
mod endpoint;
mod indexed;
mod package;
mod runners;
mod shell;
#[cfg(test)]
mod tests;
mod version;

use std::ops::Range;

pub use endpoint::Endpoint;
pub use indexed::Indexed;
use mcpdex_model::lookup::LookupSubject;
pub use package::{Package, PackageType};
use serde_json::Value;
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
        Self::new(Endpoint::parse(url).map_or_else(Target::Unknown, Target::Url))
    }

    /// `variables` are the names that the entry sets in the command's environment.
    pub fn of_command<'a>(words: &[Word], variables: impl Iterator<Item = &'a str>) -> Self {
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
        }
    }

    /// Takes the packages of another launch as companions.
    pub fn beside(mut self, other: Self) -> Self {
        if let Target::Package(package) = other.target {
            self.add_companion(package, false);
        }
        self.companions.extend(other.companions);
        self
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

    /// As a report and the lock give it.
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
