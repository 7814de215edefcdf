//! Lists of servers, as the home page, search results and collections show them.

use std::collections::BTreeSet;

use mcpdex_model::{
    Status,
    observation::{AuthKind, Observed},
    text::clip,
};
use mcpdex_search::{Facet, Hit, Query, Results, Sort};
use mcpdex_service::{Answer, Registry, SearchResult};

use crate::{
    chips::{Chip, Tone},
    wording,
};

const MAX_PACKAGE_TYPES: usize = 4;
const MAX_PACKAGE_TYPE_CHARS: usize = 20;

/// One server in a list.
pub struct ServerRow {
    pub hit: Hit,
    pub chips: Vec<Chip>,
}

impl ServerRow {
    pub fn new(result: SearchResult) -> Self {
        Self {
            chips: chips(&result),
            hit: result.hit,
        }
    }

    pub fn href(&self) -> String {
        format!("/servers/{}", self.hit.name)
    }
}

/// Counts all servers and the values of their facets. It returns no hits.
pub async fn count_all(registry: &Registry) -> Answer<Results> {
    let query = Query {
        sort: Sort::Newest,
        ..Query::new("", 0)
    };
    Ok(registry.search.run(query).await?)
}

pub async fn search_rows(registry: &Registry, query: Query) -> Answer<Vec<ServerRow>> {
    let found = registry.search.run(query).await?;
    rows_of_hits(registry, found.hits).await
}

pub async fn rows_of_hits(registry: &Registry, hits: Vec<Hit>) -> Answer<Vec<ServerRow>> {
    let results = registry.search_results(hits).await?;
    Ok(results.into_iter().map(ServerRow::new).collect())
}

fn chips(result: &SearchResult) -> Vec<Chip> {
    let server = &result.server;
    let is_remote = !server.remotes.is_empty();

    let mut chips = Vec::new();
    chips.extend(Chip::advisories(&result.version.advisories));
    if result.version.official.status == Status::Deprecated {
        chips.push(Chip::warning("Deprecated"));
    }
    if !result.hit.condition.installable {
        chips.push(Chip::warning("Cannot be installed"));
    }
    if result.is_verified {
        chips.push(Chip::new("Verified", Tone::Accent));
    }
    if let Some(observed) = &result.observed {
        if is_remote {
            chips.push(Chip::status(observed));
        }
        chips.extend(observed_chips(observed, is_remote));
    } else if is_remote {
        chips.push(Chip::plain("Not checked"));
    }
    if is_remote {
        chips.push(Chip::plain("remote"));
    }

    let packages = server.packages.iter();
    let package_types: BTreeSet<_> = packages.map(|package| &package.registry_type).collect();
    for package_type in package_types.into_iter().take(MAX_PACKAGE_TYPES) {
        let package_type = clip(package_type, MAX_PACKAGE_TYPE_CHARS);
        chips.push(Chip::plain(wording::facet_value(
            Facet::PackageType,
            &package_type,
        )));
    }
    chips
}

fn observed_chips(observed: &Observed, is_remote: bool) -> Vec<Chip> {
    let mut chips = Vec::new();
    if let Some(auth) = observed.auth
        && (is_remote || auth != AuthKind::None)
    {
        chips.push(Chip::plain(wording::sign_in(auth)));
    }
    if observed.safety_warning {
        chips.push(Chip::safety_warning());
    }
    if let Some(tools) = observed.tool_count {
        chips.push(Chip::tool_count(tools));
    }
    chips
}
