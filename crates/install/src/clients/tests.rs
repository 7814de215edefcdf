//! The same few servers, as each client gets them.

use mcpdex_model::Server;
use serde_json::{Value, json};

use super::{CLIENTS, Client};
use crate::{
    Os, Steps,
    testing::{SERVER_NAME, TOKEN_ID, URL, merged, package, parsed, remote, server},
};

fn with_package(members: Value) -> Server {
    server(json!({"packages": [package("npm", members)]}))
}

fn with_remote(members: Value) -> Server {
    server(json!({"remotes": [remote(members)]}))
}

fn package_with_secret() -> Server {
    let key = json!({"name": "KEY", "isRequired": true, "isSecret": true});
    with_package(json!({"environmentVariables": [key]}))
}

fn remote_with_token() -> Server {
    let header = json!({"name": "Authorization", "value": "Bearer {token}", "isSecret": true});
    with_remote(json!({"headers": [header]}))
}

fn steps(client_id: &str, server: &Server) -> Steps {
    steps_on(Os::Posix, client_id, server)
}

fn steps_on(os: Os, client_id: &str, server: &Server) -> Steps {
    let client = Client::find(client_id).unwrap();
    let mut install = crate::steps_on(os, server, &[client]);
    install.options[0].clients.remove(0)
}

/// The server's own object in the client's settings file.
fn settings(client_id: &str, server: &Server) -> Value {
    let mut file = parsed(&steps(client_id, server).config.unwrap());
    match client_id {
        "vscode" => file["servers"][SERVER_NAME].take(),
        "copilot-cli" => file["mcpServers"][SERVER_NAME].take(),
        "codex" => file["mcp_servers"]["weather"].take(),
        "zed" => file["context_servers"]["weather"].take(),
        "goose" => file["extensions"]["weather"].take(),
        "opencode" => file["mcp"]["weather"].take(),
        "cline" => file["mcpServers"]["weather"]["transport"].take(),
        _ => file["mcpServers"]["weather"].take(),
    }
}

fn goose_extension(members: Value) -> Value {
    let common = json!({"name": "weather", "enabled": true, "timeout": 300});
    merged(common, members)
}

#[test]
fn each_client_is_found_by_its_own_id() {
    for client in CLIENTS {
        assert_eq!(Client::find(client.id).unwrap().title, client.title);
    }
    assert!(Client::find("unknown").is_none());
}

#[test]
fn a_package_has_each_clients_shape() {
    let args = json!(["-y", "pkg@1.0.0"]);
    let untyped = |secret: &str| json!({"command": "npx", "args": args, "env": {"KEY": secret}});
    let typed = |secret: &str| merged(untyped(secret), json!({"type": "stdio"}));
    let goose = json!({"type": "stdio", "cmd": "npx", "args": args, "env_keys": ["KEY"]});
    let opencode = json!({
        "type": "local",
        "command": ["npx", "-y", "pkg@1.0.0"],
        "environment": {"KEY": "{env:KEY}"},
    });

    for (client, expected) in [
        ("claude-code", typed("${KEY}")),
        ("claude-desktop", untyped("<KEY>")),
        ("vscode", typed("${input:KEY}")),
        ("cursor", untyped("${env:KEY}")),
        (
            "codex",
            json!({"command": "npx", "args": args, "env_vars": ["KEY"]}),
        ),
        ("gemini", untyped("${KEY}")),
        ("windsurf", untyped("${env:KEY}")),
        ("zed", untyped("<KEY>")),
        ("cline", typed("<KEY>")),
        ("goose", goose_extension(goose)),
        ("pi", untyped("${KEY}")),
        ("opencode", opencode),
        (
            "copilot-cli",
            merged(typed("${KEY}"), json!({"tools": ["*"]})),
        ),
        ("jetbrains", untyped("<KEY>")),
        ("kiro", untyped("${KEY}")),
        ("generic", untyped("<KEY>")),
    ] {
        let actual = settings(client, &package_with_secret());
        assert_eq!(actual, expected, "{client}");
    }
}

