//! Bubblewrap isolates but caps nothing, so resource limits and a watch on memory are added here.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, ensure};
use mcpdex_model::text::one_line;
use tokio::process::Command;

use super::CONFINE_COMMAND;

/// A limit on processes does not bind root.
const NOBODY: u32 = 65534;
/// Programs and libraries, and no more of /usr, where some keep their data.
const SYSTEM: [&str; 13] = [
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
];

#[derive(Clone, Copy)]
pub struct Caps {
    pub memory: u64,
    pub processes: u64,
    /// Of one file, and of all of /tmp.
    pub file_size: u64,
}

pub struct Jail {
    runtimes: Vec<PathBuf>,
    /// The user that jails run as, if that is not ours.
    user: Option<u32>,
}

impl Jail {
    pub fn new(runtimes: &[PathBuf]) -> Self {
        Self {
            runtimes: runtimes.to_vec(),
            user: rustix::process::geteuid().is_root().then_some(NOBODY),
        }
    }

    pub fn hand_over(&self, path: &Path) -> std::io::Result<()> {
        std::os::unix::fs::chown(path, self.user, self.user)
    }

    /// No network, no capabilities, an empty home, and nothing of this machine but its programs and `mounts`.
    pub fn command(&self, caps: Caps, mounts: &[&OsStr], words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new("bwrap");
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir("/")
            .kill_on_drop(true);
        command.args([
            "--unshare-all",
            "--unshare-user",
            "--disable-userns",
            "--cap-drop",
            "ALL",
            "--die-with-parent",
            "--new-session",
        ]);
        for folder in SYSTEM {
            command.args(["--ro-bind-try", folder, folder]);
        }
        command.args([
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--size",
            &caps.file_size.to_string(),
            "--tmpfs",
            "/tmp",
            "--dir",
            "/tmp/home",
        ]);
        for folder in &self.runtimes {
            command.arg("--ro-bind").args([folder, folder]);
        }
        let path: String = self
            .runtimes
            .iter()
            .map(|folder| format!("{}/bin:", folder.display()))
            .collect();
        command.args(mounts).args([
            "--remount-ro",
            "/dev",
            "--remount-ro",
            "/",
            "--chdir",
            "/tmp/home",
            "--hostname",
            "sandbox",
            "--clearenv",
        ]);
        command.args([
            "--setenv",
            "HOME",
            "/tmp/home",
            "--setenv",
            "LANG",
            "C.UTF-8",
            "--setenv",
            "PATH",
            &format!("{path}/usr/local/bin:/usr/bin:/bin"),
        ]);
        // RLIMIT_AS would crash Node, which reserves far more than it uses.
        let limits = [
            ("data", caps.memory),
            ("nproc", caps.processes),
            ("fsize", caps.file_size),
            ("core", 0),
        ];
        command
            .arg("prlimit")
            .args(limits.map(|(name, limit)| format!("--{name}={limit}")))
            .arg("--")
            .args(words);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    /// Runs this very binary in a jail. It goes in through stdin, since the jail's user may not be able to read its folder.
    pub fn helper(&self, caps: Caps, mounts: &[&OsStr], words: &[&str]) -> anyhow::Result<Command> {
        let copy_in = ["--perms", "0555", "--file", "0", "/mcpdex"].map(OsStr::new);
        let mut command = self.command(
            caps,
            &[mounts, &copy_in].concat(),
            &[&["/mcpdex", CONFINE_COMMAND], words].concat(),
        );
        command.stdin(fs::File::open("/proc/self/exe").context("this is not Linux")?);
        Ok(command)
    }

    pub async fn check(&self, caps: Caps) -> anyhow::Result<()> {
        let mut command = self.helper(
            caps,
            &[],
            &[
                "check",
                &caps.memory.to_string(),
                &caps.processes.to_string(),
            ],
        )?;
        succeeded(
            &command
                .output()
                .await
                .context("bwrap could not be run; install bubblewrap")?,
        )?;
        ensure!(
            Path::new("/proc/thread-self/children").exists(),
            "this kernel does not list a process's children, so memory cannot be watched"
        );
        Ok(())
    }

    pub async fn try_out(&self, caps: Caps, words: &[&str]) -> anyhow::Result<()> {
        succeeded(
            &self
                .command(caps, &[], words)
                .stdin(Stdio::null())
                .output()
                .await?,
        )
    }
}

pub fn succeeded(output: &Output) -> anyhow::Result<()> {
    ensure!(
        output.status.success(),
        "{}",
        one_line(
            &format!(
                "{} ({})",
                String::from_utf8_lossy(&output.stderr),
                output.status
            ),
            500
        )
    );
    Ok(())
}

/// Ends when the process and all below it hold more than `limit` together, which RLIMIT_DATA does not see.
pub async fn outgrows(process: &AtomicU32, limit: u64) {
    while resident_bytes(process.load(Relaxed)) <= limit {
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

fn resident_bytes(root: u32) -> u64 {
    let (mut waiting, mut kib) = (vec![root.to_string()], 0);
    while let Some(process) = waiting.pop() {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
        let own = status.lines().filter(|line| {
            ["RssAnon:", "RssShmem:", "VmSwap:"]
                .iter()
                .any(|name| line.starts_with(name))
        });
        kib += own
            .filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok())
            .sum::<u64>();
        for thread in fs::read_dir(format!("/proc/{process}/task"))
            .into_iter()
            .flatten()
            .flatten()
        {
            waiting.extend(
                fs::read_to_string(thread.path().join("children"))
                    .unwrap_or_default()
                    .split_whitespace()
                    .map(str::to_owned),
            );
        }
    }
    kib << 10
}
