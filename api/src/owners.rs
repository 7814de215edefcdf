//! What a publisher asks about their own login and their own servers.

use actix_web::web::Data;
use mcpdex_catalog::BriefObservation;
use mcpdex_model::{
    ServerName, Status, Timestamp, Version,
    findings::Finding,
    grant::{LoginMethod, NamespaceProof},
    observation::Observed,
};
use mcpdex_service::{Answer, Json, Path, Principal, Problem, Registry};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{access::Owner, paths::ServerPath};

const MAX_CHECKS: usize = 32;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// How the change log names you: `method:subject`.
    id: String,
    /// Your name, your domain or your token's label.
    name: String,
    method: LoginMethod,
    /// An administrator may publish every name.
    admin: bool,
    /// Patterns of the names that you may publish.
    publish: Vec<String>,
    /// Why you may publish fewer names than you expect.
    notes: Vec<String>,
}

/// Whom your token stands for, and what it may publish
#[utoipa::path(
    get,
    path = "/whoami",
    operation_id = "whoami",
    responses((status = 200, body = Identity)),
    security(("bearer" = []))
)]
pub async fn whoami(Principal(grant): Principal) -> Answer<Json<Identity>> {
    let conflicts = grant.withheld.iter().map(NamespaceProof::conflict);
    let notes = conflicts.chain(grant.note.clone()).collect();

    Ok(Json(Identity {
        id: grant.actor(),
        name: grant.display_name(),
        method: grant.method,
        admin: grant.admin,
        publish: grant.publish,
        notes,
    }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerChecks {
    #[schema(value_type = String)]
    name: ServerName,
    /// The latest version.
    #[schema(value_type = String)]
    version: Version,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_message: Option<String>,
    /// Whether a crawl that somebody asked for has yet to end.
    crawl_queued: bool,
    /// One for each endpoint or package and each source.
    checks: Vec<Check>,
    /// Whether there are more than `checks` holds. `observations` has them all.
    has_more: bool,
}

/// An observation without the server's tools.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    observed: Observed,
    #[serde(skip_serializing_if = "Option::is_none")]
    checked_at: Option<Timestamp>,
    /// Why the last check failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    /// Absent if the observation is too large to be read here. `observations` has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<Finding>>,
}

impl From<BriefObservation> for Check {
    fn from(brief: BriefObservation) -> Self {
        let report = brief.report;
        Self {
            observed: brief.summary,
            checked_at: report.as_ref().and_then(|report| report.checked_at),
            detail: report.as_ref().and_then(|report| report.detail.clone()),
            findings: report.map(|report| report.findings),
        }
    }
}

/// The status and findings of a server that you may publish, even if it is deleted
#[utoipa::path(
    get,
    path = "/servers/{name}/checks",
    operation_id = "checks",
    params(ServerPath),
    responses((status = 200, body = ServerChecks)),
    security(("bearer" = []))
)]
pub async fn checks(
    registry: Data<Registry>,
    _owner: Owner,
    Path(path): Path<ServerPath>,
) -> Answer<Json<ServerChecks>> {
    let catalog = &registry.catalog;
    let patterns = [path.name.to_string()];
    let latest = catalog.latest_matching(&patterns, 0, 1).await?.pop();
    let latest = latest.ok_or_else(Problem::server_not_found)?;

    // In this order, a crawl that is said to have ended is in the checks.
    let crawl_queued = catalog.is_crawl_asked_for(&latest).await?;
    let observations = catalog.brief_observations(&latest, MAX_CHECKS + 1).await?;
    let has_more = observations.len() > MAX_CHECKS;
    let shown = observations.into_iter().take(MAX_CHECKS);

    Ok(Json(ServerChecks {
        name: latest.name,
        version: latest.version,
        status: latest.official.status,
        status_message: latest.official.status_message,
        crawl_queued,
        checks: shown.map(Check::from).collect(),
        has_more,
    }))
}
