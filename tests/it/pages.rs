use crate::{packages::package, support::*};

const MARKUP: &str =
    "</pre></title>]]><script>alert(1)</script><img src=x onerror=alert(1)>\"'`; touch pwned #";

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

#[test]
fn text_from_outside_stays_text() {
    let (db, hidden) = (Db::sqlite(), format!("{MARKUP}\u{202e}\u{7}"));
    let input = json!({"type": "named", "name": MARKUP, "value": MARKUP, "description": hidden, "default": hidden, "isRequired": true});
    let server = json!({
        "name": "com.example/evil", "version": MARKUP, "title": hidden, "description": hidden, "websiteUrl": "javascript:alert(1)", "repository": {"url": format!("https://example.com/{MARKUP}")},
        "remotes": [{"type": "sse", "url": format!("https://example.com/{MARKUP}"), "headers": [input, {"name": "X", "value": MARKUP}]}, {"type": MARKUP, "url": "javascript:alert(1)"}],
        "packages": [package("npm", "x", json!({"packageArguments": [input], "environmentVariables": [input]})), package(MARKUP, MARKUP, json!({})), package("mcpb", "javascript:alert(1)", json!({}))],
    });
    let observed = |description: &str| {
        let item = json!({"name": hidden, "uri": hidden, "description": description, "inputSchema": {"properties": {&hidden: {"type": hidden, "enum": [hidden], "description": hidden}}}});
        let seen = json!({
            "outcome": "ok", "url": server["remotes"][0]["url"], "detail": hidden, "instructions": hidden, "tools": [item], "prompts": [item], "resources": [item],
            "serverInfo": {"name": hidden}, "capabilities": {"extensions": {&hidden: {}}}, "card": {"url": hidden, "document": {"name": hidden}},
            "auth": {"kind": "oauth", "issuer": hidden, "scopes": [MARKUP]}, "findings": [{"id": hidden, "severity": "info", "message": hidden}],
        });
        json!({"server": server, "_meta": {OFFICIAL: {"status": "deprecated", "statusMessage": hidden}, "dev.mcpdex/observations": [seen]}})
    };
    db.import(&[observed("Before")]);
    db.run_with_file(
        "collection apply FILE",
        format!(
            "slug = 'c'\ntitle = {}\nhold_on_change = true\nservers = [{{name = 'com.example'}}]",
            json!(MARKUP)
        ),
    )
    .ok();
    db.import(&[observed(&hidden)]);
    let (registry, query) = (
        db.serve("--no-worker"),
        mcpdex_model::name::url_segment(&hidden),
    );
    let own = ["/history", "/feed.atom", "/badge.svg"]
        .map(String::from)
        .into_iter()
        .chain(
            mcpdex_install::CLIENTS
                .iter()
                .map(|client| format!("?client={}", client.id)),
        );
    let others = [
        format!("/search?q={query}&era={query}"),
        format!("/verify?domain={query}"),
        format!("/{query}"),
        "/feed.atom".into(),
        "/c/c".into(),
        "/c/c/review/com.example/evil".into(),
        "/sitemap.xml".into(),
    ];
    for path in own
        .map(|rest| format!("/servers/com.example/evil{rest}"))
        .chain(others)
        .chain(PAGES.map(String::from))
    {
        let page = registry.get(&path);
        assert!(page.status == 200 || path[1..] == query, "{path}");
        [
            "<script>alert",
            "<img src=x",
            "]]>",
            "href=\"javascript",
            "\u{202e}",
            "\u{7}",
            "src=\"http",
            " style=",
        ]
        .iter()
        .for_each(|part| lacks(&page.text, part));
        has(page.header("content-security-policy"), "default-src 'none'");
        lacks(page.header("content-security-policy"), "unsafe");
    }
    registry
        .get("/servers/com.example/evil")
        .is(200, "&#60;script&#62;alert(1)")
        .is(200, "[U+202E][U+0007]");
    for words in crate::install::parsed_snippets(&mcpdex_model::Server::read(&server))
        .iter()
        .filter(|snippet| snippet.is_array())
    {
        assert!(!each(words, "").contains(&"touch".into()), "{words}");
    }
}

