//! The form of a JSON body, as a table. One walk over it reports faults and tidies the document.

use serde_json::{Map, Value};

use super::{Issue, IssueKind, MAX_ISSUES, Report, Severity};
use crate::{ServerName, entry::MAX_VERSION_LENGTH, server::PUBLISHER_META, text::clip};

#[derive(Debug)]
pub enum Shape {
    /// A string whose length in characters lies between the two.
    Text(usize, usize),
    /// A string that counts as present even when it is empty.
    Verbatim,
    Name,
    Sha256,
    OneOf(&'static [&'static str]),
    Flag,
    List(&'static Shape),
    Map(&'static Shape),
    /// An object with a title and these members, and no others.
    Object(&'static str, &'static [&'static [Member]]),
    AnyObject,
}

#[derive(Debug)]
pub struct Member {
    pub name: &'static str,
    pub required: bool,
    pub shape: Shape,
}

impl Member {
    pub const fn required(name: &'static str, shape: Shape) -> Self {
        Self {
            name,
            required: true,
            shape,
        }
    }

    pub const fn optional(name: &'static str, shape: Shape) -> Self {
        Self {
            name,
            required: false,
            shape,
        }
    }
}

impl Shape {
    pub const TEXT: Self = Self::Text(0, usize::MAX);
    pub const NON_EMPTY: Self = Self::Text(1, usize::MAX);
}

const INPUT: &[Member] = &[
    Member::optional("description", Shape::TEXT),
    Member::optional("isRequired", Shape::Flag),
    Member::optional(
        "format",
        Shape::OneOf(&["string", "number", "boolean", "filepath"]),
    ),
    Member::optional("value", Shape::Verbatim),
    Member::optional("isSecret", Shape::Flag),
    Member::optional("default", Shape::TEXT),
    Member::optional("placeholder", Shape::TEXT),
    Member::optional("choices", Shape::List(&Shape::TEXT)),
];
const VARIABLES: &[Member] = &[Member::optional(
    "variables",
    Shape::Map(&Shape::Object("Input", &[INPUT])),
)];
const KEY_VALUE: Shape = Shape::Object(
    "KeyValue",
    &[INPUT, VARIABLES, &[Member::required("name", Shape::TEXT)]],
);
const ARGUMENT: Shape = Shape::Object(
    "Argument",
    &[
        INPUT,
        VARIABLES,
        &[
            Member::required("type", Shape::TEXT),
            Member::optional("name", Shape::TEXT),
            Member::optional("valueHint", Shape::Verbatim),
            Member::optional("isRepeated", Shape::Flag),
        ],
    ],
);
const TRANSPORT: Shape = Shape::Object(
    "Transport",
    &[
        &[
            Member::required("type", Shape::TEXT),
            Member::optional("url", Shape::TEXT),
            Member::optional("headers", Shape::List(&KEY_VALUE)),
        ],
        VARIABLES,
    ],
);
const PACKAGE: Shape = Shape::Object(
    "Package",
    &[&[
        Member::required("registryType", Shape::NON_EMPTY),
        Member::optional("registryBaseUrl", Shape::TEXT),
        Member::required("identifier", Shape::NON_EMPTY),
        Member::optional("version", Shape::NON_EMPTY),
        Member::optional("fileSha256", Shape::Sha256),
        Member::optional("runtimeHint", Shape::TEXT),
        Member::required("transport", TRANSPORT),
        Member::optional("runtimeArguments", Shape::List(&ARGUMENT)),
        Member::optional("packageArguments", Shape::List(&ARGUMENT)),
        Member::optional("environmentVariables", Shape::List(&KEY_VALUE)),
    ]],
);
const ICON: Shape = Shape::Object(
    "Icon",
    &[&[
        Member::required("src", Shape::Text(0, 255)),
        Member::optional(
            "mimeType",
            Shape::OneOf(&[
                "image/png",
                "image/jpeg",
                "image/jpg",
                "image/svg+xml",
                "image/webp",
            ]),
        ),
        Member::optional("sizes", Shape::List(&Shape::TEXT)),
        Member::optional("theme", Shape::OneOf(&["light", "dark"])),
    ]],
);
const REPOSITORY: Shape = Shape::Object(
    "Repository",
    &[&[
        Member::optional("url", Shape::TEXT),
        Member::optional("source", Shape::TEXT),
        Member::optional("id", Shape::TEXT),
        Member::optional("subfolder", Shape::TEXT),
    ]],
);
pub const SERVER: Shape = Shape::Object(
    "ServerJson",
    &[&[
        Member::required("$schema", Shape::NON_EMPTY),
        Member::required("name", Shape::Name),
        Member::required("description", Shape::Text(1, 100)),
        Member::optional("title", Shape::Text(1, 100)),
        Member::optional("repository", REPOSITORY),
        Member::required("version", Shape::Text(1, MAX_VERSION_LENGTH)),
        Member::optional("websiteUrl", Shape::TEXT),
        Member::optional("icons", Shape::List(&ICON)),
        Member::optional("packages", Shape::List(&PACKAGE)),
        Member::optional("remotes", Shape::List(&TRANSPORT)),
        Member::optional(
            "_meta",
            Shape::Object(
                "ServerMeta",
                &[&[Member::optional(PUBLISHER_META, Shape::AnyObject)]],
            ),
        ),
    ]],
);

pub fn check_shape(value: &Value, shape: &Shape) -> Report {
    let mut walk = Walk::default();
    let document = walk.value(value, shape, "");
    Report {
        document,
        issues: walk.issues,
    }
}

#[derive(Default)]
struct Walk {
    issues: Vec<Issue>,
}

impl Walk {
    fn fault(&mut self, rule: &str, path: &str, message: String) {
        if self.issues.len() < MAX_ISSUES {
            let (path, reference) = (path.to_owned(), format!("shape-{rule}"));
            self.issues.push(Issue {
                kind: IssueKind::Schema,
                path,
                message,
                severity: Severity::Error,
                reference,
            });
        }
    }

    fn value(&mut self, value: &Value, shape: &Shape, path: &str) -> Value {
        match (shape, value) {
            (Shape::Flag, Value::Bool(_)) => value.clone(),
            (Shape::List(item), Value::Array(items)) => items
                .iter()
                .enumerate()
                .map(|(at, value)| self.value(value, item, &format!("{path}[{at}]")))
                .collect(),
            (Shape::Map(item), Value::Object(members)) => {
                let mut tidy: Map<_, _> = members
                    .iter()
                    .map(|(key, value)| (key.clone(), self.value(value, item, &join(path, key))))
                    .collect();
                tidy.sort_keys();
                tidy.into()
            }
            (Shape::Object(_, members), Value::Object(given)) => self.object(given, members, path),
            (Shape::AnyObject, Value::Object(_)) => {
                let mut sorted = value.clone();
                sorted.sort_all_objects();
                sorted
            }
            (_, Value::String(text)) if type_name(shape) == "string" => {
                if let Err(message) = check_text(text, shape) {
                    self.fault("value", path, message);
                }
                value.clone()
            }
            _ => {
                self.fault("type", path, format!("expected {}", type_name(shape)));
                Value::Null
            }
        }
    }

    fn object(&mut self, given: &Map<String, Value>, groups: &[&[Member]], path: &str) -> Value {
        let members = || groups.iter().copied().flatten();
        let mut tidy = Map::new();
        for member in members() {
            let mut spellings = given
                .iter()
                .filter(|(key, _)| key.eq_ignore_ascii_case(member.name));
            match spellings.next() {
                Some((key, value)) if member.required || !value.is_null() => {
                    let value = self.value(value, &member.shape, &join(path, key));
                    if member.required || !is_empty(&value, &member.shape) {
                        tidy.insert(member.name.to_owned(), value);
                    }
                }
                None if member.required => {
                    let message =
                        format!("expected required property {} to be present", member.name);
                    self.fault("required", &join(path, member.name), message);
                }
                _ => {}
            }
            for (key, _) in spellings {
                self.fault(
                    "unknown",
                    &join(path, key),
                    format!("{} is given twice; keep one spelling", member.name),
                );
            }
        }
        let unknown = given
            .keys()
            .filter(|key| !members().any(|member| key.eq_ignore_ascii_case(member.name)));
        for key in unknown.take(MAX_ISSUES - self.issues.len()) {
            self.fault(
                "unknown",
                &join(path, key),
                format!("unexpected property{}", advice(key, path, members())),
            );
        }
        tidy.into()
    }
}

fn join(path: &str, key: &str) -> String {
    let key = clip(key, 200);
    if path.is_empty() {
        key.into_owned()
    } else {
        format!("{path}.{key}")
    }
}

fn type_name(shape: &Shape) -> &'static str {
    match shape {
        Shape::Flag => "boolean",
        Shape::List(_) => "array",
        Shape::Map(_) | Shape::Object(..) | Shape::AnyObject => "object",
        _ => "string",
    }
}

fn is_empty(value: &Value, shape: &Shape) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty() && !matches!(shape, Shape::Verbatim),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty() && !matches!(shape, Shape::Object(..)),
        _ => false,
    }
}

