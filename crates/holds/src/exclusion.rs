//! A collection's `[rules]`. Unlike a hold, an exclusion ends by itself when the facts change.

use std::fmt;

use mcpdex_model::{
    Outcome, Source,
    advisory::AdvisorySeverity,
    collection::Rules,
    findings::{Finding, Rule},
    observation::AuthKind,
};

use crate::{Facts, ListState, Offer};

/// The rule that a version breaks, with its value. `None` is a value that is not known yet.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Objection {
    SignIn(Option<AuthKind>),
    Outcome(Option<Outcome>),
    SafetyWarning(Rule),
    Advisory(AdvisorySeverity),
}

/// The first rule that keeps a version out. What is not known satisfies no list of values.
pub fn objection(rules: &Rules, facts: &Facts) -> Option<Objection> {
    let believed = believed_offers(facts);
    advisory_objection(rules, facts)
        .or_else(|| sign_in_objection(rules, &believed))
        .or_else(|| outcome_objection(rules, &believed))
        .or_else(|| safety_objection(rules, facts))
}

/// Malware is kept out of every collection, with or without a rule.
fn advisory_objection(rules: &Rules, facts: &Facts) -> Option<Objection> {
    let threshold = rules.no_advisory_from.unwrap_or(AdvisorySeverity::Malware);
    let mut severities = facts.advisories.severities();
    severities
        .find(|severity| severity.may_reach(threshold))
        .map(Objection::Advisory)
}

/// The most trusted offer of each subject. A publisher's word never lets a server in.
fn believed_offers(facts: &Facts) -> Vec<&Offer> {
    facts
        .offers
        .chunk_by(|a, b| a.subject == b.subject)
        .filter_map(<[Offer]>::first)
        .filter(|offer| offer.source != Source::Publisher)
        .collect()
}

/// Every sign-in that is known has to be allowed, and at least one has to be known.
fn sign_in_objection(rules: &Rules, believed: &[&Offer]) -> Option<Objection> {
    if rules.auth.is_empty() {
        return None;
    }

    let kinds: Vec<AuthKind> = believed
        .iter()
        .filter_map(|offer| offer.auth_kind)
        .collect();
    if kinds.is_empty() {
        return Some(Objection::SignIn(None));
    }
    let forbidden = kinds.into_iter().find(|kind| !rules.auth.contains(kind))?;
    Some(Objection::SignIn(Some(forbidden)))
}

/// A server's outcome is that of its first subject with tools, or else of its first.
fn outcome_objection(rules: &Rules, believed: &[&Offer]) -> Option<Objection> {
    let with_tools = believed
        .iter()
        .find(|offer| offer.tools != ListState::Unknown);
    let outcome = with_tools.or(believed.first()).map(|offer| offer.outcome);

    let is_listed = outcome.is_some_and(|outcome| rules.outcome.contains(&outcome));
    if rules.outcome.is_empty() || is_listed {
        None
    } else {
        Some(Objection::Outcome(outcome))
    }
}

/// Here a publisher's word counts too, because it can only keep a server out.
fn safety_objection(rules: &Rules, facts: &Facts) -> Option<Objection> {
    if !rules.no_safety_warning {
        return None;
    }
    let mut findings = facts.offers.iter().flat_map(|offer| &offer.safety_findings);
    findings
        .find_map(Finding::rule)
        .map(Objection::SafetyWarning)
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Advisory(AdvisorySeverity::Malware) => f.write_str("its package is malware"),
            Self::Advisory(AdvisorySeverity::Unknown) => {
                f.write_str("its package has an advisory that is not rated")
            }
            Self::Advisory(severity) => write!(f, "its package has a {severity} advisory"),
            Self::SignIn(Some(kind)) => write!(f, "its sign-in is {kind}"),
            Self::SignIn(None) => f.write_str("its sign-in is not known yet"),
            Self::Outcome(Some(outcome)) => write!(f, "its outcome is {outcome}"),
            Self::Outcome(None) => f.write_str("its outcome is not known yet"),
            Self::SafetyWarning(rule) => write!(f, "it has the safety warning {rule}"),
        }
    }
}
