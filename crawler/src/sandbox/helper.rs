//! What this binary does when it is started inside a jail.

use std::{
    io,
    net::{Shutdown, TcpListener},
    os::unix::net::UnixStream,
    process::{Command, Stdio},
    thread,
};

use anyhow::{bail, ensure};

use super::gateway::{ADDRESS, SOCKET};

pub const CONFINE_COMMAND: &str = "inside-sandbox";

pub fn confine(words: &[String]) -> anyhow::Result<()> {
    match words {
        [task, memory, processes] if task == "check" => {
            check_caps(memory.parse()?, processes.parse()?)
        }
        [task, program, arguments @ ..] if task == "relay" => relay(program, arguments),
        _ => bail!("this command is for the sandbox's own use"),
    }
}

fn check_caps(memory: usize, processes: usize) -> anyhow::Result<()> {
    let mut block = Vec::<u8>::new();
    let is_granted = block.try_reserve_exact(memory + (1 << 20)).is_ok();
    std::hint::black_box(block);
    ensure!(!is_granted, "the cap on memory has no effect");
    let park = || loop {
        thread::park()
    };
    let started = (0..=processes)
        .take_while(|_| {
            thread::Builder::new()
                .stack_size(64 << 10)
                .spawn::<_, ()>(park)
                .is_ok()
        })
        .count();
    ensure!(started <= processes, "the cap on processes has no effect");
    ensure!(
        started > processes / 2,
        "the cap on processes counts those outside the sandbox too; Linux 5.14 or later is needed"
    );
    Ok(())
}

/// Runs an installer whose only way out is a port that leads to the gateway.
fn relay(program: &str, arguments: &[String]) -> anyhow::Result<()> {
    let listener = TcpListener::bind(ADDRESS)?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || -> io::Result<()> {
                let gateway = UnixStream::connect(SOCKET)?;
                thread::scope(|scope| {
                    scope.spawn(|| {
                        io::copy(&mut &client, &mut &gateway)
                            .and_then(|_| gateway.shutdown(Shutdown::Both))
                    });
                    io::copy(&mut &gateway, &mut &client)
                        .and_then(|_| client.shutdown(Shutdown::Both))
                })
            });
        }
    });
    ensure!(
        Command::new(program)
            .args(arguments)
            .stdin(Stdio::null())
            .status()?
            .success(),
        "{program} failed"
    );
    Ok(())
}
