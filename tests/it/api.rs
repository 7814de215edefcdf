//! The official registry's contract, and where we differ from it on purpose.

use crate::support::*;

const NAME: &str = "com.example/weather";
const PATH: &str = "/v0.1/servers/com.example%2Fweather";
const PROVIDED: &str = "io.modelcontextprotocol.registry/publisher-provided";

on_both!(
    listing,
    searching_a_list,
    which_version_is_latest,
    changing_status,
    publishing,
    editing,
    publishing_at_once,
    following_the_log
);

#[test]
fn http_conventions() {
    let registry = Registry::start("--no-worker");
    registry.publish(&with(
        entry(NAME, "1.0.0+a"),
        json!({"_meta": {PROVIDED: {"padding": "x".repeat(2000)}}}),
    ));
    for prefix in ["/v0", "/v0.1"] {
        assert_eq!(
            registry.get(&format!("{prefix}/ping")).ok(),
            json!({"pong": true})
        );
        assert_eq!(
            registry.get(&format!("{prefix}/health")).ok()["status"],
            "ok"
        );
        assert!(
            ["version", "git_commit", "build_time"]
                .iter()
                .all(|key| registry.get(&format!("{prefix}/version")).ok()[key].is_string())
        );
        for path in [
            "com.example%2Fweather/versions/1.0.0+a",
            "com.example%252Fweather/versions/1.0.0%2Ba",
            "COM.example%2Fweather/versions/latest",
        ] {
            assert_eq!(
                registry.get(&format!("{prefix}/servers/{path}")).ok()["server"]["name"],
                NAME
            );
        }
    }
    registry
        .send(
            "GET /v0.1/servers?source=cli&search=",
            "expired",
            &Value::Null,
        )
        .is(200, NAME);
    for path in [
        "/v0.1/servers/com.example/weather/versions",
        PATH,
        "/v0/nothing",
    ] {
        assert_eq!(
            registry.get(path).is(404, "").header("content-type"),
            "application/problem+json"
        );
    }
    assert_eq!(
        registry.get(&format!("{PATH}/versions/9")).json,
        json!({"title": "Not Found", "status": 404, "detail": "Server not found"})
    );
    assert_eq!(
        registry
            .raw(&format!("DELETE {PATH}/versions/1.0.0+a"), &[], "")
            .is(405, "")
            .header("allow"),
        "GET, HEAD, PUT, OPTIONS"
    );
    assert_eq!(
        registry.raw("HEAD /v0.1/servers", &[], "").is(200, "").text,
        ""
    );
    assert_eq!(
        registry
            .get("/v0.1/servers/?limit=1")
            .is(308, "")
            .header("location"),
        "/v0.1/servers?limit=1"
    );
    assert_eq!(
        registry
            .get("//elsewhere.example/")
            .is(308, "")
            .header("location"),
        "/elsewhere.example"
    );
    assert_eq!(
        registry
            .get("/v0.1/servers?search=%00")
            .is(400, "NUL")
            .header("content-type"),
        "application/json"
    );
    registry.get("/v0.1/servers/a%2500/versions").is(404, "");

    let preflight = registry.raw(
        "OPTIONS /v0.1/servers",
        &[("access-control-request-headers", "x-own")],
        "",
    );
    assert_eq!(
        (preflight.status, preflight.header("access-control-max-age")),
        (204, "86400")
    );
    assert_eq!(
        preflight.header("access-control-allow-headers"),
        "Authorization, Content-Type, x-own"
    );
    has(preflight.header("access-control-allow-methods"), "PATCH");
    assert_eq!(
        registry
            .get("/v0/nothing")
            .header("access-control-allow-origin"),
        "*"
    );

    let etag = registry.get("/v0.1/servers").header("etag").to_owned();
    registry
        .raw("GET /v0.1/servers", &[("if-none-match", &etag)], "")
        .is(304, "");
    assert_eq!(
        registry
            .raw("GET /v0.1/servers", &[("accept-encoding", "br, gzip")], "")
            .header("content-encoding"),
        "gzip"
    );
    assert_eq!(
        registry
            .raw("GET /v0.1/servers", &[("accept-encoding", "gzip;q=0")], "")
            .header("content-encoding"),
        ""
    );
    registry.publish(&entry(NAME, "2.0.0"));
    registry
        .raw("GET /v0.1/servers", &[("if-none-match", &etag)], "")
        .is(200, "2.0.0");
    registry
        .get("/metrics")
        .is(200, "mcp_registry_http_requests_total{method=\"GET\",path=\"/v0.1/servers\",status_code=\"304\"} 1");
}

