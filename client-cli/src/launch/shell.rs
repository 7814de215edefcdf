//! Reads what a shell is told to run, without expanding anything in it.

use super::{Variables, Word, command::Next};

pub const SEVERAL: Next = Next::Unknown("a shell line of several commands starts it");

/// With these, a line can start another command.
pub const OPERATORS: &[char] = &['&', '|', ';', '(', '`', '\n'];
const CMD_OPERATORS: &[char] = &['&', '|', '\n'];

const POSIX_SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "fish"];
const WINDOWS_SHELLS: &[&str] = &["cmd", "powershell", "pwsh"];

pub fn is_shell(name: &str) -> bool {
    POSIX_SHELLS.contains(&name) || WINDOWS_SHELLS.contains(&name)
}

/// `None` if `name` is no shell.
pub fn next(name: &str, arguments: &[Word], variables: &Variables) -> Option<Next> {
    if POSIX_SHELLS.contains(&name) {
        return Some(posix_line(arguments).map_or(Next::Local, line));
    }
    if !WINDOWS_SHELLS.contains(&name) {
        return None;
    }

    // These shells join their arguments, so an operator counts within any of them.
    let operators = if name == "cmd" {
        CMD_OPERATORS
    } else {
        OPERATORS
    };
    Some(match windows_line(arguments) {
        None => Next::Local,
        Some(words) if has_operator(words, operators) => SEVERAL,
        Some(words) if variables.has_operator && has_operator(words, &['%']) => SEVERAL,
        Some([text]) => line(&with_slashes(text)),
        Some(words) => Next::Command(words.to_vec()),
    })
}

pub fn has_operator(words: &[Word], operators: &[char]) -> bool {
    words.iter().any(|word| word.text.contains(operators))
}

/// On Windows a backslash is part of a path, and escapes nothing.
pub fn with_slashes(line: &Word) -> Word {
    line.with_text(line.text.replace('\\', "/"))
}

/// Of several commands, none is known to be the server.
pub fn line(line: &Word) -> Next {
    let mut commands = commands(line);
    match commands.len() {
        0 | 1 => Next::Command(commands.pop().unwrap_or_default()),
        _ => SEVERAL,
    }
}

/// The first word after the options, if `-c` is among them. `None` if the shell runs a script.
fn posix_line(mut words: &[Word]) -> Option<&Word> {
    let mut has_line = false;
    loop {
        let word = words.first()?;
        let length = match word.text.as_str() {
            "--" | "--login" | "--noprofile" | "--norc" => 1,
            text if text.starts_with('-') => {
                let letters = &text[1..];
                if !letters.chars().all(|c| "cefilouvx".contains(c)) {
                    return None;
                }
                has_line |= letters.contains('c');
                1 + letters.matches('o').count()
            }
            _ => return has_line.then_some(word),
        };
        words = words.get(length..)?;
    }
}

/// The words after `/c` or `-Command`. `None` if anything but a plain option comes before that.
fn windows_line(mut words: &[Word]) -> Option<&[Word]> {
    loop {
        let length = match words.first()?.text.to_ascii_lowercase().as_str() {
            "/c" | "/k" | "-c" | "-command" => return words.get(1..),
            "/d" | "/s" | "/q" | "-noprofile" | "-nologo" | "-noninteractive" => 1,
            "-executionpolicy" | "-windowstyle" => 2,
            _ => return None,
        };
        words = words.get(length..)?;
    }
}

/// The commands between the line's operators.
pub fn commands(line: &Word) -> Vec<Vec<Word>> {
    let mut texts = Vec::new();
    let mut start = 0;
    let mut quote = None;
    let mut previous = ' ';
    // In a comment, neither a quote nor a backslash keeps the line from ending.
    let may_have_comment = line.text.contains('#');

    for (offset, c) in line.text.char_indices() {
        let substitutes = c == '`' || (c == '(' && previous == '$');
        let ends_comment = c == '\n' && may_have_comment;
        let is_operator = match quote {
            _ if ends_comment => true,
            // `$'` starts a quote with escapes of its own, which are not followed here.
            None => substitutes || ";&|()\n".contains(c) || (c == '\'' && previous == '$'),
            Some('"') => substitutes,
            Some(_) => false,
        };

        if previous == '\\' && quote != Some('\'') && !ends_comment {
            previous = ' ';
            continue;
        }
        if is_operator {
            texts.push(&line.text[start..offset]);
            start = offset + 1;
        } else if quote == Some(c) {
            quote = None;
        } else if quote.is_none() && matches!(c, '"' | '\'') {
            quote = Some(c);
        }
        previous = c;
    }
    texts.push(&line.text[start..]);

    let commands = texts.into_iter().map(|text| words(&line.with_text(text)));
    commands.filter(|words| !words.is_empty()).collect()
}

fn words(line: &Word) -> Vec<Word> {
    let texts = shlex::split(&line.text)
        .unwrap_or_else(|| line.text.split_whitespace().map(str::to_owned).collect());
    texts.into_iter().map(|text| line.with_text(text)).collect()
}
