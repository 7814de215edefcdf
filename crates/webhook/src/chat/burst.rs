//! Changes that come close together become one message.

use std::{collections::HashSet, time::Duration};

use mcpdex_model::{
    Timestamp,
    change::{Change, ChangeKind as Kind},
    findings::{Finding, Rule},
    text::count,
    time::MINUTE,
};

use super::{Line, Link, Message, words};

/// A burst has ended when no change has come for this long.
const QUIET: Duration = Duration::from_secs(3);
/// A burst that goes on is cut after this long.
const MAX_DELAY: Duration = MINUTE;
const MAX_LINES: usize = 10;

/// It keeps only the changes that get a line, so it stays small however many it counts.
#[derive(Debug)]
pub struct Burst {
    /// The most urgent first, and then the oldest.
    kept: Vec<Change>,
    total: usize,
    holds: usize,
    requests: usize,
    first_at: Timestamp,
    last_at: Timestamp,
    last_seq: i64,
}

impl Burst {
    pub fn of(change: Change) -> Self {
        let mut burst = Self {
            kept: Vec::new(),
            total: 0,
            holds: 0,
            requests: 0,
            first_at: change.at,
            last_at: change.at,
            last_seq: change.seq,
        };
        burst.add(change);
        burst
    }

    /// Changes are added in the order of the log.
    pub fn add(&mut self, change: Change) {
        self.total += 1;
        self.holds += usize::from(change.kind == Kind::Held);
        self.requests += usize::from(change.kind == Kind::Requested);
        self.last_at = change.at;
        self.last_seq = change.seq;

        self.kept.push(change);
        self.kept.sort_by_key(|change| rank(change.kind));
        self.kept.truncate(MAX_LINES);
    }

    pub fn last_seq(&self) -> i64 {
        self.last_seq
    }

    /// How long to wait for more changes. `None` if it is time to send.
    pub fn wait(&self, now: Timestamp) -> Option<Duration> {
        let until_quiet = QUIET.saturating_sub(now.since(self.last_at));
        let until_cut = MAX_DELAY.saturating_sub(now.since(self.first_at));
        Some(until_quiet.min(until_cut)).filter(|wait| !wait.is_zero())
    }

    /// `site` is the registry's public URL, without a final slash.
    pub fn message(&self, site: &str) -> Message {
        match self.kept.as_slice() {
            [only] => message_of_one(only, site),
            _ => self.digest(site),
        }
    }

    fn digest(&self, site: &str) -> Message {
        let mut to_review = Vec::new();
        for (number, noun) in [(self.holds, "hold"), (self.requests, "request")] {
            if number > 0 {
                to_review.push(count(number, noun));
            }
        }

        let mut headline = count(self.total, "change");
        let (label, path) = if to_review.is_empty() {
            ("See recent changes", "/changes")
        } else {
            headline += &format!(", with {} to review", to_review.join(" and "));
            ("Open the queue", "/queue")
        };

        let lines = self.kept.iter().map(|change| digest_line(change, site));
        Message {
            headline,
            lines: lines.collect(),
            omitted: self.total - self.kept.len(),
            link: Some(Link {
                label,
                url: format!("{site}{path}"),
            }),
        }
    }
}

/// The lower, the more urgent.
fn rank(kind: Kind) -> u8 {
    match kind {
        Kind::Held => 0,
        Kind::Requested => 1,
        Kind::Published | Kind::Imported | Kind::Mirrored | Kind::Edited | Kind::Approved => 3,
        Kind::Observed | Kind::Entered | Kind::Refreshed | Kind::Redacted => 4,
        _ => 2,
    }
}

fn message_of_one(change: &Change, site: &str) -> Message {
    let details = words::details(change).into_iter();
    Message {
        headline: words::headline(change),
        lines: details.map(|text| Line { text, link: None }).collect(),
        omitted: 0,
        link: Some(words::link(change, site)),
    }
}

fn digest_line(change: &Change, site: &str) -> Line {
    let headline = words::headline(change);
    let text = match words::details(change).first() {
        Some(detail) => format!("{headline}. {detail}"),
        None => headline,
    };
    Line {
        text,
        link: Some(words::link(change, site)),
    }
}

/// One write can log that a server changed, that it is held, and that it left the collection. A
/// person wants to hear that once, so this drops what a hold or a decision of the same write implies.
pub fn without_echoes(mut changes: Vec<Change>) -> Vec<Change> {
    let mut holds = HashSet::new();
    let mut decisions = HashSet::new();
    for change in &changes {
        if change.kind == Kind::Held {
            holds.insert(write_to_name(change));
        }
        if matches!(change.kind, Kind::Held | Kind::Approved | Kind::Removed) {
            decisions.insert((write_to_name(change), change.detail.collection.clone()));
        }
    }

    changes.retain(|change| match change.kind {
        Kind::FindingAppeared if is_about_safety(change) => true,
        Kind::Changed | Kind::Observed | Kind::FindingAppeared | Kind::FindingCleared => {
            !holds.contains(&write_to_name(change))
        }
        Kind::Entered | Kind::Left => {
            !decisions.contains(&(write_to_name(change), change.detail.collection.clone()))
        }
        _ => true,
    });
    changes
}

fn is_about_safety(change: &Change) -> bool {
    let mut rules = change.detail.findings.iter().filter_map(Finding::rule);
    rules.any(Rule::is_safety)
}

/// All changes of one write have the same time.
fn write_to_name(change: &Change) -> (i64, String) {
    (change.at.0, change.name.clone())
}
