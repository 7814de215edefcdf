//! Finds every package that an entry names to a runner, wherever that stands.
//!
//! Any program may start what its arguments name. So this needs to understand none of them.

use super::{
    Package, PackageType, Variables, Word, call::Call, program, runners, shell, variables,
};

const MAX_RUNNERS: usize = 50;
const MAX_PACKAGES: usize = 200;
const MAX_DEPTH: usize = 16;
const TOO_MUCH: &str = "this entry has too many commands or packages to be checked";

pub fn packages(lines: &[Vec<Word>], variables: &Variables) -> Result<Vec<Package>, &'static str> {
    let mut scanner = Scanner {
        variables: variables.clone(),
        found: Vec::new(),
        runners: 0,
    };
    for words in lines {
        scanner.words(words, &[], 0)?;
    }
    Ok(scanner.found)
}

struct Scanner {
    variables: Variables,
    found: Vec<Package>,
    runners: usize,
}

impl Scanner {
    /// `following` comes after the word that `words` were split from, and may go on with them.
    fn words(
        &mut self,
        words: &[Word],
        following: &[Word],
        depth: usize,
    ) -> Result<(), &'static str> {
        for (index, word) in words.iter().enumerate() {
            if depth > MAX_DEPTH || self.runners > MAX_RUNNERS || self.found.len() > MAX_PACKAGES {
                return Err(TOO_MUCH);
            }
            let rest = &words[index + 1..];

            if let Some((name, value)) = variables::assignment(&word.text) {
                self.variables.set(name, value);
            }
            self.found.extend(aliased(word));
            if let Some(name) = runner_name(&word.text) {
                self.runner(&name, &[rest, following].concat());
            }

            self.inside(word, rest, depth)?;
            if word.text.contains('\\') {
                self.inside(&shell::with_slashes(word), rest, depth)?;
            }
        }
        if self.found.len() > MAX_PACKAGES {
            return Err(TOO_MUCH);
        }
        Ok(())
    }

    /// Reads one word as a shell's line.
    fn inside(&mut self, word: &Word, rest: &[Word], depth: usize) -> Result<(), &'static str> {
        let is_special = |c: char| c.is_whitespace() || "&|;()`'\"\\".contains(c);
        if !word.text.contains(is_special) {
            return Ok(());
        }

        let commands = shell::commands(word);
        for (index, words) in commands.iter().enumerate() {
            let is_last = index + 1 == commands.len();
            if words.iter().all(|part| part.text != word.text) {
                self.words(words, if is_last { rest } else { &[] }, depth + 1)?;
            }
        }
        Ok(())
    }

    fn runner(&mut self, name: &str, words: &[Word]) {
        self.runners += 1;
        let Some(call) = Call::read(name, words) else {
            return;
        };

        let is_from_elsewhere = call.fetches_nothing() || !call.indexes().is_empty();
        for mut package in call.packages() {
            package.is_name_only = is_from_elsewhere || self.variables.redirects(package.kind);
            // A repeated command is scanned in its own turn.
            if package.spec.text != "npx" {
                self.found.push(package);
            }
        }
    }
}

/// A runner may also end a word, as in `--stdio=npx`, `${RUNNER:-npx}`, `-Snpx` and `-mpipx`.
fn runner_name(word: &str) -> Option<String> {
    let end = word.trim_end_matches('}').rsplit(['=', '-']).next()?;
    let name = program::name(end);
    let is_in_longer_name = word.ends_with(&format!("-{end}")) && !end.contains(['/', '\\']);
    if runners::is_runner(&name) && !is_in_longer_name {
        return Some(name);
    }

    let attached = word.strip_prefix("-S").or(word.strip_prefix("-m"))?;
    runners::is_runner(attached).then(|| attached.to_owned())
}

/// The package in Deno's `npm:name/path`, or in npm's `alias@npm:name`.
fn aliased(word: &Word) -> Option<Package> {
    let (before, spec) = word.text.split_once("npm:")?;
    if !before.is_empty() && !before.ends_with(['@', '=']) {
        return None;
    }

    let parts = if spec.starts_with('@') { 2 } else { 1 };
    let spec: Vec<&str> = spec.split('/').take(parts).collect();
    Package::parse(PackageType::Npm, &word.with_text(spec.join("/"))).ok()
}