#[test]
fn a_remote_has_each_clients_shape() {
    let headers = |secret: &str| {
        let value = format!("Bearer {}", secret.replace("ID", TOKEN_ID));
        json!({"Authorization": value})
    };
    let untyped = |secret: &str| json!({"url": URL, "headers": headers(secret)});
    let typed = |name: &str, secret: &str| merged(untyped(secret), json!({"type": name}));
    let codex = json!({"url": URL, "bearer_token_env_var": TOKEN_ID});
    let windsurf = json!({"serverUrl": URL, "headers": headers("${env:ID}")});
    let goose = json!({
        "type": "streamable_http",
        "description": SERVER_NAME,
        "uri": URL,
        "headers": headers("${ID}"),
        "env_keys": [TOKEN_ID],
    });

    for (client, expected) in [
        ("claude-code", typed("http", "${ID}")),
        ("vscode", typed("http", "${input:ID}")),
        ("cursor", untyped("${env:ID}")),
        ("codex", codex),
        ("gemini", typed("http", "${ID}")),
        ("windsurf", windsurf),
        ("zed", untyped("<ID>")),
        ("cline", typed("streamableHttp", "<ID>")),
        ("goose", goose_extension(goose)),
        ("pi", untyped("${ID}")),
        ("opencode", typed("remote", "{env:ID}")),
        (
            "copilot-cli",
            merged(typed("http", "${ID}"), json!({"tools": ["*"]})),
        ),
        ("jetbrains", untyped("<ID>")),
        ("kiro", untyped("${ID}")),
        ("generic", typed("http", "<ID>")),
    ] {
        assert_eq!(settings(client, &remote_with_token()), expected, "{client}");
    }
}

#[test]
fn a_command_adds_a_package() {
    let server = with_package(json!({"environmentVariables": [{"name": "A", "value": "1"}]}));

    for (client, start) in [
        ("claude-code", "claude mcp add weather -e 'A=1' -- npx"),
        ("codex", "codex mcp add weather --env 'A=1' -- npx"),
        ("gemini", "gemini mcp add -s user -e 'A=1' weather npx --"),
        (
            "copilot-cli",
            "copilot mcp add com.example/weather --env 'A=1' -- npx",
        ),
        ("pi", "pi mcp add weather --env 'A=1' -- npx"),
        ("opencode", "opencode mcp add weather --env 'A=1' -- npx"),
    ] {
        let command = steps(client, &server).command.unwrap();
        assert_eq!(command, format!("{start} -y pkg@1.0.0"));
    }
}

#[test]
fn a_command_adds_a_remote() {
    for (client, start) in [
        ("claude-code", "claude mcp add --transport http weather"),
        ("codex", "codex mcp add weather --url"),
        ("gemini", "gemini mcp add -s user -t http weather"),
        ("cline", "cline mcp install weather --yes --transport http"),
        ("goose", "goose session --with-streamable-http-extension"),
        (
            "copilot-cli",
            "copilot mcp add --transport http com.example/weather",
        ),
        ("pi", "pi mcp add weather --url"),
        ("opencode", "opencode mcp add weather --url"),
    ] {
        let command = steps(client, &with_remote(json!({}))).command.unwrap();
        assert_eq!(command, format!("{start} {URL}"));
    }
}

#[test]
fn there_is_no_command_where_a_flag_is_missing() {
    let with_header = with_remote(json!({"headers": [{"name": "X-Region", "value": "eu"}]}));

    for (client, server) in [
        ("cline", &package_with_secret()),
        ("codex", &package_with_secret()),
        ("codex", &with_header),
        ("goose", &with_header),
    ] {
        let steps = steps(client, server);
        assert_eq!(steps.command, None, "{client}");
        assert!(steps.config.is_some(), "{client}");
    }
}

