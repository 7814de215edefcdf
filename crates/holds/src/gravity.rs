//! The order in which approvers should look at what waits for them.

use mcpdex_model::{diff::DifferenceKind, string_enum};

use crate::{Hold, HoldCause, Review};

string_enum! {
    /// Why something waits, the gravest first.
    ///
    /// - `safety_warning`: the server has a finding about safety.
    /// - `other_hands`: its owner, its endpoint or its sign-in is not the one that was approved.
    /// - `changed`: something else has changed since it was approved.
    /// - `requested`: somebody asks for it.
    /// - `new`: it matches the collection's file, and has never been approved.
    /// - `rejected`: an approver has rejected it as it is now, so it does not wait.
    Gravity {
        SafetyWarning = "safety_warning",
        OtherHands = "other_hands",
        Changed = "changed",
        Requested = "requested",
        New = "new",
        Rejected = "rejected",
    }
}

impl Gravity {
    pub fn of_request(has_safety_warning: bool) -> Self {
        if has_safety_warning {
            Self::SafetyWarning
        } else {
            Self::Requested
        }
    }

    /// What has happened since the hold began counts too.
    pub fn of_hold(hold: &Hold, review: &Review) -> Self {
        if hold.rejection_of(&review.digest).is_some() {
            return Self::Rejected;
        }
        if !review.safety_findings.is_empty() {
            return Self::SafetyWarning;
        }

        let departures = || review.departure.iter().chain([&hold.departure]);
        let has_other_sign_in = departures()
            .flat_map(|departure| &departure.differences)
            .any(|difference| difference.kind == DifferenceKind::SignIn);
        if has_other_sign_in {
            return Self::OtherHands;
        }

        let causes = departures().flat_map(|departure| &departure.causes);
        causes.map(Self::of_cause).min().unwrap_or(Self::Changed)
    }

    fn of_cause(cause: &HoldCause) -> Self {
        match cause {
            HoldCause::NewOwner(_)
            | HoldCause::ProofLapsed
            | HoldCause::RemotesChanged
            | HoldCause::RedirectChanged { .. } => Self::OtherHands,
            HoldCause::EarlierVersionHeld
            | HoldCause::PackagesChanged
            | HoldCause::OfferChanged { .. }
            | HoldCause::Hidden(_)
            | HoldCause::Erased
            | HoldCause::InWords(_) => Self::Changed,
            HoldCause::NeverApproved => Self::New,
        }
    }
}
