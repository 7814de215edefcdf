//! The whole results of the last comparisons. Anyone can load a review again and again, and must not
//! keep other reviews waiting by that.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use mcpdex_model::{Digest, diff::Difference, json};

const MAX_RESULTS: usize = 64;
/// As JSON. The newest result is kept even if it is larger, because it cost the most.
const MAX_BYTES: usize = 16 << 20;

/// Every difference between two lists.
pub(crate) type Compared = Arc<[Difference]>;

/// A key stands for the content of both lists, so no result is ever stale.
#[derive(Default)]
pub(crate) struct RecentComparisons {
    /// The one that was used last comes last.
    results: Mutex<VecDeque<Kept>>,
}

struct Kept {
    key: Digest,
    differences: Compared,
    bytes: usize,
}

impl RecentComparisons {
    pub fn get(&self, key: &Digest) -> Option<Compared> {
        let mut results = self.lock();
        let position = results.iter().position(|kept| kept.key == *key)?;
        let kept = results.remove(position)?;

        let differences = kept.differences.clone();
        results.push_back(kept);
        Some(differences)
    }

    pub fn keep(&self, key: Digest, differences: Compared) {
        let sizes = differences.iter().map(|one| json::to_string(one).len());
        let bytes = sizes.sum();
        self.keep_sized(Kept {
            key,
            differences,
            bytes,
        });
    }

    fn keep_sized(&self, new: Kept) {
        let mut results = self.lock();
        let mut bytes = new.bytes + results.iter().map(|kept| kept.bytes).sum::<usize>();
        while (bytes > MAX_BYTES || results.len() >= MAX_RESULTS)
            && let Some(oldest) = results.pop_front()
        {
            bytes -= oldest.bytes;
        }
        results.push_back(new);
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Kept>> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_that_was_used_longest_ago_makes_room() {
        let recent = RecentComparisons::default();
        let keep = |name: &str, bytes: usize| {
            recent.keep_sized(Kept {
                key: Digest::of(name.as_bytes()),
                differences: Vec::new().into(),
                bytes,
            });
        };
        let has = |name: &str| recent.get(&Digest::of(name.as_bytes())).is_some();

        keep("a", MAX_BYTES / 2);
        keep("b", MAX_BYTES / 2);
        assert!(has("a"));
        keep("c", 1);
        assert_eq!(["a", "b", "c"].map(has), [true, false, true]);

        keep("huge", MAX_BYTES + 1);
        assert_eq!(["a", "c", "huge"].map(has), [false, false, true]);

        for number in 0..=MAX_RESULTS {
            keep(&number.to_string(), 0);
        }
        assert_eq!(["huge", "0", "1"].map(has), [false, false, true]);
    }
}
