//! Browsing does not mislead: counts, orders and links mean what they seem to.

use std::collections::BTreeSet;

use crate::{
    browser::{Browser, DESKTOP, ENTER, PHONE},
    importing::observed_entry,
    real_data,
    support::*,
};

const HELPERS: &str = include_str!("browsing.js");
const TIDES: &str = "com.example/tides";
const TIDES_URL: &str = "https://tides.example/mcp";
const TOOLS: usize = 150;

/// A server whose last tool is the only one that says whether it is read-only.
fn tides(description: &str, last_annotations: Value) -> Value {
    let mut tools: Vec<Value> = (0..TOOLS)
        .map(|n| tool(&format!("tool_{n:03}"), description))
        .collect();
    tools[TOOLS - 1]["annotations"] = last_annotations;

    let observation = json!({"outcome": "ok", "url": TIDES_URL, "tools": tools});
    observed_entry(remote(TIDES, "1.0.0", TIDES_URL), observation)
}

/// Every description changes, and the last tool turns destructive.
fn import_large_change(db: &Db, description: &str) {
    db.import(&[tides("High water", json!({"readOnlyHint": true}))]);
    let collection = "slug = 'c'\nhold_on_change = true\nservers = [{name = 'com.example/tides'}, {name = 'com.microsoft'}]";
    db.run_with_file("collection apply FILE", collection).ok();
    db.import(&[tides(description, json!({"readOnlyHint": false}))]);
}

/// The text between each `start` and the next `end`.
fn parts_between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    let rests = text.split(start).skip(1);
    rests.map(|rest| rest.split(end).next().unwrap()).collect()
}

fn names_on(registry: &Registry, path: &str) -> Vec<String> {
    let page = registry.get(path).text;
    let names = parts_between(&page, "<code class=\"muted\">", "<");
    names.into_iter().map(str::to_owned).collect()
}

fn call(browser: &Browser, call: &str) -> Value {
    browser.evaluate(&format!("{HELPERS}; return {call}"))
}

#[test]
fn every_count_and_more_link_gives_what_it_promises() {
    let browser = need!(Browser::start());
    let db = Db::sqlite();
    let entries = need!(real_data::with_real_entries(&db));
    import_large_change(&db, "Low water");
    let registry = db.serve("--no-worker");

    for path in [
        "/",
        "/search",
        "/search?kind=remote",
        "/search?q=data&packageType=npm&packageType=pypi&category=databases",
        "/categories",
        "/categories/databases?kind=local",
        "/collections",
        "/c/c",
        "/stats",
        "/changes",
        "/servers/com.example/tides",
        "/servers/com.example/tides/history",
    ] {
        browser.open(&format!("{}{path}", registry.url));
        assert_ne!(call(&browser, "followAll()"), 0, "{path}");
    }

    let mut names = BTreeSet::from_iter(each(&json!(entries), "/server/name"));
    names.insert(TIDES.into());
    check_every_namespace_is_reached(&browser, &registry, &names);

    let titles = each(
        &call(&browser, "textsFrom('/changes', '.events .line strong')"),
        "",
    );
    let imports = titles.iter().filter(|title| title.ends_with("imported"));
    assert_eq!(imports.count(), entries.len() + 1);
}

fn check_every_namespace_is_reached(
    browser: &Browser,
    registry: &Registry,
    names: &BTreeSet<String>,
) {
    let namespace_of = |name: &String| mcpdex_model::name::namespace(name).to_lowercase();
    let namespaces: BTreeSet<String> = names.iter().map(namespace_of).collect();

    let mut followed = 0;
    let mut next = json!(format!("{}/namespaces", registry.url));
    while let Some(url) = next.as_str() {
        browser.open(url);
        followed += call(browser, "followAll()").as_u64().unwrap() as usize;
        next = browser.evaluate("return document.querySelector('a[rel=next]')?.href");
    }
    assert_eq!(followed, namespaces.len());
}

#[test]
fn a_search_keeps_its_filters_and_a_finger_can_hit_every_control() {
    let browser = need!(Browser::start());
    let db = Db::sqlite();
    need!(real_data::with_real_entries(&db));
    import_large_change(&db, "Low water");
    let registry = db.serve("--no-worker");

    browser.open(&format!("{}/categories/databases?kind=local", registry.url));
    browser.type_into("[name=q]", &format!("query{ENTER}"));
    browser.wait_for("[name=q][value=query]");
    assert_eq!(
        browser.evaluate("return location.search"),
        "?q=query&kind=local&category=databases"
    );

    let change = change_path(&registry);
    for path in [
        "/",
        "/search?kind=remote&page=2",
        "/search/namespace?kind=remote",
        "/stats",
        "/changes",
        &change,
    ] {
        browser.emulate(&DESKTOP);
        browser.open(&format!("{}{path}", registry.url));
        browser.check_page(&format!("desktop {path}"));

        browser.emulate(&PHONE);
        browser.check_page(&format!("phone {path}"));
        assert_eq!(call(&browser, "smallTargets()"), json!([]), "{path}");
    }
}

