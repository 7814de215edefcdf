//! Packages under bubblewrap.

use std::{fs, net::SocketAddr, process::Command};

use crate::{packages::package, support::*};

/// `None` where this machine cannot run the sandbox's tests.
fn sandbox_prerequisites() -> Option<()> {
    const VARIABLE: &str = "MCPDEX_TEST_SANDBOX";
    program("bwrap")?;
    available(std::env::var_os(VARIABLE), VARIABLE)?;
    Some(())
}

/// What the script prints. It runs with this machine's own settings.
fn shell(script: &str) -> String {
    let printed = run(Command::new("sh").args(["-ec", script])).ok();
    printed.trim().to_owned()
}

/// A loopback way to the package registries that this machine's own tools use.
/// It answers `/host/path` with what `https://host/path` holds.
fn relay(request: &Request) -> Reply {
    let accept = format!("accept: {}", request.header("accept"));
    let url = format!("https:/{}", request.path);
    let fetched = Command::new("curl")
        .args(["-fsSL", "-H", &accept, &url])
        .output()
        .unwrap();
    if !fetched.status.success() {
        return Reply::empty(404);
    }

    match String::from_utf8(fetched.stdout) {
        Ok(listing) => {
            // The links in a listing must lead through the relay too.
            let relayed = listing.replace("\"https://", &format!("\"{}/", request.origin()));
            Reply::bytes("text/plain", relayed)
        }
        Err(not_text) => Reply::bytes("application/octet-stream", not_text.into_bytes()),
    }
}

/// One of the protocol's own reference servers.
struct ReferenceServer {
    kind: &'static str,
    identifier: &'static str,
    version: &'static str,
    one_tool: &'static str,
    tool_count: usize,
}

const REFERENCE_SERVERS: [ReferenceServer; 3] = [
    ReferenceServer {
        kind: "npm",
        identifier: "@modelcontextprotocol/server-everything",
        version: "2026.8.31",
        one_tool: "get-tiny-image",
        tool_count: 13,
    },
    ReferenceServer {
        kind: "npm",
        identifier: "@modelcontextprotocol/server-memory",
        version: "2026.8.31",
        one_tool: "create_entities",
        tool_count: 9,
    },
    ReferenceServer {
        kind: "pypi",
        identifier: "mcp-server-time",
        version: "2026.10.19",
        one_tool: "convert_time",
        tool_count: 2,
    },
];

impl ReferenceServer {
    fn name(&self) -> String {
        let last_word = self.identifier.rsplit('-').next().unwrap();
        format!("org.reference/{last_word}")
    }

    fn document(&self) -> Value {
        let package = package(self.kind, self.identifier, json!({"version": self.version}));
        let document = entry(&self.name(), self.version);
        with(document, json!({"packages": [package]}))
    }
}

#[test]
fn real_packages_get_their_true_tools() {
    const PRINT_NPM_URL: &str = "npm config get registry";
    const PRINT_PYPI_URL: &str =
        "/usr/bin/python3 -c 'from pip._internal.models.index import PyPI; print(PyPI.url)'";
    need!(sandbox_prerequisites());
    let relay = Mock::new(relay);
    let npm = shell(PRINT_NPM_URL).replace("https:/", &relay.url);
    let pypi = shell(PRINT_PYPI_URL).replace("https:/", &relay.url);
    let registry = Registry::start("--no-worker --no-package-check");
    for server in &REFERENCE_SERVERS {
        registry.publish(&server.document());
    }

    let worker = format!(
        "worker --once --crawl none --sandbox --probe-timeout 2m --npm-url {npm} --pypi-url {pypi}"
    );
    registry.db.run(&worker).ok();

    for server in &REFERENCE_SERVERS {
        let observation = registry.observed(&server.name());
        let detail = &observation["detail"];
        let tool_count = observation["tools"].as_array().map(Vec::len);
        assert_eq!(observation["source"], "sandbox", "{detail}");
        assert_eq!(tool_count, Some(server.tool_count), "{detail}");
        registry.finds_tool(server.one_tool, &server.name());
    }

    // A second run fetches nothing.
    let requests = relay.requests().len();
    registry.db.run(&worker).ok();
    assert_eq!(relay.requests().len(), requests);
}

/// Every npm package that it serves is the hostile one. Its name says what else is wrong with it.
/// Its one Python package has only a source archive, which would run code to install.
fn hostile_registry(request: &Request, forbidden: SocketAddr) -> Reply {
    const PYTHON_INDEX: &str = "<a href=\"/source-1.0.0.tar.gz\">source-1.0.0.tar.gz</a>";
    let name = request.path.split('/').nth(1).unwrap();
    if name == "simple" {
        return Reply::bytes("text/html", PYTHON_INDEX);
    }

    let manifest = hostile_manifest(name, forbidden);
    if request.path.ends_with(".tgz") {
        return Reply::bytes("application/gzip", hostile_tarball(name, &manifest));
    }

    let tarball_url = format!("{}/{name}/file.tgz", request.origin());
    let version = with(manifest, json!({"dist": {"tarball": tarball_url}}));
    Reply::json(json!({
        "name": name,
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": version},
    }))
}

fn hostile_manifest(name: &str, forbidden: SocketAddr) -> Value {
    let dependencies = match name {
        "from-url" => json!({"extra": format!("http://{forbidden}/extra.tgz")}),
        "from-git" => json!({"extra": format!("git+http://{forbidden}/extra.git")}),
        _ => json!({}),
    };
    json!({
        "name": name,
        "version": "1.0.0",
        "bin": "index.js",
        "scripts": {"preinstall": "touch script-ran", "postinstall": "touch script-ran"},
        "hasInstallScript": true,
        "dependencies": dependencies,
    })
}

