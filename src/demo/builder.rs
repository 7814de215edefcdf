//! Builds the JSON of the demo's sample entries.

use mcpdex_model::{
    Timestamp,
    entry::{OBSERVATIONS_META, OFFICIAL_META},
    server::SCHEMA_URL,
    time::DAY,
};
use serde_json::{Value, json};

pub fn days_ago(days: u32) -> Timestamp {
    Timestamp::now() - DAY * days
}

/// An entry under `example.sample`.
#[derive(Clone)]
pub struct Sample {
    server: Value,
    meta: Value,
}

impl Sample {
    pub fn new(short_name: &str, title: &str, description: &str) -> Self {
        Self {
            server: json!({
                "$schema": SCHEMA_URL,
                "name": format!("example.sample/{short_name}"),
                "description": description,
                "title": format!("{title} (sample)"),
                "version": "1.0.0",
            }),
            meta: json!({OFFICIAL_META: {"status": "active"}}),
        }
    }

    pub fn published(mut self, at: Timestamp) -> Self {
        self.meta[OFFICIAL_META]["publishedAt"] = json!(at);
        self
    }

    pub fn deprecated(mut self, message: &str) -> Self {
        self.meta[OFFICIAL_META]["status"] = json!("deprecated");
        self.meta[OFFICIAL_META]["statusMessage"] = json!(message);
        self
    }

    pub fn remote(mut self, subdomain: &str) -> Self {
        let url = format!("https://{subdomain}.sample.example/mcp");
        self.server["remotes"] = json!([{"type": "streamable-http", "url": url}]);
        self
    }

    /// Adds a member, such as `headers`, to the remote.
    pub fn remote_member(mut self, member: &str, value: Value) -> Self {
        self.server["remotes"][0][member] = value;
        self
    }

    pub fn package(mut self, registry_type: &str, identifier: &str, variables: &[Value]) -> Self {
        self.server["packages"] = json!([{
            "registryType": registry_type,
            "identifier": identifier,
            "version": "1.0.0",
            "transport": {"type": "stdio"},
            "environmentVariables": variables,
        }]);
        self
    }

    /// Sets the entry's one observation. It is of the remote, if there is one.
    pub fn observed(mut self, at: Timestamp, mut observation: Value) -> Self {
        observation["checkedAt"] = json!(at);
        observation["url"] = self.server["remotes"][0]["url"].clone();

        self.meta[OBSERVATIONS_META] = json!([observation]);
        self
    }

    /// Sets an observation in which the server listed these tools, with no sign-in.
    pub fn listed_tools(self, at: Timestamp, tools: impl IntoIterator<Item = Tool>) -> Self {
        let tools: Vec<Value> = tools.into_iter().map(|tool| tool.0).collect();
        let mut observation = json!({
            "outcome": "ok",
            "era": "dual",
            "protocolVersion": "2026-07-28",
            "tools": tools,
            "toolsCheckedAt": at,
        });

        if self.server.get("remotes").is_some() {
            observation["auth"] = json!({"kind": "none"});
        }
        self.observed(at, observation)
    }

    pub fn into_entry(self) -> Value {
        json!({"server": self.server, "_meta": self.meta})
    }
}

/// A tool whose parameters are all strings.
pub struct Tool(Value);

impl Tool {
    pub fn read_only(name: &str, description: &str) -> Self {
        Self(json!({
            "name": name,
            "description": description,
            "inputSchema": {"type": "object", "properties": {}, "required": []},
            "annotations": {"readOnlyHint": true},
        }))
    }

    pub fn writing(name: &str, description: &str) -> Self {
        let mut tool = Self::read_only(name, description);
        tool.0["annotations"]["readOnlyHint"] = json!(false);
        tool
    }

    pub fn optional(mut self, parameter: &str, description: &str) -> Self {
        let schema = json!({"type": "string", "description": description});
        self.0["inputSchema"]["properties"][parameter] = schema;
        self
    }

    pub fn required(mut self, parameter: &str, description: &str) -> Self {
        if let Value::Array(required) = &mut self.0["inputSchema"]["required"] {
            required.push(json!(parameter));
        }
        self.optional(parameter, description)
    }
}
