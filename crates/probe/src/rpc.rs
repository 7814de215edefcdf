//! JSON-RPC messages of both protocol eras, whatever carries them.

use mcpdex_model::{Observation, json::Lenient, observation::Era, text::one_line};
use serde_json::{Value, json};

use crate::fault::Fault;

pub const MODERN_REVISION: &str = "2026-07-28";
/// Newest first.
pub const LEGACY_REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub const DISCOVER: &str = "server/discover";
pub const INITIALIZE: &str = "initialize";
pub const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Debug)]
pub struct RpcError {
    pub code: i64,
    pub data: Value,
}

/// A connection over which requests can be made.
pub trait Channel: Send {
    fn call(
        &mut self,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, Fault>> + Send;
    /// Sends a message that needs no reply. Servers acknowledge these in every imaginable way, so failures are ignored.
    fn tell(&mut self, message: &Value) -> impl Future<Output = ()> + Send;
}

pub enum Incoming {
    Reply {
        id: Value,
        result: Result<Value, RpcError>,
    },
    /// The server's own request, with our answer to it.
    Request {
        answer: Value,
    },
    Other,
}

impl Incoming {
    pub fn read(mut message: Value) -> Self {
        let id = message["id"].clone();
        if message.get("method").is_some() {
            return match message.text("method") {
                _ if id.is_null() => Self::Other,
                "ping" => Self::Request {
                    answer: json!({"jsonrpc": "2.0", "id": id, "result": {}}),
                },
                _ => {
                    let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                    Self::Request {
                        answer: json!({"jsonrpc": "2.0", "id": id, "error": error}),
                    }
                }
            };
        }
        if let Some(code) = message["error"]["code"]
            .as_i64()
            .filter(|code| *code < 0 || message.get("jsonrpc").is_some())
        {
            Self::Reply {
                id,
                result: Err(RpcError {
                    code,
                    data: message["error"]["data"].take(),
                }),
            }
        } else if message["result"].is_object() {
            Self::Reply {
                id,
                result: Ok(message["result"].take()),
            }
        } else {
            Self::Other
        }
    }
}

/// Some servers send our number back as a string.
pub fn is_reply_to(reply_id: &Value, id: u32) -> bool {
    *reply_id == id || reply_id.as_str().is_some_and(|text| text.parse() == Ok(id))
}

fn client_info() -> Value {
    json!({"name": "mcpdex", "version": env!("CARGO_PKG_VERSION")})
}

pub fn request(id: u32, method: &str, mut params: Value, modern: bool) -> Value {
    if modern {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": MODERN_REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": client_info(),
        });
    }
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn initialize_params() -> Value {
    json!({"protocolVersion": LEGACY_REVISIONS[0], "capabilities": {}, "clientInfo": client_info()})
}

pub fn initialized() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
}

/// Sends `initialize` and checks that the result is one.
pub async fn initialize(channel: &mut impl Channel) -> Result<Value, Fault> {
    let result = channel.call(INITIALIZE, initialize_params()).await?;
    if result["protocolVersion"].is_string() {
        Ok(result)
    } else {
        Err(Fault::NotRpc("a result without a protocolVersion"))
    }
}

pub async fn handshake(channel: &mut impl Channel) -> Result<Value, Fault> {
    let result = initialize(channel).await?;
    channel.tell(&initialized()).await;
    Ok(result)
}

/// Reads the answer to `server/discover`: the result of a modern server, or `None` to go on with `initialize`.
pub fn read_discovery(answer: Result<Value, Fault>) -> Result<Option<Value>, Fault> {
    let offered = match answer {
        Ok(result)
            if result
                .texts("supportedVersions")
                .iter()
                .any(|revision| revision == MODERN_REVISION) =>
        {
            return Ok(Some(result));
        }
        Ok(result) => result.texts("supportedVersions"),
        Err(fault) if fault.is_final() => return Err(fault),
        Err(fault) => match fault.rpc() {
            Some(RpcError { code: -32022, data }) => data.texts("supported"),
            Some(RpcError {
                code: -32020 | -32021,
                ..
            }) => return Err(fault),
            _ => Vec::new(),
        },
    };
    if offered.is_empty()
        || offered
            .iter()
            .any(|revision| LEGACY_REVISIONS.contains(&revision.as_str()))
    {
        return Ok(None);
    }
    Err(Fault::Violation(format!(
        "the server offered only the revisions {}",
        one_line(&offered.join(", "), 100)
    )))
}

/// Records a result of `server/discover` or `initialize`.
pub fn record_greeting(observation: &mut Observation, greeting: &Value, era: Era) {
    let object = |value: &Value| value.is_object().then(|| value.clone());
    let revision = if era == Era::Legacy {
        greeting.text("protocolVersion")
    } else {
        MODERN_REVISION
    };
    observation.era = Some(era);
    observation.protocol_version = Some(one_line(revision, 40));
    observation.server_info = object(&greeting["_meta"]["io.modelcontextprotocol/serverInfo"])
        .or(object(&greeting["serverInfo"]));
    observation.capabilities = object(&greeting["capabilities"]).or(Some(json!({})));
    observation.instructions = greeting.some_text("instructions");
}
