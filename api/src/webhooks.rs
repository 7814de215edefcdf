//! An owner's webhooks for their own names.

use actix_web::{HttpResponse, web::Data};
use mcpdex_service::{Answer, Json, OwnWebhook, Path, Principal, Registry, WantedWebhook};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct WebhookPath {
    /// The webhook's id.
    #[param(min_length = 1)]
    id: String,
}

/// Add a webhook for names that you may publish; 409 if you have too many
#[utoipa::path(
    post,
    path = "/webhooks",
    operation_id = "add-webhook",
    responses((status = 201, description = "Created", body = OwnWebhook)),
    security(("bearer" = []))
)]
pub async fn add(
    registry: Data<Registry>,
    principal: Principal,
    Json(wanted): Json<WantedWebhook>,
) -> Answer {
    let added = registry.add_own_webhook(&principal, wanted).await?;
    Ok(HttpResponse::Created().json(added))
}

#[derive(Serialize, ToSchema)]
pub struct WebhookList {
    webhooks: Vec<OwnWebhook>,
}

/// Your webhooks, oldest first
#[utoipa::path(
    get,
    path = "/webhooks",
    operation_id = "webhooks",
    responses((status = 200, body = WebhookList)),
    security(("bearer" = []))
)]
pub async fn list(registry: Data<Registry>, principal: Principal) -> Answer<Json<WebhookList>> {
    let webhooks = registry.own_webhooks(&principal).await?;
    Ok(Json(WebhookList { webhooks }))
}

#[derive(Serialize, ToSchema)]
pub struct WebhookTest {
    /// Whether the receiver answered with a 2xx.
    delivered: bool,
    /// Why it was not delivered.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// Send a test message to one of your webhooks; 409 if it has stopped
#[utoipa::path(
    post,
    path = "/webhooks/{id}/test",
    operation_id = "test-webhook",
    params(WebhookPath),
    responses((status = 200, body = WebhookTest)),
    security(("bearer" = []))
)]
pub async fn send_test(
    registry: Data<Registry>,
    principal: Principal,
    Path(path): Path<WebhookPath>,
) -> Answer<Json<WebhookTest>> {
    let error = registry.test_own_webhook(&principal, &path.id).await?;
    Ok(Json(WebhookTest {
        delivered: error.is_none(),
        error,
    }))
}

/// Remove one of your webhooks
#[utoipa::path(
    delete,
    path = "/webhooks/{id}",
    operation_id = "remove-webhook",
    params(WebhookPath),
    responses((status = 200, body = OwnWebhook)),
    security(("bearer" = []))
)]
pub async fn remove(
    registry: Data<Registry>,
    principal: Principal,
    Path(path): Path<WebhookPath>,
) -> Answer<Json<OwnWebhook>> {
    let removed = registry.remove_own_webhook(&principal, &path.id).await?;
    Ok(Json(removed))
}
