//! The command line of an OCI image.

use mcpdex_model::server::Package;

use super::{
    local_url::local_port,
    reference,
    runner::RunnerCommand,
    runtime_arguments::{RunnerOption, RuntimeArguments, first_word},
};
use crate::{inputs::InputReader, launch::NamedValue, text::Text};

/// A client has no terminal to give, and a detached container has no stdio.
const UNUSABLE_SWITCHES: &[&str] = &["-t", "--tty", "-it", "-ti", "-d", "--detach"];

pub fn build(
    package: &Package,
    command: &mut RunnerCommand,
    env: &[NamedValue],
    reader: &mut InputReader,
) {
    if is_image(package, &first_word(command.runtime.trailing.first())) {
        command.skip_word();
    }

    command.runtime.remove(UNUSABLE_SWITCHES);
    for option in &mut command.runtime.options {
        spell_out_home(option);
    }

    command.push("run");
    for switch in ["-i", "--rm"] {
        if !command.runtime.has_option(&[switch]) {
            command.push(switch);
        }
    }
    command.push_entry_options();

    if let Some(port) = local_port(&package.transport.url)
        && !is_reachable(&command.runtime)
    {
        let mapping = format!("127.0.0.1:{port}:{port}");
        let mapping = reader.url_template(&mapping, &package.transport.variables);
        command.push_option("-p", mapping);
    }

    // `-e NAME` passes the variable on, and keeps its value off the command line.
    for variable in env {
        if !is_passed_on(&command.runtime, &variable.name) {
            command.push_option("-e", Text::new(&variable.name));
        }
    }

    command.push(&reference::image(package));
}

/// Whether the entry's own options let the user's machine reach the container.
fn is_reachable(runtime: &RuntimeArguments) -> bool {
    let network = runtime.find(&["--network", "--net"]);
    runtime.has_option(&["-p", "--publish"]) || network.is_some_and(|option| option.value == "host")
}

/// Whether the entry's own options pass this variable on.
fn is_passed_on(runtime: &RuntimeArguments, name: &str) -> bool {
    let mut options = runtime.options.iter();
    options.any(|option| option.is_any_of(&["-e", "--env"]) && option.value == name)
}

/// No shell is there to expand the `~` of a volume, and Docker refuses it.
fn spell_out_home(option: &mut RunnerOption) {
    let is_literal = !option.words.iter().any(Text::has_placeholders);
    if let Some(rest) = option.value.strip_prefix("~/")
        && option.is_any_of(&["-v", "--volume"])
        && is_literal
    {
        *option = RunnerOption::new(&option.name, Text::new(&format!("$HOME/{rest}")));
    }
}

/// Whether `word` names the package's image, with any registry and any tag.
fn is_image(package: &Package, word: &str) -> bool {
    repository(word).eq_ignore_ascii_case(repository(&package.identifier))
}

/// `a/b` for `images.example/a/b:1`.
fn repository(image: &str) -> &str {
    let path = match image.split_once('/') {
        Some((host, path)) if host.contains(['.', ':']) => path,
        _ => image,
    };
    let name = path.split([':', '@']).next().unwrap_or_default();
    name.trim_start_matches("library/")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{package_command, positionals};

    #[test]
    fn the_image_is_named_once_after_options_that_a_client_can_use() {
        for (words, expected) in [
            ("run a/b:2", "images.example/a/b:2"),
            ("images.example/a/b serve", "images.example/a/b:2 serve"),
            ("-e K a/b@sha256:00", "-e K images.example/a/b:2"),
            ("-it -d", "images.example/a/b:2"),
            ("-v ~/x:/x", "-v <HOME>/x:/x images.example/a/b:2"),
        ] {
            let members = json!({
                "identifier": "images.example/a/b:2",
                "runtimeArguments": positionals(words),
            });

            let expected = format!("docker run -i --rm {expected}");
            assert_eq!(package_command("oci", members), expected);
        }
    }
}
