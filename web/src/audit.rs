//! Who asked, decided, applied or moderated what, when and why: as a page, and as CSV.

use actix_web::{
    HttpRequest, HttpResponse,
    http::header,
    web::{Bytes, Data},
};
use askama::Template;
use futures_util::{StreamExt, stream};
use mcpdex_catalog::{AuditFilter, AuditScope, Catalog};
use mcpdex_model::{
    audit::{AuditAction, AuditRecord, CSV_HEADER, Caller},
    collection::is_unlisted,
};
use mcpdex_service::{Answer, FromQuery, Params, Principal, Query, Registry, SignedIn};

use crate::{
    links::Href,
    page::{Layout, html},
};

const PAGE_LENGTH: usize = 50;
const CSV_BATCH: usize = 500;
/// Without it, Excel does not read the file as UTF-8.
const BYTE_ORDER_MARK: char = '\u{FEFF}';

#[derive(Template)]
#[template(path = "audit.html")]
struct Page {
    layout: Layout,
    form: FilterForm,
    collections: Vec<String>,
    rows: Vec<Row>,
    csv_href: String,
    /// Only on a later page.
    newest_href: Option<String>,
    next_href: Option<String>,
}

/// The filters as text, each of them empty if it is not set.
struct FilterForm {
    collection: String,
    action: String,
    actor: String,
    server: String,
    from: String,
    to: String,
}

struct Row {
    record: AuditRecord,
    server_href: Option<String>,
    request_href: Option<String>,
}

pub struct Position {
    before: Option<i64>,
}

impl FromQuery for Position {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let before = params.number("before", 1..=i64::MAX as usize);
        Ok(Self {
            before: before.map(|id| id as i64),
        })
    }
}

impl FilterForm {
    fn new(filter: &AuditFilter) -> Self {
        fn text(value: Option<impl ToString>) -> String {
            value.map(|value| value.to_string()).unwrap_or_default()
        }
        Self {
            collection: text(filter.collection.as_ref()),
            action: text(filter.action),
            actor: text(filter.actor.as_ref()),
            server: text(filter.server.as_ref()),
            from: text(filter.from),
            to: text(filter.to),
        }
    }

    fn href(&self, path: &str) -> Href {
        Href::to(path)
            .param("collection", &self.collection)
            .param("action", &self.action)
            .param("actor", &self.actor)
            .param("server", &self.server)
            .param("from", &self.from)
            .param("to", &self.to)
    }

    fn is_set(&self) -> bool {
        !String::from(self.href("")).is_empty()
    }
}

impl Row {
    fn new(record: AuditRecord, scope: &AuditScope) -> Self {
        // A moderated name may be a pattern, or may have no page any more.
        let has_page = |name: &&String| record.collection.is_some() && !is_unlisted(name);
        let listed_name = record.name.as_ref().filter(has_page);

        let collection = record.collection.as_ref();
        let existing = collection.filter(|slug| scope.collections.contains(slug));
        let request = existing.zip(record.request.as_ref());
        Self {
            server_href: listed_name.map(|name| format!("/servers/{name}")),
            request_href: request.map(|(slug, id)| format!("/c/{slug}/requests/{id}")),
            record,
        }
    }

    fn server(&self) -> Option<&String> {
        self.record.subject.as_ref().or(self.record.name.as_ref())
    }

    /// The registry makes up the version of a URL.
    fn version(&self) -> Option<&String> {
        let version = self.record.version.as_ref();
        version.filter(|_| self.record.subject.is_none())
    }
}

/// A script may fetch these too, with a token in place of a session.
async fn scope_of(registry: &Registry, request: &HttpRequest) -> Answer<AuditScope> {
    let grant = match SignedIn::of(request) {
        Ok(SignedIn(grant)) => grant,
        Err(_) if request.headers().contains_key(header::AUTHORIZATION) => {
            Principal::of(request).await?.0
        }
        Err(go_and_sign_in) => return Err(go_and_sign_in),
    };
    Ok(registry.catalog.audit_scope(&Caller::of(&grant)).await?)
}

pub async fn show(
    registry: Data<Registry>,
    request: HttpRequest,
    layout: Layout,
    Query(filter): Query<AuditFilter>,
    Query(Position { before }): Query<Position>,
) -> Answer {
    let scope = scope_of(&registry, &request).await?;
    let catalog = &registry.catalog;
    let found = catalog.audit(&scope, &filter, before, PAGE_LENGTH).await?;

    // An administrator can also ask for a collection that was removed.
    let mut collections = scope.collections.clone();
    collections.extend(filter.collection.clone());
    collections.sort();
    collections.dedup();

    let form = FilterForm::new(&filter);
    let page_before = |id: i64| form.href("/audit").param("before", &id.to_string()).into();
    let records = found.records.into_iter();
    html(&Page {
        layout: layout.titled("Audit"),
        collections: collections.into_iter().map(String::from).collect(),
        rows: records.map(|record| Row::new(record, &scope)).collect(),
        csv_href: form.href("/audit.csv").into(),
        newest_href: before.map(|_| form.href("/audit").into()),
        next_href: found.next_before.map(page_before),
        form,
    })
}

/// Every record that passes the filters. It is sent while it is read.
pub async fn csv(
    registry: Data<Registry>,
    request: HttpRequest,
    Query(filter): Query<AuditFilter>,
) -> Answer {
    let export = CsvExport {
        scope: scope_of(&registry, &request).await?,
        catalog: registry.catalog.clone(),
        filter,
        before: Some(i64::MAX),
    };
    let header = Bytes::from(format!("{BYTE_ORDER_MARK}{CSV_HEADER}"));
    let body = stream::iter([Ok(header)]).chain(stream::try_unfold(export, CsvExport::next_batch));

    Ok(HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header((
            header::CONTENT_DISPOSITION,
            "attachment; filename=\"audit.csv\"",
        ))
        .streaming(body))
}

struct CsvExport {
    catalog: Catalog,
    scope: AuditScope,
    filter: AuditFilter,
    /// `None` after the last batch.
    before: Option<i64>,
}

impl CsvExport {
    async fn next_batch(mut self) -> Answer<Option<(Bytes, Self)>> {
        if self.before.is_none() {
            return Ok(None);
        }
        let batch = self
            .catalog
            .audit(&self.scope, &self.filter, self.before, CSV_BATCH)
            .await?;
        if batch.records.is_empty() {
            return Ok(None);
        }

        self.before = batch.next_before;
        let lines: String = batch.records.iter().map(AuditRecord::csv_line).collect();
        Ok(Some((lines.into(), self)))
    }
}
