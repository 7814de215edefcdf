//! A collection's page: what it serves, and for those who may know, what is held and why.

use askama::Template;
use mcpdex_catalog::{ListFilter, Member, MemberFilter, MemberState};
use mcpdex_model::{Slug, VersionSelector, collection::CollectionSpec, text::clip};
use mcpdex_search::{Hit, Query, Sort};
use mcpdex_service::{Answer, Call, SearchResult};

use crate::{
    browse::{Row, chips},
    history::Diff,
    page::{Layout, html, with_query},
    wording::chip,
};

const PAGE_SIZE: usize = 50;

struct Withheld {
    member: Member,
    /// What approving would accept, or after a revert what caused the hold.
    diffs: Vec<Diff>,
    has_reverted: bool,
    command: Option<String>,
}

#[derive(Template)]
#[template(path = "collection.html")]
struct CollectionPage {
    layout: Layout,
    spec: CollectionSpec,
    /// Of the collection as a registry.
    url: String,
    query: String,
    total: usize,
    rows: Vec<Row>,
    withheld: Vec<Withheld>,
    next: Option<String>,
}

pub async fn show(call: Call) -> Answer {
    let (registry, collection, mut params) =
        (&call.registry, call.collection().await?, call.params());
    let (query, page) = (
        params.search_text().unwrap_or_default(),
        params.number("page", 1..=100_000).unwrap_or(1),
    );
    params.finish()?;
    let (spec, offset) = (&collection.spec, (page - 1) * PAGE_SIZE);
    let within = Some(registry.catalog.served_names(&spec.slug).await?);
    let sort = if query.is_empty() {
        Sort::Name
    } else {
        Sort::Relevance
    };
    let found = registry
        .search
        .run(Query {
            within,
            sort,
            offset,
            ..Query::new(&query, PAGE_SIZE)
        })
        .await?;
    let names = Some(found.hits.iter().map(|hit| hit.name.clone()).collect());
    let filter = ListFilter {
        collection: Some(spec.slug.clone()),
        version: Some(VersionSelector::Latest),
        names,
        ..ListFilter::default()
    };
    let mut versions = registry.catalog.list(&filter, None, PAGE_SIZE).await?;
    versions.sort_by_key(|version| found.hits.iter().position(|hit| hit.name == version.name));
    let row = |version: mcpdex_catalog::StoredVersion| {
        // The index knows the latest version, which need not be the one that is served.
        let (server, observed) = (version.server(), version.observed());
        let hit = Hit {
            name: version.name.clone(),
            version: version.version.clone(),
            title: clip(server.display_title(), 200).into(),
            description: clip(&server.description, 500).into(),
            matched_tools: Vec::new(),
            categories: Vec::new(),
        };
        let is_unwatched = spec.hold_on_change
            && observed
                .as_ref()
                .is_none_or(|observed| observed.fingerprint.is_none());
        let listed = SearchResult {
            hit,
            is_verified: version.trust().is_ok_and(|trust| trust.is_verified()),
            server,
            observed,
            version,
        };
        let mut chips = [
            vec![chip(clip(&listed.hit.version, 40), "plain")],
            chips(&listed),
        ]
        .concat();
        chips.extend(is_unwatched.then(|| chip("Not watched", "warn")));
        chips.extend(
            listed
                .server
                .packages
                .iter()
                .any(|package| package.is_mutable())
                .then(|| chip("Mutable package", "warn")),
        );
        Row {
            chips,
            version: Some(listed.hit.version.clone()),
            hit: listed.hit,
        }
    };
    let members = if call.is_reader() && query.is_empty() {
        registry
            .catalog
            .members(spec, MemberFilter::Withheld, offset, PAGE_SIZE)
            .await?
    } else {
        Vec::new()
    };
    let has_more = page * PAGE_SIZE < found.total || members.len() == PAGE_SIZE;
    html(&CollectionPage {
        layout: Layout::new(&call, &spec.title),
        url: format!("{}/c/{}", registry.site.base, collection.key()),
        total: found.total,
        rows: versions.into_iter().map(row).collect(),
        withheld: members
            .into_iter()
            .map(|member| Withheld::new(&spec.slug, member))
            .collect(),
        next: has_more.then(|| {
            with_query(
                call.request.path(),
                [("q", query.as_str()), ("page", &(page + 1).to_string())],
            )
        }),
        spec: spec.clone(),
        query,
    })
}

impl Withheld {
    fn new(slug: &Slug, member: Member) -> Self {
        let shown = member
            .pending
            .as_ref()
            .or(member.hold.as_ref())
            .filter(|_| member.state == MemberState::Held);
        let diffs: Vec<_> = shown
            .iter()
            .flat_map(|hold| &hold.differences)
            .map(Diff::new)
            .collect();
        let command = shown.map(|_| {
            mcpdex_install::shell([
                "mcpdex",
                "collection",
                "approve",
                slug,
                &member.name,
                "--digest",
                &member.digest,
            ])
        });
        Self {
            has_reverted: member.pending.is_none() && !diffs.is_empty(),
            diffs,
            command,
            member,
        }
    }
}

#[derive(Template)]
#[template(path = "index.html")]
struct Collections {
    layout: Layout,
    lead: &'static str,
    choices: Vec<crate::browse::Choice>,
}

pub async fn list(call: Call) -> Answer {
    let mut choices = Vec::new();
    for collection in call.registry.catalog.collections().await? {
        let (spec, count) = (
            &collection.spec,
            call.registry
                .catalog
                .served_names(&collection.spec.slug)
                .await?
                .len(),
        );
        choices.push(crate::browse::Choice {
            text: spec.title.clone(),
            href: format!("/c/{}", spec.slug),
            count,
            is_on: false,
        });
    }
    let lead = "A collection is a curated list that works as a registry of its own. The operator makes one with the command mcpdex collection apply.";
    html(&Collections {
        layout: Layout::new(&call, "Collections"),
        lead,
        choices,
    })
}
