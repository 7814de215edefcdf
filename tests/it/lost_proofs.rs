//! A login stops working for a namespace that it can no longer prove.

use mcpdex_model::{
    Timestamp,
    proof::{Algorithm, PrivateKey},
};

use crate::{logins::token_of, support::*};

const ALICES: &str = "io.github.alice/app";
const ACMES: &str = "io.github.acme/app";
const TRANSFER: &str = "namespace transfer io.github.Alice --to-github-id 2";

on_both!(
    a_transfer_ends_the_former_owners_logins,
    a_write_checks_its_proof_again,
    a_lapse_ends_the_domains_logins
);

/// Every token is of an account named Alice. That of `newcomer` has another id, and `with-acme`
/// also shows that she owns an organisation.
fn github() -> Mock {
    Mock::new(|request| {
        let token = request
            .header("authorization")
            .trim_start_matches("Bearer ");
        let acme = json!({"login": "acme", "id": 900});

        Reply::json(match (request.path.as_str(), token) {
            ("/user", "newcomer") => json!({"login": "Alice", "id": 2}),
            ("/user", _) => json!({"login": "Alice", "id": 1}),
            (_, "with-acme") => json!([{"state": "active", "role": "admin", "organization": acme}]),
            _ => json!([]),
        })
    })
}

fn github_login(registry: &Registry, token: &str) -> String {
    let body = json!({"github_token": token});
    token_of(registry.send("POST /v0/auth/github-at", "", &body))
}

pub fn dns_login(registry: &Registry, domain: &str, key: &PrivateKey) -> String {
    let now = Timestamp::now().to_string();
    let signature = hex::encode(key.sign(now.as_bytes()));
    let body = json!({"domain": domain, "timestamp": now, "signed_timestamp": signature});
    token_of(registry.send("POST /v0/auth/dns", "", &body))
}

/// Tries each way for an owner to write to version 1, or to add version 2.
#[track_caller]
fn assert_cannot_write(registry: &Registry, token: &str, name: &str, status: u16) {
    let about = format!("{X}/servers/{}", name.replace('/', "%2F"));
    let report = json!({"outcome": "ok"});

    for answer in [
        registry.try_publish(token, &entry(name, "2")),
        registry.set_status(token, name, "1", "deleted"),
        registry.send(&format!("POST {about}/observations"), token, &report),
        registry.send(&format!("POST {about}/crawl"), token, &Value::Null),
    ] {
        answer.is(status, "");
    }
}

fn a_transfer_ends_the_former_owners_logins(db: Db) {
    let github = github();
    let registry = db.serve(&format!("--no-worker --github-api-url {}", github.url));
    let alone = github_login(&registry, "alone");
    let with_acme = github_login(&registry, "with-acme");
    let operators = registry.token("--namespace io.github.alice");
    registry.try_publish(&alone, &entry(ALICES, "1")).ok();

    db.run(TRANSFER).ok();

    assert_cannot_write(&registry, &alone, ALICES, 401);
    assert_cannot_write(&registry, &with_acme, ALICES, 403);
    registry.try_publish(&with_acme, &entry(ACMES, "1")).ok();

    let newcomer = github_login(&registry, "newcomer");
    registry.try_publish(&newcomer, &entry(ALICES, "2")).ok();
    registry.try_publish(&operators, &entry(ALICES, "3")).ok();
}

fn a_write_checks_its_proof_again(db: Db) {
    let github = github();
    let registry = db.serve(&format!("--no-worker --github-api-url {}", github.url));
    let token = github_login(&registry, "alone");
    registry.try_publish(&token, &entry(ALICES, "1")).ok();

    // A request that was let in just before a transfer meets this: its grant, and another owner.
    db.sql("UPDATE namespaces SET owner_id = '2'");

    registry
        .try_publish(&token, &entry(ALICES, "2"))
        .is(403, "changed hands");
    registry
        .set_status(&token, ALICES, "1", "deleted")
        .is(403, "changed hands");
}

fn a_lapse_ends_the_domains_logins(db: Db) {
    let dns = Dns::start();
    let key = PrivateKey::generate(Algorithm::Ed25519).unwrap();
    let record = key.public().to_string();
    dns.txt("example.com", &[&record]);
    dns.txt("example.org", &[&record]);

    let registry = db.serve(&format!("--no-worker --dns {}", dns.address));
    let lapsing = dns_login(&registry, "example.com", &key);
    let lasting = dns_login(&registry, "example.org", &key);
    let check_proofs = |lapse: &str| {
        let flags = format!("--proof-lapse {lapse} --dns {}", dns.address);
        db.run(&format!("worker --once --proof-interval 0s {flags}"))
            .ok();
    };

    // One check that finds no key is not yet a lapse.
    dns.clear_txt("example.com");
    check_proofs("7d");
    let name = "com.example/app";
    registry.try_publish(&lapsing, &entry(name, "1")).ok();

    check_proofs("0s");
    assert_cannot_write(&registry, &lapsing, name, 401);
    registry
        .try_publish(&lasting, &entry("org.example/app", "1"))
        .ok();

    // A new login proves the namespace again, and does not bring the old one back.
    dns.txt("example.com", &[&record]);
    let renewed = dns_login(&registry, "example.com", &key);
    assert_cannot_write(&registry, &lapsing, name, 401);
    registry.try_publish(&renewed, &entry(name, "2")).ok();
}
