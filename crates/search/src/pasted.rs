//! Names, packages and URLs, reduced to one key however they were written.

/// No real name, package or URL is longer.
const MAX_KEY_BYTES: usize = 400;
/// How many arguments of a pasted command are looked up.
const MAX_ARGUMENTS: usize = 16;
/// How many folders deep a link into a repository is followed.
const MAX_FOLDERS: usize = 6;

/// Commands that take a package or a URL.
const COMMANDS: [&str; 16] = [
    "npx ",
    "bunx ",
    "uvx ",
    "dnx ",
    "npm i ",
    "npm install ",
    "pnpm dlx ",
    "pip install ",
    "pipx install ",
    "pipx run ",
    "uv tool install ",
    "cargo install ",
    "docker pull ",
    "docker run ",
    "git clone ",
    "claude mcp add ",
];
const PACKAGE_PREFIXES: [&str; 6] = ["npm:", "pypi:", "oci:", "nuget:", "cargo:", "docker.io/"];
/// In the URL of a package's or a server's page, the name follows one of these.
const PAGE_FOLDERS: [&str; 6] = ["package", "packages", "project", "crates", "r", "servers"];
/// Most addresses have some of these, so they say nothing about a server.
const ADDRESS_SCAFFOLD: [&str; 9] = [
    "https", "http", "www", "com", "io", "github", "git", "mcp", "sse",
];
/// Quotes, brackets and punctuation that get copied along.
const WRAPPING: [char; 14] = [
    '"', '\'', '`', '“', '”', '<', '>', '(', ')', ',', ';', '.', '?', '!',
];

/// One piece of a query that may identify a server.
#[derive(Debug)]
pub struct Pasted {
    /// What it may stand for, the closest reading first.
    pub keys: Vec<String>,
    pub form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// Such as `weather`, which is more likely a topic or a vendor.
    Word,
    /// Such as `acme.com` or `Acme.Maps`: a vendor's domain, a host or a package.
    Dotted,
    /// Such as `weather-mcp` or `ci/cd`, which may be words too.
    Compound,
    /// A URL, a full name or a scoped package. Its words mean nothing by themselves.
    Address,
}

/// The pieces of the text to look up, the likeliest first. A sentence has none.
pub fn pieces(text: &str) -> Vec<Pasted> {
    let lower = text.to_lowercase().replace("%2f", "/").replace("%40", "@");
    let line = lower.trim().trim_start_matches("$ ").trim_matches('`');

    let command_arguments = COMMANDS.iter().find_map(|start| line.strip_prefix(start));
    let mut tokens: Vec<&str> = match command_arguments {
        Some(arguments) => arguments.split_whitespace().collect(),
        None if line.contains(char::is_whitespace) => Vec::new(),
        None => vec![line],
    };
    tokens.retain(|token| !token.starts_with('-') && token.len() <= MAX_KEY_BYTES);
    // In `npx some-proxy https://…`, the URL is the server.
    tokens.sort_by_key(|token| !token.contains('/'));
    tokens.truncate(MAX_ARGUMENTS);

    let unwrapped = tokens.iter().map(|token| token.trim_matches(WRAPPING));
    unwrapped.map(piece).collect()
}

/// The words that tell an address from others, if the text is one address and nothing else.
pub fn telling_words(text: &str) -> Option<String> {
    if text.contains(char::is_whitespace) || form_of(text) != Form::Address {
        return None;
    }
    let is_scaffold = |word: &str| ADDRESS_SCAFFOLD.contains(&word.to_lowercase().as_str());
    let words = text.split(|c: char| !c.is_alphanumeric());
    let telling: Vec<&str> = words.filter(|word| !is_scaffold(word)).collect();
    Some(telling.join(" "))
}

fn piece(token: &str) -> Pasted {
    let url = url_key(token);
    let package = package_key(token);

    let mut keys = vec![url.clone(), without_transport(&url).to_owned()];
    keys.extend(repository_keys(&url));
    keys.extend([python_key(&package), format!("github.com/{url}")]);
    keys.insert(1, package);
    keys.extend(names_in_page_url(&url));

    let mut distinct = Vec::new();
    for key in keys {
        if !key.is_empty() && !distinct.contains(&key) {
            distinct.push(key);
        }
    }
    Pasted {
        keys: distinct,
        form: form_of(token),
    }
}

fn form_of(token: &str) -> Form {
    let could_be_in_host = |c: char| c.is_alphanumeric() || c == '.' || c == '-';

    if token.chars().all(char::is_alphanumeric) {
        Form::Word
    } else if token.contains('.') && token.chars().all(could_be_in_host) {
        Form::Dotted
    } else if token.contains('/') && token.contains(['.', '@']) {
        Form::Address
    } else {
        Form::Compound
    }
}

/// The host and the path, in lower case. It also reads Git's `git@host:path`.
pub fn url_key(url: &str) -> String {
    let lower = url.trim().to_lowercase();
    let rest = match (lower.split_once("://"), lower.strip_prefix("git@")) {
        (Some((_scheme, rest)), _) => rest.trim_start_matches("git@").to_owned(),
        (None, Some(rest)) => rest.replacen(':', "/", 1),
        (None, None) => lower.clone(),
    };

    let without_query = rest.split(['?', '#']).next().unwrap_or_default();
    without_query
        .trim_start_matches("www.")
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .replacen(":443/", "/", 1)
}

