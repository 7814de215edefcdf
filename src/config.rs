//! `mcpdex config`: the settings that `serve` would run with, and where each comes from.

use clap::{Arg, ArgMatches, Command, parser::ValueSource};
use serde::Serialize;
use serde_json::{Map, json};

use crate::{redact, report::Report};

#[derive(Serialize)]
struct Setting {
    values: Vec<String>,
    source: &'static str,
    variable: String,
}

/// `cli` and `matches` are those of the whole command line.
pub fn run(mut cli: Command, matches: &ArgMatches) -> Report {
    // This copies the global flags into each subcommand.
    cli.build();
    let Some(command) = cli.find_subcommand("config") else {
        return Report::silent();
    };
    let Some(matches) = matches.subcommand_matches("config") else {
        return Report::silent();
    };

    let mut text = String::new();
    let mut settings_by_flag = Map::new();
    for argument in command.get_arguments() {
        let Some(setting) = Setting::read(argument, matches) else {
            continue;
        };

        let flag = argument.get_long().unwrap_or_default();
        let values = setting.values.join(", ");
        text += &format!("--{flag:<28} {:<12} {values}\n", setting.source);
        settings_by_flag.insert(flag.to_owned(), json!(setting));
    }

    Report::new(text, settings_by_flag)
}

impl Setting {
    /// `None` for a flag with no variable, such as `--help`, which is not a setting.
    fn read(argument: &Arg, matches: &ArgMatches) -> Option<Self> {
        let variable = argument.get_env()?.to_string_lossy().into_owned();
        let id = argument.get_id().as_str();

        let raw_values = matches.get_raw(id).unwrap_or_default();
        let values = raw_values
            .map(|value| without_secrets(argument, &value.to_string_lossy()))
            .collect();

        let source = match matches.value_source(id) {
            Some(ValueSource::CommandLine) => "flag",
            Some(ValueSource::EnvVariable) => "environment",
            Some(_) => "default",
            None => "unset",
        };

        Some(Self {
            values,
            source,
            variable,
        })
    }
}

/// A flag is secret if it is declared with `hide_env_values`.
fn without_secrets(argument: &Arg, value: &str) -> String {
    if argument.is_hide_env_values_set() {
        redact::secret(value)
    } else {
        redact::credentials(value)
    }
}
