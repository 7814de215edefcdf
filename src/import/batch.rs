//! The entries of a file that are stored together.

use mcpdex_model::Entry;

/// Other writers have to wait while a batch is stored, so it cannot be very large.
const MAX_ITEMS: usize = 1000;
/// Parsed JSON takes about ten times the memory of its text.
const MAX_BYTES: usize = 4 << 20;

pub struct SizedEntry {
    pub entry: Entry,
    /// About how long its text is, with that of its observations.
    pub bytes: usize,
}

#[derive(Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    /// Each names its place in the file.
    pub errors: Vec<String>,
    bytes: usize,
}

impl Batch {
    pub fn add(&mut self, item: Result<SizedEntry, String>) {
        match item {
            Ok(SizedEntry { entry, bytes }) => {
                self.entries.push(entry);
                self.bytes += bytes;
            }
            Err(error) => self.errors.push(error),
        }
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() + self.errors.len() >= MAX_ITEMS || self.bytes >= MAX_BYTES
    }
}
