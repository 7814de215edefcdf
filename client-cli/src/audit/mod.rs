//! `audit`: reads the files, asks the registry, and applies the rules.

mod advisories;
mod drift;
mod listing;
mod project;
mod waivers;

use std::path::PathBuf;

pub use advisories::verdict_for;
use futures_util::{StreamExt, stream};
use mcpdex_cli::print_line;
use mcpdex_model::{Outcome, Timestamp};

use self::project::Project;
use crate::{
    config::{ConfigFile, Server, confirm_indexes},
    document::shown_path,
    exit::{Exit, Failure},
    finding::{Finding, Rule, Severity},
    launch::Identity,
    lock::file::LockedServer,
    offer::{AT_ONCE, Observer, ProbeFlags, Tools, observed_listing, probe_failure},
    output::{Format, Report, ServerReport},
    registry::{Answers, Registry},
};

#[derive(clap::Args)]
pub struct Audit {
    /// Projects' folders, or configuration files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Check your own files, which belong to no project
    #[arg(long)]
    user: bool,

    /// Take each PATH for a file that has changed, and check the project that it belongs to
    #[arg(long, requires = "paths")]
    changed: bool,

    /// How to print the report
    #[arg(long, env = "MCPDEX_FORMAT", default_value = "text")]
    format: Format,

    /// The mildest finding that makes the audit fail
    #[arg(
        long,
        env = "MCPDEX_FAIL_ON",
        value_name = "SEVERITY",
        default_value = "error"
    )]
    fail_on: FailOn,

    #[command(flatten)]
    probe: ProbeFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Error,
    Warning,
}

impl Audit {
    pub async fn run(self, registry: &Registry) -> Result<Exit, Failure> {
        let mut report = Report::default();
        let paths = if self.changed {
            project::affected_by(&self.paths)
        } else if self.paths.is_empty() && !self.user {
            vec![PathBuf::from(".")]
        } else {
            self.paths.clone()
        };
        let mut projects = project::read_all(&paths, self.user, &mut report.unreadable)?;
        let files = projects.iter_mut().flat_map(|project| &mut project.files);
        if let Err(error) = confirm_indexes(files, registry).await {
            report.unchecked.push(format!("{error:#}"));
        }

        let files = || projects.iter().flat_map(|project| &project.files);
        report.file_count = files().count();

        let subjects = files().flat_map(ConfigFile::subjects).collect();
        let answers = registry.look_up(subjects).await.unwrap_or_else(|error| {
            report.unchecked.push(format!("{error:#}"));
            Answers::new()
        });

        let auditor = Auditor {
            answers,
            observer: Observer::new(registry, &self.probe),
            is_collection: registry.is_collection(),
        };
        let mut audits = Vec::new();
        for project in &projects {
            for file in &project.files {
                audits.extend(
                    file.servers
                        .iter()
                        .map(|server| auditor.audit(project, file, server)),
                );
            }
        }
        report.servers = stream::iter(audits).buffered(AT_ONCE).collect().await;
        for server in &mut report.servers {
            report.unchecked.extend(server.unchecked.take());
        }

        report.unchecked.dedup();

        print_line(&report.render(self.format));
        Ok(report.exit(match self.fail_on {
            FailOn::Error => Severity::Error,
            FailOn::Warning => Severity::Warning,
        }))
    }
}

struct Auditor<'a> {
    /// Empty if the registry could not be asked.
    answers: Answers,
    observer: Observer<'a>,
    is_collection: bool,
}

