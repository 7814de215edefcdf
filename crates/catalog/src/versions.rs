//! A stored version, and the steps that every kind of write to one shares.

use std::collections::HashSet;

use mcpdex_model::{
    Official, Server, ServerJson, ServerName, Slug, Status, Subject, SubjectKey, Timestamp,
    Version, VersionId,
    entry::{OBSERVATIONS_META, OBSERVED_META, OFFICIAL_META, TRUST_META},
    json,
    observation::{Observation, Observed},
    trust::{Trust, host_of},
    version,
};
use serde_json::Value;

use crate::{
    CatalogError, Result,
    error::parse_text,
    sql::{On, ROWS_AT_ONCE, Sql},
    tx::Tx,
};

const USUAL_META_BYTES: usize = 600;

#[derive(Debug, Clone)]
pub struct StoredVersion {
    pub name: ServerName,
    pub version: Version,
    pub official: Official,
    pub taken_down: bool,
    /// The server.json, as JSON text.
    pub document: String,
    pub(crate) trust: String,
    pub(crate) observed: Option<String>,
}

impl StoredVersion {
    pub fn id(&self) -> VersionId {
        VersionId {
            name: self.name.clone(),
            version: self.version.clone(),
        }
    }

    pub fn document_value(&self) -> Value {
        serde_json::from_str(&self.document).unwrap_or_default()
    }

    pub fn server(&self) -> Server {
        Server::read(&self.document_value())
    }

    pub fn trust(&self) -> Result<Trust> {
        Ok(serde_json::from_str(&self.trust)?)
    }

    pub fn observed(&self) -> Option<Observed> {
        serde_json::from_str(self.observed.as_ref()?).ok()
    }

    pub fn is_deleted(&self) -> bool {
        self.official.status == Status::Deleted
    }

    /// The entry as the API serves it, put together from stored text.
    pub fn entry_json(&self) -> String {
        Self::entries_json("", std::slice::from_ref(self), "")
    }

    /// The entries with commas between them, in one buffer with what goes before and after.
    pub fn entries_json(before: &str, versions: &[Self], after: &str) -> String {
        let room: usize = versions
            .iter()
            .map(|version| version.document.len() + USUAL_META_BYTES)
            .sum();
        let mut text = String::with_capacity(before.len() + room + after.len()) + before;
        for (at, version) in versions.iter().enumerate() {
            text += if at > 0 { "," } else { "" };
            let observed = version
                .observed
                .as_deref()
                .map(|observed| (OBSERVED_META, observed));
            version.write_with(
                &mut text,
                [(TRUST_META, version.trust.as_str())]
                    .into_iter()
                    .chain(observed),
            );
        }
        text + after
    }

    /// The entry as it is exported: what another registry can take over, which excludes our trust.
    pub fn export_json(&self, observations: &[Observation]) -> String {
        let (mut text, list) = (String::new(), json::to_string(&observations));
        self.write_with(
            &mut text,
            (!observations.is_empty()).then_some((OBSERVATIONS_META, list.as_str())),
        );
        text
    }

    fn write_with<'a>(
        &self,
        text: &mut String,
        blocks: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) {
        let official = json::to_string(&self.official);
        text.extend([
            r#"{"server":"#,
            &self.document,
            r#","_meta":{""#,
            OFFICIAL_META,
            "\":",
            &official,
        ]);
        for (key, block) in blocks {
            text.extend([",\"", key, "\":", block]);
        }
        *text += "}}";
    }
}

#[derive(sqlx::FromRow)]
struct VersionRow(
    String,
    String,
    bool,
    String,
    Option<String>,
    bool,
    i64,
    i64,
    i64,
    String,
    Option<String>,
    String,
);

/// The columns `name` and `version`.
#[derive(sqlx::FromRow)]
pub(crate) struct IdRow {
    #[sqlx(try_from = "String")]
    name: ServerName,
    #[sqlx(try_from = "String")]
    version: Version,
}

impl From<IdRow> for VersionId {
    fn from(IdRow { name, version }: IdRow) -> Self {
        Self { name, version }
    }
}

/// Runs a query that selects `name` and `version`.
pub(crate) async fn fetch_ids(query: Sql, on: impl Into<On<'_>>) -> Result<Vec<VersionId>> {
    let rows: Vec<IdRow> = query.all(on).await?;
    Ok(rows.into_iter().map(VersionId::from).collect())
}

