//! The facts that a collection approves, and how a version departs from them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{
    Digest, Observation, Outcome, Source, Timestamp,
    diff::{self, Difference, DifferenceKind},
    json::canonical,
    observation::{Auth, AuthKind, ListKind, fingerprint},
    time::WEEK,
};

const MAX_DIFFERENCES: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    packages: Value,
    remotes: Value,
    /// Every key and account that has proved the namespace.
    owners: Vec<String>,
    lapsed: bool,
    /// Observations cut down to what is approved.
    listings: Vec<Observation>,
    /// It was approved while it hid its tools. Those that were approved before still count when it shows them again.
    #[serde(default)]
    may_hide: bool,
}

/// What would be approved of a version now.
pub struct Standing {
    pub facts: Approval,
    /// Subjects whose lists cannot be vouched for, and why.
    hidden: Vec<(Observation, &'static str)>,
    /// When the tools that were seen longest ago will count as hidden.
    pub stale_at: Option<Timestamp>,
}

/// Why a server is out of a collection until it is approved again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Hold {
    pub at: Timestamp,
    pub causes: Vec<String>,
    pub differences: Vec<Difference>,
}

fn is_same_subject(a: &Observation, b: &Observation) -> bool {
    (&a.url, &a.package) == (&b.url, &b.package)
}

fn is_same_view(a: &Observation, b: &Observation) -> bool {
    is_same_subject(a, b) && a.source == b.source
}

impl Standing {
    pub fn new(document: &Value, owners: Vec<String>, lapsed: bool) -> Self {
        let (packages, remotes) = (document["packages"].clone(), document["remotes"].clone());
        Self {
            facts: Approval {
                packages,
                remotes,
                owners,
                lapsed,
                listings: Vec::new(),
                may_hide: false,
            },
            hidden: Vec::new(),
            stale_at: None,
        }
    }

    /// What to store as approved, given the approval before.
    pub fn approved_after(&self, earlier: Option<&Approval>) -> Approval {
        let mut approval = Approval {
            may_hide: !self.hidden.is_empty(),
            ..self.facts.clone()
        };
        for listing in approval
            .listings
            .iter_mut()
            .filter(|listing| listing.tools.is_none())
        {
            let before = earlier
                .iter()
                .flat_map(|earlier| &earlier.listings)
                .find(|before| is_same_view(before, listing));
            if let Some(before) = before {
                listing.inherit(before);
            }
        }
        approval
    }

    pub fn observe(&mut self, seen: &Observation, opted_out: bool, now: Timestamp) {
        let mut listing = Observation {
            url: seen.url.clone(),
            package: seen.package.clone(),
            ..Observation::new(Outcome::Ok, seen.source)
        };
        listing.auth = seen.auth.as_ref().map(|auth| Auth {
            issuer: auth.issuer.clone(),
            scopes: sorted(&auth.scopes),
            challenge_scopes: sorted(&auth.challenge_scopes),
            ..Auth::new(AuthKind::None, false)
        });
        let is_crawled = seen.source == Source::Crawl;
        let stale_at = seen
            .tools_checked_at
            .filter(|_| is_crawled)
            .map(|at| at + WEEK);
        let hidden = match () {
            _ if is_crawled && opted_out => Some("it has opted out of crawling"),
            _ if seen
                .truncated
                .iter()
                .any(|kind| matches!(kind, ListKind::Tools | ListKind::Prompts)) =>
            {
                Some("a list was cut short")
            }
            _ if stale_at.is_some_and(|at| at <= now) => {
                Some("its tools have not been listed for a week")
            }
            _ => None,
        };
        match hidden {
            Some(why) => self.hidden.push((listing.clone(), why)),
            None => {
                (listing.tools, listing.prompts) = (seen.tools.clone(), seen.prompts.clone());
                listing.instructions.clone_from(&seen.instructions);
                self.stale_at = self.stale_at.into_iter().chain(stale_at).min();
            }
        }
        self.facts.listings.push(listing);
    }
}

