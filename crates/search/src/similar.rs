//! What the index adds to a server's page: its categories, and other servers like it.

use std::collections::HashSet;

use mcpdex_model::ServerName;
use tantivy::DocAddress;

use crate::{
    Hit, Query, SearchError,
    analysis::{stem, words},
    candidates::has_term,
    copies::Folded,
    meaning::{Target, Vectors},
    plan::Plan,
    ranking::{self, Match},
    snapshot::Snapshot,
};

const SHORTLIST: usize = 200;
/// The most hits that are read in search of distinct ones.
const MAX_READ: usize = 50;
const MIN_SIMILARITY: f32 = 0.4;
/// Without a vector, a server is known by this many of its rarest words.
const TELLING_WORDS: usize = 4;

#[derive(Debug, Clone)]
pub struct Neighbourhood {
    /// The server itself.
    pub own: Hit,
    /// The most similar first.
    pub similar: Vec<Hit>,
}

impl Snapshot {
    /// `None` if the server is not in the index.
    pub fn neighbourhood(
        &self,
        name: &ServerName,
        limit: usize,
    ) -> Result<Option<Neighbourhood>, SearchError> {
        let Some(address) = self.address_of(name)? else {
            return Ok(None);
        };
        let no_text = Plan::default();
        let own = self.hit(
            &self.as_match(address, 1.0),
            &no_text,
            &Folded::default(),
            0,
        )?;

        let mut matches = if let Some(vectors) = &self.vectors
            && let Some(target) = vectors.target_at(address)
        {
            self.alike_in_meaning(vectors, &target)
        } else {
            self.alike_in_words(&own)?
        };
        matches.retain(|found| found.address != address);

        // Copies, of this server or of each other, would crowd the rest out.
        let mut descriptions = HashSet::from([own.description.clone()]);
        let mut similar = Vec::new();
        for found in ranking::page(matches, &Query::new("", MAX_READ)) {
            if similar.len() == limit {
                break;
            }
            let hit = self.hit(&found, &no_text, &Folded::default(), 0)?;
            if descriptions.insert(hit.description.clone()) {
                similar.push(hit);
            }
        }
        Ok(Some(Neighbourhood { own, similar }))
    }

    fn address_of(&self, name: &ServerName) -> Result<Option<DocAddress>, SearchError> {
        let mut found = None;
        self.for_each_match(&has_term(self.fields.name, name), |address, _score| {
            if self.is_alive(address) {
                found = Some(address);
            }
        })?;
        Ok(found)
    }

    fn is_alive(&self, address: DocAddress) -> bool {
        let reader = self.searcher.segment_reader(address.segment_ord);
        !reader.is_deleted(address.doc_id)
    }

    fn alike_in_meaning(&self, vectors: &Vectors, target: &Target) -> Vec<Match<'_>> {
        let mut matches = Vec::new();
        for address in vectors.nearest(target, SHORTLIST, |address| self.is_alive(address)) {
            let similarity = vectors.similarity(target, address).unwrap_or_default();
            if similarity >= MIN_SIMILARITY {
                matches.push(self.as_match(address, similarity));
            }
        }
        matches
    }

    /// The servers that have at least two of its telling words.
    fn alike_in_words(&self, own: &Hit) -> Result<Vec<Match<'_>>, SearchError> {
        let mut shared_stems = Vec::new();
        for word in words(&format!("{} {}", own.title, own.description)) {
            let stem = stem(&word.text);
            let servers = self.frequency(self.fields.all, &stem)?;
            if servers > 1 && word.is_whole() {
                shared_stems.push((servers, stem));
            }
        }
        shared_stems.sort();
        shared_stems.dedup();

        let telling = shared_stems.into_iter().take(TELLING_WORDS);
        let plan = Plan::of_stems(telling.map(|(_servers, stem)| stem));
        let mut candidates = self.candidates(&plan)?;
        candidates.retain(|candidate| candidate.evidence.words_found >= 2);

        let matches = candidates
            .iter()
            .map(|candidate| self.as_match(candidate.address, candidate.evidence.word_score));
        Ok(matches.collect())
    }
}
