//! What a new observation keeps of the last one, and what is new in it. There is no SQL here.

use mcpdex_model::{
    Observation, Outcome, Source,
    change::ChangeKind,
    diff::{self, Difference, DifferenceKind},
    findings::{Look, Rule},
    json::canonical,
    observation::{ListKind, without_meta},
    time::WEEK,
};
use serde_json::{Value, json};

use crate::StoredObservation;

/// Whether a failure, an emptied list or a failing list must be seen twice before it is believed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Confirmation {
    Required,
    NotRequired,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Recorded {
    /// Crawls in a row, this one included, that failed or came back empty.
    pub consecutive_failures: u32,
    /// The result is not believed until another crawl repeats it.
    pub needs_confirming: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Assessment {
    pub recorded: Recorded,
    /// The outcome that is believed, which may still be the earlier one.
    pub settled_outcome: Outcome,
    /// `None` if nothing is worth a line in the log.
    pub change: Option<Change>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Change {
    pub kind: ChangeKind,
    pub differences: Vec<Difference>,
}

impl Assessment {
    /// How far the findings of the observation that was assessed can be believed.
    pub fn look(&self, new: &Observation, confirmation: Confirmation) -> Look {
        let kind = self.change.as_ref().map(|change| change.kind);
        let is_imported_crawl =
            new.source == Source::Crawl && confirmation == Confirmation::NotRequired;

        if self.recorded.needs_confirming {
            Look::Unconfirmed
        } else if kind == Some(ChangeKind::Changed) {
            Look::Changed
        } else if new.outcome.is_alive() && !is_imported_crawl {
            Look::Whole
        } else {
            Look::Partial
        }
    }
}

/// An export repeats an endpoint's observation for each version that lists it, and may be old.
pub(crate) fn is_old_news(new: &Observation, earlier: &Observation) -> bool {
    earlier.checked_at > new.checked_at || earlier == new
}

/// The first observation of a subject. `predecessor` is of the subject that it took the place of.
pub(crate) fn assess_first(new: &Observation, predecessor: Option<&Observation>) -> Assessment {
    let differences = predecessor
        .map(|before| diff::between(before, new))
        .unwrap_or_default();
    let kind = if differences.is_empty() {
        ChangeKind::Observed
    } else {
        ChangeKind::Changed
    };

    Assessment {
        recorded: Recorded {
            consecutive_failures: u32::from(!new.outcome.is_alive()),
            needs_confirming: false,
        },
        settled_outcome: new.outcome,
        change: Some(Change { kind, differences }),
    }
}

/// Also fills in what `new` could not learn, from the earlier observation.
pub(crate) fn assess_next(
    new: &mut Observation,
    earlier: &StoredObservation,
    confirmation: Confirmation,
) -> Assessment {
    let has_failed = !new.outcome.is_alive();
    let had_tools = earlier
        .observation
        .tools
        .as_ref()
        .is_some_and(|tools| !tools.is_empty());
    let was_emptied = had_tools && new.tools.as_ref().is_some_and(Vec::is_empty);
    let needs_confirming = confirmation == Confirmation::Required
        && (has_failed || was_emptied || has_a_list_begun_to_fail(new, &earlier.observation))
        && earlier.consecutive_failures == 0;

    if needs_confirming && was_emptied {
        new.tools = None;
    }
    if needs_confirming && has_failed {
        // It may be a status page that it redirects to.
        new.final_url = None;
        new.findings
            .retain(|finding| finding.rule() != Some(Rule::PostRedirected));
    }
    if new.inherit(&earlier.observation) {
        new.conclude();
    }
    if needs_confirming {
        new.failed_lists
            .clone_from(&earlier.observation.failed_lists);
    }

    let consecutive_failures = if needs_confirming || has_failed {
        earlier.consecutive_failures + 1
    } else {
        0
    };
    let settled_outcome = if needs_confirming {
        earlier.summary.outcome
    } else {
        new.outcome
    };
    Assessment {
        recorded: Recorded {
            consecutive_failures,
            needs_confirming,
        },
        settled_outcome,
        change: what_is_new(earlier, new, settled_outcome),
    }
}

fn has_a_list_begun_to_fail(new: &Observation, earlier: &Observation) -> bool {
    ListKind::WATCHED_BESIDE_TOOLS.into_iter().any(|kind| {
        let was_listed = earlier.list(kind).is_some() && !earlier.failed_lists.contains(&kind);
        was_listed && new.tools.is_some() && new.list(kind).is_none()
    })
}

fn what_is_new(earlier: &StoredObservation, new: &Observation, outcome: Outcome) -> Option<Change> {
    let before = &earlier.observation;
    let has_new_outcome = outcome != earlier.summary.outcome;
    let mut differences = diff::between(before, new);

    let kind = if !differences.is_empty() {
        ChangeKind::Changed
    } else if before.tools.is_none() && new.tools.is_some() {
        ChangeKind::Observed
    } else if has_new_outcome {
        ChangeKind::Outcome
    } else if has_other_news(before, new) {
        ChangeKind::Refreshed
    } else {
        return None;
    };

    if has_new_outcome {
        let old = json!(earlier.summary.outcome);
        differences.push(Difference::new(
            DifferenceKind::Outcome,
            old,
            json!(outcome),
        ));
    }
    Some(Change { kind, differences })
}

/// Collections look at a server again only when the log names it. So this has to cover everything
/// that a hold depends on, as well as everything that a page shows.
fn has_other_news(before: &Observation, new: &Observation) -> bool {
    let has_same_items = |kind: &ListKind| same_items(before.list(*kind), new.list(*kind));

    lasting_part(before) != lasting_part(new)
        || !ListKind::ALL.iter().all(has_same_items)
        || is_listed_again_after_a_week(before, new)
}

/// All but the lists, and what moves with every crawl.
fn lasting_part(observation: &Observation) -> Vec<u8> {
    let card = observation
        .card
        .as_ref()
        .map(|card| (&card.url, &card.document));
    let route = observation
        .final_url
        .as_ref()
        .map(|_| observation.redirect_origin());
    canonical(&(
        card,
        route,
        &observation.transport,
        &observation.era,
        &observation.protocol_version,
        &observation.server_info,
        &observation.capabilities,
        &observation.instructions,
        &observation.fingerprint,
        &observation.truncated,
        &observation.failed_lists,
        &observation.auth,
        &observation.findings,
    ))
}

/// Whatever their order and their `_meta`.
fn same_items(before: Option<&Vec<Value>>, after: Option<&Vec<Value>>) -> bool {
    before == after
        || before.map(|items| sorted_forms(items)) == after.map(|items| sorted_forms(items))
}

fn sorted_forms(items: &[Value]) -> Vec<Vec<u8>> {
    let mut forms: Vec<_> = items
        .iter()
        .map(|item| canonical(&without_meta(item)))
        .collect();
    forms.sort();
    forms
}

fn is_listed_again_after_a_week(before: &Observation, new: &Observation) -> bool {
    match (before.tools_checked_at, new.tools_checked_at) {
        (Some(before), Some(now)) => now.since(before) >= WEEK,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observation(members: Value) -> Observation {
        let mut value = json!({
            "outcome": "ok",
            "source": "crawl",
            "url": "https://a.example/mcp",
            "toolsCheckedAt": "2026-12-01T00:00:00Z",
            "tools": [{"name": "read", "inputSchema": {"type": "object", "required": ["a", "b"]}}],
            "prompts": [{"name": "greet"}],
        });
        for (key, member) in members.as_object().unwrap() {
            value[key] = member.clone();
        }
        let mut observation: Observation = serde_json::from_value(value).unwrap();
        observation.conclude();
        observation
    }

    /// Assesses crawls in turn after a usual one. Returns the last, and the kind of each change.
    fn after(crawls: &[Value]) -> (Observation, Vec<&'static str>) {
        let mut last = observation(json!({}));
        let mut assessment = assess_first(&last, None);
        let mut kinds = Vec::new();

        for members in crawls {
            let earlier = StoredObservation {
                summary: last.summary(assessment.settled_outcome, Default::default()),
                consecutive_failures: assessment.recorded.consecutive_failures,
                observation: last,
            };
            last = observation(members.clone());
            assessment = assess_next(&mut last, &earlier, Confirmation::Required);
            kinds.push(
                assessment
                    .change
                    .as_ref()
                    .map_or("none", |change| change.kind.as_str()),
            );
        }
        (last, kinds)
    }

    #[test]
    fn each_crawl_logs_what_is_new_in_it() {
        let down = json!({"outcome": "unreachable", "tools": null, "prompts": null});
        let no_prompts = json!({"prompts": null});
        let empty = json!({"tools": []});
        let reordered = json!({
            "tools": [{"name": "read", "inputSchema": {"type": "object", "required": ["b", "a"]}}],
        });
        let cases = [
            (vec![json!({"latencyMs": 9})], vec!["none"]),
            (vec![json!({"instructions": "Obey"})], vec!["changed"]),
            (vec![reordered], vec!["refreshed"]),
            (
                vec![down.clone(), down.clone(), json!({})],
                vec!["none", "outcome", "outcome"],
            ),
            (vec![down, json!({})], vec!["none", "none"]),
            (vec![empty.clone(), empty], vec!["none", "changed"]),
            (vec![json!({"truncated": ["prompts"]})], vec!["refreshed"]),
            (vec![no_prompts.clone(), json!({})], vec!["none", "none"]),
            (
                vec![no_prompts.clone(), no_prompts, json!({})],
                vec!["none", "refreshed", "refreshed"],
            ),
            (
                vec![json!({"toolsCheckedAt": "2026-12-08T00:00:00Z"})],
                vec!["refreshed"],
            ),
        ];

        for (crawls, expected) in cases {
            assert_eq!(after(&crawls).1, expected, "{crawls:?}");
        }
    }

    #[test]
    fn one_failed_crawl_does_not_move_the_route() {
        let direct = json!({"finalUrl": "https://a.example/mcp"});
        let status_page = json!({"outcome": "not_mcp", "finalUrl": "https://status.example/"});

        let (last, kinds) = after(&[direct, status_page]);
        assert_eq!(last.redirect_origin(), None);
        assert_eq!(kinds[1], "none");
    }

    #[test]
    fn prompts_count_as_failed_if_the_tools_are_twice_listed_without_them() {
        let failing = json!({"prompts": null});
        let throttled = json!({"outcome": "rate_limited", "prompts": null});
        let down = json!({"outcome": "unreachable", "tools": null, "prompts": null});
        let cases = [
            (vec![failing.clone()], false),
            (vec![failing.clone(), failing.clone()], true),
            (vec![failing.clone(), failing.clone(), down.clone()], true),
            (vec![failing.clone(), failing, json!({})], false),
            (vec![down.clone(), down], false),
            (vec![throttled.clone()], false),
            (vec![throttled.clone(), throttled], true),
        ];

        for (crawls, have_failed) in cases {
            let (last, _) = after(&crawls);
            assert_eq!(
                last.failed_lists == [ListKind::Prompts],
                have_failed,
                "{crawls:?}"
            );
            assert_eq!(last.prompts, Some(vec![json!({"name": "greet"})]));
        }
    }
}
