//! The vectors of a snapshot's servers, in memory.

use std::{collections::HashSet, sync::Arc};

use tantivy::{DocAddress, DocId, Searcher, SegmentReader, index::SegmentId};

use super::{
    Model, Packed, Target, VectorKey,
    packed::{SIGN_BITS, Signs},
};
use crate::SearchError;

pub struct Vectors {
    pub model: Arc<Model>,
    /// In the order of the searcher's segments.
    segments: Vec<Arc<SegmentVectors>>,
}

struct SegmentVectors {
    id: SegmentId,
    /// Indexed by document. Each is an index into the three lists below.
    slots: Vec<Option<u32>>,
    entries: Vec<Entry>,
    /// Packed apart from the entries, since every query reads them all.
    signs: Vec<Signs>,
    /// The values of all vectors, one vector after the other.
    values: Vec<i8>,
}

struct Entry {
    key: VectorKey,
    doc: DocId,
    length: f32,
}

impl Vectors {
    /// Segments that `earlier` has loaded are shared with it.
    pub fn load(
        model: Arc<Model>,
        searcher: &Searcher,
        earlier: Option<&Self>,
    ) -> Result<Self, SearchError> {
        let loaded = earlier.map_or(&[][..], |earlier| &earlier.segments);

        let mut segments = Vec::new();
        for reader in searcher.segment_readers() {
            let id = reader.segment_id();
            let segment = match loaded.iter().find(|segment| segment.id == id) {
                Some(segment) => Arc::clone(segment),
                None => Arc::new(SegmentVectors::load(&model, reader)?),
            };
            segments.push(segment);
        }
        Ok(Self { model, segments })
    }

    /// The servers that were indexed without a vector, or whose vector is lost.
    pub fn lacking<'a>(&'a self, searcher: &'a Searcher) -> impl Iterator<Item = DocAddress> + 'a {
        (0..)
            .zip(&self.segments)
            .flat_map(move |(ordinal, segment)| {
                let docs = searcher.segment_reader(ordinal).doc_ids_alive();
                docs.filter(move |&doc| segment.slots[doc as usize].is_none())
                    .map(move |doc| DocAddress::new(ordinal, doc))
            })
    }

    /// The keys of the vectors that are in use.
    pub fn keys(&self, searcher: &Searcher) -> HashSet<VectorKey> {
        let mut keys = HashSet::new();
        for (segment, reader) in self.segments.iter().zip(searcher.segment_readers()) {
            let entries = segment.entries.iter();
            let alive = entries.filter(|entry| !reader.is_deleted(entry.doc));
            keys.extend(alive.map(|entry| entry.key));
        }
        keys
    }

    /// A server's own vector, for finding others like it.
    pub fn target_at(&self, address: DocAddress) -> Option<Target> {
        let (values, _entry) = self.vector_at(address)?;
        Some(Target::new(&Packed(values.to_vec())))
    }

    /// `None` if the server has no vector.
    pub fn similarity(&self, target: &Target, address: DocAddress) -> Option<f32> {
        let (values, entry) = self.vector_at(address)?;
        Some(target.similarity(values, entry.length))
    }

    /// About `count` of the allowed servers, whose signs are closest to the target's. Signs are
    /// rough, so ask for many times more than are needed.
    pub fn nearest(
        &self,
        target: &Target,
        count: usize,
        is_allowed: impl Fn(DocAddress) -> bool,
    ) -> Vec<DocAddress> {
        let mut by_distance = vec![Vec::new(); SIGN_BITS + 1];
        let mut max_distance = SIGN_BITS;
        // How many of those found are no further than `max_distance`.
        let mut within_reach = 0;

        for (ordinal, segment) in (0..).zip(&self.segments) {
            for (signs, entry) in segment.signs.iter().zip(&segment.entries) {
                let distance = usize::from(signs.distance(&target.signs));
                if distance > max_distance || !is_allowed(DocAddress::new(ordinal, entry.doc)) {
                    continue;
                }
                by_distance[distance].push(DocAddress::new(ordinal, entry.doc));
                within_reach += 1;

                while max_distance > 0 && within_reach - by_distance[max_distance].len() >= count {
                    within_reach -= by_distance[max_distance].len();
                    max_distance -= 1;
                }
            }
        }
        by_distance[..=max_distance].concat()
    }

    fn vector_at(&self, address: DocAddress) -> Option<(&[i8], &Entry)> {
        let segment = &self.segments[address.segment_ord as usize];
        let slot = segment.slots[address.doc_id as usize]? as usize;

        let dimensions = self.model.embedder.dimensions();
        let values = &segment.values[slot * dimensions..][..dimensions];
        Some((values, &segment.entries[slot]))
    }
}

impl SegmentVectors {
    fn load(model: &Model, reader: &SegmentReader) -> Result<Self, SearchError> {
        let column = reader.fast_fields().column_opt::<u64>("vector_key")?;
        let keys: Vec<(DocId, VectorKey)> = reader
            .doc_ids_alive()
            .filter_map(|doc| Some((doc, column.as_ref()?.first(doc)?)))
            .collect();

        let mut segment = Self {
            id: reader.segment_id(),
            slots: vec![None; reader.max_doc() as usize],
            entries: Vec::with_capacity(keys.len()),
            signs: Vec::with_capacity(keys.len()),
            values: Vec::with_capacity(keys.len() * model.embedder.dimensions()),
        };
        let mut file = model.file.lock();
        for (doc, key) in keys {
            if let Some(packed) = file.get(key) {
                segment.add(doc, key, &packed);
            }
        }
        Ok(segment)
    }

    fn add(&mut self, doc: DocId, key: VectorKey, packed: &Packed) {
        self.slots[doc as usize] = Some(self.entries.len() as u32);
        let length = packed.length();
        self.entries.push(Entry { key, doc, length });
        self.signs.push(packed.signs());
        self.values.extend(&packed.0);
    }
}
