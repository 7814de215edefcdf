//! A login that fails because an outside service is down is a 503, and never a 401.

use std::{net::UdpSocket, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use mcpdex_model::Timestamp;
use parking_lot::Mutex;

use crate::support::*;

const SERVFAIL: u8 = 2;
const NXDOMAIN: u8 = 3;

type MakeReply = fn() -> Reply;

/// The ways in which any HTTP service can be out of order.
const FAILURES: [MakeReply; 6] = [
    || Reply::empty(500),
    || Reply::empty(503),
    || Reply::empty(429),
    || Reply::bytes("text/html", "<h1>Back soon</h1>"),
    || Reply::json(json!({"message": "Back soon"})),
    || Reply::empty(200).after(Duration::from_secs(60)),
];

/// Returns the seconds that the answer asks the client to wait.
#[track_caller]
fn assert_outage(answer: &Answer, service: &str) -> u64 {
    answer.is(503, service).is(503, "try again");
    assert_eq!(answer.header("www-authenticate"), "");
    answer.header("retry-after").parse().unwrap()
}

/// A GitHub and an OIDC issuer in one, with a registry that trusts it. One path can be broken.
struct Provider {
    mock: Mock,
    registry: Registry,
    broken: Arc<Mutex<Option<BrokenPath>>>,
}

#[derive(Clone, Copy)]
struct BrokenPath {
    path: &'static str,
    reply: MakeReply,
}

impl Provider {
    fn start() -> Self {
        let broken = Arc::new(Mutex::new(None::<BrokenPath>));
        let shared = broken.clone();
        let mock = Mock::new(move |request| match *shared.lock() {
            Some(broken) if broken.path == request.path => (broken.reply)(),
            _ => healthy_reply(request),
        });
        let registry = Registry::start(&format!(
            "--no-worker --provider-timeout 3s --github-api-url {0} --github-oidc-issuer {0} \
             --oidc-issuer {0} --oidc-client-id mcpdex --oidc-publish com.corp/*",
            mock.url
        ));
        Self {
            mock,
            registry,
            broken,
        }
    }

    fn break_path(&self, path: &'static str, reply: MakeReply) {
        *self.broken.lock() = Some(BrokenPath { path, reply });
    }

    fn mend(&self) {
        *self.broken.lock() = None;
    }

    fn github_login(&self, token: &str) -> Answer {
        let body = json!({"github_token": token});
        self.registry.send("POST /v0/auth/github-at", "", &body)
    }

    /// The token is well formed, so the registry has to fetch the issuer's keys to judge it.
    fn oidc_login(&self, method: &str) -> Answer {
        let header = BASE64.encode(json!({"alg": "RS256", "kid": "one"}).to_string());
        let body = json!({"oidc_token": format!("{header}.e30.AAAA")});
        self.registry
            .send(&format!("POST /v0/auth/{method}"), "", &body)
    }
}

fn healthy_reply(request: &Request) -> Reply {
    Reply::json(match request.path.as_str() {
        "/user" => json!({"login": "alice", "id": 1}),
        "/user/memberships/orgs" => json!([]),
        "/.well-known/jwks" => json!({"keys": []}),
        _ => json!({"jwks_uri": format!("{}/.well-known/jwks", request.origin())}),
    })
}

#[test]
fn github_is_down() {
    let github = Provider::start();
    for path in ["/user", "/user/memberships/orgs"] {
        for failure in FAILURES {
            github.break_path(path, failure);
            assert_outage(&github.github_login("good"), "GitHub");
        }
    }

    github.mend();
    github.github_login("good").ok();

    github.mock.stop();
    assert_outage(&github.github_login("good"), "GitHub");
}

#[test]
fn githubs_rate_limit_sets_the_wait() {
    let github = Provider::start();

    github.break_path("/user", || Reply::empty(403).header("retry-after", "600"));
    assert_eq!(
        assert_outage(&github.github_login("good"), "rate limit"),
        601
    );

    github.break_path("/user/memberships/orgs", || {
        Reply::empty(403)
            .header("x-ratelimit-remaining", "0")
            .header("x-ratelimit-reset", "99999999999")
    });
    assert_eq!(
        assert_outage(&github.github_login("good"), "rate limit"),
        3601
    );
}

#[test]
fn a_bad_github_token_is_no_outage() {
    let github = Provider::start();
    github
        .github_login("line\nbreak")
        .is(401, "HTTP does not allow");

    github.break_path("/user", || Reply::empty(401));
    github.github_login("wrong").is(401, "make a new one");
}

#[test]
fn an_issuer_is_down() {
    let issuer = Provider::start();
    for (method, path) in [
        ("github-oidc", "/.well-known/jwks"),
        ("oidc", "/.well-known/jwks"),
        ("oidc", "/.well-known/openid-configuration"),
    ] {
        for failure in FAILURES {
            issuer.break_path(path, failure);
            let url = format!("{}{path}", issuer.mock.url);
            assert_outage(&issuer.oidc_login(method), &url);
        }
    }

    issuer.mend();
    issuer.oidc_login("oidc").is(401, "publishes no key");

    issuer.mock.stop();
    assert_outage(&issuer.oidc_login("oidc"), &issuer.mock.url);
}

/// The signature is never looked at, because no key is found.
fn domain_login(registry: &Registry, method: &str) -> Answer {
    let now = Timestamp::now().to_string();
    let proof = json!({"domain": "example.com", "timestamp": now, "signed_timestamp": "00"});
    registry.send(&format!("POST /v0/auth/{method}"), "", &proof)
}

/// A registry whose resolver answers SERVFAIL for every domain, and `root_code` for the DNS root.
fn registry_with_failing_dns(root_code: u8) -> Registry {
    const HEADER_BYTES: usize = 12;
    const IS_RESPONSE: u8 = 0x80;

    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    socket
        .set_read_timeout(Some(Duration::from_secs(120)))
        .unwrap();
    std::thread::spawn(move || {
        let mut packet = [0; 512];
        // The reply is the query itself, with other flags.
        while let Ok((length, client)) = socket.recv_from(&mut packet) {
            let asks_for_root = packet[HEADER_BYTES] == 0;
            packet[2] |= IS_RESPONSE;
            packet[3] = if asks_for_root { root_code } else { SERVFAIL };
            socket.send_to(&packet[..length], client).unwrap();
        }
    });
    Registry::start(&format!("--no-worker --dns {address}"))
}

#[test]
fn our_resolver_is_cut_off() {
    let registry = registry_with_failing_dns(SERVFAIL);
    for method in ["dns", "http"] {
        assert_outage(&domain_login(&registry, method), "DNS resolver");
    }
}

#[test]
fn our_resolver_is_silent() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let registry = Registry::start(&format!(
        "--no-worker --provider-timeout 1s --dns {address}"
    ));
    for method in ["dns", "http"] {
        assert_outage(&domain_login(&registry, method), "DNS resolver");
    }
}

#[test]
fn our_proxy_is_down() {
    let dns = Dns::start();
    dns.address_of("example.com", "127.0.0.1");
    let proxy = Mock::new(|_| Reply::empty(502));
    proxy.stop();

    let flags = format!("--no-worker --dns {} --proxy {}", dns.address, proxy.url);
    assert_outage(&domain_login(&Registry::start(&flags), "http"), "proxy");
}

#[test]
fn a_domains_own_name_servers_are_the_publishers_problem() {
    let registry = registry_with_failing_dns(NXDOMAIN);
    for method in ["dns", "http"] {
        domain_login(&registry, method).is(401, "got no usable answer");
    }
}

#[test]
fn a_domains_own_web_server_is_the_publishers_problem() {
    let world = World::new(|_| Reply::empty(503));
    let registry = Registry::start(&format!("--no-worker {}", world.flags));
    domain_login(&registry, "http").is(401, "it answered 503");

    world.site.stop();
    domain_login(&registry, "http").is(401, "could not read https://example.com");
}
