//! Installs a package and lists its tools, with none of its code ever running unconfined.

mod gateway;
mod helper;
mod install;
mod jail;

use std::{
    path::PathBuf,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Context;
pub use helper::{CONFINE_COMMAND, confine};
use jail::{Caps, Jail};
use mcpdex_catalog::{Job, Result, SandboxTarget, Timer};
use mcpdex_model::{
    NamePattern, Observation, Outcome, Source, Timestamp,
    time::{DAY, parse_duration},
    trust::PackageLevel,
};
use mcpdex_verify::{PackageRegistry, Verifier};

use crate::{Worker, worker::Next};

const DUMMY: &str = "mcpdex-dummy-value";
const NEVER: Duration = DAY.saturating_mul(36_500);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxSettings {
    /// Install npm and PyPI packages and list their tools, under bubblewrap
    #[arg(long, env = "MCPDEX_SANDBOX", value_parser = clap::builder::BoolishValueParser::new())]
    pub sandbox: bool,
    /// Run only the packages of these names (repeatable)
    #[arg(long, env = "MCPDEX_SANDBOX_INCLUDE", value_name = "PATTERN", value_delimiter = ',', value_parser = NamePattern::from_typed)]
    pub sandbox_include: Vec<NamePattern>,
    /// Run only what a collection selects
    #[arg(long, env = "MCPDEX_SANDBOX_COLLECTIONS_ONLY", value_parser = clap::builder::BoolishValueParser::new())]
    pub sandbox_collections_only: bool,
    /// A folder with a bin/ of Node or Python that is not the system's (repeatable)
    #[arg(
        long,
        env = "MCPDEX_SANDBOX_RUNTIME",
        value_name = "DIR",
        value_delimiter = ','
    )]
    pub sandbox_runtime: Vec<PathBuf>,
    /// Memory of a running package, in MiB
    #[arg(long, env = "MCPDEX_SANDBOX_MEMORY_MIB", value_name = "N", default_value_t = 512, value_parser = clap::value_parser!(u64).range(64..=1 << 20))]
    pub sandbox_memory_mib: u64,
    /// Its processes and threads
    #[arg(long, env = "MCPDEX_SANDBOX_PROCESSES", value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u64).range(16..=4096))]
    pub sandbox_processes: u64,
    /// What an install may download, and again what it may unpack, in MiB
    #[arg(long, env = "MCPDEX_SANDBOX_INSTALL_MIB", value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u64).range(1..=1 << 20))]
    pub sandbox_install_mib: u64,
    /// Time for an install; the run then has --probe-timeout
    #[arg(long, env = "MCPDEX_SANDBOX_INSTALL_TIMEOUT", value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    pub sandbox_install_timeout: Duration,
}

pub struct Sandbox {
    settings: SandboxSettings,
    jail: Jail,
    /// The package types that can be installed here.
    types: Vec<&'static str>,
}

impl Sandbox {
    pub async fn set_up(
        settings: &SandboxSettings,
        verifier: &Verifier,
    ) -> anyhow::Result<Option<Self>> {
        if !settings.sandbox {
            return Ok(None);
        }
        let mut sandbox = Self {
            settings: settings.clone(),
            jail: Jail::new(&settings.sandbox_runtime),
            types: Vec::new(),
        };
        sandbox
            .jail
            .check(sandbox.caps())
            .await
            .context("--sandbox cannot isolate packages on this machine")?;
        let mut reasons = Vec::new();
        for (kind, installer) in [
            ("npm", &["npm", "--version"][..]),
            ("pypi", &["python3", "-m", "pip", "--version"]),
        ] {
            if verifier.configured_registry(kind).is_none() {
                reasons.push(format!("{kind} has no base URL (--{kind}-url)"));
            } else if let Err(error) = sandbox
                .jail
                .try_out(sandbox.install_caps(), installer)
                .await
            {
                reasons.push(format!(
                    "`{}` fails in the sandbox ({error}); install it system-wide, or see --sandbox-runtime",
                    installer.join(" ")
                ));
            } else {
                sandbox.types.push(kind);
            }
        }
        anyhow::ensure!(
            !sandbox.types.is_empty(),
            "--sandbox has nothing to install with: {}",
            reasons.join("; ")
        );
        reasons.iter().for_each(|reason| {
            tracing::warn!("The sandbox leaves a type of package out: {reason}.")
        });
        Ok(Some(sandbox))
    }

    fn caps(&self) -> Caps {
        Caps {
            memory: self.settings.sandbox_memory_mib << 20,
            processes: self.settings.sandbox_processes,
            file_size: 32 << 20,
        }
    }

