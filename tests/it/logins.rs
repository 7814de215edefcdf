//! Every way to prove a namespace, against providers on loopback, and how proofs stay true.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::{
    rsa::{KeyPair, KeySize, PublicKeyComponents},
    signature::{KeyPair as _, RSA_PKCS1_SHA256},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use mcpdex_model::{
    Timestamp,
    proof::{Algorithm, PrivateKey},
};
use parking_lot::Mutex;

use crate::support::*;

on_both!(a_namespace_lapses_and_shows_a_new_key, github_accounts);

fn key(algorithm: Algorithm) -> (PrivateKey, String) {
    let key = PrivateKey::generate(algorithm).unwrap();
    let record = key.public().to_string();
    (key, record)
}

fn bare_login(registry: &Registry, method: &str, domain: &str, key: &PrivateKey) -> Answer {
    let now = Timestamp::now().to_string();
    let proof = json!({"domain": domain, "timestamp": now, "signed_timestamp": hex::encode(key.sign(now.as_bytes()))});
    registry.send(&format!("POST /v0/auth/{method}"), "", &proof)
}

pub fn token_of(login: Answer) -> String {
    login.ok()["registry_token"].as_str().unwrap().to_owned()
}

fn trust(registry: &Registry, name: &str) -> Value {
    registry.latest(name)["_meta"]["dev.mcpdex/trust"].clone()
}

#[test]
fn dns_proofs() {
    let dns = Dns::start();
    let registry = Registry::start(&format!("--no-worker --dns {}", dns.address));
    let ((first, first_record), (second, second_record)) =
        (key(Algorithm::Ed25519), key(Algorithm::EcdsaP384));
    let login = |domain: &str, key| bare_login(&registry, "dns", domain, key);
    dns.txt("_mcp-registry.example.com", &[&first_record]);
    login("example.com", &first).is(401, "there is one at _mcp-registry.example.com, so move it");
    dns.txt("example.com", &["v=MCPv1; k=ed25519; p=AAAA"]);
    login("example.com", &first).is(401, "32 raw bytes");
    dns.txt("example.com", &["v=spf1 -all"]);
    dns.txt("example.com", &[&first_record[..20], &first_record[20..]]);
    login("example.com", &second).is(401, "if that is an old key");
    dns.txt("example.com", &[&second_record.replace("; ", ";")]);
    assert_eq!(
        login("Example.com", &first).ok()["namespaces"],
        json!(["com.example/*", "com.example.*"])
    );
    registry
        .try_publish(
            &token_of(login("example.com", &second)),
            &entry("com.example.labs/tool", "1"),
        )
        .ok();
    for (domain, why) in [
        ("co.uk", "public suffix"),
        ("acme.github.io", "GitHub"),
        ("10.0.0.1", "IP address"),
        ("localhost", "not a domain"),
        ("example.com.", "not a domain"),
    ] {
        login(domain, &first).is(401, why);
    }
    registry
        .send("POST /v0/auth/dns", "", &json!({"domain": "example.com"}))
        .is(422, "body.signed_timestamp");

    let strict = Registry::start(&format!(
        "--no-worker --require-bound-proof --dns {}",
        dns.address
    ));
    bare_login(&strict, "dns", "example.com", &first).is(401, "name it as their audience");
    let now = Timestamp::now().to_string();
    let signature =
        hex::encode(first.sign(format!("{now}\n{}\nexample.com", strict.url).as_bytes()));
    let bound = json!({"domain": "example.com", "timestamp": now, "audience": strict.url, "signed_timestamp": signature});
    strict.send("POST /v0/auth/dns", "", &bound).ok();
    registry
        .send("POST /v0/auth/dns", "", &bound)
        .is(401, "addressed to");
    registry
        .send(
            "POST /v0/auth/dns",
            "",
            &with(bound, json!({"audience": registry.url})),
        )
        .is(401, "signature verification failed");
    Registry::start("--no-worker --logins token")
        .send("POST /v0/auth/dns", "", &json!({}))
        .is(404, "--logins");
}

