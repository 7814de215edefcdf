//! Taking in an observation: what it keeps of the last one, and what it adds to the log.

use std::collections::BTreeMap;

use mcpdex_model::{
    Observation, Outcome, Subject, Timestamp,
    change::{ChangeKind, Detail},
    diff::{self, Difference, DifferenceKind},
    json,
    observation::{ListKind, Observed, without_meta},
};
use serde_json::json;

use crate::{
    Catalog, Job, Result, Sighting, Timer,
    observations::fetch_one,
    tx::{Note, Tx},
};

/// Of each kind of change to one subject, this many keep their text.
const DETAILS_KEPT: usize = 50;

#[derive(Debug, Clone, Copy)]
pub struct Recorded {
    /// Crawls in a row, this one included, that failed or came back empty.
    pub setbacks: u32,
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
        let recorded = tx.record(&subject, None, observation, true).await?;
        tx.finish(job, Some(plan(recorded))).await?;
        tx.commit().await
    }
}

impl Tx {
    /// `seen` has been concluded, outside the write lock. `owner` is the name that a claim belongs to.
    /// With `wary`, one failure or one empty list is not yet believed.
    pub async fn record(
        &mut self,
        subject: &Subject,
        owner: Option<&str>,
        mut seen: Observation,
        wary: bool,
    ) -> Result<Recorded> {
        let subject_key = subject.key();
        let earlier =
            fetch_one(&subject_key, owner.unwrap_or_default(), seen.source.as_str(), (&mut *self).into()).await?;
        let mut recorded = Recorded { setbacks: u32::from(!seen.outcome.is_alive()), needs_confirming: false };
        let mut outcome = seen.outcome;
        if let Some(earlier) = &earlier {
            if earlier.observation.checked_at > seen.checked_at {
                return Ok(Recorded { setbacks: earlier.setbacks, ..recorded });
            }
            let has_tools = |observation: &Observation| observation.tools.as_ref().map(|tools| !tools.is_empty());
            let was_emptied = has_tools(&seen) == Some(false) && has_tools(&earlier.observation) == Some(true);
            let is_setback = was_emptied || !seen.outcome.is_alive();
            recorded.needs_confirming = wary && is_setback && earlier.setbacks == 0;
            recorded.setbacks =
                if recorded.needs_confirming || !seen.outcome.is_alive() { earlier.setbacks + 1 } else { 0 };
            if recorded.needs_confirming {
                (outcome, seen.tools) = (earlier.summary.outcome, seen.tools.filter(|_| !was_emptied));
            }
            let stands_alone = seen.outcome == Outcome::Ok && seen.tools.is_some() && seen.prompts.is_some();
            seen.inherit(&earlier.observation);
            if !stands_alone {
                seen.conclude();
            }
        }

        let mut news = what_is_new(earlier.as_ref(), &seen, outcome);
        if earlier.is_none()
            && seen.tools.is_some()
            && let Some(before) = self.predecessor(owner, &subject_key, &seen).await?
        {
            let differences = diff::between(&before.observation, &seen);
            news = if differences.is_empty() { news } else { Some((ChangeKind::Changed, differences)) };
        }
        let changed_at = match (&news, &earlier) {
            (None | Some((ChangeKind::Refreshed, _)), Some(earlier)) => earlier.summary.changed_at,
            _ => seen.checked_at.unwrap_or(self.now),
        };
        let summary = seen.summary(outcome, changed_at);
        let sighting =
            Sighting { subject_key, observation: seen, summary: summary.clone(), setbacks: recorded.setbacks };
        self.put_sighting(owner.unwrap_or_default(), sighting, earlier.is_none()).await?;
        if let Some((kind, differences)) = news {
            let last_look =
                earlier.and_then(|earlier| earlier.observation.tools_checked_at.or(earlier.observation.checked_at));
            self.announce(subject, owner, kind, detail(summary, differences), last_look).await?;
        }
        Ok(recorded)
    }

