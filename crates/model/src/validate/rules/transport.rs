//! Rules for how a client connects: to a remote, or to a package that it has started.

use std::collections::HashSet;

use url::{Host, Url};

use super::{Issues, Policy};
use crate::server::{Package, Transport, fill_template, template_variables};

pub fn check_remote(issues: &mut Issues, path: &str, remote: &Transport, policy: Policy) {
    if !is_http_transport(remote) {
        issues.error(
            "unsupported-remote-transport-type",
            &format!("{path}.type"),
            "expected streamable-http or sse",
        );
    }

    let url_path = format!("{path}.url");
    if remote.url.is_empty() {
        issues.error(
            "remote-transport-url-required",
            &url_path,
            "a remote needs a URL",
        );
        return;
    }

    match sample_url(&remote.url, &remote_variables(remote)) {
        Ok(url) if policy.allow_local_remotes || is_public_https(&url) => {}
        Ok(_) => issues.error(
            "invalid-remote-url",
            &url_path,
            "a remote must be https and not on localhost, \
             unless the registry runs with --allow-network",
        ),
        Err(problem) => issues.error("invalid-templated-url", &url_path, &problem),
    }
}

/// `path` is the package's own.
pub fn check_package_transport(issues: &mut Issues, path: &str, package: &Package) {
    let transport = &package.transport;
    let url_path = format!("{path}.transport.url");

    if is_http_transport(transport) {
        check_listening_url(issues, &url_path, package);
    } else if transport.kind != "stdio" {
        issues.error(
            "unsupported-transport-type",
            &format!("{path}.transport.type"),
            "expected stdio, streamable-http or sse",
        );
    } else if !transport.url.is_empty() {
        issues.error(
            "stdio-transport-url-not-empty",
            &url_path,
            "a stdio transport has no URL; remove it",
        );
    }
}

/// A package runs on the user's machine, so its URL may be local and plain HTTP.
fn check_listening_url(issues: &mut Issues, path: &str, package: &Package) {
    let url = &package.transport.url;

    if url.is_empty() {
        issues.error(
            "streamable-transport-url-required",
            path,
            "give the URL at which the package listens",
        );
    } else if let Err(problem) = sample_url(url, &package_variables(package)) {
        issues.error("invalid-templated-url", path, &problem);
    }
}

fn is_http_transport(transport: &Transport) -> bool {
    matches!(transport.kind.as_str(), "streamable-http" | "sse")
}

/// The names that a remote's URL may use as `{variables}`.
fn remote_variables(remote: &Transport) -> HashSet<&str> {
    remote
        .variables
        .iter()
        .map(|variable| variable.name.as_str())
        .collect()
}

/// The names that a package's URL may use: those of its environment variables and arguments.
fn package_variables(package: &Package) -> HashSet<&str> {
    let inputs = package
        .environment_variables
        .iter()
        .chain(&package.runtime_arguments)
        .chain(&package.package_arguments);

    let mut names = HashSet::new();
    for input in inputs {
        names.insert(input.name.as_str());
        if let Some(hint) = &input.value_hint {
            names.insert(hint.as_str());
        }
    }
    names
}

/// The URL with a sample value for each variable, or why the template cannot make a URL.
fn sample_url(template: &str, declared: &HashSet<&str>) -> Result<Url, String> {
    const NOT_A_URL: &str = "expected a URL that starts with https:// or http://, \
                             has a host and holds no white space";

    for name in template_variables(template) {
        if !declared.contains(name.as_str()) {
            return Err(format!("the URL uses {{{name}}}, which is not declared"));
        }
    }

    let is_http = template.starts_with("http://") || template.starts_with("https://");
    if !is_http || template.contains(char::is_whitespace) {
        return Err(NOT_A_URL.to_owned());
    }

    let sample = fill_template(template, |name, text_before| {
        Some(sample_value(name, text_before).to_owned())
    });
    Url::parse(&sample).map_err(|_| NOT_A_URL.to_owned())
}

fn sample_value(name: &str, text_before: &str) -> &'static str {
    if name == "host" {
        "example.com"
    } else if name == "port" || text_before.ends_with(':') {
        "8080"
    } else {
        "sample"
    }
}

fn is_public_https(url: &Url) -> bool {
    url.scheme() == "https" && !is_local(url)
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(host)) => {
            let host = host.trim_end_matches('.');
            host == "localhost" || host.ends_with(".localhost")
        }
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
