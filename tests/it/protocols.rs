//! The less common answers of MCP servers, GitHub, package registries and webhook receivers.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering::SeqCst},
};

use mcpdex_model::{Timestamp, time::HOUR};

use crate::{packages::package, support::*};

const NAME: &str = "com.example/tool";

on_both!(a_410_stops_a_webhook_until_it_is_resumed);

/// Probes a well-behaved legacy server, except where `quirk` returns a reply.
fn probe_with(quirk: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Value {
    let mock = Mock::new(move |request| match quirk(request) {
        Some(reply) => reply,
        None => legacy(request, &[tool("one", "")]),
    });
    probe(&format!("{}/mcp", mock.url))
}

#[track_caller]
fn message_of<'a>(observation: &'a Value, rule: &str) -> &'a str {
    let findings = observation["findings"].as_array().unwrap();
    let finding = findings.iter().find(|finding| finding["id"] == rule);
    finding.unwrap()["message"].as_str().unwrap()
}

/// Events after which the server closes the connection.
fn closing_events(text: &str) -> Reply {
    Reply::bytes("text/event-stream", text.to_owned())
}

fn event_with_result(result: Value) -> Reply {
    let reply = json!({"jsonrpc": "2.0", "id": 1, "result": result});
    Reply::events(format!("data: {reply}\n\n"))
}

/// It sends each reply only on a resumed stream, and the tools only on the second one.
fn polling_server(request: &Request) -> Option<Reply> {
    let resumes = request.method == "GET" && request.header("mcp-session-id") == "s";
    let step = if resumes {
        request.header("last-event-id")
    } else {
        request.rpc()
    };

    Some(match step {
        "initialize" => closing_events("id: a\nretry: 10\ndata:\n\n").header("mcp-session-id", "s"),
        "a" => event_with_result(
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}),
        ),
        "tools/list" => closing_events("id: b\ndata:\n\nretry: 10\n\n"),
        "b" => closing_events("id: c\n\n"),
        "c" => event_with_result(json!({"tools": [tool("late", "")]})),
        _ => return None,
    })
}

#[test]
fn a_closed_stream_is_resumed() {
    let observation = probe_with(polling_server);

    assert_eq!(observation["outcome"], "ok", "{observation}");
    assert_eq!(each(&observation["tools"], "/name"), ["late"]);
}

#[test]
fn a_stream_that_cannot_be_resumed_is_explained() {
    for (events, explanation) in [
        ("id: a\ndata:\n\n", "Last-Event-ID the answer was HTTP 404"),
        ("id: a\nretry: 18446744073709551615\ndata:\n\n", "in time"),
    ] {
        let observation = probe_with(move |request| {
            (request.rpc() == "tools/list").then(|| closing_events(events))
        });

        assert_eq!(observation["outcome"], "protocol_error");
        has(observation["detail"].as_str().unwrap(), explanation);
    }
}

#[test]
fn a_refused_notification_is_a_finding() {
    let observation = probe_with(|request| {
        (request.rpc() == "notifications/initialized").then(|| request.error(-32600).status(400))
    });

    assert_eq!(observation["outcome"], "ok");
    has(
        message_of(&observation, "initialized-refused"),
        "notifications/initialized, the answer was HTTP 400 Bad Request with JSON-RPC error -32600",
    );
}

#[test]
fn a_redirected_post_is_a_finding_wherever_it_leads() {
    let working = Mcp::new(&[tool("one", "")]);
    let sign_in_page = Mock::new(|_| Reply::bytes("text/html", "<h1>Sign in</h1>"));

    for (status, target, outcome) in [
        (301, working.url.clone(), "ok"),
        (302, format!("{}/login", sign_in_page.url), "not_mcp"),
    ] {
        let location = format!("{target}?state=1");
        let observation =
            probe_with(move |_| Some(Reply::empty(status).header("location", &location)));

        assert_eq!(observation["outcome"], outcome);
        let message = message_of(&observation, "post-redirected");
        has(message, &format!("HTTP {status}"));
        has(message, &format!("to {target} "));
    }
}

