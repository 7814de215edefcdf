//! Whatever happens, a collection never serves facts that differ from what an approver was shown.
//!
//! The model is an approver with a notebook. It knows nothing of approvals or baselines. It notes
//! what each review shows, and checks what is served against its notes.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use mcpdex_model::{Digest, Source, observation::ListKind, time::DAY};
use serde_json::{Value, json};

use super::world::{Said, World};
use crate::*;

const SEEDS: u64 = 400;
const STEPS: usize = 40;
const ENTRIES: &[&str] = &["a", "a", "a", "b", "a b", "a p@1", "p@1", "p@2", ""];

#[derive(Default)]
struct Approver {
    /// The packages and remotes of each entry that was approved.
    declarations: Vec<Value>,
    lists: HashSet<Digest>,
    issuers: HashSet<String>,
    /// Subjects with the origin that they redirect to.
    redirects: HashSet<String>,
    hidden_subjects: HashSet<String>,
    /// Some review showed no tools at all, and the approver accepted the first look.
    has_accepted_first_look: bool,
    /// Each fact as it has been served since the last approval.
    served: HashMap<String, Value>,
    /// The lists of each subject at the last approval, by any source.
    last_approved: HashSet<String>,
    /// Versions that were held. None may be served before the next approval.
    held: HashSet<String>,
}

impl Approver {
    fn approve(&mut self, world: &mut World) {
        let Some(review) = world.review() else { return };
        let facts = world.versions().pop().unwrap().facts;

        self.declarations
            .push(json!([facts.packages, facts.remotes]));
        let departure = review.departure.unwrap_or_default();
        for change in departure.list_changes.iter().chain(&review.new_lists) {
            self.lists.insert(change.after.comparison_digest.clone());
        }
        for difference in &departure.differences {
            if difference.member.as_deref() == Some("issuer") {
                self.issuers
                    .extend(difference.after.as_str().map(str::to_owned));
            }
        }
        // An entry with no remote or package has no subject for a caveat to be about.
        self.has_accepted_first_look |= facts.subjects.is_empty() && self.lists.is_empty();
        for caveat in &review.caveats {
            self.note(caveat);
        }

        self.last_approved = facts.offers.iter().flat_map(known_lists).collect();
        self.served.clear();
        self.held.clear();
        world.approve();
    }

    fn note(&mut self, caveat: &Caveat) {
        match caveat {
            Caveat::ToolsUnknownAndAccepted { .. } => self.has_accepted_first_look = true,
            Caveat::Hidden { subject, .. } => {
                self.hidden_subjects.insert(subject.to_string());
            }
            Caveat::NewSignIn { issuer, .. } => self.issuers.extend(issuer.clone()),
            Caveat::Redirects { subject, origin } => {
                self.redirects.insert(format!("{subject} {origin}"));
            }
            Caveat::ToolsUnknown { .. }
            | Caveat::ToolsUnknownInRequest { .. }
            | Caveat::NeverHeld { .. }
            | Caveat::NewList { .. }
            | Caveat::PastLimit { .. } => {}
        }
    }

    /// Returns how many versions are served.
    fn check(&mut self, world: &World) -> Result<usize, String> {
        let mut served = 0;
        for VersionFacts { version, facts } in world.versions() {
            if !world.is_served(&version) {
                continue;
            }
            served += 1;

            if self.held.contains(version.as_str()) {
                return Err(format!("{version} left its hold without an approval"));
            }
            if !self
                .declarations
                .contains(&json!([facts.packages, facts.remotes]))
            {
                return Err(format!("the entry of {version} was never shown"));
            }
            for offer in &facts.offers {
                self.check_shown(offer)?;
                self.check_unchanged(&version, offer)?;
            }
        }

        let held = world
            .members
            .iter()
            .filter(|member| member.state == State::Held);
        self.held
            .extend(held.map(|member| member.version.to_string()));
        Ok(served)
    }

    /// A first look is by definition not shown. `check_unchanged` still covers it.
    fn check_shown(&mut self, offer: &Offer) -> Result<(), String> {
        if self.has_accepted_first_look {
            return Ok(());
        }

        for list in offer.lists_to_compare() {
            if !self.lists.contains(&list.comparison_digest) {
                return Err(format!("these {:?} were never shown: {offer:?}", list.kind));
            }
        }
        let is_hiding = ItemKind::ALL
            .iter()
            .any(|kind| offer.list(*kind).hidden_because().is_some());
        if is_hiding && !self.hidden_subjects.contains(&offer.subject.to_string()) {
            return Err(format!("no review said that this hides: {offer:?}"));
        }
        if let Some(issuer) = offer
            .sign_in
            .as_ref()
            .and_then(|sign_in| sign_in.issuer.as_ref())
            && offer.source == Source::Crawl
            && !self.issuers.contains(issuer)
        {
            return Err(format!("this issuer was never shown: {offer:?}"));
        }
        if let Some(Route::RedirectedTo(origin)) = &offer.route
            && !self
                .redirects
                .contains(&format!("{} {origin}", offer.subject))
        {
            return Err(format!("this redirect was never shown: {offer:?}"));
        }
        Ok(())
    }

