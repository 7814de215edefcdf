//! Storing a new observation in place of the last one.
//!
//! Comparing and serialising long lists is slow. So it is done first, by [`prepare`], which needs no
//! write lock, and the transaction only stores the result.

use std::collections::HashMap;

use mcpdex_model::{
    Digest, Observation, ServerName, Subject, SubjectKey, Timestamp,
    change::{ChangeKind, Detail},
    findings::{Ledger, News},
    json,
    observation::Observed,
};

pub(crate) use crate::assessment::Confirmation;
use crate::{
    Catalog, Result, StoredObservation,
    announce::{LogEntry, ObservedChange},
    assessment::{self, Assessment, Recorded},
    error::parse_text,
    observations::{self, ObservationId, ObservationRow},
    previews::{ListPreview, MAX_SMALL_BODY_BYTES, MAX_SMALL_LIST_BYTES, ObservationPreview},
    sql::{Argument, On, Sql},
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

pub(crate) struct Prepared {
    pub recorded: Recorded,
    /// `None` if the stored observation stays.
    update: Option<Update>,
}

struct Update {
    row: Vec<Argument>,
    /// The statements that store or delete previews.
    previews: Vec<Sql>,
    new_list: Option<NewList>,
    replaced_list: Option<Digest>,
    change: Option<ObservedChange>,
    bytes: usize,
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

/// An observation that has been compared with the stored one, outside the write lock.
pub(crate) struct Pending {
    pub id: ObservationId,
    pub prepared: Prepared,
    /// The `tool_list` and the `body` that it was compared with.
    read: Option<(Option<String>, String)>,
}

/// What it takes to start again. Many crawls wait for the lock at once, and text is small.
pub(crate) struct Spare {
    subject: Subject,
    owner: Option<ServerName>,
    text: String,
}

impl Spare {
    pub fn of(new: &NewObservation) -> Self {
        Self {
            subject: new.subject.clone(),
            owner: new.owner.clone(),
            text: json::to_string(&new.observation),
        }
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn restore(&self) -> Result<NewObservation> {
        Ok(NewObservation {
            observation: serde_json::from_str(&self.text)?,
            subject: self.subject.clone(),
            owner: self.owner.clone(),
        })
    }
}

impl Pending {
    /// About how much it writes.
    pub fn bytes(&self) -> usize {
        self.prepared
            .update
            .as_ref()
            .map_or(0, |update| update.bytes)
    }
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
    pub(crate) async fn compare_with_stored(
        &self,
        new: NewObservation,
        confirmation: Confirmation,
    ) -> Result<Pending> {
        let id = new.id();
        let earlier = observations::fetch_rows(std::slice::from_ref(&id), self.into())
            .await?
            .pop();
        let prepared = prepare(new, earlier.as_ref(), confirmation, self.into()).await?;
        Ok(Pending {
            id,
            prepared,
            read: earlier.map(|row| (row.tool_list, row.body)),
        })
    }

    pub(crate) async fn begin_recording(
        &self,
        new: NewObservation,
        confirmation: Confirmation,
    ) -> Result<Recording> {
        let spare = Spare::of(&new);
        let pending = self.compare_with_stored(new, confirmation).await?;

        let mut tx = self.begin().await?;
        let recorded = if tx.are_still_current(&[&pending]).await? {
            let recorded = pending.prepared.recorded;
            tx.store_pending(vec![pending]).await?;
            recorded
        } else {
            // Another write came between, which is rare. Start again, this time under the lock.
            tx.record_together(vec![spare.restore()?], confirmation)
                .await?[0]
        };
        Ok(Recording { tx, recorded })
    }
}

#[derive(sqlx::FromRow)]
struct ContentRow {
    #[sqlx(flatten)]
    id: ObservationId,
    tool_list: Option<String>,
    body: String,
}

impl Tx {
    /// Whether no other write has come since they were compared.
    pub async fn are_still_current(&mut self, all: &[&Pending]) -> Result<bool> {
        let ids = all.iter().map(|pending| &pending.id);
        let wanted = ids.map(|id| row![&id.subject, &id.owner, id.source.as_str()]);
        let query = sql!("WITH wanted (subject, owner, source) AS (")
            .values(wanted)
            .push(
                ") SELECT subject, owner, source, tool_list, body FROM observations
             WHERE (subject, owner, source) IN (SELECT * FROM wanted)",
            );

        let mut stored = HashMap::new();
        for row in query.all::<ContentRow>(self).await? {
            stored.insert(row.id, (row.tool_list, row.body));
        }
        Ok(all
            .iter()
            .all(|pending| stored.get(&pending.id) == pending.read.as_ref()))
    }

    /// No two may replace the same row.
    pub async fn store_pending(&mut self, all: Vec<Pending>) -> Result<()> {
        let updates = all
            .into_iter()
            .filter_map(|pending| pending.prepared.update);
        self.store(updates.collect()).await
    }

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
        let mut previews = Vec::new();
        let mut changes = Vec::new();
        for update in updates {
            previews.extend(update.previews);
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
        for statement in previews {
            statement.run(&mut *self).await?;
        }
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
            earlier_row.is_some_and(|row| row.has_preview),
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
        had_preview: bool,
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

        let body = json::to_string(&observation);
        let bytes = body.len() + new_list.as_ref().map_or(0, |list| list.text.len());

        let instructions = match &list {
            Some(list) => list.instructions.clone(),
            None => observation.instructions.clone(),
        };
        let mut previews = Vec::new();
        if body.len().max(instructions.as_ref().map_or(0, String::len)) > MAX_SMALL_BODY_BYTES {
            previews.push(ObservationPreview::of(observation, instructions.as_deref()).upsert(&id));
        } else if had_preview {
            previews.push(id.find(sql!("DELETE FROM observation_previews AS o")));
        }
        if let (Some(list), Some(new)) = (&list, &new_list)
            && new.text.len() > MAX_SMALL_LIST_BYTES
        {
            previews.push(ListPreview::of(list).insert(&new.digest));
        }

        let row = row![
            &id.subject,
            id.owner,
            id.source.as_str(),
            i64::from(assessment.recorded.consecutive_failures),
            json::to_string(&summary),
            digest,
            body,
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
            previews,
            bytes,
            new_list,
            replaced_list: earlier_list.filter(|_| !is_same_list),
            change,
        }
    }
}

impl NewList {
    /// A list that was cut short comes without a fingerprint.
    fn new(list: &ItemList, digest: Digest, fingerprint: Option<&Digest>) -> Self {
        let text = json::to_string(list);
        let mut summary = None;
        if list.tools.len() >= LONG_LIST || text.len() > MAX_SMALL_BODY_BYTES {
            let fingerprint = fingerprint.cloned().unwrap_or_else(|| list.fingerprint());
            summary = Some(list.summary(digest.clone(), fingerprint));
        }
        Self {
            digest,
            text,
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
        let listed = sql!("SELECT o.subject, o.owner, o.source FROM observations o");
        let listed = observations::of_version(listed, &id.name, &id.version);
        for id in listed.all::<ObservationId>(on.again()).await? {
            if id.source != new.observation.source {
                continue;
            }
            for row in observations::fetch_rows(&[id], on.again()).await? {
                let stored = row.parse()?;
                if could_precede(&stored.observation, &new.observation) {
                    return Ok(Some(stored.observation));
                }
            }
        }
    }
    Ok(None)
}

/// The newest observed versions of the subject's server that do not list it. One change is logged
/// for all who list a URL, so a URL has a server only if a single name lists it.
fn versions_without(subject: &SubjectKey, owner: Option<&ServerName>) -> crate::sql::Sql {
    // `|| ''` has the name looked up by its subject, and the subjects by their version.
    sql!(
        "SELECT name, version FROM versions v
         WHERE observed IS NOT NULL
           AND name = COALESCE(?, (
               SELECT MIN(name || '') FROM subjects WHERE subject = ?
               HAVING MIN(name || '') = MAX(name || '')))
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
