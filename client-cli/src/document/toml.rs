//! TOML.

use std::ops::Range;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Content, Member, Node, SyntaxError, number};

pub fn parse(text: &str) -> Result<Node, SyntaxError> {
    match DeTable::parse(text) {
        Ok(root) => Ok(table(root.span(), root.get_ref())),
        // The error's `Display` quotes the line, which may hold a secret.
        Err(error) => Err(SyntaxError {
            offset: error.span().unwrap_or_default().start,
            message: error.message().to_owned(),
        }),
    }
}

fn table(span: Range<usize>, table: &DeTable<'_>) -> Node {
    let members = table.iter().map(|(key, value)| Member {
        key: key.get_ref().to_string(),
        key_start: key.span().start,
        value: node(value),
    });
    Node::object(span, members.collect())
}

fn node(value: &Spanned<DeValue<'_>>) -> Node {
    let span = value.span();
    let content = match value.get_ref() {
        DeValue::String(text) => Content::Scalar(text.to_string().into()),
        DeValue::Integer(digits) => Content::Scalar(number(digits.as_str())),
        DeValue::Float(digits) => Content::Scalar(number(digits.as_str())),
        DeValue::Boolean(flag) => Content::Scalar((*flag).into()),
        DeValue::Datetime(time) => Content::Scalar(time.to_string().into()),
        DeValue::Array(items) => Content::List(items.iter().map(node).collect()),
        DeValue::Table(members) => return table(span, members),
    };
    Node { span, content }
}
