//! Reading a version's observations one at a time, and without parsing their lists.
//!
//! A version can have dozens of observations of 16 MB each, and parsed JSON takes many times the
//! memory of its text. So the query leaves long texts out, each observation is loaded when its turn
//! comes, and its lists stay text.

use std::{borrow::Cow, collections::HashMap, fmt};

use mcpdex_model::{
    Observation,
    findings::Finding,
    json,
    observation::{ListKind, Observed},
};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use crate::{
    Catalog, Result, StoredVersion,
    observations::{COLUMNS, ObservationId, ObservationRow, disagreements, of_version},
    previews::ObservationPreview,
    room::{Reservation, Room},
};

/// The columns of an [`ObservationRow`]. A text that is left out reads as empty.
const SHORT_COLUMNS: &str =
    "SELECT o.subject, o.owner, o.source, o.setbacks, o.summary, o.tool_list,
        CASE WHEN octet_length(o.body) > 32768 THEN '' ELSE o.body END AS body,
        CASE WHEN octet_length(t.body) > 131072 THEN '' ELSE t.body END AS list_body,
            CAST(octet_length(o.body) + COALESCE(octet_length(t.body), 0) AS BIGINT) AS bytes
    FROM observations o LEFT JOIN tool_lists t ON t.digest = o.tool_list";

/// The members of an observation that hold the server's own JSON, and can be of any size.
const BULKY_MEMBERS: [&str; 7] = [
    "serverInfo",
    "capabilities",
    "prompts",
    "resources",
    "resourceTemplates",
    "skills",
    "card",
];

/// The members that an [`Observation`] has after `tools`.
const AFTER_TOOLS: [&str; 9] = [
    "prompts",
    "resources",
    "resourceTemplates",
    "skills",
    "truncated",
    "fingerprint",
    "auth",
    "card",
    "findings",
];

const LONG_TEXT_BYTES: usize = 1 << 20;

/// A row of the list. [`Catalog::load_observation`] gives its text.
pub struct ListedObservation {
    pub summary: Observed,
    row: ObservationRow,
    /// Of all its text.
    bytes: usize,
    /// The finding that a report gets if we saw other tools ourselves. It is not stored.
    disagreement: Option<Finding>,
}

impl ListedObservation {
    pub(crate) fn id(&self) -> &ObservationId {
        &self.row.id
    }
}

/// An observation as it is stored.
pub struct ObservationText {
    /// Without its tools and instructions.
    body: String,
    /// Its row of `tool_lists`.
    list: Option<String>,
    disagreement: Option<Finding>,
    reservation: Reservation,
}

#[derive(sqlx::FromRow)]
struct ShortRow {
    #[sqlx(flatten)]
    row: ObservationRow,
    bytes: i64,
}

impl Catalog {
    /// The same observations as [`Catalog::previews`] gives, in the same order.
    pub async fn list_observations(
        &self,
        version: &StoredVersion,
    ) -> Result<Vec<ListedObservation>> {
        if version.observed.is_none() {
            return Ok(Vec::new());
        }

        let query = of_version(sql!(SHORT_COLUMNS), &version.name, &version.version);
        let mut listed = Vec::new();
        for ShortRow { row, bytes } in query.all(self).await? {
            listed.push(ListedObservation {
                bytes: bytes as usize,
                summary: serde_json::from_str(&row.summary)?,
                row,
                disagreement: None,
            });
        }

        let summaries = listed.iter().map(|one| (&one.row.id.subject, &one.summary));
        let findings = disagreements(&Vec::from_iter(summaries));
        for (one, finding) in listed.iter_mut().zip(findings) {
            one.disagreement = finding;
        }
        Ok(listed)
    }

    /// `None` if it was erased since it was listed. Drop the result before you load another.
    pub async fn load_observation(
        &self,
        listed: ListedObservation,
    ) -> Result<Option<ObservationText>> {
        self.load_into(&self.rooms.text, listed).await
    }

    /// Like [`Catalog::load_observation`], for a caller that keeps it until a client has read it.
    pub async fn load_to_send(&self, listed: ListedObservation) -> Result<Option<ObservationText>> {
        // Each connection that has read a long text keeps memory for one, and jobs have fewer of them.
        let reader = if listed.bytes > LONG_TEXT_BYTES {
            &self.for_background()
        } else {
            self
        };
        reader.load_into(&self.rooms.sent, listed).await
    }

