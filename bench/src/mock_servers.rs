//! The servers that the benchmark runs itself: the endpoints to crawl, and the bare handler.
//!
//! Each runs on a thread of its own until the benchmark ends.

use std::{
    io,
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, rt, web};
use fastrand::Rng;
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};

use crate::catalogue::{self, CROWDED_HOST, HOSTS, host_address};

/// How long an endpoint takes over each reply.
pub const REPLY_TIME: Duration = Duration::from_millis(100);

/// One endpoint in this many hangs, except on the crowded host.
const HANGS_ONE_IN: usize = 46;
const HANG_TIME: Duration = Duration::from_secs(60);

/// Counts the requests to the host with the most endpoints.
#[derive(Default)]
pub struct CrowdedHost {
    requests: AtomicUsize,
    tool_lists: AtomicUsize,
}

impl CrowdedHost {
    pub fn requests(&self) -> usize {
        self.requests.load(Relaxed)
    }

    /// How many of the requests were for `tools/list`. A crawl sends one to each endpoint.
    pub fn tool_lists(&self) -> usize {
        self.tool_lists.load(Relaxed)
    }

    fn count(&self, message: &Value) {
        self.requests.fetch_add(1, Relaxed);
        if message["method"] == "tools/list" {
            self.tool_lists.fetch_add(1, Relaxed);
        }
    }
}

/// Starts the catalogue's endpoints. Every host listens on the same port, which is returned.
pub fn start_endpoints(crowded_host: Arc<CrowdedHost>) -> anyhow::Result<u16> {
    // Each host takes one file descriptor, and the usual limit is about a thousand.
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit)?;

    let first = TcpListener::bind((host_address(0), 0))?;
    let port = first.local_addr()?.port();
    let mut listeners = vec![first];
    for host in 1..HOSTS {
        listeners.push(TcpListener::bind((host_address(host), port))?);
    }

    thread::spawn(move || rt::System::new().block_on(serve_endpoints(listeners, crowded_host)));
    Ok(port)
}

async fn serve_endpoints(
    listeners: Vec<TcpListener>,
    crowded_host: Arc<CrowdedHost>,
) -> io::Result<()> {
    let app = move || {
        App::new()
            .app_data(web::Data::from(crowded_host.clone()))
            .default_service(web::to(endpoint))
    };

    let mut server = HttpServer::new(app).workers(1).disable_signals();
    for listener in listeners {
        server = server.listen(listener)?;
    }
    server.run().await
}

/// A small MCP server. The path is the number of the server that it stands for.
async fn endpoint(
    request: HttpRequest,
    body: web::Bytes,
    crowded_host: web::Data<CrowdedHost>,
) -> HttpResponse {
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let server: usize = request.path()[1..].parse().unwrap_or(0);

    let host = request.app_config().local_addr().ip().to_string();
    let is_crowded = host == host_address(CROWDED_HOST);
    if is_crowded {
        crowded_host.count(&message);
    }

    let hangs = !is_crowded && (server + 1).is_multiple_of(HANGS_ONE_IN);
    rt::time::sleep(if hangs { HANG_TIME } else { REPLY_TIME }).await;

    reply(&message, |method| match method {
        "initialize" => Some(greeting(&json!({"tools": {}}))),
        "tools/list" => {
            let tools = catalogue::tools(&mut Rng::with_seed(server as u64));
            Some(json!({"tools": tools}).to_string())
        }
        _ => None,
    })
}

/// The result of `initialize`.
pub fn greeting(capabilities: &Value) -> String {
    json!({"protocolVersion": "2025-11-25", "capabilities": capabilities}).to_string()
}

/// Answers an MCP message. `result_of` gives the JSON for each method that the server has.
pub fn reply(message: &Value, result_of: impl FnOnce(&str) -> Option<String>) -> HttpResponse {
    let Some(method) = message["method"].as_str() else {
        return HttpResponse::NotFound().finish();
    };
    if method == "notifications/initialized" {
        return HttpResponse::Accepted().finish();
    }

    let id = &message["id"];
    let outcome = match result_of(method) {
        Some(result) => format!(r#""result":{result}"#),
        None => r#""error":{"code":-32601,"message":"Method not found"}"#.to_owned(),
    };
    HttpResponse::Ok()
        .content_type("application/json")
        .body(format!(r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#))
}

/// Starts a server that gives each request and its body to `answer`, and returns its URL.
pub fn start(
    answer: impl Fn(&HttpRequest, &[u8]) -> HttpResponse + Clone + Send + 'static,
) -> anyhow::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);

    let handler =
        move |request: HttpRequest, body: web::Bytes| std::future::ready(answer(&request, &body));
    let app = move || App::new().default_service(web::to(handler.clone()));

    thread::spawn(move || {
        rt::System::new().block_on(async {
            let server = HttpServer::new(app).workers(1).disable_signals();
            server.listen(listener)?.run().await
        })
    });
    Ok(url)
}

/// Starts an actix-web handler that only returns `body` from memory, and returns its address. No
/// route of the registry can be faster than that.
pub fn start_bare_handler(body: &[u8]) -> anyhow::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let body = web::Bytes::copy_from_slice(body);

    thread::spawn(move || rt::System::new().block_on(serve_bare_handler(listener, body)));
    Ok(address)
}

async fn serve_bare_handler(listener: TcpListener, body: web::Bytes) -> io::Result<()> {
    let handler = move || {
        let response = HttpResponse::Ok()
            .content_type("application/json")
            .body(body.clone());
        std::future::ready(response)
    };

    HttpServer::new(move || App::new().default_service(web::to(handler.clone())))
        .tcp_nodelay(true)
        .disable_signals()
        .listen(listener)?
        .run()
        .await
}
