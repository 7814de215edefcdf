//! Exactly how one observation differs from the one before.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use utoipa::ToSchema;

use crate::{
    Observation,
    json::{Lenient, canonical},
    observation::{ListKind, without_meta},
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
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    pub kind: DifferenceKind,
    /// The name of the tool or prompt.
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

#[derive(Default)]
struct Differences {
    found: Vec<Difference>,
    item: Option<String>,
}

/// Only what both observations know is compared: learning something is not a change in the server.
pub fn between(before: &Observation, after: &Observation) -> Vec<Difference> {
    use DifferenceKind as Kind;
    let mut differences = Differences::default();
    for (list, added, removed) in [
        (ListKind::Tools, Kind::ToolAdded, Kind::ToolRemoved),
        (ListKind::Prompts, Kind::PromptAdded, Kind::PromptRemoved),
    ] {
        let Some((old, new)) = before
            .list(list)
            .zip(after.list(list))
            .filter(|(old, new)| old != new)
        else {
            continue;
        };
        let (old, new) = (by_name(old), by_name(new));
        for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            differences.item = Some(key.0.to_owned());
            match (old.get(key), new.get(key)) {
                (Some(old), Some(new)) if list == ListKind::Tools => differences.tool(old, new),
                (Some(old), Some(new)) => differences.members(Kind::Prompt, old, new, &[]),
                // What is missing from a list that was cut short may well still be there.
                (None, Some(new)) if !before.truncated.contains(&list) => {
                    differences.compare(added, None, &Value::Null, new)
                }
                (Some(old), None) if !after.truncated.contains(&list) => {
                    differences.compare(removed, None, old, &Value::Null)
                }
                _ => {}
            }
        }
    }
    differences.item = None;
    if before.tools.is_some() && after.tools.is_some() {
        let instructions =
            |seen: &Observation| json!(seen.instructions.as_deref().unwrap_or_default());
        differences.compare(
            Kind::Instructions,
            None,
            &instructions(before),
            &instructions(after),
        );
    }
    if let Some((old, new)) = before.auth.as_ref().zip(after.auth.as_ref()) {
        let (old, new) = (json!(old), json!(new));
        for member in ["kind", "required", "issuer"] {
            differences.compare(Kind::SignIn, Some(member), &old[member], &new[member]);
        }
        for (kind, member) in [
            (Kind::SignIn, "registration"),
            (Kind::Scopes, "scopes"),
            (Kind::Scopes, "challengeScopes"),
        ] {
            differences.compare(
                kind,
                Some(member),
                &as_set(&old, member),
                &as_set(&new, member),
            );
        }
    }
    if let Some((old, new)) = before.era.zip(after.era) {
        differences.compare(Kind::Era, None, &json!(old), &json!(new));
    }
    differences.found
}

/// Namesakes are told apart by their rank in canonical order.
fn by_name(items: &[Value]) -> BTreeMap<(&str, usize), Cow<'_, Value>> {
    let mut sorted: Vec<_> = items
        .iter()
        .map(|item| (item.text("name"), without_meta(item)))
        .collect();
    sorted.sort_by_cached_key(|(name, item)| (*name, canonical(item)));
    let namesakes = sorted
        .chunk_by(|a, b| a.0 == b.0)
        .flat_map(|namesakes| namesakes.iter().enumerate());
    namesakes
        .map(|(rank, (name, item))| ((*name, rank), item.clone()))
        .collect()
}

fn as_set(parent: &Value, key: &str) -> Value {
    json!(parent.texts(key).into_iter().collect::<BTreeSet<_>>())
}

fn keys<'a>(old: &'a Value, new: &'a Value) -> BTreeSet<&'a str> {
    [old, new]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(key, _)| key.as_str())
        .collect()
}

fn may_destroy(tool: &Value) -> bool {
    !tool["annotations"].flag("readOnlyHint") && tool["annotations"]["destructiveHint"] != false
}

impl Differences {
    fn compare(
        &mut self,
        kind: DifferenceKind,
        member: Option<&str>,
        before: &Value,
        after: &Value,
    ) {
        if before != after && canonical(before) != canonical(after) {
            let (item, member) = (self.item.clone(), member.map(str::to_owned));
            self.found.push(Difference {
                kind,
                item,
                member,
                before: before.clone(),
                after: after.clone(),
            });
        }
    }

    fn members(&mut self, kind: DifferenceKind, old: &Value, new: &Value, except: &[&str]) {
        for key in keys(old, new)
            .into_iter()
            .filter(|key| !except.contains(key))
        {
            self.compare(kind, Some(key), &old[key], &new[key]);
        }
    }

