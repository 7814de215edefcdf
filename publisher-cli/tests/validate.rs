//! What needs no registry. The rest is in the workspace's own tests, beside the server.
#![allow(clippy::unwrap_used, reason = "a test may panic")]

use std::process::Command;

const CLEAN: &str = r#"{
  "$schema": "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json",
  "name": "com.example/tool",
  "description": "Does it",
  "version": "1.0.0",
  "remotes": [{"type": "sse", "url": "https://example.com/sse"}]
}"#;

fn cli(arguments: &[&str], file: impl AsRef<[u8]>) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("server.json"), file).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_mcpdex-publisher"))
        .env_clear()
        .args(arguments)
        .current_dir(folder.path())
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[track_caller]
fn says(file: impl AsRef<[u8]>, code: i32, parts: &[&str]) {
    let output = cli(&["validate"], file);
    assert!(
        output.0 == code && parts.iter().all(|part| output.1.contains(part)),
        "{}",
        output.1
    );
}

#[test]
fn every_problem_is_shown_at_its_line_and_column() {
    let faulty = CLEAN
        .replace(
            "\"version\": \"1.0.0\"",
            "\"version\": \"^1.0.0\", \"website_url\": \"é\", \"titel\": \"x\"",
        )
        .replace("https://example", "ftp://example");
    let expected = [
        "server.json:5:14",
        "error[version-looks-like-range]",
        "server.json:5:24",
        "\"websiteUrl\"? Members are spelt in camelCase",
        "did you mean \"title\"",
        "server.json:6:38",
    ];
    says(&faulty, 1, &expected);
    says(
        format!("\u{feff}{}", faulty.replace('\n', "\r\n")),
        1,
        &expected,
    );
    let report: serde_json::Value =
        serde_json::from_str(&cli(&["validate", "--json"], &faulty).1).unwrap();
    assert_eq!(
        (
            report["issues"][2]["line"].as_u64(),
            report["issues"][2]["column"].as_u64()
        ),
        (Some(5), Some(44))
    );
}

#[test]
fn a_file_that_is_not_plain_json_is_told_why() {
    says(CLEAN, 0, &["is valid"]);
    says(
        CLEAN.replace("\"version\"", "// The first\n  \"version\""),
        1,
        &["no comments", "server.json:5:3"],
    );
    says(
        CLEAN.replace("}]", "}],"),
        1,
        &["trailing comma", "server.json:6:65"],
    );
    says(
        CLEAN.replace(
            "\"version\"",
            "\"name\": \"com.example/other\", \"version\"",
        ),
        1,
        &["duplicate key", "server.json:5:3"],
    );
    says(
        CLEAN.replace("\"Does it\"", "“Does it”"),
        1,
        &["straight double quotes"],
    );
    says(
        format!("\u{feff}{CLEAN}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
        1,
        &["UTF-16"],
    );
    says(b"{\"name\": \"caf\xe9\"}", 1, &["not UTF-8"]);
    says("", 1, &["empty"]);
    says("[".repeat(10_000), 1, &["nested more than 64"]);
    for end in 0..CLEAN.len() {
        assert_eq!(cli(&["validate"], &CLEAN[..end]).0, 1);
    }
}

#[test]
fn nothing_to_install_is_a_warning_and_completions_are_printed() {
    says(
        CLEAN.replace(
            r#"[{"type": "sse", "url": "https://example.com/sse"}]"#,
            "[]",
        ),
        0,
        &["warning[nothing-to-install]", "is valid"],
    );
    assert!(cli(&["completions", "bash"], "").1.contains("--dry-run"));
}
