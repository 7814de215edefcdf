//! `mcpdex-publisher`, and the official CLI, against a registry.

use std::{
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::{packages::package, support::*};

const NAME: &str = "com.example/tool";

#[test]
fn publishing_again_dry_runs_and_status() {
    let registry = Registry::start("--no-worker");
    let owner = Owner::logged_in(&registry, "com.example");
    owner.describe(&remote(NAME, "1.0.0+a", "https://mcp.example.com/mcp"));
    let dry_run = owner.run("publish -dry-run");
    has(
        &dry_run.err,
        &format!("Registry: {} (the last login)", registry.url),
    );
    has(&dry_run.ok(), "nothing was published");
    lacks(&registry.get("/metrics").text, "/publish\"");
    assert_eq!(owner.run("publish --json").json()["published"], true);

    let clean = std::fs::read_to_string(owner.home.path().join("server.json")).unwrap();
    let mut reordered: Value = serde_json::from_str(&clean).unwrap();
    reordered.sort_all_objects();
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        reordered.to_string(),
    ] {
        owner.write("saved.json", saved);
        has(&owner.run("publish saved.json").ok(), "Already published");
    }
    owner.describe(&remote(NAME, "1.0.0+a", "https://other.example.com/mcp"));
    owner
        .run("publish")
        .fails("cannot publish duplicate version")
        .fails("with other content");

    owner
        .run(&format!(
            "status --status deprecated --message 'Use 2' {NAME} 1.0.0+a"
        ))
        .ok();
    assert_eq!(
        registry.latest(NAME)["_meta"][OFFICIAL]["statusMessage"],
        "Use 2"
    );
    owner
        .run(&format!("status --status deleted --all-versions {NAME}"))
        .fails("add --yes");
    has(
        &owner
            .run(&format!("status -status=deleted --all-versions -y {NAME}"))
            .ok(),
        "1 version",
    );
    owner.run("publish saved.json").fails("was deleted");
    assert_eq!(owner.run("status --status gone a/b 1").code, 2);
    owner
        .run(&format!("status --status deleted {NAME} .."))
        .fails("name an exact version");
    owner
        .run("login dns google-kms --resource key")
        .fails("--sign-command");
    owner
        .run(&format!(
            "login token wrong --registry {}/elsewhere",
            registry.url
        ))
        .fails("404");
    owner.run("logout").ok();
    owner
        .run(&format!("publish --registry {}", registry.url))
        .fails("not logged in");
    owner
        .run(&format!("login token wrong --registry {}", registry.url))
        .fails("does not know this token");
}

