//! The start of a list, and of a long text, in a bounded number of bytes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    json::{self, Lenient},
    text::clip,
};

/// A page shows no more of one list.
pub const MAX_EXCERPT_ITEMS: usize = 400;
/// It is more than a page shows of any one text.
pub const MAX_EXCERPT_CHARS: usize = 21_000;
const MAX_ITEM_BYTES: usize = 128 << 10;
const BYTES_PER_TOKEN: usize = 4;
/// About what a number, or the punctuation around a value, takes.
const BYTES_PER_VALUE: usize = 6;

/// What is true of a whole list, whatever part of it is at hand.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ListExtent {
    pub length: usize,
    /// Of all its items together. `None` if the list was not read.
    pub tokens: Option<usize>,
    /// The positions of the items that were cut down, each with the tokens of the whole item.
    pub abridged: BTreeMap<usize, usize>,
}

/// How much of a model's context the tool takes.
pub fn estimate_tokens(tool: &Value) -> usize {
    let schema = json::to_string(&tool["inputSchema"]);
    let bytes = tool.text("name").len() + tool.text("description").len() + schema.len();
    bytes.div_ceil(BYTES_PER_TOKEN)
}

impl ListExtent {
    pub fn of(items: &[Value]) -> Self {
        Self {
            length: items.len(),
            tokens: Some(items.iter().map(estimate_tokens).sum()),
            abridged: BTreeMap::new(),
        }
    }
}

/// The first items, for as long as `bytes_left` lasts. A huge one is cut down.
pub fn first_items(items: &[Value], bytes_left: &mut usize) -> (Vec<Value>, ListExtent) {
    let mut extent = ListExtent::of(items);
    let mut first = Vec::new();

    for (position, item) in items.iter().take(MAX_EXCERPT_ITEMS).enumerate() {
        if *bytes_left == 0 {
            break;
        }
        let mut item_bytes_left = MAX_ITEM_BYTES;
        let excerpt = abridge(item, &mut item_bytes_left);
        if excerpt != *item {
            extent.abridged.insert(position, estimate_tokens(item));
        }
        *bytes_left = bytes_left.saturating_sub(MAX_ITEM_BYTES - item_bytes_left);
        first.push(excerpt);
    }
    (first, extent)
}

/// A copy that ends where `bytes_left` does. An object's texts go before what is nested in it, so
/// that a huge schema does not cost a tool its name.
pub fn abridge(value: &Value, bytes_left: &mut usize) -> Value {
    *bytes_left = bytes_left.saturating_sub(BYTES_PER_VALUE);

    match value {
        Value::String(text) => abridge_text(text, bytes_left).into(),
        Value::Array(items) => items
            .iter()
            .map_while(|item| (*bytes_left > 0).then(|| abridge(item, bytes_left)))
            .collect(),
        Value::Object(members) => abridge_object(members, bytes_left).into(),
        other => other.clone(),
    }
}

fn abridge_text(text: &str, bytes_left: &mut usize) -> String {
    let start = clip(text, MAX_EXCERPT_CHARS).into_owned();
    *bytes_left = bytes_left.saturating_sub(start.len());
    start
}

fn abridge_object(members: &Map<String, Value>, bytes_left: &mut usize) -> Map<String, Value> {
    let mut kept: Vec<(usize, String, Value)> = Vec::new();
    for wants_text in [true, false] {
        for (position, (key, member)) in members.iter().enumerate() {
            if *bytes_left > 0 && member.is_string() == wants_text {
                kept.push((
                    position,
                    abridge_text(key, bytes_left),
                    abridge(member, bytes_left),
                ));
            }
        }
    }

    kept.sort_by_key(|(position, ..)| *position);
    kept.into_iter()
        .map(|(_, key, member)| (key, member))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_short_list_stays_as_it_is() {
        let items = [json!({"inputSchema": {"required": ["a"]}, "name": "read"})];
        let (first, extent) = first_items(&items, &mut 1000);
        assert_eq!(json::to_string(&first), json::to_string(&items));
        assert_eq!(extent, ListExtent::of(&items));
    }

    #[test]
    fn a_huge_item_is_cut_down_and_keeps_its_name() {
        let huge = json!({"inputSchema": {"enum": vec![0; 1_000_000]}, "name": "pick"});
        let (first, extent) = first_items(&vec![huge; 3], &mut 200_000);

        assert_eq!(first.len(), 2);
        assert_eq!(first[0]["name"], "pick");
        assert!(json::to_string(&first).len() < 2 * MAX_ITEM_BYTES);
        assert_eq!(extent.length, 3);
        assert!(extent.abridged[&1] > 500_000);
    }
}
