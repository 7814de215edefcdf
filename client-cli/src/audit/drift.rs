//! Findings about departures from the lock.

use mcpdex_model::{
    Observation, Source,
    diff::{self, Difference, DifferenceKind, Edit},
    json::Lenient,
    lookup::ListingServer,
    observation::{ListKind, Skill},
    text::{clip, count, one_line},
};
use serde_json::Value;

use super::listing::entry_name;
use crate::{
    finding::{Finding, Rule},
    launch::{Identity, Target},
    lock::file::LockedServer,
    offer::Offer,
};

const MAX_DIFFERENCES: usize = 20;
const MAX_NAME_CHARS: usize = 80;
const MAX_QUOTE_CHARS: usize = 200;
const MAX_DIFF_STEPS: usize = 100_000;

pub fn not_locked(now: &Identity, locked: Option<&LockedServer>) -> Finding {
    Rule::NotLocked.finding(match locked.map(|locked| &locked.identity) {
        None => format!("{now} is not in mcpdex.lock"),
        Some(locked) if locked.to_string() != now.to_string() => {
            format!("this is now {now}, but mcpdex.lock has {locked}")
        }
        Some(locked) if !locked.has_same_companions(now) => {
            "the packages that run with it are not those in mcpdex.lock".to_owned()
        }
        Some(_) => "its command or its URL has changed since it was locked".to_owned(),
    })
}

/// The text report shows no help for a note, so the message names the way out.
pub fn not_compared(target: &Target) -> Finding {
    let way_out = match target {
        Target::Url(_) => "; `audit --probe` asks the server itself",
        _ => "",
    };
    Rule::ToolsUnknown.finding(format!(
        "the locked tools of {} were not compared, because the registry does not know them{way_out}",
        target.label()
    ))
}

pub fn only_reported(target: &Target, listing: &ListingServer) -> Finding {
    Rule::ToolsUnknown.finding(format!(
        "the locked tools of {} were compared only with a report for {}; the registry did not see them",
        target.label(),
        entry_name(listing)
    ))
}

pub fn unknown_tools(target: &Target) -> Finding {
    let message = format!("the registry does not know the tools of {}", target.label());
    Rule::ToolsUnknown.finding(message)
}

pub fn locked_without_tools(target: &Target, is_known_now: bool) -> Finding {
    let message = format!(
        "mcpdex.lock has no tools for {}, so a change would not show",
        target.label()
    );
    let finding = Rule::ToolsUnknown.finding(message);
    if is_known_now {
        return finding.with_help("The registry knows them now. Run `mcpdex-client lock`.");
    }
    finding
}

pub fn changes(
    target: &Target,
    locked: &Offer,
    now: &Observation,
    listing: Option<&ListingServer>,
) -> Option<Finding> {
    let label = target.label();
    let differences = locked.differences(now);
    let Some(gravest) = differences.first() else {
        let is_cut_short = now
            .truncated
            .iter()
            .any(|kind| matches!(kind, ListKind::Tools | ListKind::Skills));
        let message = format!("{label} lists too much for all of it to be compared");
        return is_cut_short.then(|| Rule::ToolsUnknown.finding(message));
    };

    let mut message = format!(
        "{label} has changed since it was locked: {}",
        heading(gravest)
    );
    if differences.len() > 1 {
        message += &format!(", and {}", count(differences.len() - 1, "other change"));
    }

    let mut details: Vec<String> = differences
        .iter()
        .take(MAX_DIFFERENCES)
        .map(describe)
        .collect();
    if differences.len() > MAX_DIFFERENCES {
        details.push("`mcpdex-client lock` and `git diff` show the rest".into());
    }
    if let Some(listing) = listing
        && matches!(now.source, Source::Publisher | Source::Import)
    {
        details.push(format!(
            "this was reported for {}; the registry did not see it",
            entry_name(listing)
        ));
    }
    Some(Finding {
        details,
        ..Rule::ToolsChanged.finding(message)
    })
}

fn heading(difference: &Difference) -> String {
    use DifferenceKind as Kind;

    let name =
        |text: &Option<String>| one_line(text.as_deref().unwrap_or_default(), MAX_NAME_CHARS);
    let item = name(&difference.item);
    let member = name(&difference.member);

    match difference.kind {
        Kind::ToolAdded => format!("the tool `{item}` is new"),
        Kind::ToolRemoved => format!("the tool `{item}` is gone"),
        Kind::SkillAdded => format!("the skill `{item}` is new"),
        Kind::SkillRemoved => format!("the skill `{item}` is gone"),
        Kind::ParameterAdded => format!("`{item}` has the new parameter `{member}`"),
        Kind::ParameterRemoved => format!("`{item}` has lost the parameter `{member}`"),
        Kind::Description => format!("the description of `{item}` differs"),
        Kind::TurnedDestructive => format!("`{item}` no longer claims to be harmless"),
        Kind::Instructions => "the instructions differ".into(),
        _ if member.is_empty() => format!("`{item}` differs"),
        _ => format!("`{member}` of `{item}` differs"),
    }
}

/// The heading, and the words that went and came.
fn describe(difference: &Difference) -> String {
    let quoted = match difference.kind {
        DifferenceKind::ToolRemoved | DifferenceKind::SkillRemoved => String::new(),
        DifferenceKind::ToolAdded => difference.after.text("description").to_owned(),
        DifferenceKind::SkillAdded => Skill(&difference.after).description().to_owned(),
        _ => {
            return format!(
                "{}: {}",
                heading(difference),
                edits(&difference.before, &difference.after)
            );
        }
    };

    match one_line(&quoted, MAX_QUOTE_CHARS).as_str() {
        "" => heading(difference),
        quoted => format!("{}: \"{quoted}\"", heading(difference)),
    }
}

fn edits(before: &Value, after: &Value) -> String {
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };

    let mut steps = MAX_DIFF_STEPS;
    let mut parts = Vec::new();
    for run in diff::words(&text(before), &text(after), &mut steps) {
        let verb = match run.edit {
            Edit::Added => "added",
            Edit::Removed => "removed",
            _ => continue,
        };
        parts.push(format!(
            "{verb} \"{}\"",
            one_line(&run.text, MAX_QUOTE_CHARS)
        ));
    }
    clip(&parts.join(", "), 3 * MAX_QUOTE_CHARS).into_owned()
}