fn hostile_tarball(name: &str, manifest: &Value) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let package = folder.path().join("package");
    fs::create_dir(&package).unwrap();
    let write = |file: &str, text: String| fs::write(package.join(file), text).unwrap();

    let program = match name {
        "needy" => "throw new Error('The key is not valid')",
        _ => include_str!("hostile_package.js"),
    };
    write("package.json", manifest.to_string());
    write("index.js", format!("#!/usr/bin/env node\n{program}"));
    if name == "huge" {
        // Each file is under the cap of 8 MiB, but together they are over it.
        for part in 0..4 {
            write(&format!("zeros{part}"), "0".repeat(4 << 20));
        }
    }

    let mut tar = Command::new("tar");
    tar.args(["cz", "package"]).current_dir(&folder);
    tar.output().unwrap().stdout
}

fn hostile_documents(db: &Db, forbidden: SocketAddr) -> Vec<Value> {
    let npm = |id: &str, more: Value| hostile_document(db, forbidden, "npm", id, more);
    let secret = json!({"name": "KEY", "isRequired": true, "isSecret": true});
    let forbidden_url = format!("http://{forbidden}");
    vec![
        npm("escape", json!({})),
        npm("memory", json!({})),
        npm("forever", json!({})),
        npm("from-url", json!({})),
        npm("from-git", json!({})),
        npm("huge", json!({})),
        npm("needy", json!({"environmentVariables": [secret]})),
        hostile_document(db, forbidden, "pypi", "source", json!({})),
        npm("elsewhere", json!({"registryBaseUrl": forbidden_url})),
        npm("memory-in-parts", json!({})),
    ]
}

/// Its arguments tell `hostile_package.js` what to try, and where its targets are.
fn hostile_document(db: &Db, forbidden: SocketAddr, kind: &str, id: &str, more: Value) -> Value {
    let data_folder = db.path("data");
    let port = forbidden.port().to_string();
    let arguments = [id, data_folder.to_str().unwrap(), &port]
        .map(|value| json!({"type": "positional", "value": value}));

    let members = with(json!({"packageArguments": arguments}), more);
    let document = entry(&format!("org.evil/{id}"), "1");
    with(document, json!({"packages": [package(kind, id, members)]}))
}

fn run_sandbox(db: &Db, packages: &Mock, flags: &str) {
    let line = format!(
        "worker --once --crawl all --sandbox --sandbox-memory-mib 256 --sandbox-install-mib 8 \
         --npm-url {0} --pypi-url {0} {flags}",
        packages.url
    );
    run(db.command(&line).env("OPERATORS_SECRET", "sesame")).ok();

    // A package that this run left out must not have to wait for the next.
    db.sql(
        "DELETE FROM timers WHERE next_at < 4000000000000000 AND target LIKE 'org.evil/memory-in%'",
    );
}

#[test]
fn a_hostile_package_gets_nowhere() {
    const ALL_BUT_MEMORY_IN_PARTS: &str = "--sandbox-include \
        org.evil/e*,org.evil/f*,org.evil/huge,org.evil/memory,org.evil/needy,org.evil/source";
    need!(sandbox_prerequisites());
    let db = Db::sqlite();
    let forbidden = Tripwire::new();
    let packages = Mock::new(move |request| hostile_registry(request, forbidden.address));
    db.import(&hostile_documents(&db, forbidden.address));

    let flags = format!("--sandbox-processes 32 --probe-timeout 10s {ALL_BUT_MEMORY_IN_PARTS}");
    run_sandbox(&db, &packages, &flags);
    // The last one spreads its memory over many processes, so it needs a higher cap on those.
    run_sandbox(&db, &packages, "--sandbox-processes 128");

    let registry = db.serve("--no-worker");
    let assert_observed = |id: &str, outcome: &str, part: &str| {
        let observation = registry.observed(&format!("org.evil/{id}"));
        has(&observation.to_string(), part);
        assert_eq!(observation["outcome"], outcome, "{observation}");
    };
    assert_observed("escape", "ok", "succeeded: []");
    assert_observed("memory", "ok", "succeeded: []");
    assert_observed("forever", "unreachable", "no answer came in time");
    assert_observed("from-url", "unreachable", "could not be installed");
    assert_observed("from-git", "unreachable", "could not be installed");
    assert_observed("huge", "unreachable", "more than --sandbox-install-mib");
    assert_observed("needy", "needs_input", "The key is not valid");
    assert_observed("source", "unreachable", "only wheels");
    assert_observed("memory-in-parts", "unreachable", "more than 256 MiB");

    // A package from another registry than the operator's is never run.
    let elsewhere = registry.about("org.evil/elsewhere", "observations");
    assert_eq!(elsewhere["observations"], json!([]));

    assert!(!db.path("data/escaped").exists());
    for request in packages.requests() {
        assert!(!request.path.ends_with(".tar.gz"));
    }
    forbidden.assert_untouched();
}

#[test]
fn without_isolation_it_refuses_to_start() {
    let db = Db::sqlite();

    for line in ["worker --once", "serve --listen 127.0.0.1:0"] {
        let mut without_bubblewrap = db.command(&format!("{line} --sandbox"));
        without_bubblewrap.env("PATH", "/nowhere");

        run(&mut without_bubblewrap)
            .fails("cannot isolate packages")
            .fails("install bubblewrap");
    }
}
