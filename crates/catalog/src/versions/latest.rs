//! Electing the latest version of a name.

use std::cmp::Ordering;

use mcpdex_model::{ServerName, Timestamp, VersionId, version};

use super::IdRow;
use crate::{Result, tx::Tx};

/// What happens to the `updatedAt` of a version that gains or loses the flag.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Dates {
    Update,
    /// For imports and mirrors, whose versions keep the dates of their source.
    Keep,
}

#[derive(sqlx::FromRow)]
struct Candidate {
    #[sqlx(flatten, try_from = "IdRow")]
    id: VersionId,
    published_at: i64,
    is_deleted: bool,
    is_latest: bool,
}

impl Candidate {
    fn compare(&self, other: &Self) -> Ordering {
        let undeleted_first = other.is_deleted.cmp(&self.is_deleted);

        undeleted_first.then_with(|| {
            version::compare(
                (&self.id.version, Timestamp(self.published_at)),
                (&other.id.version, Timestamp(other.published_at)),
            )
        })
    }
}

/// The versions whose `is_latest` flag is wrong.
#[derive(Default)]
struct Flips<'a> {
    losers: Vec<&'a VersionId>,
    winners: Vec<&'a VersionId>,
}

/// The latest version of a name is its highest that is not deleted, or else its highest of all.
/// The candidates must be grouped by name.
fn elect(candidates: &[Candidate]) -> Flips<'_> {
    let mut flips = Flips::default();

    for of_name in candidates.chunk_by(|a, b| a.id.name == b.id.name) {
        let highest = of_name.iter().max_by(|a, b| a.compare(b));
        if let Some(winner) = highest
            && !winner.is_latest
        {
            let holder = of_name.iter().find(|candidate| candidate.is_latest);
            flips.losers.extend(holder.map(|holder| &holder.id));
            flips.winners.push(&winner.id);
        }
    }
    flips
}

impl Tx {
    /// Moves each name's `is_latest` flag to where it belongs, and has the log name each version
    /// whose flag changed.
    pub async fn elect_latest(&mut self, names: &[&ServerName], dates: Dates) -> Result<()> {
        let query = sql!(
            "SELECT name, version, published_at, status = 'deleted' AS is_deleted, is_latest
             FROM versions"
        )
        .bind_list(" WHERE name IN ", names.iter().copied())
        .push(" ORDER BY name");
        let candidates: Vec<Candidate> = query.all(&mut *self).await?;

        let flips = elect(&candidates);

        // The losers go first, since an index allows only one flag for each name.
        self.flip_latest(&flips.losers, dates).await?;
        self.flip_latest(&flips.winners, dates).await?;

        for id in flips.losers.into_iter().chain(flips.winners) {
            self.log_side_effect(id.clone());
        }
        Ok(())
    }

    async fn flip_latest(&mut self, versions: &[&VersionId], dates: Dates) -> Result<()> {
        if versions.is_empty() {
            return Ok(());
        }

        let updated_at = match dates {
            Dates::Update => Some(self.now),
            Dates::Keep => None,
        };
        let rows = versions.iter().map(|id| row![&id.name, &id.version]);
        let update = sql!("WITH flipped (name, version) AS (")
            .values(rows)
            .append(sql!(
                ")
                 UPDATE versions
                 SET is_latest = NOT is_latest, written_at = ?, updated_at = COALESCE(?, updated_at)
                 WHERE (name, version) IN (SELECT name, version FROM flipped)",
                self.now,
                updated_at,
            ));
        update.run(self).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is `name@version`, then the words `latest` and `deleted` if they apply. They were
    /// published in this order.
    fn candidates(descriptions: &[&str]) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for (published_at, description) in (0..).zip(descriptions) {
            let id = description.split(' ').next().unwrap();
            let (name, version) = id.split_once('@').unwrap();
            candidates.push(Candidate {
                id: VersionId {
                    name: name.parse().unwrap(),
                    version: version.parse().unwrap(),
                },
                published_at,
                is_deleted: description.contains("deleted"),
                is_latest: description.contains("latest"),
            });
        }
        candidates
    }

    fn listed(ids: &[&VersionId]) -> String {
        let ids: Vec<_> = ids.iter().map(ToString::to_string).collect();
        ids.join(" ")
    }

    #[test]
    fn who_loses_and_who_wins_the_flag() {
        let cases: &[(&[&str], &str, &str)] = &[
            (&["a/x@1.0.0"], "", "a/x@1.0.0"),
            (
                &["a/x@1.9.0 latest", "a/x@1.10.0"],
                "a/x@1.9.0",
                "a/x@1.10.0",
            ),
            // A backport, a prerelease and a version that is not SemVer are all lower.
            (&["a/x@2.0.0 latest", "a/x@1.0.1"], "", ""),
            (&["a/x@2.0.0 latest", "a/x@2.0.0-rc"], "", ""),
            (&["a/x@0.0.1 latest", "a/x@nightly"], "", ""),
            // Without SemVer, the date decides.
            (&["a/x@z latest", "a/x@a"], "a/x@z", "a/x@a"),
            // A deleted version is the latest only when all are deleted.
            (
                &["a/x@1.0.0", "a/x@2.0.0 latest deleted"],
                "a/x@2.0.0",
                "a/x@1.0.0",
            ),
            (&["a/x@1.0.0 latest", "a/x@2.0.0 deleted"], "", ""),
            (&["a/x@1 latest deleted", "a/x@2 deleted"], "a/x@1", "a/x@2"),
            // Each name has its own.
            (&["a/x@9.0.0 latest", "a/y@1.0.0"], "", "a/y@1.0.0"),
        ];
        for (descriptions, losers, winners) in cases {
            let candidates = candidates(descriptions);
            let flips = elect(&candidates);

            assert_eq!(listed(&flips.losers), *losers, "{descriptions:?}");
            assert_eq!(listed(&flips.winners), *winners, "{descriptions:?}");
        }
    }
}
