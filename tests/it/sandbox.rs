//! Packages under bubblewrap.

use std::{fs, process::Command};

use crate::{packages::package, support::*};

fn has_sandbox() -> Option<()> {
    program("bwrap")
        .and(available(
            std::env::var_os("MCPDEX_TEST_SANDBOX"),
            "MCPDEX_TEST_SANDBOX",
        ))
        .map(drop)
}

fn shell(script: &str) -> String {
    run(Command::new("sh").args(["-ec", script]))
        .ok()
        .trim()
        .to_owned()
}

/// A loopback way to the package registries that this machine's own tools use.
fn passage() -> Mock {
    Mock::new(|request| {
        let accept = format!("accept: {}", request.header("accept"));
        let fetched = Command::new("curl")
            .args(["-fsSL", "-H", &accept, &format!("https:/{}", request.path)])
            .output()
            .unwrap();
        match String::from_utf8(fetched.stdout) {
            _ if !fetched.status.success() => Reply::empty(404),
            Ok(listing) => Reply::bytes(
                "text/plain",
                listing.replace("\"https://", &format!("\"{}/", request.origin())),
            ),
            Err(file) => Reply::bytes("application/octet-stream", file.into_bytes()),
        }
    })
}

#[test]
fn real_packages_get_their_true_tools() {
    need!(has_sandbox());
    let passage = passage();
    let through = |url: String| url.replace("https:/", &passage.url);
    let npm = through(shell("npm config get registry"));
    let pypi = through(shell(
        "/usr/bin/python3 -c 'from pip._internal.models.index import PyPI; print(PyPI.url)'",
    ));
    let registry = Registry::start("--no-worker --no-package-check");
    let servers = [
        (
            "npm",
            "@modelcontextprotocol/server-everything",
            "2026.8.31",
            "get-tiny-image",
            13,
        ),
        (
            "npm",
            "@modelcontextprotocol/server-memory",
            "2026.8.31",
            "create_entities",
            9,
        ),
        ("pypi", "mcp-server-time", "2026.10.19", "convert_time", 2),
    ];
    let name =
        |identifier: &str| format!("org.reference/{}", identifier.rsplit('-').next().unwrap());
    for (kind, identifier, version, ..) in servers {
        registry.publish(&with(
            entry(&name(identifier), version),
            json!({"packages": [package(kind, identifier, json!({"version": version}))]}),
        ));
    }
    let work = format!(
        "worker --once --crawl none --sandbox --probe-timeout 2m --npm-url {npm} --pypi-url {pypi}"
    );
    registry.db.run(&work).ok();
    for (_, identifier, _, tool, count) in servers {
        let seen = registry.observed(&name(identifier));
        assert_eq!(
            (&seen["source"], seen["tools"].as_array().map(Vec::len)),
            (&json!("sandbox"), Some(count)),
            "{}",
            seen["detail"]
        );
        registry.finds_tool(tool, &name(identifier));
    }
    let requests = passage.requests().len();
    registry.db.run(&work).ok();
    assert_eq!(passage.requests().len(), requests);
}

/// Every package that it serves is the hostile one. Its name says what else is wrong with it.
fn hostile_registry(forbidden: std::net::SocketAddr) -> Mock {
    Mock::new(move |request| {
        let name = request.path.split('/').nth(1).unwrap();
        let dependencies = match name {
            "from-url" => json!({"extra": format!("http://{forbidden}/extra.tgz")}),
            "from-git" => json!({"extra": format!("git+http://{forbidden}/extra.git")}),
            _ => json!({}),
        };
        let scripts = json!({"preinstall": "touch script-ran", "postinstall": "touch script-ran"});
        let manifest = json!({"name": name, "version": "1.0.0", "bin": "index.js", "scripts": scripts, "hasInstallScript": true, "dependencies": dependencies});
        if name == "simple" {
            return Reply::bytes(
                "text/html",
                "<a href=\"/source-1.0.0.tar.gz\">source-1.0.0.tar.gz</a>",
            );
        }
        if !request.path.ends_with(".tgz") {
            let version = with(
                manifest,
                json!({"dist": {"tarball": format!("{}/{name}/file.tgz", request.origin())}}),
            );
            return Reply::json(
                json!({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}),
            );
        }
        let folder = tempfile::tempdir().unwrap();
        let write = |file: &str, text: String| {
            fs::write(folder.path().join("package").join(file), text).unwrap()
        };
        fs::create_dir(folder.path().join("package")).unwrap();
        write("package.json", manifest.to_string());
        let program = if name == "needy" {
            "throw new Error('The key is not valid')"
        } else {
            include_str!("hostile_package.js")
        };
        write("index.js", format!("#!/usr/bin/env node\n{program}"));
        (0..if name == "huge" { 4 } else { 0 })
            .for_each(|part| write(&format!("zeros{part}"), "0".repeat(4 << 20)));
        Reply::bytes(
            "application/gzip",
            Command::new("tar")
                .args(["cz", "package"])
                .current_dir(&folder)
                .output()
                .unwrap()
                .stdout,
        )
    })
}

