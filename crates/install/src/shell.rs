//! Command lines for a POSIX shell.

/// Joins `words` into a command line, quoted so that a POSIX shell reads each as one word.
///
/// NUL cannot be quoted, so it is dropped. Other control characters are kept: refuse them first.
pub fn shell<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let words: Vec<String> = words
        .into_iter()
        .map(|word| word.as_ref().replace('\0', ""))
        .collect();

    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// A command line that is built word by word.
pub struct ShellCommand {
    words: Vec<String>,
}

impl ShellCommand {
    pub fn new(first_words: &[&str]) -> Self {
        Self { words: Vec::new() }.args(first_words)
    }

    pub fn arg(mut self, word: impl ToString) -> Self {
        self.words.push(word.to_string());
        self
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl ToString>) -> Self {
        self.words
            .extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    pub fn quoted(self) -> String {
        shell(self.words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_quoted_when_a_shell_would_read_it_otherwise() {
        for (word, expected) in [
            ("plain-1.0", "plain-1.0"),
            ("", "''"),
            ("two words", "'two words'"),
            ("<KEY>", "'<KEY>'"),
            ("${KEY}", "'${KEY}'"),
            ("a;b|c&d", "'a;b|c&d'"),
            ("`id`", "'`id`'"),
            ("*", "'*'"),
            ("it's", "\"it's\""),
            ("a\0b", "ab"),
        ] {
            assert_eq!(shell([word]), expected, "{word:?}");
        }
    }
}