#[test]
fn the_shape_check_and_validate() {
    let registry = Registry::start("--no-worker");
    let errors = &registry
        .get("/v0.1/servers?limit=101&include_deleted=maybe")
        .is(422, "validation failed")
        .json["errors"]
        .clone();
    assert_eq!(
        each(errors, "/location"),
        ["query.limit", "query.include_deleted"]
    );
    for (query, status) in [
        ("limit=0", 422),
        ("limit=x", 422),
        ("include_deleted=T", 200),
        ("include_deleted=0", 200),
        ("limit=", 200),
    ] {
        registry
            .get(&format!("/v0.1/servers?{query}"))
            .is(status, "");
    }
    let validate = |media_type: &str, body: &str| {
        registry.raw(
            "POST /v0/validate",
            &[("content-type", media_type)][..usize::from(!media_type.is_empty())],
            body.to_owned(),
        )
    };
    let good = entry(NAME, "1.0.0-next.1").to_string();
    validate("application/json", "").is(400, "body is required");
    validate("application/json", "{").is(400, "not usable JSON");
    validate("text/plain", &good).is(415, "application/json");
    for media_type in ["", "application/ld+json", "application/json; charset=utf-8"] {
        assert_eq!(
            validate(media_type, &good).ok(),
            json!({"valid": true, "issues": []})
        );
    }
    let misshapen = with(
        entry(NAME, "^1.0.0"),
        json!({"description": "é".repeat(101), "status": "active", "packages": [{"identifier": "x", "transport": {"type": "stdio"}}], "_meta": {"own": 1}}),
    );
    let errors = &validate("", &misshapen.to_string())
        .is(422, "unexpected property")
        .json["errors"]
        .clone();
    assert_eq!(
        each(errors, "/location"),
        [
            "body.description",
            "body.packages[0].registryType",
            "body._meta.own",
            "body.status",
            "body.version"
        ]
    );
    let unsound = with(
        entry(NAME, "latest"),
        json!({"websiteUrl": "http://example.com", "Title": "é".repeat(100), "icons": null}),
    );
    let verdict = validate("", &unsound.to_string()).ok();
    assert_eq!(
        (&verdict["valid"], each(&verdict["issues"], "/reference")),
        (
            &json!(false),
            vec![
                "reserved-version-string".into(),
                "website-url-invalid-scheme".into()
            ]
        )
    );
    assert_eq!(
        each(
            &registry
                .try_publish(registry.admin(), &unsound)
                .is(422, "")
                .json["errors"],
            "/location"
        ),
        ["body.version", "body.websiteUrl"]
    );
    let old = with(
        entry(NAME, "1"),
        json!({"$schema": mcpdex_model::server::SCHEMA_URL.replace("12-11", "10-17"), "repository": {"url": "https://code.example/a/b", "source": "forgejo"}}),
    );
    let verdict = validate("", &old.to_string()).ok();
    assert_eq!(
        (&verdict["valid"], each(&verdict["issues"], "/severity")),
        (&json!(true), vec!["warning".into()])
    );
}

