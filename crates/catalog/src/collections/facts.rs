//! Loading the facts of versions, without reading their tool lists.

use std::collections::{BTreeSet, HashMap};

use mcpdex_holds::{Facts, ListRef, Offer, OfferInput, OfferSubject};
use mcpdex_model::{
    Digest, Observation, Outcome, Server, ServerName, Subject, SubjectKey, Timestamp,
    findings::Finding,
    observation::{ListKind, Observed},
    trust::{NamespaceStatus, host_of},
};
use serde_json::Value;

use super::allow_list::watched_subjects;
use crate::{
    Result, StoredVersion,
    error::parse_text,
    observations::{self, ObservationId},
    sql::On,
    tool_lists::{self, ItemList, ToolListSummary},
    trust::host_records,
};

/// Remembers what it has read, because many names can share one URL. So it must not outlive a write
/// to observations or to hosts' records.
pub(super) struct FactsLoader {
    now: Timestamp,
    observations: HashMap<ObservationId, LightObservation>,
    opted_out_hosts: HashMap<String, bool>,
    /// The lists that have no row in `tool_lists` until a collection refers to them.
    unstored: HashMap<Digest, UnstoredList>,
}

enum UnstoredList {
    PromptsOf(ObservationId),
    SkillsOf(ObservationId),
    Instructions(String),
}

/// An observation with references in place of its lists.
struct LightObservation {
    observation: Observation,
    settled_outcome: Outcome,
    tools: Option<ListRef>,
    prompts: Option<ListRef>,
    instructions: Option<ListRef>,
    skills: Option<ListRef>,
}

#[derive(sqlx::FromRow)]
struct LightRow {
    summary: String,
    tool_list: Option<String>,
    body: String,
}

impl FactsLoader {
    pub fn new(now: Timestamp) -> Self {
        Self {
            now,
            observations: HashMap::new(),
            opted_out_hosts: HashMap::new(),
            unstored: HashMap::new(),
        }
    }

    pub async fn load(&mut self, version: &StoredVersion, mut on: On<'_>) -> Result<Facts> {
        let document = version.document_value();
        let server = Server::read(&document);
        let watched = watched_subjects(version, &server, on.again()).await?;
        let namespace = version.trust()?.namespace;

        let mut opted_out = Vec::new();
        for subject in &watched {
            if let Subject::Url(url) = subject
                && (server.crawl_opt_out
                    || has_opted_out(&mut self.opted_out_hosts, url, on.again()).await?)
            {
                opted_out.push(subject.clone().into());
            }
        }

        Ok(Facts {
            packages: document["packages"].clone(),
            remotes: document["remotes"].clone(),
            owners: owners(&version.name, on.again()).await?,
            is_proof_lapsed: namespace.is_some_and(|proof| proof.status == NamespaceStatus::Lapsed),
            offers: self.offers(version, &server, on).await?,
            advisories: version.advisories.clone(),
            opted_out,
            subjects_past_limit: server.subjects().len() - watched.len(),
            subjects: watched.into_iter().map(OfferSubject::from).collect(),
        })
    }

    async fn offers(
        &mut self,
        version: &StoredVersion,
        server: &Server,
        mut on: On<'_>,
    ) -> Result<Vec<Offer>> {
        if version.observed.is_none() {
            return Ok(Vec::new());
        }
        let ids = sql!("SELECT o.subject, o.owner, o.source FROM observations o");
        let ids = observations::of_version(ids, &version.name, &version.version);

        let mut offers = Vec::new();
        for id in ids.all::<ObservationId>(on.again()).await? {
            self.load_observation(&id, on.again()).await?;
            let Some(light) = self.observations.get(&id) else {
                continue;
            };

            let host_opts_out = match &light.observation.url {
                Some(url) => has_opted_out(&mut self.opted_out_hosts, url, on.again()).await?,
                None => false,
            };
            let input = OfferInput {
                subject: subject_of(&id.subject, &light.observation),
                observation: &light.observation,
                tools: light.tools.clone(),
                prompts: light.prompts.clone(),
                instructions: light.instructions.clone(),
                skills: light.skills.clone(),
                settled_outcome: light.settled_outcome,
                is_opted_out: server.crawl_opt_out || host_opts_out,
            };
            offers.push(Offer::new(input, self.now));
        }
        Ok(offers)
    }

    async fn load_observation(&mut self, id: &ObservationId, mut on: On<'_>) -> Result<()> {
        if self.observations.contains_key(id) {
            return Ok(());
        }
        let Some(row) = fetch_row(id, on.again()).await? else {
            return Ok(());
        };
        let mut observation: Observation = serde_json::from_str(&row.body)?;
        let summary: Observed = serde_json::from_str(&row.summary)?;

        let tools = match &row.tool_list {
            Some(digest) => tool_list_summary(digest, on).await?,
            None => None,
        };
        let text = match &tools {
            Some(tools) => tools.instructions.clone(),
            None => observation.instructions.take(),
        };
        let prompts = self.refer_to_prompts(id, &observation, text.as_deref());
        let instructions = self.refer_to_instructions(text);
        let skills = self.refer_to_skills(id, &observation);

        for kind in ListKind::ALL {
            *observation.list_mut(*kind) = None;
        }
        observation.card = None;
        let light = LightObservation {
            observation,
            settled_outcome: summary.outcome,
            tools: tools.map(|tools| tools.reference),
            prompts,
            instructions,
            skills,
        };
        self.observations.insert(id.clone(), light);
        Ok(())
    }

