//! Rules about what a well-formed server.json means. Their ids are the official registry's.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use url::{Host, Url};

use super::{Issue, IssueKind, MAX_ISSUES, Policy, Severity};
use crate::{
    json::Lenient,
    server::{Input, Package, SCHEMA_URL, Server, Transport, fill_template, template_variables},
    text::{clip, regex},
    version::looks_like_range,
};

const SCHEMA_DATES: [&str; 6] = [
    "2025-07-09",
    "2025-09-16",
    "2025-09-29",
    "2025-10-11",
    "2025-10-17",
    "2025-12-11",
];

pub fn check(document: &Value, policy: Policy) -> Vec<Issue> {
    let server = Server::read(document);
    let mut rules = Rules::default();
    rules.schema(document.text("$schema"));
    rules.name(&server.name);
    rules.version("version", &server.version);
    if let Some(repository) = document.get("repository") {
        rules.repository(repository);
    }
    if let Some(url) = &server.website_url {
        rules.website(url);
    }
    if server
        .title
        .as_ref()
        .is_some_and(|title| title.trim().is_empty())
    {
        rules.error(
            "title-whitespace-only",
            "title",
            "the title is blank; write one or leave it out",
        );
    }
    for (at, icon) in document.list("icons").iter().enumerate() {
        rules.icon(&format!("icons[{at}]"), icon);
    }
    for (at, package) in server.packages.iter().enumerate() {
        rules.package(&format!("packages[{at}]"), package);
    }
    for (at, remote) in server.remotes.iter().enumerate() {
        rules.remote(&format!("remotes[{at}]"), remote, policy);
    }
    rules.hazards(&server);
    rules.issues
}

#[derive(Default)]
struct Rules {
    issues: Vec<Issue>,
}

impl Rules {
    fn report(&mut self, severity: Severity, rule: &str, path: &str, message: &str) {
        if self.issues.len() < MAX_ISSUES {
            self.issues.push(Issue {
                kind: IssueKind::Semantic,
                path: path.to_owned(),
                message: clip(message, 500).into_owned(),
                severity,
                reference: rule.to_owned(),
            });
        }
    }

    fn error(&mut self, rule: &str, path: &str, message: &str) {
        self.report(Severity::Error, rule, path, message);
    }

    fn schema(&mut self, url: &str) {
        static ID: LazyLock<Regex> =
            LazyLock::new(|| regex(r"/schemas/([A-Za-z0-9_~.-]+)/server\.schema\.json"));
        let advice = format!("set \"$schema\" to {SCHEMA_URL}");
        let Some(id) = ID.captures(url) else {
            return self.error(
                "schema-version-extraction-error",
                "schema",
                &format!("this names no schema of server.json; {advice}"),
            );
        };
        if url != SCHEMA_URL {
            self.report(
                Severity::Warning,
                "schema-version-deprecated",
                "schema",
                &format!("this is not the current schema; {advice}"),
            );
        }
        if !SCHEMA_DATES.contains(&&id[1]) {
            self.error(
                "schema-version-not-available",
                "schema",
                &format!("there is no schema {}; {advice}", &id[1]),
            );
        }
    }

    /// Slips that cannot be taken back, since a version is published for ever.
    fn hazards(&mut self, server: &Server) {
        if server.version.trim() != server.version {
            self.report(
                Severity::Warning,
                "version-has-whitespace",
                "version",
                "the version starts or ends with a space or a line break",
            );
        }
        if matches!(server.version.as_str(), "." | "..") {
            self.error(
                "reserved-version-string",
                "version",
                "a version of dots cannot be part of a URL",
            );
        }
        let remotes = server
            .remotes
            .iter()
            .enumerate()
            .map(|(at, remote)| (format!("remotes[{at}].url"), Some(&remote.url)));
        let bases = server.packages.iter().enumerate().map(|(at, package)| {
            (
                format!("packages[{at}].registryBaseUrl"),
                package.registry_base_url.as_ref(),
            )
        });
        let links = [
            ("websiteUrl".to_owned(), server.website_url.as_ref()),
            ("repository.url".to_owned(), server.repository_url.as_ref()),
        ];
        for (path, url) in links.into_iter().chain(bases).chain(remotes) {
            if url.and_then(|url| Url::parse(url).ok()).is_some_and(|url| {
                url.password()
                    .is_some_and(|password| !password.contains("%7B"))
            }) {
                self.error(
                    "url-has-password",
                    &path,
                    "the URL holds a password, which everyone could read; take it out",
                );
            }
        }
    }

