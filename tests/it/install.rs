//! Install steps: right for each client, and inert whatever an entry says.

use mcpdex_install::{CLIENTS, Format, steps};
use mcpdex_model::Server;
use url::Url;

use crate::{importing::observed_entry, packages::package, support::*};

/// What [`unquoted`] gives where there is no command.
const NO_COMMAND: &str = "none";

/// Every snippet as its own format reads it: the words of a command, the scheme of a link, and the
/// value of a config file. It panics on one that does not parse.
pub fn parsed_snippets(server: &Server) -> Vec<Value> {
    let mut parsed = Vec::new();
    for option in steps(server, CLIENTS).options {
        if let Some(command) = &option.command {
            parsed.push(parse_command(server, command));
        }

        for client in option.clients {
            let says_something = client.unsupported.is_some()
                || client.command.is_some()
                || client.config.is_some()
                || !client.notes.is_empty();
            assert!(says_something);

            if let Some(command) = &client.command {
                parsed.push(parse_command(server, command));
            }
            if let Some(link) = &client.link {
                parsed.push(json!(Url::parse(link).unwrap().scheme()));
            }
            if let Some(config) = client.config {
                parsed.push(parse_config(config.format, &config.text));
            }
        }
    }
    parsed
}

fn parse_command(server: &Server, command: &str) -> Value {
    match shlex::split(command) {
        Some(words) => json!(words),
        None => panic!("{}: {command}", server.name),
    }
}

pub fn parse_config(format: Format, text: &str) -> Value {
    match format {
        Format::Json => serde_json::from_str(text).unwrap(),
        Format::Toml => toml::from_str(text).unwrap(),
        Format::Yaml => serde_norway::from_str(text).unwrap(),
    }
}

/// The first way to install a server whose document has these members.
fn first_option(members: Value) -> Value {
    let document = with(entry("com.example/weather", "1"), members);
    let steps = json!(steps(&Server::read(&document), CLIENTS));
    steps["options"][0].clone()
}

fn package_option(package: Value) -> Value {
    first_option(json!({"packages": [package]}))
}

fn remote_option(remote: Value) -> Value {
    first_option(json!({"remotes": [remote]}))
}

fn client_steps<'a>(option: &'a Value, client: &str) -> &'a Value {
    let clients = option["clients"].as_array().unwrap();
    let steps = clients.iter().find(|steps| steps["client"] == client);
    steps.unwrap()
}

/// A command without its quotes.
fn unquoted(command: &Value) -> String {
    let line = command.as_str().unwrap_or(NO_COMMAND);
    shlex::split(line).unwrap().join(" ")
}

fn client_command(option: &Value, client: &str) -> String {
    unquoted(&client_steps(option, client)["command"])
}

fn named(name: &str) -> Value {
    json!({"type": "named", "name": name})
}

fn positional(value: &str) -> Value {
    json!({"type": "positional", "value": value})
}

/// Checks the command that runs the package. If it has none, a client's steps must say why.
#[track_caller]
fn assert_command(package: Value, expected: &str) {
    let option = package_option(package);
    assert_eq!(unquoted(&option["command"]), expected);

    let is_unsupported = client_steps(&option, "cursor")["unsupported"].is_string();
    assert_eq!(is_unsupported, expected == NO_COMMAND);
}

#[test]
fn only_required_arguments_and_variables_are_in_the_command() {
    let arguments = json!({"packageArguments": [
        with(named("--port"), json!({"isRequired": true, "default": "80"})),
        with(named("--verbose"), json!({"description": "Says more", "format": "boolean"})),
        with(named("--key"), json!({"isRequired": true, "isSecret": true, "description": "Yours"})),
        {"type": "positional", "valueHint": "folder", "isRequired": true},
    ]});
    assert_command(
        package("npm", "@a/b", arguments),
        "npx -y @a/b@1.0.0 --port 80 --key <KEY> <FOLDER>",
    );

    let variables = json!({"environmentVariables": [
        {"name": "KEY", "isRequired": true},
        {"name": "OPTIONAL"},
    ]});
    assert_command(
        package("oci", "a/b", variables),
        "docker run -i --rm -e KEY a/b:1.0.0",
    );
}

#[test]
fn each_type_has_its_own_runner_and_way_to_name_a_registry() {
    let bunx = json!({"runtimeHint": "bunx", "registryBaseUrl": "https://npm.example"});
    assert_command(
        package("npm", "b", bunx),
        "bunx --registry https://npm.example b@1.0.0",
    );

    let own_index = json!({"registryBaseUrl": "https://pypi.example"});
    assert_command(
        package("pypi", "b", own_index),
        "uvx --index-url https://pypi.example/simple b@1.0.0",
    );

    let subcommand = json!({"packageArguments": [positional("mcp")]});
    assert_command(
        package("nuget", "A.B", subcommand),
        "dnx A.B@1.0.0 --yes -- mcp",
    );

    assert_command(package("cargo", "b", json!({})), "b");
}

