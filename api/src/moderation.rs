//! What an administrator can do about a server.

use actix_web::web::Data;
use mcpdex_catalog::{Moderation, ModerationAction, ModerationTarget};
use mcpdex_model::{ServerName, audit::Caller};
use mcpdex_service::{Admin, Answer, Json, Registry};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Act {
    action: ModerationAction,
    /// A name, a namespace or a pattern.
    #[schema(min_length = 1)]
    target: String,
    /// Without it, the action applies to every version.
    #[schema(min_length = 1)]
    version: Option<String>,
    #[schema(min_length = 1, max_length = 500)]
    reason: Option<String>,
    /// For the action `successor`.
    successor: Option<ServerName>,
}

#[derive(Serialize, ToSchema)]
pub struct Moderated {
    /// How many versions it changed.
    versions: usize,
}

/// Take down, block, restore, erase, or name a successor
#[utoipa::path(
    post,
    path = "/moderation",
    operation_id = "moderate",
    responses((status = 200, body = Moderated)),
    security(("bearer" = []))
)]
pub async fn moderate(
    registry: Data<Registry>,
    admin: Admin,
    Json(act): Json<Act>,
) -> Answer<Json<Moderated>> {
    let moderation = Moderation {
        action: act.action,
        target: &ModerationTarget::from_typed(&act.target)?,
        version: act.version.as_deref(),
        reason: act.reason.as_deref(),
        successor: act.successor.as_ref(),
        actor: &Caller::of(&admin).actor,
    };
    let versions = registry.catalog.moderate(moderation).await?;
    Ok(Json(Moderated { versions }))
}
