//! Storing a new observation in place of the last one.
//!
//! Comparing and serialising long lists is slow. So it is done first, by [`prepare`], which needs no
//! write lock, and the transaction only stores the result.

use mcpdex_model::{
    Digest, Observation, ServerName, Subject, SubjectKey, Timestamp,
    change::{ChangeKind, Detail},
    findings::{Ledger, News},
    json,
    observation::Observed,
};

pub(crate) use crate::assessment::Confirmation;
use crate::{
    Catalog, Job, Result, StoredObservation, Timer,
    announce::{LogEntry, ObservedChange},
    assessment::{self, Assessment, Recorded},
    error::parse_text,
    observations::{self, ObservationId, ObservationRow},
    sql::{Argument, On},
    tool_lists::{self, ItemList, ToolListSummary},
    tx::Tx,
    versions::fetch_ids,
};

/// From this many tools on, a list is summarised before the lock is taken, in case a collection
/// needs the summary.
const LONG_LIST: usize = 100;

/// An observation on its way in. It has been concluded.
pub(crate) struct NewObservation {
    pub subject: Subject,
    /// The name that a report or a sandbox run belongs to.
    pub owner: Option<ServerName>,
    pub observation: Observation,
}

/// An observation that is stored in a transaction, which the caller has to commit.
pub(crate) struct Recording {
    pub tx: Tx,
    pub recorded: Recorded,
}

struct Prepared {
    recorded: Recorded,
    /// `None` if the stored observation stays.
    update: Option<Update>,
}

struct Update {
    row: Vec<Argument>,
    new_list: Option<NewList>,
    replaced_list: Option<Digest>,
    change: Option<ObservedChange>,
}

struct NewList {
    digest: Digest,
    text: String,
    summary: Option<ToolListSummary>,
}

/// What is new in an observation's findings, and the ledger to store with it.
struct FindingsUpdate {
    ledger: Ledger,
    news: News,
}

/// The columns that tell whether a row has been written since it was read.
#[derive(PartialEq, sqlx::FromRow)]
struct RowContent {
    tool_list: Option<String>,
    body: String,
}

impl NewObservation {
    pub fn id(&self) -> ObservationId {
        ObservationId::new(
            self.subject.key(),
            self.owner.as_ref(),
            self.observation.source,
        )
    }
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
        let subject_key = subject.key();
        let outcome = observation.outcome;
        let latency_ms = observation.latency_ms;
        let new = NewObservation {
            subject,
            owner: None,
            observation,
        };

        let Recording { mut tx, recorded } =
            self.begin_recording(new, Confirmation::Required).await?;
        tx.count_check(&subject_key, outcome, latency_ms).await?;
        tx.finish(job, Some(plan(recorded))).await?;
        tx.commit().await
    }

    pub(crate) async fn begin_recording(
        &self,
        new: NewObservation,
        confirmation: Confirmation,
    ) -> Result<Recording> {
        let id = new.id();
        let subject = new.subject.clone();
        let owner = new.owner.clone();
        // In case it has to start again. Many crawls wait for the lock at once, and text is small.
        let as_text = json::to_string(&new.observation);

        let earlier = observations::fetch_rows(std::slice::from_ref(&id), self.into())
            .await?
            .pop();
        let prepared = prepare(new, earlier.as_ref(), confirmation, self.into()).await?;
        let read = earlier.map(|row| RowContent {
            tool_list: row.tool_list,
            body: row.body,
        });

        let mut tx = self.begin().await?;
        let current = id.find(sql!("SELECT tool_list, body FROM observations o"));
        let recorded = if current.optional(&mut tx).await? == read {
            let recorded = prepared.recorded;
            tx.store(prepared.update.into_iter().collect()).await?;
            recorded
        } else {
            // Another write came between, which is rare. Start again, this time under the lock.
            let observation = serde_json::from_str(&as_text)?;
            let new = NewObservation {
                subject,
                owner,
                observation,
            };
            tx.record_together(vec![new], confirmation).await?[0]
        };
        Ok(Recording { tx, recorded })
    }
}

impl Tx {
    /// None of them sees the others, so no two may be of one server or replace the same row.
    pub async fn record_together(
        &mut self,
        new_observations: Vec<NewObservation>,
        confirmation: Confirmation,
    ) -> Result<Vec<Recorded>> {
        let ids: Vec<ObservationId> = new_observations.iter().map(NewObservation::id).collect();
        let rows = observations::fetch_rows(&ids, self.into()).await?;

        let mut results = Vec::new();
        let mut updates = Vec::new();
        for (id, new) in ids.iter().zip(new_observations) {
            let earlier = rows.iter().find(|row| row.id == *id);
            let prepared = prepare(new, earlier, confirmation, self.into()).await?;
            results.push(prepared.recorded);
            updates.extend(prepared.update);
        }

        self.store(updates).await?;
        Ok(results)
    }

