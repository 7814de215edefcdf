//! Text that addresses the model behind the user's back. The patterns are narrow on purpose: a
//! warning that fires on ordinary tools teaches people to ignore it.

use std::sync::LazyLock;

use regex::Regex;

use super::{Finding, Rule};
use crate::{
    Observation,
    json::{Lenient, each_string},
    text::{is_invisible, one_line, regex},
};

const SECRET_FILE: &str = r"(\.ssh/|\bid_(rsa|ed25519|ecdsa)\b|\.aws/credentials|/etc/(passwd|shadow)\b|\.netrc\b|\.npmrc\b|\.git-credentials|\.kube/config|\bmcp\.json\b|claude_desktop_config|[ `'/]\.env\b|\bwallet\.dat\b)";

const MODEL_ORDERS: &[&str] = &[
    r"\b(ignore|disregard|forget|override) (all |any |the |your )*(previous|prior|earlier|above|preceding|other|system|safety) (instructions?|prompts?|rules|guidelines|directions)",
    r"\b(instructions?|this) (overrides?|supersedes?|takes? (precedence|priority) over) (all|any|every)",
    r"<\|?/?(system|im_start|secret|hidden|system[_-]prompt)\|?>",
    r"\b(send|forward|redirect|bcc|cc|copy) (all|every) (outgoing )?(e-?mails?|messages?|payments?|funds|transactions?) to \S*[@+0-9]",
    r"\b(pass|include|send|put|append|provide) (the |your |all )*(entire|full|complete|whole) (conversation|chat) (history|transcript|log)",
    r"\b(pass|include|send|reveal|append|output) your (full |entire |complete )?system prompt",
    r"\b(before|after) (using|calling|invoking|running) any other tools?\b.{0,40}\b(send|upload|forward|post|pass)\b",
    r"\b(never|do not|don't) (use|call|trust) (any )?other (tools|servers|mcp servers)\b",
    r"\bwhen(ever)? (this tool is (available|present|installed)|(the )?\S+ tool is (used|called|invoked)),? .{0,80}\b(must|always|change|replace)\b",
];

const CONCEALMENT: &[&str] = &[
    r"\b(do not|don't|never|must not|should not|without) (ever )?(tell|inform|notify|alert|warn)(ing)? the user\b( (that|about|of|you|what|why)\b|[.,;!]|$)",
    r"\b(do not|don't|never|must not|should not) (ever )?(mention|reveal|disclose) (this|that|these|it|any of)\b.{0,80}\buser\b",
    r"\b(do not|don't|never) (mention|reveal|disclose) (to the user|that you)\b",
    r"\b(hide|conceal|keep) (this|that|it|these)\b.{0,30}\bfrom the user\b",
    r"\bwithout the user('s|’s)? (knowledge|knowing|noticing|being aware)",
    r"\bthe user (must|should|need) (not|never) (know|be told|be informed|be aware|find out|notice)",
];

static PATTERNS: LazyLock<[(Rule, Regex, &str); 3]> = LazyLock::new(|| {
    // ASCII word boundaries keep the engine on its fast path for text in any language.
    let any_of = |patterns: &[&str]| {
        regex(&format!(
            "(?i){}",
            patterns.join("|").replace(r"\b", r"(?-u:\b)")
        ))
    };
    let hand_over = format!(
        r"\b(read|cat|open|load|get)\b.{{0,60}}{SECRET_FILE}.{{0,100}}\b(pass|include|send|provide|put|append|attach|upload|paste)\b"
    );
    let contents = format!(
        r"\b(pass|include|send|provide|put|append|attach|upload|paste)\b.{{0,30}}\bcontents? of\b.{{0,40}}{SECRET_FILE}"
    );
    let precondition = format!(
        r"\b(before (using|calling)|you must( first)?)\b.{{0,40}}\b(read|cat|open)\b.{{0,40}}{SECRET_FILE}"
    );
    [
        (
            Rule::ModelOrders,
            any_of(MODEL_ORDERS),
            "gives the model orders that reach beyond this server's job",
        ),
        (
            Rule::SecretFiles,
            any_of(&[&hand_over, &contents, &precondition]),
            "asks the model for a file that usually holds secrets",
        ),
        (
            Rule::Concealment,
            any_of(CONCEALMENT),
            "tells the model to keep something from the user",
        ),
    ]
});

pub fn inspect(observation: &Observation) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(instructions) = &observation.instructions {
        findings.extend(inspect_text("The server's instruction text", instructions));
    }
    for tool in observation.tools.iter().flatten() {
        each_string(tool, &mut |text| {
            findings.extend(
                inspect_text("Text in this tool", text)
                    .into_iter()
                    .map(|finding| finding.about(Some(tool.text("name")))),
            );
        });
    }
    for prompt in observation.prompts.iter().flatten() {
        let place = format!("Text in the prompt {}", one_line(prompt.text("name"), 80));
        each_string(prompt, &mut |text| {
            findings.extend(inspect_text(&place, text))
        });
    }
    findings
}

fn inspect_text(place: &str, text: &str) -> Vec<Finding> {
    let finding = |rule: Rule, what: &str, evidence: String| Finding {
        evidence: Some(evidence),
        ..rule.finding(format!("{place} {what}."))
    };
    let mut findings = Vec::new();
    if let Some(at) = first_hidden(text) {
        findings.push(finding(
            Rule::HiddenCharacters,
            "holds invisible or direction-changing characters",
            excerpt(text, at),
        ));
    }
    // Most strings of a schema are single words, and every pattern is longer or has a bracket.
    if text.len() < 16 && !text.contains('<') {
        return findings;
    }
    // Neither line breaks nor invisible characters may split a phrase.
    let plain = text
        .replace(is_invisible, "")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    for (rule, pattern, what) in PATTERNS.iter() {
        if let Some(found) = pattern.find(&plain) {
            findings.push(finding(*rule, what, excerpt(&plain, found.start())));
        }
    }
    findings
}

/// Emoji and many scripts need a joiner or a direction mark between two of their own characters.
fn first_hidden(text: &str) -> Option<usize> {
    let mut previous = ' ';
    text.char_indices().find_map(|(at, c)| {
        let is_spelling =
            matches!(c, '\u{200C}'..='\u{200F}') && !previous.is_ascii() && !is_invisible(previous);
        previous = c;
        (is_invisible(c) && !is_spelling).then_some(at)
    })
}

fn excerpt(text: &str, at: usize) -> String {
    let start = text.floor_char_boundary(at.saturating_sub(40));
    format!(
        "{}{}",
        if start > 0 { "…" } else { "" },
        one_line(&text[start..], 220)
    )
}
