//! What approving a request lets in, and the order of the queue.

use super::world::{Said, World, tools};
use crate::{Gravity, Trigger};

fn approve_request(world: &mut World) -> &mut World {
    world.is_selected = true;
    world.decide(Trigger::ApprovalOfRequest)
}

fn unselected() -> World {
    let mut world = World::new();
    world.is_selected = false;
    world
}

#[test]
fn an_approved_request_accepts_no_first_look() {
    let mut world = unselected();
    approve_request(world.publish("a"));
    assert_eq!(world.summary(), "1 served");

    world.crawl("a", tools("read"));
    assert_eq!(
        world.summary(),
        "1 held: what a offers changed (source: crawl)"
    );
}

#[test]
fn an_approved_request_carries_no_earlier_approval_over() {
    let mut world = World::new();
    world.publish("a").crawl("a", tools("wipe")).approve();
    world.crawl("a", tools("wipe more"));
    world.change(|world| world.is_selected = false);

    approve_request(world.publish("b"));
    assert_eq!(world.summary(), "2 served");
    world.crawl("b", tools("wipe"));
    assert_eq!(
        world.summary(),
        "2 held: what b offers changed (source: crawl)"
    );
}

fn gravity(world: &World) -> Gravity {
    let hold = world.members[0].clearance.hold().unwrap();
    Gravity::of_hold(hold, &world.review().unwrap())
}

#[test]
fn a_hold_is_as_grave_as_the_worst_that_has_happened() {
    let mut world = World::new();
    world.publish("a").crawl("a", tools("read"));
    assert_eq!(gravity(&world), Gravity::New);

    world.approve();
    world.crawl("a", tools("read write"));
    assert_eq!(gravity(&world), Gravity::Changed);

    let redirected = Said {
        redirects_to: Some("b".into()),
        ..Said::default()
    };
    world.crawl("a", redirected);
    assert_eq!(gravity(&world), Gravity::OtherHands);
}
