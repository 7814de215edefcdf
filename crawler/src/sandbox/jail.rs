//! Builds the command that runs a program in isolation: `bwrap … prlimit … -- PROGRAM`.
//!
//! Bubblewrap isolates the program but limits nothing, so `prlimit` adds resource limits.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    path::{Path, PathBuf},
    process::{Output, Stdio},
};

use anyhow::{Context, bail, ensure};
use mcpdex_model::text::one_line;
use tokio::process::Command;

use super::helper::{CHECK_TASK, SANDBOX_HELPER_COMMAND};

/// The user and group that a worker running as root gives its jails, because a limit on processes
/// does not apply to root.
const NOBODY: u32 = 65534;
/// Programs and libraries. The rest of /usr is left out, because some people keep data there.
const SYSTEM_PATHS: [&str; 13] = [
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
const HOME: &str = "/tmp/home";
/// Where a jail has its copy of this binary.
const HELPER_PATH: &str = "/mcpdex";
const MAX_STDERR_CHARS: usize = 500;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Of one process.
    pub memory_bytes: u64,
    /// Threads count too.
    pub processes: u64,
    /// Of one file, and of all of /tmp.
    pub file_bytes: u64,
}

/// Something of this machine that a jail can see, besides the system's programs.
#[derive(Clone, Copy)]
pub enum Mount<'a> {
    ReadOnly {
        outside: &'a Path,
        inside: &'a str,
    },
    Writable {
        outside: &'a Path,
        inside: &'a str,
    },
    /// A program that bubblewrap copies from its standard input.
    ProgramFromStdin {
        inside: &'a str,
    },
}

pub struct Jail {
    /// The folders of `--sandbox-runtime`.
    runtimes: Vec<PathBuf>,
    /// The user that jails run as, if it is not ours.
    user: Option<u32>,
}

impl Jail {
    pub fn new(runtimes: &[PathBuf]) -> Self {
        let is_root = rustix::process::geteuid().is_root();

        Self {
            runtimes: runtimes.to_vec(),
            user: is_root.then_some(NOBODY),
        }
    }

    /// Makes the jail's user the owner of a file or folder.
    pub fn chown(&self, path: &Path) -> io::Result<()> {
        std::os::unix::fs::chown(path, self.user, self.user)
    }

    /// The program gets no network, no capabilities and an empty home. Of this machine it sees only
    /// the system's programs and `mounts`.
    pub fn command(
        &self,
        limits: Limits,
        mounts: &[Mount],
        command_line: &[impl AsRef<OsStr>],
    ) -> Command {
        let mut command = self.bubblewrap();

        isolate(&mut command);
        self.mount_system(&mut command, limits);
        for mount in mounts {
            mount.add_to(&mut command);
        }
        make_root_read_only(&mut command);
        self.set_environment(&mut command);

        limit_resources(&mut command, limits);
        command.args(command_line);
        command
    }

    /// Runs a task of [`super::helper`] in a jail. This binary goes in through standard input,
    /// because the jail's user may be unable to read the folder that it is in.
    pub fn helper_command(
        &self,
        limits: Limits,
        mounts: &[Mount],
        task: &str,
        arguments: &[String],
    ) -> anyhow::Result<Command> {
        let own_binary = File::open("/proc/self/exe").context("this is not Linux")?;
        let mut mounts = mounts.to_vec();
        mounts.push(Mount::ProgramFromStdin {
            inside: HELPER_PATH,
        });

        let command_line = [HELPER_PATH, SANDBOX_HELPER_COMMAND, task];
        let mut command = self.command(limits, &mounts, &command_line);
        command.args(arguments).stdin(own_binary);
        Ok(command)
    }

    /// Fails unless a jail can be made on this machine, and its limits take effect.
    pub async fn check_isolation(&self, limits: Limits) -> anyhow::Result<()> {
        let arguments = [limits.memory_bytes, limits.processes].map(|limit| limit.to_string());
        let output = self
            .helper_command(limits, &[], CHECK_TASK, &arguments)?
            .output()
            .await
            .context("bwrap could not be run; install bubblewrap")?;
        ensure_success(&output)?;

        ensure!(
            Path::new("/proc/thread-self/children").exists(),
            "this kernel does not list a process's children, so memory cannot be watched"
        );
        Ok(())
    }

    /// Fails unless the command succeeds in a jail.
    pub async fn check_command(&self, limits: Limits, command_line: &[&str]) -> anyhow::Result<()> {
        let mut command = self.command(limits, &[], command_line);
        let output = command.stdin(Stdio::null()).output().await?;

        ensure_success(&output)
    }

