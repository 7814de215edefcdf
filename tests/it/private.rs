//! `--private`: nothing without a token.

use std::{collections::BTreeSet, fs};

use mcpdex_model::server::fill_template;

use crate::support::*;

const NAME: &str = "com.example/qzsecretqz";
/// It is in the entry and in the collection. No request has it, so no answer can echo it.
const SECRET_TEXT: &str = "qzhiddenqz";

/// The headers of a program and of a browser that have no token, and of a caller with a wrong one.
const STRANGERS: [&[(&str, &str)]; 3] = [
    &[],
    &[("accept", "text/html")],
    &[
        ("authorization", "Bearer wrong"),
        ("cookie", "mcpdex_token=wrong"),
        ("if-none-match", "*"),
    ],
];

/// A private registry with one entry.
fn private_registry(flags: &str) -> Registry {
    let registry = Registry::start(&format!("--no-worker --private {flags}"));
    let server = remote(NAME, "1", &format!("https://{SECRET_TEXT}.example/mcp"));
    registry.publish(&with(server, json!({"description": SECRET_TEXT})));
    registry
}

/// Creates or changes the collection `team`, and returns its path.
fn apply_collection(registry: &Registry, access: &str) -> String {
    let spec = json!({
        "slug": "team",
        "title": SECRET_TEXT,
        "access": access,
        "servers": [{"name": NAME}],
    });
    let route = format!("PUT {X}/collections/team");
    let applied = registry.send(&route, registry.admin(), &spec).ok();
    applied["path"].as_str().unwrap().to_owned()
}

#[test]
fn no_route_gives_anything_away() {
    // It sends more writes than one address may send in a minute.
    let registry = private_registry("--rate-limit off");
    apply_collection(&registry, "token");
    let search = format!("GET {X}/search");
    until("it is indexed", || {
        registry.send(&search, registry.admin(), &Value::Null).json["total"] == 1
    });
    let reader = registry.token("--read");
    let endpoints = [mcpdex_api::routes(), mcpdex_web::routes(json!({}))].concat();

    let mut shown_to_the_reader = 0;
    let mut open_paths = BTreeSet::new();
    for endpoint in &endpoints {
        let route = format!("{} {}", endpoint.method(), fill_path(endpoint.path()));

        // The reader goes first, so that whatever can be cached is.
        let answer = registry.send(&route, &reader, &Value::Null);
        if answer.text.contains(SECRET_TEXT) {
            shown_to_the_reader += 1;
        }
        if is_open_to_strangers(&registry, &route) {
            open_paths.insert(endpoint.path().replace("/v0.1", "").replace("/v0", ""));
        }
    }

    open_paths.retain(|path| !path.starts_with("/auth/"));
    assert_eq!(
        Vec::from_iter(open_paths),
        [
            "/assets/{file}",
            "/health",
            "/livez",
            "/readyz",
            "/sign-in",
            "/sign-in/{provider}",
            "/sign-in/{provider}/callback"
        ]
    );
    registry.get("/no/such/page").is(401, "");

    // Make sure that there was something to give away.
    assert!(shown_to_the_reader > 20, "{shown_to_the_reader}");
    assert!(endpoints.len() > 80, "{}", endpoints.len());
}

/// Fills a route's variables so that it leads to the entry or the collection.
fn fill_path(template: &str) -> String {
    fill_template(template, |variable, _| {
        let value = match variable {
            "name" => "com.example%2Fqzsecretqz",
            "namespace" => "com.example",
            "short" => "qzsecretqz",
            "slug" => "team",
            "file" => "site.css",
            _ => "1",
        };
        Some(value.to_owned())
    })
}

/// Also checks that no stranger is shown the secret, whether the route is open or not.
fn is_open_to_strangers(registry: &Registry, route: &str) -> bool {
    let mut is_open = false;
    for headers in STRANGERS {
        let answer = registry.raw(route, headers, "");
        lacks(&answer.text, SECRET_TEXT);

        let is_sent_to_sign_in = answer.header("location").starts_with("/sign-in");
        is_open |= answer.status != 401 && !is_sent_to_sign_in;
    }
    is_open
}

