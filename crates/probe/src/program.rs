//! The probe of a local program: start it, read its lists over stdio, and stop it.

use std::time::Duration;

use mcpdex_model::{
    Observation, Outcome, Source, Timestamp,
    findings::Rule,
    observation::{Era, TransportKind},
};
use tokio::{process::Command, time::Instant};

use crate::{
    Prober,
    budget::Budget,
    error::{Failure, RequestError},
    lists::{list_all, success_detail},
    process::{Exit, Starter, interrupted, spawn_piped},
    rpc,
    stdio::Stdio,
};

/// Some legacy servers never answer `server/discover`.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(5);
/// The time for a modern server to start again and to answer `initialize`.
const DUAL_CHECK_TIMEOUT: Duration = Duration::from_secs(10);
const STDOUT_NOISE: &str = "The program writes other text than JSON-RPC to stdout, \
    which breaks strict clients; log to stderr.";

impl Prober {
    /// Probes a command line as a user typed it. Returns `None` if the user interrupts the probe.
    pub async fn probe_command(&self, program: &str, arguments: &[String]) -> Option<Observation> {
        let starter = || {
            let mut command = Command::new(program);
            command.args(arguments);
            spawn_piped(command)
        };

        // The program has its own process group, so the terminal's interrupt does not reach it.
        // Dropping the probe kills it.
        tokio::select! {
            observation = self.probe_program(&starter) => Some(observation),
            () = interrupted() => None,
        }
    }

    /// Runs the program, lists what it offers, and leaves nothing of its process group behind.
    pub async fn probe_program(&self, starter: Starter<'_>) -> Observation {
        let mut observation = Observation::new(Outcome::Ok, Source::Crawl);
        observation.checked_at = Some(Timestamp::now());
        let limits = &self.settings;
        let budget = Budget::new(&self.pool, limits.probe_timeout, limits.probe_max_bytes);

        let mut channel = match Stdio::start(starter, &budget) {
            Ok(channel) => channel,
            Err(error) => {
                observation.outcome = Outcome::Unreachable;
                observation.detail = Some(format!(
                    "The program could not be started ({error}); check the command and PATH."
                ));
                return observation;
            }
        };

        let result = self.greet_and_list(&mut channel, &mut observation).await;
        let run = Run::finish(channel).await;
        run.record(result, &mut observation);

        let is_modern = observation.outcome == Outcome::Ok && observation.era == Some(Era::Modern);
        if is_modern && also_speaks_legacy(starter, &budget).await {
            observation.era = Some(Era::Dual);
        }
        observation.conclude();
        observation
    }

    async fn greet_and_list(
        &self,
        channel: &mut Stdio<'_>,
        observation: &mut Observation,
    ) -> Result<(), Failure> {
        let started = Instant::now();
        self.greet(channel, observation).await?;
        observation.transport = Some(TransportKind::Stdio);
        observation.latency_ms = started.elapsed().as_millis().try_into().ok();

        list_all(channel, &self.settings, observation).await?;
        Ok(())
    }

    /// Tries the modern greeting, and then the legacy one.
    async fn greet(
        &self,
        channel: &mut Stdio<'_>,
        observation: &mut Observation,
    ) -> Result<(), Failure> {
        let limit = DISCOVER_TIMEOUT.min(self.settings.silence_timeout());
        if let Some(greeting) = channel.discover(limit).await? {
            rpc::record_greeting(observation, &greeting, Era::Modern);
            return Ok(());
        }

        let mut handshake = rpc::handshake(channel).await;
        if handshake.is_err() && channel.has_ended {
            // `server/discover` may be what ended the program, so try again without it.
            channel.restart().await;
            handshake = rpc::handshake(channel).await;
        } else if channel.answered_late {
            // The program does answer `server/discover`. It was only slow to start.
            channel.restart().await;
            if let Some(greeting) = channel.discover(Duration::MAX).await? {
                rpc::record_greeting(observation, &greeting, Era::Modern);
                return Ok(());
            }
            handshake = rpc::handshake(channel).await;
        }

        rpc::record_greeting(observation, &handshake?, Era::Legacy);
        Ok(())
    }
}

