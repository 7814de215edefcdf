//! The audit records, and who may learn who asked and why.

use std::collections::BTreeSet;

use mcpdex_model::server::fill_template;
use regex::Regex;

use super::*;

on_both!(
    the_records_tell_the_story,
    the_page_and_the_csv_have_every_record,
    records_outlast_an_erasure_and_their_collection,
    only_approvers_learn_who_asked_and_why,
);

/// The oldest first.
fn story(office: &Office, token: &str, query: &str) -> Vec<String> {
    let records = office.get(token, &format!("audit?{query}")).ok()["records"].clone();
    let records = records.as_array().unwrap().iter().rev();
    records
        .map(|record| {
            let parts = [
                &record["actor"]["name"],
                &record["action"],
                &record["reason"],
            ];
            let words: Vec<_> = parts.into_iter().filter_map(Value::as_str).collect();
            words.join(" ")
        })
        .collect()
}

fn the_records_tell_the_story(db: Db) {
    let office = Office::with_notes(db);
    office.admit(notes());
    office
        .post(
            &office.grace,
            "remove",
            json!({"name": NAME, "reason": "Unused"}),
        )
        .ok();
    let mut in_ci = office
        .db
        .command("collection apply FILE --reason 'A second list'");
    std::fs::write(
        office.db.path("FILE"),
        "slug = 'other'\napprovers = ['token:Carol']",
    )
    .unwrap();
    run(in_ci.env("GITHUB_ACTOR", "linus")).ok();
    office
        .db
        .run("moderate block org.spam --reason Spam --by Root")
        .ok();
    office
        .db
        .run_with_file("collection apply FILE --dry-run", "slug = 'dry'")
        .ok();

    let all = [
        "applied",
        "Bob asked For my work",
        "Ada approved Reasons to approve",
        "Grace removed Unused",
        "linus applied A second list",
        "Root moderated Spam",
    ];
    let admin = office.registry.admin();
    assert_eq!(story(&office, admin, ""), all);
    assert_eq!(story(&office, &office.ada, ""), all[..4]);
    assert_eq!(story(&office, &office.carol, ""), all[4..5]);
    assert_eq!(
        story(&office, &office.carol, "collection=approved"),
        all[..0]
    );
    office
        .get(&office.bob, "audit")
        .is(403, "Only administrators");

    office
        .db
        .sql("UPDATE audit SET at = 1769903999999999 WHERE id = 1");
    for (query, expected) in [
        ("action=removed", &all[3..4]),
        ("actor=aDA", &all[2..3]),
        ("actor=%25", &all[..0]),
        ("server=Notes", &all[1..4]),
        ("from=2026-01-31&to=2026-01-31", &all[..1]),
        ("to=2026-01-30", &all[..0]),
        ("from=2026-02-01", &all[1..]),
    ] {
        assert_eq!(story(&office, admin, query), expected, "{query}");
    }
    office
        .get(admin, "audit?from=yesterday")
        .is(422, "expected a day");

    let first = office.get(admin, "audit?action=applied&limit=1").ok();
    let cursor = format!("cursor={}", first["nextCursor"].as_str().unwrap());
    assert_eq!(story(&office, admin, &cursor), all[..1]);

    let printed = office.db.run("audit --action removed").ok();
    has(
        &printed,
        "Grace removed com.example/notes [approved] “Unused”",
    );
}

