//! Makes the command of a package that serves HTTP agree with the URL that the client connects to.
//!
//! The URL may name any of the package's variables and arguments: `{PORT}`, `{--port}` or a hint.

use std::borrow::Cow;

use mcpdex_model::server::{Input, Package, fill_template};

const MAX_URL_VARIABLES: usize = 8;
const MAX_VALUE_LENGTH: usize = 200;

const LOOPBACK: &str = "127.0.0.1";
/// A server can listen on these, but a client cannot connect to them.
const ANY_ADDRESS: &[&str] = &["0.0.0.0", "[::]"];

/// The package with the known values in its URL, and with the inputs that give them required.
pub fn link(package: &Package) -> Cow<'_, Package> {
    if package.transport.url.is_empty() {
        return Cow::Borrowed(package);
    }

    let mut linked = package.clone();
    for name in variable_names(&package.transport.url) {
        link_variable(&mut linked, &name);
    }

    let url = &mut linked.transport.url;
    if let Some(address) = Address::of(url)
        && ANY_ADDRESS.contains(&address.host)
    {
        *url = url.replacen(address.host, LOOPBACK, 1);
    }
    Cow::Owned(linked)
}

/// The URL's port, which may be a `{variable}`. `None` if the URL is on another machine.
pub fn local_port(url: &str) -> Option<&str> {
    let address = Address::of(url)?;
    let is_users_choice = address.host.starts_with('{') && address.host.ends_with('}');
    (is_loopback(address.host) || is_users_choice).then_some(address.port)
}

struct Address<'a> {
    host: &'a str,
    port: &'a str,
}

impl<'a> Address<'a> {
    fn of(url: &'a str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let authority = rest.split(['/', '?', '#']).next()?;

        Some(match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => Self { host, port },
            _ => Self {
                host: authority,
                port: if scheme == "https" { "443" } else { "80" },
            },
        })
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

fn variable_names(url: &str) -> Vec<String> {
    let mut names = Vec::new();
    fill_template(url, |name, _| {
        if names.len() < MAX_URL_VARIABLES && !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
        None
    });
    names
}

fn link_variable(package: &mut Package, name: &str) {
    let reference = format!("{{{name}}}");
    let is_host = Address::of(&package.transport.url).is_some_and(|url| url.host == reference);
    let is_container_host = is_host && package.registry_type == "oci" && !has_host_network(package);

    // Of several inputs with this name, the first that has a value counts.
    let sources = inputs_mut(package).filter(|input| gives(input, name));
    let Some(input) = sources.min_by_key(|input| known_value(source(input, name)).is_none()) else {
        return;
    };
    input.is_required = true;

    let source = source_mut(input, name);
    let Some(value) = known_value(source).map(str::to_owned) else {
        let variable = Input {
            name: name.to_owned(),
            value: None,
            ..source.clone()
        };
        package.transport.variables.push(variable);
        return;
    };

    // A published port does not reach a server that listens on the container's own loopback.
    if is_container_host && is_loopback(&value) && is_listen_address(name) {
        source.value = Some(ANY_ADDRESS[0].to_owned());
    }

    package.transport.url = package
        .transport
        .url
        .replacen(&reference, &value, MAX_URL_VARIABLES);
    share(package, name, &value);
}

/// Whether a variable of this name says where to listen. One such as `FQDN` is a public name.
fn is_listen_address(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["host", "addr", "bind", "listen"]
        .iter()
        .any(|word| name.contains(word))
}

/// Gives the value to arguments that use `{name}` without a value of their own, as `-p` often does.
fn share(package: &mut Package, name: &str, value: &str) {
    let reference = format!("{{{name}}}");
    for input in inputs_mut(package) {
        let uses_it = input
            .value_or_default()
            .is_some_and(|text| text.contains(&reference));
        if uses_it && known_value(source(input, name)).is_none() {
            let variable = Input {
                name: name.to_owned(),
                value: Some(value.to_owned()),
                ..Input::default()
            };
            input.variables.insert(0, variable);
        }
    }
}

fn inputs_mut(package: &mut Package) -> impl Iterator<Item = &mut Input> {
    let variables = package.environment_variables.iter_mut();
    variables
        .chain(&mut package.runtime_arguments)
        .chain(&mut package.package_arguments)
}

fn has_host_network(package: &Package) -> bool {
    package.runtime_arguments.iter().any(|argument| {
        let value = argument.value_or_default().unwrap_or_default();
        let is_named = argument.name.starts_with("--net") && value == "host";
        is_named || matches!(value, "--network=host" | "--net=host")
    })
}

/// Whether `{name}` means this input, or one of its own variables.
fn gives(input: &Input, name: &str) -> bool {
    let bare_name = input.name.trim_start_matches('-');
    bare_name.eq_ignore_ascii_case(name.trim_start_matches('-'))
        || input.value_hint.as_deref() == Some(name)
        || input.variables.iter().any(|variable| variable.name == name)
}

/// Which of the input's own variables holds the value: the one called `name`, or the one that is
/// the input's whole value.
fn source_index(input: &Input, name: &str) -> Option<usize> {
    let whole = input.value.as_deref().unwrap_or_default();
    let whole = whole
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    let mut variables = input.variables.iter();
    variables.position(|variable| variable.name == name || Some(variable.name.as_str()) == whole)
}

fn source<'a>(input: &'a Input, name: &str) -> &'a Input {
    source_index(input, name).map_or(input, |index| &input.variables[index])
}

