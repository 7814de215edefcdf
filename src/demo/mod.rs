//! `serve --demo`: a throw-away registry that contacts nothing but this machine.

mod samples;

use std::net::SocketAddr;

use anyhow::ensure;
use mcpdex_catalog::{Catalog, CrawlScope, ImportCounts, Publication};
use mcpdex_model::{
    Entry, ServerJson,
    grant::{ANONYMOUS_NAMESPACE, Grant, LoginMethod},
    server::SCHEMA_URL,
};
use serde_json::json;
use tempfile::TempDir;

use crate::{serve::Serve, settings::Storage};

/// Changes the settings to the demo's. Dropping the folder deletes it.
pub fn confine(
    serve: &mut Serve,
    storage: &mut Storage,
    address: SocketAddr,
) -> anyhow::Result<TempDir> {
    ensure!(
        address.ip().is_loopback(),
        "--demo lets anyone publish, so it listens on loopback only"
    );
    let folder = tempfile::Builder::new().prefix("mcpdex-demo-").tempdir()?;
    (storage.data, storage.database_url) = (folder.path().to_owned(), None);
    serve.service.anonymous = true;
    serve.common.worker.crawl = CrawlScope::Published;
    let net = &mut serve.common.net;
    (net.no_internet, net.allow_network) = (true, vec!["127.0.0.0/8".parse()?, "::1/128".parse()?]);
    // Not even a name is looked up elsewhere: nothing answers DNS at our own address.
    net.dns = Some(
        net.dns
            .filter(|resolver| resolver.ip().is_loopback())
            .unwrap_or(address),
    );
    Ok(folder)
}

pub async fn fill(catalog: &Catalog, own_url: &str) -> anyhow::Result<()> {
    for sample in samples::entries() {
        catalog
            .import(
                vec![Entry::read(sample).map_err(anyhow::Error::msg)?],
                &mut ImportCounts::default(),
            )
            .await?;
    }
    let document = json!({
        "$schema": SCHEMA_URL,
        "name": "dev.mcpdex/registry",
        "description": "Search this registry, see what each server offers, and get install steps.",
        "title": "mcpdex",
        "version": env!("CARGO_PKG_VERSION"),
        "remotes": [{"type": "streamable-http", "url": format!("{own_url}/mcp")}],
    });
    catalog
        .publish(Publication {
            document: &ServerJson::read(document).map_err(anyhow::Error::msg)?,
            by: &Grant::new(LoginMethod::Token, "demo"),
            packages: Vec::new(),
        })
        .await?;
    Ok(())
}

pub fn first_steps(url: &str) -> anyhow::Result<String> {
    let path = std::env::current_exe()?.with_file_name("mcpdex-publisher");
    let publisher = mcpdex_install::shell([path.to_string_lossy()]);
    let build = if cfg!(debug_assertions) {
        "cargo build --bin mcpdex-publisher"
    } else {
        "cargo build --release --bin mcpdex-publisher"
    };
    let (place, build) = if path.exists() {
        ("", String::new())
    } else {
        (", in the checkout", format!("    {build}\n"))
    };
    Ok(format!(
        "This is a demo: its data is gone when it stops. To publish a first entry, in another terminal{place}:\n\n{build}    \
         cd \"$(mktemp -d)\"\n    \
         {publisher} init --from {url}/mcp --name {ANONYMOUS_NAMESPACE}/first\n    \
         {publisher} login none --registry {url}\n    \
         {publisher} publish\n\nStop it with Ctrl-C."
    ))
}
