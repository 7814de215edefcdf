//! The words in which two texts differ.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    Kept,
    Removed,
    Added,
}

/// The two texts as runs of kept, removed and added words.
pub fn words(before: &str, after: &str) -> Vec<(Edit, String)> {
    let diff = TextDiff::configure()
        .timeout(Duration::from_millis(20))
        .diff_unicode_words(before, after);
    let mut runs: Vec<(Edit, String)> = Vec::new();
    for change in diff.iter_all_changes() {
        let edit = match change.tag() {
            ChangeTag::Equal => Edit::Kept,
            ChangeTag::Delete => Edit::Removed,
            ChangeTag::Insert => Edit::Added,
        };
        match runs.last_mut() {
            Some((last, run)) if *last == edit => run.push_str(change.value()),
            _ => runs.push((edit, change.value().to_owned())),
        }
    }
    runs
}
