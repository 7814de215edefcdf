//! Lays bodies out in short lines, so that a change shows as a small difference.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// A JSON value that is no longer than this stays on one line.
const LINE_LENGTH: usize = 140;

pub fn body(media_type: &str, text: &str) -> String {
    if media_type.starts_with("text/html") {
        page(text)
    } else if media_type.contains("xml") {
        markup(text)
    } else {
        text.lines().map(json).collect::<Vec<_>>().join("\n")
    }
}

/// Keeps the order of members. Text that would not survive parsing and printing is left as it is.
fn json(text: &str) -> String {
    let Ok(value) = serde_json::from_str::<Value>(text) else {
        return text.to_owned();
    };
    let printed = value.to_string();
    if printed == text {
        indented(&value, "")
    } else {
        text.to_owned()
    }
}

fn indented(value: &Value, margin: &str) -> String {
    let compact = value.to_string();
    if compact.len() <= LINE_LENGTH {
        return compact;
    }

    let inner = format!("{margin}  ");
    match value {
        Value::Array(items) => {
            let line = |item| format!("{inner}{}", indented(item, &inner));
            let lines: Vec<_> = items.iter().map(line).collect();
            format!("[\n{}\n{margin}]", lines.join(",\n"))
        }
        Value::Object(members) => {
            let line = |(key, member)| format!("{inner}{key:?}: {}", indented(member, &inner));
            let lines: Vec<_> = members.iter().map(line).collect();
            format!("{{\n{}\n{margin}}}", lines.join(",\n"))
        }
        _ => compact,
    }
}

/// The title and the main content.
fn page(html: &str) -> String {
    static PARTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)(<title>.*?</title>).*?(<main.*</main>)").unwrap());
    // The bars of the availability strip move at midnight.
    static BARS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)(<rect class=.*?</rect>\s*)+").unwrap());

    let Some(parts) = PARTS.captures(html) else {
        return markup(html);
    };
    let content = BARS.replace_all(&parts[2], "[bars]");
    format!("{}\n{}", &parts[1], markup(&content))
}

/// One block a line, however the template is indented. The text of a `<pre>` is kept exactly.
pub fn markup(text: &str) -> String {
    static PREFORMATTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)<pre\b.*?</pre>").unwrap());

    let mut parts = Vec::new();
    let mut position = 0;
    for found in PREFORMATTED.find_iter(text) {
        parts.push(reflow(&text[position..found.start()]));
        parts.push(found.as_str().to_owned());
        position = found.end();
    }
    parts.push(reflow(&text[position..]));
    parts.join("\n")
}

fn reflow(text: &str) -> String {
    const BLOCKS: &str = "main|section|article|aside|nav|header|footer|div|form|details|summary|\
        p|h[1-6]|ul|ol|li|dl|dt|dd|table|thead|tbody|tr|meta|link|svg|g|feed|entry|url|urlset";
    static SPACE_AT_BLOCK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r" ?(</?({BLOCKS})\b[^>]*>) ?")).unwrap());
    static BLOCK_START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"<({BLOCKS})\b")).unwrap());

    let one_line = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    let tight = SPACE_AT_BLOCK.replace_all(&one_line, "$1");
    BLOCK_START.replace_all(&tight, "\n$0").trim().to_owned()
}
