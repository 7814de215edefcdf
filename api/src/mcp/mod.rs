//! The registry, or one collection, as an MCP server for clients of both eras. It keeps no sessions.

mod batch;
mod card;
mod directory;
mod era;
mod rpc;
mod skill_summaries;
mod summaries;
mod tool_summaries;
mod tools;

use actix_web::{
    HttpRequest, HttpResponse,
    http::{StatusCode, header},
    web::Data,
};
pub use card::card;
use directory::Directory;
use era::{Era, LEGACY_REVISIONS, MODERN_REVISION};
use mcpdex_model::json::Lenient;
use mcpdex_service::{Answer, Json, Registry};
use rpc::{Message, RpcError};
use serde::Serialize;
use tools::{ToolDefinition, ToolResult};

/// How long a modern client may keep any result but that of a tool.
const TTL_MS: u32 = 3_600_000;

const SERVER_INFO: ServerInfo = ServerInfo {
    name: "mcpdex",
    version: env!("CARGO_PKG_VERSION"),
};
const CAPABILITIES: Capabilities = Capabilities { tools: Empty {} };

#[derive(Serialize)]
struct ServerInfo {
    name: &'static str,
    version: &'static str,
}

#[derive(Serialize)]
struct Capabilities {
    tools: Empty,
}

#[derive(Serialize)]
struct Empty {}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum MethodResult {
    Discover {
        supported_versions: [&'static str; 1],
        capabilities: Capabilities,
        instructions: String,
    },
    Initialize {
        protocol_version: &'static str,
        capabilities: Capabilities,
        server_info: ServerInfo,
        instructions: String,
    },
    Ping {},
    ListTools {
        tools: Vec<ToolDefinition>,
    },
    CallTool(ToolResult),
}

/// A result with the members that the modern era adds to each.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ModernResult {
    #[serde(flatten)]
    result: MethodResult,
    result_type: &'static str,
    #[serde(rename = "_meta")]
    meta: ResultMeta,
    #[serde(flatten)]
    cache_hint: Option<CacheHint>,
}

#[derive(Serialize)]
struct ResultMeta {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    server_info: ServerInfo,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CacheHint {
    ttl_ms: u32,
    cache_scope: &'static str,
}

impl ModernResult {
    fn new(result: MethodResult, registry: &Registry) -> Self {
        let cache_scope = if registry.settings.private {
            "private"
        } else {
            "public"
        };
        let cache_hint = match result {
            MethodResult::CallTool(_) => None,
            _ => Some(CacheHint {
                ttl_ms: TTL_MS,
                cache_scope,
            }),
        };

        Self {
            result,
            result_type: "complete",
            meta: ResultMeta {
                server_info: SERVER_INFO,
            },
            cache_hint,
        }
    }
}

pub async fn exchange(
    registry: Data<Registry>,
    request: HttpRequest,
    body: Answer<Json<Message>>,
) -> Answer {
    if !has_allowed_origin(&registry, &request) {
        let why =
            "Pages of this origin may not call /mcp; its operator can allow one with --mcp-origin";
        let error = RpcError::new(StatusCode::FORBIDDEN, rpc::INVALID_REQUEST, why);
        return Ok(error.reply_without_id());
    }

    let directory = Directory::of(&registry, &request).await?;

    let mut message = match body {
        Ok(Json(message)) => message,
        Err(problem) if problem.status == 400 => {
            let error = RpcError::bad_request(rpc::PARSE_ERROR, problem.to_string());
            return Ok(error.reply_without_id());
        }
        Err(problem) => return Err(problem),
    };
    if batch::is_allowed(&request)
        && let Some(messages) = message.take_batch()
    {
        return batch::answer(&directory, &request, &messages).await;
    }
    if !message.is_json_rpc() {
        let error = RpcError::bad_request(rpc::INVALID_REQUEST, "Send one JSON-RPC 2.0 message");
        return Ok(error.reply_without_id());
    }
    if !message.expects_reply() {
        return Ok(HttpResponse::Accepted().finish());
    }

    let reply = reply_to(&directory, &request, &message).await;
    Ok(reply.unwrap_or_else(|error| error.reply_to(&message)))
}

/// MCP requires this check, against DNS rebinding. A client that is no browser sends no `Origin`.
fn has_allowed_origin(registry: &Registry, request: &HttpRequest) -> bool {
    let Some(origin) = request.headers().get(header::ORIGIN) else {
        return true;
    };
    let mut allowed = registry.settings.mcp_origin.iter();
    origin == registry.site.origin() || allowed.any(|allowed| origin == allowed)
}

async fn reply_to(
    directory: &Directory<'_>,
    request: &HttpRequest,
    message: &Message,
) -> Result<HttpResponse, RpcError> {
    let era = Era::of(request, message)?;
    let result = run_method(directory, era, message).await?;
    Ok(match era {
        Era::Legacy => message.reply(result),
        Era::Modern => message.reply(ModernResult::new(result, directory.registry)),
    })
}

async fn run_method(
    directory: &Directory<'_>,
    era: Era,
    message: &Message,
) -> Result<MethodResult, RpcError> {
    let params = message.params();
    match (message.method(), era) {
        ("server/discover", Era::Modern) => Ok(MethodResult::Discover {
            supported_versions: [MODERN_REVISION],
            capabilities: CAPABILITIES,
            instructions: directory.instructions(),
        }),
        ("initialize", Era::Legacy) => Ok(MethodResult::Initialize {
            protocol_version: agree_on_revision(params.text("protocolVersion")),
            capabilities: CAPABILITIES,
            server_info: SERVER_INFO,
            instructions: directory.instructions(),
        }),
        ("ping", Era::Legacy) => Ok(MethodResult::Ping {}),
        ("tools/list", _) => Ok(MethodResult::ListTools {
            tools: tools::definitions(),
        }),
        ("tools/call", _) => {
            let result = tools::call(directory, params.text("name"), &params["arguments"]).await?;
            Ok(MethodResult::CallTool(result))
        }
        _ => Err(method_not_found(era)),
    }
}

/// The client's revision if we speak it, or else our newest of that era.
fn agree_on_revision(asked: &str) -> &'static str {
    let known = LEGACY_REVISIONS.into_iter().find(|known| *known == asked);
    known.unwrap_or(LEGACY_REVISIONS[0])
}

fn method_not_found(era: Era) -> RpcError {
    let status = match era {
        Era::Modern => StatusCode::NOT_FOUND,
        Era::Legacy => StatusCode::OK,
    };
    RpcError::new(status, rpc::METHOD_NOT_FOUND, "Method not found")
}
