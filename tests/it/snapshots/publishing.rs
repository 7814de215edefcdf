//! Writing entries: publishing, checking, editing, changing the status and moderating.

use super::{
    sample::{PUBLIC_URL, Sample, Tokens, notes},
    transcript::{Transcript, request},
};
use crate::support::{Value, entry, json, remote, with};

#[test]
fn publishing() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    publish_with_bad_tokens(&mut log, sample.tokens);
    publish_bad_bodies(&mut log, sample.tokens);
    check_documents(&mut log, sample.tokens);
    publish(&mut log, sample.tokens);
    edit(&mut log, sample.tokens);
    set_status(&mut log, sample.tokens);
    moderate(&mut log, sample.tokens);
    log.check("publishing");
}

fn new_entry(members: Value) -> Value {
    with(entry("com.example/new", "1.0.0"), members)
}

fn publish_with_bad_tokens(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Tokens, and which error wins");
    let post = || request("POST /v0.1/publish");
    let valid = new_entry(json!({}));

    log.send(post().json(&valid));
    log.send(post().header("authorization", "Basic abc").json(&valid));
    log.send(post().token("wrong").json(&valid));
    log.send(post().token(&tokens.reader).json(&valid));
    log.send(post().token(&tokens.stranger).json(&valid));

    log.send(post().body("text/plain", "{"));
    log.send(post().token("wrong").body("application/json", "{"));
    log.send(post().token(&tokens.stranger).body("application/json", "{"));
    log.send(
        post()
            .token(&tokens.stranger)
            .json(&new_entry(json!({"description": 5}))),
    );
    log.send(
        post()
            .token(&tokens.stranger)
            .json(&new_entry(json!({"version": "^1"}))),
    );
}

