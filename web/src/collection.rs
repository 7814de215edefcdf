//! A collection's page. It shows what is served, and shows readers what is held and why.

use actix_web::{HttpResponse, http::header, web::Data};
use askama::Template;
use mcpdex_catalog::{ListFilter, Member, MemberFilter, MemberState, StoredVersion};
use mcpdex_model::{Server, Slug, VersionSelector, collection::CollectionSpec, text::clip};
use mcpdex_search::{Condition, Hit, Query as SearchQuery, Sort};
use mcpdex_service::{
    Answer, FromQuery, Params, Query, Registry, RequestedCollection, SearchResult,
};

use crate::{
    browse::IndexPage,
    budget::PageBudget,
    chips::Chip,
    differences::DifferenceList,
    links::{Href, Tile},
    member::ShownMember,
    page::{Layout, html},
    paging::requested_page,
    server_list::ServerRow,
};

const PAGE_SIZE: usize = 50;
const MAX_PAGES: usize = 100_000;
/// A member's review has the rest of its findings and differences.
const FINDINGS_PER_MEMBER: usize = 10;
const DIFFERENCES_PER_MEMBER: usize = 20;
const MAX_TITLE_CHARS: usize = 200;
const MAX_DESCRIPTION_CHARS: usize = 500;
const MAX_VERSION_CHARS: usize = 40;

#[derive(Template)]
#[template(path = "collection.html")]
struct CollectionPage {
    layout: Layout,
    spec: CollectionSpec,
    /// The base URL of the collection as a registry.
    registry_url: String,
    query: String,
    served: ServedPage,
    withheld: Vec<WithheldMember>,
    next: Option<String>,
}

pub struct CollectionParams {
    /// The text to search for, or empty.
    query: String,
    /// Counted from 1.
    page: usize,
}

impl FromQuery for CollectionParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            query: params.search_text().unwrap_or_default(),
            page: requested_page(params).min(MAX_PAGES),
        })
    }
}

impl CollectionParams {
    fn offset(&self) -> usize {
        (self.page - 1) * PAGE_SIZE
    }

    fn href(&self, path: &str, page: usize) -> String {
        let href = Href::to(path).param("q", &self.query);
        href.page(page).into()
    }
}

pub async fn list(registry: Data<Registry>, layout: Layout) -> Answer {
    let mut tiles = Vec::new();
    for collection in registry.catalog.collections().await? {
        let spec = collection.spec;
        tiles.push(Tile {
            count: registry.catalog.served_names(&spec.slug).await?.len(),
            href: format!("/c/{}", spec.slug),
            text: spec.title,
        });
    }

    html(&IndexPage {
        layout: layout.titled("Collections"),
        lead: "A collection is a curated list that works as a registry of its own. \
            The operator makes one with the command `mcpdex collection apply`.",
        tiles,
        pager: None,
    })
}

pub async fn show(
    registry: Data<Registry>,
    layout: Layout,
    RequestedCollection(collection): RequestedCollection,
    Query(params): Query<CollectionParams>,
) -> Answer {
    let registry_url = format!("{}/c/{}", layout.base, collection.key());
    let spec = collection.spec;

    let served = served_page(&registry, &spec, &params).await?;
    let withheld = if layout.is_reader && params.query.is_empty() {
        withheld_members(&registry, &spec, &params).await?
    } else {
        Vec::new()
    };

    let is_past_the_end = params.page > 1 && served.rows.is_empty() && withheld.is_empty();
    if is_past_the_end {
        let last_page = served.total.div_ceil(PAGE_SIZE).min(params.page - 1);
        let location = layout.root + &params.href(&layout.path, last_page);
        return Ok(HttpResponse::Found()
            .insert_header((header::LOCATION, location))
            .finish());
    }

    let has_next = params.page * PAGE_SIZE < served.total || withheld.len() == PAGE_SIZE;
    html(&CollectionPage {
        next: has_next.then(|| params.href(&layout.path, params.page + 1)),
        layout: layout.titled(&spec.title),
        spec,
        registry_url,
        query: params.query,
        served,
        withheld,
    })
}

/// One page of the servers that the collection serves.
struct ServedPage {
    /// On all pages.
    total: usize,
    rows: Vec<ServerRow>,
}

