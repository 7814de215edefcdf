//! `mcpdex.toml`: the findings that a project accepts for a time.

use std::path::Path;

use mcpdex_model::{Timestamp, time::Day};
use serde::Deserialize;

use crate::{
    document::{Content, Document, Fault, Node, Unreadable},
    finding::{Finding, Rule},
};

const FILE_NAME: &str = "mcpdex.toml";

#[derive(Default)]
pub struct Waivers(Vec<Waiver>);

struct Waiver {
    written: Written,
    last_day: Day,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    finding: Rule,
    /// The server's key.
    server: String,
    /// Without it, the waiver covers every file of the project.
    file: Option<String>,
    advisory: Option<String>,
    reason: String,
    expires: String,
}

impl Waivers {
    pub fn read(folder: &Path) -> Result<Self, Unreadable> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            return Ok(Self::default());
        }
        let waivers = Document::read(&path).and_then(|document| Self::of(&document));
        waivers.map_err(|fault| fault.at(&path))
    }

    fn of(document: &Document) -> Result<Self, Fault> {
        let mut waivers = Vec::new();
        for member in document.root.members() {
            let ("waivers", Content::List(tables)) = (member.key.as_str(), &member.value.content)
            else {
                return Err(document.fault(member.key_start, "it may hold only [[waivers]] tables"));
            };
            for table in tables {
                waivers
                    .push(Waiver::of(table).map_err(|why| document.fault(table.span.start, why))?);
            }
        }
        Ok(Self(waivers))
    }

    /// Marks the finding as waived, or says that its waiver has expired.
    pub fn apply(&self, finding: &mut Finding, file: &str, key: &str, now: Timestamp) {
        let covering = self
            .0
            .iter()
            .filter(|waiver| waiver.covers(finding, file, key));
        let Some(waiver) = covering.max_by_key(|waiver| waiver.last_day.start) else {
            return;
        };

        let last_day = waiver.last_day;
        if now.day() <= last_day.start.day() {
            finding.waiver = Some(format!("{} (until {last_day})", waiver.written.reason));
        } else {
            finding
                .details
                .push(format!("its waiver expired on {last_day}"));
        }
    }
}

impl Waiver {
    fn of(table: &Node) -> Result<Self, String> {
        let written: Written = serde_json::from_value(table.to_value())
            .map_err(|error| format!("this waiver is not valid: {error}"))?;

        if written.reason.trim().is_empty() {
            return Err("this waiver needs a `reason`".into());
        }
        // Otherwise it would also cover the advisories that are yet to come.
        if matches!(written.finding, Rule::Advisory | Rule::Malware) && written.advisory.is_none() {
            return Err("this waiver needs the id of its `advisory`".into());
        }
        let last_day = written
            .expires
            .parse()
            .map_err(|why| format!("`expires`: {why}"))?;
        Ok(Self { written, last_day })
    }

    fn covers(&self, finding: &Finding, file: &str, key: &str) -> bool {
        let waiver = &self.written;
        waiver.finding == finding.id
            && waiver.server == key
            && waiver.file.as_ref().is_none_or(|own| own == file)
            && waiver
                .advisory
                .as_ref()
                .is_none_or(|id| finding.advisory.contains(id))
    }
}
