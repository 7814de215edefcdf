//! `mcpdex.toml`: the findings that a project accepts for a time.

use std::path::Path;

use mcpdex_model::{Timestamp, time::Day};
use serde::Deserialize;

use crate::{
    document::{Content, Document, Fault, Node, Unreadable},
    finding::{Finding, Rule},
};

pub const FILE_NAME: &str = "mcpdex.toml";

#[derive(Default)]
pub struct Waivers(Vec<Waiver>);

/// The server that a finding is about.
pub struct Place<'a> {
    pub file: String,
    pub key: &'a str,
    pub identity: String,
}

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
    /// What runs under that key. Without it the waiver covers nothing, and the audit says what to write.
    identity: Option<String>,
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

    /// Marks the finding as waived, or says why its waiver does not apply.
    pub fn apply(&self, finding: &mut Finding, place: &Place<'_>, now: Timestamp) {
        let all = self.0.iter();
        let meant = all.filter(|waiver| waiver.is_meant_for(finding, place.key));
        let best =
            meant.max_by_key(|waiver| (waiver.mismatch(place).is_none(), waiver.last_day.start));
        let Some(waiver) = best else {
            return;
        };
        if let Some(why) = waiver.mismatch(place) {
            finding.details.push(why);
            return;
        }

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

    fn mismatch(&self, place: &Place<'_>) -> Option<String> {
        let Place { file, identity, .. } = place;
        let is_own_file = |own: &String| {
            let parts = own.split(['/', '\\']).filter(|part| *part != ".");
            parts.eq(file.split('/'))
        };
        if !self.written.file.as_ref().is_none_or(is_own_file) {
            return Some(format!("its waiver is for another file than {file}"));
        }

        match &self.written.identity {
            Some(own) if own == identity => None,
            Some(_) => Some(format!(
                "its waiver is for another server or version; this one has identity = \"{identity}\""
            )),
            None => Some(format!("its waiver needs identity = \"{identity}\"")),
        }
    }

    fn is_meant_for(&self, finding: &Finding, key: &str) -> bool {
        let waiver = &self.written;
        waiver.finding == finding.id
            && waiver.server == key
            && waiver
                .advisory
                .as_ref()
                .is_none_or(|id| finding.advisory.contains(id))
    }
}
