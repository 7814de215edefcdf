//! A collection's page. It leads with what is approved, and shows readers what is held and why.

mod clients;
mod place;

use actix_web::{HttpResponse, http::header, web::Data};
use askama::Template;
use mcpdex_catalog::{ExcerptBudget, Member, MemberFilter, MemberState};
use mcpdex_model::{Slug, collection::CollectionSpec, text::clip};
use mcpdex_service::{Answer, FromQuery, Params, Query, Registry, SearchResult, ServedQuery};
pub use place::InCollection;

use self::clients::ClientGuide;
use crate::{
    browse::IndexPage,
    budget::PageBudget,
    chips::Chip,
    differences::DifferenceList,
    links::{Href, Tile},
    member::ShownMember,
    page::{Layout, html},
    paging::requested_page,
    server::ServerParams,
    server_list::ServerRow,
};

const PAGE_SIZE: usize = 50;
const MAX_PAGES: usize = 100_000;
/// A member's review has the rest of its findings and differences.
const FINDINGS_PER_MEMBER: usize = 10;
const DIFFERENCES_PER_MEMBER: usize = 20;
/// Of all members together. It is more than the page has room for.
const EXCERPT_BYTES: usize = 1500 << 10;
const MAX_VERSION_CHARS: usize = 40;

#[derive(Template)]
#[template(path = "collection.html")]
struct CollectionPage {
    layout: Layout,
    place: InCollection,
    guide: ClientGuide,
    query: String,
    /// How many served servers match, on all pages.
    total: usize,
    rows: Vec<ServerRow>,
    withheld: Vec<WithheldMember>,
    next: Option<String>,
}

pub struct CollectionParams {
    /// The text to search for, or empty.
    query: String,
    /// Counted from 1.
    page: usize,
    /// The client and the system that the guide is for.
    choices: ServerParams,
}

impl FromQuery for CollectionParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            query: params.search_text().unwrap_or_default(),
            page: requested_page(params).min(MAX_PAGES),
            choices: ServerParams::from_query(params)?,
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
            Open one to see what is approved, or to request a server. \
            The operator makes one with the command `mcpdex collection apply`.",
        tiles,
        pager: None,
    })
}

pub async fn show(
    registry: Data<Registry>,
    layout: Layout,
    place: InCollection,
    Query(params): Query<CollectionParams>,
) -> Answer {
    let spec = &place.collection.spec;
    let query = ServedQuery {
        text: params.query.trim(),
        kind: None,
        offset: params.offset(),
        limit: PAGE_SIZE,
    };
    let served = registry.search_served(&spec.slug, &query).await?;
    let withheld = if layout.is_reader && params.query.is_empty() {
        withheld_members(&registry, spec, &params).await?
    } else {
        Vec::new()
    };

    let is_past_the_end = params.page > 1 && served.results.is_empty() && withheld.is_empty();
    if is_past_the_end {
        let last_page = served.total.div_ceil(PAGE_SIZE).min(params.page - 1);
        let location = layout.root + &params.href(&place.path, last_page);
        return Ok(HttpResponse::Found()
            .insert_header((header::LOCATION, location))
            .finish());
    }

    let has_next = params.page * PAGE_SIZE < served.total || withheld.len() == PAGE_SIZE;
    let this_page = params.href(&place.path, params.page);
    let results = served.results.into_iter();
    html(&CollectionPage {
        next: has_next.then(|| params.href(&place.path, params.page + 1)),
        guide: ClientGuide::new(&layout, &place.collection, &this_page, &params.choices),
        layout: layout.titled(&spec.title),
        total: served.total,
        rows: results.map(|result| served_row(spec, result)).collect(),
        query: params.query,
        withheld,
        place,
    })
}

fn served_row(spec: &CollectionSpec, result: SearchResult) -> ServerRow {
    let observed = result.observed.as_ref();
    let is_watched = observed.is_some_and(|observed| observed.fingerprint.is_some());
    let packages = &result.server.packages;
    let has_mutable_package = packages.iter().any(|package| package.is_mutable());

    let mut row = ServerRow::new(result);
    let version = Chip::plain(clip(&row.hit.version, MAX_VERSION_CHARS));
    row.chips.insert(0, version);
    if spec.hold_on_change && !is_watched {
        row.chips.push(Chip::warning("Not watched"));
    }
    if has_mutable_package {
        row.chips.push(Chip::warning("Mutable package"));
    }
    row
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
    let excerpts = ExcerptBudget {
        max_length: DIFFERENCES_PER_MEMBER,
        bytes_left: EXCERPT_BYTES,
    };
    let members = registry
        .catalog
        .members_within(
            spec,
            MemberFilter::Withheld,
            params.offset(),
            PAGE_SIZE,
            excerpts,
        )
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
