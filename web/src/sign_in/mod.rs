//! Signing in and out. A browser gets a session, by a token or through an identity provider.

pub mod provider;

use actix_web::{
    HttpRequest, HttpResponse, HttpResponseBuilder,
    http::{StatusCode, header},
    web::Data,
};
use askama::Template;
use mcpdex_catalog::StartedSession;
use mcpdex_model::grant::LoginMethod;
use mcpdex_service::{
    Answer, Cookie, DemoAccount, Form, FromQuery, Params, Query, Registry, session_id,
};
use mcpdex_verify::Provider;

use crate::page::{Layout, html};

/// The path has to fit in a cookie.
const MAX_NEXT_BYTES: usize = 2000;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage {
    layout: Layout,
    next: String,
    offers_oidc: bool,
    offers_github: bool,
    offers_domains: bool,
    demo_accounts: Vec<DemoAccount>,
    /// Why the last try failed.
    failure: Option<String>,
}

impl SignInPage {
    fn new(registry: &Registry, layout: Layout, next: String) -> Self {
        Self {
            layout: layout.titled("Sign in"),
            next,
            offers_oidc: registry.offers_sign_in(Provider::Oidc),
            offers_github: registry.offers_sign_in(Provider::Github),
            offers_domains: registry.offers(LoginMethod::Dns) || registry.offers(LoginMethod::Http),
            demo_accounts: registry.settings.demo_accounts.clone(),
            failure: None,
        }
    }

    fn failed(mut self, status: StatusCode, why: impl Into<String>) -> Answer {
        self.failure = Some(why.into());
        let mut response = html(&self)?;
        *response.status_mut() = status;
        Ok(response)
    }
}

pub struct SignInParams {
    token: String,
    /// The path to go to after signing in.
    next: String,
}

impl FromQuery for SignInParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let token = params.text("token").unwrap_or_default();
        Ok(Self {
            token: token.trim().to_owned(),
            next: local_path_or_home(params.text("next")),
        })
    }
}

fn local_path_or_home(path: Option<String>) -> String {
    path.filter(|path| path.len() <= MAX_NEXT_BYTES && is_local_path(path))
        .unwrap_or_else(|| "/".into())
}

/// A browser takes `//host` and `/\host` for another site, even with a tab between the two signs.
fn is_local_path(path: &str) -> bool {
    let Some(rest) = path.strip_prefix('/') else {
        return false;
    };
    !rest.starts_with(['/', '\\']) && rest.bytes().all(|byte| byte.is_ascii_graphic())
}

pub async fn show(
    registry: Data<Registry>,
    layout: Layout,
    Query(params): Query<SignInParams>,
) -> Answer {
    html(&SignInPage::new(&registry, layout, params.next))
}

pub async fn submit(
    registry: Data<Registry>,
    request: HttpRequest,
    layout: Layout,
    Form(form): Form<SignInParams>,
) -> Answer {
    let Some(token) = registry.catalog.token(&form.token).await? else {
        let page = SignInPage::new(&registry, layout, form.next);
        let why = "that token is unknown, expired or revoked";
        return page.failed(StatusCode::FORBIDDEN, why);
    };

    let lifetime = registry.settings.session_lifetime;
    let session = registry.catalog.start_token_session(token, lifetime);
    enter(&registry, &request, session.await?, &form.next).await
}

/// Gives the browser its new session, in place of any that it had.
async fn enter(
    registry: &Registry,
    request: &HttpRequest,
    session: StartedSession,
    next: &str,
) -> Answer {
    let home_is_closed = registry.settings.private && !session.grant.may_read();
    let next = match next {
        "/" if home_is_closed => "/account",
        next => next,
    };

    let cookie = Cookie::Session.set(&registry.site, &session.secret, session.lifetime);
    let mut response = redirect(registry, next);
    response.append_header((header::SET_COOKIE, cookie));
    leave(registry, request, response).await
}

pub async fn sign_out(registry: Data<Registry>, request: HttpRequest) -> Answer {
    let is_private = registry.settings.private;
    let mut response = redirect(&registry, if is_private { "/sign-in" } else { "/" });
    response.append_header((header::SET_COOKIE, Cookie::Session.clear(&registry.site)));
    // Despite `no-store`, Chromium keeps the first page after signing in, and shows it on Back.
    response.insert_header((header::CLEAR_SITE_DATA, "\"cache\""));
    leave(&registry, &request, response).await
}

/// Ends the session that the request came with, and clears what else the browser kept.
async fn leave(
    registry: &Registry,
    request: &HttpRequest,
    mut response: HttpResponseBuilder,
) -> Answer {
    if let Some(id) = session_id(request) {
        registry.catalog.end_sessions(&[id]).await?;
    }
    for cookie in [Cookie::OldToken, Cookie::Attempt] {
        if cookie.read(request, &registry.site).is_some() {
            response.append_header((header::SET_COOKIE, cookie.clear(&registry.site)));
        }
    }
    Ok(response.finish())
}

fn redirect(registry: &Registry, path: &str) -> HttpResponseBuilder {
    see_other(format!("{}{path}", registry.site.prefix))
}

/// It comes with a cookie, so nobody may store it.
fn see_other(location: String) -> HttpResponseBuilder {
    let mut response = HttpResponse::SeeOther();
    response.insert_header((header::LOCATION, location));
    response.insert_header((header::CACHE_CONTROL, "private, no-store"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_never_leads_to_another_site() {
        for path in ["/", "/search?q=a%20b", "/servers/a.b/c"] {
            assert!(is_local_path(path), "{path}");
        }
        for path in [
            "",
            "https://e.example",
            "//e.example",
            "/\\e",
            "/\t/e",
            "/a\r\nb",
        ] {
            assert!(!is_local_path(path), "{path}");
        }
    }
}
