//! Puts first the servers that a query names exactly, whatever their scores are.

use std::collections::{HashMap, HashSet};

use tantivy::{
    DocAddress, Term,
    collector::{Count, DocSetCollector},
    query::{BooleanQuery, TermQuery, TermSetQuery},
    schema::IndexRecordOption,
};

use crate::{
    Query, SearchError,
    analysis::{squash, stem},
    candidates::has_term,
    identity::Tie,
    pasted::{self, Form, Pasted},
    plan::filter_clauses,
    ranking::Match,
    snapshot::Snapshot,
    vendor::{self, Claim},
};

/// In a longer query, a vendor's name is as likely to be there by chance.
const MAX_WORDS_WITH_VENDOR: usize = 6;
/// A word is a topic if at least this many descriptions use it, and at least this share of them.
const MIN_USES_OF_TOPIC: u64 = 10;
const MIN_SHARE_OF_TOPIC: f64 = 0.005;
/// For the servers of a vendor that a query names among other words.
const MENTIONED_VENDOR_FACTOR: f32 = 1.5;

/// Why a server comes first, the weakest reason first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pin {
    /// Its package or its host is called by the query's one word or domain. Anyone can list those,
    /// so a vendor of that name comes before it.
    BareName(Tie),
    Vendor(Claim),
    Pasted {
        tie: Tie,
        /// Higher for a closer reading of the text.
        closeness: usize,
    },
}

#[derive(Default)]
pub struct Pins {
    pinned: HashMap<DocAddress, Pin>,
    /// The pinned servers that pass the query's filters.
    passing: HashSet<DocAddress>,
    /// The servers of the vendors that the query names among other words.
    mentioned: HashSet<DocAddress>,
    /// Whether the query is the address of some server, so that no other one matches.
    is_address: bool,
}

impl Pins {
    pub fn find(snapshot: &Snapshot, query: &Query) -> Result<Self, SearchError> {
        let mut finder = Finder::new(snapshot);
        for piece in pasted::pieces(&query.text) {
            finder.pin_pasted(&piece)?;
            if !finder.pins.pinned.is_empty() {
                finder.pins.is_address = piece.form == Form::Address;
                break;
            }
        }
        if !finder.pins.is_address {
            finder.pin_vendors(&query.text)?;
        }
        finder.finish(query)
    }

    pub fn is_empty(&self) -> bool {
        self.pinned.is_empty()
    }

    pub fn of(&self, address: DocAddress) -> Option<Pin> {
        self.pinned.get(&address).copied()
    }

    /// Adds the pinned servers to the matches, and puts them first.
    pub fn apply<'a>(&self, snapshot: &'a Snapshot, matches: &mut Vec<Match<'a>>) {
        if self.is_address {
            matches.retain(|found| self.passing.contains(&found.address));
        }

        let mut missing = self.passing.clone();
        for found in matches.iter() {
            if missing.is_empty() {
                break;
            }
            missing.remove(&found.address);
        }
        if !missing.is_empty() {
            matches.extend(missing.into_iter().map(|address| Match {
                score: 0.0,
                address,
                row: snapshot.row(address),
            }));
            // Facets are counted a segment at a time.
            matches.sort_by_key(|found| found.address.segment_ord);
        }
        self.reorder(matches);
    }

    /// Raises the scores of the pinned matches above all others. It adds and drops no match.
    pub fn reorder(&self, matches: &mut [Match]) {
        if self.pinned.is_empty() && self.mentioned.is_empty() {
            return;
        }
        let mut kinds: Vec<Pin> = self.pinned.values().copied().collect();
        kinds.sort();
        kinds.dedup();

        let scores = matches.iter().map(|found| found.score);
        // More than any score can reach, so that a score decides only among equal pins.
        let step = 2.0 * scores.fold(f32::EPSILON, f32::max);
        for found in matches {
            if let Some(pin) = self.of(found.address) {
                let steps = kinds.partition_point(|kind| *kind <= pin);
                found.score += step * steps as f32;
            } else if self.mentioned.contains(&found.address) {
                found.score *= MENTIONED_VENDOR_FACTOR;
            }
        }
    }
}

struct Finder<'a> {
    snapshot: &'a Snapshot,
    pins: Pins,
    /// The terms that pinned a server.
    terms: Vec<Term>,
}