fn source_mut<'a>(input: &'a mut Input, name: &str) -> &'a mut Input {
    match source_index(input, name) {
        Some(index) => &mut input.variables[index],
        None => input,
    }
}

fn known_value(input: &Input) -> Option<&str> {
    let value = input.value_or_default()?;
    let is_usable = !input.is_secret && !value.contains('{') && value.len() <= MAX_VALUE_LENGTH;
    is_usable.then_some(value)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{
        launch::Launch,
        testing::{merged, package_command, package_plan, positionals},
    };

    #[track_caller]
    fn assert_launch(url: &str, members: Value, expected_command: &str, expected_url: &str) {
        let transport = json!({"transport": {"type": "streamable-http", "url": url}});
        let members = merged(transport, members);

        assert_eq!(package_command("oci", members.clone()), expected_command);
        let Ok(Launch::Remote(remote)) = package_plan("oci", members).launch else {
            panic!("the client should connect to a URL");
        };
        assert_eq!(remote.url.to_string(), expected_url);
    }

    #[test]
    fn a_port_from_a_variable_is_set_and_published() {
        assert_launch(
            "http://{HOST}:{PORT}/mcp",
            json!({"environmentVariables": [
                {"name": "HOST", "default": "0.0.0.0"},
                {"name": "PORT", "default": "3000"},
            ]}),
            "env HOST=0.0.0.0 PORT=3000 \
             docker run -i --rm -p 127.0.0.1:3000:3000 -e HOST -e PORT pkg:1.0.0",
            "http://127.0.0.1:3000/mcp",
        );
        assert_launch(
            "http://localhost:{PORT}",
            json!({"environmentVariables": [{"name": "PORT"}]}),
            "env PORT=<PORT> docker run -i --rm -p 127.0.0.1:<PORT>:<PORT> -e PORT pkg:1.0.0",
            "http://localhost:<PORT>",
        );
    }

    #[test]
    fn a_container_listens_where_its_published_port_arrives() {
        let argument = |name: &str, variable: &str, default: &str| {
            json!({
                "type": "named",
                "name": name,
                "value": format!("{{{variable}}}"),
                "variables": {variable: {"default": default}},
            })
        };

        assert_launch(
            "http://{host}:{port}/mcp",
            json!({"runtimeArguments": [
                argument("--address", "host", "127.0.0.1"),
                argument("--port", "number", "5000"),
            ]}),
            "docker run -i --rm -p 127.0.0.1:5000:5000 pkg:1.0.0 --address 0.0.0.0 --port 5000",
            "http://127.0.0.1:5000/mcp",
        );
    }

    #[test]
    fn a_containers_public_name_is_kept() {
        assert_launch(
            "http://{FQDN}:80",
            json!({"environmentVariables": [{"name": "FQDN", "default": "localhost"}]}),
            "env FQDN=localhost docker run -i --rm -p 127.0.0.1:80:80 -e FQDN pkg:1.0.0",
            "http://localhost:80",
        );
    }

    #[test]
    fn the_entrys_own_mapping_has_the_port_of_the_url() {
        assert_launch(
            "http://0.0.0.0:{PORT}",
            json!({
                "environmentVariables": [{"name": "PORT", "default": "80"}],
                "runtimeArguments": positionals("-p {PORT}:80"),
            }),
            "env PORT=80 docker run -i --rm -p 80:80 -e PORT pkg:1.0.0",
            "http://127.0.0.1:80",
        );
    }
}
