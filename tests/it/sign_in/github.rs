//! Signing in with GitHub, against a mock of it.

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use url::{Url, form_urlencoded};

use crate::support::*;

on_both!(an_account_signs_in_until_its_namespace_is_transferred);

/// A code is an account's token and the challenge that it was given for, with a dot between.
fn github() -> Mock {
    Mock::new(|request| {
        let user = match request.header("authorization") {
            "Bearer newcomer" => json!({"login": "octo", "id": 2}),
            "Bearer managed" => json!({"login": "octo_corp", "id": 3}),
            _ => json!({"login": "octo", "id": 1, "name": "Test Account"}),
        };
        Reply::json(match request.path.as_str() {
            "/login/oauth/access_token" => redeem(request),
            "/user" => user,
            _ => json!([]),
        })
    })
}

/// Like GitHub, it answers 200 even when it refuses.
fn redeem(request: &Request) -> Value {
    let field = |name: &str| {
        let mut fields = form_urlencoded::parse(request.body.as_bytes());
        fields.find(|(key, _)| key == name).unwrap().1.into_owned()
    };
    let code = field("code");
    let (token, challenge) = code.split_once('.').unwrap();

    if field("client_secret") != "sesame" {
        json!({"error": "incorrect_client_credentials"})
    } else if BASE64.encode(digest(&SHA256, field("code_verifier").as_bytes())) != challenge {
        json!({"error": "bad_verification_code"})
    } else {
        json!({"access_token": token})
    }
}

fn flags(github: &Mock, secret: &str) -> String {
    format!(
        "--no-worker --github-url {0} --github-api-url {0} \
         --github-client-id app --github-client-secret {secret}",
        github.url
    )
}

/// Plays the user's part at GitHub, and returns the registry's answer to the way back.
fn come_back(visitor: &mut Visitor, account: &str) -> Answer {
    let authorization = Url::parse(&visitor.get("/sign-in/github").location()).unwrap();
    assert_eq!(authorization.path(), "/login/oauth/authorize");
    let parameter = |name: &str| {
        let mut pairs = authorization.query_pairs();
        pairs.find(|(key, _)| key == name).unwrap().1.into_owned()
    };

    visitor.get(&format!(
        "{}?state={}&code={account}.{}",
        parameter("redirect_uri"),
        parameter("state"),
        parameter("code_challenge")
    ))
}

fn an_account_signs_in_until_its_namespace_is_transferred(db: Db) {
    let github = github();
    let registry = db.serve(&flags(&github, "sesame"));
    let mut owner = Visitor::of(&registry);
    assert_eq!(come_back(&mut owner, "owner").location(), "/");

    let account = owner.get("/account");
    for part in ["Test Account (octo)", "user:github:1", "io.github.octo/*"] {
        account.is(200, part);
    }
    // The public log does not say who signs in.
    assert_eq!(registry.changes(), json!([]));

    // Another account that has taken the name gets in, but does not get the namespace.
    let login = json!({"github_token": "owner"});
    registry.send("POST /v0/auth/github-at", "", &login).ok();
    let mut newcomer = Visitor::of(&registry);
    come_back(&mut newcomer, "newcomer").is(303, "");
    let account = newcomer.get("/account");
    lacks(&account.is(200, "changed hands").text, "io.github.octo/*");

    db.run("namespace transfer io.github.octo --to-github-id 2")
        .ok();
    assert!(!owner.is_signed_in());

    // A managed user has no namespace, and may still want to request a server.
    come_back(&mut owner, "managed").is(303, "");
    owner.get("/account").is(200, "No names");
}

#[test]
fn it_does_not_open_a_private_registry() {
    let github = github();
    let registry = Registry::start(&format!("--private {}", flags(&github, "sesame")));
    registry.publish(&entry("com.example/hidden", "1"));
    let page = "/servers/com.example/hidden";
    Visitor::with_token(&registry, registry.admin())
        .get(page)
        .is(200, "");

    let mut visitor = Visitor::of(&registry);
    assert_eq!(come_back(&mut visitor, "owner").location(), "/account");
    let sign_in_page = visitor.get(page).location();
    visitor.get(&sign_in_page).is(200, "only your own servers");
    visitor.get("/v0.1/servers").is(303, "");
    visitor
        .get(&versions_path("com.example/hidden"))
        .is(401, "");
}

#[test]
fn an_error_with_the_status_200_is_a_refusal() {
    let github = github();
    let registry = Registry::start(&flags(&github, "wrong"));
    let mut visitor = Visitor::of(&registry);

    come_back(&mut visitor, "owner").is(403, "client id and secret");
    assert!(!visitor.is_signed_in());
}
