//! Secrets that are written into a file. Only their places are kept, never their values.

use std::sync::LazyLock;

use mcpdex_model::text::regex;
use regex::Regex;

use crate::document::{Content, Node};

const MAX_PER_SERVER: usize = 20;
const MIN_SECRET_CHARS: usize = 8;
const MAX_SECRET_BYTES: usize = 4096;

/// Tokens that their issuers mark.
static MARKED_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        "gh[pousr]_[A-Za-z0-9]{30,}",
        "(?:github_pat_|glpat-|xox[abpr]-|ctx7sk-|tvly-|pplx-|figd_|lin_api_)[A-Za-z0-9_-]{20,}",
        "(?:sbp|ntn|hf|npm|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{24,}",
        "sk-(?:ant-|proj-|or-)[A-Za-z0-9_-]{20,}",
        "sk-[a-z]{2,4}-[A-Za-z0-9]{20,}",
        "sk-[A-Za-z0-9]{32,}",
        "AKIA[A-Z0-9]{16}",
        "AIza[A-Za-z0-9_-]{35}",
        r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.",
    ];
    regex(&format!(r"(?-u:\b)(?:{})", forms.join("|")))
});

/// A name before its value: `NAME=`, `"name": "`, `Name: ` or `--name `.
static NAME_BEFORE_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?:--([A-Za-z][A-Za-z0-9_-]*) +|([A-Za-z][A-Za-z0-9_-]*)\\?["']?[:=] *)\\?["']?"#)
});

static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| regex(r"://[^/:@ ]*:([^/@ ]+)@"));

/// A token in place of the user's name, or in the path after a word that says what it is.
static URL_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"https?://(?:([^/:@ ]+)(?::[^/@ ]*)?@|[^ ?]*?/(?:token|key|api[-_]?key|secret)/([^/?# ]+))",
    )
});

/// `${NAME:-default}`.
static DEFAULT_VALUE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\$\{([A-Za-z_][A-Za-z0-9_]*):?[-=]([^}]*)\}"));

/// `${NAME}`, `$NAME`, `%NAME%`, `{env:NAME}`, `<NAME>` and their like.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\$[{(]|(?:^|[ /:=@])\$[A-Za-z_]|%[A-Z_]{3}[A-Z0-9_]*%|\{[^}]*\}|<[^>]*>|^op://")
});

const SECRET_ENDINGS: &[&str] = &[
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "pwd",
    "authorization",
    "credential",
    "credentials",
    "cookie",
];
const SECRET_LAST_WORDS: &[&str] = &["pat", "pass", "auth"];

/// These keys only name something, or are meant to be published.
const PUBLIC_KEYS: &[&str] = &[
    "public",
    "publishable",
    "anon",
    "project",
    "space",
    "cache",
    "sort",
];

/// Words of a value that the reader is meant to replace.
const PLACEHOLDER_WORDS: &[&str] = &[
    "your",
    "xxx",
    "here",
    "example",
    "placeholder",
    "changeme",
    "change_me",
    "change-me",
    "replace",
    "insert",
    "dummy",
    "redacted",
    "todo",
    "...",
    "***",
];

pub struct Secret {
    pub offset: usize,
    /// Such as `` `API_KEY` `` or `a password in a URL`.
    pub what: String,
}

/// The secrets in a server's entry.
pub fn find(entry: &Node) -> Vec<Secret> {
    let mut found = Vec::new();
    visit(entry, None, &mut found);
    found
}

/// `name` is the value's key, or the flag before it.
fn visit(node: &Node, name: Option<&str>, found: &mut Vec<Secret>) {
    match &node.content {
        Content::Object(members) => {
            // Codex lists the names of variables here.
            for member in members
                .iter()
                .filter(|member| member.key != "env_http_headers")
            {
                visit(&member.value, Some(&member.key), found);
            }
        }
        Content::List(items) => {
            let mut flag = None;
            for item in items {
                visit(item, flag, found);
                flag = item
                    .as_str()
                    .filter(|word| word.starts_with('-') && is_name(word));
            }
        }
        Content::Scalar(_) if found.len() == MAX_PER_SERVER => {}
        Content::Scalar(value) => {
            let text = value.as_str().unwrap_or_default();
            let what = name
                .and_then(|name| named(name, text))
                .or_else(|| within(text));
            let offset = node.span.start;
            found.extend(what.map(|what| Secret { offset, what }));
        }
    }
}

