//! The servers that whoever has signed in may publish, with what was observed of each.

use actix_web::{HttpResponse, http::header, web::Data};
use askama::Template;
use mcpdex_catalog::{BriefObservation, StoredVersion};
use mcpdex_model::{
    ServerName, Status, Timestamp, Version, findings::Finding, grant::Grant, json, text::clip,
};
use mcpdex_service::{
    Answer, Form, FromQuery, OwnWebhook, Params, Path, Problem, Query, Registry, SignedIn,
    may_have_webhooks,
};

use crate::{
    budget::{PageBudget, escaped_len},
    chips::{Chip, Tone},
    links::Href,
    page::{Layout, html},
    paging::{Pager, offset_of, requested_page},
    server::ServerPath,
    wording,
};

const PATH: &str = "/account/servers";
const PAGE_SIZE: usize = 20;
const OBSERVATIONS_PER_SERVER: usize = 4;
const FINDINGS_PER_OBSERVATION: usize = 10;
const MAX_TEXT_CHARS: usize = 300;

#[derive(Template)]
#[template(path = "owned_servers.html")]
struct OwnedServersPage {
    layout: Layout,
    may_publish: bool,
    total: usize,
    servers: Vec<OwnedServer>,
    pager: Pager,
    may_have_webhooks: bool,
    webhooks: Vec<OwnWebhook>,
}

struct OwnedServer {
    name: ServerName,
    version: Version,
    status: Chip,
    status_message: Option<String>,
    is_deleted: bool,
    has_remotes: bool,
    is_crawl_queued: bool,
    checks: Vec<Check>,
    has_more_checks: bool,
}

/// One observation.
struct Check {
    subject: String,
    source: &'static str,
    status: Chip,
    tool_count: Option<Chip>,
    checked_at: Option<Timestamp>,
    detail: Option<String>,
    findings: Vec<Finding>,
    omitted_findings: usize,
    /// Its findings were not read.
    is_too_large: bool,
}

pub struct PageParams {
    page: usize,
}

impl FromQuery for PageParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let page = requested_page(params);
        Ok(Self { page })
    }
}

pub async fn show(
    registry: Data<Registry>,
    layout: Layout,
    SignedIn(grant): SignedIn,
    Query(params): Query<PageParams>,
) -> Answer {
    let catalog = &registry.catalog;
    let patterns = owned_patterns(&grant);
    let total = catalog.count_matching(&patterns).await?;
    let pager = Pager::new(params.page, PAGE_SIZE, total, page_href);
    let offset = offset_of(pager.page, PAGE_SIZE);

    let mut budget = PageBudget::new();
    let mut servers = Vec::new();
    for version in catalog
        .latest_matching(&patterns, offset, PAGE_SIZE)
        .await?
    {
        servers.push(OwnedServer::load(&registry, version, &mut budget).await?);
    }

    html(&OwnedServersPage {
        may_have_webhooks: layout.is_reader && may_have_webhooks(&grant),
        webhooks: registry.own_webhooks(&grant).await?,
        layout: layout.titled("Your servers"),
        may_publish: !patterns.is_empty(),
        total,
        servers,
        pager,
    })
}

pub async fn crawl(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    Path(path): Path<ServerPath>,
    Form(form): Form<PageParams>,
) -> Answer {
    // This comes first, so that a visitor of a private registry does not learn which names exist.
    if !grant.may_publish(&path.name()?) {
        let detail = "Only somebody who may publish a server can ask for its crawl";
        return Err(Problem::new(403, detail));
    }
    let name = path.latest_version(&registry).await?.name;
    registry.count_crawl(&name)?;

    if registry.catalog.ask_for_crawl(&name).await? == 0 {
        return Err(Problem::new(
            409,
            "This server has no endpoint that can be crawled. Either its entry opts out, \
             or its URL has a variable with no default. \
             Report its tools with `mcpdex-publisher probe --send`",
        ));
    }

    let location = format!("{}{}#{name}", registry.site.prefix, page_href(form.page));
    Ok(HttpResponse::SeeOther()
        .insert_header((header::LOCATION, location))
        .finish())
}

fn page_href(page: usize) -> String {
    Href::to(PATH).page(page).into()
}

fn owned_patterns(grant: &Grant) -> Vec<String> {
    if grant.admin {
        vec!["*".to_owned()]
    } else {
        grant.publish.clone()
    }
}

impl OwnedServer {
    async fn load(
        registry: &Registry,
        version: StoredVersion,
        budget: &mut PageBudget,
    ) -> Answer<Self> {
        let catalog = &registry.catalog;
        let observations = catalog.brief_observations(&version, OBSERVATIONS_PER_SERVER + 1);
        let observations = observations.await?;
        let has_more_checks = observations.len() > OBSERVATIONS_PER_SERVER;
        let shown = observations.into_iter().take(OBSERVATIONS_PER_SERVER);
        let checks = shown.map(|brief| Check::new(brief, budget)).collect();

        Ok(Self {
            status: status(&version),
            status_message: version.official.status_message.as_deref().map(shortened),
            is_deleted: version.is_deleted(),
            has_remotes: !version.server().remotes.is_empty(),
            is_crawl_queued: catalog.is_crawl_asked_for(&version).await?,
            checks,
            has_more_checks,
            name: version.name,
            version: version.version,
        })
    }
}

fn status(version: &StoredVersion) -> Chip {
    match version.official.status {
        Status::Active => Chip::plain("Active"),
        Status::Deprecated => Chip::warning("Deprecated"),
        Status::Deleted if version.taken_down => Chip::new("Taken down", Tone::Bad),
        Status::Deleted => Chip::plain("Deleted"),
    }
}

impl Check {
    fn new(brief: BriefObservation, budget: &mut PageBudget) -> Self {
        let summary = brief.summary;
        let subject = summary.subject.as_deref();
        let mut check = Self {
            subject: shortened(subject.unwrap_or("The server as a whole")),
            source: wording::source(summary.source),
            status: Chip::status(&summary),
            tool_count: summary.tool_count.map(Chip::tool_count),
            checked_at: None,
            detail: None,
            findings: Vec::new(),
            omitted_findings: 0,
            is_too_large: brief.report.is_none(),
        };

        if let Some(report) = brief.report {
            let total = report.findings.len();
            check.checked_at = report.checked_at;
            check.detail = report.detail.as_deref().map(shortened);
            check.findings = gravest_that_fit(report.findings, budget);
            check.omitted_findings = total - check.findings.len();
        }
        check
    }
}

/// Those about safety come first, so that many small faults cannot hide one.
fn gravest_that_fit(mut findings: Vec<Finding>, budget: &mut PageBudget) -> Vec<Finding> {
    findings.sort_by_key(|finding| !finding.rule().is_some_and(|rule| rule.is_safety()));
    findings.truncate(FINDINGS_PER_OBSERVATION);
    findings.retain(|finding| budget.try_spend(escaped_len(&json::to_string(finding))));
    findings
}

fn shortened(text: &str) -> String {
    clip(text, MAX_TEXT_CHARS).into_owned()
}
