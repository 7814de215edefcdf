//! Every anonymous request that can show a server, and the CPU time that each costs.

use std::time::Instant;

use anyhow::ensure;
use mcpdex_model::{name::url_segment, text::one_line};
use serde_json::{Value, json};

use super::{entries::SEARCH_WORD, scene::Scene};
use crate::{client::Reply, load::uncached, product::OWN, table::Column, targets};

/// How many of the dearest requests get a row.
const SHOWN: usize = 4;

pub struct Request {
    label: String,
    path: String,
    /// It is a POST if it has one.
    body: Option<Value>,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self {
            label: format!("GET {path}"),
            path,
            body: None,
        }
    }

    /// `prefix` is a collection's path, or empty.
    pub fn lookup(prefix: &str, subjects: &[Value]) -> Self {
        let path = format!("{prefix}{OWN}/lookup");
        Self {
            label: format!("POST {path}"),
            path,
            body: Some(json!({"subjects": subjects})),
        }
    }

    fn tool(prefix: &str, tool: &str, arguments: &Value) -> Self {
        let params = json!({"name": tool, "arguments": arguments});
        Self {
            label: format!("POST {prefix}/mcp {tool} {arguments}"),
            path: format!("{prefix}/mcp"),
            body: Some(
                json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}),
            ),
        }
    }
}

/// The requests that show one server. It has large lists of these kinds.
pub fn of_server(name: &str, lists: &[&str]) -> Vec<Request> {
    let segment = url_segment(name);
    let paths = [
        format!("/servers/{name}/badge.svg"),
        format!("/servers/{name}/versions"),
        format!("/servers/{name}/history"),
        format!("/servers/{name}/feed.atom"),
        format!("{OWN}/servers/{segment}/history"),
    ];

    let mut requests: Vec<Request> = paths.into_iter().map(Request::get).collect();
    requests.extend(of_served("", name, lists));
    requests
}

/// Those of them that a collection has too. `prefix` is its path, or empty.
pub fn of_served(prefix: &str, name: &str, lists: &[&str]) -> Vec<Request> {
    let segment = url_segment(name);
    let mut paths = vec![
        format!("{prefix}/servers/{name}"),
        format!("{prefix}/v0.1/servers/{segment}/versions"),
        format!("{prefix}/v0.1/servers/{segment}/versions/latest"),
        format!("{prefix}{OWN}/servers/{segment}/install"),
        format!("{prefix}{OWN}/servers/{segment}/observations"),
    ];
    for list in lists {
        paths.push(format!(
            "{prefix}/servers/{name}/item?list={list}&position=1"
        ));
    }

    let mut requests: Vec<Request> = paths.into_iter().map(Request::get).collect();
    for tool in ["describe_server", "get_install_steps"] {
        requests.push(Request::tool(prefix, tool, &json!({"name": name})));
    }
    if !lists.is_empty() {
        let one_tool = json!({"name": name, "tool": "tool_1"});
        requests.push(Request::tool(prefix, "describe_server", &one_tool));
    }
    requests
}

/// The requests that show many servers, this one and its namespace among them.
pub fn of_registry(scene: &Scene, name: &str) -> anyhow::Result<Vec<Request>> {
    let (namespace, _) = name.split_once('/').unwrap_or_default();
    let history = format!("{OWN}/servers/{}/history?limit=1", url_segment(name));
    let history = scene.server.connect()?.get_json(&history)?;
    let last_change = history["changes"][0]["seq"].as_u64().unwrap_or(1);

    let paths = [
        "/".to_owned(),
        "/stats".to_owned(),
        "/categories".to_owned(),
        "/namespaces".to_owned(),
        "/sitemap.xml".to_owned(),
        "/changes".to_owned(),
        format!("/changes/{last_change}"),
        "/feed.atom".to_owned(),
        format!("/namespaces/{namespace}"),
        format!("/namespaces/{namespace}/history"),
        format!("/namespaces/{namespace}/feed.atom"),
        format!("/search?q={SEARCH_WORD}"),
        // These words are in most tools.
        "/search?q=search+data+file".to_owned(),
        format!("{OWN}/search?q={SEARCH_WORD}&limit=100"),
        format!("{OWN}/search?q=search+data+file&limit=100"),
        format!("/v0.1/servers?limit=100&search={namespace}"),
        format!("{OWN}/changes?name={namespace}"),
        format!("{OWN}/changes?expand=true&after={}", last_change - 1),
    ];

    let mut requests: Vec<Request> = paths.into_iter().map(Request::get).collect();
    requests.extend(searches(""));
    Ok(requests)
}

