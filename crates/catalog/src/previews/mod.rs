//! Reading as much of a version's observations as a page shows, whatever their size.
//!
//! A small observation is read as it is. A large one has a preview, which was made when it was
//! stored. Its tools have a preview of their own, which all who share the list share too.

mod stored;

use std::{
    collections::{BTreeMap, HashMap},
    slice,
};

use mcpdex_model::{
    Observation, SubjectKey,
    observation::{ListKind, Observed, excerpt::ListExtent},
};
pub(crate) use stored::{
    ListPreview, MAX_SMALL_BODY_BYTES, MAX_SMALL_LIST_BYTES, ObservationPreview,
};

use crate::{
    Catalog, Result, StoredVersion,
    observations::{IN_ORDER, ObservationId, disagreements, whole_version_key},
    room::Reservation,
    sql::Sql,
    tool_lists::{self, ItemList},
};

/// Of all the lists of tools of one version together. The first is always read.
const MAX_TOOL_BYTES: usize = 2 << 20;

/// An observation with only the first items of each list, and the start of each long text.
#[derive(Debug)]
pub struct Preview {
    pub subject_key: SubjectKey,
    pub observation: Observation,
    /// Its outcome is the settled one, which one failure does not move.
    pub summary: Observed,
    /// For each list that is known.
    pub extents: BTreeMap<ListKind, ListExtent>,
    /// Something outside its lists is left out.
    pub is_abridged: bool,
    /// The key of its tools, for [`Catalog::tool_list_text`].
    pub tool_list: Option<String>,
}

/// In the entry's order, and the more trusted source first.
#[derive(Debug, Default)]
pub struct Previews {
    pub all: Vec<Preview>,
    _reservation: Reservation,
}

#[derive(sqlx::FromRow)]
struct PreviewRow {
    #[sqlx(flatten)]
    id: ObservationId,
    summary: String,
    tool_list: Option<String>,
    /// Null if it is large.
    small_body: Option<String>,
    /// Of the preview, or else of the whole.
    body_bytes: i64,
    list_bytes: i64,
}

#[derive(sqlx::FromRow)]
struct NumberedRow {
    /// The position of its version in the slice.
    number: i64,
    #[sqlx(flatten)]
    row: PreviewRow,
}

/// In the order of the versions. Both databases know a text's `octet_length` without loading it.
fn select_rows(versions: &[(usize, &StoredVersion)]) -> Sql {
    let wanted = versions.iter().map(|&(number, stored)| {
        row![
            number,
            &stored.name,
            &stored.version,
            whole_version_key(&stored.version)
        ]
    });

    // `CROSS JOIN` makes SQLite start from the few versions.
    sql!("WITH wanted (number, name, version, whole_key) AS (")
        .values(wanted)
        .append(sql!(
            "), listed AS MATERIALIZED (
                 SELECT w.number, w.name, s.subject, s.position
                 FROM wanted w CROSS JOIN subjects s
                 WHERE s.name = w.name AND s.version = w.version
                 UNION ALL SELECT number, name, whole_key, 1000000 FROM wanted)
             SELECT s.number, o.subject, o.owner, o.source, o.summary, o.tool_list,
                 CASE WHEN p.subject IS NULL AND octet_length(o.body) <= ? THEN o.body END
                     AS small_body,
                 CAST(COALESCE(octet_length(p.body), octet_length(o.body)) AS BIGINT) AS body_bytes,
                 CAST(COALESCE(octet_length(q.body), octet_length(t.body), 0) AS BIGINT) AS list_bytes
             FROM listed s CROSS JOIN observations o
             LEFT JOIN observation_previews p
                 ON p.subject = o.subject AND p.owner = o.owner AND p.source = o.source
             LEFT JOIN tool_lists t ON t.digest = o.tool_list
             LEFT JOIN tool_list_previews q ON q.tool_list = o.tool_list
             WHERE o.subject = s.subject AND o.owner IN ('', s.name)
             ORDER BY s.number, ",
            MAX_SMALL_BODY_BYTES,
        ))
        .push(IN_ORDER)
}

/// The lists to read, each once, and their size together.
fn lists_within_budget(rows: &[PreviewRow]) -> (Vec<String>, usize) {
    let mut digests: Vec<String> = Vec::new();
    let mut bytes = 0;
    for row in rows {
        if let Some(digest) = &row.tool_list
            && !digests.contains(digest)
            && bytes < MAX_TOOL_BYTES
        {
            digests.push(digest.clone());
            bytes += row.list_bytes as usize;
        }
    }
    (digests, bytes)
}

impl Catalog {
    /// A list of tools that several observations share comes with the first of them only.
    pub async fn previews(&self, version: &StoredVersion) -> Result<Previews> {
        let mut rows = self.preview_rows(slice::from_ref(version)).await?;
        let rows = rows.pop().unwrap_or_default();
        let (digests, list_bytes) = lists_within_budget(&rows);
        let body_bytes: usize = rows.iter().map(|row| row.body_bytes as usize).sum();
        let reservation = self.rooms.parsed.reserve(body_bytes + list_bytes).await;

        let mut lists = HashMap::new();
        for digest in digests {
            if let Some(list) = self.list_preview(&digest).await? {
                lists.insert(digest, list);
            }
        }
        let mut all = self.read_previews(rows).await?;
        for preview in &mut all {
            preview.add_tools(&mut lists);
        }

        Ok(Previews {
            all,
            _reservation: reservation,
        })
    }

