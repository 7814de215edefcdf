//! What every request passes: tidying its path, limits, access control, the cache, common headers.

use std::{sync::Arc, time::Instant};

use actix_web::{
    Error, HttpMessage, HttpRequest, HttpResponse, ResponseError,
    body::{BoxBody, MessageBody},
    dev::{ServiceRequest, ServiceResponse},
    http::{
        Method, StatusCode, Uri,
        header::{self, HeaderValue},
    },
    middleware::Next,
};
use mcpdex_model::name::url_segment;

use crate::{
    Answer, Problem, Registry, TOKEN_COOKIE,
    cache::{Ready, Stamp},
    call::{self, Reader},
    limits::Allowance,
};

pub async fn gate(
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let (registry, started) = (call::registry_of(request.request())?, Instant::now());
    crate::connection::set_idle(request.request(), None);
    strip_prefix(&mut request, &registry.site.prefix);
    let (route, mut response) = match admit(&registry, request.request()).await {
        Ok(None) => answer(&registry, request, next).await?,
        Ok(Some(early)) => ("(none)".into(), request.into_response(early)),
        Err(problem) => (
            "(none)".into(),
            request.into_response(problem.error_response()),
        ),
    };
    add_common_headers(&registry, response.response_mut());
    let (method, status, elapsed) = (
        response.request().method(),
        response.status().as_u16(),
        started.elapsed(),
    );
    // The route and not the path, which may hold the secret of a collection.
    tracing::debug!(%method, %route, status, duration_us = elapsed.as_micros(), "A request was answered.");
    registry.metrics.count(method, route, status, elapsed);
    crate::connection::set_idle(response.request(), Some(started + elapsed));
    Ok(response)
}

/// A proxy may or may not have taken the prefix off.
fn strip_prefix(request: &mut ServiceRequest, prefix: &str) {
    let Some(rest) = request
        .path()
        .strip_prefix(prefix)
        .filter(|_| !prefix.is_empty())
    else {
        return;
    };
    if (rest.is_empty() || rest.starts_with('/'))
        && let Ok(uri) = format!(
            "/{}?{}",
            rest.get(1..).unwrap_or_default(),
            request.query_string()
        )
        .parse::<Uri>()
    {
        request.match_info_mut().get_mut().update(&uri);
        request.head_mut().uri = uri;
    }
}

fn target(request: &HttpRequest) -> &str {
    request
        .uri()
        .path_and_query()
        .map_or("/", |target| target.as_str().trim_end_matches('?'))
}

/// An answer, if the request goes no further.
async fn admit(registry: &Registry, request: &HttpRequest) -> Answer<Option<HttpResponse>> {
    let (method, path, prefix) = (request.method(), request.path(), &registry.site.prefix);
    let only_reads = method.is_safe() || path == "/mcp" || path.ends_with("/validate");
    registry.limiter.admit(
        request,
        if only_reads {
            Allowance::Read
        } else {
            Allowance::Write
        },
    )?;
    if target(request).contains("%00") {
        return Ok(Some(HttpResponse::BadRequest().json(Problem::new(
            400,
            "Invalid request: the URL contains a NUL",
        ))));
    }
    if method == Method::OPTIONS {
        let asked = call::header(request, "access-control-request-headers")
            .map(|names| format!(", {names}"));
        let allowed = format!("Authorization, Content-Type{}", asked.unwrap_or_default());
        let mut response = HttpResponse::NoContent();
        response.insert_header((header::ACCESS_CONTROL_ALLOW_HEADERS, allowed));
        return Ok(Some(
            response
                .insert_header((header::ACCESS_CONTROL_MAX_AGE, "86400"))
                .finish(),
        ));
    }
    if path.len() > 1 && path.ends_with('/') {
        // A browser takes `//host` and `/\host` for another site.
        let query = request
            .uri()
            .query()
            .filter(|query| !query.is_empty())
            .map(|query| format!("?{query}"));
        let location = format!(
            "{prefix}/{}{}",
            path.trim_matches(['/', '\\']),
            query.unwrap_or_default()
        );
        return Ok(Some(
            HttpResponse::PermanentRedirect()
                .insert_header((header::LOCATION, location))
                .finish(),
        ));
    }
    if !registry.settings.private {
        return Ok(None);
    }
    if let Some(token) = call::bearer(request).or_else(|| cookie(request))
        && registry
            .catalog
            .authenticate(token)
            .await?
            .is_some_and(|grant| grant.may_read())
    {
        request.extensions_mut().insert(Reader);
        return Ok(None);
    }
    if registry
        .router
        .is_open(request.match_pattern().as_deref(), method)
    {
        return Ok(None);
    }
    if method == Method::GET
        && call::header(request, "accept").is_some_and(|types| types.contains("text/html"))
    {
        let location = format!("{prefix}/sign-in?next={}", url_segment(target(request)));
        return Ok(Some(
            HttpResponse::SeeOther()
                .insert_header((header::LOCATION, location))
                .finish(),
        ));
    }
    Err(Problem::new(
        401,
        "This registry is private; send a token from its operator as 'Authorization: Bearer <token>'",
    ))
}

