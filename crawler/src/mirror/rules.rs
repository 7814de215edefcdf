//! Where a pull starts, how it moves on, and what it leaves for the next one.

use std::time::Duration;

use mcpdex_catalog::{MirrorState, Pull};
use mcpdex_model::{Timestamp, json, time::MINUTE};

use super::{MirrorSettings, page::PageEnd};

/// An incremental pull starts this long before the last one did. A source may commit a write, or
/// stop serving a cached list, well after the time that it gives the write.
const OVERLAP: Duration = MINUTE.saturating_mul(10);
/// This many versions may vanish even from a source that has fewer left.
const FEW_VERSIONS: usize = 10;

/// The settings that decide which names a source supplies, as one text. It is stored, and a change
/// in it causes a full pull.
pub fn filter_key(settings: &MirrorSettings, outranked_by: &[String]) -> String {
    json::to_string(&(
        &settings.mirror_include,
        &settings.mirror_exclude,
        outranked_by,
    ))
}

pub fn is_full(pull: &Pull) -> bool {
    pull.since.is_none()
}

/// The pull that was interrupted, if it can go on, or else a new one.
pub fn start_or_resume(
    state: &MirrorState,
    filter: String,
    full_pull_interval: Duration,
    now: Timestamp,
) -> Pull {
    if let Some(interrupted) = &state.pull
        && interrupted.filter == filter
        && interrupted.cursor.is_some()
    {
        return interrupted.clone();
    }

    let had_recent_full_pull = state
        .reconciled_at
        .is_some_and(|at| now.since(at) < full_pull_interval);
    let since = if had_recent_full_pull && state.filter == filter {
        state.watermark.map(|watermark| watermark - OVERLAP)
    } else {
        None
    };

    Pull {
        started_at: now,
        since,
        filter,
        ..Pull::default()
    }
}

/// Moves the pull past a page. After the last page it has no cursor.
pub fn advance(pull: &mut Pull, page: &PageEnd) {
    // The source's clock may differ from ours, and `updated_since` is read by the source's.
    if pull.watermark.is_none() {
        pull.watermark = Some(page.served_at.unwrap_or(pull.started_at));
    }

    pull.entries += page.entries;
    pull.cursor.clone_from(&page.next_cursor);
}

/// Whether so many versions are missing from a full pull that the source is probably broken.
pub fn has_lost_most_entries(pull: &Pull, missing: usize) -> bool {
    let is_empty_now = pull.entries == 0 && missing > 0;
    is_empty_now || missing > pull.entries.max(FEW_VERSIONS)
}

/// Records that the pull ended well.
pub fn complete(state: &mut MirrorState, pull: &Pull, now: Timestamp) {
    state.pull = None;
    state.synced_at = Some(now);
    state.watermark = pull.watermark;

    if is_full(pull) {
        state.reconciled_at = Some(pull.started_at);
        state.filter.clone_from(&pull.filter);
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::time::{DAY, HOUR};

    use super::*;
    use crate::settings::parse_flags;

    const NOW: Timestamp = Timestamp(1_800_000_000_000_000);

    /// The state after a full pull with the filter "old".
    fn pulled_at(time: Timestamp) -> MirrorState {
        let pull = Pull {
            started_at: time,
            watermark: Some(time),
            filter: "old".into(),
            ..Pull::default()
        };
        let mut state = MirrorState::default();
        complete(&mut state, &pull, time);
        state
    }

    fn page(next: Option<&str>, served_at: Option<Timestamp>) -> PageEnd {
        PageEnd {
            entries: 0,
            next_cursor: next.map(str::to_owned),
            served_at,
        }
    }

    #[test]
    fn the_stored_filter_keeps_its_form() {
        let settings = parse_flags("--mirror-include com.example --mirror-exclude com.example/a");

        assert_eq!(
            filter_key(&settings, &["https://first.example".into()]),
            r#"[["com.example/*"],["com.example/a"],["https://first.example"]]"#
        );
    }

    #[test]
    fn a_pull_is_full_at_first_then_daily_and_when_the_filter_changes() {
        let cases = [
            (MirrorState::default(), "old", None),
            (pulled_at(NOW - HOUR), "old", Some(NOW - HOUR - OVERLAP)),
            (pulled_at(NOW - HOUR), "new", None),
            (pulled_at(NOW - DAY), "old", None),
        ];

        for (state, filter, expected_since) in cases {
            let pull = start_or_resume(&state, filter.into(), DAY, NOW);
            assert_eq!(pull.since, expected_since, "{filter} {state:?}");
        }
    }

    #[test]
    fn an_incremental_pull_does_not_put_off_the_full_one() {
        let mut state = pulled_at(NOW - HOUR);
        let mut pull = start_or_resume(&state, "old".into(), DAY, NOW);

        advance(&mut pull, &page(None, None));
        complete(&mut state, &pull, NOW);

        assert_eq!(state.watermark, Some(NOW));
        assert_eq!(state.reconciled_at, Some(NOW - HOUR));
    }

    #[test]
    fn a_pull_resumes_only_with_a_cursor_and_the_same_filter() {
        let earlier = NOW - HOUR;
        let cases = [
            (Some("page-2"), "old", earlier),
            (Some("page-2"), "new", NOW),
            (None, "old", NOW),
        ];

        for (cursor, filter, expected_start) in cases {
            let interrupted = Pull {
                started_at: earlier,
                filter: "old".into(),
                cursor: cursor.map(str::to_owned),
                ..Pull::default()
            };
            let state = MirrorState {
                pull: Some(interrupted),
                ..MirrorState::default()
            };

            let pull = start_or_resume(&state, filter.into(), DAY, NOW);
            assert_eq!(pull.started_at, expected_start, "{cursor:?} {filter}");
        }
    }

    #[test]
    fn the_watermark_is_the_sources_time_on_the_first_page() {
        let mut pull = Pull::default();

        advance(&mut pull, &page(Some("2"), Some(NOW)));
        advance(&mut pull, &page(None, Some(NOW + HOUR)));

        assert_eq!(pull.watermark, Some(NOW));
    }

    #[test]
    fn a_source_that_lost_most_entries_is_not_believed() {
        let cases = [
            (0, 0, false),
            (0, 1, true),
            (1, 10, false),
            (1, 11, true),
            (500, 500, false),
            (500, 501, true),
        ];

        for (entries, missing, expected) in cases {
            let pull = Pull {
                entries,
                ..Pull::default()
            };
            let has_lost = has_lost_most_entries(&pull, missing);
            assert_eq!(has_lost, expected, "{entries} left, {missing} missing");
        }
    }
}
