//! Loads what [`mcpdex_holds::decide`] needs, calls it, and stores and logs what it decided.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use mcpdex_holds::{
    Event, Facts, Gravity, Hold, ListChange, Member, Policy, Review, State, Trigger, VersionFacts,
    decide, last_approval,
};
use mcpdex_model::{
    Digest, ServerName, Slug, Timestamp, Version,
    change::{ChangeKind, Detail},
    collection::CollectionSpec,
    version,
};

use super::{
    act::{Act, Decided, DecisionKind},
    facts::FactsLoader,
    member_rows::{self, StoredMember, members_of},
    references::ReferenceKeeper,
};
use crate::{
    Result, StoredVersion,
    comparisons::HeldDetail,
    tx::{NewChange, Tx},
    versions,
};

/// Decides any number of names within one write. [`Decider::finish`] has to follow.
pub(super) struct Decider<'a> {
    tx: &'a mut Tx,
    facts: FactsLoader,
    references: ReferenceKeeper,
    /// Who applies the file or approves.
    act: Option<Act<'a>>,
    /// For each collection, the names whose highest served version is a new one.
    newly_served: BTreeMap<Slug, Vec<ServerName>>,
}

impl Tx {
    /// Decides these names, and every member under these namespaces, in each collection that
    /// selects them. Every commit calls it with what it has logged.
    pub async fn decide_touched(&mut self, touched: BTreeSet<String>) -> Result<()> {
        let collections = super::fetch_all(self.into()).await?;

        let mut decider = Decider::new(self, None);
        for collection in &collections {
            let spec = &collection.spec;
            for name in decider.tx.names_touched(&spec.slug, &touched).await? {
                let is_concerned = if collection.is_unfinished {
                    decider.tx.cannot_wait_for_its_step(spec, &name).await?
                } else {
                    spec.selector_for(&name).is_some()
                };
                if is_concerned {
                    decider.decide(spec, &name, Trigger::Change).await?;
                }
            }
        }
        decider.finish().await
    }

    /// The log also names patterns and slugs, which touch nobody.
    async fn names_touched(
        &mut self,
        slug: &Slug,
        touched: &BTreeSet<String>,
    ) -> Result<BTreeSet<ServerName>> {
        let mut names = BTreeSet::new();
        for text in touched {
            let is_namespace = text.contains('.') && !text.contains('/');
            if is_namespace {
                let under = sql!(
                    "SELECT DISTINCT name FROM members WHERE slug = ? AND LOWER(name) LIKE ? || '%'",
                    slug,
                    text,
                );
                names.extend(under.parsed_column::<ServerName>(&mut *self).await?);
            } else if let Ok(name) = text.parse() {
                names.insert(name);
            }
        }
        Ok(names)
    }
}

impl<'a> Decider<'a> {
    pub fn new(tx: &'a mut Tx, act: Option<Act<'a>>) -> Self {
        let facts = FactsLoader::new(tx.now);
        Self {
            tx,
            facts,
            references: ReferenceKeeper::default(),
            act,
            newly_served: BTreeMap::new(),
        }
    }

    pub async fn decide(
        &mut self,
        spec: &CollectionSpec,
        name: &ServerName,
        trigger: Trigger,
    ) -> Result<()> {
        let policy = Policy {
            is_selected: spec.selector_for(name).is_some(),
            hold_on_change: spec.hold_on_change,
            rules: &spec.rules,
        };
        let before = member_rows::fetch(&spec.slug, name, self.tx.into()).await?;
        let versions = self.load_versions(spec, policy, name, &before).await?;

        let decision = decide(
            policy,
            &members_of(&before),
            &versions,
            trigger,
            self.tx.now,
        );

        let had_clearance = before
            .iter()
            .any(|stored| stored.member.clearance.is_decided());
        if spec.hold_on_change || had_clearance {
            let candidate = versions.last().filter(|_| spec.hold_on_change);
            self.references
                .keep(
                    self.tx,
                    &mut self.facts,
                    &spec.slug,
                    name,
                    &decision.members,
                    candidate,
                )
                .await?;
        }
        for event in &decision.events {
            self.log_event(spec, name, event).await?;
        }
        let after = stored_members(decision.members, &before, &versions, self.tx.now);
        self.store(&spec.slug, name, &before, &after).await
    }

