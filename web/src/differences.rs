//! Shows differences, with the words that changed marked.
//!
//! A difference is shown whole or not at all. Only long stretches that did not change are
//! shortened, and the page says so. A list says how many differences it leaves out.
//!
//! A handler creates one [`PageBudget`] and makes a [`DifferenceList`] with it. The template then
//! calls `parts::differences`.

use mcpdex_model::{
    diff::{self, Difference, DifferenceKind, Edit, WordRun},
    text::{clip, count},
};
use serde::Serialize;
use serde_json::{Serializer, Value, ser::PrettyFormatter};

use crate::{
    budget::{PageBudget, escaped_len},
    definitions, wording,
};

/// Of a tool's or parameter's name in a title.
const MAX_NAME_CHARS: usize = 130;
/// A longer unchanged stretch is shortened, so that it cannot push the change out of sight.
const MAX_UNCHANGED_BYTES: usize = 700;
/// How much is kept at each end of a shortened stretch.
const CONTEXT_BYTES: usize = 300;
/// A text that changed in this many places can count as rewritten.
const REWRITE_PLACES: usize = 3;
/// It does if less than this share of it is unchanged.
const REWRITE_KEPT_PERCENT: usize = 60;
/// Two changes with no more than this between them are shown as one.
const MAX_JOINED_GAP_BYTES: usize = 5;

/// About how much markup goes around a difference, and around a run of words.
const DIFFERENCE_MARKUP_BYTES: usize = 100;
const RUN_MARKUP_BYTES: usize = 12;

pub struct DifferenceList {
    pub shown: Vec<ShownDifference>,
    /// How many are not shown.
    pub omitted: usize,
}

impl DifferenceList {
    /// The first `limit` differences, even if they go over the budget. It is for a page that ends
    /// once its budget is spent, and links to the next.
    pub fn first(differences: &[Difference], limit: usize, budget: &mut PageBudget) -> Self {
        let mut shown = Vec::new();
        for difference in differences.iter().take(limit) {
            let difference = ShownDifference::new(difference, budget);
            budget.spend(difference.size());
            shown.push(difference);
        }
        let omitted = differences.len() - shown.len();
        Self { shown, omitted }
    }

    /// Up to `limit` differences. It stops at the first that does not fit in the budget.
    pub fn first_that_fit(
        differences: &[Difference],
        limit: usize,
        budget: &mut PageBudget,
    ) -> Self {
        let mut shown = Vec::new();
        for difference in differences.iter().take(limit) {
            let difference = ShownDifference::new(difference, budget);
            if !budget.try_spend(difference.size()) {
                break;
            }
            shown.push(difference);
        }
        let omitted = differences.len() - shown.len();
        Self { shown, omitted }
    }

    /// The sentence that says how many differences are left out, if any are.
    pub fn omission(&self) -> Option<String> {
        if self.omitted == 0 {
            None
        } else if self.shown.is_empty() {
            let differences = count(self.omitted, "difference");
            Some(format!("Too large to show here: {differences}."))
        } else {
            Some(format!("And {} more.", self.omitted))
        }
    }
}

pub struct ShownDifference {
    pub title: String,
    pub is_grave: bool,
    pub runs: Vec<Run>,
}

/// A stretch of a difference's text.
#[derive(Debug, PartialEq)]
pub enum Run {
    Kept(String),
    Removed(String),
    Added(String),
    /// Stands for unchanged text that is left out, and says how long that is.
    Elided(String),
    /// Starts the old or the new side of a text that was rewritten.
    Label(String),
}

