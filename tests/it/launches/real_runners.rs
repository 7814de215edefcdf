//! The real `npx` and `uvx` start a package that is served on loopback.

use std::{fs, path::Path};

use mcpdex_model::Server;
use tempfile::TempDir;

use super::options;
use crate::support::*;

const BUILD: &str = include_str!("build.py");

/// An npm registry and a PyPI index in one, with the packages that `build.py` makes.
fn small_registry(folder: &Path) -> Mock {
    run(command("python3", "-c").arg(BUILD).current_dir(folder)).ok();

    let folder = folder.to_owned();
    Mock::new(move |request| {
        let path = request.path.trim_matches('/');
        if let Some(file) = path.strip_prefix("files/") {
            return Reply::bytes(
                "application/octet-stream",
                fs::read(folder.join(file)).unwrap(),
            );
        }
        if let Some(name) = path.strip_prefix("simple/") {
            let wheel = format!("{}-1.0.0-py3-none-any.whl", name.replace('-', "_"));
            return Reply::bytes(
                "text/html",
                format!("<a href=\"/files/{wheel}\">{wheel}</a>"),
            );
        }
        if !path.starts_with("@example") {
            return Reply::empty(404);
        }

        let version = json!({
            "name": "@example/small",
            "version": "1.0.0",
            "bin": {"small": "main.js", "small-other": "other.js"},
            "dist": {"tarball": format!("http://{}/files/small.tgz", request.header("host"))},
        });
        Reply::json(json!({
            "name": "@example/small",
            "dist-tags": {"latest": "1.0.0"},
            "versions": {"1.0.0": version},
        }))
    })
}

/// One way in which an entry describes its launch.
struct Shape {
    for_runner: &'static str,
    for_package: &'static str,
    /// The entry point that must be started, and then its arguments.
    started: &'static str,
}

fn shape(for_runner: &'static str, for_package: &'static str, started: &'static str) -> Shape {
    Shape {
        for_runner,
        for_package,
        started,
    }
}

fn positionals(words: &str) -> Value {
    let words = words.split_whitespace();
    words
        .map(|word| json!({"type": "positional", "value": word}))
        .collect()
}

/// Probes the command of each shape, as a shell runs it.
fn assert_shapes_start(package: &Value, shapes: &[Shape]) {
    let home = TempDir::new().unwrap();
    let registry = small_registry(home.path());
    // A command that fails to name the registry must find nothing, and must stay on loopback.
    let empty_registry = format!("{}/empty", registry.url);

    for shape in shapes {
        let members = json!({
            "version": "1.0.0",
            "registryBaseUrl": registry.url,
            "runtimeArguments": positionals(&shape.for_runner.replace("URL", &registry.url)),
            "packageArguments": positionals(shape.for_package),
        });
        let server = Server::read(&json!({"packages": [with(package.clone(), members)]}));
        let line = options(&server).remove(0).command.unwrap();

        let mut probe = mcpdex("probe --json -- sh -c");
        probe
            .arg(format!("exec {line}"))
            .current_dir(&home)
            .env("HOME", home.path())
            .env("npm_config_registry", &empty_registry)
            .env("UV_INDEX_URL", &empty_registry)
            .env("npm_config_update_notifier", "false")
            .env("UV_NO_CONFIG", "1")
            .env("UV_PYTHON_DOWNLOADS", "never");
        let observation = run(&mut probe).json();

        let description = &observation["tools"][0]["description"];
        assert_eq!(description, shape.started, "{line}: {observation:#}");
    }
}

#[test]
fn npx_starts_each_shape_of_launch() {
    need!(program("python3"));
    need!(program("npx"));

    assert_shapes_start(
        &json!({"registryType": "npm", "identifier": "@example/small"}),
        &[
            shape("", "", "main"),
            shape(
                "npx -y @example/small@latest mcp",
                "--port 1",
                "main mcp --port 1",
            ),
            shape("--transport stdio", "", "main --transport stdio"),
            shape("-p @example/small", "a", "main a"),
            shape("--package=@example/small small-other", "a", "other a"),
            shape("@example/small small-other", "a", "other a"),
            shape("", "small-other a", "other a"),
            shape("--registry URL --experimental-vm-modules", "", "main"),
        ],
    );
}

#[test]
fn uvx_starts_each_shape_of_launch() {
    need!(program("python3"));
    need!(program("uvx"));

    assert_shapes_start(
        &json!({"registryType": "pypi", "identifier": "small", "runtimeHint": "python"}),
        &[
            shape("", "", "main"),
            shape("uvx small serve", "--port 1", "main serve --port 1"),
            shape("--transport stdio", "", "main --transport stdio"),
            shape("-m small.server", "a", "module a"),
            shape("", "-m small.server", "module"),
            shape("--from small[x]", "", "main +extra"),
            shape("--from small[x]", "small-other", "other +extra"),
            shape("small[x]@1.0.0", "a", "main +extra a"),
            shape("small-other --dir a", "", "other --dir a"),
            shape("--index-url URL/simple", "", "main"),
        ],
    );
}
