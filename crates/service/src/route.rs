//! A route: its method, its path, its handler, and how the gate treats it.

use std::{collections::BTreeMap, sync::Arc};

use actix_web::{
    HttpRequest,
    dev::Payload,
    http::{
        Method,
        header::{CACHE_CONTROL, HeaderValue},
    },
};
use futures_util::future::LocalBoxFuture;
use utoipa::{
    OpenApi,
    openapi::{RefOr, Schema, path::Operation},
};

use crate::{
    Answer, Problem,
    handler::{BoxedHandler, Handler},
    limits::RequestKind,
};

/// Who may reach a route of a private registry.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// Only a caller whose token may read the whole registry.
    Closed,
    Open,
}

/// Who may keep a route's answers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Caching {
    /// The client may, if it asks again before each use.
    ClientOnly,
    /// The registry keeps them too.
    Cached,
    /// Likewise, and only a change to the server in the path ends them.
    CachedByName,
    /// Nobody may.
    NoStore,
}

/// Answers with a problem in a form for people.
type ErrorPage = Arc<dyn Fn(HttpRequest, Problem) -> LocalBoxFuture<'static, Answer> + Send + Sync>;

/// Unless it is marked otherwise, a route is closed and not cached, a `GET` counts as a read, and
/// every other method counts as a write.
#[derive(Clone)]
pub struct Route {
    pub(crate) method: Method,
    /// With `{variables}`.
    pub(crate) path: String,
    pub(crate) access: Access,
    pub(crate) caching: Caching,
    pub(crate) counts_as: RequestKind,
    pub(crate) error_page: Option<ErrorPage>,
    handler: BoxedHandler,
    describe: Option<fn() -> Option<Description>>,
}

/// What a handler's `#[utoipa::path]` says.
pub struct Description {
    method: Method,
    path: String,
    pub operation: Operation,
    /// Those that the operation refers to, by name.
    pub schemas: BTreeMap<String, RefOr<Schema>>,
}

impl Description {
    /// Reads a document that holds one operation.
    fn of<Document: OpenApi>() -> Option<Self> {
        let document = Document::openapi();
        let (path, item) = document.paths.paths.into_iter().next()?;
        let operations = [
            (Method::GET, item.get),
            (Method::POST, item.post),
            (Method::PUT, item.put),
            (Method::PATCH, item.patch),
            (Method::DELETE, item.delete),
        ];
        let (method, mut operation) = operations
            .into_iter()
            .find_map(|(method, operation)| Some((method, operation?)))?;
        // utoipa tags an operation with its module's name, which is no part of the API.
        operation.tags = None;

        Some(Self {
            method,
            path,
            operation,
            schemas: document.components.unwrap_or_default().schemas,
        })
    }
}

impl Route {
    pub fn to<Args>(method: Method, path: impl Into<String>, handler: impl Handler<Args>) -> Self {
        let counts_as = if method.is_safe() {
            RequestKind::Read
        } else {
            RequestKind::Write
        };
        Self {
            method,
            path: path.into(),
            access: Access::Closed,
            caching: Caching::ClientOnly,
            counts_as,
            error_page: None,
            handler: handler.into_boxed(),
            describe: None,
        }
    }

    /// A route of the OpenAPI document. `Document` holds the handler's operation and no other, and
    /// gives the route its method and its path.
    pub fn described<Document: OpenApi, Args>(handler: impl Handler<Args>) -> Self {
        let description = Description::of::<Document>()
            .expect("a handler's #[utoipa::path] names GET, POST, PUT, PATCH or DELETE");
        Self {
            describe: Some(Description::of::<Document>),
            ..Self::to(description.method, description.path, handler)
        }
    }

    /// It takes `HEAD` too.
    pub fn get<Args>(path: impl Into<String>, handler: impl Handler<Args>) -> Self {
        Self::to(Method::GET, path, handler)
    }

    pub fn post<Args>(path: impl Into<String>, handler: impl Handler<Args>) -> Self {
        Self::to(Method::POST, path, handler)
    }

    /// Lets anyone reach it on a private registry. Either it tells nothing of the catalogue, or its
    /// handler checks the caller.
    pub fn open(mut self) -> Self {
        self.access = Access::Open;
        self
    }

    /// Keeps its answers until the next change, for a minute at most. They are shared between
    /// callers, so they must depend only on the URL, the [`Audience`](crate::Audience) and the
    /// [`Viewer`](crate::Viewer). A browser that has signed in shares none.
    pub fn cached(mut self) -> Self {
        self.caching = Caching::Cached;
        self
    }

    /// Like [`Route::cached`], for an answer that depends on nothing but the server that its path
    /// names. A change to another server does not end it.
    pub fn cached_by_name(mut self) -> Self {
        self.caching = Caching::CachedByName;
        self
    }

    /// Tells clients not to keep its answers, which hold a secret or are stale at once.
    pub fn no_store(mut self) -> Self {
        self.caching = Caching::NoStore;
        self
    }

    /// Counts it against the limit on reads, for a `POST` that stores nothing.
    pub fn counts_as_read(mut self) -> Self {
        self.counts_as = RequestKind::Read;
        self
    }

    /// Lets `show` answer when an extractor or the handler fails, with a page for example. It
    /// also answers a browser that the gate refuses.
    pub fn on_error<F>(mut self, show: fn(HttpRequest, Problem) -> F) -> Self
    where
        F: Future<Output = Answer> + 'static,
    {
        self.error_page = Some(Arc::new(move |request, problem| {
            Box::pin(show(request, problem))
        }));

        let handler = self.handler;
        self.handler = Arc::new(move |request, payload| {
            let answer = handler(request.clone(), payload);
            Box::pin(async move {
                match answer.await {
                    Ok(response) => Ok(response),
                    Err(problem) => show(request, problem).await,
                }
            })
        });
        self
    }

    /// The same route, with `prefix` before its path.
    pub fn under(&self, prefix: &str) -> Self {
        Self {
            path: format!("{prefix}{}", self.path),
            ..self.clone()
        }
    }

    /// Leaves it out of the OpenAPI document.
    pub fn undocumented(mut self) -> Self {
        self.describe = None;
        self
    }

    pub fn description(&self) -> Option<Description> {
        self.describe.and_then(|describe| describe())
    }

    pub fn method(&self) -> &Method {
        &self.method
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn takes(&self, method: &Method) -> bool {
        self.method == *method || (self.method == Method::GET && method == Method::HEAD)
    }

    pub(crate) async fn run(&self, request: HttpRequest, payload: Payload) -> Answer {
        let mut response = (self.handler)(request, payload).await?;
        if self.caching == Caching::NoStore && response.status().is_success() {
            let no_store = HeaderValue::from_static("no-store");
            response.headers_mut().insert(CACHE_CONTROL, no_store);
        }
        Ok(response)
    }
}
