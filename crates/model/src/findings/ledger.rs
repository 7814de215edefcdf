//! Which findings are news for the change log.
//!
//! A finding is known by its rule and its tool, so other words or other evidence are no news.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Finding, MAX_PER_RULE, MAX_TOOL_NAME_LENGTH, Rule};
use crate::{
    Timestamp,
    text::clip,
    time::{DAY, WEEK},
};

/// A rule's findings may move this often before they count as flapping.
const MAX_PROMPT_MOVES: u32 = 3;
/// Findings that flap are logged once they have stayed the same for this long.
const SETTLED_AFTER: Duration = DAY;
/// After this long without a move, the count of moves starts again.
const FORGOTTEN_AFTER: Duration = WEEK;

/// The tools that one rule has findings about. `None` stands for the server as a whole.
type Tools = BTreeSet<Option<String>>;

/// What the log has said of the findings of one subject, as one source sees it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    /// Until then, only findings about safety are news. Most servers have some other finding from
    /// the start, and a first crawl must not log them all.
    has_baseline: bool,
    /// By the rule's id, so that a ledger can still be read after a rule is retired.
    rules: BTreeMap<String, Track>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Track {
    seen: Tools,
    /// It is behind `seen` only while the findings flap.
    logged: Tools,
    moves: u32,
    moved_at: Timestamp,
}

/// How far an observation can be believed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Look {
    /// A failure that no second crawl has confirmed. Only its findings about safety count.
    Unconfirmed,
    /// It may lack findings that the server has, because it got no answer or was made elsewhere.
    Partial,
    Whole,
    /// The server differs from before, so new findings are news even without a baseline.
    Changed,
}

#[derive(Debug, Default, PartialEq)]
pub struct News {
    pub appeared: Vec<Finding>,
    pub cleared: Vec<Finding>,
}

impl Ledger {
    /// Starts from findings that were known before, and are no news.
    pub fn knowing(findings: &[Finding]) -> Self {
        let mut ledger = Self::default();
        for &rule in Rule::ALL {
            let tools: Tools = by_tool(rule, findings).into_keys().collect();
            if !tools.is_empty() {
                ledger.rules.insert(rule.to_string(), Track::of(tools));
            }
        }
        ledger
    }

    /// Takes in the findings of a new observation. Those of unknown rules are never news.
    pub fn update(&mut self, findings: &[Finding], look: Look, now: Timestamp) -> News {
        let has_baseline = self.has_baseline || look == Look::Changed;
        let mut news = News::default();

        for &rule in Rule::ALL {
            if look == Look::Unconfirmed && !rule.is_safety() {
                continue;
            }

            let current = by_tool(rule, findings);
            let tools: Tools = current.keys().cloned().collect();
            let mut track = self.rules.remove(rule.as_str()).unwrap_or_default();
            if has_baseline || rule.is_safety() {
                track.see(tools, now);
                if track.is_due(now) {
                    news.add(rule, &track.logged, &current);
                    track.logged.clone_from(&track.seen);
                }
            } else {
                track = Track::of(tools);
            }

            if track.is_worth_keeping() {
                self.rules.insert(rule.to_string(), track);
            }
        }

        self.has_baseline = has_baseline || look == Look::Whole;
        news
    }
}

impl Track {
    fn of(tools: Tools) -> Self {
        Self {
            seen: tools.clone(),
            logged: tools,
            ..Self::default()
        }
    }

    fn see(&mut self, tools: Tools, now: Timestamp) {
        if now.since(self.moved_at) >= FORGOTTEN_AFTER {
            self.moves = 0;
        }
        if tools != self.seen {
            self.seen = tools;
            self.moves = self.moves.saturating_add(1);
            self.moved_at = now;
        }
    }

    /// Flapping never leaves the log saying that a rule finds nothing, while it finds something.
    fn is_due(&self, now: Timestamp) -> bool {
        self.moves <= MAX_PROMPT_MOVES
            || self.logged.is_empty()
            || now.since(self.moved_at) >= SETTLED_AFTER
    }

    fn is_worth_keeping(&self) -> bool {
        self.moves > 0 || !self.seen.is_empty() || !self.logged.is_empty()
    }
}

impl News {
    /// A full list may have been cut short, so a tool that it lacks may still have the finding.
    fn add(&mut self, rule: Rule, logged: &Tools, current: &BTreeMap<Option<String>, &Finding>) {
        if logged.len() < MAX_PER_RULE {
            let new = current.iter().filter(|(tool, _)| !logged.contains(*tool));
            self.appeared
                .extend(new.map(|(_, &finding)| finding.clone()));
        }

        if current.len() < MAX_PER_RULE {
            let gone = logged.iter().filter(|tool| !current.contains_key(*tool));
            self.cleared.extend(gone.map(|tool| Finding {
                tool: tool.clone(),
                ..rule.finding(format!("No longer found: {}.", rule.summary()))
            }));
        }
    }
}

