use std::time::Duration;

use mcpdex_model::{
    Timestamp,
    change::{Change, ChangeKind},
};
use serde_json::{Value, json};

use super::*;

const SITE: &str = "https://mcp.example";
const HOSTILE: &str = "<!channel> @here <https://evil.example|a> [b](https://evil.example) \
                       www.evil.example <at>Ada</at>";

fn change(kind: &str, members: Value) -> Change {
    let mut change = json!({
        "seq": 7,
        "at": "2026-01-01T00:00:00Z",
        "kind": kind,
        "name": "com.example/notes",
        "version": "1.0.0",
    });
    for (key, value) in members.as_object().unwrap() {
        change[key] = value.clone();
    }
    serde_json::from_value(change).unwrap()
}

fn in_team(kind: &str) -> Change {
    change(kind, json!({"collection": "team"}))
}

/// Every text that a stranger can choose is this one.
fn filled_with(kind: ChangeKind, text: &str) -> Change {
    let difference = json!({"kind": "parameter_added", "item": text, "member": text});
    let members = json!({
        "name": format!("com.example/{}", "a".repeat(188)),
        "collection": "team",
        "version": text,
        "message": text,
        "reason": text,
        "subject": text,
        "actorName": text,
        "differences": vec![difference; 5],
    });
    change(kind.as_str(), members)
}

fn burst(changes: impl IntoIterator<Item = Change>) -> Burst {
    let mut changes = changes.into_iter();
    let mut burst = Burst::of(changes.next().unwrap());
    changes.for_each(|change| burst.add(change));
    burst
}

fn as_lines(message: &Message) -> Vec<String> {
    let mut lines = vec![message.headline.clone()];
    lines.extend(message.lines.iter().map(|line| line.text.clone()));
    lines.extend(message.omission());
    lines.extend(message.link.iter().map(|link| link.url.clone()));
    lines
}

fn told(change: Change) -> Vec<String> {
    as_lines(&Burst::of(change).message(SITE))
}

#[test]
fn a_hold_says_what_changed_and_links_to_its_review() {
    let members = json!({
        "collection": "team",
        "message": "its remotes changed",
        "differences": [{"kind": "description", "item": "read"}, {"kind": "tool_added", "item": "send"}],
        "omitted": 4,
    });
    assert_eq!(
        told(change("held", members)),
        [
            "com.example/notes 1.0.0 is held out of “team” until it is reviewed",
            "What changed: new tool “send”; the description of “read”; and 4 more",
            "Why: its remotes changed",
            "https://mcp.example/c/team/review/com.example/notes",
        ]
    );
}

#[test]
fn a_request_says_neither_who_asked_nor_why() {
    let members = json!({
        "name": "internal.unlisted.team/vendor-0a1b",
        "collection": "team",
        "request": "3f9a",
        "actorName": "Bob",
        "reason": "For my work",
    });
    assert_eq!(
        told(change("requested", members)),
        [
            "vendor-0a1b (unlisted) was requested for “team”",
            "https://mcp.example/c/team/requests/3f9a",
        ]
    );
}

#[test]
fn every_kind_names_its_subject_and_links_to_the_site() {
    for kind in ChangeKind::ALL {
        let lines = told(in_team(kind.as_str()));
        assert!(lines[0].contains("com.example/notes"), "{lines:?}");
        assert!(lines.last().unwrap().starts_with(SITE), "{lines:?}");
    }
}

#[test]
fn a_strangers_text_neither_links_nor_mentions() {
    for &kind in ChangeKind::ALL {
        for size in [1, 2] {
            let message = burst(vec![filled_with(kind, HOSTILE); size]).message(SITE);
            for body in [for_slack(message.clone()), for_teams(message)] {
                let foreign = body.replace(&format!("<{SITE}"), "").replace(SITE, "");
                for part in ["<", "&lt;", "@here", "://", "evil.example", "](", "www."] {
                    assert!(!foreign.contains(part), "{part} in {body}");
                }
            }
        }
    }
}

#[test]
fn a_digest_puts_what_needs_a_decision_first_and_counts_the_rest() {
    let mut changes = vec![change("published", json!({})); 500];
    changes.extend([in_team("requested"), in_team("held"), in_team("held")]);

    let lines = as_lines(&burst(changes).message(SITE));
    assert_eq!(
        lines[0],
        "503 changes, with 2 holds and 1 request to review"
    );
    assert!(lines[2].contains("is held") && lines[3].contains("was requested"));
    assert_eq!(lines[11..], ["And 493 more.", "https://mcp.example/queue"]);
}

#[test]
fn no_text_breaks_a_limit_of_size() {
    for filler in ["&", "\"", "😀", "\u{200b}", "@a"] {
        let hold = filled_with(ChangeKind::Held, &filler.repeat(5000));
        for size in [1, 40] {
            let message = burst(vec![hold.clone(); size]).message(SITE);
            assert!(for_teams(message.clone()).len() <= MAX_TEAMS_BYTES);

            let body = for_slack(message);
            assert!(body.len() <= MAX_SLACK_BYTES);
            let slack: Value = serde_json::from_str(&body).unwrap();
            let blocks = slack["blocks"].as_array().unwrap();
            let texts = blocks.iter().filter_map(|b| b["text"]["text"].as_str());
            assert!(texts.map(|text| text.chars().count()).max() <= Some(3000));

            let shown = body.matches("|Review it>").count();
            assert!(size == 1 || body.contains(&format!("And {} more.", size - shown)));
        }
    }
}

#[test]
fn a_burst_is_sent_after_a_pause_or_after_a_minute() {
    let at = |seconds: i64| Timestamp(seconds * 1_000_000);
    for (last, now, expected) in [
        (0, 1, Some(2)),
        (0, 3, None),
        (59, 59, Some(1)),
        (60, 60, None),
    ] {
        let changes = [0, last].map(|seconds| Change {
            at: at(seconds),
            ..in_team("held")
        });
        let expected = expected.map(Duration::from_secs);
        assert_eq!(burst(changes).wait(at(now)), expected, "{last} {now}");
    }
}

#[test]
fn a_hold_is_told_once() {
    let changes = vec![
        change("changed", json!({})),
        in_team("held"),
        in_team("left"),
        change("left", json!({"collection": "other"})),
        change("changed", json!({"name": "com.example/other"})),
    ];
    let expected = [1, 3, 4].map(|index| changes[index].clone());
    assert_eq!(without_echoes(changes), expected);
}
