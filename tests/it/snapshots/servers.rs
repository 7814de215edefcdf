//! Reading entries, and what all routes share.

use super::{
    sample::{PUBLIC_URL, Sample},
    transcript::{Transcript, request},
};

const WEATHER: &str = "/v0.1/servers/com.example%2Fweather/versions";

#[test]
fn servers() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    lists(&mut log);
    bad_parameters(&mut log);
    cursors(&mut log);
    versions(&mut log);
    log.check("servers");
}

fn lists(log: &mut Transcript) {
    log.heading("Lists");
    log.get("/v0/servers");
    log.get_each(
        "/v0.1/servers",
        &[
            "",
            "?unknown=1&limit=&search=&cursor=&version=&include_deleted=&updated_since=",
            "?include_deleted=true&limit=1",
            "?include_deleted=T&limit=1&limit=junk",
            "?include_deleted=1&include_deleted=0&limit=&limit=1",
            "?include_deleted=True&limit=%2B1",
            "?version=1",
            "?version=1&version=latest",
            "?version=%5E1",
            "?search=forecast&version=latest",
            "?q=forecast&version=latest",
            "?search=forecast&q=maps&version=latest",
            "?search=SLY",
            "?search=org.sample/sl",
            "?search=org.sample/absent",
            "?search=%FF",
            "?search=+&version=1",
            "?updated_since=2020-06-01T00:00:00Z&limit=1",
            "?updated_since=2020-06-01T02:00:00+02:00&limit=1",
            "?updated_since=2999-01-01T00:00:00Z",
        ],
    );
}

fn bad_parameters(log: &mut Transcript) {
    log.heading("Bad parameters");
    log.get_each(
        "/v0.1/servers?",
        &[
            "limit=0",
            "limit=-1",
            "limit=101",
            "limit=1.5",
            "limit=99999999999999999999",
            "include_deleted=maybe&limit=junk&cursor=junk&updated_since=junk",
            "updated_since=yesterday&cursor=junk",
            "updated_since=2020-01-01",
            "updated_since=2020-06-01T00:00:00Z&include_deleted=false",
            "search=%00",
            &format!("search={}", "z".repeat(1001)),
            &format!("q={}", "z".repeat(1001)),
        ],
    );
}

fn cursors(log: &mut Transcript) {
    log.heading("Cursors");
    let cursor = log.get_cursor("/v0.1/servers?limit=1&version=1.0.0");
    log.get(&format!("/v0.1/servers?cursor={cursor}"));
    log.get(&format!("/v0.1/servers?cursor={cursor}&search=maps"));
    log.get(&format!("/v0.1/servers?cursor={}", &cursor[1..]));
    log.get("/v0.1/servers?cursor=junk");

    let cursor = log.get_cursor("/v0.1/servers?limit=1&search=weather&version=latest");
    log.get(&format!("/v0.1/servers?cursor={cursor}"));

    let cursor = log.get_cursor("/X/servers/com.example%2Fweather/history?limit=1");
    log.get(&format!("/v0.1/servers?cursor={cursor}"));
}

fn versions(log: &mut Transcript) {
    log.heading("Versions");
    log.get_each(
        WEATHER,
        &[
            "",
            "?include_deleted=true",
            "?include_deleted=maybe",
            "?limit=junk",
            "/latest",
            "/2.0.0+build.1",
            "/2.0.0%2Bbuild.1",
            "/2.0.0%252Bbuild.1",
            "/3.0.0",
            "/3.0.0?include_deleted=true",
            "/3.0.0?include_deleted=maybe",
            "/9",
            "/LATEST",
            "/%5E1.0.0",
            "/%FF",
            &format!("/{}", "9".repeat(256)),
        ],
    );

    log.heading("Names");
    log.get("/v0/servers/org.sample%2Fsly/versions");
    log.get("/v0/servers/org.sample%2Fsly/versions/1");
    log.get_each(
        "/v0.1/servers/",
        &[
            "org.sample%2fsly/versions/latest",
            "org.sample%252Fsly/versions/latest",
            "ORG.sample%2FSly/versions/latest",
            "ORG.sample%2FSly/versions",
            "org.sample/sly/versions/latest",
            "org.sample%2Fsly",
            "com.example%2Fgone/versions",
            "com.example%2Fgone/versions/latest",
            "com.example%2Fgone/versions/latest?include_deleted=true",
            "com.example%2Fabsent/versions",
            "com.example%2Fabsent/versions?include_deleted=maybe",
            "no-slash/versions",
            "no-slash/versions/latest",
            "no-slash/versions/latest?include_deleted=maybe",
            "a%20b%2Fc%2Fd/versions/1",
            "%FF/versions",
            "a%2500b/versions",
        ],
    );
}

