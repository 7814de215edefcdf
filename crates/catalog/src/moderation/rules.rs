//! Whether an act of moderation is allowed, and which versions it affects.

use super::{
    Moderation,
    ModerationAction::{Block, Erase, Restore, Successor, Takedown},
};
use crate::{CatalogError, Result, StoredVersion, blocks::Blocks, erasure::erased_document};

const MAX_REASON_LENGTH: usize = 500;

impl Moderation<'_> {
    /// The rules that need nothing from the database.
    pub(super) fn check(&self) -> Result<()> {
        let needs_reason = self.action.block_kind().is_some();
        let reason_length = self.reason.unwrap_or_default().trim().chars().count();
        if needs_reason && !(1..=MAX_REASON_LENGTH).contains(&reason_length) {
            return Err(CatalogError::Rejected(format!(
                "{} needs a reason of 1 to {MAX_REASON_LENGTH} characters, \
                 which is shown in the log",
                self.action
            )));
        }

        let is_everything = self.target.pattern == "*";
        let needs_one_name = self.version.is_some() || matches!(self.action, Erase | Successor);
        if is_everything || (needs_one_name && !self.is_of_one_name()) {
            return Err(CatalogError::Rejected(format!(
                "{} is too wide for this; name one server",
                self.target
            )));
        }
        Ok(())
    }

    /// Those of the named versions that the action changes. `blocks` are as it has left them.
    pub(super) fn affected(
        &self,
        mut versions: Vec<StoredVersion>,
        blocks: &Blocks,
        lifted_blocks: u64,
    ) -> Result<Vec<StoredVersion>> {
        // A name can be blocked, and a namespace taken down, before anything is published there.
        let needs_versions = self.is_of_one_name() && !matches!(self.action, Block | Restore);
        if needs_versions && versions.is_empty() {
            return Err(CatalogError::NotFound);
        }

        versions.retain(|stored| match self.action {
            Block => false,
            // What was deleted before is left alone, so that a restore does not bring it back.
            Takedown => !stored.is_deleted(),
            Restore => can_be_restored(stored, blocks),
            Erase | Successor => true,
        });

        if self.action == Restore && lifted_blocks == 0 && versions.is_empty() {
            return Err(CatalogError::Rejected(format!(
                "{} is not blocked or taken down as such; name what was",
                self.target
            )));
        }
        Ok(versions)
    }

    /// How the log names the target: a name as it is spelt here, and a namespace without its `/*`.
    pub(super) fn logged_name(&self, named: &[StoredVersion]) -> String {
        match named.first() {
            Some(stored) if self.is_of_one_name() => stored.name.to_string(),
            _ => self.target.pattern.trim_end_matches("/*").to_owned(),
        }
    }

    fn is_of_one_name(&self) -> bool {
        !self.target.pattern.is_wildcard()
    }
}

/// Another takedown may still cover it, and an erasure cannot be undone.
fn can_be_restored(stored: &StoredVersion, blocks: &Blocks) -> bool {
    stored.taken_down
        && !blocks.is_taken_down(&stored.name, &stored.version)
        && stored.document_value() != erased_document(stored)
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use mcpdex_model::{
        Status::{Active, Deleted, Deprecated},
        audit::Actor,
    };

    use super::*;
    use crate::{
        ModerationAction, ModerationTarget,
        testing::{NAME, numbers, stored, taken_down},
    };

    static ROOT: LazyLock<Actor> = LazyLock::new(|| Actor {
        id: "cli:root".into(),
        name: None,
    });

    fn target(typed: &str) -> ModerationTarget {
        ModerationTarget::from_typed(typed).unwrap()
    }

    fn moderation(action: ModerationAction, target: &ModerationTarget) -> Moderation<'_> {
        Moderation {
            action,
            target,
            version: None,
            reason: Some("Spam"),
            successor: None,
            actor: &ROOT,
        }
    }

    fn answer<T>(result: Result<T>) -> String {
        match result {
            Ok(_) => "allowed".to_owned(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn what_leaves_a_block_needs_a_reason() {
        let target = target(NAME);
        let longest = "é".repeat(MAX_REASON_LENGTH);
        let too_long = format!("{longest}é");

        let cases = [
            (Takedown, None, "needs a reason"),
            (Block, Some("  "), "needs a reason"),
            (Erase, Some(too_long.as_str()), "needs a reason"),
            (Erase, Some(longest.as_str()), "allowed"),
            (Restore, None, "allowed"),
            (Successor, None, "allowed"),
        ];
        for (action, reason, expected) in cases {
            let moderation = Moderation {
                reason,
                ..moderation(action, &target)
            };
            assert!(answer(moderation.check()).contains(expected), "{action}");
        }
    }

    #[test]
    fn how_wide_a_target_may_be() {
        let cases = [
            (Takedown, "com.example", None, "allowed"),
            (Block, "com.example.*", None, "allowed"),
            (Erase, NAME, Some("1"), "allowed"),
            (Block, "*", None, "too wide"),
            (Takedown, "com.example", Some("1"), "too wide"),
            (Erase, "com.example", None, "too wide"),
            (Successor, "com.example/a*", None, "too wide"),
        ];
        for (action, typed, version, expected) in cases {
            let target = target(typed);
            let moderation = Moderation {
                version,
                ..moderation(action, &target)
            };
            let answer = answer(moderation.check());
            assert!(answer.contains(expected), "{action} {typed}: {answer}");
        }
    }

    #[test]
    fn which_versions_each_action_affects() {
        let mut erased = taken_down("6");
        erased.document = erased_document(&erased).to_string();
        let versions = vec![
            stored("1", Active),
            stored("2", Deprecated),
            stored("3", Deleted),
            taken_down("4"),
            taken_down("5"),
            erased,
        ];
        let blocks = Blocks::takedown(NAME, "5");
        let target = target(NAME);

        let cases = [
            (Block, ""),
            (Takedown, "1 2"),
            (Restore, "4"),
            (Erase, "1 2 3 4 5 6"),
            (Successor, "1 2 3 4 5 6"),
        ];
        for (action, expected) in cases {
            let affected = moderation(action, &target).affected(versions.clone(), &blocks, 0);
            assert_eq!(numbers(&affected.unwrap()), expected, "{action}");
        }
    }

    #[test]
    fn a_target_without_versions() {
        // The last number is how many blocks were lifted.
        let cases = [
            (Block, NAME, 0, "allowed"),
            (Takedown, "com.example", 0, "allowed"),
            (Takedown, NAME, 0, "not found"),
            (Erase, NAME, 0, "not found"),
            (Restore, NAME, 1, "allowed"),
            (Restore, NAME, 0, "not blocked or taken down"),
        ];
        for (action, typed, lifted, expected) in cases {
            let target = target(typed);
            let result = moderation(action, &target).affected(vec![], &Blocks::default(), lifted);
            assert!(answer(result).contains(expected), "{action} {typed}");
        }
    }

    #[test]
    fn how_the_log_names_a_target() {
        let mut spelt = stored("1", Active);
        spelt.name = "com.example/App".parse().unwrap();

        let cases = [
            ("COM.example/app", vec![spelt.clone()], "com.example/App"),
            ("COM.example/app", vec![], "com.example/app"),
            ("com.Example", vec![spelt], "com.example"),
            ("com.example.*", vec![], "com.example.*"),
        ];
        for (typed, named, expected) in cases {
            let target = target(typed);
            assert_eq!(moderation(Block, &target).logged_name(&named), expected);
        }
    }
}
