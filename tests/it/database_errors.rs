//! A statement that fails is a logged 500. Only a database that is lost is a 503.

use crate::support::*;

const NAME: &str = "com.example/app";

/// What the database's error says after [`refuse_inserts`].
pub const REFUSAL: &str = "refused_for_the_test";

on_both!(
    a_broken_constraint_is_a_500,
    a_row_that_cannot_be_read_is_a_500,
    a_job_whose_result_is_refused_stays_in_the_queue
);

/// Makes every insert into the table break a constraint.
pub fn refuse_inserts(db: &Db, table: &str) {
    if db.url.is_some() {
        db.sql(&format!(
            "ALTER TABLE {table} ADD CONSTRAINT {REFUSAL} CHECK (FALSE) NOT VALID"
        ));
    } else {
        db.sql(&format!(
            "CREATE TRIGGER {REFUSAL} BEFORE INSERT ON {table}
             BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        ));
    }
}

pub fn allow_inserts(db: &Db, table: &str) {
    if db.url.is_some() {
        db.sql(&format!("ALTER TABLE {table} DROP CONSTRAINT {REFUSAL}"));
    } else {
        db.sql(&format!("DROP TRIGGER {REFUSAL}"));
    }
}

/// The cause is in the log and not in the answer, and nobody is told to try again.
#[track_caller]
fn assert_internal_error(registry: &Registry, answer: &Answer, cause: &str) {
    answer.is(500, "its log has the cause");
    assert_eq!(answer.header("retry-after"), "");
    lacks(&answer.text, cause);
    has(&registry.log(), cause);
}

fn a_broken_constraint_is_a_500(db: Db) {
    let registry = db.serve("--no-worker");
    refuse_inserts(&db, "changes");

    let answer = registry.try_publish(registry.admin(), &entry(NAME, "1"));
    assert_internal_error(&registry, &answer, REFUSAL);
    registry.get("/readyz").ok();

    // The same version is no duplicate, so nothing of the failed write was kept.
    allow_inserts(&db, "changes");
    registry.publish(&entry(NAME, "1"));
}

fn a_row_that_cannot_be_read_is_a_500(db: Db) {
    let registry = db.serve("--no-worker");

    db.sql(
        "INSERT INTO blocks (pattern, version, is_takedown, reason)
         VALUES ('not a pattern', '', FALSE, 'Spam')",
    );
    let answer = registry.try_publish(registry.admin(), &entry(NAME, "1"));
    assert_internal_error(&registry, &answer, "decoding column");

    db.sql("ALTER TABLE versions RENAME COLUMN document TO mislaid");
    let list = registry.get("/v0.1/servers?include_deleted=true");
    assert_internal_error(&registry, &list, "document");
}

fn a_job_whose_result_is_refused_stays_in_the_queue(db: Db) {
    let server = Mcp::new(&[tool("forecast", "")]);
    let registry = db.serve("--no-worker");
    registry.publish(&remote(NAME, "1", &server.url));

    refuse_inserts(&db, "observations");
    has(&db.run("worker --once").err, REFUSAL);
    assert_eq!(server.mock.calls("tools/list"), 1);

    // The job would wait for half a minute before it is tried again.
    allow_inserts(&db, "observations");
    db.sql("UPDATE jobs SET due_at = 0");
    registry
        .get("/metrics")
        .is(200, "mcpdex_queue_depth{kind=\"crawl\"} 1");

    db.run("worker --once").ok();
    assert_eq!(registry.observed(NAME)["tools"][0]["name"], "forecast");
}

#[test]
fn postgres_that_refuses_connections_is_a_503_and_the_worker_waits() {
    let db = need!(Db::postgres());
    let other = db.another();
    let url: url::Url = db.url.as_ref().unwrap().parse().unwrap();
    let database = url.path().trim_start_matches('/');

    let server = Mcp::new(&[tool("forecast", "")]);
    let registry = db.serve("");
    let token = registry.admin();

    other.sql(&format!(
        "ALTER DATABASE {database} ALLOW_CONNECTIONS FALSE"
    ));
    other.sql(&format!(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{database}'"
    ));
    for answer in [
        registry.get("/v0.1/servers"),
        registry.try_publish(token, &entry(NAME, "1")),
    ] {
        answer.is(503, "database is not available");
        assert_ne!(answer.header("retry-after"), "");
    }
    until("the worker notices", || {
        registry.log().contains("Jobs could not be taken")
    });

    other.sql(&format!("ALTER DATABASE {database} ALLOW_CONNECTIONS TRUE"));
    registry.publish(&remote(NAME, "1", &server.url));
    assert_eq!(registry.observed(NAME)["tools"][0]["name"], "forecast");
}
