//! What the advisories of a server's packages do to its install steps.

use mcpdex_model::{Server, advisory::Advisory, text::count};

use crate::plan::Plan;

/// The notes name this many advisories of one package.
const MAX_NAMED: usize = 5;

/// One malicious package puts the whole version in doubt, its remotes included.
pub fn withhold_if_malware(plan: Plan, server: &Server) -> Plan {
    let mut all = server
        .packages
        .iter()
        .flat_map(|package| &package.advisories);
    let Some(malware) = all.find(|advisory| advisory.is_malware()) else {
        return plan;
    };

    Plan {
        launch: Err(format!(
            "There are no steps, because a package of this version is reported as malware. \
             Do not install it. See {}",
            malware.url
        )),
        command: None,
        is_started_by_user: false,
        download: None,
        settings: Vec::new(),
        notes: Vec::new(),
        ..plan
    }
}

/// `advisories` are those of one package, the gravest first.
pub fn notes(advisories: &[Advisory]) -> Vec<String> {
    let named = advisories.iter().take(MAX_NAMED);
    let mut notes: Vec<String> = named
        .map(|advisory| format!("This package has the advisory {advisory}"))
        .collect();

    let others = advisories.len() - notes.len();
    if others > 0 {
        notes.push(format!(
            "The server's page has {}.",
            count(others, "other one")
        ));
    }
    notes
}
