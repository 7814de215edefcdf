use crate::{packages::package, support::*};

fn described(name: &str, description: &str, observation: Value) -> Value {
    let observations: Vec<_> = [observation].into_iter().filter(Value::is_object).collect();
    json!({"server": with(entry(name, "1"), json!({"description": description})), "_meta": {"dev.mcpdex/observations": observations}})
}

fn names(registry: &Registry, query: &str) -> Vec<String> {
    each(
        &registry.get(&format!("{X}/search?{query}")).ok()["hits"],
        "/name",
    )
}

#[test]
fn text_is_found_as_people_type_it() {
    let db = Db::sqlite();
    let with_parameter = json!({"name": "plan", "inputSchema": {"properties": {"altitude": {"description": "Above the fjord"}}}});
    db.import(&[
        described("com.a/trips", "Booking journeys", json!({"outcome": "ok", "tools": [tool("listFerryRoutes", ""), tool("cancel_booking.now", ""), with_parameter]})),
        described("com.b/cafe", "Résumés for a café", Value::Null),
        described("com.c/tenki", "東京の天気予報を取得します", Value::Null),
        described("com.d/ditu", "提供地图和路线规划服务", Value::Null),
        described("com.e/kube", "Manages Kubernetes clusters", Value::Null),
        described("com.f/fan", "kube kube kube, like com.e/kube", Value::Null),
    ]);
    let registry = db.serve("--no-worker");
    for (text, name, tool) in [
        ("ferry route", "com.a/trips", "listFerryRoutes"),
        ("CancelBooking", "com.a/trips", "cancel_booking.now"),
        ("fjords", "com.a/trips", "plan"),
        (
            "Please, could you list the ferries that I can take?",
            "com.a/trips",
            "listFerryRoutes",
        ),
        ("resume", "com.b/cafe", ""),
        ("天気", "com.c/tenki", ""),
        ("路线规划", "com.d/ditu", ""),
        ("kuberentes", "com.e/kube", ""),
        ("clust", "com.e/kube", ""),
        ("COM.E/kube", "com.e/kube", ""),
    ] {
        let best = &registry.search(text)["hits"][0];
        assert_eq!(
            (
                best["name"].as_str(),
                best["matchedTools"][0].as_str().unwrap_or_default()
            ),
            (Some(name), tool),
            "{text}"
        );
    }
    for text in [
        "\"",
        "a:b AND (",
        "*",
        "-",
        "\\",
        "the",
        "😀",
        &"x".repeat(1000),
    ] {
        assert!(registry.search(text)["total"].is_u64());
    }
    registry
        .get(&format!("{X}/search?q={}", "x".repeat(1001)))
        .is(422, "query.q");
}

#[test]
fn ranking_filters_and_sorts() {
    let db = Db::sqlite();
    let mut entries: Vec<_> = (0..1000)
        .map(|at| {
            described(
                &format!("com.spam.s{at}/clone"),
                "Weather weather",
                Value::Null,
            )
        })
        .collect();
    entries.extend(["unreachable", "ok"].map(|outcome| {
        described(
            &format!("org.{}/one", &outcome[..2]),
            "Weather for sailors",
            json!({"outcome": outcome, "era": "dual"}),
        )
    }));
    entries.push(with(
        entry("org.sql/one", "1"),
        json!({"description": "Queries a PostgreSQL database", "packages": [package("npm", "sql", json!({}))]}),
    ));
    db.import(&entries);
    let registry = db.serve("--no-worker");
    let first_page = names(&registry, "q=weather&limit=10");
    assert_eq!(
        first_page
            .iter()
            .filter(|name| name.starts_with("org."))
            .collect::<Vec<_>>(),
        ["org.ok/one", "org.un/one"]
    );
    let facets = &registry.search("sailors")["facets"];
    assert_eq!(
        (&facets["outcome"], &facets["era"], &facets["namespace"]),
        (
            &json!({"ok": 1, "unreachable": 1}),
            &json!({"dual": 2}),
            &json!({"org.ok": 1, "org.un": 1})
        )
    );
    assert_eq!(
        names(
            &registry,
            "outcome=ok&outcome=unreachable&era=dual&sort=name"
        ),
        ["org.ok/one", "org.un/one"]
    );
    assert_eq!(
        names(
            &registry,
            "kind=local&packageType=npm&transport=stdio&category=databases&verified=false&namespace=ORG.sql"
        ),
        ["org.sql/one"]
    );
    registry
        .get(&format!("{X}/search?sort=stars"))
        .is(422, "relevance");

    let chosen = json!({"_meta": {"io.modelcontextprotocol.registry/publisher-provided": {"dev.mcpdex": {"categories": ["cloud"]}}}});
    registry.publish(&with(entry("org.new/database", "1"), chosen));
    assert_eq!(
        registry.finds("org.new/database", "org.new/database")["categories"],
        json!(["cloud"])
    );
    assert_eq!(
        [
            names(&registry, "sort=newest&limit=1"),
            names(&registry, "sort=changed&limit=1")
        ],
        [["org.new/database"]; 2]
    );
    let (mut query, mut all) = (
        "q=weather&limit=100".to_owned(),
        std::collections::HashSet::new(),
    );
    while let Ok(page) = registry
        .get(&format!("{X}/search?{query}"))
        .text
        .parse::<Value>()
    {
        assert!(
            each(&page["hits"], "/name")
                .into_iter()
                .all(|name| all.insert(name))
        );
        let Some(cursor) = page["nextCursor"].as_str() else {
            break;
        };
        query = format!("limit=100&cursor={cursor}");
    }
    assert_eq!(
        (
            all.len(),
            registry
                .walk("/v0.1/servers", 100, "search=spam")
                .as_array()
                .unwrap()
                .len()
        ),
        (1002, 1000)
    );

    // A part of a word is found by name alone, and these rows lie far apart among its matches.
    let ends = ["com.a/first", "com.z/last"];
    db.import(&ends.map(|name| entry(name, "7")));
    assert_eq!(
        registry.rows("/v0.1/servers", "search=.&version=7"),
        ends.map(|name| format!("{name}@7"))
    );
}
