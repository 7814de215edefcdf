//! An observation as plain text, fit to paste into a bug report.

use std::fmt::Write;

use mcpdex_model::{
    Observation,
    json::Lenient,
    observation::{AuthKind, ListKind},
    text::one_line,
};

/// `with_headers` says that the probe sent headers of the user's, which may have signed it in.
pub fn render(seen: &Observation, with_headers: bool) -> String {
    let mut report = String::new();
    let mut row = |label: &str, value: Option<String>| {
        if let Some(value) = value.filter(|value| !value.trim().is_empty()) {
            let _ = writeln!(report, "{label:<13}{}", one_line(&value, 1200));
        }
    };
    row("Subject", seen.subject_label());
    row(
        "Final URL",
        seen.final_url
            .clone()
            .filter(|url| Some(url) != seen.url.as_ref()),
    );
    row(
        "Checked",
        seen.checked_at.map(|at| {
            format!(
                "{} by mcpdex {}",
                at.whole_seconds(),
                env!("CARGO_PKG_VERSION")
            )
        }),
    );
    row(
        "Outcome",
        Some(format!(
            "{}: {}",
            seen.outcome,
            seen.detail.as_deref().unwrap_or_default()
        )),
    );
    row("Latency", seen.latency_ms.map(|ms| format!("{ms} ms")));
    let protocol = [
        seen.protocol_version.clone(),
        seen.era.map(|era| format!("{era} era")),
        seen.transport.map(|kind| kind.to_string()),
    ];
    row(
        "Protocol",
        Some(
            protocol
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(", "),
        ),
    );
    row(
        "Server",
        seen.server_info
            .as_ref()
            .map(|info| format!("{} {}", info.text("name"), info.text("version"))),
    );
    row("Extensions", Some(seen.extensions().join(", ")));
    row(
        "Instructions",
        seen.instructions.as_ref().map(|text| one_line(text, 200)),
    );
    if let Some(auth) = &seen.auth {
        let need = match (auth.kind, auth.required, with_headers) {
            (AuthKind::None, _, false) => "none asked for".to_owned(),
            (AuthKind::None, _, true) => {
                "none asked for beyond the headers that you gave".to_owned()
            }
            (kind, true, _) => format!("{kind}, needed for listing"),
            (kind, false, false) => format!("{kind}, offered, but not needed for listing"),
            (kind, false, true) => format!("{kind}; listed with the headers that you gave"),
        };
        row("Sign-in", Some(need));
        row("  Metadata", auth.resource_metadata_url.clone());
        row("  Issuer", auth.issuer.clone());
        row("  Scopes", Some(auth.scopes.join(" ")));
        row("  Challenge", Some(auth.challenge_scopes.join(" ")));
        let registration = if auth.registration.is_empty() {
            "by hand".to_owned()
        } else {
            auth.registration.join(", ")
        };
        row(
            "  Clients",
            auth.issuer.as_ref().map(|_| {
                format!(
                    "registration: {registration}; PKCE: {}",
                    auth.pkce_methods.join(", ")
                )
            }),
        );
    }
    row(
        "Card",
        seen.card.as_ref().map(|card| {
            format!(
                "{} at {}",
                card.name.as_deref().unwrap_or_default(),
                card.url
            )
        }),
    );
    row("Fingerprint", seen.fingerprint.clone());

    for (&kind, title) in
        ListKind::ALL
            .iter()
            .zip(["Tools", "Prompts", "Resources", "Resource templates"])
    {
        let Some(items) = seen
            .list(kind)
            .filter(|items| kind == ListKind::Tools || !items.is_empty())
        else {
            continue;
        };
        let cut = if seen.truncated.contains(&kind) {
            ", cut short"
        } else {
            ""
        };
        let _ = writeln!(report, "\n{title} ({}{cut})", items.len());
        for item in items {
            let line = format!(
                "  {:<30} {}",
                one_line(item.text(kind.id_member()), 128),
                one_line(item.text("description"), 80)
            );
            let _ = writeln!(report, "{}", line.trim_end());
        }
    }
    if !seen.findings.is_empty() {
        let _ = writeln!(report, "\nFindings ({})", seen.findings.len());
    }
    for finding in &seen.findings {
        let tool = finding
            .tool
            .as_ref()
            .map(|tool| format!(" in {}", one_line(tool, 128)))
            .unwrap_or_default();
        let _ = writeln!(
            report,
            "  {} [{}]{tool}: {}",
            finding.severity,
            finding.id,
            one_line(&finding.message, 600)
        );
        if let Some(evidence) = &finding.evidence {
            let _ = writeln!(report, "    > {}", one_line(evidence, 600));
        }
    }
    report
}
