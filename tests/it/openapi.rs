//! The OpenAPI document describes the real answers, well enough to generate a client from it.

use std::{collections::BTreeSet, fs, path::Path};

use mcpdex_model::server::fill_template;

use crate::{
    snapshots::sample::{APPROVED, Sample, domain_proof, notes},
    support::*,
};

const CLIENT: &str = include_str!("openapi_client.ts");

struct Operation {
    id: String,
    method: String,
    path: String,
    description: Value,
}

/// Sends requests by their operation's id, and checks each answer against the document.
struct Checker<'a> {
    sample: &'a Sample,
    components: Value,
    operations: Vec<Operation>,
    checked: BTreeSet<String>,
    /// What stands for `{id}`.
    request_id: String,
}

impl<'a> Checker<'a> {
    fn new(sample: &'a Sample) -> Self {
        let mut document = sample.registry.get("/openapi.json").ok();
        forbid_undescribed_members(&mut document);

        let mut operations = Vec::new();
        for (path, item) in document["paths"].as_object().unwrap() {
            for (method, description) in item.as_object().unwrap() {
                operations.push(Operation {
                    id: description["operationId"].as_str().unwrap().to_owned(),
                    method: method.to_uppercase(),
                    path: path.clone(),
                    description: description.clone(),
                });
            }
        }
        Self {
            sample,
            components: document["components"].clone(),
            operations,
            checked: BTreeSet::new(),
            request_id: String::new(),
        }
    }

    fn operation(&self, id: &str) -> &Operation {
        let mut operations = self.operations.iter();
        operations.find(|operation| operation.id == id).unwrap()
    }

    /// Sends it as an administrator, about version 1.1.0 of the server and the collection `approved`.
    fn send(&mut self, id: &str, server: &str, query: &str, body: &Value) -> Answer {
        let operation = self.operation(id);
        let path = fill_template(&operation.path, |variable, _| {
            Some(match variable {
                "name" => server.replace('/', "%2F"),
                "version" if operation.method == "GET" => "latest".into(),
                "version" => "1.1.0".into(),
                "id" => self.request_id.clone(),
                _ => "approved".into(),
            })
        });
        let route = format!("{} {path}?{query}", operation.method);
        let token = &self.sample.tokens.admin;
        let answer = self.sample.registry.send(&route, token, body);

        self.check_answer(operation, &answer);
        if answer.status < 300 && !body.is_null() {
            let content = &operation.description["requestBody"]["content"];
            self.check(id, &content["application/json"]["schema"], body);
        }
        self.checked.insert(id.to_owned());
        answer
    }

    fn check_answer(&self, operation: &Operation, answer: &Answer) {
        let response = match answer.status {
            200 | 201 => &operation.description["responses"][answer.status.to_string()],
            _ => &self.components["responses"]["Failure"],
        };
        let media_type = answer.header("content-type").split(';').next().unwrap();
        let schema = &response["content"][media_type]["schema"];

        let values = match media_type {
            "application/x-ndjson" => answer
                .text
                .lines()
                .map(|line| line.parse().unwrap())
                .collect(),
            "application/openmetrics-text" => vec![json!(answer.text)],
            _ => vec![answer.json.clone()],
        };
        for value in &values {
            self.check(&operation.id, schema, value);
        }
    }

    fn check(&self, id: &str, schema: &Value, value: &Value) {
        assert!(schema.is_object(), "{id} lacks a schema");
        let schema = with(schema.clone(), json!({"components": self.components}));
        if let Err(error) = jsonschema::validator_for(&schema).unwrap().validate(value) {
            panic!("{id}, at {}: {error}", error.instance_path());
        }
    }
}

/// Makes every named schema refuse the members that it does not describe.
fn forbid_undescribed_members(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(forbid_undescribed_members),
        Value::Object(members) => {
            for (key, member) in members.iter_mut() {
                forbid_undescribed_members(member);
                if key == "allOf" {
                    // One part must allow the members of the others.
                    for part in member.as_array_mut().unwrap() {
                        part.as_object_mut()
                            .unwrap()
                            .remove("unevaluatedProperties");
                    }
                }
            }
            if members.contains_key("$ref") {
                members.insert("unevaluatedProperties".into(), false.into());
            }
        }
        _ => {}
    }
}

#[test]
fn every_operation_answers_as_the_document_says() {
    let sample = Sample::serve("--anonymous --github-api-url https://example.com/github");
    let mut checker = Checker::new(&sample);

    let wanted = json!({"name": "com.example/notes", "reason": "For notes"});
    let request = checker.send("ask", "", "", &wanted);
    checker.request_id = request.is(201, "").json["id"].as_str().unwrap().to_owned();

    check_reads(&mut checker);
    check_logins(&mut checker);
    check_writes(&mut checker);
    check_webhooks(&mut checker);

    for operation in &checker.operations {
        let id = &operation.id;
        assert!(checker.checked.contains(id), "add a request for {id}");
    }
}

fn check_reads(checker: &mut Checker) {
    let reads: Vec<_> = checker
        .operations
        .iter()
        .filter(|operation| operation.method == "GET")
        .map(|operation| (operation.id.clone(), operation.path.contains("{name}")))
        .collect();

    for (id, takes_a_server) in reads {
        for query in ["expand=true&include_deleted=true", "limit=1"] {
            let answer = checker.send(&id, "com.example/notes", query, &Value::Null);
            // Not every collection route finds this server, which is held.
            let is_fine = answer.status == 200 || (takes_a_server && answer.status == 404);
            assert!(is_fine, "{id}: {}", answer.text);
        }
        if takes_a_server {
            checker.send(&id, "org.sample/maps", "", &Value::Null).ok();
            for server in ["com.example/weather", "org.sample/keyed", "org.sample/kit"] {
                checker.send(&id, server, "", &Value::Null);
            }
        }
    }
}