    fn tool(&mut self, old: &Value, new: &Value) {
        use DifferenceKind as Kind;
        let already = self.found.len();
        self.compare(
            Kind::Description,
            None,
            &old["description"],
            &new["description"],
        );
        let (old_schema, new_schema) = (&old["inputSchema"], &new["inputSchema"]);
        let (old_parameters, new_parameters) =
            (&old_schema["properties"], &new_schema["properties"]);
        for name in keys(old_parameters, new_parameters) {
            let kind = match (old_parameters.get(name), new_parameters.get(name)) {
                (None, _) => Kind::ParameterAdded,
                (_, None) => Kind::ParameterRemoved,
                _ => Kind::Parameter,
            };
            self.compare(
                kind,
                Some(name),
                &old_parameters[name],
                &new_parameters[name],
            );
        }
        for key in keys(old_schema, new_schema)
            .into_iter()
            .filter(|key| *key != "properties")
        {
            self.compare(
                Kind::ToolMember,
                Some(&format!("inputSchema.{key}")),
                &old_schema[key],
                &new_schema[key],
            );
        }
        if may_destroy(new) && !may_destroy(old) {
            self.compare(
                Kind::TurnedDestructive,
                None,
                &old["annotations"],
                &new["annotations"],
            );
        } else {
            self.members(
                Kind::Annotation,
                &old["annotations"],
                &new["annotations"],
                &[],
            );
        }
        self.members(
            Kind::ToolMember,
            old,
            new,
            &["description", "inputSchema", "annotations"],
        );
        if self.found.len() == already {
            // The fingerprint also moves for changes that have no name, such as a schema that is no object.
            self.compare(Kind::ToolMember, None, old, new);
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    Kept,
    Removed,
    Added,
}

/// The two texts as runs of kept, removed and added words.
pub fn words(before: &str, after: &str) -> Vec<(Edit, String)> {
    let diff = TextDiff::configure()
        .timeout(Duration::from_millis(20))
        .diff_unicode_words(before, after);
    let mut runs: Vec<(Edit, String)> = Vec::new();
    for change in diff.iter_all_changes() {
        let edit = match change.tag() {
            ChangeTag::Equal => Edit::Kept,
            ChangeTag::Delete => Edit::Removed,
            ChangeTag::Insert => Edit::Added,
        };
        match runs.last_mut() {
            Some((last, run)) if *last == edit => run.push_str(change.value()),
            _ => runs.push((edit, change.value().to_owned())),
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observation::fingerprint;

    fn seen(mut members: Value) -> Observation {
        members["outcome"] = json!("ok");
        serde_json::from_value(members).unwrap()
    }

    fn named(before: Value, after: Value) -> Vec<String> {
        let name = |d: Difference| {
            [Some(d.kind.to_string()), d.item, d.member]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" ")
        };
        between(&seen(before), &seen(after))
            .into_iter()
            .map(name)
            .collect()
    }

    #[test]
    fn each_kind_of_change_is_named() {
        let before = json!({"era": "legacy", "auth": {"kind": "oauth", "scopes": ["a"]}, "prompts": [{"name": "p"}], "tools": [
            {"name": "gone"},
            {"name": "t", "description": "a", "annotations": {"readOnlyHint": true},
             "inputSchema": {"properties": {"old": {}, "kept": {"type": "string"}}}},
            {"name": "u", "annotations": {"idempotentHint": true}},
        ]});
        let after = json!({"era": "dual", "instructions": "i", "auth": {"kind": "oauth", "required": true, "scopes": ["a", "b"]}, "prompts": [], "tools": [
            {"name": "new"},
            {"name": "t", "description": "b", "title": "T",
             "inputSchema": {"properties": {"fresh": {}, "kept": {"type": "number"}}, "required": ["kept"]}},
            {"name": "u"},
        ]});
        assert_eq!(
            named(before, after),
            [
                "tool_removed gone",
                "tool_added new",
                "description t",
                "parameter_added t fresh",
                "parameter t kept",
                "parameter_removed t old",
                "tool_member t inputSchema.required",
                "turned_destructive t",
                "tool_member t title",
                "annotation u idempotentHint",
                "prompt_removed p",
                "instructions",
                "sign_in required",
                "scopes scopes",
                "era",
            ]
        );
    }

    #[test]
    fn what_one_side_does_not_know_is_no_change() {
        let two = json!({"tools": [{"name": "a"}, {"name": "b"}], "era": "dual"});
        assert!(named(json!({}), two.clone()).is_empty());
        assert!(
            named(
                two,
                json!({"tools": [{"name": "a"}], "truncated": ["tools"]})
            )
            .is_empty()
        );
    }

    #[test]
    fn there_is_a_difference_exactly_when_the_fingerprint_moves() {
        let mut rng = fastrand::Rng::with_seed(3);
        let schemas = [
            json!(null),
            json!(1),
            json!(1.0),
            json!({}),
            json!({"properties": {}}),
            json!({"properties": {"p": null}}),
        ];
        let mut tools = || -> Vec<Value> {
            (0..rng.usize(..3))
                .map(|_| json!({"name": "t", "_meta": rng.u8(..), "inputSchema": rng.choice(&schemas)}))
                .collect()
        };
        for _ in 0..2000 {
            let (old, new) = (tools(), tools());
            let same = fingerprint(None, &old) == fingerprint(None, &new);
            assert_eq!(
                named(json!({"tools": old}), json!({"tools": new})).is_empty(),
                same,
                "{old:?} {new:?}"
            );
        }
    }

    #[test]
    fn a_word_diff_isolates_the_word() {
        let runs = [
            (Edit::Kept, "Gets the "),
            (Edit::Removed, "local"),
            (Edit::Added, "global"),
            (Edit::Kept, " forecast"),
            (Edit::Added, "."),
        ];
        assert_eq!(
            words("Gets the local forecast", "Gets the global forecast."),
            runs.map(|(edit, run)| (edit, run.to_owned()))
        );
    }
}
