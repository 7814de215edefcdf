//! A server's page does not mislead, and leads to whatever it leaves out.

use crate::{importing::observed_entry, support::*};

const NAME: &str = "com.example/notes";
const PAGE: &str = "/servers/com.example/notes";
const URL: &str = "https://notes.example/mcp";

on_both!(
    every_version_is_reached_with_the_chosen_client,
    a_hold_is_shown_until_it_ends
);

/// Follows the first link that has this text.
fn follow(registry: &Registry, page: &str, text: &str) -> String {
    let (before, _) = page.split_once(&format!("\">{text}</a>")).unwrap();
    let (_, href) = before.rsplit_once("href=\"").unwrap();
    let answer = registry.get(&href.replace("&#38;", "&"));
    answer.is(200, "");
    answer.text
}

fn report(registry: &Registry, tools: &[Value]) {
    let route = format!("POST {X}/servers/com.example%2Fnotes/observations");
    let observation = json!({"outcome": "ok", "url": URL, "tools": tools});
    registry.send(&route, registry.admin(), &observation).ok();
}

fn serve_observed(observation: Value) -> Registry {
    let db = Db::sqlite();
    db.import(&[observed_entry(remote(NAME, "1.0.0", URL), observation)]);
    db.serve("--no-worker")
}

fn every_version_is_reached_with_the_chosen_client(db: Db) {
    let entries: Vec<Value> = (0..105)
        .map(|minor| remote(NAME, &format!("1.{minor}.0"), URL))
        .collect();
    db.import(&entries);
    let registry = db.serve("--no-worker");

    let page = registry
        .get(&format!("{PAGE}?client=cursor&os=windows"))
        .text;
    has(&page, "version 1.104.0 (latest)");
    assert_eq!(page.matches(">latest</span>").count(), 1);

    let first = follow(&registry, &page, "All 105 versions");
    let second = follow(&registry, &first, "Next page");
    has(&second, "101–105 of 105");
    let both = first + &second;
    for minor in 0..105 {
        has(
            &both,
            &format!("?version=1.{minor}.0&#38;client=cursor&#38;os=windows\""),
        );
    }
    for (page, range) in [("0", "1–100 of"), ("x", "1–100 of"), ("99", "101–105 of")] {
        registry
            .get(&format!("{PAGE}/versions?page={page}"))
            .is(200, range);
    }
}

fn a_hold_is_shown_until_it_ends(db: Db) {
    let registry = db.serve("--no-worker");
    registry.publish(&remote(NAME, "1.0.0", URL));
    let read = tool("read", "Reads");
    report(&registry, std::slice::from_ref(&read));
    let file = "slug = 'c'\ntitle = 'C'\nhold_on_change = true\nservers = [{name = 'com.example'}]";
    db.run_with_file("collection apply FILE", file).ok();
    let says_held = || registry.get(PAGE).text.contains("<strong>Held.");
    assert!(!says_held());

    report(&registry, &[read, tool("wipe", "Wipes")]);
    assert!(says_held());
    let review = follow(&registry, &registry.get(PAGE).text, "See why");
    has(&review, "<ins>Name: wipe\nDescription: Wipes");

    db.run("collection remove c").ok();
    until("the notice is gone", || !says_held());
}

#[test]
fn one_endpoint_that_answers_makes_the_headline() {
    let dead = "https://dead.example/mcp";
    let remotes = [dead, URL].map(|url| json!({"type": "sse", "url": url}));
    let observations = json!([
        {"source": "crawl", "url": dead, "outcome": "unreachable"},
        {"source": "crawl", "url": URL, "outcome": "auth_required"},
    ]);
    let db = Db::sqlite();
    db.import(&[json!({
        "server": with(entry(NAME, "1"), json!({"remotes": remotes})),
        "_meta": {"dev.mcpdex/observations": observations},
    })]);

    let page = db.serve("--no-worker").get(PAGE).text;
    let (header, _) = page.split_once("id=\"install\"").unwrap();
    has(header, "Answers after sign-in");
    has(header, "1 of 2 endpoints down");
    lacks(header, "Unreachable");
}

#[test]
fn imported_tools_do_not_say_that_the_server_answers() {
    let tools = [tool("read", "Reads")];
    let registry =
        serve_observed(json!({"source": "import", "outcome": "ok", "url": URL, "tools": tools}));
    registry.finds("notes", NAME);

    for path in [PAGE, "/search?q=notes"] {
        let page = registry.get(path).text;
        has(&page, "Imported, not checked");
        lacks(&page, "good\">Answers");
    }
}

