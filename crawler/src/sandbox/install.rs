//! Puts one exact version of a package into a folder, without running any of its code.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use mcpdex_model::server::Package;
use mcpdex_verify::PackageRegistry;
use serde_json::Value;
use tempfile::TempDir;
use tokio::{net::UnixListener, process::Child, time::sleep};

use super::{
    Sandbox,
    gateway::{GATEWAY_ADDRESS, GATEWAY_SOCKET, Gateway},
    helper::RELAY_TASK,
    jail::{Jail, Limits, Mount, ensure_success},
    usage,
};
use crate::package_type::PackageType;

/// Where a jail sees the package.
pub const PACKAGE_FOLDER: &str = "/package";

const TOO_LARGE: &str = "it unpacks to more than --sandbox-install-mib";
const TOO_SLOW: &str = "it took longer than --sandbox-install-timeout";
/// The likely cause when the installer fails though the gateway did not.
const UNSUPPORTED: &str = "only wheels and npm tarballs from the package registry can be installed";

pub struct Installed {
    /// Dropping it removes the package.
    _scratch: TempDir,
    pub folder: PathBuf,
    /// The program's path inside the jail.
    pub program: String,
}

/// A private temporary folder, with an empty folder for the package and the gateway's socket.
struct Scratch {
    root: TempDir,
    package_folder: PathBuf,
    socket: PathBuf,
    listener: UnixListener,
}

impl Scratch {
    fn create(jail: &Jail) -> Result<Self> {
        let root = TempDir::with_prefix("mcpdex-sandbox-")?;
        fs::set_permissions(root.path(), Permissions::from_mode(0o700))?;

        let package_folder = root.path().join("package");
        fs::create_dir(&package_folder)?;

        let socket = root.path().join("gateway.sock");
        let listener = UnixListener::bind(&socket)?;

        for path in [root.path(), &package_folder, &socket] {
            jail.chown(path)?;
        }
        Ok(Self {
            root,
            package_folder,
            socket,
            listener,
        })
    }
}

impl Sandbox {
    /// The package must have passed [`super::rules::Policy::may_run`].
    pub(super) async fn install(
        &self,
        package: &Package,
        registry: PackageRegistry,
    ) -> Result<Installed> {
        let package_type = PackageType::of(package).context(UNSUPPORTED)?;
        let scratch = Scratch::create(&self.jail)?;

        let command_line = install_command(package_type, package);
        self.run_installer(&command_line, &scratch, registry)
            .await?;

        let folder = scratch.package_folder;
        let program = match package_type {
            PackageType::Npm => npm_program(package, &folder)?,
            PackageType::Pypi => python_program(package, &folder)?,
        };
        Ok(Installed {
            _scratch: scratch.root,
            folder,
            program,
        })
    }

    async fn run_installer(
        &self,
        command_line: &[String],
        scratch: &Scratch,
        registry: PackageRegistry,
    ) -> Result<()> {
        let folder = &scratch.package_folder;
        let max_bytes = self.settings.install_limits().file_bytes;
        let gateway = Arc::new(Gateway::new(registry, max_bytes.try_into()?));
        let installer = self.start_installer(command_line, scratch)?;

        // Leaving early drops the installer, which kills it.
        let output = tokio::select! {
            output = installer.wait_with_output() => output?,
            () = gateway.serve(&scratch.listener) => {
                bail!("the gateway to the package registry failed")
            }
            () = usage::until_folder_exceeds(folder, max_bytes) => bail!(TOO_LARGE),
            () = sleep(self.settings.sandbox_install_timeout) => bail!(TOO_SLOW),
        };

        if let Err(error) = ensure_success(&output) {
            let cause = gateway.first_failure();
            return Err(error.context(cause.unwrap_or_else(|| UNSUPPORTED.into())));
        }
        ensure!(!usage::folder_exceeds(folder, max_bytes).await, TOO_LARGE);
        Ok(())
    }

    fn start_installer(&self, command_line: &[String], scratch: &Scratch) -> Result<Child> {
        let limits = self.settings.install_limits();
        let mounts = [
            Mount::Writable {
                outside: &scratch.package_folder,
                inside: PACKAGE_FOLDER,
            },
            Mount::Writable {
                outside: &scratch.socket,
                inside: GATEWAY_SOCKET,
            },
        ];

        let installer = self
            .jail
            .helper_command(limits, &mounts, RELAY_TASK, command_line)?
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        Ok(installer)
    }
}

/// Fails with advice unless the installer for this type works in a jail.
pub async fn check_installer(
    jail: &Jail,
    limits: Limits,
    package_type: PackageType,
) -> Result<(), String> {
    let command_line: &[&str] = match package_type {
        PackageType::Npm => &["npm", "--version"],
        PackageType::Pypi => &["python3", "-m", "pip", "--version"],
    };

    let result = jail.check_command(limits, command_line).await;
    result.map_err(|error| {
        format!(
            "`{}` fails in the sandbox ({error}); install it system-wide, or see --sandbox-runtime",
            command_line.join(" ")
        )
    })
}

