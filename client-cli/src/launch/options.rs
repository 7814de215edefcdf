//! Sorts the options that a runner is given.

use super::{PackageType, Word, runners::Runner};
use crate::secrets;

#[derive(Default)]
pub struct Options {
    /// A switch has an empty value.
    pub known: Vec<(String, Word)>,
    pub has_unknown: bool,
    /// The words after unknown options. Each is the option's value, or else the package.
    pub doubtful: Vec<Word>,
    /// A `--` has ended them.
    pub is_closed: bool,
}

/// A word that starts with a dash.
enum Form<'a> {
    Switch,
    /// The value is `None` if it is the next word.
    WithValue(String, Option<&'a str>),
    Unknown,
}

impl Options {
    /// Takes the options at the start of `words`, and gives the rest. No option takes `subcommand`
    /// for its value unless it is known to have one.
    pub fn read<'a>(
        &mut self,
        runner: &Runner,
        mut words: &'a [Word],
        subcommand: Option<&str>,
    ) -> &'a [Word] {
        while let [word, rest @ ..] = words
            && word.text.starts_with('-')
        {
            words = rest;
            if word.text == "--" {
                self.is_closed = true;
                break;
            }

            // npm takes these for a switch's value, and the others for a package.
            let is_boolean = |next: &Word| matches!(next.text.as_str(), "true" | "false");
            match form(runner, &word.text) {
                Form::WithValue(name, Some(value)) => {
                    self.known.push((name, word.with_text(value)))
                }
                Form::WithValue(name, None) => {
                    self.known
                        .extend(rest.first().map(|value| (name, value.clone())));
                    words = rest.get(1..).unwrap_or_default();
                }
                Form::Switch if !rest.first().is_some_and(is_boolean) => {
                    self.known.push((word.text.clone(), word.with_text("")));
                }
                Form::Switch | Form::Unknown => {
                    self.has_unknown = true;
                    if let [next, after @ ..] = rest
                        && !word.text.contains('=')
                        && !next.text.starts_with('-')
                        && subcommand != Some(next.text.as_str())
                    {
                        words = after;
                        if !secrets::names_a_secret(&word.text) {
                            self.doubtful.push(next.clone());
                        }
                    }
                }
            }
        }
        words
    }

    pub fn values(&self, names: &[&str]) -> Vec<&Word> {
        let known = self.known.iter();
        let named = known.filter(|(name, _)| names.contains(&name.as_str()));
        named.map(|(_, value)| value).collect()
    }
}

fn form<'a>(runner: &Runner, text: &'a str) -> Form<'a> {
    let (name, value) = match text.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (text, None),
    };
    if runner.takes_value(name) {
        return Form::WithValue(name.to_owned(), value);
    }
    if runner.switches.contains(&name) {
        return Form::Switch;
    }
    if text.starts_with("--") {
        return Form::Unknown;
    }

    // Short options may be joined, as in `-it`. The last may have its value, as in `-p80:80`.
    for (offset, letter) in text.char_indices().skip(1) {
        let name = format!("-{letter}");
        if runner.takes_value(&name) && runner.kind != PackageType::Npm {
            let value = text[offset + letter.len_utf8()..].trim_start_matches('=');
            return Form::WithValue(name, Some(value).filter(|value| !value.is_empty()));
        }
        if !runner.switches.contains(&name.as_str()) {
            return Form::Unknown;
        }
    }
    Form::Switch
}