#[test]
fn a_link_carries_the_encoded_server() {
    let encoded_url = "https%3A%2F%2Fw.example%2Fmcp";

    for (client, ending) in [
        (
            "claude-desktop",
            format!("&connectorName=weather&connectorUrl={encoded_url}"),
        ),
        (
            "cursor",
            "?name=weather&config=eyJ1cmwiOiJodHRwczovL3cuZXhhbXBsZS9tY3AifQ%3D%3D".to_owned(),
        ),
        (
            "kiro",
            format!("?name=weather&config=%7B%22url%22%3A%22{encoded_url}%22%7D"),
        ),
        ("goose", format!("?name=weather&url={encoded_url}")),
        ("vscode", format!("%22url%22%3A%22{encoded_url}%22%7D")),
    ] {
        let link = steps(client, &with_remote(json!({}))).link.unwrap();
        assert!(link.ends_with(&ending), "{link}");
    }
}

#[test]
fn goose_links_only_to_the_runners_that_it_accepts() {
    let npx = steps("goose", &package_with_secret());
    let bunx = steps("goose", &with_package(json!({"runtimeHint": "bunx"})));

    assert_eq!(
        npx.link.unwrap(),
        "goose://extension?name=weather&cmd=npx&arg=-y&arg=pkg%401.0.0&env=KEY%3DKEY"
    );
    assert_eq!(bunx.link, None);
}

#[test]
fn codex_takes_a_secret_header_from_a_variable() {
    let server = with_remote(json!({"headers": [
        {"name": "Token", "isRequired": true, "isSecret": true},
        {"name": "X-Region", "value": "eu"},
    ]}));

    let expected = json!({
        "url": URL,
        "env_http_headers": {"Token": TOKEN_ID},
        "http_headers": {"X-Region": "eu"},
    });
    assert_eq!(settings("codex", &server), expected);
}

#[test]
fn vscode_asks_for_each_placeholder() {
    let server = with_package(json!({"environmentVariables": [
        {"name": "MODE", "isRequired": true, "choices": ["fast", "${HOME}"]},
        {"name": "KEY", "isRequired": true, "isSecret": true, "description": "Your\nkey"},
    ]}));

    let file = parsed(&steps("vscode", &server).config.unwrap());

    let expected = json!([
        {"type": "promptString", "id": "KEY", "description": "Your key", "password": true},
        {"type": "pickString", "id": "MODE", "description": "MODE", "options": ["fast", "<HOME>"]},
    ]);
    assert_eq!(file["inputs"], expected);
}

#[test]
fn notes_say_how_to_give_a_secret() {
    for (client, expected) in [
        ("zed", vec!["Replace <KEY> with your own."]),
        ("cursor", vec!["Set KEY in the client's environment."]),
        (
            "vscode",
            vec!["With .mcp.json: Set KEY in the client's environment."],
        ),
    ] {
        assert_eq!(steps(client, &package_with_secret()).notes, expected);
    }
}

#[test]
fn a_client_says_why_it_cannot_use_a_server() {
    let sse = with_remote(json!({"type": "sse"}));
    let plain_http = with_remote(json!({"url": "http://w.example/mcp"}));

    for (client, server, reason) in [
        ("codex", &sse, "old SSE transport"),
        ("zed", &sse, "old SSE transport"),
        ("goose", &sse, "old SSE transport"),
        ("pi", &sse, "old SSE transport"),
        ("claude-desktop", &plain_http, "public https URL"),
        ("chatgpt", &plain_http, "public https URL"),
        ("chatgpt", &remote_with_token(), "(Authorization)"),
        ("chatgpt", &package_with_secret(), "remote servers only"),
    ] {
        let refusal = steps(client, server).unsupported.unwrap();
        assert!(refusal.contains(reason), "{client}: {refusal}");
    }
}

