//! A well-behaved MCP server.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Mock, Reply, Request};

const METHOD_NOT_FOUND: i64 = -32601;

/// A tool with one parameter.
pub fn tool(name: &str, description: &str) -> Value {
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": {"place": {"type": "string"}}},
    })
}

/// Answers as a server of the legacy era does, which offers these tools.
pub fn legacy(request: &Request, tools: &[Value]) -> Reply {
    if request.method != "POST" {
        return Reply::empty(404);
    }
    match request.rpc() {
        "initialize" => request.result(json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mock", "version": "1.2.3"},
        })),
        "notifications/initialized" => Reply::empty(202),
        "tools/list" => request.result(json!({"tools": tools})),
        _ => request.error(METHOD_NOT_FOUND),
    }
}

/// A server whose tools a test can change.
pub struct Mcp {
    pub mock: Mock,
    pub url: String,
    tools: Arc<Mutex<Vec<Value>>>,
}

impl Mcp {
    pub fn new(tools: &[Value]) -> Self {
        let tools = Arc::new(Mutex::new(tools.to_vec()));
        let current_tools = tools.clone();
        let mock = Mock::new(move |request| legacy(request, &current_tools.lock()));
        let url = format!("{}/mcp", mock.url);
        Self { mock, url, tools }
    }

    /// Replaces its tools.
    pub fn offer(&self, tools: &[Value]) {
        *self.tools.lock() = tools.to_vec();
    }
}