fn sorted(texts: &[String]) -> Vec<String> {
    texts
        .iter()
        .cloned()
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

impl Approval {
    pub fn digest(&self) -> Digest {
        let listing = |seen: &Observation| {
            let print = |list: &Option<Vec<Value>>| {
                list.as_ref()
                    .map(|items| fingerprint(seen.instructions.as_deref(), items))
            };
            json!([
                seen.subject_label(),
                seen.source,
                print(&seen.tools),
                print(&seen.prompts),
                seen.auth
            ])
        };
        let known = self
            .listings
            .iter()
            .filter(|seen| seen.tools.is_some() || seen.auth.is_some());
        Digest::of(&canonical(&(
            &self.packages,
            &self.remotes,
            &self.owners,
            self.lapsed,
            known.map(listing).collect::<Vec<_>>(),
        )))
    }

    pub fn is_watched(&self) -> bool {
        self.listings.iter().any(|listing| listing.tools.is_some())
    }

    /// `None` while all that was approved still holds.
    pub fn departure(&self, standing: &Standing, at: Timestamp) -> Option<Hold> {
        let (now, mut hold) = (
            &standing.facts,
            Hold {
                at,
                ..Hold::default()
            },
        );
        for (kind, before, after) in [
            (DifferenceKind::Packages, &self.packages, &now.packages),
            (DifferenceKind::Remotes, &self.remotes, &now.remotes),
        ] {
            if canonical(before) != canonical(after) {
                hold.causes.push(format!("its {kind} changed"));
                hold.differences
                    .push(Difference::new(kind, before.clone(), after.clone()));
            }
        }
        if now.lapsed && !self.lapsed {
            hold.causes.push("the proof of its namespace lapsed".into());
        }
        let new_owners = now
            .owners
            .iter()
            .filter(|owner| !self.owners.contains(owner));
        hold.causes.extend(
            new_owners.map(|owner| {
                format!("its namespace was proved with a new key or account: {owner}")
            }),
        );
        for listing in &now.listings {
            let Some(approved) = self.counterpart(listing) else {
                continue;
            };
            // A probe that is signed in sees other challenges than ours, so sign-in is compared within one source.
            let auth = self
                .listings
                .iter()
                .find(|own| is_same_view(own, listing))
                .and_then(|own| own.auth.clone());
            let differences = diff::between(
                &Observation {
                    auth,
                    ..approved.clone()
                },
                listing,
            );
            if !differences.is_empty() {
                let subject = listing
                    .subject_label()
                    .unwrap_or_else(|| "the server".into());
                hold.causes.push(format!(
                    "what {subject} offers changed (source: {})",
                    listing.source
                ));
                hold.differences.extend(differences);
            }
        }
        let had_tools = |listing: &Observation| {
            !self.may_hide
                && self
                    .counterpart(listing)
                    .is_some_and(|approved| approved.tools.is_some())
        };
        hold.causes.extend(
            standing
                .hidden
                .iter()
                .filter(|(listing, _)| had_tools(listing))
                .map(|(_, why)| why.to_string()),
        );
        hold.causes.dedup();
        hold.differences.truncate(MAX_DIFFERENCES);
        (!hold.causes.is_empty()).then_some(hold)
    }

    /// What a listing is measured against: the same source's tools, or else anybody's for that subject.
    fn counterpart(&self, listing: &Observation) -> Option<&Observation> {
        let of_subject = self
            .listings
            .iter()
            .filter(|approved| is_same_subject(approved, listing));
        of_subject.max_by_key(|approved| {
            (
                approved.tools.is_some() && listing.tools.is_some(),
                approved.source == listing.source,
            )
        })
    }

    /// Takes in what has been observed for the first time. There must be no [`Approval::departure`].
    pub fn absorb(
        &mut self,
        Standing {
            facts: now, hidden, ..
        }: &Standing,
    ) {
        (self.lapsed, self.may_hide) = (now.lapsed, self.may_hide && !hidden.is_empty());
        for listing in &now.listings {
            match self
                .listings
                .iter_mut()
                .find(|known| is_same_view(known, listing))
            {
                Some(known) => _ = known.inherit(listing),
                None => self.listings.push(listing.clone()),
            }
        }
    }
}
