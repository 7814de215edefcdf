//! Decides which versions of one name a collection serves.

use std::collections::{HashMap, HashSet};

use mcpdex_model::{Digest, Timestamp, Version, collection::Rules};

use crate::{
    Approval, Clearance, Facts, Hold, HoldCause, Member, State, digest::digest, last_approval,
    objection, rules,
};

/// Each version that is served is checked on every change, so their number is limited.
const MAX_EARLIER_VERSIONS: usize = 10;

/// What a collection's file says of one name.
#[derive(Debug, Clone, Copy)]
pub struct Policy<'a> {
    /// The file names the server, and does not exclude it.
    pub is_selected: bool,
    pub hold_on_change: bool,
    pub rules: &'a Rules,
}

/// Why a decision is needed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// Something about the name was written, or time has passed.
    Change,
    /// The file newly selects the name, or pins another version. That approves the candidate,
    /// unless it is held itself, or some version of the name has broken its approval.
    AddedToFile,
    /// An approver accepts the candidate as it is now.
    Approval,
    /// An approver accepts a request. That approves the candidate's facts and nothing else: no
    /// earlier approval is carried over, and tools that arrive later hold it. The caller logs it.
    ApprovalOfRequest,
}

#[derive(Debug, Clone)]
pub struct VersionFacts {
    pub version: Version,
    pub facts: Facts,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    /// Every member from before, in the same order, and then the new ones.
    pub members: Vec<Member>,
    pub events: Vec<Event>,
}

/// What the change log has to record. The digest is that of the review.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Approved {
        version: Version,
        digest: Digest,
    },
    Held {
        version: Version,
        digest: Digest,
        hold: Hold,
    },
}

impl Policy<'_> {
    /// If not, [`decide`] reads no facts but the advisories.
    pub fn needs_facts(&self) -> bool {
        self.hold_on_change || *self.rules != Rules::default()
    }
}

/// Works out the members of one name after something has happened.
///
/// `versions` are the undeleted ones that the collection could serve, from the lowest to the
/// highest. The last is the *candidate*: the pinned or latest version, which approvals are for.
pub fn decide(
    policy: Policy<'_>,
    before: &[Member],
    versions: &[VersionFacts],
    trigger: Trigger,
    now: Timestamp,
) -> Decision {
    let mut decision = Decision {
        members: before.to_vec(),
        events: Vec::new(),
    };
    let versions = if policy.is_selected { versions } else { &[] };

    let active = if policy.is_selected && policy.hold_on_change {
        decision.approve_or_hold_versions(versions, trigger, now)
    } else {
        decision.forget_approvals();
        versions.iter().collect()
    };

    decision.assign_states(policy, &active);
    decision
}