impl Auditor<'_> {
    async fn audit(&self, project: &Project, file: &ConfigFile, server: &Server) -> ServerReport {
        let mut report = ServerReport::new(shown_path(&file.path), server);
        report.findings.extend(secret_findings(file, server));

        // If `indexed` is still there, the registry could not be asked what the server is.
        if !server.is_disabled && server.launch.indexed.is_none() {
            self.check_launch(server, &mut report);
            match project.lock_for(file) {
                Some((lock, name)) => {
                    self.check_lock(server, lock.find(&name, server), &mut report)
                        .await;
                }
                None => report.findings.extend(self.unknown_tools(server)),
            }
        }

        report.findings.sort_by_key(|finding| finding.id);
        let place = waivers::Place {
            file: project.name_of(file),
            key: &server.key,
            identity: Identity::of(&server.launch).name(),
        };
        for finding in &mut report.findings {
            project.waivers.apply(finding, &place, Timestamp::now());
        }
        report.waived = report
            .findings
            .extract_if(.., |finding| finding.waiver.is_some())
            .collect();
        report
    }

    fn check_launch(&self, server: &Server, report: &mut ServerReport) {
        let launch = &server.launch;
        let findings = &mut report.findings;

        match launch.target.subject() {
            None => findings.extend(listing::without_identity(
                &launch.target,
                self.is_collection,
            )),
            Some(subject) => {
                if let Some(answer) = self.answers.get(&subject) {
                    report.listed.clone_from(&answer.names);
                    findings.extend(listing::findings(&launch.target.label(), answer));
                }
            }
        }

        for companion in launch.companions.iter().filter(|other| !other.is_bridge) {
            if companion.package.is_name_only {
                // A server without an identity has been refused already.
                if self.is_collection && launch.target.subject().is_some() {
                    findings.push(listing::from_elsewhere(&companion.package));
                }
            } else if let Some(answer) = self.answers.get(&companion.package.subject()) {
                findings.extend(listing::placement(&companion.package.to_string(), answer));
            }
        }
        for package in launch.packages() {
            findings.extend(advisories::findings(
                package,
                self.answers.get(&package.subject()),
            ));
        }

        // Nobody should be told to ask for malware.
        if findings.iter().any(|finding| finding.id == Rule::Malware) {
            for finding in findings
                .iter_mut()
                .filter(|finding| finding.id == Rule::NotAllowed)
            {
                Rule::Malware.help().clone_into(&mut finding.help);
            }
        }
    }

    /// Without a lock, this is worth saying only of a server that is listed.
    fn unknown_tools(&self, server: &Server) -> Option<Finding> {
        let target = &server.launch.target;
        let answer = self.answers.get(&target.subject()?)?;

        let is_unknown = !answer.names.is_empty() && observed_listing(target, answer).is_none();
        is_unknown.then(|| drift::unknown_tools(target))
    }

    async fn check_lock(
        &self,
        server: &Server,
        locked: Option<&LockedServer>,
        report: &mut ServerReport,
    ) {
        let target = &server.launch.target;
        let identity = Identity::of(&server.launch);
        let Some(locked) = locked.filter(|locked| locked.identity == identity) else {
            report.findings.push(drift::not_locked(&identity, locked));
            return;
        };
        let Some(subject) = target.subject() else {
            return;
        };
        let answer = self.answers.get(&subject);

        let Some(offer) = &locked.offer else {
            let is_known_now =
                answer.is_some_and(|answer| observed_listing(target, answer).is_some());
            report
                .findings
                .push(drift::locked_without_tools(target, is_known_now));
            return;
        };

        let unchecked =
            |why: String| format!("the tools of {} were not compared: {why}", target.label());
        let current = match self.observer.current(target, answer, Some(offer)).await {
            Ok(current) => current,
            Err(error) => {
                report.unchecked = Some(unchecked(format!("{error:#}")));
                return;
            }
        };

        let listing = answer.and_then(|answer| observed_listing(target, answer));
        let reporter = listing.filter(|listing| {
            let source = listing.observed.as_ref().map(|observed| observed.source);
            !current.is_probed && source.is_some_and(|source| !source.is_first_hand())
        });

        // A report is all that anyone can have of a server that wants a sign-in.
        let is_expected =
            |outcome: &Outcome| *outcome == Outcome::AuthRequired && reporter.is_some();
        if let Some(outcome) = current.failed_probe.filter(|outcome| !is_expected(outcome)) {
            report.unchecked = Some(unchecked(probe_failure(outcome)));
        }

        let only_reported = || reporter.map(|listing| drift::only_reported(target, listing));
        report.findings.extend(match current.tools {
            Tools::Seen(now) => drift::changes(target, offer, &now, listing).or_else(only_reported),
            Tools::AsLocked => only_reported(),
            Tools::Unknown if current.failed_probe.is_some() => None,
            Tools::Unknown => answer.map(|_| drift::not_compared(target)),
        });
    }
}

fn secret_findings(file: &ConfigFile, server: &Server) -> Vec<Finding> {
    let findings = server.secrets.iter().map(|secret| Finding {
        position: Some(file.document.position(secret.offset)),
        ..Rule::SecretInFile.finding(format!("a secret is written in the file: {}", secret.what))
    });
    findings.collect()
}
