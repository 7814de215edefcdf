//! Running programs.

use std::{
    ffi::OsStr,
    process::{Child, Command, Stdio},
};

use serde_json::Value;

use super::{dns, eventually, has};

/// A command with none of this machine's settings, and no way to the internet.
/// `line` holds its arguments, quoted as for a shell.
pub fn command(program: impl AsRef<OsStr>, line: &str) -> Command {
    let mut command = Command::new(program);
    command
        .args(shlex::split(line).unwrap())
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("MCPDEX_NO_INTERNET", "1")
        .env("MCPDEX_MODEL", "none")
        .env("MCPDEX_ALLOW_NETWORK", "127.0.0.0/24")
        .env("MCPDEX_DNS", &dns::EMPTY.address);
    command
}

pub fn mcpdex(line: &str) -> Command {
    command(env!("CARGO_BIN_EXE_mcpdex"), line)
}

/// The observation that `mcpdex probe` prints.
pub fn probe(line: &str) -> Value {
    run(&mut mcpdex(&format!("probe --json {line}"))).json()
}

/// Runs the command to its end, with no input.
pub fn run(command: &mut Command) -> Ran {
    let output = command.stdin(Stdio::null()).output().unwrap();
    Ran {
        code: output.status.code().unwrap_or(-1),
        out: String::from_utf8_lossy(&output.stdout).into_owned(),
        err: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// The result of a command that has ended.
pub struct Ran {
    /// The exit code, or -1 if a signal ended it.
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// Checks that it succeeded, and returns its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.all_output());
        self.out
    }

    /// Checks that it failed, and that it printed `part` on either stream.
    #[track_caller]
    pub fn fails(&self, part: &str) -> &Self {
        assert_eq!(self.code, 1, "{}", self.all_output());
        has(&self.all_output(), part);
        self
    }

    /// Its standard output as JSON, whatever the exit code.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.out) {
            Ok(value) => value,
            Err(_) => panic!("not JSON: {}", self.all_output()),
        }
    }

    fn all_output(&self) -> String {
        format!("{}{}", self.out, self.err)
    }
}

/// A running program. It is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    /// Asks it to stop, waits, and returns its exit code.
    pub fn terminate(&mut self) -> Option<i32> {
        let script = format!("kill -TERM {}", self.0.id());
        run(Command::new("sh").args(["-c", &script])).ok();

        let status = eventually("the process ends", || self.0.try_wait().unwrap());
        status.code()
    }

    pub fn kill(&mut self) {
        // It may have ended already.
        self.0.kill().ok();
        self.0.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