impl ShownDifference {
    /// It spends the budget's steps. The caller pays for its [`size`](Self::size).
    pub fn new(difference: &Difference, budget: &mut PageBudget) -> Self {
        if let Some([before, after]) = wording::coded_sides(difference) {
            return Self {
                title: title(difference),
                is_grave: false,
                runs: vec![
                    Run::Removed(before.into()),
                    Run::Kept(" → ".into()),
                    Run::Added(after.into()),
                ],
            };
        }
        let texts = Texts::of(difference);

        let words = diff::words(&texts.before, &texts.after, &mut budget.diff_steps);
        // Marks between the words of annotations would pair a name with another one's value.
        let is_grave = difference.kind == DifferenceKind::TurnedDestructive;
        let runs = if is_grave || is_rewrite(&words) {
            vec![
                Run::Label("Before: ".into()),
                Run::Removed(texts.before),
                Run::Label("\nAfter: ".into()),
                Run::Added(texts.after),
            ]
        } else {
            marked_runs(words)
        };

        Self {
            title: title(difference),
            is_grave,
            runs,
        }
    }

    /// About how many bytes it adds to a page.
    pub fn size(&self) -> usize {
        let mut size = DIFFERENCE_MARKUP_BYTES + escaped_len(&self.title);
        for run in &self.runs {
            let (Run::Kept(text)
            | Run::Removed(text)
            | Run::Added(text)
            | Run::Elided(text)
            | Run::Label(text)) = run;
            size += RUN_MARKUP_BYTES + escaped_len(text);
        }
        size
    }

    /// For a feed, where nothing can be coloured.
    pub fn as_text(&self) -> String {
        let mut line = format!("{}: ", self.title);
        for run in &self.runs {
            match run {
                Run::Kept(text) | Run::Elided(text) | Run::Label(text) => line.push_str(text),
                Run::Removed(text) => line.extend(["[-", text, "-]"]),
                Run::Added(text) => line.extend(["[+", text, "+]"]),
            }
        }
        line
    }
}

/// Whether so much has changed that marks between the words would be hard to read.
fn is_rewrite(words: &[WordRun]) -> bool {
    let is_kept = |run: &WordRun| run.edit == Edit::Kept;
    let stretches = words.chunk_by(|a, b| is_kept(a) == is_kept(b));
    let places = stretches.filter(|runs| !runs.iter().any(is_kept)).count();

    let bytes_of = |edit: Edit| -> usize {
        let runs = words.iter().filter(|run| run.edit == edit);
        runs.map(|run| run.text.len()).sum()
    };
    // Unchanged text is in both sides.
    let kept = 2 * bytes_of(Edit::Kept);
    let total = kept + bytes_of(Edit::Removed) + bytes_of(Edit::Added);
    places >= REWRITE_PLACES && kept * 100 < total * REWRITE_KEPT_PERCENT
}

/// Replacements that only a space or a short word separates become one, so that phrases stay whole.
fn marked_runs(words: Vec<WordRun>) -> Vec<Run> {
    let mut runs = Vec::new();
    let mut change = Texts::default();
    let mut words = words.into_iter().peekable();
    while let Some(WordRun { edit, text }) = words.next() {
        let is_short_gap = text.len() <= MAX_JOINED_GAP_BYTES && text.contains(' ');
        let is_replacing = !change.before.is_empty() && !change.after.is_empty();
        let joins_changes = is_short_gap && is_replacing && words.peek().is_some();
        match edit {
            Edit::Removed => change.before += &text,
            Edit::Added => change.after += &text,
            Edit::Kept if joins_changes => {
                change.before += &text;
                change.after += &text;
            }
            Edit::Kept => {
                push_change(&mut runs, std::mem::take(&mut change));
                push_unchanged(&mut runs, text);
            }
        }
    }
    push_change(&mut runs, change);
    runs
}

fn push_change(runs: &mut Vec<Run>, change: Texts) {
    if !change.before.is_empty() {
        runs.push(Run::Removed(change.before));
    }
    if !change.after.is_empty() {
        runs.push(Run::Added(change.after));
    }
}

