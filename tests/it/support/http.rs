//! Servers of the outside world, each made of one function.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::{body::Frame, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::RUNTIME;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: http::HeaderMap,
    pub body: String,
    pub json: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.header("host"))
    }

    pub fn rpc(&self) -> &str {
        self.json["method"].as_str().unwrap_or_default()
    }

    pub fn result(&self, result: Value) -> Reply {
        Reply::json(json!({"jsonrpc": "2.0", "id": self.json["id"], "result": result}))
    }

    pub fn error(&self, code: i64) -> Reply {
        Reply::json(
            json!({"jsonrpc": "2.0", "id": self.json["id"], "error": {"code": code, "message": "No"}}),
        )
    }
}

pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    delay: Duration,
    body: stream::BoxStream<'static, Bytes>,
}

impl Reply {
    pub fn stream(media_type: &str, body: impl Stream<Item = Bytes> + Send + 'static) -> Self {
        Self {
            status: 200,
            headers: vec![("content-type".into(), media_type.into())],
            delay: Duration::ZERO,
            body: body.boxed(),
        }
    }

    pub fn bytes(media_type: &str, body: impl Into<Bytes>) -> Self {
        Self::stream(media_type, stream::iter([body.into()]))
    }

    pub fn json(body: Value) -> Self {
        Self::bytes("application/json", body.to_string())
    }

    pub fn empty(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            ..Self::bytes("", "")
        }
    }

    /// Events, after which the stream stays open.
    pub fn events(text: String) -> Self {
        Self::stream(
            "text/event-stream",
            stream::iter([text.into()]).chain(stream::pending()),
        )
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

/// It stops listening when it is dropped.
pub struct Mock {
    pub url: String,
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
    task: tokio::task::JoinHandle<()>,
}

impl Mock {
    pub fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::at("127.0.0.1:0", None, handler)
    }

    pub fn at(
        address: &str,
        tls: Option<TlsAcceptor>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind(address)).unwrap();
        let (address, requests, handler) = (
            listener.local_addr().unwrap(),
            Arc::<Mutex<Vec<_>>>::default(),
            Arc::new(handler),
        );
        let log = requests.clone();
        let service = service_fn(move |request: hyper::Request<hyper::body::Incoming>| {
            let (log, handler) = (log.clone(), handler.clone());
            async move {
                let (head, body) = request.into_parts();
                let body = String::from_utf8_lossy(
                    &body
                        .collect()
                        .await
                        .map(|body| body.to_bytes())
                        .unwrap_or_default(),
                )
                .into_owned();
                let (path, query) = (
                    head.uri.path().to_owned(),
                    head.uri.query().unwrap_or_default().to_owned(),
                );
                let json = serde_json::from_str(&body).unwrap_or_default();
                let request = Request {
                    method: head.method.to_string(),
                    path,
                    query,
                    headers: head.headers,
                    body,
                    json,
                };
                log.lock().push(request.clone());
                let reply = tokio::task::spawn_blocking(move || handler(&request))
                    .await
                    .unwrap();
                tokio::time::sleep(reply.delay).await;
                let response = reply.headers.iter().fold(
                    http::Response::builder().status(reply.status),
                    |response, (name, value)| response.header(name, value),
                );
                response.body(StreamBody::new(
                    reply
                        .body
                        .map(|chunk| Ok::<_, Infallible>(Frame::data(chunk))),
                ))
            }
        });
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let (service, tls) = (service.clone(), tls.clone());
                socket.set_nodelay(true).unwrap();
                connections.spawn(async move {
                    match tls {
                        Some(tls) => http1::Builder::new()
                            .serve_connection(TokioIo::new(tls.accept(socket).await.ok()?), service)
                            .await
                            .ok(),
                        None => http1::Builder::new()
                            .serve_connection(TokioIo::new(socket), service)
                            .await
                            .ok(),
                    }
                });
            }
        });
        Self {
            url: format!("http://{address}"),
            port: address.port(),
            requests,
            task,
        }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    pub fn calls(&self, rpc: &str) -> usize {
        self.requests()
            .iter()
            .filter(|request| request.rpc() == rpc)
            .count()
    }

    pub fn stop(&self) {
        self.task.abort();
        super::until("the listener closes", || self.task.is_finished());
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A listener on loopback, outside the network that the tests allow.
pub struct Tripwire {
    listener: std::net::TcpListener,
    pub address: std::net::SocketAddr,
}

impl Tripwire {
    pub fn new() -> Self {
        let listener = std::net::TcpListener::bind("127.0.1.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self {
            address: listener.local_addr().unwrap(),
            listener,
        }
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        assert!(
            self.listener.accept().is_err(),
            "the forbidden listener got a connection"
        );
        let _own = std::net::TcpStream::connect(self.address).unwrap();
        super::until("the listener notices a connection of our own", || {
            self.listener.accept().is_ok()
        });
    }
}
