//! The index at one position of the log, with the columns that ranking reads for every match.

use std::{collections::HashMap, ops::Range, sync::Arc};

use mcpdex_model::name;
use tantivy::{Searcher, SegmentReader, columnar::StrColumn, index::SegmentId};

use crate::{Facet, SearchError, document::Fields};

pub struct Snapshot {
    pub seq: i64,
    pub fields: Fields,
    pub searcher: Searcher,
    /// In the order of the searcher's segments.
    pub segments: Vec<Arc<Segment>>,
}

pub struct Segment {
    id: SegmentId,
    /// By document.
    pub rows: Vec<Row>,
    /// Every row's name in lower case, end to end.
    lower_names: String,
    /// The ordinals of every row's terms, end to end.
    facets: Vec<u32>,
    /// By ordinal, which is in order.
    pub facet_terms: Vec<Box<str>>,
}

pub struct Row {
    pub name: Box<str>,
    /// A hash of the publisher's namespace.
    pub owner: u64,
    pub quality: f32,
    pub published: i64,
    pub changed: i64,
    facets: Range<u32>,
    /// In the segment's `lower_names`.
    name_end: usize,
}

impl Snapshot {
    /// Segments never change, so those that `earlier` has loaded are taken over.
    pub fn new(seq: i64, fields: Fields, searcher: Searcher, earlier: Option<&Self>) -> Result<Self, SearchError> {
        let loaded: HashMap<_, _> =
            earlier.iter().flat_map(|earlier| &earlier.segments).map(|segment| (segment.id, segment)).collect();
        let load = |reader: &SegmentReader| match loaded.get(&reader.segment_id()) {
            Some(segment) => Ok(Arc::clone(segment)),
            None => Segment::load(reader).map(Arc::new),
        };
        let segments = searcher.segment_readers().iter().map(load).collect::<Result<_, _>>()?;
        Ok(Self { seq, fields, searcher, segments })
    }
}

impl Segment {
    pub fn facets_of(&self, row: &Row) -> &[u32] {
        &self.facets[row.facets.start as usize..row.facets.end as usize]
    }

    pub fn ordinals(&self, facet: Facet) -> Range<usize> {
        // A semicolon is the character after the colon.
        let first_from = |bound: String| self.facet_terms.partition_point(|term| **term < *bound);
        first_from(format!("{facet}:"))..first_from(format!("{facet};"))
    }

    pub fn names_containing(&self, lower_part: &str) -> Vec<&str> {
        let (finder, mut names, mut from) = (memchr::memmem::Finder::new(lower_part), Vec::new(), 0);
        while let Some(at) = finder.find(&self.lower_names.as_bytes()[from..]).map(|at| from + at)
            && let Some(row) = self.rows.get(self.rows.partition_point(|row| row.name_end <= at))
        {
            // A match may run on into the next name.
            names.extend((at + lower_part.len() <= row.name_end).then_some(&*row.name));
            from = row.name_end;
        }
        names
    }

    fn load(reader: &SegmentReader) -> Result<Self, SearchError> {
        let columns = reader.fast_fields();
        let texts =
            |field: &str| columns.str(field)?.ok_or_else(|| tantivy::TantivyError::FieldNotFound(field.to_owned()));
        let (name_column, facets) = (texts("name")?, texts("facets")?);
        let (quality, published, changed) =
            (columns.f64("quality")?, columns.i64("published")?, columns.i64("changed")?);
        let names = dictionary(&name_column)?;
        let (mut ordinals, mut lower_names) = (Vec::new(), String::new());
        let row = |doc| {
            let start = ordinals.len() as u32;
            ordinals.extend(facets.ords().values_for_doc(doc).map(|ordinal| ordinal as u32));
            let name = name_column
                .ords()
                .first(doc)
                .and_then(|ordinal| names.get(ordinal as usize))
                .cloned()
                .unwrap_or_default();
            lower_names += &name.to_ascii_lowercase();
            Row {
                name_end: lower_names.len(),
                facets: start..ordinals.len() as u32,
                owner: owner_hash(&name),
                name,
                quality: quality.first(doc).unwrap_or(1.0) as f32,
                published: published.first(doc).unwrap_or(0),
                changed: changed.first(doc).unwrap_or(0),
            }
        };
        let rows = (0..reader.max_doc()).map(row).collect();
        Ok(Self { id: reader.segment_id(), rows, lower_names, facet_terms: dictionary(&facets)?, facets: ordinals })
    }
}

fn dictionary(column: &StrColumn) -> Result<Vec<Box<str>>, SearchError> {
    let (mut stream, mut terms) = (column.dictionary().stream()?, Vec::new());
    while stream.advance() {
        terms.push(String::from_utf8_lossy(stream.key()).into());
    }
    Ok(terms)
}

/// Subdomains are free, so they count as the domain that was registered.
fn owner_hash(server_name: &str) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let domain = name::reverse_labels(name::namespace(server_name)).to_ascii_lowercase();
    BuildHasherDefault::<DefaultHasher>::default().hash_one(mcpdex_model::domain::registrable(&domain))
}
