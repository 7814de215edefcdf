//! The way to an identity provider and back.
//!
//! It starts from a link, because the pages' content policy lets a form lead to no other site.

use std::time::Duration;

use actix_web::{
    HttpRequest,
    http::{StatusCode, header},
    web::Data,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use mcpdex_service::{Answer, Cookie, FromQuery, Params, Problem, Query, Registry, path_segment};
use mcpdex_verify::{Attempt, Callback, LoginError, Provider};

use super::{SignInPage, SignInParams, enter, local_path_or_home, see_other};
use crate::page::Layout;

/// How long somebody may take at the provider.
const ATTEMPT_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// What the browser keeps in a cookie while it is away.
struct Pending {
    secret: String,
    next: String,
}

impl Pending {
    fn to_cookie(&self) -> String {
        format!("{}.{}", self.secret, BASE64.encode(&self.next))
    }

    fn from_cookie(value: &str) -> Option<Self> {
        let (secret, next) = value.split_once('.')?;
        let next = String::from_utf8(BASE64.decode(next).ok()?).ok();
        Some(Self {
            secret: secret.to_owned(),
            next: local_path_or_home(next),
        })
    }
}

pub struct CallbackParams(Callback);

impl FromQuery for CallbackParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self(Callback {
            state: params.text("state"),
            code: params.text("code"),
            issuer: params.text("iss"),
            error: params.text("error"),
            error_description: params.text("error_description"),
        }))
    }
}

pub async fn begin(
    registry: Data<Registry>,
    request: HttpRequest,
    layout: Layout,
    Query(params): Query<SignInParams>,
) -> Answer {
    let provider = offered_provider(&registry, &request)?;
    registry.count_as_write(&request)?;

    let page = SignInPage::new(&registry, layout, params.next.clone());
    let attempt = match Attempt::begin(provider, redirect_uri(&registry, provider)) {
        Ok(attempt) => attempt,
        Err(error) => return show_failure(page, &error),
    };
    let url = match registry.verifier.begin_sign_in(&attempt).await {
        Ok(url) => url,
        Err(error) => return show_failure(page, &error),
    };

    let pending = Pending {
        secret: attempt.secret,
        next: params.next,
    };
    let cookie = Cookie::Attempt.set(&registry.site, &pending.to_cookie(), ATTEMPT_LIFETIME);
    Ok(see_other(url.into())
        .append_header((header::SET_COOKIE, cookie))
        .finish())
}

pub async fn finish(
    registry: Data<Registry>,
    request: HttpRequest,
    layout: Layout,
    Query(CallbackParams(callback)): Query<CallbackParams>,
) -> Answer {
    let provider = offered_provider(&registry, &request)?;
    registry.count_as_write(&request)?;

    let cookie = Cookie::Attempt.read(&request, &registry.site);
    let Some(pending) = cookie.and_then(Pending::from_cookie) else {
        let why = format!(
            "this browser has no sign-in under way. It is finished, took too long, \
             or began at another address than {}; start again here, with cookies allowed",
            registry.site.base
        );
        let page = SignInPage::new(&registry, layout, "/".into());
        return page.failed(StatusCode::FORBIDDEN, why);
    };

    let attempt = Attempt {
        provider,
        secret: pending.secret,
        redirect_uri: redirect_uri(&registry, provider),
    };
    let grant = match registry.verifier.finish_sign_in(&attempt, &callback).await {
        Ok(grant) => grant,
        Err(error) => {
            let page = SignInPage::new(&registry, layout, pending.next);
            return show_failure(page, &error);
        }
    };

    let lifetime = registry.settings.session_lifetime;
    let session = registry.catalog.start_session(grant, lifetime).await?;
    enter(&registry, &request, session, &pending.next).await
}

fn offered_provider(registry: &Registry, request: &HttpRequest) -> Answer<Provider> {
    let segment = path_segment(request, "provider").unwrap_or_default();
    let mut providers = Provider::ALL.into_iter();
    match providers.find(|provider| provider.as_str() == segment) {
        Some(provider) if registry.offers_sign_in(provider) => Ok(provider),
        _ => Err(Problem::new(
            404,
            "This way to sign in is not set up here; \
             the operator turns it on with `--oidc-client-secret` or `--github-client-secret`",
        )),
    }
}

fn redirect_uri(registry: &Registry, provider: Provider) -> String {
    let provider = provider.as_str();
    format!("{}/sign-in/{provider}/callback", registry.site.base)
}

fn show_failure(page: SignInPage, error: &LoginError) -> Answer {
    let status = match error {
        LoginError::Refused(_) => StatusCode::FORBIDDEN,
        LoginError::Outage { .. } => StatusCode::SERVICE_UNAVAILABLE,
    };
    page.failed(status, error.to_string())
}
