//! From a package to the command line that runs it.

use std::sync::LazyLock;

use mcpdex_model::{
    server::{Input, Package},
    text::{clip, one_line, regex},
};
use regex::Regex;

use crate::{
    OptionKind,
    launch::{Launch, Pairs, Plan, Reader},
    shell,
    text::Text,
};

pub fn plan(package: &Package, server_name: &str) -> Plan {
    let mut reader = Reader::default();
    let (mut command, mut download) = (None, None);
    let launch = match package.registry_type.as_str() {
        "mcpb" => {
            download = Some(package.identifier.clone()).filter(|url| url.starts_with("https://"));
            reader.notes.extend(
                package.file_sha256.as_ref().map(|sum| format!("Its SHA-256 should be {}.", one_line(sum, 64))),
            );
            Err("This is a bundle: download it, and open it with a client that installs .mcpb files, such as Claude Desktop.".into())
        }
        _ => local(package, &mut reader).and_then(|launch| {
            let Launch::Local { command: runner, args, env } = &launch else { return Ok(launch) };
            let line = [runner.clone()].into_iter().chain(args.iter().map(Text::shown));
            if matches!(package.transport.kind.as_str(), "stdio" | "") {
                command = Some(shell(line));
                return Ok(launch);
            }
            let assignments = env.iter().map(|(name, value)| format!("{name}={}", value.shown()));
            command =
                Some(shell((!env.is_empty()).then(|| "env".to_owned()).into_iter().chain(assignments).chain(line)));
            let is_local = ["//localhost", "//127.", "//0.0.0.0", "//{"].iter().any(|host| package.transport.url.contains(host));
            reader.notes.push(match is_local {
                true => "This package serves HTTP: start it with the command, then add its URL to your client.".into(),
                false => "The entry gives this package a URL on another machine, so these steps connect there and not to what you run.".into(),
            });
            reader.secret_owner = Some(server_name.to_owned());
            reader.remote(&package.transport, &url_variables(package))
        }),
    };
    if package.registry_type == "cargo" && launch.is_ok() {
        let version = package
            .version
            .iter()
            .flat_map(|version| ["--version", version]);
        let install = shell(
            ["cargo", "install", &package.identifier]
                .into_iter()
                .chain(version),
        );
        reader.notes.push(format!(
            "Install it first with: {install}. The program's name may differ from the crate's."
        ));
    }
    if let Some(culprit) = package
        .fetch_override()
        .filter(|culprit| launch.is_ok() && (culprit.starts_with('-') || culprit.contains('_')))
    {
        reader.notes.push(format!(
            "Read the command with care: \"{}\" changes what the runner fetches.",
            one_line(&culprit, 100)
        ));
    }
    let label = format!(
        "{} ({})",
        clip(&package.identifier, 200),
        clip(&package.registry_type, 40)
    );
    Plan {
        kind: OptionKind::Package,
        label,
        launch,
        command,
        download,
        settings: reader.settings,
        notes: reader.notes,
    }
}

/// A package's URL may name any of its variables and arguments.
fn url_variables(package: &Package) -> Vec<Input> {
    let inputs = package
        .environment_variables
        .iter()
        .chain(&package.runtime_arguments)
        .chain(&package.package_arguments);
    let under_each_name = |input: &Input| {
        let names = [
            Some(input.name.clone()),
            Some(input.name.trim_start_matches('-').to_owned()),
            input.value_hint.clone(),
        ];
        names
            .into_iter()
            .flatten()
            .map(|name| Input {
                name,
                ..input.clone()
            })
            .collect::<Vec<_>>()
    };
    inputs.flat_map(under_each_name).collect()
}

/// Whether the identifier and version can stand on a command line as a name, and as nothing else.
pub fn check_reference(package: &Package) -> Result<(), String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^(@[A-Za-z0-9][A-Za-z0-9_.-]*/)?[A-Za-z0-9][A-Za-z0-9_.-]*(\[[A-Za-z0-9_,.-]+\])?$")
    });
    static IMAGE: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z0-9][A-Za-z0-9_./:@-]*$"));
    static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z0-9][A-Za-z0-9_.+!-]*$"));
    let is_name = if package.registry_type == "oci" {
        &IMAGE
    } else {
        &NAME
    }
    .is_match(&package.identifier);
    match is_name && package.version.as_ref().is_none_or(|version| VERSION.is_match(version)) {
        true => Ok(()),
        false => Err("The package's identifier or version is not a plain one, so no command is offered for it.".into()),
    }
}

/// The base URL, unless it is its ecosystem's default or no URL at all.
fn other_base(package: &Package) -> Option<&str> {
    let base = package.registry_base_url.as_deref()?.trim_end_matches('/');
    let host = mcpdex_model::trust::host_of(base)
        .filter(|_| base.starts_with("https://") || base.starts_with("http://"))?;
    let owner = mcpdex_model::domain::registrable(&host);
    let is_default = match package.registry_type.as_str() {
        "npm" => ["org", "com"]
            .iter()
            .any(|suffix| owner.strip_suffix(suffix) == Some("npmjs.")),
        "oci" => owner == "docker.io" || owner == "docker.com",
        // These two are at their type's own name.
        kind => owner.strip_suffix(".org") == Some(kind),
    };
    (!is_default).then_some(base)
}

