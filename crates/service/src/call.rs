//! One request, for the handlers that do not take extractors yet.

use std::future::{Ready, ready};

use actix_web::{FromRequest, HttpRequest, dev::Payload, http::Method, web::Data};
use mcpdex_catalog::Collection;
use mcpdex_model::{
    ServerName,
    grant::Grant,
    validate::{Shape, check_shape},
};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{
    Admin, Answer, Audience, Params, Principal, Problem, Registry, RequestedCollection, Route,
    header_text, parse_or_not_found, read_bytes, read_json, registry_of,
};

pub type Endpoint = Route;

impl Route {
    pub fn new<F: Future<Output = Answer> + 'static>(
        method: Method,
        path: impl Into<String>,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self {
        let handler = std::sync::Arc::new(handler);
        let route = Self::to(method, path, move |call: Call| handler(call));
        if route.path() == "/verify" {
            route
        } else {
            route.cached()
        }
    }
}

pub struct Call {
    pub registry: Data<Registry>,
    pub request: HttpRequest,
    payload: Payload,
}

impl FromRequest for Call {
    type Error = Problem;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        ready(registry_of(request).map(|registry| Self {
            registry: registry.clone(),
            request: request.clone(),
            payload: payload.take(),
        }))
    }
}

impl Call {
    pub fn without_body(&self) -> Self {
        Self {
            registry: self.registry.clone(),
            request: self.request.clone(),
            payload: Payload::None,
        }
    }

    pub fn segment(&self, name: &str) -> String {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        decode(&decode(
            self.request.match_info().get(name).unwrap_or_default(),
        ))
    }

    pub fn server_segment<T: std::str::FromStr>(&self, name: &str) -> Answer<T> {
        parse_or_not_found(&self.segment(name))
    }

    pub fn params(&self) -> Params {
        let query = self.request.query_string().as_bytes();
        Params::parse(query, (&self.registry.settings).into())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header_text(&self.request, name)
    }

    pub fn is_reader(&self) -> bool {
        Audience::of(&self.request).is_reader()
    }

    pub async fn grant(&self) -> Answer<Grant> {
        Ok(Principal::of(&self.request).await?.0)
    }

    pub async fn check_may_see(&self, name: &str) -> Answer<()> {
        if self.is_reader() || self.grant().await?.may_publish(name) {
            return Ok(());
        }
        Err(Problem::new(
            403,
            "This registry is private, and this login opens only the names that it may publish",
        ))
    }

    pub async fn admin(&self) -> Answer<Grant> {
        Ok(Admin::extract(&self.request).await?.clone())
    }

    pub async fn collection(&self) -> Answer<Collection> {
        Ok(RequestedCollection::of(&self.request).await?.0)
    }

    pub fn count_as_write(&self) -> Answer<()> {
        self.registry.count_as_write(&self.request)
    }

    pub fn count_crawl(&self, name: &ServerName) -> Answer<()> {
        self.registry.count_crawl(name)
    }

    pub async fn bytes(&mut self) -> Answer<Vec<u8>> {
        read_bytes(&self.request, self.payload.take()).await
    }

    pub async fn json(&mut self) -> Answer<Value> {
        read_json(&self.request, self.payload.take()).await
    }

    pub async fn shaped(&mut self, shape: &Shape) -> Answer<Value> {
        let report = check_shape(&self.json().await?, shape);
        if report.issues.is_empty() {
            Ok(report.document)
        } else {
            Err(Problem::invalid(&report.issues))
        }
    }
}
