//! The main job from end to end: prove a domain, publish, crawl, search, browse.

use std::{io::BufRead, sync::Arc};

use parking_lot::Mutex;

use crate::{publisher::key_record, support::*};

const NAME: &str = "com.example/tides";
const URL: &str = "https://mcp.example.com/mcp";
const TOOL: &str = "get_tide_table";
const TOOL_DESCRIPTION: &str = "High and low water for a harbour";

on_both!(by_dns, by_http);

fn by_dns(db: Db) {
    story(db, "dns", "ed25519");
}

fn by_http(db: Db) {
    story(db, "http", "ecdsap384");
}

/// The owner's domain, with an MCP server on its site.
struct Domain {
    world: World,
    key_file: Arc<Mutex<String>>,
}

impl Domain {
    fn new() -> Self {
        let key_file = Arc::new(Mutex::new(String::new()));
        let served = key_file.clone();
        let world = World::new(move |request| match request.path.as_str() {
            "/.well-known/mcp-registry-auth" => Reply::bytes("text/plain", served.lock().clone()),
            _ => legacy(request, &[tool(TOOL, TOOL_DESCRIPTION)]),
        });
        Self { world, key_file }
    }

    /// Puts the record where this login method looks for it.
    fn publish_key(&self, method: &str, record: &str) {
        if method == "dns" {
            self.world.dns.txt("example.com", &[record]);
        } else {
            *self.key_file.lock() = record.to_owned();
        }
    }
}

fn story(db: Db, method: &str, algorithm: &str) {
    let domain = Domain::new();
    let registry = db.serve(&domain.world.flags);
    let owner = Owner::new();
    has(&registry.get("/").text, "This registry is empty");

    // Nobody can log in until the domain shows a key.
    let keygen = format!("keygen --domain example.com --algorithm {algorithm} --json");
    let record = key_record(&owner, &keygen);
    let login = format!(
        "login {method} --domain example.com --registry {}",
        registry.url
    );
    owner.run(&login).fails("found no MCP public key");
    domain.publish_key(method, &record);

    // Another key does not work, and neither does an old proof.
    let stranger = Owner::new();
    stranger.run("keygen --domain example.com").ok();
    stranger
        .run(&login)
        .fails("signature verification failed")
        .fails(&record);
    let old_proof = json!({
        "domain": "example.com",
        "timestamp": "2026-01-01T00:00:00Z",
        "signed_timestamp": "00",
    });
    registry
        .send(&format!("POST /v0/auth/{method}"), "", &old_proof)
        .is(401, "behind the registry's clock");

    has(&owner.run(&login).ok(), "You may publish com.example/*");

    check_publishing(&registry, &owner);
    check_the_crawl(&registry, &domain.world.site);
    check_the_pages(&registry);

    let listed = &registry.get("/v0.1/servers").ok()["servers"][0];
    assert_eq!(listed["_meta"]["dev.mcpdex/observed"]["toolCount"], 1);
    assert_eq!(
        listed["_meta"]["dev.mcpdex/trust"]["publisher"],
        json!({"method": method, "subject": "example.com", "key": record})
    );
}

/// The owner may publish in the domain's namespace, but not in one that only starts like it.
fn check_publishing(registry: &Registry, owner: &Owner) {
    owner.describe(&entry("com.examplefoo/x", "1.0.0"));
    owner
        .run("publish")
        .fails("You have permission to publish: com.example/*")
        .fails("com.examplefoo/x");

    owner.describe(&remote(NAME, "1.0.0", URL));
    let page_url = format!("{}/servers/com.example/tides", registry.url);
    has(&owner.run("publish").ok(), &page_url);
}

fn check_the_crawl(registry: &Registry, site: &Mock) {
    registry.finds_tool(TOOL, NAME);
    let observation = registry.observed(NAME);
    assert_eq!(observation["outcome"], "ok");
    assert_eq!(observation["auth"]["kind"], "none");
    assert_eq!(observation["capabilities"], json!({"tools": {}}));

    // The crawler names a page that says how to opt out.
    let requests = site.requests();
    let crawl = requests
        .iter()
        .find(|request| request.rpc() == "tools/list");
    let user_agent = crawl.unwrap().header("user-agent");
    has(user_agent, &format!("(+{}/crawler)", registry.url));
    registry.get("/crawler").is(200, "crawl=no");
}

fn check_the_pages(registry: &Registry) {
    registry
        .get("/search?q=get_tide_table")
        .is(200, "href=\"/servers/com.example/tides\"");
    registry
        .get("/servers/com.example/tides")
        .is(200, TOOL_DESCRIPTION)
        .is(200, "is in the proved domain");
}

#[test]
fn the_crawler_reaches_nothing_outside_the_allowed_networks() {
    let forbidden = Tripwire::new();
    let address = forbidden.address;
    let port = address.port();
    let dns = Dns::start();
    dns.address_of("inside.example.com", "127.0.1.1");
    let redirector = Mock::new(move |request| {
        let location = match request.path.as_str() {
            "/by-name" => format!("https://inside.example.com:{port}/mcp"),
            _ => format!("http://{address}/mcp"),
        };
        Reply::empty(307).header("location", &location)
    });
    let registry = Registry::start(&format!("--dns {}", dns.address));

    // Each of these leads to the forbidden listener.
    let urls = [
        format!("http://{address}/mcp"),
        format!("https://{address}/mcp"),
        format!("https://[::ffff:127.0.1.1]:{port}/mcp"),
        format!("https://0x7f.0.1.1:{port}/mcp"),
        format!("https://inside.example.com:{port}/mcp"),
        format!("{}/by-address", redirector.url),
        format!("{}/by-name", redirector.url),
    ];
    for (number, url) in urls.iter().enumerate() {
        let name = format!("com.example/s{number}");
        registry.publish(&remote(&name, "1.0.0", url));
        assert_eq!(registry.observed(&name)["outcome"], "refused", "{url}");
    }

    assert_eq!(redirector.requests().len(), 2);
    forbidden.assert_untouched();
}

