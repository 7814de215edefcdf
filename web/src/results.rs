//! Search results. The page of a category or a namespace is a search with one fixed filter.

use actix_web::{HttpResponse, http::header, web::Data};
use askama::Template;
use mcpdex_model::{Namespace, ServerName};
use mcpdex_search::{Facet, Query as SearchQuery, Results, Sort, category};
use mcpdex_service::{Answer, FromQuery, Params, Path, Problem, Query, Registry};
use serde::Deserialize;

use crate::{
    links::{Href, Tab},
    page::{Layout, html},
    server_list::{ServerRow, rows_of_hits},
    wording,
};

const PAGE_SIZE: usize = 20;
const MAX_PAGES: usize = 500;
const MAX_VALUES_PER_FACET: usize = 10;

#[derive(Template)]
#[template(path = "results.html")]
struct ResultsPage {
    layout: Layout,
    note: Option<String>,
    total: usize,
    rows: Vec<ServerRow>,
    active_filters: Vec<FilterLink>,
    filter_groups: Vec<FilterGroup>,
    sorts: Vec<Tab>,
    previous: Option<String>,
    next: Option<String>,
}

/// The most common values of one facet.
struct FilterGroup {
    title: &'static str,
    choices: Vec<FilterChoice>,
}

struct FilterChoice {
    link: FilterLink,
    /// How many of the results have this value.
    count: usize,
}

/// A link that turns a filter on, or off if it is active.
struct FilterLink {
    text: String,
    href: String,
    is_active: bool,
}

pub struct ResultsParams {
    search: SearchQuery,
    /// Counted from 1.
    page: usize,
}

impl FromQuery for ResultsParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            search: params.search(PAGE_SIZE),
            page: params.number("page", 1..=MAX_PAGES).unwrap_or(1),
        })
    }
}

#[derive(Deserialize)]
pub struct CategoryPath {
    category: String,
}

#[derive(Deserialize)]
pub struct NamespacePath {
    namespace: String,
}

/// The part of the catalogue that a page is limited to.
struct Scope {
    facet: Facet,
    value: String,
    /// Shown below the title.
    note: Option<String>,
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
        note: None,
    };
    let layout = layout.titled(category.title);
    show(&registry, layout, &params, Some(scope)).await
}

/// An unknown namespace is reported before bad parameters are.
pub async fn namespace(
    registry: Data<Registry>,
    layout: Layout,
    Path(NamespacePath { namespace }): Path<NamespacePath>,
    params: Answer<Query<ResultsParams>>,
) -> Answer {
    // A server's name with its slash encoded, as the API has it, is one segment too.
    if let Ok(server) = namespace.parse::<ServerName>() {
        let location = format!("{}/servers/{server}", layout.root);
        return Ok(HttpResponse::PermanentRedirect()
            .insert_header((header::LOCATION, location))
            .finish());
    }
    if !has_servers(&registry, &namespace).await? {
        return Err(Problem::new(404, "No server is listed in that namespace"));
    }
    let Query(params) = params?;

    let scope = Scope {
        facet: Facet::Namespace,
        value: namespace.to_lowercase(),
        note: Some(proof_note(&registry, &namespace).await?),
    };
    show(&registry, layout.titled(namespace), &params, Some(scope)).await
}

async fn has_servers(registry: &Registry, namespace: &str) -> Answer<bool> {
    let query = SearchQuery {
        filters: vec![(Facet::Namespace, namespace.to_lowercase())],
        sort: Sort::Name,
        ..SearchQuery::new("", 1)
    };
    Ok(!registry.search.names(query).await?.is_empty())
}

async fn proof_note(registry: &Registry, namespace: &str) -> Answer<String> {
    if let Ok(namespace) = namespace.parse::<Namespace>()
        && let Some(proof) = registry.catalog.namespace(&namespace).await?
    {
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
    let mut query = params.search.clone();
    query.offset = (params.page - 1) * PAGE_SIZE;
    if let Some(scope) = &scope {
        query.filters.push((scope.facet, scope.value.clone()));
    }

    let mut found = registry.search.run(query).await?;
    if let Some(scope) = &scope {
        // The fixed filter is not offered as a choice.
        found.facets.remove(&scope.facet);
    }

    layout.query = params.search.text.clone();
    let links = ResultLinks {
        path: &layout.path,
        current: params,
    };
    html(&ResultsPage {
        note: scope.and_then(|scope| scope.note),
        total: found.total,
        active_filters: links.active_filters(),
        filter_groups: links.filter_groups(&found),
        sorts: links.sorts(),
        previous: links.previous(),
        next: links.next(found.total),
        rows: rows_of_hits(registry, found.hits).await?,
        layout,
    })
}

/// Makes the links of a page of results. Each one changes one thing about the current search.
struct ResultLinks<'a> {
    path: &'a str,
    current: &'a ResultsParams,
}

