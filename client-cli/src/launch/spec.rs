//! A digest of the words that say what runs, where no package or URL says it all.

use std::sync::LazyLock;

use mcpdex_model::{Digest, text::regex};
use regex::Regex;

use super::program;
use crate::secrets;

/// A URL's credentials or query.
static PRIVATE_PART: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(://)(?:[^/]*@)?([^?]*)(?:\?[^#]*)?"));

#[derive(Debug, Default)]
pub struct Spec {
    /// The whole command or URL. It counts only for a server that has no identity.
    pub whole: Vec<String>,
    /// What always counts: a program or extras that are asked of a package, and helper commands.
    pub choices: Vec<String>,
}

impl Spec {
    /// It stays the same with another secret, and on another machine.
    pub fn digest(&self, has_identity: bool) -> Option<String> {
        let whole = self.whole.iter().filter(|_| !has_identity);
        let texts = whole.chain(&self.choices);

        let mut words = Vec::new();
        let mut is_secret_next = false;
        for word in texts.flat_map(|text| text.split_whitespace()) {
            if is_secret_next {
                is_secret_next = secrets::is_scheme(word);
                continue;
            }
            let is_name = word.starts_with('-') || word.ends_with(':');
            let name = word.trim_end_matches(':');
            is_secret_next = is_name && !word.contains('=') && secrets::names_a_secret(name);
            words.push(portable(word));
        }
        (!words.is_empty()).then(|| Digest::of(words.join(" ").as_bytes()).hex().to_owned())
    }
}

fn portable(word: &str) -> String {
    let word = PRIVATE_PART.replace(word, "$1$2");
    match word.split_once('=') {
        Some((name, _)) if secrets::names_a_secret(name) => name.to_owned(),
        Some((name, value)) => format!("{name}={}", portable_value(value)),
        None => portable_value(&word).to_owned(),
    }
}

fn portable_value(value: &str) -> &str {
    if program::is_absolute(value) {
        let mut parts = value.rsplit(['/', '\\']).filter(|part| !part.is_empty());
        return match (parts.next(), parts.next()) {
            (_, Some("home" | "Users")) => "~",
            (last, _) => last.unwrap_or_default(),
        };
    }

    let is_key = !value.contains(['/', '.']) && secrets::may_be_key(value);
    if is_key || secrets::within(value).is_some() {
        return "***";
    }
    value
}
