//! The lightest HTTP client that will do, since it shares the cores with what it measures.
#![expect(
    clippy::disallowed_methods,
    reason = "it connects only to the benchmark's own loopback listeners"
)]

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};

pub struct Client {
    stream: BufReader<TcpStream>,
    body: Vec<u8>,
}

impl Client {
    pub fn new(address: &str) -> anyhow::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        Ok(Self {
            stream: BufReader::with_capacity(1 << 16, stream),
            body: Vec::new(),
        })
    }

    pub fn get(&mut self, path: &str) -> anyhow::Result<&[u8]> {
        self.exchange(&format!("GET {path} HTTP/1.1\r\nhost: bench\r\n\r\n"))
    }

    pub fn json(&mut self, path: &str) -> anyhow::Result<serde_json::Value> {
        Ok(serde_json::from_slice(self.get(path)?)?)
    }

    pub fn publish(&mut self, token: &str, body: &str) -> anyhow::Result<&[u8]> {
        self.exchange(&format!("POST /v0.1/publish HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
    }

    /// Anything but 200 is an error, so that no figure is one of failures.
    fn exchange(&mut self, request: &str) -> anyhow::Result<&[u8]> {
        self.stream.get_mut().write_all(request.as_bytes())?;
        let mut head = String::new();
        while self.stream.read_line(&mut head)? > "\r\n".len() {}
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "))
            .context("an answer has no length")?;
        self.body.resize(length.parse()?, 0);
        self.stream.read_exact(&mut self.body)?;
        ensure!(
            head.starts_with("HTTP/1.1 200"),
            "{request:.200} gave {head:.12} {:.300}",
            String::from_utf8_lossy(&self.body)
        );
        Ok(&self.body)
    }
}

/// Runs `work` on several connections at once. It is told which one it has.
pub fn on_connections<T: Send>(
    address: &str,
    count: usize,
    work: impl Fn(usize, &mut Client) -> anyhow::Result<T> + Sync,
) -> anyhow::Result<Vec<T>> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count)
            .map(|at| scope.spawn(move || work(at, &mut Client::new(address)?)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().ok().context("a client panicked")?)
            .collect()
    })
}

/// Requests a second. `path` is given a number that never repeats.
pub fn throughput(address: &str, path: impl Fn(usize) -> String + Sync) -> anyhow::Result<f64> {
    const CONNECTIONS: usize = 16;
    let started = Instant::now();
    let counts = on_connections(address, CONNECTIONS, |at, client| {
        let mut count = 0;
        while started.elapsed() < Duration::from_secs(3) {
            client.get(&path(count * CONNECTIONS + at))?;
            count += 1;
        }
        Ok(count)
    })?;
    Ok(counts.iter().sum::<usize>() as f64 / started.elapsed().as_secs_f64())
}

pub fn p99_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times
        .get(times.len() * 99 / 100)
        .map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
}

/// The p99 of 500 requests, one after another.
pub fn latency(address: &str, mut path: impl FnMut(usize) -> String) -> anyhow::Result<f64> {
    let mut client = Client::new(address)?;
    let time = |at| {
        let (path, started) = (path(at), Instant::now());
        client.get(&path).map(|_| started.elapsed())
    };
    Ok(p99_ms((0..500).map(time).collect::<Result<_, _>>()?))
}

/// Makes requests on a timetable. Each time counts from when the request was due, so a stall is not hidden.
pub fn paced(
    address: &str,
    per_second: usize,
    seconds: usize,
    request: impl Fn(usize, &mut Client) -> anyhow::Result<()> + Sync,
) -> anyhow::Result<Vec<Duration>> {
    const CONNECTIONS: usize = 16;
    let started = Instant::now() + Duration::from_millis(100);
    let times = on_connections(address, CONNECTIONS, |first, client| {
        let time = |at: usize| {
            let due = started + Duration::from_secs_f64(at as f64 / per_second as f64);
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            request(at, client).map(|()| due.elapsed())
        };
        (first..per_second * seconds)
            .step_by(CONNECTIONS)
            .map(time)
            .collect::<Result<Vec<_>, _>>()
    })?;
    Ok(times.concat())
}
