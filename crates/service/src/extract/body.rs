//! A request's body, read within the limits on its size, its nesting and the time it takes.

use actix_web::{
    FromRequest, HttpMessage, HttpRequest, HttpResponse, Responder, body::BoxBody, dev::Payload,
};
use futures_util::{StreamExt, future::LocalBoxFuture};
use mcpdex_model::json;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use utoipa::ToSchema;

use super::{FromQuery, Params, header_text, registry_of, shape};
use crate::{Answer, Problem, Registry};

/// A type that a JSON body can be read as.
///
/// Any struct that derives `Deserialize` and `ToSchema` is one, and is checked against its schema.
pub trait Body: Sized {
    fn from_json(json: Value, registry: &Registry) -> Answer<Self>;
}

impl<T: DeserializeOwned + ToSchema + 'static> Body for T {
    fn from_json(json: Value, _: &Registry) -> Answer<Self> {
        shape::read_checked(json)
    }
}

/// As an argument, a request's JSON body. As a result, a JSON answer.
pub struct Json<T>(pub T);

impl<T: Body> FromRequest for Json<T> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Answer<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let request = request.clone();
        let payload = payload.take();
        Box::pin(async move {
            let json = read_json(&request, payload).await?;
            T::from_json(json, registry_of(&request)?).map(Self)
        })
    }
}

impl<T: Serialize> Responder for Json<T> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        HttpResponse::Ok().json(self.0)
    }
}

/// The fields of a form that was posted. They are read like a query string.
pub struct Form<T>(pub T);

impl<T: FromQuery> FromRequest for Form<T> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Answer<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let request = request.clone();
        let payload = payload.take();
        Box::pin(async move {
            let body = read_bytes(&request, payload).await?;
            let settings = &registry_of(&request)?.settings;
            Params::parse(&body, settings.into()).read_as().map(Self)
        })
    }
}

pub async fn read_json(request: &HttpRequest, payload: Payload) -> Answer<Value> {
    if !may_be_json(request.content_type()) {
        let detail = "The body must be sent as application/json";
        return Err(Problem::new(415, detail));
    }

    let body = read_bytes(request, payload).await?;
    if body.is_empty() {
        return Err(Problem::new(400, "request body is required"));
    }

    let max_depth = registry_of(request)?.settings.max_json_depth;
    json::parse(&body, max_depth).map_err(|error| {
        Problem::new(400, "The body is not usable JSON").because(error.to_string())
    })
}

fn may_be_json(media_type: &str) -> bool {
    let media_type = media_type.to_ascii_lowercase();
    media_type.is_empty() || media_type == "application/json" || media_type.ends_with("+json")
}

pub async fn read_bytes(request: &HttpRequest, payload: Payload) -> Answer<Vec<u8>> {
    let settings = &registry_of(request)?.settings;
    let limit = settings.max_body_bytes;
    let timeout = settings.request_timeout;

    let announced = header_text(request, "content-length").and_then(|text| text.parse().ok());
    if announced.is_some_and(|length: usize| length >= limit) {
        return Err(too_large(limit));
    }

    match tokio::time::timeout(timeout, read_chunks(payload, limit)).await {
        Ok(body) => body,
        Err(_) => {
            let detail = format!("The body did not arrive within {} s", timeout.as_secs());
            Err(Problem::new(408, detail))
        }
    }
}

async fn read_chunks(mut payload: Payload, limit: usize) -> Answer<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = payload.next().await {
        let chunk = chunk.map_err(|error| {
            Problem::new(400, "The body could not be read").because(error.to_string())
        })?;
        body.extend_from_slice(&chunk);
        if body.len() >= limit {
            return Err(too_large(limit));
        }
    }
    Ok(body)
}

fn too_large(limit: usize) -> Problem {
    Problem::new(413, format!("The body must be smaller than {limit} bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_may_come_under_any_of_its_media_types_or_none() {
        for media_type in ["", "application/json", "Application/JSON", "a/b+json"] {
            assert!(may_be_json(media_type), "{media_type}");
        }
        for media_type in ["text/plain", "application/toml", "application/jsonl"] {
            assert!(!may_be_json(media_type), "{media_type}");
        }
    }
}
