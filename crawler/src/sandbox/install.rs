//! Puts one exact version of a package into a folder, running none of its code.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use mcpdex_model::server::Package;
use mcpdex_verify::PackageRegistry;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    Sandbox,
    gateway::{ADDRESS, Gateway, SOCKET},
    jail::succeeded,
};

pub struct Installed {
    /// Dropping it removes everything.
    _scratch: TempDir,
    pub folder: PathBuf,
    /// As the jail sees it.
    pub program: String,
}

impl Sandbox {
    pub async fn install(
        &self,
        package: &Package,
        registry: PackageRegistry,
    ) -> anyhow::Result<Installed> {
        let scratch = tempfile::Builder::new()
            .prefix("mcpdex-sandbox-")
            .tempdir()?;
        let (folder, socket) = (
            scratch.path().join("package"),
            scratch.path().join("gateway.sock"),
        );
        fs::set_permissions(
            scratch.path(),
            std::os::unix::fs::PermissionsExt::from_mode(0o700),
        )?;
        fs::create_dir(&folder)?;
        let listener = tokio::net::UnixListener::bind(&socket)?;
        [scratch.path(), &folder, &socket]
            .into_iter()
            .try_for_each(|path| self.jail.hand_over(path))?;

        let (id, version, caps) = (
            &package.identifier,
            package.version.as_deref().unwrap_or_default(),
            self.install_caps(),
        );
        let line = match package.registry_type.as_str() {
            "npm" => format!(
                "npm install --ignore-scripts --git=/bin/false --no-audit --no-fund --no-update-notifier --no-package-lock --fetch-retries=0 \
                 --loglevel=error --logs-max=0 --prefix=/package --registry=http://{ADDRESS}/npm/ -- {id}@{version}"
            ),
            _ => format!(
                "python3 -m pip install --isolated --only-binary=:all: --no-cache-dir --disable-pip-version-check --retries=0 --timeout=120 --quiet \
                 --target=/package --index-url=http://{ADDRESS}/simple/ -- {id}=={version}"
            ),
        };
        // The identifier and the version have been checked, and hold no space.
        let words: Vec<_> = ["relay"]
            .into_iter()
            .chain(line.split_whitespace())
            .collect();
        let mounts: [&OsStr; 6] = [
            "--bind".as_ref(),
            folder.as_ref(),
            "/package".as_ref(),
            "--bind".as_ref(),
            socket.as_ref(),
            SOCKET.as_ref(),
        ];
        let installer = self
            .jail
            .helper(caps, &mounts, &words)?
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        let gateway = Arc::new(Gateway::new(registry, caps.file_size.try_into()?));
        let too_large = "it unpacks to more than --sandbox-install-mib";
        let output = tokio::select! {
            output = installer.wait_with_output() => output?,
            () = gateway.clone().serve(listener) => bail!("the gateway to the package registry failed"),
            () = outgrows(&folder, caps.file_size) => bail!(too_large),
            () = tokio::time::sleep(self.settings.sandbox_install_timeout) => bail!("it took longer than --sandbox-install-timeout"),
        };
        let advice = "only wheels and npm tarballs from the package registry can be installed";
        succeeded(&output)
            .with_context(|| gateway.failure.lock().take().unwrap_or(advice.into()))?;
        ensure!(size(folder.clone()).await <= caps.file_size, too_large);
        Ok(Installed {
            program: program(package, &folder)?,
            _scratch: scratch,
            folder,
        })
    }
}

/// The program that `npx` or `uvx` would run.
fn program(package: &Package, folder: &Path) -> anyhow::Result<String> {
    let name = package
        .identifier
        .rsplit('/')
        .next()
        .and_then(|name| name.split('[').next())
        .unwrap_or_default();
    if package.registry_type != "npm" {
        ensure!(
            folder.join("bin").join(name).exists(),
            "it installs no program called {name}"
        );
        return Ok(format!("/package/bin/{name}"));
    }
    let manifest: Value = serde_json::from_slice(&fs::read(
        folder
            .join("node_modules")
            .join(&package.identifier)
            .join("package.json"),
    )?)?;
    let chosen = match &manifest["bin"] {
        Value::String(_) => Some(name),
        Value::Object(programs) if programs.contains_key(name) => Some(name),
        Value::Object(programs) => programs.keys().next().map(String::as_str),
        _ => None,
    };
    Ok(format!(
        "/package/node_modules/.bin/{}",
        chosen
            .context("its package.json names no program")?
            .replace('=', "")
    ))
}

async fn outgrows(folder: &Path, limit: u64) {
    while size(folder.to_owned()).await <= limit {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

async fn size(folder: PathBuf) -> u64 {
    let walk = move || {
        let (mut waiting, mut total) = (vec![folder], 0);
        while let Some(folder) = waiting.pop() {
            for (entry, about) in fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
            {
                total += about.len().max(1024);
                waiting.extend(about.is_dir().then_some(entry));
            }
        }
        total
    };
    tokio::task::spawn_blocking(walk).await.unwrap_or(u64::MAX)
}
