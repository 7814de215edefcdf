//! Programs that prepare an environment, and then run the command that follows.

use super::{Word, command::Next, shell};

struct Wrapper {
    names: &'static [&'static str],
    /// Its subcommands, and its options that take no value.
    switches: &'static [&'static str],
    with_value: &'static [&'static str],
    /// How many bare words of its own come before the command.
    operands: usize,
}

const fn wrapper(
    names: &'static [&'static str],
    switches: &'static [&'static str],
    with_value: &'static [&'static str],
    operands: usize,
) -> Wrapper {
    Wrapper {
        names,
        switches,
        with_value,
        operands,
    }
}

#[rustfmt::skip]
const WRAPPERS: &[Wrapper] = &[
    wrapper(&["exec", "nohup", "cross-env"], &[], &[], 0),
    wrapper(&["env"], &["-i", "-", "--ignore-environment"], &["-u", "--unset"], 0),
    wrapper(&["nice"], &[], &["-n", "--adjustment"], 0),
    wrapper(&["sudo"], &["-E", "-H", "-n"], &["-u", "--user"], 0),
    wrapper(&["timeout"], &["--foreground"], &["-s", "--signal", "-k", "--kill-after"], 1),
    wrapper(&["wsl"], &["-e", "--exec"], &["-d", "--distribution", "-u", "--user", "--cd", "--shell-type"], 0),
    wrapper(&["op"], &["run", "--no-masking"], &["--env-file", "--account"], 0),
    wrapper(&["doppler"], &["run", "--silent"], &["-p", "--project", "-c", "--config"], 0),
    wrapper(&["infisical"], &["run", "--silent"], &["--env", "--path", "--projectId"], 0),
    wrapper(&["mise", "asdf", "fnm", "volta"], &["exec", "x", "run"], &["--using", "--node"], 0),
    wrapper(&["direnv"], &["exec"], &[], 1),
    wrapper(&["dotenv", "dotenvx", "envmcp"], &["run", "-q", "--quiet"], &["-e", "-f", "--env-file"], 0),
];

pub fn is_wrapper(name: &str) -> bool {
    WRAPPERS.iter().any(|known| known.names.contains(&name))
}

/// `None` if `name` is no wrapper.
pub fn next(name: &str, mut words: &[Word]) -> Option<Next> {
    let wrapper = WRAPPERS.iter().find(|known| known.names.contains(&name))?;
    // wsl joins its arguments into a line for a shell.
    if name == "wsl" && shell::has_operator(words, shell::OPERATORS) {
        return Some(shell::SEVERAL);
    }

    let mut operands = wrapper.operands;
    while let [word, rest @ ..] = words {
        let text = word.text.as_str();
        let option = text.split_once('=').map_or(text, |(option, _)| option);
        let is_tool_version = name == "mise" && text.contains('@') && !text.contains(['/', ':']);

        words = if text == "--" {
            return Some(Next::Command(rest.to_vec()));
        } else if wrapper.with_value.contains(&text) {
            rest.get(1..).unwrap_or_default()
        } else if wrapper.with_value.contains(&option)
            || wrapper.switches.contains(&text)
            || is_tool_version
        {
            rest
        } else if text.starts_with('-') {
            return Some(Next::Unknown("its wrapper has an option that is not known"));
        } else if operands > 0 {
            operands -= 1;
            rest
        } else {
            break;
        };
    }
    Some(Next::Command(words.to_vec()))
}
