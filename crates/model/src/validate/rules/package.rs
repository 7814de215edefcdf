//! Rules for a package and its arguments, whatever its type.
//!
//! What each type of package needs is in [`crate::package_rules`].

use url::Url;

use super::{Issues, identity, transport};
use crate::server::{Input, Package};

pub fn check(issues: &mut Issues, path: &str, package: &Package) {
    if package.identifier.contains(' ') {
        issues.error(
            "package-name-has-spaces",
            &format!("{path}.identifier"),
            "an identifier cannot hold spaces",
        );
    }

    if let Some(version) = &package.version {
        identity::check_exact_version(issues, &format!("{path}.version"), version);
    }

    if let Some(url) = &package.registry_base_url
        && Url::parse(url).is_err()
    {
        issues.error(
            "invalid-registry-base-url",
            &format!("{path}.registryBaseUrl"),
            "expected a URL such as https://npm.example",
        );
    }

    for (index, argument) in package.runtime_arguments.iter().enumerate() {
        check_argument(
            issues,
            &format!("{path}.runtimeArguments[{index}]"),
            argument,
        );
    }
    for (index, argument) in package.package_arguments.iter().enumerate() {
        check_argument(
            issues,
            &format!("{path}.packageArguments[{index}]"),
            argument,
        );
    }

    transport::check_package_transport(issues, path, package);
}

fn check_argument(issues: &mut Issues, path: &str, argument: &Input) {
    match argument.kind.as_str() {
        "positional" => check_positional_argument(issues, path, argument),
        "named" => check_named_argument(issues, path, argument),
        _ => issues.error(
            "invalid-argument-type",
            &format!("{path}.type"),
            "expected positional or named",
        ),
    }
}

fn check_positional_argument(issues: &mut Issues, path: &str, argument: &Input) {
    if argument.value.is_none() && argument.value_hint.is_none() {
        issues.error(
            "positional-argument-value-or-hint-required",
            path,
            "a positional argument needs a value or a valueHint",
        );
    }
}

fn check_named_argument(issues: &mut Issues, path: &str, argument: &Input) {
    let name = argument.name.as_str();
    if name.is_empty() {
        issues.error(
            "named-argument-name-required",
            &format!("{path}.name"),
            "a named argument needs a name, such as --port",
        );
        return;
    }

    if name.contains([' ', '<', '>', '$']) {
        issues.error(
            "invalid-named-argument-name",
            &format!("{path}.name"),
            "give the flag alone; what follows it goes in \"value\"",
        );
    }

    let repeats_name = |text: &str| text.starts_with(name);
    if argument.value.as_deref().is_some_and(repeats_name) {
        issues.error(
            "argument-value-starts-with-name",
            &format!("{path}.value"),
            &format!("the value repeats the name; give only what follows {name}"),
        );
    }
    if argument.default.as_deref().is_some_and(repeats_name) {
        issues.error(
            "argument-default-starts-with-name",
            &format!("{path}.default"),
            &format!("the default repeats the name; give only what follows {name}"),
        );
    }
}
