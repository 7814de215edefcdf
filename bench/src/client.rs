//! The lightest HTTP client that will do, because it shares the cores with what it measures.
#![expect(
    clippy::disallowed_methods,
    reason = "it connects only to the benchmark's own loopback listeners"
)]

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use anyhow::{Context, ensure};
use serde_json::Value;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
const READ_BUFFER_BYTES: usize = 64 * 1024;

/// One HTTP/1.1 connection, kept alive.
pub struct Client {
    stream: BufReader<TcpStream>,
    /// The last answer's body. The buffer is reused.
    body: Vec<u8>,
}

impl Client {
    pub fn connect(address: &str) -> anyhow::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(READ_TIMEOUT))?;

        Ok(Self {
            stream: BufReader::with_capacity(READ_BUFFER_BYTES, stream),
            body: Vec::new(),
        })
    }

    pub fn get(&mut self, path: &str) -> anyhow::Result<&[u8]> {
        self.send(&format!("GET {path} HTTP/1.1\r\nhost: bench\r\n\r\n"))
    }

    pub fn get_json(&mut self, path: &str) -> anyhow::Result<Value> {
        Ok(serde_json::from_slice(self.get(path)?)?)
    }

    pub fn publish(&mut self, token: &str, document: &Value) -> anyhow::Result<()> {
        let body = document.to_string();
        let length = body.len();

        self.send(&format!(
            "POST /v0.1/publish HTTP/1.1\r\n\
             host: bench\r\n\
             authorization: Bearer {token}\r\n\
             content-length: {length}\r\n\
             \r\n\
             {body}"
        ))?;
        Ok(())
    }

    /// Returns the body. Any status but 200 is an error, so that no figure measures failures.
    fn send(&mut self, request: &str) -> anyhow::Result<&[u8]> {
        self.stream.get_mut().write_all(request.as_bytes())?;

        let head = self.read_head()?;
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

    /// Reads the status line and the headers, up to the empty line.
    fn read_head(&mut self) -> anyhow::Result<String> {
        let mut head = String::new();
        loop {
            let line_length = self.stream.read_line(&mut head)?;
            if line_length <= "\r\n".len() {
                return Ok(head);
            }
        }
    }
}
