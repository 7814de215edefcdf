//! The three ways of putting load on a server: as fast as possible, one request at a time, and on
//! a timetable. Each request has a number that never repeats, from which the caller makes it.

use std::{
    thread::{self, ScopedJoinHandle},
    time::{Duration, Instant},
};

use anyhow::anyhow;

use crate::client::Client;

const CONNECTIONS: usize = 16;
const THROUGHPUT_TIME: Duration = Duration::from_secs(3);
const LATENCY_REQUESTS: usize = 500;
const PACED_SECONDS: usize = 20;
/// Time for the connections to open before the first paced request is due.
const PACED_START_DELAY: Duration = Duration::from_millis(100);

/// Requests a second, when every connection asks as fast as it can.
pub fn throughput(address: &str, path: impl Fn(usize) -> String + Sync) -> anyhow::Result<f64> {
    let started = Instant::now();

    let counts = on_each_connection(address, |connection, client| {
        let mut count = 0;
        while started.elapsed() < THROUGHPUT_TIME {
            client.get(&path(count * CONNECTIONS + connection))?;
            count += 1;
        }
        Ok(count)
    })?;

    let total: usize = counts.iter().sum();
    Ok(total as f64 / started.elapsed().as_secs_f64())
}

/// The time of each request, when one client makes them one after another.
pub fn latencies(
    address: &str,
    mut path: impl FnMut(usize) -> String,
) -> anyhow::Result<Vec<Duration>> {
    let mut client = Client::connect(address)?;
    let mut times = Vec::new();

    for number in 0..LATENCY_REQUESTS {
        let path = path(number);
        let started = Instant::now();
        client.get(&path)?;
        times.push(started.elapsed());
    }
    Ok(times)
}

/// The time of each request, when they are made on a timetable. It counts from when the request was
/// due, so a stall also shows in the requests that it delayed.
pub fn paced(
    address: &str,
    per_second: usize,
    request: impl Fn(usize, &mut Client) -> anyhow::Result<()> + Sync,
) -> anyhow::Result<Vec<Duration>> {
    let started = Instant::now() + PACED_START_DELAY;
    let request_count = per_second * PACED_SECONDS;

    let times = on_each_connection(address, |connection, client| {
        let mut times = Vec::new();
        for number in (connection..request_count).step_by(CONNECTIONS) {
            let due = started + Duration::from_secs_f64(number as f64 / per_second as f64);
            thread::sleep(due.saturating_duration_since(Instant::now()));

            request(number, client)?;
            times.push(due.elapsed());
        }
        Ok(times)
    })?;

    Ok(times.concat())
}

/// The 99th percentile, in milliseconds.
pub fn p99_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();

    match times.get(times.len() * 99 / 100) {
        Some(time) => time.as_secs_f64() * 1000.0,
        None => f64::NAN,
    }
}

/// Waits for a thread, and turns its panic into an error.
pub fn join<T>(thread: ScopedJoinHandle<anyhow::Result<T>>) -> anyhow::Result<T> {
    thread.join().map_err(|_| anyhow!("a client panicked"))?
}

/// Runs `work` on all connections at once. It gets the connection's number and its client.
fn on_each_connection<T: Send>(
    address: &str,
    work: impl Fn(usize, &mut Client) -> anyhow::Result<T> + Sync,
) -> anyhow::Result<Vec<T>> {
    let work = &work;

    thread::scope(|scope| {
        let mut threads = Vec::new();
        for connection in 0..CONNECTIONS {
            threads.push(scope.spawn(move || work(connection, &mut Client::connect(address)?)));
        }
        threads.into_iter().map(join).collect()
    })
}
