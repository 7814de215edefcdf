//! Deprecating a server in favour of another.

use actix_web::web::Data;
use mcpdex_catalog::StatusChange;
use mcpdex_model::{ServerName, Status, Version};
use mcpdex_service::{Answer, Audience, Json, Path, Principal, Problem, Registry};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    access::{MayLookUp, may_change_status, may_not_publish},
    entries::UpdatedVersions,
    json_text::JsonText,
    paths::ServerPath,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Deprecation {
    successor: ServerName,
    /// The one version to deprecate. Without it, all are.
    // An empty text would read as no version at all.
    #[schema(min_length = 1)]
    version: Option<String>,
    /// Why. The default is "Replaced by" and the successor's name.
    #[schema(max_length = 500)]
    status_message: Option<String>,
}

/// Deprecate a server, and name the listed server that replaces it
#[utoipa::path(
    post,
    path = "/servers/{name}/deprecate",
    operation_id = "deprecate",
    params(ServerPath),
    request_body = Deprecation,
    responses((status = 200, body = UpdatedVersions)),
    security(("bearer" = []))
)]
pub async fn deprecate(
    registry: Data<Registry>,
    principal: Principal,
    Json(body): Json<Deprecation>,
    _: MayLookUp,
    audience: Audience,
    Path(path): Path<ServerPath>,
) -> Answer<JsonText<UpdatedVersions>> {
    let catalog = &registry.catalog;
    let name = catalog.resolve(&path.name).await?;
    let name = name.ok_or_else(Problem::server_not_found)?;
    if !may_change_status(&principal, &name) {
        return Err(may_not_publish(&principal, &name));
    }
    // Otherwise the answer would tell which names a private registry lists.
    if !audience.is_reader() && !may_change_status(&principal, &body.successor) {
        let detail = "This registry is private, so the successor must be a name that this login \
                      may publish";
        return Err(Problem::new(403, detail));
    }

    let version = body.version.as_deref().map(str::parse::<Version>);
    let version = version
        .transpose()
        .map_err(|_| Problem::server_not_found())?;

    // The official API has no successor, so its clients learn of it from the message.
    let default_message = format!("Replaced by {}", body.successor);
    let change = StatusChange {
        status: Status::Deprecated,
        message: Some(body.status_message.as_deref().unwrap_or(&default_message)),
        successor: Some(&body.successor),
        by: &principal,
    };
    let updated = catalog.set_status(&name, version.as_ref(), change).await?;
    Ok(UpdatedVersions::of(&updated))
}
