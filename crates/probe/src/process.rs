//! Starts and stops a program, so that nothing of its process group is left behind.

use std::{
    io,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use mcpdex_model::text::one_line;
use tokio::{
    io::{AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::Mutex,
    task::JoinHandle,
    time::timeout,
};

const STDERR_TAIL_BYTES: usize = 2048;
const STDERR_TAIL_LINES: usize = 6;
/// The time that a program gets to exit after its stdin closes, and again after SIGTERM.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// The wait for the rest of stderr once the program is gone.
const STDERR_TIMEOUT: Duration = Duration::from_millis(250);

/// Starts the program afresh, with [`spawn_piped`].
pub type Starter<'a> = &'a (dyn Fn() -> io::Result<Child> + Sync);

/// Starts a command in a process group of its own, with pipes for stdin, stdout and stderr.
pub fn spawn_piped(mut command: Command) -> io::Result<Child> {
    #[cfg(unix)]
    command.process_group(0);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
}

/// Waits until this process gets SIGINT or SIGTERM.
pub async fn interrupted() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};

        if let Ok(mut terminate) = signal(SignalKind::terminate()) {
            tokio::select! {
                _ = terminate.recv() => return,
                _ = tokio::signal::ctrl_c() => return,
            }
        }
    }
    let _ = tokio::signal::ctrl_c().await;
}

/// A running program. Dropping it kills the program and all that it started.
pub struct Process {
    child: Child,
    group: ProcessGroup,
    pub stdin: Option<ChildStdin>,
    pub stdout: BufReader<ChildStdout>,
    stderr: StderrTail,
}

/// How a program ended.
pub struct Exit {
    /// `None` if it had to be stopped with a signal.
    pub status: Option<ExitStatus>,
    /// The last lines of its stderr, as one line.
    pub stderr: String,
}

impl Process {
    pub fn start(starter: Starter) -> io::Result<Self> {
        let mut child = starter()?;
        let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;

        Ok(Self {
            group: ProcessGroup { id: child.id() },
            stdin: child.stdin.take(),
            stdout: BufReader::new(stdout),
            stderr: StderrTail::follow(stderr),
            child,
        })
    }

    /// Closes stdin, then sends SIGTERM if that was not enough, then kills whatever is left.
    pub async fn stop(mut self) -> Exit {
        drop(self.stdin.take());
        let status = self.wait_for_exit().await;
        if status.is_none() {
            self.group.signal(Signal::Terminate);
            self.wait_for_exit().await;
        }

        drop(self.group);
        let _ = self.child.kill().await;

        let stderr = self.stderr.finish().await;
        Exit { status, stderr }
    }

    async fn wait_for_exit(&mut self) -> Option<ExitStatus> {
        timeout(EXIT_TIMEOUT, self.child.wait()).await.ok()?.ok()
    }
}

/// A program and all that it started. Dropping it kills them.
struct ProcessGroup {
    #[cfg_attr(not(unix), expect(dead_code))]
    id: Option<u32>,
}

enum Signal {
    Terminate,
    Kill,
}

impl ProcessGroup {
    #[cfg(unix)]
    fn signal(&self, signal: Signal) {
        use rustix::process::{self, Pid};

        let Some(group) = self.id.and_then(|id| Pid::from_raw(id.try_into().ok()?)) else {
            return;
        };
        let signal = match signal {
            Signal::Terminate => process::Signal::TERM,
            Signal::Kill => process::Signal::KILL,
        };
        // This fails when the group is already gone.
        let _ = process::kill_process_group(group, signal);
    }

    #[cfg(not(unix))]
    fn signal(&self, _signal: Signal) {}
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::Kill);
    }
}

/// The end of a program's stderr. A task reads all of it, or a full pipe would block the program.
struct StderrTail {
    reader: JoinHandle<()>,
    bytes: Arc<Mutex<Vec<u8>>>,
}

impl StderrTail {
    fn follow(stderr: ChildStderr) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let reader = tokio::spawn(keep_tail(stderr, bytes.clone()));
        Self { reader, bytes }
    }

    async fn finish(mut self) -> String {
        let _ = timeout(STDERR_TIMEOUT, &mut self.reader).await;
        self.reader.abort();

        let bytes = self.bytes.lock().await;
        last_lines(&String::from_utf8_lossy(&bytes))
    }
}

async fn keep_tail(mut stderr: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = [0; 4096];
    while let Ok(length) = stderr.read(&mut chunk).await
        && length > 0
    {
        let mut tail = tail.lock().await;
        tail.extend_from_slice(&chunk[..length]);
        let excess = tail.len().saturating_sub(STDERR_TAIL_BYTES);
        tail.drain(..excess);
    }
}

/// Leaves out the frames of a stack trace, which would push the error's message out.
fn last_lines(text: &str) -> String {
    let is_stack_frame = |line: &str| line.trim_start().starts_with("at ");
    let lines: Vec<&str> = text
        .lines()
        .filter(|line| !line.trim().is_empty() && !is_stack_frame(line))
        .collect();

    let last = &lines[lines.len().saturating_sub(STDERR_TAIL_LINES)..];
    let cleaned: Vec<String> = last.iter().map(|line| one_line(line, 200)).collect();
    cleaned.join(" | ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_stderr_keeps_messages_and_drops_stack_frames() {
        for (stderr, expected) in [
            ("", ""),
            (
                "Error: no key\n    at main (a.js:1)\n\nBye\n",
                "Error: no key | Bye",
            ),
            ("1\n2\n3\n4\n5\n6\n7", "2 | 3 | 4 | 5 | 6 | 7"),
        ] {
            assert_eq!(last_lines(stderr), expected);
        }
    }
}
