//! The versions of a server: a few beside its page, and all of them on pages of their own.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::VersionSummary;
use mcpdex_model::{ServerName, Timestamp, Version};
use mcpdex_service::{Answer, FromQuery, Params, Path, Query, Registry};

use super::{ServerParams, ServerPath};
use crate::{
    chips::Chip,
    links::{Href, version_page},
    page::{Layout, html},
    paging::{Pager, offset_of, requested_page},
    wording,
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
    pub advisories: Option<Chip>,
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
            advisories: Chip::advisories(&summary.advisories()),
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
    pager: Pager,
}

impl VersionsPage {
    fn count(&self) -> String {
        wording::counted(self.versions.total, "version")
    }
}

pub struct VersionsParams {
    page: usize,
    server: ServerParams,
}

impl FromQuery for VersionsParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            page: requested_page(params),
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

    let total = registry.catalog.count_undeleted_versions(&name).await?;
    let pager = Pager::new(page, PAGE_LENGTH, total, |number| {
        server.keeping_choices(Href::to(&format!("/servers/{name}/versions")).page(number))
    });
    let offset = offset_of(pager.page, PAGE_LENGTH);
    let versions = VersionList::load(&registry, &name, &server, offset, PAGE_LENGTH).await?;

    let server_path = format!("{}/servers/{name}", layout.root);
    html(&VersionsPage {
        layout: layout.titled(format!("Versions of {name}")),
        server_href: server.keeping_choices(Href::to(&server_path)),
        versions,
        pager,
    })
}