#[test]
fn http_proofs() {
    let ((key, record), (_, other)) = (key(Algorithm::Ed25519), key(Algorithm::Ed25519));
    let file = Arc::new(Mutex::new((200, String::new())));
    let served = file.clone();
    let world = World::new(move |_| {
        let (status, body) = served.lock().clone();
        Reply::bytes("text/html", body)
            .status(status)
            .header("location", "/elsewhere")
    });
    let registry = Registry::start(&format!("--no-worker {}", world.flags));
    let login = |status: u16, body: String| {
        *file.lock() = (status, body);
        bare_login(&registry, "http", "example.com", &key)
    };
    login(302, record.clone()).is(401, "redirects are not followed");
    login(503, record.clone()).is(401, "503");
    login(200, format!("{record}{}", " ".repeat(4096))).is(401, "larger than 4096");
    assert_eq!(
        login(200, format!("{other}\r\n{record}\r\n")).ok()["namespaces"],
        json!(["com.example/*"])
    );
    world.dns.address_of("inside.example.org", "127.0.1.1");
    bare_login(&registry, "http", "inside.example.org", &key).is(401, "neither a public address");
}

fn a_namespace_lapses_and_shows_a_new_key(db: Db) {
    let (dns, (old, old_record), (new, new_record)) = (
        Dns::start(),
        key(Algorithm::Ed25519),
        key(Algorithm::Ed25519),
    );
    let registry = db.serve(&format!("--no-worker --dns {}", dns.address));
    let check = |resolver: &str, lapse: &str| {
        db.run(&format!(
            "worker --once --proof-interval 0s --proof-lapse {lapse} --dns {resolver}"
        ))
        .ok()
    };
    let status = || {
        db.serve("--no-worker").latest("com.example/app")["_meta"]["dev.mcpdex/trust"]["namespace"]
            ["status"]
            .clone()
    };
    dns.txt("example.com", &[&old_record]);
    dns.txt("_mcpdex.hosted.example.org", &["name=com.example/app"]);
    let remotes = ["api.example.com", "hosted.example.org", "notexample.com"]
        .map(|host| json!({"type": "sse", "url": format!("https://{host}/sse")}));
    let token = token_of(bare_login(&registry, "dns", "example.com", &old));
    registry
        .try_publish(
            &token,
            &with(
                entry("com.example/app", "1.0.0"),
                json!({"remotes": remotes}),
            ),
        )
        .ok();
    check(&dns.address, "0s");
    until("the host's record counts", || {
        each(
            &trust(&registry, "com.example/app")["endpoints"],
            "/ownership",
        ) == ["domain", "record", "unproved"]
    });
    db.run_with_file(
        "collection apply FILE",
        "slug = 'ok'\nhold_on_change = true\n[[servers]]\nname = 'com.example/app'",
    )
    .ok();

    dns.clear_txt("example.com");
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    check(&silent.local_addr().unwrap().to_string(), "0s");
    check(&dns.address, "7d");
    assert_eq!(status(), "verified");
    check(&dns.address, "0s");
    assert_eq!(status(), "lapsed");
    has(
        &db.run("collection list ok").ok(),
        "the proof of its namespace lapsed",
    );
    db.run("collection approve ok com.example/app").ok();

    dns.txt("example.com", &[&new_record]);
    registry
        .try_publish(
            &token_of(bare_login(&registry, "dns", "example.com", &new)),
            &entry("com.example/next", "1.0.0"),
        )
        .ok();
    assert_eq!(status(), "verified");
    assert!(trust(&registry, "com.example/next")["publisher"]["newKeySince"].is_string());
    assert!(trust(&registry, "com.example/app")["publisher"]["newKeySince"].is_null());
    has(
        &each(&registry.changes(), "/kind").join(" "),
        "namespace_proved namespace_new_key held",
    );
    has(&db.run("collection list ok").ok(), &new_record);
}

/// The token says how GitHub behaves.
fn github() -> Mock {
    Mock::new(|request| {
        let member = |login: String, role: &str| json!({"state": "active", "role": role, "organization": {"login": login, "id": 900}});
        match (
            request.path.as_str(),
            request
                .header("authorization")
                .trim_start_matches("Bearer "),
            request.parameter("page").as_deref(),
        ) {
            ("/login/device/code", ..) => Reply::json(
                json!({"device_code": "d", "user_code": "ABCD-1234", "verification_uri": "https://example.com/device", "interval": 1}),
            ),
            ("/login/oauth/access_token", ..) => Reply::json(json!({"access_token": "owner"})),
            (_, "wrong", _) => Reply::empty(401),
            (_, "outage", _) => Reply::empty(502),
            (_, "slow", _) => Reply::empty(200).after(Duration::from_secs(60)),
            ("/user", "newcomer", _) => Reply::json(json!({"login": "Alice", "id": 2})),
            ("/user", "bot", _) => Reply::json(json!({"login": "robot[bot]", "id": 3})),
            ("/user", ..) => Reply::json(json!({"login": "Alice", "id": 1})),
            (_, "owner", Some("1")) => Reply::json(
                (0..100)
                    .map(|at| member(format!("joined{at}"), "member"))
                    .collect(),
            ),
            (_, "owner", _) => Reply::json(json!([member("Acme".into(), "admin")])),
            (_, "limited", _) => Reply::empty(403).header("x-ratelimit-remaining", "0"),
            (_, "sso", _) => Reply::empty(403).header("x-github-sso", "required"),
            _ => Reply::empty(403),
        }
    })
}

