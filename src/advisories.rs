//! `mcpdex advisories`.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result};
use mcpdex_catalog::{AdvisoryDates, Catalog, DumpState};
use mcpdex_crawler::advisories::load;
use mcpdex_model::text::{count, one_line};
use serde::Serialize;

use crate::{report::Report, settings::Storage};

#[derive(clap::Subcommand)]
pub enum AdvisoriesCommand {
    /// Load records in the OSV format, without a network
    Import {
        /// A ZIP such as OSV's all.zip, a folder, or one record
        #[arg(value_name = "DIR|ZIP")]
        path: PathBuf,
    },
    /// Show how current the advisories are, and why an update failed
    Status,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ImportOutput {
    records: usize,
    changed: usize,
    failed: usize,
    failures: Vec<String>,
    as_of: AdvisoryDates,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StatusOutput {
    as_of: AdvisoryDates,
    dumps: BTreeMap<String, DumpState>,
}

impl AdvisoriesCommand {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        match self {
            Self::Import { path } => import(&storage.open().await?, path).await,
            Self::Status => status(&storage.open_existing().await?).await,
        }
    }
}

async fn import(catalog: &Catalog, path: PathBuf) -> Result<Report> {
    let shown = path.display().to_string();
    let is_one_record = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let loaded = load(catalog, path)
        .await
        .with_context(|| format!("{shown} cannot be loaded"))?;

    // A dump is as old as its newest record. One record alone says nothing of other packages.
    for ecosystem in loaded.ecosystems.into_iter().filter(|_| !is_one_record) {
        catalog
            .date_advisories(ecosystem, loaded.newest.unwrap_or_default())
            .await?;
    }

    let output = ImportOutput {
        records: loaded.records,
        changed: loaded.changed,
        failed: loaded.failed,
        failures: loaded.failures,
        as_of: catalog.advisory_dates().await?,
    };
    let mut lines = Vec::new();
    for failure in &output.failures {
        lines.push(format!("skipped {failure}"));
    }
    lines.push(format!(
        "Read {}: {} new or changed, {} skipped",
        count(output.records + output.failed, "record"),
        output.changed,
        output.failed
    ));
    lines.extend(date_lines(&output.as_of));

    let report = Report::new(lines.join("\n"), &output);
    Ok(if output.failed > 0 {
        report.failed()
    } else {
        report
    })
}

async fn status(catalog: &Catalog) -> Result<Report> {
    let output = StatusOutput {
        as_of: catalog.advisory_dates().await?,
        dumps: catalog.advisory_dumps().await?,
    };

    let mut lines = date_lines(&output.as_of);
    for (folder, state) in &output.dumps {
        if state.skipped > 0 {
            let skipped = count(state.skipped, "record");
            lines.push(format!(
                "{skipped} of {folder} could not be read; the log names them"
            ));
        }
        if let Some(why) = &state.failure {
            lines.push(format!(
                "The last update of {folder} failed: {}",
                one_line(why, 600)
            ));
        }
    }
    Ok(Report::new(lines.join("\n"), output))
}

fn date_lines(dates: &AdvisoryDates) -> Vec<String> {
    if dates.is_empty() {
        let advice = "serve with --advisories osv, or run `mcpdex advisories import`";
        return vec![format!("No advisories are loaded; {advice}")];
    }

    let mut lines = Vec::new();
    for (ecosystem, as_of) in dates {
        lines.push(format!("{ecosystem:<6} as of {}", as_of.date_and_minute()));
    }
    lines
}