#[test]
fn a_browser_signs_in() {
    let registry = private_registry("");
    let get_page = format!("GET /servers/{NAME}");

    // The form remembers where the browser wanted to go.
    let redirect = registry.raw(&get_page, &[("accept", "text/html")], "");
    redirect.is(303, "");
    registry
        .get(redirect.header("location"))
        .is(200, &format!("value=\"/servers/{NAME}\""));

    registry
        .raw("POST /sign-in", &[], "token=wrong")
        .is(403, "unknown");

    // Signing in never leads to another site.
    let form = format!("token={}&next=//elsewhere.example", registry.admin());
    let signed_in = registry.raw("POST /sign-in", &[], form);
    assert_eq!(signed_in.header("location"), "/");
    let (cookie, attributes) = signed_in.header("set-cookie").split_once(';').unwrap();
    has(attributes, "HttpOnly");

    // The cookie opens pages, but a write does not accept it.
    let headers = [("cookie", cookie)];
    let page = registry.raw(&get_page, &headers, "");
    page.is(200, SECRET_TEXT);
    has(page.header("cache-control"), "private");
    registry
        .raw("POST /v0.1/publish", &headers, entry(NAME, "2").to_string())
        .is(401, "");
}

#[test]
fn a_collection_can_be_opened() {
    let registry = private_registry("");
    let list = |collection: &str| registry.get(&format!("{collection}/v0.1/servers"));

    let public = apply_collection(&registry, "public");
    list(&public).is(200, NAME);

    let link = apply_collection(&registry, "link");
    list(&link).is(200, NAME);
    registry.get(&link).is(200, "Use it as a registry");

    // Without the right link, one cannot tell that the collection exists.
    assert_eq!(list("/c/team").is(401, "").text, list("/c/none").text);
    list(&format!("{link}0")).is(401, "");

    // A link that was withdrawn does not come back.
    apply_collection(&registry, "token");
    assert_ne!(apply_collection(&registry, "link"), link);
    list(&link).is(401, "");
}

#[test]
fn proving_some_domain_opens_only_its_own_names() {
    let dns = Dns::start();
    let registry = private_registry(&format!("--dns {}", dns.address));
    let owner = Owner::new();
    let key = owner.run("keygen --domain example.org --json").json();
    dns.txt("example.org", &[key["record"].as_str().unwrap()]);
    let login = format!("login dns --registry {}", registry.url);
    owner.run(&login).ok();

    // The owner can read back their own entry, and a stranger cannot.
    owner.describe(&entry("org.example/own", "1"));
    owner.run("publish").ok();
    has(&owner.run("publish").ok(), "Already published");
    registry
        .get("/v0/servers/org.example%2Fown/versions/1?include_deleted=true")
        .is(401, "");

    // The owner's token reads nothing else.
    let token = saved_token(&owner, &registry);
    let get = |path: &str| registry.send(&format!("GET {path}"), &token, &Value::Null);
    get("/v0.1/servers").is(401, "");
    get(&versions_path(NAME)).is(403, "");

    // Nor does a refused write tell whether a name exists.
    let delete = |name| registry.set_status(&token, name, "1", "deleted");
    assert_eq!(delete(NAME).text, delete("com.example/none").text);

    let route = format!("POST {X}/servers/org.example%2Fown/deprecate");
    for successor in [NAME, "com.example/none"] {
        let answer = registry.send(&route, &token, &json!({"successor": successor}));
        answer.is(403, "This registry is private");
    }
}

/// The token that the owner's login has left in their home folder.
fn saved_token(owner: &Owner, registry: &Registry) -> String {
    let home = owner.home.path();
    let file = fs::read(home.join(".config/mcpdex-publisher/logins.json")).unwrap();
    let logins: Value = serde_json::from_slice(&file).unwrap();

    let token = &logins["registries"][&registry.url]["token"];
    token.as_str().unwrap().to_owned()
}
