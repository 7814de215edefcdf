//! Where a new server goes in a file's text, and how it is laid out there.

use serde_json::{Map, Value, json};

use crate::document::{Content, Document, Node, Splice, Syntax};

/// `None` if the file's layout leaves no place for it.
pub fn server(
    document: &Document,
    section: &str,
    key: &str,
    server: &Value,
    inputs: &[Value],
) -> Option<Vec<Splice>> {
    let entry = json!({key: server});
    match document.syntax {
        Syntax::Json => in_json(document, section, &entry, inputs),
        Syntax::Toml => {
            let tables = toml::to_string(&json!({section: entry})).ok()?;
            let gap = if document.text.is_empty() { "" } else { "\n" };
            Some(vec![at_end(document, &format!("{gap}{tables}"))])
        }
        Syntax::Yaml => in_yaml(document, section, &entry),
    }
}

fn at_end(document: &Document, lines: &str) -> Splice {
    let text = &document.text;
    let gap = if text.is_empty() || text.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    Splice::insert(text.len(), format!("{gap}{lines}"))
}

/// The server comes first in its section, because YAML does not mark where a section ends.
fn in_yaml(document: &Document, section: &str, entry: &Value) -> Option<Vec<Splice>> {
    let Some(existing) = document.root.member(section) else {
        let lines = serde_norway::to_string(&json!({section: entry})).ok()?;
        return Some(vec![at_end(document, &lines)]);
    };

    let first = existing.value.members().first();
    let indent = first.map_or("  ", |first| document.indent_at(first.key_start));
    let lines = serde_norway::to_string(entry).ok()?;
    let lines: String = lines
        .lines()
        .map(|line| format!("\n{indent}{line}"))
        .collect();

    let start = existing.key_start;
    let heading = document.text[start..].lines().next()?;
    let mut splices = vec![Splice::insert(start + heading.len(), lines)];
    if let Some(offset) = heading.find(" {}").filter(|_| first.is_none()) {
        let range = start + offset..start + offset + " {}".len();
        let text = String::new();
        splices.push(Splice { range, text });
    }
    Some(splices)
}

fn in_json(
    document: &Document,
    section: &str,
    entry: &Value,
    inputs: &[Value],
) -> Option<Vec<Splice>> {
    let root = &document.root;
    let mut splices = Vec::new();
    let mut new_at_root = Map::new();

    match root.get("inputs") {
        _ if inputs.is_empty() => {}
        Some(list) => splices.extend(append(document, list, &json!(inputs))?),
        None => {
            new_at_root.insert("inputs".into(), json!(inputs));
        }
    }
    match root.get(section) {
        Some(servers) => splices.extend(append(document, servers, entry)?),
        None => {
            new_at_root.insert(section.into(), entry.clone());
        }
    }

    if root.span.is_empty() {
        splices.push(at_end(
            document,
            &format!("{:#}\n", Value::Object(new_at_root)),
        ));
    } else if !new_at_root.is_empty() {
        splices.extend(append(document, root, &Value::Object(new_at_root))?);
    }
    Some(splices)
}

/// Puts the members or items of `additions` at the end of a JSON object or list.
fn append(document: &Document, container: &Node, additions: &Value) -> Option<Vec<Splice>> {
    let last = match &container.content {
        Content::Object(members) => members.last().map(|member| &member.value),
        Content::List(items) => items.last(),
        Content::Scalar(_) => return None,
    };
    let text = &document.text;
    let close = container.span.end - 1;
    // After any comment that follows the last value.
    let place = text[..close].trim_end().len();

    let outer = document.indent_at(container.span.start);
    let mut lines = inner_lines(additions, outer, indent_unit(document));
    let mut splices = Vec::new();
    match last {
        Some(last) if starts_with_comma(&text[last.span.end..close]) => lines.push(','),
        Some(last) => splices.push(Splice::insert(last.span.end, ",")),
        None => {}
    }
    if !text[place..close].contains('\n') {
        lines += &format!("\n{outer}");
    }

    splices.push(Splice::insert(place, lines));
    Some(splices)
}

fn indent_unit(document: &Document) -> &str {
    let first = document.root.members().first();
    let indent = first.map(|first| document.indent_at(first.key_start));
    indent.filter(|indent| !indent.is_empty()).unwrap_or("  ")
}

/// The lines between the brackets, each after a line break.
fn inner_lines(value: &Value, outer: &str, unit: &str) -> String {
    let pretty = format!("{value:#}");

    let mut lines = String::new();
    for line in pretty.lines().filter(|line| line.starts_with(' ')) {
        let content = line.trim_start_matches(' ');
        let depth = (line.len() - content.len()) / 2;
        lines += &format!("\n{outer}{}{content}", unit.repeat(depth));
    }
    lines
}

/// `gap` holds only white space, comments, and perhaps a comma.
fn starts_with_comma(mut gap: &str) -> bool {
    loop {
        gap = gap.trim_start();
        let after_comment = match gap.get(..2) {
            Some("//") => gap.split_once('\n'),
            Some("/*") => gap[2..].split_once("*/"),
            _ => return gap.starts_with(','),
        };
        gap = after_comment.unwrap_or_default().1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(syntax: Syntax, text: &str) -> String {
        let document = Document::parse(text, syntax).unwrap();
        document.spliced(&server(&document, "s", "new", &json!({"a": 1}), &[]).unwrap())
    }

    #[test]
    fn json_keeps_its_comments_commas_indents_and_line_ends() {
        assert_eq!(
            added(
                Syntax::Json,
                "\u{FEFF}{\r\n\t\"s\": {\r\n\t\t\"old\": {} // a, b\r\n\t}\r\n}"
            ),
            "\u{FEFF}{\r\n\t\"s\": {\r\n\t\t\"old\": {}, // a, b\r\n\t\t\"new\": {\r\n\t\t\t\"a\": 1\r\n\t\t}\r\n\t}\r\n}"
        );
        assert_eq!(
            added(Syntax::Json, "{\n  \"b\": 1 /* c */,\n}\n"),
            "{\n  \"b\": 1 /* c */,\n  \"s\": {\n    \"new\": {\n      \"a\": 1\n    }\n  },\n}\n"
        );
    }

    #[test]
    fn toml_and_yaml_keep_every_line() {
        assert_eq!(
            added(Syntax::Toml, "b = 1 # c"),
            "b = 1 # c\n\n[s.new]\na = 1\n"
        );
        assert_eq!(
            added(Syntax::Yaml, "s: # c\n    old: 1\nb: 2\n"),
            "s: # c\n    new:\n      a: 1\n    old: 1\nb: 2\n"
        );
        assert_eq!(added(Syntax::Yaml, "s: {}\n"), "s:\n  new:\n    a: 1\n");
    }
}