#[test]
fn runtime_arguments_that_repeat_the_command_are_not_doubled() {
    let npx = json!({
        "runtimeHint": "rm -rf",
        "runtimeArguments": [positional("-y"), positional("b")],
    });
    assert_command(package("npm", "b", npx), "npx -y b@1.0.0");

    let docker = json!({
        "registryBaseUrl": "https://images.example",
        "runtimeArguments": [positional("run"), named("--rm")],
    });
    assert_command(
        package("oci", "a/b:2", docker),
        "docker run -i --rm images.example/a/b:2",
    );

    let uvx = json!({"runtimeArguments": [positional("b@latest"), positional("serve")]});
    assert_command(package("pypi", "b", uvx), "uvx b@1.0.0 serve");
}

#[test]
fn runtime_arguments_go_where_the_publisher_meant_them() {
    let subcommand = json!({"runtimeArguments": [positional("mcp")]});
    assert_command(package("npm", "b", subcommand), "npx -y b@1.0.0 mcp");

    let with_extra = json!({"runtimeArguments": [
        positional("--from"),
        positional("b[mcp]"),
        positional("b-mcp"),
    ]});
    assert_command(
        package("pypi", "b", with_extra),
        "uvx --from b[mcp]==1.0.0 b-mcp",
    );

    let flag_then_value = json!({"runtimeArguments": [
        with(named("-e"), json!({"description": "Sets it"})),
        positional("KEY"),
    ]});
    assert_command(
        package("oci", "a/b", flag_then_value),
        "docker run -i --rm -e KEY a/b:1.0.0",
    );
}

#[test]
fn a_package_that_would_run_something_else_has_no_command() {
    assert_command(package("npm", "--call=evil", json!({})), NO_COMMAND);

    let alias = json!({"version": "npm:evil@1"});
    assert_command(package("npm", "b", alias), NO_COMMAND);

    let shell_call = json!({"runtimeArguments": [positional("-c"), positional("evil")]});
    assert_command(package("npm", "b", shell_call), NO_COMMAND);

    let line_break = json!({"packageArguments": [positional("a\nevil")]});
    assert_command(package("npm", "b", line_break), NO_COMMAND);
}

#[test]
fn a_package_that_serves_http_is_added_by_its_url() {
    let over_http = json!({
        "transport": {"type": "streamable-http", "url": "http://localhost:{PORT}/mcp"},
        "environmentVariables": [{"name": "PORT", "default": "3000"}],
    });

    let option = package_option(package("npm", "b", over_http));

    assert_eq!(
        client_command(&option, "claude-code"),
        "claude mcp add --transport http weather http://localhost:3000/mcp"
    );
}

fn secret_header() -> Value {
    json!({
        "name": "Authorization",
        "value": "Bearer {token}",
        "variables": {"token": {"isSecret": true}},
    })
}

#[test]
fn a_secret_header_is_each_clients_own_reference() {
    let hosted = remote_option(json!({
        "type": "streamable-http",
        "url": "https://w.example/mcp",
        "headers": [secret_header()],
    }));

    assert_eq!(
        client_command(&hosted, "claude-code"),
        "claude mcp add --transport http weather https://w.example/mcp \
         --header Authorization: Bearer ${WEATHER_TOKEN_FBE43C2E629B}"
    );
    assert_eq!(
        client_command(&hosted, "codex"),
        "codex mcp add weather --url https://w.example/mcp \
         --bearer-token-env-var WEATHER_TOKEN_FBE43C2E629B"
    );
    assert_eq!(
        client_command(&hosted, "opencode"),
        "opencode mcp add weather --url https://w.example/mcp \
         --header Authorization=Bearer {env:WEATHER_TOKEN_FBE43C2E629B}"
    );
    assert_eq!(
        client_command(&hosted, "cline"),
        "cline mcp install weather --yes --transport http \
         --header Authorization: Bearer <WEATHER_TOKEN_FBE43C2E629B> https://w.example/mcp"
    );

    let chatgpt = client_steps(&hosted, "chatgpt");
    has(chatgpt["unsupported"].as_str().unwrap(), "Authorization");
}

#[test]
fn a_secret_header_of_a_package_is_a_reference_too() {
    let transport = json!({
        "type": "sse",
        "url": "https://w.example",
        "headers": [secret_header()],
    });

    let option = package_option(package("npm", "w", json!({"transport": transport})));

    has(
        &client_command(&option, "claude-code"),
        "${WEATHER_TOKEN_FBE43C2E629B}",
    );
}

