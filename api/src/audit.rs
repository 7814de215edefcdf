//! Who asked, decided, applied or moderated what, when and why.

use actix_web::web::Data;
use mcpdex_catalog::AuditFilter;
use mcpdex_model::audit::{AuditAction, AuditRecord, Caller};
use mcpdex_service::{Answer, Json, Principal, Query, Registry, ServiceSettings};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::cursor::{self, CursorState, PageParams};

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it describes how an `AuditFilter` is read")]
struct AuditParams {
    /// A collection's slug.
    collection: Option<String>,
    #[param(inline)]
    action: Option<AuditAction>,
    /// A part of the actor's name or id.
    actor: Option<String>,
    /// A part of the server's name, URL or package.
    server: Option<String>,
    /// The first day, in UTC, such as 2026-01-31.
    from: Option<String>,
    /// The last day.
    to: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct AuditCursor {
    before: i64,
    filter: AuditFilter,
}

impl CursorState for AuditCursor {
    fn checked(self, _: &ServiceSettings) -> Answer<Self> {
        Ok(self)
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditPage {
    records: Vec<AuditRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// The audit records, newest first; an approver gets those of their own collections
#[utoipa::path(
    get,
    path = "/audit",
    operation_id = "audit",
    params(AuditParams, PageParams),
    responses((status = 200, body = AuditPage)),
    security(("bearer" = []))
)]
pub async fn list(
    registry: Data<Registry>,
    principal: Principal,
    Query(filter): Query<AuditFilter>,
    Query(page): Query<PageParams>,
) -> Answer<Json<AuditPage>> {
    let catalog = &registry.catalog;
    let scope = catalog.audit_scope(&Caller::of(&principal)).await?;

    let start = AuditCursor {
        before: i64::MAX,
        filter,
    };
    let AuditCursor { before, filter } =
        cursor::decode(page.cursor, &registry.settings)?.unwrap_or(start);
    let found = catalog
        .audit(&scope, &filter, Some(before), page.limit)
        .await?;

    let next = found
        .next_before
        .map(|before| AuditCursor { before, filter });
    Ok(Json(AuditPage {
        records: found.records,
        next_cursor: next.as_ref().map(cursor::encode),
    }))
}
