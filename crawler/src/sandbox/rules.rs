//! Which packages the sandbox runs, and when it tries one again.

use std::time::Duration;

use mcpdex_model::{
    NamePattern, Outcome, ServerName,
    server::Package,
    time::{DAY, WEEK},
    trust::PackageLevel,
};
use mcpdex_verify::PackageRegistry;

use crate::package_type::PackageType;

/// For a package that may not be run, or could not be installed.
pub const WAIT_IF_NOT_RUN: Duration = DAY;
const NEVER: Duration = DAY.saturating_mul(36_500);

/// Who chose a package registry, and who can read it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RegistryKind {
    /// The operator configured it, with no credentials.
    Public,
    /// The operator configured it, with credentials.
    Private,
    /// Only the entry names it.
    Publishers,
}

impl RegistryKind {
    pub fn of(registry: &PackageRegistry) -> Self {
        if !registry.is_configured {
            Self::Publishers
        } else if registry.is_private() {
            Self::Private
        } else {
            Self::Public
        }
    }
}

/// A package that is due to be run.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    /// The server that lists it.
    pub name: &'a ServerName,
    pub package: &'a Package,
    /// `None` if its owner was never checked, as in an imported entry.
    pub ownership: Option<PackageLevel>,
    pub registry: RegistryKind,
}

pub struct Policy {
    /// The types whose installers work on this machine.
    pub installable: Vec<PackageType>,
    /// From `--sandbox-include`. An empty list includes every name.
    pub include: Vec<NamePattern>,
}

impl Policy {
    pub fn may_run(&self, candidate: &Candidate) -> bool {
        self.includes(candidate.name) && self.supports(candidate.package) && may_install(candidate)
    }

    fn includes(&self, name: &ServerName) -> bool {
        self.include.is_empty() || self.include.iter().any(|pattern| pattern.matches(name))
    }

    fn supports(&self, package: &Package) -> bool {
        let is_installable = PackageType::of(package)
            .is_some_and(|package_type| self.installable.contains(&package_type));
        let speaks_stdio = package.transport.kind == "stdio";
        // The identifier and the version become part of the installer's command line.
        let has_plain_reference = mcpdex_install::check_reference(package).is_ok();

        is_installable && speaks_stdio && has_plain_reference && !package.is_mutable()
    }
}

fn may_install(candidate: &Candidate) -> bool {
    match candidate.registry {
        RegistryKind::Public => candidate.ownership != Some(PackageLevel::SelfAttested),
        // Listing somebody else's private package must not be a way to read its tools.
        RegistryKind::Private => candidate.ownership == Some(PackageLevel::Verified),
        RegistryKind::Publishers => false,
    }
}

/// One version of a package is run only once, unless it gave no answer: the machine may just have
/// been busy.
pub fn wait_after_run(outcome: Outcome) -> Duration {
    if outcome == Outcome::Unreachable {
        WEEK
    } else {
        NEVER
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::Server;
    use serde_json::{Value, json};

    use super::*;

    fn npm_only(include: &[&str]) -> Policy {
        let include = include.iter().map(|pattern| pattern.parse().unwrap());
        Policy {
            installable: vec![PackageType::Npm],
            include: include.collect(),
        }
    }

    /// A package that may be run, with these members changed.
    fn package(changes: &Value) -> Package {
        let mut package = json!({
            "registryType": "npm",
            "identifier": "weather",
            "version": "1.0.0",
            "transport": {"type": "stdio"},
        });
        for (member, value) in changes.as_object().unwrap() {
            package[member] = value.clone();
        }

        let mut server = Server::read(&json!({"packages": [package]}));
        server.packages.remove(0)
    }

    fn name() -> ServerName {
        "com.example/weather".parse().unwrap()
    }

    fn candidate<'a>(name: &'a ServerName, package: &'a Package) -> Candidate<'a> {
        Candidate {
            name,
            package,
            ownership: Some(PackageLevel::Verified),
            registry: RegistryKind::Public,
        }
    }

    #[test]
    fn only_an_exact_version_that_speaks_stdio_is_run() {
        let cases = [
            (json!({}), true),
            (json!({"registryType": "pypi"}), false),
            (json!({"registryType": "oci"}), false),
            (json!({"transport": {"type": "sse"}}), false),
            (json!({"version": null}), false),
            (json!({"version": "latest"}), false),
            (json!({"version": "^1.0.0"}), false),
            (json!({"version": "1.0.0 other"}), false),
            (json!({"identifier": "weather other"}), false),
            (json!({"identifier": "--global"}), false),
        ];

        for (changes, expected) in cases {
            let package = package(&changes);
            let may_run = npm_only(&[]).may_run(&candidate(&name(), &package));
            assert_eq!(may_run, expected, "{changes}");
        }
    }

    #[test]
    fn a_private_package_needs_a_verified_owner() {
        use PackageLevel::{SelfAttested, Unchecked, Verified};
        use RegistryKind::{Private, Public, Publishers};
        let name = name();
        let package = package(&json!({}));
        let cases = [
            (Public, Some(Verified), true),
            (Public, Some(Unchecked), true),
            (Public, None, true),
            (Public, Some(SelfAttested), false),
            (Private, Some(Verified), true),
            (Private, Some(Unchecked), false),
            (Private, None, false),
            (Private, Some(SelfAttested), false),
            (Publishers, Some(Verified), false),
        ];

        for (registry, ownership, expected) in cases {
            let candidate = Candidate {
                registry,
                ownership,
                ..candidate(&name, &package)
            };
            let may_run = npm_only(&[]).may_run(&candidate);
            assert_eq!(may_run, expected, "{registry:?} {ownership:?}");
        }
    }

    #[test]
    fn patterns_narrow_the_names() {
        let package = package(&json!({}));
        let cases: [(&[&str], bool); 3] = [
            (&[], true),
            (&["org.other/*", "com.example/*"], true),
            (&["org.other/*"], false),
        ];

        for (include, expected) in cases {
            let may_run = npm_only(include).may_run(&candidate(&name(), &package));
            assert_eq!(may_run, expected, "{include:?}");
        }
    }

    #[test]
    fn only_a_package_that_gave_no_answer_is_run_again() {
        assert_eq!(wait_after_run(Outcome::Unreachable), WEEK);
        assert_eq!(wait_after_run(Outcome::Ok), NEVER);
        assert_eq!(wait_after_run(Outcome::NeedsInput), NEVER);
    }
}
