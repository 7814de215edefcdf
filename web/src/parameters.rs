//! Turns a JSON Schema into a table of parameters that a person can read.

use std::{collections::HashSet, ptr};

use mcpdex_model::{json::Lenient, text::clip};
use serde_json::Value;

use crate::budget::escaped_len;

/// About how much markup a row of the table has.
const ROW_MARKUP_BYTES: usize = 120;
/// What looking at one part of a schema counts as.
const VISIT_BYTES: usize = 20;
/// References can nest without end, and the stack cannot.
const MAX_DEPTH: usize = 48;
const MAX_TYPE_NAME_CHARS: usize = 20;

/// How much of one tool is shown.
pub struct Limits {
    pub description_chars: usize,
    rows: usize,
    name_chars: usize,
    choices: usize,
    /// Of the allowed values together, of the default, and of the type.
    value_chars: usize,
    /// Of the whole table. References let a small schema describe a huge one, so what is only
    /// looked at counts too.
    bytes: usize,
}

impl Limits {
    /// For one of the many tools on a server's page.
    pub const IN_LIST: Self = Self {
        description_chars: 6000,
        rows: 80,
        name_chars: 100,
        choices: 30,
        value_chars: 600,
        bytes: 64_000,
    };

    /// For a tool that has a page to itself.
    pub const ALONE: Self = Self {
        description_chars: 100_000,
        rows: 5000,
        name_chars: 1000,
        choices: 5000,
        value_chars: 50_000,
        bytes: 700_000,
    };
}

pub struct Parameter {
    pub name: String,
    /// Its type, in words.
    pub kind: String,
    pub is_required: bool,
    pub description: String,
}

impl Parameter {
    /// About how many bytes it adds to a page.
    pub fn size(&self) -> usize {
        let text =
            escaped_len(&self.name) + escaped_len(&self.kind) + escaped_len(&self.description);
        ROW_MARKUP_BYTES + text
    }
}

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Parameter>,
    /// A limit was reached, so there may be more parameters.
    pub lacks_rows: bool,
    /// A name, a description or a list of values is shortened.
    pub is_shortened: bool,
}

/// The `arguments` of a prompt and the `inputSchema` of a tool.
pub fn of_item(item: &Value, limits: &Limits) -> Table {
    let schema = &item["inputSchema"];
    let mut builder = Builder::new(schema, limits);
    for argument in item.list("arguments") {
        let row = Parameter {
            name: builder.shorten(argument.text("name"), limits.name_chars),
            kind: "string".into(),
            is_required: argument.flag("required"),
            description: builder.shorten(argument.text("description"), limits.description_chars),
        };
        if !builder.push(row) {
            break;
        }
    }
    builder.push_members(schema, "", None);
    builder.table
}

pub fn of_schema(schema: &Value) -> Vec<Parameter> {
    let mut builder = Builder::new(schema, &Limits::ALONE);
    builder.push_members(schema, "", None);
    builder.table.rows
}

/// One of the alternatives of an `anyOf` or a `oneOf`.
#[derive(Clone, Copy)]
struct Form {
    number: usize,
    of: usize,
}

struct Builder<'a> {
    /// What references point into.
    root: &'a Value,
    limits: &'a Limits,
    bytes_left: usize,
    /// The schemas around the current one. A type that contains itself is listed only once.
    ancestors: Vec<&'a Value>,
    table: Table,
}

impl<'a> Builder<'a> {
    fn new(root: &'a Value, limits: &'a Limits) -> Self {
        Self {
            root,
            limits,
            bytes_left: limits.bytes,
            ancestors: Vec::new(),
            table: Table::default(),
        }
    }

    /// Once this has failed, the table is at its end.
    fn try_spend(&mut self, bytes: usize) -> bool {
        match self.bytes_left.checked_sub(bytes) {
            Some(left) => self.bytes_left = left,
            None => self.table.lacks_rows = true,
        }
        !self.table.lacks_rows
    }