    fn install_caps(&self) -> Caps {
        Caps {
            memory: 2 << 30,
            processes: 256,
            file_size: self.settings.sandbox_install_mib << 20,
        }
    }

    /// The operator's own registry for the package, if it is one that may be run.
    fn source_of(&self, run: &SandboxTarget, verifier: &Verifier) -> Option<PackageRegistry> {
        let (package, patterns) = (&run.package, &self.settings.sandbox_include);
        let is_runnable = self.types.contains(&package.registry_type.as_str())
            && package.transport.kind == "stdio"
            && !package.is_mutable()
            && mcpdex_install::check_reference(package).is_ok()
            && run.ownership != Some(PackageLevel::SelfAttested)
            && (patterns.is_empty()
                || patterns
                    .iter()
                    .any(|pattern| pattern.matches(&run.version.name)));
        // Naming somebody's private package must not be a way to read its tools.
        let may_be_read = |registry: &PackageRegistry| {
            !registry.is_private() || run.ownership == Some(PackageLevel::Verified)
        };
        verifier
            .registry_of(package)
            .filter(|registry| is_runnable && registry.is_configured && may_be_read(registry))
    }
}

impl Worker {
    pub(crate) async fn run_package(&self, job: &Job) -> Result<Next> {
        let later = Next::Finish(Some(Timer::after(DAY)));
        let Some((sandbox, run)) = self
            .sandbox
            .as_ref()
            .zip(self.catalog.sandbox_target(job).await?)
        else {
            return Ok(later);
        };
        let Some(registry) = sandbox.source_of(&run, &self.verifier) else {
            return Ok(later);
        };
        let (seen, wait) = match sandbox.install(&run.package, registry).await {
            Ok(installed) => {
                let seen = self.list_tools(sandbox, &run, &installed).await;
                // A time-out may be a busy machine's fault.
                let wait = if seen.outcome == Outcome::Unreachable {
                    mcpdex_model::time::WEEK
                } else {
                    NEVER
                };
                (seen, wait)
            }
            Err(error) => {
                let detail = mcpdex_model::text::one_line(
                    &format!("The package could not be installed: {error:#}"),
                    700,
                );
                (
                    Observation {
                        detail: Some(detail),
                        checked_at: Some(Timestamp::now()),
                        ..Observation::new(Outcome::Unreachable, Source::Sandbox)
                    },
                    DAY,
                )
            }
        };
        tracing::info!(name = run.version.name.as_str(), outcome = %seen.outcome, "A package was run in the sandbox.");
        self.catalog
            .finish_sandbox_run(job, &run, seen, Timer::after(wait))
            .await
            .map(|()| Next::Done)
    }

    async fn list_tools(
        &self,
        sandbox: &Sandbox,
        run: &SandboxTarget,
        installed: &install::Installed,
    ) -> Observation {
        let (arguments, variables) = mcpdex_install::invocation(&run.package, DUMMY);
        // The entry's variables are set after the caps, since some of them can load code.
        let assignments = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let words = ["env".to_owned()]
            .into_iter()
            .chain(assignments)
            .chain(["PYTHONPATH=/package".into(), installed.program.clone()])
            .chain(arguments);
        let words: Vec<_> = words.map(|word| word.replace('\0', "")).collect();
        let (caps, process) = (sandbox.caps(), AtomicU32::new(0));
        let starter = || {
            let mounts = [
                "--ro-bind".as_ref(),
                installed.folder.as_os_str(),
                "/package".as_ref(),
            ];
            mcpdex_probe::spawn_piped(sandbox.jail.command(caps, &mounts, &words))
                .inspect(|child| process.store(child.id().unwrap_or(0), Relaxed))
        };
        let mut seen = tokio::select! {
            seen = self.prober.probe_program(&starter) => seen,
            () = jail::outgrows(&process, caps.memory) => {
                let detail = format!("The package was stopped: it used more than {} MiB of memory.", caps.memory >> 20);
                return Observation { detail: Some(detail), checked_at: Some(Timestamp::now()), ..Observation::new(Outcome::Unreachable, Source::Sandbox) };
            }
        };
        let detail = seen.detail.as_deref().unwrap_or_default();
        let asks_for_more = [
            "api key",
            "api_key",
            "token",
            "environment variable",
            "credential",
        ]
        .iter()
        .any(|word| detail.to_lowercase().contains(word));
        if seen.era.is_none()
            && seen.outcome != Outcome::Ok
            && (asks_for_more || words.iter().any(|word| word.contains(DUMMY)))
        {
            seen.detail = Some(format!(
                "The package did not start without real settings; its owner can report its tools instead. {detail}"
            ));
            seen.outcome = Outcome::NeedsInput;
        }
        seen
    }
}
