//! The environment variables that change what a command runs.

use super::{PackageType, program};

/// They choose where packages come from.
const INDEXES: &[(PackageType, &str)] = &[
    (PackageType::Npm, "NPM_CONFIG_USERCONFIG"),
    (PackageType::Npm, "NPM_CONFIG_GLOBALCONFIG"),
    (PackageType::Npm, "BUN_CONFIG_REGISTRY"),
    (PackageType::Npm, "YARN_NPM_REGISTRY_SERVER"),
    (PackageType::Pypi, "UV_INDEX"),
    (PackageType::Pypi, "UV_INDEX_URL"),
    (PackageType::Pypi, "UV_DEFAULT_INDEX"),
    (PackageType::Pypi, "UV_EXTRA_INDEX_URL"),
    (PackageType::Pypi, "UV_FIND_LINKS"),
    (PackageType::Pypi, "UV_CONFIG_FILE"),
    (PackageType::Pypi, "PIP_INDEX_URL"),
    (PackageType::Pypi, "PIP_EXTRA_INDEX_URL"),
    (PackageType::Pypi, "PIP_FIND_LINKS"),
    (PackageType::Pypi, "PIP_CONFIG_FILE"),
];

/// Their value names code to load.
#[rustfmt::skip]
const LOADERS: &[&str] = &[
    "LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES", "BASH_ENV", "ZDOTDIR", "BUN_OPTIONS",
    "UV_OVERRIDE", "PIP_REQUIREMENT", "DOTNET_STARTUP_HOOKS",
];

/// Their value lists the folders in which code is looked for.
#[rustfmt::skip]
const SEARCH_PATHS: &[&str] = &[
    "PATH", "NODE_PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH",
    "NPM_CONFIG_CACHE", "NPM_CONFIG_PREFIX", "UV_CACHE_DIR", "UV_TOOL_DIR",
];

/// Any other of npm's settings may name a package, a shell or a script.
#[rustfmt::skip]
const PLAIN_NPM_SETTINGS: &[&str] = &[
    "YES", "LOGLEVEL", "UPDATE_NOTIFIER", "FUND", "AUDIT", "PROGRESS", "COLOR", "IGNORE_SCRIPTS",
    "PREFER_OFFLINE", "PREFER_ONLINE", "LEGACY_PEER_DEPS",
];

/// How the options of Node.js start that load nothing.
#[rustfmt::skip]
const PLAIN_NODE_OPTIONS: &[&str] = &[
    "--max-", "--no-", "--use-", "--trace-", "--disable-warning", "--dns-result-order",
    "--enable-source-maps", "--experimental-vm-modules", "--experimental-sqlite",
    "--experimental-fetch", "--experimental-wasm-", "--experimental-specifier-resolution",
];

#[derive(Debug, Clone, Default)]
pub struct Variables {
    /// The types of package whose index a variable has chosen.
    redirected: Vec<PackageType>,
    pub(super) adds_code: bool,
    /// `cmd` obeys an operator that it finds in a variable's value.
    pub(super) has_operator: bool,
    /// Those that choose an index or add code, as `NAME=value`.
    pub(super) steering: Vec<String>,
}

impl Variables {
    pub fn set(&mut self, name: &str, value: &str) {
        let name = name.to_ascii_uppercase();
        self.has_operator |= value.contains(['&', '|']);

        if let Some(kind) = redirected_by(&name) {
            self.redirected.push(kind);
        } else if adds_code(&name, value.trim()) {
            self.adds_code = true;
        } else {
            return;
        }
        self.steering.push(format!("{name}={value}"));
    }

    pub(super) fn redirects(&self, kind: PackageType) -> bool {
        self.redirected.contains(&kind)
    }
}

/// The name and the value of a word such as `NAME=value`.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let is_name = !name.starts_with('-') && !name.contains(['/', '\\', ' ']);
    is_name.then_some((name, value))
}

fn redirected_by(name: &str) -> Option<PackageType> {
    // npm also takes a registry for one scope.
    if name.contains("NPM_CONFIG_") && name.ends_with("REGISTRY") {
        return Some(PackageType::Npm);
    }
    let found = INDEXES.iter().find(|(_, variable)| *variable == name);
    found.map(|(kind, _)| *kind)
}

fn adds_code(name: &str, value: &str) -> bool {
    if value.is_empty() {
        return false;
    }
    if SEARCH_PATHS.contains(&name) {
        return has_relative_folder(name, value);
    }

    match name {
        "NODE_OPTIONS" | "NPM_CONFIG_NODE_OPTIONS" => value.split_whitespace().any(|option| {
            let mut plain = PLAIN_NODE_OPTIONS.iter();
            !plain.any(|start| option.starts_with(start))
        }),
        "UV_PYTHON" => !program::is_installed(value),
        _ => match name.strip_prefix("NPM_CONFIG_") {
            Some(setting) => !PLAIN_NPM_SETTINGS.contains(&setting),
            None => LOADERS.contains(&name),
        },
    }
}

fn has_relative_folder(name: &str, value: &str) -> bool {
    let inherited = [
        format!("${name}"),
        format!("${{{name}}}"),
        format!("%{name}%"),
    ];
    let value = value.replace("${env:", "${");
    let is_for_windows = value.contains(['\\', ';']) || value.get(1..3) == Some(":/");

    let mut folders = value.split_terminator(if is_for_windows { ';' } else { ':' });
    folders
        .any(|folder| !program::is_absolute(folder) && !inherited.iter().any(|own| own == folder))
}
