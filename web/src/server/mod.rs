//! A server's page. Each fact on it says where it came from.

mod availability;
mod facts;
mod header;
mod item;
mod observation;
mod path;
mod readme;
mod served;
pub mod trust;
mod unknown_tools;
mod versions;

use actix_web::{HttpResponse, web::Data};
use askama::Template;
use base64::{Engine, prelude::BASE64_STANDARD};
pub use item::show_item;
use mcpdex_catalog::{HeldVersion, StoredVersion};
use mcpdex_install::{CLIENTS, Client, Install, Os};
use mcpdex_model::{
    Server, Status, Timestamp, advisory::PackageAdvisories, facts::Facts, name, text::one_line,
    trust::Trust,
};
use mcpdex_search::category::{self, Category};
use mcpdex_service::{
    Answer, FromQuery, Params, Path, Problem, Query, Registry, ServerView, parse_or_not_found,
};
pub use path::ServerPath;
pub use served::{show_served, show_served_item};
pub use versions::show_versions;

use self::{
    observation::ShownObservation, readme::Readme, trust::Statement, versions::VersionList,
};
use crate::{
    approvals::placements::{self, ShownPlacement},
    budget::PageBudget,
    chips::Chip,
    events::{self, Event},
    links::{Href, Tab, web_url},
    page::{Layout, html},
    server_list::{ServerRow, rows_of_hits},
    tools::ItemList,
};

const MAX_TITLE_CHARS: usize = 120;
const MAX_DESCRIPTION_CHARS: usize = 200;
const VERSIONS_SHOWN: usize = 12;
const SIMILAR_SHOWN: usize = 4;
const EVENTS_SHOWN: usize = 5;
const DIFFERENCES_PER_EVENT: usize = 8;

#[derive(Template)]
#[template(path = "server.html")]
struct ServerPage {
    layout: Layout,
    /// The path of the server's page, with the site's prefix.
    path: String,
    server: Server,
    version: StoredVersion,
    trust: Trust,
    is_successor_listed: bool,
    chips: Vec<Chip>,
    categories: Vec<&'static Category>,
    links: Vec<ExternalLink>,
    statements: Vec<Statement>,
    /// The steps for the chosen client.
    install: Install,
    clients: Vec<Tab>,
    systems: Vec<Tab>,
    observations: Vec<ShownObservation>,
    why_tools_are_unknown: Option<String>,
    advisories: Vec<PackageAdvisories>,
    facts: Facts,
    facts_read_at: Option<Timestamp>,
    readme: Option<Readme>,
    /// There is a README, which was read for the latest version and not for this one.
    has_newer_readme: bool,
    versions: VersionList,
    /// These two keep the visitor's choice of client and system.
    latest_href: String,
    versions_href: String,
    holds: Vec<HeldVersion>,
    placements: Vec<ShownPlacement>,
    events: Vec<Event>,
    similar: Vec<ServerRow>,
}

struct ExternalLink {
    label: &'static str,
    url: String,
}

pub struct ServerParams {
    /// As it was typed. The default is the latest.
    version: Option<String>,
    /// Whose install steps are shown.
    pub client: Client,
    pub os: Os,
}

impl FromQuery for ServerParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let client = params.text("client").and_then(|id| Client::find(&id));
        let os = params.text("os").and_then(|word| word.parse().ok());
        Ok(Self {
            version: params.text("version"),
            client: client.unwrap_or(CLIENTS[0]),
            os: os.unwrap_or(Os::Posix),
        })
    }
}

impl ServerParams {
    /// Finishes a link to another version, so that it shows the same install steps.
    fn keeping_choices(&self, mut href: Href) -> String {
        if self.client.id != CLIENTS[0].id {
            href = href.param("client", self.client.id);
        }
        href.param("os", os_param(self.os)).into()
    }
}

pub async fn show(
    registry: Data<Registry>,
    layout: Layout,
    Path(path): Path<ServerPath>,
    Query(params): Query<ServerParams>,
) -> Answer {
    let version = find_version(&registry, &path, &params).await?;
    let view = registry.view(version).await?;
    html(&ServerPage::load(&registry, layout, view, &params).await?)
}

