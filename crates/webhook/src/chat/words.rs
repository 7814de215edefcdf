//! What a change means, in plain words, and which page tells more.

use mcpdex_model::{
    advisory::Advisory,
    change::{Change, ChangeKind as Kind},
    collection::{collection_of, is_unlisted},
    diff::{Difference, DifferenceKind, sort_gravest_first},
    name::{self, url_segment},
};

use super::{Link, defang};

pub const MAX_LINE_CHARS: usize = 300;
const MAX_NAME_CHARS: usize = 200;
const MAX_WORD_CHARS: usize = 50;
const DIFFERENCES_NAMED: usize = 3;

pub fn headline(change: &Change) -> String {
    let detail = &change.detail;
    let name = shown_name(&change.name);
    let version = match &change.version {
        Some(version) if !is_unlisted(&change.name) => format!("{name} {}", word(version)),
        _ => name.clone(),
    };
    let collection = format!("“{}”", detail.collection.as_deref().unwrap_or_default());
    let status = detail.status.map_or("changed", |status| status.as_str());
    let successor = shown_name(detail.successor.as_deref().unwrap_or_default());

    match change.kind {
        Kind::Published | Kind::Imported | Kind::Mirrored | Kind::Edited => {
            format!("{version} was {}", change.kind)
        }
        Kind::Status => format!("{version} is now {status}"),
        Kind::Observed => format!("{version} was observed for the first time"),
        Kind::Changed if change.silent == Some(true) => {
            format!("{name} changed what it offers, without a new version")
        }
        Kind::Changed => format!("{version} changed what it offers"),
        Kind::Outcome => format!("The status of {name} changed"),
        Kind::FindingAppeared => format!("{name} has a new finding"),
        Kind::FindingCleared => format!("A finding about {name} has cleared"),
        Kind::AdvisoryAppeared if detail.advisories.iter().any(Advisory::is_malware) => {
            format!("{version} has a package that is reported as malware")
        }
        Kind::AdvisoryAppeared => format!("{version} has a new security advisory"),
        Kind::AdvisoryCleared => format!("An advisory no longer applies to {version}"),
        Kind::NamespaceProved => format!("The namespace {name} was proved"),
        Kind::NamespaceNewKey => format!("A new key proved the namespace {name}"),
        Kind::NamespaceLapsed => format!("The proof of the namespace {name} lapsed"),
        Kind::NamespaceTransferred => format!("The namespace {name} went to another account"),
        Kind::CollectionApplied => format!("The file of the collection “{name}” was applied"),
        Kind::CollectionRemoved => format!("The collection “{name}” was removed"),
        Kind::Requested => format!("{name} was requested for {collection}"),
        Kind::Held => format!("{version} is held out of {collection} until it is reviewed"),
        Kind::Approved => format!("{version} was approved for {collection}"),
        Kind::Rejected => format!("{version} was rejected for {collection}"),
        Kind::Removed => format!("{name} was removed from {collection}"),
        Kind::Entered => format!("{name} is now served by {collection}"),
        Kind::Left => format!("{name} is no longer served by {collection}"),
        Kind::TakenDown => format!("An administrator took down {version}"),
        Kind::Blocked | Kind::Restored | Kind::Erased => {
            format!("An administrator {} {version}", change.kind)
        }
        Kind::Successor => format!("{name} is succeeded by {successor}"),
        other => format!("{version} has a change of the kind “{other}”"),
    }
}

/// The most telling comes first.
pub fn details(change: &Change) -> Vec<String> {
    let detail = &change.detail;
    // The log has neither who asked nor why. Should that ever change, they still stay out of chat.
    if change.kind == Kind::Requested {
        return Vec::new();
    }

    let labelled = |label: &str, text: &Option<String>| {
        let text = defang::text(text.as_deref()?, MAX_LINE_CHARS);
        (!text.is_empty()).then(|| format!("{label}: {text}"))
    };
    let message_label = match change.kind {
        Kind::Held => "Why",
        Kind::FindingAppeared => "Found",
        Kind::AdvisoryAppeared | Kind::AdvisoryCleared => "Advisory",
        Kind::FindingCleared => "Cleared",
        _ => "Note",
    };

    let subject_label = if detail.advisories.is_empty() {
        "Seen at"
    } else {
        "Package"
    };
    let details = [
        differences(change),
        labelled("Reason", &detail.reason),
        labelled(message_label, &detail.message),
        detail.successor.as_ref().and_then(|successor| {
            let is_in_headline = change.kind == Kind::Successor;
            (!is_in_headline).then(|| format!("Successor: {}", shown_name(successor)))
        }),
        labelled(subject_label, &detail.subject),
        labelled("By", &detail.actor_name),
    ];
    details.into_iter().flatten().collect()
}