    pub async fn finish(self) -> Result<()> {
        for (slug, names) in &self.newly_served {
            self.tx.close_served_requests(slug, names, self.act).await?;
        }

        // What a decision logs changes no facts, so it calls for no further decision.
        self.tx.touched.clear();
        self.references.delete_released(self.tx).await
    }

    async fn load_versions(
        &mut self,
        spec: &CollectionSpec,
        policy: Policy<'_>,
        name: &ServerName,
        members: &[StoredMember],
    ) -> Result<Vec<VersionFacts>> {
        let mut versions = Vec::new();
        for stored in self.servable_versions(spec, name, members).await? {
            let facts = if policy.needs_facts() {
                self.facts.load(&stored, self.tx.into()).await?
            } else {
                Facts {
                    advisories: stored.advisories,
                    ..Facts::default()
                }
            };
            versions.push(VersionFacts {
                version: stored.version,
                facts,
            });
        }
        Ok(versions)
    }

    /// The undeleted versions that the collection could serve, from the lowest to the highest.
    async fn servable_versions(
        &mut self,
        spec: &CollectionSpec,
        name: &ServerName,
        members: &[StoredMember],
    ) -> Result<Vec<StoredVersion>> {
        let Some(selector) = spec.selector_for(name) else {
            return Ok(Vec::new());
        };

        let mut query = versions::select().bind(" WHERE status <> 'deleted' AND name = ", name);
        if let Some(pin) = &selector.version {
            query = query.bind(" AND version = ", pin);
        } else if spec.hold_on_change {
            let approved = members
                .iter()
                .filter(|stored| stored.member.clearance.is_approved());
            let approved = approved.map(|stored| &stored.member.version);
            query = query
                .bind_list(" AND (is_latest OR version IN ", approved)
                .push(")");
        }

        let mut versions = versions::fetch(query, &mut *self.tx).await?;
        versions.sort_by(|a, b| {
            version::compare(
                (&a.version, a.official.published_at),
                (&b.version, b.official.published_at),
            )
        });
        Ok(versions)
    }

    async fn log_event(
        &mut self,
        spec: &CollectionSpec,
        name: &ServerName,
        event: &Event,
    ) -> Result<()> {
        match event {
            Event::Approved { version, digest } => {
                let decided = Decided {
                    version: Some(version),
                    digest: Some(digest),
                    ..Decided::new(spec, name)
                };
                // No trigger approves but those that come with an act.
                if let Some(act) = self.act {
                    self.tx
                        .record_decision(DecisionKind::Approved, &decided, act);
                }
            }
            Event::Held {
                version,
                digest,
                hold,
            } => {
                let detail = held_detail(&spec.slug, digest, hold);
                self.tx.retain_for_log(name, &detail.comparisons).await?;
                let detail = self.tx.add_detail(None, &detail);
                let change = NewChange::new(ChangeKind::Held, name, Some(version));
                self.tx.log_sharing(change, Some(detail));
            }
        }
        Ok(())
    }

    async fn store(
        &mut self,
        slug: &Slug,
        name: &ServerName,
        before: &[StoredMember],
        after: &[StoredMember],
    ) -> Result<()> {
        let was_in = before.iter().any(StoredMember::is_served);
        let is_in = after.iter().any(StoredMember::is_served);
        if was_in != is_in {
            let kind = if is_in {
                ChangeKind::Entered
            } else {
                ChangeKind::Left
            };
            let detail = Detail {
                collection: Some(slug.clone()),
                ..Detail::default()
            };
            self.tx.log(NewChange::new(kind, name, None), Some(&detail));
        }

        if is_in && highest_served(before) != highest_served(after) {
            let names = self.newly_served.entry(slug.clone()).or_default();
            names.push(name.clone());
        }

        let mut changed = Vec::new();
        for (position, stored) in after.iter().enumerate() {
            if before.get(position) != Some(stored) {
                changed.push(stored);
            }
        }
        self.tx.put_members(slug, name, &changed).await
    }
}

