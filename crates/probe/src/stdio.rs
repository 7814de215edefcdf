//! The probe of a program that speaks over its standard input and output.

use std::{process::Stdio, sync::Arc, time::Duration};

use mcpdex_model::{
    Observation, Outcome, Source, Timestamp,
    findings::Rule,
    observation::{Era, TransportKind},
    text::one_line,
};
use mcpdex_net::NetError;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::Mutex,
    task::JoinHandle,
    time::{Instant, timeout},
};

use crate::{
    Prober,
    budget::Budget,
    fault::Fault,
    listing::{Failure, list_all},
    remote::success_detail,
    rpc::{self, Channel, DISCOVER, INITIALIZE, Incoming},
};

const STDERR_TAIL_BYTES: usize = 2048;
/// After closing stdin, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(5);

/// Starts the program afresh, with [`spawn_piped`].
pub type Starter<'a> = &'a (dyn Fn() -> std::io::Result<Child> + Sync);

pub fn spawn_piped(mut command: Command) -> std::io::Result<Child> {
    #[cfg(unix)]
    command.process_group(0);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
}

struct Process<'a> {
    child: Child,
    group: Group,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    stderr: (JoinHandle<()>, Arc<Mutex<Vec<u8>>>),
    budget: &'a Budget,
    /// Kept across a time-out, which may fall in the middle of a line.
    line: Vec<u8>,
    last_id: u32,
    modern: bool,
    patience: Duration,
    has_ended: bool,
    /// A result came for a request that we had given up on.
    answered_late: bool,
    noise: Option<String>,
}

/// The process and all that it started. Dropping it kills them.
struct Group(#[cfg_attr(not(unix), expect(dead_code))] Option<u32>);

impl Group {
    #[cfg(unix)]
    fn signal(&self, kill: bool) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(group) = self.0.and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, if kill { Signal::KILL } else { Signal::TERM });
        }
    }

    #[cfg(not(unix))]
    fn signal(&self, _kill: bool) {}
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(true);
    }
}

