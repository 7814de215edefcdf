//! Exactly how one observation differs from the one before.

mod comparable;
mod gravity;
mod items;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeSet;

pub use comparable::{comparison_digest, skills_digest};
pub use gravity::sort_gravest_first;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
pub use words::{Edit, WordRun, words};

use crate::{
    Observation,
    observation::{Auth, ListKind},
    string_enum,
};

string_enum!(DifferenceKind {
    ToolAdded = "tool_added",
    ToolRemoved = "tool_removed",
    Description = "description",
    ParameterAdded = "parameter_added",
    ParameterRemoved = "parameter_removed",
    Parameter = "parameter",
    Annotation = "annotation",
    /// A tool that claimed to be read-only or harmless no longer does.
    TurnedDestructive = "turned_destructive",
    /// Any other member of a tool, such as its title or output schema.
    ToolMember = "tool_member",
    PromptAdded = "prompt_added",
    PromptRemoved = "prompt_removed",
    Prompt = "prompt",
    Instructions = "instructions",
    SignIn = "sign_in",
    Scopes = "scopes",
    Era = "era",
    Outcome = "outcome",
    /// These two are what the entry declares, and are compared for collections alone.
    Packages = "packages",
    Remotes = "remotes",
    /// The other origin that an endpoint redirects to. It is absent if there is none.
    Redirect = "redirect",
    SkillAdded = "skill_added",
    SkillRemoved = "skill_removed",
    /// A member of a skill's header, or one of its files.
    Skill = "skill",
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    pub kind: DifferenceKind,
    /// The name of the tool or prompt, or the URI of the skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// The parameter, annotation or other member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub before: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub after: Value,
}

impl Difference {
    pub fn new(kind: DifferenceKind, before: Value, after: Value) -> Self {
        Self {
            kind,
            item: None,
            member: None,
            before,
            after,
        }
    }
}

/// Only what both observations know is compared: learning something is not a change in the server.
pub fn between(before: &Observation, after: &Observation) -> Vec<Difference> {
    let mut differences = items::between(before, after, ListKind::Tools);
    differences.extend(items::between(before, after, ListKind::Prompts));
    differences.extend(items::between(before, after, ListKind::Skills));

    // Instructions arrive with the tools, so they are known exactly when the tools are.
    if before.tools.is_some() && after.tools.is_some() {
        let old = before.instructions.as_deref().unwrap_or_default();
        let new = after.instructions.as_deref().unwrap_or_default();
        differences.extend(if_changed(DifferenceKind::Instructions, old, new));
    }
    if let (Some(old), Some(new)) = (&before.auth, &after.auth) {
        differences.extend(between_sign_ins(old, new));
    }
    if let (Some(old), Some(new)) = (before.era, after.era) {
        differences.extend(if_changed(DifferenceKind::Era, old, new));
    }
    if before.final_url.is_some() && after.final_url.is_some() {
        let old = before.redirect_origin();
        let new = after.redirect_origin();
        differences.extend(if_changed(DifferenceKind::Redirect, old, new));
    }
    differences
}

pub fn between_sign_ins(old: &Auth, new: &Auth) -> Vec<Difference> {
    use DifferenceKind::{Scopes, SignIn};

    let by_member = [
        ("kind", if_changed(SignIn, old.kind, new.kind)),
        ("required", if_changed(SignIn, old.required, new.required)),
        ("issuer", if_changed(SignIn, &old.issuer, &new.issuer)),
        (
            "registration",
            if_set_changed(SignIn, &old.registration, &new.registration),
        ),
        ("scopes", if_set_changed(Scopes, &old.scopes, &new.scopes)),
        (
            "challengeScopes",
            if_set_changed(Scopes, &old.challenge_scopes, &new.challenge_scopes),
        ),
    ];

    let mut differences = Vec::new();
    for (member, difference) in by_member {
        if let Some(difference) = difference {
            differences.push(Difference {
                member: Some(member.to_owned()),
                ..difference
            });
        }
    }
    differences
}

fn if_changed<T: PartialEq + Serialize>(
    kind: DifferenceKind,
    old: T,
    new: T,
) -> Option<Difference> {
    (old != new).then(|| Difference::new(kind, json!(old), json!(new)))
}

fn if_set_changed(kind: DifferenceKind, old: &[String], new: &[String]) -> Option<Difference> {
    let old: BTreeSet<&String> = old.iter().collect();
    let new: BTreeSet<&String> = new.iter().collect();
    if_changed(kind, old, new)
}
