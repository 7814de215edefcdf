//! The three tools: how they are listed, and what a call does.

use actix_web::http::StatusCode;
use mcpdex_catalog::{Catalog, ListFilter, StoredVersion};
use mcpdex_install::{Install, Os};
use mcpdex_model::{VersionSelector, json::Lenient};
use mcpdex_search::{Facet, Hit, Query};
use mcpdex_service::{Answer, Problem, Registry, ServedQuery};
use serde::Serialize;
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use super::{
    directory::{Directory, OpenCollection},
    rpc::{self, RpcError},
    summaries::{FoundServer, FoundServers, ObservationSummary, ServerSummary},
};
use crate::install::{client_ids, find_client, installable};

const DEFAULT_RESULTS: u64 = 8;
const MAX_RESULTS: u64 = 25;
const DEFAULT_CLIENT: &str = "generic";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolDefinition {
    name: &'static str,
    title: &'static str,
    description: &'static str,
    input_schema: Value,
    output_schema: Value,
    annotations: Annotations,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Annotations {
    read_only_hint: bool,
    idempotent_hint: bool,
    open_world_hint: bool,
}

const READ_ONLY: Annotations = Annotations {
    read_only_hint: true,
    idempotent_hint: true,
    open_world_hint: false,
};

pub fn definitions() -> Vec<ToolDefinition> {
    let any_object = json!({"type": "object"});
    vec![
        ToolDefinition {
            name: "search_servers",
            title: "Search servers",
            description: "Finds MCP servers by what they do, and says which of their tools matched.",
            input_schema: search_arguments(),
            output_schema: any_object.clone(),
            annotations: READ_ONLY,
        },
        ToolDefinition {
            name: "describe_server",
            title: "Describe a server",
            description: "Gives a server's tools with their parameters, its status, sign-in and \
                findings, and who verified it.",
            input_schema: describe_arguments(),
            output_schema: any_object.clone(),
            annotations: READ_ONLY,
        },
        ToolDefinition {
            name: "get_install_steps",
            title: "Get install steps",
            description: "Gives the command or settings that add a server to an MCP client.",
            input_schema: install_arguments(),
            output_schema: any_object,
            annotations: READ_ONLY,
        },
    ]
}

fn search_arguments() -> Value {
    json!({
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "A task, a product or a tool's name."},
            "kind": {
                "type": "string",
                "enum": ["remote", "local"],
                "description": "Only hosted servers, or only packages.",
            },
            "limit": {
                "type": "integer",
                "minimum": 1,
                "maximum": MAX_RESULTS,
                "default": DEFAULT_RESULTS,
            },
        },
        "required": ["query"],
    })
}

fn name_argument() -> Value {
    let about = "The server's full name, such as com.example/weather.";
    json!({
        "type": "object",
        "properties": {"name": {"type": "string", "description": about}},
        "required": ["name"],
    })
}

fn describe_arguments() -> Value {
    let about = "One tool's name, for its whole description and input schema.";
    let mut schema = name_argument();
    schema["properties"]["tool"] = json!({"type": "string", "description": about});
    schema
}

