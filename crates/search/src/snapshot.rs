//! The index at one position of the log, with the columns that ranking reads for every match.

use std::{collections::HashMap, sync::Arc};

use mcpdex_model::{ServerName, name};
use tantivy::{Searcher, SegmentReader, columnar::StrColumn, index::SegmentId};

use crate::{SearchError, document::Fields, facet::FacetColumn};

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
    /// By document too, but packed, since every match reads one.
    pub qualities: Vec<f32>,
    pub facets: FacetColumn,
    /// Every row's name in lower case, end to end.
    lower_names: String,
}

pub struct Row {
    pub name: ServerName,
    /// A hash of the publisher's namespace.
    pub owner: u64,
    pub published: i64,
    pub changed: i64,
    /// In the segment's `lower_names`.
    name_end: usize,
}

impl Snapshot {
    /// Segments never change, so those that `earlier` has loaded are taken over.
    pub fn new(
        seq: i64,
        fields: Fields,
        searcher: Searcher,
        earlier: Option<&Self>,
    ) -> Result<Self, SearchError> {
        let loaded: HashMap<_, _> = earlier
            .iter()
            .flat_map(|earlier| &earlier.segments)
            .map(|segment| (segment.id, segment))
            .collect();
        let load = |reader: &SegmentReader| match loaded.get(&reader.segment_id()) {
            Some(segment) => Ok(Arc::clone(segment)),
            None => Segment::load(reader).map(Arc::new),
        };
        let segments = searcher
            .segment_readers()
            .iter()
            .map(load)
            .collect::<Result<_, _>>()?;
        Ok(Self {
            seq,
            fields,
            searcher,
            segments,
        })
    }
}

impl Segment {
    pub fn names_containing(&self, lower_part: &str) -> Vec<&ServerName> {
        let (finder, mut names, mut from) =
            (memchr::memmem::Finder::new(lower_part), Vec::new(), 0);
        while let Some(at) = finder
            .find(&self.lower_names.as_bytes()[from..])
            .map(|at| from + at)
            && let Some(row) = self
                .rows
                .get(self.rows.partition_point(|row| row.name_end <= at))
        {
            // A match may run on into the next name.
            names.extend((at + lower_part.len() <= row.name_end).then_some(&row.name));
            from = row.name_end;
        }
        names
    }

    fn load(reader: &SegmentReader) -> Result<Self, SearchError> {
        let columns = reader.fast_fields();
        let texts = |field: &str| {
            columns
                .str(field)?
                .ok_or_else(|| tantivy::TantivyError::FieldNotFound(field.to_owned()))
        };
        let (name_column, facets) = (texts("name")?, texts("facets")?);
        let (quality, published, changed) = (
            columns.f64("quality")?,
            columns.i64("published")?,
            columns.i64("changed")?,
        );
        let names = dictionary(&name_column)?;
        let (docs, mut lower_names) = (0..reader.max_doc(), String::new());
        let row = |doc| -> Result<Row, SearchError> {
            let text = name_column
                .ords()
                .first(doc)
                .and_then(|ordinal| names.get(ordinal as usize));
            let name: ServerName = text
                .map_or("", |text| text)
                .parse()
                .map_err(tantivy::TantivyError::InvalidArgument)?;
            lower_names += &name.to_ascii_lowercase();
            Ok(Row {
                name_end: lower_names.len(),
                owner: owner_hash(&name),
                name,
                published: published.first(doc).unwrap_or(0),
                changed: changed.first(doc).unwrap_or(0),
            })
        };
        let rows = docs.clone().map(row).collect::<Result<_, _>>()?;
        let qualities = docs
            .clone()
            .map(|doc| quality.first(doc).unwrap_or(1.0) as f32)
            .collect();
        let facets = FacetColumn::new(
            dictionary(&facets)?,
            docs.map(|doc| facets.ords().values_for_doc(doc)),
        );
        Ok(Self {
            id: reader.segment_id(),
            rows,
            qualities,
            facets,
            lower_names,
        })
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
    BuildHasherDefault::<DefaultHasher>::default()
        .hash_one(mcpdex_model::domain::registrable(&domain))
}