#[test]
fn every_link_works_under_a_path_prefix() {
    let registry = Registry::start("--no-worker --public-url https://intranet.example/tools/mcp/");
    registry.publish(&with(
        remote("com.example/sql", "1.0.0+a", "https://sql.example/mcp"),
        json!({"description": "Queries a database"}),
    ));
    registry.finds("database", "com.example/sql");
    let (mut waiting, mut seen) = (
        vec!["/tools/mcp/".to_owned()],
        std::collections::BTreeSet::new(),
    );
    while let Some(link) = waiting.pop() {
        let path = link
            .strip_prefix("/tools/mcp")
            .unwrap_or_else(|| panic!("{link} lacks the prefix"));
        let page = registry.raw(&format!("GET {path}"), &[("host", "elsewhere.example")], "");
        assert_eq!(
            (page.status, registry.get(&link).status),
            (200, 200),
            "{link}"
        );
        lacks(&page.text, "elsewhere.example");
        let targets = ["href=\"", "src=\"", "action=\""]
            .into_iter()
            .flat_map(|start| page.text.split(start).skip(1))
            .map(|rest| rest.split('"').next().unwrap());
        let targets = targets
            .map(|target| {
                target
                    .replace("&#38;", "&")
                    .replace("https://intranet.example", "")
            })
            .map(|target| target.split('#').next().unwrap().to_owned());
        waiting.extend(targets.filter(|target| {
            target.starts_with('/') && !target.contains('&') && seen.insert(target.clone())
        }));
    }
    assert!(seen.len() > 40, "{seen:?}");
    registry.get("/sitemap.xml").is(
        200,
        "<loc>https://intranet.example/tools/mcp/servers/com.example/sql</loc>",
    );
    registry.get("/servers/com.example/sql").is(
        200,
        "<meta property=\"og:description\" content=\"Queries a database\">",
    );
    registry
        .get("/servers/com.example/sqll")
        .is(404, "Did you mean")
        .is(404, "com.example/sql<");
    assert_eq!(
        registry.get("/tools/mcp/stats/").header("location"),
        "/tools/mcp/stats"
    );
}

#[test]
fn the_guides_fit_this_instance() {
    let (dns, record) = (
        Dns::start(),
        "v=MCPv1; k=ed25519; p=iojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w=",
    );
    let registry = Registry::start(&format!(
        "--no-worker --anonymous --logins dns --writes-per-minute 5 --dns {}",
        dns.address
    ));
    lacks(
        &registry
            .get("/publish")
            .is(200, &format!("login none --registry {}", registry.url))
            .text,
        "login github",
    );
    registry.publish(&remote(
        "com.example/app",
        "1",
        "https://app.hosting.example/mcp",
    ));
    let key = mcpdex_model::name::url_segment(record.split_once("p=").unwrap().1);
    let check = || registry.get(&format!("/verify?domain=com.example/app&key={key}&check=1"));
    dns.txt("_mcp-registry.example.com", &[record]);
    check()
        .is(200, "keygen --domain example.com")
        .is(200, record)
        .is(200, "so move it to example.com itself")
        .is(200, "_mcpdex.app.hosting.example. IN TXT");
    dns.txt("example.com", &[record]);
    check().is(200, "`login dns` will work");
    lacks(
        &registry
            .raw(
                "POST /verify",
                &[],
                format!("domain=example.com&key={}", "ab".repeat(32)),
            )
            .is(200, "private key")
            .text,
        "abab",
    );
    until("checks are limited", || check().status == 429);
    let manual = registry.get("/findings");
    mcpdex_model::findings::Rule::ALL
        .iter()
        .for_each(|rule| has(&manual.text, &format!("id=\"{rule}\"")));
    mcpdex_model::Outcome::ALL.iter().for_each(|outcome| {
        has(
            &registry.get("/crawler").text,
            &format!("<code>{outcome}</code>"),
        )
    });
}