fn cookie(request: &HttpRequest) -> Option<&str> {
    call::header(request, "cookie")?
        .split(';')
        .find_map(|pair| pair.trim().strip_prefix(TOKEN_COOKIE)?.strip_prefix('='))
}

/// Returns the route too.
async fn answer(
    registry: &Registry,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<(Arc<str>, ServiceResponse), Error> {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    // What a reader was shown is never shown to a visitor.
    let audience = if request.extensions().contains::<Reader>() {
        "reader "
    } else {
        ""
    };
    let key = [audience, target(request.request())].concat();
    let current = || -> Stamp { (registry.catalog.seq(), registry.search.seq()) };
    let stamp = current();
    // A publisher's login opens only its own entries of a private registry.
    let is_shared = !(registry.settings.private
        && audience.is_empty()
        && call::bearer(request.request()).is_some());
    if is_read
        && is_shared
        && let Some(ready) = registry.cache.get(&key, stamp)
    {
        let response = ready.respond(request.request());
        return Ok((ready.route.clone(), request.into_response(response)));
    }
    let (request, response) = next.call(request).await?.into_parts();
    let route: Arc<str> = request.match_pattern().map_or("(none)".into(), Into::into);
    if !is_read || response.status() != StatusCode::OK {
        return Ok((route, ServiceResponse::new(request, response)));
    }
    let (head, body) = response.into_parts();
    let response = match body.try_into_bytes() {
        Err(stream) => head.set_body(stream),
        Ok(body) => {
            let ready = Arc::new(Ready::new(
                route.clone(),
                stamp,
                head.headers().clone(),
                body,
            ));
            let may_be_kept = head
                .headers()
                .get(header::CACHE_CONTROL)
                .is_none_or(|policy| policy != "no-store");
            if is_shared && may_be_kept && stamp == current() {
                registry.cache.put(key, ready.clone());
            }
            ready.respond(&request)
        }
    };
    Ok((route, ServiceResponse::new(request, response)))
}

fn add_common_headers(registry: &Registry, response: &mut HttpResponse) {
    let freshness = if registry.settings.private {
        "private, no-cache"
    } else {
        "no-cache"
    };
    let headers = response.headers_mut();
    for (name, value) in [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (
            header::ACCESS_CONTROL_ALLOW_METHODS,
            "GET, POST, PUT, PATCH, DELETE, OPTIONS",
        ),
        (
            header::ACCESS_CONTROL_ALLOW_HEADERS,
            "Authorization, Content-Type",
        ),
        (
            header::ACCESS_CONTROL_EXPOSE_HEADERS,
            "Content-Type, Content-Length, ETag, Retry-After, Mcpdex-Epoch, Mcpdex-Seq",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, freshness),
    ] {
        if !headers.contains_key(&name) {
            headers.insert(name, HeaderValue::from_static(value));
        }
    }
}
