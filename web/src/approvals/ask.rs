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

    /// The address of a server's page on this site stands for its name.
    fn with_name_for_page(mut self, site: &str) -> Self {
        if let Some(rest) = self.server.strip_prefix(&format!("{site}/servers/")) {
            let path = rest.split(['?', '#']).next().unwrap_or_default();
            let name: Vec<&str> = path.split('/').take(2).collect();
            self.server = name.join("/");
        }
        self
    }

    fn wanted(&self) -> Answer<Wanted> {
        if self.server.starts_with('@') || self.server.contains(char::is_whitespace) {
            let why = "give the server alone, without a command. Write a package as \
                       `npm:@scope/server@1.2.3` or `pypi:server@1.2.3`, and put what follows it \
                       under the arguments";
            return Err(Problem::new(422, why));
        }
        if !self.server.contains(['/', ':']) {
            let why = "give the server's whole name, its URL or its package, as in the examples";
            return Err(Problem::new(422, why));
        }
        let lines = self.args.lines().map(str::trim);
        let args: Vec<String> = lines
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect();
        if let Some(flag) = args.iter().find_map(|line| flag_before_a_space(line)) {
            let why = format!("each line is one argument, so put `{flag}` on a line of its own");
            return Err(Problem::new(422, why));
        }
        Wanted::from_typed(&self.server, &args).map_err(|why| Problem::new(422, why))
    }
}

/// `--root` of `--root /srv`. In `--title=My notes`, the space is part of the value.
fn flag_before_a_space(argument: &str) -> Option<&str> {
    let (first_word, _rest) = argument.split_once(char::is_whitespace)?;
    (first_word.starts_with('-') && !first_word.contains('=')).then_some(first_word)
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
    let typed = typed.with_name_for_page(&layout.base);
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
