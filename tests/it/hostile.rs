//! Servers that mean harm cost a bounded amount, and only themselves.

use std::{io::Write, time::Duration};

use bytes::Bytes;
use futures_util::stream;

use crate::support::*;

fn hostile(request: &Request, forbidden: std::net::SocketAddr) -> Reply {
    let is_list = request.rpc() == "tools/list";
    match request.path.as_str() {
        "/endless" => Reply::stream("text/event-stream", stream::repeat(Bytes::from("data: ".repeat(10_000)))),
        "/trickle" => Reply::stream("application/json", stream::unfold((), async |()| Some((Bytes::from(" "), tokio::time::sleep(Duration::from_secs(1)).await)))),
        "/bomb" => {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            (0..200).for_each(|_| packed.write_all(&[b' '; 1 << 20]).unwrap());
            Reply::bytes("application/json", packed.finish().unwrap()).header("content-encoding", "gzip")
        }
        "/deep" if is_list => Reply::bytes("application/json", format!(r#"{{"result":{}{}}}"#, "[".repeat(10_000), "]".repeat(10_000))),
        "/many" if is_list => {
            let tools: Vec<_> = (0..100_000).map(|at| format!(r#"{{"name":"t{at}","inputSchema":{{"type":"object"}}}}"#)).collect();
            Reply::bytes("application/json", format!(r#"{{"jsonrpc":"2.0","id":3,"result":{{"tools":[{}]}}}}"#, tools.join(",")))
        }
        "/pages" if is_list => request.result(json!({"tools": [tool(&format!("t{}", request.json["id"]), "")], "nextCursor": request.json["id"].to_string()})),
        "/loop" => Reply::empty(307).header("location", "/loop"),
        "/pointer" => Reply::empty(401).header("www-authenticate", &format!("Bearer resource_metadata=\"http://{forbidden}/metadata\"")),
        "/event" => Reply::events(format!("event: endpoint\ndata: http://{forbidden}/messages\n\n")),
        _ => legacy(request, &[tool("n\0l", "Has a\0NUL")]),
    }
}

on_both!(each_probe_ends_within_its_limits);

fn each_probe_ends_within_its_limits(db: Db) {
    let (forbidden, sound) = (Tripwire::new(), Mcp::new(&[tool("sound", "Works")]));
    let address = forbidden.address;
    let mock = Mock::at("127.0.0.2:0", None, move |request| {
        hostile(request, address)
    });
    let registry = db.serve("--probe-timeout 20s --max-probes-per-host 4");
    let cases = [
        ("trickle", "unreachable", "no answer came in time"),
        ("endless", "protocol_error", "larger than 16777216 bytes"),
        ("bomb", "protocol_error", "larger than 16777216 bytes"),
        ("deep", "protocol_error", "nested more than 64"),
        ("many", "ok", "5000 tools, and a limit"),
        ("pages", "ok", "100 tools, and a limit"),
        ("loop", "protocol_error", "more than 5 redirects"),
        ("pointer", "auth_required", "sign-in"),
        ("event", "protocol_error", "another origin"),
        ("nul", "ok", "1 tool"),
    ];
    for (path, ..) in cases {
        registry.publish(&remote(
            &format!("com.example/{path}"),
            "1",
            &format!("{}/{path}", mock.url),
        ));
    }
    registry.publish(&remote("com.example/sound", "1", &sound.url));
    assert_eq!(registry.observed("com.example/sound")["outcome"], "ok");
    for (path, outcome, detail) in cases {
        let seen = registry.observed(&format!("com.example/{path}"));
        has(seen["detail"].as_str().unwrap(), detail);
        assert_eq!(
            (&seen["outcome"], seen["fingerprint"].is_string()),
            (&json!(outcome), path == "nul"),
            "{path}"
        );
        registry
            .get(&format!("/servers/com.example/{path}"))
            .is(200, "");
    }
    assert_eq!(
        registry.observed("com.example/nul")["tools"][0]["name"],
        "n\u{fffd}l"
    );
    forbidden.assert_untouched();
}
