//! What this process is, and whether it works.

use actix_web::{HttpResponse, web::Data};
use mcpdex_model::grant::LoginMethod;
use mcpdex_service::{Answer, Json, Registry};
use serde::Serialize;
use utoipa::ToSchema;

const OK: &str = "ok";

#[derive(Serialize, ToSchema)]
pub struct Health {
    /// Always `ok`.
    status: &'static str,
    /// The login methods that are turned on.
    logins: Vec<LoginMethod>,
    /// The OAuth app with which a client gets a GitHub access token.
    #[serde(skip_serializing_if = "Option::is_none")]
    github_client_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    github_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oidc_issuer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oidc_client_id: Option<String>,
}

/// What a client needs for logging in; it checks nothing
#[utoipa::path(
    get,
    path = "/health",
    operation_id = "health",
    responses((status = 200, body = Health))
)]
pub async fn health(registry: Data<Registry>) -> Answer<Json<Health>> {
    let settings = &registry.verifier.logins;
    let has_github_app = settings.github_client_id.is_some();

    let mut logins = LoginMethod::ALL.to_vec();
    logins.retain(|method| registry.offers(*method));

    Ok(Json(Health {
        status: OK,
        logins,
        github_client_id: settings.github_client_id.clone(),
        github_url: has_github_app.then(|| settings.github_url.to_string()),
        oidc_issuer: settings.oidc_issuer.clone(),
        oidc_client_id: settings.oidc_client_id.clone(),
    }))
}

#[derive(Serialize, ToSchema)]
pub struct Pong {
    pong: bool,
}

/// Answer
#[utoipa::path(
    get,
    path = "/ping",
    operation_id = "ping",
    responses((status = 200, body = Pong))
)]
pub async fn ping() -> Answer<Json<Pong>> {
    Ok(Json(Pong { pong: true }))
}

#[derive(Serialize, ToSchema)]
pub struct Release {
    version: &'static str,
    git_commit: &'static str,
    build_time: &'static str,
}

/// The release that is running
#[utoipa::path(
    get,
    path = "/version",
    operation_id = "version",
    responses((status = 200, body = Release))
)]
pub async fn version() -> Answer<Json<Release>> {
    Ok(Json(Release {
        version: env!("CARGO_PKG_VERSION"),
        git_commit: option_env!("MCPDEX_GIT_COMMIT").unwrap_or("unknown"),
        build_time: option_env!("MCPDEX_BUILD_TIME").unwrap_or("unknown"),
    }))
}

#[derive(Serialize, ToSchema)]
pub struct Alive {
    /// Always `ok`.
    status: &'static str,
}

/// The process answers
#[utoipa::path(
    get,
    path = "/livez",
    operation_id = "live",
    responses((status = 200, body = Alive))
)]
pub async fn live() -> Answer<Json<Alive>> {
    Ok(Json(Alive { status: OK }))
}

/// The database answers too
#[utoipa::path(
    get,
    path = "/readyz",
    operation_id = "ready",
    responses((status = 200, body = Alive))
)]
pub async fn ready(registry: Data<Registry>) -> Answer<Json<Alive>> {
    registry.catalog.refresh_position().await?;
    Ok(Json(Alive { status: OK }))
}

/// Prometheus metrics
#[utoipa::path(
    get,
    path = "/metrics",
    operation_id = "metrics",
    responses((status = 200, body = String, content_type = "application/openmetrics-text"))
)]
pub async fn metrics(registry: Data<Registry>) -> Answer {
    let text = registry.metrics_text().await?;
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(text))
}