    /// Like [`Catalog::previews`] for each of a few versions, without any tools or instructions
    /// that came with them, and without prompts and resources.
    pub async fn previews_to_index(&self, versions: &[StoredVersion]) -> Result<Vec<Vec<Preview>>> {
        let mut of_each = Vec::new();
        for rows in self.preview_rows(versions).await? {
            let mut previews = self.read_previews(rows).await?;
            for preview in &mut previews {
                preview.observation.prompts = None;
                preview.observation.resources = None;
                preview.observation.resource_templates = None;
            }
            of_each.push(previews);
        }
        Ok(of_each)
    }

    /// Like [`Catalog::tool_list_text`], for those of these lists that are shorter than `bytes`.
    pub async fn short_tool_lists(
        &self,
        digests: &[&str],
        bytes: usize,
    ) -> Result<HashMap<String, String>> {
        let query = sql!(
            "SELECT digest, body FROM tool_lists WHERE octet_length(body) < ?",
            bytes
        );
        let query = query.bind_list(" AND digest IN ", digests.iter().copied());
        Ok(HashMap::from_iter(
            query.all::<(String, String)>(self).await?,
        ))
    }

    /// A whole list, as the JSON text `{"instructions": …, "tools": […]}`.
    pub async fn tool_list_text(&self, digest: &str) -> Result<Option<String>> {
        tool_lists::fetch_text(digest, self.into()).await
    }

    /// The rows of each version.
    async fn preview_rows(&self, versions: &[StoredVersion]) -> Result<Vec<Vec<PreviewRow>>> {
        let mut of_each: Vec<Vec<PreviewRow>> = versions.iter().map(|_| Vec::new()).collect();
        let mut observed: Vec<_> = versions.iter().enumerate().collect();
        observed.retain(|(_, version)| version.observed.is_some());
        if observed.is_empty() {
            return Ok(of_each);
        }

        for NumberedRow { number, row } in select_rows(&observed).all(self).await? {
            of_each[number as usize].push(row);
        }
        Ok(of_each)
    }

    async fn read_previews(&self, rows: Vec<PreviewRow>) -> Result<Vec<Preview>> {
        let mut all = Vec::new();
        for row in rows {
            let stored = match &row.small_body {
                Some(body) => Some(ObservationPreview::whole(serde_json::from_str(body)?)),
                None => ObservationPreview::fetch(&row.id, self.into()).await?,
            };
            // It was erased meanwhile.
            let Some(stored) = stored else {
                continue;
            };

            all.push(Preview {
                subject_key: row.id.subject,
                observation: stored.observation,
                summary: serde_json::from_str(&row.summary)?,
                extents: stored.extents,
                is_abridged: stored.is_abridged,
                tool_list: row.tool_list,
            });
        }

        let summaries = all.iter().map(|one| (&one.subject_key, &one.summary));
        let findings = disagreements(&Vec::from_iter(summaries));
        for (one, finding) in all.iter_mut().zip(findings) {
            one.observation.findings.extend(finding);
        }
        Ok(all)
    }

    /// `None` if the list was replaced meanwhile.
    async fn list_preview(&self, digest: &str) -> Result<Option<ListPreview>> {
        let query = sql!(
            "SELECT q.body, CASE WHEN q.body IS NULL THEN t.body END
             FROM tool_lists t LEFT JOIN tool_list_previews q ON q.tool_list = t.digest
             WHERE t.digest = ?",
            digest,
        );
        let text = match query
            .optional::<(Option<String>, Option<String>)>(self)
            .await?
        {
            Some((Some(preview), _)) => return Ok(Some(serde_json::from_str(&preview)?)),
            Some((None, Some(text))) => text,
            _ => return Ok(None),
        };

        let list: ItemList = serde_json::from_str(&text)?;
        if text.len() <= MAX_SMALL_LIST_BYTES {
            return Ok(Some(ListPreview::whole(list)));
        }

        // An earlier release stored it. The page does not depend on keeping the result.
        let preview = ListPreview::of(&list);
        if let Err(error) = preview.insert(digest).run(self).await {
            tracing::warn!(%error, "The preview of a tool list could not be stored.");
        }
        Ok(Some(preview))
    }
}

impl Preview {
    /// It takes the tools out of their list, so that a later observation does not repeat them.
    fn add_tools(&mut self, lists: &mut HashMap<String, ListPreview>) {
        let Some(digest) = &self.tool_list else {
            return;
        };

        let mut tools = Vec::new();
        let mut extent = ListExtent {
            length: self.summary.tool_count.unwrap_or(0),
            ..ListExtent::default()
        };
        match lists.get_mut(digest) {
            Some(list) => {
                tools = std::mem::take(&mut list.tools);
                extent = list.extent.clone();
                self.observation.instructions.clone_from(&list.instructions);
            }
            None => self.is_abridged = true,
        }

        self.observation.tools = Some(tools);
        self.extents.insert(ListKind::Tools, extent);
    }
}
