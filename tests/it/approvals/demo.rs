//! `serve --demo` has an allow-list to try at once.

use super::pages::DecisionForm;
use crate::support::*;

/// Presses the account's button on the sign-in page.
fn sign_in_as(demo: &Registry, account: &str) -> Visitor {
    let page = demo.get("/sign-in").text;
    let (before, _) = page
        .split_once(&format!("\">Sign in as {account}<"))
        .unwrap();
    Visitor::with_token(demo, before.rsplit('"').next().unwrap())
}

#[test]
fn a_visitor_tries_a_request_and_a_held_change() {
    let db = Db::sqlite();
    let mut serve = db.command("serve --demo --listen 127.0.0.1:0");
    serve.env_remove("MCPDEX_ALLOW_NETWORK");
    serve.env("TMPDIR", db.folder.path());
    let demo = Registry::launch(&db, serve);
    let served = || each(&demo.walk("/c/sample/v0.1/servers", 10, ""), "/server/name");
    assert_eq!(served(), ["example.sample/pdf", "example.sample/weather"]);

    demo.get("/")
        .is(200, "/c/sample/request?server=example.sample/sql");
    let mut requester = sign_in_as(&demo, "Sample requester");
    let fields = [("server", "example.sample/sql"), ("reason", "To try it")];
    let request = requester.post("/c/sample/request", &fields).location();
    requester.get("/queue").is(403, "approvers");

    let mut approver = sign_in_as(&demo, "Sample approver");
    for path in [&request, "/c/sample/review/example.sample/notes"] {
        approver.get("/queue").is(200, path);
        let form = DecisionForm::at(&mut approver, path);
        form.send(&mut approver, "approve", "Read it").is(303, "");
    }

    let expected = ["notes", "pdf", "sql", "weather"].map(|name| format!("example.sample/{name}"));
    assert_eq!(served(), expected);
}

#[test]
fn only_the_demo_offers_accounts() {
    let registry = Registry::start("--no-worker");
    lacks(&registry.get("/sign-in").text, "Sign in as");
    lacks(&registry.get("/").text, "/c/sample");
}
