use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Mock, Reply, Request};

pub fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": {"place": {"type": "string"}}}})
}

/// How a well-behaved server of the legacy era answers.
pub fn legacy(request: &Request, tools: &[Value]) -> Reply {
    match request.rpc() {
        _ if request.method != "POST" => Reply::empty(404),
        "initialize" => request.result(json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "mock", "version": "1.2.3"}})),
        "notifications/initialized" => Reply::empty(202),
        "tools/list" => request.result(json!({"tools": tools})),
        _ => request.error(-32601),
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
        let current = tools.clone();
        let mock = Mock::new(move |request| legacy(request, &current.lock()));
        Self {
            url: format!("{}/mcp", mock.url),
            mock,
            tools,
        }
    }

    pub fn offer(&self, tools: &[Value]) {
        *self.tools.lock() = tools.to_vec();
    }
}
