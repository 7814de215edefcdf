//! Keeps a copy of other registries: a full pull, then what has changed, and now and then a full pull again.

mod upstream;

use std::time::Duration;

use anyhow::bail;
use mcpdex_catalog::{ImportCounts, Job, MirrorSource, MirrorState, Pull, Timer};
use mcpdex_model::{
    NamePattern, ServerName, Timestamp,
    time::{MINUTE, parse_duration},
};
use mcpdex_net::Net;
pub use upstream::{Page, Upstream};
use url::Url;

use crate::{Worker, worker::Next};

/// A source may commit, or stop serving a cached list, well after the time that it gives a write.
const OVERLAP: Duration = MINUTE.saturating_mul(10);
/// Up to this many versions may vanish from a source whatever share of it they are.
const FEW_VERSIONS: usize = 10;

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
    #[arg(long, env = "MCPDEX_MIRROR_INCLUDE", value_name = "PATTERN", value_delimiter = ',', value_parser = NamePattern::from_typed)]
    pub mirror_include: Vec<NamePattern>,
    /// Do not mirror these names (repeatable)
    #[arg(long, env = "MCPDEX_MIRROR_EXCLUDE", value_name = "PATTERN", value_delimiter = ',', value_parser = NamePattern::from_typed)]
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
    #[arg(long, env = "MCPDEX_MIRROR_ALLOW_NETWORK", value_parser = clap::builder::BoolishValueParser::new())]
    pub mirror_allow_network: bool,
    /// Time between pulls
    #[arg(long, env = "MCPDEX_MIRROR_INTERVAL", value_name = "DURATION", default_value = "15m", value_parser = parse_duration)]
    pub mirror_interval: Duration,
    /// Time between full pulls
    #[arg(long, env = "MCPDEX_MIRROR_RECONCILE", value_name = "DURATION", default_value = "1d", value_parser = parse_duration)]
    pub mirror_reconcile: Duration,
}

impl MirrorSettings {
    pub(crate) fn upstreams(&self, net: &Net) -> anyhow::Result<Vec<Upstream>> {
        let mut tokens = vec![None; self.mirror.len()];
        for given in &self.mirror_token {
            let named = given
                .split_once('=')
                .and_then(|(url, token)| Some((Url::parse(url).ok()?, token)));
            let name = |url| Upstream::new(net, url, None).name;
            match &named {
                Some((url, token))
                    if let Some(at) = self
                        .mirror
                        .iter()
                        .position(|known| name(known) == name(url)) =>
                {
                    tokens[at] = Some(token.to_string())
                }
                None if self.mirror.len() == 1 => tokens[0] = Some(given.clone()),
                _ => bail!(
                    "--mirror-token must be written URL=TOKEN, with a URL that --mirror names"
                ),
            }
        }
        Ok(self
            .mirror
            .iter()
            .zip(tokens)
            .map(|(url, token)| Upstream::new(net, url, token))
            .collect())
    }

    fn takes(&self, server: &ServerName) -> bool {
        let matches =
            |patterns: &[NamePattern]| patterns.iter().any(|pattern| pattern.matches(server));
        (self.mirror_include.is_empty() || matches(&self.mirror_include))
            && !matches(&self.mirror_exclude)
    }
}

impl Worker {
    pub(crate) async fn pull(&self, job: &Job) -> mcpdex_catalog::Result<Next> {
        let Some(rank) = self
            .mirrors
            .iter()
            .position(|upstream| upstream.name == job.target)
        else {
            return Ok(Next::Finish(None));
        };
        let (upstream, interval) = (&self.mirrors[rank], self.settings.mirror.mirror_interval);
        let outranked_by: Vec<_> = self.mirrors[..rank]
            .iter()
            .map(|earlier| earlier.name.clone())
            .collect();
        let result = self
            .pull_from(
                upstream,
                &MirrorSource {
                    name: &upstream.name,
                    outranked_by: &outranked_by,
                },
            )
            .await;
        let failure = result.err().map(|error| format!("{error:#}"));
        if let Some(why) = &failure {
            tracing::warn!(
                source = upstream.name,
                why,
                "A pull failed; it will go on from where it stopped."
            );
        }
        let wait = if failure.is_some() {
            interval.min(MINUTE)
        } else {
            interval
        };
        *upstream.last_failure.lock() = failure;
        Ok(Next::Finish(Some(Timer::after(wait))))
    }