/// The start of a query for [`fetch`].
pub(crate) fn select() -> Sql {
    sql!(
        "SELECT name, version, is_latest, status, status_message, taken_down, status_changed_at, published_at, updated_at,
                trust, observed, document
         FROM versions"
    )
}

/// Like [`select`], over the versions as a collection shows them: what has left it reads as deleted.
pub(crate) fn select_in(slug: &Slug) -> Sql {
    sql!(
        "SELECT name, version, is_latest, status, status_message, taken_down, status_changed_at, published_at, updated_at,
                trust, observed, document
         FROM (SELECT m.name, m.version, m.is_latest, v.taken_down, v.published_at, v.trust, v.observed, v.document,
                CASE WHEN m.served THEN v.status ELSE 'deleted' END AS status,
                CASE WHEN m.served THEN v.status_message ELSE 'Not in this collection any more' END AS status_message,
                CASE WHEN m.served THEN v.status_changed_at ELSE m.written_at END AS status_changed_at,
                CASE WHEN m.written_at > v.updated_at THEN m.written_at ELSE v.updated_at END AS updated_at,
                CASE WHEN m.written_at > v.written_at THEN m.written_at ELSE v.written_at END AS written_at
             FROM members m JOIN versions v ON v.name = m.name AND v.version = m.version WHERE m.slug = $1 AND m.was_served) AS shown",
        slug,
    )
}

pub(crate) async fn fetch(query: Sql, on: impl Into<On<'_>>) -> Result<Vec<StoredVersion>> {
    let read = |row: VersionRow| {
        let VersionRow(
            name,
            version,
            is_latest,
            status,
            status_message,
            taken_down,
            changed,
            published,
            updated,
            trust,
            observed,
            document,
        ) = row;
        let official = Official {
            status: parse_text(&status)?,
            status_changed_at: Timestamp(changed),
            status_message,
            published_at: Timestamp(published),
            updated_at: Timestamp(updated),
            is_latest,
        };
        Ok(StoredVersion {
            name: name.try_into().map_err(CatalogError::Unreadable)?,
            version: version.try_into().map_err(CatalogError::Unreadable)?,
            official,
            taken_down,
            document,
            trust,
            observed,
        })
    };
    query.all(on).await?.into_iter().map(read).collect()
}

pub(crate) async fn fetch_one(
    name: &ServerName,
    version: &Version,
    on: impl Into<On<'_>>,
) -> Result<Option<StoredVersion>> {
    Ok(fetch(
        select()
            .bind(" WHERE name = ", name)
            .bind(" AND version = ", version),
        on,
    )
    .await?
    .pop())
}

/// A version as it is about to be stored.
pub(crate) struct Draft<'a> {
    pub document: &'a ServerJson,
    pub official: Official,
    pub trust: Trust,
    pub is_new: bool,
}

