//! Finding servers: the home page, results, categories and namespaces.

use actix_web::HttpResponse;
use askama::Template;
use mcpdex_model::{Status, Version, name, observation::AuthKind, text::count};
use mcpdex_search::{Facet, Hit, Query, Sort, category};
use mcpdex_service::{Answer, Call, Problem, SearchResult};

use crate::{
    page::{Layout, html, with_query},
    wording::{self, Chip, chip},
};

const PAGE_SIZE: usize = 20;
const MAX_PAGES: usize = 500;

/// One server in a list.
pub struct Row {
    pub hit: Hit,
    /// Set where it is not the latest that is meant.
    pub version: Option<Version>,
    pub chips: Vec<Chip>,
}

pub fn chips(listed: &SearchResult) -> Vec<Chip> {
    let mut chips = Vec::new();
    if listed.version.official.status == Status::Deprecated {
        chips.push(chip("Deprecated", "warn"));
    }
    chips.extend(listed.is_verified.then(|| chip("Verified", "accent")));
    if let Some(observed) = &listed.observed {
        chips.extend(
            (!listed.server.remotes.is_empty()).then(|| wording::outcome(observed.outcome)),
        );
        chips.extend(
            observed
                .auth
                .filter(|kind| *kind != AuthKind::None)
                .map(|kind| chip(wording::sign_in(kind), "plain")),
        );
        chips.extend(
            observed
                .safety_warning
                .then(|| chip("Safety warning", "warn")),
        );
        chips.extend(
            observed
                .tool_count
                .map(|tools| chip(count(tools, "tool"), "plain")),
        );
    }
    chips.extend((!listed.server.remotes.is_empty()).then(|| chip("remote", "plain")));
    let types: std::collections::BTreeSet<_> = listed
        .server
        .packages
        .iter()
        .map(|package| &package.registry_type)
        .collect();
    chips.extend(
        types
            .into_iter()
            .take(4)
            .map(|kind| chip(mcpdex_model::text::clip(kind, 20), "plain")),
    );
    chips
}

pub async fn rows(call: &Call, hits: Vec<Hit>) -> Answer<Vec<Row>> {
    Ok(call
        .registry
        .search_results(hits)
        .await?
        .into_iter()
        .map(|listed| Row {
            chips: chips(&listed),
            version: None,
            hit: listed.hit,
        })
        .collect())
}

/// A link with a count, such as a filter's value.
pub struct Choice {
    pub text: String,
    pub href: String,
    pub count: usize,
    pub is_on: bool,
}

async fn choices(call: &Call, facet: Facet, path: &str) -> Answer<(usize, Vec<Choice>)> {
    let mut all = call
        .registry
        .search
        .run(Query {
            sort: Sort::Newest,
            ..Query::new("", 0)
        })
        .await?;
    let choice = |(value, count): (String, usize)| Choice {
        text: wording::facet_value(facet, &value),
        href: format!("{path}/{value}"),
        count,
        is_on: false,
    };
    Ok((
        all.total,
        all.facets
            .remove(&facet)
            .unwrap_or_default()
            .into_iter()
            .map(choice)
            .collect(),
    ))
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    layout: Layout,
    total: usize,
    categories: Vec<Choice>,
    newest: Vec<Row>,
    changed: Vec<Row>,
}

pub async fn home(call: Call) -> Answer {
    let (total, categories) = choices(&call, Facet::Category, "/categories").await?;
    let top = async |sort, limit| {
        rows(
            &call,
            call.registry
                .search
                .run(Query {
                    sort,
                    ..Query::new("", limit)
                })
                .await?
                .hits,
        )
        .await
    };
    let (newest, mut changed) = (top(Sort::Newest, 6).await?, top(Sort::Changed, 12).await?);
    changed.retain(|row| !newest.iter().any(|new| new.hit.name == row.hit.name));
    changed.truncate(6);
    html(&Home {
        layout: Layout::new(&call, "Find an MCP server"),
        total,
        categories,
        newest,
        changed,
    })
}

#[derive(Template)]
#[template(path = "index.html")]
struct Index {
    layout: Layout,
    lead: &'static str,
    choices: Vec<Choice>,
}

pub async fn categories(call: Call) -> Answer {
    let lead = "A server's categories follow from the words of its description and tools, unless its publisher chose them.";
    html(&Index {
        layout: Layout::new(&call, "Categories"),
        lead,
        choices: choices(&call, Facet::Category, "/categories").await?.1,
    })
}

pub async fn namespaces(call: Call) -> Answer {
    let lead = "A namespace is a domain written backwards, or a GitHub account. These have the most servers.";
    html(&Index {
        layout: Layout::new(&call, "Namespaces"),
        lead,
        choices: choices(&call, Facet::Namespace, "/namespaces").await?.1,
    })
}

