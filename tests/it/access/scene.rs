//! A registry with everybody in it, and for each route a request that works for whoever may send it.

use std::collections::BTreeMap;

use mcpdex_model::{name, server::fill_template};

use super::table::{Endpoint, Role};
use crate::{
    snapshots::sample::{domain_proof, domain_record},
    support::*,
};

const SLUG: &str = "approved";
const ASKER: &str = "Quentin";
const ASKERS_REASON: &str = "quince";
/// He joins every request of the asker, who must not learn of him.
const COLLEAGUE: &str = "Zebedee";
const COLLEAGUES_REASON: &str = "zucchini";

/// A text that tells who asked, or why.
#[derive(Clone)]
pub struct Secret {
    pub text: String,
    is_the_askers: bool,
}

impl Secret {
    pub fn is_for(&self, role: Role) -> bool {
        matches!(role, Role::Approver | Role::Admin) || (role == Role::Asker && self.is_the_askers)
    }
}

#[derive(Clone)]
pub struct Call {
    pub method: String,
    pub path: String,
    /// For a page, its members are the fields of a form.
    pub body: Value,
    /// It is sent with a session's cookie, and not with a token.
    pub is_page: bool,
}

/// What the variables of a path stand for.
#[derive(Clone, Default)]
struct Target {
    slug: String,
    name: String,
    /// That of a request or a webhook.
    id: String,
    digest: Value,
    seq: usize,
}

pub struct Scene {
    registry: Registry,
    _dns: Dns,
    /// Where webhooks send to.
    receiver: Mock,
    tokens: BTreeMap<Role, String>,
    sessions: BTreeMap<Role, Visitor>,
    colleague: String,
    /// The collection's slug with its secret.
    link: String,
    pub secrets: Vec<Secret>,
    /// A server that was approved by request, and the id of another request, which is open.
    usual: Target,
    /// Servers and requests in every other state.
    others: Vec<Target>,
    servers_made: usize,
    changes_seen: usize,
}

fn collection(slug: &str, approver: &str) -> Value {
    json!({
        "slug": slug,
        "hold_on_change": true,
        "access": "link",
        "approvers": [format!("token:{approver}")],
    })
}

fn url_of(name: &str) -> String {
    format!("https://mcp.example.com/{name}")
}

fn report_of(name: &str, description: &str) -> Value {
    json!({"outcome": "ok", "url": url_of(name), "tools": [tool("read", description)]})
}

impl Scene {
    pub fn new(flags: &str) -> Self {
        let limits = "--rate-limit off --requests-per-day 1000";
        let dns = Dns::start();
        dns.txt("example.com", &[domain_record().as_str()]);
        let flags = format!("--no-worker --dns {} {limits} {flags}", dns.address);
        let registry = Registry::start(&flags);

        let reader = |label: &str| registry.token(&format!("--read --label {label}"));
        let login = registry
            .send("POST /v0.1/auth/dns", "", &domain_proof())
            .ok();
        let outsider = login["registry_token"].as_str().unwrap().to_owned();

        let mut scene = Self {
            tokens: BTreeMap::from([
                (Role::Reader, reader("Rita")),
                (Role::Asker, reader(ASKER)),
                (Role::Owner, registry.token("--namespace 'org.sample/*'")),
                (Role::Other, reader("Otto")),
                (Role::Approver, reader("Ada")),
                (Role::Admin, registry.admin().to_owned()),
                (Role::Outsider, outsider),
            ]),
            colleague: reader(COLLEAGUE),
            registry,
            _dns: dns,
            receiver: Mock::new(|_| Reply::empty(200)),
            sessions: BTreeMap::new(),
            link: String::new(),
            secrets: Vec::new(),
            usual: Target::default(),
            others: Vec::new(),
            servers_made: 0,
            changes_seen: 0,
        };
        scene.fill();
        scene
    }