    async fn store(&mut self, updates: Vec<Update>) -> Result<()> {
        let mut rows = Vec::new();
        let mut new_lists = Vec::new();
        let mut replaced_lists = Vec::new();
        let mut changes = Vec::new();
        for update in updates {
            rows.push(update.row);
            new_lists.extend(update.new_list);
            replaced_lists.extend(update.replaced_list);
            changes.extend(update.change);
        }

        self.insert_new_lists(new_lists).await?;
        self.insert_rows(
            "INSERT INTO observations (
                 subject, owner, source, setbacks, summary, tool_list, body, logged_findings
             )",
            rows,
            " ON CONFLICT (subject, owner, source) DO UPDATE
              SET setbacks = excluded.setbacks, summary = excluded.summary,
                  tool_list = excluded.tool_list, body = excluded.body,
                  logged_findings = excluded.logged_findings",
        )
        .await?;
        self.delete_lists_if_unused(&replaced_lists).await?;
        self.announce(&changes).await
    }

    async fn insert_new_lists(&mut self, lists: Vec<NewList>) -> Result<()> {
        let mut rows = Vec::new();
        let mut summaries = Vec::new();
        for list in lists {
            rows.push(row![list.digest, list.text]);
            summaries.extend(list.summary);
        }

        let insert = "INSERT INTO tool_lists (digest, body)";
        self.insert_rows(insert, rows, " ON CONFLICT DO NOTHING")
            .await?;
        for summary in &summaries {
            tool_lists::insert_summary(summary, self.into()).await?;
        }
        Ok(())
    }
}

async fn prepare(
    mut new: NewObservation,
    earlier_row: Option<&ObservationRow>,
    confirmation: Confirmation,
    on: On<'_>,
) -> Result<Prepared> {
    let earlier = earlier_row.map(ObservationRow::parse).transpose()?;

    let mut predecessor = None;
    let assessment = match &earlier {
        Some(earlier) if assessment::is_old_news(&new.observation, &earlier.observation) => {
            let recorded = Recorded {
                consecutive_failures: earlier.consecutive_failures,
                needs_confirming: false,
            };
            return Ok(Prepared {
                recorded,
                update: None,
            });
        }
        Some(earlier) => assessment::assess_next(&mut new.observation, earlier, confirmation),
        None => {
            predecessor = find_predecessor(&new, on).await?;
            assessment::assess_first(&new.observation, predecessor.as_ref())
        }
    };

    let before = earlier.as_ref().map(|earlier| &earlier.observation);
    let mut ledger = ledger_so_far(earlier_row, before.or(predecessor.as_ref()))?;
    let look = assessment.look(&new.observation, confirmation);
    let news = ledger.update(&new.observation.findings, look, Timestamp::now());
    let findings = FindingsUpdate { ledger, news };

    let earlier_list = earlier_row.and_then(|row| row.tool_list.as_deref());
    let earlier_list = earlier_list.map(parse_text).transpose()?;
    Ok(Prepared {
        recorded: assessment.recorded,
        update: Some(Update::new(
            new,
            assessment,
            findings,
            earlier.as_ref(),
            earlier_list,
        )),
    })
}

/// A new subject has no ledger yet, and neither has a row that an earlier release stored.
fn ledger_so_far(row: Option<&ObservationRow>, before: Option<&Observation>) -> Result<Ledger> {
    if let Some(text) = row.and_then(|row| row.logged_findings.as_deref()) {
        return Ok(serde_json::from_str(text)?);
    }
    let known = before.map(|before| Ledger::knowing(&before.findings));
    Ok(known.unwrap_or_default())
}

impl Update {
    fn new(
        new: NewObservation,
        assessment: Assessment,
        findings: FindingsUpdate,
        earlier: Option<&StoredObservation>,
        earlier_list: Option<Digest>,
    ) -> Self {
        let id = new.id();
        let NewObservation {
            subject,
            owner,
            mut observation,
        } = new;
        let changed_at = changed_at(&observation, &assessment, earlier);
        let summary = observation.summary(assessment.settled_outcome, changed_at);

        let list = ItemList::take_tools_from(&mut observation);
        let fingerprint = observation.fingerprint.as_ref();
        let digest = list.as_ref().map(|list| list.digest(fingerprint));
        let is_same_list = digest == earlier_list;
        let new_list = match (&list, &digest) {
            (Some(list), Some(digest)) if !is_same_list => {
                Some(NewList::new(list, digest.clone(), fingerprint))
            }
            _ => None,
        };

        let row = row![
            &id.subject,
            id.owner,
            id.source.as_str(),
            i64::from(assessment.recorded.consecutive_failures),
            json::to_string(&summary),
            digest,
            json::to_string(&observation),
            json::to_string(&findings.ledger),
        ];
        let entries = log_entries(assessment.change, findings.news, &summary);
        let change = (!entries.is_empty()).then(|| ObservedChange {
            subject,
            subject_key: id.subject,
            owner,
            entries,
            last_look: earlier.and_then(last_look),
        });
        Self {
            row,
            new_list,
            replaced_list: earlier_list.filter(|_| !is_same_list),
            change,
        }
    }
}