fn listing(db: Db) {
    let registry = db.serve("--no-worker");
    for (name, version) in [
        ("com.b/x", "1.9.0"),
        ("com.b/x", "1.10.0"),
        ("com.a/a_b", "1"),
        ("com.Z/zz", "1"),
        ("com.a/a-b", "a+b&c#d"),
        ("com.a/aB", "1"),
    ]
    .map(|(name, version)| (name.replace(".", ".x").replace("/x", "/xx"), version))
    {
        registry.publish(&entry(&name, version));
    }
    let rows = |query: &str| registry.rows("/v0.1/servers", query).join(" ");
    assert_eq!(
        rows(""),
        "com.xZ/zz@1 com.xa/a-b@a+b&c#d com.xa/aB@1 com.xa/a_b@1 com.xb/xx@1.10.0 com.xb/xx@1.9.0"
    );
    assert_eq!(
        rows("version=latest"),
        "com.xZ/zz@1 com.xa/a-b@a+b&c#d com.xa/aB@1 com.xa/a_b@1 com.xb/xx@1.10.0"
    );
    assert_eq!(rows("version=1.9.0"), "com.xb/xx@1.9.0");
    assert_eq!(
        registry.get("/v0.1/servers?limit=6").ok()["metadata"],
        json!({"count": 6})
    );
    registry
        .get("/v0.1/servers?cursor=com.xa/aB:1")
        .is(400, "cursor is damaged");

    let mark = mcpdex_model::Timestamp::now();
    registry
        .set_status(registry.admin(), "com.xb/xx", "1.10.0", "deleted")
        .ok();
    db.import(&[
        json!({"server": entry("org.old/one", "1"), "_meta": {OFFICIAL: {"publishedAt": "2025-01-01T00:00:00Z"}}}),
    ]);
    until("the import shows", || {
        rows(&format!("updated_since={mark}")) == "com.xb/xx@1.10.0 com.xb/xx@1.9.0 org.old/one@1"
    });
    assert_eq!(
        registry
            .rows("/v0.1/servers", "updated_since=2020-01-01T00:00:00+02:00")
            .len(),
        7
    );
    assert_eq!(
        (
            registry.rows("/v0/servers", "").len(),
            registry.rows("/v0/servers", "include_deleted=true").len()
        ),
        (6, 7)
    );
    registry
        .get("/v0.1/servers?updated_since=2026-01-01")
        .is(400, "RFC3339");
    registry
        .get(&format!(
            "/v0.1/servers?updated_since={mark}&include_deleted=false"
        ))
        .is(400, "include_deleted");
}

fn searching_a_list(db: Db) {
    let registry = db.serve("--no-worker");
    for (name, description) in [
        ("com.example/rainfall", "Measures water"),
        ("org.other/sky", "Rain and rain radar"),
        ("org.other/brains", "Thinks"),
        ("org.other/un_related", "Else"),
    ] {
        for version in ["1.0.0", "2.0.0"] {
            registry.publish(&with(
                entry(name, version),
                json!({"description": description}),
            ));
        }
    }
    registry.finds("else", "org.other/un_related");
    let rows = |query: &str| registry.rows("/v0.1/servers", query).join(" ");
    assert_eq!(
        rows("search=RAIN&version=latest"),
        "org.other/sky@2.0.0 com.example/rainfall@2.0.0 org.other/brains@2.0.0"
    );
    assert_eq!(rows("q=rain").matches('@').count(), 6);
    assert!(
        rows("search=org.other/brains")
            .starts_with("org.other/brains@1.0.0 org.other/brains@2.0.0")
    );
    assert_eq!(
        (rows("search=%25"), rows("search=_&version=latest")),
        (String::new(), "org.other/un_related@2.0.0".into())
    );
    assert_eq!(
        each(&registry.walk("/v0.1/servers", 1, "search=rain"), "/server"),
        each(
            &registry.walk("/v0.1/servers", 100, "search=rain"),
            "/server"
        )
    );
    assert_eq!(rows("search=org.nobody/sky"), "");
    assert_eq!(
        rows("search=allorg") + &rows("search=kyorg") + &rows("search=nsorg"),
        "",
        "no match spans two names"
    );
    registry.publish(&entry("org.other/Drainage", "1.0.0"));
    assert_eq!(
        rows("search=aINAG"),
        "org.other/Drainage@1.0.0",
        "a name is found before the index has it"
    );
    registry.finds("drainage", "org.other/Drainage");
    assert_eq!(rows("search=aINAG"), "org.other/Drainage@1.0.0");
    db.run("moderate takedown org.other/Drainage --reason spam")
        .ok();
    until("it is gone", || rows("search=ainag").is_empty());
    assert_eq!(
        rows("search=ainag&include_deleted=true"),
        "org.other/Drainage@1.0.0"
    );
    let cursor =
        registry.get("/v0.1/servers?search=rain&limit=1").ok()["metadata"]["nextCursor"].clone();
    registry
        .get(&format!(
            "/v0.1/servers?search=sky&cursor={}",
            cursor.as_str().unwrap()
        ))
        .is(400, "another search");
}

