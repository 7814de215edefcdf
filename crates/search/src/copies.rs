//! Folds identical copies of a server under the original.
//!
//! Anyone can make an old entry identical to a vendor's, so being listed first does not make an
//! original. Where nothing shows which of two publishers copied the other, both are shown.

use std::collections::{BTreeSet, HashMap};

use mcpdex_model::{Server, ServerName, json, name, server::Package};
use sha2::{Digest, Sha256};
use tantivy::{DocAddress, SegmentReader, TantivyDocument};

use crate::{
    Query, SearchError, Sort,
    analysis::squash,
    identity::Identity,
    pasted::{package_key, url_key},
    pins::{Pin, Pins},
    ranking::{Match, keep_first},
    schema::Fields,
    snapshot::{Row, Snapshot},
    vendor::Holder,
};

/// A hit names this many of its copies.
const MAX_NAMED_COPIES: usize = 20;

/// What tells a copy from an original. It is worked out when a server is indexed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Likeness {
    /// Equal for identical servers, and 0 for an entry that says too little to be compared.
    content: u64,
    /// Equal for entries that name the same repository.
    repository: u32,
    owns_what_runs: bool,
    owns_repository: bool,
    is_deprecated: bool,
}

impl Likeness {
    pub fn new(server: &Server, tools: &[&str], identity: &Identity, is_deprecated: bool) -> Self {
        let repository = server.repository_url.as_deref().unwrap_or_default();
        Self {
            content: content_hash(server, tools),
            repository: hash(&url_key(repository)) as u32,
            owns_what_runs: identity.owns_what_runs(),
            owns_repository: identity.owns_repository(),
            is_deprecated,
        }
    }

    pub fn add_to(&self, document: &mut TantivyDocument, fields: &Fields) {
        document.add_u64(fields.content_hash, self.content);
        document.add_u64(fields.repository_hash, self.repository.into());
        document.add_bool(fields.owns_what_runs, self.owns_what_runs);
        document.add_bool(fields.owns_repository, self.owns_repository);
        document.add_bool(fields.is_deprecated, self.is_deprecated);
    }

    /// One for each document of the segment.
    pub fn load(reader: &SegmentReader) -> Result<Vec<Self>, SearchError> {
        let columns = reader.fast_fields();
        let content = columns.u64("content_hash")?;
        let repository = columns.u64("repository_hash")?;
        let owns_what_runs = columns.bool("owns_what_runs")?;
        let owns_repository = columns.bool("owns_repository")?;
        let is_deprecated = columns.bool("is_deprecated")?;

        let all = (0..reader.max_doc()).map(|doc| Self {
            content: content.first(doc).unwrap_or_default(),
            repository: repository.first(doc).unwrap_or_default() as u32,
            owns_what_runs: owns_what_runs.first(doc).unwrap_or_default(),
            owns_repository: owns_repository.first(doc).unwrap_or_default(),
            is_deprecated: is_deprecated.first(doc).unwrap_or_default(),
        });
        Ok(all.collect())
    }
}

/// Neither half is enough. Unrelated servers keep a template's description, and one package can
/// hold many servers.
fn content_hash(server: &Server, tools: &[&str]) -> u64 {
    let mut parts = BTreeSet::new();
    parts.extend(server.remotes.iter().map(|remote| remote.endpoint()));
    parts.extend(server.packages.iter().map(launch_of));
    if parts.is_empty() {
        parts.extend(tools.iter().map(|tool| (*tool).to_owned()));
    }

    if parts.is_empty() {
        return 0;
    }
    hash(&json::to_string(&(squash(&server.description), parts)))
}

/// A package in any version, with the settings that the entry fixes.
fn launch_of(package: &Package) -> String {
    let inputs = [
        &package.runtime_arguments,
        &package.package_arguments,
        &package.environment_variables,
    ];
    let settings: Vec<(&str, &str)> = inputs
        .into_iter()
        .flatten()
        .filter_map(|input| Some((input.name.as_str(), input.value_or_default()?)))
        .collect();
    let key = package_key(&package.identifier);
    json::to_string(&(&package.registry_type, key, settings))
}

/// It is kept on disk, so it must be the same in every build.
fn hash(text: &str) -> u64 {
    let digest = Sha256::digest(text);
    let first_bytes = digest.iter().take(size_of::<u64>());
    first_bytes.fold(0, |hash, byte| (hash << 8) | u64::from(*byte))
}

/// One of several identical matches.
struct Twin<'a> {
    /// Its place among the matches.
    index: usize,
    row: &'a Row,
    likeness: Likeness,
    pin: Option<Pin>,
}