impl Decision {
    /// Returns those that stay active: the candidate, and the earlier ones that were approved.
    fn approve_or_hold_versions<'a>(
        &mut self,
        versions: &'a [VersionFacts],
        trigger: Trigger,
        now: Timestamp,
    ) -> Vec<&'a VersionFacts> {
        let Some((candidate, earlier)) = versions.split_last() else {
            return Vec::new();
        };

        match trigger {
            Trigger::Approval => {
                self.approve(candidate, now);
                self.drop_what_is_superseded_by(&candidate.version);
            }
            Trigger::ApprovalOfRequest => {
                let approval = Approval::grant_exactly(&candidate.facts, now);
                self.set_clearance(&candidate.version, Clearance::Approved(approval));
                self.drop_what_is_superseded_by(&candidate.version);
            }
            Trigger::Change | Trigger::AddedToFile => {}
        }

        // From the lowest up, so that the candidate can take over an approval that is still true.
        let mut active = self.approved_among(earlier);
        for version in &active {
            self.check_own_approval(version, now);
        }

        match self.clearance(&candidate.version) {
            Clearance::Held { .. } => {}
            Clearance::Approved(_) => self.check_own_approval(candidate, now),
            Clearance::Undecided
                if trigger == Trigger::AddedToFile && !self.has_a_broken_approval() =>
            {
                self.approve(candidate, now);
            }
            Clearance::Undecided => self.approve_or_hold_new_version(candidate, &active, now),
        }

        active.push(candidate);
        self.share_first_look();
        self.drop_inactive_approvals(&active);
        active
    }

    fn approved_among<'a>(&self, earlier: &'a [VersionFacts]) -> Vec<&'a VersionFacts> {
        let is_approved = |version: &&VersionFacts| self.clearance(&version.version).is_approved();
        let mut approved: Vec<_> = earlier.iter().filter(is_approved).collect();

        let excess = approved.len().saturating_sub(MAX_EARLIER_VERSIONS);
        approved.split_off(excess)
    }

    /// An approved version stays approved until it breaks a hold rule.
    fn check_own_approval(&mut self, current: &VersionFacts, now: Timestamp) {
        let Clearance::Approved(approval) = self.clearance(&current.version) else {
            return;
        };
        let approval = approval.clone();

        match rules::departure(&approval, &current.facts) {
            None => self.keep_approved(current, approval),
            Some(departure) => self.hold(current, Hold::new(departure, now), Some(approval)),
        }
    }

    /// A new version needs no approver if its facts are those of an approved one.
    fn approve_or_hold_new_version(
        &mut self,
        new: &VersionFacts,
        earlier: &[&VersionFacts],
        now: Timestamp,
    ) {
        let in_force = self.highest_approval_in_force(earlier);
        // A server must not escape its hold by changing back and publishing again.
        let inherits_a_hold = in_force.is_none() && self.has_a_broken_approval();
        let approval = in_force.or_else(|| last_approval(&self.members, &new.version));

        let Some(approval) = approval.cloned() else {
            return self.hold(new, Hold::because(HoldCause::NeverApproved, now), None);
        };
        match rules::departure(&approval, &new.facts) {
            Some(departure) => self.hold(new, Hold::new(departure, now), None),
            None if inherits_a_hold => {
                self.hold(new, Hold::because(HoldCause::EarlierVersionHeld, now), None);
            }
            None => self.keep_approved(new, approval),
        }
    }

    fn highest_approval_in_force(&self, versions: &[&VersionFacts]) -> Option<&Approval> {
        let mut from_the_highest = versions.iter().rev();
        from_the_highest.find_map(|version| match self.clearance(&version.version) {
            Clearance::Approved(approval) => Some(approval),
            Clearance::Undecided | Clearance::Held { .. } => None,
        })
    }

    /// Some version, active or not, has changed since it was approved.
    fn has_a_broken_approval(&self) -> bool {
        self.members
            .iter()
            .any(|member| member.clearance.has_broken_an_approval())
    }

    fn approve(&mut self, current: &VersionFacts, now: Timestamp) {
        let last = last_approval(&self.members, &current.version);
        let event = Event::Approved {
            version: current.version.clone(),
            digest: digest(&current.facts, last),
        };
        let approval = Approval::grant(&current.facts, last, now);

        self.events.push(event);
        self.set_clearance(&current.version, Clearance::Approved(approval));
    }

    fn keep_approved(&mut self, current: &VersionFacts, mut approval: Approval) {
        approval.absorb(&current.facts);
        self.set_clearance(&current.version, Clearance::Approved(approval));
    }

    fn hold(&mut self, current: &VersionFacts, hold: Hold, broken_approval: Option<Approval>) {
        let last = last_approval(&self.members, &current.version);
        self.events.push(Event::Held {
            version: current.version.clone(),
            digest: digest(&current.facts, last),
            hold: hold.clone(),
        });
        self.set_clearance(
            &current.version,
            Clearance::Held {
                hold,
                broken_approval,
            },
        );
    }

    fn share_first_look(&mut self) {
        let approvals = self
            .members
            .iter()
            .filter_map(|member| member.clearance.approval());
        let approvals: Vec<Approval> = approvals.cloned().collect();

        for member in &mut self.members {
            if let Clearance::Approved(approval) = &mut member.clearance {
                for other in &approvals {
                    approval.take_first_look_from(other);
                }
            }
        }
    }

    /// An approval settles the name: the other versions that are not served lose their holds, and
    /// are decided afresh if one becomes the candidate again.
    fn drop_what_is_superseded_by(&mut self, approved: &Version) {
        for member in &mut self.members {
            if member.version != *approved && member.state != State::Served {
                member.clearance = Clearance::Undecided;
            }
        }
    }

    /// An inactive version is not checked, so it cannot stay approved. While no active version is
    /// approved it keeps its approval, because there is nothing else to compare with.
    fn drop_inactive_approvals(&mut self, active: &[&VersionFacts]) {
        if self.highest_approval_in_force(active).is_none() {
            return;
        }

        let active: HashSet<&Version> = active.iter().map(|version| &version.version).collect();
        for member in &mut self.members {
            if member.clearance.is_approved() && !active.contains(&member.version) {
                member.clearance = Clearance::Undecided;
            }
        }
    }

    fn forget_approvals(&mut self) {
        for member in &mut self.members {
            member.clearance.forget_approval();
        }
    }

    fn assign_states(&mut self, policy: Policy<'_>, active: &[&VersionFacts]) {
        self.add_missing_members(active);

        let facts_of: HashMap<&Version, &Facts> = active
            .iter()
            .map(|version| (&version.version, &version.facts))
            .collect();
        for member in &mut self.members {
            member.state = match facts_of.get(&member.version) {
                Some(facts) => state_of_active(policy, &member.clearance, facts),
                None => State::Inactive,
            };
        }
    }

    fn add_missing_members(&mut self, active: &[&VersionFacts]) {
        let known: HashSet<&Version> = self.members.iter().map(|member| &member.version).collect();
        let missing: Vec<Member> = active
            .iter()
            .filter(|version| !known.contains(&version.version))
            .map(|version| new_member(&version.version, Clearance::Undecided))
            .collect();
        self.members.extend(missing);
    }

    fn clearance(&self, version: &Version) -> &Clearance {
        let member = self
            .members
            .iter()
            .find(|member| member.version == *version);
        member.map_or(&Clearance::Undecided, |member| &member.clearance)
    }

    fn set_clearance(&mut self, version: &Version, clearance: Clearance) {
        match self
            .members
            .iter_mut()
            .find(|member| member.version == *version)
        {
            Some(member) => member.clearance = clearance,
            None => self.members.push(new_member(version, clearance)),
        }
    }
}

fn new_member(version: &Version, clearance: Clearance) -> Member {
    Member {
        version: version.clone(),
        state: State::Inactive,
        clearance,
    }
}

fn state_of_active(policy: Policy<'_>, clearance: &Clearance, facts: &Facts) -> State {
    if policy.hold_on_change && !clearance.is_approved() {
        State::Held
    } else if objection(policy.rules, facts).is_some() {
        State::Excluded
    } else {
        State::Served
    }
}
