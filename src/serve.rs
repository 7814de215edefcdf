//! `serve` and `worker`.

use std::{net::TcpListener, sync::Arc};

use actix_web::{App, HttpServer, middleware::from_fn, web::Data};
use anyhow::Context;
use clap::builder::BoolishValueParser;
use mcpdex_catalog::{Catalog, Limits};
use mcpdex_crawler::{Worker, WorkerSettings};
use mcpdex_model::validate::Policy;
use mcpdex_net::{Net, NetSettings};
use mcpdex_search::Follower;
use mcpdex_service::{Parts, Registry, Router, ServiceSettings, Site};
use mcpdex_verify::{LoginSettings, PackageSettings, Verifier};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{Report, demo, say, settings::Storage};

/// What a worker needs, alone or beside a server.
#[derive(clap::Args)]
pub struct Common {
    /// Where users reach this registry, with any path prefix [default: http:// and the --listen address]
    #[arg(long, env = "MCPDEX_PUBLIC_URL", value_name = "URL", value_parser = parse_public_url)]
    pub public_url: Option<Url>,
    #[command(flatten)]
    pub net: NetSettings,
    #[command(flatten)]
    pub worker: WorkerSettings,
    #[command(flatten)]
    logins: LoginSettings,
    #[command(flatten)]
    packages: PackageSettings,
}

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
    #[arg(long, env = "MCPDEX_NO_WORKER", conflicts_with_all = ["mirror", "sandbox"], value_parser = BoolishValueParser::new())]
    no_worker: bool,
    /// Show a throw-away registry with samples, on loopback only
    #[arg(long, env = "MCPDEX_DEMO", conflicts_with_all = ["private", "no_worker", "mirror", "sandbox", "proxy", "allow_network"], value_parser = BoolishValueParser::new())]
    demo: bool,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub service: ServiceSettings,
}

#[derive(clap::Args)]
pub struct Work {
    /// Do what is due, then exit
    #[arg(long, env = "MCPDEX_ONCE", value_parser = BoolishValueParser::new())]
    once: bool,
    #[command(flatten)]
    common: Common,
}

fn parse_public_url(text: &str) -> Result<Url, String> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.query().is_none()
            && url.fragment().is_none()
            && url.username().is_empty()
    };
    Url::parse(text)
        .ok()
        .filter(is_plain)
        .ok_or_else(|| "expected a URL such as https://registry.example".into())
}

fn stop_on_signal() -> CancellationToken {
    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        mcpdex_probe::interrupted().await;
        trigger.cancel();
    });
    stop
}

impl Common {
    fn net(&self, public_url: &Url) -> anyhow::Result<Net> {
        crate::settings::net(
            self.net.clone(),
            Some(&format!("{}/crawler", Site::new(public_url).base)),
        )
    }

    fn verifier(&self, net: &Net, public_url: &Url) -> Verifier {
        Verifier::new(
            net.clone(),
            self.logins.clone(),
            self.packages.clone(),
            public_url,
        )
    }

    async fn worker(
        &self,
        catalog: &Catalog,
        net: &Net,
        public_url: &Url,
    ) -> anyhow::Result<Arc<Worker>> {
        Ok(Arc::new(
            Worker::new(
                catalog.clone(),
                net.clone(),
                self.verifier(net, public_url),
                self.worker.clone(),
            )
            .await?,
        ))
    }
}

impl Work {
    pub async fn run(self, storage: &Storage) -> anyhow::Result<Report> {
        let (stop, catalog) = (stop_on_signal(), storage.open().await?);
        let public_url = self
            .common
            .public_url
            .clone()
            .map_or_else(|| Url::parse("http://127.0.0.1:8080"), Ok)?;
        let worker = self
            .common
            .worker(&catalog, &self.common.net(&public_url)?, &public_url)
            .await?;
        let work = async {
            if self.once {
                worker.run_once(stop).await
            } else {
                worker.run(stop).await
            }
        };
        tokio::select! {
            result = work => result?,
            () = catalog.watch_others() => {}
        }
        catalog.close().await;
        Ok(Report::silent())
    }
}

