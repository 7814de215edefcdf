//! Every way to prove a namespace, against providers on loopback, and how proofs stay true.

use std::{net::UdpSocket, sync::Arc, time::Duration};

use aws_lc_rs::{
    rand::SystemRandom,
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

/// The token that a successful login returned.
pub fn token_of(login: Answer) -> String {
    login.ok()["registry_token"].as_str().unwrap().to_owned()
}

fn trust(registry: &Registry, name: &str) -> Value {
    registry.latest(name)["_meta"]["dev.mcpdex/trust"].clone()
}

/// A key that proves a domain.
struct DomainKey {
    private: PrivateKey,
    /// The public key, as the domain publishes it.
    record: String,
}

impl DomainKey {
    fn new(algorithm: Algorithm) -> Self {
        let private = PrivateKey::generate(algorithm).unwrap();
        let record = private.public().to_string();
        Self { private, record }
    }

    fn sign(&self, message: &str) -> String {
        hex::encode(self.private.sign(message.as_bytes()))
    }

    /// Logs in as the official CLI does: it signs only the time, and names no audience.
    fn log_in(&self, registry: &Registry, method: &str, domain: &str) -> Answer {
        let now = Timestamp::now().to_string();
        let proof = json!({
            "domain": domain,
            "timestamp": now,
            "signed_timestamp": self.sign(&now),
        });
        registry.send(&format!("POST /v0/auth/{method}"), "", &proof)
    }
}

fn send_dns_proof(registry: &Registry, proof: &Value) -> Answer {
    registry.send("POST /v0/auth/dns", "", proof)
}

#[test]
fn dns_proofs() {
    let dns = Dns::start();
    let registry = Registry::start(&format!("--no-worker --dns {}", dns.address));
    let first = DomainKey::new(Algorithm::Ed25519);
    let second = DomainKey::new(Algorithm::EcdsaP384);
    let login = |domain: &str, key: &DomainKey| key.log_in(&registry, "dns", domain);

    // A record in the wrong place, and then one with a broken key.
    dns.txt("_mcp-registry.example.com", &[&first.record]);
    login("example.com", &first).is(401, "there is one at _mcp-registry.example.com, so move it");
    dns.txt("example.com", &["v=MCPv1; k=ed25519; p=AAAA"]);
    login("example.com", &first).is(401, "32 raw bytes");

    // A record may stand beside others, come in two strings, or have no spaces.
    dns.txt("example.com", &["v=spf1 -all"]);
    dns.txt("example.com", &[&first.record[..20], &first.record[20..]]);
    login("example.com", &second).is(401, "if that is an old key");
    dns.txt("example.com", &[&second.record.replace("; ", ";")]);
    assert_eq!(
        login("Example.com", &first).ok()["namespaces"],
        json!(["com.example/*", "com.example.*"])
    );
    let token = token_of(login("example.com", &second));
    registry
        .try_publish(&token, &entry("com.example.labs/tool", "1"))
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
    send_dns_proof(&registry, &json!({"domain": "example.com"})).is(422, "body.signed_timestamp");

    check_bound_proofs(&registry, &dns, &first);
}

/// A proof that names one registry as its audience is of no use at another.
fn check_bound_proofs(other: &Registry, dns: &Dns, key: &DomainKey) {
    let flags = format!("--no-worker --require-bound-proof --dns {}", dns.address);
    let strict = Registry::start(&flags);
    key.log_in(&strict, "dns", "example.com")
        .is(401, "name it as their audience");

    let now = Timestamp::now().to_string();
    let signature = key.sign(&format!("{now}\n{}\nexample.com", strict.url));
    let bound = json!({
        "domain": "example.com",
        "timestamp": now,
        "audience": strict.url,
        "signed_timestamp": signature,
    });
    send_dns_proof(&strict, &bound).ok();

    send_dns_proof(other, &bound).is(401, "addressed to");
    let readdressed = with(bound, json!({"audience": other.url}));
    send_dns_proof(other, &readdressed).is(401, "signature verification failed");
}

#[test]
fn a_login_method_can_be_turned_off() {
    let registry = Registry::start("--no-worker --logins token");

    send_dns_proof(&registry, &json!({})).is(404, "--logins");
}

/// What the domain's site answers when it is asked for its keys.
#[derive(Clone, Default)]
struct KeyFile {
    status: u16,
    body: String,
}

#[test]
fn http_proofs() {
    let key = DomainKey::new(Algorithm::Ed25519);
    let other_key = DomainKey::new(Algorithm::Ed25519);
    let file = Arc::new(Mutex::new(KeyFile::default()));
    let served_file = file.clone();
    let world = World::new(move |_| {
        let file = served_file.lock().clone();
        Reply::bytes("text/html", file.body)
            .status(file.status)
            .header("location", "/elsewhere")
    });
    let registry = Registry::start(&format!("--no-worker {}", world.flags));
    let login_with_file = |status: u16, body: String| {
        *file.lock() = KeyFile { status, body };
        key.log_in(&registry, "http", "example.com")
    };

    login_with_file(302, key.record.clone()).is(401, "redirects are not followed");
    login_with_file(503, key.record.clone()).is(401, "503");
    let too_long = format!("{}{}", key.record, " ".repeat(4096));
    login_with_file(200, too_long).is(401, "larger than 4096");

    let two_keys = format!("{}\r\n{}\r\n", other_key.record, key.record);
    let login = login_with_file(200, two_keys).ok();
    assert_eq!(login["namespaces"], json!(["com.example/*"]));

    // This address is outside the allowed network.
    world.dns.address_of("inside.example.org", "127.0.1.1");
    key.log_in(&registry, "http", "inside.example.org")
        .is(401, "neither a public address");
}

/// Checks every proof again. One that has been missing for as long as `lapse` lapses.
fn recheck_proofs(db: &Db, resolver: &str, lapse: &str) {
    let line = format!("worker --once --proof-interval 0s --proof-lapse {lapse} --dns {resolver}");
    db.run(&line).ok();
}

/// It asks a new registry, so that the answer does not come from a cache.
fn namespace_status(db: &Db) -> Value {
    let registry = db.serve("--no-worker");
    trust(&registry, "com.example/app")["namespace"]["status"].clone()
}

fn a_namespace_lapses_and_shows_a_new_key(db: Db) {
    const HOLDING: &str = "\
        slug = 'ok'\n\
        hold_on_change = true\n\
        [[servers]]\n\
        name = 'com.example/app'";
    let dns = Dns::start();
    let registry = db.serve(&format!("--no-worker --dns {}", dns.address));
    let publish_with = |key: &DomainKey, document: &Value| {
        let token = token_of(key.log_in(&registry, "dns", "example.com"));
        registry.try_publish(&token, document).ok();
    };

    // One endpoint is in the domain, one has a record that names the server, and one has neither.
    let old_key = DomainKey::new(Algorithm::Ed25519);
    dns.txt("example.com", &[&old_key.record]);
    dns.txt("_mcpdex.hosted.example.org", &["name=com.example/app"]);
    let remotes = ["api.example.com", "hosted.example.org", "notexample.com"]
        .map(|host| json!({"type": "sse", "url": format!("https://{host}/sse")}));
    let app = entry("com.example/app", "1.0.0");
    publish_with(&old_key, &with(app, json!({"remotes": remotes})));
    recheck_proofs(&db, &dns.address, "0s");
    until("the host's record counts", || {
        let endpoints = &trust(&registry, "com.example/app")["endpoints"];
        each(endpoints, "/ownership") == ["domain", "record", "unproved"]
    });
    db.run_with_file("collection apply FILE", HOLDING).ok();

    // The proof does not lapse while DNS gives no answer, nor as soon as the record is gone.
    dns.clear_txt("example.com");
    let silent_dns = UdpSocket::bind("127.0.0.1:0").unwrap();
    recheck_proofs(&db, &silent_dns.local_addr().unwrap().to_string(), "0s");
    recheck_proofs(&db, &dns.address, "7d");
    assert_eq!(namespace_status(&db), "verified");

    // When it lapses, the server is held.
    recheck_proofs(&db, &dns.address, "0s");
    assert_eq!(namespace_status(&db), "lapsed");
    let members = db.run("collection list ok").ok();
    has(&members, "the proof of its namespace lapsed");
    db.run("collection approve ok com.example/app").ok();

    // A new key proves the domain again, and marks only what is published with it.
    let new_key = DomainKey::new(Algorithm::Ed25519);
    dns.txt("example.com", &[&new_key.record]);
    publish_with(&new_key, &entry("com.example/next", "1.0.0"));
    assert_eq!(namespace_status(&db), "verified");
    assert!(trust(&registry, "com.example/next")["publisher"]["newKeySince"].is_string());
    assert!(trust(&registry, "com.example/app")["publisher"]["newKeySince"].is_null());

    // It also holds the server again.
    let kinds = each(&registry.changes(), "/kind").join(" ");
    has(&kinds, "namespace_proved namespace_new_key held");
    has(&db.run("collection list ok").ok(), &new_key.record);
}

/// GitHub's device flow and its API.
fn github() -> Mock {
    Mock::new(|request| match request.path.as_str() {
        "/login/device/code" => Reply::json(json!({
            "device_code": "d",
            "user_code": "ABCD-1234",
            "verification_uri": "https://example.com/device",
            "interval": 1,
        })),
        "/login/oauth/access_token" => Reply::json(json!({"access_token": "owner"})),
        _ => github_api(request),
    })
}

/// The token says how the API behaves.
fn github_api(request: &Request) -> Reply {
    let token = request
        .header("authorization")
        .trim_start_matches("Bearer ");
    match token {
        "wrong" => return Reply::empty(401),
        "outage" => return Reply::empty(502),
        "slow" => return Reply::empty(200).after(Duration::from_secs(60)),
        _ => {}
    }

    if request.path == "/user" {
        return Reply::json(github_user(token));
    }
    match token {
        "owner" => Reply::json(github_memberships(request)),
        "limited" => Reply::empty(403).header("x-ratelimit-remaining", "0"),
        "sso" => Reply::empty(403).header("x-github-sso", "required"),
        _ => Reply::empty(403),
    }
}

fn github_user(token: &str) -> Value {
    match token {
        // Another account, which has taken the same login.
        "newcomer" => json!({"login": "Alice", "id": 2}),
        "bot" => json!({"login": "robot[bot]", "id": 3}),
        _ => json!({"login": "Alice", "id": 1}),
    }
}

/// The one organisation that the user administers is on the second page.
fn github_memberships(request: &Request) -> Value {
    let is_first_page = request.parameter("page").as_deref() == Some("1");
    if is_first_page {
        (0..100)
            .map(|number| membership(&format!("joined{number}"), "member"))
            .collect()
    } else {
        json!([membership("Acme", "admin")])
    }
}

fn membership(organisation: &str, role: &str) -> Value {
    json!({
        "state": "active",
        "role": role,
        "organization": {"login": organisation, "id": 900},
    })
}

fn github_accounts(db: Db) {
    let github = github();
    let registry = db.serve(&format!(
        "--no-worker --provider-timeout 3s --github-api-url {}",
        github.url
    ));
    let login = |github_token: &str| {
        let body = json!({"github_token": github_token});
        registry.send("POST /v0/auth/github-at", "", &body)
    };
    let publish_as = |github_token: &str, name: &str, version: &str| {
        let token = token_of(login(github_token));
        registry.try_publish(&token, &entry(name, version))
    };

    assert_eq!(
        login("owner").ok()["namespaces"],
        json!(["io.github.Alice/*", "io.github.Acme/*"])
    );
    publish_as("owner", "io.github.acme/tool", "1").ok();
    assert_eq!(
        trust(&registry, "io.github.acme/tool")["publisher"],
        json!({"method": "github-at", "subject": "Alice"})
    );

    // This token may not read the user's organisations.
    publish_as("narrow", "io.github.acme/tool", "2").is(403, "read:org");

    login("wrong").is(401, "make a new one");
    login("sso").is(401, "single sign-on");
    login("bot").is(401, "cannot be a namespace");

    // An outage at GitHub is not a refusal.
    login("outage").is(503, "502");
    login("slow").is(503, "no answer came in time");
    login("limited").is(503, "rate limit");

    // A namespace belongs to the account, not to its login, until the operator transfers it.
    login("newcomer").is(
        401,
        "mcpdex namespace transfer io.github.alice --to-github-id 2",
    );
    db.run("namespace transfer io.github.alice --to-github-id 2")
        .ok();
    login("newcomer").ok();
    publish_as("owner", "io.github.Alice/tool", "1").is(403, "changed hands");
}

#[test]
fn github_by_device_flow() {
    let github = github();
    let owner = Owner::new();
    let flags = format!(
        "--no-worker --github-api-url {0} --github-url {0}",
        github.url
    );

    // Where the registry has no GitHub app, the publisher has to bring a token.
    let without_app = Registry::start(&flags);
    let line = format!("login github --registry {}", without_app.url);
    owner.run(&line).fails("login github --token");
    run(owner.command(&line).env("MCP_GITHUB_TOKEN", "owner")).ok();

    let with_app = Registry::start(&format!("{flags} --github-client-id app1"));
    let login = owner.run(&format!("login github --registry {}", with_app.url));
    has(&login.err, "enter the code ABCD-1234");
    has(&login.ok(), "io.github.Acme/*");

    let requests = github.requests();
    let code_request = requests
        .iter()
        .find(|request| request.path == "/login/device/code");
    has(&code_request.unwrap().body, "client_id=app1");
}

/// The key with which an OpenID issuer signs its tokens.
struct SigningKey {
    id: &'static str,
    pair: KeyPair,
}

impl SigningKey {
    fn new(id: &'static str) -> Arc<Self> {
        let pair = KeyPair::generate(KeySize::Rsa2048).unwrap();
        Arc::new(Self { id, pair })
    }

    fn public_jwk(&self) -> Value {
        let parts = PublicKeyComponents::<Vec<u8>>::from(self.pair.public_key());
        json!({
            "kty": "RSA",
            "kid": self.id,
            "n": BASE64.encode(parts.n),
            "e": BASE64.encode(parts.e),
        })
    }

    /// A JWT whose header names this algorithm. The signature is always RS256.
    fn sign(&self, algorithm: &str, claims: Value) -> String {
        let header = json!({"alg": algorithm, "kid": self.id});
        let defaults = json!({"sub": "someone", "exp": Timestamp::now().seconds() + 600});
        let parts = [header, with(defaults, claims)];
        let message = parts.map(|part| BASE64.encode(part.to_string())).join(".");

        let random = SystemRandom::new();
        let bytes = message.as_bytes();
        let mut signature = [0; 256];
        self.pair
            .sign(&RSA_PKCS1_SHA256, &random, bytes, &mut signature)
            .unwrap();
        format!("{message}.{}", BASE64.encode(signature))
    }
}

/// An OpenID issuer. It is down until it is given a key.
struct Issuer {
    mock: Mock,
    key: Arc<Mutex<Option<Arc<SigningKey>>>>,
}

impl Issuer {
    fn start() -> Self {
        let key = Arc::new(Mutex::new(None::<Arc<SigningKey>>));
        let current_key = key.clone();
        let mock = Mock::new(move |request| match current_key.lock().as_deref() {
            Some(key) => Reply::json(issuer_answer(request, key)),
            None => Reply::empty(503),
        });
        Self { mock, key }
    }

    fn use_key(&self, key: &Arc<SigningKey>) {
        *self.key.lock() = Some(key.clone());
    }
}

fn issuer_answer(request: &Request, key: &SigningKey) -> Value {
    let origin = request.origin();
    match request.path.as_str() {
        "/.well-known/jwks" => json!({"keys": [key.public_jwk()]}),
        // Where a job of GitHub Actions asks for its token.
        "/actions" => {
            let audience = request.parameter("audience");
            let claims = json!({"iss": origin, "aud": audience, "repository_owner": "acme"});
            json!({"value": key.sign("RS256", claims)})
        }
        "/device" => json!({"device_code": "d", "user_code": "c", "interval": 1}),
        "/token" => {
            let claims = json!({"iss": origin, "aud": "mcpdex", "hd": "corp", "groups": "device"});
            json!({"id_token": key.sign("RS256", claims)})
        }
        _ => json!({
            "issuer": origin,
            "jwks_uri": format!("{origin}/.well-known/jwks"),
            "device_authorization_endpoint": format!("{origin}/device"),
            "token_endpoint": format!("{origin}/token"),
        }),
    }
}

#[test]
fn github_actions() {
    let key = SigningKey::new("one");
    let issuer = Issuer::start();
    let issuer_url = &issuer.mock.url;
    let registry = Registry::start(&format!("--no-worker --github-oidc-issuer {issuer_url}"));
    let good_claims = json!({"iss": issuer_url, "aud": registry.url, "repository_owner": "acme"});
    let login = |key: &SigningKey, algorithm: &str, changes: Value| {
        let token = key.sign(algorithm, with(good_claims.clone(), changes));
        let body = json!({"oidc_token": token});
        registry.send("POST /v0/auth/github-oidc", "", &body)
    };

    // The issuer is down at first.
    login(&key, "RS256", json!({})).is(503, "503");
    issuer.use_key(&key);
    assert_eq!(
        login(&key, "RS256", json!({})).ok()["namespaces"],
        json!(["io.github.acme/*"])
    );

    login(&key, "RS256", json!({"aud": "mcp-registry"})).is(401, "audience");
    login(&key, "RS256", json!({"iss": "https://other.example"})).is(401, "issuer is not");
    login(&key, "RS256", json!({"exp": 1})).is(401, "expired");
    login(&key, "RS256", json!({"repository_owner": null})).is(401, "repository_owner");
    login(&key, "HS256", json!({})).is(401, "HS256");
    let forged_key = SigningKey::new("one");
    login(&forged_key, "RS256", json!({})).is(401, "signature is not");

    // A new key works as soon as the issuer publishes it.
    let next_key = SigningKey::new("two");
    login(&next_key, "RS256", json!({})).is(401, "publishes no key");
    issuer.use_key(&next_key);
    login(&next_key, "RS256", json!({})).ok();

    // The publisher's command works only inside a job.
    let owner = Owner::new();
    let line = format!("login github-oidc --registry {}/", registry.url);
    owner.run(&line).fails("id-token: write");

    let token_url = format!("{issuer_url}/actions?v=2");
    let mut in_a_job = owner.command(&line);
    in_a_job.env("ACTIONS_ID_TOKEN_REQUEST_URL", token_url);
    in_a_job.env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "t");
    has(&run(&mut in_a_job).ok(), "io.github.acme/*");
}

