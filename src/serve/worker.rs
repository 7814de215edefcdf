//! `mcpdex worker`: background work with no web server.

use anyhow::Result;
use clap::builder::BoolishValueParser;
use tokio::runtime::Handle;

use super::{common::Common, open_files, stop_on_signal};
use crate::{report::Report, settings::Storage};

/// Where `serve` is found if it runs with its defaults.
const DEFAULT_PUBLIC_URL: &str = "http://127.0.0.1:8080";

#[derive(clap::Args)]
pub struct Work {
    /// Do what is due, then exit
    #[arg(long, env = "MCPDEX_ONCE", value_parser = BoolishValueParser::new())]
    once: bool,

    #[command(flatten)]
    common: Common,
}

impl Work {
    pub async fn run(self, storage: &Storage, background: &Handle) -> Result<Report> {
        open_files::raise_limit();
        let stop = stop_on_signal();
        let catalog = storage.open().await?;

        let common = &self.common;
        let public_url = common.public_url_or(DEFAULT_PUBLIC_URL)?;
        let net = common.build_net(&public_url)?;
        let worker = common.build_worker(&catalog, &net, &public_url).await?;

        let once = self.once;
        let work = background.spawn(async move {
            if once {
                worker.run_once(stop).await
            } else {
                worker.run(stop).await
            }
        });
        tokio::select! {
            result = work => result??,
            () = catalog.watch_others() => {}
        }

        catalog.close().await;
        Ok(Report::silent())
    }
}