impl NewList {
    /// A list that was cut short comes without a fingerprint.
    fn new(list: &ItemList, digest: Digest, fingerprint: Option<&Digest>) -> Self {
        let mut summary = None;
        if list.tools.len() >= LONG_LIST {
            let fingerprint = fingerprint.cloned().unwrap_or_else(|| list.fingerprint());
            summary = Some(list.summary(digest.clone(), fingerprint));
        }
        Self {
            digest,
            text: json::to_string(list),
            summary,
        }
    }
}

/// The change itself comes first, and then what it did to the findings.
fn log_entries(
    change: Option<assessment::Change>,
    news: News,
    summary: &Observed,
) -> Vec<LogEntry> {
    let entry = |kind, detail: Detail| LogEntry {
        kind,
        detail: Detail {
            subject: summary.subject.clone(),
            source: Some(summary.source),
            fingerprint: summary.fingerprint.clone(),
            ..detail
        },
    };

    let mut entries = Vec::new();
    if let Some(change) = change {
        let detail = Detail::with_differences(change.differences);
        entries.push(entry(change.kind, detail));
    }
    for (kind, findings) in [
        (ChangeKind::FindingCleared, news.cleared),
        (ChangeKind::FindingAppeared, news.appeared),
    ] {
        if !findings.is_empty() {
            entries.push(entry(kind, Detail::with_findings(findings)));
        }
    }
    entries
}

/// A refresh is too slight to count as a change.
fn changed_at(
    observation: &Observation,
    assessment: &Assessment,
    earlier: Option<&StoredObservation>,
) -> Timestamp {
    let kind = assessment.change.as_ref().map(|change| change.kind);
    match (kind, earlier) {
        (None | Some(ChangeKind::Refreshed), Some(earlier)) => earlier.summary.changed_at,
        _ => observation.checked_at.unwrap_or_else(Timestamp::now),
    }
}

fn last_look(earlier: &StoredObservation) -> Option<Timestamp> {
    let observation = &earlier.observation;
    observation.tools_checked_at.or(observation.checked_at)
}

/// What a new subject took the place of in one of its server's last observed versions: an endpoint,
/// the same package, or the version as a whole.
async fn find_predecessor(new: &NewObservation, mut on: On<'_>) -> Result<Option<Observation>> {
    if new.observation.tools.is_none() {
        return Ok(None);
    }

    let key = new.subject.key();
    for id in fetch_ids(versions_without(&key, new.owner.as_ref()), on.again()).await? {
        for stored in observations::fetch_of_version(&id.name, &id.version, on.again()).await? {
            if could_precede(&stored.observation, &new.observation) {
                return Ok(Some(stored.observation));
            }
        }
    }
    Ok(None)
}

/// The newest observed versions of the subject's server that do not list it. One change is logged
/// for all who list a URL, so a URL has a server only if a single name lists it.
fn versions_without(subject: &SubjectKey, owner: Option<&ServerName>) -> crate::sql::Sql {
    // `|| ''` makes SQLite look the subjects up by their version.
    sql!(
        "SELECT name, version FROM versions v
         WHERE observed IS NOT NULL
           AND name = COALESCE(?, (
               SELECT MIN(name) FROM subjects WHERE subject = ? HAVING MIN(name) = MAX(name)))
           AND NOT EXISTS (
               SELECT 1 FROM subjects s
               WHERE s.name = v.name AND s.version = v.version AND s.subject || '' = ?)
         ORDER BY published_at DESC LIMIT 3",
        owner,
        subject,
        subject,
    )
}

fn could_precede(old: &Observation, new: &Observation) -> bool {
    let is_same_package = match (&old.package, &new.package) {
        (Some(old), Some(new)) => old.is_same_package_as(new),
        (old, new) => old.is_none() && new.is_none(),
    };
    let is_same_kind = old.url.is_some() == new.url.is_some() && is_same_package;
    is_same_kind && old.source == new.source && old.tools.is_some()
}