#[derive(Template)]
#[template(path = "results.html")]
struct Results {
    layout: Layout,
    note: Option<String>,
    total: usize,
    rows: Vec<Row>,
    /// The filters in force, each linking to the results without it.
    active: Vec<Choice>,
    facets: Vec<(&'static str, Vec<Choice>)>,
    sorts: Vec<Choice>,
    previous: Option<String>,
    next: Option<String>,
}

pub async fn search(call: Call) -> Answer {
    results(&call, None, None, None).await
}

pub async fn category(call: Call) -> Answer {
    let found = category::find(&call.segment("category"))
        .ok_or_else(|| Problem::new(404, "There is no such category"))?;
    results(
        &call,
        Some((Facet::Category, found.slug.into())),
        Some(found.title.into()),
        None,
    )
    .await
}

pub async fn namespace(call: Call) -> Answer {
    let namespace = call.segment("namespace");
    if let Ok(server) = namespace.parse::<name::ServerName>() {
        return Ok(HttpResponse::PermanentRedirect()
            .insert_header((
                "location",
                format!("{}/servers/{server}", call.registry.site.prefix),
            ))
            .finish());
    }
    let filter = (Facet::Namespace, namespace.to_lowercase());
    if call
        .registry
        .search
        .names(Query {
            filters: vec![filter.clone()],
            sort: Sort::Name,
            ..Query::new("", 1)
        })
        .await?
        .is_empty()
    {
        return Err(Problem::new(404, "No server is listed in that namespace"));
    }
    let stored = match namespace.parse() {
        Ok(namespace) => call.registry.catalog.namespace(&namespace).await?,
        Err(_) => None,
    };
    let note = match stored {
        Some(proof) => format!(
            "This namespace's proof is {}, since {}.",
            proof.status,
            proof.since.date()
        ),
        None => "Each server's page says who verified it.".into(),
    };
    results(&call, Some(filter), Some(namespace), Some(note)).await
}

async fn results(
    call: &Call,
    fixed: Option<(Facet, String)>,
    title: Option<String>,
    note: Option<String>,
) -> Answer {
    let mut params = call.params();
    let (asked, page) = (
        params.search(PAGE_SIZE),
        params.number("page", 1..=MAX_PAGES).unwrap_or(1),
    );
    params.finish()?;
    let link = |filters: &[(Facet, String)], sort: Sort, page: usize| {
        let (sort, page) = (
            if sort == Sort::Relevance {
                ""
            } else {
                sort.as_str()
            },
            if page > 1 {
                page.to_string()
            } else {
                String::new()
            },
        );
        let filters = filters
            .iter()
            .map(|(facet, value)| (facet.as_str(), value.as_str()));
        with_query(
            call.request.path(),
            [("q", asked.text.as_str())]
                .into_iter()
                .chain(filters)
                .chain([("sort", sort), ("page", &page)]),
        )
    };
    let toggle = |facet: Facet, value: String, count: usize| {
        let (text, filter) = (wording::facet_value(facet, &value), (facet, value));
        let mut filters: Vec<_> = asked
            .filters
            .iter()
            .filter(|other| **other != filter)
            .cloned()
            .collect();
        let is_on = filters.len() < asked.filters.len();
        filters.extend((!is_on).then_some(filter));
        Choice {
            text,
            href: link(&filters, asked.sort, 1),
            count,
            is_on,
        }
    };
    let filters = asked.filters.iter().cloned().chain(fixed.clone()).collect();
    let found = call
        .registry
        .search
        .run(Query {
            filters,
            offset: (page - 1) * PAGE_SIZE,
            ..asked.clone()
        })
        .await?;
    let group = |(facet, values): (Facet, Vec<(String, usize)>)| {
        (
            wording::facet(facet),
            values
                .into_iter()
                .take(10)
                .map(|(value, count)| toggle(facet, value, count))
                .collect(),
        )
    };
    let sort = |(sort, text): (Sort, &str)| Choice {
        text: text.into(),
        href: link(&asked.filters, sort, 1),
        count: 0,
        is_on: sort == asked.sort,
    };
    let title = title.unwrap_or_else(|| {
        if asked.text.trim().is_empty() {
            "All servers".into()
        } else {
            format!("Servers for “{}”", asked.text.trim())
        }
    });
    html(&Results {
        layout: Layout {
            query: asked.text.clone(),
            ..Layout::new(call, title)
        },
        note,
        total: found.total,
        rows: rows(call, found.hits).await?,
        active: asked
            .filters
            .iter()
            .map(|(facet, value)| toggle(*facet, value.clone(), 0))
            .collect(),
        facets: found
            .facets
            .into_iter()
            .filter(|(facet, _)| fixed.as_ref().is_none_or(|(fixed, _)| fixed != facet))
            .map(group)
            .collect(),
        sorts: [
            (Sort::Relevance, "Relevance"),
            (Sort::Newest, "Newest"),
            (Sort::Changed, "Recently changed"),
            (Sort::Name, "Name"),
        ]
        .map(sort)
        .into(),
        previous: (page > 1).then(|| link(&asked.filters, asked.sort, page - 1)),
        next: (page * PAGE_SIZE < found.total && page < MAX_PAGES)
            .then(|| link(&asked.filters, asked.sort, page + 1)),
    })
}
