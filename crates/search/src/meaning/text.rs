//! The text that the model reads for a server or a query.

use mcpdex_model::{Server, name, text::clip};

use crate::analysis::camel_case_parts;

/// These limits leave room for tools among the few dozen tokens that the model reads.
const MAX_TITLE_CHARS: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 300;
const MAX_TOOLS: usize = 16;
const MAX_CHARS: usize = 450;

/// Such as `Harbour: Tides and ferries. list routes; book trip`.
///
/// The tools' descriptions are left out. They take many times longer and rank no better.
pub fn of_server(server: &Server, tools: &[&str]) -> String {
    let mut title = without_boilerplate(&spaced(&clip(server.display_title(), MAX_TITLE_CHARS)));
    if title.is_empty() {
        // Many vendors name their server just `mcp`.
        let last_label = name::namespace(&server.name).rsplit('.').next();
        title = spaced(last_label.unwrap_or_default());
    }
    let description = without_boilerplate(&clip(&server.description, MAX_DESCRIPTION_CHARS));
    let tool_names: Vec<String> = tools
        .iter()
        .take(MAX_TOOLS)
        .map(|tool| spaced(&clip(tool, MAX_TITLE_CHARS)))
        .collect();

    let text = format!("{title}: {description} {}", tool_names.join("; "));
    clip(text.trim_end(), MAX_CHARS).into_owned()
}

/// Drops "MCP", "MCP server" and "official", which would make unrelated servers seem alike.
pub fn without_boilerplate(text: &str) -> String {
    let is = |word: &str, expected: &str| {
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
        bare.eq_ignore_ascii_case(expected)
    };

    let mut kept = Vec::new();
    let mut words = text.split_whitespace().peekable();
    while let Some(word) = words.next() {
        if is(word, "mcp") {
            words.next_if(|next| is(next, "server") || is(next, "servers"));
        } else if !is(word, "official") {
            kept.push(word);
        }
    }
    kept.join(" ")
}

/// `listFerry_routes` becomes `list Ferry routes`.
fn spaced(identifier: &str) -> String {
    let letters: Vec<char> = identifier.chars().collect();
    let parts: Vec<String> = letters
        .split(|c| !c.is_alphanumeric())
        .filter(|run| !run.is_empty())
        .flat_map(camel_case_parts)
        .map(String::from_iter)
        .collect();
    parts.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_become_words() {
        assert_eq!(spaced("listFerry_routes.v2"), "list Ferry routes v2");
    }

    #[test]
    fn only_the_boilerplate_is_dropped() {
        for (text, expected) in [
            ("An MCP server for SQL Server", "An for SQL Server"),
            ("Official Tides (MCP)", "Tides"),
            ("mcp servers", ""),
        ] {
            assert_eq!(without_boilerplate(text), expected);
        }
    }
}
