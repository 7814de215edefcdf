//! What a review shows beside the tools: what the server is, who stands behind it, and its sign-in.

use mcpdex_catalog::{Background, OfferSummary};
use mcpdex_model::{
    Server, advisory::PackageAdvisories, collection::is_unlisted, findings::Finding,
    name::url_segment, server::Package, text::clip,
};

use crate::{
    chips::{Chip, Tone},
    server::trust::{self, Statement},
    wording,
};

/// The entry itself has the rest of these.
const MAX_WAYS: usize = 16;
const MAX_WAY_CHARS: usize = 500;
/// A longer entry is linked to.
const MAX_ENTRY_BYTES: usize = 64 << 10;
const MAX_OTHER_FINDINGS: usize = 50;

pub struct Dossier {
    /// That of an unlisted server is our own, and says nothing.
    pub description: Option<String>,
    /// Its remotes and packages.
    pub ways: Vec<String>,
    pub omitted_ways: usize,
    /// The server.json. `None` if it is too long.
    pub entry: Option<String>,
    pub entry_href: String,
    pub statements: Vec<Statement>,
    pub owners: Vec<String>,
    pub offers: Vec<ShownOffer>,
    pub advisories: Vec<PackageAdvisories>,
    /// Those that are not about safety.
    pub other_findings: Vec<Finding>,
    pub omitted_findings: usize,
}

pub struct ShownOffer {
    pub summary: OfferSummary,
    pub source: &'static str,
    pub outcome: Chip,
    pub sign_in: &'static str,
}

impl Dossier {
    pub fn new(background: Background) -> Self {
        let server = Server::read(&background.document);
        let is_listed = !is_unlisted(&server.name);
        let statements = if is_listed {
            trust::statements(&background.trust, background.published_at)
        } else {
            vec![Statement {
                tone: Tone::Warn,
                text: "It was not published here, so nobody has proved that they own it.".into(),
            }]
        };

        let mut other_findings = background.other_findings;
        let omitted_findings = other_findings.len().saturating_sub(MAX_OTHER_FINDINGS);
        other_findings.truncate(MAX_OTHER_FINDINGS);

        let entry = format!("{:#}", background.document);
        let name = url_segment(&server.name);
        let version = url_segment(&server.version);
        Self {
            ways: ways_to_use(&server),
            omitted_ways: (server.remotes.len() + server.packages.len()).saturating_sub(MAX_WAYS),
            entry: (entry.len() <= MAX_ENTRY_BYTES).then_some(entry),
            entry_href: format!("/v0.1/servers/{name}/versions/{version}"),
            description: is_listed.then_some(server.description),
            statements,
            owners: background.owners,
            advisories: background.advisories,
            offers: background.offers.into_iter().map(ShownOffer::new).collect(),
            other_findings,
            omitted_findings,
        }
    }
}

impl ShownOffer {
    fn new(summary: OfferSummary) -> Self {
        Self {
            source: wording::source(summary.source),
            outcome: Chip::outcome_from(summary.source, summary.outcome),
            sign_in: summary.auth.map_or("Not known", wording::sign_in),
            summary,
        }
    }
}

fn ways_to_use(server: &Server) -> Vec<String> {
    let remotes = server.remotes.iter().map(|remote| remote.url.clone());
    let ways = remotes.chain(server.packages.iter().map(package_line));
    ways.take(MAX_WAYS)
        .map(|way| clip(&way, MAX_WAY_CHARS).into_owned())
        .collect()
}

/// Such as `npm: @scope/server 1.2.3 --read-only`.
fn package_line(package: &Package) -> String {
    let mut words = vec![package.identifier.as_str()];
    words.extend(package.version.as_deref());
    for argument in &package.package_arguments {
        if argument.kind == "named" {
            words.push(&argument.name);
        }
        words.extend(argument.value_or_default());
    }
    format!("{}: {}", package.registry_type, words.join(" "))
}