#[test]
fn an_older_version_does_not_claim_the_tools_of_today() {
    let registry = Registry::start("--no-worker");
    registry.publish(&remote(NAME, "1.0.0", URL));
    registry.publish(&remote(NAME, "2.0.0", URL));
    report(&registry, &[tool("read", "Reads")]);

    registry
        .get(&format!("{PAGE}?version=1.0.0"))
        .is(200, "1 tool at its endpoint now")
        .is(200, "It may have offered something else");
    lacks(&registry.get(PAGE).text, "It may have offered");

    registry
        .get(&format!("{PAGE}/item?version=1.0.0"))
        .is(200, "It may have offered something else");
    lacks(
        &registry.get(&format!("{PAGE}/item")).text,
        "It may have offered",
    );
}

#[test]
fn what_is_cut_is_said_and_is_one_link_away() {
    let values: Vec<String> = (0..50).map(|n| format!("value_{n}")).collect();
    let mut properties: Value = (0..200).map(|n| (format!("p{n}"), json!({}))).collect();
    properties["p0"] = json!({"enum": values});
    let long = json!({
        "name": "long",
        "description": format!("{}The end.", "Words. ".repeat(1000)),
        "inputSchema": {"properties": properties},
    });
    let registry = serve_observed(json!({
        "outcome": "ok",
        "url": URL,
        "tools": [tool("short", "Short"), long],
        "auth": {"kind": "oauth", "scopes": vec!["read"; 1000]},
    }));

    let page = registry.get(PAGE).text;
    has(&page, "Not all of its parameters fit here.");
    has(&page, "and more: 50 in all");
    has(&page, "too many scopes to pin");
    has(&page, "read read … (400 of 1,000 are shown)");
    has(&page, "The API has all of it");
    has(&follow(&registry, &page, "the whole list"), "\"scopes\"");

    let whole = follow(&registry, &page, "Read all of it");
    for part in ["The end.", "value_49", "<code>p199</code>"] {
        lacks(&page, part);
        has(&whole, part);
    }
    registry
        .get(&format!("{PAGE}/item?position=2"))
        .is(404, "does not list that");
}

#[test]
fn a_package_that_serves_http_is_started_before_it_is_added() {
    let http = json!({"type": "streamable-http", "url": "http://localhost:8000/mcp"});
    let elsewhere = json!({"type": "streamable-http", "url": URL});
    let transports = [
        ("1", json!({"type": "stdio"})),
        ("2", http),
        ("3", elsewhere),
    ];
    let versions = transports.map(|(version, transport)| {
        let package = json!({
            "registryType": "npm",
            "identifier": "notes",
            "version": "1.0.0",
            "transport": transport,
        });
        with(entry(NAME, version), json!({"packages": [package]}))
    });
    let db = Db::sqlite();
    db.import(&versions);
    let registry = db.serve("--no-worker");

    for (version, is_started_first) in [("1", false), ("2", true), ("3", false)] {
        let page = registry.get(&format!("{PAGE}?version={version}")).text;
        let (before_client, _) = page.split_once("claude mcp add").unwrap();
        assert_eq!(before_client.contains("npx"), is_started_first);
        assert_eq!(
            page.contains("What runs on your machine"),
            !is_started_first
        );
    }
}

#[test]
fn backticks_are_shown_as_code() {
    let variable = json!({"name": "MODE", "description": "Set it to `fast`"});
    let package = json!({
        "registryType": "npm",
        "identifier": "notes",
        "version": "1.0.0",
        "transport": {"type": "stdio"},
        "environmentVariables": [variable],
    });
    let members = json!({"description": "Keeps `notes`", "packages": [package]});
    let db = Db::sqlite();
    let observation = json!({"outcome": "ok", "tools": [tool("read", "Reads `one`")]});
    db.import(&[observed_entry(with(entry(NAME, "1"), members), observation)]);

    let path = format!("{PAGE}?client=claude-code&os=windows");
    let page = db.serve("--no-worker").get(&path).text;
    let (_, content) = page.split_once("<main").unwrap();
    for code in ["notes", "fast", "cmd /c", "one"] {
        has(content, &format!(" <code>{code}</code>"));
    }
    lacks(content, "`");
}

#[test]
fn a_mistyped_name_gets_suggestions_on_each_of_its_pages() {
    let registry = Registry::start("--no-worker");
    registry.publish(&remote(NAME, "1.0.0", URL));
    registry.finds("notes", NAME);

    for rest in ["", "/versions", "/history"] {
        registry
            .get(&format!("/servers/org.example/notes{rest}"))
            .is(404, NAME);
    }
}
