//! The commands of the install steps run: on stand-ins for every real entry, and on the real `npx`
//! and `uvx` for a package that is served on loopback.

use std::{collections::BTreeMap, fs, path::Path};

use mcpdex_install::{Client, InstallOption, OptionKind, steps};
use mcpdex_model::{Server, server::Package};
use tempfile::TempDir;

use crate::{importing::observed_entry, real_data::real_entries, support::*};

const STAND_INS: &str = include_str!("launches/stand_ins.py");
const BUILD: &str = include_str!("launches/build.py");

/// Shell functions that take the runners' places, and only write down their words.
const RECORDERS: &str = r#"
record() { printf '%s\0' "$@"; echo; }
for runner in npx bunx uvx pipx dnx docker podman; do eval "$runner() { record $runner \"\$@\"; }"; done
env() { while case $1 in *=*) true;; *) false;; esac; do shift; done; "$@"; }
PATH=/nonexistent
"#;

fn options(server: &Server) -> Vec<InstallOption> {
    steps(server, &[Client::find("generic").unwrap()]).options
}

/// The command of one real package.
struct RealLaunch {
    package: Package,
    command: String,
    /// Where the client connects, if the package serves HTTP.
    url: Option<String>,
}

fn real_launches(server: &Server) -> Vec<RealLaunch> {
    let options = options(server).into_iter();
    let of_packages = options.filter(|option| option.kind == OptionKind::Package);

    let mut launches = Vec::new();
    for (package, option) in server.packages.iter().zip(of_packages) {
        // A crate has no runner.
        let Some(command) = option.command.filter(|_| package.registry_type != "cargo") else {
            continue;
        };
        let url = option.clients[0].config.as_ref().and_then(|config| {
            let file: Value = serde_json::from_str(&config.text).unwrap();
            let settings = file["mcpServers"].as_object()?.values().next()?;
            settings["url"].as_str().map(str::to_owned)
        });
        let package = package.clone();
        launches.push(RealLaunch {
            package,
            command,
            url,
        });
    }
    launches
}

/// What each runner makes of its command, after a real shell has split it into words.
fn read_by_stand_ins(launches: &[RealLaunch]) -> Vec<Value> {
    let folder = TempDir::new().unwrap();
    let commands: Vec<&str> = launches.iter().map(|launch| &*launch.command).collect();
    let script = format!("{RECORDERS}{}\n", commands.join("\n"));
    fs::write(folder.path().join("commands.sh"), script).unwrap();
    fs::write(folder.path().join("stand_ins.py"), STAND_INS).unwrap();

    let mut shell = command("sh", "-c 'sh commands.sh | python3 stand_ins.py'");
    let printed = run(shell.current_dir(&folder)).ok();
    let lines = printed.lines();
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// What is wrong with a launch, given what its runner made of it.
fn fault(launch: &RealLaunch, read: &Value) -> Option<String> {
    if let Some(error) = read["error"].as_str() {
        return Some(error.to_owned());
    }

    let package = &launch.package;
    let fetched = read["package"].as_str().unwrap();
    let name = package.identifier.split([':', '[']).next().unwrap();
    let name = name.split("@sha256").next().unwrap();
    if !fetched.eq_ignore_ascii_case(name) && !fetched.ends_with(&format!("/{name}")) {
        return Some(format!("it fetches {fetched}"));
    }

    let version = package.version.as_deref().unwrap_or_default();
    let is_numbered = version.starts_with(|c: char| c.is_ascii_digit());
    if is_numbered && !package.identifier.contains(':') && read["version"] != version {
        return Some(format!("it fetches version {}", read["version"]));
    }

    let without_host = name.trim_start_matches("docker.io/");
    for argument in read["arguments"].as_array().unwrap() {
        let argument = argument.as_str().unwrap();
        let word = argument.split([':', '[']).next().unwrap();
        if word == name || word == without_host || word.starts_with(&format!("{name}@")) {
            return Some("the package is named again".to_owned());
        }
    }

    url_fault(launch.url.as_deref()?, read)
}

fn url_fault(url: &str, read: &Value) -> Option<String> {
    if url.contains("//0.0.0.0") || url.contains('{') {
        return Some(format!("no client can connect to {url}"));
    }

    let authority = url.split('/').nth(2)?;
    let (host, port) = authority.split_once(':')?;
    let is_local = ["localhost", "127.0.0.1"].contains(&host);
    let is_published = read["ports"].as_array()?.contains(&json!(port));
    (is_local && !is_published).then(|| format!("the port of {url} is not published"))
}

/// Whether the entry gets steps, or why not.
fn coverage(server: &Server) -> String {
    let options = options(server);
    let refusal = |option: &InstallOption| option.clients[0].unsupported.clone();

    if options.iter().any(|option| refusal(option).is_none()) {
        return "Has steps.".to_owned();
    }
    let first = options.first().and_then(refusal);
    first.unwrap_or_else(|| "The entry lists no remote and no package.".to_owned())
}

#[test]
fn every_real_command_is_one_that_its_runner_reads_as_meant() {
    need!(program("python3"));
    let entries = need!(real_entries());
    let servers: Vec<Server> = entries
        .iter()
        .map(|entry| Server::read(&entry["server"]))
        .collect();
    let launches: Vec<RealLaunch> = servers.iter().flat_map(real_launches).collect();

    let read = read_by_stand_ins(&launches);

    assert_eq!(read.len(), launches.len());
    let mut faults = Vec::new();
    for (launch, read) in launches.iter().zip(&read) {
        faults.extend(fault(launch, read).map(|fault| format!("{fault}: {}", launch.command)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    let mut counts = BTreeMap::new();
    for server in &servers {
        *counts.entry(coverage(server)).or_insert(0) += 1;
    }
    println!(
        "{} commands were read. Entries: {counts:#?}",
        launches.len()
    );
    assert!(counts["Has steps."] > 4000, "{counts:#?}");
}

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

#[test]
fn the_steps_follow_what_was_observed_of_each_endpoint() {
    let dead = "https://dead.example/mcp";
    let locked = "https://locked.example/mcp";
    let remotes = [dead, locked].map(|url| json!({"type": "streamable-http", "url": url}));
    let server = with(entry("com.example/two", "1"), json!({"remotes": remotes}));
    let auth = json!({"kind": "api_key", "required": true});
    let mut observed = observed_entry(server, json!({"url": dead, "outcome": "unreachable"}));
    let observations = observed["_meta"]["dev.mcpdex/observations"].as_array_mut();
    observations
        .unwrap()
        .push(json!({"url": locked, "outcome": "auth_required", "auth": auth}));

    let db = Db::sqlite();
    db.run_with_file("import FILE", &observed.to_string()).ok();
    let registry = db.serve("--no-worker");

    let install = registry
        .get(&format!("{X}/servers/com.example%2Ftwo/install"))
        .json;
    let options = &install["options"];
    has(options[0]["label"].as_str().unwrap(), locked);
    has(
        &options[0]["notes"].to_string(),
        "does not say how to send one",
    );
    has(&options[1]["notes"].to_string(), "was down");

    let page = registry.get("/servers/com.example/two").text;
    has(&page, "does not say how to send one");
    has(&page, "was down when it was last checked");
}
