//! The form that asks a collection for a server, by its name, its URL or its package.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::{CatalogError, Collection};
use mcpdex_model::{
    audit::{Caller, MAX_REASON_CHARS},
    request::{Request, Wanted},
};
use mcpdex_service::{
    Answer, Form, FromQuery, Params, Problem, Query, Registry, RequestedCollection, SignedIn,
};

use super::{
    CollectionLink,
    form::{Refusal, TypedReason, form_page, go_to},
};
use crate::page::Layout;

#[derive(Template)]
#[template(path = "approvals/ask.html")]
struct AskPage {
    layout: Layout,
    collection: CollectionLink,
    typed: AskFields,
    refusal: Option<Refusal>,
}

pub struct AskFields {
    server: String,
    /// A package's arguments, one on each line.
    args: String,
    reason: TypedReason,
}

impl FromQuery for AskFields {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let text = |name| params.text(name).unwrap_or_default().trim().to_owned();
        Ok(Self {
            server: text("server"),
            args: text("args").replace("\r\n", "\n"),
            reason: TypedReason::from_query(params)?,
        })
    }
}

impl AskFields {
    /// Neither a URL nor a package, which both have a colon.
    fn has_name(&self) -> bool {
        !self.server.is_empty() && !self.server.contains(':')
    }

    fn wanted(&self) -> Answer<Wanted> {
        if !self.server.contains(['/', ':']) {
            let why = "give the server's whole name, its URL or its package, as in the examples";
            return Err(Problem::new(422, why));
        }
        let lines = self.args.lines().map(str::trim);
        let args: Vec<String> = lines
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect();
        Wanted::from_typed(&self.server, &args).map_err(|why| Problem::new(422, why))
    }
}

pub async fn show(
    _: SignedIn,
    RequestedCollection(collection): RequestedCollection,
    layout: Layout,
    Query(typed): Query<AskFields>,
) -> Answer {
    page(layout, &collection, typed, None)
}

pub async fn submit(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    RequestedCollection(collection): RequestedCollection,
    layout: Layout,
    Form(typed): Form<AskFields>,
) -> Answer {
    match ask(&registry, &collection, &Caller::of(&grant), &typed).await {
        Ok(request) => {
            let link = CollectionLink::new(&collection);
            Ok(go_to(&layout, &link.request_page(&request.id)))
        }
        Err(problem) => page(layout, &collection, typed, Some(Refusal::of(problem)?)),
    }
}

async fn ask(
    registry: &Registry,
    collection: &Collection,
    caller: &Caller,
    typed: &AskFields,
) -> Answer<Request> {
    let wanted = typed.wanted()?;
    let reason = typed.reason.checked()?;

    let slug = &collection.spec.slug;
    match registry.catalog.ask(slug, &wanted, caller, &reason).await {
        Err(CatalogError::NotFound) => Err(Problem::new(
            404,
            "this registry lists no server of that name. Check its spelling, or give the \
             server's URL, starting with `https://`",
        )),
        asked => Ok(asked?),
    }
}

fn page(
    layout: Layout,
    collection: &Collection,
    typed: AskFields,
    refusal: Option<Refusal>,
) -> Answer {
    let page = AskPage {
        collection: CollectionLink::new(collection),
        layout: layout.titled("Request a server"),
        typed,
        refusal,
    };
    form_page(&page, page.refusal.as_ref())
}
