//! Chips: the short, coloured labels that say what state something is in.

use std::fmt;

use mcpdex_model::{
    Outcome, Source,
    advisory::{AdvisoryCounts, AdvisorySeverity},
    observation::Observed,
    text::count,
};

use crate::wording;

/// A colour. It prints as its class in the style sheet.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Accent,
    Good,
    Warn,
    Bad,
}

impl Tone {
    fn of_severity(severity: AdvisorySeverity) -> Self {
        if severity >= AdvisorySeverity::High {
            Self::Bad
        } else {
            Self::Warn
        }
    }
}

impl fmt::Display for Tone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "plain",
            Self::Accent => "accent",
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
        })
    }
}

pub struct Chip {
    pub text: String,
    pub tone: Tone,
}

impl Chip {
    pub fn new(text: impl Into<String>, tone: Tone) -> Self {
        Self {
            text: text.into(),
            tone,
        }
    }

    pub fn plain(text: impl Into<String>) -> Self {
        Self::new(text, Tone::Plain)
    }

    pub fn warning(text: &str) -> Self {
        Self::new(text, Tone::Warn)
    }

    pub fn outcome(outcome: Outcome) -> Self {
        let tone = if outcome.is_alive() {
            Tone::Good
        } else if outcome.is_down() {
            Tone::Bad
        } else {
            Tone::Plain
        };
        Self::new(wording::outcome(outcome), tone)
    }

    pub fn status(observed: &Observed) -> Self {
        Self::outcome_from(observed.source, observed.outcome)
    }

    /// Only what we saw ourselves is stated as a fact.
    pub fn outcome_from(source: Source, outcome: Outcome) -> Self {
        match source {
            Source::Crawl | Source::Sandbox => Self::outcome(outcome),
            Source::Import => Self::plain("Imported, not checked"),
            Source::Operator | Source::Publisher => {
                Self::plain(format!("Reported: {}", wording::outcome(outcome)))
            }
        }
    }

    pub fn tool_count(tools: usize) -> Self {
        Self::plain(count(tools, "tool"))
    }

    /// `None` if there are none.
    pub fn advisories(counts: &AdvisoryCounts) -> Option<Self> {
        let gravest = counts.severities().next()?;
        let text = match counts.total() {
            _ if counts.has_malware() => "Malware".to_owned(),
            1 => "1 advisory".to_owned(),
            total => format!("{total} advisories"),
        };
        Some(Self::new(text, Tone::of_severity(gravest)))
    }

    pub fn severity(severity: AdvisorySeverity) -> Self {
        Self::new(severity.in_words(), Tone::of_severity(severity))
    }

    pub fn safety_warning() -> Self {
        Self::warning("Safety warning")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outcome_that_says_nothing_of_health_has_no_colour() {
        for (outcome, tone) in [
            (Outcome::AuthRequired, Tone::Good),
            (Outcome::Unreachable, Tone::Bad),
            (Outcome::RateLimited, Tone::Plain),
        ] {
            assert_eq!(Chip::outcome(outcome).tone, tone, "{outcome}");
        }
    }
}