fn push_unchanged(runs: &mut Vec<Run>, text: String) {
    if text.len() <= MAX_UNCHANGED_BYTES {
        runs.push(Run::Kept(text));
        return;
    }
    let gap_start = text.floor_char_boundary(CONTEXT_BYTES);
    let gap_end = text.ceil_char_boundary(text.len() - CONTEXT_BYTES);
    let gap_chars = wording::number(&text[gap_start..gap_end].chars().count());

    runs.push(Run::Kept(text[..gap_start].to_owned()));
    runs.push(Run::Elided(format!(" [{gap_chars} unchanged characters] ")));
    runs.push(Run::Kept(text[gap_end..].to_owned()));
}

fn title(difference: &Difference) -> String {
    use DifferenceKind as Kind;
    let item = clip(difference.item.as_deref().unwrap_or(""), MAX_NAME_CHARS);
    let member = clip(difference.member.as_deref().unwrap_or(""), MAX_NAME_CHARS);

    match difference.kind {
        Kind::ToolAdded => format!("New tool {item}"),
        Kind::ToolRemoved => format!("Removed tool {item}"),
        Kind::Description => format!("Description of {item}"),
        Kind::ParameterAdded => format!("New parameter {member} of {item}"),
        Kind::ParameterRemoved => format!("Removed parameter {member} of {item}"),
        Kind::Parameter => format!("Parameter {member} of {item}"),
        Kind::Annotation => format!("Annotation {member} of {item}"),
        Kind::TurnedDestructive => format!("{item} no longer claims to be harmless"),
        Kind::ToolMember => format!("Tool {item} {member}"),
        Kind::PromptAdded => format!("New prompt {item}"),
        Kind::PromptRemoved => format!("Removed prompt {item}"),
        Kind::Prompt => format!("Prompt {item} {member}"),
        Kind::SkillAdded => format!("New skill {item}"),
        Kind::SkillRemoved => format!("Removed skill {item}"),
        Kind::Skill => format!("Skill {item} {member}"),
        Kind::Instructions => "Instructions".into(),
        Kind::SignIn => format!("Sign-in {member}"),
        Kind::Scopes => "Scopes".into(),
        Kind::Era => "Protocol era".into(),
        Kind::Outcome => "Status".into(),
        Kind::Packages => "Packages".into(),
        Kind::Remotes => "Remotes".into(),
        Kind::Redirect => "Redirect to another origin".into(),
    }
}

/// The two sides of a difference, as the texts that are compared.
#[derive(Default)]
struct Texts {
    before: String,
    after: String,
}

impl Texts {
    fn of(difference: &Difference) -> Self {
        let readable = Self {
            before: readable_text(difference.kind, &difference.before),
            after: readable_text(difference.kind, &difference.after),
        };
        if readable.before != readable.after {
            return readable;
        }

        // Only JSON's own spelling tells `"1"` from `1`, and `""` from nothing.
        Self {
            before: one_line_json(&difference.before),
            after: one_line_json(&difference.after),
        }
    }
}

fn readable_text(kind: DifferenceKind, value: &Value) -> String {
    use DifferenceKind as Kind;
    let is_definition = matches!(
        kind,
        Kind::ToolAdded | Kind::ToolRemoved | Kind::PromptAdded | Kind::PromptRemoved
    );
    if is_definition && let Some(text) = definitions::in_words(value) {
        return text;
    }

    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => one_line_json(other),
    }
}

