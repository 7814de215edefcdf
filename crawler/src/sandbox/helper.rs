//! What this binary does when the sandbox starts it inside a jail.

use std::{
    io,
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::net::UnixStream,
    process::{Command, Stdio},
    thread,
};

use anyhow::{bail, ensure};

use super::gateway::{GATEWAY_ADDRESS, GATEWAY_SOCKET};

/// The hidden subcommand of `mcpdex` that leads to [`run_sandbox_helper`].
pub const SANDBOX_HELPER_COMMAND: &str = "inside-sandbox";
/// `check MEMORY_BYTES PROCESSES` fails unless those limits are in force.
pub const CHECK_TASK: &str = "check";
/// `relay PROGRAM ARGUMENT…` runs an installer, and connects it to the gateway.
pub const RELAY_TASK: &str = "relay";

const SMALL_STACK_BYTES: usize = 64 << 10;

/// `arguments` are a task and its own arguments.
pub fn run_sandbox_helper(arguments: &[String]) -> anyhow::Result<()> {
    match arguments {
        [task, memory_bytes, processes] if task == CHECK_TASK => {
            check_memory_limit(memory_bytes.parse()?)?;
            check_process_limit(processes.parse()?)
        }
        [task, program, arguments @ ..] if task == RELAY_TASK => run_with_relay(program, arguments),
        _ => bail!("this command is for the sandbox's own use"),
    }
}

fn check_memory_limit(limit_bytes: usize) -> anyhow::Result<()> {
    let too_much = limit_bytes + (1 << 20);
    let mut block = Vec::<u8>::new();
    let is_granted = block.try_reserve_exact(too_much).is_ok();
    // Otherwise the compiler may remove an allocation that nothing uses.
    std::hint::black_box(block);

    ensure!(!is_granted, "the cap on memory has no effect");
    Ok(())
}

/// Threads count as processes, so it starts threads until the kernel refuses one.
fn check_process_limit(limit: usize) -> anyhow::Result<()> {
    let mut started = 0;
    while started <= limit && start_idle_thread().is_ok() {
        started += 1;
    }

    ensure!(started <= limit, "the cap on processes has no effect");
    ensure!(
        started > limit / 2,
        "the cap on processes counts those outside the sandbox too; Linux 5.14 or later is needed"
    );
    Ok(())
}

fn start_idle_thread() -> io::Result<thread::JoinHandle<()>> {
    let builder = thread::Builder::new().stack_size(SMALL_STACK_BYTES);
    builder.spawn(|| {
        loop {
            thread::park();
        }
    })
}

/// The jail has no network, and installers cannot use a Unix socket. So a port on the jail's own
/// loopback is forwarded to the gateway's socket.
fn run_with_relay(program: &str, arguments: &[String]) -> anyhow::Result<()> {
    let listener = TcpListener::bind(GATEWAY_ADDRESS)?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || forward_to_gateway(&client));
        }
    });

    let status = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .status()?;
    ensure!(status.success(), "{program} failed");
    Ok(())
}

/// Copies bytes both ways. When one side closes, it closes the other.
fn forward_to_gateway(client: &TcpStream) -> io::Result<()> {
    let gateway = UnixStream::connect(GATEWAY_SOCKET)?;

    thread::scope(|scope| {
        scope.spawn(|| {
            io::copy(&mut &*client, &mut &gateway)?;
            gateway.shutdown(Shutdown::Both)
        });

        io::copy(&mut &gateway, &mut &*client)?;
        client.shutdown(Shutdown::Both)
    })
}
