//! Rules for the URLs that an entry links to: its repository, its website and its icons.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use url::{ParseError, Url};

use super::Issues;
use crate::{Server, json::Lenient, text::regex};

/// Real URLs have a few hundred at most.
const MAX_URL_CHARS: usize = 4096;

/// The rule ids for the three ways in which a text can fail to be an https URL.
struct HttpsRules {
    invalid: &'static str,
    relative: &'static str,
    other_scheme: &'static str,
}

const WEBSITE_RULES: HttpsRules = HttpsRules {
    invalid: "invalid-website-url",
    relative: "website-url-must-be-absolute",
    other_scheme: "website-url-invalid-scheme",
};

const ICON_RULES: HttpsRules = HttpsRules {
    invalid: "icon-src-invalid-url",
    relative: "icon-src-not-absolute",
    other_scheme: "icon-src-invalid-scheme",
};

pub fn check_repository(issues: &mut Issues, repository: &Value) {
    let url = repository.text("url");
    if url.is_empty() {
        issues.error(
            "repository-url-required",
            "repository.url",
            "give the repository's URL, or leave \"repository\" out",
        );
    }

    if repository.text("source").is_empty() {
        issues.error(
            "repository-source-required",
            "repository.source",
            "name the hosting service, such as \"github\"",
        );
    }

    if !url.is_empty() && !is_repository_url(url) {
        issues.error(
            "invalid-repository-url",
            "repository.url",
            "expected an https URL such as https://github.com/owner/repo",
        );
    }

    let subfolder = repository.text("subfolder");
    if !subfolder.is_empty() && !is_plain_relative_path(subfolder) {
        issues.error(
            "invalid-subfolder-path",
            "repository.subfolder",
            "expected a relative path such as src/server, made of letters, digits and -_./",
        );
    }
}

fn is_repository_url(url: &str) -> bool {
    // The official registry accepts plain HTTP for the two hosts that it knows.
    static KNOWN_HOST_OVER_HTTP: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^http://(www\.)?(github|gitlab)\.com/[^/]+/[^/]"));

    if url.contains(char::is_whitespace) || Url::parse(url).is_err() {
        return false;
    }
    url.starts_with("https://") || KNOWN_HOST_OVER_HTTP.is_match(url)
}

fn is_plain_relative_path(path: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '/' | '-');
    let is_folder_name = |part: &str| !matches!(part, "" | "." | "..");

    path.chars().all(is_allowed) && path.split('/').all(is_folder_name)
}

pub fn check_website(issues: &mut Issues, url: &str) {
    check_https(issues, "websiteUrl", url, &WEBSITE_RULES);

    if url.contains(['"', '\'', '<', '>', ' ', '\t', '\n', '\r']) {
        issues.error(
            "website-url-invalid-characters",
            "websiteUrl",
            "percent-encode quotes, angle brackets and white space",
        );
    }
}

pub fn check_icon(issues: &mut Issues, path: &str, icon: &Value) {
    static SIZE: LazyLock<Regex> = LazyLock::new(|| regex(r"^([0-9]+x[0-9]+|any)$"));

    let src_path = format!("{path}.src");
    check_https(issues, &src_path, icon.text("src"), &ICON_RULES);

    for (index, size) in icon.list("sizes").iter().enumerate() {
        let is_size = size.as_str().is_some_and(|size| SIZE.is_match(size));
        if !is_size {
            issues.error(
                "invalid-icon-size",
                &format!("{path}.sizes[{index}]"),
                "expected a size such as 48x48, or \"any\"",
            );
        }
    }
}

fn check_https(issues: &mut Issues, path: &str, url: &str, rules: &HttpsRules) {
    match Url::parse(url) {
        Ok(url) if url.scheme() == "https" => {}
        Ok(_) => issues.error(rules.other_scheme, path, "the URL must be https"),
        Err(ParseError::RelativeUrlWithoutBase) => {
            issues.error(rules.relative, path, "start the URL with https://");
        }
        Err(error) => issues.error(rules.invalid, path, &format!("this is not a URL: {error}")),
    }
}

/// What holds for any URL, whatever it is for.
pub fn check_every_url(issues: &mut Issues, server: &Server) {
    if let Some(url) = &server.website_url {
        check_url(issues, "websiteUrl", url);
    }
    if let Some(url) = &server.repository_url {
        check_url(issues, "repository.url", url);
    }

    for (index, package) in server.packages.iter().enumerate() {
        let path = format!("packages[{index}]");
        if let Some(url) = &package.registry_base_url {
            check_url(issues, &format!("{path}.registryBaseUrl"), url);
        }
        // A bundle's identifier is a URL.
        check_length(issues, &format!("{path}.identifier"), &package.identifier);
        check_length(
            issues,
            &format!("{path}.transport.url"),
            &package.transport.url,
        );
    }
    for (index, remote) in server.remotes.iter().enumerate() {
        check_url(issues, &format!("remotes[{index}].url"), &remote.url);
    }
}

fn check_url(issues: &mut Issues, path: &str, url: &str) {
    check_length(issues, path, url);

    if has_password(url) {
        issues.error(
            "url-has-password",
            path,
            "the URL holds a password, which everyone could read; take it out",
        );
    }
}

fn check_length(issues: &mut Issues, path: &str, url: &str) {
    let length = url.chars().count();
    if length > MAX_URL_CHARS {
        let message = format!("it has {length} characters; shorten it to {MAX_URL_CHARS} at most");
        issues.error("url-too-long", path, &message);
    }
}

/// A `{variable}` in the place of the password is not a password.
fn has_password(url: &str) -> bool {
    const ENCODED_OPENING_BRACE: &str = "%7B";

    let Ok(url) = Url::parse(url) else {
        return false;
    };
    url.password()
        .is_some_and(|password| !password.contains(ENCODED_OPENING_BRACE))
}
