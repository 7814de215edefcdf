//! The middleware that every request passes.
//!
//! In order, it takes the site's prefix off the path, applies the rate limit, answers what needs no
//! route, refuses forms from other sites, and finds out who has signed in and whether the caller is
//! a reader. It looks in the cache, which keeps readers' answers apart from visitors', and has none
//! for a browser that has signed in. After a miss it restores a path that a proxy has changed,
//! checks that a visitor may reach the route, and runs it. Then it adds the common headers and
//! counts the request.
//!
//! Most reads end in the cache, so the steps before it are kept cheap: for a `GET`, none of them
//! restores the path or looks for the route.

use std::{sync::Arc, time::Instant};

use actix_web::{
    Error, HttpMessage, HttpRequest, HttpResponse, ResponseError,
    body::{BoxBody, MessageBody},
    dev::{ServiceRequest, ServiceResponse},
    http::{
        Method, StatusCode, Uri,
        header::{self, HeaderMap, HeaderName, HeaderValue},
    },
    middleware::Next,
    web::Bytes,
};
use mcpdex_catalog::{NameSlot, SessionInfo};

use crate::{
    Answer, Audience, Cookie, Problem, Registry,
    body_copy::with_copy,
    cache::{PreparedAnswer, Stamp},
    connection,
    cross_site::refuse_other_sites,
    extract::{bearer_token, sign_in_location},
    gzip, header_text,
    limits::RequestKind,
    path_segment,
    proxied_path::has_final_slash,
    registry_of,
    route::{Access, Caching},
};

/// What the log and the metrics have as the route of a request that reached none.
const NO_ROUTE: &str = "(none)";

enum Admission {
    Admitted,
    /// The gate has the answer itself, such as a redirect.
    Answered(HttpResponse),
}

struct Answered {
    /// The route's pattern. The path itself is never logged: it may hold a collection's secret.
    route: Arc<str>,
    response: ServiceResponse,
}

impl Answered {
    fn without_route(request: ServiceRequest, response: HttpResponse) -> Self {
        Self {
            route: NO_ROUTE.into(),
            response: request.into_response(response),
        }
    }
}

pub async fn gate(
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let started = Instant::now();
    let registry = registry_of(request.request())?.clone();
    connection::set_idle(request.request(), None);
    strip_prefix(&mut request, &registry.site.prefix);

    let Answered {
        route,
        mut response,
    } = match admit(&registry, &mut request).await {
        Ok(Admission::Admitted) => answer(&registry, request, next).await?,
        Ok(Admission::Answered(response)) => Answered::without_route(request, response),
        Err(problem) => {
            let response = refusal(&registry, request.request(), problem).await;
            Answered::without_route(request, response)
        }
    };
    forbid_storing_if_signed_in(&registry, &mut response);
    add_common_headers(&registry, response.response_mut());

    let method = response.request().method();
    let status = response.status().as_u16();
    let elapsed = started.elapsed();
    let duration_us = elapsed.as_micros();
    tracing::debug!(%method, %route, status, duration_us, "A request was answered.");
    registry.metrics.count(method, route, status, elapsed);

    connection::set_idle(response.request(), Some(started + elapsed));
    Ok(response)
}

/// A proxy may or may not have taken the prefix off, so both forms are served.
fn strip_prefix(request: &mut ServiceRequest, prefix: &str) {
    if let Some(path) = without_prefix(request.path(), prefix) {
        set_target(request, format!("{path}?{}", request.query_string()));
    }
}

/// This has to come before anything looks for the route, so that limits and access control judge
/// the route that will run.
fn restore_path(registry: &Registry, request: &mut ServiceRequest) {
    if let Some(path) = registry.router.name_patterns.restore(request.path()) {
        set_target(request, format!("{path}?{}", request.query_string()));
    }
}

fn set_target(request: &mut ServiceRequest, target: String) {
    if let Ok(uri) = Uri::try_from(target) {
        request.match_info_mut().get_mut().update(&uri);
        request.head_mut().uri = uri;
    }
}

/// `None` if there is nothing to take off.
fn without_prefix<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    if prefix.is_empty() {
        return None;
    }
    let rest = path.strip_prefix(prefix)?;
    if rest.is_empty() {
        return Some("/");
    }
    rest.starts_with('/').then_some(rest)
}

