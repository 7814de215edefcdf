//! An HTTP server on loopback that answers with a test's function, and records its requests.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
};
use tokio_rustls::TlsAcceptor;

use super::{RUNTIME, client::header_text, until};

type Response = http::Response<StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>>;

/// A request that a mock received.
#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: http::HeaderMap,
    pub body: String,
    /// `null` if the body is not JSON.
    pub json: Value,
}

impl Request {
    async fn read(request: http::Request<Incoming>) -> Self {
        let (head, body) = request.into_parts();
        let body = match body.collect().await {
            Ok(collected) => String::from_utf8_lossy(&collected.to_bytes()).into_owned(),
            Err(_) => String::new(),
        };
        Self {
            method: head.method.to_string(),
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            headers: head.headers,
            json: serde_json::from_str(&body).unwrap_or_default(),
            body,
        }
    }

    /// Empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        header_text(&self.headers, name)
    }

    /// A parameter of the query string.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.query.as_bytes());
        let (_, value) = pairs.find(|(key, _)| key == name)?;
        Some(value.into_owned())
    }

    /// The mock's own URL, as the client named it.
    pub fn origin(&self) -> String {
        format!("http://{}", self.header("host"))
    }

    /// The JSON-RPC method. Empty if there is none.
    pub fn rpc(&self) -> &str {
        self.json["method"].as_str().unwrap_or_default()
    }

    /// A JSON-RPC result for this request.
    pub fn result(&self, result: Value) -> Reply {
        Reply::json(json!({"jsonrpc": "2.0", "id": self.json["id"], "result": result}))
    }

    /// A JSON-RPC error for this request.
    pub fn error(&self, code: i64) -> Reply {
        let error = json!({"code": code, "message": "No"});
        Reply::json(json!({"jsonrpc": "2.0", "id": self.json["id"], "error": error}))
    }
}

/// What a mock answers.
pub struct Reply {
    head: http::response::Builder,
    delay: Duration,
    body: BoxStream<'static, Bytes>,
}

impl Reply {
    fn new(body: impl Stream<Item = Bytes> + Send + 'static) -> Self {
        Self {
            head: http::Response::builder(),
            delay: Duration::ZERO,
            body: body.boxed(),
        }
    }

    pub fn stream(media_type: &str, body: impl Stream<Item = Bytes> + Send + 'static) -> Self {
        Self::new(body).header("content-type", media_type)
    }

    pub fn bytes(media_type: &str, body: impl Into<Bytes>) -> Self {
        Self::stream(media_type, stream::iter([body.into()]))
    }

    pub fn json(body: Value) -> Self {
        Self::bytes("application/json", body.to_string())
    }

    pub fn empty(status: u16) -> Self {
        Self::new(stream::iter([Bytes::new()])).status(status)
    }

    /// Server-sent events, after which the stream stays open.
    pub fn events(text: String) -> Self {
        let endless = stream::iter([text.into()]).chain(stream::pending());
        Self::stream("text/event-stream", endless)
    }

    pub fn status(mut self, status: u16) -> Self {
        self.head = self.head.status(status);
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head = self.head.header(name, value);
        self
    }

    /// Waits this long before it answers.
    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    async fn into_response(self) -> http::Result<Response> {
        tokio::time::sleep(self.delay).await;
        let frames = self.body.map(|chunk| Ok(Frame::data(chunk)));
        self.head.body(StreamBody::new(frames.boxed()))
    }
}

/// It stops listening when it is dropped.
pub struct Mock {
    pub url: String,
    pub port: u16,
    server: Arc<Server>,
    task: JoinHandle<()>,
}

impl Mock {
    /// Serves plain HTTP on a free port.
    pub fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::at("127.0.0.1:0", None, handler)
    }

    pub fn at(
        address: &str,
        tls: Option<TlsAcceptor>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind(address)).unwrap();
        let address = listener.local_addr().unwrap();
        let server = Arc::new(Server {
            handler: Box::new(handler),
            tls,
            requests: Mutex::default(),
        });

        Self {
            url: format!("http://{address}"),
            port: address.port(),
            task: RUNTIME.spawn(server.clone().listen(listener)),
            server,
        }
    }

    /// All that it has received, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.server.requests.lock().clone()
    }

    /// How often this JSON-RPC method was called.
    pub fn calls(&self, rpc: &str) -> usize {
        let requests = self.server.requests.lock();
        requests
            .iter()
            .filter(|request| request.rpc() == rpc)
            .count()
    }

    /// Closes the listener and every connection, as if the server went down.
    pub fn stop(&self) {
        self.task.abort();
        until("the listener closes", || self.task.is_finished());
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What the connections of one mock share.
struct Server {
    handler: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    tls: Option<TlsAcceptor>,
    requests: Mutex<Vec<Request>>,
}

impl Server {
    async fn listen(self: Arc<Self>, listener: TcpListener) {
        // When this task is aborted, the set is dropped, which ends the connections too.
        let mut connections = JoinSet::new();
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).unwrap();
            connections.spawn(self.clone().accept(socket));
        }
    }

    async fn accept(self: Arc<Self>, socket: TcpStream) {
        let Some(tls) = &self.tls else {
            return self.serve(socket).await;
        };
        if let Ok(stream) = tls.accept(socket).await {
            self.serve(stream).await;
        }
    }

    async fn serve(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(move |request| self.clone().answer(request));
        let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        // A client may hang up at any time.
        connection.await.ok();
    }

    async fn answer(self: Arc<Self>, request: http::Request<Incoming>) -> http::Result<Response> {
        let request = Request::read(request).await;
        self.requests.lock().push(request.clone());

        // A test's handler may block.
        let handling = tokio::task::spawn_blocking(move || (self.handler)(&request));
        handling.await.unwrap().into_response().await
    }
}
