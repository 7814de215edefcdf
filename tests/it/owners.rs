//! What an owner meets: `/verify`, the forms in a browser, `init` and `publish`.

use mcpdex_model::name::url_segment;

use crate::{publisher::key_record, support::*};

const KEYGEN: &str = "keygen --domain example.com --json";
const OLD_RECORD: &str = "v=MCPv1; k=ed25519; p=iojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w=";
const BROWSER: (&str, &str) = ("accept", "text/html");
const GREEN: &str = "<li class=\"good\">";
const RED: &str = "<li class=\"bad\">";

fn registry_with(dns: &Dns, flags: &str) -> Registry {
    Registry::start(&format!(
        "--no-worker --rate-limit off --dns {} {flags}",
        dns.address
    ))
}

fn log_in(owner: &Owner, registry: &Registry, arguments: &str) -> Ran {
    owner.run(&format!(
        "login dns {arguments} --registry {}",
        registry.url
    ))
}

/// An owner who has proved `example.com` by DNS.
fn proved_owner(dns: &Dns, registry: &Registry) -> Owner {
    let owner = Owner::new();
    dns.txt("example.com", &[&key_record(&owner, KEYGEN)]);
    log_in(&owner, registry, "--domain example.com").ok();
    owner
}

#[test]
fn a_key_covers_the_namespaces_below_its_domain() {
    let dns = Dns::start();
    let registry = registry_with(&dns, "");
    let owner = Owner::new();
    dns.txt("example.com", &[&key_record(&owner, KEYGEN)]);

    for typed in [
        "com.example.team/app",
        "com.example.team",
        "team.example.com",
    ] {
        let page = registry.get(&format!("/verify?domain={typed}&check=1"));
        page.is(200, GREEN)
            .is(200, "login dns --domain example.com ")
            .is(200, "init --name com.example.team/");
        has(&page.text, "<code>login dns</code> will work");
        lacks(&page.text, RED);
        lacks(&page.text, "--domain team.example.com");
    }

    let key_file = ".config/mcpdex-publisher/keys/example.com.key";
    let as_subdomain = format!("--domain team.example.com --private-key-file {key_file}");
    log_in(&owner, &registry, &as_subdomain).fails("log in with --domain example.com");

    // After a login, the steps are right without a check, and while the record is gone.
    log_in(&owner, &registry, "--domain example.com").ok();
    dns.clear_txt("example.com");
    for check in ["", "1"] {
        let page = registry.get(&format!(
            "/verify?domain=com.example.team/app&check={check}"
        ));
        page.is(200, "Use the key that you have");
        lacks(&page.text, "--domain team.example.com");
    }
}

#[test]
fn a_misplaced_key_is_found_beside_an_old_one() {
    let dns = Dns::start();
    let registry = registry_with(&dns, "");
    let owner = Owner::new();
    let record = key_record(&owner, KEYGEN);
    dns.txt("example.com", &[OLD_RECORD]);

    for label in ["www", "mcp", "_mcp-registry-auth", "example.com"] {
        let name = format!("{label}.example.com");
        let advice = format!("yours is at {name},");
        dns.txt(&name, &[&record]);

        log_in(&owner, &registry, "--domain example.com").fails(&advice);
        let check = "/verify?domain=example.com&check=1";
        let with_key = registry.get(&format!("{check}&key={}", url_segment(&record)));
        lacks(&with_key.is(200, &advice).text, GREEN);
        registry
            .get(check)
            .is(200, &format!("another key is at {name},"));

        dns.clear_txt(&name);
    }
}

#[test]
fn a_mistyped_key_stays_in_the_form_and_a_good_one_leads_to_a_get() {
    let dns = Dns::start();
    let registry = registry_with(&dns, "");
    dns.txt("example.com", &[OLD_RECORD]);
    let fields = |key: &str| format!("domain=example.com&key={}&check=1", url_segment(key));

    let mistyped = OLD_RECORD.replace("iojj", "ioj");
    let page = registry.raw("POST /verify", &[], fields(&mistyped));
    page.is(200, &format!("value=\"{mistyped}\""))
        .is(200, "cannot be used");
    lacks(&page.text, GREEN);
    lacks(
        &registry.get(&format!("/verify?{}", fields(&mistyped))).text,
        GREEN,
    );

    let posted = registry.raw("POST /verify", &[], fields(OLD_RECORD));
    let location = posted.is(303, "").header("location");
    assert_eq!(location, format!("/verify?{}", fields(OLD_RECORD)));
    registry.get(location).is(200, GREEN);
}

