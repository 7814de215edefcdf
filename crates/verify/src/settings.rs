//! The flags for logins and for package registries.

use std::time::Duration;

use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use mcpdex_model::{limit::parse_time_limit, name::parse_pattern, server::fill_template};
use url::Url;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Logins")]
pub struct LoginSettings {
    /// Refuse domain logins that do not name this registry, as the official CLI's do not
    #[arg(
        long,
        env = "MCPDEX_REQUIRE_BOUND_PROOF",
        value_parser = BoolishValueParser::new()
    )]
    pub require_bound_proof: bool,

    /// GitHub's web address, for the device flow and for recognising repositories
    #[arg(
        long,
        env = "MCPDEX_GITHUB_URL",
        value_name = "URL",
        default_value = "https://github.com",
        value_parser = parse_base
    )]
    pub github_url: Url,

    /// GitHub's API
    #[arg(
        long,
        env = "MCPDEX_GITHUB_API_URL",
        value_name = "URL",
        default_value = "https://api.github.com",
        value_parser = parse_base
    )]
    pub github_api_url: Url,

    /// The client id of your GitHub OAuth app, with the device flow enabled
    #[arg(long, env = "MCPDEX_GITHUB_CLIENT_ID", value_name = "ID")]
    pub github_client_id: Option<String>,

    /// That app's client secret, which turns on signing in to the website with GitHub
    #[arg(
        long,
        env = "MCPDEX_GITHUB_CLIENT_SECRET",
        value_name = "SECRET",
        requires = "github_client_id",
        hide_env_values = true,
        value_parser = NonEmptyStringValueParser::new()
    )]
    pub github_client_secret: Option<String>,

    /// The issuer of GitHub Actions' tokens
    #[arg(
        long,
        env = "MCPDEX_GITHUB_OIDC_ISSUER",
        value_name = "URL",
        default_value = "https://token.actions.githubusercontent.com",
        value_parser = parse_issuer
    )]
    pub github_oidc_issuer: String,

    /// An OpenID Connect issuer whose ID tokens may log in
    #[arg(
        long,
        env = "MCPDEX_OIDC_ISSUER",
        value_name = "URL",
        requires = "oidc_client_id",
        value_parser = parse_issuer
    )]
    pub oidc_issuer: Option<String>,

    /// The audience that those tokens must have
    #[arg(
        long,
        env = "MCPDEX_OIDC_CLIENT_ID",
        value_name = "ID",
        requires = "oidc_issuer"
    )]
    pub oidc_client_id: Option<String>,

    /// That client's secret, which turns on signing in to the website with the issuer
    #[arg(
        long,
        env = "MCPDEX_OIDC_CLIENT_SECRET",
        value_name = "SECRET",
        requires = "oidc_issuer",
        hide_env_values = true,
        value_parser = NonEmptyStringValueParser::new()
    )]
    pub oidc_client_secret: Option<String>,

    /// Turn on signing in to the website with a client that has no secret
    #[arg(
        long,
        env = "MCPDEX_OIDC_PUBLIC_CLIENT",
        requires = "oidc_issuer",
        value_parser = BoolishValueParser::new()
    )]
    pub oidc_public_client: bool,

    /// The scopes that the website asks the issuer for
    #[arg(
        long,
        env = "MCPDEX_OIDC_SCOPES",
        value_name = "SCOPES",
        value_delimiter = ',',
        default_value = "openid,profile,email"
    )]
    pub oidc_scopes: Vec<String>,

    /// The claim that lists a person's groups
    #[arg(
        long,
        env = "MCPDEX_OIDC_GROUPS_CLAIM",
        value_name = "CLAIM",
        default_value = "groups"
    )]
    pub oidc_groups_claim: String,

    /// A claim that the issuer's tokens must carry (repeatable)
    #[arg(
        long,
        env = "MCPDEX_OIDC_REQUIRE",
        value_name = "CLAIM=VALUE",
        value_delimiter = ',',
        value_parser = parse_pair
    )]
    pub oidc_require: Vec<Pair>,

    /// Names that they may publish; {claim} stands for each value of that claim (repeatable)
    #[arg(
        long,
        env = "MCPDEX_OIDC_PUBLISH",
        value_name = "PATTERN",
        value_delimiter = ',',
        value_parser = parse_template
    )]
    pub oidc_publish: Vec<String>,

    /// Names that they may edit, written likewise (repeatable)
    #[arg(
        long,
        env = "MCPDEX_OIDC_EDIT",
        value_name = "PATTERN",
        value_delimiter = ',',
        value_parser = parse_template
    )]
    pub oidc_edit: Vec<String>,

    /// Time for each request to an identity provider or a package registry
    #[arg(
        long,
        env = "MCPDEX_PROVIDER_TIMEOUT",
        value_name = "DURATION",
        default_value = "10s",
        value_parser = parse_time_limit
    )]
    pub provider_timeout: Duration,
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Package registries")]
pub struct PackageSettings {
    /// Where npm packages are verified [default: the public registry, unless --no-internet]
    #[arg(
        long,
        env = "MCPDEX_NPM_URL",
        value_name = "URL",
        value_parser = parse_base
    )]
    pub npm_url: Option<Url>,

    /// Where PyPI packages are verified: the site that serves /pypi/NAME/VERSION/json
    #[arg(
        long,
        env = "MCPDEX_PYPI_URL",
        value_name = "URL",
        value_parser = parse_base
    )]
    pub pypi_url: Option<Url>,

    /// The service index where NuGet packages are verified [default: the public one, unless --no-internet]
    #[arg(
        long,
        env = "MCPDEX_NUGET_URL",
        value_name = "URL",
        value_parser = parse_base
    )]
    pub nuget_url: Option<Url>,

    /// Where crates are verified: the site that serves /api/v1/crates
    #[arg(
        long,
        env = "MCPDEX_CARGO_URL",
        value_name = "URL",
        value_parser = parse_base
    )]
    pub cargo_url: Option<Url>,

    /// A registry where images are verified, beside the public ones (repeatable)
    #[arg(
        long,
        env = "MCPDEX_OCI_URL",
        value_name = "URL",
        value_delimiter = ',',
        value_parser = parse_base
    )]
    pub oci_url: Vec<Url>,

    /// A credential for one of these: TYPE=TOKEN or TYPE=USER:PASSWORD, with the host in place of TYPE for images (repeatable)
    #[arg(
        long,
        env = "MCPDEX_PACKAGE_TOKEN",
        value_name = "TYPE=SECRET",
        value_delimiter = ',',
        hide_env_values = true,
        value_parser = parse_pair
    )]
    pub package_token: Vec<Pair>,

    /// Refuse a package whose marker cannot be checked
    #[arg(
        long,
        env = "MCPDEX_REQUIRE_PACKAGE_PROOF",
        value_parser = BoolishValueParser::new()
    )]
    pub require_package_proof: bool,

    /// Accept packages of any type, all unchecked
    #[arg(
        long,
        env = "MCPDEX_NO_PACKAGE_CHECK",
        conflicts_with = "require_package_proof",
        value_parser = BoolishValueParser::new()
    )]
    pub no_package_check: bool,
}

