//! Where one version of a server stands in one collection.

use std::cmp::Ordering;

use mcpdex_model::{Timestamp, Version, version};

use crate::{Approval, Hold, HoldCause};

#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub version: Version,
    pub state: State,
    pub clearance: Clearance,
}

/// What the collection does with the version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Served,
    /// It waits for an approval.
    Held,
    /// It breaks one of the collection's `[rules]`, and comes back by itself when it no longer does.
    Excluded,
    /// It is deleted, superseded, not the pinned one, or no longer selected.
    Inactive,
}

/// What approvers have said of the version. It outlasts the time that the version is inactive.
#[derive(Debug, Clone, PartialEq)]
pub enum Clearance {
    /// It is new, or the collection does not hold on change.
    Undecided,
    Approved(Approval),
    /// Only an approval ends this, of this version or of another. It stays if the facts change back.
    Held {
        hold: Hold,
        /// The approval that it broke. A version that was held from the start has none.
        broken_approval: Option<Approval>,
    },
}

impl Clearance {
    /// Its approval, whether or not that is still in force.
    pub fn approval(&self) -> Option<&Approval> {
        match self {
            Self::Undecided => None,
            Self::Approved(approval) => Some(approval),
            Self::Held {
                broken_approval, ..
            } => broken_approval.as_ref(),
        }
    }

    pub fn hold(&self) -> Option<&Hold> {
        match self {
            Self::Held { hold, .. } => Some(hold),
            Self::Undecided | Self::Approved(_) => None,
        }
    }

    pub fn is_approved(&self) -> bool {
        matches!(self, Self::Approved(_))
    }

    pub fn is_decided(&self) -> bool {
        *self != Self::Undecided
    }

    /// With nothing left to compare with, an approved version has to be held.
    pub fn erase_approval(&mut self, now: Timestamp) {
        if self.is_decided() {
            let hold = Hold::because(HoldCause::Erased, now);
            *self = Self::Held {
                hold,
                broken_approval: None,
            };
        }
    }

    pub fn erase_differences(&mut self, now: Timestamp) {
        if let Self::Held { hold, .. } = self {
            *hold = Hold::because(HoldCause::Erased, now);
        }
    }

    /// It was approved and then held, unlike a version that was held from the start.
    pub(crate) fn has_broken_an_approval(&self) -> bool {
        self.hold().is_some() && self.approval().is_some()
    }

    /// A hold stays, with the approval that it broke. So taking a name out of the file and putting
    /// it back lets in neither this version nor a later one.
    pub(crate) fn forget_approval(&mut self) {
        if self.is_approved() {
            *self = Self::Undecided;
        }
    }
}

/// What a version is reviewed against: its own approval, or else the newest of any version.
pub fn last_approval<'a>(members: &'a [Member], version: &Version) -> Option<&'a Approval> {
    let own = members.iter().find(|member| member.version == *version);
    let own_approval = own.and_then(|member| member.clearance.approval());

    own_approval.or_else(|| {
        let approved = members
            .iter()
            .filter(|member| member.clearance.approval().is_some());
        let newest = approved.max_by(|a, b| approved_before(a, b))?;
        newest.clearance.approval()
    })
}

/// Versions that took over one approval share its time, and the higher one then counts as newer.
/// The answer must not depend on the order in which the members were loaded.
fn approved_before(a: &Member, b: &Member) -> Ordering {
    let time = |member: &Member| member.clearance.approval().map(|approval| approval.at);
    let undated = Timestamp::default();
    let by_version = version::compare((&a.version, undated), (&b.version, undated));
    time(a).cmp(&time(b)).then(by_version)
}
