//! The schemas of a server.json. Both are derived from the shape that the validator checks.

use std::borrow::Cow;

use mcpdex_model::validate::{Member, SERVER, Shape};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{
        ArrayBuilder, ObjectBuilder, Ref, RefOr, Schema, Type, schema::AdditionalProperties,
    },
};

use crate::submission::Submission;

type NamedSchemas = Vec<(String, RefOr<Schema>)>;

const ABOUT_STORED: &str = "A ServerJson as it is served. One that was imported or mirrored is \
    served as it came: it may lack any member but its name and version, and may have others.";

/// A server.json in an answer.
pub struct StoredServerJson;

impl PartialSchema for StoredServerJson {
    fn schema() -> RefOr<Schema> {
        Form::Stored
            .root(&mut Vec::new())
            .description(Some(ABOUT_STORED))
            .required("name")
            .required("version")
            .into()
    }
}

impl ToSchema for StoredServerJson {
    fn schemas(schemas: &mut NamedSchemas) {
        Form::Stored.root(schemas);
    }
}

impl PartialSchema for Submission {
    fn schema() -> RefOr<Schema> {
        Form::Submitted.root(&mut Vec::new()).into()
    }
}

impl ToSchema for Submission {
    fn name() -> Cow<'static, str> {
        "ServerJson".into()
    }

    fn schemas(schemas: &mut NamedSchemas) {
        Form::Submitted.root(schemas);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// With every constraint that a publish meets.
    Submitted,
    /// With the types of the members, and no other constraint.
    Stored,
}

impl Form {
    /// The schema of the whole document. Those that it refers to are added to `parts`.
    fn root(self, parts: &mut NamedSchemas) -> ObjectBuilder {
        match SERVER {
            Shape::Object(_, groups) => self.object(groups, parts),
            _ => ObjectBuilder::new(),
        }
    }

    fn object(self, groups: &[&[Member]], parts: &mut NamedSchemas) -> ObjectBuilder {
        let mut object = ObjectBuilder::new();
        for member in groups.iter().copied().flatten() {
            object = object.property(member.name, self.schema(&member.shape, parts));
            if member.required && self == Self::Submitted {
                object = object.required(member.name);
            }
        }

        match self {
            Self::Submitted => {
                object.additional_properties(Some(AdditionalProperties::FreeForm(false)))
            }
            Self::Stored => object,
        }
    }

    fn schema(self, shape: &Shape, parts: &mut NamedSchemas) -> RefOr<Schema> {
        match shape {
            Shape::Flag => bool::schema(),
            Shape::List(item) => ArrayBuilder::new().items(self.schema(item, parts)).into(),
            Shape::Map(item) => ObjectBuilder::new()
                .additional_properties(Some(self.schema(item, parts)))
                .into(),
            Shape::AnyObject => ObjectBuilder::new()
                .additional_properties(Some(AdditionalProperties::FreeForm(true)))
                .into(),
            Shape::Object(title, groups) => {
                let name = self.name(title);
                let object = self.object(groups, parts);
                parts.push((name.clone(), object.into()));
                Ref::from_schema_name(name).into()
            }
            text => match self {
                Self::Submitted => constrained_text(text).into(),
                Self::Stored => String::schema(),
            },
        }
    }

    fn name(self, title: &str) -> String {
        match self {
            Self::Submitted => title.to_owned(),
            Self::Stored => format!("Stored{title}"),
        }
    }
}

fn constrained_text(shape: &Shape) -> ObjectBuilder {
    let text = ObjectBuilder::new().schema_type(Type::String);
    match *shape {
        Shape::Text(min, usize::MAX) => text.min_length(Some(min)),
        Shape::Text(min, max) => text.min_length(Some(min)).max_length(Some(max)),
        Shape::Name => text
            .max_length(Some(mcpdex_model::name::MAX_LENGTH))
            .pattern(Some("^[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+$")),
        Shape::Sha256 => text.pattern(Some("^[a-f0-9]{64}$")),
        Shape::OneOf(words) => text.enum_values(Some(words.iter().copied())),
        _ => text,
    }
}
