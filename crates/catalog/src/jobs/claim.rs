//! Leasing jobs, so that no host has too many at once.

use std::{collections::HashMap, time::Duration};

use mcpdex_model::Timestamp;

use crate::{
    Catalog, Job, JobKind, Result, error::parse_text, random::random_hex, sql::Sql, tx::QueueTx,
};

const LEASE_ID_BYTES: usize = 8;

#[derive(sqlx::FromRow)]
struct JobRow {
    kind: String,
    target: String,
    host: String,
    asked: bool,
    attempts: i64,
}

#[derive(sqlx::FromRow)]
struct BusyHost {
    host: String,
    running: i64,
}

/// How many jobs run on each host, across all workers.
struct HostLoad {
    running: HashMap<String, usize>,
    limit: usize,
}

impl HostLoad {
    fn new(busy_hosts: Vec<BusyHost>, limit: usize) -> Self {
        let running = busy_hosts
            .into_iter()
            .map(|busy| (busy.host, busy.running.try_into().unwrap_or(0)))
            .collect();
        Self { running, limit }
    }

    /// Counts one more job on the host, if it has room for one.
    fn try_add(&mut self, host: &str) -> bool {
        let running = self.running.entry(host.to_owned()).or_default();
        let has_room = *running < self.limit;
        if has_room {
            *running += 1;
        }
        has_room
    }
}

/// The jobs that are due and not leased, on hosts that have room, in the queue's order.
fn runnable(kinds: &[JobKind], per_host: usize) -> Sql {
    let now = Timestamp::now();
    let kinds = kinds.iter().map(|kind| kind.as_str());

    // `+ 0` and `|| ''` leave the index on `due_at` as the only choice. It needs no sorting.
    sql!(
        "SELECT kind, target, host, asked, attempts
         FROM jobs
         WHERE due_at <= ? AND leased_until + 0 <= ?
           AND host NOT IN (
               SELECT host FROM jobs WHERE leased_until > ? GROUP BY host HAVING COUNT(*) >= ?
           )",
        now,
        now,
        now,
        per_host,
    )
    .bind_list(" AND kind || '' IN ", kinds)
    .push(" ORDER BY due_at")
}

impl Catalog {
    /// Leases up to `limit` jobs, so that across all workers no host has more than `per_host`.
    pub async fn claim(
        &self,
        kinds: &[JobKind],
        limit: usize,
        per_host: usize,
        lease_time: Duration,
    ) -> Result<Vec<Job>> {
        // Neither a full worker nor an idle one may begin a write.
        if limit == 0 || !runnable(kinds, per_host).exists(self).await? {
            return Ok(Vec::new());
        }

        let kinds = kinds.to_vec();
        self.promptly(|catalog| async move {
            catalog
                .lease_runnable(&kinds, limit, per_host, lease_time)
                .await
        })
        .await
    }

    async fn lease_runnable(
        &self,
        kinds: &[JobKind],
        limit: usize,
        per_host: usize,
        lease_time: Duration,
    ) -> Result<Vec<Job>> {
        let mut tx = QueueTx::begin(self).await?;
        let mut load = HostLoad::new(tx.busy_hosts().await?, per_host);
        let mut jobs = Vec::new();

        // Each round fills up some hosts, which the next round's query then skips.
        while jobs.len() < limit {
            let query = runnable(kinds, per_host).limit(limit - jobs.len());
            let mut rows: Vec<JobRow> = query.push(tx.skipping_locked()).all(&mut tx).await?;
            rows.retain(|row| load.try_add(&row.host));
            if rows.is_empty() {
                break;
            }

            jobs.extend(tx.lease(rows, lease_time).await?);
        }

        tx.commit().await?;
        Ok(jobs)
    }
}

impl QueueTx {
    async fn busy_hosts(&mut self) -> Result<Vec<BusyHost>> {
        let query = sql!(
            "SELECT host, COUNT(*) AS running FROM jobs WHERE leased_until > ? GROUP BY host",
            Timestamp::now(),
        );
        query.all(self).await
    }

    async fn lease(&mut self, rows: Vec<JobRow>, lease_time: Duration) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for row in rows {
            jobs.push(Job {
                kind: parse_text(&row.kind)?,
                target: row.target,
                host: row.host,
                is_requested: row.asked,
                attempts: row.attempts.try_into().unwrap_or(0),
                lease: random_hex(LEASE_ID_BYTES)?,
            });
        }

        let leases = jobs
            .iter()
            .map(|job| row![job.kind.as_str(), &job.target, &job.lease]);
        let update = sql!("WITH leased (kind, target, lease) AS (")
            .values(leases)
            .append(sql!(
                ") UPDATE jobs
             SET lease = l.lease, leased_until = ?, attempts = attempts + 1, again = FALSE
             FROM leased l WHERE jobs.kind = l.kind AND jobs.target = l.target",
                Timestamp::now() + lease_time,
            ));
        update.run(self).await?;
        Ok(jobs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_takes_jobs_up_to_its_limit_counting_those_of_other_workers() {
        let busy = |host: &str, running| BusyHost {
            host: host.to_owned(),
            running,
        };
        let mut load = HostLoad::new(vec![busy("busy", 1), busy("full", 3)], 2);

        let mut hosts = vec!["full", "busy", "idle", "busy", "idle", "idle"];
        hosts.retain(|host| load.try_add(host));

        assert_eq!(hosts, ["busy", "idle", "idle"]);
    }
}
