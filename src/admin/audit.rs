//! `mcpdex audit`.

use anyhow::Result;
use mcpdex_catalog::AuditFilter;
use mcpdex_model::{
    Slug,
    audit::{AuditAction, AuditRecord, CSV_HEADER},
    text::one_line,
    time::Day,
};
use serde_json::json;

use super::reader;
use crate::{report::Report, settings::Storage};

#[derive(clap::Args)]
pub struct Audit {
    /// Only the records of this collection
    #[arg(long, value_name = "SLUG")]
    collection: Option<Slug>,

    /// asked, approved, rejected, removed, applied, deleted or moderated
    #[arg(long)]
    action: Option<AuditAction>,

    /// A part of the actor's name or id
    #[arg(long, value_name = "TEXT")]
    actor: Option<String>,

    /// A part of the server's name, URL or package
    #[arg(long, value_name = "TEXT")]
    server: Option<String>,

    /// The first day, in UTC, such as 2026-01-31
    #[arg(long, value_name = "DAY")]
    from: Option<Day>,

    /// The last day
    #[arg(long, value_name = "DAY")]
    to: Option<Day>,

    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long)]
    csv: bool,
}

impl Audit {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        let catalog = storage.open_existing().await?;
        let scope = catalog.audit_scope(&reader()).await?;
        let filter = AuditFilter {
            collection: self.collection,
            action: self.action,
            actor: self.actor,
            server: self.server,
            from: self.from,
            to: self.to,
        };
        let found = catalog.audit(&scope, &filter, None, usize::MAX).await?;
        let records = found.records;

        let text: String = if self.csv {
            let lines: String = records.iter().map(AuditRecord::csv_line).collect();
            format!("{CSV_HEADER}{lines}")
        } else if records.is_empty() {
            "There are no such records".into()
        } else {
            records.iter().map(line).collect()
        };
        Ok(Report::new(text, json!({"records": records})))
    }
}

fn line(record: &AuditRecord) -> String {
    let mut words = vec![record.actor.label().to_owned(), record.action.to_string()];
    words.extend(record.subject.clone().or(record.name.clone()));
    words.extend(record.version.clone().filter(|_| record.subject.is_none()));
    words.extend(record.collection.as_ref().map(|slug| format!("[{slug}]")));
    words.extend(record.note.as_ref().map(|note| format!("({note})")));
    words.extend(record.reason.as_ref().map(|reason| format!("“{reason}”")));

    let what = one_line(&words.join(" "), usize::MAX);
    format!("{}  {what}\n", record.at.whole_seconds())
}