/// `site` is the registry's public URL.
pub fn link(change: &Change, site: &str) -> Link {
    let link = |label, path: String| Link {
        label,
        url: format!("{site}{path}"),
    };
    let segments: Vec<String> = change.name.split('/').map(url_segment).collect();
    let name = segments.join("/");
    let detail = &change.detail;
    let request = detail.request.as_deref().map(url_segment);

    match (change.kind, &detail.collection, request) {
        (Kind::Held, Some(slug), _) => link("Review it", format!("/c/{slug}/review/{name}")),
        (Kind::Requested, Some(slug), Some(id)) => {
            link("Review the request", format!("/c/{slug}/requests/{id}"))
        }
        (_, Some(slug), Some(id)) => link("See the request", format!("/c/{slug}/requests/{id}")),
        (Kind::CollectionRemoved, ..) => link("See the collections", "/collections".into()),
        (_, Some(slug), None) => link("See the collection", format!("/c/{slug}")),
        (Kind::Published | Kind::Imported | Kind::Mirrored | Kind::Observed, ..)
            if !is_unlisted(&change.name) =>
        {
            link("See the server", format!("/servers/{name}"))
        }
        _ => match collection_of(&change.name) {
            Some(slug) => link("See the collection", format!("/c/{}", url_segment(slug))),
            None => link("See the change", format!("/changes/{}", change.seq)),
        },
    }
}

fn shown_name(name: &str) -> String {
    if is_unlisted(name) {
        let short = defang::name(name::short(name), MAX_NAME_CHARS);
        format!("{short} (unlisted)")
    } else {
        defang::name(name, MAX_NAME_CHARS)
    }
}

fn word(text: &str) -> String {
    defang::text(text, MAX_WORD_CHARS)
}

/// Names the gravest, and counts the others. It quotes no description: those are for the review.
fn differences(change: &Change) -> Option<String> {
    let mut differences = change.detail.differences.clone();
    sort_gravest_first(&mut differences);

    let gravest = differences.iter().take(DIFFERENCES_NAMED);
    let mut parts: Vec<String> = gravest.map(difference).collect();
    if parts.is_empty() {
        return None;
    }

    let others = differences.len() - parts.len() + change.detail.omitted.unwrap_or(0);
    if others > 0 {
        parts.push(format!("and {others} more"));
    }
    Some(format!("What changed: {}", parts.join("; ")))
}

fn difference(difference: &Difference) -> String {
    use DifferenceKind as Kind;

    let quoted = |text: Option<&str>| format!("“{}”", word(text.unwrap_or_default()));
    let item = quoted(difference.item.as_deref());
    let member = quoted(difference.member.as_deref());

    match difference.kind {
        Kind::ToolAdded => format!("new tool {item}"),
        Kind::ToolRemoved => format!("removed tool {item}"),
        Kind::Description => format!("the description of {item}"),
        Kind::ParameterAdded => format!("new parameter {member} of {item}"),
        Kind::ParameterRemoved => format!("removed parameter {member} of {item}"),
        Kind::Parameter | Kind::Annotation | Kind::ToolMember => format!("{member} of {item}"),
        Kind::TurnedDestructive => format!("{item} no longer claims to be harmless"),
        Kind::PromptAdded => format!("new prompt {item}"),
        Kind::PromptRemoved => format!("removed prompt {item}"),
        Kind::Prompt => format!("the prompt {item}"),
        Kind::SkillAdded => format!("new skill {item}"),
        Kind::SkillRemoved => format!("removed skill {item}"),
        Kind::Skill => format!("the skill {item}"),
        Kind::SignIn => "its sign-in".into(),
        Kind::Era => "its protocol".into(),
        Kind::Outcome => {
            let before = quoted(difference.before.as_str());
            let after = quoted(difference.after.as_str());
            format!("its status, from {before} to {after}")
        }
        other => {
            let kind = other.as_str().replace('_', " ");
            match difference.item {
                Some(_) => format!("{kind} {item}"),
                None => format!("its {kind}"),
            }
        }
    }
}