    async fn load_into(
        &self,
        room: &Room,
        listed: ListedObservation,
    ) -> Result<Option<ObservationText>> {
        let reservation = room.reserve(listed.bytes).await;
        let mut row = listed.row;
        if row.body.is_empty() || row.list_body.as_deref() == Some("") {
            match row.id.find(sql!(COLUMNS)).optional(self).await? {
                Some(whole) => row = whole,
                None => return Ok(None),
            }
        }

        Ok(Some(ObservationText {
            body: row.body,
            list: row.list_body,
            disagreement: listed.disagreement,
            reservation,
        }))
    }

    /// Like [`ObservationText::outline`], for a caller that needs no tools.
    pub async fn load_outline(&self, listed: ListedObservation) -> Result<Option<Observation>> {
        if !listed.row.body.is_empty() {
            return outline(&listed.row.body).map(Some);
        }
        let preview = ObservationPreview::fetch(&listed.row.id, self.into()).await?;
        Ok(preview.map(|preview| preview.observation))
    }
}

#[derive(Deserialize)]
struct ToolList<'a, Tools> {
    #[serde(borrow)]
    instructions: Option<&'a RawValue>,
    tools: Tools,
}

pub enum ListedItem {
    Found(Value),
    TooLong,
    Absent,
}

impl ObservationText {
    /// The observation without its lists, its card and what else the server says about itself.
    pub fn outline(&self) -> Result<Observation> {
        outline(&self.body)
    }

    /// The JSON of each tool, if the tools are known.
    pub fn tools(&self) -> Result<Option<Vec<&RawValue>>> {
        let Some(text) = &self.list else {
            return Ok(None);
        };
        let list: ToolList<_> = serde_json::from_str(text)?;
        Ok(Some(list.tools))
    }

    /// For a caller that keeps a copy of the text in its place.
    pub(crate) fn into_reservation(self) -> Reservation {
        self.reservation
    }

    /// Takes the tools and the instructions out, as the JSON of an object with those two members.
    pub(crate) fn take_list(&mut self) -> Option<String> {
        self.list.take()
    }

    /// One item of a list. Only that is parsed, and only if it is not longer than `max_bytes`.
    pub fn item(&self, kind: ListKind, position: usize, max_bytes: usize) -> Result<ListedItem> {
        let items = match kind {
            ListKind::Tools => self.tools()?.unwrap_or_default(),
            _ => self.items_in_body(kind)?,
        };
        Ok(match items.get(position).map(|item| item.get()) {
            None => ListedItem::Absent,
            Some(json) if json.len() > max_bytes => ListedItem::TooLong,
            Some(json) => ListedItem::Found(serde_json::from_str(json)?),
        })
    }

    fn items_in_body(&self, kind: ListKind) -> Result<Vec<&RawValue>> {
        let mut members: HashMap<&str, &RawValue> = serde_json::from_str(&self.body)?;
        match members.remove(kind.as_str()) {
            Some(list) => Ok(serde_json::from_str::<Option<_>>(list.get())?.unwrap_or_default()),
            None => Ok(Vec::new()),
        }
    }

    /// The JSON of each skill.
    pub fn skills(&self) -> Result<Vec<&RawValue>> {
        self.items_in_body(ListKind::Skills)
    }

    /// The JSON of the whole [`Observation`], in pieces, so that no long text is copied.
    pub fn json_pieces(&self) -> Result<Vec<Cow<'_, str>>> {
        let mut object: Object = serde_json::from_str(&self.body)?;

        if let Some(text) = &self.list {
            let list: ToolList<&RawValue> = serde_json::from_str(text)?;
            object.insert_before(&AFTER_TOOLS, "tools", list.tools);
            if let Some(instructions) = list.instructions {
                object.insert_before(&["capabilities", "tools"], "instructions", instructions);
            }
        }
        if let Some(finding) = &self.disagreement {
            object.add_finding(finding)?;
        }
        Ok(object.into_pieces())
    }
}

fn outline(body: &str) -> Result<Observation> {
    let mut object: Object = serde_json::from_str(body)?;
    object
        .members
        .retain(|member| !BULKY_MEMBERS.contains(&member.key));
    Ok(serde_json::from_str(&object.into_pieces().concat())?)
}

/// The members of an observation in their order, each as JSON text. Our keys need no escaping.
struct Object<'a> {
    members: Vec<Member<'a>>,
}

struct Member<'a> {
    key: &'a str,
    json: Cow<'a, str>,
}