/// The commands that the demo prints for the user to try. They are its indented lines.
fn suggested_commands(demo: &mut Registry) -> String {
    let commands: Vec<_> = (&mut demo.stdout)
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.starts_with("Stop it"))
        .filter(|line| line.starts_with("    "))
        .collect();
    commands.join("\n")
}

#[test]
fn the_demos_commands_work_word_for_word() {
    let db = Db::sqlite();
    let mut serve = db.command("serve --demo --listen 127.0.0.1:0");
    serve.env_remove("MCPDEX_ALLOW_NETWORK");
    serve.env("TMPDIR", db.folder.path());
    let mut demo = Registry::launch(&db, serve);

    let owner = Owner::new();
    let mut shell = command("sh", "-ec");
    shell.arg(suggested_commands(&mut demo));
    shell.env("HOME", owner.home.path());
    shell.env("TMPDIR", owner.home.path());
    has(&run(&mut shell).ok(), "✓ Successfully published");
    demo.finds_tool("search_servers", "io.modelcontextprotocol.anonymous/first");
    demo.finds_tool("search_servers", "dev.mcpdex/registry");

    check_the_samples(&demo);

    // It leaves no file behind.
    assert_eq!(demo.process.terminate(), Some(0));
    assert_eq!(std::fs::read_dir(db.folder.path()).unwrap().count(), 0);
}

fn check_the_samples(demo: &Registry) {
    let samples = demo.get(&format!("{X}/search?namespace=example.sample"));
    assert_eq!(samples.ok()["total"], 12);

    demo.get("/servers/example.sample/notes")
        .is(200, "(sample)")
        .is(200, "no longer claims to be harmless");
    demo.get("/servers/example.sample/issues")
        .is(200, "Pin these scopes");
    demo.get("/servers/example.sample/exchange-rates")
        .is(200, "Unreachable")
        .is(200, "convert_currency");
}

#[test]
fn the_demo_listens_on_loopback_only() {
    let db = Db::sqlite();
    let mut serve = db.command("serve --demo --listen 0.0.0.0:0");
    serve.env_remove("MCPDEX_ALLOW_NETWORK");

    run(&mut serve).fails("loopback only");
}

#[test]
fn the_registry_is_an_mcp_server_with_nothing_to_warn_about() {
    let registry = Registry::start("--no-worker");
    registry.publish(&remote(NAME, "1.0.0", URL));
    registry.finds("tides", NAME);

    let observation = probe(&format!("{}/mcp", registry.url));
    assert_eq!(observation["era"], "dual");
    assert_eq!(observation["card"]["name"], "dev.mcpdex/registry");
    assert_eq!(observation["findings"], Value::Null);

    check_its_tools(&registry);
    check_its_protocol_errors(&registry);
}

pub fn call_tool(registry: &Registry, name: &str, arguments: Value) -> Value {
    let call = json!({
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    });
    registry.send("POST /mcp", "", &call).ok()
}

fn check_its_tools(registry: &Registry) {
    let found = call_tool(registry, "search_servers", json!({"query": "tide"}));
    let servers = &found["result"]["structuredContent"]["servers"];
    assert_eq!(servers[0]["name"], NAME);

    let described = call_tool(registry, "describe_server", json!({"name": NAME}));
    assert_eq!(described["result"]["structuredContent"]["status"], "active");

    let for_codex = json!({"name": NAME, "client": "codex"});
    let steps = call_tool(registry, "get_install_steps", for_codex);
    has(&steps.to_string(), "codex mcp add tides --url");

    let without_name = call_tool(registry, "describe_server", json!({}));
    assert_eq!(without_name["result"]["isError"], true);

    let unknown_tool = call_tool(registry, "publish", json!({}));
    assert_eq!(unknown_tool["error"]["code"], -32602);
}

/// A request of the modern era, which names its method both in a header and in the body.
fn send_modern(registry: &Registry, revision: &str, in_header: &str, in_body: &str) -> Answer {
    let headers = [
        ("mcp-protocol-version", revision),
        ("mcp-method", in_header),
    ];
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": revision,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": in_body, "params": {"_meta": meta}});
    registry.raw("POST /mcp", &headers, body.to_string())
}

fn check_its_protocol_errors(registry: &Registry) {
    const UNSUPPORTED_REVISION: &str = "-32022";
    const HEADER_MISMATCH: &str = "-32020";
    const METHOD_NOT_FOUND: &str = "-32601";
    const PARSE_ERROR: &str = "-32700";

    send_modern(registry, "2099-01-01", "tools/list", "tools/list").is(400, UNSUPPORTED_REVISION);
    send_modern(registry, "2026-07-28", "ping", "tools/list").is(400, HEADER_MISMATCH);
    send_modern(registry, "2026-07-28", "ping", "ping").is(404, METHOD_NOT_FOUND);
    registry.raw("POST /mcp", &[], "{").is(400, PARSE_ERROR);
    registry.get("/mcp").is(405, "POST");
}