/// The token says how it behaves.
fn github_api(request: &Request) -> Reply {
    let token = request
        .header("authorization")
        .trim_start_matches("Bearer ");
    let owner_of = |login: &str| {
        let organisation = json!({"login": login, "id": 9});
        Reply::json(json!([{"state": "active", "role": "admin", "organization": organisation}]))
    };
    let page = request.parameter("page");

    // Only the request for the user has no page.
    match (token, page.as_deref()) {
        ("limited", _) | ("limited-later", Some(_)) => {
            Reply::json(json!({"message": "You have exceeded a secondary rate limit."})).status(403)
        }
        ("managed" | "managed-member", None) => Reply::json(json!({"login": "mona_acme", "id": 2})),
        (_, None) => Reply::json(json!({"login": "alice", "id": 1})),
        ("managed", _) | ("partial", Some("2")) => owner_of("acme"),
        ("partial", _) => Reply::json(json!([]))
            .header("x-github-sso", "partial-results; organizations=7,8")
            .header("link", r#"</user/memberships/orgs?page=2>; rel="next""#),
        _ => Reply::json(json!([])),
    }
}

#[test]
fn managed_users_partial_lists_and_secondary_limits() {
    let github = Mock::new(github_api);
    let registry = Registry::start(&format!("--no-worker --github-api-url {}", github.url));
    let login = |token: &str| {
        registry.send(
            "POST /v0/auth/github-at",
            "",
            &json!({"github_token": token}),
        )
    };

    let managed = login("managed").ok();
    assert_eq!(managed["namespaces"], json!(["io.github.acme/*"]));
    let token = managed["registry_token"].as_str().unwrap();
    registry
        .try_publish(token, &entry("io.github.acme/app", "1"))
        .ok();
    registry
        .try_publish(token, &entry("io.github.mona-acme/app", "1"))
        .is(403, "managed user");
    login("managed-member").is(401, "no organisation that you own");

    let partial = login("partial").ok();
    assert_eq!(
        partial["namespaces"],
        json!(["io.github.alice/*", "io.github.acme/*"])
    );
    has(&partial["notes"].to_string(), "single sign-on");

    for token in ["limited", "limited-later"] {
        let answer = login(token);
        answer.is(503, "rate limit");
        assert_eq!(answer.header("retry-after"), "61");
    }
}

fn check_package(registry: &Registry, package: Value) -> Answer {
    let document = with(entry(NAME, "1.0.0"), json!({"packages": [package]}));
    registry.send(
        &format!("POST {X}/publish-check"),
        registry.admin(),
        &document,
    )
}

/// It has no images. It refuses a token for `denied`, and any pull with a token.
fn empty_image_registry(request: &Request) -> Reply {
    if request.path != "/token" {
        let challenge = format!("Bearer realm=\"{}/token\"", request.origin());
        return Reply::empty(401).header("www-authenticate", &challenge);
    }

    if request.query.contains("denied") {
        Reply::empty(403)
    } else if request.header("authorization").is_empty() {
        Reply::json(json!({"token": "pull"}))
    } else {
        Reply::empty(401)
    }
}

#[test]
fn a_refused_pull_is_a_missing_image_unless_our_credentials_are_wrong() {
    let images = Mock::new(empty_image_registry);
    let image = |name: &str| {
        let identifier = format!("127.0.0.1:{}/{name}:1", images.port);
        package("oci", &identifier, json!({"version": null}))
    };
    let flags = format!("--no-worker --oci-url {}", images.url);

    let registry = Registry::start(&flags);
    for (name, status) in [("absent", "status: 401"), ("denied", "status: 403")] {
        let answer = check_package(&registry, image(name));
        answer.is(400, "not found").is(400, status);
        lacks(&answer.text, "try again later");
    }

    let token_flag = format!("--package-token 127.0.0.1:{}=wrong", images.port);
    let with_wrong_token = Registry::start(&format!("{flags} {token_flag}"));
    check_package(&with_wrong_token, image("absent")).is(400, "our credentials are wrong");
}

#[test]
fn a_nuget_version_is_found_under_its_normal_form() {
    let nuget = Mock::new(|request| match request.path.as_str() {
        "/index" => Reply::json(json!({"resources": [{
            "@type": "ReadmeUriTemplate/6.13.0",
            "@id": format!("{}/{{lower_id}}/{{lower_version}}", request.origin()),
        }]})),
        "/own/1.2.0" => Reply::bytes("text/plain", format!("mcp-name: {NAME}")),
        _ => Reply::empty(404),
    });
    let registry = Registry::start(&format!("--no-worker --nuget-url {}/index", nuget.url));

    for version in ["1.2", "1.02.0", "1.2.0.0"] {
        let answer = check_package(
            &registry,
            package("nuget", "Own", json!({"version": version})),
        );
        assert_eq!(answer.ok()["packages"][0]["ownership"], "verified");
    }
}

fn import_and_deliver(db: &Db, version: &str) {
    db.import(&[entry(NAME, version)]);
    db.run("worker --once --crawl none").ok();
}

fn a_410_stops_a_webhook_until_it_is_resumed(db: Db) {
    let status = Arc::new(AtomicU16::new(410));
    let receiver = Mock::new({
        let status = status.clone();
        move |_| Reply::empty(status.load(SeqCst))
    });
    let added = db
        .run(&format!("webhook add {} --json", receiver.url))
        .json();
    let resume = format!("webhook resume {}", added["id"].as_str().unwrap());
    db.run(&resume).fails("has stopped");

    import_and_deliver(&db, "1.0.0");
    import_and_deliver(&db, "2.0.0");
    assert_eq!(receiver.requests().len(), 1);
    assert_eq!(db.count("jobs WHERE kind = 'webhook'"), 0);
    has(&db.run("webhook list").ok(), &resume);

    status.store(204, SeqCst);
    db.run(&resume).ok();
    db.run("worker --once --crawl none").ok();
    let deliveries = Value::from_iter(receiver.requests().into_iter().map(|request| request.json));
    assert_eq!(
        each(&deliveries, "/data/version"),
        ["1.0.0", "1.0.0", "2.0.0"]
    );
}

#[test]
fn a_webhook_waits_for_retry_after_even_when_more_changes_come() {
    for retry_after in ["7200", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        let db = Db::sqlite();
        let receiver = Mock::new(move |_| Reply::empty(429).header("retry-after", retry_after));
        db.run(&format!("webhook add {}", receiver.url)).ok();

        import_and_deliver(&db, "1.0.0");
        import_and_deliver(&db, "2.0.0");

        assert_eq!(receiver.requests().len(), 1);
        let in_an_hour = (Timestamp::now() + HOUR).0;
        let waiting = format!("jobs WHERE kind = 'webhook' AND due_at > {in_an_hour}");
        assert_eq!(db.count(&waiting), 1);
    }
}
