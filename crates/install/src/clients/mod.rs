//! Each client's way of being told about a server.

mod apps;
mod terminals;

use mcpdex_model::Server;
use serde_json::{Map, Value, json};

use crate::{
    Config, Format, Steps, config_key,
    launch::{Launch, Pairs, Plan},
    shell,
    text::{Blank, Text},
};

#[derive(Clone, Copy)]
pub struct Client {
    pub id: &'static str,
    pub title: &'static str,
    /// How its settings refer to an environment variable: the text before the name, and after it.
    reference: Option<(&'static str, &'static str)>,
    takes_sse: bool,
    steps: fn(&Setup) -> Steps,
}

const DOLLAR: Option<(&str, &str)> = Some(("${", "}"));
const DOLLAR_ENV: Option<(&str, &str)> = Some(("${env:", "}"));

const fn client(
    id: &'static str,
    title: &'static str,
    reference: Option<(&'static str, &'static str)>,
    takes_sse: bool,
    steps: fn(&Setup) -> Steps,
) -> Client {
    Client {
        id,
        title,
        reference,
        takes_sse,
        steps,
    }
}

pub const CLIENTS: &[Client] = &[
    client(
        "claude-code",
        "Claude Code",
        DOLLAR,
        true,
        terminals::claude_code,
    ),
    client(
        "claude-desktop",
        "Claude Desktop and claude.ai",
        None,
        true,
        apps::claude_desktop,
    ),
    client("vscode", "VS Code", None, true, apps::vscode),
    client("cursor", "Cursor", DOLLAR_ENV, true, apps::cursor),
    client("codex", "Codex", None, false, terminals::codex),
    client("chatgpt", "ChatGPT", None, true, apps::chatgpt),
    client("gemini", "Gemini CLI", DOLLAR, true, terminals::gemini),
    client(
        "windsurf",
        "Windsurf (Devin Desktop)",
        DOLLAR_ENV,
        true,
        apps::windsurf,
    ),
    client("zed", "Zed", None, false, apps::zed),
    client("cline", "Cline", None, true, terminals::cline),
    client("goose", "Goose", DOLLAR, false, apps::goose),
    client("pi", "Pi", DOLLAR, false, terminals::pi),
    client(
        "opencode",
        "opencode",
        Some(("{env:", "}")),
        true,
        terminals::opencode,
    ),
    client("generic", "Other clients", None, true, apps::generic),
];

impl Client {
    pub fn find(id: &str) -> Option<Self> {
        CLIENTS.iter().copied().find(|client| client.id == id)
    }

    pub(crate) fn steps(&self, server: &Server, key: String, plan: &Plan) -> Steps {
        let steps = match &plan.launch {
            Err(why) => unsupported(why),
            Ok(launch) if launch.is_sse() && !self.takes_sse => unsupported(&format!(
                "{} does not speak the old SSE transport.",
                self.title
            )),
            Ok(launch) => {
                let setup = Setup {
                    server,
                    key,
                    launch,
                    reference: self.reference,
                };
                let mut steps = (self.steps)(&setup);
                steps.notes.extend(setup.advice(&steps));
                steps
            }
        };
        Steps {
            client: self.id,
            title: self.title,
            ..steps
        }
    }
}

fn unsupported(why: &str) -> Steps {
    Steps {
        unsupported: Some(why.to_owned()),
        ..Steps::default()
    }
}

fn json_config(path: &'static str, value: &Value) -> Option<Config> {
    Some(Config {
        path,
        format: Format::Json,
        text: format!("{value:#}"),
    })
}

/// One launch, for one client.
struct Setup<'a> {
    server: &'a Server,
    key: String,
    launch: &'a Launch,
    reference: Option<(&'static str, &'static str)>,
}