fn named(name: &str, value: &str) -> Option<String> {
    let is_secret = is_name(name)
        && names_a_secret(name)
        && is_literal_secret(&DEFAULT_VALUE.replace_all(value, "$2"));
    is_secret.then(|| format!("the value of `{name}`"))
}

/// Describes the first secret inside a text, such as a URL, a shell line or JSON.
pub fn within(text: &str) -> Option<String> {
    for captures in NAME_BEFORE_VALUE.captures_iter(text) {
        let name = captures.get(1).or(captures.get(2))?.as_str();
        // `${TOKEN:-default}` and `${input:key}` are references, and assign nothing.
        let whole = captures.get(0)?;
        if !names_a_secret(name) || text[..whole.start()].ends_with("${") {
            continue;
        }

        let rest = without_scheme(&text[whole.end()..]);
        let rest = &rest[..rest.floor_char_boundary(MAX_SECRET_BYTES)];
        let value = rest.split([' ', '"', '\'', '&', ';', ',', '\\']).next()?;
        if let Some(what) = named(name, value) {
            return Some(what);
        }
    }

    let mut defaults = DEFAULT_VALUE.captures_iter(text);
    if let Some(what) = defaults.find_map(|found| named(&found[1], &found[2])) {
        return Some(what);
    }

    let mut passwords = URL_PASSWORD
        .captures_iter(text)
        .filter_map(|found| found.get(1));
    if passwords.any(|password| is_real_password(password.as_str())) {
        return Some("a password in a URL".into());
    }
    let mut tokens = URL_TOKEN
        .captures_iter(text)
        .filter_map(|found| found.get(1).or(found.get(2)));
    if tokens.any(|token| may_be_key(token.as_str()) && is_real_password(token.as_str())) {
        return Some("a token in a URL".into());
    }
    has_marked_token(text).then(|| "an access token".into())
}

pub fn has_marked_token(text: &str) -> bool {
    let mut tokens = MARKED_TOKEN.find_iter(text);
    tokens.any(|token| !is_placeholder(token.as_str()))
}

pub fn has_reference(text: &str) -> bool {
    REFERENCE.is_match(text)
}

/// Whether a word, such as a part of a URL, could be a key. It errs towards yes.
pub fn may_be_key(part: &str) -> bool {
    let is_mixed = |word: &str| {
        let has_digit = word.contains(|c: char| c.is_ascii_digit());
        let capitals = word.matches(|c: char| c.is_ascii_uppercase()).count();
        word.len() >= 8 && (has_digit || capitals >= 4)
    };
    // A name seldom goes back and forth between letters and digits, or is so long without a break.
    let is_random = |word: &str| {
        let pairs = word.as_bytes().windows(2);
        let turns = pairs.filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        word.len() >= 24 || (word.len() >= 8 && turns.count() >= 3)
    };

    let mut words = part.split(['-', '_', '.']);
    has_marked_token(part)
        || words.any(|word| is_random(word) || (part.len() >= 16 && is_mixed(word)))
}

fn is_name(word: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    word.len() <= 64 && word.chars().all(is_plain) && !has_marked_token(word)
}

pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let last_word = name.rsplit(['-', '_', '.']).next().unwrap_or_default();
    let before_key = name
        .strip_suffix("key")
        .unwrap_or_default()
        .trim_end_matches(['-', '_']);

    let is_public = PUBLIC_KEYS.iter().any(|word| before_key.ends_with(word));
    let has_ending = SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
    !is_public && (has_ending || SECRET_LAST_WORDS.contains(&last_word))
}

/// Whether it is the word before the secret in an `Authorization` header.
pub fn is_scheme(word: &str) -> bool {
    matches!(
        word,
        "Bearer" | "bearer" | "Basic" | "Token" | "token" | "ApiKey"
    )
}

fn without_scheme(value: &str) -> &str {
    match value.split_once(' ') {
        Some((scheme, rest)) if is_scheme(scheme) => rest,
        _ => value,
    }
}

