//! The versions of a server: a few beside its page, and all of them on pages of their own.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::VersionSummary;
use mcpdex_model::{ServerName, Timestamp, Version};
use mcpdex_service::{Answer, FromQuery, Params, Path, Problem, Query, Registry};

use super::{ServerParams, ServerPath};
use crate::{
    links::{Href, version_page},
    page::{Layout, html},
};

const PAGE_LENGTH: usize = 100;

pub struct VersionList {
    pub links: Vec<VersionLink>,
    /// How many versions the server has.
    pub total: usize,
}

pub struct VersionLink {
    pub version: Version,
    pub href: String,
    pub is_latest: bool,
    pub is_deprecated: bool,
    pub published_on: String,
}

impl VersionList {
    pub async fn load(
        registry: &Registry,
        name: &ServerName,
        params: &ServerParams,
        offset: usize,
        limit: usize,
    ) -> Answer<Self> {
        let catalog = &registry.catalog;
        let mut links = Vec::new();
        for summary in catalog.undeleted_versions(name, offset, limit).await? {
            links.push(VersionLink::new(name, summary, params));
        }

        let is_whole = offset == 0 && links.len() < limit;
        let total = if is_whole {
            links.len()
        } else {
            catalog.count_undeleted_versions(name).await?
        };
        Ok(Self { links, total })
    }
}

impl VersionLink {
    fn new(name: &ServerName, summary: VersionSummary, params: &ServerParams) -> Self {
        Self {
            href: params.keeping_choices(Href::to(&version_page(name, &summary.version))),
            version: summary.version,
            is_latest: summary.is_latest,
            is_deprecated: summary.is_deprecated,
            published_on: Timestamp(summary.published_at).date(),
        }
    }
}

#[derive(Template)]
#[template(path = "server/versions.html")]
struct VersionsPage {
    layout: Layout,
    server_href: String,
    versions: VersionList,
    /// How many versions the pages before have shown.
    offset: usize,
    previous: Option<String>,
    next: Option<String>,
}

pub struct VersionsParams {
    page: usize,
    server: ServerParams,
}

impl FromQuery for VersionsParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let page = params.number("page", 0..=u16::MAX.into());
        Ok(Self {
            page: page.unwrap_or(1).max(1),
            server: ServerParams::from_query(params)?,
        })
    }
}

pub async fn show_versions(
    registry: Data<Registry>,
    layout: Layout,
    Path(path): Path<ServerPath>,
    Query(params): Query<VersionsParams>,
) -> Answer {
    let name = path.latest_version(&registry).await?.name;
    let VersionsParams { page, server } = params;
    let offset = (page - 1) * PAGE_LENGTH;

    let versions = VersionList::load(&registry, &name, &server, offset, PAGE_LENGTH).await?;
    let last_page = versions.total.div_ceil(PAGE_LENGTH);
    if page > last_page {
        let message = format!("The list of versions ends at page {last_page}");
        return Err(Problem::new(404, message));
    }

    let server_path = format!("{}/servers/{name}", layout.root);
    let list_path = format!("{server_path}/versions");
    let page_href = |number| server.keeping_choices(Href::to(&list_path).page(number));
    html(&VersionsPage {
        layout: layout.titled(format!("Versions of {name}")),
        server_href: server.keeping_choices(Href::to(&server_path)),
        previous: (page > 1).then(|| page_href(page - 1)),
        next: (page < last_page).then(|| page_href(page + 1)),
        versions,
        offset,
    })
}
