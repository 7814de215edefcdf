//! Which jobs are wanted, and putting them in the queue.

use mcpdex_model::{
    Server, ServerName, Slug, Subject, SubjectKey, Timestamp, server::Transport, trust::Origin,
};

use crate::{
    AVAILABILITY_DAYS, Catalog, JobKind, Result, error::parse_text, sql::ROWS_AT_ONCE, tx::Tx,
};

/// Which entries a worker crawls of its own accord.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum CrawlScope {
    /// Everything, imported and mirrored entries too
    All,
    /// What was published here, and what a collection serves
    Collections,
    /// What was published here
    Published,
    None,
}

macro_rules! is_member {
    () => {
        "EXISTS (SELECT 1 FROM members m WHERE m.name = v.name AND m.version = v.version AND (m.served OR m.is_candidate))"
    };
}

/// Whether a collection serves the version `v`, or would if it passed.
pub(crate) const IS_MEMBER: &str = is_member!();

impl CrawlScope {
    /// Whether the version `v` is watched.
    pub(crate) fn condition(self) -> &'static str {
        match self {
            Self::All => concat!(
                "((v.is_latest AND v.status <> 'deleted') OR ",
                is_member!(),
                ")"
            ),
            Self::Collections => {
                concat!(
                    "((v.is_latest AND v.status <> 'deleted' AND v.origin = 'published') OR ",
                    is_member!(),
                    ")"
                )
            }
            Self::Published => "(v.is_latest AND v.status <> 'deleted' AND v.origin = 'published')",
            Self::None => "FALSE",
        }
    }
}

/// An endpoint as one entry declares it.
#[derive(Debug, Clone)]
pub struct DeclaredRemote {
    pub remote: Transport,
    pub origin: Origin,
    pub opts_out: bool,
    pub in_scope: bool,
}

/// How much a scope covers.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct CrawlExtent {
    pub endpoints: i64,
    pub hosts: i64,
}

const MANY_JOBS: u64 = 1000;

/// A job's kind, target and host.
type Wanted = (String, String, String);

const SUBJECTS_OF_VERSIONS: &str =
    " FROM subjects s JOIN versions v ON v.name = s.name AND v.version = s.version";

