//! How codes, times and numbers are written for people.

use mcpdex_model::{
    Outcome, Source, Timestamp,
    advisory::PackageAdvisories,
    diff::{Difference, DifferenceKind},
    observation::{AuthKind, Era, ListKind},
    text::count,
};
use mcpdex_search::{Facet, Sort, category};

/// An older time is given as a date.
const MAX_DAYS_AGO: usize = 59;
/// Bounds the markup that one text can add to a page.
const MAX_BACKTICKS: usize = 40;

pub fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Ok => "Answers",
        Outcome::AuthRequired => "Answers after sign-in",
        Outcome::PaymentRequired => "Wants payment",
        Outcome::RateLimited => "Rate limited",
        Outcome::Blocked => "Blocks crawlers",
        Outcome::NotMcp => "Not an MCP server",
        Outcome::ProtocolError => "Protocol error",
        Outcome::Unreachable => "Unreachable",
        Outcome::Refused => "Not contacted",
        Outcome::NeedsInput => "Needs your settings",
    }
}

pub fn sign_in(kind: AuthKind) -> &'static str {
    match kind {
        AuthKind::None => "No sign-in",
        AuthKind::OAuth => "OAuth",
        AuthKind::ApiKey => "API key",
    }
}

pub fn era(era: Era) -> &'static str {
    match era {
        Era::Legacy => "Legacy only",
        Era::Modern => "Modern only",
        Era::Dual => "Modern and legacy",
    }
}

/// Both sides of a difference between two codes, in words. Other differences have none.
pub fn coded_sides(difference: &Difference) -> Option<[&'static str; 2]> {
    let in_words = |value: &serde_json::Value| {
        let code = value.as_str()?;
        match (difference.kind, difference.member.as_deref()) {
            (DifferenceKind::Outcome, _) => code.parse().ok().map(outcome),
            (DifferenceKind::Era, _) => code.parse().ok().map(era),
            (DifferenceKind::SignIn, Some("kind")) => code.parse().ok().map(sign_in),
            _ => None,
        }
    };
    Some([in_words(&difference.before)?, in_words(&difference.after)?])
}

pub fn source(source: Source) -> &'static str {
    match source {
        Source::Crawl => "Seen by our crawler",
        Source::Sandbox => "Seen in our sandbox",
        Source::Operator => "Reported by this registry's operator",
        Source::Publisher => "Reported by the publisher",
        Source::Import => "Imported from a file",
    }
}

pub fn facet(facet: Facet) -> &'static str {
    match facet {
        Facet::Kind => "Runs",
        Facet::Category => "Category",
        Facet::Outcome => "Status, seen or imported",
        Facet::Auth => "Sign-in",
        Facet::PackageType => "Package",
        Facet::Transport => "Transport",
        Facet::Era => "Protocol",
        Facet::Extension => "Extension",
        Facet::Verified => "Namespace proof",
        Facet::Namespace => "Namespace",
    }
}

/// A value that has no wording of its own is shown as it is.
pub fn facet_value(facet: Facet, value: &str) -> String {
    let wording = match (facet, value) {
        (Facet::Kind, "remote") => Some("Remotely"),
        (Facet::Kind, "local") => Some("On your machine"),
        (Facet::Verified, "true") => Some("Verified here"),
        (Facet::Verified, "false") => Some("Not verified here"),
        (Facet::Transport, "streamable-http") => Some("Streamable HTTP"),
        (Facet::Transport, "sse") => Some("SSE"),
        (Facet::PackageType, "pypi") => Some("PyPI"),
        (Facet::PackageType, "oci") => Some("Container image"),
        (Facet::PackageType, "nuget") => Some("NuGet"),
        (Facet::PackageType, "mcpb") => Some("MCP bundle"),
        (Facet::Category, _) => category::find(value).map(|category| category.title),
        (Facet::Auth, _) => value.parse().ok().map(sign_in),
        (Facet::Era, _) => value.parse().ok().map(era),
        (Facet::Outcome, _) => value.parse().ok().map(outcome),
        _ => None,
    };
    wording.unwrap_or(value).to_owned()
}

pub fn sort(sort: Sort) -> &'static str {
    match sort {
        Sort::Relevance => "Relevance",
        Sort::Newest => "Newest",
        Sort::Changed => "Recently changed",
        Sort::Name | Sort::Title => "Name",
    }
}

