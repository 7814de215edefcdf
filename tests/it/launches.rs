//! The install steps of the real entries, read by stand-ins for the runners. Nothing is fetched.

mod real_runners;

use std::{collections::BTreeMap, fs};

use mcpdex_install::{CLIENTS, Client, InstallOption, OptionKind, Os, Steps, steps, steps_on};
use mcpdex_model::{Server, server::Package};
use tempfile::TempDir;

use crate::{install::parse_config, real_data::real_entries, support::*};

const STAND_INS: &str = include_str!("launches/stand_ins.py");

/// Shell functions that take the runners' places, and only write down their words.
const RECORDERS: &str = r#"
record() { printf '%s\0' "$@"; echo; }
for runner in npx bunx uvx pipx dnx docker podman; do eval "$runner() { record $runner \"\$@\"; }"; done
env() { while case $1 in *=*) true;; *) false;; esac; do shift; done; "$@"; }
PATH=/nonexistent
"#;

fn real_servers() -> Option<Vec<Server>> {
    let entries = real_entries()?;
    let servers = entries.iter().map(|entry| Server::read(&entry["server"]));
    Some(servers.collect())
}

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
    let servers = need!(real_servers());
    let launches: Vec<RealLaunch> = servers.iter().flat_map(real_launches).collect();

    let read = read_by_stand_ins(&launches);

    assert_eq!(read.len(), launches.len());
    let mut faults = Vec::new();
    for (launch, read) in launches.iter().zip(&read) {
        faults.extend(fault(launch, read).map(|fault| format!("{fault}: {}", launch.command)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    println!("{} commands were read.", launches.len());
}

/// docs/api.md states these figures.
#[test]
fn most_real_entries_get_steps() {
    let mut counts = BTreeMap::new();
    for server in need!(real_servers()) {
        *counts.entry(coverage(&server)).or_insert(0) += 1;
    }

    let expected = [
        ("Has steps.", 4247),
        ("The entry lists no remote and no package.", 112),
        ("This is a bundle:", 96),
    ];
    assert_eq!(counts.len(), expected.len(), "{counts:#?}");
    for ((reason, count), (start, expected_count)) in counts.iter().zip(expected) {
        has(reason, start);
        assert_eq!(*count, expected_count, "{reason}");
    }
}

#[test]
fn real_entries_with_an_unusual_launch_get_the_right_command() {
    let servers = need!(real_servers());

    for (name, expected) in [
        (
            "io.github.Memphora/memphora",
            "--from memphora-mcp==0.1.2 python -m memphora_mcp.server",
        ),
        (
            "io.github.KaiErikNiermann/pypreset",
            "--from pypreset[mcp]==0.3.0 pypreset",
        ),
        (
            "io.github.svnscha/mcp-windbg",
            "mcp-windbg@0.12.2 --transport streamable-http --port 8000",
        ),
        (
            "io.github.yarnabrina/mcp-learning",
            "mcp-server --log_level WARNING",
        ),
        (
            "io.github.Anthony-Marcovecchio/prodlint",
            "-p prodlint@0.9.2 prodlint-mcp",
        ),
        (
            "io.github.googleapis/genai-toolbox",
            "--address 0.0.0.0 --port 5000",
        ),
    ] {
        let versions = servers.iter().filter(|server| server.name == name);
        let commands: Vec<String> = versions
            .flat_map(real_launches)
            .map(|launch| shlex::split(&launch.command).unwrap().join(" "))
            .collect();

        let is_found = commands.iter().any(|command| command.ends_with(expected));
        assert!(is_found, "{name}: {commands:#?}");
    }
}

/// The program and the arguments in a client's settings, wherever that client keeps them.
fn words_in(settings: &Value) -> Option<Vec<String>> {
    let members = settings.as_object()?;
    let program = members.get("command").or(members.get("cmd"));

    let mut words = match program {
        Some(Value::Array(words)) => words.clone(),
        Some(Value::String(program)) => vec![json!(program)],
        _ => return members.values().find_map(words_in),
    };
    words.extend_from_slice(settings["args"].as_array().map_or(&[], Vec::as_slice));
    Some(serde_json::from_value(json!(words)).unwrap())
}

/// Checks that a client's file and command start what `expected` does.
fn assert_client_starts(os: Os, client: &Steps, expected: &[String]) {
    let place = format!("{} on {os}", client.client);

    for config in client.config.iter().chain(&client.alternative_config) {
        let mut words = words_in(&parse_config(config.format, &config.text)).unwrap();
        if os == Os::Windows && words[0] == "cmd" {
            assert_eq!(words[1], "/c", "{place}");
            words.drain(..2);
        }
        // VS Code writes a placeholder as an input.
        let plain = |words: &[String]| {
            let line = words.join("\n").replace("${input:", "<");
            line.replace('}', ">")
        };
        assert_eq!(plain(&words), plain(expected), "{place}");
    }

    // VS Code's command carries its settings as JSON, and PowerShell is not here to split a line.
    if let Some(command) = &client.command
        && client.client != "vscode"
        && os == Os::Posix
    {
        let mut words = shlex::split(command).unwrap();
        let separator = words.iter().position(|word| word == "--").unwrap();
        words.remove(separator);
        assert!(words.ends_with(expected), "{place}: {command}");
    }
}

/// The stand-ins read one command of each package. This shows that it is every client's.
#[test]
fn every_client_starts_the_command_that_was_checked() {
    let mut checked = 0;

    for mut server in need!(real_servers()) {
        server.remotes.clear();
        server.packages.retain(|package| {
            let has_arguments =
                !package.runtime_arguments.is_empty() || !package.package_arguments.is_empty();
            has_arguments && package.transport.kind == "stdio"
        });

        for os in [Os::Posix, Os::Windows] {
            let for_clients = steps_on(os, &server, CLIENTS).options;
            for (plain, option) in options(&server).iter().zip(for_clients) {
                let Some(command) = &plain.command else {
                    continue;
                };
                let expected = shlex::split(command).unwrap();
                for client in &option.clients {
                    assert_client_starts(os, client, &expected);
                }
                checked += 1;
            }
        }
    }

    assert!(checked > 200, "{checked}");
}
