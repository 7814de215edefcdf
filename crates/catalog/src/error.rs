//! What can go wrong, and which failures mean that the database is lost.

use sqlx::postgres::{PgDatabaseError, PgSeverity};

pub type Result<T, E = CatalogError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error("Server not found")]
    NotFound,
    // Release pipelines match on these very words.
    #[error("invalid version: cannot publish duplicate version")]
    DuplicateVersion,
    /// The request breaks a rule of the catalogue.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Forbidden(String),
    /// What the request was based on has changed meanwhile.
    #[error("{0}")]
    Conflict(String),
    #[error("the database's disk is full, so nothing was stored; free some space")]
    DiskFull,
    #[error("{0} has had {1} new names in a day, which is the limit; publish this one tomorrow")]
    TooManyNames(String, usize),
    /// The same request may work later.
    #[error("{0}")]
    OverLimit(String),
    #[error("{0} has no request with that id, or none that you may see")]
    NoSuchRequest(mcpdex_model::Slug),
    /// The setup cannot work, such as a folder that cannot be written.
    #[error("{0}")]
    Unusable(String),
    #[error("the database holds a value that this release cannot read: {0}")]
    Unreadable(String),
    /// The database is away or busy, so the same request may work a moment later.
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    /// The database is there, but a statement failed: it broke a constraint, or a row could not be
    /// decoded. That is a bug or damaged data, and trying again does not help.
    #[error("the database failed: {0}")]
    Statement(sqlx::Error),
}

/// These take plain text, because text that is not even well formed gets the same answer.
impl CatalogError {
    pub fn no_such_collection(slug: &str) -> Self {
        Self::Rejected(format!(
            "there is no collection {slug:?}; `mcpdex collection list` shows those that exist"
        ))
    }

    pub fn no_such_member(slug: &str, name: &str) -> Self {
        Self::Rejected(format!(
            "{slug} selects no server named {name}; \
             `mcpdex collection list {slug}` shows its members"
        ))
    }

    pub fn no_such_successor(name: &str) -> Self {
        Self::Rejected(format!(
            "the successor {name:?} is not another server of this registry"
        ))
    }

    pub fn nothing_to_transfer(namespace: &str) -> Self {
        let namespace = namespace.to_ascii_lowercase();
        Self::Rejected(format!(
            "no GitHub account has proved {namespace}, so there is nothing to transfer"
        ))
    }
}

impl From<sqlx::Error> for CatalogError {
    fn from(error: sqlx::Error) -> Self {
        match cause_of(&error) {
            Cause::DiskFull => Self::DiskFull,
            Cause::Outage => Self::Database(error),
            Cause::Statement => Self::Statement(error),
        }
    }
}

impl From<serde_json::Error> for CatalogError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// Reads a column's text as a checked type, or as one of an enum's words.
pub(crate) fn parse_text<T: std::str::FromStr<Err = String>>(text: &str) -> Result<T> {
    text.parse().map_err(CatalogError::Unreadable)
}

#[derive(Debug, PartialEq)]
enum Cause {
    DiskFull,
    Outage,
    Statement,
}

fn cause_of(error: &sqlx::Error) -> Cause {
    use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Tls, WorkerCrashed};

    let answer = match error {
        Database(answer) => answer,
        Io(_) | Tls(_) | PoolTimedOut | PoolClosed | WorkerCrashed => return Cause::Outage,
        _ => return Cause::Statement,
    };

    if let Some(postgres) = answer.try_downcast_ref::<PgDatabaseError>() {
        return postgres_cause(postgres.code(), postgres.severity());
    }

    let code = answer.code().and_then(|code| code.parse().ok());
    code.map_or(Cause::Statement, sqlite_cause)
}

fn sqlite_cause(extended_code: i32) -> Cause {
    const BUSY: i32 = 5;
    const LOCKED: i32 = 6;
    const OUT_OF_MEMORY: i32 = 7;
    const READ_ONLY: i32 = 8;
    const IO_ERROR: i32 = 10;
    const FULL: i32 = 13;
    const CANNOT_OPEN: i32 = 14;
    const LOCK_RACE: i32 = 15;

    // The low byte of an extended code is its primary code.
    match extended_code & 0xff {
        FULL => Cause::DiskFull,
        BUSY | LOCKED | OUT_OF_MEMORY | READ_ONLY | IO_ERROR | CANNOT_OPEN | LOCK_RACE => {
            Cause::Outage
        }
        _ => Cause::Statement,
    }
}

fn postgres_cause(sqlstate: &str, severity: PgSeverity) -> Cause {
    const DISK_FULL: &str = "53100";
    /// Each is one code, or the two characters that a whole class starts with.
    const OUTAGES: &[&str] = &[
        "08",    // The connection failed.
        "25006", // The server only reads, as a standby does during a failover.
        "40",    // A deadlock, or a conflict with a standby's recovery.
        "53",    // No memory or connections are left.
        "55P03", // A lock was not granted in time.
        "57",    // A shutdown, a cancellation or a time-out.
        "58",    // An I/O error.
    ];

    // A refused sign-in and a missing database are among these.
    let ends_connection = matches!(severity, PgSeverity::Fatal | PgSeverity::Panic);

    if sqlstate == DISK_FULL {
        Cause::DiskFull
    } else if ends_connection || OUTAGES.iter().any(|start| sqlstate.starts_with(start)) {
        Cause::Outage
    } else {
        Cause::Statement
    }
}

/// A task panicked, or its runtime has ended.
impl From<tokio::task::JoinError> for CatalogError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drivers_own_errors() {
        let reset = std::io::Error::from(std::io::ErrorKind::ConnectionReset);
        let cases = [
            (sqlx::Error::Io(reset), Cause::Outage),
            (sqlx::Error::PoolTimedOut, Cause::Outage),
            (sqlx::Error::PoolClosed, Cause::Outage),
            (sqlx::Error::RowNotFound, Cause::Statement),
            (sqlx::Error::ColumnNotFound("x".into()), Cause::Statement),
            (sqlx::Error::Decode("not text".into()), Cause::Statement),
        ];
        for (error, expected) in cases {
            assert_eq!(cause_of(&error), expected, "{error}");
        }
    }

    #[test]
    fn sqlite_codes() {
        let cases = [
            ("busy", 5, Cause::Outage),
            ("busy with a recovery", 261, Cause::Outage),
            ("a failed write", 778, Cause::Outage),
            ("a file that cannot be opened", 14, Cause::Outage),
            ("full", 13, Cause::DiskFull),
            ("syntax", 1, Cause::Statement),
            ("a duplicate key", 1555, Cause::Statement),
            ("a damaged file", 11, Cause::Statement),
        ];
        for (what, code, expected) in cases {
            assert_eq!(sqlite_cause(code), expected, "{what}");
        }
    }

    #[test]
    fn postgres_codes() {
        use PgSeverity::{Error, Fatal, Panic};

        let cases = [
            ("a shutdown", "57P01", Fatal, Cause::Outage),
            ("a wrong password", "28P01", Fatal, Cause::Outage),
            ("a time-out", "57014", Error, Cause::Outage),
            ("a lock", "55P03", Error, Cause::Outage),
            ("a standby", "25006", Error, Cause::Outage),
            ("full", "53100", Panic, Cause::DiskFull),
            ("a duplicate key", "23505", Error, Cause::Statement),
            ("syntax", "42601", Error, Cause::Statement),
            ("a failed transaction", "25P02", Error, Cause::Statement),
        ];
        for (what, code, severity, expected) in cases {
            assert_eq!(postgres_cause(code, severity), expected, "{what}");
        }
    }
}
