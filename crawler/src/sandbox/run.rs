//! Starts an installed package in a jail with no network, and lists its tools.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mcpdex_model::{Observation, Outcome, server::Package};
use mcpdex_probe::{Prober, spawn_piped};

use super::{
    Sandbox, failure,
    install::{Installed, PACKAGE_FOLDER},
    jail::Mount,
    settings::MIB,
    usage,
};

/// Stands in for each required setting that the entry gives no value.
const DUMMY_VALUE: &str = "mcpdex-dummy-value";
/// If a program fails with one of these words, it probably lacks a setting.
const MISSING_SETTING_WORDS: [&str; 5] = [
    "api key",
    "api_key",
    "token",
    "environment variable",
    "credential",
];

impl Sandbox {
    pub(super) async fn run(
        &self,
        prober: &Prober,
        package: &Package,
        installed: &Installed,
    ) -> Observation {
        let command_line = command_line(package, &installed.program);
        let limits = self.settings.run_limits();
        let mounts = [Mount::ReadOnly {
            outside: &installed.folder,
            inside: PACKAGE_FOLDER,
        }];

        // The probe may start the program more than once. The watch on memory follows the latest.
        let process_id = AtomicU32::new(0);
        let start = || {
            let child = spawn_piped(self.jail.command(limits, &mounts, &command_line))?;
            process_id.store(child.id().unwrap_or(0), Relaxed);
            Ok(child)
        };

        let mut observation = tokio::select! {
            observation = prober.probe_program(&start) => observation,
            () = usage::until_memory_exceeds(&process_id, limits.memory_bytes) => {
                return out_of_memory(limits.memory_bytes);
            }
        };

        if lacks_real_settings(&observation, &command_line) {
            mark_as_needing_input(&mut observation);
        }
        observation
    }
}

/// The entry's variables are set by `env`, inside the jail and after its limits, because some of
/// them can load code.
fn command_line(package: &Package, program: &str) -> Vec<String> {
    let invocation = mcpdex_install::Invocation::new(package, DUMMY_VALUE);

    let mut words = vec!["env".to_owned()];
    for variable in invocation.environment {
        words.push(format!("{}={}", variable.name, variable.value));
    }
    words.push(format!("PYTHONPATH={PACKAGE_FOLDER}"));
    words.push(program.to_owned());
    words.extend(invocation.arguments);

    // A program cannot be started with a NUL in an argument.
    words.iter().map(|word| word.replace('\0', "")).collect()
}

fn out_of_memory(limit_bytes: u64) -> Observation {
    let limit_mib = limit_bytes / MIB;
    failure(format!(
        "The package was stopped: it used more than {limit_mib} MiB of memory."
    ))
}

/// Whether the program never spoke MCP, and a missing setting is the likely cause.
fn lacks_real_settings(observation: &Observation, command_line: &[String]) -> bool {
    let has_started = observation.era.is_some() || observation.outcome == Outcome::Ok;
    if has_started {
        return false;
    }

    let detail = observation.detail.as_deref().unwrap_or_default();
    let detail = detail.to_lowercase();
    let asks_for_a_setting = MISSING_SETTING_WORDS
        .iter()
        .any(|word| detail.contains(word));
    let got_a_dummy = command_line.iter().any(|word| word.contains(DUMMY_VALUE));

    asks_for_a_setting || got_a_dummy
}

fn mark_as_needing_input(observation: &mut Observation) {
    let detail = observation.detail.take().unwrap_or_default();

    observation.outcome = Outcome::NeedsInput;
    observation.detail = Some(format!(
        "The package did not start without real settings; \
         its owner can report its tools instead. {detail}"
    ));
}

#[cfg(test)]
mod tests {
    use mcpdex_model::{Server, Source, observation::Era};
    use serde_json::json;

    use super::*;

    #[test]
    fn variables_are_set_inside_the_jail() {
        let server = Server::read(&json!({"packages": [{
            "registryType": "npm",
            "identifier": "weather",
            "environmentVariables": [{"name": "KEY", "isRequired": true}],
            "packageArguments": [{"type": "positional", "value": "serve"}],
        }]}));

        assert_eq!(
            command_line(&server.packages[0], "/package/bin/wea\0ther"),
            [
                "env",
                "KEY=mcpdex-dummy-value",
                "PYTHONPATH=/package",
                "/package/bin/weather",
                "serve",
            ]
        );
    }

    #[test]
    fn a_missing_setting_is_blamed_only_if_the_program_never_spoke() {
        let crash = |detail: &str| failure(detail.into());
        let late_crash = Observation {
            era: Some(Era::Modern),
            ..crash("Bad token")
        };
        let success = Observation::new(Outcome::Ok, Source::Sandbox);
        let cases = [
            (crash("Set an API Key"), "serve", true),
            (crash("Segmentation fault"), DUMMY_VALUE, true),
            (crash("Segmentation fault"), "serve", false),
            (late_crash, DUMMY_VALUE, false),
            (success, DUMMY_VALUE, false),
        ];

        for (observation, argument, expected) in cases {
            let lacks = lacks_real_settings(&observation, &[argument.into()]);
            assert_eq!(lacks, expected, "{argument} {:?}", observation.detail);
        }
    }
}