/// Where the first "And N more" of `/changes` leads.
fn change_path(registry: &Registry) -> String {
    let page = registry.get("/changes").text;
    parts_between(&page, "class=\"more\" href=\"", "\"")[0].to_owned()
}

on_both!(
    the_gravest_difference_comes_first_and_the_rest_is_linked,
    orders_follow_what_is_shown
);

fn the_gravest_difference_comes_first_and_the_rest_is_linked(db: Db) {
    // Too much for the log to keep whole.
    import_large_change(&db, &"Low water. ".repeat(200));
    let registry = db.serve("--no-worker");
    let change = change_path(&registry);

    for path in [
        "/changes",
        "/feed.atom",
        "/servers/com.example/tides/history",
        "/servers/com.example/tides/feed.atom",
    ] {
        registry
            .get(path)
            .is(200, "tool_149 no longer claims to be harmless")
            .is(200, &change);
    }
    registry
        .get(&change)
        .is(200, "tool_149 no longer claims to be harmless")
        .is(200, "too large to record whole")
        .is(200, "1–100 of ");
    registry
        .get(&format!("{change}?page=9"))
        .is(200, "page 2 of 2");

    for absent in ["/changes/0", "/changes/999", "/changes/x"] {
        registry.get(absent).is(404, "There is no such change");
    }
}

fn dated(name: &str, version: &str, title: &str, year: u32) -> Value {
    let at = format!("{year}-01-01T00:00:00Z");
    let server = with(entry(name, version), json!({"title": title}));
    json!({"server": server, "_meta": {OFFICIAL: {"status": "active", "publishedAt": at, "updatedAt": at}}})
}

fn orders_follow_what_is_shown(db: Db) {
    db.import(&[
        dated("com.example/a", "1.0.0", "Zebra", 2020),
        dated("com.example/a", "2.0.0", "Zebra", 2025),
        dated("com.example/b", "1.0.0", "mole", 2022),
        dated("com.example/c", "1.0.0", "Ant", 2021),
    ]);
    let registry = db.serve("--no-worker");

    let [a, b, c] = ["a", "b", "c"].map(|short| format!("com.example/{short}"));
    assert_eq!(names_on(&registry, "/search?sort=newest"), [&*b, &*c, &*a]);
    assert_eq!(names_on(&registry, "/search?sort=name"), [&*c, &*b, &*a]);
}

#[test]
fn odd_parameters_get_a_sensible_page() {
    let db = Db::sqlite();
    let entries: Vec<Value> = (0..55)
        .map(|n| dated(&format!("com.example/s{n}"), "1", "Server", 2025))
        .collect();
    db.import(&entries);
    db.run_with_file(
        "collection apply FILE",
        "slug = 'c'\nservers = [{name = 'com.example'}]",
    )
    .ok();
    let registry = db.serve("--no-worker");

    registry.get("/search?page=0").is(200, "1–20 of 55");
    registry.get("/search?page=99").is(200, "41–55 of 55");
    assert_eq!(names_on(&registry, "/search?page=99").len(), 15);
    registry.get("/c/c?page=0").is(200, "Next page");
    assert_eq!(
        registry.get("/c/c?page=99").header("location"),
        "/c/c?page=2"
    );

    registry
        .get("/search?verified=TRUE")
        .is(200, "Remove the filter Verified here")
        .is(200, "0 servers");
    registry.get("/search?verified=0").is(200, "55 servers");

    let feed = registry.get("/feed.atom").text;
    let next = parts_between(&feed, "rel=\"next\" href=\"", "\"")[0];
    let earlier = registry.get(next.strip_prefix(&registry.url).unwrap()).text;
    assert_eq!(
        [&feed, &earlier].map(|page| page.matches("<entry>").count()),
        [50, 5]
    );
}

#[test]
fn codes_are_put_in_words_and_shares_are_of_servers() {
    let db = Db::sqlite();
    let observed = |outcome: &str| {
        let observation = json!({"outcome": outcome, "url": TIDES_URL});
        observed_entry(remote(TIDES, "1.0.0", TIDES_URL), observation)
    };
    let bare = with(
        entry("com.example/bare", "1"),
        json!({"description": "Runs `<b>` often"}),
    );
    db.import(&[observed("ok"), json!({"server": bare})]);
    db.import(&[observed("auth_required")]);
    let registry = db.serve("--no-worker");

    registry
        .get("/changes")
        .is(200, "<del>Answers</del> → <ins>Answers after sign-in</ins>");
    registry
        .get("/search")
        .is(200, "Runs <code>&#60;b&#62;</code> often");

    let stats = registry.get("/stats").text;
    has(parts_between(&stats, "kind=remote", "</li>")[0], ">50%");
    has(
        parts_between(&stats, "outcome=auth_required", "</li>")[0],
        ">100%",
    );
}
