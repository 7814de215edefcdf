//! What search engines read: the sitemap and `robots.txt`.

use actix_web::{HttpResponse, web::Data};
use askama::Template;
use mcpdex_model::ServerName;
use mcpdex_service::{Answer, FromQuery, Params, Query, Registry};

use crate::{page::render, server_list::count_all};

const NAMES_PER_PART: usize = 10_000;
const MAX_PARTS: usize = 1_000_000;

#[derive(Template)]
#[template(path = "sitemap.xml")]
struct Sitemap<'a> {
    base: &'a str,
    names: Vec<ServerName>,
}

#[derive(Template)]
#[template(path = "sitemap_index.xml")]
struct SitemapIndex<'a> {
    base: &'a str,
    parts: usize,
}

pub struct SitemapParams {
    /// Counted from 1.
    part: Option<usize>,
}

impl FromQuery for SitemapParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let part = params.number("part", 1..=MAX_PARTS);
        Ok(Self { part })
    }
}

/// If the names need several parts and none is asked for, the answer is an index of the parts.
pub async fn sitemap(registry: Data<Registry>, Query(params): Query<SitemapParams>) -> Answer {
    let base = &registry.site.base;
    if params.part.is_none() {
        let parts = count_all(&registry).await?.total.div_ceil(NAMES_PER_PART);
        if parts > 1 {
            return render(&SitemapIndex { base, parts }, "application/xml");
        }
    }

    let offset = (params.part.unwrap_or(1) - 1) * NAMES_PER_PART;
    let names = registry.catalog.names(offset, NAMES_PER_PART).await?;
    render(&Sitemap { base, names }, "application/xml")
}

pub async fn robots(registry: Data<Registry>) -> Answer {
    let root = &registry.site.prefix;
    let base = &registry.site.base;
    let text = format!(
        "User-agent: *\n\
         Disallow: {root}/search\n\
         Disallow: {root}/sign-in\n\
         Disallow: {root}/verify?\n\
         Sitemap: {base}/sitemap.xml\n"
    );
    Ok(HttpResponse::Ok()
        .content_type("text/plain; charset=utf-8")
        .body(text))
}