fn check_text(text: &str, shape: &Shape) -> Result<(), String> {
    let length = text.chars().count();
    match shape {
        _ if text.contains('\0') => Err("expected text without NUL characters".into()),
        Shape::Text(min, _) if length < *min => {
            Err(format!("expected length >= {min}; fill it in"))
        }
        Shape::Text(_, max) if length > *max => Err(format!("expected length <= {max}")),
        Shape::Name => text.parse::<ServerName>().map(drop),
        Shape::Sha256
            if length != 64 || !text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f')) =>
        {
            Err("expected 64 lower-case hex digits".into())
        }
        Shape::OneOf(choices) if !choices.contains(&text) => {
            Err(format!("expected one of {}", choices.join(", ")))
        }
        _ => Ok(()),
    }
}

fn advice<'a>(key: &str, path: &str, members: impl Iterator<Item = &'a Member>) -> String {
    let plain = clip(key, 64).to_lowercase().replace(['_', '-'], "");
    let nearest = members
        .map(|member| {
            (
                strsim::osa_distance(&plain, &member.name.to_lowercase()),
                member.name,
            )
        })
        .min();
    match nearest {
        _ if path == "_meta" => format!("; data of your own goes inside \"{PUBLISHER_META}\""),
        _ if path.is_empty() && key == "status" => {
            "; remove it: the registry keeps the status".into()
        }
        _ if path.is_empty() && key == "server" => {
            "; send the server.json itself, not an entry that wraps it".into()
        }
        Some((0, name)) => format!("; did you mean \"{name}\"? Members are spelt in camelCase"),
        Some((distance, name))
            if distance <= 1 + name.len() / 5 || name.to_lowercase().starts_with(&plain) =>
        {
            format!("; did you mean \"{name}\"?")
        }
        _ => String::new(),
    }
}
