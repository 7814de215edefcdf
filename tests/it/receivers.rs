//! A webhook's receiver misses nothing because it was away, or takes only small bodies.

use crate::support::*;

on_both!(
    a_receiver_that_fell_behind_gets_every_change,
    a_body_that_is_too_large_is_shortened,
);

/// Imports an observation of one tool for each description. All but the first are changes.
fn observe(db: &Db, descriptions: impl IntoIterator<Item = String>) {
    let observations: Vec<_> = descriptions
        .into_iter()
        .map(|description| json!({"outcome": "ok", "tools": [tool("clock", &description)]}))
        .collect();

    db.import(&[json!({
        "server": entry("com.example/clock", "1"),
        "_meta": {"dev.mcpdex/observations": observations},
    })]);
}

fn add_webhook(db: &Db, receiver: &Mock) {
    db.run(&format!("webhook add {} --kind changed", receiver.url))
        .ok();
}

fn deliver(db: &Db, receiver: &Mock) -> Vec<Request> {
    db.run("worker --once --crawl none").ok();
    has(&db.run("webhook list").ok(), "  0 behind");
    receiver.requests()
}

fn a_receiver_that_fell_behind_gets_every_change(db: Db) {
    let receiver = Mock::new(|_| Reply::empty(204));
    add_webhook(&db, &receiver);

    observe(&db, (0..=510).map(|hour| hour.to_string()));

    // The oldest ten are beyond what is kept even for a webhook, and come without their text.
    let deliveries = deliver(&db, &receiver);
    assert_eq!(deliveries.len(), 510);
    for (number, delivery) in deliveries.iter().enumerate() {
        assert_eq!(delivery.json["type"], "changed");
        let has_text = delivery.json["data"]["differences"].is_array();
        assert_eq!(has_text, number >= 10, "{}", delivery.body);
    }
    has(&deliveries[0].body, "no longer kept");

    // Once they are delivered, the next change prunes them.
    observe(&db, ["noon".to_owned()]);
    assert_eq!(db.count("details WHERE topic LIKE '% changed'"), 50);
}

fn a_body_that_is_too_large_is_shortened(db: Db) {
    let receiver = Mock::new(|request| match request.body.len() {
        ..2000 => Reply::empty(204),
        _ => Reply::empty(413),
    });
    add_webhook(&db, &receiver);

    observe(&db, ["Tick".to_owned(), "Tock ".repeat(1000)]);

    let deliveries = deliver(&db, &receiver);
    let [refused, accepted] = deliveries.as_slice() else {
        panic!("{} deliveries", deliveries.len());
    };
    assert_eq!(accepted.header("webhook-id"), refused.header("webhook-id"));
    assert_eq!(accepted.json["shortened"], true);
    assert_eq!(accepted.json["data"]["omitted"], 1);
}
