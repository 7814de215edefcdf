//! The website as HTML: escaping, links, and guides that fit the instance.

use std::collections::BTreeSet;

use mcpdex_install::CLIENTS;
use mcpdex_model::{Outcome, Server, findings::Rule, name::url_segment};

use crate::{install::parsed_snippets, packages::package, support::*};

/// The pages that every registry has, whatever is in it.
pub const PAGES: [&str; 14] = [
    "/",
    "/search?q=weather",
    "/categories",
    "/categories/databases",
    "/namespaces",
    "/collections",
    "/changes",
    "/stats",
    "/verify?domain=example.com",
    "/publish",
    "/docs",
    "/crawler",
    "/findings",
    "/sign-in",
];

/// Tries to break out of HTML, XML and a shell's quotes.
const MARKUP: &str =
    "</pre></title>]]><script>alert(1)</script><img src=x onerror=alert(1)>\"'`; touch pwned #";

/// What no page may contain.
const FORBIDDEN: [&str; 8] = [
    "<script>alert",
    "<img src=x",
    "]]>",
    "href=\"javascript",
    "\u{202e}",
    "\u{7}",
    "src=\"http",
    " style=",
];

/// The markup, and two characters that a reader cannot see.
fn hostile_text() -> String {
    format!("{MARKUP}\u{202e}\u{7}")
}

/// A document with hostile text wherever it can have text.
fn hostile_server() -> Value {
    let text = hostile_text();
    let url = format!("https://example.com/{MARKUP}");
    let input = json!({
        "type": "named",
        "name": MARKUP,
        "value": MARKUP,
        "description": text,
        "default": text,
        "isRequired": true,
    });
    let inputs = json!({"packageArguments": [input], "environmentVariables": [input]});

    json!({
        "name": "com.example/evil",
        "version": MARKUP,
        "title": text,
        "description": text,
        "websiteUrl": "javascript:alert(1)",
        "repository": {"url": url},
        "remotes": [
            {"type": "sse", "url": url, "headers": [input, {"name": "X", "value": MARKUP}]},
            {"type": MARKUP, "url": "javascript:alert(1)"},
        ],
        "packages": [
            package("npm", "x", inputs),
            package(MARKUP, MARKUP, json!({})),
            package("mcpb", "javascript:alert(1)", json!({})),
        ],
    })
}

/// The hostile server with an observation, whose tool, prompt and resource have this description.
fn hostile_entry(description: &str) -> Value {
    let server = hostile_server();
    let text = hostile_text();
    let parameter = json!({"type": text, "enum": [text], "description": text});
    let item = json!({
        "name": text,
        "uri": text,
        "description": description,
        "inputSchema": {"properties": {&text: parameter}},
    });
    let observation = json!({
        "outcome": "ok",
        "url": server["remotes"][0]["url"],
        "detail": text,
        "instructions": text,
        "tools": [item],
        "prompts": [item],
        "resources": [item],
        "serverInfo": {"name": text},
        "capabilities": {"extensions": {&text: {}}},
        "card": {"url": text, "document": {"name": text}},
        "auth": {"kind": "oauth", "issuer": text, "scopes": [MARKUP]},
        "findings": [{"id": text, "severity": "info", "message": text}],
    });

    json!({
        "server": server,
        "_meta": {
            OFFICIAL: {"status": "deprecated", "statusMessage": text},
            "dev.mcpdex/observations": [observation],
        },
    })
}

/// Every page that could show the hostile server or echo a hostile query.
fn pages_with_hostile_text() -> Vec<String> {
    let server = "/servers/com.example/evil";
    let query = url_segment(&hostile_text());
    let mut paths = vec![
        format!("{server}/history"),
        format!("{server}/feed.atom"),
        format!("{server}/badge.svg"),
        format!("/search?q={query}&era={query}"),
        format!("/verify?domain={query}"),
        "/feed.atom".to_owned(),
        "/c/c".to_owned(),
        "/c/c/review/com.example/evil".to_owned(),
        "/sitemap.xml".to_owned(),
    ];

    for client in CLIENTS {
        paths.push(format!("{server}?client={}", client.id));
    }
    paths.extend(PAGES.map(String::from));
    paths
}

#[track_caller]
fn assert_harmless(page: &Answer) {
    for part in FORBIDDEN {
        lacks(&page.text, part);
    }

    let policy = page.header("content-security-policy");
    has(policy, "default-src 'none'");
    lacks(policy, "unsafe");
}

#[test]
fn text_from_outside_stays_text() {
    // The server changes after it is approved, so that its history and its hold quote it too.
    let db = Db::sqlite();
    db.import(&[hostile_entry("Before")]);
    let collection = format!(
        "slug = 'c'\n\
         title = {}\n\
         hold_on_change = true\n\
         servers = [{{name = 'com.example'}}]",
        json!(MARKUP)
    );
    db.run_with_file("collection apply FILE", collection).ok();
    db.import(&[hostile_entry(&hostile_text())]);
    let registry = db.serve("--no-worker");

    for path in pages_with_hostile_text() {
        let page = registry.get(&path);
        assert_eq!(page.status, 200, "{path}");
        assert_harmless(&page);
    }
    let missing_page = format!("/{}", url_segment(&hostile_text()));
    assert_harmless(&registry.get(&missing_page));

    // The text is shown, not dropped.
    registry
        .get("/servers/com.example/evil")
        .is(200, "&#60;script&#62;alert(1)")
        .is(200, "[U+202E][U+0007]");
}

