//! The official CLI also takes a long flag with one dash, as in `-dry-run`. Pipelines rely on that.

use std::ffi::OsString;

/// Gives each of our long flags its second dash. Words after `--` belong to another program.
pub fn to_double_dash(
    command: &clap::Command,
    arguments: impl IntoIterator<Item = OsString>,
) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = arguments.into_iter().collect();

    for word in arguments.iter_mut().take_while(|word| **word != "--") {
        if let Some(text) = word.to_str()
            && is_long_flag_with_one_dash(command, text)
        {
            *word = format!("-{text}").into();
        }
    }

    arguments
}

fn is_long_flag_with_one_dash(command: &clap::Command, word: &str) -> bool {
    let Some(flag) = word.strip_prefix('-') else {
        return false;
    };
    let name = flag.split('=').next().unwrap_or_default();

    // clap adds these two only when it parses.
    matches!(name, "help" | "version") || has_long_flag(command, name)
}

fn has_long_flag(command: &clap::Command, name: &str) -> bool {
    let mut flags = command.get_arguments();
    let mut subcommands = command.get_subcommands();

    flags.any(|flag| flag.get_long() == Some(name))
        || subcommands.any(|subcommand| has_long_flag(subcommand, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_long_flags_get_a_second_dash() {
        for (typed, expected) in [
            ("publish -dry-run", "publish --dry-run"),
            ("status -status=deleted -y", "status --status=deleted -y"),
            ("-help -version", "--help --version"),
            ("--json -unknown", "--json -unknown"),
            ("probe -json -- tool -json", "probe --json -- tool -json"),
        ] {
            let words = to_double_dash(&crate::command(), typed.split(' ').map(OsString::from));

            assert_eq!(words.join(" ".as_ref()), expected);
        }
    }
}
