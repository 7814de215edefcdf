//! Changes, in words and with word-level differences.

use askama::Template;
use mcpdex_model::{
    ServerName, Timestamp,
    change::{Change, ChangeKind as Kind},
    diff::{self, Difference, DifferenceKind, Edit},
    text::clip,
};
use mcpdex_service::{Answer, Call};
use serde_json::Value;

use crate::{
    page::{Layout, html},
    wording,
};

const PAGE_SIZE: usize = 25;
const MAX_TEXT: usize = 12_000;
/// What a reader of the whole registry would want to hear of.
pub const NEWS: &[Kind] = &[
    Kind::Published,
    Kind::Mirrored,
    Kind::Changed,
    Kind::Outcome,
    Kind::Status,
    Kind::TakenDown,
    Kind::NamespaceLapsed,
    Kind::NamespaceNewKey,
];

pub struct Event {
    pub seq: i64,
    pub at: Timestamp,
    pub name: String,
    pub title: String,
    pub is_silent: bool,
    pub notes: Vec<String>,
    pub diffs: Vec<Diff>,
    pub omitted: usize,
}

pub struct Diff {
    pub title: String,
    pub is_grave: bool,
    /// Each run of words with the element that marks it: `del`, `ins`, or none.
    pub runs: Vec<(&'static str, String)>,
}

impl Diff {
    pub fn new(difference: &Difference) -> Self {
        use DifferenceKind::*;
        let (item, member) = (
            clip(difference.item.as_deref().unwrap_or_default(), 130),
            clip(difference.member.as_deref().unwrap_or_default(), 130),
        );
        let title = match difference.kind {
            ToolAdded => format!("New tool {item}"),
            ToolRemoved => format!("Removed tool {item}"),
            Description => format!("Description of {item}"),
            ParameterAdded => format!("New parameter {member} of {item}"),
            ParameterRemoved => format!("Removed parameter {member} of {item}"),
            Parameter => format!("Parameter {member} of {item}"),
            Annotation => format!("Annotation {member} of {item}"),
            TurnedDestructive => format!("{item} no longer claims to be harmless"),
            ToolMember => format!("Tool {item} {member}"),
            PromptAdded => format!("New prompt {item}"),
            PromptRemoved => format!("Removed prompt {item}"),
            Prompt => format!("Prompt {item} {member}"),
            Instructions => "Instructions".into(),
            SignIn => format!("Sign-in {member}"),
            Scopes => "Scopes".into(),
            Era => "Protocol era".into(),
            Outcome => "Status".into(),
            Packages => "Packages".into(),
            Remotes => "Remotes".into(),
            Redirect => "Redirect to another origin".into(),
        };
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => format!("{other:#}")
                .lines()
                .map(str::trim)
                .collect::<Vec<_>>()
                .join(" "),
        };
        let mark = |(edit, words): (Edit, String)| match edit {
            // A long stretch that is the same must not push the change out of sight.
            Edit::Kept if words.len() > 700 => (
                "",
                format!(
                    "{} … {}",
                    &words[..words.floor_char_boundary(300)],
                    &words[words.ceil_char_boundary(words.len() - 300)..]
                ),
            ),
            Edit::Kept => ("", words),
            Edit::Removed => ("del", clip(&words, MAX_TEXT).into()),
            Edit::Added => ("ins", clip(&words, MAX_TEXT).into()),
        };
        let runs = diff::words(&text(&difference.before), &text(&difference.after))
            .into_iter()
            .map(mark)
            .collect();
        Self {
            title,
            is_grave: difference.kind == TurnedDestructive,
            runs,
        }
    }

    /// For a feed.
    pub fn plain(&self) -> String {
        let run = |(mark, words): &(&str, String)| match *mark {
            "del" => format!("[-{words}-]"),
            "ins" => format!("[+{words}+]"),
            _ => words.clone(),
        };
        format!(
            "{}: {}",
            self.title,
            self.runs.iter().map(run).collect::<String>()
        )
    }
}

