//! Where browsing starts: the home page, and the lists of categories and namespaces.

use actix_web::web::Data;
use askama::Template;
use mcpdex_search::{Facet, Query, Results, Sort};
use mcpdex_service::{Answer, Registry};

use crate::{
    links::Tile,
    page::{Layout, html},
    server_list::{ServerRow, count_all, search_rows},
    wording,
};

/// The length of each list on the home page.
const HOME_ROWS: usize = 6;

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
        categories: tiles(&all, Facet::Category, "/categories"),
        newest,
        changed,
    })
}

pub async fn categories(registry: Data<Registry>, layout: Layout) -> Answer {
    let all = count_all(&registry).await?;
    html(&IndexPage {
        layout: layout.titled("Categories"),
        lead: "A server's categories follow from the words of its description and tools, \
            unless its publisher chose them.",
        tiles: tiles(&all, Facet::Category, "/categories"),
    })
}

pub async fn namespaces(registry: Data<Registry>, layout: Layout) -> Answer {
    let all = count_all(&registry).await?;
    html(&IndexPage {
        layout: layout.titled("Namespaces"),
        lead: "A namespace is a domain written backwards, or a GitHub account. \
            These have the most servers.",
        tiles: tiles(&all, Facet::Namespace, "/namespaces"),
    })
}

async fn first_rows(registry: &Registry, sort: Sort, limit: usize) -> Answer<Vec<ServerRow>> {
    let query = Query {
        sort,
        ..Query::new("", limit)
    };
    search_rows(registry, query).await
}

/// A link for each value of the facet, to its page under `parent_path`.
fn tiles(all: &Results, facet: Facet, parent_path: &str) -> Vec<Tile> {
    let values = all.facets.get(&facet).into_iter().flatten();
    values
        .map(|(value, count)| Tile {
            text: wording::facet_value(facet, value),
            href: format!("{parent_path}/{value}"),
            count: *count,
        })
        .collect()
}
