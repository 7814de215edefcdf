//! The top of a server's page.

use mcpdex_catalog::Preview;
use mcpdex_service::ServerView;

use crate::{
    chips::{Chip, Tone},
    wording,
};

/// The letter that stands in for a missing icon.
pub fn initial(title: &str) -> String {
    let letter = title.chars().find(|c| c.is_alphanumeric());
    letter.unwrap_or('?').to_uppercase().collect()
}

pub fn chips(view: &ServerView) -> Vec<Chip> {
    let mut chips = Vec::new();
    if view.trust.is_verified() {
        chips.push(Chip::new("Verified namespace", Tone::Accent));
    } else {
        chips.push(Chip::plain("Not verified here"));
    }

    let endpoints = endpoints(&view.previews.all);
    let best = best_endpoint(&endpoints);
    chips.extend(best.map(|best| Chip::status(&best.summary)));
    chips.extend(partial_outage(&endpoints));
    if let Some(stored) = best.or(view.main()) {
        chips.extend(connection_chips(stored));
    }
    chips.extend(tool_count(view));

    if has_safety_finding(view) {
        chips.push(Chip::safety_warning());
    }
    chips.extend(Chip::advisories(&view.version.advisories));
    chips
}

/// The most trusted observation of each endpoint.
fn endpoints(all: &[Preview]) -> Vec<&Preview> {
    all.chunk_by(|a, b| a.subject_key == b.subject_key)
        .filter_map(<[_]>::first)
        .filter(|stored| stored.observation.url.is_some())
        .collect()
}

fn is_seen_to_answer(stored: &Preview) -> bool {
    stored.summary.source.is_first_hand() && stored.summary.outcome.is_alive()
}

/// One endpoint that answers is enough to use the server.
fn best_endpoint<'a>(endpoints: &[&'a Preview]) -> Option<&'a Preview> {
    endpoints.iter().copied().min_by_key(|stored| {
        let summary = &stored.summary;
        (
            !is_seen_to_answer(stored),
            summary.outcome.is_down(),
            summary.tool_count.is_none(),
        )
    })
}

/// `None` unless some endpoints are down and others are not.
fn partial_outage(endpoints: &[&Preview]) -> Option<Chip> {
    let outcomes = endpoints.iter().map(|stored| stored.summary.outcome);
    let down = outcomes.filter(|outcome| outcome.is_down()).count();
    if down == 0 || down == endpoints.len() {
        return None;
    }
    Some(Chip::warning(&format!(
        "{down} of {} endpoints down",
        endpoints.len()
    )))
}

/// All versions that list an endpoint share its tools, so they may be newer than this version.
fn tool_count(view: &ServerView) -> Option<Chip> {
    let main = view.main()?;
    let mut chip = Chip::tool_count(main.summary.tool_count?);
    if main.observation.url.is_some() && !view.version.official.is_latest {
        chip.text += " at its endpoint now";
    }
    Some(chip)
}

fn connection_chips(stored: &Preview) -> Vec<Chip> {
    let summary = &stored.summary;

    let mut chips = Vec::new();
    if stored.observation.outcome != summary.outcome {
        chips.push(Chip::warning("The last check failed"));
    }
    if let Some(auth) = summary.auth {
        chips.push(Chip::plain(wording::sign_in(auth)));
    }
    if let Some(era) = summary.era {
        chips.push(Chip::plain(wording::era(era)));
    }
    chips
}

fn has_safety_finding(view: &ServerView) -> bool {
    view.previews
        .all
        .iter()
        .flat_map(|stored| &stored.observation.findings)
        .filter_map(|finding| finding.rule())
        .any(|rule| rule.is_safety())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_initial_is_the_first_letter_or_digit() {
        for (title, expected) in [("weather", "W"), ("[é]", "É"), ("3D", "3"), ("--", "?")] {
            assert_eq!(initial(title), expected);
        }
    }
}