/// The value of a flag that is written `KEY=VALUE`.
#[derive(Debug, Clone, PartialEq)]
pub struct Pair {
    pub key: String,
    pub value: String,
}

fn parse_base(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err("expected a URL that starts with https:// or http://".into()),
    }
}

/// An issuer stays the string that was typed, because tokens must match it exactly.
fn parse_issuer(text: &str) -> Result<String, String> {
    parse_base(text)?;
    Ok(text.to_owned())
}

fn parse_pair(text: &str) -> Result<Pair, String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok(Pair {
        key: key.to_owned(),
        value: value.to_owned(),
    })
}

/// A template is good if it gives a pattern of names once its claims are filled in.
fn parse_template(text: &str) -> Result<String, String> {
    let sample = fill_template(text, |_, _| Some("x".into()));
    parse_pattern(&sample)?;
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issuer_is_a_web_address_and_is_kept_as_typed() {
        assert_eq!(
            parse_issuer("https://ID.example").unwrap(),
            "https://ID.example"
        );
        for bad in ["id.example", "ftp://id.example", ""] {
            assert!(parse_issuer(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_pair_splits_at_its_first_equals_sign() {
        let pair = parse_pair("npm=c2VjcmV0==").unwrap();
        assert_eq!(pair.key, "npm");
        assert_eq!(pair.value, "c2VjcmV0==");
        assert!(parse_pair("npm").is_err());
    }

    #[test]
    fn a_template_must_give_a_pattern() {
        for (template, is_good) in [
            ("com.corp.{groups}/*", true),
            ("com.corp/{sub}", true),
            ("com.*.{groups}/*", false),
            ("com corp", false),
        ] {
            assert_eq!(parse_template(template).is_ok(), is_good, "{template}");
        }
    }
}
