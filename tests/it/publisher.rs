//! `mcpdex-publisher`, and the official CLI, against a registry.

use std::{
    ffi::OsString,
    fs,
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use mcpdex_model::proof::PrivateKey;

use crate::{packages::package, support::*};

const NAME: &str = "com.example/tool";

#[test]
fn publishing_again_dry_runs_and_status() {
    let registry = Registry::start("--no-worker");
    let owner = Owner::logged_in(&registry, "com.example");
    owner.describe(&remote(NAME, "1.0.0+a", "https://mcp.example.com/mcp"));

    // Like the official CLI, it also takes a flag with one dash.
    let dry_run = owner.run("publish -dry-run");
    let chosen_registry = format!("Registry: {} (the last login)", registry.url);
    has(&dry_run.err, &chosen_registry);
    has(&dry_run.ok(), "nothing was published");
    lacks(&registry.get("/metrics").text, "/publish\"");

    assert_eq!(owner.run("publish --json").json()["published"], true);

    check_publishing_again(&owner);
    check_status(&owner, &registry);
    check_failed_logins(&owner, &registry);
}

/// The same document again is no error, however it is saved. Another one is.
fn check_publishing_again(owner: &Owner) {
    let text = fs::read_to_string(owner.home.path().join("server.json")).unwrap();
    let as_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let mut reordered: Value = serde_json::from_str(&text).unwrap();
    reordered.sort_all_objects();

    for saved in [as_on_windows, reordered.to_string()] {
        owner.write("saved.json", saved);
        has(&owner.run("publish saved.json").ok(), "Already published");
    }

    owner.describe(&remote(NAME, "1.0.0+a", "https://other.example.com/mcp"));
    owner
        .run("publish")
        .fails("cannot publish duplicate version")
        .fails("with other content");
}

fn check_status(owner: &Owner, registry: &Registry) {
    let deprecate = format!("status --status deprecated --message 'Use 2' {NAME} 1.0.0+a");
    owner.run(&deprecate).ok();
    let deprecated = registry.latest(NAME);
    assert_eq!(deprecated["_meta"][OFFICIAL]["statusMessage"], "Use 2");

    let unconfirmed = format!("status --status deleted --all-versions {NAME}");
    owner.run(&unconfirmed).fails("add --yes");
    let confirmed = format!("status -status=deleted --all-versions -y {NAME}");
    has(&owner.run(&confirmed).ok(), "1 version");
    owner.run("publish saved.json").fails("was deleted");

    const USAGE_ERROR: i32 = 2;
    assert_eq!(owner.run("status --status gone a/b 1").code, USAGE_ERROR);
    owner
        .run(&format!("status --status deleted {NAME} .."))
        .fails("name an exact version");
}

fn check_failed_logins(owner: &Owner, registry: &Registry) {
    let url = &registry.url;
    owner
        .run("login dns google-kms --resource key")
        .fails("--sign-command");
    owner
        .run(&format!("login token wrong --registry {url}/elsewhere"))
        .fails("404");

    owner.run("logout").ok();
    owner
        .run(&format!("publish --registry {url}"))
        .fails("not logged in");
    owner
        .run(&format!("login token wrong --registry {url}"))
        .fails("does not know this token");
}

/// The permissions of a path that is added to the publisher's folder of settings.
fn mode_in_settings(owner: &Owner, path: &str) -> u32 {
    let from_home = format!(".config/mcpdex-publisher{path}");
    let metadata = fs::metadata(owner.home.path().join(from_home)).unwrap();
    metadata.permissions().mode() & 0o777
}

#[test]
fn a_token_goes_only_to_its_registry_and_requests_time_out() {
    let registry = Registry::start("--no-worker");
    let other = Mock::new(|_| Reply::empty(200).after(Duration::from_secs(60)));
    let owner = Owner::logged_in(&registry, "com.example");
    owner.describe(&entry(NAME, "1.0.0"));

    run(owner.command("publish").env("MCPDEX_REGISTRY", &other.url)).fails("not logged in");
    owner
        .run(&format!("login none --timeout 1s --registry {}", other.url))
        .fails("no answer came in time");
    for request in other.requests() {
        assert_eq!(request.header("authorization"), "");
    }

    // The first login still works.
    owner.run("publish").ok();

    // Other users of the machine can read neither tokens nor keys.
    owner.run("keygen --domain example.com").ok();
    assert_eq!(mode_in_settings(&owner, ""), 0o700);
    assert_eq!(mode_in_settings(&owner, "/logins.json"), 0o600);
    assert_eq!(mode_in_settings(&owner, "/keys/example.com.key"), 0o600);
}

/// An npm registry where the package appears at the third look-up.
fn late_npm() -> Mock {
    let look_ups = AtomicUsize::new(0);
    Mock::new(move |request| {
        let is_visible = request.method == "GET" && look_ups.fetch_add(1, Relaxed) >= 2;
        if is_visible {
            Reply::json(json!({"mcpName": NAME}))
        } else {
            Reply::empty(404)
        }
    })
}

/// Runs a `keygen --json` command, and returns the record that it says to publish.
pub fn key_record(owner: &Owner, line: &str) -> String {
    let printed = owner.run(line).json();
    printed["record"].as_str().unwrap().to_owned()
}

#[test]
fn an_expired_login_is_renewed_and_a_late_package_is_awaited() {
    const KEYGEN: &str = "keygen --domain example.com --json";
    let dns = Dns::start();
    let npm = late_npm();
    let flags = format!("--no-worker --dns {} --npm-url {}", dns.address, npm.url);
    let registry = Registry::start(&flags);
    let owner = Owner::new();

    // A second `keygen` keeps the key.
    let record = key_record(&owner, KEYGEN);
    owner
        .run("keygen --domain example.com --algorithm ecdsap384")
        .fails("holds an ed25519 key; --force");
    assert_eq!(key_record(&owner, KEYGEN), record);

    dns.txt("example.com", &[&record]);
    owner
        .run(&format!("login dns --registry {}", registry.url))
        .ok();
    registry.db.sql("UPDATE tokens SET expires_at = 1");
    let packages = json!({"packages": [package("npm", "tool", json!({}))]});
    owner.describe(&with(entry(NAME, "1.0.0"), packages));

    owner
        .run("publish --wait 0s")
        .fails("renewing it")
        .fails("status: 404");

    let publish = owner.run("publish");
    has(&publish.err, "not visible yet");
    publish.ok();
}

/// How OpenSSL makes a key of one algorithm, and signs with it.
struct OpensslKey {
    generate: &'static str,
    sign: &'static str,
}

const OPENSSL_KEYS: [OpensslKey; 2] = [
    OpensslKey {
        generate: "genpkey -algorithm ed25519",
        sign: "cat > m; openssl pkeyutl -sign -rawin -inkey key.pem -in m | base64",
    },
    OpensslKey {
        generate: "ecparam -genkey -name secp384r1",
        sign: "openssl dgst -sha384 -sign key.pem",
    },
];

#[test]
fn keys_that_openssl_made_or_holds() {
    need!(program("openssl"));
    let dns = Dns::start();
    let registry = Registry::start(&format!("--no-worker --dns {}", dns.address));
    let owner = Owner::new();
    let login = format!("login dns --domain example.com --registry {}", registry.url);
    let login_with = |flags: &str| owner.run(&format!("{login} {flags}"));

    for OpensslKey { generate, sign } in OPENSSL_KEYS {
        let pem = run(&mut command("openssl", generate)).ok();
        owner.write("key.pem", &pem);
        let record = key_record(&owner, "keygen --domain example.com --out key.pem --json");
        dns.txt("example.com", &[&record]);

        login_with("--private-key-file key.pem").ok();
        login_with(&format!("--legacy-proof --private-key '{pem}'")).ok();
        let pem_with_crlf = pem.replace('\n', "\r\n");
        run(owner.command(&login).env("MCP_PRIVATE_KEY", pem_with_crlf)).ok();
        login_with(&format!("--sign-command '{sign}'")).ok();
    }

    login_with("--private-key-file key.pem --algorithm ed25519").fails("the key is ecdsap384");
    login_with("--sign-command false").fails("--sign-command failed");
    owner.run(&login).fails("keygen --domain example.com");
}

/// An owner whose project has this one file.
fn project_with(file: &str, content: &str) -> Owner {
    let owner = Owner::new();
    owner.write(file, content);
    owner
}

/// Returns what `init` prints. It checks that `validate` agrees, and that a second `init` refuses.
fn init(owner: &Owner) -> Value {
    let written = owner.run("init --json").json();

    let is_valid = owner.run("validate").code == 0;
    assert_eq!(written["valid"], is_valid);
    owner.run("init").fails("already exists");
    written
}

#[test]
fn init_in_an_empty_folder_writes_no_placeholder_that_would_pass() {
    assert_eq!(init(&Owner::new())["valid"], false);
}

#[test]
fn init_reads_package_json() {
    let manifest = json!({
        "name": "@acme/tool",
        "version": "2.1.0",
        "description": "Does it",
        "mcpName": "com.acme/tool",
        "repository": "github:acme/tool",
    });

    let written = init(&project_with("package.json", &manifest.to_string()));

    assert_eq!(written["valid"], true);
    assert_eq!(written["server"]["name"], "com.acme/tool");
    assert_eq!(
        written["server"]["packages"][0],
        package("npm", "@acme/tool", json!({"version": "2.1.0"}))
    );
}

#[test]
fn init_reads_cargo_toml_and_invents_no_description() {
    const MANIFEST: &str = "\
        [package]\n\
        name = 'tool'\n\
        version.workspace = true\n\
        [workspace.package]\n\
        version = '0.3.0'";

    let written = init(&project_with("Cargo.toml", MANIFEST));

    assert_eq!(written["valid"], false);
    assert_eq!(written["server"]["version"], "0.3.0");
    assert_eq!(written["server"]["description"], "");
}

#[test]
fn init_reads_pyproject_toml_and_the_git_remote() {
    const MANIFEST: &str = "\
        [project]\n\
        name = 'tool'\n\
        version = '1.0'\n\
        description = 'Does it'";
    need!(program("git"));

    for remote in [
        "git@github.com:Acme/tool.git",
        "https://user:sesame@github.com/Acme/tool",
    ] {
        let owner = project_with("pyproject.toml", MANIFEST);
        let script = format!("git init -q; git remote add origin {remote}");
        run(command("sh", "-ec").arg(script).current_dir(&owner.home)).ok();

        let written = init(&owner);

        assert_eq!(written["valid"], true);
        assert_eq!(written["server"]["name"], "io.github.Acme/tool");
        assert_eq!(
            written["server"]["repository"],
            json!({"url": "https://github.com/Acme/tool", "source": "github"})
        );
    }
}

/// Somebody who publishes with the official `mcp-publisher`.
struct OfficialCli {
    program: OsString,
    owner: Owner,
}

impl OfficialCli {
    fn run(&self, line: &str) -> Ran {
        let home = self.owner.home.path();
        let mut command = command(&self.program, line);
        run(command.env("HOME", home).current_dir(home))
    }
}

/// A private key, as the official CLI takes it.
struct HexKey {
    algorithm: &'static str,
    hex: String,
}

impl HexKey {
    fn new(algorithm: &'static str, bytes: usize) -> Self {
        let hex = "01".repeat(bytes);
        Self { algorithm, hex }
    }

    fn record(&self) -> String {
        PrivateKey::parse(&self.hex).unwrap().public().to_string()
    }
}

/// `example.com`, which has these keys both in DNS and on its site.
fn world_with_keys(keys: &[HexKey]) -> World {
    let records: Vec<_> = keys.iter().map(HexKey::record).collect();
    let file = records.join("\n");
    let world = World::new(move |_| Reply::bytes("text/plain", file.clone()));
    for record in &records {
        world.dns.txt("example.com", &[record]);
    }
    world
}

#[test]
fn the_official_cli_works() {
    let Some(program) = std::env::var_os("MCP_PUBLISHER_BIN") else {
        return skipped("MCP_PUBLISHER_BIN");
    };
    let keys = [HexKey::new("ed25519", 32), HexKey::new("ecdsap384", 48)];
    let world = world_with_keys(&keys);
    let registry = Registry::start(&format!("--no-worker --anonymous {}", world.flags));
    let cli = OfficialCli {
        program,
        owner: Owner::new(),
    };

    cli.run(&format!("login none --registry {}", registry.url))
        .ok();
    let anonymous = entry("io.modelcontextprotocol.anonymous/tool", "1.0.0");
    cli.owner.describe(&anonymous);
    has(&cli.run("publish").ok(), "Successfully published");

    for method in ["dns", "http"] {
        for key in &keys {
            log_in_and_publish(&cli, &registry, method, key);
        }
    }

    cli.run("publish").fails("cannot publish duplicate version");
    cli.owner.describe(&entry(NAME, "^2.0.0"));
    cli.run("validate").fails("version-looks-like-range");
    cli.run("publish").fails("range");

    let deprecate = format!("status --status deprecated --message Old {NAME} 1.0.0+dns.ed25519");
    cli.run(&deprecate).ok();
    let deprecated = registry.latest(NAME);
    assert_eq!(deprecated["_meta"][OFFICIAL]["status"], "deprecated");

    let delete_all = format!("status --status deleted --all-versions -y {NAME}");
    has(&cli.run(&delete_all).ok(), "4");
}

fn log_in_and_publish(cli: &OfficialCli, registry: &Registry, method: &str, key: &HexKey) {
    let HexKey { algorithm, hex } = key;
    let login = format!(
        "login {method} --domain example.com --private-key {hex} --algorithm {algorithm} \
         --registry {}",
        registry.url
    );
    cli.run(&login).ok();

    let version = format!("1.0.0+{method}.{algorithm}");
    let document = remote(NAME, &version, "https://mcp.example.com/mcp");
    cli.owner.describe(&document);
    has(&cli.run("validate").ok(), "valid");
    has(&cli.run("publish").ok(), "Successfully published");
}
