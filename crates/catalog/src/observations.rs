//! How observations are stored and read back.

use mcpdex_model::{Observation, Subject, findings::Rule, json, observation::Observed};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Catalog, Result, Version,
    sql::{On, Sql},
    tx::Tx,
};

/// A stored observation.
#[derive(Debug, Clone)]
pub struct Sighting {
    pub subject_key: String,
    pub observation: Observation,
    /// Its outcome is the settled one, which one failure does not move.
    pub summary: Observed,
    /// Crawls in a row that failed or came back empty.
    pub setbacks: u32,
}

/// The bulk of an observation, stored once however many observations share it.
#[derive(Serialize, Deserialize)]
struct ToolList {
    instructions: Option<String>,
    tools: Vec<Value>,
}

const SELECT: &str = "SELECT o.subject, o.setbacks, o.summary, o.body, t.body FROM observations o
    LEFT JOIN tool_lists t ON t.digest = o.tool_list";

/// The entry's order, and the more trusted source first.
const IN_ORDER: &str = "s.position, CASE o.source WHEN 'crawl' THEN 0 WHEN 'sandbox' THEN 1 WHEN 'operator' THEN 2 WHEN 'publisher' THEN 3 ELSE 4 END";

/// The subject of what was observed about a version as a whole.
fn own_key(version: &str) -> String {
    Subject::Entry(version.to_owned()).key()
}

fn of_version(name: &str, version: &str) -> Sql {
    let subjects =
        " JOIN (SELECT subject, position FROM subjects WHERE name = $1 AND version = $2 UNION ALL SELECT $3, 1000000) s
        ON s.subject = o.subject AND o.owner IN ('', $1) ORDER BY ";
    sql!(SELECT, name, version, own_key(version)).push(subjects).push(IN_ORDER)
}

async fn fetch(query: Sql, on: On<'_>) -> Result<Vec<Sighting>> {
    let read = |(subject_key, setbacks, summary, body, tool_list): (String, i64, String, String, Option<String>)| {
        let mut observation: Observation = serde_json::from_str(&body)?;
        if let Some(ToolList { instructions, tools }) = tool_list.as_deref().map(serde_json::from_str).transpose()? {
            (observation.instructions, observation.tools) = (instructions, Some(tools));
        }
        Ok(Sighting {
            subject_key,
            observation,
            summary: serde_json::from_str(&summary)?,
            setbacks: setbacks.try_into().unwrap_or(0),
        })
    };
    query.all(on).await?.into_iter().map(read).collect()
}

pub(crate) async fn fetch_one(subject_key: &str, owner: &str, source: &str, on: On<'_>) -> Result<Option<Sighting>> {
    let query =
        sql!(SELECT, subject_key, owner, source).push(" WHERE o.subject = $1 AND o.owner = $2 AND o.source = $3");
    Ok(fetch(query, on).await?.pop())
}

pub(crate) async fn sightings(version: &Version, on: On<'_>) -> Result<Vec<Sighting>> {
    if version.observed.is_none() {
        return Ok(Vec::new());
    }
    let mut sightings = fetch(of_version(&version.name, &version.version), on).await?;
    for of_subject in sightings.chunk_by_mut(|a, b| a.subject_key == b.subject_key) {
        let Some((Sighting { observation: own, .. }, claims)) = of_subject.split_first_mut() else { continue };
        let disagrees = |claim: &&mut Observation| {
            own.source.is_first_hand()
                && claim.fingerprint.as_ref().zip(own.fingerprint.as_ref()).is_some_and(|(a, b)| a != b)
        };
        for claim in claims.iter_mut().map(|claim| &mut claim.observation).filter(disagrees) {
            let message = format!(
                "The tools or instructions in this {} report differ from those that the {} found.",
                claim.source, own.source
            );
            claim.findings.push(Rule::ReportDisagrees.finding(message));
        }
    }
    Ok(sightings)
}

impl Catalog {
    /// The latest for each subject of the version and each source: in the entry's order, and the more trusted first.
    pub async fn sightings(&self, version: &Version) -> Result<Vec<Sighting>> {
        sightings(version, self.into()).await
    }

    pub async fn observations(&self, version: &Version) -> Result<Vec<Observation>> {
        Ok(self.sightings(version).await?.into_iter().map(|sighting| sighting.observation).collect())
    }

