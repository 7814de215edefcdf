//! One change, with all its differences, page by page.

use actix_web::web::Data;
use askama::Template;
use mcpdex_model::{ServerName, change::Change, diff::Difference};
use mcpdex_service::{Answer, FromQuery, Params, Path, Problem, Query, Registry};
use serde::Deserialize;

use crate::{
    budget::PageBudget,
    differences::DifferenceList,
    events::Event,
    history::listed_kinds,
    links::Href,
    page::{Layout, html},
    paging::{Pager, offset_of, requested_page},
};

/// The log bounds the size of one change, so a page is bounded too.
const PAGE_SIZE: usize = 100;

#[derive(Template)]
#[template(path = "change.html")]
struct ChangePage {
    layout: Layout,
    /// Without its differences.
    event: Event,
    differences: DifferenceList,
    /// How many differences the log has kept, and how many were too large for it.
    kept: usize,
    not_kept: usize,
    pager: Pager,
}

#[derive(Deserialize)]
pub struct ChangePath {
    seq: String,
}

pub struct ChangeParams {
    page: usize,
}

impl FromQuery for ChangeParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            page: requested_page(params),
        })
    }
}

pub async fn show(
    registry: Data<Registry>,
    layout: Layout,
    Path(path): Path<ChangePath>,
    Query(params): Query<ChangeParams>,
) -> Answer {
    let Some(change) = find(&registry, &path.seq).await? else {
        return Err(Problem::new(
            404,
            "There is no such change, or its text is no longer kept",
        ));
    };
    let all = &change.detail.differences;
    let pager = Pager::new(params.page, PAGE_SIZE, all.len(), |page| {
        Href::to(&layout.path).page(page).into()
    });
    let on_page = &all[offset_of(pager.page, PAGE_SIZE)..all.len().min(pager.page * PAGE_SIZE)];

    let event = Event::new(&change, whole_list(&[]));
    html(&ChangePage {
        layout: layout.titled(format!("{}: {}", event.name, event.title)),
        event,
        differences: whole_list(on_page),
        kept: all.len(),
        not_kept: change.detail.omitted.unwrap_or(0),
        pager,
    })
}

fn whole_list(differences: &[Difference]) -> DifferenceList {
    DifferenceList::first(differences, differences.len(), &mut PageBudget::new())
}

/// Finds only a change that `/changes` or the history of a listed server shows too.
async fn find(registry: &Registry, seq: &str) -> Answer<Option<Change>> {
    let Ok(seq) = seq.parse() else {
        return Ok(None);
    };
    let Some(change) = registry.catalog.change(seq).await? else {
        return Ok(None);
    };

    let is_shown =
        listed_kinds().contains(&change.kind) || is_listed(registry, &change.name).await?;
    Ok(is_shown.then_some(change))
}

async fn is_listed(registry: &Registry, name: &str) -> Answer<bool> {
    let Ok(name) = name.parse::<ServerName>() else {
        return Ok(false);
    };
    Ok(!registry.catalog.latest_of(&[name]).await?.is_empty())
}
