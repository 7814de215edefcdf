//! A server's lists of tools, prompts, resources and skills.

use mcpdex_model::{
    Observation, Timestamp,
    json::Lenient,
    observation::{
        ListKind, Skill,
        excerpt::{ListExtent, MAX_EXCERPT_ITEMS, estimate_tokens},
    },
    text::{clip, one_line},
};
use serde_json::Value;

use crate::{
    budget::{PageBudget, escaped_len},
    chips::{Chip, Tone},
    parameters::{self, Limits, Parameter},
    wording,
};

const MAX_NAME_CHARS: usize = 300;
const MAX_SUMMARY_CHARS: usize = 140;

/// About how much markup goes around an item.
const ITEM_MARKUP_BYTES: usize = 400;

pub struct ItemList {
    pub kind: ListKind,
    pub title: &'static str,
    pub is_tools: bool,
    /// How many items the server listed. Fewer may be shown.
    pub length: usize,
    /// A limit stopped the listing before its end.
    pub is_truncated: bool,
    /// Of all its items together. `None` if the page had no room to read them.
    pub tokens: Option<usize>,
    pub listed_at: Option<Timestamp>,
    pub items: Vec<Item>,
}

impl ItemList {
    /// The observation may have only the first items. `None` if the list is not known.
    /// An empty list is shown only for tools.
    pub fn new(
        observation: &Observation,
        kind: ListKind,
        extent: &ListExtent,
        budget: &mut PageBudget,
    ) -> Option<Self> {
        let listed = observation.list(kind)?;
        let is_tools = kind == ListKind::Tools;
        if extent.length == 0 && !is_tools {
            return None;
        }

        let mut items = Vec::new();
        for (position, item) in listed.iter().take(MAX_EXCERPT_ITEMS).enumerate() {
            let mut item = Item::new(item, kind, &Limits::IN_LIST);
            if let Some(tokens) = extent.abridged.get(&position) {
                item.tokens = *tokens;
                item.is_shortened = true;
            }
            if !budget.try_spend(item.size()) {
                break;
            }
            items.push(item);
        }

        Some(Self {
            kind,
            title: wording::list_kind(kind),
            is_tools,
            length: extent.length,
            is_truncated: observation.truncated.contains(&kind),
            tokens: extent.tokens,
            listed_at: observation.tools_checked_at.or(observation.checked_at),
            items,
        })
    }

    /// How many items are not shown.
    pub fn omitted(&self) -> usize {
        self.length - self.items.len()
    }
}

/// A tool, a prompt, a resource, a resource template or a skill.
pub struct Item {
    pub name: String,
    /// The start of the description, on one line.
    pub summary: String,
    pub description: String,
    /// What the server says of the tool. Nobody has checked it.
    pub claims: Vec<Chip>,
    pub parameters: Vec<Parameter>,
    /// Sentences about a skill.
    pub notes: Vec<String>,
    pub tokens: usize,
    lacks_parameters: bool,
    is_shortened: bool,
}

impl Item {
    pub fn new(item: &Value, kind: ListKind, limits: &Limits) -> Self {
        let skill = (kind == ListKind::Skills).then_some(Skill(item));
        let description = match (skill, item.text("description")) {
            (Some(skill), _) => skill.description(),
            (None, "") => item.text("title"),
            (None, description) => description,
        };
        let shown_description = clip(description.trim(), limits.description_chars);
        let name = skill.map_or(item.text(kind.id_member()), Skill::name);
        let shown_name = clip(name, MAX_NAME_CHARS);
        let table = parameters::of_item(item, limits);

        Self {
            lacks_parameters: table.lacks_rows,
            is_shortened: table.is_shortened
                || shown_name != name
                || shown_description != description.trim(),
            name: shown_name.into(),
            summary: one_line(description, MAX_SUMMARY_CHARS),
            description: shown_description.into(),
            claims: claims(&item["annotations"]),
            parameters: table.rows,
            notes: skill.map(skill_notes).unwrap_or_default(),
            tokens: estimate_tokens(item),
        }
    }