impl Twin<'_> {
    /// The likeliest original sorts first.
    fn precedence(&self) -> impl Ord {
        (
            self.likeness.is_deprecated,
            !self.likeness.owns_what_runs,
            self.row.first_published,
            &self.row.name,
        )
    }

    fn folds_under(&self, original: &Self) -> bool {
        let outlives_it = original.likeness.is_deprecated && !self.likeness.is_deprecated;
        if outlives_it || self.pin > original.pin {
            return false;
        }
        let namespace = name::namespace(&self.row.name);
        namespace.eq_ignore_ascii_case(name::namespace(&original.row.name))
            || self.is_shown_to_copy(original)
    }

    /// Whether another publisher's entry has the better right to what both list.
    fn is_shown_to_copy(&self, original: &Self) -> bool {
        if self.likeness.owns_what_runs {
            return false;
        }
        if original.likeness.owns_what_runs {
            return true;
        }

        // The signs below are too weak to hide a server that has a domain behind it.
        if matches!(Holder::of(&self.row.name), Holder::Domain(_)) {
            return false;
        }
        let names_its_repository = self.likeness.repository == original.likeness.repository
            && original.likeness.owns_repository;
        let came_after_its_content = self.row.first_published > original.row.published;
        !self.likeness.owns_repository && (names_its_repository || came_after_its_content)
    }
}

/// The copies that were taken out of a query's matches.
#[derive(Default)]
pub struct Folded<'a> {
    by_original: HashMap<DocAddress, Vec<&'a ServerName>>,
}

impl<'a> Folded<'a> {
    /// Only a search by relevance folds. Every other list shows each server by itself.
    pub fn take_from(
        matches: &mut Vec<Match<'a>>,
        snapshot: &Snapshot,
        query: &Query,
        pins: &Pins,
    ) -> Self {
        let mut folded = Self::default();
        if query.sort != Sort::Relevance || query.text.trim().is_empty() {
            return folded;
        }
        let likeness_of = |address: DocAddress| {
            snapshot.segments[address.segment_ord as usize].likenesses[address.doc_id as usize]
        };

        let mut by_content: Vec<(u64, usize)> = matches
            .iter()
            .enumerate()
            .map(|(index, found)| (likeness_of(found.address).content, index))
            .filter(|(content, _)| *content != 0)
            .collect();
        by_content.sort_unstable_by_key(|(content, _)| *content);

        let mut is_copy = vec![false; matches.len()];
        let groups = by_content.chunk_by(|(a, _), (b, _)| a == b);
        for group in groups.filter(|group| group.len() > 1) {
            let twin = |&(_, index): &(u64, usize)| Twin {
                index,
                row: matches[index].row,
                likeness: likeness_of(matches[index].address),
                pin: pins.of(matches[index].address),
            };
            let twins: Vec<Twin> = group.iter().map(twin).collect();
            let Some(original) = original_among(&twins) else {
                continue;
            };

            for copy in &twins {
                if copy.index != original.index && copy.folds_under(original) {
                    is_copy[copy.index] = true;
                    let best_score = matches[copy.index].score.max(matches[original.index].score);
                    matches[original.index].score = best_score;

                    let address = matches[original.index].address;
                    let copies = folded.by_original.entry(address).or_default();
                    copies.push(&copy.row.name);
                }
            }
        }

        let mut is_copy = is_copy.into_iter();
        matches.retain(|_| is_copy.next() == Some(false));
        folded
    }

    pub fn total(&self) -> usize {
        self.by_original.values().map(Vec::len).sum()
    }

    pub fn count_under(&self, original: DocAddress) -> usize {
        self.by_original.get(&original).map_or(0, Vec::len)
    }

    /// The first few, by name.
    pub fn names_under(&self, original: DocAddress) -> Vec<ServerName> {
        let mut names = self.by_original.get(&original).cloned().unwrap_or_default();
        keep_first(&mut names, MAX_NAMED_COPIES, Ord::cmp);
        names.into_iter().cloned().collect()
    }
}

/// The first by precedence, unless that one is itself a copy of the repository's owner.
fn original_among<'t, 'a>(twins: &'t [Twin<'a>]) -> Option<&'t Twin<'a>> {
    let first = twins.iter().min_by_key(|twin| twin.precedence())?;
    let owners = twins.iter().filter(|twin| {
        twin.likeness.owns_repository && !first.likeness.owns_repository && first.folds_under(twin)
    });
    owners.min_by_key(|twin| twin.precedence()).or(Some(first))
}