impl Catalog {
    /// Queues whatever its timer says is due. Safe to run anywhere, any number of times.
    pub async fn enqueue_due(&self, scope: CrawlScope) -> Result<u64> {
        // Finding them takes a while in a large catalogue, so it is done without the write lock.
        let now = Timestamp::now();
        let crawls = sql!("SELECT 'crawl', s.subject, MIN(s.host)", now)
            .push(SUBJECTS_OF_VERSIONS)
            .push(" LEFT JOIN timers t ON t.kind = 'crawl' AND t.target = s.subject WHERE s.host IS NOT NULL AND COALESCE(t.next_at, 0) <= $1 AND ")
            .push(scope.condition())
            .push(" AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.kind = 'crawl' AND j.target = s.subject) GROUP BY s.subject");
        let facts = sql!("SELECT DISTINCT 'facts', v.name, '(facts)' FROM versions v", now)
            .push(
                " LEFT JOIN timers t ON t.kind = 'facts' AND t.target = v.name WHERE COALESCE(t.next_at, 0) <= $1 AND ",
            )
            .push(scope.condition())
            .push(" AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.kind = 'facts' AND j.target = v.name)")
            .push(r#" AND (v.document LIKE '%"repository"%' OR v.document LIKE '%"packages"%' OR v.document LIKE '%"icons"%')"#);
        let proofs = sql!(
            "SELECT 'proof', target, target FROM timers WHERE kind = 'proof' AND next_at <= $1",
            now
        );
        let mut queued = 0;
        for due in [crawls, facts, proofs] {
            queued += self.enqueue(due.all(self).await?).await?;
        }
        let mut tx = self.begin().await?;
        let unseen: Vec<String> = sql!(
            "SELECT DISTINCT name FROM members WHERE review_at <= $1",
            now
        )
        .column(&mut tx)
        .await?;
        tx.touched.extend(unseen);
        sql!(
            "DELETE FROM availability WHERE day <= $1",
            tx.now.day() - AVAILABILITY_DAYS
        )
        .run(&mut tx)
        .await?;
        sql!("DELETE FROM tokens WHERE expires_at < $1", tx.now)
            .run(&mut tx)
            .await?;
        tx.commit().await?;
        Ok(queued)
    }

    /// Makes a job due, whatever its timer says.
    pub async fn clear_timer(&self, kind: JobKind, target: &str) -> Result<()> {
        sql!(
            "DELETE FROM timers WHERE kind = $1 AND target = $2",
            kind.as_str(),
            target
        )
        .run(self)
        .await
        .map(drop)
    }

    /// Queues a pull of each source whose timer has run out.
    pub async fn enqueue_mirrors(&self, sources: impl Iterator<Item = String>) -> Result<u64> {
        self.enqueue(
            sources
                .map(|source| (JobKind::Mirror.to_string(), source, "(mirror)".into()))
                .collect(),
        )
        .await
    }

    /// A few at a time, so that other writes get a turn.
    pub(crate) async fn enqueue(&self, jobs: Vec<Wanted>) -> Result<u64> {
        let mut queued = 0;
        for jobs in jobs.chunks(ROWS_AT_ONCE) {
            let mut tx = self.begin().await?;
            queued += tx.enqueue(jobs).await?;
            tx.commit().await?;
        }
        if queued >= MANY_JOBS {
            self.db.note_longer_queue().await?;
        }
        Ok(queued)
    }

    /// Queues the endpoints of the latest version ahead of routine work, and returns how many they are.
    pub async fn ask_for_crawl(&self, name: &ServerName) -> Result<u64> {
        let mut tx = self.begin().await?;
        let queued = tx.ask_for_crawl(name).await?;
        tx.commit().await?;
        Ok(queued)
    }

    /// How many endpoints a scope covers, and on how many hosts.
    pub async fn crawl_extent(&self, scope: CrawlScope) -> Result<CrawlExtent> {
        let counts =
            sql!("SELECT COUNT(DISTINCT s.subject) AS endpoints, COUNT(DISTINCT s.host) AS hosts")
                .push(SUBJECTS_OF_VERSIONS);
        counts
            .push(" WHERE s.host IS NOT NULL AND ")
            .push(scope.condition())
            .one(self)
            .await
    }

    /// The versions that could be crawled and list this endpoint.
    pub async fn declared_remotes(
        &self,
        subject_key: &SubjectKey,
        scope: CrawlScope,
    ) -> Result<Vec<DeclaredRemote>> {
        let query = sql!("SELECT v.document, v.origin, ")
            .push(scope.condition())
            .push(SUBJECTS_OF_VERSIONS);
        let query = query
            .bind(" WHERE s.subject = ", subject_key)
            .push(" AND ")
            .push(CrawlScope::All.condition());
        let mut declared_remotes = Vec::new();
        for (document, origin, in_scope) in query.all::<(String, String, bool)>(self).await? {
            let server = Server::read(&serde_json::from_str(&document)?);
            if let Some(remote) = server
                .remotes
                .into_iter()
                .find(|remote| Subject::Url(remote.endpoint()).key() == *subject_key)
            {
                declared_remotes.push(DeclaredRemote {
                    remote,
                    origin: parse_text(&origin)?,
                    opts_out: server.crawl_opt_out,
                    in_scope,
                });
            }
        }
        Ok(declared_remotes)
    }
}

impl Tx {
    /// The timers are read under the lock, so that a schedule fires once.
    async fn enqueue(&mut self, jobs: &[Wanted]) -> Result<u64> {
        let insert = sql!("WITH due (kind, target, host) AS (", self.now).values(
            jobs.iter()
                .map(|(kind, target, host)| row![kind, target, host]),
        );
        let insert = insert.push(
            ") INSERT INTO jobs (kind, target, host, asked, due_at) SELECT kind, target, host, FALSE, $1 FROM due
             WHERE NOT EXISTS (SELECT 1 FROM timers t WHERE t.kind = due.kind AND t.target = due.target AND t.next_at > $1) ON CONFLICT DO NOTHING",
        );
        insert.run(self).await
    }

    /// Queues the crawls of a collection's endpoints that are due. A worker skips those outside its scope.
    pub async fn enqueue_members(&mut self, slug: &Slug) -> Result<()> {
        let crawls = "SELECT DISTINCT 'crawl', s.subject, s.host FROM members m JOIN subjects s ON s.name = m.name AND s.version = m.version
            WHERE m.slug = $1 AND m.is_candidate AND s.host IS NOT NULL";
        for jobs in sql!(crawls, slug)
            .all(&mut *self)
            .await?
            .chunks(ROWS_AT_ONCE)
        {
            self.enqueue(jobs).await?;
        }
        Ok(())
    }

    pub async fn ask_for_crawl(&mut self, name: &ServerName) -> Result<u64> {
        let (insert, ahead) = (
            "INSERT INTO jobs (kind, target, host, asked, due_at) ",
            " ON CONFLICT (kind, target) DO UPDATE SET asked = TRUE, again = TRUE, due_at = excluded.due_at",
        );
        let facts = "SELECT 'facts', $1, '(facts)', TRUE, COALESCE(MAX(not_before), 0) FROM timers WHERE kind = 'facts' AND target = $1";
        sql!(insert, name)
            .push(facts)
            .push(ahead)
            .run(&mut *self)
            .await?;
        let crawls = sql!(insert, name)
            .push("SELECT DISTINCT 'crawl', s.subject, s.host, TRUE, COALESCE(t.not_before, 0)")
            .push(SUBJECTS_OF_VERSIONS);
        let crawls = crawls.push(" LEFT JOIN timers t ON t.kind = 'crawl' AND t.target = s.subject WHERE v.name = $1 AND s.host IS NOT NULL AND ");
        crawls
            .push(CrawlScope::All.condition())
            .push(ahead)
            .run(self)
            .await
    }
}
