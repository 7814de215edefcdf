//! The clients that run in a terminal, and have a command for adding a server.

use serde_json::{Map, json};

use super::{Setup, json_config, line, shown, without_empty};
use crate::{
    Config, Format, Steps,
    launch::{Launch, Pairs},
    text::Text,
};

fn transport(is_sse: bool) -> &'static str {
    if is_sse { "sse" } else { "http" }
}

/// `options`, then `--` and the server's own command line.
fn then_command(
    options: Vec<String>,
    command: &str,
    args: &[Text],
) -> impl Iterator<Item = String> {
    options
        .into_iter()
        .chain(["--".to_owned(), command.to_owned()])
        .chain(shown(args))
}

pub fn claude_code(setup: &Setup) -> Steps {
    let (start, key) = (&["claude", "mcp", "add"], setup.key.as_str());
    // `-e` and `--header` swallow the words after them, so they follow the name.
    let command = match setup.launch {
        Launch::Local { command, args, env } => line(
            &[start, &[key]],
            then_command(setup.options("-e", env, "="), command, args),
        ),
        Launch::Remote {
            url,
            is_sse,
            headers,
        } => line(
            &[
                start,
                &["--transport", transport(*is_sse), key, &url.shown()],
            ],
            setup.options("--header", headers, ": "),
        ),
    };
    let config = json_config(
        ".mcp.json",
        &setup.under("mcpServers", setup.common(["stdio", "http", "sse"])),
    );
    Steps {
        command,
        config,
        ..Steps::default()
    }
}

pub fn gemini(setup: &Setup) -> Steps {
    let (start, key) = (&["gemini", "mcp", "add", "-s", "user"], setup.key.clone());
    let (command, pairs) = match setup.launch {
        Launch::Local { command, args, env } => {
            let rest = [key, command.clone(), "--".into()]
                .into_iter()
                .chain(shown(args));
            (
                line(
                    &[start],
                    setup.options("-e", env, "=").into_iter().chain(rest),
                ),
                env,
            )
        }
        Launch::Remote {
            url,
            is_sse,
            headers,
        } => {
            let rest = setup
                .options("-H", headers, ": ")
                .into_iter()
                .chain([key, url.shown()]);
            (line(&[start, &["-t", transport(*is_sse)]], rest), headers)
        }
    };
    let has_secret = pairs
        .iter()
        .flat_map(|(_, value)| value.blanks())
        .any(|blank| blank.is_secret);
    let hazard = "A later `gemini mcp add`, run while a secret's variable is set, writes its value into the file.";
    let config = json_config(
        "~/.gemini/settings.json",
        &setup.under("mcpServers", setup.common(["", "http", "sse"])),
    );
    Steps {
        command,
        config,
        notes: has_secret.then(|| hazard.to_owned()).into_iter().collect(),
        ..Steps::default()
    }
}

/// Codex expands nothing. It takes a whole value from a variable, or a bearer token.
pub fn codex(setup: &Setup) -> Steps {
    let start = &["codex", "mcp", "add", setup.key.as_str()];
    let (command, table) = match setup.launch {
        Launch::Local { command, args, env } => {
            let is_passed_on = |(name, value): &(String, Text)| {
                value
                    .only_secret_after("")
                    .is_some_and(|blank| blank.id == *name)
            };
            let (passed_on, written): (Pairs, Pairs) = env.iter().cloned().partition(is_passed_on);
            let names: Vec<_> = passed_on.iter().map(|(name, _)| name).collect();
            let add = line(
                &[start],
                then_command(setup.options("--env", &written, "="), command, args),
            );
            (
                add.filter(|_| names.is_empty()),
                json!({"command": command, "args": shown(args), "env_vars": names, "env": setup.object(&written)}),
            )
        }
        Launch::Remote { url, headers, .. } => {
            let (mut bearer, mut from_env, mut written) = (None, Map::new(), Pairs::new());
            for (name, value) in headers {
                match (
                    value
                        .only_secret_after("Bearer ")
                        .filter(|_| name.eq_ignore_ascii_case("authorization")),
                    value.only_secret_after(""),
                ) {
                    (Some(token), _) => bearer = Some(token.id.clone()),
                    (_, Some(secret)) => {
                        drop(from_env.insert(name.clone(), secret.id.clone().into()))
                    }
                    _ => written.push((name.clone(), value.clone())),
                }
            }
            let token_option = bearer
                .iter()
                .flat_map(|id| ["--bearer-token-env-var".to_owned(), id.clone()]);
            let add = line(&[start, &["--url", &url.shown()]], token_option)
                .filter(|_| from_env.is_empty() && written.is_empty());
            (
                add,
                json!({"url": url.shown(), "bearer_token_env_var": bearer, "env_http_headers": from_env, "http_headers": setup.object(&written)}),
            )
        }
    };
    let text = toml::to_string(&setup.under("mcp_servers", without_empty(table))).ok();
    let notes = command
        .is_none()
        .then(|| "Codex has no flag for these settings, so use the file.".to_owned())
        .into_iter()
        .collect();
    Steps {
        command,
        config: text.map(|text| Config {
            path: "~/.codex/config.toml",
            format: Format::Toml,
            text,
        }),
        notes,
        ..Steps::default()
    }
}

pub fn cline(setup: &Setup) -> Steps {
    let start = &["cline", "mcp", "install", setup.key.as_str(), "--yes"];
    let command = match setup.launch {
        // It has no flag for environment variables.
        Launch::Local { command, args, env } => {
            line(&[start], then_command(Vec::new(), command, args)).filter(|_| env.is_empty())
        }
        Launch::Remote {
            url,
            is_sse,
            headers,
        } => line(
            &[start, &["--transport", transport(*is_sse)]],
            setup
                .options("--header", headers, ": ")
                .into_iter()
                .chain([url.shown()]),
        ),
    };
    let server = json!({"transport": setup.common(["stdio", "streamableHttp", "sse"])});
    Steps {
        command,
        config: json_config(
            "~/.cline/data/settings/cline_mcp_settings.json",
            &setup.under("mcpServers", server),
        ),
        notes: vec![
            "For the editor extension, move the members of \"transport\" up one level.".into(),
        ],
        ..Steps::default()
    }
}

/// Pi and opencode have the same flags.
fn add_with_flags(program: &str, setup: &Setup) -> Option<String> {
    let start = &[program, "mcp", "add", setup.key.as_str()];
    match setup.launch {
        Launch::Local { command, args, env } => line(
            &[start],
            then_command(setup.options("--env", env, "="), command, args),
        ),
        Launch::Remote { url, headers, .. } => line(
            &[start, &["--url", &url.shown()]],
            setup.options("--header", headers, "="),
        ),
    }
}

pub fn pi(setup: &Setup) -> Steps {
    let config = json_config(
        "~/.pi/agent/mcp.json",
        &setup.under("mcpServers", setup.common([""; 3])),
    );
    Steps {
        command: add_with_flags("pi", setup),
        config,
        ..Steps::default()
    }
}

pub fn opencode(setup: &Setup) -> Steps {
    let server = match setup.launch {
        Launch::Local { command, args, env } => {
            let words = [vec![command.clone()], shown(args)].concat();
            json!({"type": "local", "command": words, "environment": setup.object(env)})
        }
        Launch::Remote { .. } => setup.common(["remote"; 3]),
    };
    let config = json_config(
        "~/.config/opencode/opencode.jsonc",
        &setup.under("mcp", without_empty(server)),
    );
    Steps {
        command: add_with_flags("opencode", setup),
        config,
        ..Steps::default()
    }
}
