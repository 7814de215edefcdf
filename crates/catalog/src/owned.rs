//! What an owner is shown of their servers. It loads no list of tools.

use mcpdex_model::{
    Observation, Timestamp, collection::UNLISTED_PREFIX, findings::Finding, observation::Observed,
};

use crate::{
    Catalog, Result, StoredVersion,
    observations::{ObservationRow, disagreement, of_version},
    sql::Sql,
    versions::{fetch, select},
};

/// The columns of an [`ObservationRow`]. A body that is too large reads as empty.
const BRIEF_COLUMNS: &str = "
    SELECT o.subject, o.owner, o.source, o.setbacks, o.summary, o.tool_list,
           CASE WHEN octet_length(o.body) > 262144 THEN '' ELSE o.body END AS body,
           CAST(NULL AS TEXT) AS list_body
    FROM observations o";

/// An observation without what the server offers.
pub struct BriefObservation {
    pub summary: Observed,
    /// `None` if the observation is too large to read for a list.
    pub report: Option<BriefReport>,
}

pub struct BriefReport {
    pub checked_at: Option<Timestamp>,
    /// Why the last check failed, if it did.
    pub detail: Option<String>,
    pub findings: Vec<Finding>,
}

impl BriefObservation {
    fn parse(row: &ObservationRow) -> Result<Self> {
        let summary = serde_json::from_str(&row.summary)?;
        if row.body.is_empty() {
            return Ok(Self {
                summary,
                report: None,
            });
        }

        let observation: Observation = serde_json::from_str(&row.body)?;
        let report = Some(BriefReport {
            checked_at: observation.checked_at,
            detail: observation.detail,
            findings: observation.findings,
        });
        Ok(Self { summary, report })
    }
}

/// The first and the last name, in lower case, that a pattern can match.
fn bounds(pattern: &str) -> (String, String) {
    let pattern = pattern.to_ascii_lowercase();
    match pattern.strip_suffix('*') {
        // A tilde sorts after every character of a name.
        Some(prefix) => (prefix.to_owned(), format!("{prefix}~")),
        None => (pattern.clone(), pattern),
    }
}

/// Selects the names that match any of the patterns, of which there must be one. Nobody owns an
/// unlisted server.
pub(crate) fn names_matching(patterns: &[String]) -> Sql {
    let bounds = patterns.iter().map(|pattern| bounds(pattern));
    sql!("SELECT s.name FROM (")
        .values(bounds.map(|(first, last)| row![first, last]))
        .push(
            ") AS bounds CROSS JOIN servers s
             WHERE s.lower_name BETWEEN bounds.column1 AND bounds.column2",
        )
        .bind(" AND s.lower_name NOT LIKE ", format!("{UNLISTED_PREFIX}%"))
}

fn latest_matching(query: Sql, patterns: &[String]) -> Sql {
    query
        .push(" WHERE is_latest AND name IN (")
        .append(names_matching(patterns))
        .push(")")
}

impl Catalog {
    /// Deleted servers count too.
    pub async fn count_matching(&self, patterns: &[String]) -> Result<usize> {
        if patterns.is_empty() {
            return Ok(0);
        }
        let query = latest_matching(sql!("SELECT COUNT(*) FROM versions"), patterns);
        query.count(self).await
    }

    /// The latest version of each server that matches a pattern, deleted or not, by name.
    pub async fn latest_matching(
        &self,
        patterns: &[String],
        offset: usize,
        limit: usize,
    ) -> Result<Vec<StoredVersion>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let offset = i64::try_from(offset).unwrap_or(i64::MAX);
        let query = latest_matching(select(), patterns).push(" ORDER BY name");
        fetch(query.limit(limit).bind(" OFFSET ", offset), self).await
    }

    /// The first of [`Catalog::previews`].
    pub async fn brief_observations(
        &self,
        version: &StoredVersion,
        limit: usize,
    ) -> Result<Vec<BriefObservation>> {
        let query = of_version(sql!(BRIEF_COLUMNS), &version.name, &version.version);
        let rows: Vec<ObservationRow> = query.limit(limit).all(self).await?;

        let mut observations = Vec::new();
        for of_one_subject in rows.chunk_by(|a, b| a.id.subject == b.id.subject) {
            let most_trusted: Observed = serde_json::from_str(&of_one_subject[0].summary)?;
            for row in of_one_subject {
                let mut brief = BriefObservation::parse(row)?;
                if let Some(report) = &mut brief.report {
                    let finding = disagreement(&most_trusted, &brief.summary);
                    report.findings.extend(finding);
                }
                observations.push(brief);
            }
        }
        Ok(observations)
    }

    /// Whether somebody is waiting for a crawl of one of the version's endpoints.
    pub async fn is_crawl_asked_for(&self, version: &StoredVersion) -> Result<bool> {
        let query = sql!(
            "SELECT 1 FROM subjects s CROSS JOIN jobs j
             WHERE s.name = ? AND s.version = ?
               AND j.kind = 'crawl' AND j.target = s.subject AND j.asked",
            &version.name,
            &version.version,
        );
        query.exists(self).await
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::name::matches;

    use super::*;

    #[test]
    fn the_bounds_of_a_pattern_hold_exactly_what_it_matches() {
        let names = ["a.b/c", "a.b/c_z", "a.b.c/d", "a.bc/d", "a.b-c/d", "z/z"];
        for pattern in ["*", "A.b/*", "a.b.*", "a.b/c", "a.b/c*"] {
            let (first, last) = bounds(pattern);
            for name in names {
                let is_within = first.as_str() <= name && name <= last.as_str();
                assert_eq!(is_within, matches(pattern, name), "{pattern} {name}");
            }
        }
    }
}
