//! The differences between two lists of tools, of prompts or of skills.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Difference, DifferenceKind as Kind,
    comparable::{comparable_skill, comparable_tool},
};
use crate::{
    Observation,
    json::{Lenient, canonical},
    observation::{ListKind, Skill, without_meta},
};

/// In the order of the items' names.
pub(super) fn between(
    before: &Observation,
    after: &Observation,
    list: ListKind,
) -> Vec<Difference> {
    let (Some(old_items), Some(new_items)) = (before.list(list), after.list(list)) else {
        return Vec::new();
    };
    if old_items == new_items {
        return Vec::new();
    }

    // What is missing from a list that was cut short may well still be there.
    let can_see_additions = !before.truncated.contains(&list);
    let can_see_removals = !after.truncated.contains(&list);
    let old_items = by_key(old_items, list);
    let new_items = by_key(new_items, list);
    let keys: BTreeSet<&ItemKey<'_>> = old_items.keys().chain(new_items.keys()).collect();

    let mut differences = Vec::new();
    for key in keys {
        let mut item = ItemDifferences {
            name: key.name,
            list,
            found: &mut differences,
        };
        match (old_items.get(key), new_items.get(key)) {
            (Some(old), Some(new)) if old != new => item.changed(old, new),
            (None, Some(new)) if can_see_additions => item.added(new),
            (Some(old), None) if can_see_removals => item.removed(old),
            _ => {}
        }
    }
    differences
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ItemKey<'a> {
    name: &'a str,
    /// Tells apart the items that share a name.
    rank: usize,
}

fn by_key(items: &[Value], list: ListKind) -> BTreeMap<ItemKey<'_>, &Value> {
    let mut by_name: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for item in items {
        by_name
            .entry(item.text(list.id_member()))
            .or_default()
            .push(item);
    }

    let mut by_key = BTreeMap::new();
    for (name, mut namesakes) in by_name {
        if namesakes.len() > 1 {
            namesakes.sort_by_cached_key(|item| canonical(&comparable(&without_meta(item), list)));
        }
        for (rank, item) in namesakes.into_iter().enumerate() {
            by_key.insert(ItemKey { name, rank }, item);
        }
    }
    by_key
}

fn comparable(item: &Value, list: ListKind) -> Value {
    match list {
        ListKind::Tools => comparable_tool(item),
        ListKind::Skills => comparable_skill(item),
        _ => item.clone(),
    }
}

/// The same part of the old and the new item. It is compared in one form, and shown as it was sent.
#[derive(Clone, Copy)]
struct Part<'a> {
    old: &'a Value,
    new: &'a Value,
    comparable_old: &'a Value,
    comparable_new: &'a Value,
}

impl<'a> Part<'a> {
    fn member(self, key: &str) -> Self {
        Self {
            old: &self.old[key],
            new: &self.new[key],
            comparable_old: &self.comparable_old[key],
            comparable_new: &self.comparable_new[key],
        }
    }

    /// The keys that either side has.
    fn keys(self) -> BTreeSet<&'a str> {
        let objects = [self.old, self.new]
            .into_iter()
            .filter_map(Value::as_object);
        objects.flatten().map(|(key, _)| key.as_str()).collect()
    }

    /// The canonical form settles spellings of one number, such as `1` and `1.0`.
    fn has_changed(self) -> bool {
        self.comparable_old != self.comparable_new
            && canonical(self.comparable_old) != canonical(self.comparable_new)
    }
}

/// Collects the differences of one tool, prompt or skill.
struct ItemDifferences<'a> {
    name: &'a str,
    list: ListKind,
    found: &'a mut Vec<Difference>,
}

