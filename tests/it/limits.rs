//! Each limit is a quick refusal. On Linux the server runs under a cap on memory.

use std::{
    collections::VecDeque,
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    time::Duration,
};

use crate::support::*;

/// Starts a registry that may use 500 MB.
fn serve_with_memory_cap(flags: &str) -> Registry {
    let db = Db::sqlite();
    let mut serve = command("sh", "-c 'ulimit -d 500000; exec \"$0\" \"$@\"'");
    serve
        .arg(env!("CARGO_BIN_EXE_mcpdex"))
        .args(["serve", "--no-worker", "--listen", "127.0.0.1:0"])
        .args(flags.split_whitespace())
        .current_dir(db.folder.path())
        .env("TOKIO_WORKER_THREADS", "2");
    Registry::launch(&db, serve)
}

/// Sends only the start of a request, and returns what the server says before it hangs up.
fn send_unfinished(registry: &Registry, start: &str) -> String {
    let address = registry.url.trim_start_matches("http://");
    let mut socket = TcpStream::connect(address).unwrap();
    socket.write_all(start.as_bytes()).unwrap();

    let wait_limit = Duration::from_secs(100);
    socket.set_read_timeout(Some(wait_limit)).unwrap();
    let mut answer = Vec::new();
    let ending = socket.read_to_end(&mut answer);

    let is_still_open = ending.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    assert!(!is_still_open, "the connection was kept after {start:.60}");
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn sizes_nesting_and_slow_clients() {
    let registry = serve_with_memory_cap("--request-timeout 1s");

    check_unfinished_requests(&registry);
    check_large_invalid_documents(&registry);
    check_large_valid_documents(&registry);
}

fn check_unfinished_requests(registry: &Registry) {
    const HEAD: &str = "POST /v0/validate HTTP/1.1\r\nhost: x\r\n";

    let long_body_announced = format!("{HEAD}content-length: 1048576\r\n\r\n");
    has(&send_unfinished(registry, &long_body_announced), "413");

    let mebibyte = " ".repeat(1 << 20);
    let long_chunk = format!("{HEAD}transfer-encoding: chunked\r\n\r\n100000\r\n{mebibyte}");
    has(&send_unfinished(registry, &long_chunk), "413");

    let part_of_a_body = format!("{HEAD}content-length: 10\r\n\r\n{{");
    has(&send_unfinished(registry, &part_of_a_body), "408");
    has(&send_unfinished(registry, HEAD), "408");

    let after_a_whole_request = format!("GET /v0/ping HTTP/1.1\r\nhost: x\r\n\r\n{HEAD}");
    has(&send_unfinished(registry, &after_a_whole_request), "pong");
}

fn with_remotes(name: &str, remotes: Vec<Value>) -> Value {
    with(entry(name, "1"), json!({"remotes": remotes}))
}

fn check_large_invalid_documents(registry: &Registry) {
    registry
        .raw("POST /v0/validate", &[], "[".repeat(1_000_000))
        .is(400, "nested more than 64");

    let many_mistakes = with_remotes("com.example/many", vec![json!({}); 300_000]);
    let answer = registry.send("POST /v0/validate", "", &many_mistakes);
    answer.is(422, "");
    assert!(answer.json["errors"].as_array().unwrap().len() <= 400);
}

fn check_large_valid_documents(registry: &Registry) {
    // Filled in, this URL would be 500 MB long.
    let template = json!({
        "type": "sse",
        "url": format!("https://a.example/{}", "{v}".repeat(1300)),
        "variables": {"v": {"default": "x".repeat(400_000)}},
    });
    registry.publish(&with_remotes("com.example/template", vec![template; 2]));

    let remotes = (0..15_000)
        .map(|number| json!({"type": "sse", "url": format!("https://a.example/{number}")}))
        .collect();
    let published = registry.publish(&with_remotes("com.example/many", remotes));
    let endpoints = &published["_meta"]["dev.mcpdex/trust"]["endpoints"];
    assert_eq!(endpoints.as_array().unwrap().len(), 16);

    for name in ["com.example/template", "com.example/many"] {
        registry.get(&format!("/servers/{name}")).is(200, "");
        registry.about(name, "install");
    }
}

#[test]
fn a_new_url_has_at_most_4096_characters() {
    let registry = Registry::start("--no-worker");
    let with_url_of = |version: &str, length: usize| {
        let url = format!("{:x<length$}", "https://a.example/");
        remote("com.example/app", version, &url)
    };

    registry.publish(&with_url_of("1", 4096));

    let publish = registry.try_publish(registry.admin(), &with_url_of("2", 4097));
    publish.is(422, "shorten it to 4096");
    let route = format!("PUT {}/1", versions_path("com.example/app"));
    let edit = registry.send(&route, registry.admin(), &with_url_of("1", 4097));
    edit.is(422, "shorten it to 4096");
}

#[test]
fn a_limit_at_which_nothing_works_is_refused() {
    let flags = "max-page-size max-body-bytes max-query-chars max-versions max-subjects \
        request-timeout session-lifetime provider-timeout sandbox-install-timeout probe-timeout \
        probe-max-bytes probe-max-pages probe-max-items probe-buffer-bytes max-probes";

    for flag in flags.split_whitespace() {
        let refused = run(&mut mcpdex(&format!("config --{flag} 0")));
        assert_eq!(refused.code, 2, "{flag}");
        has(&refused.err, &format!("invalid value '0' for '--{flag}"));
        has(&refused.err, "expected a");
    }
}

#[test]
fn idle_clients_leave_file_descriptors_for_the_index() {
    let db = Db::sqlite();
    let mut serve = command("sh", "-c 'ulimit -n 1024; exec \"$0\" \"$@\"'");
    serve
        .arg(env!("CARGO_BIN_EXE_mcpdex"))
        .args(["serve", "--no-worker", "--listen", "127.0.0.1:0"])
        .args(["--request-timeout", "10m"])
        .current_dir(db.folder.path());
    let registry = Registry::launch(&db, serve);
    registry.get("/livez").is(200, "");

    let address = registry.url.trim_start_matches("http://");
    let mut clients: VecDeque<_> = (0..600)
        .map(|_| TcpStream::connect(address).unwrap())
        .collect();
    db.import(&[entry("com.example/tides", "1")]);

    // A new client would have to wait, so the earliest of the idle ones ask.
    until("the index has the entry", || {
        let mut client = clients.pop_front().unwrap();
        let head = "HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n";
        write!(client, "GET {X}/search?q=tides {head}").unwrap();

        let mut answer = String::new();
        client.read_to_string(&mut answer).unwrap();
        answer.contains("com.example/tides")
    });
    has(&registry.log(), "256 clients at once");
    lacks(&registry.log(), "Too many open files");
}

const READ: &str = "GET /v0/ping";

/// The statuses of three requests, which have these values of `X-Forwarded-For`.
fn statuses(registry: &Registry, route: &str, forwarded_for: [&str; 3]) -> [u16; 3] {
    forwarded_for.map(|addresses| {
        let headers = [("x-forwarded-for", addresses)];
        registry.raw(route, &headers, "").status
    })
}

#[test]
fn rates_count_by_client_whatever_address_it_claims() {
    let registry = serve_with_memory_cap("--reads-per-minute 2 --writes-per-minute 1");

    let claimed = ["192.0.2.1", "192.0.2.2", "192.0.2.3"];
    assert_eq!(statuses(&registry, READ, claimed), [200, 200, 429]);

    let refusal = registry.get("/");
    refusal.is(429, "2 reads a minute");
    let retry_after: u32 = refusal.header("retry-after").parse().unwrap();
    assert!(retry_after <= 31);

    // Writes have their own count.
    let writes = statuses(&registry, "POST /v0/publish", [""; 3]);
    assert_eq!(writes, [401, 429, 429]);
}

#[test]
fn rates_believe_a_trusted_proxy() {
    let registry = serve_with_memory_cap(
        "--reads-per-minute 1 --trusted-proxy 127.0.0.1 --trusted-proxy 10.0.0.0/8",
    );

    // The client is the last address that is not a trusted proxy.
    let chains = ["192.0.2.1", "192.0.2.2, 10.0.0.1", "192.0.2.9, 192.0.2.1"];
    assert_eq!(statuses(&registry, READ, chains), [200, 200, 429]);

    // The addresses of one IPv6 network count as one client.
    let ipv6 = ["2001:db8::1", "2001:db8:0:1::1", "2001:db8::2"];
    assert_eq!(statuses(&registry, READ, ipv6), [200, 200, 429]);
}

#[test]
fn rate_limits_can_be_turned_off() {
    let registry = serve_with_memory_cap("--reads-per-minute 1 --rate-limit off");

    assert_eq!(statuses(&registry, READ, [""; 3]), [200; 3]);
}

#[test]
fn the_settings_in_force_are_shown_without_secrets() {
    let mut config = mcpdex(
        "config --json --max-probes 7 \
         --database-url postgres://user:sesame@db.example/x \
         --package-token npm=sesame \
         --mirror-token https://a.example=sesame \
         --npm-url https://sesame@npm.example",
    );
    config.env("MCPDEX_GITHUB_TOKEN", "sesame");
    config.env("MCPDEX_CRAWL", "all");

    let shown = run(&mut config);

    lacks(&shown.out, "sesame");
    let settings = shown.json();
    assert_eq!(settings["max-probes"]["source"], "flag");
    assert_eq!(settings["crawl"]["source"], "environment");
    assert_eq!(settings["listen"]["source"], "default");
    assert_eq!(
        settings["max-probes"],
        json!({"values": ["7"], "source": "flag", "variable": "MCPDEX_MAX_PROBES"})
    );
}
