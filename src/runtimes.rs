//! The threads of a process, beside those that the web server has for requests.

use std::{io, thread};

use mcpdex_model::time::DAY;
use rustix::process::{getpriority_process, setpriority_process};
use tokio::runtime::{Builder, Runtime};

/// A higher niceness is a lower priority.
const BACKGROUND_NICENESS: i32 = 10;

/// While two threads parse long lists, a third can go on with the other jobs.
const MIN_JOB_THREADS: usize = 3;

/// It runs the command. In a server, it also runs the frequent writes, which wait for one another.
pub fn start_foreground() -> io::Result<Runtime> {
    Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
}

/// Its threads crawl and index, at a low priority.
pub fn start_background() -> io::Result<Runtime> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    Builder::new_multi_thread()
        .worker_threads(cores.max(MIN_JOB_THREADS))
        .enable_all()
        .on_thread_start(lower_thread_priority)
        // A sandbox dies with the thread that started it, so idle threads are kept.
        .thread_keep_alive(DAY)
        .build()
}

/// Lets requests go before background work.
fn lower_thread_priority() {
    // On other systems, this would lower the priority of the whole process.
    if !cfg!(target_os = "linux") {
        return;
    }

    if let Ok(niceness) = getpriority_process(None)
        && niceness < BACKGROUND_NICENESS
    {
        // If this fails, the thread still works at its old priority.
        let _ = setpriority_process(None, BACKGROUND_NICENESS);
    }
}