#[test]
fn http() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    status(&mut log);
    methods(&mut log);
    headers(&mut log);

    log.heading("Behind a path prefix");
    let prefixed = Sample::serve("--public-url https://corp.example/registry");
    log.talk_to(&prefixed.registry);
    log.get_each("/registry", &["/v0.1/ping", "/v0.1/ping/", "/robots.txt"]);
    log.get("/v0.1/ping");
    log.check("http");
}

fn status(log: &mut Transcript) {
    log.heading("Status");
    log.get_each("/v0.1", &["/health", "/ping", "/version"]);
    log.get_each("/v0", &["/health", "/ping", "/version"]);
    log.get_each("/", &["livez", "readyz"]);
    log.send_for_head(request("GET /openapi.yaml"));

    let metrics = log.send_for_head(request("GET /metrics")).text;
    for line in metrics.lines().filter(|line| line.starts_with('#')) {
        log.note(line);
    }
}

fn methods(log: &mut Transcript) {
    log.heading("Methods and unknown paths");
    for route in [
        "HEAD /v0.1/servers",
        "HEAD /v0.1/servers?limit=0",
        "HEAD /v0.1/publish",
        "HEAD /X/export",
        "HEAD /",
        "OPTIONS /v0.1/publish",
        "OPTIONS /nowhere",
        "POST /v0.1/servers",
        "GET /v0.1/publish",
        "GET /v0/auth/dns",
        "DELETE /v0.1/servers/com.example%2Fnotes/versions/1.0.0",
        "PUT /v0.1/servers/com.example%2Fnotes/status",
        "PUT /X/servers/com.example%2Fnotes/observations",
        "POST /X/collections/approved",
        "PUT /c/approved/v0.1/servers/com.example%2Fnotes/versions/1.0.0",
        "DELETE /mcp",
        "POST /search",
        "PUT /verify",
        "GET /sign-out",
        "GET /v0.1",
        "GET /v0.1/nowhere",
        "GET /v0/x/dev.mcpdex/search",
        "GET /.well-known/oauth-protected-resource",
        "POST /nowhere",
        "GET /v0.1/servers/?limit=1",
        "POST /v0.1/publish/",
        "GET //other.example/",
    ] {
        log.send(request(route));
    }
}

fn headers(log: &mut Transcript) {
    log.heading("Every header");
    for route in [
        "GET /v0.1/ping",
        "GET /v0.1/nowhere",
        "GET /X/export",
        "GET /",
        "GET /nowhere",
        "GET /servers/com.example/notes/badge.svg",
        "GET /assets/site.css",
    ] {
        log.send_for_all_headers(request(route));
    }
    let preflight = request("OPTIONS /mcp").header("access-control-request-headers", "mcp-name");
    log.send_for_all_headers(preflight);

    log.heading("Validators and compression");
    let answer = log.send_for_head(request("GET /v0.1/servers"));
    log.name(answer.header("etag"), "its etag");
    log.send(request("GET /v0.1/servers").header("if-none-match", answer.header("etag")));
    log.send_for_head(request("GET /v0.1/servers").header("if-none-match", "\"other\""));
    log.send_for_head(request("GET /v0.1/servers").header("accept-encoding", "gzip"));
    log.send(request("GET /v0.1/ping").header("accept-encoding", "gzip"));
    log.send(request("GET /v0.1/ping").token("wrong"));
}
