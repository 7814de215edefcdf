//! The JSON-RPC messages of both eras, whichever transport carries them.

use mcpdex_model::{Observation, json::Lenient, observation::Era, text::one_line};
use serde_json::{Value, json};

use crate::error::{Failure, RequestError};

pub const MODERN_REVISION: &str = "2026-07-28";
/// Newest first.
pub const LEGACY_REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const DISCOVER: &str = "server/discover";
pub const INITIALIZE: &str = "initialize";
pub const INITIALIZED: &str = "notifications/initialized";

pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
const HEADER_MISMATCH: i64 = -32020;
const MISSING_CAPABILITY: i64 = -32021;
const UNSUPPORTED_REVISION: i64 = -32022;
/// The error codes that only a modern server uses.
pub const MODERN_ERRORS: [i64; 3] = [HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_REVISION];

/// The era whose form our requests have.
#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Legacy,
    Modern,
}

#[derive(Debug, PartialEq)]
pub struct RpcError {
    pub code: i64,
    pub data: Value,
}

/// A connection to a server, over any transport.
pub trait Channel: Send {
    /// Sends a request and waits for its result.
    fn call(
        &mut self,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, RequestError>> + Send;

    /// Sends a message that needs no reply. Servers acknowledge these in many different ways, so
    /// a failure does not end the probe.
    fn send(&mut self, message: &Value) -> impl Future<Output = ()> + Send;
}

/// A message from the server.
#[derive(Debug, PartialEq)]
pub enum Incoming {
    Reply {
        id: Value,
        result: Result<Value, RpcError>,
    },
    /// The server's own request, with the answer that we should send.
    Request { answer: Value },
    /// A notification, or JSON that is not JSON-RPC.
    Other,
}

impl Incoming {
    pub fn read(mut message: Value) -> Self {
        let id = message["id"].clone();
        if message.get("method").is_some() {
            if id.is_null() {
                return Self::Other;
            }
            let answer = answer_request(id, message.text("method"));
            return Self::Request { answer };
        }

        let result = if let Some(code) = error_code(&message) {
            let data = message["error"]["data"].take();
            Err(RpcError { code, data })
        } else if message["result"].is_object() {
            Ok(message["result"].take())
        } else {
            return Self::Other;
        };
        Self::Reply { id, result }
    }
}

/// We declare no capabilities, so `ping` is the only method that we know.
fn answer_request(id: Value, method: &str) -> Value {
    if method == "ping" {
        return json!({"jsonrpc": "2.0", "id": id, "result": {}});
    }
    let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
    json!({"jsonrpc": "2.0", "id": id, "error": error})
}

/// Other APIs also answer with an `error.code`, but theirs is an HTTP status and so is positive.
fn error_code(message: &Value) -> Option<i64> {
    let code = message["error"]["code"].as_i64()?;
    let is_json_rpc = code < 0 || message.get("jsonrpc").is_some();
    is_json_rpc.then_some(code)
}

/// Some servers send our number back as a string.
pub fn is_reply_to(reply_id: &Value, id: u32) -> bool {
    match reply_id {
        Value::String(text) => text.parse() == Ok(id),
        other => *other == id,
    }
}

fn client_info() -> Value {
    json!({"name": "mcpdex", "version": env!("CARGO_PKG_VERSION")})
}

pub fn request(id: u32, method: &str, mut params: Value, protocol: Protocol) -> Value {
    if protocol == Protocol::Modern {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": MODERN_REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": client_info(),
        });
    }
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn initialize_params() -> Value {
    json!({
        "protocolVersion": LEGACY_REVISIONS[0],
        "capabilities": {},
        "clientInfo": client_info(),
    })
}

pub fn initialized_notification() -> Value {
    json!({"jsonrpc": "2.0", "method": INITIALIZED})
}

/// Sends `initialize`, and returns the greeting.
pub async fn initialize(channel: &mut impl Channel) -> Result<Value, RequestError> {
    let greeting = channel.call(INITIALIZE, initialize_params()).await?;
    if !greeting["protocolVersion"].is_string() {
        return Err(RequestError::NotRpc("a result without a protocolVersion"));
    }
    Ok(greeting)
}

/// The whole legacy handshake. Returns the greeting.
pub async fn handshake(channel: &mut impl Channel) -> Result<Value, Failure> {
    let greeting = initialize(channel)
        .await
        .map_err(|error| error.at(INITIALIZE))?;
    channel.send(&initialized_notification()).await;
    Ok(greeting)
}

/// Whether the server's answer to `initialize` agrees to a revision other than the modern one.
pub fn is_legacy_greeting(greeting: &Value) -> bool {
    greeting["protocolVersion"] != MODERN_REVISION
}

/// Sends `server/discover`. Returns the greeting of a modern server, or `None` if `initialize`
/// should be tried next.
pub async fn discover(channel: &mut impl Channel) -> Result<Option<Value>, Failure> {
    let answer = channel.call(DISCOVER, json!({})).await;
    read_discovery(answer).map_err(|error| error.at(DISCOVER))
}

