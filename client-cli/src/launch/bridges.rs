//! Packages that only connect the client to a server, or start one.

use super::{Package, PackageType, Word, command::Next, shell, wrappers};

/// What the package leads to. `None` if it is the server itself.
pub fn behind(package: &Package, arguments: &[Word]) -> Option<Next> {
    match (package.kind, package.identifier.as_str()) {
        (PackageType::Npm, "tsx" | "ts-node" | "vite-node") => Some(Next::Local),
        (PackageType::Npm, "@smithery/cli") => {
            Some(Next::Unknown("it has only a name at Smithery"))
        }
        (PackageType::Npm, "dotenv-cli" | "@dotenvx/dotenvx" | "envmcp") => {
            wrappers::next("dotenv", arguments)
        }
        (PackageType::Npm, "cross-env") => wrappers::next("cross-env", arguments),
        (PackageType::Npm, name) | (PackageType::Pypi, name @ "mcp-proxy") => next(name, arguments),
        _ => None,
    }
}

/// `None` if `name` is no bridge, or if it is not told where to lead.
pub fn next(name: &str, arguments: &[Word]) -> Option<Next> {
    match name {
        "mcp-remote" => Some(Next::Url(first_operand(arguments)?.to_owned())),
        "mcp-proxy" => Some(match first_operand(arguments)? {
            url if url.starts_with("http://") || url.starts_with("https://") => {
                Next::Url(url.to_owned())
            }
            _ => Next::Unknown("its bridge starts a command"),
        }),
        "supergateway" => supergateway(arguments),
        _ => None,
    }
}

/// `None` after an option that is not known, since the next word may be its value.
fn first_operand(mut words: &[Word]) -> Option<&str> {
    loop {
        let length = match words.first()?.text.as_str() {
            "--headers" | "-H" => 3,
            "--header" | "--transport" => 2,
            "--allow-http" | "--debug" | "--silent" => 1,
            text if text.starts_with("--transport=") || text.starts_with("--header=") => 1,
            text if text.starts_with('-') => return None,
            operand => return Some(operand),
        };
        words = words.get(length..)?;
    }
}

fn supergateway(arguments: &[Word]) -> Option<Next> {
    let mut found = Vec::new();
    for (index, word) in arguments.iter().enumerate() {
        let (option, value) = match word.text.split_once('=') {
            Some((option, value)) => (option, Some(word.with_text(value))),
            None => (word.text.as_str(), arguments.get(index + 1).cloned()),
        };
        match option {
            "--stdio" => found.push(shell::line(&value?)),
            "--sse" | "--streamableHttp" | "--streamable-http" => {
                found.push(Next::Url(value?.text));
            }
            _ => {}
        }
    }

    if found.len() > 1 {
        return Some(Next::Unknown("its bridge is given several servers"));
    }
    found.pop()
}
