//! Findings about the entry that lists a server, and about its place in a collection.

use mcpdex_model::{
    Status,
    lookup::{ListingServer, LookupResult, SubjectPlacement},
};

use crate::{
    finding::{Finding, Rule},
    launch::{Package, Target},
};

/// `label` names the package or the URL.
pub fn findings(label: &str, answer: &LookupResult) -> Vec<Finding> {
    let mut findings = Vec::from_iter(placement(label, answer));

    match &answer.server {
        Some(server) => findings.extend(of_entry(label, server)),
        None if answer.placement.is_none() => {
            findings.push(Rule::NotListed.finding(format!("the registry does not list {label}")));
        }
        None => {}
    }

    if let Some(other) = &answer.looks_like {
        findings.push(Rule::LookAlike.finding(format!(
            "{label} is not listed, and its name is close to {}, which {} lists",
            other.identifier, other.name
        )));
    }
    findings
}

pub fn placement(label: &str, answer: &LookupResult) -> Option<Finding> {
    let other_version = answer
        .server
        .as_ref()
        .and_then(|server| server.package_version.as_ref());

    let finding = match answer.placement? {
        SubjectPlacement::Served => return None,
        SubjectPlacement::Held => Rule::Held.finding(format!(
            "{label} has changed, and the collection holds it for approval"
        )),
        SubjectPlacement::BreaksRule => {
            Rule::NotAllowed.finding(format!("a rule of the collection keeps {label} out"))
        }
        SubjectPlacement::Absent => {
            let finding =
                Rule::NotAllowed.finding(format!("the collection does not serve {label}"));
            match other_version {
                Some(version) if !answer.names.is_empty() => {
                    finding.with_help(format!("Use version {version}, which it serves."))
                }
                _ => finding,
            }
        }
    };
    Some(finding)
}

/// The registry is not asked about a server that has no identity.
pub fn without_identity(target: &Target, is_collection: bool) -> Option<Finding> {
    let finding = match (target, is_collection) {
        (Target::Unknown(reason), false) => Rule::AdvisoriesUnknown
            .finding(format!("the server has no identity, because {reason}; only the packages that it names were looked up"))
            .with_help("Check it yourself."),
        (Target::Unknown(reason), true) => Rule::NotAllowed
            .finding(format!(
                "the server cannot be matched with the collection, because {reason}"
            ))
            .with_help("Install it as the collection's steps say, or waive this in mcpdex.toml."),
        (_, true) => Rule::NotAllowed
            .finding("it runs local code, which a collection cannot serve")
            .with_help("If you trust the code, waive this in mcpdex.toml."),
        (_, false) => return None,
    };
    Some(finding)
}

pub fn from_elsewhere(package: &Package) -> Finding {
    Rule::NotAllowed.finding(format!(
        "{package} runs with it from another source, and so cannot be matched with the collection"
    ))
}

fn of_entry(label: &str, server: &ListingServer) -> Vec<Finding> {
    let entry = entry_name(server);
    let reason = server.status_message.as_ref();
    let reason = reason.map_or(String::new(), |message| format!(": {message}"));
    let mut findings = Vec::new();

    if server.taken_down {
        let message = format!("{label} was listed by {entry}, which was taken down{reason}");
        findings.push(Rule::TakenDown.finding(message));
    }
    if server.status == Status::Deprecated {
        let message = format!("{label} is listed by {entry}, which is deprecated{reason}");
        let finding = Rule::Deprecated.finding(message);
        findings.push(match &server.successor {
            Some(successor) => finding.with_help(format!("Its publisher points to {successor}.")),
            None => finding,
        });
    }
    if server.safety_warning {
        let message = format!("{label} is listed by {entry}, which has a finding about safety");
        findings.push(Rule::SafetyWarning.finding(message));
    }
    if let Some(outcome) = server.outcome.filter(|outcome| outcome.is_down()) {
        let message = format!("the registry's last checks of {label} ended as `{outcome}`");
        findings.push(Rule::Unreachable.finding(message));
    }
    findings
}

/// Anybody can list a package or a URL, so the words say whose entry it is.
pub fn entry_name(server: &ListingServer) -> String {
    let owner = if server.is_owner {
        "its verified owner"
    } else {
        "not verified as its owner"
    };
    format!("{} {} ({owner})", server.name, server.version)
}