    fn check_unchanged(&mut self, version: &str, offer: &Offer) -> Result<(), String> {
        let subject = match &offer.subject {
            OfferSubject::Server => format!("version {version}"),
            subject => subject.to_string(),
        };

        for kind in ItemKind::ALL {
            let fact = format!("{kind:?} of {subject} by {}", offer.source);
            let of_version = format!("{fact} in {version}");
            match offer.list(kind) {
                ListState::Unknown => {}
                ListState::Known(list) => {
                    self.served.insert(of_version, Value::Null);
                    // A crawl may come to agree with a report that was approved.
                    let is_same = self.check_same(fact, json!(list.comparison_digest));
                    if !self.last_approved.contains(&list_of(offer, list)) {
                        is_same?;
                    }
                }
                ListState::Hidden { .. } if self.served.contains_key(&of_version) => {
                    return Err(format!("{fact} went into hiding"));
                }
                ListState::Hidden { .. } => {}
            }
        }

        if let Some(sign_in) = &offer.sign_in {
            self.check_same(
                format!("sign-in of {subject} by {}", offer.source),
                json!(sign_in),
            )?;
        }
        if let Some(route) = &offer.route {
            self.check_same(format!("route of {subject}"), json!(route))?;
        }
        Ok(())
    }

    fn check_same(&mut self, fact: String, value: Value) -> Result<(), String> {
        match self.served.insert(fact.clone(), value.clone()) {
            Some(before) if before != value => Err(format!("{fact} changed without an approval")),
            _ => Ok(()),
        }
    }
}

fn list_of(offer: &Offer, list: &ListRef) -> String {
    format!("{} {}", offer.subject, list.stored_as)
}

fn known_lists(offer: &Offer) -> Vec<String> {
    let lists = ItemKind::ALL
        .into_iter()
        .filter_map(|kind| offer.list(kind).last_seen());
    lists.map(|list| list_of(offer, list)).collect()
}

/// Mostly the usual text, so that servers stay in; sometimes another known one, or one never seen.
fn text(rng: &mut Rng) -> String {
    match rng.u8(..10) {
        0 => format!("new{}", rng.u32(..)),
        1 => "other".into(),
        _ => "usual".into(),
    }
}

fn maybe_text(rng: &mut Rng, percent: u8) -> Option<String> {
    (rng.u8(..100) < percent).then(|| text(rng))
}

fn said(rng: &mut Rng) -> Said {
    let cut_short = match rng.u8(..20) {
        0 => Some(ListKind::Tools),
        1 => Some(ListKind::Prompts),
        2 => Some(ListKind::Skills),
        _ => None,
    };
    Said {
        tools: maybe_text(rng, 85),
        prompts: maybe_text(rng, 40),
        instructions: maybe_text(rng, 30),
        skills: maybe_text(rng, 30),
        cut_short,
        do_prompts_fail: rng.u8(..20) == 0,
        issuer: maybe_text(rng, 40),
        redirects_to: maybe_text(rng, 8),
    }
}

/// Returns what it did.
fn take_a_step(world: &mut World, approver: &mut Approver, rng: &mut Rng) -> String {
    let version = rng.usize(1..=world.version_count());
    let entry = rng.choice(ENTRIES).unwrap();
    let said = said(rng);

    match rng.u8(..20) {
        0..=2 => {
            world.publish(entry);
            format!("publish {entry:?}")
        }
        3 => {
            world.publish_opted_out(entry);
            format!("publish {entry:?}, opted out")
        }
        4..=8 => {
            let remote = rng.choice(["a", "a", "b"]).unwrap();
            world.crawl(remote, said.clone());
            format!("crawl {remote}: {said:?}")
        }
        9..=11 => {
            let subject = rng.choice(["a", "b", "p@1", "p@2", "*"]).unwrap();
            world.report(subject, said.clone());
            format!("report {subject}: {said:?}")
        }
        12 | 13 => {
            let is_deleted = rng.bool();
            world.set_deleted(version, is_deleted);
            format!("set {version} deleted: {is_deleted}")
        }
        14 => {
            world.wait(DAY * 4);
            "wait four days".into()
        }
        _ => {
            approver.approve(world);
            "approve".into()
        }
    }
}

#[test]
fn a_collection_serves_only_what_an_approver_was_shown() {
    let mut steps_with_a_served_version = 0;
    let mut runs_without_a_first_look = 0;

    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut approver = Approver::default();
        let mut world = World::new();
        world.publish("a");
        if seed % 4 != 0 {
            world.crawl("a", super::world::tools("usual"));
        }

        let mut story = Vec::new();
        for _ in 0..STEPS {
            story.push(take_a_step(&mut world, &mut approver, &mut rng));
            match approver.check(&world) {
                Ok(served) => steps_with_a_served_version += usize::from(served > 0),
                Err(fault) => panic!("seed {seed}: {fault}\nafter {story:#?}"),
            }
        }
        runs_without_a_first_look += u64::from(!approver.has_accepted_first_look);
    }

    // A rule that held everything, or runs that all took the first look, would prove nothing.
    assert!(steps_with_a_served_version > SEEDS as usize * STEPS / 3);
    assert!(runs_without_a_first_look > SEEDS / 3);
}
