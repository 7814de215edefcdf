//! How observations are stored and read back.

use mcpdex_model::{
    Observation, ServerName, Source, Subject, SubjectKey, Version, VersionId, findings::Rule, json,
    observation::Observed,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Catalog, Result, StoredVersion,
    error::parse_text,
    sql::{On, ROWS_AT_ONCE, Sql},
    tx::Tx,
    versions::fetch_ids,
};

/// A stored observation.
#[derive(Debug, Clone)]
pub struct StoredObservation {
    pub subject_key: SubjectKey,
    pub observation: Observation,
    /// Its outcome is the settled one, which one failure does not move.
    pub summary: Observed,
    /// Crawls in a row that failed or came back empty.
    pub consecutive_failures: u32,
    /// The name that a claim belongs to; empty for what we saw ourselves.
    pub(crate) owner: String,
    /// The digest of the tool list that its row names.
    pub(crate) tool_list: Option<String>,
}

/// The bulk of an observation, stored once however many observations share it.
#[derive(Serialize, Deserialize)]
struct ToolList {
    instructions: Option<String>,
    tools: Vec<Value>,
}

pub(crate) const DELETE_UNUSED_LISTS: &str =
    "DELETE FROM tool_lists WHERE NOT EXISTS (SELECT 1 FROM observations WHERE tool_list = digest)";

const SELECT: &str = "SELECT o.subject, o.owner, o.setbacks, o.summary, o.tool_list, o.body, t.body FROM observations o
    LEFT JOIN tool_lists t ON t.digest = o.tool_list";

/// The entry's order, and the more trusted source first.
const IN_ORDER: &str = "s.position, CASE o.source WHEN 'crawl' THEN 0 WHEN 'sandbox' THEN 1 WHEN 'operator' THEN 2 WHEN 'publisher' THEN 3 ELSE 4 END";

/// The subject of what was observed about a version as a whole.
fn own_key(version: &Version) -> SubjectKey {
    Subject::Entry(version.to_owned()).key()
}

/// A version's subjects as `s`, with itself as the last.
macro_rules! subjects_of {
    ($name:literal, $version:literal, $own_key:literal) => {
        concat!(
            "(SELECT subject, position FROM subjects WHERE name = ",
            $name,
            " AND version = ",
            $version,
            " UNION ALL SELECT ",
            $own_key,
            ", 1000000) s"
        )
    };
}

fn of_version(name: &ServerName, version: &Version) -> Sql {
    let subjects = concat!(
        " JOIN ",
        subjects_of!("$1", "$2", "$3"),
        " ON s.subject = o.subject AND o.owner IN ('', $1) ORDER BY "
    );
    sql!(SELECT, name, version, own_key(version))
        .push(subjects)
        .push(IN_ORDER)
}

#[derive(sqlx::FromRow)]
struct ObservationRow(
    String,
    String,
    i64,
    String,
    Option<String>,
    String,
    Option<String>,
);

async fn fetch(query: Sql, on: On<'_>) -> Result<Vec<StoredObservation>> {
    let read = |ObservationRow(
        subject_key,
        owner,
        consecutive_failures,
        summary,
        tool_list,
        body,
        list_body,
    )| {
        let mut observation: Observation = serde_json::from_str(&body)?;
        if let Some(ToolList {
            instructions,
            tools,
        }) = list_body.as_deref().map(serde_json::from_str).transpose()?
        {
            (observation.instructions, observation.tools) = (instructions, Some(tools));
        }
        Ok(StoredObservation {
            subject_key: parse_text(&subject_key)?,
            observation,
            summary: serde_json::from_str(&summary)?,
            consecutive_failures: consecutive_failures.try_into().unwrap_or(0),
            owner,
            tool_list,
        })
    };
    query.all(on).await?.into_iter().map(read).collect()
}

/// Those that are stored, of these subject keys, owners and sources.
pub(crate) async fn fetch_each(
    wanted: &[(&SubjectKey, &str, Source)],
    on: On<'_>,
) -> Result<Vec<StoredObservation>> {
    let rows = wanted
        .iter()
        .map(|&(key, owner, source)| row![key, owner, source.as_str()]);
    let query = sql!("WITH wanted (subject, owner, source) AS (")
        .values(rows)
        .push(") ")
        .push(SELECT);
    fetch(
        query.push(" WHERE (o.subject, o.owner, o.source) IN (SELECT * FROM wanted)"),
        on,
    )
    .await
}

pub(crate) async fn stored_observations(
    version: &StoredVersion,
    on: On<'_>,
) -> Result<Vec<StoredObservation>> {
    if version.observed.is_none() {
        return Ok(Vec::new());
    }
    let mut stored_observations = fetch(of_version(&version.name, &version.version), on).await?;
    for of_subject in stored_observations.chunk_by_mut(|a, b| a.subject_key == b.subject_key) {
        let Some((
            StoredObservation {
                observation: own, ..
            },
            claims,
        )) = of_subject.split_first_mut()
        else {
            continue;
        };
        let disagrees = |claim: &&mut Observation| {
            own.source.is_first_hand()
                && claim
                    .fingerprint
                    .as_ref()
                    .zip(own.fingerprint.as_ref())
                    .is_some_and(|(a, b)| a != b)
        };
        for claim in claims
            .iter_mut()
            .map(|claim| &mut claim.observation)
            .filter(disagrees)
        {
            let message = format!(
                "The tools or instructions in this {} report differ from those that the {} found.",
                claim.source, own.source
            );
            claim.findings.push(Rule::ReportDisagrees.finding(message));
        }
    }
    Ok(stored_observations)
}

