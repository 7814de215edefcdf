//! Observations that belong to one name: its owner's report, an administrator's, or the sandbox's.

use mcpdex_model::{Observation, Source, Subject, trust::PackageLevel};

use crate::{
    Catalog, CatalogError, CrawlScope, Job, Result, StoredVersion, Timer, observations::fetch_each,
    recording::Confirmation, recording::NewObservation, versions,
};

/// A package that has not been run yet.
pub struct SandboxTarget {
    pub version: StoredVersion,
    pub package: mcpdex_model::server::Package,
    pub ownership: Option<PackageLevel>,
}

/// Whose packages the sandbox runs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SandboxScope {
    /// The versions that a crawl of this scope covers.
    Crawled(CrawlScope),
    /// Only the versions that a collection selects.
    Collections,
}

impl Catalog {
    /// Stores a report on a remote or package of the version, or with no subject on all of it.
    pub async fn report(
        &self,
        version: &StoredVersion,
        mut seen: Observation,
    ) -> Result<Observation> {
        let subject = seen
            .subject()
            .unwrap_or_else(|| Subject::Entry(version.version.clone()));
        if seen.subject().is_some() && !self.watched_subjects(&version.server()).contains(&subject)
        {
            return Err(CatalogError::Rejected(format!(
                "version {} does not list {}; report on one of its remotes or packages, or name no subject",
                version.version,
                mcpdex_model::text::one_line(&seen.subject_label().unwrap_or_default(), 200),
            )));
        }
        seen.conclude();
        let (mut tx, source) = (self.begin().await?, seen.source);
        seen.checked_at = Some(seen.checked_at.map_or(tx.now, |at| at.min(tx.now)));
        seen.tools_checked_at = seen.checked_at.filter(|_| seen.tools.is_some());
        let key = subject.key();
        tx.record(
            NewObservation {
                subject,
                owner: Some(version.name.clone()),
                observation: seen,
            },
            Confirmation::NotRequired,
        )
        .await?;
        let stored = fetch_each(&[(&key, &version.name, source)], (&mut tx).into())
            .await?
            .pop();
        tx.commit().await?;
        Ok(stored.ok_or(CatalogError::NotFound)?.observation)
    }

    /// Queues each package in scope that the sandbox has yet to try.
    pub async fn enqueue_sandbox_runs(&self, scope: SandboxScope) -> Result<u64> {
        let due = sql!(
            "SELECT DISTINCT 'sandbox', s.name || ' ' || s.subject, '(sandbox)'
             FROM subjects s JOIN versions v ON v.name = s.name AND v.version = s.version
             LEFT JOIN timers t ON t.kind = 'sandbox' AND t.target = s.name || ' ' || s.subject
             WHERE s.host IS NULL AND COALESCE(t.next_at, 0) <= $1 AND ",
            mcpdex_model::Timestamp::now(),
        );
        let condition = match scope {
            SandboxScope::Crawled(scope) => scope.condition(),
            SandboxScope::Collections => crate::schedule::IS_MEMBER,
        };
        self.enqueue(due.push(condition).all(self).await?).await
    }

    /// What a sandbox job is about, as the newest version that lists it has it.
    pub async fn sandbox_target(&self, job: &Job) -> Result<Option<SandboxTarget>> {
        let (name, key) = job.target.split_once(' ').unwrap_or_default();
        let listing = versions::select().bind(" WHERE status <> 'deleted' AND name = ", name);
        let listing = listing.bind(
            " AND version IN (SELECT version FROM subjects WHERE name = $1 AND subject = ",
            key,
        );
        let Some(version) =
            versions::fetch(listing.push(") ORDER BY published_at DESC LIMIT 1"), self)
                .await?
                .pop()
        else {
            return Ok(None);
        };
        let package = version
            .server()
            .packages
            .into_iter()
            .find(|package| Subject::Package(package.reference()).key() == key);
        let Some(package) = package else {
            return Ok(None);
        };
        let checked = version
            .trust()?
            .packages
            .into_iter()
            .find(|checked| checked.package == package.reference());
        Ok(Some(SandboxTarget {
            ownership: checked.map(|checked| checked.ownership),
            package,
            version,
        }))
    }

    /// The result is the name's own, because the entry's arguments shape it.
    pub async fn finish_sandbox_run(
        &self,
        job: &Job,
        run: &SandboxTarget,
        seen: Observation,
        timer: Timer,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let seen = Observation {
            source: Source::Sandbox,
            package: Some(run.package.reference()),
            ..seen
        };
        let (subject, owner) = (
            Subject::Package(run.package.reference()),
            Some(run.version.name.clone()),
        );
        tx.record(
            NewObservation {
                subject,
                owner,
                observation: seen,
            },
            Confirmation::NotRequired,
        )
        .await?;
        tx.finish(job, Some(timer)).await?;
        tx.commit().await
    }
}