fn read_discovery(answer: Result<Value, RequestError>) -> Result<Option<Value>, RequestError> {
    let offered = match answer {
        Ok(greeting) => {
            let offered = greeting.texts("supportedVersions");
            if offered.iter().any(|revision| revision == MODERN_REVISION) {
                return Ok(Some(greeting));
            }
            offered
        }
        Err(error) => revisions_in_error(error)?,
    };

    let is_legacy = |revision: &String| LEGACY_REVISIONS.contains(&revision.as_str());
    if offered.is_empty() || offered.iter().any(is_legacy) {
        return Ok(None);
    }
    Err(RequestError::Violation(format!(
        "the server offered only the revisions {}",
        one_line(&offered.join(", "), 100)
    )))
}

/// The revisions that a failed `server/discover` offers instead, which are usually none.
/// Gives the error back if there is no point in trying `initialize`.
fn revisions_in_error(error: RequestError) -> Result<Vec<String>, RequestError> {
    if error.is_final() {
        return Err(error);
    }
    let Some(rpc) = error.rpc() else {
        return Ok(Vec::new());
    };

    match rpc.code {
        UNSUPPORTED_REVISION => Ok(rpc.data.texts("supported")),
        HEADER_MISMATCH | MISSING_CAPABILITY => Err(error),
        _ => Ok(Vec::new()),
    }
}

/// Copies what a greeting says about the server into the observation.
pub fn record_greeting(observation: &mut Observation, greeting: &Value, era: Era) {
    let revision = match era {
        Era::Legacy => greeting.text("protocolVersion"),
        Era::Modern | Era::Dual => MODERN_REVISION,
    };
    let modern_info = &greeting["_meta"]["io.modelcontextprotocol/serverInfo"];
    let server_info = as_object(modern_info).or(as_object(&greeting["serverInfo"]));
    let capabilities = as_object(&greeting["capabilities"]).cloned();

    observation.era = Some(era);
    observation.protocol_version = Some(one_line(revision, 40));
    observation.server_info = server_info.cloned();
    observation.capabilities = Some(capabilities.unwrap_or(json!({})));
    observation.instructions = greeting.some_text("instructions");
}

fn as_object(value: &Value) -> Option<&Value> {
    value.is_object().then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_told_apart_by_their_members() {
        let reply = |id, result| Incoming::Reply { id, result };
        let error = |code| {
            let data = Value::Null;
            reply(Value::Null, Err(RpcError { code, data }))
        };
        for (message, expected) in [
            (
                json!({"id": 1, "result": {}}),
                reply(json!(1), Ok(json!({}))),
            ),
            (json!({"error": {"code": -1}}), error(-1)),
            (
                json!({"jsonrpc": "2.0", "error": {"code": 404}}),
                error(404),
            ),
            (json!({"error": {"code": 404}}), Incoming::Other),
            (json!({"id": 1, "result": "ok"}), Incoming::Other),
            (json!({"method": "notifications/message"}), Incoming::Other),
            (json!([1]), Incoming::Other),
        ] {
            assert_eq!(Incoming::read(message.clone()), expected, "{message}");
        }
    }

    #[test]
    fn only_ping_is_answered_with_a_result() {
        assert_eq!(answer_request(json!(7), "ping")["result"], json!({}));
        let refusal = answer_request(json!(7), "roots/list");
        assert_eq!(refusal["error"]["code"], METHOD_NOT_FOUND);
    }

    #[test]
    fn an_id_may_come_back_as_a_string() {
        for (id, expected) in [
            (json!(3), true),
            (json!("3"), true),
            (json!(4), false),
            (json!(null), false),
        ] {
            assert_eq!(is_reply_to(&id, 3), expected, "{id}");
        }
    }

    #[test]
    fn the_answer_to_discover_decides_the_next_step() {
        let offers = |revision| Ok(json!({"supportedVersions": [revision]}));
        let supports_only = |revision| {
            Err(RequestError::Rpc(RpcError {
                code: UNSUPPORTED_REVISION,
                data: json!({"supported": [revision]}),
            }))
        };
        for (answer, expected) in [
            (offers(MODERN_REVISION), "list"),
            (offers("2025-06-18"), "initialize"),
            (offers("2099-01-01"), "fail"),
            (Ok(json!({})), "initialize"),
            (supports_only("2025-06-18"), "initialize"),
            (supports_only("2099-01-01"), "fail"),
            (Err(RequestError::of_code(METHOD_NOT_FOUND)), "initialize"),
            (Err(RequestError::of_code(HEADER_MISMATCH)), "fail"),
            (Err(RequestError::TIMEOUT), "initialize"),
            (Err(RequestError::of_status(401)), "fail"),
        ] {
            let case = format!("{answer:?}");
            let next_step = match read_discovery(answer) {
                Ok(Some(_)) => "list",
                Ok(None) => "initialize",
                Err(_) => "fail",
            };
            assert_eq!(next_step, expected, "{case}");
        }
    }
}
