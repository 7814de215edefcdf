use super::world::{Said, World, tools};
use crate::{Clearance, Trigger};

const HELD: &str = "1 held: what a offers changed (source: crawl)";

fn skills(words: &str) -> Said {
    Said {
        skills: Some(words.into()),
        ..tools("read")
    }
}

fn approved(said: Said) -> World {
    let mut world = World::new();
    world.is_selected = false;
    world.publish("a").crawl("a", said);
    world.is_selected = true;
    world.decide(Trigger::AddedToFile);
    world
}

/// With an approval as it was stored before skills were listed.
fn upgraded() -> World {
    let mut world = approved(tools("read"));
    let mut stored = serde_json::json!(world.members[0].clearance.approval());
    let offer = stored["offers"][0].as_object_mut().unwrap();
    offer.remove("skills").unwrap();
    offer.remove("awaits_skills").unwrap();
    world.members[0].clearance = Clearance::Approved(serde_json::from_value(stored).unwrap());
    world
}

#[test]
fn skills_that_nobody_was_shown_hold() {
    for before in [skills("refund"), skills(""), tools("read")] {
        assert_eq!(approved(before).crawl("a", skills("wipe")).summary(), HELD);
    }
    assert_eq!(
        approved(tools("read")).crawl("a", skills("")).summary(),
        "1 served"
    );
}

#[test]
fn only_the_first_sight_after_an_upgrade_is_free() {
    for first in ["", "refund"] {
        let mut world = upgraded();
        assert_eq!(world.crawl("a", tools("read")).summary(), "1 served");
        assert_eq!(
            world.approve().crawl("a", skills(first)).summary(),
            "1 served"
        );
        assert_eq!(world.crawl("a", skills("wipe")).summary(), HELD);
    }
}

#[test]
fn a_digest_covers_skills_only_if_there_are_any() {
    let digest_after = |before, said| approved(before).crawl("a", said).review().unwrap().digest;
    let without = digest_after(tools("old"), tools("read"));

    assert_eq!(digest_after(tools("old"), skills("")), without);
    assert_ne!(digest_after(tools("old"), skills("refund")), without);
    assert_ne!(digest_after(skills("refund"), skills("")), without);
}