    /// Updates every version that lists the subject, and logs one change for each of their names.
    async fn announce(
        &mut self,
        subject: &Subject,
        owner: Option<&str>,
        kind: ChangeKind,
        detail: Detail,
        last_look: Option<Timestamp>,
    ) -> Result<()> {
        let columns = "SELECT v.name, v.version, v.published_at FROM versions v";
        let listers = match subject {
            Subject::Entry(version) => sql!(columns).bind(" WHERE v.version = ", version),
            _ => sql!(columns).bind(
                " JOIN subjects s ON s.name = v.name AND s.version = v.version WHERE s.subject = ",
                subject.key(),
            ),
        };
        let listers = owner.into_iter().fold(listers, |query, name| query.bind(" AND v.name = ", name));
        let listers: Vec<(String, String, i64)> = listers.push(" ORDER BY v.published_at").all(&mut *self).await?;
        self.refresh_observed(&listers.iter().map(|(name, version, _)| (&**name, &**version)).collect::<Vec<_>>())
            .await?;
        let newest: BTreeMap<_, _> =
            listers.iter().map(|(name, version, published_at)| (name, (version, Timestamp(*published_at)))).collect();
        let mut detail_id = None;
        if kind != ChangeKind::Refreshed && !newest.is_empty() {
            let topic = format!("{} {} {kind}", subject.key(), owner.unwrap_or_default());
            detail_id = Some(self.store_detail(Some(&topic), &detail).await?);
            let prune = "DELETE FROM details WHERE topic = $1 AND id <= (SELECT id FROM details WHERE topic = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)";
            if kind != ChangeKind::Observed {
                sql!(prune, topic, DETAILS_KEPT).run(&mut *self).await?;
            }
        }
        for (name, (version, published_at)) in newest {
            let silent =
                (kind == ChangeKind::Changed).then(|| last_look.is_some_and(|last_look| published_at <= last_look));
            self.log_sharing(Note { silent, ..Note::new(kind, name, Some(version)) }, detail_id);
        }
        Ok(())
    }
}

fn what_is_new(
    earlier: Option<&Sighting>,
    seen: &Observation,
    outcome: Outcome,
) -> Option<(ChangeKind, Vec<Difference>)> {
    let Some(Sighting { observation: before, summary, .. }) = earlier else {
        return Some((ChangeKind::Observed, Vec::new()));
    };
    let mut differences = diff::between(before, seen);
    let kind = if !differences.is_empty() {
        ChangeKind::Changed
    } else if before.tools.is_none() && seen.tools.is_some() {
        ChangeKind::Observed
    } else if outcome != summary.outcome {
        ChangeKind::Outcome
    } else if lasting_part(before) != lasting_part(seen) {
        ChangeKind::Refreshed
    } else {
        return None;
    };
    if outcome != summary.outcome {
        differences.push(Difference::new(DifferenceKind::Outcome, json!(summary.outcome), json!(outcome)));
    }
    Some((kind, differences))
}

/// What a reader would notice changing, in a form that order does not affect.
fn lasting_part(seen: &Observation) -> Vec<u8> {
    let sorted = |kind: &ListKind| {
        let mut forms: Vec<_> =
            seen.list(*kind)?.iter().map(|item| json::sha256(&json::canonical(&without_meta(item)))).collect();
        forms.sort();
        Some(forms)
    };
    let lists: Vec<_> = ListKind::ALL.iter().map(sorted).collect();
    let card = seen.card.as_ref().map(|card| (&card.url, &card.document));
    let protocol = (&seen.transport, &seen.era, &seen.protocol_version, &seen.server_info, &seen.capabilities);
    json::canonical(&(lists, card, protocol, &seen.instructions, &seen.fingerprint, &seen.auth, &seen.findings))
}

fn detail(summary: Observed, differences: Vec<Difference>) -> Detail {
    Detail {
        subject: summary.subject,
        source: Some(summary.source),
        fingerprint: summary.fingerprint,
        ..Detail::with_differences(differences)
    }
}