#[test]
fn claude_desktop_gives_each_header_with_its_value() {
    let server = with_remote(json!({"headers": [
        {"name": "Authorization", "value": "Bearer {token}", "isSecret": true},
        {"name": "X-Region", "value": "eu"},
    ]}));

    let expected = [
        format!("In the form, add the request header Authorization: Bearer <{TOKEN_ID}>"),
        "In the form, add the request header X-Region: eu".to_owned(),
        format!("Replace <{TOKEN_ID}> with your own."),
    ];
    assert_eq!(steps("claude-desktop", &server).notes[1..], expected);
}

#[test]
fn goose_gets_args_even_if_there_are_none() {
    let server = server(json!({"packages": [package("cargo", json!({}))]}));

    assert_eq!(settings("goose", &server)["args"], json!([]));
}

#[test]
fn gemini_gets_a_name_without_underscores() {
    let server = server(json!({"name": "com.example/_my_maps", "remotes": [remote(json!({}))]}));

    let steps = steps("gemini", &server);

    assert!(steps.command.unwrap().contains(" my-maps "));
    assert_eq!(
        parsed(&steps.config.unwrap())["mcpServers"]["my-maps"]["url"],
        URL
    );
}

#[test]
fn gemini_takes_a_value_with_an_equals_sign_only_from_its_file() {
    let server = with_package(json!({"environmentVariables": [{"name": "A", "value": "b=c"}]}));

    assert_eq!(steps("gemini", &server).command, None);
    assert_eq!(settings("gemini", &server)["env"]["A"], "b=c");
}

#[test]
fn vscode_also_gets_the_portable_file() {
    let config = steps("vscode", &package_with_secret())
        .alternative_config
        .unwrap();

    assert_eq!(config.path, ".mcp.json");
    let expected = json!({"mcpServers": {SERVER_NAME: {
        "type": "stdio",
        "command": "npx",
        "args": ["-y", "pkg@1.0.0"],
        "env": {"KEY": "${KEY}"},
    }}});
    assert_eq!(parsed(&config), expected);
}

#[test]
fn on_windows_only_a_batch_file_goes_through_cmd() {
    let python = server(json!({"packages": [package("pypi", json!({}))]}));

    for (client, server, expected) in [
        (
            "claude-code",
            &package_with_secret(),
            "claude mcp add weather -e 'KEY=${KEY}' '--' cmd /c npx -y pkg@1.0.0",
        ),
        (
            "claude-code",
            &python,
            "claude mcp add weather '--' uvx pkg@1.0.0",
        ),
        (
            "pi",
            &with_package(json!({})),
            "pi mcp add weather '--' npx -y pkg@1.0.0",
        ),
    ] {
        let command = steps_on(Os::Windows, client, server).command;
        assert_eq!(command.as_deref(), Some(expected));
    }
}

#[test]
fn on_windows_no_path_is_a_posix_one() {
    for client in CLIENTS {
        let steps = steps_on(Os::Windows, client.id, &package_with_secret());

        let path = steps.config.map_or("", |config| config.path);
        assert!(!path.contains(['~', '/']), "{path}");
        assert!(!steps.notes.concat().contains("~/"), "{}", client.id);
    }
}

#[test]
fn on_windows_an_entry_cannot_run_commands_or_read_variables() {
    let chained =
        with_package(json!({"packageArguments": [{"type": "positional", "value": "a&b"}]}));
    let header = with_remote(json!({"headers": [{"name": "X", "value": "%SECRET%"}]}));
    assert!(
        steps_on(Os::Windows, "cline", &chained)
            .unsupported
            .is_some()
    );
    assert!(
        steps_on(Os::Windows, "gemini", &header)
            .unsupported
            .is_some()
    );

    for ending in ["?a&b", "%SECRET%"] {
        let server = with_remote(json!({"url": format!("{URL}{ending}")}));

        let steps = steps_on(Os::Windows, "claude-code", &server);

        assert_eq!(steps.command, None, "{ending}");
        assert!(steps.config.is_some());
    }
}
