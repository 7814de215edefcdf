//! One ecosystem's folder among OSV's dumps.
//!
//! It has `all.zip` with every record, each record as `ID.json`, and `modified_id.csv`, whose lines
//! are `time,id` with the newest first.

use std::{pin::pin, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use mcpdex_advisories::{Ecosystem, Record};
use mcpdex_catalog::{Catalog, DumpState};
use mcpdex_model::{
    Timestamp,
    time::{DAY, HOUR, MINUTE},
};
use mcpdex_net::{Net, Reach, Response};
use tempfile::NamedTempFile;
use tokio::{fs::File, io::AsyncWriteExt};
use url::Url;

use super::dump::{self, MAX_RECORD_BYTES};

/// Only the whole dump shows that a record has vanished, or was listed late.
const RELOAD_AFTER: Duration = DAY;
/// With more changes than this, the whole dump is quicker.
const MAX_CHANGES_PER_STEP: usize = 1000;
const MAX_DUMP_BYTES: usize = 4 << 30;
const MAX_LINE_BYTES: usize = 200;

pub struct Folder<'a> {
    net: &'a Net,
    base: &'a Url,
    name: &'a str,
}

/// A line of `modified_id.csv`.
#[derive(Debug, PartialEq)]
struct Modified {
    at: Timestamp,
    id: String,
}

impl<'a> Folder<'a> {
    pub fn new(net: &'a Net, base: &'a Url, name: &'a str) -> Self {
        Self { net, base, name }
    }

    /// Brings the copy up to date, and returns the new state.
    pub async fn update(&self, catalog: &Catalog, before: &DumpState) -> Result<DumpState> {
        let started_at = Timestamp::now();
        let is_recent = before
            .loaded_at
            .is_some_and(|at| started_at.since(at) < RELOAD_AFTER);

        let mut stepped = None;
        if is_recent {
            stepped = self.take_a_step(catalog, before).await?;
        }
        let state = match stepped {
            Some(state) => state,
            None => self.reload(catalog, started_at).await?,
        };

        for ecosystem in &state.ecosystems {
            catalog.date_advisories(*ecosystem, started_at).await?;
        }
        Ok(state)
    }

    async fn reload(&self, catalog: &Catalog, now: Timestamp) -> Result<DumpState> {
        let file = self.download("all.zip").await.context("all.zip")?;
        let loaded = dump::load(catalog, file.path().to_owned())
            .await
            .context("all.zip")?;
        for failure in &loaded.failures {
            tracing::warn!(folder = self.name, failure, "An advisory was skipped.");
        }

        let ecosystems = match Ecosystem::from_osv_name(self.name) {
            Some(ecosystem) => {
                // Otherwise a wrong file would make every advisory vanish.
                ensure!(
                    loaded.ecosystems.contains(&ecosystem),
                    "all.zip has no record about {}",
                    self.name
                );
                [ecosystem].into()
            }
            None => loaded.ecosystems,
        };
        for ecosystem in &ecosystems {
            catalog
                .drop_other_advisories(*ecosystem, &loaded.ids)
                .await?;
        }

        Ok(DumpState {
            loaded_at: Some(now),
            read_through: loaded.newest,
            ecosystems,
            skipped: loaded.failed,
            failure: None,
        })
    }

    /// `None` if the whole dump has to be loaded instead.
    async fn take_a_step(
        &self,
        catalog: &Catalog,
        before: &DumpState,
    ) -> Result<Option<DumpState>> {
        let read_through = before.read_through.unwrap_or_default();
        let changes = self
            .changes_after(read_through)
            .await
            .context("modified_id.csv")?;
        let Some(changes) = changes else {
            return Ok(None);
        };

        let mut records = Vec::new();
        let mut skipped = before.skipped;
        for Modified { id, .. } in &changes {
            let file = format!("{id}.json");
            let Some(response) = self.get(&file, MINUTE).await.context(file.clone())? else {
                return Ok(None);
            };
            match Record::parse(&response.bytes(MAX_RECORD_BYTES).await.context(file)?) {
                Ok(record) => records.push(record),
                Err(why) => {
                    tracing::warn!(folder = self.name, id, why, "An advisory was skipped.");
                    skipped += 1;
                }
            }
        }
        catalog.store_advisories(records).await?;

        let newest = changes.iter().map(|change| change.at).max();
        Ok(Some(DumpState {
            read_through: newest.or(before.read_through),
            skipped,
            failure: None,
            ..before.clone()
        }))
    }

    /// It reads only the start of the list. `None` if there is no list, or too many changes.
    async fn changes_after(&self, time: Timestamp) -> Result<Option<Vec<Modified>>> {
        let Some(response) = self.get("modified_id.csv", MINUTE).await? else {
            return Ok(None);
        };

        let enough_bytes = (MAX_CHANGES_PER_STEP + 1) * MAX_LINE_BYTES;
        let mut start = Vec::new();
        let mut chunks = pin!(response.stream());
        while start.len() < enough_bytes
            && let Some(chunk) = chunks.try_next().await?
        {
            start.extend_from_slice(&chunk);
        }
        parse_changes(&String::from_utf8_lossy(&start), time)
    }

    async fn download(&self, file: &str) -> Result<NamedTempFile> {
        let response = self.get(file, HOUR).await?;
        let mut chunks = pin!(response.context("it answered 404")?.stream());

        let download = NamedTempFile::new()?;
        let mut output = File::from_std(download.reopen()?);
        let mut length = 0;
        while let Some(chunk) = chunks.try_next().await? {
            length += chunk.len();
            ensure!(
                length <= MAX_DUMP_BYTES,
                "it is larger than {} GB",
                MAX_DUMP_BYTES >> 30
            );
            output.write_all(&chunk).await?;
        }
        output.flush().await?;
        Ok(download)
    }

    /// `None` if there is no such file.
    async fn get(&self, file: &str, timeout: Duration) -> Result<Option<Response>> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .map_err(|()| anyhow!("--advisories is not the URL of a folder"))?
            .pop_if_empty()
            .extend([self.name, file]);

        let request = self.net.get(url, &Reach::operator(self.base));
        let response = request.timeout(timeout).send().await?;
        let status = response.status().as_u16();
        ensure!(matches!(status, 200 | 404), "it answered {status}");
        Ok((status == 200).then_some(response))
    }
}

/// `None` if there are too many.
fn parse_changes(list: &str, after: Timestamp) -> Result<Option<Vec<Modified>>> {
    let mut changes = Vec::new();
    for line in list.lines().filter(|line| !line.trim().is_empty()) {
        let change = parse_line(line).context("a line is not `time,id`")?;
        if change.at <= after {
            break;
        }
        if changes.len() == MAX_CHANGES_PER_STEP {
            return Ok(None);
        }
        changes.push(change);
    }
    Ok(Some(changes))
}

fn parse_line(line: &str) -> Option<Modified> {
    let (at, id) = line.trim().split_once(',')?;
    Some(Modified {
        at: at.parse().ok()?,
        id: Record::is_id(id).then(|| id.to_owned())?,
    })
}
