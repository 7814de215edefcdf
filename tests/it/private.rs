//! `--private`: nothing without a token.

use crate::support::*;

const SECRET: &str = "com.example/qzsecretqz";

fn private_registry(flags: &str) -> Registry {
    let registry = Registry::start(&format!("--no-worker --private {flags}"));
    registry.publish(&with(
        remote(SECRET, "1", "https://qzhiddenqz.example/mcp"),
        json!({"description": "qzhiddenqz"}),
    ));
    registry
}

fn apply(registry: &Registry, access: &str) -> String {
    let spec = json!({"slug": "team", "title": "qzhiddenqz", "access": access, "servers": [{"name": SECRET}]});
    registry
        .send(
            &format!("PUT {X}/collections/team"),
            registry.admin(),
            &spec,
        )
        .ok()["path"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn no_route_gives_anything_away() {
    // It sends more writes than one address may send in a minute.
    let registry = private_registry("--rate-limit off");
    apply(&registry, "token");
    until("it is indexed", || {
        registry
            .send(&format!("GET {X}/search"), registry.admin(), &Value::Null)
            .json["total"]
            == 1
    });
    let (reader, mut shown_to_readers) = (registry.token("--read"), 0);
    let endpoints = [mcpdex_api::routes(), mcpdex_web::routes(json!({}))].concat();
    let mut open = Vec::new();
    for endpoint in &endpoints {
        let path = mcpdex_model::server::fill_template(endpoint.path(), |variable, _| {
            let values = [
                ("name", "com.example%2Fqzsecretqz"),
                ("namespace", "com.example"),
                ("short", "qzsecretqz"),
                ("slug", "team"),
                ("file", "site.css"),
            ];
            Some(
                values
                    .iter()
                    .find(|(name, _)| *name == variable)
                    .map_or("1", |(_, value)| value)
                    .into(),
            )
        });
        let route = format!("{} {path}", endpoint.method());
        // A reader goes first, so that whatever can be cached is.
        shown_to_readers += usize::from(
            registry
                .send(&route, &reader, &Value::Null)
                .text
                .contains("qzhiddenqz"),
        );
        for headers in [
            &[][..],
            &[("accept", "text/html")],
            &[
                ("authorization", "Bearer wrong"),
                ("cookie", "mcpdex_token=wrong"),
                ("if-none-match", "*"),
            ],
        ] {
            let answer = registry.raw(&route, headers, "");
            lacks(&answer.text, "qzhiddenqz");
            if answer.status != 401 && !answer.header("location").starts_with("/sign-in") {
                open.push(endpoint.path().replace("/v0.1", "").replace("/v0", ""));
            }
        }
    }
    open.retain(|path| !path.starts_with("/auth/"));
    open.sort();
    open.dedup();
    assert_eq!(
        open,
        ["/assets/{file}", "/health", "/livez", "/readyz", "/sign-in"]
    );
    assert!(
        shown_to_readers > 20 && endpoints.len() > 80,
        "{shown_to_readers} of {}",
        endpoints.len()
    );
    registry.get("/no/such/page").is(401, "");
}

#[test]
fn a_browser_signs_in_and_a_collection_can_be_opened() {
    let registry = private_registry("");
    let location = registry
        .raw(
            &format!("GET /servers/{SECRET}"),
            &[("accept", "text/html")],
            "",
        )
        .is(303, "")
        .header("location")
        .to_owned();
    registry
        .get(&location)
        .is(200, &format!("value=\"/servers/{SECRET}\""));
    registry
        .raw("POST /sign-in", &[], "token=wrong")
        .is(403, "unknown");
    let signed_in = registry.raw(
        "POST /sign-in",
        &[],
        format!("token={}&next=//elsewhere.example", registry.admin()),
    );
    assert_eq!(signed_in.header("location"), "/");
    has(signed_in.header("set-cookie"), "HttpOnly");
    let cookie = [(
        "cookie",
        signed_in.header("set-cookie").split(';').next().unwrap(),
    )];
    has(
        registry
            .raw(&format!("GET /servers/{SECRET}"), &cookie, "")
            .is(200, "qzhiddenqz")
            .header("cache-control"),
        "private",
    );
    registry
        .raw(
            "POST /v0.1/publish",
            &cookie,
            entry(SECRET, "2").to_string(),
        )
        .is(401, "");

    let list = |path: &str| registry.get(&format!("{path}/v0.1/servers"));
    list(&apply(&registry, "public")).is(200, SECRET);
    let link = apply(&registry, "link");
    list(&link).is(200, SECRET);
    registry.get(&link).is(200, "Use it as a registry");
    assert_eq!(list("/c/team").is(401, "").text, list("/c/none").text);
    list(&format!("{link}0")).is(401, "");
    apply(&registry, "token");
    assert_ne!(apply(&registry, "link"), link);
    list(&link).is(401, "");
}

#[test]
fn proving_some_domain_opens_only_its_own_names() {
    let (dns, owner) = (Dns::start(), Owner::new());
    let registry = private_registry(&format!("--dns {}", dns.address));
    dns.txt(
        "example.org",
        &[
            owner.run("keygen --domain example.org --json").json()["record"]
                .as_str()
                .unwrap(),
        ],
    );
    owner
        .run(&format!("login dns --registry {}", registry.url))
        .ok();
    owner.describe(&entry("org.example/own", "1"));
    owner.run("publish").ok();
    has(&owner.run("publish").ok(), "Already published");
    registry
        .get("/v0/servers/org.example%2Fown/versions/1?include_deleted=true")
        .is(401, "");
    let logins: Value = serde_json::from_slice(
        &std::fs::read(
            owner
                .home
                .path()
                .join(".config/mcpdex-publisher/logins.json"),
        )
        .unwrap(),
    )
    .unwrap();
    let token = logins["registries"][&registry.url]["token"]
        .as_str()
        .unwrap();
    registry
        .send("GET /v0.1/servers", token, &Value::Null)
        .is(401, "");
    registry
        .send(
            &format!("GET {}", versions_path(SECRET)),
            token,
            &Value::Null,
        )
        .is(403, "");
    assert_eq!(
        registry.set_status(token, SECRET, "1", "deleted").text,
        registry
            .set_status(token, "com.example/none", "1", "deleted")
            .text
    );
}