    pub async fn last_crawl(&self, subject_key: &str) -> Result<Option<Sighting>> {
        fetch_one(subject_key, "", "crawl", self.into()).await
    }
}

impl Tx {
    pub async fn put_sighting(&mut self, owner: &str, mut sighting: Sighting, is_first: bool) -> Result<()> {
        let (key, source) = (&sighting.subject_key, sighting.observation.source.as_str());
        let stored = sql!(
            "SELECT tool_list FROM observations WHERE subject = $1 AND owner = $2 AND source = $3",
            key,
            owner,
            source
        );
        let replaced: Option<Option<String>> = if is_first { None } else { stored.value(&mut *self).await? };
        let (replaced, mut digest) = (replaced.flatten(), None);
        if let Some(tools) = sighting.observation.tools.take() {
            let list = ToolList { instructions: sighting.observation.instructions.take(), tools };
            digest = Some(list.digest());
            if digest != replaced {
                let insert = "INSERT INTO tool_lists (digest, body) VALUES ($1, $2) ON CONFLICT DO NOTHING";
                sql!(insert, digest.as_ref(), json::to_string(&list)).run(&mut *self).await?;
            }
        }
        let upsert = sql!(
            "INSERT INTO observations (subject, owner, source, setbacks, summary, tool_list, body) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (subject, owner, source) DO UPDATE SET setbacks = $4, summary = $5, tool_list = $6, body = $7",
            key, owner, source, i64::from(sighting.setbacks), json::to_string(&sighting.summary), digest.as_ref(), json::to_string(&sighting.observation),
        );
        upsert.run(&mut *self).await?;
        if replaced.is_some() && replaced != digest {
            let unused = "DELETE FROM tool_lists WHERE digest = $1 AND NOT EXISTS (SELECT 1 FROM observations WHERE tool_list = $1)";
            sql!(unused, replaced).run(self).await?;
        }
        Ok(())
    }

    /// What a new subject took the place of in its server's last observed version: an endpoint, the same package, or the whole.
    pub async fn predecessor(
        &mut self,
        owner: Option<&str>,
        key: &str,
        seen: &Observation,
    ) -> Result<Option<Sighting>> {
        let identity = |seen: &Observation| {
            (seen.url.is_some(), seen.package.clone().map(|package| (package.registry_type, package.identifier)))
        };
        // One change is logged for all who list a URL, so it is compared only if they are one server.
        let observed = "SELECT name, version FROM versions v WHERE observed IS NOT NULL
            AND name = COALESCE($1, (SELECT MIN(name) FROM subjects WHERE subject = $2 HAVING MIN(name) = MAX(name)))
            AND NOT EXISTS (SELECT 1 FROM subjects s WHERE s.name = v.name AND s.version = v.version AND s.subject || '' = $2)
            ORDER BY published_at DESC LIMIT 3";
        for (name, version) in sql!(observed, owner, key).all::<(String, String)>(&mut *self).await? {
            let sightings = fetch(of_version(&name, &version), (&mut *self).into()).await?;
            let is_alike = |other: &Observation| {
                other.source == seen.source && other.tools.is_some() && identity(other) == identity(seen)
            };
            if let Some(found) = sightings.into_iter().find(|other| is_alike(&other.observation)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// A version is summed up by its first subject with tools, or else its first.
    pub async fn refresh_observed(&mut self, versions: &[(&str, &str)]) -> Result<()> {
        for versions in versions.chunks(25) {
            let rows = versions.iter().map(|&(name, version)| row![name, version, own_key(version)]);
            let update = sql!("WITH wanted (name, version, own_key) AS (").values(rows).push(
                "), chosen AS MATERIALIZED (SELECT w.name, w.version, (SELECT o.summary
                    FROM (SELECT subject, position FROM subjects WHERE name = w.name AND version = w.version UNION ALL SELECT w.own_key, 1000000) s
                    CROSS JOIN observations o WHERE s.subject = o.subject AND o.owner IN ('', w.name) ORDER BY o.tool_list IS NULL, ",
            );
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
    /// Like a fingerprint, but it covers `_meta`, so that no server can put words into another's list.
    fn digest(&self) -> String {
        let mut forms: Vec<_> = self.tools.iter().map(json::canonical).collect();
        forms.sort();
        forms.push(json::canonical(&self.instructions));
        json::sha256(&forms.join(&b','))
    }
}
