//! The registry behind a real nginx, the paths that proxies send, and what picky clients ask of it.

use std::{
    fs,
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
};

use tempfile::TempDir;

use crate::support::*;

const NGINX: &str = "/usr/sbin/nginx";
const EXAMPLE: &str = include_str!("../../deploy/nginx.conf");
const NAME: &str = "com.example/weather";

on_both!(filters_give_full_pages);

struct Nginx {
    address: SocketAddr,
    _process: Process,
    _folder: TempDir,
}

impl Nginx {
    /// Runs `site`, which is the example or a variant of it, on loopback and without TLS.
    fn start(site: &str, registry: &Registry) -> Option<Self> {
        available(fs::metadata(NGINX).ok(), NGINX)?;
        let folder = TempDir::new().unwrap();
        let free_port = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = free_port.local_addr().unwrap();
        let site = site
            .replace("127.0.0.1:8080", registry.url.trim_start_matches("http://"))
            .replace("443 ssl", &address.to_string())
            .replace("/etc/ssl/registry.example/", "");
        write_configuration(folder.path(), &site);
        drop(free_port);

        let flags = format!("-e stderr -p {} -c nginx.conf", folder.path().display());
        let process = Process::start(&mut command(NGINX, &flags));
        until("nginx listens", || TcpStream::connect(address).is_ok());
        Some(Self {
            address,
            _process: process,
            _folder: folder,
        })
    }

    fn get(&self, path: &str) -> Answer {
        fetch(&format!("GET http://{}{path}", self.address), &[], "").unwrap()
    }

    fn send(&self, method: &str, path: &str, token: &str, body: &Value) -> Answer {
        let route = format!("{method} http://{}{path}", self.address);
        let bearer = format!("Bearer {token}");
        fetch(&route, &[("authorization", &bearer)], body.to_string()).unwrap()
    }
}

fn write_configuration(folder: &Path, site: &str) {
    let tls = rcgen::generate_simple_self_signed(["registry.example".to_owned()]).unwrap();
    fs::write(folder.join("fullchain.pem"), tls.cert.pem()).unwrap();
    fs::write(folder.join("privkey.pem"), tls.signing_key.serialize_pem()).unwrap();

    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let whole = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; {temporary}\n{site} }}"
    );
    fs::write(folder.join("nginx.conf"), whole).unwrap();
}

/// Makes the collection `ok`, and returns its path.
fn collect(registry: &Registry, access: &str, names: &[String]) -> String {
    let servers: Vec<Value> = names.iter().map(|name| json!({"name": name})).collect();
    let spec = json!({
        "slug": "ok",
        "title": "OK",
        "access": access,
        "hold_on_change": true,
        "servers": servers,
    });
    let route = format!("PUT {X}/collections/ok");
    let applied = registry.send(&route, registry.admin(), &spec).ok();
    applied["path"].as_str().unwrap().to_owned()
}

#[test]
fn the_example_passes_requests_on() {
    let registry = Registry::start("--no-worker");
    let nginx = need!(Nginx::start(EXAMPLE, &registry));
    let server = entry(NAME, "1.0.0");
    let admin = registry.admin();

    nginx.send("POST", "/v0.1/publish", admin, &server).ok();
    nginx.get(&versions_path(NAME)).is(200, NAME);
    nginx.get(&format!("/servers/{NAME}")).is(200, NAME);
    nginx.get(&format!("{X}/export")).is(200, NAME);
}

#[test]
fn the_example_passes_on_a_post_without_a_length() {
    let registry = Registry::start("--no-worker --anonymous");
    let nginx = need!(Nginx::start(EXAMPLE, &registry));

    for protocol in ["HTTP/1.0", "HTTP/1.1"] {
        let head = "Host: registry.example\r\nConnection: close\r\n\r\n";
        let mut stream = TcpStream::connect(nginx.address).unwrap();
        write!(stream, "POST /v0.1/auth/none {protocol}\r\n{head}").unwrap();

        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        has(&answer, "200 OK");
        has(&answer, "registry_token");
    }
}