fn which_version_is_latest(db: Db) {
    let registry = db.serve("--no-worker");
    let latest = || {
        registry
            .get(&format!("{PATH}/versions/latest?include_deleted=true"))
            .ok()["server"]["version"]
            .clone()
    };
    for (published, expected) in [
        ("2025.01.15", "2025.01.15"),
        ("1.2", "1.2"),
        ("1.9.0", "1.9.0"),
        ("9.9", "1.9.0"),
        ("v1.9.0", "1.9.0"),
        ("2.0.0-rc.1", "2.0.0-rc.1"),
    ] {
        registry.publish(&entry(NAME, published));
        assert_eq!(latest(), expected);
    }
    let all = registry.get(&format!("{PATH}/versions")).ok()["servers"].clone();
    assert_eq!(
        each(&all, "/server/version"),
        ["2.0.0-rc.1", "v1.9.0", "9.9", "1.9.0", "1.2", "2025.01.15"]
    );
    assert_eq!(
        all[3]["_meta"][OFFICIAL]["updatedAt"],
        all[0]["_meta"][OFFICIAL]["publishedAt"]
    );
    registry
        .set_status(registry.admin(), NAME, "2.0.0-rc.1", "deprecated")
        .ok();
    assert_eq!(latest(), "2.0.0-rc.1");
    registry
        .set_status(registry.admin(), NAME, "2.0.0-rc.1", "deleted")
        .ok();
    assert_eq!(latest(), "1.9.0");
    registry
        .send(
            &format!("PATCH {PATH}/status"),
            registry.admin(),
            &json!({"status": "deleted"}),
        )
        .ok();
    registry.get(&format!("{PATH}/versions/latest")).is(404, "");
    registry.get(&format!("{PATH}/versions")).is(404, "");
    assert_eq!(latest(), "2.0.0-rc.1");
    registry
        .try_publish(registry.admin(), &entry(NAME, "1.2"))
        .is(400, "cannot publish duplicate version");
    registry.publish(&entry(NAME, "0.1.0"));
    assert_eq!(latest(), "0.1.0");
}

fn changing_status(db: Db) {
    let registry = db.serve("--no-worker");
    let (owner, stranger) = (
        registry.token("--namespace com.example"),
        registry.token("--namespace org.other"),
    );
    let first = registry.try_publish(&owner, &entry(NAME, "1.0.0")).ok()["_meta"][OFFICIAL].clone();
    registry.try_publish(&owner, &entry(NAME, "2.0.0")).ok();
    let patch = |token: &str, path: &str, body: Value| {
        registry.send(&format!("PATCH {PATH}{path}/status"), token, &body)
    };
    let one = |token: &str, body: Value| patch(token, "/versions/1.0.0", body);
    one("", json!({"status": "gone"})).is(401, "Bearer");
    one(&owner, json!({"status": "gone"})).is(422, "body.status");
    one(
        &owner,
        json!({"status": "deleted", "statusMessage": "x".repeat(501)}),
    )
    .is(422, "body.statusMessage");
    patch(&stranger, "/versions/latest", json!({"status": "deleted"})).is(404, "");
    one(&stranger, json!({"status": "deleted"})).is(403, "org.other/*");
    one(&owner, json!({"status": "active", "statusMessage": ""})).is(400, "statusMessage");
    one(&owner, json!({"status": "active"})).is(400, "No changes");

    let official = |body: Value| one(&owner, body).ok()["_meta"][OFFICIAL].clone();
    let (deprecated, reworded) = (
        official(json!({"status": "deprecated", "statusMessage": "Old"})),
        official(json!({"status": "deprecated", "statusMessage": "Older"})),
    );
    assert_eq!(first["statusChangedAt"], first["publishedAt"]);
    assert_ne!(deprecated["statusChangedAt"], first["statusChangedAt"]);
    assert_eq!(
        (&reworded["statusChangedAt"], &reworded["statusMessage"]),
        (&deprecated["statusChangedAt"], &json!("Older"))
    );
    let cleared = official(json!({"status": "deprecated"}));
    assert!(
        cleared.get("statusMessage").is_none() && cleared["updatedAt"] != reworded["updatedAt"]
    );
    let all = patch(&owner, "", json!({"status": "deprecated"})).ok();
    assert_eq!(
        (&all["updatedCount"], &all["servers"][1]["_meta"][OFFICIAL]),
        (&json!(2), &cleared)
    );
    patch(&owner, "", json!({"status": "deprecated"})).is(400, "No changes");

    one(&owner, json!({"status": "deleted"})).ok();
    one(&owner, json!({"status": "active"})).ok();
    one(registry.admin(), json!({"status": "deleted"})).ok();
    one(&owner, json!({"status": "active"})).is(403, "only an administrator");
    one(registry.admin(), json!({"status": "active"})).ok();
}