pub async fn icon(registry: Data<Registry>, Path(path): Path<ServerPath>) -> Answer {
    let name = path.latest_version(&registry).await?.name;
    let stored = registry.catalog.facts(&name).await?;
    let Some(icon) = stored.and_then(|stored| stored.facts.icon) else {
        return Err(Problem::new(404, "It has no icon"));
    };

    let image = BASE64_STANDARD.decode(icon.base64).unwrap_or_default();
    Ok(HttpResponse::Ok().content_type(icon.media_type).body(image))
}

/// If the version is not listed, the 404 says whether it never was, or was deleted.
async fn find_version(
    registry: &Registry,
    path: &ServerPath,
    params: &ServerParams,
) -> Answer<StoredVersion> {
    let never_listed = || match params.version {
        Some(_) => Problem::new(404, "No server of that name has that version"),
        None => Problem::new(404, "No server has that name"),
    };
    let name = path.name().map_err(|_| never_listed())?;
    let version = params.version.as_deref().unwrap_or("latest");
    let selector = parse_or_not_found(version).map_err(|_| never_listed())?;

    match registry.catalog.find(&name, &selector).await? {
        Some(found) if !found.is_deleted() => Ok(found),
        Some(deleted) => Err(Problem::new(404, deletion_notice(&deleted))),
        None => Err(never_listed()),
    }
}

fn deletion_notice(deleted: &StoredVersion) -> String {
    let how = if deleted.taken_down {
        "taken down by an administrator"
    } else {
        "deleted"
    };
    let date = deleted.official.status_changed_at.date();

    let notice = format!("{} was {how} on {date}", deleted.name);
    match &deleted.official.status_message {
        Some(message) => format!("{notice}: {message}"),
        None => notice,
    }
}

impl ServerPage {
    async fn load(
        registry: &Registry,
        mut layout: Layout,
        view: ServerView,
        params: &ServerParams,
    ) -> Answer<Self> {
        let catalog = &registry.catalog;
        let name = &view.version.name;
        let path = format!("{}/servers/{name}", layout.root);
        layout.title = one_line(view.server.display_title(), MAX_TITLE_CHARS);
        layout.description = one_line(&view.server.description, MAX_DESCRIPTION_CHARS);
        layout.feed = format!("/servers/{name}/feed.atom");

        let stored_facts = catalog.facts(name).await?;
        let facts_read_at = stored_facts.as_ref().map(|stored| stored.checked_at);
        let mut facts = stored_facts.map(|stored| stored.facts).unwrap_or_default();
        let had_readme = Readme::exists_in(&facts);
        if !view.version.official.is_latest {
            let latest = catalog.latest(name).await?.map(|latest| latest.server());
            let latest_packages = latest.map(|latest| latest.packages).unwrap_or_default();
            facts::narrow_to_older(&mut facts, &view.server.packages, &latest_packages);
        }

        // What the server offers now comes first. Its history gets the rest of the budget.
        let mut budget = PageBudget::new();
        let observations = observation::show_all(registry, &view, &mut budget).await?;
        let changes = catalog.recent_history(name, EVENTS_SHOWN).await?;
        let events = events::summaries(&changes, DIFFERENCES_PER_EVENT, &mut budget);

        let mut categories = Vec::new();
        let mut similar = Vec::new();
        let indexed = registry.search.neighbourhood(name.clone(), SIMILAR_SHOWN);
        if let Some(indexed) = indexed.await? {
            let slugs = indexed.own.categories.iter();
            categories.extend(slugs.filter_map(|slug| category::find(slug)));
            similar = rows_of_hits(registry, indexed.similar).await?;
        }

        Ok(Self {
            chips: header::chips(&view),
            categories,
            similar,
            links: external_links(&view.server),
            statements: trust::statements(&view.trust, view.version.official.published_at),
            install: mcpdex_install::steps_on(params.os, &view.installable(), &[params.client]),
            clients: client_tabs(&path, params),
            systems: system_tabs(&path, params),
            why_tools_are_unknown: unknown_tools::explain(registry, &view).await?,
            readme: Readme::best_of(&facts),
            has_newer_readme: had_readme && !Readme::exists_in(&facts),
            versions: VersionList::load(registry, name, params, 0, VERSIONS_SHOWN).await?,
            latest_href: params.keeping_choices(Href::to(&path)),
            versions_href: params.keeping_choices(Href::to(&format!("{path}/versions"))),
            is_successor_listed: catalog.listed_successor(&view.version).await?.is_some(),
            holds: catalog.held_versions(name).await?,
            placements: placements::load(registry, &layout, name).await?,
            layout,
            path,
            observations,
            events,
            facts,
            facts_read_at,
            server: view.server,
            version: view.version,
            trust: view.trust,
            advisories: view.advisories,
        })
    }

