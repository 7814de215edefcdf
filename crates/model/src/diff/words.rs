//! The words in which two texts differ.
//!
//! Comparing words takes up to the square of their number in steps, and strangers choose the
//! texts. So the caller says how many steps may be spent. A step is about one comparison of words.

use similar::{ChangeTag, DiffableStr, TextDiff};

/// What splitting a text into words costs.
const STEPS_PER_BYTE: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    Kept,
    Removed,
    Added,
}

#[derive(Debug, Clone, PartialEq)]
pub struct WordRun {
    pub edit: Edit,
    pub text: String,
}

/// The two texts as runs of kept, removed and added words. No text is ever left out.
///
/// The steps that it takes are subtracted from `steps_left`. If they are too few, all that lies
/// between the common start and the common end is given as removed, and then as added.
pub fn words(before: &str, after: &str, steps_left: &mut usize) -> Vec<WordRun> {
    let start = common_start(before, after);
    let before = &before[start.len()..];
    let after = &after[start.len()..];

    let end = common_end(before, after);
    let before = &before[..before.len() - end.len()];
    let after = &after[..after.len() - end.len()];

    let mut runs = Runs::default();
    runs.push(Edit::Kept, start);
    match affordable_words(before, after, steps_left) {
        Some(words) => runs.push_compared(&words),
        None => {
            runs.push(Edit::Removed, before);
            runs.push(Edit::Added, after);
        }
    }
    runs.push(Edit::Kept, end);
    runs.0
}

/// It ends with whitespace, so that no word is split.
fn common_start<'a>(a: &'a str, b: &str) -> &'a str {
    let pairs = a.bytes().zip(b.bytes());
    let length = pairs.take_while(|(a, b)| a == b).count();

    let common = &a.as_bytes()[..length];
    match common.iter().rposition(u8::is_ascii_whitespace) {
        Some(last_space) => &a[..=last_space],
        None => "",
    }
}

/// It starts with whitespace, so that no word is split.
fn common_end<'a>(a: &'a str, b: &str) -> &'a str {
    let pairs = a.bytes().rev().zip(b.bytes().rev());
    let from = a.len() - pairs.take_while(|(a, b)| a == b).count();

    let common = &a.as_bytes()[from..];
    match common.iter().position(u8::is_ascii_whitespace) {
        Some(first_space) => &a[from + first_space..],
        None => "",
    }
}

/// Two texts, split into words, spaces and punctuation.
struct Words<'a> {
    before: Vec<&'a str>,
    after: Vec<&'a str>,
}

/// Splits the texts and pays for comparing them. `None` if that is needless or costs too much.
fn affordable_words<'a>(
    before: &'a str,
    after: &'a str,
    steps_left: &mut usize,
) -> Option<Words<'a>> {
    let split_steps = (before.len() + after.len()) * STEPS_PER_BYTE;
    // One pair of texts gets only half of the steps, so that some are left for the next.
    let compare_steps = (*steps_left / 2).checked_sub(split_steps)?;
    if before.is_empty() || after.is_empty() {
        return None;
    }
    let words = Words {
        before: before.tokenize_unicode_words(),
        after: after.tokenize_unicode_words(),
    };

    // At worst, the comparison passes over both texts once for each edit.
    let steps_per_edit = words.before.len() + words.after.len();
    let max_edits = compare_steps / steps_per_edit;
    let edits = words.count_edits(max_edits);

    *steps_left -= split_steps + edits.unwrap_or(max_edits) * steps_per_edit;
    edits.and(Some(words))
}

impl Words<'_> {
    /// How many words must be removed or added, or `None` if that is more than `max`.
    ///
    /// `similar` can be stopped only by a clock, so this finds out first what its work would be.
    /// It is the forward search of Myers' "An O(ND) Difference Algorithm and Its Variations".
    fn count_edits(&self, max: usize) -> Option<usize> {
        // `reach[n]` is how far into `before` one gets with the edits so far, if `n` of them are
        // removals and the others are additions.
        let mut reach: Vec<usize> = Vec::new();
        for edits in 0..=max {
            let mut next_reach = Vec::with_capacity(edits + 1);
            for removals in 0..=edits {
                let by_adding = reach.get(removals).copied();
                let by_removing = removals.checked_sub(1).map(|fewer| reach[fewer] + 1);
                let mut old = by_adding.max(by_removing).unwrap_or(0);
                let mut new = old - removals + (edits - removals);

                while old < self.before.len() && self.before.get(old) == self.after.get(new) {
                    old += 1;
                    new += 1;
                }
                if old >= self.before.len() && new >= self.after.len() {
                    return Some(edits);
                }
                next_reach.push(old);
            }
            reach = next_reach;
        }
        None
    }
}