#[test]
fn the_publisher_logs_in_through_a_proxy_that_speaks_http_1_0() {
    let registry = Registry::start("--no-worker --anonymous");
    let site = EXAMPLE.replace("proxy_http_version 1.1;", "proxy_http_version 1.0;");
    assert_ne!(site, EXAMPLE);
    let nginx = need!(Nginx::start(&site, &registry));

    // This login is a POST without a body.
    let login = format!("login none --registry http://{}", nginx.address);
    Owner::new().run(&login).ok();
}

#[test]
fn every_route_of_a_server_works_through_a_proxy_that_decodes() {
    let registry = Registry::start("--no-worker --public-url https://registry.example/registry");
    registry.publish(&remote(NAME, "1.0.0+a", "https://weather.example/mcp"));
    collect(&registry, "public", &[NAME.to_owned()]);
    // This also doubles the first slash of each path.
    let site = EXAMPLE
        .replace("location / {", "location /registry {")
        .replace("http://mcpdex;", "http://mcpdex/;");
    let nginx = need!(Nginx::start(&site, &registry));
    let admin = registry.admin();

    let mut routes = mcpdex_api::routes();
    routes.retain(|route| route.method() == "GET" && route.path().contains("{name}"));
    assert!(routes.len() > 10);
    for route in routes {
        let path = route
            .path()
            .replace("{name}", "com.example%2Fweather")
            .replace("{version}", "1.0.0%2Ba")
            .replace("{slug}", "ok");
        let direct = registry.send(&format!("GET {path}"), admin, &Value::Null);
        let proxied = nginx.send("GET", &format!("/registry{path}"), admin, &Value::Null);
        assert_eq!(proxied.ok(), direct.ok(), "{path}");
    }

    let status = format!("/registry{}/1.0.0%2Ba/status", versions_path(NAME));
    let change = json!({"status": "deprecated"});
    nginx.send("PATCH", &status, "wrong", &change).is(401, "");
    nginx.send("PATCH", &status, admin, &change).ok();
    nginx.get("/registry/").is(200, "<html");
}

#[test]
fn changed_paths_have_the_same_access_control() {
    let registry = Registry::start("--no-worker --private");
    registry.publish(&entry(NAME, "1.0.0"));
    let link = collect(&registry, "link", &[NAME.to_owned()]);
    let reader = registry.token("--read");

    for path in [
        "//v0.1/servers".to_owned(),
        "/c/ok//v0.1/servers".to_owned(),
        format!("/v0.1/servers/{NAME}/versions"),
        format!("/c/ok/v0.1/servers/{NAME}/versions/latest"),
        format!("{X}/servers/{NAME}/history"),
        format!("/servers//{NAME}"),
    ] {
        // The reader goes first, so that the answer is in the cache.
        let route = format!("GET {path}");
        registry.send(&route, &reader, &Value::Null).is(200, NAME);
        registry.get(&path).is(401, "");
    }

    let through_link = format!("{link}//v0.1/servers/{NAME}/versions");
    registry.get(&through_link).is(200, NAME);
    let review = format!("GET {X}/collections/ok/review/{NAME}");
    registry.send(&review, &reader, &Value::Null).is(403, "");
}

#[test]
fn changed_paths_count_against_the_same_limit() {
    let registry = Registry::start("--no-worker --writes-per-minute 1");
    for _ in 0..3 {
        registry.send("POST //mcp", "", &ping(1)).ok();
    }

    let write = format!("PATCH /v0.1/servers/{NAME}/status");
    let change = json!({"status": "deleted"});
    registry.send(&write, "wrong", &change).is(401, "");
    registry.send(&write, "wrong", &change).is(429, "writes");
}

