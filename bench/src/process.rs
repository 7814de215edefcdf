//! A child process, with its memory, its CPU time and a deadline. The figures need Linux's `/proc`.

use std::{
    fs,
    io::{self, Read, Seek, Write},
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use mcpdex_model::text::one_line;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// Dropping it ends the process.
pub struct Process {
    shared: Arc<Shared>,
}

struct Shared {
    id: u32,
    child: Mutex<Child>,
    peak_kibibytes: AtomicU64,
}

impl Process {
    /// The process is killed if it still runs at the deadline.
    pub fn start(
        command: &mut Command,
        deadline: Option<Instant>,
    ) -> anyhow::Result<(Self, ChildStdout)> {
        let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        let program = command.get_program().display();
        let mut child = spawned.with_context(|| format!("{program} cannot be run"))?;
        let stdout = child.stdout.take().context("no stdout")?;

        let shared = Arc::new(Shared {
            id: child.id(),
            child: Mutex::new(child),
            peak_kibibytes: AtomicU64::new(0),
        });
        let watched = shared.clone();
        thread::spawn(move || watched.watch(deadline));
        Ok((Self { shared }, stdout))
    }

    /// Its resident memory without mapped files, in MB.
    pub fn anonymous_megabytes(&self) -> f64 {
        megabytes(self.shared.anonymous_kibibytes())
    }

    /// The most anonymous memory since the last call, in MB.
    pub fn take_peak_megabytes(&self) -> f64 {
        let peak = self.shared.peak_kibibytes.swap(0, Relaxed);
        megabytes(peak.max(self.shared.anonymous_kibibytes()))
    }

    /// Of all its threads, in user and kernel mode.
    pub fn cpu_seconds(&self) -> anyhow::Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.shared.id))
            .context("the process has ended, or this is not Linux")?;
        let (_, after_name) = stat.rsplit_once(')').context("no name in /proc")?;

        let mut ticks = 0.0;
        for field in after_name.split_whitespace().skip(11).take(2) {
            ticks += field.parse::<f64>()?;
        }
        Ok(ticks / TICKS_PER_SECOND)
    }

    pub fn kill(&self) {
        // These fail only if the process has already gone.
        let mut child = self.shared.child();
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Shared {
    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_running(&self) -> bool {
        matches!(self.child().try_wait(), Ok(None))
    }

    fn watch(&self, deadline: Option<Instant>) {
        while self.is_running() {
            self.peak_kibibytes
                .fetch_max(self.anonymous_kibibytes(), Relaxed);
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                let _ = self.child().kill();
            }
            thread::sleep(SAMPLE_INTERVAL);
        }
    }

    /// Zero if it is not known.
    fn anonymous_kibibytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id)).unwrap_or_default();
        status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:"))
            .and_then(|amount| amount.trim_end_matches("kB").trim().parse().ok())
            .unwrap_or(0)
    }
}

fn megabytes(kibibytes: u64) -> f64 {
    if kibibytes == 0 {
        return f64::NAN;
    }
    kibibytes as f64 * 1024.0 / 1e6
}

/// A command that has run.
pub struct Finished {
    pub seconds: f64,
    pub peak_megabytes: f64,
    pub printed_bytes: u64,
    status: ExitStatus,
    stderr: String,
}

impl Finished {
    /// Runs the command, and sends what it prints to `output`.
    pub fn run(
        command: &mut Command,
        deadline: Option<Instant>,
        output: &mut impl Write,
    ) -> anyhow::Result<Self> {
        let mut stderr_file = tempfile::tempfile()?;
        command.stderr(stderr_file.try_clone()?);

        let started = Instant::now();
        let (process, mut stdout) = Process::start(command, deadline)?;
        let printed_bytes = io::copy(&mut stdout, output)?;
        let status = process.shared.child().wait()?;
        let seconds = started.elapsed().as_secs_f64();

        let mut stderr = Vec::new();
        stderr_file.rewind()?;
        stderr_file.read_to_end(&mut stderr)?;

        Ok(Self {
            seconds,
            peak_megabytes: process.take_peak_megabytes(),
            printed_bytes,
            status,
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        })
    }

    pub fn expect_exit(self, codes: &[i32]) -> anyhow::Result<Self> {
        match self.status.code() {
            Some(code) if codes.contains(&code) => Ok(self),
            Some(code) => bail!("exit {code}: {}", one_line(&self.stderr, 400)),
            None => bail!("killed after {:.0} s", self.seconds),
        }
    }
}
