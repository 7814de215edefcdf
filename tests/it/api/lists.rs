//! The list of servers: its order, its filters and its search.

use mcpdex_model::Timestamp;

use crate::support::*;

const LIST: &str = "/v0.1/servers";

on_both!(a_list_is_sorted_and_filtered, a_list_is_searched);

/// Each entry that the query lists, as `name@version`.
#[track_caller]
fn listed(registry: &Registry, query: &str) -> Vec<String> {
    registry.rows(LIST, query)
}

fn a_list_is_sorted_and_filtered(db: Db) {
    let registry = db.serve("--no-worker");
    for (name, version) in [
        ("com.xb/xx", "1.9.0"),
        ("com.xb/xx", "1.10.0"),
        ("com.xa/a_b", "1"),
        ("com.xZ/zz", "1"),
        ("com.xa/a-b", "a+b&c#d"),
        ("com.xa/aB", "1"),
    ] {
        registry.publish(&entry(name, version));
    }

    // The order is that of the bytes, whatever the database's locale.
    let sorted = [
        "com.xZ/zz@1",
        "com.xa/a-b@a+b&c#d",
        "com.xa/aB@1",
        "com.xa/a_b@1",
        "com.xb/xx@1.10.0",
        "com.xb/xx@1.9.0",
    ];
    assert_eq!(listed(&registry, ""), sorted);
    assert_eq!(listed(&registry, "version=latest"), sorted[..5]);
    assert_eq!(listed(&registry, "version=1.9.0"), ["com.xb/xx@1.9.0"]);

    // A last page that is exactly full has no cursor.
    let full_page = registry.get("/v0.1/servers?limit=6").ok();
    assert_eq!(full_page["metadata"], json!({"count": 6}));
    registry
        .get("/v0.1/servers?cursor=com.xa/aB:1")
        .is(400, "cursor is damaged");

    check_updates_and_deletions(&registry);
}

fn check_updates_and_deletions(registry: &Registry) {
    let since_now = format!("updated_since={}", Timestamp::now());
    registry
        .set_status(registry.admin(), "com.xb/xx", "1.10.0", "deleted")
        .ok();
    registry.db.import(&[json!({
        "server": entry("org.old/one", "1"),
        "_meta": {OFFICIAL: {"publishedAt": "2025-01-01T00:00:00Z"}},
    })]);

    // The version that became the latest is an update too, and so is an import with an old date.
    until("the import shows", || {
        listed(registry, &since_now) == ["com.xb/xx@1.10.0", "com.xb/xx@1.9.0", "org.old/one@1"]
    });

    // Deleted versions are left out, unless one asks for them or for updates.
    let since_2020 = "updated_since=2020-01-01T00:00:00+02:00";
    assert_eq!(listed(registry, since_2020).len(), 7);
    assert_eq!(registry.rows("/v0/servers", "").len(), 6);
    let with_deleted = registry.rows("/v0/servers", "include_deleted=true");
    assert_eq!(with_deleted.len(), 7);

    registry
        .get("/v0.1/servers?updated_since=2026-01-01")
        .is(400, "RFC3339");
    registry
        .get(&format!("{LIST}?{since_now}&include_deleted=false"))
        .is(400, "include_deleted");
}

fn a_list_is_searched(db: Db) {
    let registry = db.serve("--no-worker");
    for (name, description) in [
        ("com.example/rainfall", "Measures water"),
        ("org.other/sky", "Rain and rain radar"),
        ("org.other/brains", "Thinks"),
        ("org.other/un_related", "Else"),
    ] {
        for version in ["1.0.0", "2.0.0"] {
            let description = json!({"description": description});
            registry.publish(&with(entry(name, version), description));
        }
    }
    registry.finds("else", "org.other/un_related");

    check_what_matches(&registry);
    check_the_pages_of_a_search(&registry);
    check_a_new_name_and_its_takedown(&registry);
}

fn check_what_matches(registry: &Registry) {
    // Matches of a word come before names that only contain the text.
    assert_eq!(
        listed(registry, "search=RAIN&version=latest"),
        [
            "org.other/sky@2.0.0",
            "com.example/rainfall@2.0.0",
            "org.other/brains@2.0.0",
        ]
    );
    assert_eq!(listed(registry, "q=rain").len(), 6);

    // A whole name comes first, and one that does not exist finds nothing.
    assert_eq!(
        listed(registry, "search=org.other/brains")[..2],
        ["org.other/brains@1.0.0", "org.other/brains@2.0.0"]
    );
    assert!(listed(registry, "search=org.nobody/sky").is_empty());

    // The wildcards of SQL are plain characters.
    assert!(listed(registry, "search=%25").is_empty());
    assert_eq!(
        listed(registry, "search=_&version=latest"),
        ["org.other/un_related@2.0.0"]
    );

    // No match spans the end of one name and the start of another.
    for text in ["allorg", "kyorg", "nsorg"] {
        let matches = listed(registry, &format!("search={text}"));
        assert!(matches.is_empty(), "{text} finds {matches:?}");
    }
}

fn check_the_pages_of_a_search(registry: &Registry) {
    let one_by_one = registry.walk(LIST, 1, "search=rain");
    let all_at_once = registry.walk(LIST, 100, "search=rain");
    assert_eq!(each(&one_by_one, "/server"), each(&all_at_once, "/server"));

    let first_page = registry.get("/v0.1/servers?search=rain&limit=1").ok();
    let cursor = first_page["metadata"]["nextCursor"].as_str().unwrap();
    registry
        .get(&format!("{LIST}?search=sky&cursor={cursor}"))
        .is(400, "another search");
}

fn check_a_new_name_and_its_takedown(registry: &Registry) {
    let only_drainage = ["org.other/Drainage@1.0.0"];

    // A name is found both before and after the index has it.
    registry.publish(&entry("org.other/Drainage", "1.0.0"));
    assert_eq!(listed(registry, "search=aINAG"), only_drainage);
    registry.finds("drainage", "org.other/Drainage");
    assert_eq!(listed(registry, "search=aINAG"), only_drainage);

    let takedown = "moderate takedown org.other/Drainage --reason spam";
    registry.db.run(takedown).ok();
    until("it is gone", || listed(registry, "search=ainag").is_empty());
    assert_eq!(
        listed(registry, "search=ainag&include_deleted=true"),
        only_drainage
    );
}
