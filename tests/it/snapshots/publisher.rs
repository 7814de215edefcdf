//! The commands of `mcpdex-publisher`.

use super::{
    sample::{DOMAIN_KEY, NOTES_URL, Sample, first_notes_tools, notes, weather},
    transcript::Transcript,
};
use crate::support::{Mcp, Owner, entry, json, remote, with};

#[test]
fn help() {
    let owner = Owner::new();
    let mut log = Transcript::default();

    log.publisher_each(&owner, &["-version", "-h", "--help", "absent"]);
    for command in [
        "init",
        "validate",
        "keygen",
        "login",
        "login dns",
        "login http",
        "login github",
        "login github-oidc",
        "login oidc",
        "login token",
        "login none",
        "logout",
        "publish",
        "status",
        "probe",
        "whoami",
        "show",
        "crawl",
        "webhook",
        "webhook add",
        "completions",
    ] {
        log.publisher_each(&owner, &[&format!("{command} --help")]);
    }
    log.check("publisher_help");
}

#[test]
fn commands() {
    let sample = Sample::serve("");
    let mut log = sample.transcript();
    let owner = Owner::new();

    init(&mut log, &sample);
    validate(&mut log, &owner);
    keygen(&mut log);
    log_in(&mut log, &owner, &sample);
    publish(&mut log, &owner);
    status(&mut log, &owner);
    log.publisher_each(&owner, &["logout", "logout --json", "publish"]);
    log.check("publisher");
}

fn init(log: &mut Transcript, sample: &Sample) {
    log.heading("Starting a server.json");
    let mut run_init = |owner: Owner, line: &str| {
        log.publisher_each(&owner, &[line, line]);
        let file = owner.home.path().join("server.json");
        log.note(&std::fs::read_to_string(file).unwrap_or_default());
    };

    let project = Owner::new();
    let manifest = json!({"name": "@example/weather", "version": "1.2.0", "description": "Forecasts", "mcpName": "com.example/weather"});
    project.write("package.json", manifest.to_string());
    run_init(project, "init");
    run_init(Owner::new(), "init --name com.example/empty --json");
    run_init(Owner::new(), "init --name no-slash");
    let network = &sample.outside.world.flags;
    run_init(Owner::new(), &format!("init --from {NOTES_URL} {network}"));
}

fn validate(log: &mut Transcript, owner: &Owner) {
    log.heading("Validating");
    let faults = json!({"version": "^1", "titel": "Typo", "remotes": [{"type": "sse", "url": "http://localhost/sse"}]});
    owner.write(
        "faulty.json",
        format!("{:#}", with(entry("no-slash", "1"), faults)),
    );
    owner.write("broken.json", "{\n  \"name\": ,\n}");
    owner.write("valid.json", format!("{:#}", weather("5.0.0")));
    log.publisher_each(
        owner,
        &[
            "validate",
            "validate broken.json",
            "validate faulty.json",
            "validate faulty.json --allow-local --json",
            "validate valid.json",
            "validate valid.json -json",
        ],
    );
}

fn keygen(log: &mut Transcript) {
    log.heading("Keys");
    let owner = Owner::new();
    log.publisher_each(
        &owner,
        &[
            "keygen --domain example.com",
            "keygen --domain example.com",
            "keygen --domain example.com --algorithm ecdsap384 --out key.pem --json",
            "keygen --domain 'not a domain'",
            "keygen --domain example.com --algorithm rsa",
        ],
    );
}

fn log_in(log: &mut Transcript, owner: &Owner, sample: &Sample) {
    log.heading("Logging in");
    owner.write("right.key", hex::encode(DOMAIN_KEY));
    owner.write("wrong.key", hex::encode([8; 32]));
    for line in [
        "publish valid.json",
        "login dns",
        "login dns --domain example.com",
        "login dns --domain example.com --private-key junk",
        "login dns --domain example.com --private-key-file wrong.key",
        "login http --domain example.com --private-key-file right.key",
        "login github",
        "login github-oidc",
        "login oidc",
        "login none",
        "login token",
        "login token wrong",
        &format!("login token {}", sample.tokens.stranger),
        "publish valid.json",
        "login dns --domain example.com --private-key-file right.key --json",
        "login dns -domain=example.com -private-key-file right.key",
    ] {
        log.publisher_each(
            owner,
            &[&format!("{line} --registry {}", sample.registry.url)],
        );
    }
    log.publisher_each(owner, &["logout --registry junk"]);
}

fn publish(log: &mut Transcript, owner: &Owner) {
    log.heading("Publishing and probing");
    let server = Mcp::new(&first_notes_tools());
    owner.describe(&remote("com.example/notes", "1.2.0", &server.url));
    owner.write("next.json", notes("1.3.0").to_string());
    log.publisher_each(
        owner,
        &[
            "publish faulty.json",
            "publish valid.json --dry-run",
            "publish valid.json",
            "publish valid.json",
            "publish next.json --json",
            "probe",
            "probe --send",
            "publish --probe",
            "probe --send --json",
            "probe --file valid.json",
        ],
    );
}

fn status(log: &mut Transcript, owner: &Owner) {
    log.heading("Changing the status");
    log.publisher_each(
        owner,
        &[
            "status --status deprecated --message Old com.example/notes 1.2.0",
            "status --status active --json com.example/notes 1.2.0",
            "status --status active com.example/notes 1.2.0",
            "status --status gone com.example/notes 1.2.0",
            "status --status deleted com.example/notes",
            "status --status deleted com.example/notes 9",
            "status --status deleted no-slash 1",
            "status --status deleted org.sample/maps 4.0.0",
            "status --status deleted com.example/notes --all-versions",
            "status --status deleted com.example/notes --all-versions --yes",
        ],
    );
}
