//! A route and its description, declared together so that they cannot drift apart.

use actix_web::http::Method;
use mcpdex_model::{server::template_variables, validate::Shape};
use mcpdex_service::{Answer, Call, Endpoint};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

pub struct Operation {
    pub endpoint: Endpoint,
    /// An OpenAPI operation object.
    pub description: Value,
    pub schemas: Map<String, Value>,
}

pub fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// Adds a type's schema, and those that it refers to.
pub fn collect<T: ToSchema>(schemas: &mut Map<String, Value>) -> Value {
    let mut found = vec![(T::name().into_owned(), T::schema())];
    T::schemas(&mut found);
    schemas.extend(
        found
            .into_iter()
            .map(|(name, schema)| (name, json!(schema))),
    );
    reference(&T::name())
}

impl Operation {
    /// `route` is a method and a path, as in `GET /servers`.
    pub fn new<F: Future<Output = Answer> + 'static>(
        id: &str,
        route: &str,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
        summary: &str,
    ) -> Self {
        let (method, path) = route.split_once(' ').unwrap_or_default();
        let endpoint = Endpoint::new(method.parse().unwrap_or(Method::GET), path, handler);
        let description =
            json!({"operationId": id, "summary": summary, "parameters": [], "responses": {}});
        let operation = Self {
            endpoint,
            description,
            schemas: Map::new(),
        };
        template_variables(path)
            .iter()
            .fold(operation, |operation, name| operation.segment(name))
    }

    fn parameter(mut self, parameter: Value) -> Self {
        self.description["parameters"]
            .as_array_mut()
            .into_iter()
            .for_each(|list| list.push(parameter.clone()));
        self
    }

    fn segment(self, name: &str) -> Self {
        let about = match name {
            "name" => "The server's name, with its slash as %2F.",
            "version" => "An exact version. A GET also takes `latest`.",
            _ => "The collection's slug.",
        };
        self.parameter(json!({"name": name, "in": "path", "required": true, "description": about, "schema": {"type": "string", "minLength": 1}}))
    }

    pub fn query(self, name: &str, kind: &str, about: &str) -> Self {
        self.parameter(
            json!({"name": name, "in": "query", "description": about, "schema": {"type": kind}}),
        )
    }

    pub fn paged(self) -> Self {
        let limit = json!({"type": "integer", "minimum": 1, "maximum": 100, "default": crate::cursor::DEFAULT_PAGE_SIZE});
        self.parameter(json!({"name": "limit", "in": "query", "description": "The size of a page.", "schema": limit}))
    }

    pub fn with_cursor(self) -> Self {
        self.paged().query(
            "cursor",
            "string",
            "The `nextCursor` of the page before. It carries that request's filters.",
        )
    }

    pub fn takes(mut self, shape: &Shape) -> Self {
        let schema = self.schema_of(shape);
        self.body(schema)
    }

    pub fn takes_type<T: ToSchema>(mut self) -> Self {
        let schema = collect::<T>(&mut self.schemas);
        self.body(schema)
    }

    fn body(mut self, schema: Value) -> Self {
        self.description["requestBody"] =
            json!({"required": true, "content": {"application/json": {"schema": schema}}});
        self
    }

    pub fn gives<T: ToSchema>(mut self) -> Self {
        let schema = collect::<T>(&mut self.schemas);
        self.gives_as("application/json", schema)
    }

    pub fn gives_json(self, schema: Value) -> Self {
        self.gives_as("application/json", schema)
    }

    pub fn gives_as(mut self, media_type: &str, schema: Value) -> Self {
        self.description["responses"]["200"] =
            json!({"description": "OK", "content": {media_type: {"schema": schema}}});
        self
    }

    pub fn needs_token(mut self) -> Self {
        self.description["security"] = json!([{"bearer": []}]);
        for (status, meaning) in [
            ("400", "A rule is broken"),
            ("401", "No valid token"),
            ("403", "The token may not do this"),
            ("422", "The request has the wrong form"),
        ] {
            self.description["responses"][status] =
                json!({"$ref": "#/components/responses/Failure", "description": meaning});
        }
        self
    }

    pub fn open(self) -> Self {
        Self {
            endpoint: self.endpoint.open(),
            ..self
        }
    }

    pub fn counts_as_read(self) -> Self {
        Self {
            endpoint: self.endpoint.counts_as_read(),
            ..self
        }
    }

    pub fn under(self, prefix: &str) -> Self {
        Self {
            endpoint: self.endpoint.under(prefix),
            ..self
        }
    }

    /// Its handler decides who may read.
    pub fn in_collection(mut self) -> Self {
        self.description["operationId"] = format!(
            "collection-{}",
            self.description["operationId"].as_str().unwrap_or_default()
        )
        .into();
        self.under("/c/{slug}").segment("slug").open()
    }

    fn schema_of(&mut self, shape: &Shape) -> Value {
        match shape {
            Shape::Text(min, usize::MAX) => json!({"type": "string", "minLength": min}),
            Shape::Text(min, max) => json!({"type": "string", "minLength": min, "maxLength": max}),
            Shape::Verbatim => json!({"type": "string"}),
            Shape::Name => {
                json!({"type": "string", "maxLength": 200, "pattern": "^[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+$"})
            }
            Shape::Sha256 => json!({"type": "string", "pattern": "^[a-f0-9]{64}$"}),
            Shape::OneOf(words) => json!({"type": "string", "enum": words}),
            Shape::Flag => json!({"type": "boolean"}),
            Shape::List(item) => json!({"type": "array", "items": self.schema_of(item)}),
            Shape::Map(item) => {
                json!({"type": "object", "additionalProperties": self.schema_of(item)})
            }
            Shape::AnyObject => json!({"type": "object"}),
            Shape::Object(title, groups) => {
                let members = || groups.iter().copied().flatten();
                let properties: Map<_, _> = members()
                    .map(|member| (member.name.to_owned(), self.schema_of(&member.shape)))
                    .collect();
                let required: Vec<_> = members()
                    .filter(|member| member.required)
                    .map(|member| member.name)
                    .collect();
                let schema = json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false});
                self.schemas.insert(title.to_string(), schema);
                reference(title)
            }
        }
    }
}

/// The schema of an object with these members, of which those that end in `?` are optional.
pub fn object(members: &[(&str, Value)]) -> Value {
    let properties: Map<_, _> = members
        .iter()
        .map(|(name, schema)| (name.trim_end_matches('?').to_owned(), schema.clone()))
        .collect();
    let required: Vec<_> = members
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| !name.ends_with('?'))
        .collect();
    json!({"type": "object", "required": required, "properties": properties})
}

pub fn of_type(name: &str) -> Value {
    json!({"type": name})
}

pub fn list_of(schema: &str) -> Value {
    json!({"type": "array", "items": reference(schema)})
}
