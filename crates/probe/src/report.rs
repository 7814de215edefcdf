//! Writes an observation as plain text that is fit to paste into a bug report.
//!
//! All text from the server passes through `one_line`, so that it cannot control the terminal.

use mcpdex_model::{
    Observation,
    findings::Finding,
    json::Lenient,
    observation::{Auth, AuthKind, ListKind, Skill},
    text::one_line,
};
use serde_json::Value;

/// `with_headers` says that the probe sent the user's own headers, which may have signed it in.
pub fn render(observation: &Observation, with_headers: bool) -> String {
    let mut report = Report::default();
    report.add_result(observation);
    report.add_server(observation);
    if let Some(auth) = &observation.auth {
        report.row("Sign-in", &sign_in_summary(auth, with_headers));
        report.add_oauth(auth);
    }
    if let Some(card) = &observation.card {
        let name = card.name.as_deref().unwrap_or_default();
        report.row("Card", &format!("{name} at {}", card.url));
    }
    report.optional_row("Fingerprint", observation.fingerprint.as_deref());

    for &kind in ListKind::ALL {
        report.add_list(observation, kind);
    }
    report.add_findings(&observation.findings);
    report.text
}

#[derive(Default)]
struct Report {
    text: String,
}

impl Report {
    fn line(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// A row with a blank value is left out.
    fn row(&mut self, label: &str, value: &str) {
        if !value.trim().is_empty() {
            self.line(&format!("{label:<13}{}", one_line(value, 1200)));
        }
    }

    fn optional_row(&mut self, label: &str, value: Option<&str>) {
        self.row(label, value.unwrap_or_default());
    }

    fn add_result(&mut self, observation: &Observation) {
        self.optional_row("Subject", observation.subject_label().as_deref());
        if observation.final_url != observation.url {
            self.optional_row("Final URL", observation.final_url.as_deref());
        }
        if let Some(checked_at) = observation.checked_at {
            let time = checked_at.whole_seconds();
            let version = env!("CARGO_PKG_VERSION");
            self.row("Checked", &format!("{time} by mcpdex {version}"));
        }

        let detail = observation.detail.as_deref().unwrap_or_default();
        self.row("Outcome", &format!("{}: {detail}", observation.outcome));
        if let Some(latency) = observation.latency_ms {
            self.row("Latency", &format!("{latency} ms"));
        }
    }

    fn add_server(&mut self, observation: &Observation) {
        let mut protocol = Vec::new();
        protocol.extend(observation.protocol_version.clone());
        protocol.extend(observation.era.map(|era| format!("{era} era")));
        protocol.extend(observation.transport.map(|kind| kind.to_string()));
        self.row("Protocol", &protocol.join(", "));

        if let Some(info) = &observation.server_info {
            let server = format!("{} {}", info.text("name"), info.text("version"));
            self.row("Server", &server);
        }
        self.row("Extensions", &observation.extensions().join(", "));
        if let Some(instructions) = &observation.instructions {
            self.row("Instructions", &one_line(instructions, 200));
        }
    }

    fn add_oauth(&mut self, auth: &Auth) {
        self.optional_row("  Metadata", auth.resource_metadata_url.as_deref());
        self.optional_row("  Issuer", auth.issuer.as_deref());
        self.row("  Scopes", &auth.scopes.join(" "));
        self.row("  Challenge", &auth.challenge_scopes.join(" "));

        if auth.issuer.is_some() {
            let registration = if auth.registration.is_empty() {
                "by hand".to_owned()
            } else {
                auth.registration.join(", ")
            };
            let pkce = auth.pkce_methods.join(", ");
            let clients = format!("registration: {registration}; PKCE: {pkce}");
            self.row("  Clients", &clients);
        }
    }

    /// An empty list is left out, unless it is the list of tools.
    fn add_list(&mut self, observation: &Observation, kind: ListKind) {
        let Some(items) = observation.list(kind) else {
            return;
        };
        if items.is_empty() && kind != ListKind::Tools {
            return;
        }

        let truncation = if observation.truncated.contains(&kind) {
            ", cut short"
        } else {
            ""
        };
        self.line(&format!("\n{} ({}{truncation})", title(kind), items.len()));
        for item in items {
            self.add_item(item, kind);
        }
    }

    fn add_item(&mut self, item: &Value, kind: ListKind) {
        let id = one_line(item.text(kind.id_member()), 128);
        let description = match kind {
            ListKind::Skills => Skill(item).description(),
            _ => item.text("description"),
        };
        let description = one_line(description, 80);
        self.line(format!("  {id:<30} {description}").trim_end());
    }

    fn add_findings(&mut self, findings: &[Finding]) {
        if findings.is_empty() {
            return;
        }
        self.line(&format!("\nFindings ({})", findings.len()));
        for finding in findings {
            self.add_finding(finding);
        }
    }

    fn add_finding(&mut self, finding: &Finding) {
        let Finding { severity, id, .. } = finding;
        let place = match &finding.tool {
            Some(tool) => format!(" in {}", one_line(tool, 128)),
            None => String::new(),
        };
        let message = one_line(&finding.message, 600);
        self.line(&format!("  {severity} [{id}]{place}: {message}"));

        if let Some(evidence) = &finding.evidence {
            self.line(&format!("    > {}", one_line(evidence, 600)));
        }
    }
}

fn title(kind: ListKind) -> &'static str {
    match kind {
        ListKind::Tools => "Tools",
        ListKind::Prompts => "Prompts",
        ListKind::Resources => "Resources",
        ListKind::ResourceTemplates => "Resource templates",
        ListKind::Skills => "Skills",
    }
}

fn sign_in_summary(auth: &Auth, with_headers: bool) -> String {
    match auth.kind {
        AuthKind::None if with_headers => "none asked for beyond the headers that you gave".into(),
        AuthKind::None => "none asked for".into(),
        kind if auth.required => format!("{kind}, needed for listing"),
        kind if with_headers => format!("{kind}; listed with the headers that you gave"),
        kind => format!("{kind}, offered, but not needed for listing"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_report_leaves_out_what_is_unknown_or_empty() {
        let observation = json!({
            "outcome": "ok",
            "detail": "Fine.",
            "url": "https://a.example/mcp",
            "finalUrl": "https://a.example/mcp",
            "era": "legacy",
            "transport": "sse",
            "auth": {"kind": "oauth", "issuer": "https://id.example", "pkceMethods": ["S256"]},
            "tools": [{"name": "add"}],
            "prompts": [],
            "truncated": ["tools"],
            "findings": [
                {"id": "x", "severity": "warning", "message": "Odd.", "tool": "add", "evidence": "a"},
            ],
        });
        let expected = "\
Subject      https://a.example/mcp
Outcome      ok: Fine.
Protocol     legacy era, sse
Sign-in      oauth, offered, but not needed for listing
  Issuer     https://id.example
  Clients    registration: by hand; PKCE: S256

Tools (1, cut short)
  add

Findings (1)
  warning [x] in add: Odd.
    > a
";
        let with_headers = false;
        let report = render(&serde_json::from_value(observation).unwrap(), with_headers);
        assert_eq!(report, expected);
    }
}
