//! The three ways of putting load on a server: as fast as possible, one request at a time, and on
//! a timetable. Each request has a number that never repeats, from which the caller makes it.

use std::{
    collections::BTreeMap,
    fmt,
    thread::{self, ScopedJoinHandle},
    time::{Duration, Instant},
};

use anyhow::{anyhow, ensure};

use crate::client::Client;

const CONNECTIONS: usize = 16;
pub const THROUGHPUT_TIME: Duration = Duration::from_secs(3);
const LATENCY_REQUESTS: usize = 500;
/// Time for the connections to open before the first paced request is due.
const PACED_START_DELAY: Duration = Duration::from_millis(100);

/// Adds a parameter that the route ignores, so that no cache has the answer.
pub fn uncached(path: &str, number: usize) -> String {
    let separator = if path.contains('?') { '&' } else { '?' };
    format!("{path}{separator}n={number}")
}

/// The answers to a load.
pub struct Tally {
    /// Of the answers with status 200.
    per_second: f64,
    /// How often each other outcome came.
    failures: BTreeMap<String, usize>,
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.0}/s", self.per_second)?;
        for (failure, count) in &self.failures {
            write!(formatter, "; not counted: {count} × {failure}")?;
        }
        Ok(())
    }
}

/// Every connection asks as fast as it can, until the time is up or there is no further path.
pub fn tally(
    address: &str,
    time: Duration,
    path: impl Fn(usize) -> Option<String> + Sync,
) -> anyhow::Result<Tally> {
    let started = Instant::now();

    let outcomes = on_each_connection(address, CONNECTIONS, |connection, client| {
        let mut answered = 0;
        let mut failures = Vec::new();

        for path in (connection..).step_by(CONNECTIONS).map_while(&path) {
            match client.try_get(&path) {
                Ok(reply) if reply.status == 200 => answered += 1,
                Ok(reply) => failures.push(format!("status {}", reply.status)),
                Err(error) => failures.push(error.to_string()),
            }
            if started.elapsed() > time {
                break;
            }
        }
        Ok((answered, failures))
    })?;

    let seconds = started.elapsed().as_secs_f64();
    let mut tally = Tally {
        per_second: 0.0,
        failures: BTreeMap::new(),
    };
    for (answered, failures) in outcomes {
        tally.per_second += f64::from(answered) / seconds;
        for failure in failures {
            *tally.failures.entry(failure).or_default() += 1;
        }
    }
    Ok(tally)
}

/// Requests a second, when every connection asks as fast as it can. None may fail.
pub fn throughput(address: &str, path: impl Fn(usize) -> String + Sync) -> anyhow::Result<f64> {
    let tally = tally(address, THROUGHPUT_TIME, |number| Some(path(number)))?;
    ensure!(tally.failures.is_empty(), "{tally}");
    Ok(tally.per_second)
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
    time: Duration,
    request: impl Fn(usize, &mut Client) -> anyhow::Result<()> + Sync,
) -> anyhow::Result<Vec<Duration>> {
    let started = Instant::now() + PACED_START_DELAY;
    let request_count = per_second * time.as_secs() as usize;

    let times = on_each_connection(address, CONNECTIONS, |connection, client| {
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
pub fn on_each_connection<T: Send>(
    address: &str,
    connections: usize,
    work: impl Fn(usize, &mut Client) -> anyhow::Result<T> + Sync,
) -> anyhow::Result<Vec<T>> {
    let work = &work;

    thread::scope(|scope| {
        let mut threads = Vec::new();
        for connection in 0..connections {
            threads.push(scope.spawn(move || work(connection, &mut Client::connect(address)?)));
        }
        threads.into_iter().map(join).collect()
    })
}
