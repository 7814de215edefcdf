//! The registry's fixed words, as people read them.

use mcpdex_model::{
    Outcome, Source, Timestamp,
    observation::{AuthKind, Era},
    text::count,
};
use mcpdex_search::{Facet, category};

/// A short label. Its tone is a class of the style sheet.
#[derive(Clone)]
pub struct Chip {
    pub text: String,
    pub tone: &'static str,
}

pub fn chip(text: impl Into<String>, tone: &'static str) -> Chip {
    Chip {
        text: text.into(),
        tone,
    }
}

pub fn outcome(outcome: Outcome) -> Chip {
    let text = match outcome {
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
    };
    chip(
        text,
        if outcome.is_alive() {
            "good"
        } else if outcome.is_down() {
            "bad"
        } else {
            "plain"
        },
    )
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
        Facet::Outcome => "Status",
        Facet::Auth => "Sign-in",
        Facet::PackageType => "Package",
        Facet::Transport => "Transport",
        Facet::Era => "Protocol",
        Facet::Extension => "Extension",
        Facet::Verified => "Namespace proof",
        Facet::Namespace => "Namespace",
    }
}

pub fn facet_value(facet: Facet, value: &str) -> String {
    let known = match (facet, value) {
        (Facet::Kind, "remote") => Some("Remotely"),
        (Facet::Kind, "local") => Some("On your machine"),
        (Facet::Verified, "true") => Some("Verified here"),
        (Facet::Verified, _) => Some("Not verified here"),
        (Facet::Category, _) => category::find(value).map(|category| category.title),
        (Facet::Auth, _) => value.parse().ok().map(sign_in),
        (Facet::Era, _) => value.parse().ok().map(era),
        (Facet::Outcome, _) if let Ok(parsed) = value.parse() => return outcome(parsed).text,
        _ => None,
    };
    known.unwrap_or(value).to_owned()
}

pub fn ago(time: &Timestamp) -> String {
    let minutes = (Timestamp::now().since(*time).as_secs() / 60) as usize;
    match minutes {
        0 => "just now".into(),
        1..60 => format!("{} ago", count(minutes, "minute")),
        60..1440 => format!("{} ago", count(minutes / 60, "hour")),
        1440..86_400 => format!("{} ago", count(minutes / 1440, "day")),
        _ => format!("on {}", time.date()),
    }
}

/// With commas between the thousands.
pub fn number(number: &usize) -> String {
    match (number / 1000, number % 1000) {
        (0, rest) => rest.to_string(),
        (thousands, rest) => format!("{},{rest:03}", self::number(&thousands)),
    }
}
