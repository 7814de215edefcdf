//! Editors and desktop apps, which take a file or a link.

use base64::{Engine, prelude::BASE64_STANDARD};
use mcpdex_model::name::url_segment as encode;
use serde_json::{Map, Value, json};

use super::{Setup, json_config, line, shown, unsupported, without_empty};
use crate::{
    Config, Format, Steps,
    launch::{Launch, Pairs},
    text::{Blank, Text},
};

pub fn generic(setup: &Setup) -> Steps {
    let config = json_config(
        "the client's MCP settings",
        &setup.under("mcpServers", setup.common(["", "http", "sse"])),
    );
    let bridge = match setup.launch {
        Launch::Local { .. } => None,
        Launch::Remote { url, headers, .. } => line(
            &[&["npx", "-y", "mcp-remote", &url.shown()]],
            setup.options("--header", headers, ": "),
        ),
    };
    let notes = bridge
        .map(|command| format!("A client that speaks only stdio can run: {command}"))
        .into_iter()
        .collect();
    Steps {
        config,
        notes,
        ..Steps::default()
    }
}

fn header_names(headers: &Pairs) -> String {
    headers
        .iter()
        .map(|(name, _)| name.as_str())
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn claude_desktop(setup: &Setup) -> Steps {
    match setup.launch {
        Launch::Local { .. } => Steps {
            config: json_config("claude_desktop_config.json", &setup.under("mcpServers", setup.common([""; 3]))),
            notes: vec![r"The file is in ~/Library/Application Support/Claude/ or %APPDATA%\Claude\. claude.ai runs no local servers.".into()],
            ..Steps::default()
        },
        Launch::Remote { url, .. } if url.shown().starts_with("http://") => {
            unsupported("Claude connects from its own servers, so it needs a public https URL; the steps for other clients show a bridge.")
        }
        Launch::Remote { url, headers, .. } => {
            let form = "https://claude.ai/customize/connectors?modal=add-custom-connector";
            let headers = (!headers.is_empty()).then(|| format!("In the form, add the request headers {}.", header_names(headers)));
            Steps {
                link: Some(format!("{form}&connectorName={}&connectorUrl={}", setup.key, encode(&url.shown()))),
                notes: [format!("Add a custom connector with the URL {}", url.shown())].into_iter().chain(headers).collect(),
                ..Steps::default()
            }
        }
    }
}

pub fn chatgpt(setup: &Setup) -> Steps {
    match setup.launch {
        Launch::Remote { url, .. } if url.shown().starts_with("http://") => {
            unsupported("ChatGPT needs a public https URL.")
        }
        Launch::Remote { headers, .. } if !headers.is_empty() => unsupported(&format!(
            "ChatGPT has no field for the headers that this server asks for ({}).",
            header_names(headers)
        )),
        Launch::Remote { url, .. } => {
            let how = format!(
                "Turn on developer mode under Settings, Apps, Advanced; then create an app with the URL {}",
                url.shown()
            );
            Steps {
                notes: vec![how],
                ..Steps::default()
            }
        }
        Launch::Local { .. } => unsupported("ChatGPT connects to remote servers only."),
    }
}

pub fn cursor(setup: &Setup) -> Steps {
    let server = setup.common([""; 3]);
    let packed = encode(&BASE64_STANDARD.encode(server.to_string()));
    Steps {
        link: Some(format!(
            "https://cursor.com/install-mcp?name={}&config={packed}",
            setup.key
        )),
        config: json_config("~/.cursor/mcp.json", &setup.under("mcpServers", server)),
        ..Steps::default()
    }
}

/// The key is the full name, which is what a registry policy matches on.
pub fn vscode(setup: &Setup) -> Steps {
    let asked =
        |text: &Text| Value::from(text.render(&|blank| Some(format!("${{input:{}}}", blank.id))));
    let object = |pairs: &Pairs| {
        pairs
            .iter()
            .map(|(name, value)| (name.clone(), asked(value)))
            .collect::<Map<_, _>>()
    };
    let server = without_empty(match setup.launch {
        Launch::Local { command, args, env } => {
            json!({"type": "stdio", "command": command, "args": args.iter().map(asked).collect::<Vec<_>>(), "env": object(env)})
        }
        Launch::Remote {
            url,
            is_sse,
            headers,
        } => {
            json!({"type": if *is_sse { "sse" } else { "http" }, "url": asked(url), "headers": object(headers)})
        }
    });
    let input = |blank: &Blank| {
        let plain = |text: &str| Text::literal(&mcpdex_model::text::one_line(text, 200)).shown();
        let description = plain(blank.description.as_ref().unwrap_or(&blank.id));
        match blank
            .choices
            .iter()
            .map(|choice| plain(choice))
            .collect::<Vec<_>>()
        {
            choices if choices.is_empty() => {
                json!({"type": "promptString", "id": blank.id, "description": description, "password": blank.is_secret})
            }
            choices => {
                json!({"type": "pickString", "id": blank.id, "description": description, "options": choices})
            }
        }
    };
    let (name, inputs) = (
        &setup.server.name,
        setup.blanks().into_iter().map(input).collect::<Value>(),
    );
    let mut flat = json!({"name": name});
    for (key, value) in server
        .as_object()
        .into_iter()
        .flatten()
        .chain([(&"inputs".to_owned(), &inputs)])
    {
        flat[key] = value.clone();
    }
    let asks = if inputs == json!([]) {
        String::new()
    } else {
        format!("&inputs={}", encode(&inputs.to_string()))
    };
    Steps {
        command: line(&[&["code", "--add-mcp"]], [without_empty(flat).to_string()]),
        link: Some(format!(
            "https://vscode.dev/redirect/mcp/install?name={}&config={}{asks}",
            encode(name),
            encode(&server.to_string())
        )),
        config: json_config(
            ".vscode/mcp.json",
            &without_empty(json!({"inputs": inputs, "servers": {name: server}})),
        ),
        ..Steps::default()
    }
}

pub fn windsurf(setup: &Setup) -> Steps {
    let server = match setup.launch {
        Launch::Local { .. } => setup.common([""; 3]),
        Launch::Remote { url, headers, .. } => {
            without_empty(json!({"serverUrl": url.shown(), "headers": setup.object(headers)}))
        }
    };
    Steps {
        config: json_config(
            "~/.config/devin/mcp_config.json",
            &setup.under("mcpServers", server),
        ),
        notes: vec!["Older builds read ~/.codeium/windsurf/mcp_config.json.".into()],
        ..Steps::default()
    }
}

pub fn zed(setup: &Setup) -> Steps {
    Steps {
        config: json_config(
            "~/.config/zed/settings.json",
            &setup.under("context_servers", setup.common([""; 3])),
        ),
        ..Steps::default()
    }
}

pub fn goose(setup: &Setup) -> Steps {
    let key = &setup.key;
    let (extension, command, query) = match setup.launch {
        Launch::Local { command, args, env } => {
            let (secrets, plain): (Pairs, Pairs) = env
                .iter()
                .cloned()
                .partition(|(_, value)| value.only_secret_after("").is_some());
            let plain: Map<_, _> = plain
                .iter()
                .map(|(name, value)| (name.clone(), value.shown().into()))
                .collect();
            let secrets: Vec<_> = secrets.iter().map(|(name, _)| name).collect();
            let extension = json!({"type": "stdio", "cmd": command, "args": shown(args), "envs": plain, "env_keys": secrets});
            // A link carries no values: Goose asks for each variable.
            let words = shown(args)
                .into_iter()
                .map(|arg| format!("&arg={}", encode(&arg)));
            let rest: String = words
                .chain(env.iter().map(|(name, _)| format!("&env={name}%3D{name}")))
                .collect();
            (
                extension,
                None,
                ["npx", "uvx", "docker"]
                    .contains(&command.as_str())
                    .then(|| format!("cmd={command}{rest}")),
            )
        }
        Launch::Remote { url, headers, .. } => {
            let secrets: Vec<_> = headers
                .iter()
                .flat_map(|(_, value)| value.blanks())
                .filter(|blank| blank.is_secret)
                .map(|blank| &blank.id)
                .collect();
            let extension = json!({"type": "streamable_http", "uri": url.shown(), "headers": setup.object(headers), "env_keys": secrets});
            let once = line(
                &[&[
                    "goose",
                    "session",
                    "--with-streamable-http-extension",
                    &url.shown(),
                ]],
                [],
            );
            // Header values are decoded twice.
            let rest: String = headers
                .iter()
                .map(|(name, value)| {
                    format!("&header={name}%3D{}", encode(&encode(&value.shown())))
                })
                .collect();
            (
                extension,
                once.filter(|_| headers.is_empty()),
                Some(format!("url={}{rest}", encode(&url.shown()))),
            )
        }
    };
    let mut extension = without_empty(extension);
    (
        extension["name"],
        extension["enabled"],
        extension["timeout"],
    ) = (json!(key), json!(true), json!(300));
    let text = serde_norway::to_string(&setup.under("extensions", extension)).ok();
    Steps {
        command,
        config: text.map(|text| Config {
            path: "~/.config/goose/config.yaml",
            format: Format::Yaml,
            text,
        }),
        link: query.map(|query| format!("goose://extension?name={key}&{query}")),
        ..Steps::default()
    }
}