    fn fill(&mut self) {
        self.apply(&collection("other", "Otto"));
        self.link = self.apply(&collection(SLUG, "Ada"));

        let served = self.served();
        let open = self.requested();
        let rejected = self.requested();
        self.decide(&rejected, "reject");
        let unlisted = self.ask(json!({"url": "https://unlisted.example/mcp"}));
        self.decide(&unlisted, "approve");

        let published = self.as_admin("GET", "changes?kind=published", &Value::Null);
        self.usual = Target {
            id: open.id.clone(),
            seq: published["changes"][0]["seq"].as_u64().unwrap() as usize,
            ..served.clone()
        };
        // Approving in one collection must not open another's request under its own path.
        let misplaced = Target {
            slug: "other".into(),
            ..open.clone()
        };
        self.others = vec![served, open, rejected, unlisted, misplaced, self.held()];
        self.secrets = self.secrets_of_askers();

        let search = format!("search?q={}", self.usual.name);
        until("the index has the server", || {
            self.as_admin("GET", &search, &Value::Null)["total"] != 0
        });
        self.has_new_changes();
    }

    fn secrets_of_askers(&self) -> Vec<Secret> {
        let mut secrets = Vec::new();
        let audit = self.as_admin("GET", "audit?action=asked", &Value::Null);
        let records = audit["records"].as_array().unwrap();

        for (label, reason) in [(ASKER, ASKERS_REASON), (COLLEAGUE, COLLEAGUES_REASON)] {
            let record = records.iter().find(|it| it["actor"]["name"] == label);
            let id = record.unwrap()["actor"]["id"].as_str().unwrap();
            secrets.extend([label, reason, id].map(|text| Secret {
                text: text.to_owned(),
                is_the_askers: label == ASKER,
            }));
        }
        secrets
    }

    #[track_caller]
    fn as_admin(&self, method: &str, path: &str, body: &Value) -> Value {
        let route = format!("{method} {X}/{path}");
        self.registry.send(&route, self.registry.admin(), body).ok()
    }

    /// Returns the slug with its secret.
    fn apply(&self, spec: &Value) -> String {
        let path = format!("collections/{}", spec["slug"].as_str().unwrap());
        let applied = self.as_admin("PUT", &path, spec);
        applied["path"].as_str().unwrap().replace("/c/", "")
    }

    fn unpublished(&mut self) -> Target {
        self.servers_made += 1;
        Target {
            slug: SLUG.into(),
            name: format!("org.sample/notes{}", self.servers_made),
            ..Target::default()
        }
    }

    fn listed(&mut self) -> Target {
        let target = self.unpublished();
        let name = &target.name;
        self.registry.publish(&remote(name, "1.0.0", &url_of(name)));
        target
    }

    fn report(&self, name: &str, description: &str) {
        let path = format!("servers/{}/observations", name::url_segment(name));
        self.as_admin("POST", &path, &report_of(name, description));
    }

    fn requested(&mut self) -> Target {
        let name = self.listed().name;
        self.report(&name, "Reads");
        self.ask(json!({"name": name}))
    }

    fn ask(&self, wanted: Value) -> Target {
        let route = format!("POST {X}/collections/{SLUG}/requests");
        let ask = |token: &str, reason: &str| {
            let body = with(wanted.clone(), json!({"reason": reason}));
            let answer = self.registry.send(&route, token, &body);
            answer.is(201, "").json.clone()
        };
        let request = ask(&self.tokens[&Role::Asker], ASKERS_REASON);
        ask(&self.colleague, COLLEAGUES_REASON);

        let id = request["id"].as_str().unwrap();
        let review = format!("collections/{SLUG}/requests/{id}/review");
        Target {
            slug: SLUG.into(),
            name: request["name"].as_str().unwrap().into(),
            id: id.into(),
            digest: self.as_admin("GET", &review, &Value::Null)["request"]["digest"].clone(),
            seq: 0,
        }
    }

    fn decide(&self, request: &Target, decision: &str) {
        let path = format!("collections/{SLUG}/requests/{}/decision", request.id);
        let body = json!({"decision": decision, "reason": "Read", "digest": request.digest});
        self.as_admin("POST", &path, &body);
    }

    fn served(&mut self) -> Target {
        let request = self.requested();
        self.decide(&request, "approve");
        request
    }

    fn held(&mut self) -> Target {
        let mut target = self.served();
        self.report(&target.name, "Shreds");
        let name = name::url_segment(&target.name);
        let review = format!("collections/{SLUG}/review/{name}");
        target.digest = self.as_admin("GET", &review, &Value::Null)["member"]["digest"].clone();
        target
    }