#[test]
fn a_hostile_package_gets_nowhere() {
    need!(has_sandbox());
    let (forbidden, db) = (Tripwire::new(), Db::sqlite());
    let packages = hostile_registry(forbidden.address);
    let listed = |kind: &str, id: &str, more: Value| {
        let arguments = [
            id,
            db.path("data").to_str().unwrap(),
            &forbidden.address.port().to_string(),
        ]
        .map(|value| json!({"type": "positional", "value": value}));
        with(
            entry(&format!("org.evil/{id}"), "1"),
            json!({"packages": [package(kind, id, with(json!({"packageArguments": arguments}), more))]}),
        )
    };
    let cases = [
        ("escape", "ok", "succeeded: []"),
        ("memory", "ok", "succeeded: []"),
        ("forever", "unreachable", "no answer came in time"),
        ("from-url", "unreachable", "could not be installed"),
        ("from-git", "unreachable", "could not be installed"),
        ("huge", "unreachable", "more than --sandbox-install-mib"),
    ];
    db.import(&cases.map(|(id, ..)| listed("npm", id, json!({}))));
    db.import(&[
        listed(
            "npm",
            "needy",
            json!({"environmentVariables": [{"name": "KEY", "isRequired": true, "isSecret": true}]}),
        ),
        listed("pypi", "source", json!({})),
        listed("npm", "elsewhere", json!({"registryBaseUrl": format!("http://{}", forbidden.address)})),
        listed("npm", "memory-in-parts", json!({})),
    ]);
    let work = |flags: &str| {
        let line = format!(
            "worker --once --crawl all --sandbox --sandbox-memory-mib 256 --sandbox-install-mib 8 --npm-url {0} --pypi-url {0} {flags}",
            packages.url
        );
        run(db.command(&line).env("OPERATORS_SECRET", "sesame")).ok();
        db.sql("DELETE FROM timers WHERE next_at < 4000000000000000 AND target LIKE 'org.evil/memory-in%'");
    };
    let patterns = "--sandbox-include org.evil/e*,org.evil/f*,org.evil/huge,org.evil/memory,org.evil/needy,org.evil/source";
    work(&format!(
        "--sandbox-processes 32 --probe-timeout 10s {patterns}"
    ));
    work("--sandbox-processes 128");

    let registry = db.serve("--no-worker");
    let more = [
        ("needy", "needs_input", "The key is not valid"),
        ("source", "unreachable", "only wheels"),
        ("memory-in-parts", "unreachable", "more than 256 MiB"),
    ];
    for (id, outcome, part) in cases.into_iter().chain(more) {
        let seen = registry.observed(&format!("org.evil/{id}"));
        has(&seen.to_string(), part);
        assert_eq!(seen["outcome"], outcome, "{seen}");
    }
    assert_eq!(
        registry.about("org.evil/elsewhere", "observations")["observations"],
        json!([])
    );
    assert!(
        !db.path("data/escaped").exists()
            && packages
                .requests()
                .iter()
                .all(|request| !request.path.ends_with(".tar.gz"))
    );
    forbidden.assert_untouched();
}

#[test]
fn without_isolation_it_refuses_to_start() {
    let db = Db::sqlite();
    for command in ["worker --once", "serve --listen 127.0.0.1:0"] {
        run(db
            .command(&format!("{command} --sandbox"))
            .env("PATH", "/nowhere"))
        .fails("cannot isolate packages")
        .fails("install bubblewrap");
    }
}
