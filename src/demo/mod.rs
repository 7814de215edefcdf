//! `serve --demo`: a throw-away registry that contacts nothing but this machine.

mod allow_list;
mod builder;
mod samples;

use std::{env, net::SocketAddr};

use anyhow::{Error, Result, ensure};
use mcpdex_catalog::{Catalog, CrawlScope, ImportCounts, Publication};
use mcpdex_model::{
    Entry, ServerJson,
    grant::{ANONYMOUS_NAMESPACE, Grant, LoginMethod},
    server::SCHEMA_URL,
};
use mcpdex_net::NetSettings;
use mcpdex_service::DemoAccount;
use serde_json::json;
use tempfile::TempDir;

use self::builder::Sample;
use crate::{serve::Serve, settings::Storage};

/// Changes the settings to the demo's, and returns its data folder. Dropping the folder deletes it.
pub fn configure(serve: &mut Serve, storage: &mut Storage, address: SocketAddr) -> Result<TempDir> {
    ensure!(
        address.ip().is_loopback(),
        "--demo lets anyone publish, so it listens on loopback only"
    );

    let folder = TempDir::with_prefix("mcpdex-demo-")?;
    storage.data = folder.path().to_owned();
    storage.database_url = None;

    serve.service.anonymous = true;
    serve.common.worker.crawl = CrawlScope::Published;
    allow_only_loopback(&mut serve.common.net, address)?;
    Ok(folder)
}

fn allow_only_loopback(net: &mut NetSettings, own_address: SocketAddr) -> Result<()> {
    net.no_internet = true;
    net.allow_network = vec!["127.0.0.0/8".parse()?, "::1/128".parse()?];

    // Even DNS stays on this machine. Nothing answers it at our own address, so look-ups fail.
    let has_local_resolver = net.dns.is_some_and(|resolver| resolver.ip().is_loopback());
    if !has_local_resolver {
        net.dns = Some(own_address);
    }
    Ok(())
}

/// Stores the samples, and publishes the registry's own MCP server, which is crawled for real.
/// Returns the accounts with which a visitor can ask and decide.
pub async fn fill(catalog: &Catalog, own_url: &str) -> Result<Vec<DemoAccount>> {
    for sample in samples::all() {
        import(catalog, sample).await?;
    }
    let accounts = allow_list::open(catalog).await?;
    import(catalog, samples::later_change()).await?;

    let publication = Publication {
        document: &own_server_json(own_url)?,
        by: &Grant::new(LoginMethod::Token, "demo"),
        packages: Vec::new(),
    };
    catalog.publish(publication).await?;
    Ok(accounts)
}

async fn import(catalog: &Catalog, sample: Sample) -> Result<()> {
    let entry = Entry::read(sample.into_entry()).map_err(Error::msg)?;
    let mut counts = ImportCounts::default();
    catalog.import(vec![entry], &mut counts).await?;
    Ok(())
}

fn own_server_json(own_url: &str) -> Result<ServerJson> {
    let document = json!({
        "$schema": SCHEMA_URL,
        "name": "dev.mcpdex/registry",
        "description": "Search this registry, see what each server offers, and get install steps.",
        "title": "mcpdex",
        "version": env!("CARGO_PKG_VERSION"),
        "remotes": [{"type": "streamable-http", "url": format!("{own_url}/mcp")}],
    });

    ServerJson::read(document).map_err(Error::msg)
}

/// The commands that publish a first entry, ready to paste.
pub fn first_steps(own_url: &str) -> Result<String> {
    let publisher_path = env::current_exe()?.with_file_name("mcpdex-publisher");
    let publisher = mcpdex_install::shell([publisher_path.to_string_lossy()]);

    let mut place = "in another terminal".to_owned();
    let mut commands = vec![
        "cd \"$(mktemp -d)\"".to_owned(),
        format!("{publisher} init --from {own_url}/mcp --name {ANONYMOUS_NAMESPACE}/first"),
        format!("{publisher} login none --registry {own_url}"),
        format!("{publisher} publish"),
    ];

    // `cargo run` builds only this binary.
    if !publisher_path.exists() {
        place += ", in the checkout";
        commands.insert(0, publisher_build_command().to_owned());
    }

    let commands = commands.join("\n    ");
    Ok(format!(
        "This is a demo: its data is gone when it stops.\n\
         To try requests and a held change, open {own_url}/queue and sign in as the approver.\n\
         To publish a first entry, {place}:\n\n    \
         {commands}\n\n\
         Stop it with Ctrl-C."
    ))
}

/// It puts the publisher in the same folder as this binary.
fn publisher_build_command() -> &'static str {
    if cfg!(debug_assertions) {
        "cargo build --bin mcpdex-publisher"
    } else {
        "cargo build --release --bin mcpdex-publisher"
    }
}
