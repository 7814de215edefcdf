//! Turning rows of the log into changes.
//!
//! A detail can take 256 KB. So a query brings only the small details with it, and each large one
//! is loaded when its turn comes, if there is still room for it.

use mcpdex_model::{
    Timestamp,
    change::{Change, ChangeKind, Detail},
    collection::UNLISTED_PREFIX,
    json,
};
use serde::{Deserialize, de::IgnoredAny};

use crate::{Catalog, ExcerptBudget, Result, error::parse_text, sql::Sql};

/// Nearly all details are smaller than this.
const SMALL_DETAIL_BYTES: usize = 8 << 10;

/// A condition for [`select`] that leaves out the changes whose text was pruned or erased.
pub(super) const NOT_REDACTED: &str = " AND (detail IS NULL OR id IS NOT NULL)";

/// A condition for [`select`] that leaves out the changes of unlisted servers.
pub(super) fn not_unlisted() -> Sql {
    sql!(" AND LOWER(name) NOT LIKE ?", format!("{UNLISTED_PREFIX}%"))
}

#[derive(sqlx::FromRow)]
pub(super) struct ChangeRow {
    pub seq: i64,
    at: i64,
    kind: String,
    pub name: String,
    version: Option<String>,
    silent: Option<bool>,
    /// The id of its detail, if it ever had one.
    detail: Option<i64>,
    /// Null if the detail is large, or gone.
    small_body: Option<String>,
}

/// The start of a query for [`ChangeRow`]s.
pub(super) fn select() -> Sql {
    // Both databases know a text's `octet_length` without loading it.
    sql!(
        "SELECT seq, at, kind, name, version, silent, detail,
                CASE WHEN octet_length(body) <= ? THEN body END AS small_body
         FROM changes
         LEFT JOIN details ON id = detail",
        SMALL_DETAIL_BYTES,
    )
}

/// A detail whose differences are counted and not kept.
#[derive(Deserialize)]
struct AbridgedDetail {
    #[serde(default)]
    differences: Vec<IgnoredAny>,
    #[serde(flatten)]
    rest: Detail,
}

/// Reads rows one by one, and counts the size of their details.
pub(super) struct Reader<'a> {
    catalog: &'a Catalog,
    bytes_left: usize,
}

impl<'a> Reader<'a> {
    pub fn new(catalog: &'a Catalog, max_bytes: usize) -> Self {
        Self {
            catalog,
            bytes_left: max_bytes,
        }
    }

    /// Once it is full, large details come without their differences, which count as `omitted`.
    pub fn is_full(&self) -> bool {
        self.bytes_left == 0
    }

    pub async fn read(&mut self, row: ChangeRow) -> Result<Change> {
        let mut change = Change {
            seq: row.seq,
            at: Timestamp(row.at),
            kind: ChangeKind::Redacted,
            name: row.name,
            version: row.version,
            silent: row.silent,
            detail: Detail::default(),
        };

        let body = match (row.detail, row.small_body) {
            (Some(id), None) => self.load_body(id).await?,
            (_, small_body) => small_body,
        };
        let is_redacted = row.detail.is_some() && body.is_none();
        if !is_redacted {
            change.kind = parse_text(&row.kind)?;
        }

        if let Some(body) = body {
            change.detail = match change.kind {
                ChangeKind::Held => self.parse_held(&body).await?,
                _ => self.parse(&body)?,
            };
        }
        Ok(change)
    }

    async fn load_body(&self, id: i64) -> Result<Option<String>> {
        let query = sql!("SELECT body FROM details WHERE id = ?", id);
        query.value(self.catalog).await
    }

    fn parse(&mut self, body: &str) -> Result<Detail> {
        if self.admit(body.len()) {
            return Ok(serde_json::from_str(body)?);
        }

        let abridged: AbridgedDetail = serde_json::from_str(body)?;
        Ok(with_omitted(abridged.rest, abridged.differences.len()))
    }

    /// The body of a hold only refers to its differences, so its own size says nothing.
    async fn parse_held(&mut self, body: &str) -> Result<Detail> {
        let mut budget = ExcerptBudget::WHOLE;
        if self.is_full() {
            budget.bytes_left = SMALL_DETAIL_BYTES;
        }
        let mut detail = self.catalog.read_held_detail(body, budget).await?;
        if self.admit(json::to_string(&detail).len()) {
            return Ok(detail);
        }

        let differences = std::mem::take(&mut detail.differences);
        Ok(with_omitted(detail, differences.len()))
    }

    /// Counts a detail, and returns whether it is kept whole.
    fn admit(&mut self, bytes: usize) -> bool {
        let is_kept = bytes <= SMALL_DETAIL_BYTES || !self.is_full();
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        is_kept
    }
}

fn with_omitted(mut detail: Detail, more: usize) -> Detail {
    if more > 0 {
        detail.omitted = Some(detail.omitted.unwrap_or(0) + more);
    }
    detail
}