#[test]
fn text_from_outside_is_no_word_of_an_install_command() {
    let snippets = parsed_snippets(&Server::read(&hostile_server()));

    // A command is parsed into an array of its words.
    for words in snippets.iter().filter_map(Value::as_array) {
        assert!(!words.contains(&json!("touch")), "{words:?}");
    }
}

#[test]
fn every_link_works_under_a_path_prefix() {
    let registry = Registry::start("--no-worker --public-url https://intranet.example/tools/mcp/");
    let server = remote("com.example/sql", "1.0.0+a", "https://sql.example/mcp");
    registry.publish(&with(server, json!({"description": "Queries a database"})));
    registry.finds("database", "com.example/sql");

    let mut found = BTreeSet::new();
    let mut to_visit = vec!["/tools/mcp/".to_owned()];
    while let Some(link) = to_visit.pop() {
        for target in local_links(&visit(&registry, &link)) {
            if found.insert(target.clone()) {
                to_visit.push(target);
            }
        }
    }
    assert!(found.len() > 40, "{found:?}");

    let location = "<loc>https://intranet.example/tools/mcp/servers/com.example/sql</loc>";
    registry.get("/sitemap.xml").is(200, location);
    let preview = "<meta property=\"og:description\" content=\"Queries a database\">";
    registry.get("/servers/com.example/sql").is(200, preview);
    registry
        .get("/servers/com.example/sqll")
        .is(404, "Did you mean")
        .is(404, "com.example/sql<");

    let redirect = registry.get("/tools/mcp/stats/");
    assert_eq!(redirect.header("location"), "/tools/mcp/stats");
}

/// Checks that the link works whether or not a proxy takes the prefix off, and returns the page.
fn visit(registry: &Registry, link: &str) -> String {
    let Some(path) = link.strip_prefix("/tools/mcp") else {
        panic!("{link} lacks the prefix");
    };
    assert_eq!(registry.get(link).status, 200, "{link}");

    // Links are made from the public URL, never from the `Host` header.
    let page = registry.raw(&format!("GET {path}"), &[("host", "elsewhere.example")], "");
    assert_eq!(page.status, 200, "{link}");
    lacks(&page.text, "elsewhere.example");
    page.text
}

/// The paths on this site that the page refers to. Those with several parameters are left out,
/// because filters combine in too many ways.
fn local_links(html: &str) -> Vec<String> {
    let mut links = Vec::new();
    for attribute in ["href=\"", "src=\"", "action=\""] {
        for rest in html.split(attribute).skip(1) {
            let (value, _) = rest.split_once('"').unwrap();
            let link = value.replace("https://intranet.example", "");
            let link = link.replace("&#38;", "&");
            let without_fragment = link.split('#').next().unwrap();
            links.push(without_fragment.to_owned());
        }
    }

    links.retain(|link| link.starts_with('/') && !link.contains('&'));
    links
}

#[test]
fn the_guide_to_publishing_shows_only_this_instances_logins() {
    let registry = Registry::start("--no-worker --anonymous --logins dns");

    let guide = registry.get("/publish");

    guide.is(200, &format!("login none --registry {}", registry.url));
    lacks(&guide.text, "login github");
}

#[test]
fn the_guide_to_proving_a_domain_checks_its_records() {
    const KEY: &str = "iojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w=";
    let dns = Dns::start();
    let registry = Registry::start(&format!(
        "--no-worker --anonymous --logins dns --writes-per-minute 5 --dns {}",
        dns.address
    ));
    let hosted_elsewhere = "https://app.hosting.example/mcp";
    registry.publish(&remote("com.example/app", "1", hosted_elsewhere));
    let record = format!("v=MCPv1; k=ed25519; p={KEY}");
    let key = url_segment(KEY);
    let check = || registry.get(&format!("/verify?domain=com.example/app&key={key}&check=1"));

    // The record is at the wrong name at first.
    dns.txt("_mcp-registry.example.com", &[&record]);
    check()
        .is(200, "keygen --domain example.com")
        .is(200, &record)
        .is(200, "so move it to example.com itself")
        .is(200, "_mcpdex.app.hosting.example. IN TXT");
    dns.txt("example.com", &[&record]);
    check().is(200, "<code>login dns</code> will work");

    // A private key that is pasted by mistake is not shown again.
    let form = format!("domain=example.com&key={}", "ab".repeat(32));
    let warning = registry.raw("POST /verify", &[], form);
    warning.is(200, "private key");
    lacks(&warning.text, "abab");

    until("checks are limited", || check().status == 429);
}

#[test]
fn the_guides_explain_every_finding_and_outcome() {
    let registry = Registry::start("--no-worker");

    let findings = registry.get("/findings");
    for rule in Rule::ALL {
        has(&findings.text, &format!("id=\"{rule}\""));
    }

    let crawler = registry.get("/crawler");
    for outcome in Outcome::ALL {
        has(&crawler.text, &format!("<code>{outcome}</code>"));
    }
}
