//! The cases of mirrors, imports and exports.

use std::{fs::File, io::BufWriter};

use actix_web::HttpResponse;
use anyhow::{bail, ensure};
use serde_json::{Value, json};

use super::{
    endpoints::{Endpoints, Large},
    entries::{document, large_tools, versions_on_url},
    many_entries::idle_url,
    routes,
    scene::{Scene, Stage, latest_path},
};
use crate::{load::uncached, mock_servers, process::Finished, table::Column, targets};

const MIRRORED_VERSIONS: usize = 3000;
const PAGE_SIZE: usize = 100;

const LONG_VERSIONS: usize = 75;
/// Lengths to try, until the registry takes one.
const URL_LENGTHS: [usize; 9] = [60_000, 32_000, 16_000, 8000, 4000, 2000, 1000, 500, 250];
/// The bytes of all remotes of a version, which leaves its document just under the limit of a body.
const REMOTE_BYTES: usize = 970_000;
/// Of one remote, beside its URL.
const REMOTE_OVERHEAD_BYTES: usize = 40;

const EXPORTED_SERVERS: usize = 80;
const EXPORTED_VERSIONS: usize = 4;
/// They take about 1 MB.
const EXPORTED_TOOLS: usize = 560;

pub fn exclude(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let name = stage.server_name(0);
    let count = stage.scaled(MIRRORED_VERSIONS);
    let urls = [idle_url(stage, 0)];
    let entries = (0..count).map(|number| json!({"server": document(&name, number, &urls)}));
    let source = start_source(entries.collect())?;

    let scene = stage.serve("--no-worker")?;
    let pull = format!("worker --once --crawl none --mirror {source}");
    scene.measure_command(
        &format!("mirroring a name with {count} versions"),
        &pull,
        column,
    )?;
    scene.server.connect()?.get(&latest_path(&name))?;

    let exclude = format!("{pull} --mirror-exclude {name}");
    scene.measure_command("excluding it", &exclude, column)?;

    let path = uncached(&latest_path(&name), 0);
    let status = scene.server.connect()?.try_get(&path)?.status;
    ensure!(status != 200, "the name is still served");
    Ok(())
}

/// Starts a registry that lists these entries, and returns its URL. A cursor is a page's number.
fn start_source(entries: Vec<Value>) -> anyhow::Result<String> {
    let page_count = entries.len().div_ceil(PAGE_SIZE);
    let mut pages = Vec::new();
    for (number, servers) in entries.chunks(PAGE_SIZE).enumerate() {
        let next = (number + 1 < page_count).then(|| (number + 1).to_string());
        pages.push(json!({"servers": servers, "metadata": {"nextCursor": next}}).to_string());
    }

    mock_servers::start(move |request, _| {
        let mut parameters = request.query_string().split('&');
        let cursor = parameters.find_map(|parameter| parameter.strip_prefix("cursor="));
        let number: usize = cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);

        match pages.get(number) {
            Some(page) if request.path().ends_with("/servers") => HttpResponse::Ok()
                .content_type("application/json")
                .body(page.clone()),
            _ => HttpResponse::NotFound().finish(),
        }
    })
}

pub fn long_urls(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let endpoints = Endpoints::start(Large::Tools, 1)?;
    let scene = stage.serve("--crawl published")?;
    let name = stage.server_name(0);

    let urls = publish_longest_urls(&scene, &endpoints, &name)?;
    let figure = format!("{} URLs of {} characters", urls.len(), urls[0].len());
    column.add(&stage.label("the longest that a publish took"), figure);

    let count = stage.scaled(LONG_VERSIONS);
    scene.measure_write(&format!("publishing {count} such versions"), column, || {
        for number in 1..count {
            scene.publish(&document(&name, number, &urls))?;
        }
        while scene.server.queued_crawls()? > 0 {
            stage.pause()?;
        }
        Ok(())
    })?;

    let mut requests = routes::of_registry(&scene, &name)?;
    requests.extend(routes::of_server(&name, &[]));
    routes::measure(&scene, &format!("{count} versions"), &requests, column)?;

    let mirror = stage.product.empty_twin()?;
    let address = &scene.server.address;
    let pull = mirror.measure(&format!(
        "worker --once --crawl none --mirror http://{address} --mirror-include {name}"
    ))?;
    let source_memory = scene.describe_memory(column);
    let figure = format!("{}; the source's {source_memory}", describe(&pull, column));
    column.add(&stage.label("a mirror's pull"), figure);

    let mut exported = Vec::new();
    mirror.run_into("export", &mut exported)?;
    let mirrored = String::from_utf8_lossy(&exported)
        .matches("\"$schema\"")
        .count();
    ensure!(
        mirrored == count,
        "the mirror has {mirrored} of {count} versions"
    );
    Ok(())
}

/// Publishes the first version, full of the longest URLs that the registry takes, and returns them.
fn publish_longest_urls(
    scene: &Scene,
    endpoints: &Endpoints,
    name: &str,
) -> anyhow::Result<Vec<String>> {
    let mut refusal = String::new();

    for length in URL_LENGTHS {
        let long_url = |number| {
            let start = endpoints.url(0, number) + "/";
            format!("{start}{}", "a".repeat(length - start.len()))
        };
        let count = REMOTE_BYTES / (length + REMOTE_OVERHEAD_BYTES);
        let urls: Vec<String> = (0..count).map(long_url).collect();

        match scene.publish(&document(name, 0, &urls)) {
            Ok(()) => return Ok(urls),
            Err(error) => refusal = error.to_string(),
        }
    }
    bail!("no length was taken: {refusal}")
}

/// Each import goes into an empty SQLite database.
pub fn export(stage: &Stage, column: &mut Column) -> anyhow::Result<()> {
    let count = stage.scaled(EXPORTED_SERVERS);
    stage.write_entries((0..count).flat_map(|number| {
        let tools = large_tools(EXPORTED_TOOLS, number as u64);
        let url = idle_url(stage, number);
        versions_on_url(&stage.server_name(number), EXPORTED_VERSIONS, &url, &tools)
    }))?;

    let original = stage.product.empty_twin()?;
    let entries = stage.product.path("entries.jsonl");
    std::fs::rename(entries, original.path("entries.jsonl"))?;
    let import = original.measure("import entries.jsonl")?;
    let what = format!("importing {count} lists of 1 MB, for {EXPORTED_VERSIONS} versions each");
    column.add(&stage.label(&what), describe(&import, column));

    for command in ["export --compact", "export"] {
        column.attempt(&stage.label(&format!("`{command}` and back")), |column| {
            let copy = original.empty_twin()?;
            let mut file = BufWriter::new(File::create(copy.path("export.jsonl"))?);
            let export = original.run_into(command, &mut file)?;
            file.into_inner()?;

            let megabytes = export.printed_bytes as f64 / 1e6;
            let figure = format!("{megabytes:.0} MB in {}", describe(&export, column));
            column.add(&stage.label(&format!("`{command}`")), figure);

            let import = copy.measure("import export.jsonl")?;
            let label = stage.label(&format!("importing what `{command}` gave"));
            column.add(&label, describe(&import, column));
            Ok(())
        });
    }
    Ok(())
}

fn describe(command: &Finished, column: &Column) -> String {
    let memory = column.judge(&targets::MEMORY, command.peak_megabytes);
    format!("{:.2} s; memory {memory}", command.seconds)
}
