//! The order in which a reviewer should read differences.

use std::{
    borrow::{Borrow, Cow},
    cmp::Reverse,
};

use serde_json::Value;

use super::{Difference, DifferenceKind};

/// By kind, and within a kind by how much text is new. So a crowd of full stops buries nothing.
pub fn sort_gravest_first<D: Borrow<Difference>>(differences: &mut [D]) {
    differences.sort_by_cached_key(|difference| {
        let difference: &Difference = difference.borrow();
        (rank(difference.kind), Reverse(new_bytes(difference)))
    });
}

/// The lower, the graver.
fn rank(kind: DifferenceKind) -> u8 {
    use DifferenceKind as Kind;

    match kind {
        // Other code will run, or somebody else will answer.
        Kind::Packages => 0,
        Kind::Remotes => 1,
        Kind::Redirect | Kind::SignIn | Kind::Scopes => 2,
        // The server can do something that it could not.
        Kind::TurnedDestructive => 3,
        Kind::ToolAdded | Kind::SkillAdded => 4,
        Kind::Instructions | Kind::Skill => 5,
        Kind::PromptAdded | Kind::ParameterAdded => 6,
        // The model reads other words.
        Kind::Description
        | Kind::Parameter
        | Kind::Prompt
        | Kind::Annotation
        | Kind::ToolMember => 7,
        Kind::ToolRemoved | Kind::PromptRemoved | Kind::ParameterRemoved | Kind::SkillRemoved => 8,
        Kind::Era | Kind::Outcome => 9,
    }
}

/// The length of the new text, without the start and the end that it shares with the old.
fn new_bytes(difference: &Difference) -> usize {
    let before = as_text(&difference.before);
    let after = as_text(&difference.after);

    let same_start = count_equal(before.bytes().zip(after.bytes()));
    let rest_before = before.as_bytes()[same_start..].iter().rev();
    let rest_after = after.as_bytes()[same_start..].iter().rev();
    let same_end = count_equal(rest_before.zip(rest_after));

    after.len() - same_start - same_end
}

fn count_equal<T: PartialEq>(pairs: impl Iterator<Item = (T, T)>) -> usize {
    pairs.take_while(|(a, b)| a == b).count()
}

fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}
