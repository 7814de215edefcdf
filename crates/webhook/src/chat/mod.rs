//! Messages for people, in Slack and Teams.
//!
//! A [`Burst`] gathers changes, `words` says what each means, and `slack` and `teams` lay the
//! [`Message`] out. A stranger's text is made harmless twice: `defang` breaks whatever looks like a
//! link or a mention, and both layouts put it where no markup is read.

mod burst;
mod defang;
mod slack;
mod teams;
#[cfg(test)]
mod tests;
mod words;

pub use burst::{Burst, without_echoes};
use serde_json::Value;

/// Slack refuses blocks of about 13,000 characters in all.
const MAX_SLACK_BYTES: usize = 12_000;
/// Teams refuses a message of about 28 KB.
const MAX_TEAMS_BYTES: usize = 24_000;

/// Its texts are short, and already defanged.
#[derive(Debug, Clone)]
pub struct Message {
    headline: String,
    lines: Vec<Line>,
    /// How many changes have no line.
    omitted: usize,
    link: Option<Link>,
}

#[derive(Debug, Clone)]
struct Line {
    text: String,
    link: Option<Link>,
}

/// It always leads to the registry's own site.
#[derive(Debug, Clone)]
struct Link {
    label: &'static str,
    url: String,
}

impl Message {
    pub fn saying(words: &str) -> Self {
        Self {
            headline: defang::text(words, words::MAX_LINE_CHARS),
            lines: Vec::new(),
            omitted: 0,
            link: None,
        }
    }

    fn omission(&self) -> Option<String> {
        (self.omitted > 0).then(|| format!("And {} more.", self.omitted))
    }
}

/// The body for an incoming webhook of Slack.
pub fn for_slack(message: Message) -> String {
    fit(message, slack::layout, MAX_SLACK_BYTES)
}

/// The body for a workflow of Teams.
pub fn for_teams(message: Message) -> String {
    fit(message, teams::layout, MAX_TEAMS_BYTES)
}

/// Leaves out the last lines until the body is small enough, and counts them.
fn fit(mut message: Message, layout: fn(&Message) -> Value, max_bytes: usize) -> String {
    loop {
        let body = layout(&message).to_string();
        if body.len() <= max_bytes || message.lines.pop().is_none() {
            return body;
        }
        message.omitted += 1;
    }
}