    async fn pull_from(
        &self,
        upstream: &Upstream,
        source: &MirrorSource<'_>,
    ) -> anyhow::Result<()> {
        let (settings, now) = (&self.settings.mirror, Timestamp::now());
        let filter = mcpdex_model::json::to_string(&(
            &settings.mirror_include,
            &settings.mirror_exclude,
            source.outranked_by,
        ));
        let mut known = self.catalog.mirrors().await?.into_iter();
        let mut state = known
            .find(|mirror| mirror.source == source.name)
            .map(|mirror| mirror.state)
            .unwrap_or_default();
        let is_reconciled = state.filter == filter
            && state
                .reconciled_at
                .is_some_and(|at| now.since(at) < settings.mirror_reconcile);
        let since = state
            .watermark
            .filter(|_| is_reconciled)
            .map(|watermark| watermark - OVERLAP);
        let resumed = state
            .pull
            .take()
            .filter(|pull| pull.filter == filter && pull.cursor.is_some());
        let mut pull = resumed.unwrap_or(Pull {
            started_at: now,
            since,
            filter,
            ..Pull::default()
        });
        let (mut tally, mut cursors) = (ImportCounts::default(), std::collections::HashSet::new());
        loop {
            let mut page = match upstream.page(pull.cursor.as_deref(), pull.since).await {
                Err(error)
                    if pull.cursor.is_some()
                        && matches!(
                            error.downcast_ref(),
                            Some(upstream::Refused(400 | 410 | 422))
                        ) =>
                {
                    self.catalog
                        .store_mirrored(
                            source,
                            &[],
                            &MirrorState {
                                pull: None,
                                ..state
                            },
                            &mut tally,
                        )
                        .await?;
                    return Err(error.context(
                        "the source refused its own cursor, so the next pull starts over",
                    ));
                }
                other => other?,
            };
            page.faults
                .iter()
                .for_each(|why| tracing::warn!(source = source.name, why, "An entry was skipped."));
            pull.watermark = pull.watermark.or(page.served_at).or(Some(pull.started_at));
            pull.entries += page.entries.len();
            pull.cursor = page.next.filter(|next| cursors.insert(next.clone()));
            page.entries.retain(|entry| settings.takes(entry.name()));
            state.pull = Some(pull.clone());
            self.catalog
                .store_mirrored(source, &page.entries, &state, &mut tally)
                .await?;
            if pull.cursor.is_none() {
                break;
            }
        }
        let is_full = pull.since.is_none();
        if is_full {
            self.reconcile(upstream, source, &state, &pull, &mut tally)
                .await?;
            (state.reconciled_at, state.filter) = (Some(pull.started_at), pull.filter);
        }
        let done = MirrorState {
            synced_at: Some(Timestamp::now()),
            watermark: pull.watermark,
            pull: None,
            ..state
        };
        self.catalog
            .store_mirrored(source, &[], &done, &mut tally)
            .await?;
        if is_full || tally.added + tally.updated > 0 {
            tracing::info!(
                source = source.name,
                added = tally.added,
                updated = tally.updated,
                "A pull has ended."
            );
            self.announce().await;
        }
        Ok(())
    }

    /// Deals with the versions that a full pull did not bring. Pages are no snapshot, so the source is asked for each.
    async fn reconcile(
        &self,
        upstream: &Upstream,
        source: &MirrorSource<'_>,
        state: &MirrorState,
        pull: &Pull,
        tally: &mut ImportCounts,
    ) -> anyhow::Result<()> {
        let unseen = self
            .catalog
            .not_mirrored_since(source.name, pull.started_at)
            .await?;
        let (missing, excluded): (Vec<_>, Vec<_>) = unseen
            .into_iter()
            .partition(|id| self.settings.mirror.takes(&id.name));
        self.catalog
            .retire_mirrored(&excluded, "This name is no longer mirrored")
            .await?;
        if !missing.is_empty()
            && (pull.entries == 0 || missing.len() > pull.entries.max(FEW_VERSIONS))
        {
            tracing::warn!(
                source = source.name,
                missing = missing.len(),
                "The source has lost most of its entries, so they are kept here."
            );
            return Ok(());
        }
        for missing in missing {
            match upstream.version(&missing).await? {
                None => {
                    self.catalog
                        .retire_mirrored(&[missing], "The source no longer has this version")
                        .await?
                }
                Some(Ok(entry)) if *entry.document.id() == missing => {
                    self.catalog
                        .store_mirrored(source, &[entry], state, tally)
                        .await?;
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
