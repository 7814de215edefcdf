//! Pages that explain: publishing, the API, the crawler and its findings.

use std::sync::Arc;

use askama::Template;
use mcpdex_model::{grant::LoginMethod, json::Lenient};
use mcpdex_service::{Answer, Call};
use serde_json::Value;

use crate::{
    markdown,
    page::{Layout, html},
    tools::{Item, Parameter},
};

#[derive(Template)]
#[template(path = "publish.html")]
struct Publish {
    layout: Layout,
    /// Each way in: its title, the names that it gives, and its commands.
    logins: Vec<(&'static str, &'static str, String)>,
}

pub async fn publish(call: Call) -> Answer {
    let registry = &call.registry;
    let login = |words: &str| {
        format!(
            "mcpdex-publisher login {words} --registry {}",
            mcpdex_install::shell([&registry.site.base])
        )
    };
    let with_key = |words: &str| {
        format!(
            "mcpdex-publisher keygen --domain example.com\n{}",
            login(words)
        )
    };
    let github = if registry.verifier.logins.github_client_id.is_some() {
        "github"
    } else {
        "github --token \"$GITHUB_TOKEN\""
    };
    let way = |method: &LoginMethod| match method {
        LoginMethod::Dns => (
            "A domain, by DNS",
            "For com.example/* and its subdomains. Add the record that keygen prints before you log in.",
            with_key("dns --domain example.com"),
        ),
        LoginMethod::Http => (
            "A domain, by its website",
            "For com.example/*. Serve the file that keygen prints before you log in.",
            with_key("http --domain example.com"),
        ),
        LoginMethod::GithubToken => (
            "GitHub",
            "For io.github.<you>/* and the organisations that you own.",
            login(github),
        ),
        LoginMethod::GithubOidc => (
            "GitHub Actions",
            "For the repository's owner, in a job with id-token: write.",
            login("github-oidc"),
        ),
        LoginMethod::Oidc => (
            "Single sign-on",
            "For the names that your account maps to.",
            login("oidc"),
        ),
        LoginMethod::Anonymous => (
            "Anonymously",
            "For io.modelcontextprotocol.anonymous/*, where anyone can change anything.",
            login("none"),
        ),
        LoginMethod::Token => (
            "A token from the operator",
            "For the names that it was made for. The command asks for the token.",
            login("token"),
        ),
    };
    let offered = LoginMethod::ALL
        .iter()
        .filter(|method| **method == LoginMethod::Token || registry.offers(**method));
    html(&Publish {
        layout: Layout::new(&call, "Publish a server"),
        logins: offered.map(way).collect(),
    })
}

struct Route {
    method: String,
    path: String,
    summary: String,
    needs_token: bool,
    parameters: Vec<Parameter>,
    /// The names of schemas, or empty.
    takes: String,
    gives: String,
    gives_members: Vec<Parameter>,
}

#[derive(Template)]
#[template(path = "api.html")]
struct Api {
    layout: Layout,
    routes: Vec<Route>,
    /// Each with what is said of it, and its members.
    schemas: Vec<(String, String, Vec<Parameter>)>,
}

fn members(schema: &Value) -> Vec<Parameter> {
    let parts = [schema].into_iter().chain(schema.list("allOf"));
    parts
        .flat_map(|part| Item::new(&serde_json::json!({"inputSchema": part}), "").parameters)
        .collect()
}

pub async fn api(call: Call, openapi: Arc<Value>) -> Answer {
    let entries = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let named = |schema: &Value| {
        schema
            .text("$ref")
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let parameter = |parameter: &Value| Parameter {
        name: parameter.text("name").into(),
        kind: parameter["schema"].text("type").into(),
        is_required: parameter.flag("required"),
        description: parameter.text("description").into(),
    };
    let mut routes = Vec::new();
    for (path, methods) in entries(&openapi["paths"]) {
        for (method, operation) in entries(&methods) {
            let answer = &operation["responses"]["200"]["content"]["application/json"]["schema"];
            routes.push(Route {
                method: method.to_uppercase(),
                path: path.clone(),
                summary: operation.text("summary").into(),
                needs_token: !operation["security"].is_null(),
                parameters: operation.list("parameters").iter().map(parameter).collect(),
                takes: named(&operation["requestBody"]["content"]["application/json"]["schema"]),
                gives: named(answer),
                gives_members: members(answer),
            });
        }
    }
    let schema = |(name, schema): (String, Value)| {
        let words = Some(schema.texts("enum").join(", "))
            .filter(|words| !words.is_empty())
            .map(|words| format!(" One of: {words}."));
        (
            name,
            format!(
                "{}{}",
                schema.text("description"),
                words.unwrap_or_default()
            ),
            members(&schema),
        )
    };
    html(&Api {
        layout: Layout::new(&call, "API"),
        routes,
        schemas: entries(&openapi["components"]["schemas"])
            .into_iter()
            .map(schema)
            .collect(),
    })
}

#[derive(Template)]
#[template(path = "manual.html")]
struct Manual {
    layout: Layout,
    html: String,
}

pub async fn crawler(call: Call) -> Answer {
    html(&Manual {
        layout: Layout::new(&call, "The crawler"),
        html: markdown::manual(include_str!("../../docs/crawler.md")),
    })
}

pub async fn findings(call: Call) -> Answer {
    html(&Manual {
        layout: Layout::new(&call, "Findings"),
        html: markdown::manual(include_str!("../../docs/findings.md")),
    })
}
