//! Where each client keeps its servers.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// A client that has a file.
pub struct Client {
    /// As in the registry's install steps.
    pub id: &'static str,
    /// `add` writes to the first of these that exists, or else to the first.
    pub project_files: &'static [&'static str],
    /// The same for `--user`. [`expand`] explains the first part of each, and `*`.
    pub user_files: &'static [&'static str],
}

pub const CLIENTS: &[Client] = &[
    Client {
        id: "claude-code",
        project_files: &[".mcp.json"],
        user_files: &["CLAUDE_CONFIG_DIR/.claude.json"],
    },
    Client {
        id: "claude-desktop",
        project_files: &[],
        user_files: &[
            "LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
            "APP/Claude/claude_desktop_config.json",
        ],
    },
    Client {
        id: "vscode",
        project_files: &[".vscode/mcp.json"],
        user_files: &["APP/Code/User/mcp.json"],
    },
    Client {
        id: "cursor",
        project_files: &[".cursor/mcp.json"],
        user_files: &["HOME/.cursor/mcp.json"],
    },
    Client {
        id: "codex",
        project_files: &[".codex/config.toml"],
        user_files: &["CODEX_HOME/config.toml"],
    },
    Client {
        id: "gemini",
        project_files: &[".gemini/settings.json"],
        user_files: &["HOME/.gemini/settings.json"],
    },
    Client {
        id: "windsurf",
        project_files: &[".devin/mcp_config.json"],
        user_files: &[
            "CONFIG/devin/mcp_config.json",
            "HOME/.codeium/windsurf/mcp_config.json",
        ],
    },
    Client {
        id: "zed",
        project_files: &[".zed/settings.json"],
        user_files: &["CONFIG/zed/settings.json"],
    },
    Client {
        id: "cline",
        project_files: &[],
        user_files: &[
            "HOME/.cline/data/settings/cline_mcp_settings.json",
            "APP/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ],
    },
    Client {
        id: "goose",
        project_files: &[],
        user_files: &[if cfg!(windows) {
            "APP/Block/goose/config/config.yaml"
        } else {
            "CONFIG/goose/config.yaml"
        }],
    },
    Client {
        id: "pi",
        project_files: &[],
        user_files: &["HOME/.pi/agent/mcp.json"],
    },
    Client {
        id: "opencode",
        project_files: &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
        ],
        user_files: &[
            "XDG_CONFIG_HOME/opencode/opencode.jsonc",
            "XDG_CONFIG_HOME/opencode/opencode.json",
        ],
    },
    Client {
        id: "copilot-cli",
        project_files: &[".mcp.json", ".github/mcp.json"],
        user_files: &["COPILOT_HOME/mcp-config.json"],
    },
    Client {
        id: "kiro",
        project_files: &[".kiro/settings/mcp.json"],
        user_files: &["HOME/.kiro/settings/mcp.json"],
    },
];

/// It belongs to one machine, so it is audited and never locked.
pub const MACHINE_FILE: &str = ".devin/mcp_config.local.json";

/// Files that are read, and that `add` never writes to.
const OTHER_PROJECT_FILES: &[&str] = &[
    MACHINE_FILE,
    ".vscode/settings.json",
    "*.code-workspace",
    ".devcontainer.json",
    ".devcontainer/devcontainer.json",
    ".claude-plugin/plugin.json",
];
const OTHER_USER_FILES: &[&str] = &[
    "APP/Code/User/settings.json",
    "APP/Code/User/profiles/*/mcp.json",
    "CODEX_HOME/*.config.toml",
    "OPENCODE_CONFIG",
    "HOME/.claude/plugins/cache/*/*/*/.mcp.json",
    "HOME/.claude/plugins/cache/*/*/*/.claude-plugin/plugin.json",
    "/etc/claude-code/managed-mcp.json",
    "/Library/Application Support/ClaudeCode/managed-mcp.json",
    "ProgramFiles/ClaudeCode/managed-mcp.json",
    "/etc/codex/config.toml",
    "/etc/opencode/opencode.json",
    "/etc/opencode/opencode.jsonc",
];

