//! A server as the allow-lists of managed clients name it.

use mcpdex_model::{Server, text::clip};
use serde_json::{Value, json};

use crate::{
    OptionKind,
    launch::{Launch, Reader},
    plans,
    text::Text,
};

/// The items for `allowedMcpServers`. A blank or a `*` would allow more than the entry, so those are left out.
pub fn allowed_mcp_servers(server: &Server) -> Vec<Value> {
    let is_exact =
        |text: &Text| text.blanks().next().is_none() && !text.shown().contains(['*', '{']);
    let urls = server.remotes.iter().map(|remote| &remote.url);
    let urls = urls.filter(|url| {
        url.starts_with("http")
            && !url.contains(['$', '{', '*'])
            && Text::literal(url).is_printable()
    });
    let command = |launch| match launch {
        Launch::Local { command, args, .. } if args.iter().all(is_exact) => {
            let words: Vec<_> = [command]
                .into_iter()
                .chain(args.iter().map(Text::shown))
                .collect();
            Some(json!({"serverCommand": words}))
        }
        _ => None,
    };
    let commands = plans(server)
        .filter(|plan| plan.kind == OptionKind::Package)
        .filter_map(|plan| command(plan.launch.ok()?));
    urls.map(|url| json!({"serverUrl": url}))
        .chain(commands)
        .collect()
}

/// The server in Kiro's narrower schema, where one entry that breaks it voids the whole file.
pub fn kiro_server(server: &Server) -> Option<Value> {
    let pairs = |pairs: Vec<(String, Text)>| {
        pairs
            .iter()
            .map(|(name, value)| json!({"name": name, "value": value.shown()}))
            .collect::<Value>()
    };
    let remote = server.remotes.iter().find_map(|remote| {
        match Reader::default().remote(remote, &remote.variables) {
            Ok(Launch::Remote { url, headers, .. }) if url.blanks().next().is_none() => {
                Some(json!({"type": remote.kind, "url": url.shown(), "headers": pairs(headers)}))
            }
            _ => None,
        }
    });
    let runnable = server.packages.iter().find(|package| {
        ["npm", "pypi", "oci"].contains(&package.registry_type.as_str())
            && matches!(
                crate::package::plan(package, &server.name).launch,
                Ok(Launch::Local { .. })
            )
    });
    let package = runnable.map(|package| {
        let positional = |inputs| Reader::default().arguments(inputs).iter().map(|word| json!({"type": "positional", "value": word.shown()})).collect::<Value>();
        let mut listed = json!({
            "registryType": package.registry_type,
            "identifier": package.identifier,
            "transport": {"type": "stdio"},
            "runtimeArguments": positional(&package.runtime_arguments),
            "packageArguments": positional(&package.package_arguments),
            "environmentVariables": pairs(Reader::default().pairs(&package.environment_variables, "environment variable")),
        });
        if let Some(base) = &package.registry_base_url {
            listed["registryBaseUrl"] = json!(base);
        }
        listed
    });
    // Kiro runs the package at the server's version. No namespace holds an underscore, so names stay distinct.
    let version = runnable
        .filter(|_| remote.is_none())
        .and_then(|package| package.version.as_ref())
        .unwrap_or(&server.version);
    let description = if server.description.is_empty() {
        &server.name
    } else {
        &server.description
    };
    let mut listed = json!({"name": server.name.replace('/', "_"), "title": clip(server.display_title(), 100), "description": clip(description, 100), "version": version});
    match (remote, package) {
        (Some(remote), _) => listed["remotes"] = json!([remote]),
        (None, package) => listed["packages"] = json!([package?]),
    }
    Some(json!({"server": listed}))
}
