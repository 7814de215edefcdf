//! Install steps.

use actix_web::web::Data;
use mcpdex_install::{CLIENTS, Client, Install};
use mcpdex_model::VersionSelector;
use mcpdex_service::{Answer, FromQuery, Json, Params, Path, Problem, Query, Registry};
use utoipa::IntoParams;

use crate::paths::ServerPath;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct InstallParams {
    /// The default is the latest.
    #[param(value_type = Option<String>)]
    version: VersionSelector,
    /// One client's id, for its steps alone.
    client: Option<String>,
}

impl FromQuery for InstallParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            version: params.version()?,
            client: params.text("client"),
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
    Path(path): Path<ServerPath>,
    Query(params): Query<InstallParams>,
) -> Answer<Json<Install>> {
    let view = registry.view(&path.name, &params.version).await?;
    let clients = match &params.client {
        Some(id) => &[find_client(id)?],
        None => CLIENTS,
    };
    Ok(Json(mcpdex_install::steps(&view.installable(), clients)))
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
