//! Loading the facts of versions, without reading their tool lists.

use std::collections::{BTreeSet, HashMap};

use mcpdex_holds::{Facts, ItemKind, ListRef, Offer, OfferInput, OfferSubject};
use mcpdex_model::{
    Digest, Namespace, Observation, Outcome, Server, ServerName, Subject, SubjectKey, Timestamp,
    findings::Finding,
    observation::{ListKind, Observed},
    trust::{NamespaceStatus, host_of},
};

use super::allow_list::watched_subjects;
use crate::{
    Result, StoredVersion,
    error::parse_text,
    observations::{self, ObservationId},
    previews::ObservationPreview,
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
    owners: HashMap<Namespace, Vec<String>>,
    /// The lists that have no row in `tool_lists` until a collection refers to them.
    unstored: HashMap<Digest, (ItemKind, ObservationId)>,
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
    /// Null if it has a preview.
    body: Option<String>,
    preview: Option<String>,
}

impl FactsLoader {
    pub fn new(now: Timestamp) -> Self {
        Self {
            now,
            observations: HashMap::new(),
            opted_out_hosts: HashMap::new(),
            owners: HashMap::new(),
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
            owners: self.owners_of(&version.name, on.again()).await?,
            is_proof_lapsed: namespace.is_some_and(|proof| proof.status == NamespaceStatus::Lapsed),
            offers: self.offers(version, &server, on).await?,
            advisories: version.advisories.clone(),
            opted_out,
            subjects_past_limit: server.subjects().len() - watched.len(),
            subjects: watched.into_iter().map(OfferSubject::from).collect(),
        })
    }

    async fn owners_of(&mut self, name: &ServerName, on: On<'_>) -> Result<Vec<String>> {
        let namespace = name.namespace();
        if let Some(known) = self.owners.get(&namespace) {
            return Ok(known.clone());
        }
        let found = owners(name, on).await?;
        self.owners.insert(namespace, found.clone());
        Ok(found)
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
        let summary: Observed = serde_json::from_str(&row.summary)?;
        let tools = match &row.tool_list {
            Some(digest) => tool_list_summary(digest, on.again()).await?,
            None => None,
        };

        let mut preview = match row.preview {
            Some(preview) => serde_json::from_str(&preview)?,
            None => {
                let observation: Observation = serde_json::from_str(&row.body.unwrap_or_default())?;
                let instructions = match &tools {
                    Some(tools) if tools.has_long_instructions => fetch_whole(id, on)
                        .await?
                        .and_then(|whole| whole.instructions),
                    Some(tools) => tools.instructions.clone(),
                    None => observation.instructions.clone(),
                };
                ObservationPreview::of(observation, instructions.as_deref())
            }
        };
        self.note_unstored(id, &preview);

        for kind in ListKind::ALL {
            *preview.observation.list_mut(*kind) = None;
        }
        preview.observation.card = None;

        let light = LightObservation {
            observation: preview.observation,
            settled_outcome: summary.outcome,
            tools: tools.map(|tools| tools.reference),
            prompts: preview.prompts,
            instructions: preview.instructions,
            skills: preview.skills,
        };
        self.observations.insert(id.clone(), light);
        Ok(())
    }

    fn note_unstored(&mut self, id: &ObservationId, preview: &ObservationPreview) {
        for list in [&preview.prompts, &preview.skills, &preview.instructions]
            .into_iter()
            .flatten()
        {
            self.unstored
                .insert(list.stored_as.clone(), (list.kind, id.clone()));
        }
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
        let Some((kind, id)) = self.unstored.remove(key) else {
            return Ok(None);
        };
        let whole = match kind {
            ItemKind::Instructions => fetch_whole(&id, on).await?,
            _ => {
                id.find(sql!("SELECT body FROM observations o"))
                    .json(on)
                    .await?
            }
        };

        Ok(whole.and_then(|whole: Observation| match kind {
            ItemKind::Prompts => whole.prompts.map(ItemList::of_prompts),
            ItemKind::Skills => whole.skills.map(ItemList::of_skills),
            ItemKind::Instructions => whole.instructions.map(ItemList::of_instructions),
            ItemKind::Tools => None,
        }))
    }
}

async fn fetch_row(id: &ObservationId, on: On<'_>) -> Result<Option<LightRow>> {
    let query = sql!(
        "SELECT o.summary, o.tool_list, CASE WHEN p.subject IS NULL THEN o.body END AS body,
                p.body AS preview
         FROM observations o
         LEFT JOIN observation_previews p
             ON p.subject = o.subject AND p.owner = o.owner AND p.source = o.source"
    );
    id.find(query).optional(on).await
}

/// With all its lists and its instructions, but for the tools.
async fn fetch_whole(id: &ObservationId, on: On<'_>) -> Result<Option<Observation>> {
    #[derive(serde::Deserialize)]
    struct ListHead {
        instructions: Option<String>,
    }

    let Some(row) = observations::fetch_rows(std::slice::from_ref(id), on)
        .await?
        .pop()
    else {
        return Ok(None);
    };
    let mut observation: Observation = serde_json::from_str(&row.body)?;
    if let Some(list) = &row.list_body {
        observation.instructions = serde_json::from_str::<ListHead>(list)?.instructions;
    }
    Ok(Some(observation))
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
