//! Search results. The page of a category or a namespace is a search with one fixed filter.

use actix_web::{HttpResponse, http::header, web::Data};
use askama::Template;
use mcpdex_model::{Namespace, ServerName};
use mcpdex_search::{Facet, Meaning, Query as SearchQuery, Sort, category};
use mcpdex_service::{Answer, FromQuery, Params, Path, Problem, Query, Registry};
use serde::Deserialize;

use crate::{
    links::Tab,
    namespace::NamespacePath,
    page::{Layout, html},
    paging::{Pager, offset_of, requested_page},
    search_filters::{self, FilterChoice, FilterGroup, SearchLink},
    server_list::{ServerRow, rows_of_hits},
    wording,
};

const PAGE_SIZE: usize = 20;
const SORTS: [Sort; 4] = [Sort::Relevance, Sort::Newest, Sort::Changed, Sort::Name];

#[derive(Template)]
#[template(path = "results.html")]
struct ResultsPage {
    layout: Layout,
    namespace: Option<NamespaceFacts>,
    total: usize,
    meaning_note: Option<&'static str>,
    folded: usize,
    /// The same search in an order that folds nothing.
    unfolded_href: String,
    correction: Option<Correction>,
    rows: Vec<ServerRow>,
    active_filters: Vec<FilterChoice>,
    filter_groups: Vec<FilterGroup>,
    sorts: Vec<Tab>,
    pager: Pager,
}

/// The search that the user may have meant.
struct Correction {
    text: String,
    href: String,
}

pub struct ResultsParams {
    pub search: SearchQuery,
    /// Counted from 1. It can be past the end.
    pub page: usize,
}

impl FromQuery for ResultsParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let mut search = params.search(PAGE_SIZE);
        search_filters::normalise(&mut search);
        // Pages have one alphabetical order.
        if search.sort == Sort::Title {
            search.sort = Sort::Name;
        }
        Ok(Self {
            search,
            page: requested_page(params),
        })
    }
}

#[derive(Deserialize)]
pub struct CategoryPath {
    category: String,
}

/// The part of the catalogue that a page is limited to.
struct Scope {
    facet: Facet,
    value: String,
    namespace: Option<NamespaceFacts>,
}

/// Shown below the title of a namespace's page.
struct NamespaceFacts {
    name: Namespace,
    proof_note: String,
}

pub async fn search(
    registry: Data<Registry>,
    layout: Layout,
    Query(params): Query<ResultsParams>,
) -> Answer {
    let title = match params.search.text.trim() {
        "" => "All servers".to_owned(),
        text => format!("Servers for “{text}”"),
    };
    show(&registry, layout.titled(title), &params, None).await
}

/// An unknown category is reported before bad parameters are.
pub async fn category(
    registry: Data<Registry>,
    layout: Layout,
    Path(path): Path<CategoryPath>,
    params: Answer<Query<ResultsParams>>,
) -> Answer {
    let Some(category) = category::find(&path.category) else {
        return Err(Problem::new(404, "There is no such category"));
    };
    let Query(params) = params?;

    let scope = Scope {
        facet: Facet::Category,
        value: category.slug.into(),
        namespace: None,
    };
    let layout = layout.titled(category.title);
    show(&registry, layout, &params, Some(scope)).await
}

/// An unknown namespace is reported before bad parameters are.
pub async fn namespace(
    registry: Data<Registry>,
    mut layout: Layout,
    Path(path): Path<NamespacePath>,
    params: Answer<Query<ResultsParams>>,
) -> Answer {
    // A server's name with its slash encoded, as the API has it, is one segment too.
    if let Ok(server) = path.namespace.parse::<ServerName>() {
        let location = format!("{}/servers/{server}", layout.root);
        return Ok(HttpResponse::PermanentRedirect()
            .insert_header((header::LOCATION, location))
            .finish());
    }
    let name = path.listed(&registry).await?;
    let Query(params) = params?;

    layout.feed = format!("/namespaces/{name}/feed.atom");
    let proof_note = proof_note(&registry, &name).await?;
    let scope = Scope {
        facet: Facet::Namespace,
        value: name.to_string(),
        namespace: Some(NamespaceFacts { name, proof_note }),
    };
    show(
        &registry,
        layout.titled(path.namespace),
        &params,
        Some(scope),
    )
    .await
}

