//! Reads any bytes as an entry, and checks what must hold for every entry that can be read.

#![no_main]

use mcpdex_model::{
    Entry, Observation, Server, ServerJson, diff, json,
    validate::{Policy, validate},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| check_entry(bytes));

fn check_entry(bytes: &[u8]) {
    let Ok(value) = json::parse(bytes, json::DEFAULT_MAX_DEPTH) else {
        return;
    };
    let Ok(mut entry) = Entry::read(value) else {
        return;
    };

    validating_twice_changes_nothing(&entry.document);
    install_commands_are_single_shell_lines(entry.document.server());

    for observation in &mut entry.observations {
        observation.conclude();
    }
    let observations = &entry.observations;
    for (before, after) in observations.iter().zip(observations.iter().rev()) {
        assert!(diff::between(before, before).is_empty());
        another_fingerprint_shows_as_a_difference(before, after);
    }
}

fn validating_twice_changes_nothing(document: &ServerJson) {
    let first = validate(document.value(), Policy::default());

    if first.is_valid() {
        let second = validate(&first.document, Policy::default());
        assert_eq!(second.document, first.document);
    }
}

fn install_commands_are_single_shell_lines(server: &Server) {
    let install = mcpdex_install::steps(server, mcpdex_install::CLIENTS);

    for option in install.options {
        let client_commands = option.clients.iter().flat_map(|steps| &steps.command);

        for command in client_commands.chain(&option.command) {
            assert!(shlex::split(command).is_some(), "{command}");
            assert!(!command.contains(['\n', '\0']), "{command}");
        }
    }
}

fn another_fingerprint_shows_as_a_difference(before: &Observation, after: &Observation) {
    let both_are_known = before.fingerprint.is_some() && after.fingerprint.is_some();

    if both_are_known && before.fingerprint != after.fingerprint {
        assert!(!diff::between(before, after).is_empty());
    }
}
