//! Which versions the crawler watches.

use mcpdex_model::{Server, Subject, SubjectKey, server::Transport, trust::Origin};

use crate::{Catalog, Result, error::parse_text};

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

// These conditions on the version `v` are macros, because `concat!` takes no constants.
macro_rules! is_current {
    () => {
        "(v.is_latest AND v.status <> 'deleted')"
    };
}

macro_rules! is_listed {
    () => {
        concat!("(", is_current!(), " AND v.origin <> 'operator')")
    };
}

macro_rules! is_published_here {
    () => {
        "(v.is_latest AND v.status <> 'deleted' AND v.origin = 'published')"
    };
}

macro_rules! is_member {
    () => {
        "EXISTS (
             SELECT 1 FROM members m
             WHERE m.name = v.name AND m.version = v.version AND (m.served OR m.is_candidate)
         )"
    };
}

/// Whether a collection serves the version `v`, or would if it passed.
pub(crate) const IS_MEMBER: &str = is_member!();

/// Whether somebody can ask for a crawl of the version `v`. Beyond what any scope covers, that is an
/// unlisted server which is not a member yet.
pub(super) const CAN_BE_ASKED_FOR: &str = concat!("(", is_current!(), " OR ", is_member!(), ")");

impl CrawlScope {
    /// SQL that tells whether the version `v` is in this scope.
    pub(crate) fn condition(self) -> &'static str {
        match self {
            Self::All => concat!("(", is_listed!(), " OR ", is_member!(), ")"),
            Self::Collections => concat!("(", is_published_here!(), " OR ", is_member!(), ")"),
            Self::Published => is_published_here!(),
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

#[derive(sqlx::FromRow)]
struct DeclarationRow {
    document: String,
    origin: String,
    in_scope: bool,
}

impl DeclarationRow {
    fn remote(&self, subject_key: &SubjectKey) -> Result<Option<DeclaredRemote>> {
        let server = Server::read(&serde_json::from_str(&self.document)?);
        let has_key = |remote: &Transport| Subject::Url(remote.endpoint()).key() == *subject_key;
        let Some(remote) = server.remotes.into_iter().find(has_key) else {
            return Ok(None);
        };

        Ok(Some(DeclaredRemote {
            remote,
            origin: parse_text(&self.origin)?,
            opts_out: server.crawl_opt_out,
            in_scope: self.in_scope,
        }))
    }
}

impl Catalog {
    pub async fn crawl_extent(&self, scope: CrawlScope) -> Result<CrawlExtent> {
        let query = sql!(
            "SELECT COUNT(DISTINCT s.subject) AS endpoints, COUNT(DISTINCT s.host) AS hosts
             FROM subjects s
             JOIN versions v ON v.name = s.name AND v.version = s.version
             WHERE s.host IS NOT NULL AND "
        );
        query.push(scope.condition()).one(self).await
    }

    /// How this endpoint is declared by each version that can be crawled.
    pub async fn declared_remotes(
        &self,
        subject_key: &SubjectKey,
        scope: CrawlScope,
    ) -> Result<Vec<DeclaredRemote>> {
        let query = sql!("SELECT v.document, v.origin, ")
            .push(scope.condition())
            .append(sql!(
                " AS in_scope
                 FROM subjects s
                 JOIN versions v ON v.name = s.name AND v.version = s.version
                 WHERE s.subject = ? AND ",
                subject_key,
            ))
            .push(CAN_BE_ASKED_FOR);

        let mut remotes = Vec::new();
        for row in query.all::<DeclarationRow>(self).await? {
            remotes.extend(row.remote(subject_key)?);
        }
        Ok(remotes)
    }
}