    /// The sentence that says what is left out, if anything is.
    pub fn omission(&self) -> Option<&'static str> {
        if self.lacks_parameters {
            Some("Not all of its parameters fit here.")
        } else if self.is_shortened {
            Some("Long text or long lists of values are shortened here.")
        } else {
            None
        }
    }

    /// About how many bytes it adds to a page.
    fn size(&self) -> usize {
        let text =
            escaped_len(&self.name) + escaped_len(&self.summary) + escaped_len(&self.description);
        let table: usize = self.parameters.iter().map(Parameter::size).sum();
        let notes: usize = self.notes.iter().map(|note| escaped_len(note)).sum();
        ITEM_MARKUP_BYTES + text + table + notes
    }
}

fn skill_notes(skill: Skill<'_>) -> Vec<String> {
    let uri = clip(skill.uri(), MAX_NAME_CHARS);
    let mut notes = vec![match skill.files() {
        Some(files) => format!(
            "{uri}: {}, {}.",
            wording::counted(files.len(), "file"),
            wording::counted(skill.bytes().try_into().unwrap_or(usize::MAX), "byte"),
        ),
        None => format!("{uri}: its content is generated, so a change to it cannot be seen."),
    }];

    if let Some(tools) = skill.allowed_tools() {
        let tools = clip(&tools, MAX_NAME_CHARS);
        notes.push(format!(
            "It asks to use these tools without consent: {tools}"
        ));
    }
    notes
}

fn claims(annotations: &Value) -> Vec<Chip> {
    let mut chips = Vec::new();
    match annotations["readOnlyHint"].as_bool() {
        Some(true) => chips.push(Chip::new("read-only", Tone::Good)),
        Some(false) => chips.push(Chip::plain("writes")),
        None => {}
    }
    match annotations["destructiveHint"].as_bool() {
        Some(true) => chips.push(Chip::warning("destructive")),
        Some(false) => chips.push(Chip::plain("not destructive")),
        None => {}
    }
    if annotations.flag("idempotentHint") {
        chips.push(Chip::plain("idempotent"));
    }
    if annotations.flag("openWorldHint") {
        chips.push(Chip::plain("reaches other systems"));
    }
    chips
}

#[cfg(test)]
mod tests {
    use mcpdex_model::{Outcome, Source};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_a_tool_states_is_shown_as_its_claim() {
        let cases: [(Value, &[&str]); 4] = [
            (json!(null), &[]),
            (json!({"readOnlyHint": "true", "openWorldHint": false}), &[]),
            (
                json!({"readOnlyHint": true, "idempotentHint": true}),
                &["read-only", "idempotent"],
            ),
            (
                json!({"readOnlyHint": false, "destructiveHint": true}),
                &["writes", "destructive"],
            ),
        ];
        for (annotations, expected) in cases {
            let texts: Vec<String> = claims(&annotations)
                .into_iter()
                .map(|chip| chip.text)
                .collect();
            assert_eq!(texts, expected, "{annotations}");
        }
    }

    #[test]
    fn a_list_stops_at_the_budget_and_still_counts_every_tool() {
        // 1,000 bytes, with the `{}` of its schema.
        let tool = json!({"name": "ab", "description": "x".repeat(996), "inputSchema": {}});
        let mut observation = Observation::new(Outcome::Ok, Source::Crawl);
        observation.tools = Some(vec![tool; 500]);

        for (bytes, expected_omitted) in [(1_000_000, 100), (5000, 497), (0, 500)] {
            let mut budget = PageBudget::with_bytes(bytes);
            let list = ItemList::new(
                &observation,
                ListKind::Tools,
                &ListExtent::of(observation.tools.as_ref().unwrap()),
                &mut budget,
            )
            .unwrap();
            assert_eq!(list.omitted(), expected_omitted);
            assert_eq!(list.tokens, Some(500 * 250));
        }
    }
}
