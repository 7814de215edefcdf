//! The entries of the change log, in words.

use mcpdex_model::{
    Timestamp,
    change::{Change, ChangeKind as Kind, Detail},
    findings::Finding,
    json,
    text::clip,
};

use crate::{
    budget::{PageBudget, escaped_len},
    differences::DifferenceList,
    wording,
};

const MAX_NOTE_CHARS: usize = 600;

/// The kinds of change that a reader of the whole registry wants to hear of.
pub const NOTABLE_KINDS: &[Kind] = &[
    Kind::Published,
    Kind::Imported,
    Kind::Mirrored,
    Kind::Edited,
    Kind::Changed,
    Kind::Outcome,
    Kind::FindingAppeared,
    Kind::FindingCleared,
    Kind::AdvisoryAppeared,
    Kind::AdvisoryCleared,
    Kind::Status,
    Kind::TakenDown,
    Kind::NamespaceLapsed,
    Kind::NamespaceNewKey,
];

/// One change, as `events.html` and `feed.xml` show it.
pub struct Event {
    pub seq: i64,
    pub at: Timestamp,
    /// A server's name, or a namespace.
    pub name: String,
    pub title: String,
    /// No new version came with the change.
    pub is_silent: bool,
    pub notes: Vec<String>,
    pub differences: DifferenceList,
    pub findings: Vec<Finding>,
    pub omitted_findings: usize,
}

impl Event {
    pub fn new(change: &Change, mut differences: DifferenceList) -> Self {
        // The log itself keeps only so many differences of one change.
        differences.omitted += change.detail.omitted.unwrap_or(0);
        Self {
            seq: change.seq,
            at: change.at,
            name: change.name.clone(),
            title: title(change),
            is_silent: change.silent == Some(true),
            notes: notes(&change.detail),
            differences,
            findings: change.detail.findings.clone(),
            omitted_findings: change.detail.omitted_findings.unwrap_or(0),
        }
    }

    /// Leaves out the findings that do not fit, and counts them.
    pub fn within(mut self, budget: &mut PageBudget) -> Self {
        let logged = self.findings.len();
        self.findings
            .retain(|finding| budget.try_spend(escaped_len(&json::to_string(finding))));
        self.omitted_findings += logged - self.findings.len();
        self
    }

    pub fn is_about_server(&self) -> bool {
        self.name.contains('/')
    }

    /// The path of the change's own page, which has all its differences.
    pub fn path(&self) -> String {
        format!("/changes/{}", self.seq)
    }

    /// The notes, differences and findings, for a feed. `base` is the site's URL.
    pub fn as_text(&self, base: &str) -> String {
        let mut lines = self.notes.clone();
        lines.extend(self.differences.shown.iter().map(|shown| shown.as_text()));
        if let Some(omission) = self.differences.omission() {
            lines.push(format!("{omission} See {base}{}", self.path()));
        }
        lines.extend(self.findings.iter().map(finding_as_text));
        if self.omitted_findings > 0 {
            lines.push(format!("And {} more.", self.omitted_findings));
        }
        lines.join("\n")
    }
}

fn finding_as_text(finding: &Finding) -> String {
    let mut line = finding.id.clone();
    if let Some(tool) = &finding.tool {
        line += &format!(" in {tool}");
    }
    line += &format!(": {}", finding.message);
    if let Some(evidence) = &finding.evidence {
        line += &format!(" “{evidence}”");
    }
    line
}

/// An event for every change, each with as many of its first differences as fit in the budget.
pub fn summaries(
    changes: &[Change],
    max_differences: usize,
    budget: &mut PageBudget,
) -> Vec<Event> {
    let mut events = Vec::new();
    for change in changes {
        let all = &change.detail.differences;
        let shown = DifferenceList::first_that_fit(all, max_differences, budget);
        events.push(Event::new(change, shown).within(budget));
    }
    events
}