/// The first message settles the era of a connection, so this needs a process of its own.
async fn also_speaks_legacy(starter: Starter<'_>, budget: &Budget) -> bool {
    let Ok(mut channel) = Stdio::start(starter, budget) else {
        return false;
    };
    channel.request_timeout = DUAL_CHECK_TIMEOUT;

    let answer = rpc::initialize(&mut channel).await;
    channel.stop().await;
    answer.is_ok_and(|greeting| rpc::is_legacy_greeting(&greeting))
}

/// What the program did, apart from its replies.
struct Run {
    /// It closed its stdout before we stopped it.
    ended_by_itself: bool,
    /// The first line on stdout that was not JSON-RPC.
    noise: Option<String>,
    exit: Exit,
}

impl Run {
    async fn finish(mut channel: Stdio<'_>) -> Self {
        Self {
            ended_by_itself: channel.has_ended,
            noise: channel.noise.take(),
            exit: channel.stop().await,
        }
    }

    fn record(&self, result: Result<(), Failure>, observation: &mut Observation) {
        if let Some(noise) = &self.noise {
            let mut finding = Rule::StdoutNoise.finding(STDOUT_NOISE);
            finding.evidence = Some(noise.clone());
            observation.findings.push(finding);
        }

        match result {
            Ok(()) => observation.detail = Some(success_detail(observation)),
            Err(failure) => {
                observation.outcome = self.failure_outcome(&failure.error, observation.era);
                observation.detail = Some(self.failure_detail(&failure));
            }
        }
    }

    /// `era` is known if the program answered a greeting before the error.
    fn failure_outcome(&self, error: &RequestError, era: Option<Era>) -> Outcome {
        let speaks_mcp = era.is_some() || error.rpc().is_some();
        if speaks_mcp || matches!(error, RequestError::TooLarge(_)) {
            return Outcome::ProtocolError;
        }

        // A program that crashes or stays silent may still be an MCP server.
        let is_something_else = if self.ended_by_itself {
            self.exit.status.is_some_and(|status| status.success())
        } else {
            self.noise.is_some()
        };
        if is_something_else {
            Outcome::NotMcp
        } else {
            Outcome::Unreachable
        }
    }

    fn failure_detail(&self, Failure { step, error }: &Failure) -> String {
        let status = match self.exit.status {
            Some(status) if self.ended_by_itself => format!(" ({status})"),
            _ => String::new(),
        };
        let hint = if self.exit.stderr.is_empty() {
            "check that it is an MCP server for stdio.".to_owned()
        } else {
            format!("its stderr ends: {}", self.exit.stderr)
        };
        format!("On {step}, {error}{status}; {hint}")
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

    use super::*;

    /// With no exit code, the program was still running.
    fn run(exit_code: Option<i32>, noise: Option<&str>) -> Run {
        Run {
            ended_by_itself: exit_code.is_some(),
            noise: noise.map(str::to_owned),
            exit: Exit {
                status: exit_code.map(|code| ExitStatus::from_raw(code << 8)),
                stderr: String::new(),
            },
        }
    }

    #[test]
    fn a_program_that_never_replies_is_judged_by_what_else_it_did() {
        for (exit_code, noise, expected) in [
            (Some(0), None, Outcome::NotMcp),
            (Some(1), None, Outcome::Unreachable),
            (Some(1), Some("Usage: tool"), Outcome::Unreachable),
            (None, Some("Listening on port 80"), Outcome::NotMcp),
            (None, None, Outcome::Unreachable),
        ] {
            let outcome = run(exit_code, noise).failure_outcome(&RequestError::TIMEOUT, None);
            assert_eq!(outcome, expected, "{exit_code:?} {noise:?}");
        }
    }

    #[test]
    fn a_failure_after_a_reply_or_over_the_limit_is_a_protocol_error() {
        for (error, era) in [
            (RequestError::TIMEOUT, Some(Era::Legacy)),
            (RequestError::of_code(-32603), None),
            (RequestError::TooLarge(1), None),
        ] {
            let outcome = run(Some(1), None).failure_outcome(&error, era);
            assert_eq!(outcome, Outcome::ProtocolError, "{error}");
        }
    }
}
