//! The schemas of what an MCP server sends, for the OpenAPI document.
//!
//! An observation keeps these objects as the server sent them, so the structs here are never made.
//! They name the members that the MCP specification defines, and require only the one that
//! identifies an item.

use std::collections::BTreeMap;

use serde_json::Value;
use utoipa::ToSchema;

/// A tool, as its server lists it. It may have further members.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub input_schema: Option<ToolSchema>,
    pub output_schema: Option<ToolSchema>,
    pub annotations: Option<ToolAnnotations>,
    #[schema(rename = "_meta")]
    pub meta: Option<BTreeMap<String, Value>>,
}

/// A JSON Schema for the arguments or the result of a tool.
#[derive(ToSchema)]
pub struct ToolSchema {
    /// The schema of each parameter, by its name.
    pub properties: Option<BTreeMap<String, Value>>,
    pub required: Option<Vec<String>>,
    #[serde(flatten)]
    pub other_keywords: BTreeMap<String, Value>,
}

/// What a server claims about a tool. Nobody has checked it.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct ToolAnnotations {
    pub title: Option<String>,
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
    pub idempotent_hint: Option<bool>,
    pub open_world_hint: Option<bool>,
}

/// A prompt, as its server lists it. It may have further members.
#[derive(ToSchema)]
pub struct Prompt {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub arguments: Option<Vec<PromptArgument>>,
}

#[derive(ToSchema)]
pub struct PromptArgument {
    pub name: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub required: Option<bool>,
}

/// A resource, as its server lists it. It may have further members.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct Resource {
    pub uri: String,
    pub name: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub mime_type: Option<String>,
    /// In bytes.
    pub size: Option<u64>,
}

/// A pattern of resources, as its server lists it. It may have further members.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct ResourceTemplate {
    pub uri_template: String,
    pub name: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub mime_type: Option<String>,
}

/// A skill, as its server lists it. It may have further members.
#[derive(ToSchema)]
pub struct Skill {
    /// The URI of its `SKILL.md`.
    pub uri: String,
    /// The header of that file, with its `name` and its `description`.
    pub frontmatter: Option<BTreeMap<String, Value>>,
    /// Each of its files as `{uri, digest, size}`, or `"dynamic"` if its content is generated.
    pub resources: Option<Value>,
}

/// What a server calls itself. It may have further members.
#[derive(ToSchema)]
pub struct ServerInfo {
    pub name: Option<String>,
    pub title: Option<String>,
    pub version: Option<String>,
}