fn github_accounts(db: Db) {
    let github = github();
    let registry = db.serve(&format!(
        "--no-worker --provider-timeout 3s --github-api-url {}",
        github.url
    ));
    let login = |token: &str| {
        registry.send(
            "POST /v0/auth/github-at",
            "",
            &json!({"github_token": token}),
        )
    };
    assert_eq!(
        login("owner").ok()["namespaces"],
        json!(["io.github.Alice/*", "io.github.Acme/*"])
    );
    registry
        .try_publish(
            &token_of(login("owner")),
            &entry("io.github.acme/tool", "1"),
        )
        .ok();
    assert_eq!(
        trust(&registry, "io.github.acme/tool")["publisher"],
        json!({"method": "github-at", "subject": "Alice"})
    );
    registry
        .try_publish(
            &token_of(login("narrow")),
            &entry("io.github.acme/tool", "2"),
        )
        .is(403, "read:org");
    for (token, why) in [
        ("wrong", "make a new one"),
        ("sso", "single sign-on"),
        ("bot", "cannot be a namespace"),
    ] {
        login(token).is(401, why);
    }
    for (token, why) in [
        ("outage", "502"),
        ("slow", "no answer came in time"),
        ("limited", "rate limit"),
    ] {
        login(token).is(503, why);
    }
    login("newcomer").is(
        401,
        "mcpdex namespace transfer io.github.alice --to-github-id 2",
    );
    db.run("namespace transfer io.github.alice --to-github-id 2")
        .ok();
    login("newcomer").ok();
    registry
        .try_publish(
            &token_of(login("owner")),
            &entry("io.github.Alice/tool", "1"),
        )
        .is(403, "changed hands");
}

#[test]
fn github_by_device_flow() {
    let (github, owner) = (github(), Owner::new());
    let flags = format!(
        "--no-worker --github-api-url {0} --github-url {0}",
        github.url
    );
    let (without, with_app) = (
        Registry::start(&flags),
        Registry::start(&format!("{flags} --github-client-id app1")),
    );
    owner
        .run(&format!("login github --registry {}", without.url))
        .fails("login github --token");
    run(owner
        .command(&format!("login github --registry {}", without.url))
        .env("MCP_GITHUB_TOKEN", "owner"))
    .ok();
    let login = owner.run(&format!("login github --registry {}", with_app.url));
    has(&login.err, "enter the code ABCD-1234");
    has(&login.ok(), "io.github.Acme/*");
    has(
        &github
            .requests()
            .iter()
            .find(|request| request.path == "/login/device/code")
            .unwrap()
            .body,
        "client_id=app1",
    );
}

