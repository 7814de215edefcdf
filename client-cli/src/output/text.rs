//! The report for a person. It quotes no line of a file, because any line may hold a secret.

use mcpdex_model::text::{count, one_line};

use super::{MAX_LINE_CHARS, Report, ServerReport};
use crate::{
    document::Position,
    finding::{Finding, Severity},
};

const MAX_KEY_CHARS: usize = 100;

pub fn render(report: &Report) -> String {
    let mut paragraphs = Vec::new();

    // The gravest come last, where a terminal leaves them in view.
    let mut notes = Vec::new();
    for (server, finding) in with_severity(report, Severity::Note) {
        notes.push(line(&format!(
            "{}: {}",
            place(server, finding),
            title(server, finding)
        )));
    }
    for server in &report.servers {
        for finding in &server.waived {
            let reason = finding.waiver.as_deref().unwrap_or_default();
            let start = format!("{}: waived[{}]", place(server, finding), finding.id);
            notes.push(line(&format!("{start}: {}: {reason}", key(server))));
        }
    }
    if !notes.is_empty() {
        paragraphs.push(notes.join("\n"));
    }

    for severity in [Severity::Warning, Severity::Error] {
        let findings = with_severity(report, severity);
        paragraphs.extend(findings.map(|(server, finding)| paragraph(server, finding)));
    }

    let unreadable = report.unreadable.iter().map(ToString::to_string);
    for problem in unreadable.chain(report.unchecked.iter().cloned()) {
        paragraphs.push(line(&format!("not checked: {problem}")));
    }

    paragraphs.push(summary(report));
    paragraphs.join("\n\n")
}

fn with_severity(
    report: &Report,
    severity: Severity,
) -> impl Iterator<Item = (&ServerReport, &Finding)> {
    let all = report
        .servers
        .iter()
        .flat_map(|server| server.findings.iter().map(move |finding| (server, finding)));
    all.filter(move |(_, finding)| finding.severity == severity)
}

fn paragraph(server: &ServerReport, finding: &Finding) -> String {
    let mut lines = vec![
        line(&title(server, finding)),
        format!("  --> {}", line(&place(server, finding))),
    ];
    lines.extend(
        finding
            .details
            .iter()
            .map(|detail| format!("   = note: {}", line(detail))),
    );
    lines.push(format!("   = help: {}", line(&finding.help)));
    lines.join("\n")
}

fn title(server: &ServerReport, finding: &Finding) -> String {
    let Finding {
        severity,
        id,
        message,
        ..
    } = finding;
    format!("{severity}[{id}]: {}: {message}", key(server))
}

fn key(server: &ServerReport) -> String {
    one_line(&server.key, MAX_KEY_CHARS)
}

fn place(server: &ServerReport, finding: &Finding) -> String {
    let Position { line, column } = server.position_of(finding);
    format!("{}:{line}:{column}", server.file)
}

fn summary(report: &Report) -> String {
    if report.file_count == 0 && report.is_complete() {
        return "No client's configuration file was found. Name a folder or a file, or use --user."
            .into();
    }

    let of = |severity: Severity| count(with_severity(report, severity).count(), severity.as_str());
    let mut summary = format!(
        "{} in {}: {}, {}, {}.",
        count(report.servers.len(), "server"),
        count(report.file_count, "file"),
        of(Severity::Error),
        of(Severity::Warning),
        of(Severity::Note),
    );

    let disabled = report
        .servers
        .iter()
        .filter(|server| server.disabled)
        .count();
    if disabled > 0 {
        summary += &format!(
            " Only secrets were checked in {}.",
            count(disabled, "disabled server")
        );
    }
    let without_identity = report
        .servers
        .iter()
        .filter(|server| server.identity.is_null() && !server.disabled);
    let without_identity = without_identity.count();
    if without_identity > 0 {
        summary += &format!(
            " No package or URL is known for {}.",
            count(without_identity, "server")
        );
    }
    if !report.is_complete() {
        summary += " The audit is not complete.";
    }
    summary
}

/// Text from a file or a server can neither start a line of its own nor steer the terminal.
fn line(text: &str) -> String {
    one_line(text, MAX_LINE_CHARS)
}