fn publish_bad_bodies(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Bodies that are no document");
    let post = || request("POST /v0.1/publish").token(&tokens.owner);

    log.send_bad_bodies(post);
    log.send(post().body("application/json", &"[".repeat(100)));
    log.send(post().body("application/json", "{} {}"));
    log.send(post().body("application/json", r#"{"name": "a", "name": "b"}"#));
    log.send_bad_bodies(|| request("POST /v0.1/validate"));
    log.send(request("POST /X/publish-check").body("text/plain", "{"));
}

fn doubtful_documents() -> Vec<Value> {
    let ranged = json!({"registryType": "npm", "identifier": "a b", "version": "^1", "transport": {"type": "stdio"}});
    let large =
        json!({"io.modelcontextprotocol.registry/publisher-provided": {"text": "<".repeat(700)}});
    vec![
        new_entry(json!({"name": "no-slash", "description": "", "extra": true, "remotes": {}})),
        new_entry(json!({"version": "latest", "websiteUrl": "ftp://example.com"})),
        new_entry(json!({"$schema": "https://example.com/other.json"})),
        new_entry(json!({"packages": [ranged]})),
        new_entry(json!({"_meta": large})),
        remote("com.example/new", "1", "http://{host}/mcp"),
        notes("1.1.0"),
        entry("com.example/Notes", "5"),
        entry("com.example/gone", "1"),
    ]
}

fn check_documents(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Documents with faults");
    for document in doubtful_documents() {
        log.send(request("POST /v0.1/validate").json(&document));
        for route in ["POST /X/publish-check", "POST /v0.1/publish"] {
            log.send(request(route).token(&tokens.owner).json(&document));
        }
    }
}

fn publish(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Publishing");
    let with_package = super::sample::weather("4.0.0");
    log.send(request("POST /v0/validate").json(&with_package));
    for route in ["POST /X/publish-check", "POST /v0/publish"] {
        log.send(request(route).token(&tokens.owner).json(&with_package));
    }

    let bearer = format!("bearer  {}", tokens.owner);
    let post = || request("POST /v0.1/publish").header("authorization", &bearer);
    let text = |version| entry("com.example/new", version).to_string();
    log.send(post().body("", &text("1.0.0")));
    log.send(post().body("Application/JSON; charset=utf-8", &text("0.9.0")));
    log.send(post().body("application/vnd.example+json", &text("1.1.0-rc.1")));
    log.send(post().json(&new_entry(
        json!({"version": "2", "title": null, "packages": []}),
    )));
}

fn edit(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Editing");
    let put = |path: &str| request(&format!("PUT /v0.1/servers/{path}"));
    let path = "com.example%2Fnew/versions/1.0.0";
    let edited = new_entry(json!({"title": "Edited"}));

    log.send(put(path).body("text/plain", "{"));
    log.send(put(path).token(&tokens.owner).json(&edited));
    log.send_bad_bodies(|| put(path).token(&tokens.admin));
    for members in [
        json!({"name": "com.example/other"}),
        json!({"version": "7"}),
        json!({"websiteUrl": "ftp://example.com"}),
        json!({"title": "Edited"}),
    ] {
        log.send(put(path).token(&tokens.admin).json(&new_entry(members)));
    }

    for other in [
        "com.example%2Fnew/versions/latest",
        "com.example%2Fnew/versions/%5E1",
        "com.example%2Fgone/versions/1",
        "no-slash/versions/1",
    ] {
        log.send(put(other).json(&edited));
        log.send(put(other).token(&tokens.stranger).json(&edited));
    }
    log.send(
        put("no-slash/versions/1")
            .token(&tokens.admin)
            .json(&json!([])),
    );
    let alias = request("PUT /v0/servers/com.example%2FNEW/versions/1.0.0");
    log.send(alias.token(&tokens.admin).json(&edited));
}

fn set_status(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Changing the status");
    let patch = |path: &str| request(&format!("PATCH /v0.1/servers/{path}/status"));
    let one = "com.example%2Fnew/versions/1.0.0";
    let deprecated = json!({"status": "deprecated", "statusMessage": "Old"});

    log.send(patch(one).body("text/plain", "{"));
    log.send(patch(one).token(&tokens.stranger).json(&deprecated));
    log.send_bad_bodies(|| patch(one).token(&tokens.owner));
    for body in [
        json!({"status": "gone", "extra": 1}),
        json!({"status": 1, "statusMessage": 2}),
        json!({"status": "deleted", "statusMessage": "z".repeat(501)}),
        json!({"status": "active", "statusMessage": ""}),
        json!({"status": "active", "statusMessage": null}),
        deprecated.clone(),
        deprecated.clone(),
    ] {
        log.send(patch(one).token(&tokens.owner).json(&body));
    }

    for other in [
        "com.example%2Fnew/versions/latest",
        "com.example%2Fnew/versions/%5E1",
        "com.example%2Fabsent",
        "no-slash",
    ] {
        log.send(patch(other).token(&tokens.stranger).json(&deprecated));
    }
    log.send(patch("no-slash").json(&deprecated));
    log.send(patch("no-slash").token(&tokens.owner).json(&json!({})));
    for _ in 0..2 {
        let all = request("PATCH /v0/servers/com.example%2Fgone/status");
        log.send(all.token(&tokens.owner).json(&json!({"status": "active"})));
    }
}

fn moderate(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Moderating");
    let post = || request("POST /X/moderation");
    log.send(post().body("text/plain", "{"));
    log.send(post().token(&tokens.owner).body("text/plain", "{"));
    log.send_bad_bodies(|| post().token(&tokens.admin));
    for act in [
        json!({"action": "burn", "target": "", "reason": "", "successor": "no-slash", "extra": 1}),
        json!({"action": "takedown", "target": "not a name"}),
        json!({"action": "erase", "target": "com.example/absent"}),
        json!({"action": "successor", "target": "com.example/gone"}),
        json!({"action": "successor", "target": "com.example/gone", "successor": "com.example/notes"}),
        json!({"action": "takedown", "target": "com.example/gone", "version": "^1", "reason": "Spam"}),
        json!({"action": "takedown", "target": "com.example/gone", "reason": "Spam"}),
        json!({"action": "block", "target": "org.other", "reason": "Spam"}),
    ] {
        log.send(post().token(&tokens.admin).json(&act));
    }

    let restore = request("PATCH /v0.1/servers/com.example%2Fgone/status");
    log.send(
        restore
            .token(&tokens.owner)
            .json(&json!({"status": "active"})),
    );
    let publish = request("POST /v0.1/publish").token(&tokens.stranger);
    log.send(publish.json(&entry("org.other/app", "1")));
    log.get("/v0.1/servers/com.example%2Fgone/versions/1?include_deleted=true");
    for action in ["restore", "erase"] {
        let act = json!({"action": action, "target": "com.example/gone", "reason": "Asked for"});
        log.send(post().token(&tokens.admin).json(&act));
    }
}
