//! Jobs are queued together with their cause, and the queue's age is true.

use crate::{
    database_errors::{REFUSAL, allow_inserts, refuse_inserts},
    support::*,
};

const NAME: &str = "com.example/app";
/// Nothing connects to it, since these tests have no worker.
const URL: &str = "http://127.0.0.1:9/mcp";
const COLLECTION: &str = "slug = 'all'\n[[servers]]\nname = 'com.example/*'";

const HOUR_SECONDS: i64 = 3600;
const TWO_HOURS_MICROS: i64 = 2 * HOUR_SECONDS * 1_000_000;

on_both!(
    a_requested_job_is_as_old_as_its_request,
    a_request_does_not_hide_how_long_a_routine_job_has_waited,
    a_write_whose_jobs_cannot_be_queued_is_not_stored
);

fn gauge(registry: &Registry, name: &str, kind: &str) -> i64 {
    let start = format!("{name}{{kind=\"{kind}\"}} ");
    let metrics = registry.get("/metrics").text;
    let value = metrics.lines().find_map(|line| line.strip_prefix(&start));
    value.unwrap().parse().unwrap()
}

fn hours_waited(registry: &Registry, kind: &str) -> i64 {
    assert_eq!(gauge(registry, "mcpdex_queue_depth", kind), 1);
    gauge(registry, "mcpdex_queue_age_seconds", kind) / HOUR_SECONDS
}

fn a_requested_job_is_as_old_as_its_request(db: Db) {
    let registry = db.serve("--no-worker");
    // The other side once asked us to stay away, long ago.
    db.sql(&format!(
        "INSERT INTO timers (kind, target, next_at, not_before, thorough_at)
         VALUES ('facts', '{NAME}', 0, 1000000000000000, 0)"
    ));

    registry.publish(&remote(NAME, "1.0.0", URL));
    assert_eq!(hours_waited(&registry, "crawl"), 0);
    assert_eq!(hours_waited(&registry, "facts"), 0);

    db.sql(&format!(
        "UPDATE jobs SET waiting_since = waiting_since - {TWO_HOURS_MICROS}"
    ));
    registry.publish(&remote(NAME, "2.0.0", URL));
    assert_eq!(hours_waited(&registry, "crawl"), 2);
}

fn a_request_does_not_hide_how_long_a_routine_job_has_waited(db: Db) {
    db.import(&[remote(NAME, "1.0.0", URL)]);
    db.run_with_file("collection apply FILE", COLLECTION).ok();
    let registry = db.serve("--no-worker");
    assert_eq!(hours_waited(&registry, "crawl"), 0);

    db.sql(&format!(
        "UPDATE jobs SET due_at = due_at - {TWO_HOURS_MICROS}"
    ));
    assert_eq!(hours_waited(&registry, "crawl"), 2);

    registry.publish(&remote(NAME, "2.0.0", URL));
    assert_eq!(hours_waited(&registry, "crawl"), 2);
}

fn a_write_whose_jobs_cannot_be_queued_is_not_stored(db: Db) {
    db.import(&[remote(NAME, "1.0.0", URL)]);
    let registry = db.serve("--no-worker");
    let log_before = registry.changes();
    refuse_inserts(&db, "jobs");

    // The crawls of a collection's members.
    db.run_with_file("collection apply FILE", COLLECTION)
        .fails(REFUSAL);
    registry.get("/c/all/v0.1/servers").is(404, "");

    // The crawl of a new version.
    registry
        .try_publish(registry.admin(), &remote(NAME, "2.0.0", URL))
        .is(500, "");

    // The deliveries of a webhook.
    db.run(&format!("webhook add {URL}")).ok();
    registry
        .set_status(registry.admin(), NAME, "1.0.0", "deprecated")
        .is(500, "");

    assert_eq!(registry.changes(), log_before);

    allow_inserts(&db, "jobs");
    db.run("collection apply FILE").ok();
    assert_eq!(gauge(&registry, "mcpdex_queue_depth", "crawl"), 1);
}

/// With old statistics, PostgreSQL would sort the whole queue for every claim.
#[test]
fn postgres_learns_that_a_collection_made_the_queue_long() {
    let db = need!(Db::postgres());
    let entries: Vec<_> = (0..1000)
        .map(|number| remote(&format!("{NAME}{number}"), "1", &format!("{URL}/{number}")))
        .collect();
    db.import(&entries);
    db.sql("ALTER TABLE jobs SET (autovacuum_enabled = FALSE)");

    db.run_with_file("collection apply FILE", COLLECTION).ok();

    db.sql(
        "DO $$ BEGIN
             ASSERT (SELECT reltuples FROM pg_class WHERE relname = 'jobs') = 1000;
         END $$",
    );
}
