use super::*;
use crate::observation::fingerprint;

fn observation(mut members: Value) -> Observation {
    members["outcome"] = json!("ok");
    serde_json::from_value(members).unwrap()
}

fn named(before: Value, after: Value) -> Vec<String> {
    let name = |d: Difference| {
        [Some(d.kind.to_string()), d.item, d.member]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    };
    between(&observation(before), &observation(after))
        .into_iter()
        .map(name)
        .collect()
}

#[test]
fn each_kind_of_change_is_named() {
    let before = json!({"era": "legacy", "auth": {"kind": "oauth", "scopes": ["a"]}, "prompts": [{"name": "p"}], "tools": [
        {"name": "gone"},
        {"name": "t", "description": "a", "annotations": {"readOnlyHint": true},
         "inputSchema": {"properties": {"old": {}, "kept": {"type": "string"}}}},
        {"name": "u", "annotations": {"idempotentHint": true}},
    ]});
    let after = json!({"era": "dual", "instructions": "i", "auth": {"kind": "oauth", "required": true, "scopes": ["a", "b"]}, "prompts": [], "tools": [
        {"name": "new"},
        {"name": "t", "description": "b", "title": "T",
         "inputSchema": {"properties": {"fresh": {}, "kept": {"type": "number"}}, "required": ["kept"]}},
        {"name": "u"},
    ]});
    assert_eq!(
        named(before, after),
        [
            "tool_removed gone",
            "tool_added new",
            "description t",
            "parameter_added t fresh",
            "parameter t kept",
            "parameter_removed t old",
            "tool_member t inputSchema.required",
            "turned_destructive t",
            "tool_member t title",
            "annotation u idempotentHint",
            "prompt_removed p",
            "instructions",
            "sign_in required",
            "scopes scopes",
            "era",
        ]
    );
}

#[test]
fn what_one_side_does_not_know_is_no_change() {
    let two = json!({"tools": [{"name": "a"}, {"name": "b"}], "era": "dual"});
    assert!(named(json!({}), two.clone()).is_empty());
    assert!(
        named(
            two,
            json!({"tools": [{"name": "a"}], "truncated": ["tools"]})
        )
        .is_empty()
    );
}

#[test]
fn there_is_a_difference_exactly_when_the_fingerprint_moves() {
    let mut rng = fastrand::Rng::with_seed(3);
    let schemas = [
        json!(null),
        json!(1),
        json!(1.0),
        json!({}),
        json!({"properties": {}}),
        json!({"properties": {"p": null}}),
    ];
    let mut tools = || -> Vec<Value> {
        (0..rng.usize(..3))
            .map(|_| json!({"name": "t", "_meta": rng.u8(..), "inputSchema": rng.choice(&schemas)}))
            .collect()
    };
    for _ in 0..2000 {
        let old = tools();
        let new = tools();
        let same = fingerprint(None, &old) == fingerprint(None, &new);
        assert_eq!(
            named(json!({"tools": old}), json!({"tools": new})).is_empty(),
            same,
            "{old:?} {new:?}"
        );
    }
}

fn with_schema(schema: &Value) -> Value {
    json!({"tools": [{"name": "t", "inputSchema": schema, "outputSchema": schema}]})
}

#[test]
fn order_is_a_change_only_where_json_schema_gives_it_a_meaning() {
    type Schema = fn(&str, &str) -> Value;
    let unordered: &[Schema] = &[
        |a, b| json!({"required": [a, b]}),
        |a, b| json!({"properties": {"p": {"enum": [a, b]}}}),
        |a, b| json!({"properties": {"required": {"items": {"type": [a, b]}}}}),
        |a, b| json!({"$defs": {"d": {"anyOf": [{"const": a}, {"required": [b, a]}, {"const": b}]}}}),
    ];
    let ordered: &[Schema] = &[
        |a, b| json!({"properties": {"p": {"default": [a, b]}}}),
        |a, b| json!({"properties": {"p": {"default": {"enum": [a, b]}}}}),
        |a, b| json!({"prefixItems": [{"const": a}, {"const": b}]}),
        |a, b| json!({"enum": [a, b], "enumNames": ["Keep", "Wipe"]}),
    ];

    for (schemas, is_same) in [(unordered, true), (ordered, false)] {
        for schema in schemas {
            let old = with_schema(&schema("x", "y"));
            let new = with_schema(&schema("y", "x"));
            let digest =
                |members: &Value| comparison_digest(None, members["tools"].as_array().unwrap());
            let print = |members: &Value| fingerprint(None, members["tools"].as_array().unwrap());

            assert_ne!(print(&old), print(&new), "{old}");
            assert_eq!(digest(&old) == digest(&new), is_same, "{old}");
            assert_eq!(named(old.clone(), new).is_empty(), is_same, "{old}");
        }
    }
}

#[test]
fn a_changed_set_is_shown_as_the_server_sent_it() {
    let old = observation(with_schema(&json!({"required": ["b", "a"]})));
    let new = observation(with_schema(&json!({"required": ["c", "a"]})));
    assert_eq!(between(&old, &new)[0].after, json!(["c", "a"]));
}

#[test]
fn one_difference_of_a_tool_does_not_mask_a_malformed_member() {
    let old = json!({"tools": [{"name": "t", "description": "a"}]});
    let new = json!({"tools": [
        {"name": "t", "description": "a.", "annotations": "obey", "inputSchema": {"properties": ["obey"]}},
    ]});
    let expected = [
        "description t",
        "tool_member t inputSchema.properties",
        "tool_member t annotations",
    ];
    assert_eq!(named(old, new), expected);
}

#[test]
fn only_a_redirect_to_another_origin_is_a_change() {
    let leading_to = |url: &str| json!({"url": "https://a.example/mcp", "finalUrl": url});
    let direct = leading_to("https://a.example/mcp");

    assert!(named(direct.clone(), leading_to("https://a.example:443/v2/mcp")).is_empty());
    for other in [
        "https://b.example/mcp",
        "http://a.example/mcp",
        "https://a.example:8443/mcp",
    ] {
        assert_eq!(named(direct.clone(), leading_to(other)), ["redirect"]);
    }
}

#[test]
fn the_gravest_differences_sort_first() {
    let tool = |name: &str, description: &str| json!({"name": name, "description": description});
    let old = json!({"tools": [tool("a", "Adds"), tool("b", "Bills"), tool("gone", "")]});
    let new = json!({"tools": [tool("a", "Adds."), tool("b", "Bills twice"), tool("zz_wipe", "")]});

    let mut differences = between(&observation(old), &observation(new));
    sort_gravest_first(&mut differences);
    let items: Vec<_> = differences
        .iter()
        .filter_map(|difference| difference.item.as_deref())
        .collect();
    assert_eq!(items, ["zz_wipe", "b", "a", "gone"]);
}
