//! JSON, with the comments and trailing commas that editors allow.

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};
use serde_json::Value;

use super::{Content, Member, Node, SyntaxError, number};

const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn parse(text: &str) -> Result<Option<Node>, SyntaxError> {
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &OPTIONS) {
        Ok(parsed) => Ok(parsed.value.as_ref().map(node)),
        Err(error) => Err(SyntaxError {
            offset: error.range().start,
            message: error.kind().to_string().to_lowercase(),
        }),
    }
}

fn node(value: &ast::Value<'_>) -> Node {
    let span = value.start()..value.end();
    let content = match value {
        ast::Value::StringLit(text) => Content::Scalar(text.value.as_ref().into()),
        ast::Value::NumberLit(digits) => Content::Scalar(number(digits.value)),
        ast::Value::BooleanLit(flag) => Content::Scalar(flag.value.into()),
        ast::Value::NullKeyword(_) => Content::Scalar(Value::Null),
        ast::Value::Array(array) => Content::List(array.elements.iter().map(node).collect()),
        ast::Value::Object(object) => {
            let members = object.properties.iter().map(|property| Member {
                key: property.name.as_str().to_owned(),
                key_start: property.range.start,
                value: node(&property.value),
            });
            return Node::object(span, members.collect());
        }
    };
    Node { span, content }
}