impl<'a> Finder<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            pins: Pins::default(),
            terms: Vec::new(),
        }
    }

    fn pin_pasted(&mut self, piece: &Pasted) -> Result<(), SearchError> {
        for (closeness, key) in piece.keys.iter().rev().enumerate() {
            for tie in Tie::ALL {
                let pin = match piece.form {
                    Form::Word | Form::Dotted => Pin::BareName(tie),
                    Form::Compound | Form::Address => Pin::Pasted { tie, closeness },
                };
                self.pin(&tie.term(key), pin)?;
            }
        }
        Ok(())
    }

    fn pin_vendors(&mut self, text: &str) -> Result<(), SearchError> {
        let words = vendor::name_words(text);
        if words.is_empty() || words.len() > MAX_WORDS_WITH_VENDOR {
            return Ok(());
        }

        let mut spellings = vendor::spellings(&words);
        // A filler word can be part of a name, as in `acme-mcp.com`.
        spellings.push(text.trim().to_lowercase());
        spellings.dedup();
        for vendor in spellings {
            for claim in Claim::ALL {
                if !self.is_claim_by_chance(claim, &vendor)? {
                    self.pin(&claim.term(&vendor), Pin::Vendor(claim))?;
                }
            }
        }
        if words.len() > 1 {
            for word in &words {
                self.note_mentioned_vendor(word)?;
            }
            self.pin_product(&words[0], &words[1..])?;
        }
        Ok(())
    }

    /// `acme maps` names `com.acme/maps`.
    fn pin_product(&mut self, vendor: &str, product: &[String]) -> Result<(), SearchError> {
        let fields = &self.snapshot.fields;
        for claim in Claim::ALL {
            if self.is_claim_by_chance(claim, vendor)? {
                continue;
            }
            let is_that_product = BooleanQuery::intersection(vec![
                has_term(fields.identity, &claim.term(vendor)),
                has_term(fields.exact, &squash(&product.concat())),
            ]);
            let servers = self
                .snapshot
                .searcher
                .search(&is_that_product, &DocSetCollector)?;

            for address in servers {
                let lower_name = self.snapshot.row(address).name.to_ascii_lowercase();
                self.pin(&Tie::Named.term(&lower_name), Pin::Vendor(claim))?;
            }
        }
        Ok(())
    }

    /// Whether the name is a topic, such as `git`, that none of the claimant's servers is about.
    fn is_claim_by_chance(&self, claim: Claim, vendor: &str) -> Result<bool, SearchError> {
        if claim == Claim::DotCom {
            return Ok(false);
        }
        let Snapshot {
            fields, searcher, ..
        } = self.snapshot;
        let stem = stem(vendor);
        let uses = self.snapshot.frequency(fields.description, &stem)?;
        let share = uses as f64 / searcher.num_docs() as f64;

        let is_topic = uses >= MIN_USES_OF_TOPIC && share >= MIN_SHARE_OF_TOPIC;
        if !is_topic {
            return Ok(false);
        }
        let own_uses = BooleanQuery::intersection(vec![
            has_term(fields.identity, &claim.term(vendor)),
            has_term(fields.description, &stem),
        ]);
        Ok(searcher.search(&own_uses, &Count)? == 0)
    }

    fn note_mentioned_vendor(&mut self, word: &str) -> Result<(), SearchError> {
        for claim in [Claim::DotCom, Claim::Name] {
            let servers = self.servers_with(&self.term(&claim.term(word)))?;
            if !servers.is_empty() && self.is_used_as_a_name(word)? {
                self.pins.mentioned.extend(servers);
                break;
            }
        }
        Ok(())
    }

    /// Some vendors are called by a common word. Descriptions use such a word far more than names.
    fn is_used_as_a_name(&self, word: &str) -> Result<bool, SearchError> {
        let fields = &self.snapshot.fields;
        let stem = stem(word);
        let in_names = self.snapshot.frequency(fields.heading, &stem)?;
        let in_descriptions = self.snapshot.frequency(fields.description, &stem)?;
        Ok(2 * in_names >= in_descriptions)
    }

    fn pin(&mut self, text: &str, pin: Pin) -> Result<(), SearchError> {
        let term = self.term(text);
        let servers = self.servers_with(&term)?;
        if !servers.is_empty() {
            self.terms.push(term);
        }
        for address in servers {
            let strongest = self.pins.pinned.entry(address).or_insert(pin);
            *strongest = pin.max(*strongest);
        }
        Ok(())
    }

    fn term(&self, text: &str) -> Term {
        Term::from_field_text(self.snapshot.fields.identity, text)
    }

    fn servers_with(&self, term: &Term) -> Result<HashSet<DocAddress>, SearchError> {
        let query = TermQuery::new(term.clone(), IndexRecordOption::Basic);
        Ok(self.snapshot.searcher.search(&query, &DocSetCollector)?)
    }

    /// Filters come last, so that what a query means does not depend on them.
    fn finish(mut self, query: &Query) -> Result<Pins, SearchError> {
        if !self.terms.is_empty() {
            let mut required = filter_clauses(&self.snapshot.fields, query);
            required.push(Box::new(TermSetQuery::new(self.terms)));
            let passing = BooleanQuery::intersection(required);
            self.pins.passing = self.snapshot.searcher.search(&passing, &DocSetCollector)?;
        }
        Ok(self.pins)
    }
}
