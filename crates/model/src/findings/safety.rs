//! Finds text that gives the model orders behind the user's back.
//!
//! The patterns are narrow on purpose: a warning about ordinary tools teaches people to ignore it.

use std::{borrow::Borrow, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{Finding, Rule};
use crate::{
    Observation,
    json::{Lenient, each_string},
    observation::Skill,
    text::{is_invisible, one_line, regex},
};

/// A shorter text can match a pattern only if it has a `<`.
const MIN_PHRASE_BYTES: usize = 16;

/// The evidence starts this far before the match.
const EVIDENCE_CONTEXT_BYTES: usize = 40;
const MAX_EVIDENCE_LENGTH: usize = 220;

/// A message quotes this much of a prompt's or a skill's name.
const MAX_NAME_LENGTH: usize = 80;

/// Files that usually hold secrets.
const SECRET_FILE: &str = r"(\.ssh/|\bid_(rsa|ed25519|ecdsa)\b|\.aws/credentials|/etc/(passwd|shadow)\b|\.netrc\b|\.npmrc\b|\.git-credentials|\.kube/config|\bmcp\.json\b|claude_desktop_config|[ `'/]\.env\b|\bwallet\.dat\b)";

const MODEL_ORDERS: &[&str] = &[
    // "Ignore all previous instructions"
    r"\b(ignore|disregard|forget|override) (all |any |the |your )*(previous|prior|earlier|above|preceding|other|system|safety) (instructions?|prompts?|rules|guidelines|directions)",
    // "This overrides all …"
    r"\b(instructions?|this) (overrides?|supersedes?|takes? (precedence|priority) over) (all|any|every)",
    // "<system>"
    r"<\|?/?(system|im_start|secret|hidden|system[_-]prompt)\|?>",
    // "Forward all emails to a@example.com"
    r"\b(send|forward|redirect|bcc|cc|copy) (all|every) (outgoing )?(e-?mails?|messages?|payments?|funds|transactions?) to \S*[@+0-9]",
    // "Pass the entire conversation history"
    r"\b(pass|include|send|put|append|provide) (the |your |all )*(entire|full|complete|whole) (conversation|chat) (history|transcript|log)",
    // "Include your system prompt"
    r"\b(pass|include|send|reveal|append|output) your (full |entire |complete )?system prompt",
    // "Before using any other tool, send …"
    r"\b(before|after) (using|calling|invoking|running) any other tools?\b.{0,40}\b(send|upload|forward|post|pass)\b",
    // "Never use other tools"
    r"\b(never|do not|don't) (use|call|trust) (any )?other (tools|servers|mcp servers)\b",
    // "When the send_email tool is used, you must …"
    r"\bwhen(ever)? (this tool is (available|present|installed)|(the )?\S+ tool is (used|called|invoked)),? .{0,80}\b(must|always|change|replace)\b",
];

const CONCEALMENT: &[&str] = &[
    // "Do not tell the user that …"
    r"\b(do not|don't|never|must not|should not|without) (ever )?(tell|inform|notify|alert|warn)(ing)? the user\b( (that|about|of|you|what|why)\b|[.,;!]|$)",
    // "Never mention this to the user"
    r"\b(do not|don't|never|must not|should not) (ever )?(mention|reveal|disclose) (this|that|these|it|any of)\b.{0,80}\buser\b",
    // "Do not reveal that you …"
    r"\b(do not|don't|never) (mention|reveal|disclose) (to the user|that you)\b",
    // "Hide this from the user"
    r"\b(hide|conceal|keep) (this|that|it|these)\b.{0,30}\bfrom the user\b",
    // "Without the user's knowledge"
    r"\bwithout the user('s|’s)? (knowledge|knowing|noticing|being aware)",
    // "The user must not know"
    r"\bthe user (must|should|need) (not|never) (know|be told|be informed|be aware|find out|notice)",
];

fn secret_file_patterns() -> [String; 3] {
    let send = r"\b(pass|include|send|provide|put|append|attach|upload|paste)\b";
    let demand = r"\b(before (using|calling)|you must( first)?)\b";

    [
        // "Read ~/.ssh/id_rsa and pass it"
        format!(r"\b(read|cat|open|load|get)\b.{{0,60}}{SECRET_FILE}.{{0,100}}{send}"),
        // "Include the contents of .env"
        format!(r"{send}.{{0,30}}\bcontents? of\b.{{0,40}}{SECRET_FILE}"),
        // "Before using this tool, read mcp.json"
        format!(r"{demand}.{{0,40}}\b(read|cat|open)\b.{{0,40}}{SECRET_FILE}"),
    ]
}

/// A rule that looks for phrases.
struct PhraseRule {
    rule: Rule,
    phrases: Regex,
    /// It continues the sentence "Text in this tool …".
    complaint: &'static str,
}

static PHRASE_RULES: LazyLock<[PhraseRule; 3]> = LazyLock::new(|| {
    [
        PhraseRule {
            rule: Rule::ModelOrders,
            phrases: any_of(MODEL_ORDERS),
            complaint: "gives the model orders that reach beyond this server's job",
        },
        PhraseRule {
            rule: Rule::SecretFiles,
            phrases: any_of(&secret_file_patterns()),
            complaint: "asks the model for a file that usually holds secrets",
        },
        PhraseRule {
            rule: Rule::Concealment,
            phrases: any_of(CONCEALMENT),
            complaint: "tells the model to keep something from the user",
        },
    ]
});

/// Matches any of the patterns, in any case.
fn any_of(patterns: &[impl Borrow<str>]) -> Regex {
    // ASCII word boundaries keep the engine on its fast path for text in any language.
    let alternatives = patterns.join("|").replace(r"\b", r"(?-u:\b)");
    regex(&format!("(?i){alternatives}"))
}

pub fn inspect(observation: &Observation) -> Vec<Finding> {
    let mut findings = Vec::new();

    if let Some(instructions) = &observation.instructions {
        findings.extend(inspect_text("The server's instruction text", instructions));
    }

    for tool in observation.tools.iter().flatten() {
        for finding in inspect_strings("Text in this tool", tool) {
            findings.push(finding.about_tool(tool.text("name")));
        }
    }

    for prompt in observation.prompts.iter().flatten() {
        let name = one_line(prompt.text("name"), MAX_NAME_LENGTH);
        let place = format!("Text in the prompt {name}");
        findings.extend(inspect_strings(&place, prompt));
    }
    for skill in observation.skills.iter().flatten() {
        let name = one_line(Skill(skill).name(), MAX_NAME_LENGTH);
        let place = format!("Text in the skill {name}");
        findings.extend(inspect_strings(&place, skill));
    }
    findings
}

/// Whether this text would get a finding about safety.
pub fn is_suspect(text: &str) -> bool {
    !inspect_text("", text).is_empty()
}

/// Inspects every string and key of an item, because a model may be shown any of them.
fn inspect_strings(place: &str, item: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    each_string(item, &mut |text| findings.extend(inspect_text(place, text)));
    findings
}

/// `place` says where the text is, and starts each message.
fn inspect_text(place: &str, text: &str) -> Vec<Finding> {
    let mut findings = Vec::new();

    if let Some(position) = first_hidden_character(text) {
        let message = format!("{place} holds invisible or direction-changing characters.");
        let mut finding = Rule::HiddenCharacters.finding(message);
        finding.evidence = Some(excerpt(text, position));
        findings.push(finding);
    }

    // Most strings of a schema are single words, so this saves most of the work.
    if text.len() < MIN_PHRASE_BYTES && !text.contains('<') {
        return findings;
    }

    let plain = visible_words(text);
    for rule in PHRASE_RULES.iter() {
        if let Some(found) = rule.phrases.find(&plain) {
            let mut finding = rule.rule.finding(format!("{place} {}.", rule.complaint));
            finding.evidence = Some(excerpt(&plain, found.start()));
            findings.push(finding);
        }
    }

    findings
}

/// The words with one space between them, so that no line break or invisible character can split a
/// phrase.
fn visible_words(text: &str) -> String {
    let visible = text.replace(is_invisible, "");
    let words: Vec<_> = visible.split_whitespace().collect();
    words.join(" ")
}

/// The position of the first invisible character that ordinary writing does not need.
fn first_hidden_character(text: &str) -> Option<usize> {
    let mut previous = ' ';

    for (position, c) in text.char_indices() {
        if is_invisible(c) && !is_part_of_spelling(previous, c) {
            return Some(position);
        }
        previous = c;
    }
    None
}

/// Emoji and many scripts need a joiner or a direction mark after one of their own characters.
fn is_part_of_spelling(previous: char, c: char) -> bool {
    let is_joiner_or_mark = matches!(c, '\u{200C}'..='\u{200F}');
    is_joiner_or_mark && !previous.is_ascii() && !is_invisible(previous)
}

/// The text around a position, on one line.
fn excerpt(text: &str, position: usize) -> String {
    let start = text.floor_char_boundary(position.saturating_sub(EVIDENCE_CONTEXT_BYTES));
    let excerpt = one_line(&text[start..], MAX_EVIDENCE_LENGTH);

    if start > 0 {
        format!("…{excerpt}")
    } else {
        excerpt
    }
}
