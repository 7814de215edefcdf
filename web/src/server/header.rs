//! The top of a server's page.

use mcpdex_catalog::StoredObservation;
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
    if let Some(main) = view.main() {
        chips.extend(observation_chips(main));
    }
    if has_safety_finding(view) {
        chips.push(Chip::safety_warning());
    }
    chips
}

fn observation_chips(stored: &StoredObservation) -> Vec<Chip> {
    let summary = &stored.summary;
    let is_of_endpoint = stored.observation.url.is_some();

    let mut chips = Vec::new();
    if is_of_endpoint {
        chips.push(Chip::outcome(summary.outcome));
    }
    if stored.observation.outcome != summary.outcome {
        chips.push(Chip::warning("The last check failed"));
    }
    if let Some(auth) = summary.auth {
        chips.push(Chip::plain(wording::sign_in(auth)));
    }
    if let Some(era) = summary.era {
        chips.push(Chip::plain(wording::era(era)));
    }
    if let Some(tools) = summary.tool_count {
        chips.push(Chip::tool_count(tools));
    }
    chips
}

fn has_safety_finding(view: &ServerView) -> bool {
    view.stored_observations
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