pub fn has_checked_package(packages: &[PackageAdvisories]) -> bool {
    packages
        .iter()
        .any(|found| found.advisories_as_of.is_some())
}

pub fn list_kind(kind: ListKind) -> &'static str {
    match kind {
        ListKind::Tools => "Tools",
        ListKind::Prompts => "Prompts",
        ListKind::Resources => "Resources",
        ListKind::ResourceTemplates => "Resource templates",
        ListKind::Skills => "Skills",
    }
}

/// Such as "3 hours ago".
pub fn ago(time: &Timestamp) -> String {
    ago_at(*time, Timestamp::now())
}

fn ago_at(time: Timestamp, now: Timestamp) -> String {
    let minutes = (now.since(time).as_secs() / 60) as usize;
    let hours = minutes / 60;
    let days = hours / 24;

    if days > MAX_DAYS_AGO {
        format!("on {}", time.date())
    } else if days > 0 {
        format!("{} ago", count(days, "day"))
    } else if hours > 0 {
        format!("{} ago", count(hours, "hour"))
    } else if minutes > 0 {
        format!("{} ago", count(minutes, "minute"))
    } else {
        "just now".into()
    }
}

/// With commas between the thousands.
pub fn number(value: &usize) -> String {
    let thousands = value / 1000;
    let rest = value % 1000;
    if thousands == 0 {
        rest.to_string()
    } else {
        format!("{},{rest:03}", number(&thousands))
    }
}

/// Such as "1,200 servers".
pub fn counted(value: usize, noun: &str) -> String {
    let ending = if value == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", number(&value))
}

/// A stretch of a text.
pub struct Span {
    pub text: String,
    pub is_code: bool,
}

/// Splits a text at its backticks. If they are not in pairs around something, they stay as text.
pub fn spans(text: &str) -> Vec<Span> {
    let backticks = text.matches('`').count();
    let is_marked_up =
        backticks.is_multiple_of(2) && backticks <= MAX_BACKTICKS && !text.contains("``");
    let parts = if is_marked_up {
        text.split('`').collect()
    } else {
        vec![text]
    };

    let mut spans = Vec::new();
    for (index, part) in parts.into_iter().enumerate() {
        spans.push(Span {
            text: part.to_owned(),
            is_code: index % 2 == 1,
        });
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_given_in_its_largest_unit() {
        let now = "2026-03-02T00:00:00Z".parse().unwrap();
        for (time, expected) in [
            ("2026-03-03T00:00:00Z", "just now"),
            ("2026-03-01T23:59:01Z", "just now"),
            ("2026-03-01T23:59:00Z", "1 minute ago"),
            ("2026-03-01T23:00:01Z", "59 minutes ago"),
            ("2026-03-01T23:00:00Z", "1 hour ago"),
            ("2026-03-01T00:00:00Z", "1 day ago"),
            ("2026-01-01T00:00:01Z", "59 days ago"),
            ("2026-01-01T00:00:00Z", "on 2026-01-01"),
        ] {
            assert_eq!(ago_at(time.parse().unwrap(), now), expected, "{time}");
        }
    }

    #[test]
    fn only_paired_backticks_mark_code() {
        for (text, expected) in [
            ("run `a b` or `c`", vec!["a b", "c"]),
            ("it`s", vec![]),
            ("```a```", vec![]),
        ] {
            let code = spans(text).into_iter().filter(|span| span.is_code);
            assert_eq!(code.map(|span| span.text).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn thousands_are_grouped() {
        for (value, expected) in [
            (0, "0"),
            (999, "999"),
            (1000, "1,000"),
            (12_003_040, "12,003,040"),
        ] {
            assert_eq!(number(&value), expected);
        }
    }

    #[test]
    fn a_filter_value_is_put_in_words_if_it_has_any() {
        for (facet, value, expected) in [
            (Facet::Kind, "local", "On your machine"),
            (Facet::Outcome, "auth_required", "Answers after sign-in"),
            (Facet::Auth, "api_key", "API key"),
            (Facet::Category, "law", "Law and government"),
            (Facet::Era, "future", "future"),
            (Facet::Namespace, "remote", "remote"),
        ] {
            assert_eq!(facet_value(facet, value), expected);
        }
    }
}