fn publishing(db: Db) {
    let registry = db.serve("--no-worker --max-versions 3 --new-names-per-day 2");
    let token = registry.token("--namespace COM.example/*");
    assert_eq!(
        registry
            .try_publish("", &json!({}))
            .is(401, "")
            .header("www-authenticate"),
        "Bearer realm=\"mcpdex\""
    );
    registry
        .try_publish("wrong", &json!({}))
        .is(401, "Invalid or expired Registry JWT token");
    registry
        .try_publish(&token, &entry("org.other/name", "latest"))
        .is(403, "org.other/name");
    registry
        .try_publish(&registry.token("--read"), &entry(NAME, "1"))
        .is(403, "publish: nothing");
    registry
        .try_publish(
            &token,
            &with(
                entry(NAME, "1"),
                json!({"_meta": {PROVIDED: {"a": "<".repeat(700)}}}),
            ),
        )
        .is(400, "exceeds 4KB");

    let untidy = json!({"version": "1", "remotes": [{"url": "https://shared.example/mcp", "type": "sse", "headers": []}], "Name": NAME, "title": null, "description": "d", "$schema": mcpdex_model::server::SCHEMA_URL});
    assert_eq!(
        registry
            .send(&format!("POST {X}/publish-check"), &token, &untidy)
            .ok()["valid"],
        true
    );
    registry.get(&format!("{PATH}/versions")).is(404, "");
    let stored = registry
        .raw(
            "POST /v0/publish",
            &[("authorization", &format!("bEARER {token}"))],
            untidy.to_string(),
        )
        .ok()["server"]
        .to_string();
    has(
        &stored,
        r#""name":"com.example/weather","description":"d","version":"1","remotes":[{"type":"sse","url":"https://shared.example/mcp"}]}"#,
    );
    let duplicate = json!({"title": "Bad Request", "status": 400, "detail": "Failed to publish server", "errors": [{"message": "invalid version: cannot publish duplicate version"}]});
    assert_eq!(registry.try_publish(&token, &untidy).json, duplicate);
    assert_eq!(
        registry
            .send(&format!("POST {X}/publish-check"), &token, &untidy)
            .json,
        duplicate
    );
    registry
        .try_publish(&token, &entry("com.example/Weather", "2"))
        .is(400, "already registered as com.example/weather");
    registry
        .try_publish(
            &token,
            &remote("com.example/second", "1", "https://shared.example/mcp"),
        )
        .ok();
    assert!(
        !registry
            .try_publish(&token, &entry("com.example/third", "1"))
            .is(429, "new names")
            .header("retry-after")
            .is_empty()
    );
    for (version, status) in [("2", 200), ("3", 200), ("4", 400)] {
        registry
            .try_publish(&token, &entry(NAME, version))
            .is(status, "");
    }

    let listed = db.run("token list --json").json()["tokens"].clone();
    lacks(&listed.to_string(), &token);
    db.run(&format!(
        "token revoke {}",
        listed[0]["id"].as_str().unwrap()
    ))
    .ok();
    registry
        .try_publish(&token, &entry("com.example/second", "2"))
        .is(401, "revoked");
    registry
        .send("POST /v0/auth/none", "", &Value::Null)
        .is(404, "--anonymous");
    registry
        .send("POST /v0/auth/oidc", "", &json!({"oidc_token": "x"}))
        .is(404, "--oidc-issuer");
}