impl Catalog {
    /// The latest for each subject of the version and each source: in the entry's order, and the more trusted first.
    pub async fn stored_observations(
        &self,
        version: &StoredVersion,
    ) -> Result<Vec<StoredObservation>> {
        stored_observations(version, self.into()).await
    }

    pub async fn observations(&self, version: &StoredVersion) -> Result<Vec<Observation>> {
        Ok(self
            .stored_observations(version)
            .await?
            .into_iter()
            .map(|stored| stored.observation)
            .collect())
    }

    pub async fn last_crawl(&self, subject_key: &SubjectKey) -> Result<Option<StoredObservation>> {
        Ok(fetch_each(&[(subject_key, "", Source::Crawl)], self.into())
            .await?
            .pop())
    }
}

impl Tx {
    /// Each takes the place of the stored one, whose `tool_list` it comes with.
    pub async fn put_observations(
        &mut self,
        stored_observations: Vec<StoredObservation>,
    ) -> Result<()> {
        let (mut rows, mut lists, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        for StoredObservation {
            subject_key,
            mut observation,
            summary,
            consecutive_failures,
            owner,
            tool_list,
        } in stored_observations
        {
            let list = observation.tools.take().map(|tools| ToolList {
                instructions: observation.instructions.take(),
                tools,
            });
            let digest = list
                .as_ref()
                .map(|list| list.digest(observation.fingerprint.as_deref()));
            if digest != tool_list {
                lists.extend(list.map(|list| row![digest.as_ref(), json::to_string(&list)]));
                replaced.extend(tool_list);
            }
            let (summary, body) = (json::to_string(&summary), json::to_string(&observation));
            rows.push(row![
                subject_key,
                owner,
                observation.source.as_str(),
                i64::from(consecutive_failures),
                summary,
                digest,
                body
            ]);
        }
        self.insert_rows(
            "INSERT INTO tool_lists (digest, body)",
            lists,
            " ON CONFLICT DO NOTHING",
        )
        .await?;
        let insert =
            "INSERT INTO observations (subject, owner, source, setbacks, summary, tool_list, body)";
        let replace =
            " ON CONFLICT (subject, owner, source) DO UPDATE SET setbacks = excluded.setbacks,
            summary = excluded.summary, tool_list = excluded.tool_list, body = excluded.body";
        self.insert_rows(insert, rows, replace).await?;
        for digests in replaced.chunks(ROWS_AT_ONCE) {
            sql!(DELETE_UNUSED_LISTS)
                .bind_list(" AND digest IN ", digests)
                .run(&mut *self)
                .await?;
        }
        Ok(())
    }

    /// What a new subject took the place of in its server's last observed version: an endpoint, the same package, or the whole.
    pub async fn predecessor(
        &mut self,
        owner: Option<&ServerName>,
        key: &SubjectKey,
        seen: &Observation,
    ) -> Result<Option<StoredObservation>> {
        let identity = |seen: &Observation| {
            (
                seen.url.is_some(),
                seen.package
                    .clone()
                    .map(|package| (package.registry_type, package.identifier)),
            )
        };
        // One change is logged for all who list a URL, so it is compared only if they are one server.
        let observed = "SELECT name, version FROM versions v WHERE observed IS NOT NULL
            AND name = COALESCE($1, (SELECT MIN(name) FROM subjects WHERE subject = $2 HAVING MIN(name) = MAX(name)))
            AND NOT EXISTS (SELECT 1 FROM subjects s WHERE s.name = v.name AND s.version = v.version AND s.subject || '' = $2)
            ORDER BY published_at DESC LIMIT 3";
        for VersionId { name, version } in fetch_ids(sql!(observed, owner, key), &mut *self).await?
        {
            let stored_observations =
                fetch(of_version(&name, &version), (&mut *self).into()).await?;
            let is_alike = |other: &Observation| {
                other.source == seen.source
                    && other.tools.is_some()
                    && identity(other) == identity(seen)
            };
            if let Some(found) = stored_observations
                .into_iter()
                .find(|other| is_alike(&other.observation))
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// A version is summed up by its first subject with tools, or else its first.
    pub async fn refresh_observed(&mut self, versions: &[&VersionId]) -> Result<()> {
        for versions in versions.chunks(ROWS_AT_ONCE) {
            let rows = versions
                .iter()
                .map(|id| row![&id.name, &id.version, own_key(&id.version)]);
            let update = sql!("WITH wanted (name, version, own_key) AS (").values(rows).push(concat!(
                "), chosen AS MATERIALIZED (SELECT w.name, w.version, (SELECT o.summary FROM ",
                subjects_of!("w.name", "w.version", "w.own_key"),
                " CROSS JOIN observations o WHERE s.subject = o.subject AND o.owner IN ('', w.name) ORDER BY o.tool_list IS NULL, ",
            ));
            let update = update.push(IN_ORDER).push(
                " LIMIT 1) AS summary FROM wanted w)
                UPDATE versions SET observed = c.summary FROM chosen c
                WHERE versions.name = c.name AND versions.version = c.version AND observed IS DISTINCT FROM c.summary",
            );
            update.run(&mut *self).await?;
        }
        Ok(())
    }
}

impl ToolList {
    /// It has to cover `_meta`, which a fingerprint does not, so that no server can put words into another's list.
    fn digest(&self, fingerprint: Option<&str>) -> String {
        let fingerprint_says_all = self.instructions.as_deref() != Some("")
            && self.tools.iter().all(|tool| tool.get("_meta").is_none());
        if let Some(fingerprint) = fingerprint.filter(|_| fingerprint_says_all) {
            return fingerprint.to_owned();
        }
        let mut forms: Vec<_> = self.tools.iter().map(json::canonical).collect();
        forms.sort();
        forms.push(json::canonical(&self.instructions));
        json::sha256(&forms.join(&b','))
    }
}