fn title(change: &Change) -> String {
    let name = &change.name;
    let version = change.version.as_deref().unwrap_or_default();
    let collection = change.detail.collection.as_deref().unwrap_or_default();
    let successor = change.detail.successor.as_deref().unwrap_or_default();
    let status = change
        .detail
        .status
        .map_or("changed", |status| status.as_str());

    match change.kind {
        Kind::Published => format!("Version {version} was published"),
        Kind::Imported => format!("Version {version} was imported"),
        Kind::Mirrored => format!("Version {version} was mirrored"),
        Kind::Edited => format!("Version {version} was edited"),
        Kind::Status if !successor.is_empty() => {
            format!("Version {version} is now {status}, and succeeded by {successor}")
        }
        Kind::Status => format!("Version {version} is now {status}"),
        Kind::Observed => "First observed".into(),
        Kind::Changed if change.silent == Some(true) => "What it offers changed".into(),
        Kind::Changed => format!("What it offers changed with version {version}"),
        Kind::Outcome => "Its status changed".into(),
        Kind::FindingAppeared => findings_title(&change.detail, "appeared"),
        Kind::FindingCleared => findings_title(&change.detail, "cleared"),
        Kind::AdvisoryAppeared => format!("An advisory applies to version {version}"),
        Kind::AdvisoryCleared => format!("An advisory no longer applies to version {version}"),
        Kind::Refreshed => "Its details were refreshed".into(),
        Kind::NamespaceProved => format!("The namespace {name} was proved"),
        Kind::NamespaceNewKey => format!("A new key proved {name}"),
        Kind::NamespaceLapsed => format!("The proof of {name} lapsed"),
        Kind::NamespaceTransferred => format!("{name} was handed to another account"),
        Kind::CollectionApplied => format!("The collection “{collection}” was changed"),
        Kind::CollectionRemoved => format!("The collection “{collection}” was removed"),
        Kind::Approved => {
            format!("Version {version} was approved for the collection “{collection}”")
        }
        Kind::Held => format!("Version {version} is held out of the collection “{collection}”"),
        Kind::Requested => format!("It was requested for the collection “{collection}”"),
        Kind::Rejected => format!("It was rejected for the collection “{collection}”"),
        Kind::Removed => format!("An approver removed it from the collection “{collection}”"),
        Kind::Entered => format!("It entered the collection “{collection}”"),
        Kind::Left => format!("It left the collection “{collection}”"),
        Kind::TakenDown => "Taken down by an administrator".into(),
        Kind::Blocked => "Blocked by an administrator".into(),
        Kind::Restored => "Restored by an administrator".into(),
        Kind::Erased => "Erased by an administrator".into(),
        Kind::Successor => format!("Succeeded by {successor}"),
        Kind::Redacted => "A change whose text is no longer kept".into(),
    }
}

fn findings_title(detail: &Detail, what_happened: &str) -> String {
    match detail.findings.len() + detail.omitted_findings.unwrap_or(0) {
        1 => format!("A finding {what_happened}"),
        count => format!("{count} findings {what_happened}"),
    }
}

fn notes(detail: &Detail) -> Vec<String> {
    let actor = detail.actor_name.as_ref().or(detail.actor.as_ref());
    let by_actor = actor.map(|actor| format!("by {actor}"));
    // The message of a change of findings only sums up the list that is shown below it.
    let is_summed_up = !detail.findings.is_empty() && detail.omitted_findings.is_none();
    let notes = [
        detail.message.as_deref().filter(|_| !is_summed_up),
        detail.reason.as_deref(),
        detail.source.map(wording::source),
        detail.subject.as_deref(),
        by_actor.as_deref(),
    ];
    notes
        .into_iter()
        .flatten()
        .map(|note| clip(note, MAX_NOTE_CHARS).into_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn change(mut members: Value) -> Change {
        members["seq"] = json!(1);
        members["at"] = json!("2026-01-01T00:00:00Z");
        members["name"] = json!("com.example");
        members["version"] = json!("2");
        serde_json::from_value(members).unwrap()
    }

    #[test]
    fn a_title_says_what_happened() {
        for (members, expected) in [
            (json!({"kind": "published"}), "Version 2 was published"),
            (
                json!({"kind": "status", "status": "deprecated"}),
                "Version 2 is now deprecated",
            ),
            (
                json!({"kind": "changed", "silent": true}),
                "What it offers changed",
            ),
            (
                json!({"kind": "changed", "silent": false}),
                "What it offers changed with version 2",
            ),
            (
                json!({"kind": "held", "collection": "team"}),
                "Version 2 is held out of the collection “team”",
            ),
            (
                json!({"kind": "namespace_lapsed"}),
                "The proof of com.example lapsed",
            ),
        ] {
            assert_eq!(title(&change(members)), expected);
        }
    }

    #[test]
    fn a_feed_counts_the_differences_that_it_or_the_log_leaves_out() {
        let scopes = json!({"kind": "scopes", "before": "a", "after": "b"});
        let change = change(json!({
            "kind": "changed",
            "source": "crawl",
            "actor": "token:ci",
            "differences": [scopes, scopes, scopes],
            "omitted": 10,
        }));

        let events = summaries(&[change], 1, &mut PageBudget::new());
        assert_eq!(
            events[0].as_text("https://mcp.example"),
            "Seen by our crawler\nby token:ci\nScopes: [-a-][+b+]\nAnd 12 more. See https://mcp.example/changes/1"
        );
    }
}
