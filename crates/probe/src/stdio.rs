//! The stdio transport: one JSON-RPC message on each line of a program's stdin and stdout.

use std::{io, mem, time::Duration};

use mcpdex_model::text::one_line;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt},
    time::timeout,
};

use crate::{
    budget::Budget,
    error::{Failure, RequestError},
    process::{Exit, Process, Starter},
    rpc::{self, Channel, Incoming, Protocol},
};

pub struct Stdio<'a> {
    process: Process,
    starter: Starter<'a>,
    budget: &'a Budget,
    /// The line being read. It is kept here because a time-out may come in the middle of it.
    line: Vec<u8>,
    last_id: u32,
    protocol: Protocol,
    /// The time for each request. It never gets more than the probe has left.
    pub request_timeout: Duration,
    /// The program has closed its stdout.
    pub has_ended: bool,
    /// A result came for a request that we had stopped waiting for.
    pub answered_late: bool,
    /// The first line on stdout that was not JSON-RPC.
    pub noise: Option<String>,
}

impl<'a> Stdio<'a> {
    pub fn start(starter: Starter<'a>, budget: &'a Budget) -> io::Result<Self> {
        Ok(Self {
            process: Process::start(starter)?,
            starter,
            budget,
            line: Vec::new(),
            last_id: 0,
            protocol: Protocol::Legacy,
            request_timeout: Duration::MAX,
            has_ended: false,
            answered_late: false,
            noise: None,
        })
    }

    /// Replaces the process with a new one. If none can be started, the old one stays.
    pub async fn restart(&mut self) {
        if let Ok(fresh) = Self::start(self.starter, self.budget) {
            let old = mem::replace(self, fresh);
            old.stop().await;
        }
    }

    pub async fn stop(self) -> Exit {
        self.process.stop().await
    }

    /// Like [`rpc::discover`], with a time limit. Later requests are in the era that it finds.
    pub async fn discover(&mut self, limit: Duration) -> Result<Option<Value>, Failure> {
        self.protocol = Protocol::Modern;
        self.request_timeout = limit;
        let greeting = rpc::discover(self).await?;

        self.request_timeout = Duration::MAX;
        if greeting.is_none() {
            self.protocol = Protocol::Legacy;
        }
        Ok(greeting)
    }

    async fn read_reply(&mut self) -> Result<Value, RequestError> {
        loop {
            match self.next_message().await? {
                Incoming::Reply { id, result } => {
                    // A server that could not parse the first request cannot name its id.
                    let rejects_first = self.last_id == 1 && id.is_null() && result.is_err();
                    if rejects_first || rpc::is_reply_to(&id, self.last_id) {
                        return result.map_err(RequestError::Rpc);
                    }
                    self.answered_late |= result.is_ok();
                }
                Incoming::Request { answer } => self.send(&answer).await,
                Incoming::Other => {}
            }
        }
    }

    async fn next_message(&mut self) -> Result<Incoming, RequestError> {
        let line = self.next_line().await?;
        if let Some(message) = self.budget.parse(&line)?
            && message.get("jsonrpc").is_some()
        {
            return Ok(Incoming::read(message));
        }

        if self.noise.is_none() {
            let text = one_line(&String::from_utf8_lossy(&line), 200);
            if !text.is_empty() {
                self.noise = Some(text);
            }
        }
        Ok(Incoming::Other)
    }

    /// Reads piece by piece, so that an endless line runs into the budget.
    async fn next_line(&mut self) -> Result<Vec<u8>, RequestError> {
        let stdout = &mut self.process.stdout;
        while !self.line.ends_with(b"\n") {
            let available = stdout.fill_buf().await.unwrap_or_default();
            if available.is_empty() {
                break;
            }

            let length = match available.iter().position(|&byte| byte == b'\n') {
                Some(newline) => newline + 1,
                None => available.len(),
            };
            self.budget.spend(length)?;
            self.line.extend_from_slice(&available[..length]);
            stdout.consume(length);
        }

        if self.line.is_empty() {
            self.has_ended = true;
            return Err(RequestError::violation("the program ended"));
        }
        Ok(mem::take(&mut self.line))
    }
}

impl Channel for Stdio<'_> {
    async fn call(&mut self, method: &str, params: Value) -> Result<Value, RequestError> {
        self.last_id += 1;
        let request = rpc::request(self.last_id, method, params, self.protocol);
        self.send(&request).await;

        let limit = self.request_timeout.min(self.budget.time_left());
        let reply = timeout(limit, self.read_reply()).await;
        reply.unwrap_or(Err(RequestError::TIMEOUT))
    }

    async fn send(&mut self, message: &Value) {
        let Some(stdin) = &mut self.process.stdin else {
            return;
        };
        let line = format!("{message}\n");
        let _ = timeout(self.budget.time_left(), stdin.write_all(line.as_bytes())).await;
    }
}
