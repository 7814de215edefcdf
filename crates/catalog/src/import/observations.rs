//! Storing the observations that come with imported entries.

use std::collections::HashMap;

use mcpdex_model::{
    Entry, Observation, ServerName, Source, Subject, SubjectKey, Timestamp, VersionId,
};

use crate::{
    Result,
    blocks::Blocks,
    recording::{Confirmation, NewObservation},
    sql::ROWS_AT_ONCE,
    tx::Tx,
};

impl Tx {
    pub(super) async fn import_observations(&mut self, entries: Vec<Entry>) -> Result<()> {
        let blocks = Blocks::load(&mut *self).await?;

        let mut rounds = Rounds::default();
        for entry in entries {
            if entry.observations.is_empty() || blocks.is_blocked(entry.name(), entry.version()) {
                continue;
            }

            let id = entry.document.id();
            let listed = self.catalog.watched_subjects(entry.document.server());
            for observation in entry.observations {
                rounds.add(&id.name, attribute(observation, id, &listed, self.now));
            }
        }

        for round in rounds.rounds {
            self.record_together(round, Confirmation::NotRequired)
                .await?;
        }
        Ok(())
    }
}

/// Decides what an observation is of, and whose it is. `listed` are the subjects of its entry.
fn attribute(
    mut observation: Observation,
    id: &VersionId,
    listed: &[Subject],
    now: Timestamp,
) -> NewObservation {
    // A date in the future would outrank every crawl until then.
    observation.checked_at = observation.checked_at.map(|at| at.min(now));

    // An entry cannot speak for a subject that it does not list.
    let subject = observation
        .subject()
        .filter(|subject| listed.contains(subject));

    // A crawl is shared by all names that list its subject. Anything else belongs to one name.
    let is_shared = subject.is_some() && observation.source == Source::Crawl;
    NewObservation {
        subject: subject.unwrap_or_else(|| Subject::Entry(id.version.clone())),
        owner: (!is_shared).then(|| id.name.clone()),
        observation,
    }
}

/// Groups of observations that can be recorded together. Two of one server, or of one shared
/// subject, go into different rounds and keep their order.
#[derive(Default)]
struct Rounds {
    rounds: Vec<Vec<NewObservation>>,
    /// No round before this one takes more.
    first_open: usize,
    next_for_name: HashMap<ServerName, usize>,
    next_for_subject: HashMap<SubjectKey, usize>,
}

impl Rounds {
    fn add(&mut self, name: &ServerName, observation: NewObservation) {
        let next_for_name = self.next_for_name.entry(name.clone()).or_default();
        let mut round = self.first_open.max(*next_for_name);

        if observation.owner.is_none() {
            let key = observation.subject.key();
            let next_for_subject = self.next_for_subject.entry(key).or_default();
            round = round.max(*next_for_subject);
            *next_for_subject = round + 1;
        }
        *next_for_name = round + 1;

        if round == self.rounds.len() {
            self.rounds.push(Vec::new());
        }
        self.rounds[round].push(observation);
        if self.rounds[round].len() == ROWS_AT_ONCE {
            self.first_open = round + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::Outcome;

    use super::*;

    const LISTED: &str = "https://listed.example/mcp";
    const OTHER: &str = "https://other.example/mcp";
    const NOW: Timestamp = Timestamp(10);

    /// An observation from the future, in version 1 of an entry that lists [`LISTED`].
    fn imported(name: &str, source: Source, url: &str) -> NewObservation {
        let observation = Observation {
            url: Some(url.to_owned()),
            checked_at: Some(Timestamp(NOW.0 + 1)),
            ..Observation::new(Outcome::Ok, source)
        };
        let id = VersionId {
            name: name.parse().unwrap(),
            version: "1".parse().unwrap(),
        };
        attribute(observation, &id, &[Subject::Url(LISTED.into())], NOW)
    }

    #[test]
    fn only_a_crawl_of_a_listed_subject_is_shared() {
        let endpoint = Subject::Url(LISTED.into());
        let whole_version = Subject::Entry("1".parse().unwrap());

        let cases = [
            (Source::Crawl, LISTED, &endpoint, None),
            (Source::Publisher, LISTED, &endpoint, Some("a/x")),
            (Source::Crawl, OTHER, &whole_version, Some("a/x")),
        ];
        for (source, url, subject, owner) in cases {
            let new = imported("a/x", source, url);

            assert_eq!(&new.subject, subject);
            assert_eq!(new.owner.as_deref(), owner);
            assert_eq!(new.observation.checked_at, Some(NOW));
        }
    }

    #[test]
    fn observations_that_depend_on_one_another_take_turns() {
        use Source::{Crawl, Publisher};

        let cases = [
            ([("a/x", Publisher), ("a/y", Publisher)], vec![2]),
            ([("a/x", Publisher), ("a/y", Crawl)], vec![2]),
            ([("a/x", Publisher), ("a/x", Crawl)], vec![1, 1]),
            ([("a/x", Crawl), ("a/y", Crawl)], vec![1, 1]),
        ];
        for (observations, expected) in cases {
            let mut rounds = Rounds::default();
            for (name, source) in observations {
                rounds.add(&name.parse().unwrap(), imported(name, source, LISTED));
            }

            let sizes: Vec<_> = rounds.rounds.iter().map(Vec::len).collect();
            assert_eq!(sizes, expected, "{observations:?}");
        }
    }
}