/// The path and the query.
pub(crate) fn target(request: &HttpRequest) -> &str {
    match request.uri().path_and_query() {
        Some(target) => target.as_str().trim_end_matches('?'),
        None => "/",
    }
}

async fn admit(registry: &Registry, request: &mut ServiceRequest) -> Answer<Admission> {
    let kind = request_kind(registry, request);
    let request = request.request();
    registry.limiter.admit(request, kind)?;

    if let Some(response) = answer_without_route(request, &registry.site.prefix) {
        return Ok(Admission::Answered(response));
    }
    if is_write_by_browser(registry, request) {
        refuse_other_sites(request, &registry.site)?;
    }

    if let Some(secret) = Cookie::Session.read(request, &registry.site)
        && let Some(session) = registry.catalog.session(secret).await?
    {
        request.extensions_mut().insert(session);
    }
    if registry.settings.private && may_read(registry, request).await? {
        request.extensions_mut().insert(Audience::Reader);
    }
    Ok(Admission::Admitted)
}

/// A form counts even without a cookie, so that no other site can sign a visitor in as somebody else.
fn is_write_by_browser(registry: &Registry, request: &HttpRequest) -> bool {
    if request.method().is_safe() {
        return false;
    }
    let route = registry.router.route_of(request);
    let is_form = route.is_some_and(|route| route.error_page.is_some());
    is_form || has_signed_in_cookie(registry, request)
}

fn has_signed_in_cookie(registry: &Registry, request: &HttpRequest) -> bool {
    let has = |cookie: Cookie| cookie.read(request, &registry.site).is_some();
    has(Cookie::Session) || (registry.settings.private && has(Cookie::OldToken))
}

fn request_kind(registry: &Registry, request: &mut ServiceRequest) -> RequestKind {
    if request.method().is_safe() {
        return RequestKind::Read;
    }
    restore_path(registry, request);
    match registry.router.route_of(request.request()) {
        Some(route) => route.counts_as,
        None => RequestKind::Write,
    }
}

fn answer_without_route(request: &HttpRequest, prefix: &str) -> Option<HttpResponse> {
    if target(request).contains("%00") {
        let problem = Problem::new(400, "Invalid request: the URL contains a NUL");
        return Some(HttpResponse::BadRequest().json(problem));
    }
    if request.method() == Method::OPTIONS {
        return Some(preflight(request));
    }

    if has_final_slash(request.path()) {
        let location = without_final_slash(request, prefix);
        return Some(redirect(StatusCode::PERMANENT_REDIRECT, location));
    }
    None
}

fn preflight(request: &HttpRequest) -> HttpResponse {
    let allowed = match header_text(request, "access-control-request-headers") {
        Some(asked) => format!("Authorization, Content-Type, {asked}"),
        None => "Authorization, Content-Type".to_owned(),
    };
    HttpResponse::NoContent()
        .insert_header((header::ACCESS_CONTROL_ALLOW_HEADERS, allowed))
        .insert_header((header::ACCESS_CONTROL_MAX_AGE, "86400"))
        .finish()
}

fn without_final_slash(request: &HttpRequest, prefix: &str) -> String {
    // The start is trimmed too, because a browser takes `//host` and `/\host` for another site.
    let path = request.path().trim_matches(['/', '\\']);
    match request.query_string() {
        "" => format!("{prefix}/{path}"),
        query => format!("{prefix}/{path}?{query}"),
    }
}

fn redirect(status: StatusCode, location: String) -> HttpResponse {
    HttpResponse::build(status)
        .insert_header((header::LOCATION, location))
        .finish()
}

fn may_reach_route(registry: &Registry, request: &HttpRequest) -> bool {
    if !registry.settings.private || Audience::of(request).is_reader() {
        return true;
    }
    let route = registry.router.route_of(request);
    route.is_some_and(|route| route.access == Access::Open)
}