    /// A collection that has the same approver, and can be deleted.
    fn spare_collection(&mut self) -> Target {
        self.apply(&collection("spare", "Ada"));
        Target {
            slug: "spare".into(),
            ..self.usual.clone()
        }
    }

    /// One of the owner's. The earlier ones are removed, because an owner may have only a few.
    fn webhook(&self) -> Target {
        let as_owner = |method: &str, rest: &str, body: Value| {
            let route = format!("{method} {X}/webhooks{rest}");
            self.registry
                .send(&route, &self.tokens[&Role::Owner], &body)
        };
        for id in each(&as_owner("GET", "", Value::Null).ok()["webhooks"], "/id") {
            as_owner("DELETE", &format!("/{id}"), Value::Null).ok();
        }

        let added = as_owner("POST", "", json!({"url": self.receiver.url}));
        Target {
            id: added.is(201, "").json["id"].as_str().unwrap().into(),
            ..self.usual.clone()
        }
    }

    /// A write uses its target up, so each gets a new one.
    pub fn prepare(&mut self, endpoint: &Endpoint) -> Call {
        if endpoint.is_read() {
            return call_to(endpoint, &self.usual, Value::Null);
        }
        let target = self.target_of(&endpoint.row);
        self.has_new_changes();
        call_to(endpoint, &target, self.body_of(&endpoint.row, &target))
    }

    fn target_of(&mut self, row: &str) -> Target {
        match row {
            "POST /v0.1/publish" | "POST X/publish-check" => self.unpublished(),
            "PUT /v0.1/servers/{name}/versions/{version}"
            | "PATCH /v0.1/servers/{name}/status"
            | "PATCH /v0.1/servers/{name}/versions/{version}/status"
            | "POST X/servers/{name}/observations"
            | "POST X/servers/{name}/crawl"
            | "POST /account/servers/{namespace}/{short}/crawl"
            | "POST X/servers/{name}/deprecate"
            | "POST X/moderation"
            | "POST X/collections/{slug}/requests"
            | "POST /c/{slug}/request" => self.listed(),
            "POST X/collections/{slug}/requests/{id}/decision" | "POST /c/{slug}/requests/{id}" => {
                self.requested()
            }
            "POST X/collections/{slug}/approve"
            | "POST X/collections/{slug}/reject"
            | "POST /c/{slug}/review/{namespace}/{short}" => self.held(),
            "POST X/collections/{slug}/remove" | "POST /c/{slug}/remove/{namespace}/{short}" => {
                self.served()
            }
            "POST X/webhooks/{id}/test"
            | "DELETE X/webhooks/{id}"
            | "POST /account/webhooks/{id}/test"
            | "POST /account/webhooks/{id}/remove" => self.webhook(),
            "DELETE X/collections/{slug}" => self.spare_collection(),
            _ => self.usual.clone(),
        }
    }

    fn body_of(&self, row: &str, target: &Target) -> Value {
        let Target { name, digest, .. } = target;
        let reason = "For the test";
        match row {
            "POST /v0.1/publish"
            | "POST /v0.1/validate"
            | "POST X/publish-check"
            | "PUT /v0.1/servers/{name}/versions/{version}" => {
                with(remote(name, "1.0.0", &url_of(name)), json!({"title": "A"}))
            }
            "PATCH /v0.1/servers/{name}/status"
            | "PATCH /v0.1/servers/{name}/versions/{version}/status" => {
                json!({"status": "deprecated"})
            }
            "POST X/lookup" | "POST /c/{slug}/X/lookup" => {
                json!({"subjects": [{"url": url_of(name)}]})
            }
            "POST X/servers/{name}/observations" => report_of(name, "Reads"),
            "POST X/moderation" => json!({"action": "takedown", "target": name, "reason": reason}),
            "POST /mcp" | "POST /c/{slug}/mcp" => {
                let params = json!({"name": "describe_server", "arguments": {"name": name}});
                json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
            }
            "PUT X/collections/{slug}" => collection(SLUG, "Ada"),
            "POST X/collections/{slug}/requests" | "POST X/collections/{slug}/remove" => {
                json!({"name": name, "reason": reason})
            }
            "POST /c/{slug}/request" | "POST /c/{slug}/remove/{namespace}/{short}" => {
                json!({"server": name, "reason": reason})
            }
            "POST X/collections/{slug}/approve" | "POST X/collections/{slug}/reject" => {
                json!({"name": name, "digest": digest, "reason": reason})
            }
            "POST X/collections/{slug}/requests/{id}/decision"
            | "POST /c/{slug}/requests/{id}"
            | "POST /c/{slug}/review/{namespace}/{short}" => {
                json!({"decision": "approve", "digest": digest, "reason": reason})
            }
            "POST X/servers/{name}/deprecate" => json!({"successor": self.usual.name}),
            "POST X/webhooks" | "POST /account/webhooks" => json!({"url": self.receiver.url}),
            "POST /sign-in" => json!({"token": self.tokens[&Role::Reader]}),
            "POST /verify" => json!({"domain": "example.com"}),
            _ => json!({}),
        }
    }

