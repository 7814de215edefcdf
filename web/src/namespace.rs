//! What the pages and the feed of one namespace share.

use mcpdex_catalog::HistoryPage;
use mcpdex_model::{Namespace, change::ChangeKind};
use mcpdex_search::{Facet, Query, Sort};
use mcpdex_service::{Answer, Problem, Registry};
use serde::Deserialize;

use crate::events::NOTABLE_KINDS;

/// Beside the notable kinds, whoever follows a namespace wants to hear who has it.
const OWNER_KINDS: &[ChangeKind] = &[
    ChangeKind::NamespaceProved,
    ChangeKind::NamespaceTransferred,
];

#[derive(Deserialize)]
pub struct NamespacePath {
    pub namespace: String,
}

impl NamespacePath {
    /// In lower case. One in which no server is listed is not found.
    pub async fn listed(&self, registry: &Registry) -> Answer<Namespace> {
        let lower_case = self.namespace.to_lowercase();
        let query = Query {
            filters: vec![(Facet::Namespace, lower_case.clone())],
            sort: Sort::Name,
            ..Query::new("", 1)
        };
        let has_servers = !registry.search.names(query).await?.is_empty();

        match lower_case.parse() {
            Ok(namespace) if has_servers => Ok(namespace),
            _ => Err(Problem::new(404, "No server is listed in that namespace")),
        }
    }
}

pub async fn changes(
    registry: &Registry,
    namespace: &Namespace,
    before: Option<i64>,
    limit: usize,
) -> Answer<HistoryPage> {
    let kinds = [NOTABLE_KINDS, OWNER_KINDS].concat();
    let catalog = &registry.catalog;
    Ok(catalog
        .namespace_overview(namespace, &kinds, before, limit)
        .await?)
}
