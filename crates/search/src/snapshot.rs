//! The index at one position of the log. What ranking reads of every match is kept in memory.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use mcpdex_model::{ServerName, domain, name};
use memchr::memmem::Finder;
use tantivy::{
    DocAddress, Searcher, SegmentReader, TantivyDocument, TantivyError, Term,
    columnar::StrColumn,
    index::SegmentId,
    schema::{Field, Value},
};

use crate::{
    IndexedNames, SearchError,
    copies::Likeness,
    facet_counts::FacetColumn,
    meaning::{Meaning, Model, Vectors},
    schema::Fields,
};

pub struct Snapshot {
    pub seq: i64,
    /// It rises with each snapshot, even if only vectors are new.
    pub generation: i64,
    pub fields: Fields,
    pub searcher: Searcher,
    /// In the order of the searcher's segments.
    pub segments: Vec<Arc<Segment>>,
    /// `None` without a model.
    pub vectors: Option<Vectors>,
    pub meaning: Meaning,
}

pub struct Segment {
    id: SegmentId,
    /// Indexed by document.
    pub rows: Vec<Row>,
    /// Indexed by document. They are packed apart from the rows, since every match reads one.
    pub qualities: Vec<f32>,
    pub facets: FacetColumn,
    /// Indexed by document.
    pub likenesses: Vec<Likeness>,
    lower_names: JoinedNames,
}

/// What a server is sorted by.
pub struct Row {
    pub name: ServerName,
    /// Equal for the servers of one publisher.
    pub owner: u64,
    /// In lower case.
    pub title: Box<str>,
    pub first_published: i64,
    pub published: i64,
    pub changed: i64,
}

impl Snapshot {
    /// Segments never change, so those that `earlier` has loaded are shared with it.
    pub fn new(
        seq: i64,
        fields: Fields,
        searcher: Searcher,
        earlier: Option<&Self>,
    ) -> Result<Self, SearchError> {
        let loaded: HashMap<SegmentId, &Arc<Segment>> = earlier
            .iter()
            .flat_map(|earlier| &earlier.segments)
            .map(|segment| (segment.id, segment))
            .collect();

        let mut segments = Vec::new();
        for reader in searcher.segment_readers() {
            let segment = match loaded.get(&reader.segment_id()) {
                Some(segment) => Arc::clone(segment),
                None => Arc::new(Segment::load(reader)?),
            };
            segments.push(segment);
        }
        Ok(Self {
            seq,
            fields,
            searcher,
            segments,
            generation: earlier.map_or(0, |earlier| earlier.generation + 1),
            vectors: None,
            meaning: Meaning::Off,
        })
    }

    pub fn load_vectors(&mut self, model: Arc<Model>, earlier: &Self) -> Result<(), SearchError> {
        let vectors = Vectors::load(model, &self.searcher, earlier.vectors.as_ref())?;
        self.meaning = match vectors.lacking(&self.searcher).next() {
            Some(_) => Meaning::Loading,
            None => Meaning::Ready,
        };
        self.vectors = Some(vectors);
        Ok(())
    }

    pub fn model(&self) -> Option<&Model> {
        self.vectors.as_ref().map(|vectors| &*vectors.model)
    }

    pub fn row(&self, address: DocAddress) -> &Row {
        &self.segments[address.segment_ord as usize].rows[address.doc_id as usize]
    }

    pub fn stored_text(&self, address: DocAddress, field: Field) -> Result<String, SearchError> {
        let document: TantivyDocument = self.searcher.doc(address)?;
        let text = document.get_first(field).and_then(|value| value.as_str());
        Ok(text.unwrap_or_default().to_owned())
    }

    /// How many documents have this term in this field.
    pub fn frequency(&self, field: Field, text: &str) -> Result<u64, SearchError> {
        let term = Term::from_field_text(field, text);
        Ok(self.searcher.doc_freq(&term)?)
    }

    pub fn names_containing(&self, lower_part: &str) -> IndexedNames {
        let mut names = Vec::new();
        for segment in &self.segments {
            for index in segment.lower_names.containing(lower_part) {
                names.push(segment.rows[index].name.clone());
            }
        }
        names.sort();

        IndexedNames {
            names,
            seq: self.seq,
        }
    }
}