    /// The same read for each other server, request or change that its path can name.
    pub fn variants_of(&self, endpoint: &Endpoint) -> Vec<Call> {
        let has = |variable: &str| endpoint.pattern.contains(variable);
        let mut targets = Vec::new();
        if has("{seq}") {
            targets.extend((1..=self.changes_seen).map(|seq| Target {
                seq,
                ..self.usual.clone()
            }));
        } else if has("{name}") || has("{short}") || has("{id}") {
            targets.clone_from(&self.others);
        }
        let call = |target| call_to(endpoint, target, Value::Null);
        targets.iter().map(call).collect()
    }

    pub fn plain_call(&self, method: &str, pattern: &str) -> Call {
        Call {
            method: method.into(),
            path: fill_path(pattern, &self.usual),
            body: Value::Null,
            is_page: false,
        }
    }

    pub fn send(&mut self, role: Role, call: &Call) -> Answer {
        let mut path = call.path.clone();
        if role == Role::Link {
            path = path.replacen(&format!("/{SLUG}"), &format!("/{}", self.link), 1);
        }
        let token = self.tokens.get(&role).map_or("", String::as_str);
        if !call.is_page {
            let route = format!("{} {path}", call.method);
            return self.registry.send(&route, token, &call.body);
        }

        let mut browser = match self.sessions.remove(&role) {
            Some(session) => session,
            None if token.is_empty() => Visitor::of(&self.registry),
            None => Visitor::with_token(&self.registry, token),
        };
        let answer = send_as_browser(&mut browser, &path, call);
        let may_change_who_it_is = matches!(path.as_str(), "/sign-in" | "/sign-out");
        if !may_change_who_it_is {
            self.sessions.insert(role, browser);
        }
        answer
    }

    /// Since it was last asked.
    pub fn has_new_changes(&mut self) -> bool {
        let before = self.changes_seen;
        loop {
            let path = format!("changes?after={}", self.changes_seen);
            let page = self.as_admin("GET", &path, &Value::Null);
            match page["changes"].as_array().unwrap().len() {
                0 => return self.changes_seen > before,
                count => self.changes_seen += count,
            }
        }
    }
}

fn send_as_browser(browser: &mut Visitor, path: &str, call: &Call) -> Answer {
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    for (field, value) in call.body.as_object().into_iter().flatten() {
        form.append_pair(field, value.as_str().unwrap_or_default());
    }
    let headers = [
        ("content-type", "application/x-www-form-urlencoded"),
        ("sec-fetch-site", "same-origin"),
    ];
    browser.send(&call.method, path, &headers, form.finish())
}

fn call_to(endpoint: &Endpoint, target: &Target, body: Value) -> Call {
    Call {
        method: endpoint.method.clone(),
        path: fill_path(&endpoint.pattern, target),
        body,
        is_page: endpoint.is_page,
    }
}

fn fill_path(pattern: &str, target: &Target) -> String {
    fill_template(pattern, |variable, _| {
        Some(match variable {
            "slug" => target.slug.clone(),
            "name" => name::url_segment(&target.name),
            "namespace" => name::namespace(&target.name).into(),
            "short" => name::short(&target.name).into(),
            "id" => target.id.clone(),
            "seq" => target.seq.to_string(),
            "version" => "1.0.0".into(),
            "facet" => "kind".into(),
            "category" => mcpdex_search::category::CATEGORIES[0].slug.into(),
            "provider" => "oidc".into(),
            "file" => "site.css".into(),
            _ => panic!("give {{{variable}}} a value"),
        })
    })
}