    fn refer_to_prompts(
        &mut self,
        id: &ObservationId,
        observation: &Observation,
        instructions: Option<&str>,
    ) -> Option<ListRef> {
        let list = ListRef::of_prompts(instructions, observation.prompts.as_ref()?);
        self.unstored
            .insert(list.stored_as.clone(), UnstoredList::PromptsOf(id.clone()));
        Some(list)
    }

    fn refer_to_skills(
        &mut self,
        id: &ObservationId,
        observation: &Observation,
    ) -> Option<ListRef> {
        let list = ListRef::of_skills(observation.skills.as_ref()?);
        self.unstored
            .insert(list.stored_as.clone(), UnstoredList::SkillsOf(id.clone()));
        Some(list)
    }

    fn refer_to_instructions(&mut self, text: Option<String>) -> Option<ListRef> {
        let list = ListRef::of_instructions(text.as_deref())?;
        self.unstored
            .insert(list.stored_as.clone(), UnstoredList::Instructions(text?));
        Some(list)
    }

    /// Those of every observation that it has loaded.
    pub fn findings(&self) -> BTreeSet<Finding> {
        let loaded = self.observations.values();
        loaded
            .flat_map(|light| light.observation.findings.clone())
            .collect()
    }

    /// The prompts, skills or instructions with this key, if this loader has met them. It gives each once.
    pub async fn take_unstored(&mut self, key: &Digest, on: On<'_>) -> Result<Option<ItemList>> {
        match self.unstored.remove(key) {
            None => Ok(None),
            Some(UnstoredList::Instructions(text)) => Ok(Some(ItemList::of_instructions(text))),
            Some(UnstoredList::PromptsOf(id)) => {
                let prompts = fetch_list(&id, ListKind::Prompts, on).await?;
                Ok(prompts.map(ItemList::of_prompts))
            }
            Some(UnstoredList::SkillsOf(id)) => {
                let skills = fetch_list(&id, ListKind::Skills, on).await?;
                Ok(skills.map(ItemList::of_skills))
            }
        }
    }
}

async fn fetch_list(id: &ObservationId, kind: ListKind, on: On<'_>) -> Result<Option<Vec<Value>>> {
    let Some(row) = fetch_row(id, on).await? else {
        return Ok(None);
    };
    let mut observation: Observation = serde_json::from_str(&row.body)?;
    Ok(observation.list_mut(kind).take())
}

async fn fetch_row(id: &ObservationId, on: On<'_>) -> Result<Option<LightRow>> {
    id.find(sql!("SELECT summary, tool_list, body FROM observations o"))
        .optional(on)
        .await
}

/// Every key and account that has proved the name's namespace, or one above it.
async fn owners(name: &ServerName, on: On<'_>) -> Result<Vec<String>> {
    let namespace = name.namespace();
    let query = sql!(
        "SELECT record FROM namespace_keys WHERE namespace = ? OR ? LIKE namespace || '.%'
         UNION
         SELECT 'GitHub id ' || owner_id FROM namespaces
         WHERE namespace = ? AND owner_id IS NOT NULL",
        &namespace,
        &namespace,
        &namespace,
    );
    let mut owners: Vec<String> = query.column(on).await?;
    owners.sort();
    Ok(owners)
}

/// Whether the URL's host has a DNS record against crawling.
async fn has_opted_out(known: &mut HashMap<String, bool>, url: &str, on: On<'_>) -> Result<bool> {
    let Some(host) = host_of(url) else {
        return Ok(false);
    };
    if let Some(answer) = known.get(&host) {
        return Ok(*answer);
    }
    let answer = host_records(&host, on).await?.no_crawl;
    known.insert(host, answer);
    Ok(answer)
}

/// The key that it is stored under decides. An imported observation can name a URL that its entry
/// does not list, and is then about the server as a whole.
fn subject_of(key: &SubjectKey, observation: &Observation) -> OfferSubject {
    let named = observation
        .subject()
        .filter(|subject: &Subject| subject.key() == *key);
    named.map_or(OfferSubject::Server, OfferSubject::from)
}

/// Makes the summary if there is none yet, and stores it if this is a write.
async fn tool_list_summary(digest: &str, mut on: On<'_>) -> Result<Option<ToolListSummary>> {
    if let Some(summary) = tool_lists::fetch_summary(digest, on.again()).await? {
        return Ok(Some(summary));
    }
    let Some(text) = tool_lists::fetch_text(digest, on.again()).await? else {
        return Ok(None);
    };

    let list: ItemList = serde_json::from_str(&text)?;
    let summary = list.summary(parse_text(digest)?, list.fingerprint());
    if matches!(on, On::Tx(_)) {
        tool_lists::insert_summary(&summary, on).await?;
    }
    Ok(Some(summary))
}
