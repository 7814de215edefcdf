//! Logs in with a token that the registry's operator made. It is only checked, and then stored.

use std::io::{self, IsTerminal};

use anyhow::{bail, ensure};
use mcpdex_cli::Refusal;
use mcpdex_net::Method;
use serde_json::json;

use super::{IssuedToken, environment_variable};
use crate::registry::{PUBLISH_CHECK_PATH, Registry};

const BYTE_ORDER_MARK: char = '\u{feff}';

pub async fn log_in(registry: &Registry<'_>, given: Option<String>) -> anyhow::Result<IssuedToken> {
    let text = match given.or_else(|| environment_variable("MCPDEX_TOKEN")) {
        Some(text) => text,
        None => read_from_stdin()?,
    };

    let token = text.trim_matches(|c: char| c.is_whitespace() || c == BYTE_ORDER_MARK);
    ensure!(
        !token.is_empty(),
        "give the token as an argument, in MCPDEX_TOKEN or on standard input"
    );
    check(registry, token).await?;

    Ok(IssuedToken {
        token: token.to_owned(),
        ..IssuedToken::default()
    })
}

fn read_from_stdin() -> io::Result<String> {
    if io::stdin().is_terminal() {
        eprint!("Token: ");
    }

    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(line)
}

/// Sends an empty document as a dry run. The registry checks the token before the document, so a
/// 422 for the document means that the token is good.
async fn check(registry: &Registry<'_>, token: &str) -> anyhow::Result<()> {
    let empty = json!({});
    let request = registry.send(Method::POST, PUBLISH_CHECK_PATH, Some(&empty), Some(token));
    let Err(error) = request.await else {
        return Ok(());
    };

    match Refusal::status_of(&error) {
        Some(422) => Ok(()),
        Some(401) => bail!(
            "the registry does not know this token, or it has expired or been revoked; \
             ask its operator for one"
        ),
        _ => Err(error),
    }
}
