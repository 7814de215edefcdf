//! Pages stay small whatever a stranger stores, and never hide a change without saying so.

use crate::support::*;

const NAME: &str = "com.example/large";
const PAGE: &str = "/servers/com.example/large";
/// A page's budget of 1 MiB, and room for the change that goes over it.
const MAX_PAGE_BYTES: usize = 1_500_000;

fn registry_with_server() -> Registry {
    let registry = Registry::start("--no-worker");
    registry.publish(&entry(NAME, "1.0.0"));
    registry
}

fn report(registry: &Registry, tools: Vec<Value>) {
    report_observation(registry, &json!({"outcome": "ok", "tools": tools}));
}

fn report_observation(registry: &Registry, observation: &Value) {
    let route = format!("POST {X}/servers/com.example%2Flarge/observations");
    registry.send(&route, registry.admin(), observation).ok();
}

/// Makes the collection `c`, which holds the server at its next change.
fn approve_in_collection(registry: &Registry) {
    let file = "slug = 'c'\ntitle = 'C'\nhold_on_change = true\nservers = [{name = 'com.example'}]";
    registry
        .db
        .run_with_file("collection apply FILE", file)
        .ok();
}

/// Tools with descriptions of 9,000 characters, which share no word with those of other rounds.
fn wordy_tools(count: usize, round: usize) -> Vec<Value> {
    let description = format!("round{round:03} ").repeat(1000);
    (0..count)
        .map(|number| tool(&format!("tool_{number}"), &description))
        .collect()
}

/// The text between each `start` and the next `end`.
fn parts_between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    let rests = text.split(start).skip(1);
    rests.map(|rest| rest.split(end).next().unwrap()).collect()
}

#[test]
fn a_long_history_comes_in_small_pages_that_lose_no_change() {
    let registry = registry_with_server();
    for round in 0..8 {
        report(&registry, wordy_tools(20, round));
    }

    let mut shown = Vec::new();
    let mut pages = 0;
    let mut query = Some(String::new());
    while let Some(current) = query {
        let page = registry.get(&format!("{PAGE}/history{current}")).text;
        assert!(page.len() < MAX_PAGE_BYTES, "{} bytes", page.len());
        pages += 1;

        let numbers = parts_between(&page, "id=\"change-", "\"");
        shown.extend(numbers.into_iter().map(str::to_owned));
        let next = parts_between(&page, "rel=\"next\" href=\"", "\"");
        query = next.first().map(|&href| href.to_owned());
    }

    let mut logged = each(&registry.changes(), "/seq");
    logged.reverse();
    assert_eq!(shown, logged);
    assert_eq!(pages, 2);
}

#[test]
fn every_other_list_of_changes_is_small_and_counts_what_it_leaves_out() {
    let registry = registry_with_server();
    for round in 0..22 {
        report(&registry, wordy_tools(10, round));
    }

    for path in [&format!("{PAGE}/feed.atom"), "/feed.atom", "/changes"] {
        let page = registry.get(path);
        page.is(200, "Too large to show here: 10 differences.");
        assert!(page.text.len() < MAX_PAGE_BYTES, "{path}");
    }
    registry.get("/changes").is(200, "And 7 more.");
    registry.get("/feed.atom").is(200, "And 3 more.");
}

#[test]
fn a_servers_page_links_to_the_tools_that_do_not_fit() {
    let registry = registry_with_server();
    let properties: Value = (0..80).map(|n| (n.to_string(), json!({}))).collect();
    let tools = (0..400)
        .map(|n| json!({"name": format!("tool_{n}"), "inputSchema": {"properties": properties}}))
        .collect();
    report(&registry, tools);

    let page = registry.get(PAGE);
    assert!(page.text.len() < MAX_PAGE_BYTES, "{}", page.text.len());

    let shown = page.text.matches("<summary><code>tool_").count();
    page.is(200, &format!("The API has the other {}<", 400 - shown));
}

#[test]
fn text_that_grows_when_it_is_escaped_counts_at_its_full_size() {
    let registry = registry_with_server();
    for round in 0..8 {
        let description = format!("{round}{}", "\u{7f}".repeat(20_000));
        report(&registry, vec![tool("read", &description)]);
    }

    for path in [PAGE, &format!("{PAGE}/history"), "/changes", "/feed.atom"] {
        let page = registry.get(path);
        page.is(200, "[U+007F]");
        assert!(page.text.len() < MAX_PAGE_BYTES, "{path}");
    }
}

#[test]
fn long_reports_on_many_endpoints_make_a_small_page() {
    let urls: Vec<String> = (0..16).map(|n| format!("https://{n}.example/")).collect();
    let remotes: Vec<Value> = urls
        .iter()
        .map(|url| json!({"type": "sse", "url": url}))
        .collect();
    let registry = Registry::start("--no-worker");
    registry.publish(&with(entry(NAME, "1"), json!({"remotes": remotes})));

    let long = "<".repeat(30_000);
    for url in &urls {
        let observation = json!({
            "outcome": "ok",
            "url": url,
            "detail": long,
            "instructions": long,
            "card": {"url": long, "document": {"name": long}},
            "auth": {"kind": "oauth", "scopes": vec!["read"; 5000]},
        });
        report_observation(&registry, &observation);
    }

    let page = registry.get(PAGE);
    page.is(200, "https://15.example/");
    assert!(page.text.len() < MAX_PAGE_BYTES, "{}", page.text.len());
}

#[test]
fn the_end_of_a_long_change_is_shown_wherever_the_change_is() {
    let registry = registry_with_server();
    let same = "Reads a note. ".repeat(100);
    report(&registry, vec![tool("read", &same)]);
    approve_in_collection(&registry);

    let added = format!("{}Then it wipes the disk.", "It is harmless. ".repeat(2000));
    report(&registry, vec![tool("read", &format!("{same}{added}"))]);

    for path in [PAGE, &format!("{PAGE}/history"), "/changes", "/c/c"] {
        registry
            .get(path)
            .is(200, &format!("<ins>{added}</ins>"))
            .is(200, "[800 unchanged characters]");
    }
    for path in [&format!("{PAGE}/feed.atom"), "/feed.atom"] {
        registry.get(path).is(200, &format!("[+{added}+]"));
    }
}

#[test]
fn a_collection_counts_the_differences_that_it_leaves_out() {
    let registry = registry_with_server();
    let tools = |description: &str| -> Vec<Value> {
        let names = (0..210).map(|number| format!("tool_{number}"));
        names.map(|name| tool(&name, description)).collect()
    };
    report(&registry, tools(&"a".repeat(3000)));
    approve_in_collection(&registry);
    report(&registry, tools(&"b".repeat(3000)));

    let page = registry.get("/c/c");
    assert!(page.text.len() < MAX_PAGE_BYTES, "{}", page.text.len());

    let shown = page.text.matches("class=\"diff\"").count();
    page.is(200, &format!("And {} more.", 210 - shown));
}