impl ResultLinks<'_> {
    fn href(&self, search: &SearchQuery, page: usize) -> String {
        let mut href = Href::to(self.path).param("q", &search.text);
        for (facet, value) in &search.filters {
            href = href.param(facet.as_str(), value);
        }
        if search.sort != Sort::Relevance {
            href = href.param("sort", search.sort.as_str());
        }
        href.page(page).into()
    }

    fn previous(&self) -> Option<String> {
        let ResultsParams { search, page } = self.current;
        (*page > 1).then(|| self.href(search, page - 1))
    }

    fn next(&self, total: usize) -> Option<String> {
        let ResultsParams { search, page } = self.current;
        let has_next = page * PAGE_SIZE < total && *page < MAX_PAGES;
        has_next.then(|| self.href(search, page + 1))
    }

    fn sorts(&self) -> Vec<Tab> {
        let mut search = self.current.search.clone();
        let mut tabs = Vec::new();
        for &sort in Sort::ALL {
            search.sort = sort;
            tabs.push(Tab {
                text: wording::sort(sort),
                href: self.href(&search, 1),
                is_current: sort == self.current.search.sort,
            });
        }
        tabs
    }

    fn toggle(&self, facet: Facet, value: &str) -> FilterLink {
        let filter = (facet, value.to_owned());
        let mut search = self.current.search.clone();

        let is_active = search.filters.contains(&filter);
        if is_active {
            search.filters.retain(|other| *other != filter);
        } else {
            search.filters.push(filter);
        }
        FilterLink {
            text: wording::facet_value(facet, value),
            href: self.href(&search, 1),
            is_active,
        }
    }

    fn active_filters(&self) -> Vec<FilterLink> {
        let filters = self.current.search.filters.iter();
        filters
            .map(|(facet, value)| self.toggle(*facet, value))
            .collect()
    }

    fn filter_groups(&self, found: &Results) -> Vec<FilterGroup> {
        let mut groups = Vec::new();
        for (&facet, values) in &found.facets {
            let mut choices = Vec::new();
            for (value, count) in values.iter().take(MAX_VALUES_PER_FACET) {
                choices.push(FilterChoice {
                    link: self.toggle(facet, value),
                    count: *count,
                });
            }
            groups.push(FilterGroup {
                title: wording::facet(facet),
                choices,
            });
        }
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remote_maps(page: usize) -> ResultsParams {
        let search = SearchQuery {
            filters: vec![(Facet::Kind, "remote".into())],
            sort: Sort::Name,
            ..SearchQuery::new("maps", PAGE_SIZE)
        };
        ResultsParams { search, page }
    }

    fn links(current: &ResultsParams) -> ResultLinks<'_> {
        let path = "/search";
        ResultLinks { path, current }
    }

    #[test]
    fn paging_keeps_the_search() {
        let second = remote_maps(2);
        let first_href = "/search?q=maps&kind=remote&sort=name";

        assert_eq!(links(&second).previous().unwrap(), first_href);
        assert_eq!(
            links(&second).next(2 * PAGE_SIZE + 1).unwrap(),
            format!("{first_href}&page=3")
        );
    }

    #[test]
    fn paging_stops_at_both_ends() {
        assert_eq!(links(&remote_maps(1)).previous(), None);
        assert_eq!(links(&remote_maps(2)).next(2 * PAGE_SIZE), None);
        assert_eq!(links(&remote_maps(MAX_PAGES)).next(usize::MAX), None);
    }

    #[test]
    fn a_filter_is_toggled_and_goes_back_to_the_first_page() {
        let current = remote_maps(2);

        let active = links(&current).toggle(Facet::Kind, "remote");
        assert!(active.is_active);
        assert_eq!(active.href, "/search?q=maps&sort=name");

        let other = links(&current).toggle(Facet::Kind, "local");
        assert!(!other.is_active);
        assert_eq!(
            other.href,
            "/search?q=maps&kind=remote&kind=local&sort=name"
        );
    }

    #[test]
    fn the_default_order_is_left_out_of_its_link() {
        let tabs = links(&remote_maps(2)).sorts();
        assert_eq!(tabs[0].href, "/search?q=maps&kind=remote");
        assert_eq!(tabs.iter().position(|tab| tab.is_current), Some(3));
    }
}
