//! A collection as the allow-list of a managed client.

use std::collections::HashSet;

use actix_web::web::Data;
use mcpdex_catalog::{Catalog, Collection, ListFilter, StoredVersion, VersionWalk};
use mcpdex_install::{
    AllowListFile, AllowedServer, KiroEntry, KiroRegistry, LeftOutList, ManagedSettings,
};
use mcpdex_model::{Digest, Server, VersionSelector, collection::CollectionSpec, json};
use mcpdex_service::{Answer, Registry, RequestedCollection};

use crate::{json_text::JsonText, streaming::Output};

/// A short list can come of reading very many entries. It is then sent as it goes, so the work
/// ends when the client has gone.
const BYTES_BETWEEN_FLUSHES: usize = 3 << 20;
/// A shorter entry is no cheaper to read.
const MIN_BYTES_PER_VERSION: usize = 1 << 10;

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
) -> Answer<JsonText<ManagedSettings>> {
    let mut servers = ServedServers::new(
        &registry.catalog,
        &collection,
        AllowListFile::ManagedSettings,
    );

    JsonText::write(async move |output| {
        // Each item is listed once. Items can be long, so only their digests are kept.
        let mut listed = HashSet::new();
        let mut count = 0;

        output.write(r#"{"allowedMcpServers":["#).await;
        while let Some(server) = servers.next(output).await? {
            for allowed in AllowedServer::all_of(&server) {
                let item = json::to_string(&allowed);
                if listed.insert(Digest::of(item.as_bytes())) {
                    output.start_item(&mut count).await;
                    output.write(&item).await;
                }
            }
        }
        output
            .write(r#"],"allowManagedMcpServersOnly":true}"#)
            .await;
        Ok(())
    })
    .await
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
) -> Answer<JsonText<KiroRegistry>> {
    let mut servers = ServedServers::new(&registry.catalog, &collection, AllowListFile::Kiro);

    JsonText::write(async move |output| {
        let mut count = 0;

        output.write(r#"{"servers":["#).await;
        while let Some(server) = servers.next(output).await? {
            if let Some(entry) = KiroEntry::new(&server) {
                output.start_item(&mut count).await;
                output.write_json(&entry).await;
            }
        }
        output.write("]}").await;
        Ok(())
    })
    .await
}

/// What the allow-lists leave out, and why
#[utoipa::path(
    get,
    path = "/left-out.json",
    operation_id = "left-out",
    responses((status = 200, body = LeftOutList))
)]
pub async fn left_out(
    registry: Data<Registry>,
    RequestedCollection(collection): RequestedCollection,
) -> Answer<JsonText<LeftOutList>> {
    let mut servers = ServedServers::new(
        &registry.catalog,
        &collection,
        AllowListFile::ManagedSettings,
    );

    JsonText::write(async move |output| {
        let mut count = 0;

        output.write(r#"{"leftOut":["#).await;
        while let Some(version) = servers.next_version(output).await? {
            let declared = version.server();
            let watched = servers.watched_part(&version, &declared).await?;
            let watched = watched.as_ref().unwrap_or(&declared);

            for &file in AllowListFile::ALL {
                if takes_only_latest(file) && !version.official.is_latest {
                    continue;
                }
                for item in file.left_out(&declared, watched) {
                    output.start_item(&mut count).await;
                    output.write_json(&item).await;
                }
            }
        }
        output.write("]}").await;
        Ok(())
    })
    .await
}

/// Kiro has one entry for each name.
fn takes_only_latest(file: AllowListFile) -> bool {
    file == AllowListFile::Kiro
}

/// The versions that a collection serves, one at a time. One member can have thousands.
struct ServedServers {
    catalog: Catalog,
    spec: CollectionSpec,
    versions: VersionWalk,
    /// Since the answer was last flushed.
    bytes_read: usize,
}

impl ServedServers {
    fn new(catalog: &Catalog, collection: &Collection, file: AllowListFile) -> Self {
        let filter = ListFilter {
            collection: Some(collection.spec.slug.clone()),
            version: takes_only_latest(file).then_some(VersionSelector::Latest),
            ..ListFilter::default()
        };
        Self {
            catalog: catalog.clone(),
            spec: collection.spec.clone(),
            versions: catalog.walk_by_name(filter),
            bytes_read: 0,
        }
    }

    async fn next_version(&mut self, output: &mut Output) -> Answer<Option<StoredVersion>> {
        if self.bytes_read > BYTES_BETWEEN_FLUSHES {
            self.bytes_read = 0;
            // JSON allows a space here, and an empty chunk would not be sent.
            output.write(" ").await;
            output.flush().await;
        }

        let version = self.versions.next().await?;
        if let Some(version) = &version {
            self.bytes_read += version.document.len().max(MIN_BYTES_PER_VERSION);
        }
        Ok(version)
    }

    async fn next(&mut self, output: &mut Output) -> Answer<Option<Server>> {
        let Some(version) = self.next_version(output).await? else {
            return Ok(None);
        };
        Ok(Some(self.catalog.allowed_part(&self.spec, &version).await?))
    }

    async fn watched_part(
        &self,
        version: &StoredVersion,
        declared: &Server,
    ) -> Answer<Option<Server>> {
        Ok(self
            .catalog
            .part_if_limited(&self.spec, version, declared)
            .await?)
    }
}
