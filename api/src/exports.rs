//! A collection as the allow-list of a managed client.

use actix_web::web::Data;
use mcpdex_catalog::{Collection, ListFilter};
use mcpdex_install::{KiroRegistry, ManagedSettings};
use mcpdex_model::{Server, VersionSelector};
use mcpdex_service::{Answer, Json, Registry, RequestedCollection};

/// The allow-list for Copilot's and Claude Code's managed settings
#[utoipa::path(
    get,
    path = "/managed-settings.json",
    operation_id = "managed-settings",
    responses((status = 200, body = ManagedSettings))
)]
pub async fn managed_settings(
    registry: Data<Registry>,
    RequestedCollection(collection): RequestedCollection,
) -> Answer<Json<ManagedSettings>> {
    let servers = served(&registry, collection, None).await?;
    Ok(Json(ManagedSettings::new(&servers)))
}

/// The registry file for Kiro and Amazon Q
#[utoipa::path(
    get,
    path = "/kiro.json",
    operation_id = "kiro",
    responses((status = 200, body = KiroRegistry))
)]
pub async fn kiro(
    registry: Data<Registry>,
    RequestedCollection(collection): RequestedCollection,
) -> Answer<Json<KiroRegistry>> {
    let servers = served(&registry, collection, Some(VersionSelector::Latest)).await?;
    Ok(Json(KiroRegistry::new(&servers)))
}

async fn served(
    registry: &Registry,
    collection: Collection,
    version: Option<VersionSelector>,
) -> Answer<Vec<Server>> {
    let filter = ListFilter {
        collection: Some(collection.spec.slug),
        version,
        ..ListFilter::default()
    };
    let versions = registry.catalog.list(&filter, None, usize::MAX).await?;
    Ok(versions.iter().map(|version| version.server()).collect())
}
