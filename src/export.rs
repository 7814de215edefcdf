//! `mcpdex export`.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

use crate::{report::Report, settings::Storage};

pub async fn run(storage: &Storage) -> Result<Report> {
    let catalog = storage.open_existing().await?;
    let mut after = None;

    loop {
        let lines = catalog.export_page(&mut after).await?;
        if lines.is_empty() {
            break;
        }

        match io::stdout().write_all(lines.as_bytes()) {
            Ok(()) => {}
            // The reader has had enough, as in `mcpdex export | head`.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            Err(error) => return Err(error).context("the export could not be written"),
        }
    }

    Ok(Report::silent())
}
