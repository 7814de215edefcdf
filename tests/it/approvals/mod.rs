//! Colleagues ask for servers, approvers decide, and the audit records tell of it.

mod asking;
mod audit;
mod chat;
mod deciding;
mod demo;
mod files;
mod overruling;
mod pages;
mod pins;
mod story;
mod strangers;
mod using;

use crate::support::*;

const NAME: &str = "com.example/notes";
const HOLDING: &str = "
    slug = 'approved'
    hold_on_change = true
    approvers = ['token:Ada', 'token:Grace']";

/// A registry with the collection `approved`, in which Ada and Grace decide.
struct Office {
    db: Db,
    registry: Registry,
    ada: String,
    grace: String,
    /// These two only read.
    bob: String,
    carol: String,
}

impl Office {
    fn open(db: Db, flags: &str) -> Self {
        let registry = db.serve(&format!("--writes-per-minute 10000 {flags}"));
        let token = |label| registry.token(&format!("--read --label {label}"));
        let office = Self {
            ada: token("Ada"),
            grace: token("Grace"),
            bob: token("Bob"),
            carol: token("Carol"),
            db,
            registry,
        };
        office.apply(HOLDING);
        office
    }

    /// Version 1.0.0 is listed, and has a tool that its owner reported.
    fn with_notes(db: Db) -> Self {
        let office = Self::open(db, "--no-worker");
        office.list(NAME, "1.0.0");
        office.report(NAME, &[tool("read", "Reads")]);
        office
    }

    fn list(&self, name: &str, version: &str) {
        let url = format!("https://mcp.example.com/{name}");
        self.registry.publish(&remote(name, version, &url));
    }

    #[track_caller]
    fn report(&self, name: &str, tools: &[Value]) {
        self.report_with(name, json!({"tools": tools}));
    }

    #[track_caller]
    fn report_with(&self, name: &str, members: Value) {
        let route = format!("POST {X}/servers/{}/observations", name.replace('/', "%2F"));
        let url = format!("https://mcp.example.com/{name}");
        let report = with(json!({"outcome": "ok", "url": url}), members);
        let registry = &self.registry;
        registry.send(&route, registry.admin(), &report).ok();
    }

    #[track_caller]
    fn apply(&self, file: &str) -> String {
        self.db.run_with_file("collection apply FILE", file).ok()
    }

    /// `path` follows that of the collection.
    fn post(&self, token: &str, path: &str, body: Value) -> Answer {
        let route = format!("POST {X}/collections/approved/{path}");
        self.registry.send(&route, token, &body)
    }

    /// `path` follows the prefix of our own routes.
    fn get(&self, token: &str, path: &str) -> Answer {
        self.registry
            .send(&format!("GET {X}/{path}"), token, &Value::Null)
    }

    /// Returns the request's id.
    #[track_caller]
    fn ask(&self, token: &str, body: Value) -> String {
        let body = with(json!({"reason": "For my work"}), body);
        let answer = self.post(token, "requests", body);
        answer.is(201, r#""state":"open""#);
        answer.json["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn review(&self, id: &str) -> Value {
        let path = format!("collections/approved/requests/{id}/review");
        self.get(&self.ada, &path).ok()
    }

    fn digest(&self, id: &str) -> Value {
        self.review(id)["request"]["digest"].clone()
    }

    fn decide(&self, token: &str, id: &str, decision: &str, digest: &Value) -> Answer {
        let reason = format!("Reasons to {decision}");
        let body = json!({"decision": decision, "reason": reason, "digest": digest});
        self.post(token, &format!("requests/{id}/decision"), body)
    }

    /// Bob asks, and Ada approves.
    #[track_caller]
    fn admit(&self, wanted: Value) {
        let id = self.ask(&self.bob, wanted);
        self.decide(&self.ada, &id, "approve", &self.digest(&id))
            .ok();
    }

    fn member(&self) -> Value {
        self.get(&self.ada, "collections/approved").ok()["members"][0].clone()
    }

    fn queue(&self) -> Value {
        self.get(&self.ada, "queue").ok()["items"].clone()
    }

    fn served(&self) -> Vec<String> {
        // The registry notices a command's write when it is asked whether it is ready.
        self.registry.get("/readyz").ok();
        self.registry.rows("/c/approved/v0.1/servers", "")
    }

    fn logged(&self, query: &str) -> Value {
        self.get(&self.bob, &format!("changes?{query}")).ok()["changes"].clone()
    }
}

fn notes() -> Value {
    json!({"name": NAME})
}
