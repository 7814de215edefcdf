//! A page of versions as one text.
//!
//! Handing a row over from the database costs more than reading it, and a list is mostly rows. So
//! the database joins them, and they are taken apart here.

use mcpdex_model::{Official, Timestamp, VersionId};

use super::StoredVersion;
use crate::{Catalog, CatalogError, Position, Result, error::parse_text, sql::Sql};

/// No name and no JSON holds it. The version and the status message can, so they go by length.
const SEPARATOR: char = '\u{1f}';

const PACK: &str = "SELECT string_agg(concat(
    name, '\u{1f}', status, '\u{1f}',
    CASE WHEN is_latest THEN 'L' END, CASE WHEN taken_down THEN 'T' END, '\u{1f}',
    status_changed_at, '\u{1f}', published_at, '\u{1f}', updated_at, '\u{1f}',
    advisories, '\u{1f}', trust, '\u{1f}', COALESCE(observed, '-'), '\u{1f}', document, '\u{1f}',
    octet_length(version), '\u{1f}', version, octet_length(status_message), '\u{1f}', status_message
), '') FROM (";

const PACK_IDS: &str = "SELECT (SELECT epoch FROM head) AS epoch, (SELECT seq FROM head) AS seq,
    string_agg(concat(name, '\u{1f}', octet_length(version), '\u{1f}', version), '') AS ids FROM (";

/// The versions that a query found, and where the log stood then.
pub(super) struct FoundIds {
    /// In order of name and then version.
    pub ids: Vec<VersionId>,
    pub position: Position,
}

#[derive(sqlx::FromRow)]
struct IdsRow {
    #[sqlx(flatten)]
    position: Position,
    ids: Option<String>,
}

pub(super) async fn fetch_packed_ids(query: Sql, catalog: &Catalog) -> Result<FoundIds> {
    let query = sql!(PACK_IDS).append(query).push(") AS page");
    let row: IdsRow = query.one(catalog).await?;

    let mut fields = Fields(row.ids.as_deref().unwrap_or_default());
    let mut ids = Vec::new();
    while !fields.0.is_empty() {
        ids.push(VersionId {
            name: parse_text(fields.next()?)?,
            version: parse_text(fields.counted()?.unwrap_or_default())?,
        });
    }
    ids.sort_by(|a, b| (&a.name, a.version.as_str()).cmp(&(&b.name, b.version.as_str())));
    Ok(FoundIds {
        ids,
        position: row.position,
    })
}

/// Like [`super::fetch`], in order of name and then version.
pub(super) async fn fetch_packed(query: Sql, catalog: &Catalog) -> Result<Vec<StoredVersion>> {
    let query = sql!(PACK).append(query).push(") AS page");
    let text: Option<String> = query.value(catalog).await?.flatten();

    let mut fields = Fields(text.as_deref().unwrap_or_default());
    let mut versions = Vec::new();
    while !fields.0.is_empty() {
        versions.push(fields.version()?);
    }
    versions.sort_by(|a, b| (&a.name, a.version.as_str()).cmp(&(&b.name, b.version.as_str())));
    Ok(versions)
}

/// The part of the text that has not been read.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn version(&mut self) -> Result<StoredVersion> {
        let name = parse_text(self.next()?)?;
        let status = parse_text(self.next()?)?;
        let flags = self.next()?;
        let status_changed_at = self.time()?;
        let published_at = self.time()?;
        let updated_at = self.time()?;
        let advisories = match self.next()? {
            "" => Default::default(),
            counts => serde_json::from_str(counts)?,
        };
        let trust = self.next()?.to_owned();
        let observed = Some(self.next()?).filter(|observed| *observed != "-");
        let document = self.next()?.to_owned();
        let version = parse_text(self.counted()?.unwrap_or_default())?;
        let status_message = self.counted()?.map(str::to_owned);

        Ok(StoredVersion {
            name,
            version,
            official: Official {
                status,
                status_changed_at,
                status_message,
                published_at,
                updated_at,
                is_latest: flags.contains('L'),
            },
            taken_down: flags.contains('T'),
            advisories,
            document,
            trust,
            observed: observed.map(str::to_owned),
        })
    }

    fn next(&mut self) -> Result<&'a str> {
        let (field, rest) = self.0.split_once(SEPARATOR).ok_or_else(unreadable)?;
        self.0 = rest;
        Ok(field)
    }

    fn time(&mut self) -> Result<Timestamp> {
        self.next()?
            .parse()
            .map(Timestamp)
            .map_err(|_| unreadable())
    }

    /// A text after its length. A null has neither.
    fn counted(&mut self) -> Result<Option<&'a str>> {
        let length = match self.next()? {
            "" => return Ok(None),
            digits => digits.parse().map_err(|_| unreadable())?,
        };
        let (text, rest) = self.0.split_at_checked(length).ok_or_else(unreadable)?;
        self.0 = rest;
        Ok(Some(text))
    }
}

fn unreadable() -> CatalogError {
    CatalogError::Unreadable("a row of a list is malformed".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_and_a_message_may_hold_the_separator() {
        let row = "a.b/c|deleted|T|1|2|3||{}|-|{}|4|1|é2|x|a.b/d|active|L|1|2|3||{}|{}|{}|1|2|";
        let text = row.replace('|', "\u{1f}");
        let mut fields = Fields(&text);

        let first = fields.version().unwrap();
        assert_eq!(first.version, "1\u{1f}é");
        assert_eq!(first.official.status_message.as_deref(), Some("x\u{1f}"));
        assert!(first.taken_down && first.observed.is_none());

        let second = fields.version().unwrap();
        assert!(second.official.is_latest && second.official.status_message.is_none());
        assert_eq!(fields.0, "");
    }
}