struct SigningKey(&'static str, KeyPair);

impl SigningKey {
    fn new(id: &'static str) -> Arc<Self> {
        Arc::new(Self(id, KeyPair::generate(KeySize::Rsa2048).unwrap()))
    }

    fn public(&self) -> Value {
        let parts = PublicKeyComponents::<Vec<u8>>::from(self.1.public_key());
        json!({"kty": "RSA", "kid": self.0, "n": BASE64.encode(parts.n), "e": BASE64.encode(parts.e)})
    }

    fn sign(&self, algorithm: &str, claims: Value) -> String {
        let claims = with(
            json!({"sub": "someone", "exp": Timestamp::now().seconds() + 600}),
            claims,
        );
        let (signed, mut signature) = (
            [json!({"alg": algorithm, "kid": self.0}), claims]
                .map(|part| BASE64.encode(part.to_string()))
                .join("."),
            [0; 256],
        );
        self.1
            .sign(
                &RSA_PKCS1_SHA256,
                &aws_lc_rs::rand::SystemRandom::new(),
                signed.as_bytes(),
                &mut signature,
            )
            .unwrap();
        format!("{signed}.{}", BASE64.encode(signature))
    }
}

/// With no key, it is down.
fn issuer(key: Arc<Mutex<Option<Arc<SigningKey>>>>) -> Mock {
    Mock::new(move |request| {
        let (Some(key), origin) = (key.lock().clone(), request.origin()) else {
            return Reply::empty(503);
        };
        Reply::json(match request.path.as_str() {
            "/.well-known/jwks" => json!({"keys": [key.public()]}),
            "/actions" => {
                json!({"value": key.sign("RS256", json!({"iss": origin, "aud": request.parameter("audience"), "repository_owner": "acme"}))})
            }
            "/device" => json!({"device_code": "d", "user_code": "c", "interval": 1}),
            "/token" => {
                json!({"id_token": key.sign("RS256", json!({"iss": origin, "aud": "mcpdex", "hd": "corp", "groups": "device"}))})
            }
            _ => {
                json!({"issuer": origin, "jwks_uri": format!("{origin}/.well-known/jwks"), "device_authorization_endpoint": format!("{origin}/device"), "token_endpoint": format!("{origin}/token")})
            }
        })
    })
}

#[test]
fn github_actions() {
    let (current, key, next) = (
        Arc::new(Mutex::new(None)),
        SigningKey::new("one"),
        SigningKey::new("two"),
    );
    let issuer = issuer(current.clone());
    let registry = Registry::start(&format!("--no-worker --github-oidc-issuer {}", issuer.url));
    let login = |key: &SigningKey, algorithm: &str, claims: Value| {
        let claims = with(
            json!({"iss": issuer.url, "aud": registry.url, "repository_owner": "acme"}),
            claims,
        );
        registry.send(
            "POST /v0/auth/github-oidc",
            "",
            &json!({"oidc_token": key.sign(algorithm, claims)}),
        )
    };
    login(&key, "RS256", json!({})).is(503, "503");
    *current.lock() = Some(key.clone());
    assert_eq!(
        login(&key, "RS256", json!({})).ok()["namespaces"],
        json!(["io.github.acme/*"])
    );
    login(&key, "RS256", json!({"aud": "mcp-registry"})).is(401, "audience");
    login(&key, "RS256", json!({"iss": "https://other.example"})).is(401, "issuer is not");
    login(&key, "RS256", json!({"exp": 1})).is(401, "expired");
    login(&key, "RS256", json!({"repository_owner": null})).is(401, "repository_owner");
    login(&key, "HS256", json!({})).is(401, "HS256");
    login(&SigningKey::new("one"), "RS256", json!({})).is(401, "signature is not");
    login(&next, "RS256", json!({})).is(401, "publishes no key");
    *current.lock() = Some(next.clone());
    login(&next, "RS256", json!({})).ok();

    let (owner, line) = (
        Owner::new(),
        format!("login github-oidc --registry {}/", registry.url),
    );
    owner.run(&line).fails("id-token: write");
    let job = [
        (
            "ACTIONS_ID_TOKEN_REQUEST_URL",
            format!("{}/actions?v=2", issuer.url),
        ),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "t".into()),
    ];
    has(
        &run(owner.command(&line).envs(job)).ok(),
        "io.github.acme/*",
    );
}

#[test]
fn a_companys_own_issuer() {
    let key = SigningKey::new("one");
    let issuer = issuer(Arc::new(Mutex::new(Some(key.clone()))));
    let registry = Registry::start(&format!(
        "--no-worker --oidc-issuer {} --oidc-client-id mcpdex --oidc-require hd=corp --oidc-publish com.corp.{{groups}}/*",
        issuer.url
    ));
    let (owner, line) = (
        Owner::new(),
        format!("login oidc --registry {}", registry.url),
    );
    let login = |claims: Value| {
        let claims = with(
            json!({"iss": issuer.url, "aud": ["mcpdex"], "hd": "corp", "groups": ["data/ml", "*", "web"]}),
            claims,
        );
        owner.run(&format!("{line} --token {}", key.sign("RS256", claims)))
    };
    has(
        &login(json!({})).ok(),
        "You may publish com.corp.data.ml/*, com.corp.web/*\n",
    );
    login(json!({"aud": "other"})).fails("audience");
    login(json!({"hd": "else"})).fails("requires corp");
    login(json!({"groups": []})).fails("map to no names");
    has(&owner.run(&line).ok(), "com.corp.device/*");
}