fn ask_for_token(registry: &Registry, request: &HttpRequest) -> HttpResponse {
    let route = registry.router.route_of(request);
    let is_page_or_form =
        request.method() == Method::GET || route.is_some_and(|route| route.error_page.is_some());
    if is_page_or_form && takes_html(request) {
        let location = sign_in_location(registry, request);
        return redirect(StatusCode::SEE_OTHER, location);
    }

    let detail = "This registry is private; send a token from its operator as 'Authorization: Bearer <token>'";
    Problem::new(401, detail).error_response()
}

fn takes_html(request: &HttpRequest) -> bool {
    header_text(request, "accept").is_some_and(|types| types.contains("text/html"))
}

/// A browser gets the route's error page, if it has one. Everybody else gets JSON.
async fn refusal(registry: &Registry, request: &HttpRequest, problem: Problem) -> HttpResponse {
    if takes_html(request)
        && let Some(route) = registry.router.route_of(request)
        && let Some(show) = &route.error_page
    {
        let page = show(request.clone(), problem).await;
        return page.unwrap_or_else(|problem| problem.error_response());
    }
    problem.error_response()
}

/// The first that the request has decides: a bearer token, a session, or the old cookie.
async fn may_read(registry: &Registry, request: &HttpRequest) -> Answer<bool> {
    if let Some(token) = bearer_token(request) {
        return token_may_read(registry, token).await;
    }
    if let Some(session) = request.extensions().get::<SessionInfo>() {
        return Ok(session.grant.may_read());
    }
    match Cookie::OldToken.read(request, &registry.site) {
        Some(token) => token_may_read(registry, token).await,
        None => Ok(false),
    }
}

async fn token_may_read(registry: &Registry, token: &str) -> Answer<bool> {
    let grant = registry.catalog.authenticate(token).await?;
    Ok(grant.is_some_and(|grant| grant.may_read()))
}

/// Answers from the cache, or else from the route.
async fn answer(
    registry: &Registry,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<Answered, Error> {
    let stamp = current_stamp(registry);
    let key = cache_key(registry, request.request());
    if let Some(key) = &key
        && let Some(cached) = registry.cache.get(key, stamp, registry.catalog.freshness())
    {
        let response = cached.respond(request.request());
        return Ok(Answered {
            route: cached.route.clone(),
            response: request.into_response(response),
        });
    }

    // A visitor's key holds only answers that have passed this check, so a hit needs none.
    restore_path(registry, &mut request);
    if !may_reach_route(registry, request.request()) {
        let response = ask_for_token(registry, request.request());
        return Ok(Answered::without_route(request, response));
    }

    let (request, mut response) = next.call(request).await?.into_parts();
    let pattern = request.match_pattern();
    let route: Arc<str> = pattern.as_deref().unwrap_or(NO_ROUTE).into();
    if is_read(&request) && response.status() == StatusCode::OK {
        let (head, body) = response.into_parts();
        response = match body.try_into_bytes() {
            Ok(body) => {
                let answer =
                    PreparedAnswer::new(route.clone(), stamp, head.headers().clone(), body);
                keep_if_allowed(registry, &request, key, answer).respond(&request)
            }
            // An answer that is sent while it is made has no ETag. If it ends up short, the next has.
            Err(stream) => {
                let keep = keep_later(&request, route.clone(), stamp, head.headers().clone(), key)?;
                let stream = with_copy(stream, keep);
                gzip::stream(&request, head, stream)
            }
        };
    }

    let response = ServiceResponse::new(request, response);
    Ok(Answered { route, response })
}

/// For an answer whose body is not known yet.
fn keep_later(
    request: &HttpRequest,
    route: Arc<str>,
    stamp: Stamp,
    headers: HeaderMap,
    key: Option<String>,
) -> Answer<impl FnOnce(Bytes) + use<>> {
    let registry = registry_of(request)?.clone();
    let request = request.clone();
    Ok(move |body| {
        let answer = PreparedAnswer::new(route, stamp, headers, body);
        keep_if_allowed(&registry, &request, key, answer);
    })
}

fn keep_if_allowed(
    registry: &Registry,
    request: &HttpRequest,
    key: Option<String>,
    mut answer: PreparedAnswer,
) -> Arc<PreparedAnswer> {
    let route = registry.router.find(&answer.route, &Method::GET);
    let caching = route.map_or(Caching::NoStore, |route| route.caching);
    if caching == Caching::CachedByName {
        answer.server = server_in_path(request).as_deref().map(NameSlot::of);
    }

    let answer = Arc::new(answer);
    if let Some(key) = key
        && matches!(caching, Caching::Cached | Caching::CachedByName)
    {
        registry
            .cache
            .put(key, answer.clone(), current_stamp(registry));
    }
    answer
}

/// The API has it in one segment, and the website in two.
fn server_in_path(request: &HttpRequest) -> Option<String> {
    let segment = |name| path_segment(request, name);
    segment("name").or_else(|| Some(format!("{}/{}", segment("namespace")?, segment("short")?)))
}

fn is_read(request: &HttpRequest) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD)
}