    /// Returns whether there was room for the row.
    fn push(&mut self, row: Parameter) -> bool {
        self.table.lacks_rows |= self.table.rows.len() >= self.limits.rows;
        let fits = self.try_spend(row.size());
        if fits {
            self.table.rows.push(row);
        }
        fits
    }

    fn shorten(&mut self, text: &str, max_chars: usize) -> String {
        let shown = clip(text, max_chars);
        if shown != text {
            self.table.is_shortened = true;
            // Making the text was work, even if it is not shown.
            self.bytes_left = self.bytes_left.saturating_sub(text.len() / VISIT_BYTES);
        }
        shown.into_owned()
    }

    /// A member of a nested object gets a dotted name, such as `filter.tags[].name`.
    fn push_members(&mut self, schema: &'a Value, path: &str, form: Option<Form>) {
        let is_ancestor = self.ancestors.iter().any(|other| ptr::eq(*other, schema));
        if !schema.is_object() || is_ancestor {
            return;
        }
        self.table.lacks_rows |= self.ancestors.len() >= MAX_DEPTH;
        if !self.try_spend(VISIT_BYTES + list_lengths(schema)) {
            return;
        }

        self.ancestors.push(schema);
        self.push_properties(schema, path, form);
        for included in target(self.root, schema)
            .into_iter()
            .chain(schema.list("allOf"))
        {
            self.push_members(included, path, form);
        }
        self.push_alternatives(schema, path, form);
        self.push_members(&schema["items"], &format!("{path}[]"), form);
        for (index, item) in schema.list("prefixItems").iter().enumerate() {
            self.push_members(item, &format!("{path}[{index}]"), form);
        }
        self.push_members(&schema["additionalProperties"], &dotted(path, "*"), form);
        self.ancestors.pop();
    }

    fn push_alternatives(&mut self, schema: &'a Value, path: &str, outer: Option<Form>) {
        // An alternative of null only says that the value may be left out.
        let forms: Vec<&Value> = alternatives(schema)
            .filter(|alternative| alternative["type"] != "null")
            .collect();
        let of = forms.len();
        for (number, alternative) in (1..).zip(forms) {
            let form = if of > 1 {
                Some(Form { number, of })
            } else {
                outer
            };
            self.push_members(alternative, path, form);
        }
    }

    fn push_properties(&mut self, schema: &'a Value, path: &str, form: Option<Form>) {
        let required = schema.list("required");
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let path = dotted(path, &self.shorten(name, self.limits.name_chars));
            let mut row = Parameter {
                name: path.clone(),
                kind: self.shorten(&type_within(self.root, property), self.limits.value_chars),
                is_required: required.iter().any(|required| required == name),
                description: self.describe(property),
            };
            if let Some(Form { number, of }) = form {
                let text = format!("In form {number} of {of}.\n{}", row.description);
                row.description = text.trim_end().to_owned();
            }

            if !self.push(row) {
                return;
            }
            self.push_members(property, &path, None);
        }
    }

    /// The property, and every schema that says more about its value or about its items.
    fn parts(&mut self, property: &'a Value) -> Vec<&'a Value> {
        let mut parts = Vec::new();
        let mut visited = HashSet::new();
        let mut waiting = vec![property];
        while let Some(part) = waiting.pop() {
            if !part.is_object() || !visited.insert(ptr::from_ref(part)) {
                continue;
            }
            if !self.try_spend(VISIT_BYTES + list_lengths(part)) {
                break;
            }

            parts.push(part);
            waiting.push(&part["items"]);
            waiting.extend(alternatives(part).chain(part.list("allOf")).rev());
            waiting.extend(target(self.root, part));
        }
        parts
    }

    /// The description, the allowed values and the default, each on a line.
    fn describe(&mut self, property: &'a Value) -> String {
        let parts = self.parts(property);

        let mut descriptions: Vec<&str> =
            parts.iter().map(|part| part.text("description")).collect();
        descriptions.retain(|text| !text.is_empty());
        descriptions.dedup();
        let mut text = self.shorten(&descriptions.join("\n"), self.limits.description_chars);

        text += &self.choices(&parts);
        let mut defaults = parts.iter().map(|part| &part["default"]);
        if let Some(default) = defaults.find(|default| !default.is_null()) {
            text += "\nDefault: ";
            text += &self.shorten(&default.to_string(), self.limits.value_chars);
        }
        text.trim().to_owned()
    }

    /// The line of allowed values, or nothing.
    fn choices(&mut self, parts: &[&Value]) -> String {
        let total: usize = parts.iter().map(|part| values(part).len()).sum();
        if total == 0 {
            return String::new();
        }
        let all = parts.iter().flat_map(|part| values(part));
        let shown: Vec<String> = all
            .take(self.limits.choices)
            .map(Value::to_string)
            .collect();

        let mut forms = parts.iter().flat_map(|part| alternatives(part));
        let lead = if forms.any(allows_any_value) {
            "Such as"
        } else {
            "One of"
        };
        let list = self.shorten(&shown.join(", "), self.limits.value_chars);
        if shown.len() == total {
            return format!("\n{lead} {list}");
        }
        self.table.is_shortened = true;
        format!("\n{lead} {list}, and more: {total} in all")
    }
}

