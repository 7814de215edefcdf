//! How a browser gets into a private registry: it keeps the token in a cookie.

use actix_web::{
    HttpResponse,
    http::{
        StatusCode,
        header::{self, HeaderValue},
    },
    web::Data,
};
use askama::Template;
use mcpdex_service::{Answer, Form, FromQuery, Params, Query, Registry, Site, TOKEN_COOKIE};

use crate::page::{Layout, html};

const COOKIE_SECONDS: u32 = 30 * 86_400;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage {
    layout: Layout,
    next: String,
    has_failed: bool,
}

pub struct SignInParams {
    token: String,
    /// The path to go to after signing in.
    next: String,
}

impl FromQuery for SignInParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let token = params.text("token").unwrap_or_default();
        let next = params.text("next").filter(|path| is_local_path(path));
        Ok(Self {
            token: token.trim().to_owned(),
            next: next.unwrap_or_else(|| "/".into()),
        })
    }
}

/// A browser takes `//host` and `/\host` for another site, even with a tab between the two signs.
fn is_local_path(path: &str) -> bool {
    let Some(rest) = path.strip_prefix('/') else {
        return false;
    };
    !rest.starts_with(['/', '\\']) && rest.bytes().all(|byte| byte.is_ascii_graphic())
}

pub async fn show(layout: Layout, Query(params): Query<SignInParams>) -> Answer {
    html(&SignInPage {
        layout: layout.titled("Sign in"),
        next: params.next,
        has_failed: false,
    })
}

pub async fn submit(
    registry: Data<Registry>,
    layout: Layout,
    Form(form): Form<SignInParams>,
) -> Answer {
    let grant = registry.catalog.authenticate(&form.token).await?;
    if grant.is_some_and(|grant| grant.may_read()) {
        let cookie = token_cookie(&registry.site, &form.token, COOKIE_SECONDS);
        return Ok(redirect(&registry.site, &form.next, cookie));
    }

    let mut response = html(&SignInPage {
        layout: layout.titled("Sign in"),
        next: form.next,
        has_failed: true,
    })?;
    *response.status_mut() = StatusCode::FORBIDDEN;
    Ok(response)
}

pub async fn sign_out(registry: Data<Registry>) -> Answer {
    let expired_cookie = token_cookie(&registry.site, "", 0);
    let mut response = redirect(&registry.site, "/sign-in", expired_cookie);

    // Despite `no-store`, Chromium keeps the first page after signing in, and shows it on Back.
    let cache = HeaderValue::from_static("\"cache\"");
    response
        .headers_mut()
        .insert(header::CLEAR_SITE_DATA, cache);
    Ok(response)
}

fn token_cookie(site: &Site, token: &str, seconds: u32) -> String {
    let path = if site.prefix.is_empty() {
        "/"
    } else {
        &site.prefix
    };
    let mut cookie =
        format!("{TOKEN_COOKIE}={token}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax");
    if site.base.starts_with("https:") {
        cookie.push_str("; Secure");
    }
    cookie
}

fn redirect(site: &Site, path: &str, cookie: String) -> HttpResponse {
    HttpResponse::SeeOther()
        .insert_header((header::LOCATION, format!("{}{path}", site.prefix)))
        .insert_header((header::SET_COOKIE, cookie))
        .finish()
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

    #[test]
    fn the_cookie_is_sent_only_to_this_site() {
        for (public_url, expected) in [
            (
                "http://localhost",
                "mcpdex_token=t; Path=/; Max-Age=9; HttpOnly; SameSite=Lax",
            ),
            (
                "https://e.example/mcp/",
                "mcpdex_token=t; Path=/mcp; Max-Age=9; HttpOnly; SameSite=Lax; Secure",
            ),
        ] {
            let site = Site::new(&public_url.parse().unwrap());
            assert_eq!(token_cookie(&site, "t", 9), expected);
        }
    }
}
