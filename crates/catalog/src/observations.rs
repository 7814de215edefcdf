//! Reading observations, and keeping each version's summary of them up to date.

use mcpdex_model::{
    Observation, ServerName, Source, Subject, SubjectKey, Version, VersionId,
    findings::{Finding, Rule},
    observation::Observed,
};

use crate::{
    Catalog, Result, StoredVersion,
    sql::{On, ROWS_AT_ONCE, Sql},
    tool_lists::ItemList,
    tx::Tx,
};

#[derive(Debug, Clone)]
pub(crate) struct StoredObservation {
    pub observation: Observation,
    /// Its outcome is the settled one, which one failure does not move.
    pub summary: Observed,
    /// Crawls in a row that failed or came back empty.
    pub consecutive_failures: u32,
}

/// The key of `observations`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, sqlx::FromRow)]
pub(crate) struct ObservationId {
    #[sqlx(try_from = "String")]
    pub subject: SubjectKey,
    /// The name that a report or a sandbox run belongs to. A crawl belongs to nobody, and has "".
    pub owner: String,
    #[sqlx(try_from = "SourceColumn")]
    pub source: Source,
}

#[derive(sqlx::Type)]
#[sqlx(transparent)]
struct SourceColumn(String);

impl TryFrom<SourceColumn> for Source {
    type Error = String;

    fn try_from(column: SourceColumn) -> Result<Self, String> {
        column.0.parse()
    }
}

/// The columns of [`COLUMNS`].
#[derive(sqlx::FromRow)]
pub(crate) struct ObservationRow {
    #[sqlx(flatten)]
    pub id: ObservationId,
    setbacks: i64,
    pub summary: String,
    pub tool_list: Option<String>,
    /// The observation as JSON, without its tools and instructions.
    pub body: String,
    pub list_body: Option<String>,
    /// A `Ledger` as JSON. The queries that only show an observation leave it out.
    #[sqlx(default)]
    pub logged_findings: Option<String>,
    #[sqlx(default)]
    pub has_preview: bool,
}

pub(crate) const COLUMNS: &str =
    "SELECT o.subject, o.owner, o.source, o.setbacks, o.summary, o.tool_list, o.body,
        o.logged_findings, t.body AS list_body,
            EXISTS (SELECT 1 FROM observation_previews p
                    WHERE p.subject = o.subject AND p.owner = o.owner AND p.source = o.source)
                AS has_preview
    FROM observations o LEFT JOIN tool_lists t ON t.digest = o.tool_list";

/// The entry's order, and then the more trusted source first.
pub(crate) const IN_ORDER: &str = "s.position,
    CASE o.source WHEN 'crawl' THEN 0 WHEN 'sandbox' THEN 1 WHEN 'operator' THEN 2
        WHEN 'publisher' THEN 3 ELSE 4 END";

impl ObservationId {
    pub fn new(subject: SubjectKey, owner: Option<&ServerName>, source: Source) -> Self {
        let owner = owner.map(ServerName::to_string).unwrap_or_default();
        Self {
            subject,
            owner,
            source,
        }
    }

    /// Appends the condition that finds this row.
    pub fn find(&self, query: Sql) -> Sql {
        query
            .bind(" WHERE o.subject = ", &self.subject)
            .bind(" AND o.owner = ", &self.owner)
            .bind(" AND o.source = ", self.source.as_str())
    }
}

impl ObservationRow {
    pub fn parse(&self) -> Result<StoredObservation> {
        let mut observation: Observation = serde_json::from_str(&self.body)?;
        if let Some(text) = &self.list_body {
            let list: ItemList = serde_json::from_str(text)?;
            observation.instructions = list.instructions;
            observation.tools = Some(list.tools);
        }

        Ok(StoredObservation {
            observation,
            summary: serde_json::from_str(&self.summary)?,
            consecutive_failures: self.setbacks.try_into().unwrap_or(0),
        })
    }
}

/// The subject of what was observed about a version as a whole.
pub(crate) fn whole_version_key(version: &Version) -> SubjectKey {
    Subject::Entry(version.clone()).key()
}

