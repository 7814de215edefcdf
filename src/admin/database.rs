//! `mcpdex backup`, `mcpdex copy` and `mcpdex renew-epoch`.

use std::path::Path;

use anyhow::Result;
use mcpdex_catalog::{Catalog, Limits};
use mcpdex_model::text::count;
use serde::Serialize;

use crate::{report::Report, settings::Storage};

#[derive(Serialize)]
struct BackupOutput {
    file: String,
}

#[derive(Serialize)]
struct CopyOutput {
    rows: usize,
}

pub async fn back_up(storage: &Storage, file: &Path) -> Result<Report> {
    let catalog = storage.open_existing().await?;
    catalog.back_up(file).await?;

    let file = file.display().to_string();
    let text =
        format!("Wrote {file}. To restore it, put it into an empty data folder as mcpdex.db");
    Ok(Report::new(text, BackupOutput { file }))
}

pub async fn copy(storage: &Storage, target_url: &str) -> Result<Report> {
    let source = storage.open_existing().await?;
    let target = Catalog::open(&storage.data, Some(target_url), Limits::default()).await?;

    let mut rows = 0;
    let on_table_copied = |table: &str, table_rows| {
        eprintln!("{table}: {}", count(table_rows, "row"));
        rows += table_rows;
    };
    source.copy_to(&target, on_table_copied).await?;

    let copied = count(rows, "row");
    let text = format!("Copied {copied}. Start mcpdex with that URL as --database-url");
    Ok(Report::new(text, CopyOutput { rows }))
}

pub async fn renew_epoch(storage: &Storage) -> Result<Report> {
    let catalog = storage.open_existing().await?;
    catalog.renew_epoch().await?;

    let position = catalog.refresh_position().await?;
    let text = format!("The epoch is now {}", position.epoch);
    Ok(Report::new(text, position))
}