    fn name(&mut self, name: &str) {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        if !name
            .split('/')
            .all(|half| half.len() >= 2 && half.starts_with(is_plain) && half.ends_with(is_plain))
        {
            let message = "each half of the name needs two characters or more, and must start and end with a letter or digit";
            self.error("invalid-server-name", "name", message);
        }
    }

    fn version(&mut self, path: &str, version: &str) {
        if version == "latest" {
            self.error(
                "reserved-version-string",
                path,
                "\"latest\" is reserved; give one exact version, such as 1.2.3",
            );
        } else if looks_like_range(version) {
            self.error(
                "version-looks-like-range",
                path,
                "this is a range; give one exact version, such as 1.2.3",
            );
        }
    }

    fn repository(&mut self, repository: &Value) {
        static SUBFOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z0-9_./-]+$"));
        let (url, subfolder) = (repository.text("url"), repository.text("subfolder"));
        if url.is_empty() {
            self.error(
                "repository-url-required",
                "repository.url",
                "give the repository's URL, or leave \"repository\" out",
            );
        }
        if repository.text("source").is_empty() {
            self.error(
                "repository-source-required",
                "repository.source",
                "name the hosting service, such as \"github\"",
            );
        }
        if !url.is_empty() && !is_repository_url(url) {
            self.error(
                "invalid-repository-url",
                "repository.url",
                "expected an https URL such as https://github.com/owner/repo",
            );
        }
        if !subfolder.is_empty()
            && (!SUBFOLDER.is_match(subfolder)
                || subfolder
                    .split('/')
                    .any(|part| matches!(part, "" | "." | "..")))
        {
            let message =
                "expected a relative path such as src/server, made of letters, digits and -_./";
            self.error("invalid-subfolder-path", "repository.subfolder", message);
        }
    }

    /// `rules` are the ids for a URL that does not parse, has no scheme, and is not https.
    fn https_url(&mut self, path: &str, url: &str, rules: [&str; 3]) {
        match Url::parse(url) {
            Err(url::ParseError::RelativeUrlWithoutBase) => {
                self.error(rules[1], path, "start the URL with https://")
            }
            Err(error) => self.error(rules[0], path, &format!("this is not a URL: {error}")),
            Ok(url) if url.scheme() != "https" => {
                self.error(rules[2], path, "the URL must be https")
            }
            Ok(_) => {}
        }
    }

    fn website(&mut self, url: &str) {
        self.https_url(
            "websiteUrl",
            url,
            [
                "invalid-website-url",
                "website-url-must-be-absolute",
                "website-url-invalid-scheme",
            ],
        );
        if url.contains(['"', '\'', '<', '>', ' ', '\t', '\n', '\r']) {
            self.error(
                "website-url-invalid-characters",
                "websiteUrl",
                "percent-encode quotes, angle brackets and white space",
            );
        }
    }

    fn icon(&mut self, path: &str, icon: &Value) {
        static SIZE: LazyLock<Regex> = LazyLock::new(|| regex(r"^([0-9]+x[0-9]+|any)$"));
        let rules = [
            "icon-src-invalid-url",
            "icon-src-not-absolute",
            "icon-src-invalid-scheme",
        ];
        self.https_url(&format!("{path}.src"), icon.text("src"), rules);
        for (at, size) in icon.list("sizes").iter().enumerate() {
            if !size.as_str().is_some_and(|size| SIZE.is_match(size)) {
                self.error(
                    "invalid-icon-size",
                    &format!("{path}.sizes[{at}]"),
                    "expected a size such as 48x48, or \"any\"",
                );
            }
        }
    }

    fn package(&mut self, path: &str, package: &Package) {
        if package.identifier.contains(' ') {
            self.error(
                "package-name-has-spaces",
                &format!("{path}.identifier"),
                "an identifier cannot hold spaces",
            );
        }
        if let Some(version) = &package.version {
            self.version(&format!("{path}.version"), version);
        }
        if package
            .registry_base_url
            .as_ref()
            .is_some_and(|url| Url::parse(url).is_err())
        {
            self.error(
                "invalid-registry-base-url",
                &format!("{path}.registryBaseUrl"),
                "expected a URL such as https://npm.example",
            );
        }
        let lists = [
            ("runtimeArguments", &package.runtime_arguments),
            ("packageArguments", &package.package_arguments),
        ];
        for (list, arguments) in lists {
            for (at, argument) in arguments.iter().enumerate() {
                self.argument(&format!("{path}.{list}[{at}]"), argument);
            }
        }
        let (transport, url_path) = (&package.transport, format!("{path}.transport.url"));
        match (transport.kind.as_str(), transport.url.is_empty()) {
            ("stdio", true) => {}
            ("stdio", false) => self.error(
                "stdio-transport-url-not-empty",
                &url_path,
                "a stdio transport has no URL; remove it",
            ),
            ("streamable-http" | "sse", true) => {
                self.error(
                    "streamable-transport-url-required",
                    &url_path,
                    "give the URL at which the package listens",
                );
            }
            ("streamable-http" | "sse", false) => {
                let inputs = package
                    .environment_variables
                    .iter()
                    .chain(lists.into_iter().flat_map(|(_, list)| list));
                let declared = inputs
                    .flat_map(|input| [Some(&input.name), input.value_hint.as_ref()])
                    .flatten();
                self.templated_url(&url_path, &transport.url, declared.collect());
            }
            _ => self.error(
                "unsupported-transport-type",
                &format!("{path}.transport.type"),
                "expected stdio, streamable-http or sse",
            ),
        }
    }

    fn argument(&mut self, path: &str, argument: &Input) {
        let name = &argument.name;
        match argument.kind.as_str() {
            "positional" if argument.value.is_none() && argument.value_hint.is_none() => {
                self.error(
                    "positional-argument-value-or-hint-required",
                    path,
                    "a positional argument needs a value or a valueHint",
                );
            }
            "positional" => {}
            "named" if name.is_empty() => {
                self.error(
                    "named-argument-name-required",
                    &format!("{path}.name"),
                    "a named argument needs a name, such as --port",
                );
            }
            "named" => {
                if name.contains([' ', '<', '>', '$']) {
                    self.error(
                        "invalid-named-argument-name",
                        &format!("{path}.name"),
                        "give the flag alone; what follows it goes in \"value\"",
                    );
                }
                for (member, text) in [("value", &argument.value), ("default", &argument.default)] {
                    if text.as_ref().is_some_and(|text| text.starts_with(name)) {
                        let message =
                            format!("the {member} repeats the name; give only what follows {name}");
                        self.error(
                            &format!("argument-{member}-starts-with-name"),
                            &format!("{path}.{member}"),
                            &message,
                        );
                    }
                }
            }
            _ => self.error(
                "invalid-argument-type",
                &format!("{path}.type"),
                "expected positional or named",
            ),
        }
    }

    fn remote(&mut self, path: &str, remote: &Transport, policy: Policy) {
        let url_path = format!("{path}.url");
        if !matches!(remote.kind.as_str(), "streamable-http" | "sse") {
            self.error(
                "unsupported-remote-transport-type",
                &format!("{path}.type"),
                "expected streamable-http or sse",
            );
        }
        if remote.url.is_empty() {
            return self.error(
                "remote-transport-url-required",
                &url_path,
                "a remote needs a URL",
            );
        }
        let declared = remote
            .variables
            .iter()
            .map(|variable| &variable.name)
            .collect();
        if let Some(url) = self.templated_url(&url_path, &remote.url, declared)
            && !policy.allow_local_remotes
            && (url.scheme() != "https" || is_local(&url))
        {
            let message = "a remote must be https and not on localhost, unless the registry runs with --allow-network";
            self.error("invalid-remote-url", &url_path, message);
        }
    }

    /// The URL with sample values for its variables, if it is usable.
    fn templated_url(
        &mut self,
        path: &str,
        template: &str,
        declared: HashSet<&String>,
    ) -> Option<Url> {
        if let Some(name) = template_variables(template)
            .iter()
            .find(|name| !declared.contains(name))
        {
            self.error(
                "invalid-templated-url",
                path,
                &format!("the URL uses {{{name}}}, which is not declared"),
            );
            return None;
        }
        let sample = fill_template(template, |name, before| {
            let sample = match name {
                "host" => "example.com",
                _ if name == "port" || before.ends_with(':') => "8080",
                _ => "sample",
            };
            Some(sample.to_owned())
        });
        let is_http = template.starts_with("http://") || template.starts_with("https://");
        let url = Url::parse(&sample)
            .ok()
            .filter(|_| is_http && !template.contains(char::is_whitespace));
        if url.is_none() {
            self.error(
                "invalid-templated-url",
                path,
                "expected a URL that starts with https:// or http://, has a host and holds no white space",
            );
        }
        url
    }
}

fn is_repository_url(url: &str) -> bool {
    // The official registry accepts plain HTTP for the two hosts that it knows.
    static KNOWN: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^http://(www\.)?(github|gitlab)\.com/[^/]+/[^/]"));
    let parses = !url.contains(char::is_whitespace) && Url::parse(url).is_ok();
    parses && (url.starts_with("https://") || KNOWN.is_match(url))
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(host)) => {
            host.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
