//! A browser's way into a private registry: its token, kept in a cookie.

use actix_web::{HttpResponse, http::StatusCode};
use askama::Template;
use mcpdex_service::{Answer, Call, Params, TOKEN_COOKIE};

use crate::page::{Layout, html};

const COOKIE_SECONDS: u32 = 30 * 86_400;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    layout: Layout,
    next: String,
    has_failed: bool,
}

/// A path of this site, and nothing that a browser could take for another.
fn next(params: &Params) -> String {
    let is_ours = |path: &String| {
        path.starts_with('/')
            && !path[1..].starts_with(['/', '\\'])
            && path.bytes().all(|b| b.is_ascii_graphic())
    };
    params
        .text("next")
        .filter(is_ours)
        .unwrap_or_else(|| "/".into())
}

pub async fn form(call: Call) -> Answer {
    html(&SignIn {
        layout: Layout::new(&call, "Sign in"),
        next: next(&call.params()),
        has_failed: false,
    })
}

pub async fn submit(mut call: Call) -> Answer {
    let params = Params::new(&call.bytes().await?, 0);
    let token = params.text("token").unwrap_or_default();
    if call
        .registry
        .catalog
        .authenticate(token.trim())
        .await?
        .is_some_and(|grant| grant.may_read())
    {
        return Ok(redirect(
            &call,
            &next(&params),
            token.trim(),
            COOKIE_SECONDS,
        ));
    }
    let mut response = html(&SignIn {
        layout: Layout::new(&call, "Sign in"),
        next: next(&params),
        has_failed: true,
    })?;
    *response.status_mut() = StatusCode::FORBIDDEN;
    Ok(response)
}

pub async fn sign_out(call: Call) -> Answer {
    Ok(redirect(&call, "/sign-in", "", 0))
}

fn redirect(call: &Call, path: &str, token: &str, seconds: u32) -> HttpResponse {
    let site = &call.registry.site;
    let (scope, secure) = (
        if site.prefix.is_empty() {
            "/"
        } else {
            &site.prefix
        },
        if site.base.starts_with("https:") {
            "; Secure"
        } else {
            ""
        },
    );
    let cookie = format!(
        "{TOKEN_COOKIE}={token}; Path={scope}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
    );
    HttpResponse::SeeOther()
        .insert_header(("location", format!("{}{path}", site.prefix)))
        .insert_header(("set-cookie", cookie))
        .finish()
}
