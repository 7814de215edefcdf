//! The cases of very many versions, or very many servers.

use anyhow::ensure;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    entries::{self, document, small_tools, versions_on_url},
    routes::{self, Request},
    scene::{Stage, latest_path},
};
use crate::{catalogue, table::Column};

const ERASED_VERSIONS: usize = 1600;
const MEMBER_VERSIONS: usize = 9000;
const SELECTED_SERVERS: usize = 10_000;

const LISTING_SERVERS: usize = 2000;
/// There are this many URLs to look up, and as many packages.
const SUBJECTS_OF_A_KIND: usize = 100;
/// Each server lists this many of each kind.
const LISTED_OF_A_KIND: usize = 16;

/// Nothing crawls it.
pub fn idle_url(stage: &Stage, number: usize) -> String {
    format!("https://{}-{number}.example/mcp", stage.name)
}

pub fn erase(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let name = stage.server_name(0);
    let count = stage.scaled(ERASED_VERSIONS);
    stage.import(versions_on_url(
        &name,
        count,
        &idle_url(stage, 0),
        &small_tools(20),
    ))?;
    let scene = stage.serve("--no-worker")?;

    let what = format!("erasing {count} versions on one URL");
    scene.measure_command(
        &what,
        &format!("moderate erase {name} --reason spam"),
        column,
    )?;

    let status = scene.server.connect()?.try_get(&latest_path(&name))?.status;
    ensure!(status != 200, "the name is still served");
    Ok(())
}

pub fn member(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let name = stage.server_name(0);
    let count = stage.scaled(MEMBER_VERSIONS);
    let url = idle_url(stage, 0);
    stage.import(versions_on_url(&name, count, &url, &small_tools(20)))?;
    let scene = stage.serve("--no-worker")?;

    stage
        .product
        .run(&stage.collection("any-version", &name, false)?)?;
    let apply = stage.collection("approved", &name, true)?;
    scene.measure_command(
        &format!("approving a name with {count} versions"),
        &apply,
        column,
    )?;

    let subjects = [json!({"url": url})];
    let same_url = document(&name, count, &[url]);
    scene.measure_write("publishing to it", column, || scene.publish(&same_url))?;
    let other_url = document(&name, count + 1, &[idle_url(stage, 1)]);
    scene.measure_write("publishing what is held", column, || {
        scene.publish(&other_url)
    })?;

    let mut requests = routes::of_server(&name, &[]);
    requests.push(Request::get(format!("/c/approved/review/{name}")));
    requests.push(Request::lookup("", &subjects));
    for slug in ["approved", "any-version"] {
        let prefix = format!("/c/{slug}");
        requests.extend(routes::of_collection(slug));
        requests.extend(routes::of_served(&prefix, &name, &[]));
        requests.push(Request::lookup(&prefix, &subjects));
    }
    requests.extend(routes::of_registry(&scene, &name)?);
    routes::measure(&scene, &format!("{count} versions"), &requests, column)
}

pub fn lookup(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let count = stage.scaled(LISTING_SERVERS);
    stage.import((0..count).map(|number| listing_entry(stage, number)))?;
    let pattern = format!("com.example.{}/*", stage.name);
    stage
        .product
        .run(&stage.collection("listing", &pattern, false)?)?;
    let scene = stage.serve("--no-worker")?;

    let mut subjects = Vec::new();
    for number in 0..SUBJECTS_OF_A_KIND {
        subjects.push(json!({"url": idle_url(stage, number)}));
        subjects.push(json!({"registryType": "npm", "identifier": package_name(number)}));
    }

    let requests = ["", "/c/listing"].map(|prefix| Request::lookup(prefix, &subjects));
    let listings = count * LISTED_OF_A_KIND / SUBJECTS_OF_A_KIND;
    let what = format!("200 subjects that {listings} names list");
    routes::measure(&scene, &what, &requests, column)
}

fn listing_entry(stage: &Stage, server: usize) -> Value {
    let subjects = (server..server + LISTED_OF_A_KIND).map(|number| number % SUBJECTS_OF_A_KIND);
    let urls: Vec<String> = subjects
        .clone()
        .map(|number| idle_url(stage, number))
        .collect();
    let package = |number| {
        json!({
            "registryType": "npm",
            "identifier": package_name(number),
            "version": entries::version(0),
            "transport": {"type": "stdio"},
        })
    };

    let mut document = document(&stage.server_name(server), 0, &urls);
    document["packages"] = subjects.map(package).collect();
    json!({"server": document})
}

fn package_name(number: usize) -> String {
    format!("much-listed-{number}")
}

pub fn everything(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let count = stage.scaled(SELECTED_SERVERS);
    let mut random = Rng::with_seed(1);
    stage.import((0..count).map(|number| average_entry(stage, number, &mut random)))?;
    let scene = stage.serve("--no-worker")?;
    scene.wait_until_idle()?;

    let apply = stage.collection("everything", "*", true)?;
    let what = format!("applying `*` to {count} servers");
    scene.measure_command(
        &format!("{what}, as a dry run"),
        &format!("{apply} --dry-run"),
        column,
    )?;
    scene.measure_command(&what, &apply, column)?;

    let mut requests = routes::of_collection("everything");
    requests.extend(routes::of_served(
        "/c/everything",
        &stage.server_name(0),
        &[],
    ));
    routes::measure(&scene, &format!("{count} members"), &requests, column)
}

fn average_entry(stage: &Stage, number: usize, random: &mut Rng) -> Value {
    let url = idle_url(stage, number);
    let name = stage.server_name(number);
    let document = catalogue::document(random, &name, &entries::version(0), Some(&url));
    json!({"server": document, "_meta": entries::crawled(&url, &catalogue::tools(random))})
}
