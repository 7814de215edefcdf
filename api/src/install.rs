//! Install steps.

use actix_web::web::Data;
use mcpdex_catalog::{Catalog, StoredVersion};
use mcpdex_install::{CLIENTS, Client, Install, Os};
use mcpdex_model::{Server, ServerName, VersionSelector, observation::AuthKind};
use mcpdex_service::{
    Answer, FromQuery, Params, Path, Problem, Query, Registry, attach_advisories, mark_down,
    require_keys,
};
use utoipa::IntoParams;

use crate::{access::Scope, json_text::JsonText, paths::ServerPath, streaming::Output};

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct InstallParams {
    /// The default is the latest.
    #[param(value_type = Option<String>)]
    version: VersionSelector,
    /// One client's id, for its steps alone.
    client: Option<String>,
    /// `posix`, the default, or `windows`, whose commands are for PowerShell.
    #[param(value_type = Option<String>)]
    os: Os,
}

impl FromQuery for InstallParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            version: params.version()?,
            client: params.text("client"),
            os: params.word("os").unwrap_or(Os::Posix),
        })
    }
}

/// Install steps for every client
#[utoipa::path(
    get,
    path = "/servers/{name}/install",
    operation_id = "install",
    params(ServerPath, InstallParams),
    responses((status = 200, body = Install))
)]
pub async fn install(
    registry: Data<Registry>,
    scope: Scope,
    Path(path): Path<ServerPath>,
    Query(params): Query<InstallParams>,
) -> Answer<JsonText<Install>> {
    let (version, entry) = find(&registry, &scope, &path.name, &params.version).await?;
    let clients = match &params.client {
        Some(id) => vec![find_client(id)?],
        None => CLIENTS.to_vec(),
    };

    let server = installable(&registry.catalog, &version, entry).await?;
    JsonText::write(async move |output| {
        write_steps(output, params.os, &server, &clients).await;
        Ok(())
    })
    .await
}

/// The version with its entry. A collection leaves out what it cannot watch.
async fn find(
    registry: &Registry,
    scope: &Scope,
    name: &ServerName,
    version: &VersionSelector,
) -> Answer<(StoredVersion, Server)> {
    let Some(slug) = &scope.collection else {
        let version = registry.find_listed(name, version).await?;
        let entry = version.server();
        return Ok((version, entry));
    };

    let version = registry.find_served(slug, name, version).await?;
    let collection = registry.catalog.collection(slug).await?;
    let spec = collection.ok_or_else(Problem::server_not_found)?.spec;
    let entry = registry.catalog.allowed_part(&spec, &version).await?;
    Ok((version, entry))
}

/// Writes an [`Install`] one option at a time.
async fn write_steps(output: &mut Output, os: Os, server: &Server, clients: &[Client]) {
    output.write(r#"{"name":"#).await;
    output.write_json(&server.name).await;
    output.write(r#","version":"#).await;
    output.write_json(&server.version).await;

    output.write(r#","options":["#).await;
    let mut count = 0;
    for option in mcpdex_install::options(os, server, clients) {
        output.start_item(&mut count).await;
        output.write_json(&option).await;
    }
    output.write("]}").await;
}

/// The version's entry as it has to be installed. It reads only the observations that mention an
/// API key.
pub async fn installable(
    catalog: &Catalog,
    version: &StoredVersion,
    mut server: Server,
) -> Answer<Server> {
    if !version.advisories.is_empty() {
        let advisories = catalog.advisories_of(version, &server).await?;
        attach_advisories(&mut server, &advisories);
    }

    let observations = catalog.list_observations(version).await?;
    mark_down(
        &mut server,
        observations.iter().map(|listed| &listed.summary),
    );

    for listed in observations {
        if listed.summary.auth == Some(AuthKind::ApiKey)
            && let Some(observation) = catalog.load_outline(listed).await?
        {
            require_keys(&mut server, &observation);
        }
    }
    Ok(server)
}

pub fn find_client(id: &str) -> Answer<Client> {
    Client::find(id).ok_or_else(|| {
        let known = client_ids().join(", ");
        Problem::new(400, format!("The client must be one of {known}"))
    })
}

pub fn client_ids() -> Vec<&'static str> {
    CLIENTS.iter().map(|client| client.id).collect()
}
