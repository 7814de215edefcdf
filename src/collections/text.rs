//! What `mcpdex collection` prints for a person. A server's words are never cut, and never reach
//! the terminal as control characters.

use mcpdex_catalog::{Applied, ApplyMode, Member, MemberState, QueueItem, ReviewPage};
use mcpdex_install::shell;
use mcpdex_model::{
    advisory::PackageAdvisories,
    collection::CollectionSpec,
    diff::Difference,
    findings::{Finding, Rule},
    text::{count, one_line, reveal},
};

use super::CollectionSummary;

pub fn applied(applied: &Applied, mode: ApplyMode) -> String {
    let mut text = String::new();
    for (mark, items) in [
        ("+", &applied.added),
        ("-", &applied.removed),
        ("held:", &applied.held),
        ("warning:", &applied.warnings),
    ] {
        for item in items {
            text += &format!("{mark} {}\n", one_line(item, 600));
        }
    }

    for item in &applied.kept {
        let item = one_line(item, 600);
        text += &format!("kept: {item} was approved by request; `exclude` would drop it\n");
    }
    for name in &applied.kept_out {
        text +=
            &format!("kept out: an approver removed {name}; only a new request brings it back\n");
    }

    let is_same = !applied.changed && applied.added.is_empty() && applied.removed.is_empty();
    let outcome = if is_same {
        format!("Nothing to change in {}", applied.path)
    } else if mode == ApplyMode::DryRun {
        "This was a dry run; nothing was changed".to_owned()
    } else if applied.created {
        format!("Created {}", applied.path)
    } else {
        format!("Updated {}", applied.path)
    };
    text + &outcome
}

pub(super) fn collections(summaries: &[CollectionSummary]) -> String {
    if summaries.is_empty() {
        return "There are no collections; `mcpdex collection apply FILE` makes one".into();
    }

    let line = |summary: &CollectionSummary| {
        let served = count(summary.served, "server");
        let held = summary.held.len();
        format!(
            "{:<20} {served} served, {held} held  {}\n",
            summary.slug, summary.path
        )
    };
    summaries.iter().map(line).collect()
}

pub fn queue(items: &[QueueItem]) -> String {
    if items.is_empty() {
        return "Nothing waits for a decision".into();
    }

    let mut text = String::new();
    for item in items {
        let slug = item.collection.as_str();
        let command = match &item.request {
            Some(id) => shell(["mcpdex", "request", "review", slug, id]),
            None => shell(["mcpdex", "collection", "review", slug, &item.name]),
        };
        let server = whole_line(item.subject.as_deref().unwrap_or(&item.name));
        text += &format!("{:<14} {server}\n{:<14} {command}\n", item.gravity, "");
    }
    text
}

/// A member with its gravest differences.
pub fn member(spec: &CollectionSpec, member: &Member) -> String {
    let mut lines = reasons(member);
    let mut omitted = None;
    if let Some(pending) = &member.pending {
        lines.extend(pending.differences.iter().map(difference));
        omitted = pending.omitted;
    }
    lines.extend(notes(spec, member));

    if let Some(omitted) = omitted {
        lines.push(format!("NOT SHOWN: {}", count(omitted, "more difference")));
    }
    if member.state == MemberState::Held {
        if omitted.is_some() || !member.caveats.is_empty() {
            let command = shell(["mcpdex", "collection", "review", &spec.slug, &member.name]);
            lines.push(format!("read it all with: {command}"));
        }
        lines.push(approve_command(spec, member));
    }
    with_heading(member, &lines)
}

/// A member with all of its differences.
pub fn review(spec: &CollectionSpec, review: &ReviewPage) -> String {
    let member = &review.member;
    let mut lines = reasons(member);
    lines.extend(review.differences.iter().map(difference));
    lines.extend(notes(spec, member));

    if review.total == 0 {
        lines.push("there are no differences to show".into());
    }
    if member.state == MemberState::Held {
        lines.push(approve_command(spec, member));
    }
    with_heading(member, &lines)
}

fn with_heading(member: &Member, lines: &[String]) -> String {
    let version = whole_line(&member.version);
    let mut text = format!("{:<8} {}@{version}\n", member.state, member.name);
    for line in lines {
        text += &format!("         {line}\n");
    }
    text
}

/// Why it is out, and what to know before reading the differences.
fn reasons(member: &Member) -> Vec<String> {
    let first_causes = member.hold.as_ref().map_or(&[][..], |hold| &hold.causes);
    let mut lines = first_causes.to_vec();
    if member.state == MemberState::Held {
        let causes = member.pending.iter().flat_map(|pending| &pending.causes);
        let later = causes.filter(|cause| !first_causes.contains(cause));
        lines.extend(later.map(|cause| format!("and since then: {cause}")));
    }

    if let Some(rejection) = &member.rejection {
        lines.push(format!(
            "rejected by {}: {}",
            rejection.by.label(),
            rejection.reason
        ));
    }
    lines.extend(member.objection.clone());
    lines.extend(member.advisories.iter().flat_map(advisories));
    lines.extend(member.findings.iter().map(finding));
    lines.extend(member.caveats.clone());
    lines.iter().map(|line| whole_line(line)).collect()
}

fn notes(spec: &CollectionSpec, member: &Member) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(served) = &member.served_version
        && *served != member.version
    {
        notes.push(format!("version {served} is still served"));
    }
    if spec.hold_on_change && !member.watched {
        notes.push("not watched: its tools are not known".to_owned());
    }
    for package in &member.mutable_packages {
        notes.push(format!("{package} is a mutable reference"));
    }
    notes.iter().map(|note| whole_line(note)).collect()
}

pub fn advisories(found: &PackageAdvisories) -> Vec<String> {
    let package = &found.package;
    let all = found.advisories.iter();
    let mut lines: Vec<String> = all
        .map(|advisory| format!("{package} has the advisory {advisory}"))
        .collect();

    if lines.is_empty() {
        lines.push(match found.advisories_as_of {
            Some(as_of) => format!("{package} has no known advisory, as of {}", as_of.date()),
            None => {
                format!("{package} is not checked, because no advisories are loaded for its type")
            }
        });
    }
    lines.extend(
        found
            .not_checked
            .iter()
            .map(|other| format!("not checked: {other}")),
    );
    lines
}

pub fn finding(finding: &Finding) -> String {
    let is_about_safety = finding.rule().is_some_and(Rule::is_safety);
    let kind = if is_about_safety {
        "safety warning"
    } else {
        "finding"
    };
    let mut line = format!("{kind} {}", finding.id);
    if let Some(tool) = &finding.tool {
        line += &format!(" in {tool}");
    }
    line += &format!(": {}", finding.message);
    if let Some(evidence) = &finding.evidence {
        line += &format!(" “{evidence}”");
    }
    line
}

/// The values are printed as JSON, which has no line breaks and shows every space.
pub fn difference(difference: &Difference) -> String {
    let item = difference.item.as_deref().unwrap_or_default();
    let member = difference.member.as_deref().unwrap_or_default();
    let place = whole_line(&format!("{item} {member}"));
    let values = format!("{} -> {}", difference.before, difference.after);
    format!("{} {place}: {}", difference.kind, reveal(&values))
}

fn approve_command(spec: &CollectionSpec, member: &Member) -> String {
    shell([
        "mcpdex",
        "collection",
        "approve",
        &spec.slug,
        &member.name,
        "--digest",
        &member.digest,
    ])
}

pub fn whole_line(text: &str) -> String {
    one_line(text, usize::MAX)
}