impl Serve {
    pub async fn run(mut self, mut storage: Storage, as_json: bool) -> anyhow::Result<Report> {
        let listener = TcpListener::bind(&self.listen).with_context(|| {
            format!(
                "cannot listen on {}; choose another address with --listen",
                self.listen
            )
        })?;
        let address = listener.local_addr()?;
        let _demo_folder = self
            .demo
            .then(|| demo::confine(&mut self, &mut storage, address))
            .transpose()?;
        if self.common.public_url.is_none() && !address.ip().is_loopback() {
            tracing::warn!(
                "Links and logins will name {address}; set --public-url to the URL that users see."
            );
        }
        let own_url = if address.ip().is_unspecified() {
            format!("http://127.0.0.1:{}", address.port())
        } else {
            format!("http://{address}")
        };
        let public_url = self
            .common
            .public_url
            .clone()
            .map_or_else(|| Url::parse(&own_url), Ok)?;
        let (net, site, settings) = (
            self.common.net(&public_url)?,
            Site::new(&public_url),
            &self.service,
        );
        let limits = Limits {
            versions_per_name: settings.max_versions,
            new_names_per_day: settings.rate_limit.then_some(settings.new_names_per_day),
            ..Limits::default()
        };
        let catalog = storage.open_with(limits).await?;
        let background = catalog.for_background();
        let worker = if self.no_worker {
            None
        } else {
            Some(self.common.worker(&background, &net, &public_url).await?)
        };
        if self.demo {
            demo::fill(&catalog, &own_url).await?;
        }
        // On a thread of the runtime, so that the index's own threads inherit its low priority.
        let follower = tokio::spawn(Follower::open(storage.data.clone(), background)).await??;
        let verifier = self.common.verifier(&net, &public_url);
        let unchecked = verifier.types_without_base();
        if !unchecked.is_empty() && !self.demo {
            tracing::info!(
                "These types of package have no base URL, so their owners are not checked: {}.",
                unchecked.join(", ")
            );
        }
        let endpoints = [
            mcpdex_api::endpoints(),
            mcpdex_web::endpoints(mcpdex_api::openapi(&site.base)),
        ]
        .concat();
        let registry = Data::new(Registry::new(Parts {
            router: Router::new(endpoints, mcpdex_web::fallback()),
            policy: Policy {
                allow_local_remotes: !self.common.net.allow_network.is_empty(),
            },
            catalog: catalog.clone(),
            search: follower.search(),
            settings: settings.clone(),
            site: site.clone(),
            verifier,
        }));

        let stop = stop_on_signal();
        let app = move || {
            App::new()
                .app_data(registry.clone())
                .wrap(from_fn(mcpdex_service::gate))
                .configure(|config| registry.router.mount(config))
        };
        let server = HttpServer::new(app)
            .client_request_timeout(settings.request_timeout)
            .tcp_nodelay(true)
            .shutdown_timeout(20);
        let patience = settings.request_timeout;
        let server = server.on_connect(move |stream, data| {
            mcpdex_service::watch_connection(stream, data, patience)
        });
        let server = server
            .shutdown_signal(stop.clone().cancelled_owned())
            .listen(listener)?
            .run();
        say(&if as_json {
            json!({"listening": own_url, "url": site.base}).to_string()
        } else {
            format!("Listening on {own_url}")
        });
        if self.demo && !as_json {
            say(&demo::first_steps(&own_url)?);
        }
        let following = tokio::spawn(follower.follow());
        let work = async {
            match worker {
                Some(worker) => tokio::spawn(worker.run(stop.clone())).await?,
                None => Ok(()),
            }
        };
        tokio::select! {
            result = async { tokio::try_join!(async { Ok(server.await?) }, work) } => result.map(drop)?,
            // Not spawned: a connection that it opened from the runtime's threads would serve requests at their priority.
            () = catalog.watch_others() => {}
        }
        following.abort();
        let _ = following.await;
        // Connections that the server's threads made may have gone with them.
        let _ = tokio::time::timeout(std::time::Duration::from_secs(2), catalog.close()).await;
        Ok(Report::silent())
    }
}
