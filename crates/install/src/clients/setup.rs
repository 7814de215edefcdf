//! What the clients' modules share.

use serde_json::{Value, json};

use crate::{
    Os, RemoteTransport, Steps,
    launch::{Launch, NamedValue},
    shell::ShellCommand,
    text::{Placeholder, Text},
};

/// How a client's settings refer to a secret in the client's environment.
#[derive(Clone, Copy)]
pub enum SecretSyntax {
    /// They cannot, so the steps show `<NAME>` for the user to replace.
    Placeholder,
    /// `${NAME}`
    Dollar,
    /// `${env:NAME}`
    DollarEnv,
    /// `{env:NAME}`
    BracedEnv,
}

/// A client's words for the `type` member of a server. With `None`, the member is left out.
pub struct TypeNames {
    pub stdio: Option<&'static str>,
    pub http: Option<&'static str>,
    pub sse: Option<&'static str>,
}

impl TypeNames {
    pub const NONE: Self = Self {
        stdio: None,
        http: None,
        sse: None,
    };
    pub const REMOTE_ONLY: Self = Self {
        stdio: None,
        http: Some("http"),
        sse: Some("sse"),
    };
    pub const ALL: Self = Self {
        stdio: Some("stdio"),
        ..Self::REMOTE_ONLY
    };

    fn of_remote(&self, transport: RemoteTransport) -> Option<&'static str> {
        match transport {
            RemoteTransport::StreamableHttp => self.http,
            RemoteTransport::Sse => self.sse,
        }
    }
}

/// One launch, to be written for one client.
pub struct Setup<'a> {
    pub server_name: &'a str,
    /// What the client's settings call the server.
    pub key: &'a str,
    pub launch: &'a Launch,
    pub secret_syntax: SecretSyntax,
    pub os: Os,
}