#[test]
fn a_token_goes_only_to_its_registry_and_requests_time_out() {
    let registry = Registry::start("--no-worker");
    let (owner, other) = (
        Owner::logged_in(&registry, "com.example"),
        Mock::new(|_| Reply::empty(200).after(std::time::Duration::from_secs(60))),
    );
    owner.describe(&entry(NAME, "1.0.0"));
    run(owner.command("publish").env("MCPDEX_REGISTRY", &other.url)).fails("not logged in");
    owner
        .run(&format!("login none --timeout 1s --registry {}", other.url))
        .fails("no answer came in time");
    assert!(
        other
            .requests()
            .iter()
            .all(|request| request.header("authorization").is_empty())
    );
    owner.run("publish").ok();
    let mode = |path: &str| {
        std::fs::metadata(owner.home.path().join(path))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    owner.run("keygen --domain example.com").ok();
    assert_eq!(
        ["", "/logins.json", "/keys/example.com.key"]
            .map(|file| mode(&format!(".config/mcpdex-publisher{file}"))),
        [0o700, 0o600, 0o600]
    );
}

#[test]
fn an_expired_login_is_renewed_and_a_late_package_is_awaited() {
    let (dns, asked) = (Dns::start(), AtomicUsize::new(0));
    let npm = Mock::new(move |request| {
        match request.method == "GET" && asked.fetch_add(1, Relaxed) >= 2 {
            true => Reply::json(json!({"mcpName": NAME})),
            false => Reply::empty(404),
        }
    });
    let (registry, owner) = (
        Registry::start(&format!(
            "--no-worker --dns {} --npm-url {}",
            dns.address, npm.url
        )),
        Owner::new(),
    );
    let record = owner.run("keygen --domain example.com --json").json()["record"].clone();
    owner
        .run("keygen --domain example.com --algorithm ecdsap384")
        .fails("holds an ed25519 key; --force");
    assert_eq!(
        owner.run("keygen --domain example.com --json").json()["record"],
        record
    );
    dns.txt("example.com", &[record.as_str().unwrap()]);
    owner
        .run(&format!("login dns --registry {}", registry.url))
        .ok();
    registry.db.sql("UPDATE tokens SET expires_at = 1");
    owner.describe(&with(
        entry(NAME, "1.0.0"),
        json!({"packages": [package("npm", "tool", json!({}))]}),
    ));
    owner
        .run("publish --wait 0s")
        .fails("renewing it")
        .fails("status: 404");
    let publish = owner.run("publish");
    has(&publish.err, "not visible yet");
    publish.ok();
}

#[test]
fn keys_that_openssl_made_or_holds() {
    need!(program("openssl"));
    let dns = Dns::start();
    let (registry, owner) = (
        Registry::start(&format!("--no-worker --dns {}", dns.address)),
        Owner::new(),
    );
    let login = format!("login dns --domain example.com --registry {}", registry.url);
    for (generate, sign) in [
        (
            "genpkey -algorithm ed25519",
            "cat > m; openssl pkeyutl -sign -rawin -inkey key.pem -in m | base64",
        ),
        (
            "ecparam -genkey -name secp384r1",
            "openssl dgst -sha384 -sign key.pem",
        ),
    ] {
        let pem = run(&mut command("openssl", generate)).ok();
        owner.write("key.pem", &pem);
        dns.txt(
            "example.com",
            &[owner
                .run("keygen --domain example.com --out key.pem --json")
                .json()["record"]
                .as_str()
                .unwrap()],
        );
        owner
            .run(&format!("{login} --private-key-file key.pem"))
            .ok();
        owner
            .run(&format!("{login} --legacy-proof --private-key '{pem}'"))
            .ok();
        run(owner
            .command(&login)
            .env("MCP_PRIVATE_KEY", pem.replace('\n', "\r\n")))
        .ok();
        owner.run(&format!("{login} --sign-command '{sign}'")).ok();
    }
    owner
        .run(&format!(
            "{login} --private-key-file key.pem --algorithm ed25519"
        ))
        .fails("the key is ecdsap384");
    owner
        .run(&format!("{login} --sign-command false"))
        .fails("--sign-command failed");
    owner.run(&login).fails("keygen --domain example.com");
}

#[test]
fn init_fills_in_what_it_can_and_no_placeholder() {
    let init = |files: &[(&str, &str)], remote: Option<&str>| {
        let owner = Owner::new();
        files
            .iter()
            .for_each(|(name, text)| owner.write(name, text));
        if let Some(remote) = remote {
            run(command("sh", "-ec")
                .arg(format!("git init -q; git remote add origin {remote}"))
                .current_dir(owner.home.path()))
            .ok();
        }
        let written = owner.run("init --json").json();
        assert_eq!(owner.run("validate").code == 0, written["valid"]);
        owner.run("init").fails("already exists");
        written
    };
    assert_eq!(init(&[], None)["valid"], false);
    let npm = init(
        &[(
            "package.json",
            r#"{"name": "@acme/tool", "version": "2.1.0", "description": "Does it", "mcpName": "com.acme/tool", "repository": "github:acme/tool"}"#,
        )],
        None,
    );
    assert_eq!(
        (
            &npm["valid"],
            &npm["server"]["name"],
            &npm["server"]["packages"][0]
        ),
        (
            &json!(true),
            &json!("com.acme/tool"),
            &package("npm", "@acme/tool", json!({"version": "2.1.0"}))
        )
    );
    let rust = init(
        &[(
            "Cargo.toml",
            "[package]\nname = 'tool'\nversion.workspace = true\n[workspace.package]\nversion = '0.3.0'",
        )],
        None,
    );
    assert_eq!(
        (
            &rust["valid"],
            &rust["server"]["version"],
            &rust["server"]["description"]
        ),
        (&json!(false), &json!("0.3.0"), &json!(""))
    );
    need!(program("git"));
    for remote in [
        "git@github.com:Acme/tool.git",
        "https://user:sesame@github.com/Acme/tool",
    ] {
        let python = init(
            &[(
                "pyproject.toml",
                "[project]\nname = 'tool'\nversion = '1.0'\ndescription = 'Does it'",
            )],
            Some(remote),
        );
        assert_eq!(
            (&python["valid"], &python["server"]["name"]),
            (&json!(true), &json!("io.github.Acme/tool"))
        );
        assert_eq!(
            python["server"]["repository"],
            json!({"url": "https://github.com/Acme/tool", "source": "github"})
        );
    }
}

#[test]
fn the_official_cli_works() {
    let Some(official) = std::env::var_os("MCP_PUBLISHER_BIN") else {
        return skipped("MCP_PUBLISHER_BIN");
    };
    let keys = [("ed25519", "01".repeat(32)), ("ecdsap384", "01".repeat(48))];
    let records = keys.clone().map(|(_, key)| {
        mcpdex_model::proof::PrivateKey::parse(&key)
            .unwrap()
            .public()
            .to_string()
    });
    let file = records.join("\n");
    let world = World::new(move |_| Reply::bytes("text/plain", file.clone()));
    records
        .iter()
        .for_each(|record| world.dns.txt("example.com", &[record]));
    let (registry, owner) = (
        Registry::start(&format!("--no-worker --anonymous {}", world.flags)),
        Owner::new(),
    );
    let cli = |line: &str| {
        run(command(&official, line)
            .env("HOME", owner.home.path())
            .current_dir(owner.home.path()))
    };

    cli(&format!("login none --registry {}", registry.url)).ok();
    owner.describe(&entry("io.modelcontextprotocol.anonymous/tool", "1.0.0"));
    has(&cli("publish").ok(), "Successfully published");
    for method in ["dns", "http"] {
        for (algorithm, key) in &keys {
            cli(&format!(
                "login {method} --domain example.com --private-key {key} --algorithm {algorithm} --registry {}",
                registry.url
            ))
            .ok();
            owner.describe(&remote(
                NAME,
                &format!("1.0.0+{method}.{algorithm}"),
                "https://mcp.example.com/mcp",
            ));
            has(&cli("validate").ok(), "valid");
            has(&cli("publish").ok(), "Successfully published");
        }
    }
    cli("publish").fails("cannot publish duplicate version");
    owner.describe(&entry(NAME, "^2.0.0"));
    cli("validate").fails("version-looks-like-range");
    cli("publish").fails("range");
    cli(&format!(
        "status --status deprecated --message Old {NAME} 1.0.0+dns.ed25519"
    ))
    .ok();
    assert_eq!(
        registry.latest(NAME)["_meta"][OFFICIAL]["status"],
        "deprecated"
    );
    has(
        &cli(&format!("status --status deleted --all-versions -y {NAME}")).ok(),
        "4",
    );
}
