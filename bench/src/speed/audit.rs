//! Measures `mcpdex-client audit`, from its start to its exit.

use std::{fs, io, time::Duration};

use anyhow::{Context, ensure};
use mcpdex_model::name::short;
use serde_json::{Map, Value, json};

use super::Run;
use crate::{
    catalogue::{self, ENDPOINTS},
    table::Column,
    targets,
};

const SERVERS_IN_FILE: usize = 50;
const REPEATS: usize = 5;
/// An audit that found something is complete too.
const COMPLETED: [i32; 2] = [0, 1];
const TIMEOUT: Duration = Duration::from_secs(30);

pub fn measure(run: &Run, column: &mut Column) -> anyhow::Result<()> {
    let folder = run.product.path("project");
    fs::create_dir(&folder)?;
    let file = serde_json::to_string_pretty(&configuration(run.port))?;
    fs::write(folder.join(".mcp.json"), file)?;

    let server = run.serve()?;
    let product = run.product.with_timeout(TIMEOUT);
    let command = format!("audit --registry http://{} project", server.address);

    let mut times = Vec::new();
    for _ in 0..REPEATS {
        let audit = product.run_client(&command, &mut io::sink())?;
        times.push(audit.expect_exit(&COMPLETED)?.seconds * 1000.0);
    }

    // Only the first is sure to meet no cache.
    let first = column.judge(&targets::AUDIT, times[0]);
    times.sort_by(f64::total_cmp);
    let median = times[REPEATS / 2];
    column.add(
        "An audit of 50 servers",
        format!("{first} at first, {median:.0} ms as the median of {REPEATS}"),
    );

    let mut printed = Vec::new();
    product.run_client(&format!("{command} --format json"), &mut printed)?;
    column.add("What the audit found", describe_report(&printed)?);
    Ok(())
}

fn describe_report(printed: &[u8]) -> anyhow::Result<String> {
    let report: Value = serde_json::from_slice(printed)?;
    let servers = report["servers"].as_array().context("it has no servers")?;
    let count = servers.len();
    ensure!(count == SERVERS_IN_FILE, "it saw {count} servers");

    let is_listed = |server: &&Value| server["listed"][0].is_string();
    let listed = servers.iter().filter(is_listed).count();
    Ok(format!("{listed} of {count} are listed"))
}

/// Of five servers, two are listed packages and one is a listed remote. Nobody lists the others.
fn configuration(port: u16) -> Value {
    let npx = |package: String| json!({"command": "npx", "args": ["-y", package]});
    let mut servers = Map::new();

    for number in 0..SERVERS_IN_FILE {
        let listed_name = catalogue::name(ENDPOINTS + number * 41);
        let server = match number % 5 {
            0 => npx(format!("{}@1.1.0", short(&listed_name))),
            1 => npx(short(&listed_name).to_owned()),
            2 => json!({"type": "http", "url": catalogue::endpoint(number * 41, port)}),
            3 => npx(format!("@example/unlisted-{number}")),
            _ => json!({"type": "http", "url": format!("https://mcp-{number}.example/mcp")}),
        };
        servers.insert(format!("server-{number}"), server);
    }
    json!({"mcpServers": servers})
}
