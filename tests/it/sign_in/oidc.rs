//! The code flow, against a real provider.

use crate::support::*;

on_both!(a_person_signs_in_on_one_replica_and_is_known_on_all);

fn accounts() -> Value {
    json!({
        "u1": {"name": "First <User>", "groups": ["platform", "staff"], "roles": ["approver"]},
        "outsider": {"groups": ["guests"]},
        "groupless": {"name": "No Groups"},
        "crowded": {
            "_claim_names": {"groups": "src1"},
            "_claim_sources": {"src1": {"endpoint": "https://graph.example/groups"}},
        },
    })
}

fn serve(flags: &str) -> Registry {
    Registry::start(&format!("--no-worker {flags}"))
}

/// The page on which signing in ends, or the redirect.
fn try_sign_in(provider: &IdentityProvider, registry: &Registry, account: &str) -> Answer {
    let mut visitor = Visitor::of(registry);
    let callback = provider.authorize(&mut visitor, "/sign-in/oidc", account);
    let answer = visitor.get(&callback);
    assert_eq!(visitor.is_signed_in(), answer.status == 303);
    answer
}

fn a_person_signs_in_on_one_replica_and_is_known_on_all(db: Db) {
    let provider = need!(IdentityProvider::start(accounts()));
    let flags = format!("--no-worker --private {}", provider.flags());
    let first = db.serve(&flags);
    let second = db.serve(&format!("{flags} --public-url {}", first.url));

    let mut visitor = Visitor::of(&first);
    let sign_in_page = visitor.get("/changes?page=1").location();
    let link = "/sign-in/oidc?next=%2Fchanges%3Fpage%3D1";
    visitor.get(&sign_in_page).is(200, link);

    // One replica finishes what the other began.
    let callback = provider.authorize(&mut visitor, link, "u1");
    let finished = visitor.get(&callback.replace(&first.url, &second.url));
    assert_eq!(finished.location(), "/changes?page=1");
    assert!(!visitor.cookies.contains_key("mcpdex_sign_in"));

    visitor.get("/changes").is(200, "First &#60;User&#62;");
    let account = visitor.get("/account");
    account.is(200, "user:u1").is(200, "group:platform");

    let mut elsewhere = visitor.clone();
    elsewhere.site.clone_from(&second.url);
    assert!(elsewhere.is_signed_in());
    visitor.post("/sign-out", &[]).is(303, "");
    assert!(!elsewhere.is_signed_in());
}

#[test]
fn an_answer_is_good_once_and_only_in_the_browser_that_asked() {
    let provider = need!(IdentityProvider::start(accounts()));
    let registry = serve(&provider.flags());
    let mut visitor = Visitor::of(&registry);
    let link = "/sign-in/oidc?next=//elsewhere.example";
    let callback = provider.authorize(&mut visitor, link, "u1");

    let mut other = Visitor::of(&registry);
    other.get(&callback).is(403, "no sign-in under way");
    let others_callback = provider.authorize(&mut other, link, "outsider");
    other.get(&callback).is(403, "not for the sign-in");

    // PKCE ties the code to the browser too.
    let (with_code, _) = callback.split_once("&state=").unwrap();
    let (_, others_state) = others_callback.split_once("&state=").unwrap();
    let mixed = format!("{with_code}&state={others_state}");
    other.get(&mixed).is(403, "invalid_grant");

    let from_elsewhere = others_callback.replace("iss=http", "iss=https");
    other.get(&from_elsewhere).is(403, "another issuer");
    assert!(!other.is_signed_in());

    let mut copy = other.clone();
    assert_eq!(other.get(&others_callback).location(), "/");
    other.get(&others_callback).is(403, "no sign-in under way");
    copy.get(&others_callback).is(403, "the code is used");
}

#[test]
fn a_refusal_names_its_cause() {
    let provider = need!(IdentityProvider::start(accounts()));
    let registry = serve(&format!("{} --oidc-require groups=staff", provider.flags()));

    try_sign_in(&provider, &registry, "u1").is(303, "");
    for (account, cause) in [
        ("outsider", "this registry requires staff"),
        ("groupless", "sent no groups claim"),
        ("crowded", "too many groups"),
        ("unknown", "access_denied"),
    ] {
        try_sign_in(&provider, &registry, account).is(403, cause);
    }

    let client = "--oidc-client-id mcpdex --oidc-client-secret wrong";
    let wrong_secret = serve(&format!("--oidc-issuer {} {client}", provider.url));
    try_sign_in(&provider, &wrong_secret, "u1").is(403, "client id and secret");

    let misspelt = serve(&format!("--oidc-issuer {}/ {client}", provider.url));
    misspelt.get("/sign-in/oidc").is(403, "calls itself");

    let broken = Mock::new(|_| Reply::empty(502));
    let outage = serve(&format!("--oidc-issuer {} {client}", broken.url));
    outage.get("/sign-in/oidc").is(503, "try again later");
}

#[test]
fn without_groups_a_person_gets_in_and_is_told_why() {
    let provider = need!(IdentityProvider::start(accounts()));
    let registry = serve(&provider.flags());

    for (account, cause) in [("groupless", "no groups claim"), ("crowded", "too many")] {
        let mut visitor = provider.sign_in(&registry, account);
        visitor.get("/account").is(200, cause);
    }
}

#[test]
fn a_client_without_a_secret_and_claims_that_only_userinfo_has() {
    let provider = need!(IdentityProvider::with_thin_tokens(accounts()));
    let registry = serve(&format!(
        "--oidc-issuer {} --oidc-client-id public --oidc-public-client \
         --oidc-scopes profile,groups --oidc-groups-claim roles",
        provider.url
    ));

    let account = provider.sign_in(&registry, "u1").get("/account");
    account.is(200, "First").is(200, "group:approver");
    lacks(&account.text, "group:platform");
}

#[test]
fn a_provider_is_offered_only_when_it_is_set_up() {
    let client = "--oidc-issuer https://sso.example --oidc-client-id a --github-client-id b";
    let secrets = "--oidc-client-secret c --github-client-secret d";

    for flags in [client, &format!("{client} {secrets} --logins token")] {
        let registry = serve(flags);
        lacks(&registry.get("/sign-in").is(200, "").text, "Sign in with");
        registry.get("/sign-in/oidc").is(404, "not set up");
        registry
            .get("/sign-in/github/callback")
            .is(404, "not set up");
    }
}
