//! Splits a shell's command line, without expanding anything in it.

use super::Word;

/// The commands between the line's operators.
pub fn commands(line: &Word) -> Vec<Vec<Word>> {
    let mut texts = Vec::new();
    let mut start = 0;
    let mut quote = None;
    let mut previous = ' ';

    for (offset, c) in line.text.char_indices() {
        let substitutes = c == '`' || (c == '(' && previous == '$');
        let is_operator = match quote {
            None => substitutes || ";&|()\n".contains(c),
            Some('"') => substitutes,
            Some(_) => false,
        };

        if previous == '\\' && quote != Some('\'') {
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

pub fn words(line: &Word) -> Vec<Word> {
    let texts = shlex::split(&line.text)
        .unwrap_or_else(|| line.text.split_whitespace().map(str::to_owned).collect());
    texts.into_iter().map(|text| line.with_text(text)).collect()
}
