//! Taking in an observation: what it keeps of the last one, and what is new in it.

use mcpdex_model::{
    Observation, Outcome, ServerName, Subject,
    change::{ChangeKind, Detail},
    diff::{self, Difference, DifferenceKind},
    json,
    observation::{ListKind, Observed, without_meta},
};
use serde_json::{Value, json};

use crate::{
    Catalog, Job, Result, StoredObservation, Timer, news::ObservedChange, observations::fetch_each,
    tx::Tx,
};

/// An observation on its way in. It has been concluded, outside the write lock.
pub(crate) struct NewObservation {
    pub subject: Subject,
    /// The name that a claim belongs to.
    pub owner: Option<ServerName>,
    pub observation: Observation,
}

/// Whether a failure or an emptied list must be seen twice before it is believed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Confirmation {
    Required,
    NotRequired,
}

#[derive(Debug, Clone, Copy)]
pub struct Recorded {
    /// Crawls in a row, this one included, that failed or came back empty.
    pub consecutive_failures: u32,
    /// The result is not believed until another crawl repeats it.
    pub needs_confirming: bool,
}

impl Catalog {
    /// Stores a crawl, ends its job and sets the timer that `plan` gives, all at once.
    pub async fn finish_crawl(
        &self,
        job: &Job,
        url: &str,
        observation: Observation,
        plan: impl FnOnce(Recorded) -> Timer,
    ) -> Result<()> {
        let subject = Subject::Url(url.to_owned());
        let mut tx = self.begin().await?;
        tx.count_check(&subject.key(), &observation).await?;
        let recorded = tx
            .record(
                NewObservation {
                    subject,
                    owner: None,
                    observation,
                },
                Confirmation::Required,
            )
            .await?;
        tx.finish(job, Some(plan(recorded))).await?;
        tx.commit().await
    }
}

impl Tx {
    pub async fn record(
        &mut self,
        new_observation: NewObservation,
        confirmation: Confirmation,
    ) -> Result<Recorded> {
        Ok(self
            .record_together(vec![new_observation], confirmation)
            .await?[0])
    }

    /// None of them sees the others, so no two may be of one server or replace the same observation.
    pub async fn record_together(
        &mut self,
        new_observations: Vec<NewObservation>,
        confirmation: Confirmation,
    ) -> Result<Vec<Recorded>> {
        let keys: Vec<_> = new_observations
            .iter()
            .map(|new_observation| new_observation.subject.key())
            .collect();
        let wanted: Vec<_> = (keys.iter().zip(&new_observations))
            .map(|(key, new_observation)| {
                (
                    key,
                    new_observation.owner.as_deref().unwrap_or_default(),
                    new_observation.observation.source,
                )
            })
            .collect();
        let mut stored = fetch_each(&wanted, (&mut *self).into()).await?;
        let (mut results, mut stored_observations, mut news) = (Vec::new(), Vec::new(), Vec::new());
        for (
            subject_key,
            NewObservation {
                subject,
                owner,
                observation: mut seen,
            },
        ) in keys.into_iter().zip(new_observations)
        {
            let claimant = owner.as_deref().unwrap_or_default().to_owned();
            let earlier = stored
                .extract_if(.., |other| {
                    other.subject_key == subject_key && other.owner == claimant
                })
                .next();
            // An export has an endpoint's observation once for each version that lists it.
            let stands = |earlier: &&StoredObservation| {
                earlier.observation.checked_at > seen.checked_at || earlier.observation == seen
            };
            if let Some(earlier) = earlier.as_ref().filter(stands) {
                results.push(Recorded {
                    consecutive_failures: earlier.consecutive_failures,
                    needs_confirming: false,
                });
                continue;
            }
            let (recorded, outcome) = settle(&mut seen, earlier.as_ref(), confirmation);
            let mut change = what_is_new(earlier.as_ref(), &seen, outcome);
            if earlier.is_none()
                && seen.tools.is_some()
                && let Some(before) = self
                    .predecessor(owner.as_ref(), &subject_key, &seen)
                    .await?
            {
                let differences = diff::between(&before.observation, &seen);
                change = if differences.is_empty() {
                    change
                } else {
                    Some((ChangeKind::Changed, differences))
                };
            }
            let changed_at = match (&change, &earlier) {
                (None | Some((ChangeKind::Refreshed, _)), Some(earlier)) => {
                    earlier.summary.changed_at
                }
                _ => seen.checked_at.unwrap_or(self.now),
            };
            let summary = seen.summary(outcome, changed_at);
            if let Some((kind, differences)) = change {
                let before = earlier.as_ref().map(|earlier| &earlier.observation);
                let last_look =
                    before.and_then(|before| before.tools_checked_at.or(before.checked_at));
                news.push(ObservedChange {
                    subject,
                    owner,
                    kind,
                    detail: detail(summary.clone(), differences),
                    last_look,
                });
            }
            let (consecutive_failures, tool_list) = (
                recorded.consecutive_failures,
                earlier.and_then(|earlier| earlier.tool_list),
            );
            stored_observations.push(StoredObservation {
                subject_key,
                observation: seen,
                summary,
                consecutive_failures,
                owner: claimant,
                tool_list,
            });
            results.push(recorded);
        }
        self.put_observations(stored_observations).await?;
        self.announce(&news).await?;
        Ok(results)
    }
}

