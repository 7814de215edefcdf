//! The programs that fetch a package and start it, and their options.
//!
//! An option that is not listed may take the next word, or change what runs.

use super::PackageType;

pub struct Runner {
    pub kind: PackageType,
    /// Options that take no value.
    pub switches: &'static [&'static str],
    /// Their value has no bearing on which package runs.
    pub settings: &'static [&'static str],
    /// Their value is a program, or a folder with code.
    pub paths: &'static [&'static str],
    /// Their value is the package, and the first bare word then names a program in it.
    pub sources: &'static [&'static str],
    /// Their value is a further package.
    pub additions: &'static [&'static str],
    /// They choose where packages come from.
    pub indexes: &'static [&'static str],
}

/// The program and the subcommand of each way to call a runner.
pub const COMMANDS: &[(&str, &[&str], &Runner)] = &[
    ("npx", &[], &NPX),
    ("bunx", &[], &NPX),
    ("pnpx", &[], &NPX),
    ("npm", &["exec"], &NPX),
    ("npm", &["x"], &NPX),
    ("pnpm", &["dlx"], &NPX),
    ("yarn", &["dlx"], &NPX),
    ("bun", &["x"], &NPX),
    ("uvx", &[], &UVX),
    ("uv", &["tool", "run"], &UVX),
    ("uv", &["run"], &UVX),
    ("pipx", &["run"], &UVX),
    ("dnx", &[], &DNX),
    ("dotnet", &["dnx"], &DNX),
    ("dotnet", &["tool", "exec"], &DNX),
    ("docker", &["run"], &DOCKER),
    ("docker", &["container", "run"], &DOCKER),
    ("podman", &["run"], &DOCKER),
    ("podman", &["container", "run"], &DOCKER),
];

#[rustfmt::skip]
const NPX: Runner = Runner {
    kind: PackageType::Npm,
    switches: &[
        "-y", "--y", "--yes", "-q", "--quiet", "-s", "--silent", "-d", "--verbose", "-g", "--global",
        "-f", "--force", "--bun", "-b", "--offline", "--prefer-offline", "--prefer-online", "--no",
        "--ignore-existing", "--ignore-scripts", "--legacy-peer-deps", "--no-install", "--no-audit",
        "--no-fund", "--no-progress", "--no-update-notifier", "--no-color",
    ],
    settings: &["--loglevel", "--node-options"],
    paths: &["--cache", "--prefix"],
    sources: &["-p", "--package"],
    additions: &[],
    indexes: &["--registry", "--reg", "--userconfig", "--globalconfig"],
};

/// Also `uv` and `pipx`.
#[rustfmt::skip]
const UVX: Runner = Runner {
    kind: PackageType::Pypi,
    switches: &[
        "-q", "--quiet", "-v", "--verbose", "-n", "-U", "--upgrade", "--isolated", "--refresh",
        "--reinstall", "--offline", "--native-tls", "--system-certs", "--preview", "--managed-python",
        "--compile-bytecode", "--lfs", "--frozen", "--locked", "--active", "--all-extras",
        "--system-site-packages", "-y", "--no-cache", "--no-config", "--no-progress", "--no-build",
        "--no-binary", "--no-sources", "--no-env-file", "--no-project", "--no-sync", "--no-dev",
        "--no-managed-python", "--no-python-downloads",
    ],
    settings: &[
        "--directory", "--project", "--env-file", "--color", "--prerelease", "--resolution",
        "--index-strategy", "--keyring-provider", "--exclude-newer", "--link-mode", "--extra",
        "--group", "--refresh-package", "--reinstall-package", "--upgrade-package", "-P",
        "--no-build-package", "--no-binary-package", "--python-preference", "--torch-backend",
    ],
    paths: &["--python", "-p", "--cache-dir"],
    sources: &["--from", "--spec"],
    additions: &["--with", "-w"],
    indexes: &[
        "--index", "--index-url", "-i", "--default-index", "--extra-index-url", "--find-links", "-f",
        "--pip-args", "--config-file",
    ],
};

#[rustfmt::skip]
const DNX: Runner = Runner {
    kind: PackageType::Nuget,
    switches: &["-y", "--yes", "--prerelease", "--interactive", "--allow-roll-forward"],
    settings: &["--version", "--verbosity", "-v"],
    paths: &[],
    sources: &[],
    additions: &[],
    indexes: &["--source", "--add-source", "--configfile"],
};

/// `--entrypoint` is left out, because it runs another program in place of the image's.
#[rustfmt::skip]
const DOCKER: Runner = Runner {
    kind: PackageType::Oci,
    switches: &[
        "-d", "-i", "-t", "-P", "-q", "-D", "--detach", "--interactive", "--tty", "--publish-all",
        "--quiet", "--rm", "--init", "--privileged", "--read-only", "--sig-proxy", "--debug",
        "--oom-kill-disable", "--disable-content-trust", "--use-api-socket", "--replace",
        "--no-healthcheck",
    ],
    settings: &[
        "-e", "--env", "--env-file", "-v", "--volume", "--volumes-from", "--mount", "--tmpfs", "-p",
        "--publish", "--expose", "--name", "--network", "--net", "--add-host", "--dns", "-h",
        "--hostname", "-u", "--user", "--userns", "--group-add", "-w", "--workdir", "-l", "--label",
        "--pull", "--platform", "--restart", "-m", "--memory", "--memory-swap", "--cpus", "--gpus",
        "--device", "--shm-size", "--pids-limit", "--ulimit", "--cap-add", "--cap-drop",
        "--security-opt", "--ipc", "--pid", "--log-driver", "--log-opt", "--log-level",
        "--stop-timeout", "--stop-signal", "-a", "--attach", "--context",
    ],
    paths: &[],
    sources: &[],
    additions: &[],
    indexes: &[],
};

pub fn is_runner(name: &str) -> bool {
    COMMANDS.iter().any(|(program, ..)| *program == name)
}

impl Runner {
    pub fn takes_value(&self, option: &str) -> bool {
        let lists = [self.settings, self.paths, self.sources, self.additions];
        lists.iter().any(|list| list.contains(&option)) || self.chooses_index(option)
    }

    /// npm also takes a registry for one scope, as `--@scope:registry`.
    pub fn chooses_index(&self, option: &str) -> bool {
        self.indexes.contains(&option) || option.ends_with(":registry")
    }
}