    /// Bubblewrap itself gets none of our variables but `PATH`, which is needed to find it.
    fn bubblewrap(&self) -> Command {
        let mut command = Command::new("bwrap");
        command.env_clear().current_dir("/").kill_on_drop(true);

        if let Some(path) = std::env::var_os("PATH") {
            command.env("PATH", path);
        }
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    fn mount_system(&self, command: &mut Command, limits: Limits) {
        for path in SYSTEM_PATHS {
            command.args(["--ro-bind-try", path, path]);
        }

        let tmp_size = limits.file_bytes.to_string();
        command
            .args(["--proc", "/proc"])
            .args(["--dev", "/dev"])
            .args(["--size", &tmp_size, "--tmpfs", "/tmp"])
            .args(["--dir", HOME]);

        for folder in &self.runtimes {
            command.arg("--ro-bind").args([folder, folder]);
        }
    }

    fn set_environment(&self, command: &mut Command) {
        let mut path = String::new();
        for folder in &self.runtimes {
            path += &format!("{}/bin:", folder.display());
        }
        path += "/usr/local/bin:/usr/bin:/bin";

        command
            .args(["--chdir", HOME])
            .args(["--hostname", "sandbox"])
            .arg("--clearenv")
            .args(["--setenv", "HOME", HOME])
            .args(["--setenv", "LANG", "C.UTF-8"])
            .args(["--setenv", "PATH", &path]);
    }
}

impl Mount<'_> {
    fn add_to(self, command: &mut Command) {
        match self {
            Self::ReadOnly { outside, inside } => command.arg("--ro-bind").arg(outside).arg(inside),
            Self::Writable { outside, inside } => command.arg("--bind").arg(outside).arg(inside),
            Self::ProgramFromStdin { inside } => {
                command.args(["--perms", "0555", "--file", "0", inside])
            }
        };
    }
}

fn isolate(command: &mut Command) {
    command
        // New namespaces of every kind, the network included.
        .arg("--unshare-all")
        // The flag above only tries for a user namespace. This one insists.
        .arg("--unshare-user")
        // In a user namespace of its own making, the program would have capabilities again.
        .arg("--disable-userns")
        .args(["--cap-drop", "ALL"])
        .arg("--die-with-parent")
        // The program cannot type into our terminal.
        .arg("--new-session");
}

/// `/` and `/dev` are held in memory and have no size limit, so nothing may be written there.
/// This has to come after all mounts.
fn make_root_read_only(command: &mut Command) {
    command
        .args(["--remount-ro", "/dev"])
        .args(["--remount-ro", "/"]);
}

/// The limit on memory is `RLIMIT_DATA`. `RLIMIT_AS` would crash Node, which reserves far more than
/// it uses.
fn limit_resources(command: &mut Command, limits: Limits) {
    command
        .arg("prlimit")
        .arg(format!("--data={}", limits.memory_bytes))
        .arg(format!("--nproc={}", limits.processes))
        .arg(format!("--fsize={}", limits.file_bytes))
        .arg("--core=0")
        .arg("--");
}

/// Fails with what the program wrote to stderr, unless it succeeded.
pub fn ensure_success(output: &Output) -> anyhow::Result<()> {
    if output.status.success() {
        return Ok(());
    }

    let stderr = String::from_utf8_lossy(&output.stderr);
    let message = format!("{stderr} ({})", output.status);
    bail!(one_line(&message, MAX_STDERR_CHARS))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every argument is part of the isolation, and so is their order.
    #[test]
    fn the_whole_command_line_is_pinned() {
        let jail = Jail::new(&["/opt/node".into()]);
        let limits = Limits {
            memory_bytes: 1000,
            processes: 20,
            file_bytes: 300,
        };
        let mounts = [
            Mount::ReadOnly {
                outside: Path::new("/a"),
                inside: "/b",
            },
            Mount::Writable {
                outside: Path::new("/c"),
                inside: "/d",
            },
            Mount::ProgramFromStdin { inside: "/e" },
        ];
        let expected = "
            --unshare-all --unshare-user --disable-userns --cap-drop ALL
            --die-with-parent --new-session
            --ro-bind-try /bin /bin
            --ro-bind-try /lib /lib
            --ro-bind-try /lib64 /lib64
            --ro-bind-try /usr/bin /usr/bin
            --ro-bind-try /usr/lib /usr/lib
            --ro-bind-try /usr/lib64 /usr/lib64
            --ro-bind-try /usr/libexec /usr/libexec
            --ro-bind-try /usr/share /usr/share
            --ro-bind-try /usr/local/bin /usr/local/bin
            --ro-bind-try /usr/local/lib /usr/local/lib
            --ro-bind-try /etc/alternatives /etc/alternatives
            --ro-bind-try /etc/ld.so.cache /etc/ld.so.cache
            --ro-bind-try /etc/localtime /etc/localtime
            --proc /proc --dev /dev --size 300 --tmpfs /tmp --dir /tmp/home
            --ro-bind /opt/node /opt/node
            --ro-bind /a /b --bind /c /d --perms 0555 --file 0 /e
            --remount-ro /dev --remount-ro /
            --chdir /tmp/home --hostname sandbox --clearenv
            --setenv HOME /tmp/home --setenv LANG C.UTF-8
            --setenv PATH /opt/node/bin:/usr/local/bin:/usr/bin:/bin
            prlimit --data=1000 --nproc=20 --fsize=300 --core=0 --
            node --version";

        let command = jail.command(limits, &mounts, &["node", "--version"]);

        let arguments: Vec<_> = command.as_std().get_args().collect();
        let expected: Vec<_> = expected.split_whitespace().collect();
        assert_eq!(arguments, expected);
    }
}
