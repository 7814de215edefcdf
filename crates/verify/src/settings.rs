use std::time::Duration;

use clap::builder::BoolishValueParser;
use mcpdex_model::time::parse_duration;
use url::Url;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Logins")]
pub struct LoginSettings {
    /// Refuse domain logins that do not name this registry, as the official CLI's do not
    #[arg(long, env = "MCPDEX_REQUIRE_BOUND_PROOF", value_parser = BoolishValueParser::new())]
    pub require_bound_proof: bool,
    /// GitHub's web address, for the device flow and for recognising repositories
    #[arg(long, env = "MCPDEX_GITHUB_URL", value_name = "URL", default_value = "https://github.com", value_parser = parse_base)]
    pub github_url: Url,
    /// GitHub's API
    #[arg(long, env = "MCPDEX_GITHUB_API_URL", value_name = "URL", default_value = "https://api.github.com", value_parser = parse_base)]
    pub github_api_url: Url,
    /// The client id of your GitHub OAuth app, with the device flow enabled
    #[arg(long, env = "MCPDEX_GITHUB_CLIENT_ID", value_name = "ID")]
    pub github_client_id: Option<String>,
    /// The issuer of GitHub Actions' tokens
    #[arg(long, env = "MCPDEX_GITHUB_OIDC_ISSUER", value_name = "URL", default_value = "https://token.actions.githubusercontent.com", value_parser = parse_issuer)]
    pub github_oidc_issuer: String,
    /// An OpenID Connect issuer whose ID tokens may log in
    #[arg(long, env = "MCPDEX_OIDC_ISSUER", value_name = "URL", requires = "oidc_client_id", value_parser = parse_issuer)]
    pub oidc_issuer: Option<String>,
    /// The audience that those tokens must have
    #[arg(
        long,
        env = "MCPDEX_OIDC_CLIENT_ID",
        value_name = "ID",
        requires = "oidc_issuer"
    )]
    pub oidc_client_id: Option<String>,
    /// A claim that they must carry (repeatable)
    #[arg(long, env = "MCPDEX_OIDC_REQUIRE", value_name = "CLAIM=VALUE", value_delimiter = ',', value_parser = parse_pair)]
    pub oidc_require: Vec<(String, String)>,
    /// Names that they may publish; {claim} stands for each value of that claim (repeatable)
    #[arg(long, env = "MCPDEX_OIDC_PUBLISH", value_name = "PATTERN", value_delimiter = ',', value_parser = parse_template)]
    pub oidc_publish: Vec<String>,
    /// Names that they may edit, written likewise (repeatable)
    #[arg(long, env = "MCPDEX_OIDC_EDIT", value_name = "PATTERN", value_delimiter = ',', value_parser = parse_template)]
    pub oidc_edit: Vec<String>,
    /// Time for each request to an identity provider or a package registry
    #[arg(long, env = "MCPDEX_PROVIDER_TIMEOUT", value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    pub provider_timeout: Duration,
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Package registries")]
pub struct PackageSettings {
    /// Where npm packages are verified [default: the public registry, unless --no-internet]
    #[arg(long, env = "MCPDEX_NPM_URL", value_name = "URL", value_parser = parse_base)]
    pub npm_url: Option<Url>,
    /// Where PyPI packages are verified: the site that serves /pypi/NAME/VERSION/json
    #[arg(long, env = "MCPDEX_PYPI_URL", value_name = "URL", value_parser = parse_base)]
    pub pypi_url: Option<Url>,
    /// The service index where NuGet packages are verified [default: the public one, unless --no-internet]
    #[arg(long, env = "MCPDEX_NUGET_URL", value_name = "URL", value_parser = parse_base)]
    pub nuget_url: Option<Url>,
    /// Where crates are verified: the site that serves /api/v1/crates
    #[arg(long, env = "MCPDEX_CARGO_URL", value_name = "URL", value_parser = parse_base)]
    pub cargo_url: Option<Url>,
    /// A registry where images are verified, beside the public ones (repeatable)
    #[arg(long, env = "MCPDEX_OCI_URL", value_name = "URL", value_delimiter = ',', value_parser = parse_base)]
    pub oci_url: Vec<Url>,
    /// A credential for one of these: TYPE=TOKEN or TYPE=USER:PASSWORD, with the host in place of TYPE for images (repeatable)
    #[arg(long, env = "MCPDEX_PACKAGE_TOKEN", value_name = "TYPE=SECRET", value_delimiter = ',', hide_env_values = true, value_parser = parse_pair)]
    pub package_token: Vec<(String, String)>,
    /// Refuse a package whose marker cannot be checked
    #[arg(long, env = "MCPDEX_REQUIRE_PACKAGE_PROOF", value_parser = BoolishValueParser::new())]
    pub require_package_proof: bool,
    /// Accept packages of any type, all unchecked
    #[arg(long, env = "MCPDEX_NO_PACKAGE_CHECK", conflicts_with = "require_package_proof", value_parser = BoolishValueParser::new())]
    pub no_package_check: bool,
}

fn parse_base(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "expected a URL that starts with https:// or http://".into())
}

/// An issuer is compared as the very string that it is.
fn parse_issuer(text: &str) -> Result<String, String> {
    parse_base(text).map(|_| text.to_owned())
}

fn parse_pair(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or_else(|| "expected KEY=VALUE".into())
}

fn parse_template(text: &str) -> Result<String, String> {
    mcpdex_model::name::parse_pattern(&mcpdex_model::server::fill_template(text, |_, _| {
        Some("x".into())
    }))
    .map(|_| text.to_owned())
}
