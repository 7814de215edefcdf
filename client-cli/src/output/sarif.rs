//! The report as SARIF 2.1.0, with the members that GitHub's code scanning needs.

use mcpdex_model::{Digest, name::url_segment, text::one_line};
use serde_json::{Value, json};
use url::Url;

use super::{MAX_LINE_CHARS, Report, ServerReport};
use crate::{
    document::Position,
    finding::{Finding, Rule, Severity},
};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";

pub fn render(report: &Report) -> Value {
    let mut results = Vec::new();
    for server in &report.servers {
        let findings = server.findings.iter().chain(&server.waived);
        results.extend(findings.map(|finding| result(server, finding)));
    }

    let unreadable = report.unreadable.iter().map(ToString::to_string);
    let notifications: Vec<Value> = unreadable
        .chain(report.unchecked.iter().cloned())
        .map(|problem| json!({"level": "error", "message": {"text": plain(&problem)}}))
        .collect();

    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "mcpdex-client",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Rule::ALL.iter().copied().map(rule).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": report.is_complete(),
                "toolExecutionNotifications": notifications,
            }],
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn rule(rule: Rule) -> Value {
    let score = match rule.severity() {
        Severity::Error if rule == Rule::Malware => "10.0",
        Severity::Error => "7.0",
        Severity::Warning => "4.0",
        Severity::Note => "0.1",
    };
    json!({
        "id": rule,
        "shortDescription": {"text": rule.summary()},
        "fullDescription": {"text": format!("{}. {}", rule.summary(), rule.help())},
        "help": {"text": rule.help()},
        "defaultConfiguration": {"level": rule.severity()},
        "properties": {"security-severity": score, "tags": ["security"]},
    })
}

fn result(server: &ServerReport, finding: &Finding) -> Value {
    let mut lines = vec![plain(&format!("{}: {}", server.key, finding.message))];
    lines.extend(
        finding
            .details
            .iter()
            .chain([&finding.help])
            .map(|text| plain(text)),
    );

    // An alert keeps its identity when lines above it move.
    let identity = json!([server.file, server.key, finding.id, finding.message]);
    let digest = Digest::of(identity.to_string().as_bytes());
    let Position { line, column } = server.position_of(finding);

    let mut result = json!({
        "ruleId": finding.id,
        "level": finding.severity,
        "message": {"text": lines.join("\n")},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri(&server.file)},
            "region": {"startLine": line, "startColumn": column, "endLine": line, "endColumn": column + 1},
        }}],
        "partialFingerprints": {"primaryLocationLineHash": format!("{}:1", &digest.hex()[..16])},
    });
    if let Some(reason) = &finding.waiver {
        result["suppressions"] = json!([{"kind": "external", "justification": reason}]);
    }
    result
}

/// In a message, square brackets would make a link of a server's own words.
fn plain(text: &str) -> String {
    let text = one_line(text, MAX_LINE_CHARS).replace('\\', "\\\\");
    text.replace('[', "\\[").replace(']', "\\]")
}

fn uri(file: &str) -> String {
    match Url::from_file_path(file) {
        Ok(absolute) => absolute.into(),
        Err(()) => file
            .split('/')
            .map(url_segment)
            .collect::<Vec<_>>()
            .join("/"),
    }
}