pub fn of_collection(slug: &str) -> Vec<Request> {
    let paths = [
        "/collections".to_owned(),
        format!("/c/{slug}"),
        format!("/c/{slug}?q=search+data+file"),
        format!("/c/{slug}/v0.1/servers?limit=100"),
        format!("/c/{slug}/managed-settings.json"),
        format!("/c/{slug}/kiro.json"),
        format!("/c/{slug}/left-out.json"),
    ];

    let mut requests: Vec<Request> = paths.into_iter().map(Request::get).collect();
    requests.extend(searches(&format!("/c/{slug}")));
    requests
}

fn searches(prefix: &str) -> [Request; 2] {
    [SEARCH_WORD, "search data file"].map(|query| {
        Request::tool(
            prefix,
            "search_servers",
            &json!({"query": query, "limit": 25}),
        )
    })
}

struct Cost<'a> {
    request: &'a Request,
    reply: Reply,
    cpu_seconds: f64,
    seconds: f64,
}

impl Cost<'_> {
    fn describe(&self, cpu: &str) -> String {
        let megabytes = self.reply.bytes as f64 / 1e6;
        let label = &self.request.label;
        format!(
            "{cpu} of CPU, {:.2} s in all, {megabytes:.2} MB: `{label}`",
            self.seconds
        )
    }
}

/// Makes each request once. It adds rows for the dearest, and for those that failed.
pub fn measure(
    scene: &Scene,
    what: &str,
    requests: &[Request],
    column: &mut Column,
) -> anyhow::Result<()> {
    scene.wait_until_idle()?;
    let label = |rest: &str| scene.stage.label(&format!("{what}, {rest}"));

    let mut costs = Vec::new();
    for request in requests {
        match measure_one(scene, request) {
            Ok(cost) => costs.push(cost),
            Err(error) => {
                let why = format!("{:#}", scene.stage.explain(error));
                column.add_failure(&label(&format!("`{}`", request.label)), &why);
            }
        }
        if scene.stage.product.is_overdue() {
            break;
        }
    }

    let answered = costs.len();
    costs.sort_by(|a, b| b.cpu_seconds.total_cmp(&a.cpu_seconds));
    let (streamed, whole): (Vec<&Cost>, Vec<&Cost>) =
        costs.iter().partition(|cost| cost.reply.is_streamed);

    // Every miss is shown, however many there are.
    for (rank, cost) in whole.iter().enumerate() {
        if rank < SHOWN || cost.cpu_seconds > targets::REQUEST_CPU_SECONDS {
            let cpu = column.judge(&targets::REQUEST_CPU, cost.cpu_seconds);
            column.add(
                &label(&format!("dearest {}", rank + 1)),
                cost.describe(&cpu),
            );
        }
    }
    if let Some(cost) = streamed.first() {
        let cpu = format!("{:.2} s", cost.cpu_seconds);
        column.add(&label("dearest that streams"), cost.describe(&cpu));
    }

    let memory = scene.describe_memory(column);
    let figure = format!(
        "{answered} of {} requests answered; {memory}",
        requests.len()
    );
    column.add(&label("in all"), figure);
    Ok(())
}

fn measure_one<'a>(scene: &Scene, request: &'a Request) -> anyhow::Result<Cost<'a>> {
    let process = &scene.server.process;
    let mut client = scene.server.connect()?;

    let cpu_before = process.cpu_seconds()?;
    let started = Instant::now();
    let reply = match &request.body {
        Some(body) => client.try_post(&request.path, None, body)?,
        None => client.try_get(&uncached(&request.path, fastrand::usize(..)))?,
    };
    let seconds = started.elapsed().as_secs_f64();
    // Whole ticks, without the error of the subtraction.
    let cpu_seconds = ((process.cpu_seconds()? - cpu_before) * 100.0).round() / 100.0;

    let body = String::from_utf8_lossy(client.body());
    let is_tool_error = request.body.is_some() && body.contains(r#""isError":true"#);
    ensure!(
        reply.status == 200 && !is_tool_error,
        "status {}: {}",
        reply.status,
        one_line(&body, 200)
    );

    Ok(Cost {
        request,
        reply,
        cpu_seconds,
        seconds,
    })
}