async fn proof_note(registry: &Registry, namespace: &Namespace) -> Answer<String> {
    if let Some(proof) = registry.catalog.namespace(namespace).await? {
        let status = proof.status;
        let date = proof.since.date();
        return Ok(format!("This namespace's proof is {status}, since {date}."));
    }
    Ok("Each server's page says who verified it.".into())
}

async fn show(
    registry: &Registry,
    mut layout: Layout,
    params: &ResultsParams,
    scope: Option<Scope>,
) -> Answer {
    let mut current = SearchLink {
        path: &layout.path,
        search: params.search.clone(),
    };
    let mut whole = current.clone();
    if let Some(scope) = &scope {
        current = current.without_facet(scope.facet);
        whole = current.with(scope.facet, &scope.value);
    }

    let mut found = registry
        .search
        .run(page_query(&whole.search, params.page))
        .await?;
    let pager = Pager::new(params.page, PAGE_SIZE, found.hit_count(), |page| {
        current.href(page)
    });
    if pager.page != params.page {
        found = registry
            .search
            .run(page_query(&whole.search, pager.page))
            .await?;
    }

    layout.query = whole.search.text.clone();
    layout.query_filters = whole.search.filters.clone();
    html(&ResultsPage {
        namespace: scope.and_then(|scope| scope.namespace),
        total: found.total,
        meaning_note: meaning_note(&whole.search.text, found.meaning),
        folded: found.folded,
        unfolded_href: unfolded_href(&current),
        correction: found
            .did_you_mean
            .as_deref()
            .map(|text| correction(&current, text)),
        active_filters: current.active_filters(),
        filter_groups: search_filters::groups(registry, &current, &whole, &found).await?,
        sorts: sort_tabs(&current),
        pager,
        rows: rows_of_hits(registry, found.hits).await?,
        layout,
    })
}

fn correction(current: &SearchLink, text: &str) -> Correction {
    let mut link = current.clone();
    link.search.text = text.to_owned();
    Correction {
        text: text.to_owned(),
        href: link.href(1),
    }
}

fn unfolded_href(current: &SearchLink) -> String {
    let mut link = current.clone();
    link.search.sort = Sort::Name;
    link.href(1)
}

fn meaning_note(text: &str, meaning: Meaning) -> Option<&'static str> {
    if text.trim().is_empty() {
        return None;
    }
    match meaning {
        Meaning::Off => Some("Search matches words only here, not their meaning."),
        Meaning::Loading => {
            Some("Search by meaning is still loading, so some servers are found only by words.")
        }
        Meaning::Ready => None,
    }
}

fn page_query(search: &SearchQuery, page: usize) -> SearchQuery {
    let mut query = search.clone();
    query.offset = offset_of(page, PAGE_SIZE);
    // To a reader, a server's name is the title that its row shows.
    if query.sort == Sort::Name {
        query.sort = Sort::Title;
    }
    query
}

fn sort_tabs(current: &SearchLink) -> Vec<Tab> {
    let mut link = current.clone();
    let mut tabs = Vec::new();
    for sort in SORTS {
        link.search.sort = sort;
        tabs.push(Tab {
            text: wording::sort(sort),
            href: link.href(1),
            is_current: sort == current.search.sort,
        });
    }
    tabs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_order_is_left_out_of_its_link() {
        let search = SearchQuery {
            filters: vec![(Facet::Kind, "remote".into())],
            sort: Sort::Name,
            ..SearchQuery::new("maps", PAGE_SIZE)
        };
        let path = "/search";
        let tabs = sort_tabs(&SearchLink { path, search });

        assert_eq!(tabs[0].href, "/search?q=maps&kind=remote");
        assert_eq!(tabs.iter().position(|tab| tab.is_current), Some(3));
    }
}