fn is_literal_secret(value: &str) -> bool {
    let value = without_scheme(value.trim());
    let is_path = value.starts_with(['/', '~', '.', '-'])
        || value.contains(":\\")
        || value.contains("://")
        || [".json", ".pem", ".p8"]
            .iter()
            .any(|ending| value.ends_with(ending));

    value.len() >= MIN_SECRET_CHARS && !is_path && !value.contains(' ') && is_real_password(value)
}

fn is_real_password(value: &str) -> bool {
    !has_reference(value) && !is_placeholder(value) && !is_only_words(value)
}

fn is_placeholder(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let is_in_brackets = value.starts_with('[') && value.ends_with(']');
    is_in_brackets || PLACEHOLDER_WORDS.iter().any(|word| value.contains(word))
}

/// Such as `postgres`, `api-key` or `GITHUB_TOKEN`: a default, a mode or the name of a variable.
fn is_only_words(value: &str) -> bool {
    let is_word = |word: &str| {
        let is_one_case = word.bytes().all(|byte| byte.is_ascii_lowercase())
            || word.bytes().all(|byte| byte.is_ascii_uppercase());
        is_one_case && word.len() <= 14
    };
    let is_variable = value.contains('_')
        && names_a_secret(value)
        && !value.contains(|c: char| c.is_ascii_lowercase());
    !value.is_ascii() || is_variable || value.split(['-', '_']).all(is_word)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::document::{Document, Syntax};

    const KEY: &str = "q7Zp2Lm9Vt4Rk8Wn";

    fn count(entry: &Value) -> usize {
        let document = Document::parse(&entry.to_string(), Syntax::Json).unwrap();
        let found = find(&document.root);
        assert!(found.iter().all(|secret| !secret.what.contains(KEY)));
        found.len()
    }

    #[test]
    fn a_secret_is_found_wherever_people_put_it() {
        for entry in [
            json!({"env": {"API_KEY": KEY}}),
            json!({"headers": {"Authorization": format!("Bearer {KEY}")}}),
            json!({"args": ["--api-key", KEY]}),
            json!({"args": [format!("--token={KEY}")]}),
            json!({"args": ["--header", format!("Authorization: Bearer {KEY}")]}),
            json!({"args": ["--config", json!({"apiKey": KEY}).to_string()]}),
            json!({"args": ["-c", format!("server --password {KEY} -v")]}),
            json!({"args": [format!("postgres://app:{KEY}@db.example/app")]}),
            json!({"args": [format!("ghp_{KEY}{KEY}")]}),
            json!({"url": format!("https://mcp.example/mcp?a=1&apiKey={KEY}")}),
            json!({"url": format!("https://{KEY}@mcp.example/mcp")}),
            json!({"args": [format!("git+https://{KEY}@git.example/a.git")]}),
            json!({"url": "https://mcp.example/token/a8f3k2j9d0s7/sse"}),
            json!({"url": "https://mcp.example/sk-ak-a8f3k2j9d0s7q1w5e6r4t7y8u9/sse"}),
            json!({"headers": {"Authorization": format!("Bearer ${{A:-{KEY}}}")}}),
            json!({"args": [format!("${{API_KEY:-{KEY}}}")]}),
        ] {
            assert_eq!(count(&entry), 1, "{entry}");
        }
    }

    #[test]
    fn references_placeholders_and_paths_are_no_secrets() {
        for value in [
            "${API_KEY}",
            "Bearer ${input:api-key}",
            "${API_KEY:-}",
            "${API_KEY:-your-key-123}",
            "git+https://git@git.example/a.git",
            "https://${TOKEN}@mcp.example/key/${KEY}/mcp",
            "$API_KEY2",
            "{env:API_KEY}",
            "%API_KEY%",
            "<API_KEY>",
            "your-key-123",
            "CONTEXT7_API_KEY",
            "/run/secrets/key1",
            "postgres://postgres:postgres@localhost/app",
            "",
        ] {
            assert_eq!(count(&json!({"env": {"API_KEY": value}})), 0, "{value}");
        }
        assert_eq!(count(&json!({"env": {"PUBLIC_KEY": KEY, "ID": KEY}})), 0);
    }
}
