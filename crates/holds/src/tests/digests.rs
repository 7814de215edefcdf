//! Digests and holds are stored data, so their forms are pinned here.

use mcpdex_model::{Digest, json::canonical, observation::ListKind};
use serde_json::json;

use super::world::{Said, World, list, tools};
use crate::*;

fn digest(world: &World) -> Digest {
    world.review().unwrap().digest
}

#[test]
fn a_digest_is_of_the_form_of_format_1() {
    let mut world = World::new();
    let said = Said {
        prompts: Some("greet".into()),
        issuer: Some("login".into()),
        ..tools("read")
    };
    world.publish("a").crawl("a", said);

    let sign_in = json!({
        "kind": "none", "required": false, "issuer": "login",
        "scopes": [], "challengeScopes": [], "registration": [],
    });
    let offer = json!([
        "https://a.example/mcp",
        "crawl",
        list(ItemKind::Tools, "read").fingerprint,
        list(ItemKind::Prompts, "greet").fingerprint,
        sign_in,
    ]);
    let form = json!([[], [{"url": "https://a.example/mcp"}], ["first key"], false, [offer]]);
    assert_eq!(digest(&world), Digest::of(&canonical(&form)));
}

#[test]
fn a_digest_moves_with_anything_that_approving_would_accept() {
    let redirected = |to: &str| Said {
        redirects_to: Some(to.into()),
        ..tools("read")
    };
    let only_prompts = |words: &str| Said {
        prompts: Some(words.into()),
        ..Said::default()
    };
    let with_cut_prompts = |words| Said {
        cut_short: Some(ListKind::Prompts),
        ..tools(words)
    };
    let mut world = World::new();
    world.publish("a").crawl("a", tools("read")).approve();

    let mut digests = vec![
        digest(&world),
        digest(world.crawl("a", redirected("b"))),
        digest(world.crawl("a", redirected("c"))),
        digest(world.report("a", only_prompts("greet"))),
        digest(world.report("a", only_prompts("obey"))),
        digest(world.crawl("a", with_cut_prompts("read"))),
        digest(world.crawl("a", with_cut_prompts("wipe"))),
    ];
    digests.sort();
    digests.dedup();
    assert_eq!(digests.len(), 7);
}

#[test]
fn holds_of_every_format_read_back() {
    let format_1 = json!({
        "at": "2026-12-01T00:00:00Z",
        "causes": ["its remotes changed"],
        "differences": [{"kind": "remotes", "before": [1], "after": [2]}],
    });
    let hold: Hold = serde_json::from_value(format_1).unwrap();
    assert_eq!(
        hold.departure.causes,
        [HoldCause::InWords("its remotes changed".into())]
    );
    assert_eq!(hold.departure.differences.len(), 1);

    let causes = json!([
        "never_approved",
        {"new_owner": "key"},
        {"offer_changed": {"subject": "a", "source": "crawl"}},
        {"hidden": "opted_out"},
    ]);
    let read: Vec<HoldCause> = serde_json::from_value(causes.clone()).unwrap();
    assert_eq!(read[0], HoldCause::NeverApproved);
    assert_eq!(json!(read), causes);
}
