//! Checking results, and waiting for them.

use std::time::{Duration, Instant};

use mcpdex_model::text::clip;
use serde_json::Value;

/// It is generous, because it only keeps a failing test from hanging.
const WAIT_LIMIT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(60);
/// How much of a text a failed assertion shows.
const SHOWN_CHARS: usize = 1500;

/// Waits until `look` finds something that appears in the background, and returns it.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + WAIT_LIMIT;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Waits until the condition is true.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()));
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(
        text.contains(part),
        "expected {part:?} in:\n{}",
        clip(text, SHOWN_CHARS)
    );
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(
        !text.contains(part),
        "did not expect {part:?} in:\n{}",
        clip(text, SHOWN_CHARS)
    );
}

/// The value at a JSON pointer in each item of a list, as text. A missing value is `null`.
pub fn each(list: &Value, pointer: &str) -> Vec<String> {
    let Some(items) = list.as_array() else {
        return Vec::new();
    };
    let text_at_pointer = |item: &Value| match item.pointer(pointer).unwrap_or(&Value::Null) {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    items.iter().map(text_at_pointer).collect()
}
