//! The registry as an MCP server.

use super::{
    sample::{PUBLIC_URL, Sample},
    transcript::{Request, Transcript, request},
};
use crate::support::{Value, json, with};

const MODERN: &str = "2026-07-28";

#[test]
fn mcp() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    log.heading("Messages");
    log.get_each("/mcp", &["", "/server-card"]);
    log.send_bad_bodies(|| request("POST /mcp"));
    for message in [
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 1, "result": {}}),
        json!({"jsonrpc": "2.0", "id": "text", "method": "ping"}),
        json!({"jsonrpc": "2.0", "id": 1, "method": 5}),
        json!({"jsonrpc": "1.0", "id": 1, "method": "ping"}),
    ] {
        log.send(request("POST /mcp").json(&message));
    }

    legacy_era(&mut log);
    modern_era(&mut log);
    tools(&mut log);
    log.check("mcp");
}

fn rpc(method: &str, params: Value) -> Request {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    request("POST /mcp").json(&message)
}

fn legacy_era(log: &mut Transcript) {
    log.heading("The legacy era");
    log.send(rpc("initialize", json!({"protocolVersion": "2025-03-26"})));
    log.send(rpc("initialize", json!({"protocolVersion": "unknown"})));
    log.send(rpc("tools/list", Value::Null).header("mcp-protocol-version", "2025-06-18"));
    log.send(rpc("server/discover", json!({})));
    log.send(rpc("tools/call", json!([])));
}

fn modern_era(log: &mut Transcript) {
    log.heading("The modern era");
    let meta = json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {},
    }});
    let modern = |method: &str, params: Value| {
        rpc(method, with(params, meta.clone()))
            .header("mcp-protocol-version", MODERN)
            .header("mcp-method", method)
    };

    for method in ["server/discover", "tools/list", "ping"] {
        log.send(modern(method, json!({})));
    }
    let call = json!({"name": "search_servers", "arguments": {"query": "zeppelin"}});
    log.send(modern("tools/call", call.clone()).header("mcp-name", "search_servers"));
    log.send(modern("tools/call", call));

    log.send(rpc("tools/list", meta.clone()));
    log.send(rpc("tools/list", meta.clone()).header("mcp-protocol-version", MODERN));
    log.send(rpc("tools/list", json!({})).header("mcp-protocol-version", MODERN));
    log.send(rpc("tools/list", json!({})).header("mcp-protocol-version", "2020-01-01"));
}

fn tools(log: &mut Transcript) {
    log.heading("Tools");
    let mut call = |name: &str, arguments: Value| {
        log.send(rpc(
            "tools/call",
            json!({"name": name, "arguments": arguments}),
        ));
    };

    call("search_servers", json!({"query": "weather"}));
    call(
        "search_servers",
        json!({"query": "weather", "kind": "remote", "limit": 0}),
    );
    call(
        "search_servers",
        json!({"query": "sly", "kind": 5, "limit": "many"}),
    );
    call("search_servers", json!({"query": "z".repeat(1001)}));
    call("search_servers", json!({"query": 5}));
    for name in [
        "com.example/notes",
        "com.example/weather",
        "org.sample/sly",
        "org.sample/kit",
        "com.example/gone",
        "no-slash",
    ] {
        call("describe_server", json!({"name": name}));
    }
    call("describe_server", Value::Null);
    call("get_install_steps", json!({"name": "com.example/weather"}));
    call(
        "get_install_steps",
        json!({"name": "org.sample/maps", "client": "cursor"}),
    );
    call(
        "get_install_steps",
        json!({"name": "org.sample/maps", "client": "junk"}),
    );
    call(
        "get_install_steps",
        json!({"name": "no-slash", "client": "junk"}),
    );
    call("absent", json!({}));
}
