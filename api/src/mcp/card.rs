//! The registry's own server card.

use actix_web::{HttpResponse, web::Data};
use mcpdex_model::observation::TransportKind;
use mcpdex_service::{Answer, Registry};
use serde::Serialize;

use super::era::{LEGACY_REVISIONS, MODERN_REVISION};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ServerCard<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    name: &'static str,
    title: &'static str,
    description: &'static str,
    version: &'static str,
    website_url: &'a str,
    remotes: [Remote; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Remote {
    #[serde(rename = "type")]
    transport: TransportKind,
    url: String,
    supported_protocol_versions: Vec<&'static str>,
}

pub async fn card(registry: Data<Registry>) -> Answer {
    let base = &registry.site.base;
    let mut revisions = vec![MODERN_REVISION];
    revisions.extend(LEGACY_REVISIONS);

    let card = ServerCard {
        schema: "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json",
        name: "dev.mcpdex/registry",
        title: "mcpdex",
        description: "Search a registry of MCP servers, see what each offers, and get install steps.",
        version: env!("CARGO_PKG_VERSION"),
        website_url: base,
        remotes: [Remote {
            transport: TransportKind::StreamableHttp,
            url: format!("{base}/mcp"),
            supported_protocol_versions: revisions,
        }],
    };
    Ok(HttpResponse::Ok()
        .content_type("application/mcp-server-card+json")
        .json(card))
}
