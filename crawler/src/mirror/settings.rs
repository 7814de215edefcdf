//! The flags of mirroring.

use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use mcpdex_model::{NamePattern, ServerName, time::parse_duration};
use url::Url;

use super::upstream::registry_name;

const TOKEN_USAGE: &str =
    "--mirror-token must be written URL=TOKEN, with a URL that --mirror names";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Mirrors")]
pub struct MirrorSettings {
    /// A registry to keep a copy of; for a name that several have, the earliest wins (repeatable)
    #[arg(
        long,
        env = "MCPDEX_MIRROR",
        value_name = "URL",
        value_delimiter = ',',
        hide_env_values = true
    )]
    pub mirror: Vec<Url>,

    /// Mirror only these names (repeatable)
    #[arg(
        long,
        env = "MCPDEX_MIRROR_INCLUDE",
        value_name = "PATTERN",
        value_delimiter = ',',
        value_parser = NamePattern::from_typed
    )]
    pub mirror_include: Vec<NamePattern>,

    /// Do not mirror these names (repeatable)
    #[arg(
        long,
        env = "MCPDEX_MIRROR_EXCLUDE",
        value_name = "PATTERN",
        value_delimiter = ',',
        value_parser = NamePattern::from_typed
    )]
    pub mirror_exclude: Vec<NamePattern>,

    /// A source's token, as URL=TOKEN, or alone if there is one source (repeatable)
    #[arg(
        long,
        env = "MCPDEX_MIRROR_TOKEN",
        value_name = "TOKEN",
        value_delimiter = ',',
        hide_env_values = true
    )]
    pub mirror_token: Vec<String>,

    /// Let crawls of mirrored entries reach the networks of --allow-network
    #[arg(long, env = "MCPDEX_MIRROR_ALLOW_NETWORK", value_parser = BoolishValueParser::new())]
    pub mirror_allow_network: bool,

    /// Time between pulls
    #[arg(
        long,
        env = "MCPDEX_MIRROR_INTERVAL",
        value_name = "DURATION",
        default_value = "15m",
        value_parser = parse_duration
    )]
    pub mirror_interval: Duration,

    /// Time between full pulls
    #[arg(
        long,
        env = "MCPDEX_MIRROR_RECONCILE",
        value_name = "DURATION",
        default_value = "1d",
        value_parser = parse_duration
    )]
    pub mirror_reconcile: Duration,
}

impl MirrorSettings {
    /// Whether `--mirror-include` and `--mirror-exclude` let a name through.
    pub(super) fn includes(&self, name: &ServerName) -> bool {
        let any_matches =
            |patterns: &[NamePattern]| patterns.iter().any(|pattern| pattern.matches(name));
        let is_included = self.mirror_include.is_empty() || any_matches(&self.mirror_include);

        is_included && !any_matches(&self.mirror_exclude)
    }

    /// The token of each source, in the order of `--mirror`.
    pub(super) fn tokens(&self) -> anyhow::Result<Vec<Option<String>>> {
        let mut tokens = vec![None; self.mirror.len()];

        for given in &self.mirror_token {
            // A token can contain `=` too, so what comes before it has to be a URL.
            if let Some((url, token)) = given.split_once('=')
                && let Ok(url) = Url::parse(url)
            {
                let index = self.index_of(&url).context(TOKEN_USAGE)?;
                tokens[index] = Some(token.to_owned());
            } else {
                ensure!(self.mirror.len() == 1, TOKEN_USAGE);
                tokens[0] = Some(given.clone());
            }
        }

        Ok(tokens)
    }

    fn index_of(&self, url: &Url) -> Option<usize> {
        let name = registry_name(url);
        self.mirror
            .iter()
            .position(|source| registry_name(source) == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::parse_flags;

    #[test]
    fn an_exclusion_beats_an_inclusion() {
        let name = "com.example/weather".parse().unwrap();
        let cases = [
            ("", true),
            ("--mirror-include com.example", true),
            ("--mirror-include org.other", false),
            ("--mirror-exclude com.example/w*", false),
            (
                "--mirror-include com.example --mirror-exclude com.example/w*",
                false,
            ),
        ];

        for (flags, expected) in cases {
            let settings: MirrorSettings = parse_flags(flags);
            assert_eq!(settings.includes(&name), expected, "{flags}");
        }
    }

    #[test]
    fn a_token_goes_only_to_the_source_that_it_names() {
        let one = "https://a.example";
        let two = "https://a.example,https://b.example";
        let cases = [
            (one, "secret==", Some(vec![Some("secret==")])),
            (one, "https://b.example=secret", None),
            (
                two,
                "https://b.example/v0.1=secret",
                Some(vec![None, Some("secret")]),
            ),
            (two, "secret", None),
        ];

        for (sources, token, expected) in cases {
            let flags = format!("--mirror {sources} --mirror-token {token}");
            let settings: MirrorSettings = parse_flags(&flags);

            match settings.tokens() {
                Ok(tokens) => {
                    let tokens = tokens.iter().map(Option::as_deref).collect();
                    assert_eq!(Some(tokens), expected, "{flags}");
                }
                Err(error) => {
                    assert_eq!(expected, None, "{flags}");
                    assert_eq!(error.to_string(), TOKEN_USAGE);
                }
            }
        }
    }
}
