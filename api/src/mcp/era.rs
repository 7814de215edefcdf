//! Which era of MCP a request belongs to.
//!
//! A legacy client starts with `initialize`. A modern one names its revision in every request, and
//! repeats parts of the body in headers, so that a proxy need not read the body.

use actix_web::HttpRequest;
use mcpdex_service::header_text;

use super::rpc::{self, Message, Revisions, RpcError};

pub const MODERN_REVISION: &str = "2026-07-28";
/// The newest first.
pub const LEGACY_REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

#[derive(Clone, Copy)]
pub enum Era {
    Legacy,
    Modern,
}

impl Era {
    /// Refuses a modern request that is incomplete, or whose headers disagree with its body.
    pub fn of(request: &HttpRequest, message: &Message) -> Result<Self, RpcError> {
        let meta = &message.params()["_meta"];
        let in_header = header_text(request, "mcp-protocol-version");
        let in_body = meta[REVISION_KEY].as_str();
        let revision = match in_body.or(in_header) {
            Some(revision) if !LEGACY_REVISIONS.contains(&revision) => revision,
            _ => return Ok(Self::Legacy),
        };

        if in_body.is_some() && in_header != in_body {
            return Err(mismatch("MCP-Protocol-Version"));
        }
        if revision != MODERN_REVISION {
            return Err(unsupported(revision));
        }
        if in_body.is_none() || !meta[CAPABILITIES_KEY].is_object() {
            return Err(RpcError::bad_request(
                rpc::INVALID_PARAMS,
                "params._meta needs the protocol version and the client's capabilities",
            ));
        }

        check_routing_headers(request, message)?;
        Ok(Self::Modern)
    }
}

fn check_routing_headers(request: &HttpRequest, message: &Message) -> Result<(), RpcError> {
    if header_text(request, "mcp-method") != Some(message.method()) {
        return Err(mismatch("Mcp-Method"));
    }

    let tool = message.params()["name"].as_str();
    if message.method() == "tools/call" && header_text(request, "mcp-name") != tool {
        return Err(mismatch("Mcp-Name"));
    }
    Ok(())
}

fn mismatch(header: &str) -> RpcError {
    let message = format!("The {header} header is missing, or disagrees with the body");
    RpcError::bad_request(rpc::HEADER_MISMATCH, message)
}

fn unsupported(revision: &str) -> RpcError {
    let mut error =
        RpcError::bad_request(rpc::UNSUPPORTED_REVISION, "Unsupported protocol version");
    error.data = Some(Revisions {
        supported: [MODERN_REVISION],
        requested: revision.to_owned(),
    });
    error
}
