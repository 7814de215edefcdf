//! Installs a package and lists its tools. None of its code ever runs outside a jail.
//!
//! 1. `rules` says whether the package may be run.
//! 2. `install` runs npm or pip in a `jail`, whose only way out is the `gateway`.
//! 3. `run` starts the package in a second jail, with no network at all, and probes it.

mod gateway;
mod helper;
mod install;
mod jail;
mod links;
mod rules;
mod run;
mod settings;
mod usage;

use anyhow::{Context, ensure};
pub use helper::{SANDBOX_HELPER_COMMAND, run_sandbox_helper};
use mcpdex_catalog::{Job, Result, SandboxTarget, Timer};
use mcpdex_model::{Observation, Outcome, Source, Timestamp, text::one_line};
use mcpdex_verify::{PackageRegistry, Verifier};
pub use settings::SandboxSettings;

use self::{
    jail::Jail,
    rules::{Candidate, Policy, RegistryKind},
};
use crate::{Worker, job::JobEnd, package_type::PackageType};

const MAX_DETAIL_CHARS: usize = 700;

pub struct Sandbox {
    settings: SandboxSettings,
    jail: Jail,
    policy: Policy,
}

impl Sandbox {
    /// `None` without `--sandbox`. Fails if this machine cannot isolate or install packages.
    pub async fn set_up(
        settings: &SandboxSettings,
        verifier: &Verifier,
    ) -> anyhow::Result<Option<Self>> {
        if !settings.sandbox {
            return Ok(None);
        }

        let jail = Jail::new(&settings.sandbox_runtime);
        jail.check_isolation(settings.run_limits())
            .await
            .context("--sandbox cannot isolate packages on this machine")?;

        let policy = Policy {
            installable: installable_types(&jail, settings, verifier).await?,
            include: settings.sandbox_include.clone(),
        };
        Ok(Some(Self {
            settings: settings.clone(),
            jail,
            policy,
        }))
    }

    /// The package registry to install from, or `None` if the package may not be run.
    fn permitted_registry(
        &self,
        target: &SandboxTarget,
        verifier: &Verifier,
    ) -> Option<PackageRegistry> {
        let registry = verifier.registry_of(&target.package)?;
        let candidate = Candidate {
            name: &target.version.name,
            package: &target.package,
            ownership: target.ownership,
            registry: RegistryKind::of(&registry),
        };

        self.policy.may_run(&candidate).then_some(registry)
    }
}

/// Fails if no type can be installed, and otherwise warns of each one that cannot.
async fn installable_types(
    jail: &Jail,
    settings: &SandboxSettings,
    verifier: &Verifier,
) -> anyhow::Result<Vec<PackageType>> {
    let mut installable = Vec::new();
    let mut problems = Vec::new();

    for package_type in PackageType::ALL {
        let has_registry = verifier
            .configured_registry(package_type.as_str())
            .is_some();
        if !has_registry {
            problems.push(format!(
                "{package_type} has no base URL (--{package_type}-url)"
            ));
            continue;
        }

        match install::check_installer(jail, settings.install_limits(), package_type).await {
            Ok(()) => installable.push(package_type),
            Err(problem) => problems.push(problem),
        }
    }

    ensure!(
        !installable.is_empty(),
        "--sandbox has nothing to install with: {}",
        problems.join("; ")
    );
    for problem in problems {
        tracing::warn!("The sandbox leaves a type of package out: {problem}.");
    }
    Ok(installable)
}

impl Worker {
    pub(crate) async fn run_package(&self, job: &Job) -> Result<JobEnd> {
        if let Some(sandbox) = &self.sandbox
            && let Some(target) = self.catalog.sandbox_target(job).await?
            && let Some(registry) = sandbox.permitted_registry(&target, &self.verifier)
        {
            self.install_and_run(job, sandbox, &target, registry)
                .await?;
            return Ok(JobEnd::Stored);
        }

        Ok(JobEnd::repeat_after(rules::WAIT_IF_NOT_RUN))
    }

    async fn install_and_run(
        &self,
        job: &Job,
        sandbox: &Sandbox,
        target: &SandboxTarget,
        registry: PackageRegistry,
    ) -> Result<()> {
        let package = &target.package;
        let observation;
        let wait;

        match sandbox.install(package, registry).await {
            Ok(installed) => {
                observation = sandbox.run(&self.prober, package, &installed).await;
                wait = rules::wait_after_run(observation.outcome);
            }
            Err(error) => {
                let detail = format!("The package could not be installed: {error:#}");
                observation = failure(one_line(&detail, MAX_DETAIL_CHARS));
                wait = rules::WAIT_IF_NOT_RUN;
            }
        }

        tracing::info!(
            name = target.version.name.as_str(),
            outcome = %observation.outcome,
            "A package was run in the sandbox."
        );
        self.catalog
            .finish_sandbox_run(job, target, observation, Timer::after(wait))
            .await
    }
}

/// The observation of a package that could not be probed to the end.
fn failure(detail: String) -> Observation {
    Observation {
        detail: Some(detail),
        checked_at: Some(Timestamp::now()),
        ..Observation::new(Outcome::Unreachable, Source::Sandbox)
    }
}
