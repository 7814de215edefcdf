//! Making the previews that are stored beside large observations and long lists of tools.

use std::collections::BTreeMap;

use mcpdex_holds::ListRef;
use mcpdex_model::{
    Observation, json,
    observation::{
        Card, ListKind,
        excerpt::{ListExtent, MAX_EXCERPT_CHARS, abridge, first_items},
    },
    text::clip,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Result,
    observations::ObservationId,
    sql::{On, Sql},
    tool_lists::ItemList,
};

/// Up to these sizes, there is no preview. The first also counts for the instructions alone.
pub(crate) const MAX_SMALL_BODY_BYTES: usize = 32 << 10;
pub(crate) const MAX_SMALL_LIST_BYTES: usize = 256 << 10;

const TOOL_BYTES: usize = 1500 << 10;
/// For each of the other lists.
const OTHER_LIST_BYTES: usize = 96 << 10;
/// For each of the card, the capabilities and what the server calls itself.
const DOCUMENT_BYTES: usize = 32 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ListPreview {
    pub instructions: Option<String>,
    pub tools: Vec<Value>,
    pub extent: ListExtent,
}

/// An observation without its tools.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ObservationPreview {
    pub observation: Observation,
    pub extents: BTreeMap<ListKind, ListExtent>,
    pub is_abridged: bool,
    /// These stand for the whole lists, so that a collection need not read them.
    pub prompts: Option<ListRef>,
    pub skills: Option<ListRef>,
    pub instructions: Option<ListRef>,
}

fn start_of(text: &str) -> String {
    clip(text, MAX_EXCERPT_CHARS).into_owned()
}

impl ListPreview {
    pub fn whole(list: ItemList) -> Self {
        Self {
            extent: ListExtent::of(&list.tools),
            instructions: list.instructions,
            tools: list.tools,
        }
    }

    pub fn of(list: &ItemList) -> Self {
        let mut bytes_left = TOOL_BYTES;
        let (tools, extent) = first_items(&list.tools, &mut bytes_left);
        Self {
            instructions: list.instructions.as_deref().map(start_of),
            tools,
            extent,
        }
    }

    /// The statement stores nothing if the list is gone.
    pub fn insert(&self, digest: &str) -> Sql {
        sql!(
            "INSERT INTO tool_list_previews (tool_list, body)
             SELECT digest, ? FROM tool_lists WHERE digest = ? ON CONFLICT DO NOTHING",
            json::to_string(self),
            digest,
        )
    }
}

impl ObservationPreview {
    /// For a page. It has no references.
    pub fn whole(observation: Observation) -> Self {
        let mut extents = BTreeMap::new();
        for &kind in ListKind::ALL {
            extents.extend(
                observation
                    .list(kind)
                    .map(|items| (kind, ListExtent::of(items))),
            );
        }
        Self {
            observation,
            extents,
            is_abridged: false,
            prompts: None,
            skills: None,
            instructions: None,
        }
    }

    /// `instructions` are the observation's own, or those that came with its tools.
    pub fn of(mut observation: Observation, instructions: Option<&str>) -> Self {
        let prompts = observation.prompts.as_deref();
        let prompts = prompts.map(|prompts| ListRef::of_prompts(instructions, prompts));
        let skills = observation.skills.as_deref().map(ListRef::of_skills);

        let mut extents = BTreeMap::new();
        for &kind in ListKind::ALL {
            if let Some(items) = observation.list_mut(kind) {
                let mut bytes_left = OTHER_LIST_BYTES;
                let (first, extent) = first_items(items, &mut bytes_left);
                *items = first;
                extents.insert(kind, extent);
            }
        }

        observation.instructions = observation.instructions.as_deref().map(start_of);
        let card = observation
            .card
            .as_mut()
            .map(|Card { document, .. }| document);
        let documents = [
            card,
            observation.capabilities.as_mut(),
            observation.server_info.as_mut(),
        ];
        let mut is_abridged = false;
        for document in documents.into_iter().flatten() {
            let mut bytes_left = DOCUMENT_BYTES;
            let excerpt = abridge(document, &mut bytes_left);
            is_abridged |= excerpt != *document;
            *document = excerpt;
        }

        Self {
            observation,
            extents,
            is_abridged,
            prompts,
            skills,
            instructions: ListRef::of_instructions(instructions),
        }
    }

    pub fn upsert(&self, id: &ObservationId) -> Sql {
        sql!(
            "INSERT INTO observation_previews (subject, owner, source, body) VALUES (?, ?, ?, ?)
             ON CONFLICT (subject, owner, source) DO UPDATE SET body = excluded.body",
            &id.subject,
            &id.owner,
            id.source.as_str(),
            json::to_string(self),
        )
    }

    /// A large observation that an earlier release stored has none, so that one is read whole.
    pub async fn fetch(id: &ObservationId, mut on: On<'_>) -> Result<Option<Self>> {
        let stored = id.find(sql!("SELECT body FROM observation_previews o"));
        if let Some(preview) = stored.json(on.again()).await? {
            return Ok(Some(preview));
        }
        let whole = id.find(sql!("SELECT body FROM observations o"));
        Ok(whole.json(on).await?.map(Self::whole))
    }
}
