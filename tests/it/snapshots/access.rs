//! Logins, rate limits, and a private registry.

use super::{
    sample::{PUBLIC_URL, Sample, Tokens, domain_proof},
    transcript::{Transcript, request},
};
use crate::support::{Registry, entry, json, with};

const FORM: &str = "application/x-www-form-urlencoded";

#[test]
fn logins() {
    let github = "--github-client-id app --github-api-url https://example.com/github";
    let sample = Sample::serve(&format!("{PUBLIC_URL} --anonymous {github}"));
    let mut log = sample.transcript();

    domain_logins(&mut log);
    other_logins(&mut log);
    rate_limits(&mut log);
    log.check("logins");
}

fn domain_logins(log: &mut Transcript) {
    log.heading("By a domain");
    log.send_bad_bodies(|| request("POST /v0.1/auth/dns"));
    for members in [
        json!({}),
        json!({"domain": 5, "extra": true}),
        json!({"domain": "not a domain"}),
        json!({"domain": "mcp.example.com"}),
        json!({"timestamp": "yesterday"}),
        json!({"signed_timestamp": "not hex"}),
        json!({"signed_timestamp": "00".repeat(64)}),
        json!({"audience": "https://other.example"}),
    ] {
        log.send(request("POST /v0.1/auth/dns").json(&with(domain_proof(), members)));
    }
    log.send(request("POST /v0/auth/http").json(&domain_proof()));
}

fn other_logins(log: &mut Transcript) {
    log.heading("By other methods");
    log.get("/v0.1/health");
    for token in ["good", "bad", ""] {
        log.send(request("POST /v0.1/auth/github-at").json(&json!({"github_token": token})));
    }
    log.send(request("POST /v0.1/auth/github-at").json(&json!({})));
    log.send(request("POST /v0.1/auth/github-oidc").json(&json!({})));
    log.send(request("POST /v0.1/auth/github-oidc").json(&json!({"oidc_token": "junk"})));
    log.send(request("POST /v0.1/auth/oidc").body("text/plain", "{"));
    log.send(request("POST /v0.1/auth/none"));
    log.send(request("POST /v0/auth/none").body("text/plain", "{"));
    log.send(request("POST /v0.1/auth/token"));
}

fn rate_limits(log: &mut Transcript) {
    log.heading("Logins that are off, and the rate limit");
    let registry = Registry::start("--no-worker --logins token --writes-per-minute 1");
    log.talk_to(&registry);
    log.get("/v0.1/health");
    log.send(request("POST /v0.1/auth/dns"));
    log.send(request("POST /v0.1/auth/none"));
    log.send(request("POST /v0.1/validate"));
}

#[test]
fn private_registry() {
    let sample = Sample::serve(&format!("{PUBLIC_URL} --private"));
    let mut log = sample.transcript();

    visitor(&mut log);
    token_holders(&mut log, sample.tokens);
    browser(&mut log, sample.tokens);

    log.heading("A collection's link");
    let link = sample.partners_path();
    log.get_each(&link, &["", "/v0.1/servers?version=1.0.0", "/kiro.json"]);
    log.get(&format!("{link}0/servers"));
    log.send_for_head(request(&format!("GET {link}/openapi.yaml")));
    log.send_for_head(request("GET /c/partners/servers").token(&sample.tokens.reader));
    log.check("private");
}

fn visitor(log: &mut Transcript) {
    log.heading("Without a token");
    for route in [
        "GET /v0.1/health",
        "GET /v0/health",
        "GET /livez",
        "HEAD /readyz",
        "POST /livez",
        "OPTIONS /v0.1/servers",
        "GET /v0.1/ping",
        "GET /v0.1/version",
        "GET /metrics",
        "GET /openapi.yaml",
        "GET /v0.1/servers?limit=junk",
        "GET /v0/servers/com.example%2Fnotes/versions",
        "GET /v0.1/servers/no-slash/versions/1?include_deleted=maybe",
        "POST /v0.1/publish",
        "POST /v0.1/validate",
        "POST /v0.1/auth/dns",
        "POST /v0.1/auth/none",
        "POST /X/publish-check",
        "GET /X/search",
        "GET /X/changes",
        "GET /X/export",
        "GET /X/collections",
        "GET /X/servers/com.example%2Fnotes/observations",
        "POST /X/servers/com.example%2Fnotes/observations",
        "POST /X/servers/com.example%2Fnotes/crawl",
        "POST /mcp",
        "GET /mcp/server-card",
        "GET /",
        "GET /nowhere",
        "GET /feed.atom",
        "GET /robots.txt",
        "GET /servers/com.example/notes/badge.svg",
        "GET /c/approved",
        "GET /c/approved/v0.1/servers?limit=junk",
        "GET /c/partners/servers",
        "GET /c/absent/managed-settings.json",
        "GET /c/approved/openapi.yaml",
    ] {
        log.send(request(route));
    }
    log.send_for_head(request("GET /assets/site.css"));
}

fn token_holders(log: &mut Transcript, tokens: &Tokens) {
    log.heading("With a token");
    for token in [&tokens.reader, &tokens.stranger, &tokens.owner, "wrong"] {
        for route in [
            "GET /v0.1/servers?version=9",
            "GET /v0.1/servers/com.example%2Fgone/versions?include_deleted=true",
            "GET /v0.1/servers/org.sample%2Fsly/versions/1",
            "GET /v0.1/servers/no-slash/versions",
            "GET /X/servers/com.example%2Fgone/history",
            "GET /c/absent/servers",
            "GET /X/collections",
        ] {
            log.send(request(route).token(token));
        }
    }

    let publish = request("POST /v0.1/publish").token(&tokens.owner);
    log.send(publish.json(&entry("com.example/new", "1")));
    let patch = request("PATCH /v0.1/servers/org.sample%2Fabsent/status").token(&tokens.owner);
    log.send(patch.json(&json!({"status": "deleted"})));
}

fn browser(log: &mut Transcript, tokens: &Tokens) {
    log.heading("In a browser");
    log.send(request("GET /search?q=a+b").header("accept", "text/html"));
    log.get("/sign-in?next=/search");
    for form in [
        format!("token={}&next=/search", tokens.reader),
        format!("token={}&next=//other.example", tokens.reader),
        format!("token={}", tokens.owner),
        String::new(),
    ] {
        log.send(request("POST /sign-in").body(FORM, &form));
    }

    let cookie = format!("theme=dark; mcpdex_token={}", tokens.admin);
    for route in ["GET /v0.1/ping", "GET /X/collections", "POST /sign-out"] {
        log.send(request(route).header("cookie", &cookie));
    }
}
