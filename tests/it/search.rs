//! Search: what it finds, in which order, and its filters.

use std::collections::HashSet;

use crate::{importing::observed_entry, packages::package, support::*};

fn described(name: &str, description: &str) -> Value {
    with(entry(name, "1"), json!({"description": description}))
}

/// An entry to import, which says that it has no observation.
fn unobserved(name: &str, description: &str) -> Value {
    json!({
        "server": described(name, description),
        "_meta": {"dev.mcpdex/observations": []},
    })
}

fn results(registry: &Registry, query: &str) -> Value {
    registry.get(&format!("{X}/search?{query}")).ok()
}

/// The names on the first page of results.
fn names(registry: &Registry, query: &str) -> Vec<String> {
    each(&results(registry, query)["hits"], "/name")
}

fn entries_in_several_languages() -> Vec<Value> {
    let tools = json!([
        tool("listFerryRoutes", ""),
        tool("cancel_booking.now", ""),
        {
            "name": "plan",
            "inputSchema": {"properties": {"altitude": {"description": "Above the fjord"}}},
        },
    ]);
    vec![
        observed_entry(
            described("com.a/trips", "Booking journeys"),
            json!({"outcome": "ok", "tools": tools}),
        ),
        unobserved("com.b/cafe", "Résumés for a café"),
        unobserved("com.c/tenki", "東京の天気予報を取得します"),
        unobserved("com.d/ditu", "提供地图和路线规划服务"),
        unobserved("com.e/kube", "Manages Kubernetes clusters"),
        unobserved("com.f/fan", "kube kube kube, like com.e/kube"),
    ]
}

#[test]
fn text_is_found_as_people_type_it() {
    const NO_TOOL: &str = "";
    let db = Db::sqlite();
    db.import(&entries_in_several_languages());
    let registry = db.serve("--no-worker");
    let assert_best_hit = |text: &str, name: &str, tool: &str| {
        let best = &registry.search(text)["hits"][0];
        let best_tool = best["matchedTools"][0].as_str().unwrap_or(NO_TOOL);
        assert_eq!(best["name"], name, "{text}");
        assert_eq!(best_tool, tool, "{text}");
    };

    // Words of a tool's name or of its parameters, in any form.
    assert_best_hit("ferry route", "com.a/trips", "listFerryRoutes");
    assert_best_hit("CancelBooking", "com.a/trips", "cancel_booking.now");
    assert_best_hit("fjords", "com.a/trips", "plan");
    let question = "Please, could you list the ferries that I can take?";
    assert_best_hit(question, "com.a/trips", "listFerryRoutes");

    // Accents, and scripts that have no spaces.
    assert_best_hit("resume", "com.b/cafe", NO_TOOL);
    assert_best_hit("天気", "com.c/tenki", NO_TOOL);
    assert_best_hit("路线规划", "com.d/ditu", NO_TOOL);

    // A typo, the start of a word, and a whole name that another entry repeats.
    assert_best_hit("kuberentes", "com.e/kube", NO_TOOL);
    assert_best_hit("clust", "com.e/kube", NO_TOOL);
    assert_best_hit("COM.E/kube", "com.e/kube", NO_TOOL);

    // Any text is a valid query, up to a length.
    let longest = "x".repeat(1000);
    for text in ["\"", "a:b AND (", "*", "-", "\\", "the", "😀", &longest] {
        assert!(registry.search(text)["total"].is_u64());
    }
    registry
        .get(&format!("{X}/search?q={}", "x".repeat(1001)))
        .is(422, "query.q");
}

/// A thousand clones about the weather, two real servers about it, and one about something else.
fn entries_with_spam() -> Vec<Value> {
    let mut entries: Vec<_> = (0..1000)
        .map(|number| unobserved(&format!("com.spam.s{number}/clone"), "Weather weather"))
        .collect();

    for (name, outcome) in [("org.un/one", "unreachable"), ("org.ok/one", "ok")] {
        let document = described(name, "Weather for sailors");
        let observation = json!({"outcome": outcome, "era": "dual"});
        entries.push(observed_entry(document, observation));
    }

    let database = described("org.sql/one", "Queries a PostgreSQL database");
    let packages = json!({"packages": [package("npm", "sql", json!({}))]});
    entries.push(with(database, packages));
    entries
}

#[test]
fn ranking_filters_and_sorts() {
    let db = Db::sqlite();
    db.import(&entries_with_spam());
    let registry = db.serve("--no-worker");

    // The clones do not fill the first page, and a server that works comes before one that is down.
    let mut first_page = names(&registry, "q=weather&limit=10");
    first_page.retain(|name| name.starts_with("org."));
    assert_eq!(first_page, ["org.ok/one", "org.un/one"]);

    check_facets_and_filters(&registry);
    check_a_new_server(&registry);
    check_paging(&registry);

    // A part of a word is found by name alone, and these rows lie far apart among its matches.
    let ends = ["com.a/first", "com.z/last"];
    db.import(&ends.map(|name| entry(name, "7")));
    assert_eq!(
        registry.rows("/v0.1/servers", "search=.&version=7"),
        ends.map(|name| format!("{name}@7"))
    );
}

fn check_facets_and_filters(registry: &Registry) {
    let facets = &registry.search("sailors")["facets"];
    assert_eq!(facets["outcome"], json!({"ok": 1, "unreachable": 1}));
    assert_eq!(facets["era"], json!({"dual": 2}));
    assert_eq!(facets["namespace"], json!({"org.ok": 1, "org.un": 1}));

    let either_outcome = "outcome=ok&outcome=unreachable&era=dual&sort=name";
    assert_eq!(
        names(registry, either_outcome),
        ["org.ok/one", "org.un/one"]
    );

    let many_filters = "kind=local&packageType=npm&transport=stdio\
        &category=databases&verified=false&namespace=ORG.sql";
    assert_eq!(names(registry, many_filters), ["org.sql/one"]);

    registry
        .get(&format!("{X}/search?sort=stars"))
        .is(422, "relevance");
}

/// It has the categories that its publisher chose, and comes first in the sorts by time.
fn check_a_new_server(registry: &Registry) {
    const NAME: &str = "org.new/database";
    let meta = json!({
        "io.modelcontextprotocol.registry/publisher-provided": {
            "dev.mcpdex": {"categories": ["cloud"]},
        },
    });

    registry.publish(&with(entry(NAME, "1"), json!({"_meta": meta})));

    assert_eq!(registry.finds(NAME, NAME)["categories"], json!(["cloud"]));
    assert_eq!(names(registry, "sort=newest&limit=1"), [NAME]);
    assert_eq!(names(registry, "sort=changed&limit=1"), [NAME]);
}

/// The pages hold every match, and none twice.
fn check_paging(registry: &Registry) {
    let mut found = HashSet::new();
    let mut page = results(registry, "q=weather&limit=100");
    loop {
        for name in each(&page["hits"], "/name") {
            let is_new = found.insert(name);
            assert!(is_new);
        }
        let Some(cursor) = page["nextCursor"].as_str() else {
            break;
        };
        page = results(registry, &format!("limit=100&cursor={cursor}"));
    }
    assert_eq!(found.len(), 1002);

    let spam = registry.walk("/v0.1/servers", 100, "search=spam");
    assert_eq!(spam.as_array().unwrap().len(), 1000);
}