fn highest_served(members: &[StoredMember]) -> Option<&Version> {
    let highest = members
        .iter()
        .find(|stored| stored.is_served() && stored.is_latest)?;
    Some(&highest.member.version)
}

fn held_detail(slug: &Slug, digest: &Digest, hold: &Hold) -> HeldDetail {
    let departure = &hold.departure;
    HeldDetail {
        detail: Detail {
            collection: Some(slug.clone()),
            message: Some(departure.causes_in_words().join("; ")),
            digest: Some(digest.clone()),
            ..Detail::with_differences(departure.differences.clone())
        },
        comparisons: departure.list_changes.iter().map(ListChange::key).collect(),
    }
}

/// Adds the columns that readers of a collection go by. `members` start with those of `before`.
fn stored_members(
    members: Vec<Member>,
    before: &[StoredMember],
    versions: &[VersionFacts],
    now: Timestamp,
) -> Vec<StoredMember> {
    let served: HashSet<&Version> = members
        .iter()
        .filter(|member| member.state == State::Served)
        .map(|member| &member.version)
        .collect();
    let latest = versions
        .iter()
        .rfind(|version| served.contains(&version.version));
    let candidate = versions.last();

    let mut after = Vec::new();
    for (position, member) in members.iter().enumerate() {
        let before = before.get(position);
        let is_served = member.state == State::Served;
        let is_latest = latest.is_some_and(|latest| latest.version == member.version);
        let unchanged = before
            .filter(|before| before.is_served() == is_served && before.is_latest == is_latest);

        after.push(StoredMember {
            member: member.clone(),
            was_served: is_served || before.is_some_and(|before| before.was_served),
            is_latest,
            is_candidate: candidate.is_some_and(|candidate| candidate.version == member.version),
            written_at: unchanged.map_or(now, |before| before.written_at),
            review_at: review_at(member, versions),
            gravity: gravity(member, &members, candidate),
            digest_at_upgrade: before
                .and_then(|before| digest_at_upgrade(before, &members, candidate)),
        });
    }
    after
}

/// Only a held candidate has a place in the queue.
fn gravity(
    member: &Member,
    members: &[Member],
    candidate: Option<&VersionFacts>,
) -> Option<Gravity> {
    let hold = member.clearance.hold()?;
    let candidate = candidate.filter(|candidate| candidate.version == member.version)?;

    let review = Review::new(&candidate.facts, last_approval(members, &candidate.version));
    Some(Gravity::of_hold(hold, &review))
}

/// It is dropped at the first change. If it came back with the facts, format 1's digest would stand
/// both for them and for what the server showed in between.
fn digest_at_upgrade(
    before: &StoredMember,
    members: &[Member],
    candidate: Option<&VersionFacts>,
) -> Option<Digest> {
    let at_upgrade = before.digest_at_upgrade.as_ref()?;
    let candidate = candidate.filter(|candidate| candidate.version == before.member.version)?;

    let review = Review::new(&candidate.facts, last_approval(members, &candidate.version));
    (review.digest == *at_upgrade).then_some(review.digest)
}

/// An approved version has to be decided again when its tools will have gone unseen for too long.
fn review_at(member: &Member, versions: &[VersionFacts]) -> Option<Timestamp> {
    if !member.clearance.is_approved() || member.state == State::Inactive {
        return None;
    }
    let own = versions
        .iter()
        .find(|version| version.version == member.version)?;
    own.facts.stale_at()
}