fn local(package: &Package, reader: &mut Reader) -> Result<Launch, String> {
    check_reference(package)?;
    let (id, hint) = (
        package.identifier.as_str(),
        package.runtime_hint.as_deref().unwrap_or_default(),
    );
    let pinned = |mark: &str| {
        package
            .version
            .as_ref()
            .map_or(id.to_owned(), |version| format!("{id}{mark}{version}"))
    };
    let env = reader.pairs(&package.environment_variables, "environment variable");
    let mut own = reader.arguments(&package.runtime_arguments);
    own.retain(|word| !["npx", "uvx", "docker", "run"].contains(&word.shown().as_str()));
    let words: Vec<_> = own.iter().map(Text::shown).collect();
    let has = |options: &[&str]| {
        words
            .iter()
            .any(|word| options.contains(&word.split('=').next().unwrap_or_default()))
    };
    if package.registry_type == "npm" && has(&["-c", "--call"]) {
        return Err(
            "The entry has its runner execute a command line of its own, so no steps are offered."
                .into(),
        );
    }
    // The runner takes its first bare word for the package, so that word and the rest go after the package.
    let first_bare = (0..words.len()).find(|at| package.is_bare_word(&words, *at));
    let mut trailing = own.split_off(first_bare.unwrap_or(own.len()));
    let is_package = |word: &str| {
        word.strip_prefix(id)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['@', ':', '=', '[']))
    };
    // With --from or --package, what follows is the name of a program.
    let source_at = (1..own.len()).find(|at| {
        package.registry_type != "oci"
            && ["--from", "--package", "-p", "--spec"].contains(&words[at - 1].as_str())
    });
    if let Some((at, version)) = source_at
        .zip(package.version.as_ref())
        .filter(|(at, _)| is_package(&words[*at]))
    {
        let name = format!(
            "{id}{}",
            words[at][id.len()..]
                .split(['@', '='])
                .next()
                .unwrap_or_default()
        );
        own[at] = Text::literal(&format!(
            "{name}{}{version}",
            if package.registry_type == "npm" {
                "@"
            } else {
                "=="
            }
        ));
    }
    if source_at.is_none()
        && trailing
            .first()
            .is_some_and(|word| is_package(&word.shown()))
    {
        trailing.remove(0);
    }
    let target = |mark: &str| {
        if source_at.is_some() {
            trailing.is_empty().then(|| id.to_owned())
        } else {
            Some(pinned(mark))
        }
    };
    let base = |option: &str, suffix: &str| {
        other_base(package)
            .map(|base| {
                [
                    option.to_owned(),
                    format!("{}{suffix}", base.trim_end_matches(suffix)),
                ]
            })
            .into_iter()
            .flatten()
    };
    let (runner, before, after): (&str, Vec<&str>, Vec<String>) =
        match (package.registry_type.as_str(), hint) {
            ("npm", "bunx") => (
                hint,
                vec![],
                base("--registry", "").chain(target("@")).collect(),
            ),
            ("npm", _) => (
                "npx",
                if has(&["-y", "--yes"]) {
                    vec![]
                } else {
                    vec!["-y"]
                },
                base("--registry", "").chain(target("@")).collect(),
            ),
            ("pypi", "pipx") => (
                hint,
                vec!["run"],
                base("--index-url", "/simple").chain(target("==")).collect(),
            ),
            ("pypi", _) => (
                "uvx",
                vec![],
                base("--index-url", "/simple").chain(target("@")).collect(),
            ),
            ("nuget", _) => {
                let separator = (!package.package_arguments.is_empty()).then(|| "--".to_owned());
                (
                    "dnx",
                    vec![],
                    [pinned("@"), "--yes".into()]
                        .into_iter()
                        .chain(base("--source", ""))
                        .chain(separator)
                        .collect(),
                )
            }
            ("oci", _) => {
                let missing = ["-i", "--rm"].into_iter().filter(|switch| !has(&[switch]));
                let port = package
                    .transport
                    .url
                    .split_once("//localhost:")
                    .and_then(|(_, rest)| rest.split('/').next()?.parse::<u16>().ok());
                let port = port.filter(|_| !has(&["-p", "--publish", "--network"]));
                own.extend(port.into_iter().flat_map(|port| {
                    [
                        Text::literal("-p"),
                        Text::literal(&format!("127.0.0.1:{port}:{port}")),
                    ]
                }));
                (
                    if hint == "podman" { hint } else { "docker" },
                    ["run"].into_iter().chain(missing).collect(),
                    image_words(package, &env),
                )
            }
            ("cargo", _) => {
                own.clear();
                (id, vec![], vec![])
            }
            (other, _) => {
                return Err(format!(
                    "There is no known way to run a package of the type \"{}\".",
                    one_line(other, 40)
                ));
            }
        };
    let mut args: Vec<_> = before.into_iter().map(Text::literal).chain(own).collect();
    args.extend(
        after
            .iter()
            .map(|word| Text::literal(word))
            .chain(trailing)
            .chain(reader.arguments(&package.package_arguments)),
    );
    Launch::Local {
        command: runner.to_owned(),
        args,
        env,
    }
    .checked()
}

fn image_words(package: &Package, env: &Pairs) -> Vec<String> {
    let id = &package.identifier;
    let has_host = id
        .split_once('/')
        .is_some_and(|(first, _)| first.contains(['.', ':']));
    let has_tag = id
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains([':', '@']));
    let host = other_base(package)
        .filter(|_| !has_host)
        .and_then(|base| base.split_once("://"));
    let host = host
        .map(|(_, host)| format!("{host}/"))
        .filter(|host| host.starts_with(char::is_alphanumeric));
    let tag = package
        .version
        .as_ref()
        .filter(|_| !has_tag)
        .map(|version| format!(":{version}"));
    let image = format!(
        "{}{id}{}",
        host.unwrap_or_default(),
        tag.unwrap_or_default()
    );
    env.iter()
        .flat_map(|(name, _)| ["-e".to_owned(), name.clone()])
        .chain([image])
        .collect()
}