/// Fills `seen` in from the earlier observation, and returns the outcome that is believed too.
fn settle(
    seen: &mut Observation,
    earlier: Option<&StoredObservation>,
    confirmation: Confirmation,
) -> (Recorded, Outcome) {
    let has_failed = !seen.outcome.is_alive();
    let Some(earlier) = earlier else {
        return (
            Recorded {
                consecutive_failures: has_failed.into(),
                needs_confirming: false,
            },
            seen.outcome,
        );
    };
    let has_tools =
        |observation: &Observation| observation.tools.as_ref().map(|tools| !tools.is_empty());
    let was_emptied =
        has_tools(seen) == Some(false) && has_tools(&earlier.observation) == Some(true);
    let needs_confirming = confirmation == Confirmation::Required
        && (was_emptied || has_failed)
        && earlier.consecutive_failures == 0;
    if needs_confirming && was_emptied {
        seen.tools = None;
    }
    if seen.inherit(&earlier.observation) {
        seen.conclude();
    }
    let consecutive_failures = if needs_confirming || has_failed {
        earlier.consecutive_failures + 1
    } else {
        0
    };
    (
        Recorded {
            consecutive_failures,
            needs_confirming,
        },
        if needs_confirming {
            earlier.summary.outcome
        } else {
            seen.outcome
        },
    )
}

fn what_is_new(
    earlier: Option<&StoredObservation>,
    seen: &Observation,
    outcome: Outcome,
) -> Option<(ChangeKind, Vec<Difference>)> {
    let Some(StoredObservation {
        observation: before,
        summary,
        ..
    }) = earlier
    else {
        return Some((ChangeKind::Observed, Vec::new()));
    };
    let mut differences = diff::between(before, seen);
    let kind = if !differences.is_empty() {
        ChangeKind::Changed
    } else if before.tools.is_none() && seen.tools.is_some() {
        ChangeKind::Observed
    } else if outcome != summary.outcome {
        ChangeKind::Outcome
    } else if lasting_part(before) != lasting_part(seen)
        || !ListKind::ALL
            .iter()
            .all(|kind| same_items(before.list(*kind), seen.list(*kind)))
    {
        ChangeKind::Refreshed
    } else {
        return None;
    };
    if outcome != summary.outcome {
        differences.push(Difference::new(
            DifferenceKind::Outcome,
            json!(summary.outcome),
            json!(outcome),
        ));
    }
    Some((kind, differences))
}

/// Whatever their order and their `_meta`.
fn same_items(before: Option<&Vec<Value>>, after: Option<&Vec<Value>>) -> bool {
    let sorted = |items: &Vec<Value>| {
        let mut forms: Vec<_> = items
            .iter()
            .map(|item| json::canonical(&without_meta(item)))
            .collect();
        forms.sort();
        forms
    };
    before == after || before.map(sorted) == after.map(sorted)
}

/// What a reader would notice changing, beside the lists.
fn lasting_part(seen: &Observation) -> Vec<u8> {
    let card = seen.card.as_ref().map(|card| (&card.url, &card.document));
    let protocol = (
        &seen.transport,
        &seen.era,
        &seen.protocol_version,
        &seen.server_info,
        &seen.capabilities,
    );
    json::canonical(&(
        card,
        protocol,
        &seen.instructions,
        &seen.fingerprint,
        &seen.auth,
        &seen.findings,
    ))
}

fn detail(summary: Observed, differences: Vec<Difference>) -> Detail {
    Detail {
        subject: summary.subject,
        source: Some(summary.source),
        fingerprint: summary.fingerprint,
        ..Detail::with_differences(differences)
    }
}