impl Tx {
    /// Stores distinct versions with the subjects that they list. [`Tx::elect_latest`] has to follow.
    pub async fn put_versions(&mut self, drafts: &[Draft<'_>]) -> Result<()> {
        let (mut versions, mut subjects, mut listed) = (Vec::new(), Vec::new(), Vec::new());
        for Draft {
            document,
            official,
            trust,
            is_new,
        } in drafts
        {
            let VersionId { name, version } = document.id();
            let proof = trust.namespace.as_ref().map(|namespace| &namespace.name);
            versions.push(row![
                name,
                version,
                false,
                official.status.as_str(),
                official.status_message.as_ref(),
                false,
                official.status_changed_at,
                official.published_at,
                official.updated_at,
                self.now,
                trust.origin.as_str(),
                proof,
                json::to_string(trust),
                json::to_string(document.value()),
            ]);
            if !is_new {
                sql!(
                    "DELETE FROM subjects WHERE name = $1 AND version = $2",
                    name,
                    version
                )
                .run(&mut *self)
                .await?;
            }
            let mut keys = Vec::new();
            for (position, subject) in self
                .catalog
                .watched_subjects(document.server())
                .iter()
                .enumerate()
            {
                let host = match subject {
                    Subject::Url(url) => Some(
                        host_of(url)
                            .filter(|host| host.len() <= 253)
                            .unwrap_or_default(),
                    ),
                    _ => None,
                };
                keys.push(subject.key());
                subjects.push(row![name, version, position, &keys[position], host]);
            }
            listed.push((document.id(), keys, is_new));
        }
        let insert =
            "INSERT INTO versions (name, version, is_latest, status, status_message, taken_down, status_changed_at,
            published_at, updated_at, written_at, origin, proof, trust, document)";
        let replace = " ON CONFLICT (name, version) DO UPDATE SET status = excluded.status, status_message = excluded.status_message,
            status_changed_at = excluded.status_changed_at, published_at = excluded.published_at, updated_at = excluded.updated_at,
            written_at = excluded.written_at, origin = excluded.origin, proof = excluded.proof, trust = excluded.trust, document = excluded.document";
        self.insert_rows(insert, versions, replace).await?;
        self.insert_rows(
            "INSERT INTO subjects (name, version, position, subject, host)",
            subjects,
            "",
        )
        .await?;
        let (keys, mut observed) = (
            listed.iter().flat_map(|(_, keys, _)| keys),
            HashSet::<SubjectKey>::new(),
        );
        for keys in keys.collect::<Vec<_>>().chunks(ROWS_AT_ONCE) {
            let known = sql!("SELECT subject FROM observations")
                .bind_list(" WHERE subject IN ", keys.iter().copied());
            observed.extend(known.parsed_column::<SubjectKey>(&mut *self).await?);
        }
        let stale = listed.iter().filter(|(.., keys, is_new)| {
            !**is_new || keys.iter().any(|key| observed.contains(key))
        });
        self.refresh_observed(&stale.map(|(id, ..)| *id).collect::<Vec<_>>())
            .await
    }

    /// Gives each name's flag to its highest version that is not deleted, or failing that the highest of all.
    /// `moves_dates` is false for versions that keep the dates of their source.
    pub async fn elect_latest(&mut self, names: &[&ServerName], moves_dates: bool) -> Result<()> {
        let of_names = sql!(
            "SELECT name, version, published_at, status <> 'deleted', is_latest FROM versions"
        )
        .bind_list(" WHERE name IN ", names.iter().copied());
        let all: Vec<(String, String, i64, bool, bool)> =
            of_names.push(" ORDER BY name").all(&mut *self).await?;
        let (mut holders, mut winners) = (Vec::new(), Vec::new());
        for candidates in all.chunk_by(|a, b| a.0 == b.0) {
            let highest = candidates.iter().max_by(|a, b| {
                a.3.cmp(&b.3).then(version::compare(
                    (&a.1, Timestamp(a.2)),
                    (&b.1, Timestamp(b.2)),
                ))
            });
            let Some((name, winner, .., false)) = highest else {
                continue;
            };
            holders.extend(
                candidates
                    .iter()
                    .find(|candidate| candidate.4)
                    .map(|holder| row![name, &holder.1]),
            );
            winners.push(row![name, winner]);
        }
        // The holders go first, since an index allows one flag for each name.
        for (flipped, is_latest) in [(holders, false), (winners, true)]
            .into_iter()
            .filter(|(rows, _)| !rows.is_empty())
        {
            let flip = sql!(
                "WITH flipped (name, version) AS (",
                is_latest,
                self.now,
                moves_dates.then_some(self.now)
            );
            let flip = flip.values(flipped).push(
                ") UPDATE versions SET is_latest = $1, written_at = $2, updated_at = COALESCE($3, updated_at)
                 WHERE (name, version) IN (SELECT name, version FROM flipped)",
            );
            flip.run(&mut *self).await?;
        }
        Ok(())
    }
}

impl crate::Catalog {
    /// The remotes and packages of a version that can have observations: the first few of each.
    pub fn watched_subjects(&self, server: &Server) -> Vec<Subject> {
        let (subjects, limit) = (server.subjects(), self.limits.subjects_per_entry);
        let remotes = subjects
            .iter()
            .filter(|subject| matches!(subject, Subject::Url(_)))
            .take(limit);
        let packages = subjects
            .iter()
            .filter(|subject| matches!(subject, Subject::Package(_)))
            .take(limit);
        remotes.chain(packages).cloned().collect()
    }
}