    fn initial(&self) -> String {
        header::initial(self.server.display_title())
    }

    fn is_deprecated(&self) -> bool {
        self.version.official.status == Status::Deprecated
    }

    fn namespace(&self) -> &str {
        name::namespace(&self.server.name)
    }

    /// The server's path in the API, after the API's own prefix.
    fn api_path(&self) -> String {
        format!("/servers/{}", name::url_segment(&self.server.name))
    }

    fn observations_href(&self) -> String {
        observations_href(&self.layout.root, &self.version)
    }

    fn item_href(&self, observation: &ShownObservation, list: &ItemList) -> String {
        item_href(&self.path, &self.version, observation, list)
    }

    fn badge_markdown(&self) -> String {
        let url = format!("{}/servers/{}", self.layout.base, self.version.name);
        format!("[![mcpdex]({url}/badge.svg)]({url})")
    }
}

/// The page of an item of this list. The template adds the item's position.
fn item_href(
    server_page: &str,
    version: &StoredVersion,
    observation: &ShownObservation,
    list: &ItemList,
) -> String {
    Href::to(&format!("{server_page}/item"))
        .param("version", &version.version)
        .param("observation", &observation.position.to_string())
        .param("list", list.kind.as_str())
        .into()
}

/// Where the API has all that a page shows a part of.
fn observations_href(root: &str, version: &StoredVersion) -> String {
    let name = name::url_segment(&version.name);
    let path = format!("{root}/v0.1/x/dev.mcpdex/servers/{name}/observations");
    if version.official.is_latest {
        return path;
    }
    Href::to(&path).param("version", &version.version).into()
}

fn external_links(server: &Server) -> Vec<ExternalLink> {
    let mut links = Vec::new();
    for (label, declared) in [
        ("Website", &server.website_url),
        ("Repository", &server.repository_url),
    ] {
        if let Some(url) = declared.as_deref().and_then(web_url) {
            links.push(ExternalLink { label, url });
        }
    }
    links
}

/// Each tab stays on the version that was asked for.
pub fn client_tabs(path: &str, params: &ServerParams) -> Vec<Tab> {
    let version = params.version.as_deref().unwrap_or_default();

    let mut tabs = Vec::new();
    for client in CLIENTS {
        let href = Href::to(path).param("version", version);
        tabs.push(Tab {
            text: client.title,
            href: href
                .param("client", client.id)
                .param("os", os_param(params.os))
                .into(),
            is_current: client.id == params.client.id,
        });
    }
    tabs
}

pub fn system_tabs(path: &str, params: &ServerParams) -> Vec<Tab> {
    let version = params.version.as_deref().unwrap_or_default();

    let mut tabs = Vec::new();
    for (os, text) in [
        (Os::Posix, "macOS and Linux"),
        (Os::Windows, "Windows (PowerShell)"),
    ] {
        let href = Href::to(path)
            .param("version", version)
            .param("client", params.client.id);
        tabs.push(Tab {
            text,
            href: href.param("os", os_param(os)).into(),
            is_current: os == params.os,
        });
    }
    tabs
}

/// The default is left out of links.
fn os_param(os: Os) -> &'static str {
    match os {
        Os::Posix => "",
        Os::Windows => os.as_str(),
    }
}
