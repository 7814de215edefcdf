//! The one list of routes, from which they are mounted and guarded.

use std::sync::Arc;

use actix_web::{HttpResponse, ResponseError, http::Method, web};
use futures_util::future::LocalBoxFuture;

use crate::{Answer, Call, Problem};

/// Who may reach a route of a private registry.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access {
    Token,
    /// Anyone: it tells nothing of the catalogue, or its handler decides.
    Open,
}

type Handler = Arc<dyn Fn(Call) -> LocalBoxFuture<'static, Answer> + Send + Sync>;

#[derive(Clone)]
pub struct Endpoint {
    pub method: Method,
    /// With `{variables}`.
    pub path: String,
    pub access: Access,
    handler: Handler,
}

impl Endpoint {
    pub fn new<F: Future<Output = Answer> + 'static>(
        method: Method,
        path: impl Into<String>,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            method,
            path: path.into(),
            access: Access::Token,
            handler: Arc::new(move |call| Box::pin(handler(call))),
        }
    }

    pub fn open(self) -> Self {
        Self {
            access: Access::Open,
            ..self
        }
    }

    pub fn under(&self, prefix: &str) -> Self {
        Self {
            path: format!("{prefix}{}", self.path),
            ..self.clone()
        }
    }

    pub async fn run(&self, call: Call) -> Answer {
        (self.handler)(call).await
    }

    fn takes(&self, method: &Method) -> bool {
        self.method == *method || (self.method == Method::GET && method == Method::HEAD)
    }
}

pub struct Router {
    pub endpoints: Vec<Endpoint>,
    /// Answers every other path.
    pub fallback: Endpoint,
}

impl Router {
    pub fn mount(&self, config: &mut web::ServiceConfig) {
        let mut mounted = std::collections::HashSet::new();
        for path in self
            .endpoints
            .iter()
            .map(|endpoint| &endpoint.path)
            .filter(|path| mounted.insert(*path))
        {
            let of_path: Arc<[_]> = self
                .endpoints
                .iter()
                .filter(|endpoint| endpoint.path == *path)
                .cloned()
                .collect();
            config
                .service(web::resource(path).to(move |call: Call| dispatch(of_path.clone(), call)));
        }
        let fallback = self.fallback.handler.clone();
        config.default_service(web::to(move |call: Call| fallback(call)));
    }

    /// What is not listed as open is not.
    pub(crate) fn is_open(&self, pattern: Option<&str>, method: &Method) -> bool {
        (self.endpoints.iter()).any(|endpoint| {
            Some(endpoint.path.as_str()) == pattern
                && endpoint.takes(method)
                && endpoint.access == Access::Open
        })
    }
}

async fn dispatch(of_path: Arc<[Endpoint]>, call: Call) -> Answer<HttpResponse> {
    if let Some(endpoint) = of_path
        .iter()
        .find(|endpoint| endpoint.takes(call.request.method()))
    {
        return endpoint.run(call).await;
    }
    let methods = of_path.iter().map(|endpoint| endpoint.method.as_str());
    let allowed = methods
        .chain(["OPTIONS"])
        .collect::<Vec<_>>()
        .join(", ")
        .replace("GET", "GET, HEAD");
    let mut response = Problem::new(405, format!("This path takes {allowed}")).error_response();
    if let Ok(allowed) = allowed.parse() {
        response
            .headers_mut()
            .insert(actix_web::http::header::ALLOW, allowed);
    }
    Ok(response)
}
