#![no_main]

use mcpdex_model::{Entry, diff, json, validate};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(value) = json::parse(bytes, json::DEFAULT_MAX_DEPTH) else {
        return;
    };
    let Ok(mut entry) = Entry::read(value) else {
        return;
    };
    let report = validate::validate(entry.document.value(), validate::Policy::default());
    if report.is_valid() {
        assert_eq!(
            validate::validate(&report.document, validate::Policy::default()).document,
            report.document
        );
    }
    for option in
        mcpdex_install::steps(entry.document.server(), mcpdex_install::CLIENTS).options
    {
        for command in option
            .clients
            .iter()
            .filter_map(|steps| steps.command.as_ref())
            .chain(&option.command)
        {
            assert!(
                shlex::split(command).is_some() && !command.contains(['\n', '\0']),
                "{command}"
            );
        }
    }
    entry
        .observations
        .iter_mut()
        .for_each(|seen| seen.conclude());
    for (before, after) in entry
        .observations
        .iter()
        .zip(entry.observations.iter().rev())
    {
        assert!(diff::between(before, before).is_empty());
        let is_known = before.fingerprint.is_some() && after.fingerprint.is_some();
        assert!(
            !is_known
                || before.fingerprint == after.fingerprint
                || !diff::between(before, after).is_empty()
        );
    }
});