impl Segment {
    fn load(reader: &SegmentReader) -> Result<Self, SearchError> {
        let rows = load_rows(reader)?;
        let lower_names = JoinedNames::new(rows.iter().map(|row| row.name.as_str()));

        let quality_column = reader.fast_fields().f64("quality")?;
        let qualities = (0..reader.max_doc())
            .map(|doc| quality_column.first(doc).unwrap_or(1.0) as f32)
            .collect();

        let facet_column = text_column(reader, "facets")?;
        let ordinals = (0..reader.max_doc()).map(|doc| facet_column.ords().values_for_doc(doc));
        let facets = FacetColumn::new(sorted_terms(&facet_column)?, ordinals);

        Ok(Self {
            id: reader.segment_id(),
            rows,
            qualities,
            facets,
            likenesses: Likeness::load(reader)?,
            lower_names,
        })
    }
}

fn load_rows(reader: &SegmentReader) -> Result<Vec<Row>, SearchError> {
    let first_published = reader.fast_fields().i64("first_published")?;
    let published = reader.fast_fields().i64("published")?;
    let changed = reader.fast_fields().i64("changed")?;
    let name_column = text_column(reader, "name")?;
    let names = sorted_terms(&name_column)?;
    let title_column = text_column(reader, "title")?;
    let titles = sorted_terms(&title_column)?;

    let mut rows = Vec::with_capacity(reader.max_doc() as usize);
    for doc in 0..reader.max_doc() {
        let ordinal = name_column.ords().first(doc);
        let text = ordinal.and_then(|ordinal| names.get(ordinal as usize));
        let name: ServerName = text
            .map_or("", |text| text)
            .parse()
            .map_err(TantivyError::InvalidArgument)?;
        let title_ordinal = title_column.ords().first(doc);
        let title = title_ordinal.and_then(|ordinal| titles.get(ordinal as usize));

        rows.push(Row {
            owner: owner_hash(&name),
            name,
            title: title.cloned().unwrap_or_default(),
            first_published: first_published.first(doc).unwrap_or(0),
            published: published.first(doc).unwrap_or(0),
            changed: changed.first(doc).unwrap_or(0),
        });
    }
    Ok(rows)
}

fn text_column(reader: &SegmentReader, field: &str) -> Result<StrColumn, TantivyError> {
    let column = reader.fast_fields().str(field)?;
    column.ok_or_else(|| TantivyError::FieldNotFound(field.to_owned()))
}

/// The column's distinct values. The index of each is its ordinal.
fn sorted_terms(column: &StrColumn) -> Result<Vec<Box<str>>, SearchError> {
    let mut stream = column.dictionary().stream()?;
    let mut terms = Vec::new();
    while stream.advance() {
        terms.push(String::from_utf8_lossy(stream.key()).into());
    }
    Ok(terms)
}

/// Subdomains cost nothing, so they all count as the domain that was registered.
fn owner_hash(server: &ServerName) -> u64 {
    let host = name::reverse_labels(name::namespace(server)).to_ascii_lowercase();
    BuildHasherDefault::<DefaultHasher>::default().hash_one(domain::registrable(&host))
}

/// Names in lower case, joined into one text so that a single fast scan searches them all.
struct JoinedNames {
    text: String,
    /// Where each name ends in `text`.
    ends: Vec<usize>,
}

impl JoinedNames {
    fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut text = String::new();
        let mut ends = Vec::new();
        for name in names {
            text.push_str(name);
            ends.push(text.len());
        }
        text.make_ascii_lowercase();
        Self { text, ends }
    }

    /// The indexes of the names that contain `lower_part`.
    fn containing(&self, lower_part: &str) -> Vec<usize> {
        let finder = Finder::new(lower_part);
        let mut indexes = Vec::new();
        let mut scanned = 0;

        while let Some(offset) = finder.find(&self.text.as_bytes()[scanned..]) {
            let start = scanned + offset;
            let index = self.ends.partition_point(|&end| end <= start);
            let Some(&name_end) = self.ends.get(index) else {
                break;
            };

            let runs_into_next_name = start + lower_part.len() > name_end;
            if !runs_into_next_name {
                indexes.push(index);
            }
            scanned = name_end;
        }
        indexes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_found_within_one_name_only() {
        let names = JoinedNames::new(["a.b/Maps", "a.b/mapmap", "c.d/e"].into_iter());
        let cases: [(&str, &[usize]); 4] = [
            ("map", &[0, 1]),
            ("/e", &[2]),
            ("mapsa", &[]),
            ("", &[0, 1, 2]),
        ];
        for (part, expected) in cases {
            assert_eq!(names.containing(part), expected, "{part}");
        }
    }
}
