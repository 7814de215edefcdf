//! Hides what differs from run to run. A masked JSON text is still JSON.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The newest date that is a constant: a revision of the protocol. Later ones come from the clock.
const NEWEST_FIXED_DATE: &str = "2026-07-28";

/// Each row is a pattern and its replacement. They are applied in this order.
const RULES: &[[&str; 2]] = &[
    [r"mcpdex_[0-9a-f]{64}", "[token]"],
    [
        r"(mcpdex_session=)[0-9a-f]{64}(; Path=[^;]*; Max-Age=)\d+",
        "${1}[session]${2}[seconds]",
    ],
    [r"whsec_[A-Za-z0-9+/=]+", "[webhook secret]"],
    [r"~[0-9a-f]{20,}", "~[link secret]"],
    [r"(k=\w+; p=)[A-Za-z0-9+/=]{44,}", "${1}[public key]"],
    [r"\b[0-9a-f]{128}\b", "[signature]"],
    [r"\b[0-9a-f]{16}\b", "[epoch]"],
    [r"\b[0-9a-f]{12}\b", "[id]"],
    [r"127\.0\.0\.1(:|%3A)\d{5}", "127.0.0.1${1}[port]"],
    [
        r#""(latencyMs|expires_at|expiresAt)":( ?)\d+"#,
        r#""$1":$2"[number]""#,
    ],
    [r"\b[\d,]+ ms\b", "[number] ms"],
    [r"again in \d+ s", "again in [number] s"],
    [r"just now|\d+ (minute|hour)s? ago", "[a moment ago]"],
    [r"\?v=[0-9a-f]{10}", "?v=[stamp]"],
    // The chart of growth runs up to today.
    [
        r#"<polygon points="[^"]*""#,
        r#"<polygon points="[points]""#,
    ],
];

struct Rule {
    pattern: Regex,
    replacement: &'static str,
}

pub fn mask(text: &str) -> String {
    static COMPILED: LazyLock<Vec<Rule>> = LazyLock::new(|| {
        let compile = |&[pattern, replacement]: &[&'static str; 2]| Rule {
            pattern: Regex::new(pattern).unwrap(),
            replacement,
        };
        RULES.iter().map(compile).collect()
    });

    let mut text = mask_clock(text);
    for rule in COMPILED.iter() {
        text = rule.pattern.replace_all(&text, rule.replacement).into();
    }
    text
}

fn mask_clock(text: &str) -> String {
    static DATE_OR_TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\d{4}-\d\d-\d\d)(T\d\d:\d\d:\d\d(\.\d+)?Z)?").unwrap());

    let replace = |found: &Captures| {
        if &found[1] <= NEWEST_FIXED_DATE {
            found[0].to_owned()
        } else if found.get(2).is_some() {
            "[time]".to_owned()
        } else {
            "[date]".to_owned()
        }
    };
    DATE_OR_TIME.replace_all(text, replace).into()
}
