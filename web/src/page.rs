//! What every page has: its layout, its escaping and its headers.

use std::{fmt, pin::Pin};

use actix_web::{FromRequest, HttpRequest, HttpResponse, dev::Payload, http::header};
use askama::{Template, filters::Escaper};
use mcpdex_catalog::Collection;
use mcpdex_model::{Digest, audit::Caller, text::reveal};
use mcpdex_search::Facet;
use mcpdex_service::{Answer, Audience, Cookie, Problem, Viewer, registry_of, sign_in_location};

use crate::assets;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; \
    frame-ancestors 'none'";

/// The escaper of every template. Markup stays text, and invisible characters are spelt out.
#[derive(Clone, Copy)]
pub struct Revealing;

impl Escaper for Revealing {
    fn write_escaped_str<W: fmt::Write>(&self, dest: W, text: &str) -> fmt::Result {
        askama::filters::Html.write_escaped_str(dest, &reveal(text))
    }
}

/// What `base.html` needs. A handler takes it as an argument, and gives it a title.
pub struct Layout {
    /// The site's path prefix, which starts every link.
    pub root: String,
    /// The site's public URL, with the prefix.
    pub base: String,
    /// The path of this page, without the prefix.
    pub path: String,
    pub title: String,
    pub description: String,
    /// The text in the search box.
    pub query: String,
    /// The filters that a search from this page keeps.
    pub query_filters: Vec<(Facet, String)>,
    /// False for someone who has not signed in to a private registry.
    pub is_reader: bool,
    pub is_private: bool,
    /// The name of whoever has signed in.
    pub viewer_name: Option<String>,
    pub caller: Option<Caller>,
    /// Known only to this browser and the registry, so that nobody else can make a link with it.
    pub link_key: Option<Digest>,
    /// Whether they can ask in some collection, and whether they decide in one.
    pub can_ask: bool,
    pub decides: bool,
    pub is_demo: bool,
    /// The sign-in page, with the way back to this one.
    pub sign_in_href: String,
    /// The path of the feed that goes with this page.
    pub feed: String,
}

impl Layout {
    pub fn of(request: &HttpRequest) -> Answer<Self> {
        let registry = registry_of(request)?;
        let secret = Cookie::Session.read(request, &registry.site);
        Ok(Self {
            root: registry.site.prefix.clone(),
            base: registry.site.base.clone(),
            path: request.path().to_owned(),
            title: String::new(),
            description: "A registry of MCP servers that checks what it lists.".into(),
            query: String::new(),
            query_filters: Vec::new(),
            is_reader: Audience::of(request).is_reader(),
            is_private: registry.settings.private,
            viewer_name: Viewer::of(request).0.map(|grant| grant.display_name()),
            caller: Viewer::of(request).0.as_ref().map(Caller::of),
            link_key: secret.map(|secret| Digest::of(format!("links {secret}").as_bytes())),
            can_ask: false,
            decides: false,
            is_demo: !registry.settings.demo_accounts.is_empty(),
            sign_in_href: sign_in_location(registry, request),
            feed: "/feed.atom".into(),
        })
    }

    pub async fn load(request: &HttpRequest) -> Answer<Self> {
        let mut layout = Self::of(request)?;
        // In an outage, a page that needs no database still works, and does without these links.
        if layout.caller.is_some()
            && let Ok(collections) = registry_of(request)?.catalog.collections().await
        {
            layout.offer_approvals(&collections);
        }
        Ok(layout)
    }

    fn offer_approvals(&mut self, collections: &[Collection]) {
        let Some(caller) = self.caller.as_ref().filter(|_| self.is_reader) else {
            return;
        };
        let decides_in = |collection: &Collection| caller.may_decide(&collection.spec);
        self.can_ask = caller.may_ask() && !collections.is_empty();
        self.decides = caller.is_admin() || collections.iter().any(decides_in);
    }

    pub fn titled(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    pub fn asset(&self, file: &str) -> String {
        format!("{}/assets/{file}?v={}", self.root, assets::stamp())
    }
}

impl FromRequest for Layout {
    type Error = Problem;
    type Future = Pin<Box<dyn Future<Output = Answer<Self>>>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move { Self::load(&request).await })
    }
}

pub fn html(template: &impl Template) -> Answer {
    render(template, "text/html")
}

pub fn render(template: &impl Template, media_type: &str) -> Answer {
    let text = template
        .render()
        .map_err(|error| Problem::new(500, format!("The page could not be made: {error}")))?;

    Ok(HttpResponse::Ok()
        .insert_header((header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        // A collection's URL can be a secret, so no other site is told where a visitor came from.
        .insert_header((header::REFERRER_POLICY, "same-origin"))
        .content_type(format!("{media_type}; charset=utf-8"))
        .body(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_invisible_characters_are_shown() {
        let mut escaped = String::new();
        Revealing
            .write_escaped_str(&mut escaped, "<b a=\"\u{202e}\">")
            .unwrap();
        assert_eq!(escaped, "&#60;b a=&#34;[U+202E]&#34;&#62;");
    }
}