fn editing(db: Db) {
    let registry = db.serve("--no-worker --anonymous");
    let before = registry.publish(&entry(NAME, "1.0.0"))["_meta"][OFFICIAL].clone();
    let put = |token: &str, version: &str, body: Value| {
        registry.send(&format!("PUT {PATH}/versions/{version}"), token, &body)
    };
    let (admin, edited) = (
        registry.admin(),
        with(entry(NAME, "1.0.0"), json!({"title": "Edited"})),
    );
    put("", "1.0.0", edited.clone()).is(401, "");
    put(admin, "latest", edited.clone()).is(404, "");
    put(
        &registry.token("--namespace com.example"),
        "1.0.0",
        edited.clone(),
    )
    .is(403, "permission to edit");
    put(admin, "1.0.0", entry("com.example/other", "1.0.0")).is(400, "rename");
    put(admin, "1.0.0", entry(NAME, "2.0.0")).is(400, "must match");
    put(admin, "1.0.0", with(edited.clone(), json!({"title": " "}))).is(422, "body.title");
    put(
        admin,
        "1.0.0",
        with(
            edited.clone(),
            json!({"packages": [{"registryType": "gem", "identifier": "x", "transport": {"type": "stdio"}}]}),
        ),
    )
    .is(400, "Failed to edit server");
    let after = put(admin, "1.0.0", edited.clone()).ok();
    assert_eq!(after["server"]["title"], "Edited");
    assert_ne!(after["_meta"][OFFICIAL], before);
    assert_eq!(
        with(
            after["_meta"][OFFICIAL].clone(),
            json!({"updatedAt": before["updatedAt"]})
        ),
        before
    );
    registry.set_status(admin, NAME, "1.0.0", "deleted").ok();
    put(admin, "1.0.0", edited).is(404, "");

    let login = registry.raw("POST /v0/auth/none", &[], "").ok();
    assert!((3500..=3600).contains(
        &(login["expires_at"].as_i64().unwrap() - mcpdex_model::Timestamp::now().seconds())
    ));
    let (token, own) = (
        login["registry_token"].as_str().unwrap(),
        entry("io.modelcontextprotocol.anonymous/own", "1"),
    );
    registry.try_publish(token, &own).ok();
    registry
        .send(
            "PUT /v0/servers/io.modelcontextprotocol.anonymous%2Fown/versions/1",
            token,
            &own,
        )
        .ok();
}

fn publishing_at_once(db: Db) {
    let registries = [db.serve("--no-worker"), db.serve("--no-worker")];
    let token = registries[0].admin();
    let race = |name: &str, version: fn(usize) -> String| {
        let start = std::sync::Barrier::new(20);
        let publish = |at: usize| {
            start.wait();
            registries[at % 2]
                .try_publish(token, &entry(name, &version(at)))
                .status
        };
        let threads = std::thread::scope(|scope| {
            (0..20)
                .map(|at| scope.spawn(move || publish(at)))
                .collect::<Vec<_>>()
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .collect::<Vec<_>>()
        });
        [200, 400].map(|status| threads.iter().filter(|got| **got == status).count())
    };
    assert_eq!(race("com.example/same", |_| "1.0.0".into()), [1, 19]);
    assert_eq!(race(NAME, |at| format!("1.{at}.0")), [20, 0]);
    assert_eq!(
        registries[1].rows("/v0.1/servers", "version=latest"),
        ["com.example/same@1.0.0", "com.example/weather@1.19.0"]
    );
    // How often the latest version changed, and so logged `refreshed`, depends on who won the race.
    let log = registries[0].changes();
    let mut kinds = each(&log, "/kind");
    let numbers: Vec<_> = (1..=kinds.len()).map(|seq| seq.to_string()).collect();
    assert_eq!(each(&log, "/seq"), numbers);
    kinds.retain(|kind| kind != "refreshed");
    assert_eq!(kinds, ["published"; 21]);
    let cursor = registries[0].get("/v0.1/servers?limit=20").ok()["metadata"]["nextCursor"].clone();
    registries[1]
        .get(&format!(
            "/v0.1/servers?cursor={}",
            cursor.as_str().unwrap()
        ))
        .is(200, "\"count\":1");
    registries[1].finds("same", "com.example/same");
}

