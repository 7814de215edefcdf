//! The lightest HTTP client that will do, because it shares the cores with what it measures.
#![expect(
    clippy::disallowed_methods,
    reason = "it connects only to the benchmark's own listeners, or to the registry that it is given"
)]

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use anyhow::{Context, ensure};
use mcpdex_model::text::one_line;
use serde_json::Value;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
const READ_BUFFER_BYTES: usize = 64 * 1024;
/// Of a longer body, the rest is only counted.
const MAX_KEPT_BYTES: u64 = 8 << 20;

/// One HTTP/1.1 connection, kept alive.
pub struct Client {
    address: String,
    stream: BufReader<TcpStream>,
    /// The server has said that it takes no more requests on this connection.
    is_closed: bool,
    /// The last line of an answer's head, and the last body. The buffers are reused.
    line: String,
    body: Vec<u8>,
}

#[derive(Default)]
pub struct Reply {
    pub status: u16,
    pub bytes: u64,
    /// It came in chunks.
    pub is_streamed: bool,
}

impl Client {
    pub fn connect(address: &str) -> anyhow::Result<Self> {
        let stream =
            TcpStream::connect(address).with_context(|| format!("{address} does not answer"))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(READ_TIMEOUT))?;

        Ok(Self {
            address: address.to_owned(),
            stream: BufReader::with_capacity(READ_BUFFER_BYTES, stream),
            is_closed: false,
            line: String::new(),
            body: Vec::new(),
        })
    }

    /// Returns the body. Any status but 200 is an error, so that no figure measures failures.
    pub fn get(&mut self, path: &str) -> anyhow::Result<&[u8]> {
        let reply = self.try_get(path)?;
        self.accept(path, &reply)
    }

    pub fn get_json(&mut self, path: &str) -> anyhow::Result<Value> {
        Ok(serde_json::from_slice(self.get(path)?)?)
    }

    /// Any status but 200 is an error.
    pub fn post(&mut self, path: &str, token: &str, body: &Value) -> anyhow::Result<()> {
        let reply = self.try_post(path, Some(token), body)?;
        self.accept(path, &reply)?;
        Ok(())
    }

    pub fn publish(&mut self, token: &str, document: &Value) -> anyhow::Result<()> {
        self.post("/v0.1/publish", token, document)
    }

    /// Leaves the status to the caller.
    pub fn try_get(&mut self, path: &str) -> anyhow::Result<Reply> {
        let host = &self.address;
        self.send(&format!("GET {path} HTTP/1.1\r\nhost: {host}\r\n\r\n"))
    }

    /// Leaves the status to the caller.
    pub fn try_post(
        &mut self,
        path: &str,
        token: Option<&str>,
        body: &Value,
    ) -> anyhow::Result<Reply> {
        let host = &self.address;
        let body = body.to_string();
        let length = body.len();
        let authorization = match token {
            Some(token) => format!("authorization: Bearer {token}\r\n"),
            None => String::new(),
        };

        self.send(&format!(
            "POST {path} HTTP/1.1\r\n\
             host: {host}\r\n\
             {authorization}\
             accept: application/json, text/event-stream\r\n\
             content-type: application/json\r\n\
             content-length: {length}\r\n\
             \r\n\
             {body}"
        ))
    }

    /// The body of the last answer.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    fn accept(&self, path: &str, reply: &Reply) -> anyhow::Result<&[u8]> {
        ensure!(
            reply.status == 200,
            "{path:.200} gave {} {}",
            reply.status,
            one_line(&String::from_utf8_lossy(&self.body), 300)
        );
        Ok(&self.body)
    }

    fn send(&mut self, request: &str) -> anyhow::Result<Reply> {
        if self.is_closed {
            *self = Self::connect(&self.address)?;
        }

        let reply = self.exchange(request);
        self.is_closed |= reply.is_err();
        reply
    }

    fn exchange(&mut self, request: &str) -> anyhow::Result<Reply> {
        self.stream.get_mut().write_all(request.as_bytes())?;

        let status = self.read_line()?.split(' ').nth(1);
        let mut reply = Reply {
            status: status.context("the answer is not HTTP")?.parse()?,
            ..Reply::default()
        };

        let mut length = None;
        let mut closes = false;
        while let Some((name, value)) = self.read_line()?.split_once(':') {
            if name.eq_ignore_ascii_case("content-length") {
                length = Some(value.trim().parse()?);
            } else if name.eq_ignore_ascii_case("transfer-encoding") {
                reply.is_streamed = true;
            } else if name.eq_ignore_ascii_case("connection") {
                closes = value.trim().eq_ignore_ascii_case("close");
            }
        }
        self.is_closed = closes;

        self.body.clear();
        if reply.is_streamed {
            reply.bytes = self.read_chunks()?;
        } else {
            reply.bytes = length.context("an answer has no length")?;
            self.read_body(reply.bytes)?;
        }
        Ok(reply)
    }

    /// Returns how many bytes they had.
    fn read_chunks(&mut self) -> anyhow::Result<u64> {
        let mut total = 0;
        loop {
            let length = u64::from_str_radix(self.read_line()?, 16)?;
            self.read_body(length)?;
            self.read_line()?;

            if length == 0 {
                return Ok(total);
            }
            total += length;
        }
    }

    fn read_body(&mut self, length: u64) -> anyhow::Result<()> {
        let start = self.body.len();
        let kept = length.min(MAX_KEPT_BYTES - start as u64);
        self.body.resize(start + kept as usize, 0);
        self.stream.read_exact(&mut self.body[start..])?;

        if kept < length {
            let mut rest = (&mut self.stream).take(length - kept);
            let skipped = io::copy(&mut rest, &mut io::sink())?;
            ensure!(kept + skipped == length, "an answer was cut short");
        }
        Ok(())
    }

    /// Without its line end.
    fn read_line(&mut self) -> anyhow::Result<&str> {
        self.line.clear();
        let length = self.stream.read_line(&mut self.line)?;
        ensure!(length > 0, "the server closed the connection");
        Ok(self.line.trim_end())
    }
}
