//! A change for a receiver that takes only small bodies.

use std::mem;

use mcpdex_model::{change::Change, text::clip};

const MAX_TEXT_CHARS: usize = 200;

/// It has no lists, only their lengths, and no long text.
pub fn shortened(change: &Change) -> Change {
    let mut change = change.clone();
    let detail = &mut change.detail;

    count_as_omitted(&mut detail.differences, &mut detail.omitted);
    count_as_omitted(&mut detail.findings, &mut detail.omitted_findings);
    detail.advisories.clear();

    let texts = [&mut detail.message, &mut detail.reason, &mut detail.subject];
    for text in texts.into_iter().flatten() {
        *text = clip(text, MAX_TEXT_CHARS).into_owned();
    }
    change
}

fn count_as_omitted<T>(items: &mut Vec<T>, omitted: &mut Option<usize>) {
    let count = mem::take(items).len();
    if count > 0 {
        *omitted.get_or_insert(0) += count;
    }
}
