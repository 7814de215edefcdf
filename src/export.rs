//! `mcpdex export`.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use mcpdex_catalog::{Catalog, ExportForm};

use crate::{report::Report, settings::Storage};

const BUFFER_BYTES: usize = 256 << 10;
const MAX_BLOCKS_NAMED: usize = 20;

#[derive(clap::Args)]
pub struct Export {
    /// State each observation and each list of tools once, in place of once for each version
    #[arg(long, env = "MCPDEX_COMPACT", value_parser = BoolishValueParser::new())]
    compact: bool,
}

impl Export {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        let form = if self.compact {
            ExportForm::Compact
        } else {
            ExportForm::Whole
        };
        let catalog = storage.open_existing().await?;

        let mut export = catalog.export(form);
        let mut output = BufWriter::with_capacity(BUFFER_BYTES, io::stdout());
        let mut written = Ok(());
        while written.is_ok()
            && let Some(piece) = export.next_piece().await?
        {
            written = output.write_all(piece.as_bytes());
        }

        match written.and_then(|()| output.flush()) {
            Ok(()) => note_blocks(&catalog).await?,
            // The reader has had enough, as in `mcpdex export | head`.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            Err(error) => return Err(error).context("the export could not be written"),
        }
        Ok(Report::silent())
    }
}

async fn note_blocks(catalog: &Catalog) -> Result<()> {
    let patterns = catalog.blocked_patterns().await?;
    if patterns.is_empty() {
        return Ok(());
    }

    let (named, others) = patterns.split_at(patterns.len().min(MAX_BLOCKS_NAMED));
    let mut list = named.join(", ");
    if !others.is_empty() {
        list += &format!(" and {} more", others.len());
    }
    eprintln!(
        "Note: these are blocked or taken down here: {list}. The export marks the versions that \
         were taken down, but a registry that imports it accepts new ones until you run \
         `mcpdex moderate` there."
    );
    Ok(())
}
