//! Every entry with its observations, as JSON Lines. One observation is in memory at a time, as text.

use std::collections::{HashMap, HashSet, VecDeque};

use mcpdex_model::Digest;

use crate::{
    Catalog, ListFilter, ListedObservation, Result, StoredVersion, VersionWalk,
    observations::ObservationId, room::Reservation,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ExportForm {
    /// Each entry has its observations in it.
    Whole,
    /// Each observation, and each list of tools, has one line before the first that refers to it.
    Compact,
}

pub struct Export {
    catalog: Catalog,
    form: ExportForm,
    versions: VersionWalk,
    /// What is left to write of the current version.
    steps: VecDeque<Step>,
    /// Whether the open entry has an observation yet.
    needs_comma: bool,
    /// The id that each observation has in this export.
    stated_observations: HashMap<ObservationId, usize>,
    stated_lists: HashSet<Digest>,
    /// The memory of the last piece, which the caller is sending.
    reservation: Reservation,
}

enum Step {
    Text(String),
    /// Writes an observation into the open entry.
    Embed(Box<ListedObservation>),
    /// Gives an observation a line of its own.
    State(Box<ListedObservation>),
    /// Writes an entry with the ids of its observations.
    Refer(Box<StoredVersion>, Vec<ObservationId>),
}

impl Catalog {
    pub fn export(&self, form: ExportForm) -> Export {
        let everything = ListFilter {
            include_deleted: true,
            ..ListFilter::default()
        };

        Export {
            catalog: self.clone(),
            form,
            versions: self.walk_by_name(everything),
            steps: VecDeque::new(),
            needs_comma: false,
            stated_observations: HashMap::new(),
            stated_lists: HashSet::new(),
            reservation: Reservation::default(),
        }
    }
}

impl Export {
    /// The next part of the text, which need not end a line. `None` at the end.
    pub async fn next_piece(&mut self) -> Result<Option<String>> {
        self.reservation = Reservation::default();
        if self.steps.is_empty()
            && let Some(version) = self.versions.next().await?
        {
            let observations = self.catalog.list_observations(&version).await?;
            if self.form == ExportForm::Whole && !observations.is_empty() {
                self.plan_embedding(&version, observations);
            } else {
                self.plan_referring(version, observations);
            }
        }

        Ok(match self.steps.pop_front() {
            None => None,
            Some(Step::Text(text)) => Some(text),
            Some(Step::Embed(listed)) => Some(self.embed(*listed).await?),
            Some(Step::State(listed)) => Some(self.state(*listed).await?),
            Some(Step::Refer(version, observations)) => Some(self.refer(&version, &observations)),
        })
    }

    fn plan_embedding(&mut self, version: &StoredVersion, observations: Vec<ListedObservation>) {
        self.needs_comma = false;

        self.steps.push_back(Step::Text(version.export_start()));
        for listed in observations {
            self.steps.push_back(Step::Embed(Box::new(listed)));
        }
        let end = format!("{}\n", StoredVersion::EXPORT_END);
        self.steps.push_back(Step::Text(end));
    }

    fn plan_referring(&mut self, version: StoredVersion, observations: Vec<ListedObservation>) {
        let mut ids = Vec::new();
        for listed in observations {
            let id = listed.id().clone();
            if !self.stated_observations.contains_key(&id) && !ids.contains(&id) {
                self.steps.push_back(Step::State(Box::new(listed)));
            }
            ids.push(id);
        }
        self.steps.push_back(Step::Refer(Box::new(version), ids));
    }

    /// Empty if it was erased since it was listed.
    async fn embed(&mut self, listed: ListedObservation) -> Result<String> {
        let Some(observation) = self.catalog.load_to_send(listed).await? else {
            return Ok(String::new());
        };

        let mut pieces = observation.json_pieces()?;
        if self.needs_comma {
            pieces.insert(0, ",".into());
        }
        self.needs_comma = true;
        let text = pieces.concat();
        self.reservation = observation.into_reservation();
        Ok(text)
    }

    /// Empty if it was erased since it was listed.
    async fn state(&mut self, listed: ListedObservation) -> Result<String> {
        let key = listed.id().clone();
        let Some(mut observation) = self.catalog.load_to_send(listed).await? else {
            return Ok(String::new());
        };
        let id = self.stated_observations.len() + 1;
        self.stated_observations.insert(key, id);

        let mut lines = String::new();
        let mut list_member = String::new();
        if let Some(list) = observation.take_list() {
            let digest = Digest::of(list.as_bytes());
            list_member = format!(r#""toolListId":"{digest}","#);
            if self.stated_lists.insert(digest) {
                lines.extend(["{", &list_member, r#""toolList":"#, &list, "}\n"]);
            }
        }

        lines += &format!(r#"{{"observationId":{id},{list_member}"observation":"#);
        lines.extend(observation.json_pieces()?);
        self.reservation = observation.into_reservation();
        Ok(lines + "}\n")
    }

    fn refer(&self, version: &StoredVersion, observations: &[ObservationId]) -> String {
        let ids: Vec<usize> = observations
            .iter()
            .filter_map(|key| self.stated_observations.get(key).copied())
            .collect();
        version.export_json(&ids) + "\n"
    }
}