fn the_page_and_the_csv_have_every_record(db: Db) {
    const SERVERS: usize = 520;
    let office = Office::with_notes(db);
    let entries: Vec<_> = (0..SERVERS)
        .map(|n| entry(&format!("org.many/s{n}"), "1"))
        .collect();
    office.db.import(&entries);
    office.apply(&format!("{HOLDING}\nservers = [{{name = 'org.many/*'}}]"));
    let reason = "=cmd|' /C calc'!A0,\"<b>\"\nZoë";
    office.ask(&office.bob, json!({"name": NAME, "reason": reason}));

    Visitor::of(&office.registry).get("/audit").is(303, "");
    Visitor::with_token(&office.registry, &office.bob)
        .get("/audit.csv")
        .is(403, "");
    let mut ada = Visitor::with_token(&office.registry, &office.ada);
    let page = ada.get("/audit");
    lacks(&page.is(200, "&#60;b&#62;").text, "<b>");
    has(page.header("cache-control"), "no-store");

    let next = Regex::new(r#"rel="next" href="([^"]+)""#).unwrap();
    let mut rows = 0;
    let mut path = Some("/audit?action=approved".to_owned());
    while let Some(href) = path {
        let page = ada.get(&href).text;
        rows += page.matches("<time").count();
        path = next
            .captures(&page)
            .map(|found| found[1].replace("&#38;", "&"));
    }
    assert_eq!(rows, SERVERS);

    let csv = ada.get("/audit.csv").text;
    has(&csv, office.db.run("audit --csv").ok().trim_end());

    // A real reader of CSV finds every record in its own row.
    let file = office.db.path("audit.csv");
    std::fs::write(&file, &csv).unwrap();
    let script = "import csv, json, sys; \
        print(json.dumps(list(csv.DictReader(open(sys.argv[1], encoding='utf-8-sig', newline='')))))";
    let rows = run(command(need!(program("python3")), "-c")
        .arg(script)
        .arg(file))
    .json();
    // So large a file is applied in steps, which has a record at each end.
    assert_eq!(each(&rows, "/at").len(), SERVERS + 4);
    assert_eq!(rows[0]["actor_name"], "Bob");
    assert_eq!(rows[0]["reason"], "'=cmd|' /C calc'!A0,\"<b>\" Zoë");
}

fn records_outlast_an_erasure_and_their_collection(db: Db) {
    let office = Office::open(db, "--no-worker");
    let id = office.ask(&office.bob, json!({"url": "https://a.example/PERSONAL"}));
    let request = office.review(&id)["request"].clone();
    office
        .decide(&office.ada, &id, "approve", &request["digest"])
        .ok();
    let before = story(&office, &office.ada, "");

    let name = request["name"].as_str().unwrap();
    office
        .db
        .run(&format!("moderate erase {name} --reason Leaked"))
        .ok();
    assert_eq!(story(&office, &office.ada, ""), before);
    assert_eq!(office.db.tables_holding("PERSONAL"), [""; 0]);

    // The approvers of a new collection with the same slug learn nothing of the old one.
    office
        .db
        .run("collection remove approved --reason Moved")
        .ok();
    office.apply(&HOLDING.replace("Ada", "Carol"));
    assert_eq!(story(&office, &office.carol, ""), ["applied"]);
    let path = format!("collections/approved/requests/{id}");
    office.get(&office.carol, &path).is(404, "");

    let all = story(&office, office.registry.admin(), "");
    assert_eq!(all[..3], before);
    assert_eq!(all[3..], ["moderated Leaked", "deleted Moved", "applied"]);
}

/// Every `GET` of the API, for each request and server.
fn api_paths(office: &Office, ids: &[String], names: &[String]) -> BTreeSet<String> {
    let document = office.registry.get("/openapi.json").ok();
    let mut paths = BTreeSet::new();
    for (template, methods) in document["paths"].as_object().unwrap() {
        if methods.get("get").is_none() {
            continue;
        }
        for (id, name) in ids.iter().zip(names) {
            let path = fill_template(template, |variable, _| {
                Some(match variable {
                    "id" => id.clone(),
                    "name" => name.replace('/', "%2F"),
                    "version" => "latest".into(),
                    _ => "approved".into(),
                })
            });
            paths.insert(format!("{path}?expand=true"));
            paths.insert(format!("{path}?collection=approved"));
        }
    }
    paths
}

/// All that the holder of a token can read: the API, and every page that links lead to.
fn everything_read_by(
    office: &Office,
    token: &str,
    api: &BTreeSet<String>,
    start: &[String],
) -> String {
    let registry = &office.registry;
    let mut text = String::new();
    for path in api {
        text += &registry
            .send(&format!("GET {path}"), token, &Value::Null)
            .text;
    }

    let mut visitor = match token {
        "" => Visitor::of(registry),
        token => Visitor::with_token(registry, token),
    };
    let link = Regex::new(r#"href="(/[^"?#]*)"#).unwrap();
    let mut seen = BTreeSet::new();
    let mut waiting = start.to_vec();
    while let Some(path) = waiting.pop() {
        if seen.insert(path.clone()) {
            let page = visitor.get(&path).text;
            waiting.extend(link.captures_iter(&page).map(|found| found[1].to_owned()));
            text += &page;
        }
    }
    text
}

fn only_approvers_learn_who_asked_and_why(db: Db) {
    let server = Mcp::new(&[tool("read", "Reads")]);
    let receiver = Mock::new(|_| Reply::empty(204));
    let office = Office::open(db, "--rate-limit off --log debug");
    office.apply("slug = 'other'\napprovers = ['token:Carol']");
    for filter in ["", "--collection approved"] {
        office
            .db
            .run(&format!("webhook add {} {filter}", receiver.url))
            .ok();
    }

    let asker = office
        .db
        .run("token create --read --label MARKED-NAME --json")
        .json();
    let markers = [
        "MARKED-NAME",
        "MARKED-REASON",
        asker["id"].as_str().unwrap(),
    ];
    let asker = asker["token"].as_str().unwrap();
    let mut wanted = vec![json!({"url": server.url})];
    for short in ["approved", "rejected", "open"] {
        let name = format!("com.example/{short}");
        office.registry.publish(&entry(&name, "1.0.0"));
        wanted.push(json!({"name": name}));
    }

    let mut ids = Vec::new();
    let mut names = Vec::new();
    for body in wanted {
        let id = office.ask(
            asker,
            with(body.clone(), json!({"reason": "MARKED-REASON"})),
        );
        office.ask(&office.bob, body);
        names.push(
            office.review(&id)["request"]["name"]
                .as_str()
                .unwrap()
                .to_owned(),
        );
        ids.push(id);
    }
    until("the URL is crawled", || {
        office.review(&ids[0])["total"] == 1
    });
    for (id, decision) in ids.iter().zip(["approve", "approve", "reject"]) {
        office
            .decide(&office.ada, id, decision, &office.digest(id))
            .ok();
    }

    let api = api_paths(&office, &ids, &names);
    let mut pages = ["/", "/audit", "/audit.csv", "/queue", "/c/approved"]
        .map(String::from)
        .to_vec();
    pages.extend(ids.iter().map(|id| format!("/c/approved/requests/{id}")));
    for name in &names {
        pages.push(format!("/servers/{name}"));
        pages.push(format!("/c/approved/servers/{name}"));
        pages.push(format!("/c/approved/review/{name}"));
    }
    let changes = office.registry.changes().as_array().unwrap().len();
    pages.extend((1..=changes).map(|seq| format!("/changes/{seq}")));

    // The approver goes first, so that a cache that kept her answers would give them away.
    let of_approver = everything_read_by(&office, &office.ada, &api, &pages);
    let mut of_others = String::new();
    for token in ["", &office.bob, &office.carol] {
        of_others += &everything_read_by(&office, token, &api, &pages);
    }

    let delivered = || {
        let deliveries = receiver.requests().into_iter();
        deliveries.map(|delivery| delivery.body).collect::<String>()
    };
    until("both webhooks have the last decision", || {
        delivered().matches("Reasons to reject").count() >= 2
    });
    of_others += &delivered();
    of_others += &office.registry.log();
    for line in [
        "export",
        "collection export approved",
        "collection list approved",
    ] {
        of_others += &office.db.run(line).ok();
    }

    for marker in markers {
        has(&of_approver, marker);
        let leak = of_others.lines().find(|line| line.contains(marker));
        assert_eq!(leak, None, "{marker}");
    }
    assert_eq!(office.db.tables_holding("MARKED-REASON"), ["audit.reason"]);
}
