//! Without holds, an approved request pins its version, and a later request moves the pin.

use super::*;

on_both!(
    a_request_moves_the_pin_of_a_request,
    a_pin_in_the_file_stays
);

const PINNING: &str = "slug = 'approved'\napprovers = ['token:Ada']";
const OLD: &str = "com.example/notes@1.0.0";

fn with_pinned_notes(db: Db) -> Office {
    let office = Office::with_notes(db);
    office.apply(PINNING);
    office.admit(notes());
    office
}

#[track_caller]
fn assert_cannot_be_asked_for(office: &Office) {
    let body = json!({"name": NAME, "reason": "Why"});
    office
        .post(&office.bob, "requests", body)
        .is(409, "already");
    let page = office.registry.get("/servers/com.example/notes");
    lacks(&page.is(200, "Approved 1.0.").text, "/c/approved/request?");
}

fn a_request_moves_the_pin_of_a_request(db: Db) {
    let office = with_pinned_notes(db);
    assert_cannot_be_asked_for(&office);

    office.list(NAME, "1.0.1");
    let page = office.registry.get("/servers/com.example/notes");
    page.is(200, "Approved 1.0.0").is(200, ">Request 1.0.1</a>");

    let id = office.ask(&office.bob, notes());
    office.decide(&office.ada, &id, "reject", &Value::Null).ok();
    assert_eq!(office.served(), [OLD]);

    // The request stays open when another server comes in, although its own is served.
    let id = office.ask(&office.bob, notes());
    office.list("org.other/maps", "1.0.0");
    office.admit(json!({"name": "org.other/maps"}));
    let review = office.review(&id);
    assert_eq!(review["request"]["state"], "open");
    assert_eq!(review["request"]["version"], "1.0.1");
    let caveats = review["server"]["caveats"].to_string();
    has(&caveats, "the place of version 1.0.0");

    office
        .decide(&office.ada, &id, "approve", &office.digest(&id))
        .ok();
    assert_cannot_be_asked_for(&office);
    office.list(NAME, "1.0.2");
    office.apply(PINNING);
    assert_eq!(
        office.served(),
        ["com.example/notes@1.0.1", "org.other/maps@1.0.0"]
    );
}

fn a_pin_in_the_file_stays(db: Db) {
    let office = with_pinned_notes(db);
    office.list(NAME, "1.0.1");
    let id = office.ask(&office.bob, notes());
    let shown = office.digest(&id);
    let pinning =
        |version| format!("{PINNING}\nservers = [{{name = '{NAME}', version = '{version}'}}]");

    office.apply(&pinning("1.0.0"));
    assert_eq!(office.served(), [OLD]);
    assert_cannot_be_asked_for(&office);
    office
        .decide(&office.ada, &id, "approve", &shown)
        .is(409, "");

    office.apply(&pinning("1.0.1"));
    assert_eq!(office.review(&id)["request"]["state"], "approved");
}
