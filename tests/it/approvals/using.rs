//! A collection's pages and its MCP endpoint show what is approved, and nothing else.

use super::*;
use crate::browser::{Browser, DESKTOP, PHONE};

on_both!(
    only_the_approved_version_is_shown,
    an_unlisted_server_is_found_and_installed,
    a_held_server_is_gone_until_it_is_approved,
);

const PAGE: &str = "/c/approved/servers/com.example/notes";
const LEDGER: &str = "https://ledger.example/mcp";

impl Office {
    /// Returns the tool's result.
    #[track_caller]
    fn call_at(&self, endpoint: &str, tool: &str, arguments: Value) -> Value {
        let params = json!({"name": tool, "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let route = format!("POST {endpoint}");
        self.registry.send(&route, "", &call).ok()["result"].clone()
    }

    #[track_caller]
    fn call(&self, tool: &str, arguments: Value) -> Value {
        self.call_at("/c/approved/mcp", tool, arguments)
    }

    /// The names that the agent finds. The page has to find the same.
    #[track_caller]
    fn found(&self, text: &str) -> Vec<String> {
        let result = self.call("search_servers", json!({"query": text}));
        let names = each(&result["structuredContent"]["servers"], "/name");

        let page = self.registry.get(&format!("/c/approved?q={text}"));
        assert_eq!(page.text.matches("class=\"title\"").count(), names.len());
        for name in &names {
            page.is(200, &format!("href=\"/c/approved/servers/{name}\""));
        }
        names
    }

    /// Version 1.0.0 is approved, and 2.0.0 is held for its new URL.
    fn with_a_held_version(db: Db) -> Self {
        let office = Self::with_notes(db);
        office.admit(notes());
        let newer = remote(NAME, "2.0.0", "https://zeppelin.example/mcp");
        let newer = with(newer, json!({"description": "Flies a zeppelin"}));
        office.registry.publish(&newer);
        office.registry.finds("zeppelin", NAME);
        office
    }

    /// Returns the name of its entry.
    fn admit_the_ledger(&self) -> String {
        let id = self.ask(&self.bob, json!({"url": LEDGER}));
        let review = self.review(&id);
        let name = review["request"]["name"].as_str().unwrap();
        let tools = [tool("list_invoices", "Lists unpaid bills")];
        self.report_with(name, json!({"url": LEDGER, "tools": tools}));
        self.decide(&self.ada, &id, "approve", &self.digest(&id))
            .ok();
        name.to_owned()
    }
}

fn only_the_approved_version_is_shown(db: Db) {
    let office = Office::with_a_held_version(db);
    let registry = &office.registry;
    office.list("com.example/other", "1.0.0");
    registry.finds("other", "com.example/other");

    assert_eq!(office.found(""), [NAME]);
    assert_eq!(office.found("read"), [NAME]);
    assert_eq!(office.found("zeppelin"), [""; 0]);
    assert_eq!(office.found("other"), [""; 0]);

    let observations = format!("/c/approved{X}/servers/com.example%2Fnotes/observations");
    for answer in [
        office.call("describe_server", notes()).to_string(),
        office.call("get_install_steps", notes()).to_string(),
        registry.get(PAGE).text,
        registry.get(&observations).text,
    ] {
        has(&answer, "https://mcp.example.com/com.example/notes");
        lacks(&answer, "zeppelin");
        lacks(&answer, "2.0.0");
    }
    let misspelt = office.call("search_servers", json!({"query": "zeppelim"}));
    lacks(&misspelt.to_string(), "zeppelin");

    registry.get(PAGE).is(200, "Another version is held");
    registry.get(&format!("{PAGE}/item")).is(200, "Reads");
    for path in [PAGE, &format!("{PAGE}/item"), &observations] {
        let answer = registry.get(&format!("{path}?version=2.0.0"));
        lacks(&answer.is(404, "").text, "zeppelin");
    }

    // Both say how to ask for a server that is not approved.
    let form = "/c/approved/request?server=com.example%2Fother";
    let refusal = office.call("get_install_steps", json!({"name": "com.example/other"}));
    assert_eq!(refusal["isError"], true);
    has(&refusal.to_string(), &format!("{}{form}", registry.url));
    registry
        .get("/c/approved/servers/com.example/other")
        .is(404, form);
}

fn an_unlisted_server_is_found_and_installed(db: Db) {
    let office = Office::with_notes(db);
    office.admit(notes());
    office.registry.finds("notes", NAME);
    let ledger = office.admit_the_ledger();
    office.ask(&office.bob, json!({"url": "https://waiting.example/mcp"}));

    assert_eq!(office.found(""), [ledger.as_str(), NAME]);
    for text in ["ledger", LEDGER, "unpaid invoice"] {
        assert_eq!(office.found(text)[0], ledger, "{text}");
    }
    assert_eq!(office.found("waiting"), [""; 0]);
    let local = office.call("search_servers", json!({"query": "", "kind": "local"}));
    assert_eq!(local["structuredContent"]["total"], 0);

    let described = office.call("describe_server", json!({"name": ledger}));
    let page = described["structuredContent"]["page"].as_str().unwrap();
    Visitor::of(&office.registry)
        .get(&format!("{page}?client=codex"))
        .is(200, &format!("--url {LEDGER}"))
        .is(200, "Lists unpaid bills");

    office.apply("slug = 'all'\nservers = [{name = '*'}]");
    let elsewhere = office.registry.get(&format!("/c/all/servers/{ledger}"));
    lacks(&elsewhere.is(404, "").text, LEDGER);
    let elsewhere = office.call_at("/c/all/mcp", "describe_server", json!({"name": ledger}));
    assert_eq!(elsewhere["isError"], true);
}

fn a_held_server_is_gone_until_it_is_approved(db: Db) {
    let office = Office::with_notes(db);
    office.admit(notes());
    office.registry.finds("notes", NAME);
    assert_eq!(office.found("notes"), [NAME]);

    office.report(NAME, &[tool("read", "Shreds")]);
    assert_eq!(office.found("notes"), [""; 0]);
    let refusal = office.call("describe_server", notes()).to_string();
    has(&refusal, "It is held");
    lacks(&refusal, "Shreds");
    lacks(
        &office.registry.get(PAGE).is(404, "It is held").text,
        "Shreds",
    );

    let approval = json!({"name": NAME, "digest": office.member()["digest"]});
    office.post(&office.ada, "approve", approval).ok();
    has(
        &office.call("describe_server", notes()).to_string(),
        "Shreds",
    );
    office.registry.get(PAGE).is(200, "Shreds");
}

#[test]
fn only_approvers_get_links_to_remove() {
    let office = Office::with_a_held_version(Db::sqlite());
    let link = "href=\"/c/approved/remove/com.example/notes\"";

    for path in ["/c/approved", PAGE] {
        let page_for = |token| Visitor::with_token(&office.registry, token).get(path);
        page_for(&office.ada).is(200, link);
        lacks(&page_for(&office.bob).is(200, "").text, link);
        lacks(&office.registry.get(path).is(200, "").text, link);
    }
}

#[test]
fn an_agent_learns_of_parameters_and_deprecation() {
    let office = Office::with_notes(Db::sqlite());
    let describe = |arguments| office.call_at("/mcp", "describe_server", arguments);

    let summary = &describe(notes())["structuredContent"];
    let parameters = &summary["observed"]["tools"][0]["parameters"];
    assert_eq!(*parameters, json!([{"name": "place", "type": "string"}]));
    assert_eq!(summary["deprecation"], Value::Null);

    let one = describe(json!({"name": NAME, "tool": "read"}));
    let schema = &one["structuredContent"]["observed"]["tools"][0]["inputSchema"];
    assert_eq!(*schema, tool("read", "")["inputSchema"]);
    let unknown = describe(json!({"name": NAME, "tool": "write"}));
    has(&unknown.to_string(), "no tool of that name");

    let route = format!("PATCH {}/1.0.0/status", versions_path(NAME));
    let status = json!({"status": "deprecated", "statusMessage": "It ends in May"});
    let registry = &office.registry;
    registry.send(&route, registry.admin(), &status).ok();
    let deprecation = &describe(notes())["structuredContent"]["deprecation"];
    assert_eq!(deprecation["message"], "It ends in May");
}

#[test]
fn a_private_collection_says_which_clients_need_a_token() {
    let office = Office::open(Db::sqlite(), "--no-worker --private");
    let registry = &office.registry;
    office.list(NAME, "1.0.0");
    office.admit(notes());
    let mut bob = Visitor::with_token(registry, &office.bob);

    bob.get("/docs").is(200, "cannot send one");
    let page = bob.get("/c/approved");
    page.is(200, "cannot send one")
        .is(200, "Authorization: Bearer ${MCPDEX_APPROVED_TOKEN");
    lacks(&page.text, "chat.mcp.gallery");

    // Whoever has the link needs no token, on any page that it leads to.
    let applied = office.apply(&format!("{HOLDING}\naccess = 'link'"));
    let mut words = applied.split_whitespace();
    let link = words.find(|word| word.starts_with("/c/approved~")).unwrap();
    registry.get("/readyz").ok();
    let page = registry.get(link);
    page.is(200, "No client needs a token")
        .is(200, &format!("{link}/mcp"));
    lacks(&page.text, "Bearer");

    let described = office.call_at(&format!("{link}/mcp"), "describe_server", notes());
    let page = described["structuredContent"]["page"].as_str().unwrap();
    Visitor::of(registry).get(page).is(200, "claude mcp add");
}

#[test]
fn the_pages_are_accessible_on_a_phone_and_a_desktop() {
    let browser = need!(Browser::start());
    let office = Office::with_a_held_version(Db::sqlite());
    let ledger = format!("/c/approved/servers/{}", office.admit_the_ledger());
    let site = &office.registry.url;

    browser.open(&format!("{site}/sign-in"));
    let keys = format!("{}{}", office.ada, crate::browser::ENTER);
    browser.type_into("[name=token]", &keys);
    browser.wait_for("form[action$='/sign-out']");

    for screen in [PHONE, DESKTOP] {
        browser.emulate(&screen);
        let width = browser.evaluate("return innerWidth");
        for (label, path) in [
            ("collection", "/c/approved"),
            ("collection agent", "/c/approved?q=invoice#clients"),
            ("approved server", PAGE),
            ("unlisted server", ledger.as_str()),
        ] {
            browser.open(&format!("{site}{path}"));
            browser.check_page(&format!("{width} {label}"));
        }
    }
}
