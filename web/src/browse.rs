//! Where browsing starts: the home page, and the lists of categories and namespaces.

use actix_web::web::Data;
use askama::Template;
use mcpdex_search::{Facet, Query, Results, Sort};
use mcpdex_service::{Answer, Path, Problem, Query as QueryString, Registry};
use serde::Deserialize;

use crate::{
    links::Tile,
    page::{Layout, html},
    paging::{Pager, offset_of},
    results::ResultsParams,
    search_filters::SearchLink,
    server_list::{ServerRow, count_all, search_rows},
    wording,
};

/// The length of each list on the home page.
const HOME_ROWS: usize = 6;
const TILES_PER_PAGE: usize = 120;

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage {
    layout: Layout,
    total: usize,
    categories: Vec<Tile>,
    newest: Vec<ServerRow>,
    changed: Vec<ServerRow>,
}

/// A page that is a grid of links.
#[derive(Template)]
#[template(path = "index.html")]
pub struct IndexPage {
    pub layout: Layout,
    pub lead: &'static str,
    pub tiles: Vec<Tile>,
    pub pager: Option<Pager>,
}

#[derive(Deserialize)]
pub struct FacetPath {
    facet: String,
}

pub async fn home(registry: Data<Registry>, layout: Layout) -> Answer {
    let all = count_all(&registry).await?;
    let newest = first_rows(&registry, Sort::Newest, HOME_ROWS).await?;

    // Twice as many, so that enough are left without those that are in the other list.
    let mut changed = first_rows(&registry, Sort::Changed, 2 * HOME_ROWS).await?;
    changed.retain(|row| newest.iter().all(|new| new.hit.name != row.hit.name));
    changed.truncate(HOME_ROWS);

    html(&HomePage {
        layout: layout.titled("Find an MCP server"),
        total: all.total,
        categories: category_tiles(&all),
        newest,
        changed,
    })
}

pub async fn categories(registry: Data<Registry>, layout: Layout) -> Answer {
    let all = count_all(&registry).await?;
    html(&IndexPage {
        layout: layout.titled("Categories"),
        lead: "A server's categories follow from its name, description and tools, \
            unless its publisher chose them.",
        tiles: category_tiles(&all),
        pager: None,
    })
}

pub async fn namespaces(
    registry: Data<Registry>,
    layout: Layout,
    QueryString(params): QueryString<ResultsParams>,
) -> Answer {
    let all = SearchLink {
        path: "/namespaces",
        search: Query::new("", 0),
    };
    let page = values_page(&registry, Facet::Namespace, &all, params.page).await?;

    html(&IndexPage {
        layout: layout.titled("Namespaces"),
        lead: "A namespace is a domain written backwards, or a GitHub account. \
            Those with the most servers come first.",
        tiles: tiles(Facet::Namespace, &page.values, |value| {
            format!("/namespaces/{value}")
        }),
        pager: Some(page.pager),
    })
}

/// Every value that a filter can take within a search.
pub async fn filter_values(
    registry: Data<Registry>,
    layout: Layout,
    Path(path): Path<FacetPath>,
    QueryString(params): QueryString<ResultsParams>,
) -> Answer {
    let Ok(facet) = path.facet.parse::<Facet>() else {
        return Err(Problem::new(404, "There is no such filter"));
    };
    let requested = SearchLink {
        path: &layout.path,
        search: params.search,
    };
    let current = requested.without_facet(facet);
    let page = values_page(&registry, facet, &current, params.page).await?;

    let results = SearchLink {
        path: "/search",
        search: current.search,
    };
    html(&IndexPage {
        layout: layout.titled(format!("Filter: {}", wording::facet(facet))),
        lead: "Each choice narrows the search that you came from. \
            Those with the most servers come first.",
        tiles: tiles(facet, &page.values, |value| {
            results.with(facet, value).href(1)
        }),
        pager: Some(page.pager),
    })
}

struct ValuesPage {
    values: Vec<(String, usize)>,
    pager: Pager,
}

async fn values_page(
    registry: &Registry,
    facet: Facet,
    current: &SearchLink<'_>,
    requested: usize,
) -> Answer<ValuesPage> {
    let query = |page| Query {
        offset: offset_of(page, TILES_PER_PAGE),
        limit: TILES_PER_PAGE,
        ..current.search.clone()
    };

    let mut found = registry
        .search
        .facet_values(facet, query(requested))
        .await?;
    let pager = Pager::new(requested, TILES_PER_PAGE, found.total, |page| {
        current.href(page)
    });
    if pager.page != requested {
        found = registry
            .search
            .facet_values(facet, query(pager.page))
            .await?;
    }
    Ok(ValuesPage {
        values: found.values,
        pager,
    })
}

async fn first_rows(registry: &Registry, sort: Sort, limit: usize) -> Answer<Vec<ServerRow>> {
    let query = Query {
        sort,
        ..Query::new("", limit)
    };
    search_rows(registry, query).await
}

fn category_tiles(all: &Results) -> Vec<Tile> {
    let values = all.facets.get(&Facet::Category).map(Vec::as_slice);
    tiles(Facet::Category, values.unwrap_or_default(), |slug| {
        format!("/categories/{slug}")
    })
}

fn tiles(facet: Facet, values: &[(String, usize)], href: impl Fn(&str) -> String) -> Vec<Tile> {
    values
        .iter()
        .map(|(value, count)| Tile {
            text: wording::facet_value(facet, value),
            href: href(value),
            count: *count,
        })
        .collect()
}
