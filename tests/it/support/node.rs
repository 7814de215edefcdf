//! A server that runs in Node, with the packages of `MCPDEX_TEST_NODE_MODULES`.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::symlink,
    process::{ChildStdout, Stdio},
};

use tempfile::TempDir;

use super::{Process, available, command, program};

/// It is stopped when it is dropped.
pub struct NodeServer {
    pub url: String,
    _process: Process,
    /// It may print notices, and would end if nobody held this.
    _stdout: BufReader<ChildStdout>,
    _folder: TempDir,
}

impl NodeServer {
    /// The script gets one argument, and prints its URL when it listens.
    pub fn start(script: &str, argument: &str) -> Option<Self> {
        const VARIABLE: &str = "MCPDEX_TEST_NODE_MODULES";
        let modules = available(std::env::var_os(VARIABLE), VARIABLE)?;

        let folder = tempfile::tempdir().unwrap();
        symlink(modules, folder.path().join("node_modules")).unwrap();
        fs::write(folder.path().join("server.mjs"), script).unwrap();

        let log = folder.path().join("log");
        let mut node = command(program("node")?, "server.mjs");
        node.arg(argument)
            .current_dir(folder.path())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(&log).unwrap());
        let mut process = Process::start(&mut node);

        let mut stdout = BufReader::new(process.0.stdout.take().unwrap());
        let mut lines = (&mut stdout).lines().map(Result::unwrap);
        let Some(url) = lines.find(|line| line.starts_with("http://")) else {
            panic!("it did not start: {}", fs::read_to_string(log).unwrap());
        };

        Some(Self {
            url,
            _process: process,
            _stdout: stdout,
            _folder: folder,
        })
    }
}