#[derive(Default)]
struct Runs(Vec<WordRun>);

impl Runs {
    fn push(&mut self, edit: Edit, text: &str) {
        if text.is_empty() {
            return;
        }
        match self.0.last_mut() {
            Some(last) if last.edit == edit => last.text.push_str(text),
            _ => self.0.push(WordRun {
                edit,
                text: text.to_owned(),
            }),
        }
    }

    fn push_compared(&mut self, words: &Words) {
        for change in TextDiff::from_slices(&words.before, &words.after).iter_all_changes() {
            let edit = match change.tag() {
                ChangeTag::Equal => Edit::Kept,
                ChangeTag::Delete => Edit::Removed,
                ChangeTag::Insert => Edit::Added,
            };
            self.push(edit, change.value());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLENTY: usize = 1_000_000;

    fn marked(before: &str, after: &str, mut steps: usize) -> String {
        let mark = |run: WordRun| match run.edit {
            Edit::Kept => run.text,
            Edit::Removed => format!("[-{}-]", run.text),
            Edit::Added => format!("[+{}+]", run.text),
        };
        words(before, after, &mut steps)
            .into_iter()
            .map(mark)
            .collect()
    }

    /// The text that the runs give without one kind of edit.
    fn without(edit: Edit, runs: &[WordRun]) -> String {
        let others = runs.iter().filter(|run| run.edit != edit);
        others.map(|run| run.text.as_str()).collect()
    }

    #[test]
    fn whole_words_are_marked() {
        for (before, after, expected) in [
            (
                "Gets the local forecast",
                "Gets the global forecast.",
                "Gets the [-local-][+global+] forecast[+.+]",
            ),
            ("a café b", "a cafè b", "a [-café-][+cafè+] b"),
            ("a a", "a a a", "a a[+ a+]"),
            ("", "new", "[+new+]"),
            ("same", "same", "same"),
        ] {
            assert_eq!(marked(before, after, PLENTY), expected);
        }
    }

    #[test]
    fn without_steps_the_middle_is_given_before_and_after() {
        assert_eq!(
            marked("a b c d e", "a x c y e", 0),
            "a [-b c d-][+x c y+] e"
        );
    }

    #[test]
    fn few_edits_in_a_long_text_are_cheap() {
        let long = "word ".repeat(2000);
        let mut steps = PLENTY;

        words(
            &format!("{long}a {long}"),
            &format!("{long}b {long}"),
            &mut steps,
        );
        assert_eq!(PLENTY - steps, 20);

        let runs = words(&format!("a {long}b"), &format!("c {long}d"), &mut steps);
        assert_eq!(runs.len(), 5);
    }

    #[test]
    fn a_rewrite_of_a_long_text_gives_up_and_leaves_half_of_the_steps() {
        let mut steps = PLENTY;
        let runs = words(&"old ".repeat(2000), &"new ".repeat(2000), &mut steps);

        let edits: Vec<Edit> = runs.iter().map(|run| run.edit).collect();
        assert_eq!(edits, [Edit::Removed, Edit::Added, Edit::Kept]);
        assert!((PLENTY / 2..PLENTY * 6 / 10).contains(&steps), "{steps}");
    }

    #[test]
    fn edits_are_counted_right_and_no_text_is_lost_with_any_budget() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces = ["a", "b", "é", "è", " ", "\n", ".", "天"];
        let mut text = || -> String {
            let length = rng.usize(..12);
            (0..length).filter_map(|_| rng.choice(pieces)).collect()
        };

        for round in 0..2000 {
            let before = text();
            let after = text();
            let runs = words(&before, &after, &mut round.clone());
            assert_eq!(without(Edit::Added, &runs), before);
            assert_eq!(without(Edit::Removed, &runs), after);

            let split = Words {
                before: before.tokenize_unicode_words(),
                after: after.tokenize_unicode_words(),
            };
            let diff = TextDiff::from_slices(&split.before, &split.after);
            let changes = diff.iter_all_changes();
            let edits = changes.filter(|change| change.tag() != ChangeTag::Equal);
            assert_eq!(split.count_edits(usize::MAX), Some(edits.count()));
        }
    }
}
