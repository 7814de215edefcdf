//! What `describe_server` says about a server's skills.

use mcpdex_model::{findings::is_suspect, observation::Skill, text::one_line};
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::tool_summaries::MAX_TOOL_NAME_CHARS;

const MAX_SKILLS: usize = 30;
const MAX_DESCRIPTION_CHARS: usize = 160;
/// A longer one is not parsed.
const MAX_SKILL_BYTES: usize = 128 << 10;

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum SkillSummary {
    Described {
        name: String,
        description: String,
    },
    /// Its texts may be aimed at a model, so they are not passed on to one.
    Withheld {
        safety_warning: bool,
    },
}

pub fn summarise(skills: &[&RawValue]) -> Vec<SkillSummary> {
    let first = skills.iter().take(MAX_SKILLS).map(|skill| skill.get());
    first
        .filter(|json| json.len() <= MAX_SKILL_BYTES)
        .filter_map(|json| serde_json::from_str::<Value>(json).ok())
        .map(|skill| summary(Skill(&skill)))
        .collect()
}

fn summary(skill: Skill<'_>) -> SkillSummary {
    if is_suspect(skill.name()) || is_suspect(skill.description()) {
        return SkillSummary::Withheld {
            safety_warning: true,
        };
    }
    SkillSummary::Described {
        name: one_line(skill.name(), MAX_TOOL_NAME_CHARS),
        description: one_line(skill.description(), MAX_DESCRIPTION_CHARS),
    }
}
