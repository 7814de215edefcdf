//! Changing a version that is published: its document, or its status.

use actix_web::web::Data;
use mcpdex_catalog::{Catalog, Publication, StatusChange, StoredVersion};
use mcpdex_model::{ServerName, Status, Version, grant::Grant};
use mcpdex_service::{Answer, Body, Json, Path, Principal, Problem, Registry};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    access::{MayLookUp, may_change_status, may_not_edit, may_not_publish},
    entries::{Entry, UpdatedVersions},
    json_text::JsonText,
    paths::{ServerPath, VersionPath},
    submission::{Purpose, Submission},
};

/// Replace a version's document
#[utoipa::path(
    put,
    path = "/servers/{name}/versions/{version}",
    operation_id = "edit",
    params(VersionPath),
    responses((status = 200, body = Entry)),
    security(("bearer" = []))
)]
pub async fn edit(
    registry: Data<Registry>,
    principal: Principal,
    Json(submission): Json<Submission>,
    _: MayLookUp,
    Path(path): Path<VersionPath>,
) -> Answer<JsonText<Entry>> {
    let stored = stored_version(&registry.catalog, &path).await?;
    if stored.is_deleted() {
        return Err(Problem::server_not_found());
    }
    if !principal.may_edit(&stored.name) {
        return Err(may_not_edit(&principal, &stored.name));
    }
    check_same_version(&submission, &stored)?;

    let purpose = Purpose::Edit;
    submission.check_rules(purpose)?;
    let packages = submission
        .check_packages(&registry, &principal, purpose)
        .await?;

    let publication = Publication {
        document: &submission.document,
        by: &principal,
        packages,
    };
    match registry.catalog.edit(publication).await {
        Ok(edited) => Ok(Entry::of(&edited)),
        Err(error) => Err(purpose.explain(error)),
    }
}

fn check_same_version(submission: &Submission, stored: &StoredVersion) -> Answer<()> {
    if *submission.document.name() != stored.name {
        let detail = "Cannot rename server: the body's name must be the path's";
        return Err(Problem::new(400, detail));
    }
    if *submission.document.version() != stored.version {
        let detail = "Version in request body must match URL path parameter";
        return Err(Problem::new(400, detail));
    }
    Ok(())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schema(as = StatusChange)]
struct NewStatus {
    status: Status,
    /// Why. It cannot come with the status `active`.
    #[schema(max_length = 500)]
    status_message: Option<String>,
}

pub struct StatusBody {
    new: NewStatus,
    /// An empty message is dropped from `new`, but it is still refused with the status `active`.
    has_message: bool,
}

impl Body for StatusBody {
    fn from_json(json: Value, registry: &Registry) -> Answer<Self> {
        let sent_text = json["statusMessage"].is_string();
        let new = NewStatus::from_json(json, registry)?;
        let has_message = sent_text || new.status_message.is_some();
        Ok(Self { new, has_message })
    }
}

/// Change a version's status
#[utoipa::path(
    patch,
    path = "/servers/{name}/versions/{version}/status",
    operation_id = "set-status",
    params(VersionPath),
    request_body = NewStatus,
    responses((status = 200, body = Entry)),
    security(("bearer" = []))
)]
pub async fn set_status(
    registry: Data<Registry>,
    principal: Principal,
    Json(body): Json<StatusBody>,
    _: MayLookUp,
    Path(path): Path<VersionPath>,
) -> Answer<JsonText<Entry>> {
    let catalog = &registry.catalog;
    let stored = stored_version(catalog, &path).await?;

    let version = Some(&stored.version);
    let updated = change_status(catalog, &principal, &stored.name, version, &body).await?;
    let updated = updated.first().ok_or_else(Problem::server_not_found)?;
    Ok(Entry::of(updated))
}

/// Change the status of every version
#[utoipa::path(
    patch,
    path = "/servers/{name}/status",
    operation_id = "set-all-statuses",
    params(ServerPath),
    request_body = NewStatus,
    responses((status = 200, body = UpdatedVersions)),
    security(("bearer" = []))
)]
pub async fn set_all_statuses(
    registry: Data<Registry>,
    principal: Principal,
    Json(body): Json<StatusBody>,
    _: MayLookUp,
    Path(path): Path<ServerPath>,
) -> Answer<JsonText<UpdatedVersions>> {
    let catalog = &registry.catalog;
    let name = stored_name(catalog, &path.name).await?;

    let updated = change_status(catalog, &principal, &name, None, &body).await?;
    Ok(UpdatedVersions::of(&updated))
}

/// Without a version, it changes them all.
async fn change_status(
    catalog: &Catalog,
    grant: &Grant,
    name: &ServerName,
    version: Option<&Version>,
    body: &StatusBody,
) -> Answer<Vec<StoredVersion>> {
    if !may_change_status(grant, name) {
        return Err(may_not_publish(grant, name));
    }
    if body.new.status == Status::Active && body.has_message {
        let detail = "statusMessage cannot be provided when setting status to active";
        return Err(Problem::new(400, detail));
    }

    let change = StatusChange {
        status: body.new.status,
        message: body.new.status_message.as_deref(),
        successor: None,
        by: grant,
    };
    Ok(catalog.set_status(name, version, change).await?)
}

/// The name as it is stored. In the path, its case may be off.
async fn stored_name(catalog: &Catalog, name: &ServerName) -> Answer<ServerName> {
    let stored = catalog.resolve(name).await?;
    stored.ok_or_else(Problem::server_not_found)
}

/// The version that the path names, deleted or not. Here `latest` is no alias.
async fn stored_version(catalog: &Catalog, path: &VersionPath) -> Answer<StoredVersion> {
    let name = stored_name(catalog, &path.name).await?;
    for version in path.version.spellings() {
        if let Some(stored) = catalog.version(&name, &version).await? {
            return Ok(stored);
        }
    }
    Err(Problem::server_not_found())
}