fn current_stamp(registry: &Registry) -> Stamp {
    Stamp {
        catalog: registry.catalog.freshness().now(),
        index_generation: registry.search.generation(),
    }
}

/// `None` if the answer must not be shared with another request.
fn cache_key(registry: &Registry, request: &HttpRequest) -> Option<String> {
    let is_signed_in = request.extensions().contains::<SessionInfo>();
    if is_signed_in || !is_read(request) {
        return None;
    }
    if !registry.settings.private {
        return Some(target(request).to_owned());
    }

    match Audience::of(request) {
        // What a reader was shown is never shown to a visitor.
        Audience::Reader => Some(["reader ", target(request)].concat()),
        // A publisher's login opens its own entries, and nobody else's.
        Audience::Visitor if bearer_token(request).is_some() => None,
        Audience::Visitor => Some(target(request).to_owned()),
    }
}

/// On Back, a browser shows what it has stored without asking, even after its user has signed out.
fn forbid_storing_if_signed_in(registry: &Registry, response: &mut ServiceResponse) {
    let is_signed_in = has_signed_in_cookie(registry, response.request());
    if is_signed_in && !response.headers().contains_key(header::CACHE_CONTROL) {
        let no_store = HeaderValue::from_static("private, no-store");
        response
            .headers_mut()
            .insert(header::CACHE_CONTROL, no_store);
    }
}

fn add_common_headers(registry: &Registry, response: &mut HttpResponse) {
    let mut set_default = |name: HeaderName, value| {
        if !response.headers().contains_key(&name) {
            let value = HeaderValue::from_static(value);
            response.headers_mut().insert(name, value);
        }
    };

    set_default(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*");
    set_default(
        header::ACCESS_CONTROL_ALLOW_METHODS,
        "GET, POST, PUT, PATCH, DELETE, OPTIONS",
    );
    set_default(
        header::ACCESS_CONTROL_ALLOW_HEADERS,
        "Authorization, Content-Type",
    );
    set_default(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        "Content-Type, Content-Length, ETag, Retry-After, Mcpdex-Epoch, Mcpdex-Seq",
    );
    set_default(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    if registry.settings.private {
        set_default(header::CACHE_CONTROL, "private, no-cache");
    } else {
        set_default(header::CACHE_CONTROL, "no-cache");
    }
}

#[cfg(test)]
mod tests {
    use actix_web::test::TestRequest;

    use super::*;

    #[test]
    fn a_prefix_is_taken_off_only_as_whole_segments() {
        for (path, prefix, expected) in [
            ("/registry/v0.1/ping", "/registry", Some("/v0.1/ping")),
            ("/registry/", "/registry", Some("/")),
            ("/registry", "/registry", Some("/")),
            ("/registry2/a", "/registry", None),
            ("/v0.1/ping", "/registry", None),
            ("/v0.1/ping", "", None),
        ] {
            assert_eq!(without_prefix(path, prefix), expected, "{path}");
        }
    }

    #[test]
    fn a_final_slash_never_redirects_to_another_site() {
        for (uri, prefix, expected) in [
            ("/search/", "", "/search"),
            ("/search/?q=a/", "/registry", "/registry/search?q=a/"),
            ("//other.example/", "", "/other.example"),
            ("/\\other.example/", "", "/other.example"),
        ] {
            let request = TestRequest::with_uri(uri).to_http_request();
            assert_eq!(without_final_slash(&request, prefix), expected);
        }
    }
}