fn check_logins(checker: &mut Checker) {
    let mut log_in = |id, body: Value| checker.send(id, "", "", &body).status;
    assert_eq!(log_in("login-dns", domain_proof()), 200);
    assert_eq!(
        log_in("login-github-at", json!({"github_token": "good"})),
        200
    );
    assert_eq!(log_in("login-none", Value::Null), 200);

    // The sample has no proof for these, but they describe the same answer as those above.
    assert_eq!(log_in("login-http", domain_proof()), 401);
    assert_eq!(log_in("login-github-oidc", json!({})), 422);
    assert_eq!(log_in("login-oidc", json!({})), 404);
    let responses = |id| &checker.operation(id).description["responses"];
    for id in ["login-http", "login-github-oidc", "login-oidc"] {
        assert_eq!(responses(id), responses("login-dns"));
    }
}

fn check_writes(checker: &mut Checker) {
    const NAME: &str = "com.example/notes";
    let with_issue = with(notes("nightly"), json!({"websiteUrl": "no URL"}));
    let report = json!({"outcome": "ok", "tools": [tool("a b", "")]});
    let subjects = json!({"subjects": [{"url": notes("1.0.0")["remotes"][0]["url"]}, {"registryType": "npm", "identifier": "none"}]});
    let block = json!({"action": "block", "target": "org.spam", "reason": "Spam"});

    for (id, body) in [
        ("lookup", subjects.clone()),
        ("collection-lookup", subjects),
        ("validate", with_issue),
        ("publish-check", crate::snapshots::sample::weather("4.0.0")),
        ("decide", json!({"decision": "reject", "reason": "No"})),
        ("members", Value::Null),
        ("approve", json!({"name": NAME})),
        // Rejecting the request rejected the first hold, so this makes another.
        ("report", report),
        ("reject", json!({"name": NAME, "reason": "No"})),
        ("remove-server", json!({"name": NAME, "reason": "Unused"})),
        ("publish", notes("2.0.0")),
        ("edit", with(notes("1.1.0"), json!({"title": "Edited"}))),
        ("crawl", Value::Null),
        ("set-status", json!({"status": "deprecated"})),
        (
            "set-all-statuses",
            json!({"status": "deprecated", "statusMessage": "Old"}),
        ),
        ("deprecate", json!({"successor": "org.sample/kit"})),
        ("moderate", block),
        ("apply", toml::from_str(APPROVED).unwrap()),
        ("remove", Value::Null),
    ] {
        checker.send(id, NAME, "", &body).ok();
    }

    // The log now has further kinds of change.
    checker
        .send("changes", "", "expand=true", &Value::Null)
        .ok();
}

fn check_webhooks(checker: &mut Checker) {
    let receiver = Mock::new(|_| Reply::empty(500));
    let wanted = json!({"url": receiver.url, "format": "standard", "kinds": ["changed"]});
    let added = checker.send("add-webhook", "", "", &wanted);
    checker.request_id = added.is(201, "").json["id"].as_str().unwrap().to_owned();

    for id in ["webhooks", "test-webhook", "remove-webhook"] {
        checker.send(id, "", "", &Value::Null).ok();
    }
}

#[test]
fn a_generated_typescript_client_needs_no_cast() {
    const VARIABLE: &str = "MCPDEX_TEST_NODE_MODULES";
    let modules = need!(available(std::env::var_os(VARIABLE), VARIABLE));
    let escape = regex::Regex::new(r"\b(as|any)\b|@ts-|\w!\W").unwrap();
    let mut code = CLIENT.lines().filter(|line| !line.starts_with("// "));
    assert_eq!(code.find(|line| escape.is_match(line)), None);

    let sample = Sample::serve("");
    sample.registry.finds("SQL", "org.sample/kit");
    let printed = build_and_run_client(&sample.registry, Path::new(&modules));

    let expected = json!({
        "packages": [
            "npm @example/weather stdio WEATHER_KEY UNITS",
            "pypi sample-kit stdio read only",
            "oci images.example/sample/kit:edge stdio",
        ],
        "tools": [
            "find_route(to, by) true: Finds a route between two places",
            "plan_trip(days)",
            "maps://legend",
        ],
        "imports": [
            "org.sample/maps active streamable-http find_route",
            "org.sample/sly active streamable-http add",
            "org.sample/keyed active sse -",
            "org.sample/kit active - -",
        ],
        "filtered": ["com.example/weather", "org.sample/kit", "npm: 1"],
    });
    assert_eq!(printed.parse::<Value>().unwrap(), expected);
}

fn build_and_run_client(registry: &Registry, modules: &Path) -> String {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("openapi.json", &registry.get("/openapi.json").text);
    write("client.ts", CLIENT);
    write("package.json", r#"{"type": "module"}"#);
    std::os::unix::fs::symlink(modules, folder.path().join("node_modules")).unwrap();

    let node = |line: &str| run(command("node", line).current_dir(&folder)).ok();
    node("node_modules/.bin/openapi-typescript openapi.json --output schema.ts");
    node(
        "node_modules/.bin/tsc --strict --target es2023 --module nodenext --types openapi-fetch client.ts",
    );

    let url = &registry.url;
    write(
        "main.js",
        &format!(
            "import {{ read }} from './client.js';\nconsole.log(JSON.stringify(await read('{url}')));"
        ),
    );
    node("main.js")
}
