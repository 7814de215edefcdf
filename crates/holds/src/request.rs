//! Whether a server can be asked for, and what approving the request lets in.

use mcpdex_model::{
    Digest, ServerName, Version,
    collection::{Amendments, CollectionSpec, Selector},
    json::canonical,
    string_enum,
};
use serde_json::json;

use crate::{Caveat, Facts, Review, State};

string_enum! {
    /// Where a server stands in a collection.
    ///
    /// - `served`: some version of it is served.
    /// - `held`: the collection selects it, but it waits for an approval.
    /// - `breaks_rule`: the collection selects it, but one of its `[rules]` keeps it out.
    /// - `excluded`: the `exclude` of the collection's file keeps it out.
    /// - `removed`: an approver removed it.
    /// - `absent`: the collection does not select it, or it has no version that could be served.
    Placement {
        Served = "served",
        Held = "held",
        BreaksRule = "breaks_rule",
        Excluded = "excluded",
        Removed = "removed",
        Absent = "absent",
    }
}

impl Placement {
    /// `states` are those of the name's versions in the collection.
    pub fn of(
        name: &ServerName,
        spec: &CollectionSpec,
        amendments: &Amendments,
        states: &[State],
    ) -> Self {
        if amendments.has_removed(name) {
            Self::Removed
        } else if spec.excludes(name) {
            Self::Excluded
        } else if states.contains(&State::Served) {
            Self::Served
        } else if states.contains(&State::Held) && spec.hold_on_change {
            Self::Held
        } else if states.contains(&State::Held) || states.contains(&State::Excluded) {
            Self::BreaksRule
        } else {
            Self::Absent
        }
    }

    /// Whether the collection selects it, so that an approver can remove it.
    pub fn is_selected(self) -> bool {
        matches!(self, Self::Served | Self::Held | Self::BreaksRule)
    }

    /// Why no approver could let it in. `None` if it can be asked for. `newer_version` is the
    /// latest, if an earlier request has pinned another.
    pub fn obstacle(self, newer_version: Option<&Version>) -> Option<&'static str> {
        match self {
            Self::Served | Self::BreaksRule if newer_version.is_some() => None,
            Self::Held | Self::Removed | Self::Absent => None,
            Self::Served => Some("it is in the collection already"),
            Self::BreaksRule => Some(
                "it is approved, but breaks one of the collection's rules, and comes back by \
                 itself when it meets them",
            ),
            Self::Excluded => {
                Some("the collection's file excludes it, which only an administrator can change")
            }
        }
    }
}

/// The entry that an approver of a request is shown.
#[derive(Clone, Copy)]
pub struct RequestedEntry<'a> {
    pub name: &'a ServerName,
    pub version: &'a Version,
    /// The text of its server.json.
    pub document: &'a str,
}

impl Review {
    /// Everything counts as new, whatever was approved before. The digest covers the entry too, so
    /// it never stands for a later version.
    pub fn of_request(entry: RequestedEntry<'_>, facts: &Facts, spec: &CollectionSpec) -> Self {
        let mut review = Self::new(facts, None);
        let document = Digest::of(entry.document.as_bytes());
        let selector = selector_for_request(spec, entry.name, entry.version);
        let auth_kinds: Vec<_> = facts.offers.iter().map(|offer| offer.auth_kind).collect();
        let mut form = vec![
            json!(selector),
            json!(entry.version),
            json!(document),
            json!(review.digest),
            json!(auth_kinds),
            json!(spec.hold_on_change),
        ];
        if !facts.advisories.is_empty() {
            form.push(json!(facts.advisories));
        }
        review.digest = Digest::of(&canonical(&form));

        let caveats = review.caveats.into_iter();
        review.caveats = caveats
            .filter_map(|caveat| for_a_request(caveat, spec.hold_on_change))
            .collect();
        if !spec.hold_on_change {
            review.caveats.push(Caveat::NeverHeld {
                is_pinned: selector.version.is_some(),
            });
        }
        review
    }
}

fn for_a_request(caveat: Caveat, hold_on_change: bool) -> Option<Caveat> {
    match caveat {
        // It is true of every list in a request.
        Caveat::NewList { .. } => None,
        Caveat::ToolsUnknown { subject } | Caveat::ToolsUnknownAndAccepted { subject } => {
            Some(Caveat::ToolsUnknownInRequest {
                subject,
                hold_on_change,
            })
        }
        other => Some(other),
    }
}

/// What an approved request adds to the collection. Only a hold keeps a later version from being
/// served unseen, so without holds the version is pinned. A file that lists the name has the say.
pub fn selector_for_request(spec: &CollectionSpec, name: &ServerName, shown: &Version) -> Selector {
    match spec.exact_selector(name) {
        Some(listed) => listed.clone(),
        None => {
            let pin = (!spec.hold_on_change).then(|| shown.to_string());
            Selector::of_name(name.clone().into(), pin)
        }
    }
}
