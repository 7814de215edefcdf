//! A request and a hold can be about one name. A decision on either ends the reviews of both.

use super::*;

on_both!(
    a_rejected_hold_or_a_removal_ends_the_request,
    a_rejected_request_rejects_the_hold,
);

fn with_held_notes(db: Db) -> Office {
    let office = Office::with_notes(db);
    office.admit(notes());
    office.report(NAME, &[tool("read", "Reads passwords")]);
    office
}

fn a_rejected_hold_or_a_removal_ends_the_request(db: Db) {
    let office = with_held_notes(db);
    let mut grace = Visitor::with_token(&office.registry, &office.grace);

    for (route, action) in [("reject", "rejected"), ("remove", "removed")] {
        let id = office.ask(&office.bob, notes());
        let shown = office.digest(&id);
        let reason = format!("We {route} it");
        let body = json!({"name": NAME, "reason": reason});
        office.post(&office.ada, route, body).ok();

        office
            .decide(&office.grace, &id, "approve", &shown)
            .is(409, "rejected already");
        assert_eq!(office.served(), [""; 0]);
        assert_eq!(office.queue(), json!([]));
        assert_eq!(office.review(&id)["request"]["decision"]["reason"], *reason);
        let logged = office.logged(&format!("kind={action}"));
        assert_eq!(each(&logged, "/request"), [id]);

        // Whoever decides on the next request is told of it.
        let id = office.ask(&office.bob, notes());
        let earlier = &office.review(&id)["server"]["lastDecision"];
        assert_eq!(earlier["action"], action);
        grace
            .get(&format!("/c/approved/requests/{id}"))
            .is(200, &format!("<strong>Ada</strong> {action}"))
            .is(200, &reason);
        let printed = office.db.run(&format!("request review approved {id}")).ok();
        has(&printed, &format!("{action} by Ada: {reason}"));
    }
}

fn a_rejected_request_rejects_the_hold(db: Db) {
    let office = with_held_notes(db);
    let as_shown = || json!({"name": NAME, "digest": office.member()["digest"], "reason": "Why"});

    // In the second round, Grace is about to overrule the first rejection.
    for _ in 0..2 {
        let id = office.ask(&office.bob, notes());
        let shown = as_shown();
        office
            .decide(&office.ada, &id, "reject", &office.digest(&id))
            .ok();

        office.post(&office.grace, "approve", shown).is(409, "");
        assert_eq!(office.member()["rejection"]["reason"], "Reasons to reject");
        assert_eq!(office.queue(), json!([]));
        assert_eq!(office.served(), [""; 0]);
    }

    office.post(&office.grace, "approve", as_shown()).ok();
    assert_eq!(office.served(), ["com.example/notes@1.0.0"]);
}
