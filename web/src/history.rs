//! The history of one server, and the recent changes of a namespace or of the whole registry.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::HistoryPage;
use mcpdex_model::{Namespace, ServerName, change::ChangeKind, diff::sort_gravest_first};
use mcpdex_service::{Answer, FromQuery, Params, Path, Query, Registry};

use crate::{
    budget::PageBudget,
    differences::DifferenceList,
    events::{self, Event, NOTABLE_KINDS},
    namespace::{self, NamespacePath},
    page::{Layout, html},
    server::ServerPath,
};

const PAGE_SIZE: usize = 25;
const DIFFERENCES_PER_CHANGE: usize = 100;

const RECENT_CHANGES: usize = 50;
const DIFFERENCES_PER_RECENT_CHANGE: usize = 3;

#[derive(Template)]
#[template(path = "history.html")]
struct ChangesPage {
    layout: Layout,
    /// The page of the whole registry has neither of these.
    server: Option<ServerName>,
    namespace: Option<Namespace>,
    events: Vec<Event>,
    /// The `before` of the next page, if there is one.
    next_before: Option<i64>,
}

pub struct HistoryParams {
    /// Only changes with a lower number are shown.
    pub before: Option<i64>,
}

impl FromQuery for HistoryParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let before = params.number("before", 1..=i64::MAX as usize);
        Ok(Self {
            before: before.map(|seq| seq as i64),
        })
    }
}

pub async fn of_server(
    registry: Data<Registry>,
    mut layout: Layout,
    Query(params): Query<HistoryParams>,
    Path(path): Path<ServerPath>,
) -> Answer {
    let name = path.latest_version(&registry).await?.name;
    let mut history = registry
        .catalog
        .history_page(&name, params.before, PAGE_SIZE)
        .await?;
    for change in &mut history.changes {
        sort_gravest_first(&mut change.detail.differences);
    }
    let page = EventPage::new(&history, &mut PageBudget::new());

    layout.feed = format!("/servers/{name}/feed.atom");
    html(&ChangesPage {
        layout: layout.titled(format!("History of {name}")),
        server: Some(name),
        namespace: None,
        events: page.events,
        next_before: page.next_before,
    })
}

/// A first observation puts a server among the recently changed, but is not worth a feed's entry.
pub fn listed_kinds() -> Vec<ChangeKind> {
    [NOTABLE_KINDS, &[ChangeKind::Observed]].concat()
}

pub async fn of_registry(
    registry: Data<Registry>,
    layout: Layout,
    Query(params): Query<HistoryParams>,
) -> Answer {
    let page = registry
        .catalog
        .changes_overview(&listed_kinds(), params.before, RECENT_CHANGES)
        .await?;
    let mut budget = PageBudget::new();

    html(&ChangesPage {
        layout: layout.titled("Recent changes"),
        server: None,
        namespace: None,
        events: events::summaries(&page.changes, DIFFERENCES_PER_RECENT_CHANGE, &mut budget),
        next_before: page.next_before,
    })
}

pub async fn of_namespace(
    registry: Data<Registry>,
    mut layout: Layout,
    Query(params): Query<HistoryParams>,
    Path(path): Path<NamespacePath>,
) -> Answer {
    let name = path.listed(&registry).await?;
    let page = namespace::changes(&registry, &name, params.before, RECENT_CHANGES).await?;
    let mut budget = PageBudget::new();

    layout.feed = format!("/namespaces/{name}/feed.atom");
    html(&ChangesPage {
        layout: layout.titled(format!("Changes in {name}")),
        server: None,
        namespace: Some(name),
        events: events::summaries(&page.changes, DIFFERENCES_PER_RECENT_CHANGE, &mut budget),
        next_before: page.next_before,
    })
}

struct EventPage {
    events: Vec<Event>,
    next_before: Option<i64>,
}

impl EventPage {
    /// The page ends early, after the change that uses up the budget. The log bounds the size of
    /// one change, so the page cannot go far over.
    fn new(history: &HistoryPage, budget: &mut PageBudget) -> Self {
        let mut events = Vec::new();
        for change in &history.changes {
            let all = &change.detail.differences;
            let shown = DifferenceList::first(all, DIFFERENCES_PER_CHANGE, budget);
            events.push(Event::new(change, shown).within(budget));
            if budget.is_spent() {
                break;
            }
        }

        let ended_early = events.len() < history.changes.len();
        let next_before = match events.last() {
            Some(last) if ended_early => Some(last.seq),
            _ => history.next_before,
        };
        Self {
            events,
            next_before,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Changes 10 down to 6. Each takes a little over 1,000 bytes of a page.
    fn history(next_before: Option<i64>) -> HistoryPage {
        let change = |seq| {
            json!({
                "seq": seq,
                "at": "2026-01-01T00:00:00Z",
                "kind": "changed",
                "name": "com.example/notes",
                "differences": [{"kind": "instructions", "after": "x".repeat(1000)}],
            })
        };
        let changes = serde_json::from_value((6..=10).rev().map(change).collect()).unwrap();
        HistoryPage {
            changes,
            next_before,
        }
    }

    #[test]
    fn a_page_ends_when_its_budget_is_spent_and_links_to_the_rest() {
        for (next_before, bytes, expected_events, expected_before) in [
            (None, 9000, 5, None),
            (Some(6), 9000, 5, Some(6)),
            (None, 5000, 5, None),
            (None, 2500, 3, Some(8)),
            (Some(6), 1, 1, Some(10)),
        ] {
            let page = EventPage::new(&history(next_before), &mut PageBudget::with_bytes(bytes));
            assert_eq!(page.events.len(), expected_events, "{bytes}");
            assert_eq!(page.next_before, expected_before, "{bytes}");
        }
    }
}