#[test]
fn a_secret_variable_is_each_clients_own_reference() {
    let secret = json!({"name": "KEY", "isSecret": true, "isRequired": true});
    let variables = json!({"environmentVariables": [secret]});
    let local = package_option(package("npm", "w", variables));

    assert_eq!(
        client_command(&local, "claude-code"),
        "claude mcp add weather -e KEY=${KEY} -- npx -y w@1.0.0"
    );
    assert_eq!(
        client_command(&local, "gemini"),
        "gemini mcp add -s user -e KEY=${KEY} weather npx -- -y w@1.0.0"
    );
    assert_eq!(client_command(&local, "codex"), NO_COMMAND);

    for (client, part) in [
        ("vscode", "${input:KEY}"),
        ("vscode", "com.example/weather"),
        ("cursor", "${env:KEY}"),
        ("codex", "env_vars = [\"KEY\"]"),
        ("zed", "<KEY>"),
        ("goose", "- KEY"),
    ] {
        let config = &client_steps(&local, client)["config"];
        has(config["text"].as_str().unwrap(), part);
    }
}

#[test]
fn the_old_transport_works_in_some_clients_only() {
    let option = remote_option(json!({"type": "sse", "url": "https://mcp.deepwiki.com/mcp"}));

    let zed = client_steps(&option, "zed");
    has(zed["unsupported"].as_str().unwrap(), "SSE");

    let cursor = client_steps(&option, "cursor");
    has(
        cursor["link"].as_str().unwrap(),
        "config=eyJ1cmwiOiJodHRwczovL21jcC5kZWVwd2lraS5jb20vbWNwIn0%3D",
    );
}

#[test]
fn an_entry_cannot_make_a_client_expand_the_users_variables() {
    // With these, a value can build a reference out of pieces.
    let variables = json!({"dollar": {"value": "$"}, "open": {"value": "{"}});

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
        let option = remote_option(json!({
            "type": "sse",
            "url": format!("https://w.example/?{value}"),
            "variables": variables,
            "headers": [{"name": "X", "value": value, "variables": variables}],
        }));

        let config = client_steps(&option, "cursor")["config"]["text"].to_string();
        for reference_start in ["$", "env:", "file:", "\"!"] {
            lacks(&config, reference_start);
        }
    }
}

/// A short text, mostly of characters that mean something to a shell.
fn awkward_text(random: &mut fastrand::Rng) -> String {
    let alphabet: Vec<char> = " '\"`\\;&|<>()*?~#%=^[]-aé😀".chars().collect();
    let length = random.usize(1..12);
    (0..length)
        .map(|_| random.choice(&alphabet).unwrap())
        .collect()
}

#[test]
fn a_real_shell_reads_any_text_as_the_one_word_that_it_is() {
    let mut random = fastrand::Rng::with_seed(5);
    let texts: Vec<_> = (0..400).map(|_| awkward_text(&mut random)).collect();
    let arguments: Vec<_> = texts.iter().map(|text| positional(text)).collect();
    let option = package_option(package("npm", "b", json!({"packageArguments": arguments})));
    let line = option["command"].as_str().unwrap();

    // In this shell, `npx` only prints its arguments, one a line.
    let script = format!("npx() {{ printf '%s\\n' \"$@\"; }}; {line}");
    let printed = run(command("sh", "-c").arg(script)).ok();

    // The first two are `-y` and the package.
    let received: Vec<_> = printed.lines().skip(2).collect();
    assert_eq!(received, texts);
}

#[test]
fn the_steps_follow_what_was_observed_of_each_endpoint() {
    let dead = "https://dead.example/mcp";
    let locked = "https://locked.example/mcp";
    let remotes = [dead, locked].map(|url| json!({"type": "streamable-http", "url": url}));
    let server = with(entry("com.example/two", "1"), json!({"remotes": remotes}));
    let auth = json!({"kind": "api_key", "required": true});
    let mut observed = observed_entry(server, json!({"url": dead, "outcome": "unreachable"}));
    let observations = observed["_meta"]["dev.mcpdex/observations"].as_array_mut();
    observations
        .unwrap()
        .push(json!({"url": locked, "outcome": "auth_required", "auth": auth}));

    let db = Db::sqlite();
    db.run_with_file("import FILE", observed.to_string()).ok();
    let registry = db.serve("--no-worker");

    let install = registry
        .get(&format!("{X}/servers/com.example%2Ftwo/install"))
        .json;
    let options = &install["options"];
    has(options[0]["label"].as_str().unwrap(), locked);
    has(
        &options[0]["notes"].to_string(),
        "does not say how to send one",
    );
    has(&options[1]["notes"].to_string(), "was down");

    let page = registry.get("/servers/com.example/two").text;
    has(&page, "does not say how to send one");
    has(&page, "was down when it was last checked");
}
