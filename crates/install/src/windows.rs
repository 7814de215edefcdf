//! What differs on Windows: PowerShell's quoting, and programs that are batch files.
//!
//! `npx`, and most clients that npm installs, are batch files there. `cmd.exe` reads their
//! arguments a second time, and no quoting is safe in both shells. So a command with a character
//! that is special to `cmd.exe` is not offered.

use std::sync::LazyLock;

use mcpdex_model::{string_enum, text::regex};
use regex::Regex;

use crate::{
    launch::{Launch, LocalLaunch},
    text::Text,
};

pub const CMD: &str = "cmd";
pub const NO_COMMAND_NOTE: &str = "There is no command, because Windows would change some of its \
    characters on the way to the program.";
const UNSAFE_IN_CMD: &str = "On Windows this client starts the package through cmd.exe, which would \
    read part of its arguments as commands or variables.";

const BATCH_RUNNERS: &[&str] = &["npx", "dnx"];
/// These are `.exe` files, which get their arguments without `cmd.exe`.
const EXECUTABLES: &[&str] = &["uvx", "pipx", "docker", "podman", "goose"];
const SPECIAL_IN_CMD: [char; 7] = ['&', '|', '<', '>', '^', '%', '"'];
/// PowerShell ends a quoted string at any of these.
const SINGLE_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201A}', '\u{201B}'];

/// A word or a flag that PowerShell passes on as it is. It would drop a bare `--`, split `-a.b`,
/// read `@a` as a variable and rewrite a number.
static BARE_WORD: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^([A-Za-z/][A-Za-z0-9_./:@=+-]*|--?[A-Za-z][A-Za-z0-9-]*)$"));
static VARIABLE_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z0-9_]+$"));

string_enum! {
    /// The user's system. `posix` is macOS and Linux. Commands for `windows` are for PowerShell.
    Os {
        Posix = "posix",
        Windows = "windows",
    }
}

impl Os {
    /// A POSIX command line as this system's shell needs it, or `None` if it cannot carry it.
    /// `launch` tells the placeholders, which the user replaces, from a `<` in the entry's text.
    pub(crate) fn command(self, posix: String, launch: Option<&Launch>) -> Option<String> {
        match self {
            Self::Posix => Some(posix),
            Self::Windows => powershell(&shlex::split(&posix)?, launch),
        }
    }
}

/// The launch behind `cmd /c`, or `None` if it starts no batch file.
pub fn through_cmd(launch: &Launch) -> Result<Option<Launch>, &'static str> {
    let Launch::Local(local) = launch else {
        return Ok(None);
    };
    if !BATCH_RUNNERS.contains(&local.program.as_str()) {
        return Ok(None);
    }
    if local.args.iter().any(is_special_in_cmd) {
        return Err(UNSAFE_IN_CMD);
    }

    let mut args = vec![Text::new("/c"), Text::new(&local.program)];
    args.extend_from_slice(&local.args);
    Ok(Some(Launch::Local(LocalLaunch {
        program: CMD.to_owned(),
        args,
        env: local.env.clone(),
    })))
}

fn is_special_in_cmd(text: &Text) -> bool {
    text.render(|_| String::new()).contains(SPECIAL_IN_CMD)
}

fn powershell(mut words: &[String], launch: Option<&Launch>) -> Option<String> {
    let mut line = String::new();

    // PowerShell has no `env NAME=value program`.
    let sets_variables = words.first()? == "env" && words.get(1).is_some_and(|w| w.contains('='));
    if sets_variables {
        words = &words[1..];
        while let Some((name, value)) = words.first()?.split_once('=') {
            if !VARIABLE_NAME.is_match(name) {
                return None;
            }
            line += &format!("$env:{name} = {}; ", quoted(value));
            words = &words[1..];
        }
    }

    if !arrives_unchanged(words, launch) {
        return None;
    }
    // Without `&`, a quoted program is only a string.
    if !BARE_WORD.is_match(words.first()?) {
        line += "& ";
    }

    let words: Vec<String> = words.iter().map(|word| bare_or_quoted(word)).collect();
    Some(line + &words.join(" "))
}

/// Whether the program, which is the first word, gets the other words as they are written.
fn arrives_unchanged(words: &[String], launch: Option<&Launch>) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| regex("<[A-Z0-9_]+>"));

    // Windows PowerShell drops an empty word, and does not escape a quote or a final backslash.
    let is_mangled = |word: &String| {
        word.is_empty() || word.contains('"') || (word.contains(' ') && word.ends_with('\\'))
    };
    if words.iter().any(is_mangled) {
        return false;
    }
    if words
        .first()
        .is_some_and(|program| EXECUTABLES.contains(&program.as_str()))
    {
        return true;
    }

    let is_special = |word: &String| PLACEHOLDER.replace_all(word, "").contains(SPECIAL_IN_CMD);
    let has_special_text =
        launch.is_some_and(|launch| launch.texts().into_iter().any(is_special_in_cmd));
    !words.iter().any(is_special) && !has_special_text
}

fn bare_or_quoted(word: &str) -> String {
    if BARE_WORD.is_match(word) {
        word.to_owned()
    } else {
        quoted(word)
    }
}

fn quoted(word: &str) -> String {
    let mut quoted = String::from('\'');
    for c in word.chars() {
        if SINGLE_QUOTES.contains(&c) {
            quoted.push(c);
        }
        quoted.push(c);
    }
    quoted + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_quoted_for_powershell() {
        for (posix, expected) in [
            ("npx -y pkg@1.0.0 --port 80", "npx -y pkg@1.0.0 --port '80'"),
            ("npx @a/b -- -a.b a,b", "npx '@a/b' '--' '-a.b' 'a,b'"),
            ("npx '<KEY>' 'K=${KEY}'", "npx '<KEY>' 'K=${KEY}'"),
            ("npx \"it's\" 'a’;b'", "npx 'it''s' 'a’’;b'"),
            ("uvx pkg 'a&b'", "uvx pkg 'a&b'"),
            ("7zip a", "& '7zip' a"),
            (
                "env 'A=1=2' 'B=' uvx pkg",
                "$env:A = '1=2'; $env:B = ''; uvx pkg",
            ),
        ] {
            let command = Os::Windows.command(posix.to_owned(), None);
            assert_eq!(command.as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_command_that_windows_would_change_is_not_offered() {
        for posix in [
            "claude 'https://w.example/?a&calc'",
            "claude https://w.example/%SECRET%",
            "npx 'a>b'",
            "uvx '{\"a\":1}'",
            "uvx ''",
            "env 'A;calc=1' uvx",
        ] {
            assert_eq!(Os::Windows.command(posix.to_owned(), None), None, "{posix}");
        }
    }
}
