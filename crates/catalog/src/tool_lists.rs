//! The bulk of observations and approvals. Each list is stored once, under its digest.

use mcpdex_holds::{ItemKind, ListRef};
use mcpdex_model::{Digest, Observation, Outcome, Source, diff, json, observation};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Result, previews::MAX_SMALL_BODY_BYTES, sql::On, tx::Tx};

/// A row of `tool_lists`: a server's tools with its instructions. While a collection refers to
/// them, prompts and skills have a row too, and so do instructions alone.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ItemList {
    pub instructions: Option<String>,
    pub tools: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<Value>,
}

/// What a collection needs of a list of tools.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ToolListSummary {
    pub reference: ListRef,
    /// The fingerprint of the prompts covers them too.
    pub instructions: Option<String>,
    /// They are left out here, because an observation with such long ones has a preview.
    #[serde(default)]
    pub has_long_instructions: bool,
}

impl ItemList {
    /// Moves the tools and the instructions out of an observation that has them.
    pub fn take_tools_from(observation: &mut Observation) -> Option<Self> {
        let tools = observation.tools.take()?;
        let instructions = observation.instructions.take();
        Some(Self {
            instructions,
            tools,
            ..Self::default()
        })
    }

    pub fn of_prompts(prompts: Vec<Value>) -> Self {
        Self {
            prompts,
            ..Self::default()
        }
    }

    pub fn of_skills(skills: Vec<Value>) -> Self {
        Self {
            skills,
            ..Self::default()
        }
    }

    pub fn of_instructions(instructions: String) -> Self {
        Self {
            instructions: Some(instructions),
            ..Self::default()
        }
    }

    /// The key of a list of tools. It has to cover `_meta`, which a fingerprint does not, or one
    /// server could put words into another's list. Where the fingerprint says all, it is the key.
    pub fn digest(&self, fingerprint: Option<&Digest>) -> Digest {
        let has_meta = self.tools.iter().any(|tool| tool.get("_meta").is_some());
        let has_empty_instructions = self.instructions.as_deref() == Some("");
        if !has_meta
            && !has_empty_instructions
            && let Some(fingerprint) = fingerprint
        {
            return fingerprint.clone();
        }

        let mut forms: Vec<_> = self.tools.iter().map(json::canonical).collect();
        forms.sort();
        forms.push(json::canonical(&self.instructions));
        Digest::of(&forms.join(&b','))
    }

    pub fn fingerprint(&self) -> Digest {
        observation::fingerprint(self.instructions.as_deref(), &self.tools)
    }

    pub fn summary(&self, stored_as: Digest, fingerprint: Digest) -> ToolListSummary {
        let instructions = self.instructions.as_deref();
        let reference = ListRef {
            kind: ItemKind::Tools,
            stored_as,
            fingerprint,
            comparison_digest: diff::comparison_digest(instructions, &self.tools),
            length: self.tools.len(),
            is_cut_short: false,
        };
        let has_long_instructions =
            instructions.is_some_and(|text| text.len() > MAX_SMALL_BODY_BYTES);
        ToolListSummary {
            reference,
            instructions: self.instructions.clone().filter(|_| !has_long_instructions),
            has_long_instructions,
        }
    }

    /// For prompts, skills and instructions alone, which are read apart from their reference.
    pub fn is_referred_to_by(&self, list: &ListRef) -> bool {
        let own = match list.kind {
            ItemKind::Prompts => Some(ListRef::of_prompts(None, &self.prompts)),
            ItemKind::Instructions => ListRef::of_instructions(self.instructions.as_deref()),
            ItemKind::Skills => Some(ListRef::of_skills(&self.skills)),
            ItemKind::Tools => None,
        };
        own.is_some_and(|own| own.says_the_same_as(list))
    }

    /// Each of its items, as a difference from an empty list.
    pub fn into_additions(self) -> Vec<diff::Difference> {
        diff::between(
            &Self::default().into_observation(),
            &self.into_observation(),
        )
    }

    /// An observation of nothing but this list, which is what [`diff::between`] compares.
    pub fn into_observation(self) -> Observation {
        Observation {
            instructions: self.instructions,
            tools: Some(self.tools),
            prompts: Some(self.prompts),
            skills: Some(self.skills),
            ..Observation::new(Outcome::Ok, Source::Crawl)
        }
    }
}

/// The list as JSON text.
pub(crate) async fn fetch_text(digest: &str, on: On<'_>) -> Result<Option<String>> {
    sql!("SELECT body FROM tool_lists WHERE digest = ?", digest)
        .value(on)
        .await
}

pub(crate) async fn fetch_summary(digest: &str, on: On<'_>) -> Result<Option<ToolListSummary>> {
    sql!(
        "SELECT body FROM tool_list_summaries WHERE tool_list = ?",
        digest
    )
    .json(on)
    .await
}

pub(crate) async fn insert_summary(summary: &ToolListSummary, on: On<'_>) -> Result<()> {
    let insert = sql!(
        "INSERT INTO tool_list_summaries (tool_list, body) VALUES (?, ?) ON CONFLICT DO NOTHING",
        &summary.reference.stored_as,
        json::to_string(summary),
    );
    insert.run(on).await?;
    Ok(())
}

impl Tx {
    pub async fn insert_list(&mut self, digest: &Digest, list: &ItemList) -> Result<()> {
        let insert = sql!(
            "INSERT INTO tool_lists (digest, body) VALUES (?, ?) ON CONFLICT DO NOTHING",
            digest,
            json::to_string(list),
        );
        insert.run(self).await?;
        Ok(())
    }
}
