//! Publishing a version, and its checks alone.

use actix_web::web::Data;
use mcpdex_catalog::Publication;
use mcpdex_model::{grant::Grant, server::PUBLISHER_META, trust::PackageTrust, validate::Issue};
use mcpdex_service::{Answer, Json, Principal, Registry};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    access::may_not_publish,
    entries::Entry,
    json_text::JsonText,
    submission::{Purpose, Submission},
};

const MAX_PUBLISHER_META_BYTES: usize = 4096;

/// Publish a version
#[utoipa::path(
    post,
    path = "/publish",
    operation_id = "publish",
    responses((status = 200, body = Entry)),
    security(("bearer" = []))
)]
pub async fn publish(
    registry: Data<Registry>,
    principal: Principal,
    Json(submission): Json<Submission>,
) -> Answer<JsonText<Entry>> {
    let packages = check_all(&registry, &principal, &submission).await?;

    let publication = Publication {
        document: &submission.document,
        by: &principal,
        packages,
    };
    match registry.catalog.publish(publication).await {
        Ok(stored) => Ok(Entry::of(&stored)),
        Err(error) => Err(Purpose::Publish.explain(error)),
    }
}

#[derive(Serialize, ToSchema)]
pub struct PublishCheck {
    /// Always true: a failed check is answered as an error.
    valid: bool,
    /// Warnings and advice.
    issues: Vec<Issue>,
    packages: Vec<PackageTrust>,
}

/// Make every check of a publish, with the same errors, and store nothing
#[utoipa::path(
    post,
    path = "/publish-check",
    operation_id = "publish-check",
    responses((status = 200, body = PublishCheck)),
    security(("bearer" = []))
)]
pub async fn check(
    registry: Data<Registry>,
    principal: Principal,
    Json(submission): Json<Submission>,
) -> Answer<Json<PublishCheck>> {
    let packages = check_all(&registry, &principal, &submission).await?;
    Ok(Json(PublishCheck {
        valid: true,
        issues: submission.issues,
        packages,
    }))
}

#[derive(Serialize, ToSchema)]
pub struct Validation {
    /// No issue is an error.
    valid: bool,
    issues: Vec<Issue>,
}

/// Check a server.json, with no look-ups
#[utoipa::path(
    post,
    path = "/validate",
    operation_id = "validate",
    responses((status = 200, body = Validation))
)]
pub async fn validate(Json(submission): Json<Submission>) -> Answer<Json<Validation>> {
    let valid = submission.errors().next().is_none();
    Ok(Json(Validation {
        valid,
        issues: submission.issues,
    }))
}

/// Every check of a publish. Returns what was learnt about the packages.
async fn check_all(
    registry: &Registry,
    grant: &Grant,
    submission: &Submission,
) -> Answer<Vec<PackageTrust>> {
    let purpose = Purpose::Publish;
    let document = &submission.document;
    if !grant.may_publish(document.name()) {
        return Err(may_not_publish(grant, document.name()));
    }

    submission.check_rules(purpose)?;
    check_publisher_meta(document.value())?;

    // Before the packages, so that a repeated publish is refused without asking their registries.
    registry
        .catalog
        .check_publish(document.name(), document.version())
        .await
        .map_err(|error| purpose.explain(error))?;
    submission.check_packages(registry, grant, purpose).await
}

fn check_publisher_meta(document: &Value) -> Answer<()> {
    let size = size_as_go_writes_it(&document["_meta"][PUBLISHER_META]);
    if size <= MAX_PUBLISHER_META_BYTES {
        return Ok(());
    }
    Err(Purpose::Publish.refusal(format!(
        "_meta.{PUBLISHER_META} extension exceeds 4KB limit ({size} bytes); \
         shorten it to {MAX_PUBLISHER_META_BYTES}"
    )))
}

/// The official registry measures JSON in which `<`, `>` and `&` are escaped, six bytes each.
fn size_as_go_writes_it(value: &Value) -> usize {
    let text = value.to_string();
    text.len() + 5 * text.matches(['<', '>', '&']).count()
}