fn following_the_log(db: Db) {
    let (registry, server) = (db.serve(""), Mcp::new(&[tool("first", "One")]));
    registry.publish(&remote(NAME, "1.0.0", &server.url));
    registry.observed(NAME);
    let export = registry.get(&format!("{X}/export"));
    let lines: Vec<Value> = export
        .text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        (
            lines.len(),
            &lines[1]["_meta"]["dev.mcpdex/observations"][0]["tools"][0]["name"]
        ),
        (2, &json!("first"))
    );
    has(
        &db.another().run_with_file("import FILE", &export.text).ok(),
        "1 added",
    );

    server.offer(&[tool("second", "Two")]);
    registry.recrawl(NAME);
    let position = format!(
        "after={}&epoch={}",
        lines[0]["seq"],
        export.header("mcpdex-epoch")
    );
    let page = registry
        .get(&format!("{X}/changes?{position}&expand=true"))
        .ok();
    assert_eq!(each(&page["changes"], "/kind"), ["changed"]);
    assert_eq!(
        page["changes"][0]["entry"]["_meta"]["dev.mcpdex/observations"][0]["tools"][0]["name"],
        "second"
    );
    assert_eq!(
        registry
            .get(&format!("{X}/changes?after={}", page["next"]))
            .ok()["changes"],
        json!([])
    );
    db.run("renew-epoch").ok();
    registry
        .get(&format!("{X}/changes?{position}"))
        .is(410, "start again");
}

#[test]
fn the_openapi_document_is_the_snapshot() {
    let registry = Registry::start("--no-worker --public-url https://registry.example");
    let (document, path) = (
        registry.get("/openapi.json").ok(),
        concat!(env!("CARGO_MANIFEST_DIR"), "/api/openapi.json"),
    );
    if std::env::var_os("MCPDEX_UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(path, format!("{document:#}\n")).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == format!("{document:#}\n"),
        "the API changed; review it with MCPDEX_UPDATE_SNAPSHOTS=1"
    );
    assert_eq!(
        serde_norway::from_str::<Value>(&registry.get("/openapi.yaml").text).unwrap(),
        document
    );
    assert_eq!(document["info"]["version"], "1.0.0");
    has(
        document["info"]["description"].as_str().unwrap(),
        "https://github.com/modelcontextprotocol/registry",
    );
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(
            document
                .pointer(reference.split('"').next().unwrap())
                .is_some(),
            "{reference:.60}"
        );
    }
    registry.publish(&remote(NAME, "1", "https://weather.example/mcp"));
    let report = json!({"outcome": "ok", "era": "legacy", "auth": {"kind": "api_key"}, "tools": [tool("a b", "")]});
    let about = format!("{X}/servers/{{name}}");
    registry
        .send(
            &format!(
                "POST {}/observations",
                about.replace("{name}", "com.example%2Fweather")
            ),
            registry.admin(),
            &report,
        )
        .ok();
    for path in [
        "/v0.1/servers".to_owned(),
        format!("{X}/changes"),
        format!("{about}/observations"),
        format!("{about}/install"),
    ] {
        let schema = &document["paths"][&path]["get"]["responses"]["200"]["content"]["application/json"]
            ["schema"];
        let validator = jsonschema::validator_for(&with(
            schema.clone(),
            json!({"components": document["components"]}),
        ))
        .unwrap();
        validator
            .validate(
                &registry
                    .get(&path.replace("{name}", "com.example%2Fweather"))
                    .ok(),
            )
            .unwrap();
    }
    let leaky = remote(NAME, "2", "https://user:sesame@weather.example/mcp");
    registry
        .try_publish(registry.admin(), &leaky)
        .is(422, "holds a password");
    registry
        .get("/docs")
        .is(200, "/v0.1/servers/{name}/versions");
}