/// npm runs no scripts and no git, and pip takes only wheels, so neither runs the package's code.
fn install_command(package_type: PackageType, package: &Package) -> Vec<String> {
    let installer = match package_type {
        PackageType::Npm => format!(
            "npm install --ignore-scripts --git=/bin/false \
             --no-audit --no-fund --no-update-notifier --no-package-lock \
             --fetch-retries=0 --loglevel=error --logs-max=0 \
             --prefix={PACKAGE_FOLDER} --registry=http://{GATEWAY_ADDRESS}/npm/ --"
        ),
        PackageType::Pypi => format!(
            "python3 -m pip install --isolated --only-binary=:all: \
             --no-cache-dir --disable-pip-version-check \
             --retries=0 --timeout=120 --quiet \
             --target={PACKAGE_FOLDER} --index-url=http://{GATEWAY_ADDRESS}/simple/ --"
        ),
    };

    let identifier = &package.identifier;
    let version = package.version.as_deref().unwrap_or_default();
    let exact_version = match package_type {
        PackageType::Npm => format!("{identifier}@{version}"),
        PackageType::Pypi => format!("{identifier}=={version}"),
    };

    let mut words: Vec<String> = installer.split_whitespace().map(str::to_owned).collect();
    words.push(exact_version);
    words
}

/// The name without npm's scope and Python's extras: `@scope/name` and `name[extra]` give `name`.
fn bare_name(identifier: &str) -> &str {
    let name = identifier.rsplit('/').next().unwrap_or_default();
    name.split('[').next().unwrap_or_default()
}

/// The program that `uvx` would run.
fn python_program(package: &Package, folder: &Path) -> Result<String> {
    let name = bare_name(&package.identifier);
    ensure!(
        folder.join("bin").join(name).exists(),
        "it installs no program called {name}"
    );

    Ok(format!("{PACKAGE_FOLDER}/bin/{name}"))
}

/// The program that `npx` would run.
fn npm_program(package: &Package, folder: &Path) -> Result<String> {
    let package_folder = folder.join("node_modules").join(&package.identifier);
    let manifest = fs::read(package_folder.join("package.json"))?;
    let manifest: Value = serde_json::from_slice(&manifest)?;

    let name = choose_npm_bin(&manifest["bin"], bare_name(&package.identifier))
        .context("its package.json names no program")?;
    Ok(format!("{PACKAGE_FOLDER}/node_modules/.bin/{name}"))
}

/// The program that is named like the package, or else the first.
fn choose_npm_bin(bin: &Value, package_name: &str) -> Option<String> {
    let name = match bin {
        Value::String(_) => package_name,
        Value::Object(programs) if programs.contains_key(package_name) => package_name,
        Value::Object(programs) => programs.keys().next()?,
        _ => return None,
    };

    // The program is started by `env`, which would take a word with `=` for a variable.
    Some(name.replace('=', ""))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_installers_command_lines_are_pinned() {
        let package = Package {
            identifier: "weather".into(),
            version: Some("1.2.3".into()),
            ..Package::default()
        };

        assert_eq!(
            install_command(PackageType::Npm, &package).join(" "),
            "npm install --ignore-scripts --git=/bin/false --no-audit --no-fund \
             --no-update-notifier --no-package-lock --fetch-retries=0 --loglevel=error \
             --logs-max=0 --prefix=/package --registry=http://127.0.0.1:4873/npm/ -- weather@1.2.3"
        );
        assert_eq!(
            install_command(PackageType::Pypi, &package).join(" "),
            "python3 -m pip install --isolated --only-binary=:all: --no-cache-dir \
             --disable-pip-version-check --retries=0 --timeout=120 --quiet --target=/package \
             --index-url=http://127.0.0.1:4873/simple/ -- weather==1.2.3"
        );
    }

    #[test]
    fn a_bare_name_has_no_scope_and_no_extras() {
        for identifier in ["weather", "@example/weather", "weather[cli]"] {
            assert_eq!(bare_name(identifier), "weather");
        }
    }

    #[test]
    fn npm_runs_the_program_named_like_the_package_or_else_the_first() {
        let cases = [
            (json!("index.js"), Some("weather")),
            (json!({"cli": "a.js", "weather": "b.js"}), Some("weather")),
            (json!({"serve": "a.js", "cli": "b.js"}), Some("serve")),
            (json!({"a=b": "a.js"}), Some("ab")),
            (json!({}), None),
            (json!(null), None),
        ];

        for (bin, expected) in cases {
            let name = choose_npm_bin(&bin, "weather");
            assert_eq!(name.as_deref(), expected, "{bin}");
        }
    }
}
