//! Several messages in one request. Only the revision 2025-03-26 has such batches.

use actix_web::{HttpRequest, HttpResponse};
use mcpdex_service::{Answer, header_text};
use serde::Serialize;

use super::{
    MethodResult,
    directory::Directory,
    era::Era,
    rpc::{self, Failure, Message, RpcError, Success},
    run_method,
};

const REVISION: &str = "2025-03-26";
/// This bounds the work and the memory of one request.
const MAX_MESSAGES: usize = 20;

#[derive(Serialize)]
#[serde(untagged)]
enum Reply<'a> {
    Success(Success<'a, MethodResult>),
    Failure(Failure<'a>),
}

/// The header came with a later revision, so a client of this one need not send it.
pub fn is_allowed(request: &HttpRequest) -> bool {
    header_text(request, "mcp-protocol-version").is_none_or(|revision| revision == REVISION)
}

pub async fn answer(
    directory: &Directory<'_>,
    request: &HttpRequest,
    messages: &[Message],
) -> Answer {
    if messages.len() > MAX_MESSAGES {
        let error = invalid(format!("A batch holds at most {MAX_MESSAGES} messages"));
        return Ok(error.reply_without_id());
    }
    // Each message counts as a read. The gate has counted the first.
    for _ in 1..messages.len() {
        directory.registry.admit_read(request)?;
    }

    let mut replies = Vec::new();
    for message in messages {
        if message.is_json_rpc() && !message.expects_reply() {
            continue;
        }
        replies.push(match run(directory, request, message).await {
            Ok(result) => Reply::Success(message.success(result)),
            Err(error) => Reply::Failure(message.failure(error)),
        });
    }

    if replies.is_empty() {
        return Ok(HttpResponse::Accepted().finish());
    }
    Ok(HttpResponse::Ok().json(replies))
}

async fn run(
    directory: &Directory<'_>,
    request: &HttpRequest,
    message: &Message,
) -> Result<MethodResult, RpcError> {
    if !message.is_json_rpc() {
        return Err(invalid("Each item of a batch is a JSON-RPC 2.0 message"));
    }
    if message.method() == "initialize" {
        return Err(invalid("Send initialize alone, outside any batch"));
    }
    run_method(directory, Era::of(request, message)?, message).await
}

fn invalid(why: impl Into<String>) -> RpcError {
    RpcError::bad_request(rpc::INVALID_REQUEST, why)
}
