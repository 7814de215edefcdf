//! The main job from end to end: prove a domain, publish, crawl, search, browse.

use std::{io::BufRead, sync::Arc};

use parking_lot::Mutex;

use crate::support::*;

fn story(db: Db, method: &str, algorithm: &str) {
    let file = Arc::new(Mutex::new(String::new()));
    let served = file.clone();
    let world = World::new(move |request| match request.path.as_str() {
        "/.well-known/mcp-registry-auth" => Reply::bytes("text/plain", served.lock().clone()),
        _ => legacy(
            request,
            &[tool("get_tide_table", "High and low water for a harbour")],
        ),
    });
    let (registry, owner, stranger) = (db.serve(&world.flags), Owner::new(), Owner::new());
    has(&registry.get("/").text, "This registry is empty");

    let record = owner
        .run(&format!(
            "keygen --domain example.com --algorithm {algorithm} --json"
        ))
        .json()["record"]
        .as_str()
        .unwrap()
        .to_owned();
    let login = format!(
        "login {method} --domain example.com --registry {}",
        registry.url
    );
    owner.run(&login).fails("found no MCP public key");
    if method == "dns" {
        world.dns.txt("example.com", &[&record]);
    } else {
        *file.lock() = record.clone();
    }
    stranger.run("keygen --domain example.com").ok();
    stranger
        .run(&login)
        .fails("signature verification failed")
        .fails(&record);
    let stale = json!({"domain": "example.com", "timestamp": "2026-01-01T00:00:00Z", "signed_timestamp": "00"});
    registry
        .send(&format!("POST /v0/auth/{method}"), "", &stale)
        .is(401, "behind the registry's clock");
    has(&owner.run(&login).ok(), "You may publish com.example/*");

    owner.describe(&entry("com.examplefoo/x", "1.0.0"));
    owner
        .run("publish")
        .fails("You have permission to publish: com.example/*")
        .fails("com.examplefoo/x");
    owner.describe(&remote(
        "com.example/tides",
        "1.0.0",
        "https://mcp.example.com/mcp",
    ));
    has(
        &owner.run("publish").ok(),
        &format!("{}/servers/com.example/tides", registry.url),
    );

    registry.finds_tool("get_tide_table", "com.example/tides");
    let seen = registry.observed("com.example/tides");
    assert_eq!(
        (
            &seen["outcome"],
            &seen["auth"]["kind"],
            &seen["capabilities"]
        ),
        (&json!("ok"), &json!("none"), &json!({"tools": {}}))
    );
    registry
        .get("/search?q=get_tide_table")
        .is(200, "href=\"/servers/com.example/tides\"");
    registry
        .get("/servers/com.example/tides")
        .is(200, "High and low water for a harbour")
        .is(200, "is in the proved domain");
    let listed = &registry.get("/v0.1/servers").ok()["servers"][0];
    assert_eq!(listed["_meta"]["dev.mcpdex/observed"]["toolCount"], 1);
    assert_eq!(
        listed["_meta"]["dev.mcpdex/trust"]["publisher"],
        json!({"method": method, "subject": "example.com", "key": record})
    );
    let crawl = world
        .site
        .requests()
        .into_iter()
        .find(|request| request.rpc() == "tools/list")
        .unwrap();
    has(
        crawl.header("user-agent"),
        &format!("(+{}/crawler)", registry.url),
    );
    registry.get("/crawler").is(200, "crawl=no");
}

fn by_dns(db: Db) {
    story(db, "dns", "ed25519");
}

fn by_http(db: Db) {
    story(db, "http", "ecdsap384");
}

on_both!(by_dns, by_http);

#[test]
fn the_crawler_reaches_nothing_outside_the_allowed_networks() {
    let (forbidden, dns) = (Tripwire::new(), Dns::start());
    let (address, port) = (forbidden.address, forbidden.address.port());
    dns.address_of("inside.example.com", "127.0.1.1");
    let redirector = Mock::new(move |request| match request.path.as_str() {
        "/by-name" => Reply::empty(307).header(
            "location",
            &format!("https://inside.example.com:{port}/mcp"),
        ),
        _ => Reply::empty(307).header("location", &format!("http://{address}/mcp")),
    });
    let registry = Registry::start(&format!("--dns {}", dns.address));
    let urls = [
        format!("http://{address}/mcp"),
        format!("https://{address}/mcp"),
        format!("https://[::ffff:127.0.1.1]:{port}/mcp"),
        format!("https://0x7f.0.1.1:{port}/mcp"),
        format!("https://inside.example.com:{port}/mcp"),
        format!("{}/by-address", redirector.url),
        format!("{}/by-name", redirector.url),
    ];
    for (at, url) in urls.iter().enumerate() {
        registry.publish(&remote(&format!("com.example/s{at}"), "1.0.0", url));
        assert_eq!(
            registry.observed(&format!("com.example/s{at}"))["outcome"],
            "refused",
            "{url}"
        );
    }
    assert_eq!(redirector.requests().len(), 2);
    forbidden.assert_untouched();
}

