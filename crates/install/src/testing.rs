//! Builders for the unit tests. Each takes the JSON members that differ from a plain example.

use mcpdex_model::{
    Server,
    server::{Input, Package},
};
use serde_json::{Value, json};

use crate::{Config, Format, plan::Plan};

pub const SERVER_NAME: &str = "com.example/weather";
pub const URL: &str = "https://w.example/mcp";
/// The variable for a secret called `token` that is sent to [`SERVER_NAME`].
pub const TOKEN_ID: &str = "WEATHER_TOKEN_FBE43C2E629B";

pub fn merged(mut object: Value, members: Value) -> Value {
    for (key, value) in members.as_object().unwrap() {
        object[key] = value.clone();
    }
    object
}

pub fn server(members: Value) -> Server {
    let plain = json!({"name": SERVER_NAME, "version": "7"});
    Server::read(&merged(plain, members))
}

pub fn remote(members: Value) -> Value {
    merged(json!({"type": "streamable-http", "url": URL}), members)
}

pub fn package(registry_type: &str, members: Value) -> Value {
    let plain = json!({
        "registryType": registry_type,
        "identifier": "pkg",
        "version": "1.0.0",
        "transport": {"type": "stdio"},
    });
    merged(plain, members)
}

/// One positional argument for each word.
pub fn positionals(words: &str) -> Value {
    words
        .split(' ')
        .map(|word| json!({"type": "positional", "value": word}))
        .collect()
}

pub fn read_package(registry_type: &str, members: Value) -> Package {
    let mut server = server(json!({"packages": [package(registry_type, members)]}));
    server.packages.remove(0)
}

pub fn input(members: Value) -> Input {
    let mut package = read_package("npm", json!({"packageArguments": [members]}));
    package.package_arguments.remove(0)
}

pub fn package_plan(registry_type: &str, members: Value) -> Plan {
    crate::package::plan(&read_package(registry_type, members), SERVER_NAME)
}

/// The package's command, without its quotes.
pub fn package_command(registry_type: &str, members: Value) -> String {
    let command = package_plan(registry_type, members).command.unwrap();
    shlex::split(&command).unwrap().join(" ")
}

pub fn parsed(config: &Config) -> Value {
    match config.format {
        Format::Json => serde_json::from_str(&config.text).unwrap(),
        Format::Toml => toml::from_str(&config.text).unwrap(),
        Format::Yaml => serde_norway::from_str(&config.text).unwrap(),
    }
}
