//! Checks a JSON body against the schema of the struct that it is read into.
//!
//! serde would stop at the first fault, in its own words. Clients of the official registry expect
//! every fault with its location, as the validator of server.json reports them. So the struct's
//! schema is turned into a [`Shape`] for that validator.

use std::{any::TypeId, collections::HashMap, sync::LazyLock};

use mcpdex_model::{
    ServerName,
    json::Lenient,
    validate::{Member, Shape, check_shape},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::{Answer, Problem};

/// Each type's shape is made once, and lives as long as the process.
static SHAPES: LazyLock<Mutex<HashMap<TypeId, Option<&'static Shape>>>> =
    LazyLock::new(Mutex::default);

/// A shape knows objects, lists, flags and text. A struct that holds anything else, such as a
/// number, is checked by serde alone.
pub fn read_checked<T: DeserializeOwned + ToSchema + 'static>(mut json: Value) -> Answer<T> {
    let shape = *SHAPES
        .lock()
        .entry(TypeId::of::<T>())
        .or_insert_with(shape_of::<T>);

    if let Some(shape) = shape {
        let report = check_shape(&json, shape);
        if !report.issues.is_empty() {
            return Err(Problem::invalid(&report.issues));
        }
        json = report.document;
    }
    serde_json::from_value(json).map_err(Problem::unreadable_body)
}

fn shape_of<T: ToSchema>() -> Option<&'static Shape> {
    let mut referred_to = Vec::new();
    T::schemas(&mut referred_to);

    let mut named = Map::new();
    for (name, schema) in referred_to {
        named.insert(name, json!(schema));
    }
    Some(leak(shape(&json!(T::schema()), &named)?))
}

fn shape(schema: &Value, named: &Map<String, Value>) -> Option<Shape> {
    if let Some(name) = schema.text("$ref").strip_prefix("#/components/schemas/") {
        if name == ServerName::name() {
            return Some(Shape::Name);
        }
        return shape(named.get(name)?, named);
    }

    // These are the two ways in which an `Option` is described.
    let is_null = |alternative: &Value| alternative["type"] == "null";
    match schema.list("oneOf") {
        [null, inner] | [inner, null] if is_null(null) => return shape(inner, named),
        _ => {}
    }
    let json_type = schema.list("type").first().unwrap_or(&schema["type"]);

    match json_type.as_str()? {
        "string" => Some(text_shape(schema)),
        "boolean" => Some(Shape::Flag),
        "array" => Some(Shape::List(leak(shape(&schema["items"], named)?))),
        "object" => object_shape(schema, named),
        _ => None,
    }
}

fn text_shape(schema: &Value) -> Shape {
    let words = schema.texts("enum");
    if !words.is_empty() {
        let words: Vec<&str> = words.into_iter().map(|word| &*word.leak()).collect();
        return Shape::OneOf(words.leak());
    }

    let length = |bound: &str| schema[bound].as_u64().map(|length| length as usize);
    let min = length("minLength").unwrap_or(0);
    let max = length("maxLength").unwrap_or(usize::MAX);
    Shape::Text(min, max)
}

fn object_shape(schema: &Value, named: &Map<String, Value>) -> Option<Shape> {
    let required = schema.texts("required");
    let mut members = Vec::new();
    for (name, member) in schema["properties"].as_object()? {
        members.push(Member {
            name: name.clone().leak(),
            required: required.contains(name),
            shape: shape(member, named)?,
        });
    }
    Some(Shape::Object("", leak([&*members.leak()])))
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

#[cfg(test)]
mod tests {
    use mcpdex_model::Status;
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, Deserialize, ToSchema)]
    struct Example {
        status: Status,
        successor: Option<ServerName>,
        #[schema(min_length = 1, max_length = 3)]
        reason: Option<String>,
        #[serde(default)]
        tags: Vec<String>,
    }

    #[derive(Debug, Deserialize, ToSchema)]
    struct Counted {
        count: u8,
    }

    #[test]
    fn a_good_body_is_read_whatever_the_case_of_its_keys() {
        let body = json!({"Status": "active", "successor": "a/b", "reason": null, "tags": ["x"]});
        let read: Example = read_checked(body).unwrap();

        assert_eq!(read.status, Status::Active);
        assert_eq!(read.successor.unwrap(), "a/b");
        assert_eq!(read.reason, None);
        assert_eq!(read.tags, ["x"]);
    }

    #[test]
    fn every_fault_is_reported_with_its_location() {
        let body = json!({"successor": "a", "reason": "long", "tags": [1], "other": 1});
        let problem = read_checked::<Example>(body).unwrap_err();

        let causes = problem.errors.into_iter();
        let locations: Vec<_> = causes.filter_map(|cause| cause.location).collect();
        let expected = ["status", "successor", "reason", "tags[0]", "other"];
        assert_eq!(locations, expected.map(|path| format!("body.{path}")));
    }

    #[test]
    fn a_struct_with_a_number_is_checked_by_serde() {
        let read: Counted = read_checked(json!({"count": 7})).unwrap();
        assert_eq!(read.count, 7);

        let problem = read_checked::<Counted>(json!({"count": 700})).unwrap_err();
        assert_eq!(problem.status, 422);
    }
}