impl Setup<'_> {
    /// The server in the JSON shape that most clients share.
    pub fn server_object(&self, types: &TypeNames) -> Value {
        let server = match self.launch {
            Launch::Local(local) => json!({
                "type": types.stdio,
                "command": local.program,
                "args": local.arg_strings(),
                "env": self.values_object(&local.env),
            }),
            Launch::Remote(remote) => json!({
                "type": types.of_remote(remote.transport),
                "url": remote.url.to_string(),
                "headers": self.values_object(&remote.headers),
            }),
        };
        without_empty_members(server)
    }

    /// A whole settings file, with `server` under its key in `section`.
    pub fn settings_file(&self, section: &str, server: Value) -> Value {
        json!({section: {self.key: server}})
    }

    /// Headers or variables as a JSON object.
    pub fn values_object(&self, values: &[NamedValue]) -> Value {
        values
            .iter()
            .map(|named| (named.name.as_str(), self.render(&named.value)))
            .collect()
    }

    /// `flag NAME=value` for each header or variable.
    pub fn assignment_flags(&self, flag: &str, values: &[NamedValue]) -> Vec<String> {
        self.flags(flag, values, "=")
    }

    /// `flag 'Name: value'` for each header.
    pub fn header_flags(&self, flag: &str, headers: &[NamedValue]) -> Vec<String> {
        self.flags(flag, headers, ": ")
    }

    fn flags(&self, flag: &str, values: &[NamedValue], separator: &str) -> Vec<String> {
        let mut words = Vec::new();
        for named in values {
            let value = self.render(&named.value);
            words.push(flag.to_owned());
            words.push(format!("{}{separator}{value}", named.name));
        }
        words
    }

    /// `program mcp add …`, with the flags that Pi and opencode both have.
    pub fn mcp_add_command(&self, program: &str) -> String {
        let add = ShellCommand::new(&[program, "mcp", "add", self.key]);
        let command = match self.launch {
            Launch::Local(local) => add
                .args(self.assignment_flags("--env", &local.env))
                .arg("--")
                .args(local.words()),
            Launch::Remote(remote) => add
                .arg("--url")
                .arg(&remote.url)
                .args(self.assignment_flags("--header", &remote.headers)),
        };
        command.quoted()
    }

    /// `program mcp add …`, with the flags that Claude Code and Copilot CLI both have.
    ///
    /// A variable's or header's flag may take all the words after it, so the name comes first.
    pub fn transport_add_command(&self, program: &str, env_flag: &str) -> String {
        let add = ShellCommand::new(&[program, "mcp", "add"]);
        let command = match self.launch {
            Launch::Local(local) => add
                .arg(self.key)
                .args(self.assignment_flags(env_flag, &local.env))
                .arg("--")
                .args(local.words()),
            Launch::Remote(remote) => add
                .args(["--transport", transport_name(remote.transport)])
                .arg(self.key)
                .arg(&remote.url)
                .args(self.header_flags("--header", &remote.headers)),
        };
        command.quoted()
    }

    /// The launch's variables or headers.
    pub fn named_values(&self) -> &[NamedValue] {
        match self.launch {
            Launch::Local(local) => &local.env,
            Launch::Remote(remote) => &remote.headers,
        }
    }

    /// Only variables and headers refer to secrets. In an argument or a URL, the user types them.
    pub fn refers_to_secret(&self) -> bool {
        self.named_values()
            .iter()
            .flat_map(|named| named.value.placeholders())
            .any(|placeholder| placeholder.is_secret)
    }

    /// The value of a header or variable, with secrets in the client's own syntax.
    fn render(&self, value: &Text) -> String {
        value.render(|placeholder| {
            if placeholder.is_secret {
                self.secret_reference(placeholder)
            } else {
                placeholder.to_string()
            }
        })
    }

    fn secret_reference(&self, secret: &Placeholder) -> String {
        let id = &secret.id;
        match self.secret_syntax {
            SecretSyntax::Placeholder => secret.to_string(),
            SecretSyntax::Dollar => format!("${{{id}}}"),
            SecretSyntax::DollarEnv => format!("${{env:{id}}}"),
            SecretSyntax::BracedEnv => format!("{{env:{id}}}"),
        }
    }

    /// The launch's placeholders, each once, in the order of their ids.
    pub fn placeholders(&self) -> Vec<&Placeholder> {
        let texts = self.launch.texts();
        let mut placeholders: Vec<_> = texts.into_iter().flat_map(Text::placeholders).collect();
        placeholders.sort_by_key(|placeholder| &placeholder.id);
        placeholders.dedup_by_key(|placeholder| &placeholder.id);
        placeholders
    }

    /// Tells the user which placeholders in `steps` to replace, and which variables to set.
    pub fn placeholder_notes(&self, steps: &Steps) -> Vec<String> {
        let mut written = steps.command.clone().unwrap_or_default();
        if let Some(config) = &steps.config {
            written.push_str(&config.text);
        }
        // VS Code asks the user for each value itself.
        let client_prompts = written.contains("${input:");

        let mut to_replace = Vec::new();
        let mut to_set = Vec::new();
        for placeholder in self.placeholders() {
            let marker = placeholder.to_string();
            // A client that is set up in a form has its values in the notes.
            let is_in_notes = steps.notes.iter().any(|note| note.contains(&marker));
            if written.contains(&marker) || (written.is_empty() && is_in_notes) {
                to_replace.push(marker);
            } else if written.contains(&placeholder.id) && !client_prompts {
                to_set.push(placeholder.id.as_str());
            }
        }

        let mut notes = Vec::new();
        if !to_replace.is_empty() {
            notes.push(format!("Replace {} with your own.", to_replace.join(", ")));
        }
        if !to_set.is_empty() {
            let names = to_set.join(", ");
            notes.push(format!("Set {names} in the client's environment."));
        }
        notes
    }
}

/// What most clients call a transport.
pub fn transport_name(transport: RemoteTransport) -> &'static str {
    match transport {
        RemoteTransport::StreamableHttp => "http",
        RemoteTransport::Sse => "sse",
    }
}

pub fn without_empty_members(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !is_empty(value));
    }
    object
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
