//! What `add` writes, `audit` reads back. The tests that need a registry are in `tests/it/client`.
#![allow(clippy::unwrap_used, reason = "a test may panic")]

use std::{
    collections::BTreeSet,
    env,
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use flate2::read::GzDecoder;
use mcpdex_client::{
    add::{Addition, Merged},
    config::{ConfigFile, places::CLIENTS},
    document::{Document, Syntax},
    launch::{Launch, Target},
};
use mcpdex_install::{Client, InstallOption, OptionKind, Os};
use mcpdex_model::{
    Server,
    lookup::{LookupKey, PackageIdentity, Wanted},
};
use serde_json::Value;

/// The reference data is not part of this repository.
fn real_entries() -> Option<Vec<Server>> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let folder = env::var_os("MCPDEX_TEST_SHARED").map_or(beside, PathBuf::from);
    let file = File::open(folder.join("data/registry-entries.jsonl.gz")).ok()?;

    let lines = BufReader::new(GzDecoder::new(file)).lines();
    let entries = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    Some(
        entries
            .map(|entry| Server::read(&entry["server"]))
            .collect(),
    )
}

fn parse(path: &Path, text: &str) -> ConfigFile {
    ConfigFile::new(path, Document::parse(text, Syntax::of(path)).unwrap()).unwrap()
}

/// Adds the steps to a file that has other settings, and reads the server back.
fn round_trip(path: &Path, steps: &str) -> Launch {
    let before = parse(
        path,
        match Syntax::of(path) {
            Syntax::Json => "\u{FEFF}{\r\n  \"theme\": \"dark\", // mine\r\n}",
            Syntax::Toml => "model = 'a' # mine",
            Syntax::Yaml => "extensions:\n  developer:\n    type: builtin\n",
        },
    );
    let addition = Addition::parse(steps, path, None).expect(steps);
    let Ok(Merged::Changed(splices)) = addition.merge_into(&before) else {
        panic!("it was not added: {steps}");
    };

    let mut after = parse(path, &before.document.spliced(&splices));
    assert!(
        matches!(addition.merge_into(&after), Ok(Merged::AlreadyThere { .. })),
        "{steps}"
    );
    assert_eq!(after.servers.len(), 1, "{steps}");
    after.servers.remove(0).launch
}

/// Whether a look-up of the launch would find the entry, at its version.
fn is_listed_by(server: &Server, launch: &Launch) -> bool {
    if let Some(indexed) = &launch.indexed {
        return indexed.is_listed_by(server);
    }
    launch
        .subjects()
        .any(|subject| match subject.checked().unwrap() {
            Wanted::Url(key) => {
                let mut urls = server.remotes.iter().map(|remote| remote.endpoint());
                urls.any(|url| LookupKey::of_url(&url).as_ref() == Some(&key))
            }
            Wanted::Package(identity) => server.packages.iter().any(|package| {
                let listed = PackageIdentity::from(&package.reference());
                let version = listed
                    .version
                    .as_deref()
                    .map(|version| version.trim_start_matches('v'));
                let own = identity
                    .version
                    .as_deref()
                    .map(|version| version.trim_start_matches('v'));
                listed.key == identity.key && version == own
            }),
        })
}

/// These steps name no public package and no whole URL, so there is nothing to match.
fn has_no_identity(option: &InstallOption, launch: &Launch) -> bool {
    let is_package = option.kind == OptionKind::Package;
    match launch.target {
        Target::Unknown(reason) => reason.contains("URL has a variable"),
        // The client only connects to the URL that the package is said to serve.
        Target::Url(_) => is_package,
        Target::Local => option.label.contains("cargo"),
        // One entry has a colon for the `@` before its digest, which its steps repair.
        Target::Package(_) => option.label.contains(":sha256:"),
    }
}

#[test]
fn every_real_entry_reads_back_from_every_clients_file() {
    let Some(entries) = real_entries() else {
        assert!(
            env::var_os("MCPDEX_TEST_REQUIRE").is_none(),
            "this test needs MCPDEX_TEST_SHARED"
        );
        return;
    };
    let clients: Vec<Client> = CLIENTS
        .iter()
        .map(|own| Client::find(own.id).unwrap())
        .collect();

    let mut matched = 0;
    let mut without_identity = 0;
    let mut doubted = BTreeSet::new();
    let mut wrong = Vec::new();
    for (index, server) in entries.iter().enumerate() {
        let os = if index % 4 == 0 {
            Os::Windows
        } else {
            Os::Posix
        };
        for option in mcpdex_install::options(os, server, &clients) {
            for config in option
                .clients
                .iter()
                .filter_map(|steps| steps.config.as_ref())
            {
                let launch = round_trip(Path::new(config.path), &config.text);
                if is_listed_by(server, &launch) {
                    if launch.indexed.is_none()
                        && let Target::Unknown(reason) = launch.target
                    {
                        doubted.insert(format!("{}: {reason}: {:?}", server.name, option.command));
                    }
                    matched += 1;
                } else if has_no_identity(&option, &launch) {
                    without_identity += 1;
                } else {
                    wrong.push(format!(
                        "{} {:?}: {:?}",
                        option.label, option.command, launch.target
                    ));
                    break;
                }
            }
        }
    }

    println!("{matched} matched, and {without_identity} have no identity");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(without_identity * 10 < matched);

    // Their packages are checked, but a collection would refuse them.
    println!("{doubted:#?}");
    assert!(doubted.len() * 100 < entries.len());
}

#[test]
fn every_client_of_the_install_steps_is_known_unless_it_has_no_file() {
    let ids = mcpdex_install::CLIENTS.iter().map(|client| client.id);
    let unknown: Vec<_> = ids
        .filter(|id| CLIENTS.iter().all(|own| own.id != *id))
        .collect();
    assert_eq!(unknown, ["chatgpt", "jetbrains", "generic"]);
}
