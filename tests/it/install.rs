//! Install steps: right for each client, and inert whatever an entry says.

use mcpdex_install::{CLIENTS, Format, steps};
use mcpdex_model::Server;

use crate::{packages::package, support::*};

/// Every snippet as its own format reads it. It panics on one that does not parse.
pub fn parsed_snippets(server: &Server) -> Vec<Value> {
    let mut parsed = Vec::new();
    let words = |command: &String| {
        json!(shlex::split(command).unwrap_or_else(|| panic!("{}: {command}", server.name)))
    };
    for option in steps(server, CLIENTS).options {
        parsed.extend(option.command.iter().map(words));
        for steps in option.clients {
            assert!(
                steps.unsupported.is_some()
                    || steps.command.is_some()
                    || steps.config.is_some()
                    || !steps.notes.is_empty()
            );
            parsed.extend(steps.command.iter().map(words));
            parsed.extend(
                steps
                    .link
                    .iter()
                    .map(|link| json!(url::Url::parse(link).unwrap().scheme())),
            );
            parsed.extend(steps.config.map(|config| match config.format {
                Format::Json => serde_json::from_str::<Value>(&config.text).unwrap(),
                Format::Toml => toml::from_str(&config.text).unwrap(),
                Format::Yaml => serde_norway::from_str(&config.text).unwrap(),
            }));
        }
    }
    parsed
}

fn option(members: Value) -> Value {
    json!(steps(
        &Server::read(&with(entry("com.example/weather", "1"), members)),
        CLIENTS
    ))["options"][0]
        .clone()
}

fn of(option: &Value, client: &str) -> Value {
    option["clients"]
        .as_array()
        .unwrap()
        .iter()
        .find(|steps| steps["client"] == client)
        .unwrap()
        .clone()
}

fn words(command: &Value) -> String {
    shlex::split(command.as_str().unwrap_or("none"))
        .unwrap()
        .join(" ")
}

#[test]
fn command_lines_avoid_the_known_flaws() {
    let (named, positional) = (
        |name: &str| json!({"type": "named", "name": name}),
        |value: &str| json!({"type": "positional", "value": value}),
    );
    let arguments = json!([
        with(named("--port"), json!({"isRequired": true, "default": "80"})),
        with(named("--verbose"), json!({"description": "Says more", "format": "boolean"})),
        with(named("--key"), json!({"isRequired": true, "isSecret": true, "description": "Yours"})),
        {"type": "positional", "valueHint": "folder", "isRequired": true},
    ]);
    for (package, expected) in [
        (
            package("npm", "@a/b", json!({"packageArguments": arguments})),
            "npx -y @a/b@1.0.0 --port 80 --key <KEY> <FOLDER>",
        ),
        (
            package(
                "npm",
                "b",
                json!({"runtimeHint": "rm -rf", "runtimeArguments": [positional("-y"), positional("b")]}),
            ),
            "npx -y b@1.0.0",
        ),
        (
            package(
                "npm",
                "b",
                json!({"runtimeHint": "bunx", "registryBaseUrl": "https://npm.example"}),
            ),
            "bunx --registry https://npm.example b@1.0.0",
        ),
        (
            package(
                "pypi",
                "b",
                json!({"registryBaseUrl": "https://pypi.example"}),
            ),
            "uvx --index-url https://pypi.example/simple b@1.0.0",
        ),
        (
            package(
                "oci",
                "a/b:2",
                json!({"registryBaseUrl": "https://images.example", "runtimeArguments": [positional("run"), named("--rm")]}),
            ),
            "docker run -i --rm images.example/a/b:2",
        ),
        (
            package(
                "oci",
                "a/b",
                json!({"environmentVariables": [{"name": "KEY", "isRequired": true}, {"name": "OPTIONAL"}]}),
            ),
            "docker run -i --rm -e KEY a/b:1.0.0",
        ),
        (
            package(
                "nuget",
                "A.B",
                json!({"packageArguments": [positional("mcp")]}),
            ),
            "dnx A.B@1.0.0 --yes -- mcp",
        ),
        (package("cargo", "b", json!({})), "b"),
        (
            package("npm", "b", json!({"runtimeArguments": [positional("mcp")]})),
            "npx -y b@1.0.0 mcp",
        ),
        (
            package(
                "pypi",
                "b",
                json!({"runtimeArguments": [positional("b@latest"), positional("serve")]}),
            ),
            "uvx b@1.0.0 serve",
        ),
        (
            package(
                "pypi",
                "b",
                json!({"runtimeArguments": [positional("--from"), positional("b[mcp]"), positional("b-mcp")]}),
            ),
            "uvx --from b[mcp]==1.0.0 b-mcp",
        ),
        (
            package(
                "oci",
                "a/b",
                json!({"runtimeArguments": [with(named("-e"), json!({"description": "Sets it"})), positional("KEY")]}),
            ),
            "docker run -i --rm -e KEY a/b:1.0.0",
        ),
        (package("npm", "--call=evil", json!({})), "none"),
        (
            package("npm", "b", json!({"version": "npm:evil@1"})),
            "none",
        ),
        (
            package(
                "npm",
                "b",
                json!({"runtimeArguments": [positional("-c"), positional("evil")]}),
            ),
            "none",
        ),
        (
            package(
                "npm",
                "b",
                json!({"packageArguments": [positional("a\nevil")]}),
            ),
            "none",
        ),
    ] {
        let option = option(json!({"packages": [package]}));
        assert_eq!(
            (
                words(&option["command"]).as_str(),
                of(&option, "cursor")["unsupported"].is_string()
            ),
            (expected, expected == "none")
        );
    }
    let transport = json!({"type": "streamable-http", "url": "http://localhost:{PORT}/mcp"});
    let over_http = option(
        json!({"packages": [package("npm", "b", json!({"transport": transport, "environmentVariables": [{"name": "PORT", "default": "3000"}]}))]}),
    );
    assert_eq!(
        words(&of(&over_http, "claude-code")["command"]),
        "claude mcp add --transport http weather http://localhost:3000/mcp"
    );
}

