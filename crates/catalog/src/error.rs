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
    #[error("{0}")]
    Unusable(String),
    #[error("the database holds a value that this release cannot read: {0}")]
    Unreadable(String),
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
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
            "{slug} selects no server named {name}; `mcpdex collection list {slug}` shows its members"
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
        // SQLITE_FULL, and PostgreSQL's disk_full.
        match error
            .as_database_error()
            .and_then(|error| error.code())
            .as_deref()
        {
            Some("13" | "53100") => Self::DiskFull,
            _ => Self::Database(error),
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
