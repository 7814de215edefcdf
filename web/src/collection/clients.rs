//! How to point clients at a collection.

use mcpdex_catalog::Collection;
use mcpdex_install::Steps;
use mcpdex_model::{Server, collection::CollectionAccess};
use serde_json::json;

use crate::{
    links::Tab,
    page::Layout,
    server::{ServerParams, client_tabs, system_tabs},
};

pub struct ClientGuide {
    /// The base URL of the collection as a registry.
    pub registry_url: String,
    pub kiro_url: String,
    pub needs_token: bool,
    pub is_secret: bool,
    pub vscode_settings: String,
    pub clients: Vec<Tab>,
    pub systems: Vec<Tab>,
    /// They add the collection's own MCP endpoint to the chosen client.
    pub agent_steps: Vec<Steps>,
}

impl ClientGuide {
    /// `page` is the link to the page that the guide is on.
    pub fn new(
        layout: &Layout,
        collection: &Collection,
        page: &str,
        choices: &ServerParams,
    ) -> Self {
        let spec = &collection.spec;
        let registry_url = format!("{}/c/{}", layout.base, collection.key());
        let needs_token = layout.is_private && spec.access == CollectionAccess::Token;

        let server = as_server(&spec.slug, &registry_url, needs_token);
        let install = mcpdex_install::steps_on(choices.os, &server, &[choices.client]);
        let options = install.options.into_iter();
        let settings = json!({
            "chat.mcp.gallery.enabled": true,
            "chat.mcp.gallery.serviceUrl": registry_url,
        });

        let page = format!("{}{page}", layout.root);
        Self {
            kiro_url: format!("{registry_url}/kiro.json"),
            needs_token,
            is_secret: layout.is_private && spec.access == CollectionAccess::Link,
            vscode_settings: format!("{settings:#}"),
            clients: client_tabs(&page, choices),
            systems: system_tabs(&page, choices),
            agent_steps: options.flat_map(|option| option.clients).collect(),
            registry_url,
        }
    }
}

/// The entry that the collection's MCP endpoint would have.
fn as_server(slug: &str, registry_url: &str, needs_token: bool) -> Server {
    let mut remote = json!({"type": "streamable-http", "url": format!("{registry_url}/mcp")});
    if needs_token {
        remote["headers"] = json!([{
            "name": "Authorization",
            "value": "Bearer {token}",
            "isRequired": true,
            "variables": {"token": {"isRequired": true, "isSecret": true}},
        }]);
    }
    Server::read(&json!({
        "name": format!("dev.mcpdex/mcpdex-{slug}"),
        "version": env!("CARGO_PKG_VERSION"),
        "remotes": [remote],
    }))
}