impl<'a> Object<'a> {
    /// Inserts a member before the first of `later_keys`, or else at the end.
    fn insert_before(&mut self, later_keys: &[&str], key: &'a str, value: &'a RawValue) {
        let is_later = |member: &Member| later_keys.contains(&member.key);
        let position = self.members.iter().position(is_later);
        let json = value.get().into();
        self.members
            .insert(position.unwrap_or(self.members.len()), Member { key, json });
    }

    /// `findings` is the last member.
    fn add_finding(&mut self, finding: &Finding) -> Result<()> {
        let mut findings: Vec<Finding> = Vec::new();
        if let Some(stored) = self.members.pop_if(|member| member.key == "findings") {
            findings = serde_json::from_str(&stored.json)?;
        }

        findings.push(finding.clone());
        self.members.push(Member {
            key: "findings",
            json: json::to_string(&findings).into(),
        });
        Ok(())
    }

    fn into_pieces(self) -> Vec<Cow<'a, str>> {
        let mut pieces = vec!["{".into()];
        let mut separator = "";
        for Member { key, json } in self.members {
            pieces.extend([separator, "\"", key, "\":"].map(Cow::from));
            pieces.push(json);
            separator = ",";
        }
        pieces.push("}".into());
        pieces
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an observation")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<'de>, A::Error> {
        let mut members = Vec::new();
        // A member that is null is left out, as it is when an `Observation` is read.
        while let Some((key, value)) = map.next_entry::<_, Option<&RawValue>>()? {
            if let Some(value) = value {
                let json = value.get().into();
                members.push(Member { key, json });
            }
        }
        Ok(Object { members })
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::findings::Rule;
    use serde_json::{Value, json};

    use super::*;
    use crate::tool_lists::ItemList;

    fn optional_members() -> Value {
        json!({
            "url": "https://a.example/mcp",
            "protocolVersion": "2025-11-25",
            "serverInfo": {"name": "a"},
            "instructions": "Say \"é\"",
            "capabilities": {"tools": {}},
            "tools": [{"name": "b", "z": 1.5, "a": null}, {"name": "a"}],
            "prompts": [{"name": "p"}],
            "resources": [],
            "resourceTemplates": [{"uriTemplate": "a://{b}"}],
            "truncated": ["prompts"],
            "fingerprint": "sha256:0",
            "auth": {"kind": "api_key", "required": true},
            "card": {"url": "https://a.example/card", "document": {"a": 1}},
            "findings": [{"id": "x", "severity": "info", "message": "m"}],
        })
    }

    fn as_stored(observation: &Observation, disagreement: Option<Finding>) -> ObservationText {
        let mut body = observation.clone();
        let list = ItemList::take_tools_from(&mut body);
        ObservationText {
            body: json::to_string(&body),
            list: list.as_ref().map(json::to_string),
            disagreement,
            reservation: Reservation::default(),
        }
    }

    #[test]
    fn the_pieces_are_the_json_of_the_observation_whichever_members_it_has() {
        let members = optional_members();
        let members = members.as_object().unwrap();

        // The step is odd, so each member is in about half of the subsets.
        for subset in (0..1_u32 << members.len()).step_by(7) {
            let mut chosen = json!({"outcome": "ok"});
            for (index, (key, value)) in members.iter().enumerate() {
                if subset & (1 << index) != 0 {
                    chosen[key] = value.clone();
                }
            }
            let mut observation: Observation = serde_json::from_value(chosen).unwrap();
            let disagrees = subset.is_multiple_of(3);
            let finding = disagrees.then(|| Rule::ReportDisagrees.finding("Differs"));

            let text = as_stored(&observation, finding.clone());
            observation.findings.extend(finding);
            let pieces = text.json_pieces().unwrap();
            assert_eq!(pieces.concat(), json::to_string(&observation));
        }
    }

    #[test]
    fn an_outline_has_no_lists() {
        let mut members = optional_members();
        members["outcome"] = "ok".into();
        let whole: Observation = serde_json::from_value(members).unwrap();
        let text = as_stored(&whole, None);

        let outline = text.outline().unwrap();
        assert_eq!(outline.auth, whole.auth);
        assert_eq!(outline.findings, whole.findings);
        assert_eq!(outline.prompts, None);
        assert_eq!(text.tools().unwrap().unwrap()[1].get(), r#"{"name":"a"}"#);
    }
}
