//! The flags of `mcpdex serve` that concern requests. Their doc comments are the help text.

use std::{num::NonZeroU32, time::Duration};

use clap::{
    ArgAction,
    builder::{BoolishValueParser, RangedU64ValueParser},
};
use ipnet::IpNet;
use mcpdex_model::{
    grant::LoginMethod,
    json::DEFAULT_MAX_DEPTH,
    limit::{parse_limit, parse_time_limit},
};
use mcpdex_net::parse_network;
use url::Url;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Access and limits")]
pub struct ServiceSettings {
    /// Let anyone log in and publish under io.modelcontextprotocol.anonymous
    #[arg(
        long,
        env = "MCPDEX_ANONYMOUS",
        conflicts_with = "private",
        value_parser = BoolishValueParser::new()
    )]
    pub anonymous: bool,

    /// Ask for a token on every page and route, health and the logins aside
    #[arg(long, env = "MCPDEX_PRIVATE", value_parser = BoolishValueParser::new())]
    pub private: bool,

    /// The proofs with which publishers may log in; `token` leaves only the operator's tokens
    #[arg(
        long,
        env = "MCPDEX_LOGINS",
        value_name = "METHODS",
        value_delimiter = ',',
        default_value = "dns,http,github-at,github-oidc,oidc"
    )]
    pub logins: Vec<LoginMethod>,

    /// How long a browser stays signed in
    #[arg(
        long,
        env = "MCPDEX_SESSION_LIFETIME",
        value_name = "DURATION",
        default_value = "12h",
        value_parser = parse_time_limit
    )]
    pub session_lifetime: Duration,

    /// `off` lifts the limits on requests, new names and crawls that owners ask for
    #[arg(
        long,
        env = "MCPDEX_RATE_LIMIT",
        value_name = "on|off",
        default_value = "on",
        action = ArgAction::Set,
        value_parser = BoolishValueParser::new(),
        hide_possible_values = true
    )]
    pub rate_limit: bool,

    /// Reads a minute from one address
    #[arg(
        long,
        env = "MCPDEX_READS_PER_MINUTE",
        value_name = "N",
        default_value = "6000"
    )]
    pub reads_per_minute: NonZeroU32,

    /// Writes and logins a minute from one address
    #[arg(
        long,
        env = "MCPDEX_WRITES_PER_MINUTE",
        value_name = "N",
        default_value = "120"
    )]
    pub writes_per_minute: NonZeroU32,

    /// Crawls that an owner may ask for, for one name in an hour
    #[arg(
        long,
        env = "MCPDEX_CRAWLS_PER_HOUR",
        value_name = "N",
        default_value = "10"
    )]
    pub crawls_per_hour: NonZeroU32,

    /// New names in one namespace a day
    #[arg(
        long,
        env = "MCPDEX_NEW_NAMES_PER_DAY",
        value_name = "N",
        default_value_t = 200
    )]
    pub new_names_per_day: usize,

    /// Servers that one person may ask collections for in a day
    #[arg(
        long,
        env = "MCPDEX_REQUESTS_PER_DAY",
        value_name = "N",
        default_value_t = 20
    )]
    pub requests_per_day: usize,

    /// Versions of one name
    #[arg(
        long,
        env = "MCPDEX_MAX_VERSIONS",
        value_name = "N",
        default_value_t = 10_000,
        value_parser = parse_limit
    )]
    pub max_versions: usize,

    /// A reverse proxy whose X-Forwarded-For is believed (repeatable)
    #[arg(
        long,
        env = "MCPDEX_TRUSTED_PROXY",
        value_name = "CIDR",
        value_delimiter = ',',
        value_parser = parse_network
    )]
    pub trusted_proxy: Vec<IpNet>,

    /// Another site whose pages may call /mcp from a browser (repeatable)
    #[arg(
        long,
        env = "MCPDEX_MCP_ORIGIN",
        value_name = "URL",
        value_delimiter = ',',
        value_parser = parse_origin
    )]
    pub mcp_origin: Vec<String>,

    /// A request's body must be smaller than this
    #[arg(
        long,
        env = "MCPDEX_MAX_BODY_BYTES",
        value_name = "N",
        default_value_t = 1 << 20,
        value_parser = parse_limit
    )]
    pub max_body_bytes: usize,

    /// Time for a client to send its headers, and again its body
    #[arg(
        long,
        env = "MCPDEX_REQUEST_TIMEOUT",
        value_name = "DURATION",
        default_value = "5s",
        value_parser = parse_time_limit
    )]
    pub request_timeout: Duration,

    /// Levels of nesting in a JSON body
    #[arg(
        long,
        env = "MCPDEX_MAX_JSON_DEPTH",
        value_name = "N",
        default_value_t = DEFAULT_MAX_DEPTH,
        value_parser = RangedU64ValueParser::<usize>::new().range(8..=90)
    )]
    pub max_json_depth: usize,

    /// Characters in a search
    #[arg(
        long,
        env = "MCPDEX_MAX_QUERY_CHARS",
        value_name = "N",
        default_value_t = 1000,
        value_parser = parse_limit
    )]
    pub max_query_chars: usize,

    /// Entries on one page of a list
    #[arg(
        long,
        env = "MCPDEX_MAX_PAGE_SIZE",
        value_name = "N",
        default_value_t = 100,
        value_parser = parse_limit
    )]
    pub max_page_size: usize,

    /// Memory for answers that are ready to send
    #[arg(long, env = "MCPDEX_CACHE_BYTES", value_name = "N", default_value_t = 32 << 20)]
    pub cache_bytes: u64,

    /// Memory for entries, so that a look-up needs no database
    #[arg(long, env = "MCPDEX_ENTRY_CACHE_BYTES", value_name = "N", default_value_t = 72 << 20)]
    pub entry_cache_bytes: u64,

    /// Only `serve --demo` has any.
    #[arg(skip)]
    pub demo_accounts: Vec<DemoAccount>,
}

/// A token that the sign-in page offers to every visitor.
#[derive(Debug, Clone)]
pub struct DemoAccount {
    pub label: &'static str,
    pub token: String,
}

/// The origin of a URL, as a browser writes it in `Origin`.
fn parse_origin(text: &str) -> Result<String, String> {
    match Url::parse(text).map(|url| url.origin()) {
        Ok(origin) if origin.is_tuple() => Ok(origin.ascii_serialization()),
        _ => Err("expected a URL such as https://app.example".into()),
    }
}
