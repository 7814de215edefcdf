//! What a session is good for, and each way in which it ends.

use crate::support::*;

on_both!(a_session_ends_in_each_way, the_cookie_is_never_the_token);

fn a_session_ends_in_each_way(db: Db) {
    let registry = db.serve("--no-worker");
    let token = registry.token("--read --label desk");
    let sign_in = || Visitor::with_token(&registry, &token);
    let sessions = || db.run("session list --json").json()["sessions"].take();
    let mut bystander = Visitor::with_token(&registry, registry.admin());

    // A copy of the cookie ends with it, on signing out and on signing in again.
    for (path, fields) in [
        ("/sign-out", vec![]),
        ("/sign-in", vec![("token", &*token)]),
    ] {
        let mut visitor = sign_in();
        let mut copy = visitor.clone();
        assert!(copy.is_signed_in());
        visitor.post(path, &fields).is(303, "");
        assert!(!copy.is_signed_in());
    }

    let mut first = sign_in();
    let mut second = sign_in();
    has(&db.run("session list").ok(), "desk");
    let ids = each(&sessions(), "/id");
    db.run(&format!("session revoke {}", ids[3])).ok();
    assert!(first.is_signed_in() && !second.is_signed_in());

    let token_id = &each(&sessions(), "/tokenId")[1];
    let revoked = db.run(&format!("session revoke --of token:{token_id}"));
    has(&revoked.ok(), "2 sessions");
    assert!(!first.is_signed_in());
    db.run("session revoke nothing").fails("no such session");

    let mut visitor = sign_in();
    db.run(&format!("token revoke {token}")).ok();
    assert!(!visitor.is_signed_in());

    assert!(bystander.is_signed_in());
    db.run("session revoke --all").ok();
    assert!(!bystander.is_signed_in());

    // It lasts no longer than its token.
    let mut visitor = Visitor::with_token(&registry, &registry.token("--read --expires-in 1h"));
    let tokens = db.run("token list --json").json()["tokens"].take();
    let expiry = |item: &Value| {
        let text = item["expiresAt"].as_str().unwrap();
        text.parse::<mcpdex_model::Timestamp>().unwrap()
    };
    assert_eq!(expiry(&sessions()[0]), expiry(&tokens[1]));
    db.sql("UPDATE sessions SET expires_at = 1");
    assert!(!visitor.is_signed_in());
}

fn the_cookie_is_never_the_token(db: Db) {
    let registry = db.serve("--no-worker --private");
    let mut visitor = Visitor::with_token(&registry, registry.admin());
    let cookie = visitor.cookies["mcpdex_session"].clone();
    lacks(registry.admin(), &cookie);

    // It is no bearer token, opens no write of the API, and is not stored.
    let server = entry("com.example/app", "1");
    registry.try_publish(&cookie, &server).is(401, "");
    let publish = visitor.send("POST", "/v0.1/publish", &[], server.to_string());
    publish.is(401, "");
    db.sql(&format!("DELETE FROM sessions WHERE digest = '{cookie}'"));
    assert!(visitor.is_signed_in());

    let mut other = Visitor::of(&registry);
    let token = registry.admin().to_owned();
    other.cookies.insert("mcpdex_session".into(), token);
    other.get("/changes").is(303, "");
}

#[test]
fn the_cookie_of_the_last_release_only_reads() {
    let registry = Registry::start("--no-worker --private");
    let mut visitor = Visitor::of(&registry);
    let token = registry.admin().to_owned();
    visitor.cookies.insert("mcpdex_token".into(), token);

    visitor.get("/changes").is(200, "Sign out");
    assert!(!visitor.is_signed_in());
    let delete = visitor.send("DELETE", &format!("{X}/collections/a"), &[], String::new());
    delete.is(401, "");

    visitor.post("/sign-in", &[("token", registry.admin())]);
    assert_eq!(Vec::from_iter(visitor.cookies.keys()), ["mcpdex_session"]);
}

#[test]
fn no_form_is_taken_from_another_site() {
    let registry = Registry::start("--no-worker --rate-limit off");
    let mut signed_in = Visitor::with_token(&registry, registry.admin());
    let mut anonymous = Visitor::of(&registry);

    let routes = mcpdex_web::routes(json!({}));
    let forms = routes.iter().filter(|route| !route.method().is_safe());
    let paths: Vec<_> = forms
        .map(|route| route.path().replace(['{', '}'], ""))
        .collect();
    assert!(paths.contains(&"/sign-in".to_owned()));

    for path in paths {
        for header in [
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
            ("origin", "https://elsewhere.example"),
        ] {
            for visitor in [&mut signed_in, &mut anonymous] {
                let body = format!("token={}", registry.admin());
                let answer = visitor.send("POST", &path, &[header], body);
                answer.is(403, "from another site");
            }
        }
    }
    assert!(signed_in.is_signed_in() && !anonymous.is_signed_in());

    // A program with a token may call from anywhere.
    let bearer = format!("Bearer {}", registry.admin());
    let headers = [("sec-fetch-site", "cross-site"), ("authorization", &bearer)];
    let server = entry("com.example/app", "1").to_string();
    registry.raw("POST /v0.1/publish", &headers, server).ok();
}

#[test]
fn nobody_is_shown_another_persons_page() {
    let registry = Registry::start("--no-worker");
    let named = |label: &str| {
        let token = registry.token(&format!("--read --label {label}"));
        Visitor::with_token(&registry, &token)
    };
    let mut first = named("label-one");
    let mut second = named("label-two");

    for _ in 0..2 {
        let page = first.get("/changes");
        has(
            page.is(200, "label-one").header("cache-control"),
            "no-store",
        );
        lacks(
            &second.get("/changes").is(200, "label-two").text,
            "label-one",
        );

        let page = registry.get("/changes");
        lacks(&page.is(200, "/sign-in?next=%2Fchanges").text, "label-");
    }
    assert_eq!(
        registry.get("/account").location(),
        "/sign-in?next=%2Faccount"
    );
}

#[test]
fn the_owner_of_a_domain_signs_in_with_the_publishers_token() {
    let dns = Dns::start();
    let registry = Registry::start(&format!("--no-worker --dns {}", dns.address));
    let owner = Owner::new();
    owner.run("token").fails("not logged in");

    let key = owner.run("keygen --domain example.com --json").json();
    dns.txt("example.com", &[key["record"].as_str().unwrap()]);
    let login = format!("login dns --domain example.com --registry {}", registry.url);
    owner.run(&login).ok();

    // An expired login is renewed on the way.
    registry.db.sql("UPDATE tokens SET expires_at = 1");
    let token = owner.run("token").ok();
    let mut visitor = Visitor::with_token(&registry, &token);
    visitor.get("/account").is(200, "com.example/*");
}