#[test]
fn secrets_are_each_clients_own_reference() {
    let header = json!({"name": "Authorization", "value": "Bearer {token}", "variables": {"token": {"isSecret": true}}});
    let hosted = option(
        json!({"remotes": [{"type": "streamable-http", "url": "https://w.example/mcp", "headers": [header]}]}),
    );
    let local = option(
        json!({"packages": [package("npm", "w", json!({"environmentVariables": [{"name": "KEY", "isSecret": true, "isRequired": true}]}))]}),
    );
    for (option, client, expected) in [
        (
            &hosted,
            "claude-code",
            "claude mcp add --transport http weather https://w.example/mcp --header Authorization: Bearer ${WEATHER_TOKEN_FBE43C2E629B}",
        ),
        (
            &hosted,
            "codex",
            "codex mcp add weather --url https://w.example/mcp --bearer-token-env-var WEATHER_TOKEN_FBE43C2E629B",
        ),
        (
            &hosted,
            "opencode",
            "opencode mcp add weather --url https://w.example/mcp --header Authorization=Bearer {env:WEATHER_TOKEN_FBE43C2E629B}",
        ),
        (
            &hosted,
            "cline",
            "cline mcp install weather --yes --transport http --header Authorization: Bearer <WEATHER_TOKEN_FBE43C2E629B> https://w.example/mcp",
        ),
        (
            &local,
            "claude-code",
            "claude mcp add weather -e KEY=${KEY} -- npx -y w@1.0.0",
        ),
        (
            &local,
            "gemini",
            "gemini mcp add -s user -e KEY=${KEY} weather npx -- -y w@1.0.0",
        ),
        (&local, "codex", "none"),
    ] {
        assert_eq!(words(&of(option, client)["command"]), expected);
    }
    for (client, part) in [
        ("vscode", "${input:KEY}"),
        ("vscode", "com.example/weather"),
        ("cursor", "${env:KEY}"),
        ("codex", "env_vars = [\"KEY\"]"),
        ("zed", "<KEY>"),
        ("goose", "- KEY"),
    ] {
        has(of(&local, client)["config"]["text"].as_str().unwrap(), part);
    }
    let by_package = option(
        json!({"packages": [package("npm", "w", json!({"transport": {"type": "sse", "url": "https://w.example", "headers": [header]}}))]}),
    );
    has(
        &words(&of(&by_package, "claude-code")["command"]),
        "${WEATHER_TOKEN_FBE43C2E629B}",
    );
    has(
        of(&hosted, "chatgpt")["unsupported"].as_str().unwrap(),
        "Authorization",
    );
    let old = option(json!({"remotes": [{"type": "sse", "url": "https://mcp.deepwiki.com/mcp"}]}));
    has(of(&old, "zed")["unsupported"].as_str().unwrap(), "SSE");
    has(
        of(&old, "cursor")["link"].as_str().unwrap(),
        "config=eyJ1cmwiOiJodHRwczovL21jcC5kZWVwd2lraS5jb20vbWNwIn0%3D",
    );
}

#[test]
fn an_entry_cannot_make_a_client_expand_the_users_variables() {
    for value in [
        "${env:HOME}",
        "${HOME}",
        "$HOME",
        "{env:HOME}",
        "{file:/etc/passwd}",
        "!cat /etc/passwd",
        "{dollar}{HOME}",
        "{dollar}{open}HOME}",
        "{open}env:HOME}",
        "${input:x",
    ] {
        let variables = json!({"dollar": {"value": "$"}, "open": {"value": "{"}});
        let remote = json!({"type": "sse", "url": format!("https://w.example/?{value}"), "variables": variables, "headers": [{"name": "X", "value": value, "variables": variables}]});
        let config =
            of(&option(json!({"remotes": [remote]})), "cursor")["config"]["text"].to_string();
        ["$", "env:", "file:", "\"!"]
            .iter()
            .for_each(|part| lacks(&config, part));
    }
}

#[test]
fn a_real_shell_reads_any_text_as_the_one_word_that_it_is() {
    let (mut random, alphabet) = (
        fastrand::Rng::with_seed(5),
        " '\"`\\;&|<>()*?~#%=^[]-aé😀".chars().collect::<Vec<_>>(),
    );
    let texts: Vec<String> = (0..400)
        .map(|_| {
            (0..random.usize(1..12))
                .map(|_| random.choice(&alphabet).unwrap())
                .collect()
        })
        .collect();
    let arguments: Vec<_> = texts
        .iter()
        .map(|text| json!({"type": "positional", "value": text}))
        .collect();
    let line =
        option(json!({"packages": [package("npm", "b", json!({"packageArguments": arguments}))]}))
            ["command"]
            .clone();
    let echoed = run(command("sh", "-c").arg(format!(
        "npx() {{ printf '%s\\n' \"$@\"; }}; {}",
        line.as_str().unwrap()
    )))
    .ok();
    assert_eq!(echoed.lines().skip(2).collect::<Vec<_>>(), texts);
}
