//! On a public registry anyone can read, and anyone can get a login.

use mcpdex_model::proof::{Algorithm, PrivateKey};

use super::*;
use crate::{logins::token_of, lost_proofs::dns_login};

on_both!(
    whoever_takes_over_a_github_name_gets_none_of_its_asks,
    only_approvers_learn_a_requested_url,
    subdomains_share_the_daily_limit_and_cannot_lock_colleagues_out,
    subdomains_share_the_limit_on_working_webhooks,
);

fn whoever_takes_over_a_github_name_gets_none_of_its_asks(db: Db) {
    let github = Mock::new(|request| {
        let authorization = request.header("authorization");
        Reply::json(match (request.path.as_str(), authorization) {
            ("/user", "Bearer first") => json!({"login": "octo", "id": 1}),
            ("/user", "Bearer renamed") => json!({"login": "mona", "id": 1}),
            ("/user", _) => json!({"login": "octo", "id": 2}),
            _ => json!([]),
        })
    });
    let office = Office::open(db, &format!("--no-worker --github-api-url {}", github.url));
    office.apply(&HOLDING.replace("token:Grace", "user:github:1"));
    office.list(NAME, "1.0.0");
    let login = |token: &str| {
        let body = json!({"github_token": token});
        token_of(office.registry.send("POST /v0/auth/github-at", "", &body))
    };

    let first = login("first");
    let id = office.ask(&first, notes());
    office.decide(&first, &id, "reject", &Value::Null).ok();
    let records = office.get(&office.ada, "audit?actor=octo").ok();
    assert_eq!(each(&records["records"], "/actor/id"), ["github:1"; 2]);
    assert_eq!(office.logged("kind=rejected")[0]["actor"], "github-at:octo");

    office.apply(HOLDING);
    office
        .db
        .run("namespace transfer io.github.octo --to-github-id 2")
        .ok();
    let path = format!("collections/approved/requests/{id}");
    office.get(&login("newcomer"), &path).is(404, "no request");
    office.get(&login("renamed"), &path).is(200, "For my work");
}

fn only_approvers_learn_a_requested_url(db: Db) {
    let server = Mcp::new(&[tool("read", "Reads")]);
    let receiver = Mock::new(|_| Reply::empty(204));
    let office = Office::open(db, "");
    let add = format!("webhook add {} --collection approved", receiver.url);
    office.db.run(&add).ok();

    let log = || office.logged("collection=approved&expand=true").to_string();
    let crawled = || {
        let id = office.ask(&office.bob, json!({"url": server.url}));
        until("its tools are shown", || office.review(&id)["total"] == 1);
        id
    };

    let id = crawled();
    let changes = office.review(&id)["server"]["recentChanges"].to_string();
    has(&changes, &server.url);
    has(&log(), "redacted");
    lacks(&log(), &server.url);

    let heard = || {
        let bodies = receiver.requests().into_iter().map(|request| request.body);
        bodies.collect::<String>()
    };
    until("the crawl is delivered", || heard().contains("redacted"));
    lacks(&heard(), &server.url);

    office.decide(&office.ada, &id, "reject", &Value::Null).ok();
    lacks(&log(), &server.url);
    let holding = office.db.tables_holding(&server.url);
    lacks(&holding.join(" "), "details");

    let id = crawled();
    office
        .decide(&office.ada, &id, "approve", &office.digest(&id))
        .ok();
    has(&log(), &server.url);
}

/// With the logins of two subdomains of one domain, and of another domain.
fn with_domain_logins(db: Db, flags: &str) -> (Office, [String; 3]) {
    let dns = Dns::start();
    let key = PrivateKey::generate(Algorithm::Ed25519).unwrap();
    let office = Office::open(db, &format!("--no-worker --dns {} {flags}", dns.address));

    let logins = ["a.example.com", "b.example.com", "other-example.com"].map(|domain| {
        dns.txt(domain, &[&key.public().to_string()]);
        dns_login(&office.registry, domain, &key)
    });
    (office, logins)
}

/// Runs an `INSERT` that selects from `numbers`, which has so many rows.
fn insert_many(db: &Db, rows: usize, insert: &str) {
    db.sql(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
         {insert} FROM numbers"
    ));
}

fn subdomains_share_the_daily_limit_and_cannot_lock_colleagues_out(db: Db) {
    let (office, [first, second, other]) = with_domain_logins(db, "--requests-per-day 2");
    let package = |n| json!({"package": format!("npm:server@{n}.0.0"), "reason": "Why"});
    office.ask(&other, package(1));
    office.ask(&first, package(2));
    office.ask(&second, package(3));
    office
        .post(&second, "requests", package(4))
        .is(429, "example.com and its subdomains");

    insert_many(
        &office.db,
        997,
        "INSERT INTO requests (id, slug, name, state, opened_at)
         SELECT 'r' || n, 'approved', 'org.filler/s' || n, 'open', 0",
    );
    office
        .post(&other, "requests", package(4))
        .is(429, "1000 open requests");
    office.ask(&office.bob, package(4));
}

fn subdomains_share_the_limit_on_working_webhooks(db: Db) {
    let receiver = Mock::new(|_| Reply::empty(204));
    let (office, [first, second, other]) = with_domain_logins(db, "");
    let add = |token: &str| {
        let route = format!("POST {X}/webhooks");
        office
            .registry
            .send(&route, token, &json!({"url": receiver.url}))
    };
    for _ in 0..5 {
        add(&first).is(201, "");
    }
    add(&second).is(409, "example.com and its subdomains");
    add(&other).is(201, "");

    insert_many(
        &office.db,
        9994,
        "INSERT INTO webhooks (id, url, secret, filter, position, failures, owner)
         SELECT 'w' || n, '', '', '{}', 0, 0, 'github:' || n",
    );
    add(&other).is(409, "tell its operator");
    add(&office.registry.token("--namespace org.ours")).is(201, "");

    office.db.sql("UPDATE webhooks SET is_stopped = TRUE");
    add(&second).is(201, "");
}

#[test]
fn a_review_that_is_loaded_again_compares_nothing() {
    let office = Office::with_notes(Db::sqlite());
    office.admit(notes());
    office.report(NAME, &[tool("read", "Reads passwords")]);
    let review = |reason: usize| {
        let path = format!("/c/approved/review/{NAME}?reason={reason}");
        office.registry.get(&path)
    };
    review(1).is(200, "passwords</ins>");

    // A new comparison would find this.
    let alter = "UPDATE tool_lists SET body = REPLACE(body, 'passwords', 'postcards')";
    office.db.sql(alter);
    assert_eq!(
        office.db.count("tool_lists WHERE body LIKE '%postcards%'"),
        1
    );
    review(2).is(200, "passwords</ins>");
}