/// Only a reference within the schema `root` is followed.
fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn dotted(path: &str, name: &str) -> String {
    if path.is_empty() {
        return name.to_owned();
    }
    format!("{path}.{name}")
}

fn alternatives(schema: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    schema.list("anyOf").iter().chain(schema.list("oneOf"))
}

/// How many entries are gone through when the schema is looked at.
fn list_lengths(schema: &Value) -> usize {
    let keys = ["allOf", "anyOf", "oneOf", "prefixItems", "required"];
    keys.iter().map(|key| schema.list(key).len()).sum()
}

/// Its `const`, or else its `enum`.
fn values(schema: &Value) -> &[Value] {
    match schema.get("const") {
        Some(value) => std::slice::from_ref(value),
        None => schema.list("enum"),
    }
}

fn allows_any_value(alternative: &Value) -> bool {
    let has_own_values = !matches!(alternative.text("type"), "" | "null" | "array");
    has_own_values && values(alternative).is_empty()
}

/// Such as `string or null`, or `list of number`.
pub fn type_name(schema: &Value) -> String {
    type_within(&Value::Null, schema)
}

/// A reference to an object gives its name, and any other gives the type that it leads to.
fn type_within(root: &Value, schema: &Value) -> String {
    let referenced_type = target(root, schema).map_or("", |target| target.text("type"));
    if !matches!(referenced_type, "" | "object") {
        return clip(referenced_type, MAX_TYPE_NAME_CHARS).into();
    }

    // `type` is either one name or a list of names.
    let mut types = schema.texts("type");
    types.extend(schema.some_text("type"));
    types.extend(alternatives(schema).map(|form| type_within(root, form)));
    types.dedup();

    if types.is_empty() {
        return match schema.list("allOf").first() {
            Some(included) => type_within(root, included),
            None => referenced_name(schema).unwrap_or("any").to_owned(),
        };
    }
    if types == ["array"] && schema["items"].is_object() {
        return format!("list of {}", type_within(root, &schema["items"]));
    }
    types.join(" or ")
}