impl Event {
    pub fn new(change: &Change, max_diffs: usize) -> Self {
        let (detail, version) = (
            &change.detail,
            change.version.as_deref().unwrap_or_default(),
        );
        let collection = detail.collection.as_deref().unwrap_or_default();
        let title = match change.kind {
            Kind::Published => format!("Version {version} was published"),
            Kind::Imported => format!("Version {version} was imported"),
            Kind::Mirrored => format!("Version {version} was mirrored"),
            Kind::Edited => format!("Version {version} was edited"),
            Kind::Status => {
                format!(
                    "Version {version} is now {}",
                    detail.status.map_or("changed", |status| status.as_str())
                )
            }
            Kind::Observed => "First observed".into(),
            Kind::Changed if change.silent == Some(true) => "What it offers changed".into(),
            Kind::Changed => format!("What it offers changed with version {version}"),
            Kind::Outcome => "Its status changed".into(),
            Kind::Refreshed => "Its details were refreshed".into(),
            Kind::NamespaceProved => format!("The namespace {} was proved", change.name),
            Kind::NamespaceNewKey => format!("A new key proved {}", change.name),
            Kind::NamespaceLapsed => format!("The proof of {} lapsed", change.name),
            Kind::NamespaceTransferred => format!("{} was handed to another account", change.name),
            Kind::CollectionApplied => format!("The collection “{collection}” was changed"),
            Kind::CollectionRemoved => format!("The collection “{collection}” was removed"),
            Kind::Approved => {
                format!("Version {version} was approved for the collection “{collection}”")
            }
            Kind::Held => format!("Version {version} is held out of the collection “{collection}”"),
            Kind::Entered => format!("It entered the collection “{collection}”"),
            Kind::Left => format!("It left the collection “{collection}”"),
            Kind::TakenDown => "Taken down by an administrator".into(),
            Kind::Blocked => "Blocked by an administrator".into(),
            Kind::Restored => "Restored by an administrator".into(),
            Kind::Erased => "Erased by an administrator".into(),
            Kind::Successor => format!(
                "Succeeded by {}",
                detail.successor.as_deref().unwrap_or_default()
            ),
            Kind::Redacted => "A change whose text is no longer kept".into(),
        };
        let source = detail
            .source
            .map(|source| wording::source(source).to_owned());
        let notes = [
            detail.message.clone(),
            source,
            detail.subject.clone(),
            detail.actor.as_ref().map(|actor| format!("by {actor}")),
        ];
        Self {
            seq: change.seq,
            at: change.at,
            name: change.name.clone(),
            title,
            is_silent: change.silent == Some(true),
            notes: notes
                .into_iter()
                .flatten()
                .map(|note| clip(&note, 600).into())
                .collect(),
            diffs: detail
                .differences
                .iter()
                .take(max_diffs)
                .map(Diff::new)
                .collect(),
            omitted: detail.differences.len().saturating_sub(max_diffs)
                + detail.omitted.unwrap_or(0),
        }
    }
}

#[derive(Template)]
#[template(path = "history.html")]
struct History {
    layout: Layout,
    /// Absent on the page of all changes.
    server: Option<ServerName>,
    events: Vec<Event>,
    before: Option<i64>,
}

pub async fn of_server(call: Call) -> Answer {
    let mut params = call.params();
    let before = params
        .number("before", 1..=i64::MAX as usize)
        .map(|seq| seq as i64);
    params.finish()?;
    let name = crate::server::latest_view(&call).await?.version.name;
    let changes = call
        .registry
        .catalog
        .history(&name, before, PAGE_SIZE + 1)
        .await?;
    let events: Vec<_> = changes
        .iter()
        .take(PAGE_SIZE)
        .map(|change| Event::new(change, 100))
        .collect();
    let layout = Layout {
        feed: format!("/servers/{name}/feed.atom"),
        ..Layout::new(&call, format!("History of {name}"))
    };
    html(&History {
        layout,
        server: Some(name),
        before: events
            .last()
            .map(|last| last.seq)
            .filter(|_| changes.len() > PAGE_SIZE),
        events,
    })
}

pub async fn of_all(call: Call) -> Answer {
    let events = call
        .registry
        .catalog
        .recent_changes(NEWS, 50)
        .await?
        .iter()
        .map(|change| Event::new(change, 3))
        .collect();
    html(&History {
        layout: Layout::new(&call, "Recent changes"),
        server: None,
        events,
        before: None,
    })
}