impl Client {
    /// The file that `add` writes to. `None` if the client has none of that kind.
    pub fn file_to_edit(&self, is_for_user: bool) -> Option<PathBuf> {
        let candidates: Vec<PathBuf> = if is_for_user {
            self.user_files.iter().copied().flat_map(expand).collect()
        } else {
            self.project_files.iter().map(PathBuf::from).collect()
        };
        let existing = candidates.iter().find(|path| path.exists());
        existing.or(candidates.first()).cloned()
    }
}

fn project_patterns() -> impl Iterator<Item = &'static str> {
    let own = CLIENTS.iter().flat_map(|client| client.project_files);
    own.chain(OTHER_PROJECT_FILES).copied()
}

/// The files that exist in a project's folder. Its subfolders are projects of their own.
pub fn project_files(folder: &Path) -> Vec<PathBuf> {
    existing(project_patterns().flat_map(|pattern| matching(folder.to_owned(), pattern)))
}

pub fn user_files() -> Vec<PathBuf> {
    let own = CLIENTS.iter().flat_map(|client| client.user_files);
    existing(own.chain(OTHER_USER_FILES).copied().flat_map(expand))
}

/// The folder in which [`project_files`] would find this file.
pub fn project_of(file: &Path) -> Option<&Path> {
    let mut nearest_last = file
        .ancestors()
        .skip(1)
        .take(3)
        .collect::<Vec<_>>()
        .into_iter()
        .rev();
    nearest_last.find(|folder| {
        let found = project_files(folder);
        found.iter().any(|other| other == file)
    })
}

/// A broken link counts, so that it is reported.
fn existing(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let is_there = |path: &PathBuf| match path.symlink_metadata() {
        Ok(_) => true,
        Err(error) => error.kind() == std::io::ErrorKind::PermissionDenied,
    };
    let mut paths: Vec<PathBuf> = paths.filter(is_there).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// A pattern starts with the name of a folder: see [`user_folder`]. A `*` stands for any text.
fn expand(pattern: &str) -> Vec<PathBuf> {
    let (name, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let folder = user_folder(name);
    folder.map_or_else(Vec::new, |folder| matching(folder, rest))
}

/// `APP` is where the system keeps applications' settings. Most other names are variables.
fn user_folder(name: &str) -> Option<PathBuf> {
    let variable = |name: &str| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let in_home = |folder: &str| Some(env::home_dir()?.join(folder));

    match name {
        "" => Some("/".into()),
        "HOME" => env::home_dir(),
        "APP" | "CONFIG" if cfg!(windows) => variable("APPDATA"),
        "APP" if cfg!(target_os = "macos") => in_home("Library/Application Support"),
        "APP" | "CONFIG" => user_folder("XDG_CONFIG_HOME"),
        "XDG_CONFIG_HOME" => variable(name).or_else(|| in_home(".config")),
        "CLAUDE_CONFIG_DIR" => variable(name).or_else(env::home_dir),
        "CODEX_HOME" => variable(name).or_else(|| in_home(".codex")),
        "COPILOT_HOME" => variable(name).or_else(|| in_home(".copilot")),
        _ => variable(name),
    }
}

fn matching(folder: PathBuf, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![folder];
    for part in pattern.split_terminator('/') {
        paths = paths.iter().flat_map(|path| children(path, part)).collect();
    }
    paths
}

fn children(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some((start, end)) = pattern.split_once('*') else {
        return vec![folder.join(pattern)];
    };

    // An empty path means the current folder, which `read_dir` does not know.
    let entries = fs::read_dir(Path::new(".").join(folder))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.starts_with(start) && name.ends_with(end))
        .map(|name| folder.join(name))
        .collect()
}