/// A server often answers at both `/mcp` and `/sse`, and its entry lists one.
pub fn without_transport(url_key: &str) -> &str {
    let base = url_key
        .strip_suffix("/mcp")
        .or(url_key.strip_suffix("/sse"));
    // Without a dot it is no URL, but something like `@acme/mcp`.
    base.filter(|base| base.contains('.')).unwrap_or(url_key)
}

/// The folders that a link into a repository is in, the deepest first, and then the repository.
/// `host/owner/repo/tree/main/src` gives `host/owner/repo/src` and `host/owner/repo`.
pub fn repository_keys(url_key: &str) -> Vec<String> {
    let segments: Vec<&str> = url_key.split('/').filter(|part| *part != "-").collect();
    let Some((repository, rest)) = segments.split_at_checked(3) else {
        return Vec::new();
    };
    let folders = match rest {
        ["tree" | "blob", _branch, folders @ ..] => folders,
        _ if repository[0] == "github.com" => &[],
        _ => return Vec::new(),
    };

    let depths = (0..=folders.len().min(MAX_FOLDERS)).rev();
    depths
        .map(|depth| [repository, &folders[..depth]].concat().join("/"))
        .collect()
}

/// A package's identifier in lower case, without its version, tag, digest or extras.
pub fn package_key(identifier: &str) -> String {
    let lower = identifier.trim().to_lowercase();
    if lower.contains("://") || lower.starts_with("git@") {
        return url_key(&lower);
    }

    let mut name = lower.as_str();
    for prefix in PACKAGE_PREFIXES {
        name = name.strip_prefix(prefix).unwrap_or(name);
    }
    // The `@` of a scope and the `:` of a port come before the last slash.
    let last_part = name.rfind('/').unwrap_or(0);
    let version = name[last_part..].find(['@', ':', '=', '>', '<', '~', '[']);
    name[..version.map_or(name.len(), |at| last_part + at)].to_owned()
}

/// Python treats `-`, `_` and `.` in a package's name as the same.
pub fn python_key(package_key: &str) -> String {
    package_key.replace(['_', '.'], "-")
}

/// What a URL such as `host/package/@acme/maps/v/1.0` may be the page of.
fn names_in_page_url(url_key: &str) -> Vec<String> {
    let segments: Vec<&str> = url_key.split('/').collect();
    let folder = segments.iter().position(|part| PAGE_FOLDERS.contains(part));
    let Some(folder) = folder.filter(|_| segments[0] != "github.com") else {
        return Vec::new();
    };
    match segments[folder + 1..] {
        [first, second, ..] => vec![format!("{first}/{second}"), first.to_owned()],
        [only] => vec![only.to_owned()],
        [] => Vec::new(),
    }
}

/// Whether a key is worth indexing.
pub fn is_usable(key: &str) -> bool {
    (1..=MAX_KEY_BYTES).contains(&key.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ways_of_pasting_a_thing_give_its_key() {
        const REPOSITORY: &str = "github.com/acme/maps";
        for (text, key) in [
            ("`com.Acme/maps@1.2.0`", "com.acme/maps"),
            (
                "https://r.example/v0.1/servers/com.acme%2Fmaps/versions/1",
                "com.acme/maps",
            ),
            ("npx -y @acme/maps@latest", "@acme/maps"),
            ("npm:@acme/maps", "@acme/maps"),
            (
                "https://npm.example/package/@acme/maps/v/1.0.0",
                "@acme/maps",
            ),
            ("pip install 'Acme_Maps[all]>=1.0'", "acme-maps"),
            ("https://pypi.example/project/acme-maps/1.0/", "acme-maps"),
            ("docker run -i --rm docker.io/acme/maps:1", "acme/maps"),
            ("oci.example:5000/maps@sha256:00", "oci.example:5000/maps"),
            (
                "<HTTPS://mcp.acme.example/mcp/?key=1>",
                "mcp.acme.example/mcp",
            ),
            ("npx proxy https://mcp.acme.example/sse", "mcp.acme.example"),
            ("git@github.com:Acme/maps.git", REPOSITORY),
            (
                "git+https://www.github.com/acme/maps.git#readme",
                REPOSITORY,
            ),
            ("https://github.com/acme/maps/issues/4", REPOSITORY),
            ("acme/maps", REPOSITORY),
            (
                "github.com/acme/maps/blob/main/eu/README.md",
                "github.com/acme/maps/eu",
            ),
        ] {
            let pieces = pieces(text);
            assert!(pieces[0].keys.contains(&key.into()), "{text}: {pieces:?}");
        }
    }

    #[test]
    fn a_sentence_is_not_looked_up() {
        assert!(pieces("summarise https://github.com/acme/maps").is_empty());
        assert!(pieces("docker logs").is_empty());
    }
}