fn install_arguments() -> Value {
    let mut schema = name_argument();
    schema["properties"]["client"] =
        json!({"type": "string", "enum": client_ids(), "default": DEFAULT_CLIENT});
    schema["properties"]["os"] = json!({"type": "string", "enum": Os::ALL, "default": Os::Posix});
    schema
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum ToolResult {
    /// The same JSON twice, because older clients read only the text.
    Success {
        content: [Content; 1],
        structured_content: Box<RawValue>,
    },
    Failure {
        content: [Content; 1],
        is_error: bool,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Content {
    Text { text: String },
}

impl ToolResult {
    fn new(answer: Answer<impl Serialize>) -> Self {
        let json = answer.and_then(|found| {
            to_raw_value(&found).map_err(|error| Problem::new(500, error.to_string()))
        });
        match json {
            Ok(json) => Self::Success {
                content: [Content::Text {
                    text: json.get().to_owned(),
                }],
                structured_content: json,
            },
            Err(problem) => Self::Failure {
                content: [Content::Text {
                    text: problem.to_string(),
                }],
                is_error: true,
            },
        }
    }
}

pub async fn call(
    directory: &Directory<'_>,
    tool: &str,
    arguments: &Value,
) -> Result<ToolResult, RpcError> {
    match tool {
        "search_servers" => Ok(ToolResult::new(search(directory, arguments).await)),
        "describe_server" => Ok(ToolResult::new(describe(directory, arguments).await)),
        "get_install_steps" => Ok(ToolResult::new(install_steps(directory, arguments).await)),
        _ => Err(RpcError::new(
            StatusCode::OK,
            rpc::INVALID_PARAMS,
            "No such tool; tools/list names those that exist",
        )),
    }
}

async fn search(directory: &Directory<'_>, arguments: &Value) -> Answer<FoundServers> {
    let registry = directory.registry;
    let text = required(arguments, "query")?;
    let max_chars = registry.settings.max_query_chars;
    if text.chars().count() > max_chars {
        let detail = format!("The query may have at most {max_chars} characters");
        return Err(Problem::new(400, detail));
    }

    let limit = arguments["limit"].as_u64().unwrap_or(DEFAULT_RESULTS);
    let limit = limit.clamp(1, MAX_RESULTS) as usize;
    let kind = arguments.some_text("kind");
    if let Some(open) = &directory.collection {
        let query = ServedQuery {
            text: text.trim(),
            kind: kind.as_deref(),
            offset: 0,
            limit,
        };
        return search_collection(registry, open, &query).await;
    }

    let mut query = Query::new(text, limit);
    if let Some(kind) = kind {
        query.filters.push((Facet::Kind, kind));
    }

    let results = registry.search.run(query).await?;
    Ok(FoundServers {
        total: results.total,
        meaning: Some(results.meaning),
        did_you_mean: results.did_you_mean,
        servers: found_servers(&registry.catalog, &results.hits).await?,
        how_to_request: None,
    })
}

/// It suggests no spelling, because that could be a word of any server in the registry.
async fn search_collection(
    registry: &Registry,
    open: &OpenCollection,
    query: &ServedQuery<'_>,
) -> Answer<FoundServers> {
    let found = registry
        .search_served(&open.collection.spec.slug, query)
        .await?;
    let results = found.results.iter();
    Ok(FoundServers {
        total: found.total,
        meaning: None,
        did_you_mean: None,
        servers: results
            .map(|result| FoundServer::new(&result.hit, &result.version))
            .collect(),
        how_to_request: Some(open.how_to_request(None)),
    })
}

/// The hits as they are now. Those that were deleted since the index saw them are dropped.
async fn found_servers(catalog: &Catalog, hits: &[Hit]) -> Answer<Vec<FoundServer>> {
    let filter = ListFilter {
        names: Some(hits.iter().map(|hit| hit.name.clone()).collect()),
        version: Some(VersionSelector::Latest),
        ..ListFilter::default()
    };
    let mut rows = catalog.list_briefly(&filter, None, hits.len()).await?;

    let mut servers = Vec::new();
    for hit in hits {
        let Some(index) = rows.iter().position(|row| *row.name() == hit.name) else {
            continue;
        };
        if let Some(version) = catalog
            .load_version(rows.swap_remove(index), &filter)
            .await?
        {
            servers.push(FoundServer::new(hit, &version));
        }
    }
    Ok(servers)
}

async fn describe(directory: &Directory<'_>, arguments: &Value) -> Answer<ServerSummary> {
    let version = directory.find(required(arguments, "name")?).await?;
    let tool = arguments["tool"].as_str().filter(|tool| !tool.is_empty());
    let observed = main_observation(&directory.registry.catalog, &version, tool).await?;
    directory.confirm(&version).await?;

    let entry = directory.entry_of(&version).await?;
    let successor = directory
        .registry
        .catalog
        .listed_successor(&version)
        .await?;
    let page = directory.page_of(&version.name);
    let advisories = directory
        .registry
        .catalog
        .advisories_of(&version, &entry)
        .await?;
    ServerSummary::new(&version, &entry, &advisories, observed, successor, page)
}

/// The observation that stands for the server: the first with tools, or else the first.
async fn main_observation(
    catalog: &Catalog,
    version: &StoredVersion,
    tool: Option<&str>,
) -> Answer<Option<ObservationSummary>> {
    let all = catalog.list_observations(version).await?;
    let with_tools = all
        .iter()
        .position(|listed| listed.summary.tool_count.is_some());
    let Some(main) = all.into_iter().nth(with_tools.unwrap_or(0)) else {
        return Ok(None);
    };

    let settled_outcome = main.summary.outcome;
    match catalog.load_observation(main).await? {
        Some(text) => Ok(Some(ObservationSummary::new(&text, settled_outcome, tool)?)),
        None => Ok(None),
    }
}

async fn install_steps(directory: &Directory<'_>, arguments: &Value) -> Answer<Install> {
    let version = directory.find(required(arguments, "name")?).await?;
    let client = find_client(arguments["client"].as_str().unwrap_or(DEFAULT_CLIENT))?;
    let os = arguments["os"].as_str().map_or(Ok(Os::Posix), str::parse);
    let os = os.map_err(|why| Problem::new(400, format!("The argument os is wrong: {why}")))?;

    let entry = directory.entry_of(&version).await?;
    let server = installable(&directory.registry.catalog, &version, entry).await?;
    Ok(mcpdex_install::steps_on(os, &server, &[client]))
}

fn required<'a>(arguments: &'a Value, name: &str) -> Answer<&'a str> {
    arguments[name].as_str().ok_or_else(|| {
        let detail = format!("The argument `{name}` is required, as a string");
        Problem::new(400, detail)
    })
}
