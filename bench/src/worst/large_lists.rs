//! The cases of lists that are as large as a crawl takes.

use std::{slice, time::Instant};

use anyhow::ensure;
use mcpdex_model::name::url_segment;
use serde_json::json;

use super::{
    endpoints::{Endpoints, Large},
    entries::document,
    routes::{self, Request},
    scene::{Scene, Stage, latest_path},
};
use crate::{
    load::{on_each_connection, uncached},
    product::OWN,
    table::Column,
};

const ITEMS: usize = 5000;
const REMOTES: usize = 16;
const VIEWERS: usize = 64;
const HELD_SERVERS: usize = 50;
/// The held servers have this many different lists.
const HELD_LISTS: usize = 5;
const NAMES_ON_ONE_URL: usize = 100;

const CRAWLING: &str = "--crawl published";

pub fn tools(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let endpoints = Endpoints::start(Large::Tools, stage.scaled(ITEMS))?;
    let scene = stage.serve(CRAWLING)?;
    let name = stage.server_name(0);
    measure_one_remote(&scene, &endpoints, &name, &["tools"], column)?;

    let name = stage.server_name(1);
    let urls: Vec<String> = (1..=REMOTES)
        .map(|number| endpoints.url(0, number))
        .collect();
    scene.measure_write("crawling 16 remotes with that list", column, || {
        scene.publish(&document(&name, 0, &urls))?;
        scene.wait_for_first_crawls(&name, urls.len())
    })?;

    let mut requests = routes::of_server(&name, &["tools"]);
    let subjects: Vec<_> = urls.iter().map(|url| json!({"url": url})).collect();
    requests.push(Request::lookup("", &subjects));
    requests.extend(routes::of_registry(&scene, &name)?);
    routes::measure(&scene, "16 remotes", &requests, column)
}

pub fn prompts_and_skills(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let endpoints = Endpoints::start(Large::PromptsAndSkills, stage.scaled(ITEMS))?;
    let scene = stage.serve(CRAWLING)?;
    let name = stage.server_name(0);
    measure_one_remote(&scene, &endpoints, &name, &["prompts", "skills"], column)
}

/// The lists are crawled, change in every item, and are then read.
fn measure_one_remote(
    scene: &Scene,
    endpoints: &Endpoints,
    name: &String,
    lists: &[&str],
    column: &mut Column,
) -> anyhow::Result<()> {
    let names = slice::from_ref(name);

    endpoints.next_round();
    scene.measure_write("a first crawl", column, || {
        scene.publish(&document(name, 0, &[endpoints.url(0, 0)]))?;
        scene.crawl(names, endpoints)
    })?;
    endpoints.next_round();
    scene.measure_write("a change of every item", column, || {
        scene.crawl(names, endpoints)
    })?;

    let observations = format!("{OWN}/servers/{}/observations", url_segment(name));
    let mut requests = routes::of_server(name, lists);
    requests.extend(routes::of_registry(scene, name)?);
    requests.push(Request::get(format!("{OWN}/export")));
    routes::measure(scene, "one remote", &requests, column)?;

    measure_crowd(scene, "page", &format!("/servers/{name}"), column);
    measure_crowd(scene, "observations", &observations, column);
    Ok(())
}

fn measure_crowd(scene: &Scene, what: &str, path: &str, column: &mut Column) {
    let viewers = scene.stage.scaled(VIEWERS);
    let started = Instant::now();
    let views = on_each_connection(&scene.server.address, viewers, |number, client| {
        client.get(&uncached(path, number))?;
        Ok(())
    });
    let seconds = started.elapsed().as_secs_f64();

    let label = scene
        .stage
        .label(&format!("{viewers} views of its {what} at once"));
    let figure = format!("{seconds:.2} s; {}", scene.describe_memory(column));
    match views {
        Ok(_) => column.add(&label, figure),
        Err(error) => {
            let error = scene.stage.explain(error);
            column.add_failure(&label, &format!("{figure}; {error:#}"));
        }
    }
}

