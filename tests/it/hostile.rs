//! Servers that mean harm cost a bounded amount, and only themselves.

use std::{io::Write, net::SocketAddr, time::Duration};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures_util::stream;

use crate::support::*;

/// A path of the hostile server, and what a crawl of it must find.
struct Case {
    path: &'static str,
    outcome: &'static str,
    detail: &'static str,
}

const fn case(path: &'static str, outcome: &'static str, detail: &'static str) -> Case {
    Case {
        path,
        outcome,
        detail,
    }
}

const CASES: [Case; 10] = [
    case("trickle", "unreachable", "no answer came in time"),
    case("endless", "protocol_error", "larger than 16777216 bytes"),
    case("bomb", "protocol_error", "larger than 16777216 bytes"),
    case("deep", "protocol_error", "nested more than 64"),
    case("many", "ok", "5000 tools, and a limit"),
    case("pages", "ok", "100 tools, and a limit"),
    case("loop", "protocol_error", "more than 5 redirects"),
    case("pointer", "auth_required", "sign-in"),
    case("event", "protocol_error", "another origin"),
    case("nul", "ok", "1 tool"),
];

on_both!(each_probe_ends_within_its_limits);

fn each_probe_ends_within_its_limits(db: Db) {
    let forbidden = Tripwire::new();
    let hostile = Mock::at("127.0.0.2:0", None, move |request| {
        hostile_reply(request, forbidden.address)
    });
    let healthy = Mcp::new(&[tool("sound", "Works")]);
    let registry = db.serve("--probe-timeout 20s --max-probes-per-host 4");

    for Case { path, .. } in CASES {
        let url = format!("{}/{path}", hostile.url);
        registry.publish(&remote(&format!("com.example/{path}"), "1", &url));
    }
    registry.publish(&remote("com.example/sound", "1", &healthy.url));

    assert_eq!(registry.observed("com.example/sound")["outcome"], "ok");
    for case in &CASES {
        check_case(&registry, case);
    }
    let with_nul = registry.observed("com.example/nul");
    assert_eq!(with_nul["tools"][0]["name"], "n\u{fffd}l");
    forbidden.assert_untouched();
}

fn check_case(registry: &Registry, case: &Case) {
    let path = case.path;
    let observation = registry.observed(&format!("com.example/{path}"));
    has(observation["detail"].as_str().unwrap(), case.detail);
    assert_eq!(observation["outcome"], case.outcome, "{path}");

    // Only a whole list of tools gets a fingerprint.
    let has_fingerprint = observation["fingerprint"].is_string();
    assert_eq!(has_fingerprint, path == "nul", "{path}");

    registry
        .get(&format!("/servers/com.example/{path}"))
        .is(200, "");
}

/// The path says what harm it tries.
fn hostile_reply(request: &Request, forbidden: SocketAddr) -> Reply {
    let asks_for_tools = request.rpc() == "tools/list";
    match request.path.as_str() {
        "/endless" => endless_event(),
        "/trickle" => one_byte_a_second(),
        "/bomb" => gzip_bomb(),
        "/deep" if asks_for_tools => deeply_nested(),
        "/many" if asks_for_tools => too_many_tools(),
        "/pages" if asks_for_tools => one_of_endless_pages(request),
        "/loop" => Reply::empty(307).header("location", "/loop"),
        "/pointer" => {
            let challenge = format!("Bearer resource_metadata=\"http://{forbidden}/metadata\"");
            Reply::empty(401).header("www-authenticate", &challenge)
        }
        "/event" => Reply::events(format!(
            "event: endpoint\ndata: http://{forbidden}/messages\n\n"
        )),
        _ => legacy(request, &[tool("n\0l", "Has a\0NUL")]),
    }
}

fn endless_event() -> Reply {
    let chunk = Bytes::from("data: ".repeat(10_000));
    Reply::stream("text/event-stream", stream::repeat(chunk))
}

fn one_byte_a_second() -> Reply {
    let spaces = stream::unfold((), async |()| {
        tokio::time::sleep(Duration::from_secs(1)).await;
        Some((Bytes::from(" "), ()))
    });
    Reply::stream("application/json", spaces)
}

/// It unpacks to 200 MiB.
fn gzip_bomb() -> Reply {
    let mebibyte = vec![b' '; 1 << 20];
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    for _ in 0..200 {
        encoder.write_all(&mebibyte).unwrap();
    }

    let packed = encoder.finish().unwrap();
    Reply::bytes("application/json", packed).header("content-encoding", "gzip")
}

fn deeply_nested() -> Reply {
    let opening = "[".repeat(10_000);
    let closing = "]".repeat(10_000);
    let body = format!(r#"{{"result":{opening}{closing}}}"#);
    Reply::bytes("application/json", body)
}

fn too_many_tools() -> Reply {
    let tools: Vec<_> = (0..100_000)
        .map(|number| format!(r#"{{"name":"t{number}","inputSchema":{{"type":"object"}}}}"#))
        .collect();
    let tools = tools.join(",");
    let body = format!(r#"{{"jsonrpc":"2.0","id":3,"result":{{"tools":[{tools}]}}}}"#);
    Reply::bytes("application/json", body)
}

/// Each page has a new tool and a new cursor.
fn one_of_endless_pages(request: &Request) -> Reply {
    let id = &request.json["id"];
    request.result(json!({
        "tools": [tool(&format!("t{id}"), "")],
        "nextCursor": id.to_string(),
    }))
}