fn filters_give_full_pages(db: Db) {
    let registry = db.serve("--no-worker");
    let names: Vec<String> = (10..30).map(|n| format!("com.example/qzx{n}")).collect();
    let mut remotes = Vec::new();
    for pair in names.chunks(2) {
        registry.publish(&entry(&pair[0], "1"));
        for version in ["1", "2"] {
            let url = format!("https://a.example/{}", pair[1]);
            registry.publish(&remote(&pair[1], version, &url));
            remotes.push(format!("{}@{version}", pair[1]));
        }
    }
    let list = "/v0.1/servers";
    until("all are indexed", || {
        registry.rows(list, "kind=remote") == remotes
    });

    let page = registry.get(&format!("{list}?kind=remote&limit=7")).ok();
    assert_eq!(page["metadata"]["count"], 7);
    let cursor = page["metadata"]["nextCursor"].as_str().unwrap();
    let next = format!("{list}?cursor={cursor}");
    registry.get(&format!("{next}&kind=remote")).ok();
    registry
        .get(&format!("{next}&kind=local"))
        .is(400, "cursor");

    // The index ranks the first text. The second is only a part of the names.
    for text in ["server", "zx"] {
        let mut found = registry.rows(list, &format!("kind=remote&search={text}"));
        found.sort();
        assert_eq!(found, remotes, "{text}");
    }
    assert_eq!(registry.rows(list, "kind=remote&kind=local"), remotes);
    assert!(registry.rows(list, "kind=remote&namespace=a.b").is_empty());

    let collection = collect(&registry, "public", &names[..10]);
    remotes.retain(|row| row.ends_with("@2"));
    let query = "kind=remote&version=latest";
    assert_eq!(registry.rows(list, query), remotes);
    let members = registry.rows(&format!("{collection}{list}"), query);
    assert_eq!(members, remotes[..5]);
}

fn ping(id: u32) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "ping"})
}

#[test]
fn mcp_takes_only_allowed_origins() {
    let registry = Registry::start(
        "--no-worker --public-url https://registry.example/a --mcp-origin https://App.example:443/",
    );
    for (origin, status) in [
        ("https://registry.example", 200),
        ("https://app.example", 200),
        ("http://registry.example", 403),
        ("https://registry.example.other.example", 403),
        ("null", 403),
    ] {
        let answer = registry.raw("POST /mcp", &[("origin", origin)], ping(1).to_string());
        answer.is(status, "jsonrpc");
    }
}

#[test]
fn mcp_takes_batches_in_the_revision_that_has_them() {
    let registry = Registry::start("--no-worker");
    let send = |revision, batch: &Value| {
        let headers = [("mcp-protocol-version", revision)];
        registry.raw("POST /mcp", &headers, batch.to_string())
    };
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let initialize = with(ping(2), json!({"method": "initialize"}));
    let batch = json!([ping(1), notification, initialize, 5]);

    let replies = send("2025-03-26", &batch).ok();
    assert_eq!(replies.as_array().unwrap().len(), 3);
    assert_eq!(replies[0], json!({"jsonrpc": "2.0", "id": 1, "result": {}}));
    assert_eq!(replies[1]["id"], 2);
    assert_eq!(replies[1]["error"]["code"], -32600);
    assert_eq!(replies[2]["error"]["code"], -32600);
    assert_eq!(registry.send("POST /mcp", "", &batch).ok(), replies);

    send("2025-03-26", &json!([notification])).is(202, "");
    send("2025-03-26", &(0..21).map(ping).collect()).is(400, "at most 20");
    send("2025-06-18", &batch).is(400, "Send one");
}

#[test]
fn each_message_of_a_batch_counts_as_a_read() {
    let registry = Registry::start("--no-worker --reads-per-minute 3");
    let batch = json!([ping(1), ping(2)]);
    registry.send("POST /mcp", "", &batch).ok();
    registry.send("POST /mcp", "", &batch).is(429, "reads");
}