#[test]
fn the_demos_commands_work_word_for_word() {
    let db = Db::sqlite();
    let mut serve = db.command("serve --demo --listen 127.0.0.1:0");
    serve
        .env_remove("MCPDEX_ALLOW_NETWORK")
        .env("TMPDIR", db.folder.path());
    let mut demo = Registry::launch(&db, serve);
    let printed = (&mut demo.stdout)
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.starts_with("Stop it"));
    let script: Vec<_> = printed.filter(|line| line.starts_with("    ")).collect();
    let owner = Owner::new();
    let output = run(command("sh", "-ec")
        .arg(script.join("\n"))
        .env("HOME", owner.home.path())
        .env("TMPDIR", owner.home.path()))
    .ok();
    has(&output, "✓ Successfully published");

    demo.finds_tool("search_servers", "io.modelcontextprotocol.anonymous/first");
    demo.finds_tool("search_servers", "dev.mcpdex/registry");
    assert_eq!(
        demo.get(&format!("{X}/search?namespace=example.sample"))
            .ok()["total"],
        12
    );
    demo.get("/servers/example.sample/notes")
        .is(200, "(sample)")
        .is(200, "no longer claims to be harmless");
    demo.get("/servers/example.sample/issues")
        .is(200, "Pin these scopes");
    demo.get("/servers/example.sample/exchange-rates")
        .is(200, "Unreachable")
        .is(200, "convert_currency");
    assert_eq!(demo.process.terminate(), Some(0));
    assert_eq!(std::fs::read_dir(db.folder.path()).unwrap().count(), 0);
    run(db
        .command("serve --demo --listen 0.0.0.0:0")
        .env_remove("MCPDEX_ALLOW_NETWORK"))
    .fails("loopback only");
}

#[test]
fn the_registry_is_an_mcp_server_with_nothing_to_warn_about() {
    let registry = Registry::start("--no-worker");
    registry.publish(&remote(
        "com.example/tides",
        "1.0.0",
        "https://mcp.example.com/mcp",
    ));
    registry.finds("tides", "com.example/tides");
    let seen = probe(&format!("{}/mcp", registry.url));
    assert_eq!(
        (&seen["era"], &seen["card"]["name"], &seen["findings"]),
        (&json!("dual"), &json!("dev.mcpdex/registry"), &Value::Null)
    );

    let call = |name: &str, arguments: Value| {
        registry.send("POST /mcp", "", &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}})).ok()
    };
    assert_eq!(
        call("search_servers", json!({"query": "tide"}))["result"]["structuredContent"]["servers"]
            [0]["name"],
        "com.example/tides"
    );
    assert_eq!(
        call("describe_server", json!({"name": "com.example/tides"}))["result"]["structuredContent"]
            ["status"],
        "active"
    );
    has(
        &call(
            "get_install_steps",
            json!({"name": "com.example/tides", "client": "codex"}),
        )
        .to_string(),
        "codex mcp add tides --url",
    );
    assert_eq!(
        call("describe_server", json!({}))["result"]["isError"],
        true
    );
    assert_eq!(call("publish", json!({}))["error"]["code"], -32602);

    let modern = |revision: &str, header: &str, method: &str| {
        let meta = json!({"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {}});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"_meta": meta}});
        registry.raw(
            "POST /mcp",
            &[("mcp-protocol-version", revision), ("mcp-method", header)],
            body.to_string(),
        )
    };
    modern("2099-01-01", "tools/list", "tools/list").is(400, "-32022");
    modern("2026-07-28", "ping", "tools/list").is(400, "-32020");
    modern("2026-07-28", "ping", "ping").is(404, "-32601");
    registry.raw("POST /mcp", &[], "{").is(400, "-32700");
    registry.get("/mcp").is(405, "POST");
}