#[test]
fn only_the_logins_that_are_on_are_promised() {
    let dns = Dns::start();
    dns.txt("example.com", &[OLD_RECORD]);

    for (logins, expected) in [("http", "login http --domain"), ("oidc", "ways to log in")] {
        let registry = registry_with(&dns, &format!("--logins {logins}"));
        let page = registry.get("/verify?domain=example.com&check=1");
        lacks(&page.is(200, expected).text, "login dns");
        lacks(&page.text, GREEN);
    }
}

#[test]
fn a_signed_in_browser_stores_nothing_and_is_refused_with_pages() {
    let registry = Registry::start("--no-worker --private --writes-per-minute 3");
    let cookie = format!("mcpdex_token={}", registry.token("--read"));
    let signed_in = [BROWSER, ("cookie", &cookie)];
    for path in ["/", "/", "/collections", "/v0.1/servers"] {
        let answer = registry.raw(&format!("GET {path}"), &signed_in, "");
        has(answer.is(200, "").header("cache-control"), "no-store");
    }

    let signed_out = registry.raw("POST /verify", &[BROWSER], "domain=example.com");
    assert_eq!(
        signed_out.is(303, "").header("location"),
        "/sign-in?next=%2Fverify"
    );

    let sign_in = || registry.raw("POST /sign-in", &[BROWSER], "token=wrong");
    until("signing in is limited", || sign_in().status == 429);
    let limited = sign_in();
    has(
        limited.is(429, "Wait a little").header("content-type"),
        "text/html",
    );
    assert_ne!(limited.header("retry-after"), "");

    assert_eq!(registry.raw("POST /sign-in", &[], "").json["status"], 429);
    let left = registry.raw("POST /sign-out", &signed_in, "");
    assert_eq!(left.is(303, "").header("clear-site-data"), "\"cache\"");
}

#[test]
fn init_uses_the_login_and_no_placeholder() {
    const PLACEHOLDER: &str = "Add your description here";
    let dns = Dns::start();
    let registry = registry_with(&dns, "");
    let owner = proved_owner(&dns, &registry);
    let manifest = json!({
        "name": "tool",
        "version": "1.0.0",
        "description": PLACEHOLDER,
        "repository": "github:acme/weather",
    });
    owner.write("package.json", manifest.to_string());

    let written = owner.run("init --json").json();
    assert_eq!(written["server"]["name"], "com.example/weather");
    assert_eq!(written["server"]["description"], "");
    assert_eq!(written["valid"], false);
    assert_eq!(written["issues"][0]["path"], "description");

    let description = json!({"description": PLACEHOLDER});
    owner.describe(&with(entry("com.example/weather", "1.0.0"), description));
    has(&owner.run("publish").err, "placeholder-description");
    let issues = owner.run("publish --json").json()["issues"].to_string();
    has(&issues, "placeholder-description");
}

#[test]
fn publish_says_when_another_version_stays_the_latest() {
    let registry = Registry::start("--no-worker");
    let owner = Owner::logged_in(&registry, "com.example");
    let publish = |version| {
        owner.describe(&entry("com.example/app", version));
        owner.run("publish").ok()
    };

    lacks(&publish("2.0.0"), "latest");
    let older = publish("1.5.0");
    has(&older, "not the latest version, so clients still get 2.0.0");
    has(&older, "/servers/com.example/app?version=1.5.0");
    let notes = owner.run("publish --json").json()["notes"].to_string();
    has(&notes, "clients still get 2.0.0");
}

#[test]
fn what_is_not_the_owners_domain_leads_to_what_is() {
    let registry = Registry::start("--no-worker");
    let github = registry.get("/verify?domain=io.github.Acme/weather");
    lacks(
        &github.is(200, "how to log in and publish").text,
        "notice bad",
    );
    registry
        .get("/verify?domain=https://www.example.com/")
        .is(200, "href=\"/verify?domain=example.com\"");

    let owner = Owner::new();
    let advice = "use --domain example.com";
    log_in(&owner, &registry, "--domain com.example").fails(advice);
    has(&owner.run("keygen --domain com.example").err, advice);
    lacks(&owner.run("keygen --domain example.com").err, "namespace");
}