#[test]
fn a_companys_own_issuer() {
    let key = SigningKey::new("one");
    let issuer = Issuer::start();
    issuer.use_key(&key);
    let registry = Registry::start(&format!(
        "--no-worker --oidc-issuer {} --oidc-client-id mcpdex \
         --oidc-require hd=corp --oidc-publish com.corp.{{groups}}/*",
        issuer.mock.url
    ));
    let owner = Owner::new();
    let line = format!("login oidc --registry {}", registry.url);
    let good_claims = json!({
        "iss": issuer.mock.url,
        "aud": ["mcpdex"],
        "hd": "corp",
        "groups": ["data/ml", "*", "web"],
    });
    let login = |changes: Value| {
        let token = key.sign("RS256", with(good_claims.clone(), changes));
        owner.run(&format!("{line} --token {token}"))
    };

    // The group `*` grants nothing.
    has(
        &login(json!({})).ok(),
        "You may publish com.corp.data.ml/*, com.corp.web/*\n",
    );

    login(json!({"aud": "other"})).fails("audience");
    login(json!({"hd": "else"})).fails("requires corp");
    login(json!({"groups": []})).fails("map to no names");

    login(json!({"groups": null})).fails("sent no groups claim");

    // With no token, it uses the device flow.
    has(&owner.run(&line).ok(), "com.corp.device/*");
}

#[test]
fn where_people_sign_in_a_login_needs_no_names_and_has_a_name_and_groups() {
    let key = SigningKey::new("one");
    let issuer = Issuer::start();
    issuer.use_key(&key);
    let registry = Registry::start(&format!(
        "--no-worker --private --oidc-issuer {} --oidc-client-id mcpdex --oidc-public-client",
        issuer.mock.url
    ));

    let claims = json!({"iss": issuer.mock.url, "aud": "mcpdex", "name": "A", "groups": ["g"]});
    let body = json!({"oidc_token": key.sign("RS256", claims)});
    let token = token_of(registry.send("POST /v0/auth/oidc", "", &body));
    registry.send("GET /v0/servers", &token, &Value::Null).ok();

    let stored = registry.db.run("token list --json").json()["tokens"][0].take();
    assert_eq!(stored["name"], "A");
    assert_eq!(stored["groups"], json!(["g"]));
}