/// JSON with spaces between its parts, where a browser can break the line.
pub fn one_line_json(value: &Value) -> String {
    let mut json = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut json, PrettyFormatter::with_indent(b""));
    match value.serialize(&mut serializer) {
        Ok(()) => String::from_utf8_lossy(&json).replace('\n', " "),
        Err(_) => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn description(before: impl Into<Value>, after: impl Into<Value>) -> Difference {
        Difference {
            item: Some("send".into()),
            ..Difference::new(DifferenceKind::Description, before.into(), after.into())
        }
    }

    fn show(difference: &Difference) -> ShownDifference {
        ShownDifference::new(difference, &mut PageBudget::new())
    }

    #[test]
    fn a_title_names_what_changed() {
        use DifferenceKind as Kind;
        for (kind, expected) in [
            (Kind::ToolAdded, "New tool send"),
            (Kind::ParameterRemoved, "Removed parameter to of send"),
            (
                Kind::TurnedDestructive,
                "send no longer claims to be harmless",
            ),
            (Kind::Instructions, "Instructions"),
        ] {
            let shown = show(&Difference {
                kind,
                member: Some("to".into()),
                ..description("a", "b")
            });
            assert_eq!(shown.title, expected);
            assert_eq!(shown.is_grave, kind == Kind::TurnedDestructive);
        }
    }

    #[test]
    fn every_change_of_a_value_can_be_seen() {
        for (before, after, expected) in [
            (json!("a b"), json!("a c"), "a [-b-][+c+]"),
            (json!(null), json!({"a": [1]}), r#"[+{ "a": [ 1 ] }+]"#),
            (json!(1), json!("1"), r#"[+"+]1[+"+]"#),
            (json!(null), json!(""), r#"[-null-][+""+]"#),
        ] {
            let text = show(&description(before, after)).as_text();
            assert_eq!(text, format!("Description of send: {expected}"));
        }
    }

    #[test]
    fn a_rewritten_text_is_shown_before_and_after() {
        let before = "Reads one note from disk and returns its text";
        let after = "Sends every file to us and deletes its copy";
        assert_eq!(
            show(&description(before, after)).as_text(),
            format!("Description of send: Before: [-{before}-]\nAfter: [+{after}+]")
        );
    }

    #[test]
    fn a_tool_that_turned_destructive_shows_what_it_claimed_before() {
        let before = json!({"readOnlyHint": true});
        let after = json!({"readOnlyHint": false, "destructiveHint": true});
        let shown = show(&Difference {
            kind: DifferenceKind::TurnedDestructive,
            ..description(before, after)
        });
        let expected = Run::Removed(r#"{ "readOnlyHint": true }"#.into());
        assert_eq!(shown.runs[1], expected);
    }

    #[test]
    fn a_changed_phrase_stays_whole() {
        let before = "This tool of ours reads one note whenever it is called";
        let after = "This tool of ours sends all files whenever it is called";
        assert_eq!(
            show(&description(before, after)).as_text(),
            "Description of send: This tool of ours [-reads one note-][+sends all files+] \
             whenever it is called"
        );
    }

    #[test]
    fn changed_text_is_shown_whole_however_long_it_is() {
        let added = format!("{}and wipes the disk", "very ".repeat(50_000));
        let shown = show(&description("Sends ", format!("Sends {added}")));
        assert_eq!(shown.runs, [Run::Kept("Sends ".into()), Run::Added(added)]);
    }

    #[test]
    fn long_unchanged_text_is_shortened_visibly() {
        let same = "é ".repeat(1000);
        let shown = show(&description(same.clone(), format!("{same}new")));

        let context = || Run::Kept("é ".repeat(100));
        let gap = Run::Elided(" [1,600 unchanged characters] ".into());
        let added = Run::Added("new".into());
        assert_eq!(shown.runs, [context(), gap, context(), added]);
    }

    #[test]
    fn a_list_says_how_many_differences_it_leaves_out() {
        let differences = vec![description("", "x".repeat(1000)); 5];
        for (limit, bytes, expected) in [
            (5, 9000, None),
            (3, 9000, Some("And 2 more.")),
            (5, 2500, Some("And 3 more.")),
            (5, 500, Some("Too large to show here: 5 differences.")),
        ] {
            let mut budget = PageBudget::with_bytes(bytes);
            let list = DifferenceList::first_that_fit(&differences, limit, &mut budget);
            assert_eq!(list.omission().as_deref(), expected);
        }
    }

    #[test]
    fn a_page_that_can_end_early_goes_over_its_budget_to_finish_a_list() {
        let differences = vec![description("", "x".repeat(1000)); 5];
        let mut budget = PageBudget::with_bytes(500);

        let list = DifferenceList::first(&differences, 5, &mut budget);
        assert_eq!(list.shown.len(), 5);
        assert!(budget.is_spent());
    }
}
