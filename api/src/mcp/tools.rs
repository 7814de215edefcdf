//! The three tools. Their results are short, since a model pays for every word.

use mcpdex_install::CLIENTS;
use mcpdex_model::{VersionSelector, json::Lenient, text::one_line};
use mcpdex_search::{Facet, Query};
use mcpdex_service::{Answer, Problem, Registry, SearchResult, ServerView, parse_or_not_found};
use serde_json::{Value, json};

const MAX_RESULTS: u64 = 25;
const MAX_TOOLS: usize = 100;

pub fn list() -> Value {
    let tool = |name: &str,
                title: &str,
                description: &str,
                required: &[&str],
                properties: Value| {
        json!({
            "name": name,
            "title": title,
            "description": description,
            "inputSchema": {"type": "object", "properties": properties, "required": required},
            "outputSchema": {"type": "object"},
            "annotations": {"readOnlyHint": true, "idempotentHint": true, "openWorldHint": false},
        })
    };
    let name = json!({"type": "string", "description": "The server's full name, such as com.example/weather."});
    let clients: Vec<_> = CLIENTS.iter().map(|client| client.id).collect();
    json!([
        tool(
            "search_servers",
            "Search servers",
            "Finds MCP servers by what they do, and says which of their tools matched.",
            &["query"],
            json!({
                "query": {"type": "string", "description": "A task, a product or a tool's name."},
                "kind": {"type": "string", "enum": ["remote", "local"], "description": "Only hosted servers, or only packages."},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_RESULTS, "default": 8},
            })
        ),
        tool(
            "describe_server",
            "Describe a server",
            "Gives a server's tools, status, sign-in and findings, and who verified it.",
            &["name"],
            json!({"name": name})
        ),
        tool(
            "get_install_steps",
            "Get install steps",
            "Gives the command or settings that add a server to an MCP client.",
            &["name"],
            json!({
                "name": name,
                "client": {"type": "string", "enum": clients, "default": "generic"},
            })
        ),
    ])
}

/// `None` if there is no such tool.
pub async fn call(registry: &Registry, tool: &str, arguments: &Value) -> Option<Answer<Value>> {
    let with_advice = |problem: Problem| {
        if problem.status == 404 {
            problem.because("search_servers gives full names")
        } else {
            problem
        }
    };
    let view = async || {
        let name = parse_or_not_found(required(arguments, "name")?).map_err(with_advice)?;
        registry
            .view(&name, &VersionSelector::Latest)
            .await
            .map_err(with_advice)
    };
    let result = match tool {
        "search_servers" => search(registry, arguments).await,
        "describe_server" => view().await.map(|view| describe(registry, &view)),
        "get_install_steps" => {
            let clients =
                crate::search::clients(Some(arguments["client"].as_str().unwrap_or("generic")));
            view()
                .await
                .and_then(|view| Ok(json!(mcpdex_install::steps(&view.installable(), &clients?))))
        }
        _ => return None,
    };
    Some(result.map(without_nulls))
}

fn required<'a>(arguments: &'a Value, name: &str) -> Answer<&'a str> {
    arguments[name].as_str().ok_or_else(|| {
        Problem::new(
            400,
            format!("The argument `{name}` is required, as a string"),
        )
    })
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, member)| !member.is_null())
            .map(|(key, member)| (key, without_nulls(member)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

async fn search(registry: &Registry, arguments: &Value) -> Answer<Value> {
    let (text, max) = (
        required(arguments, "query")?,
        registry.settings.max_query_chars,
    );
    if text.chars().count() > max {
        return Err(Problem::new(
            400,
            format!("The query may have at most {max} characters"),
        ));
    }
    let limit = arguments["limit"]
        .as_u64()
        .unwrap_or(8)
        .clamp(1, MAX_RESULTS) as usize;
    let filters = arguments
        .some_text("kind")
        .map(|kind| (Facet::Kind, kind))
        .into_iter()
        .collect();
    let results = registry
        .search
        .run(Query {
            filters,
            ..Query::new(text, limit)
        })
        .await?;
    let row = |SearchResult {
                   hit,
                   observed,
                   is_verified,
                   ..
               }: SearchResult| {
        json!({
            "name": hit.name,
            "description": one_line(&hit.description, 200),
            "matchedTools": hit.matched_tools.iter().map(|tool| one_line(tool, 128)).collect::<Vec<_>>(),
            "verified": is_verified,
            "outcome": observed.as_ref().map(|observed| observed.outcome),
            "safetyWarning": observed.as_ref().and_then(|observed| observed.safety_warning.then_some(true)),
            "signIn": observed.and_then(|observed| observed.auth),
        })
    };
    Ok(
        json!({"total": results.total, "servers": registry.search_results(results.hits).await?.into_iter().map(row).collect::<Value>()}),
    )
}

fn describe(registry: &Registry, view: &ServerView) -> Value {
    let server = &view.server;

    let observed = view.main().map(|seen| {
        let (outcome, seen) = (seen.summary.outcome, &seen.observation);
        let findings: std::collections::BTreeSet<_> = seen.findings.iter().map(|finding| &finding.id).collect();
        let warnings = || seen.findings.iter().filter(|finding| finding.rule().is_some_and(|rule| rule.is_safety()));
        // Text that is aimed at a model is not passed on to one.
        let brief = |tool: &Value| match warnings().find(|warning| warning.tool.as_deref() == tool["name"].as_str()) {
            Some(warning) => json!({"name": one_line(tool.text("name"), 128), "safetyWarning": warning.message}),
            None => json!({"name": one_line(tool.text("name"), 128), "description": one_line(tool.text("description"), 160)}),
        };
        json!({
            "source": seen.source,
            "checkedAt": seen.checked_at,
            "outcome": outcome,
            "era": seen.era,
            "signIn": seen.auth.as_ref().map(|auth| auth.kind),
            "toolCount": seen.tools.as_ref().map(Vec::len),
            "tools": seen.tools.as_ref().map(|tools| tools.iter().take(MAX_TOOLS).map(brief).collect::<Value>()),
            "findings": findings,
        })
    });
    let packages = server.packages.iter().take(16).map(|package| {
        one_line(
            &format!("{}:{}", package.registry_type, package.identifier),
            200,
        )
    });
    json!({
        "name": server.name,
        "version": one_line(&server.version, 255),
        "title": one_line(server.display_title(), 100),
        "description": one_line(&server.description, 300),
        "status": view.version.official.status,
        "namespaceVerified": view.trust.is_verified(),
        "remotes": server.remotes.iter().take(16).map(|remote| one_line(&remote.url, 300)).collect::<Vec<_>>(),
        "packages": packages.collect::<Vec<_>>(),
        "observed": observed,
        "page": registry.site.server_page(&view.version.name),
    })
}
