//! JSON-RPC 2.0 messages over HTTP.

use actix_web::{HttpResponse, http::StatusCode};
use mcpdex_model::json::Lenient;
use mcpdex_service::{Answer, Body, Registry};
use serde::Serialize;
use serde_json::Value;

const JSON_RPC: &str = "2.0";

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
// MCP adds these two.
pub const HEADER_MISMATCH: i64 = -32020;
pub const UNSUPPORTED_REVISION: i64 = -32022;

/// What a client sent. It may be any JSON, and a member of the wrong type reads as absent.
pub struct Message(Value);

impl Body for Message {
    fn from_json(json: Value, _: &Registry) -> Answer<Self> {
        Ok(Self(json))
    }
}

#[derive(Serialize)]
pub struct Success<'a, T> {
    jsonrpc: &'static str,
    id: &'a Value,
    result: T,
}

impl Message {
    /// Takes the messages out of a batch. `None` if this is no array, or an empty one.
    pub fn take_batch(&mut self) -> Option<Vec<Self>> {
        let items = self.0.as_array_mut()?;
        if items.is_empty() {
            return None;
        }
        Some(items.drain(..).map(Self).collect())
    }

    pub fn is_json_rpc(&self) -> bool {
        self.0.text("jsonrpc") == JSON_RPC
    }

    /// False for a notification, and for a message that is itself a reply.
    pub fn expects_reply(&self) -> bool {
        !self.id().is_null() && self.0.get("method").is_some()
    }

    pub fn method(&self) -> &str {
        self.0.text("method")
    }

    pub fn params(&self) -> &Value {
        &self.0["params"]
    }

    pub fn reply(&self, result: impl Serialize) -> HttpResponse {
        HttpResponse::Ok().json(self.success(result))
    }

    pub fn success<T>(&self, result: T) -> Success<'_, T> {
        Success {
            jsonrpc: JSON_RPC,
            id: self.id(),
            result,
        }
    }

    pub fn failure(&self, error: RpcError) -> Failure<'_> {
        Failure {
            jsonrpc: JSON_RPC,
            id: self.id(),
            error,
        }
    }

    fn id(&self) -> &Value {
        &self.0["id"]
    }
}

#[derive(Serialize)]
pub struct RpcError {
    #[serde(skip)]
    status: StatusCode,
    code: i64,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Revisions>,
}

/// The data of [`UNSUPPORTED_REVISION`].
#[derive(Serialize)]
pub struct Revisions {
    pub supported: [&'static str; 1],
    pub requested: String,
}

#[derive(Serialize)]
pub struct Failure<'a> {
    jsonrpc: &'static str,
    id: &'a Value,
    error: RpcError,
}

impl RpcError {
    pub fn new(status: StatusCode, code: i64, message: impl Into<String>) -> Self {
        Self {
            status,
            code,
            message: message.into(),
            data: None,
        }
    }

    pub fn bad_request(code: i64, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn reply_to(self, message: &Message) -> HttpResponse {
        HttpResponse::build(self.status).json(message.failure(self))
    }

    /// For a message that could not be read.
    pub fn reply_without_id(self) -> HttpResponse {
        self.reply_to(&Message(Value::Null))
    }
}