/// `Place` for `{"$ref": "#/$defs/Place"}`.
pub fn referenced_name(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_type_is_put_in_words() {
        for (schema, expected) in [
            (json!({"type": "string"}), "string"),
            (json!({"type": ["string", "null"]}), "string or null"),
            (json!({"type": "array"}), "array"),
            (
                json!({"type": "array", "items": {"$ref": "#/$defs/Place"}}),
                "list of Place",
            ),
            (json!({"anyOf": [{"type": "number"}, {}]}), "number or any"),
            (json!(true), "any"),
        ] {
            assert_eq!(type_name(&schema), expected, "{schema}");
        }
    }

    #[test]
    fn choices_and_the_default_follow_the_description() {
        for (property, expected) in [
            (json!({}), ""),
            (json!({"items": {"enum": [1, 2]}}), "One of 1, 2"),
            (
                json!({"oneOf": [{"const": 1}, {"const": 2}]}),
                "One of 1, 2",
            ),
            (
                json!({"anyOf": [{"const": "auto"}, {"type": "number"}]}),
                "Such as \"auto\"",
            ),
            (
                json!({"$ref": "#/$defs/a", "$defs": {"a": {"description": "A", "enum": [1]}}}),
                "A\nOne of 1",
            ),
            (
                json!({"description": "The unit", "enum": ["C", "F"], "default": "C"}),
                "The unit\nOne of \"C\", \"F\"\nDefault: \"C\"",
            ),
        ] {
            let mut builder = Builder::new(&property, &Limits::IN_LIST);
            assert_eq!(builder.describe(&property), expected);
        }
    }

    #[test]
    fn nested_members_get_dotted_names() {
        let tags = json!({"items": {"properties": {"name": {}}, "required": ["name"]}});
        let rows = of_schema(&json!({
            "properties": {"filter": {"properties": {"tags": tags}}, "name": {}},
        }));

        let names: Vec<&str> = rows.iter().map(|row| row.name.as_str()).collect();
        let required: Vec<bool> = rows.iter().map(|row| row.is_required).collect();
        assert_eq!(
            names,
            ["filter", "filter.tags", "filter.tags[].name", "name"]
        );
        assert_eq!(required, [false, false, true, false]);
    }

    fn table(schema: Value) -> Table {
        of_item(&json!({"inputSchema": schema}), &Limits::IN_LIST)
    }

    #[test]
    fn members_behind_references_and_alternatives_are_listed() {
        let table = table(json!({
            "properties": {
                "tree": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]},
                "to": {"oneOf": [{"properties": {"id": {}}}, {"properties": {"url": {}}}]},
                "remote": {"$ref": "https://a.example/Far"},
            },
            "allOf": [{"properties": {"extra": {}}}],
            "$defs": {"Node": {"properties": {"children": {"items": {"$ref": "#/$defs/Node"}}}}},
        }));

        let names: Vec<&str> = table.rows.iter().map(|row| row.name.as_str()).collect();
        assert_eq!(
            names,
            [
                "tree",
                "tree.children",
                "to",
                "to.id",
                "to.url",
                "remote",
                "extra"
            ]
        );
        assert_eq!(table.rows[4].description, "In form 2 of 2.");
        assert!(!table.lacks_rows && !table.is_shortened);
    }

    #[test]
    fn a_reference_to_a_plain_value_gives_its_type() {
        let properties = json!({"a": {"type": "string"}, "b": {"$ref": "#/properties/a"}});
        assert_eq!(
            table(json!({"properties": properties})).rows[1].kind,
            "string"
        );
    }

    #[test]
    fn references_that_multiply_come_to_an_end() {
        for levels in [20, 5000] {
            let mut definitions = Vec::new();
            for level in 1..=levels {
                let next = json!({"$ref": format!("#/$defs/{level}")});
                definitions.push(json!({"allOf": [next, next, next, next]}));
            }
            assert!(table(json!({"$ref": "#/$defs/0", "$defs": definitions})).lacks_rows);
        }
    }

    #[test]
    fn a_long_list_of_values_says_how_long_it_is() {
        let values: Vec<usize> = (0..45).collect();
        let table = table(json!({"properties": {"a": {"enum": values}}}));

        assert!(
            table.rows[0]
                .description
                .ends_with("28, 29, and more: 45 in all")
        );
        assert!(table.is_shortened);
    }

    #[test]
    fn a_table_has_a_bounded_number_of_rows() {
        for (count, lacks_rows) in [(79, false), (500, true)] {
            let properties: Value = (0..count).map(|n| (n.to_string(), json!({}))).collect();
            let item = json!({
                "arguments": [{"name": "topic"}],
                "inputSchema": {"properties": properties},
            });
            let table = of_item(&item, &Limits::IN_LIST);

            assert_eq!(table.rows[0].name, "topic");
            assert_eq!(table.rows.len(), 80);
            assert_eq!(table.lacks_rows, lacks_rows);
        }
    }
}
