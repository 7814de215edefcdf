//! What a collection serves, and when it holds a server back. Nothing here does I/O.
//!
//! `catalog` loads the [`Facts`] of a name's versions, calls [`decide`] and stores the result.
//!
//! | To learn | Read |
//! | --- | --- |
//! | Why a server is held | `rules.rs`, which has one function for each rule |
//! | Why a server is excluded by the `[rules]` of a collection's file | `exclusion.rs` |
//! | How a version moves between served, held and excluded | `decide.rs`, `member.rs` |
//! | What is known of a version | `facts.rs`, `lists.rs` |
//! | What an approval records | `approval.rs` |
//! | Which approved list a new list is compared with | `baseline.rs` |
//! | What an approver is shown, and its digest | `review.rs`, `digest.rs` |
//! | What can be asked for, and the review of a request | `request.rs` |
//! | The order of the approvers' queue | `gravity.rs` |
//! | How the approvals of release 0.1.0 are converted | `format_1.rs` |
//!
//! Lists of tools, prompts and skills appear here only as digests, so a decision costs the same for five
//! tools as for five thousand.

mod approval;
mod baseline;
mod decide;
mod digest;
mod exclusion;
mod facts;
pub mod format_1;
mod gravity;
mod hold;
mod lists;
mod member;
mod request;
mod review;
mod rules;
#[cfg(test)]
mod tests;

pub use approval::Approval;
pub use decide::{Decision, Event, Policy, Trigger, VersionFacts, decide};
pub use exclusion::{Objection, objection};
pub use facts::{Facts, Offer, OfferInput, OfferSubject, Route};
pub use gravity::Gravity;
pub use hold::{Departure, Hold, HoldCause, ListChange, Rejection};
pub use lists::{HiddenBecause, ItemKind, ListRef, ListState};
pub use member::{Clearance, Member, State, last_approval};
pub use request::{Placement, RequestedEntry, selector_for_request};
pub use review::{Caveat, Review};
