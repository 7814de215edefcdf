//! `mcpdex serve`: the web server, the search index and a worker, in one process.

mod common;
mod http;
mod open_files;
mod worker;

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use actix_web::dev::Server;
use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use mcpdex_catalog::{Catalog, Limits};
use mcpdex_crawler::Worker;
use mcpdex_model::{json, validate::Policy};
use mcpdex_net::Net;
use mcpdex_search::Follower;
use mcpdex_service::{EntryCache, Parts, Registry, ServiceSettings, Site};
use serde::Serialize;
use tokio::{runtime::Handle, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use url::Url;
pub use worker::Work;

use self::common::Common;
use crate::{
    demo,
    model::ModelSettings,
    report::{Format, Report, print_line},
    settings::Storage,
};

/// For closing the database. Connections that the server's threads opened may have ended with those
/// threads, and cannot be waited for.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on
    #[arg(
        long,
        env = "MCPDEX_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:8080"
    )]
    listen: String,

    /// Leave background work to `mcpdex worker`
    #[arg(
        long,
        env = "MCPDEX_NO_WORKER",
        conflicts_with_all = ["mirror", "sandbox", "advisories"],
        value_parser = BoolishValueParser::new()
    )]
    no_worker: bool,

    /// Show a throw-away registry with samples, on loopback only
    #[arg(
        long,
        env = "MCPDEX_DEMO",
        conflicts_with_all = ["private", "no_worker", "mirror", "sandbox", "advisories", "proxy", "allow_network"],
        value_parser = BoolishValueParser::new()
    )]
    demo: bool,

    #[command(flatten)]
    pub common: Common,

    #[command(flatten)]
    pub service: ServiceSettings,

    #[command(flatten)]
    model: ModelSettings,
}

/// Where the registry can be reached.
struct Urls {
    /// From this machine.
    own: String,
    /// By its users, perhaps through a proxy.
    public: Url,
}

#[derive(Serialize)]
struct ListeningOutput<'a> {
    listening: &'a str,
    url: &'a str,
}

impl Serve {
    pub async fn run(
        mut self,
        mut storage: Storage,
        format: Format,
        background: &Handle,
    ) -> Result<Report> {
        let listener = self.bind()?;
        let address = listener.local_addr()?;

        let _demo_folder = if self.demo {
            Some(demo::configure(&mut self, &mut storage, address)?)
        } else {
            None
        };

        let urls = self.urls(address)?;
        self.serve(listener, &urls, &storage, format, background)
            .await?;
        Ok(Report::silent())
    }