async fn served_page(
    registry: &Registry,
    spec: &CollectionSpec,
    params: &CollectionParams,
) -> Answer<ServedPage> {
    let mut query = SearchQuery::new(&params.query, PAGE_SIZE);
    query.within = Some(registry.catalog.served_names(&spec.slug).await?);
    query.offset = params.offset();
    if params.query.is_empty() {
        query.sort = Sort::Title;
    }
    let found = registry.search.run(query).await?;

    // The index has each server's latest version, and the collection may serve an earlier one.
    let filter = ListFilter {
        collection: Some(spec.slug.clone()),
        version: Some(VersionSelector::Latest),
        names: Some(found.hits.iter().map(|hit| hit.name.clone()).collect()),
        ..ListFilter::default()
    };
    let mut versions = registry.catalog.list(&filter, None, PAGE_SIZE).await?;
    versions.sort_by_key(|version| found.hits.iter().position(|hit| hit.name == version.name));

    let rows = versions
        .into_iter()
        .map(|version| served_row(spec, version));
    Ok(ServedPage {
        total: found.total,
        rows: rows.collect(),
    })
}

fn served_row(spec: &CollectionSpec, stored: StoredVersion) -> ServerRow {
    let version = stored.version.clone();
    let server = stored.server();
    let observed = stored.observed();
    let is_watched = observed
        .as_ref()
        .is_some_and(|observed| observed.fingerprint.is_some());
    let has_mutable_package = server.packages.iter().any(|package| package.is_mutable());

    let mut row = ServerRow::new(SearchResult {
        hit: hit_of(&stored, &server),
        is_verified: stored.trust().is_ok_and(|trust| trust.is_verified()),
        server,
        observed,
        version: stored,
    });
    row.chips
        .insert(0, Chip::plain(clip(&version, MAX_VERSION_CHARS)));
    if spec.hold_on_change && !is_watched {
        row.chips.push(Chip::warning("Not watched"));
    }
    if has_mutable_package {
        row.chips.push(Chip::warning("Mutable package"));
    }
    row.version = Some(version);
    row
}

fn hit_of(stored: &StoredVersion, server: &Server) -> Hit {
    Hit {
        name: stored.name.clone(),
        version: stored.version.clone(),
        title: clip(server.display_title(), MAX_TITLE_CHARS).into(),
        description: clip(&server.description, MAX_DESCRIPTION_CHARS).into(),
        matched_tools: Vec::new(),
        categories: Vec::new(),
        condition: Condition::of(stored, server),
        copies: Vec::new(),
        copy_count: 0,
    }
}

/// A member that is held, or that a rule excludes.
struct WithheldMember {
    item: ShownMember,
    /// What approving would accept. If the server has reverted, what caused the hold.
    differences: DifferenceList,
    has_reverted: bool,
}

async fn withheld_members(
    registry: &Registry,
    spec: &CollectionSpec,
    params: &CollectionParams,
) -> Answer<Vec<WithheldMember>> {
    let members = registry
        .catalog
        .members(spec, MemberFilter::Withheld, params.offset(), PAGE_SIZE)
        .await?;

    let mut budget = PageBudget::new();
    let withheld = members
        .into_iter()
        .map(|member| WithheldMember::new(&spec.slug, member, &mut budget));
    Ok(withheld.collect())
}

impl WithheldMember {
    fn new(slug: &Slug, member: Member, budget: &mut PageBudget) -> Self {
        let hold = match member.state {
            MemberState::Held => member.pending.as_ref().or(member.hold.as_ref()),
            MemberState::Served | MemberState::Excluded => None,
        };
        let all = hold.map_or(&[][..], |hold| &hold.differences);
        let mut differences = DifferenceList::first_that_fit(all, DIFFERENCES_PER_MEMBER, budget);
        differences.omitted += hold.and_then(|hold| hold.omitted).unwrap_or(0);

        let has_reverted = member.pending.is_none() && !all.is_empty();

        let mut item = ShownMember::new(slug, member);
        item.keep_findings(FINDINGS_PER_MEMBER);
        Self {
            item,
            differences,
            has_reverted,
        }
    }
}
