//! Observations that belong to one name: its owner's report, an administrator's, or the sandbox's.

use mcpdex_model::{
    Observation, Source, Subject, Timestamp, grant::Grant, server::Package, text::one_line,
    trust::PackageLevel,
};

use crate::{
    Catalog, CatalogError, CrawlScope, Job, Result, StoredVersion, Timer,
    recording::{Confirmation, NewObservation},
    versions,
};

/// A package that has not been run yet.
pub struct SandboxTarget {
    pub version: StoredVersion,
    pub package: Package,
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
    /// Returns the observation that is stored afterwards.
    pub async fn report(
        &self,
        version: &StoredVersion,
        mut report: Observation,
        by: &Grant,
    ) -> Result<Observation> {
        let subject = self.subject_of_report(version, &report)?;

        // A date in the future would outrank every report until then.
        let now = Timestamp::now();
        let checked_at = report.checked_at.map_or(now, |at| at.min(now));
        report.checked_at = Some(checked_at);
        report.tools_checked_at = report.tools.as_ref().map(|_| checked_at);
        report.failed_lists.clear();
        report.conclude();

        let new = NewObservation {
            subject,
            owner: Some(version.name.clone()),
            observation: report,
        };
        let id = new.id();

        let mut tx = self
            .begin_recording(new, Confirmation::NotRequired)
            .await?
            .tx;
        tx.check_login(by, &version.name).await?;
        tx.commit().await?;

        let stored = self.stored_observation(&id).await?;
        Ok(stored.ok_or(CatalogError::NotFound)?.observation)
    }

    /// A report that names both a URL and a package is about the URL.
    fn subject_of_report(&self, version: &StoredVersion, report: &Observation) -> Result<Subject> {
        let Some(subject) = report.subject() else {
            return Ok(Subject::Entry(version.version.clone()));
        };
        if self.watched_subjects(&version.server()).contains(&subject) {
            return Ok(subject);
        }

        let label = one_line(&report.subject_label().unwrap_or_default(), 200);
        Err(CatalogError::Rejected(format!(
            "version {} does not list {label}; report on one of its remotes or packages, \
             or name no subject",
            version.version,
        )))
    }

    /// Queues each package in scope that the sandbox has yet to try.
    pub async fn enqueue_sandbox_runs(&self, scope: SandboxScope) -> Result<u64> {
        let is_in_scope = match scope {
            SandboxScope::Crawled(scope) => scope.condition(),
            SandboxScope::Collections => crate::schedule::IS_MEMBER,
        };
        let due = sql!(
            "SELECT DISTINCT 'sandbox' AS kind, s.name || ' ' || s.subject AS target,
                 '(sandbox)' AS host
             FROM subjects s
             JOIN versions v ON v.name = s.name AND v.version = s.version
             LEFT JOIN timers t ON t.kind = 'sandbox' AND t.target = s.name || ' ' || s.subject
             WHERE s.host IS NULL AND COALESCE(t.next_at, 0) <= ? AND ",
            Timestamp::now(),
        );
        self.enqueue(due.push(is_in_scope).all(self).await?).await
    }

    /// What a sandbox job is about, as the newest version that lists it has it.
    pub async fn sandbox_target(&self, job: &Job) -> Result<Option<SandboxTarget>> {
        let (name, key) = job.target.split_once(' ').unwrap_or_default();
        let newest = versions::select()
            .bind(" WHERE status <> 'deleted' AND name = ", name)
            .bind(
                " AND version IN (SELECT version FROM subjects WHERE name = ",
                name,
            )
            .bind(" AND subject = ", key)
            .push(") ORDER BY published_at DESC LIMIT 1");
        let Some(version) = versions::fetch(newest, self).await?.pop() else {
            return Ok(None);
        };

        let is_wanted = |package: &Package| Subject::Package(package.reference()).key() == key;
        let Some(package) = version.server().packages.into_iter().find(is_wanted) else {
            return Ok(None);
        };

        let checks = version.trust()?.packages;
        let check = checks
            .iter()
            .find(|check| check.package == package.reference());
        let ownership = check.map(|check| check.ownership);
        Ok(Some(SandboxTarget {
            version,
            package,
            ownership,
        }))
    }

    /// The result is the name's own, because the entry's arguments shape it.
    pub async fn finish_sandbox_run(
        &self,
        job: &Job,
        target: &SandboxTarget,
        mut observation: Observation,
        timer: Timer,
    ) -> Result<()> {
        let package = target.package.reference();
        observation.source = Source::Sandbox;
        observation.package = Some(package.clone());
        let new = NewObservation {
            subject: Subject::Package(package),
            owner: Some(target.version.name.clone()),
            observation,
        };

        let mut tx = self
            .begin_recording(new, Confirmation::NotRequired)
            .await?
            .tx;
        tx.finish(job, Some(timer)).await?;
        tx.commit().await
    }
}
