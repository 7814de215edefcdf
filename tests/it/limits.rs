//! Each limit is a quick refusal. On Linux the server runs under a cap on memory.

use std::io::{Read, Write};

use crate::support::*;

fn capped(flags: &str) -> Registry {
    let db = Db::sqlite();
    let mut serve = command("sh", "-c 'ulimit -d 500000; exec \"$0\" \"$@\"'");
    serve
        .arg(env!("CARGO_BIN_EXE_mcpdex"))
        .args(["serve", "--no-worker", "--listen", "127.0.0.1:0"])
        .args(flags.split_whitespace());
    serve
        .current_dir(db.folder.path())
        .env("TOKIO_WORKER_THREADS", "2");
    Registry::launch(&db, serve)
}

/// Sends this much of a request, then waits until the server hangs up.
fn unfinished(registry: &Registry, start: &str) -> String {
    let (mut socket, mut answer) = (
        std::net::TcpStream::connect(registry.url.trim_start_matches("http://")).unwrap(),
        Vec::new(),
    );
    socket.write_all(start.as_bytes()).unwrap();
    socket
        .set_read_timeout(Some(std::time::Duration::from_secs(100)))
        .unwrap();
    let ending = socket.read_to_end(&mut answer);
    assert!(
        !ending.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock),
        "the connection was kept after {start:.60}"
    );
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn sizes_nesting_and_slow_clients() {
    let registry = capped("--request-timeout 1s");
    let post = "POST /v0/validate HTTP/1.1\r\nhost: x\r\n";
    has(
        &unfinished(&registry, &format!("{post}content-length: 1048576\r\n\r\n")),
        "413",
    );
    has(
        &unfinished(
            &registry,
            &format!(
                "{post}transfer-encoding: chunked\r\n\r\n100000\r\n{}",
                " ".repeat(1 << 20)
            ),
        ),
        "413",
    );
    has(
        &unfinished(&registry, &format!("{post}content-length: 10\r\n\r\n{{")),
        "408",
    );
    has(&unfinished(&registry, post), "408");
    has(
        &unfinished(
            &registry,
            &format!("GET /v0/ping HTTP/1.1\r\nhost: x\r\n\r\n{post}"),
        ),
        "pong",
    );
    registry
        .raw("POST /v0/validate", &[], "[".repeat(1_000_000))
        .is(400, "nested more than 64");
    let many = |item: Value, count: usize| json!({"remotes": vec![item; count]});
    let errors = registry
        .send(
            "POST /v0/validate",
            "",
            &with(entry("com.example/many", "1"), many(json!({}), 300_000)),
        )
        .is(422, "")
        .json["errors"]
        .clone();
    assert!(errors.as_array().unwrap().len() <= 400);

    let template = json!({"type": "sse", "url": format!("https://a.example/{}", "{v}".repeat(20_000)), "variables": {"v": {"default": "x".repeat(400_000)}}});
    registry.publish(&with(entry("com.example/template", "1"), many(template, 2)));
    let remotes: Vec<_> = (0..15_000)
        .map(|at| json!({"type": "sse", "url": format!("https://a.example/{at}")}))
        .collect();
    let listed = registry.publish(&with(
        entry("com.example/many", "1"),
        json!({"remotes": remotes}),
    ));
    assert_eq!(
        listed["_meta"]["dev.mcpdex/trust"]["endpoints"]
            .as_array()
            .unwrap()
            .len(),
        16
    );
    for name in ["template", "many"] {
        registry
            .get(&format!("/servers/com.example/{name}"))
            .is(200, "");
        registry.about(&format!("com.example/{name}"), "install");
    }
}

#[test]
fn rates_count_by_client_and_believe_only_a_trusted_proxy() {
    let statuses = |registry: &Registry, route: &str, clients: [&str; 3]| {
        clients.map(|client| {
            registry
                .raw(route, &[("x-forwarded-for", client)], "")
                .status
        })
    };
    let direct = capped("--reads-per-minute 2 --writes-per-minute 1");
    assert_eq!(
        statuses(
            &direct,
            "GET /v0/ping",
            ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
        ),
        [200, 200, 429]
    );
    assert!(
        direct
            .get("/")
            .is(429, "2 reads a minute")
            .header("retry-after")
            .parse::<u32>()
            .unwrap()
            <= 31
    );
    assert_eq!(
        statuses(&direct, "POST /v0/publish", [""; 3]),
        [401, 429, 429]
    );
    let proxied =
        capped("--reads-per-minute 1 --trusted-proxy 127.0.0.1 --trusted-proxy 10.0.0.0/8");
    assert_eq!(
        statuses(
            &proxied,
            "GET /v0/ping",
            ["192.0.2.1", "192.0.2.2, 10.0.0.1", "192.0.2.9, 192.0.2.1"]
        ),
        [200, 200, 429]
    );
    assert_eq!(
        statuses(
            &proxied,
            "GET /v0/ping",
            ["2001:db8::1", "2001:db8:0:1::1", "2001:db8::2"]
        ),
        [200, 200, 429]
    );
    assert_eq!(
        statuses(
            &capped("--reads-per-minute 1 --rate-limit off"),
            "GET /v0/ping",
            [""; 3]
        ),
        [200; 3]
    );
}

#[test]
fn the_settings_in_force_are_shown_without_secrets() {
    let line = "config --json --max-probes 7 --database-url postgres://user:sesame@db.example/x --package-token npm=sesame --mirror-token https://a.example=sesame --npm-url https://sesame@npm.example";
    let shown = run(mcpdex(line)
        .env("MCPDEX_GITHUB_TOKEN", "sesame")
        .env("MCPDEX_CRAWL", "all"));
    lacks(&shown.out, "sesame");
    assert_eq!(
        ["max-probes", "crawl", "listen"].map(|flag| shown.json()[flag]["source"].clone()),
        ["flag", "environment", "default"]
    );
    assert_eq!(
        shown.json()["max-probes"],
        json!({"values": ["7"], "source": "flag", "variable": "MCPDEX_MAX_PROBES"})
    );
}