impl<'a> Process<'a> {
    fn start(starter: Starter, budget: &'a Budget) -> std::io::Result<Self> {
        let mut child = starter()?;
        let (stdout, mut stderr) = child
            .stdout
            .take()
            .zip(child.stderr.take())
            .ok_or(std::io::ErrorKind::BrokenPipe)?;
        let tail = Arc::new(Mutex::new(Vec::new()));
        let shared = tail.clone();
        let drain = tokio::spawn(async move {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                let mut tail = shared.lock().await;
                tail.extend_from_slice(&chunk[..length]);
                let excess = tail.len().saturating_sub(STDERR_TAIL_BYTES);
                tail.drain(..excess);
            }
        });
        Ok(Self {
            group: Group(child.id()),
            stdin: child.stdin.take(),
            child,
            stdout: BufReader::new(stdout),
            stderr: (drain, tail),
            budget,
            line: Vec::new(),
            last_id: 0,
            modern: false,
            patience: Duration::MAX,
            has_ended: false,
            answered_late: false,
            noise: None,
        })
    }

    async fn next_line(&mut self) -> Result<Vec<u8>, Fault> {
        while self.line.last() != Some(&b'\n') {
            let available = self.stdout.fill_buf().await.unwrap_or_default();
            if available.is_empty() {
                self.has_ended = self.line.is_empty();
                return if self.has_ended {
                    Err(Fault::Violation("the program ended".into()))
                } else {
                    Ok(std::mem::take(&mut self.line))
                };
            }
            let length = available
                .iter()
                .position(|byte| *byte == b'\n')
                .map_or(available.len(), |end| end + 1);
            self.budget.spend(length)?;
            self.line.extend_from_slice(&available[..length]);
            self.stdout.consume(length);
        }
        Ok(std::mem::take(&mut self.line))
    }

    async fn reply(&mut self) -> Result<Value, Fault> {
        loop {
            let line = self.next_line().await?;
            let Some(message) = self
                .budget
                .parse(&line)?
                .filter(|message| message.get("jsonrpc").is_some())
            else {
                let text = one_line(&String::from_utf8_lossy(&line), 200);
                self.noise = self
                    .noise
                    .take()
                    .or(Some(text).filter(|text| !text.is_empty()));
                continue;
            };
            match Incoming::read(message) {
                Incoming::Reply { id, result } if rpc::is_reply_to(&id, self.last_id) => {
                    return result.map_err(Fault::Rpc);
                }
                // A server that could not read the first request cannot name its id.
                Incoming::Reply {
                    id: Value::Null,
                    result: Err(error),
                } if self.last_id == 1 => {
                    return Err(Fault::Rpc(error));
                }
                Incoming::Reply { result, .. } => self.answered_late |= result.is_ok(),
                Incoming::Request { answer } => self.tell(&answer).await,
                Incoming::Other => {}
            }
        }
    }

    async fn discover(&mut self, patience: Duration) -> Result<Option<Value>, Failure> {
        (self.modern, self.patience) = (true, patience);
        let found = rpc::read_discovery(self.call(DISCOVER, json!({})).await)
            .map_err(|fault| (DISCOVER, fault))?;
        (self.modern, self.patience) = (found.is_some(), Duration::MAX);
        Ok(found)
    }

    /// Returns how it ended, and the end of its stderr.
    async fn stop(mut self) -> (Option<std::process::ExitStatus>, String) {
        drop(self.stdin.take());
        let status = timeout(GRACE, self.child.wait())
            .await
            .ok()
            .and_then(Result::ok);
        if status.is_none() {
            self.group.signal(false);
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        drop(self.group);
        let _ = self.child.kill().await;
        let (mut drain, tail) = self.stderr;
        let _ = timeout(GRACE / 4, &mut drain).await;
        drain.abort();
        let tail = String::from_utf8_lossy(&tail.lock().await).into_owned();
        // The frames of a stack trace would push the message out.
        let lines: Vec<_> = tail
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with("at "))
            .collect();
        let last_lines: Vec<_> = lines[lines.len().saturating_sub(6)..]
            .iter()
            .map(|line| one_line(line, 200))
            .collect();
        (status, last_lines.join(" | "))
    }
}

impl Channel for Process<'_> {
    async fn call(&mut self, method: &str, params: Value) -> Result<Value, Fault> {
        self.last_id += 1;
        self.tell(&rpc::request(self.last_id, method, params, self.modern))
            .await;
        timeout(self.patience.min(self.budget.time_left()), self.reply())
            .await
            .unwrap_or(Err(NetError::Timeout.into()))
    }

    async fn tell(&mut self, message: &Value) {
        if let Some(stdin) = &mut self.stdin {
            let _ = timeout(
                self.budget.time_left(),
                stdin.write_all(format!("{message}\n").as_bytes()),
            )
            .await;
        }
    }
}

