//! The servers that the benchmark runs itself: the endpoints to crawl, and the bare handler.

use std::{
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, rt, web};
use serde_json::{Value, json};

use crate::catalogue::{self, HOSTS};

pub const REPLY_TIME: Duration = Duration::from_millis(100);

/// What the crowded host has seen.
#[derive(Default)]
pub struct Crowded {
    pub requests: AtomicUsize,
    pub listed: AtomicUsize,
}

/// Every host listens on the same port, which is returned.
pub fn endpoints(crowded: Arc<Crowded>) -> anyhow::Result<u16> {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit {
            current: limit.maximum,
            ..limit
        },
    )?;
    let mut listeners = vec![TcpListener::bind((catalogue::host(0), 0))?];
    let port = listeners[0].local_addr()?.port();
    for number in 1..HOSTS {
        listeners.push(TcpListener::bind((catalogue::host(number), port))?);
    }
    std::thread::spawn(move || {
        let server = HttpServer::new(move || {
            App::new()
                .app_data(web::Data::from(crowded.clone()))
                .default_service(web::to(endpoint))
        })
        .workers(1)
        .disable_signals();
        rt::System::new().block_on(async {
            listeners
                .into_iter()
                .try_fold(server, HttpServer::listen)?
                .run()
                .await
        })
    });
    Ok(port)
}

async fn endpoint(
    request: HttpRequest,
    body: web::Bytes,
    crowded: web::Data<Crowded>,
) -> HttpResponse {
    let (message, number) = (
        serde_json::from_slice::<Value>(&body).unwrap_or_default(),
        request.path()[1..].parse::<usize>().unwrap_or(0),
    );
    let is_crowded = request.app_config().local_addr().ip().to_string() == catalogue::host(0);
    if is_crowded {
        crowded.requests.fetch_add(1, Relaxed);
        crowded
            .listed
            .fetch_add(usize::from(message["method"] == "tools/list"), Relaxed);
    }
    rt::time::sleep(if !is_crowded && number % 46 == 45 {
        Duration::from_secs(60)
    } else {
        REPLY_TIME
    })
    .await;
    let reply = |member: &str, value: Value| {
        HttpResponse::Ok().json(json!({"jsonrpc": "2.0", "id": message["id"], member: value}))
    };
    match message["method"].as_str() {
        None => HttpResponse::NotFound().finish(),
        Some("initialize") => reply(
            "result",
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}),
        ),
        Some("tools/list") => reply(
            "result",
            json!({"tools": catalogue::tools(&mut fastrand::Rng::with_seed(number as u64))}),
        ),
        Some("notifications/initialized") => HttpResponse::Accepted().finish(),
        Some(_) => reply(
            "error",
            json!({"code": -32601, "message": "Method not found"}),
        ),
    }
}

/// An actix-web handler that returns these bytes from memory, and its address.
pub fn bare(bytes: &[u8]) -> anyhow::Result<String> {
    let (listener, bytes) = (
        TcpListener::bind("127.0.0.1:0")?,
        web::Bytes::copy_from_slice(bytes),
    );
    let address = listener.local_addr()?.to_string();
    std::thread::spawn(move || {
        let app = move || {
            let bytes = bytes.clone();
            App::new().default_service(web::to(move || {
                std::future::ready(
                    HttpResponse::Ok()
                        .content_type("application/json")
                        .body(bytes.clone()),
                )
            }))
        };
        rt::System::new().block_on(async {
            HttpServer::new(app)
                .tcp_nodelay(true)
                .disable_signals()
                .listen(listener)?
                .run()
                .await
        })
    });
    Ok(address)
}