impl Setup<'_> {
    /// The value of a variable or header, with the client's own references to secrets.
    fn value(&self, text: &Text) -> String {
        text.render(&|blank| {
            self.reference
                .filter(|_| blank.is_secret)
                .map(|(open, close)| format!("{open}{}{close}", blank.id))
        })
    }

    fn object(&self, pairs: &Pairs) -> Value {
        pairs
            .iter()
            .map(|(name, value)| (name.clone(), Value::from(self.value(value))))
            .collect::<Map<_, _>>()
            .into()
    }

    /// `option`, then `name`, `separator` and value as one word, for each pair.
    fn options(&self, option: &str, pairs: &Pairs, separator: &str) -> Vec<String> {
        pairs
            .iter()
            .flat_map(|(name, value)| {
                [
                    option.to_owned(),
                    format!("{name}{separator}{}", self.value(value)),
                ]
            })
            .collect()
    }

    /// The shape that most clients share. `types` are their words for stdio, HTTP and SSE; an empty one is left out.
    fn common(&self, types: [&str; 3]) -> Value {
        without_empty(match self.launch {
            Launch::Local { command, args, env } => {
                json!({"type": types[0], "command": command, "args": shown(args), "env": self.object(env)})
            }
            Launch::Remote {
                url,
                is_sse,
                headers,
            } => {
                json!({"type": types[1 + usize::from(*is_sse)], "url": url.shown(), "headers": self.object(headers)})
            }
        })
    }

    fn under(&self, top_key: &str, server: Value) -> Value {
        json!({top_key: {&self.key: server}})
    }

    fn blanks(&self) -> Vec<&Blank> {
        let mut blanks: Vec<_> = self
            .launch
            .texts()
            .into_iter()
            .flat_map(Text::blanks)
            .collect();
        blanks.sort_by_key(|blank| &blank.id);
        blanks.dedup_by_key(|blank| &blank.id);
        blanks
    }

    fn advice(&self, steps: &Steps) -> Vec<String> {
        let written = [
            steps.command.as_deref(),
            steps.config.as_ref().map(|config| config.text.as_str()),
        ]
        .map(Option::unwrap_or_default)
        .concat();
        let (typed, referred): (Vec<_>, Vec<_>) = self
            .blanks()
            .into_iter()
            .partition(|blank| written.contains(&blank.placeholder()));
        let typed: Vec<_> = typed.iter().map(|blank| blank.placeholder()).collect();
        let is_referred_to =
            |blank: &&&Blank| written.contains(&blank.id) && !written.contains("${input:");
        let referred: Vec<_> = referred
            .iter()
            .filter(is_referred_to)
            .map(|blank| blank.id.as_str())
            .collect();
        let replace =
            (!typed.is_empty()).then(|| format!("Replace {} with your own.", typed.join(", ")));
        replace
            .into_iter()
            .chain(
                (!referred.is_empty())
                    .then(|| format!("Set {} in the client's environment.", referred.join(", "))),
            )
            .collect()
    }
}

fn shown(texts: &[Text]) -> Vec<String> {
    texts.iter().map(Text::shown).collect()
}

fn without_empty(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| ![json!(""), json!([]), json!({}), Value::Null].contains(value));
    }
    object
}

/// A command from runs of words.
fn line(runs: &[&[&str]], rest: impl IntoIterator<Item = String>) -> Option<String> {
    Some(shell(
        runs.concat().into_iter().map(str::to_owned).chain(rest),
    ))
}

/// Settings that make a client ask for these scopes and no others, with the client's title.
pub fn scope_pins(server_name: &str, url: &str, scopes: &[String]) -> Vec<(&'static str, Config)> {
    let is_plain =
        |text: &str| Text::literal(text).shown() == text && Text::literal(text).is_printable();
    if scopes.is_empty() || !is_plain(url) || !scopes.iter().all(|scope| is_plain(scope)) {
        return Vec::new();
    }
    let with = |scopes: Value| json!({"mcpServers": {config_key(server_name): {"type": "http", "url": url, "oauth": {"scopes": scopes}}}});
    let pins = [
        (
            "Claude Code",
            json_config(".mcp.json", &with(scopes.join(" ").into())),
        ),
        (
            "Gemini CLI",
            json_config("~/.gemini/settings.json", &with(json!(scopes))),
        ),
    ];
    pins.into_iter()
        .filter_map(|(title, config)| Some((title, config?)))
        .collect()
}
