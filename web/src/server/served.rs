//! A server's page in one collection. It has the version that is served, and nothing of any other:
//! no README, no history and no list of versions.

use actix_web::{http::StatusCode, web::Data};
use askama::Template;
use mcpdex_catalog::StoredVersion;
use mcpdex_install::Install;
use mcpdex_model::{
    Server, ServerName, Status, VersionSelector, advisory::PackageAdvisories,
    collection::is_unlisted, text::one_line, trust::Trust,
};
use mcpdex_service::{Absence, Answer, Path, Query, Registry, ServerView, parse_or_not_found};

use super::{
    ExternalLink, MAX_DESCRIPTION_CHARS, MAX_TITLE_CHARS, ServerParams, ServerPath, client_tabs,
    external_links, header,
    item::{ItemParams, item_page, load_item},
    item_href,
    observation::{self, ShownObservation},
    observations_href, system_tabs,
    trust::{self, Statement},
    unknown_tools,
};
use crate::{
    budget::PageBudget,
    chips::Chip,
    collection::InCollection,
    links::{Href, Tab, version_page},
    page::{Layout, html},
    tools::ItemList,
};

#[derive(Template)]
#[template(path = "collection/server.html")]
struct ServedPage {
    layout: Layout,
    place: InCollection,
    /// The path of this page, with the site's prefix.
    path: String,
    server: Server,
    version: StoredVersion,
    trust: Trust,
    chips: Vec<Chip>,
    links: Vec<ExternalLink>,
    statements: Vec<Statement>,
    install: Install,
    clients: Vec<Tab>,
    systems: Vec<Tab>,
    observations: Vec<ShownObservation>,
    why_tools_are_unknown: Option<String>,
    advisories: Vec<PackageAdvisories>,
    /// The version's page in the whole registry, if it has one that the viewer may see.
    registry_page: Option<String>,
    /// Another version waits for an approver. Only readers are told.
    has_held_version: bool,
}

#[derive(Template)]
#[template(path = "collection/absent.html")]
struct AbsentPage {
    layout: Layout,
    place: InCollection,
    name: ServerName,
    absence: Absence,
}

pub async fn show_served(
    registry: Data<Registry>,
    layout: Layout,
    place: InCollection,
    Path(path): Path<ServerPath>,
    Query(params): Query<ServerParams>,
) -> Answer {
    let name = path.name()?;
    match find_view(&registry, &place, &name, &params).await {
        Ok(view) => html(&ServedPage::load(&registry, layout, place, view, &params).await?),
        Err(problem) if problem.status == 404 => absent(&registry, layout, place, name).await,
        Err(problem) => Err(problem),
    }
}

pub async fn show_served_item(
    registry: Data<Registry>,
    layout: Layout,
    place: InCollection,
    Path(path): Path<ServerPath>,
    Query(params): Query<ItemParams>,
) -> Answer {
    let name = path.name()?;
    let slug = &place.collection.spec.slug;
    let version = registry
        .find_served(slug, &name, &wanted_version(&params.server)?)
        .await?;
    let found = load_item(&registry, &version, &params).await?;
    registry.confirm_served(slug, &version).await?;

    let server_href = Href::to(&place.server_page(&name)).param("version", &version.version);
    item_page(layout, &version, found, server_href.into(), &place.path)
}

fn wanted_version(params: &ServerParams) -> Answer<VersionSelector> {
    parse_or_not_found(params.version.as_deref().unwrap_or("latest"))
}

async fn find_view(
    registry: &Registry,
    place: &InCollection,
    name: &ServerName,
    params: &ServerParams,
) -> Answer<ServerView> {
    let version = wanted_version(params)?;
    let collection = &place.collection;
    registry.served_view(collection, name, &version).await
}

async fn absent(
    registry: &Registry,
    layout: Layout,
    place: InCollection,
    name: ServerName,
) -> Answer {
    let absence = registry.absence(&place.collection, &name, place.audience);
    let absence = absence.await?;

    let mut response = html(&AbsentPage {
        layout: layout.titled("Not approved"),
        place,
        name,
        absence,
    })?;
    *response.status_mut() = StatusCode::NOT_FOUND;
    Ok(response)
}

impl ServedPage {
    async fn load(
        registry: &Registry,
        mut layout: Layout,
        place: InCollection,
        view: ServerView,
        params: &ServerParams,
    ) -> Answer<Self> {
        let name = &view.version.name;
        let path = format!("{}{}", layout.root, place.server_page(name));
        layout.title = one_line(view.server.display_title(), MAX_TITLE_CHARS);
        layout.description = one_line(&view.server.description, MAX_DESCRIPTION_CHARS);

        let spec = &place.collection.spec;
        let holds = registry.catalog.held_versions(name).await?;
        let is_held = spec.hold_on_change && holds.iter().any(|hold| hold.slug == spec.slug);
        let is_in_registry = layout.is_reader && !is_unlisted(name);

        Ok(Self {
            chips: header::chips(&view),
            links: external_links(&view.server),
            statements: trust::statements(&view.trust, view.version.official.published_at),
            install: mcpdex_install::steps_on(params.os, &view.installable(), &[params.client]),
            clients: client_tabs(&path, params),
            systems: system_tabs(&path, params),
            observations: observation::show_all(registry, &view, &mut PageBudget::new()).await?,
            why_tools_are_unknown: unknown_tools::explain(registry, &view).await?,
            registry_page: is_in_registry.then(|| version_page(name, &view.version.version)),
            has_held_version: is_held && layout.is_reader,
            layout,
            place,
            path,
            server: view.server,
            version: view.version,
            trust: view.trust,
            advisories: view.advisories,
        })
    }

    fn is_deprecated(&self) -> bool {
        self.version.official.status == Status::Deprecated
    }

    fn observations_href(&self) -> String {
        let root = format!("{}{}", self.layout.root, self.place.path);
        observations_href(&root, &self.version)
    }

    fn item_href(&self, observation: &ShownObservation, list: &ItemList) -> String {
        item_href(&self.path, &self.version, observation, list)
    }
}
