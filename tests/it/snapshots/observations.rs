//! What was observed of servers, their history, and the change log.

use super::{
    sample::{NOTES_URL, PUBLIC_URL, Sample, Tokens},
    transcript::{Transcript, request},
};
use crate::support::{json, tool};

#[test]
fn observations() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    log.heading("Observations");
    log.get_each(
        "/X/servers/",
        &[
            "com.example%2Fnotes/observations",
            "com.example%2FNOTES/observations?version=1.0.0&version=9",
            "com.example%2Fnotes/observations?version=",
            "com.example%2Fnotes/observations?version=%5E1",
            "com.example%2Fweather/observations",
            "org.sample%2Fmaps/observations",
            "org.sample%2Fsly/observations",
            "org.sample%2Fkit/observations",
            "com.example%2Fgone/observations",
            "no-slash/observations",
        ],
    );
    reports(&mut log, sample.tokens);
    crawls(&mut log, sample.tokens);
    log.check("observations");
}

fn reports(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Reports");
    let post = |name: &str| request(&format!("POST /X/servers/{name}/observations"));
    let notes = "com.example%2Fnotes";

    log.send(post(notes).body("text/plain", "{"));
    log.send(post(notes).token(&tokens.stranger).body("text/plain", "{"));
    log.send_bad_bodies(|| post(notes).token(&tokens.owner));
    let full = json!({
        "outcome": "ok",
        "url": NOTES_URL,
        "source": "crawl",
        "detail": "Two\nlines\u{0}",
        "fingerprint": "sha256:claimed",
        "findings": [{"id": "made-up", "message": "Trust me"}],
        "unknown": true,
        "tools": [tool("read_note", "Reads"), {"description": "It has no name"}],
    });
    for report in [
        json!({"outcome": "fine"}),
        json!({"outcome": "ok", "tools": {}}),
        json!({"outcome": "ok", "url": "https://other.example/mcp"}),
        full,
    ] {
        log.send(post(notes).token(&tokens.owner).json(&report));
    }

    let brief = json!({"outcome": "auth_required", "auth": {"kind": "api_key"}});
    log.send(post("org.sample%2Fkeyed").token(&tokens.admin).json(&brief));
    for name in ["com.example%2Fabsent", "no-slash"] {
        log.send(post(name).token(&tokens.owner).json(&brief));
        log.send(post(name).token(&tokens.admin).json(&brief));
        log.send(post(name).token(&tokens.admin).json(&json!({})));
    }
    let unknown_version = request("POST /X/servers/com.example%2Fnotes/observations?version=9");
    log.send(unknown_version.token(&tokens.owner).json(&brief));
}

fn crawls(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Asking for a crawl");
    let post = |name: &str| request(&format!("POST /X/servers/{name}/crawl"));

    log.send(post("com.example%2Fnotes"));
    log.send(post("com.example%2Fnotes").token(&tokens.stranger));
    log.send(
        post("com.example%2Fnotes")
            .token(&tokens.owner)
            .body("text/plain", "{"),
    );
    for name in ["com.example%2Fweather", "com.example%2Fgone", "no-slash"] {
        log.send(post(name).token(&tokens.owner));
    }
}

#[test]
fn changes() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    log.heading("The change log");
    let epoch = log.get("/X/changes").ok()["epoch"].clone();
    log.get_each(
        "/X/changes?",
        &[
            &format!("after=2&limit=1&epoch={}", epoch.as_str().unwrap()),
            "after=2&after=junk&limit=1&epoch=",
            "after=1&limit=2&expand=true",
            "after=9999",
            "epoch=other",
            "after=-1&limit=101&expand=maybe&epoch=other",
        ],
    );

    log.heading("History");
    let history = "/X/servers/com.example%2Fnotes/history";
    log.get(history);
    let cursor = log.get_cursor("/X/servers/com.example%2Fweather/history?limit=2");
    log.get(&format!(
        "/X/servers/com.example%2Fweather/history?limit=1&cursor={cursor}"
    ));
    log.get_each(
        history,
        &["?limit=0&cursor=junk", "?cursor=junk", "?version=9"],
    );
    log.get_each(
        "/X/servers/",
        &[
            "com.example%2Fgone/history",
            "no-slash/history?cursor=junk",
            "no-slash/history?limit=0",
        ],
    );

    log.heading("The export");
    log.get("/X/export");
    log.check("changes");
}