impl ItemDifferences<'_> {
    fn added(&mut self, item: &Value) {
        let kind = match self.list {
            ListKind::Tools => Kind::ToolAdded,
            ListKind::Skills => Kind::SkillAdded,
            _ => Kind::PromptAdded,
        };
        self.push(kind, None, &Value::Null, &without_meta(item));
    }

    fn removed(&mut self, item: &Value) {
        let kind = match self.list {
            ListKind::Tools => Kind::ToolRemoved,
            ListKind::Skills => Kind::SkillRemoved,
            _ => Kind::PromptRemoved,
        };
        self.push(kind, None, &without_meta(item), &Value::Null);
    }

    fn changed(&mut self, old: &Value, new: &Value) {
        let old = without_meta(old);
        let new = without_meta(new);
        let item = Part {
            old: &old,
            new: &new,
            comparable_old: &comparable(&old, self.list),
            comparable_new: &comparable(&new, self.list),
        };

        let found_before = self.found.len();
        let other_kind = match self.list {
            ListKind::Tools => {
                self.compare_tool(item);
                Kind::ToolMember
            }
            ListKind::Skills => {
                self.compare_skill(item);
                Kind::Skill
            }
            _ => {
                self.compare_members(Kind::Prompt, item, &[]);
                Kind::Prompt
            }
        };

        // Some changes belong to no member, such as a `null` that was added.
        if self.found.len() == found_before {
            self.compare(other_kind, None, item);
        }
    }

    fn compare_tool(&mut self, tool: Part<'_>) {
        self.compare(Kind::Description, None, tool.member("description"));
        self.compare_input_schema(tool.member("inputSchema"));

        let annotations = tool.member("annotations");
        if may_destroy(tool.new) && !may_destroy(tool.old) {
            self.compare(Kind::TurnedDestructive, None, annotations);
        } else {
            self.compare_if_malformed("annotations", annotations);
            self.compare_members(Kind::Annotation, annotations, &[]);
        }

        let compared_above = ["description", "inputSchema", "annotations"];
        self.compare_members(Kind::ToolMember, tool, &compared_above);
    }

    fn compare_skill(&mut self, skill: Part<'_>) {
        let header = skill.member("frontmatter");
        let found_before = self.found.len();
        if header.new.is_object() {
            self.compare_members(Kind::Skill, header, &[]);
        }
        if self.found.len() == found_before {
            self.compare(Kind::Skill, Some("frontmatter"), header);
        }

        match (files_by_uri(skill.old), files_by_uri(skill.new)) {
            (Some(old), Some(new)) => self.compare_files(&old, &new),
            _ => self.compare(Kind::Skill, Some("resources"), skill.member("resources")),
        }
        self.compare_members(Kind::Skill, skill, &["frontmatter", "resources"]);
    }

    fn compare_files(&mut self, old: &Files<'_>, new: &Files<'_>) {
        let uris: BTreeSet<&str> = old.keys().chain(new.keys()).copied().collect();
        for uri in uris {
            let before = old.get(uri).copied().unwrap_or(&Value::Null);
            let after = new.get(uri).copied().unwrap_or(&Value::Null);
            if canonical(before) != canonical(after) {
                self.push(Kind::Skill, Some(uri), before, after);
            }
        }
    }

    fn compare_input_schema(&mut self, schema: Part<'_>) {
        let parameters = schema.member("properties");
        self.compare_if_malformed("inputSchema", schema);
        self.compare_if_malformed("inputSchema.properties", parameters);

        for name in parameters.keys() {
            let kind = match (parameters.old.get(name), parameters.new.get(name)) {
                (None, _) => Kind::ParameterAdded,
                (_, None) => Kind::ParameterRemoved,
                _ => Kind::Parameter,
            };
            self.compare(kind, Some(name), parameters.member(name));
        }

        for key in schema.keys() {
            if key != "properties" {
                let member = format!("inputSchema.{key}");
                self.compare(Kind::ToolMember, Some(&member), schema.member(key));
            }
        }
    }

    /// A text or an array where an object belongs has no members, so it is shown whole.
    fn compare_if_malformed(&mut self, member: &str, object: Part<'_>) {
        if !object.new.is_object() && !object.new.is_null() {
            self.compare(Kind::ToolMember, Some(member), object);
        }
    }

    fn compare_members(&mut self, kind: Kind, object: Part<'_>, except: &[&str]) {
        for key in object.keys() {
            if !except.contains(&key) {
                self.compare(kind, Some(key), object.member(key));
            }
        }
    }

    fn compare(&mut self, kind: Kind, member: Option<&str>, part: Part<'_>) {
        if part.has_changed() {
            self.push(kind, member, part.old, part.new);
        }
    }

    fn push(&mut self, kind: Kind, member: Option<&str>, before: &Value, after: &Value) {
        self.found.push(Difference {
            kind,
            item: Some(self.name.to_owned()),
            member: member.map(str::to_owned),
            before: before.clone(),
            after: after.clone(),
        });
    }
}

/// By MCP's defaults, a tool may destroy unless its annotations say otherwise.
fn may_destroy(tool: &Value) -> bool {
    let annotations = &tool["annotations"];
    !annotations.flag("readOnlyHint") && annotations["destructiveHint"] != false
}

/// The files of a skill, by their URIs.
type Files<'a> = BTreeMap<&'a str, &'a Value>;

/// `None` unless it lists its files, and each of them once.
fn files_by_uri(skill: &Value) -> Option<Files<'_>> {
    let files = Skill(skill).files()?;
    let by_uri: Files<'_> = files.iter().map(|file| (file.text("uri"), file)).collect();
    (by_uri.len() == files.len()).then_some(by_uri)
}