impl Prober {
    /// Runs the program, lists what it offers, and leaves nothing of its process group behind.
    pub async fn probe_program(&self, starter: Starter<'_>) -> Observation {
        let mut seen = Observation {
            checked_at: Some(Timestamp::now()),
            ..Observation::new(Outcome::Ok, Source::Crawl)
        };
        let budget = Budget::new(
            &self.pool,
            self.settings.probe_timeout,
            self.settings.probe_max_bytes,
        );
        let mut process = match Process::start(starter, &budget) {
            Ok(process) => process,
            Err(error) => {
                let detail = format!(
                    "The program could not be started ({error}); check the command and PATH."
                );
                return Observation {
                    outcome: Outcome::Unreachable,
                    detail: Some(detail),
                    ..seen
                };
            }
        };
        let result = self.converse(&mut process, starter, &mut seen).await;
        let (noise, has_ended, is_modern) =
            (process.noise.take(), process.has_ended, process.modern);
        let (status, stderr) = process.stop().await;
        if let Some(evidence) = noise.clone() {
            let message = "The program writes other text than JSON-RPC to stdout, which breaks strict clients; log to stderr.";
            seen.findings.push(mcpdex_model::findings::Finding {
                evidence: Some(evidence),
                ..Rule::StdoutNoise.finding(message)
            });
        }
        match result {
            Ok(()) => seen.detail = Some(success_detail(&seen)),
            Err((step, fault)) => {
                seen.outcome = match () {
                    _ if seen.era.is_some()
                        || fault.rpc().is_some()
                        || matches!(fault, Fault::TooLarge(_)) =>
                    {
                        Outcome::ProtocolError
                    }
                    _ if has_ended && status.is_none_or(|status| !status.success()) => {
                        Outcome::Unreachable
                    }
                    _ if has_ended || noise.is_some() => Outcome::NotMcp,
                    _ => Outcome::Unreachable,
                };
                let status = status
                    .filter(|_| has_ended)
                    .map(|status| format!(" ({status})"))
                    .unwrap_or_default();
                let hint = if stderr.is_empty() {
                    "check that it is an MCP server for stdio.".to_owned()
                } else {
                    format!("its stderr ends: {stderr}")
                };
                seen.detail = Some(format!("On {step}, {fault}{status}; {hint}"));
            }
        }
        // The first message settles a connection's era, so the other one needs a process of its own.
        if seen.outcome == Outcome::Ok
            && is_modern
            && let Ok(mut second) = Process::start(starter, &budget)
        {
            second.patience = SILENCE * 2;
            if rpc::initialize(&mut second)
                .await
                .is_ok_and(|greeting| greeting["protocolVersion"] != rpc::MODERN_REVISION)
            {
                seen.era = Some(Era::Dual);
            }
            second.stop().await;
        }
        seen.conclude();
        seen
    }

    async fn converse<'a>(
        &self,
        process: &mut Process<'a>,
        starter: Starter<'_>,
        seen: &mut Observation,
    ) -> Result<(), Failure> {
        let restart = async |process: &mut Process<'a>| {
            if let Ok(fresh) = Process::start(starter, process.budget) {
                std::mem::replace(process, fresh).stop().await;
            }
        };
        let started = Instant::now();
        let mut greeting = process
            .discover(SILENCE.min(self.settings.probe_timeout / 3))
            .await?;
        if greeting.is_none() {
            let mut handshake = rpc::handshake(process).await;
            if handshake.is_err() && process.has_ended {
                // The first request may be what ended it.
                restart(process).await;
                handshake = rpc::handshake(process).await;
            } else if process.answered_late {
                // It was only slow to start.
                restart(process).await;
                greeting = process.discover(Duration::MAX).await?;
                if greeting.is_none() {
                    handshake = rpc::handshake(process).await;
                }
            }
            if greeting.is_none() {
                rpc::record_greeting(
                    seen,
                    &handshake.map_err(|fault| (INITIALIZE, fault))?,
                    Era::Legacy,
                );
            }
        }
        if let Some(greeting) = greeting {
            rpc::record_greeting(seen, &greeting, Era::Modern);
        }
        (seen.transport, seen.latency_ms) = (
            Some(TransportKind::Stdio),
            started.elapsed().as_millis().try_into().ok(),
        );
        list_all(process, &self.settings, seen).await.map(drop)
    }

    /// The probe of a command line as a user typed it. `None` if the user interrupted it.
    pub async fn probe_command(&self, program: &str, arguments: &[String]) -> Option<Observation> {
        let starter = || {
            let mut command = Command::new(program);
            command.args(arguments);
            spawn_piped(command)
        };
        // In a process group of its own, the program does not hear the terminal's interrupt.
        tokio::select! {
            seen = self.probe_program(&starter) => Some(seen),
            () = crate::interrupted() => None,
        }
    }
}
