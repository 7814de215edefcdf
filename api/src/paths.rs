//! The variables of our paths.

use mcpdex_model::ServerName;
use mcpdex_service::VersionSegment;
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct ServerPath {
    /// The server's name, with its slash as %2F.
    #[param(value_type = String, min_length = 1)]
    pub name: ServerName,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct VersionPath {
    /// The server's name, with its slash as %2F.
    #[param(value_type = String, min_length = 1)]
    pub name: ServerName,
    /// An exact version. A GET also takes `latest`.
    #[param(value_type = String, min_length = 1)]
    pub version: VersionSegment,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct CollectionPath {
    /// The collection's slug.
    // Not a `Slug`, because the secret of a link may follow it.
    #[param(min_length = 1)]
    pub slug: String,
}