/// Narrows a query of `observations o` to those of one version, and orders them.
pub(crate) fn of_version(query: Sql, name: &ServerName, version: &Version) -> Sql {
    // The version as a whole comes after all of its remotes and packages.
    query
        .bind(
            " JOIN (SELECT subject, position FROM subjects WHERE name = ",
            name,
        )
        .bind(" AND version = ", version)
        .bind(" UNION ALL SELECT ", whole_version_key(version))
        .bind(
            ", 1000000) s ON s.subject = o.subject AND o.owner IN ('', ",
            name,
        )
        .push(") ORDER BY ")
        .push(IN_ORDER)
}

/// Those of them that exist, in any order.
pub(crate) async fn fetch_rows(ids: &[ObservationId], on: On<'_>) -> Result<Vec<ObservationRow>> {
    let wanted = ids
        .iter()
        .map(|id| row![&id.subject, &id.owner, id.source.as_str()]);
    sql!("WITH wanted (subject, owner, source) AS (")
        .values(wanted)
        .push(") ")
        .push(COLUMNS)
        .push(" WHERE (o.subject, o.owner, o.source) IN (SELECT * FROM wanted)")
        .all(on)
        .await
}

/// For each observation of a version, its finding if it disagrees with ours. They come with their
/// subjects, in the order of [`of_version`].
pub(crate) fn disagreements(all: &[(&SubjectKey, &Observed)]) -> Vec<Option<Finding>> {
    let mut findings = Vec::new();
    for of_one_subject in all.chunk_by(|(a, _), (b, _)| a == b) {
        let (_, most_trusted) = of_one_subject[0];
        for (_, summary) in of_one_subject {
            findings.push(disagreement(most_trusted, summary));
        }
    }
    findings
}

/// The finding for a report, if the most trusted observation of its subject is ours and differs.
pub(crate) fn disagreement(ours: &Observed, report: &Observed) -> Option<Finding> {
    let agrees = ours.fingerprint.as_ref()? == report.fingerprint.as_ref()?;
    if agrees || !ours.source.is_first_hand() {
        return None;
    }

    Some(Rule::ReportDisagrees.finding(format!(
        "The tools or instructions in this {} report differ from those that the {} found.",
        report.source, ours.source
    )))
}

impl Catalog {
    /// Whole, in the entry's order, and the more trusted first.
    pub async fn observations(&self, version: &StoredVersion) -> Result<Vec<Observation>> {
        let mut all = Vec::new();
        for listed in self.list_observations(version).await? {
            if let Some(text) = self.load_observation(listed).await? {
                all.push(serde_json::from_str(&text.json_pieces()?.concat())?);
            }
        }
        Ok(all)
    }

    /// Without its tools and instructions.
    pub async fn last_crawl(&self, subject_key: &SubjectKey) -> Result<Option<Observation>> {
        let id = ObservationId::new(subject_key.clone(), None, Source::Crawl);
        id.find(sql!("SELECT body FROM observations o"))
            .json(self)
            .await
    }

    pub(crate) async fn stored_observation(
        &self,
        id: &ObservationId,
    ) -> Result<Option<StoredObservation>> {
        let row: Option<ObservationRow> = id.find(sql!(COLUMNS)).optional(self).await?;
        row.map(|row| row.parse()).transpose()
    }
}

impl Tx {
    /// A version is summed up by its first observation with tools, or else by its first.
    pub async fn refresh_observed(&mut self, versions: &[&VersionId]) -> Result<()> {
        for versions in versions.chunks(ROWS_AT_ONCE) {
            let wanted = versions
                .iter()
                .map(|id| row![&id.name, &id.version, whole_version_key(&id.version)]);
            // `CROSS JOIN` makes SQLite start from the version's few subjects.
            let update = sql!("WITH wanted (name, version, whole_key) AS (")
                .values(wanted)
                .push(
                    "), chosen AS MATERIALIZED (
                        SELECT w.name, w.version, (
                            SELECT o.summary
                            FROM (SELECT subject, position FROM subjects
                                  WHERE name = w.name AND version = w.version
                                  UNION ALL SELECT w.whole_key, 1000000) s
                            CROSS JOIN observations o
                            WHERE s.subject = o.subject AND o.owner IN ('', w.name)
                            ORDER BY o.tool_list IS NULL, ",
                )
                .push(IN_ORDER)
                .push(
                    " LIMIT 1) AS summary
                        FROM wanted w)
                    UPDATE versions SET observed = c.summary FROM chosen c
                    WHERE versions.name = c.name AND versions.version = c.version
                      AND observed IS DISTINCT FROM c.summary",
                );
            update.run(&mut *self).await?;
        }
        Ok(())
    }
}
