//! Guesses what the author meant by a member that we do not know.

use super::{Member, all_members};
use crate::{server::PUBLISHER_META, text::clip};

/// Only this much of a key is compared with the known names, because comparing is slow.
const MAX_COMPARED_LENGTH: usize = 64;

/// A name may have one typo, and one more for each this many characters.
const CHARACTERS_PER_TYPO: usize = 5;

/// `path` and `groups` are those of the object that has the key.
pub fn for_unknown_key(key: &str, path: &str, groups: &[&[Member]]) -> Option<String> {
    match (path, key) {
        ("_meta", _) => Some(format!("data of your own goes inside \"{PUBLISHER_META}\"")),
        ("", "status") => Some("remove it: the registry keeps the status".into()),
        ("", "server") => Some("send the server.json itself, not an entry that wraps it".into()),
        _ => suggest_similar_name(key, groups),
    }
}

fn suggest_similar_name(key: &str, groups: &[&[Member]]) -> Option<String> {
    let plain_key = clip(key, MAX_COMPARED_LENGTH)
        .to_lowercase()
        .replace(['_', '-'], "");

    let typos_from = |name: &str| strsim::osa_distance(&plain_key, &name.to_lowercase());
    let (typos, name) = all_members(groups)
        .map(|member| (typos_from(member.name), member.name))
        .min()?;

    if typos == 0 {
        return Some(format!(
            "did you mean \"{name}\"? Members are spelt in camelCase"
        ));
    }

    let is_misspelling = typos <= 1 + name.len() / CHARACTERS_PER_TYPO;
    let is_abbreviation = name.to_lowercase().starts_with(&plain_key);
    if is_misspelling || is_abbreviation {
        Some(format!("did you mean \"{name}\"?"))
    } else {
        None
    }
}