/// The first finding of the rule about each tool. A report may claim any number, of any length.
fn by_tool(rule: Rule, findings: &[Finding]) -> BTreeMap<Option<String>, &Finding> {
    let of_rule = findings
        .iter()
        .filter(|finding| finding.id == rule.as_str());

    let mut found = BTreeMap::new();
    for finding in of_rule.take(MAX_PER_RULE) {
        let tool = finding.tool.as_deref();
        let tool = tool.map(|name| clip(name, MAX_TOOL_NAME_LENGTH).into_owned());
        found.entry(tool).or_insert(finding);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::{Look::*, *};
    use crate::time::HOUR;

    /// Each word is a tool. One in capitals gives orders, and any other has a broken schema.
    fn findings(tools: &str) -> Vec<Finding> {
        let finding = |tool: &str| {
            let gives_orders = tool.starts_with(char::is_uppercase);
            let rule = if gives_orders {
                Rule::ModelOrders
            } else {
                Rule::BrokenSchema
            };
            rule.finding("Wrong").about_tool(tool)
        };
        tools.split_whitespace().map(finding).collect()
    }

    /// A step is the hours since the last, the look and the tools. Its news reads like `+a -b`.
    fn news_of(mut ledger: Ledger, steps: &[(u32, Look, &str)]) -> Vec<String> {
        let mut now = Timestamp::from_day(20_000);
        let mut all = Vec::new();
        for &(hours, look, tools) in steps {
            now = now + HOUR * hours;
            let news = ledger.update(&findings(tools), look, now);

            let mut words = Vec::new();
            for (sign, list) in [('+', news.appeared), ('-', news.cleared)] {
                for finding in list {
                    words.push(format!("{sign}{}", finding.tool.unwrap()));
                }
            }
            all.push(words.join(" "));
        }
        all
    }

    /// The news of whole looks at a server that had no findings.
    fn news_after_a_clean_start(steps: &[(u32, &str)]) -> Vec<String> {
        let mut ledger = Ledger::default();
        ledger.update(&[], Whole, Timestamp::default());
        let steps = steps.iter().map(|&(hours, tools)| (hours, Whole, tools));
        news_of(ledger, &Vec::from_iter(steps))
    }

    #[test]
    fn only_safety_is_news_until_a_server_has_been_seen_whole() {
        let steps = [(1, Partial, ""), (1, Whole, "a B"), (1, Whole, "c B")];
        assert_eq!(news_of(Ledger::default(), &steps), ["", "+B", "+c -a"]);
    }

    #[test]
    fn what_was_known_before_is_no_news() {
        for (look, expected) in [(Whole, ""), (Changed, "+c")] {
            let ledger = Ledger::knowing(&findings("a B"));
            assert_eq!(news_of(ledger, &[(1, look, "a B c")]), [expected]);
        }
    }

    #[test]
    fn an_unconfirmed_failure_counts_only_for_safety() {
        let steps = [(1, Whole, "a"), (1, Unconfirmed, "b C"), (1, Whole, "a C")];
        assert_eq!(news_of(Ledger::default(), &steps), ["", "+C", ""]);
    }

    #[test]
    fn flapping_is_logged_when_it_settles_and_a_return_at_once() {
        let (steps, expected): (Vec<_>, Vec<_>) = [
            ((6, "A"), "+A"),
            ((6, ""), "-A"),
            ((6, "A"), "+A"),
            ((6, ""), ""),
            ((6, "A"), ""),
            // Another rule is not held up.
            ((6, "b"), "+b"),
            ((23, "b"), ""),
            ((1, "b"), "-A"),
            ((1, "b A"), "+A"),
            ((1, "b"), ""),
            ((7 * 24, "b"), "-A"),
            ((1, "b A"), "+A"),
            ((1, "b"), "-A"),
        ]
        .into_iter()
        .unzip();
        assert_eq!(news_after_a_clean_start(&steps), expected);
    }

    #[test]
    fn a_tool_that_is_renamed_at_each_crawl_flaps_too() {
        let steps = [(1, "a"), (1, "b"), (1, "c"), (1, "d"), (1, "e"), (24, "e")];
        let expected = ["+a", "+b -a", "+c -b", "", "", "+e -c"];
        assert_eq!(news_after_a_clean_start(&steps), expected);
    }

    #[test]
    fn a_list_that_is_cut_short_proves_nothing_of_the_tools_beyond_it() {
        let tools = |first: usize| {
            let names = (first..first + 30).map(|number| format!("t{number} "));
            names.collect::<String>()
        };
        let news = news_after_a_clean_start(&[(1, &tools(10)), (1, &tools(12))]);

        assert_eq!(news[0].matches('+').count(), MAX_PER_RULE);
        assert_eq!(news[1], "");
    }
}
