//! What every page has: its frame, its escaping, its headers, and how it fails.

use std::fmt;

use actix_web::{HttpResponse, ResponseError, http::header};
use askama::{Template, filters::Escaper};
use mcpdex_model::text::{clip, reveal};
use mcpdex_search::Query;
use mcpdex_service::{Answer, Call, Problem};

use crate::browse::{Row, rows};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The escaper of every template: markup stays text, and what is invisible is spelt out.
#[derive(Clone, Copy)]
pub struct Revealing;

impl Escaper for Revealing {
    fn write_escaped_str<W: fmt::Write>(&self, dest: W, text: &str) -> fmt::Result {
        askama::filters::Html.write_escaped_str(dest, &reveal(text))
    }
}

pub struct Layout {
    /// The path prefix, which starts every link.
    pub root: String,
    pub base: String,
    pub path: String,
    pub title: String,
    pub description: String,
    pub query: String,
    pub is_reader: bool,
    pub is_private: bool,
    pub feed: String,
}

impl Layout {
    pub fn new(call: &Call, title: impl Into<String>) -> Self {
        let site = &call.registry.site;
        Self {
            root: site.prefix.clone(),
            base: site.base.clone(),
            path: call.request.path().to_owned(),
            title: title.into(),
            description: "A registry of MCP servers that checks what it lists.".into(),
            query: String::new(),
            is_reader: call.is_reader(),
            is_private: call.registry.settings.private,
            feed: "/feed.atom".into(),
        }
    }

    pub fn asset(&self, file: &str) -> String {
        format!("{}/assets/{file}?v={}", self.root, crate::assets::stamp())
    }
}

pub fn render(template: &impl Template, media_type: &str) -> Answer {
    let text = template
        .render()
        .map_err(|error| Problem::new(500, format!("The page could not be made: {error}")))?;
    let mut response = HttpResponse::Ok();
    // A collection's link is a secret, so it never goes to another site.
    response
        .insert_header((header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .insert_header((header::REFERRER_POLICY, "same-origin"));
    Ok(response
        .content_type(format!("{media_type}; charset=utf-8"))
        .body(text))
}

pub fn html(template: &impl Template) -> Answer {
    render(template, "text/html")
}

/// A link's target, if it is one that a page may have.
pub fn web_url(text: &str) -> Option<String> {
    url::Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .map(String::from)
}

pub fn with_query<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    format!(
        "{path}?{}",
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish()
    )
    .trim_end_matches('?')
    .to_owned()
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    layout: Layout,
    detail: String,
    rows: Vec<Row>,
}

pub async fn error(call: &Call, problem: Problem) -> Answer {
    let mut suggestions = Vec::new();
    if problem.status == 404 && call.is_reader() {
        let name = call.request.path().trim_start_matches("/servers/");
        let wanted = clip(name.rsplit('/').next().unwrap_or_default(), 100).into_owned();
        suggestions = rows(
            call,
            call.registry.search.run(Query::new(&wanted, 5)).await?.hits,
        )
        .await?;
    }
    let mut response = html(&ErrorPage {
        layout: Layout::new(call, &problem.title),
        detail: problem.to_string(),
        rows: suggestions,
    })?;
    let plain = problem.error_response();
    *response.status_mut() = plain.status();
    for (name, value) in plain
        .headers()
        .iter()
        .filter(|(name, _)| *name != header::CONTENT_TYPE)
    {
        response.headers_mut().insert(name.clone(), value.clone());
    }
    Ok(response)
}
