//! The commands that need no registry. The others are tested in the workspace's `tests/it`.
#![allow(clippy::unwrap_used, reason = "a test may panic")]

use std::process::Command;

use serde_json::Value;

const CLEAN: &str = r#"{
  "$schema": "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json",
  "name": "com.example/tool",
  "description": "Does it",
  "version": "1.0.0",
  "remotes": [{"type": "sse", "url": "https://example.com/sse"}]
}"#;

struct Output {
    exit_code: i32,
    /// Standard output, then standard error.
    text: String,
}

impl Output {
    #[track_caller]
    fn succeeds_with(&self, parts: &[&str]) {
        assert_eq!(self.exit_code, 0, "{}", self.text);
        self.assert_contains(parts);
    }

    #[track_caller]
    fn fails_with(&self, parts: &[&str]) {
        assert_eq!(self.exit_code, 1, "{}", self.text);
        self.assert_contains(parts);
    }

    #[track_caller]
    fn assert_contains(&self, parts: &[&str]) {
        for part in parts {
            assert!(self.text.contains(part), "no {part:?} in:\n{}", self.text);
        }
    }
}

/// Runs the publisher in a folder that holds only this server.json.
fn run(arguments: &[&str], server_json: impl AsRef<[u8]>) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("server.json"), server_json).unwrap();

    let output = Command::new(env!("CARGO_BIN_EXE_mcpdex-publisher"))
        .env_clear()
        .args(arguments)
        .current_dir(folder.path())
        .output()
        .unwrap();

    Output {
        exit_code: output.status.code().unwrap(),
        text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    }
}

fn validate(server_json: impl AsRef<[u8]>) -> Output {
    run(&["validate"], server_json)
}

fn with_four_problems() -> String {
    let faulty_members = r#""^1.0.0", "website_url": "é", "titel": "x""#;
    CLEAN
        .replace(r#""1.0.0""#, faulty_members)
        .replace("https://example", "ftp://example")
}

#[test]
fn a_clean_file_is_valid() {
    validate(CLEAN).succeeds_with(&["is valid"]);
}

#[test]
fn every_problem_is_shown_at_its_line_and_column() {
    let faulty = with_four_problems();
    let saved_on_windows = format!("\u{feff}{}", faulty.replace('\n', "\r\n"));
    let expected = [
        "server.json:5:14",
        "error[version-looks-like-range]",
        "server.json:5:24",
        "\"websiteUrl\"? Members are spelt in camelCase",
        "did you mean \"title\"",
        "server.json:6:38",
    ];

    validate(faulty).fails_with(&expected);
    validate(saved_on_windows).fails_with(&expected);
}

#[test]
fn a_column_in_the_json_report_counts_characters() {
    let output = run(&["validate", "--json"], with_four_problems());

    let report: Value = serde_json::from_str(&output.text).unwrap();
    let after_the_accent = &report["issues"][2];
    assert_eq!(after_the_accent["line"], 5);
    assert_eq!(after_the_accent["column"], 44);
}

#[test]
fn a_mistake_in_the_json_is_named() {
    let comment = CLEAN.replace(r#""version""#, "// The first\n  \"version\"");
    validate(comment).fails_with(&["no comments", "server.json:5:3"]);

    let trailing_comma = CLEAN.replace("}]", "}],");
    validate(trailing_comma).fails_with(&["trailing comma", "server.json:6:65"]);

    let two_names = CLEAN.replace(r#""version""#, r#""name": "com.example/other", "version""#);
    validate(two_names).fails_with(&["duplicate key", "server.json:5:3"]);

    let curly_quotes = CLEAN.replace(r#""Does it""#, "“Does it”");
    validate(curly_quotes).fails_with(&["straight double quotes"]);

    validate("").fails_with(&["empty"]);
    validate("[".repeat(10_000)).fails_with(&["nested more than 64"]);
}

#[test]
fn another_encoding_is_named() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    validate(utf16).fails_with(&["UTF-16"]);

    let latin1 = b"{\"name\": \"caf\xe9\"}";
    validate(latin1).fails_with(&["not UTF-8"]);
}

#[test]
fn a_file_that_is_cut_off_anywhere_is_not_valid() {
    for end in 0..CLEAN.len() {
        validate(&CLEAN[..end]).fails_with(&["is not valid"]);
    }
}

#[test]
fn nothing_to_install_is_only_a_warning() {
    let no_remotes = CLEAN.replace(r#"{"type": "sse", "url": "https://example.com/sse"}"#, "");

    validate(no_remotes).succeeds_with(&["warning[nothing-to-install]", "is valid"]);
}

#[test]
fn completions_are_printed() {
    run(&["completions", "bash"], "").succeeds_with(&["--dry-run"]);
}
