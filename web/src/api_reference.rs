//! `/docs`: the OpenAPI document as a page.

use std::sync::Arc;

use askama::Template;
use mcpdex_model::json::Lenient;
use mcpdex_service::Answer;
use serde_json::Value;

use crate::{
    page::{Layout, html},
    parameters::{self, Parameter},
};

#[derive(Template)]
#[template(path = "api.html")]
struct ApiPage<'a> {
    layout: Layout,
    operations: Vec<Operation<'a>>,
    schemas: Vec<Schema<'a>>,
}

struct Operation<'a> {
    method: String,
    path: &'a str,
    summary: &'a str,
    needs_token: bool,
    parameters: Vec<Parameter>,
    /// The name of the body's schema, if that has one.
    request_schema: Option<&'a str>,
    response_schema: Option<&'a str>,
    /// The members of an answer whose schema has no name.
    response_members: Vec<Parameter>,
}

struct Schema<'a> {
    name: &'a str,
    about: String,
    members: Vec<Parameter>,
}

pub async fn show(layout: Layout, openapi: Arc<Value>) -> Answer {
    let mut operations = Vec::new();
    for (path, by_method) in entries(&openapi["paths"]) {
        for (method, operation) in entries(by_method) {
            operations.push(Operation::new(method, path, operation));
        }
    }
    let schemas = entries(&openapi["components"]["schemas"])
        .map(|(name, schema)| Schema::new(name, schema))
        .collect();

    html(&ApiPage {
        layout: layout.titled("API"),
        operations,
        schemas,
    })
}

impl<'a> Operation<'a> {
    fn new(method: &str, path: &'a str, operation: &'a Value) -> Self {
        let request = json_schema(&operation["requestBody"]);
        let response = json_schema(&operation["responses"]["200"]);
        Self {
            method: method.to_uppercase(),
            path,
            summary: operation.text("summary"),
            needs_token: !operation["security"].is_null(),
            parameters: operation.list("parameters").iter().map(parameter).collect(),
            request_schema: parameters::referenced_name(request),
            response_schema: parameters::referenced_name(response),
            response_members: parameters::of_schema(response),
        }
    }
}

impl<'a> Schema<'a> {
    fn new(name: &'a str, schema: &Value) -> Self {
        let mut about = schema.text("description").to_owned();
        let choices = schema.texts("enum");
        if !choices.is_empty() {
            about += &format!(" One of: {}.", choices.join(", "));
        }
        Self {
            name,
            about,
            members: parameters::of_schema(schema),
        }
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn json_schema(body: &Value) -> &Value {
    &body["content"]["application/json"]["schema"]
}

fn parameter(parameter: &Value) -> Parameter {
    Parameter {
        name: parameter.text("name").into(),
        kind: parameters::type_name(&parameter["schema"]),
        is_required: parameter.flag("required"),
        description: parameter.text("description").into(),
    }
}