pub fn held(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let endpoints = Endpoints::start(Large::Tools, stage.scaled(ITEMS))?;
    let scene = stage.serve(CRAWLING)?;
    let count = stage.scaled(HELD_SERVERS);
    let names = publish_on_urls(&scene, &endpoints, count, HELD_LISTS)?;

    endpoints.next_round();
    scene.measure_write(&format!("crawling {count} servers"), column, || {
        scene.crawl(&names, &endpoints)
    })?;

    let pattern = format!("com.example.{}/*", stage.name);
    stage
        .product
        .run(&stage.collection("serving", &pattern, false)?)?;
    let apply = stage.collection("holding", &pattern, true)?;
    scene.measure_command("approving them", &apply, column)?;

    endpoints.next_round();
    scene.measure_write("a change that holds them", column, || {
        scene.crawl(&names, &endpoints)
    })?;
    let served = scene
        .server
        .connect()?
        .get_json("/c/holding/v0.1/servers")?;
    ensure!(served["servers"] == json!([]), "they were not held");

    let name = &names[0];
    let subjects: Vec<_> = (0..HELD_LISTS)
        .map(|list| json!({"url": endpoints.url(list, 0)}))
        .collect();
    let mut requests = routes::of_collection("holding");
    requests.push(Request::get(format!("/c/holding/review/{name}")));
    requests.extend(routes::of_collection("serving"));
    requests.extend(routes::of_served("/c/serving", name, &["tools"]));
    requests.extend(routes::of_server(name, &["tools"]));
    requests.extend(routes::of_registry(&scene, name)?);
    for prefix in ["", "/c/holding", "/c/serving"] {
        requests.push(Request::lookup(prefix, &subjects));
    }
    routes::measure(&scene, &format!("{count} held"), &requests, column)
}

pub fn shared(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let endpoints = Endpoints::start(Large::Tools, stage.scaled(ITEMS))?;
    let scene = stage.serve(CRAWLING)?;
    let count = stage.scaled(NAMES_ON_ONE_URL);
    let names = publish_on_urls(&scene, &endpoints, count, 1)?;

    endpoints.next_round();
    let what = format!("the tools of {count} names on one URL grow");
    scene.measure_write(&what, column, || scene.crawl(&names, &endpoints))?;

    let started = Instant::now();
    wait_until_found(&scene, &scene.publish_small()?)?;
    let seconds = started.elapsed().as_secs_f64();
    let figure = format!("{seconds:.2} s; {}", scene.describe_memory(column));
    column.add(&stage.label("until the next publish is searchable"), figure);

    endpoints.next_round();
    scene.measure_write("they all change", column, || {
        scene.crawl(&names, &endpoints)
    })?;
    let last_published = scene.publish_small()?;
    // The index has yet to take that change in.
    scene.server.process.kill();

    let started = Instant::now();
    let scene = Scene {
        server: stage.product.serve(CRAWLING)?,
        ..scene
    };
    scene.server.connect()?.get(&latest_path(&last_published))?;
    let figure = format!("{:.2} s", started.elapsed().as_secs_f64());
    column.add(&stage.label("from a restart to the first answer"), figure);

    wait_until_found(&scene, &last_published)?;
    let seconds = started.elapsed().as_secs_f64();
    let figure = format!("{seconds:.2} s; {}", scene.describe_memory(column));
    column.add(
        &stage.label("from that restart until search is current"),
        figure,
    );

    let mut requests = routes::of_registry(&scene, &names[0])?;
    requests.extend(routes::of_server(&names[0], &["tools"]));
    requests.push(Request::lookup("", &[json!({"url": endpoints.url(0, 0)})]));
    routes::measure(&scene, &format!("{count} names"), &requests, column)
}

/// Publishes servers on this many URLs, and has those crawled. Returns one name on each URL.
fn publish_on_urls(
    scene: &Scene,
    endpoints: &Endpoints,
    servers: usize,
    urls: usize,
) -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    for number in 0..servers {
        let name = scene.stage.server_name(number);
        scene.publish(&document(&name, 0, &[endpoints.url(number % urls, 0)]))?;
        names.push(name);
    }

    names.truncate(urls);
    scene.crawl(&names, endpoints)?;
    Ok(names)
}

fn wait_until_found(scene: &Scene, name: &str) -> anyhow::Result<()> {
    let path = format!("{OWN}/search?limit=1&q={}", url_segment(name));
    let member = format!(r#""name":"{name}""#);

    loop {
        let mut client = scene.server.connect()?;
        client.try_get(&path)?;
        if String::from_utf8_lossy(client.body()).contains(&member) {
            return Ok(());
        }
        scene.stage.pause()?;
    }
}
