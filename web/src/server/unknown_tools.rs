//! Explains why a server's tools are not known.

use mcpdex_model::{Outcome, Server, trust::host_of};
use mcpdex_service::{Answer, Registry, ServerView};

const HOW_TO_REPORT: &str = "Its publisher can report them with `mcpdex-publisher probe --send`.";

/// `None` if the tools are known.
pub async fn explain(registry: &Registry, view: &ServerView) -> Answer<Option<String>> {
    let Some(main) = view.main() else {
        return Ok(Some(why_never_observed(registry, &view.server).await?));
    };
    // If any observation has tools, the main one does.
    if main.observation.tools.is_some() {
        return Ok(None);
    }

    let reason = match main.observation.outcome {
        Outcome::AuthRequired => format!(
            "The server lists them only after sign-in, and our crawler has no account. \
             {HOW_TO_REPORT}"
        ),
        _ => "No check has got as far as listing them; the status below says why.".into(),
    };
    Ok(Some(reason))
}

async fn why_never_observed(registry: &Registry, server: &Server) -> Answer<String> {
    let Some(remote) = server.remotes.first() else {
        if server.packages.is_empty() {
            return Ok("The entry names no endpoint or package to look at.".into());
        }
        return Ok(format!(
            "The server runs on your own machine, and this registry has not run it. \
             {HOW_TO_REPORT}"
        ));
    };

    let host = host_of(&remote.endpoint()).unwrap_or_default();
    let has_opted_out =
        server.crawl_opt_out || registry.catalog.host_records(&host).await?.no_crawl;
    if has_opted_out {
        Ok("Its owner has asked us not to crawl it.".into())
    } else {
        Ok("This registry has not crawled it so far.".into())
    }
}