    async fn serve(
        &mut self,
        listener: TcpListener,
        urls: &Urls,
        storage: &Storage,
        format: Format,
        background: &Handle,
    ) -> Result<()> {
        let net = self.common.build_net(&urls.public)?;
        let catalog = storage.open_with(self.limits()).await?;
        if self.service.private {
            catalog.stop_webhooks_of_non_readers().await?;
        }
        let for_jobs = catalog.for_background();
        let worker = self.worker(&for_jobs, &net, &urls.public).await?;
        if self.demo {
            self.service.demo_accounts = demo::fill(&catalog, &urls.own).await?;
        }

        let embedder = self.model.start_loading(&net, background);
        let opening = Follower::open(storage.data.clone(), for_jobs.clone(), embedder);
        // The index's threads inherit the priority of the thread that opens it.
        let follower = background.spawn(opening).await??;
        let registry = self.registry(&catalog, &follower, &net, &urls.public);

        let filling = background.spawn(fill_entries(registry.entry_cache.clone(), for_jobs));
        let stop = stop_on_signal();
        let server = http::server(listener, registry, &self.service, stop.clone())?;
        self.print_greeting(urls, format)?;

        let indexing = background.spawn(follower.follow());
        let working = worker.map(|worker| background.spawn(worker.run(stop)));
        run_until_stopped(server, working, &catalog).await?;

        // The work is done, so neither a cancelled task nor a time-out is a failure.
        filling.abort();
        indexing.abort();
        let _ = indexing.await;
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, catalog.close()).await;
        Ok(())
    }

    fn bind(&self) -> Result<TcpListener> {
        let listen = &self.listen;
        TcpListener::bind(listen).with_context(|| {
            format!("cannot listen on {listen}; choose another address with --listen")
        })
    }

    fn urls(&self, address: SocketAddr) -> Result<Urls> {
        if self.common.public_url.is_none() && !address.ip().is_loopback() {
            tracing::warn!(
                "Links and logins will name {address}; set --public-url to the URL that users see."
            );
        }

        let own = if address.ip().is_unspecified() {
            format!("http://127.0.0.1:{}", address.port())
        } else {
            format!("http://{address}")
        };
        let public = self.common.public_url_or(&own)?;
        Ok(Urls { own, public })
    }

    fn limits(&self) -> Limits {
        let settings = &self.service;

        Limits {
            versions_per_name: settings.max_versions,
            new_names_per_day: settings.rate_limit.then_some(settings.new_names_per_day),
            asks_per_day: settings.rate_limit.then_some(settings.requests_per_day),
            ..Limits::default()
        }
    }

    async fn worker(
        &self,
        catalog: &Catalog,
        net: &Net,
        public_url: &Url,
    ) -> Result<Option<Arc<Worker>>> {
        if self.no_worker {
            return Ok(None);
        }

        let worker = self.common.build_worker(catalog, net, public_url).await?;
        Ok(Some(worker))
    }

    /// What all requests share.
    fn registry(
        &self,
        catalog: &Catalog,
        follower: &Follower,
        net: &Net,
        public_url: &Url,
    ) -> Registry {
        let verifier = self.common.build_verifier(net, public_url);
        let unchecked = verifier.types_without_base();
        if !unchecked.is_empty() && !self.demo {
            tracing::info!(
                "These types of package have no base URL, so their owners are not checked: {}.",
                unchecked.join(", ")
            );
        }

        let site = Site::new(public_url);
        let policy = Policy {
            allow_local_remotes: !self.common.net.allow_network.is_empty(),
        };
        Registry::new(Parts {
            router: http::router(&site),
            catalog: catalog.clone(),
            net: net.clone(),
            search: follower.search(),
            settings: self.service.clone(),
            policy,
            site,
            verifier,
        })
    }

    fn print_greeting(&self, urls: &Urls, format: Format) -> Result<()> {
        match format {
            // On one line, so that a program can read it while the server runs.
            Format::Json => print_line(&json::to_string(&ListeningOutput {
                listening: &urls.own,
                url: &Site::new(&urls.public).base,
            })),
            Format::Text => {
                print_line(&format!("Listening on {}", urls.own));
                if self.demo {
                    print_line(&demo::first_steps(&urls.own)?);
                }
            }
        }
        Ok(())
    }
}

/// A look-up that comes earlier reads the database.
async fn fill_entries(entries: Arc<EntryCache>, catalog: Catalog) {
    if let Err(error) = entries.fill(&catalog).await {
        tracing::warn!(%error, "The entries could not be read into memory.");
    } else if entries.is_full() {
        tracing::info!(
            "Not all entries fit in --entry-cache-bytes, so lists and some look-ups read the database."
        );
    }
}

/// Ends when the server and the worker have both stopped, or as soon as one of them fails.
async fn run_until_stopped(
    server: Server,
    worker: Option<JoinHandle<Result<()>>>,
    catalog: &Catalog,
) -> Result<()> {
    let serving = async { anyhow::Ok(server.await?) };
    let working = async {
        match worker {
            Some(worker) => worker.await?,
            None => Ok(()),
        }
    };
    let both = async {
        tokio::try_join!(serving, working)?;
        Ok(())
    };

    tokio::select! {
        result = both => result,
        () = catalog.watch_others() => Ok(()),
    }
}

/// A token that is cancelled on SIGINT or SIGTERM.
fn stop_on_signal() -> CancellationToken {
    let stop = CancellationToken::new();

    let trigger = stop.clone();
    tokio::spawn(async move {
        mcpdex_probe::interrupted().await;
        trigger.cancel();
    });
    stop
}
