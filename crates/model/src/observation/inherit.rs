//! Keeps what was known of a server when a new observation could not learn it.

use super::{ListKind, Observation, Outcome};
use crate::findings::Rule;

impl Observation {
    /// Fills in what this observation lacks from an earlier one, so that a failure erases nothing.
    ///
    /// Returns whether [`Self::conclude`] has to run again, because something that it reads changed.
    pub fn inherit(&mut self, earlier: &Self) -> bool {
        // This comes first, while it is still visible which lists are missing.
        for kind in ListKind::WATCHED_BESIDE_TOOLS {
            self.mark_if_failed(kind, earlier);
        }

        let mut inherits_a_list = false;
        for &kind in ListKind::ALL {
            if self.failed_to_list(kind) && earlier.list(kind).is_some() {
                self.inherit_list(kind, earlier);
                inherits_a_list = true;
            }
        }

        let got_no_answer = !self.outcome.is_alive();
        if got_no_answer {
            fill(&mut self.card, &earlier.card);
            self.inherit_findings(earlier);
        }

        let inherits_era = fill(&mut self.era, &earlier.era);
        let inherits_transport = fill(&mut self.transport, &earlier.transport);
        fill(&mut self.final_url, &earlier.final_url);
        fill(&mut self.protocol_version, &earlier.protocol_version);
        fill(&mut self.server_info, &earlier.server_info);
        fill(&mut self.capabilities, &earlier.capabilities);
        fill(&mut self.auth, &earlier.auth);

        inherits_a_list || got_no_answer || inherits_era || inherits_transport
    }

    fn inherit_findings(&mut self, earlier: &Self) {
        for finding in &earlier.findings {
            let is_replaced = finding.rule().is_some_and(Rule::is_single)
                && self.findings.iter().any(|own| own.id == finding.id);
            if !is_replaced {
                self.findings.push(finding.clone());
            }
        }
    }

    /// Whether the list is missing, or broke off because of a failure.
    fn failed_to_list(&self, kind: ListKind) -> bool {
        let broke_off = self.truncated.contains(&kind) && self.outcome != Outcome::Ok;
        self.list(kind).is_none() || broke_off
    }

    fn inherit_list(&mut self, kind: ListKind, earlier: &Self) {
        *self.list_mut(kind) = earlier.list(kind).cloned();

        // The list is now cut short only if the earlier one was.
        let was_truncated = earlier.truncated.iter().filter(|other| **other == kind);
        self.truncated.retain(|other| *other != kind);
        self.truncated.extend(was_truncated);

        // The fingerprint covers the instructions too, so they stay with their tools.
        if kind == ListKind::Tools {
            self.instructions.clone_from(&earlier.instructions);
            self.tools_checked_at = earlier.tools_checked_at;
        }
    }

    /// Without this mark, inherited prompts or skills would pass for current ones for as long as the
    /// server refuses to list them.
    fn mark_if_failed(&mut self, kind: ListKind, earlier: &Self) {
        let keeps_earlier_list = self.list(kind).is_none() && earlier.list(kind).is_some();
        if !self.source.is_first_hand() || !keeps_earlier_list {
            return;
        }

        // A rate limit can strike between two lists, so it counts only the second time.
        let is_confirmed = self.outcome == Outcome::Ok || earlier.outcome == self.outcome;
        let has_failed =
            (self.tools.is_some() && is_confirmed) || earlier.failed_lists.contains(&kind);

        self.failed_lists.retain(|other| *other != kind);
        if has_failed {
            self.failed_lists.push(kind);
        }
    }
}

/// Copies the earlier value if there is no current one. Returns whether it did.
fn fill<T: Clone>(current: &mut Option<T>, earlier: &Option<T>) -> bool {
    let is_needed = current.is_none() && earlier.is_some();
    if is_needed {
        current.clone_from(earlier);
    }
    is_needed
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn observation(value: Value) -> Observation {
        serde_json::from_value(value).unwrap()
    }

    fn earlier() -> Observation {
        observation(json!({
            "outcome": "ok",
            "era": "modern",
            "instructions": "Be brief.",
            "tools": [{"name": "a"}, {"name": "b"}],
        }))
    }

    #[test]
    fn a_failure_keeps_the_earlier_tools_and_their_instructions() {
        let failures = [
            json!({"outcome": "unreachable"}),
            json!({"outcome": "rate_limited", "tools": [{"name": "a"}], "truncated": ["tools"]}),
        ];

        for failure in failures {
            let mut new = observation(failure);
            let expected = Observation {
                outcome: new.outcome,
                ..earlier()
            };

            assert!(new.inherit(&earlier()));
            assert_eq!(new, expected);
        }
    }

    #[test]
    fn findings_about_a_redirect_do_not_pile_up() {
        let redirected_to = |target: &str| Observation {
            findings: vec![Rule::PostRedirected.finding(target)],
            ..observation(json!({"outcome": "unreachable"}))
        };
        let mut new = redirected_to("/login/2");

        new.inherit(&redirected_to("/login/1"));

        assert_eq!(new, redirected_to("/login/2"));
    }

    #[test]
    fn a_success_keeps_its_own_list_even_if_a_limit_cut_it_short() {
        let before = observation(json!({
            "outcome": "ok",
            "era": "modern",
            "tools": [{"name": "c"}],
            "truncated": ["tools"],
        }));
        let mut new = before.clone();

        assert!(!new.inherit(&earlier()));
        assert_eq!(new, before);
    }
}
