//! A list of changes is bounded in size, and still leads to every change.

use crate::support::*;

const NAME: &str = "com.example/app";
const REPORTS: usize = 10;
const TOOLS: usize = 12;

/// A full page, one more change of the largest size, and the changes' own members.
const MAX_PAGE_BYTES: usize = (1 << 20) + (300 << 10);

on_both!(lists_of_large_changes_are_bounded);

/// Each report but the first logs a change of over 200 KB, with a difference for each tool.
fn registry_with_large_changes(db: &Db) -> Registry {
    let registry = db.serve("--no-worker --rate-limit off");
    registry.publish(&entry(NAME, "1"));

    let route = format!("POST {X}/servers/com.example%2Fapp/observations");
    for round in 0..REPORTS {
        let description = round.to_string().repeat(9000);
        let tools: Vec<_> = (0..TOOLS)
            .map(|number| tool(&format!("tool{number}"), &description))
            .collect();
        let report = json!({"outcome": "ok", "tools": tools});
        registry.send(&route, registry.admin(), &report).ok();
    }
    registry
}

#[track_caller]
fn assert_has_every_difference(changes: &[Value]) {
    let counts: Vec<_> = changes
        .iter()
        .filter_map(|change| change["differences"].as_array())
        .map(Vec::len)
        .collect();
    assert_eq!(counts, [TOOLS; REPORTS - 1]);
}

fn lists_of_large_changes_are_bounded(db: Db) {
    let registry = registry_with_large_changes(&db);

    let first_page = registry.get(&format!("{X}/changes"));
    assert!(first_page.text.len() < MAX_PAGE_BYTES);
    assert_has_every_difference(registry.changes().as_array().unwrap());

    let mut history = Vec::new();
    let mut route = "history".to_owned();
    loop {
        let page = registry.about(NAME, &route);
        assert!(page.to_string().len() < MAX_PAGE_BYTES);
        history.extend(page["changes"].as_array().unwrap().clone());

        match page["nextCursor"].as_str() {
            Some(cursor) => route = format!("history?cursor={cursor}"),
            None => break,
        }
    }
    assert_has_every_difference(&history);

    // An overview has no next page, so it keeps every change and counts what it leaves out.
    let feed = registry.get("/feed.atom").text;
    assert_eq!(feed.matches("<entry>").count(), REPORTS);
    let all_left_out = regex::Regex::new(&format!(r"\b{TOOLS} (more|differences)")).unwrap();
    assert!(all_left_out.is_match(&registry.get("/changes").text));
}
