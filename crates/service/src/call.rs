//! One request, as a handler sees it.

use std::future::{Ready, ready};

use actix_web::{FromRequest, HttpMessage, HttpRequest, dev::Payload, web::Data};
use futures_util::StreamExt;
use mcpdex_model::{
    ServerName,
    grant::Grant,
    json,
    validate::{Shape, check_shape},
};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{Answer, Params, Problem, Registry, limits::Allowance};

pub const TOKEN_COOKIE: &str = "mcpdex_token";

pub struct Call {
    pub registry: Data<Registry>,
    pub request: HttpRequest,
    payload: Payload,
}

/// Marks a request that may read the whole catalogue.
pub(crate) struct Reader;

impl FromRequest for Call {
    type Error = Problem;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        ready(registry_of(request).map(|registry| Self {
            registry,
            request: request.clone(),
            payload: payload.take(),
        }))
    }
}

/// Parses a server's name or version. No server has one that is ill-formed, so that is a 404.
pub fn parse_or_not_found<T: std::str::FromStr>(text: &str) -> Answer<T> {
    text.parse().map_err(|_| Problem::server_not_found())
}

pub(crate) fn registry_of(request: &HttpRequest) -> Answer<Data<Registry>> {
    request
        .app_data()
        .cloned()
        .ok_or_else(|| Problem::new(500, "The registry is not set up"))
}

pub(crate) fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

pub(crate) fn bearer(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = header(request, "authorization")?.split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then_some(token.trim())
}

impl Call {
    pub fn without_body(&self) -> Self {
        Self {
            registry: self.registry.clone(),
            request: self.request.clone(),
            payload: Payload::None,
        }
    }

    /// Decoded twice, as the official registry does for clients behind proxies that encode again.
    pub fn segment(&self, name: &str) -> String {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        decode(&decode(
            self.request.match_info().get(name).unwrap_or_default(),
        ))
    }

    /// A segment that holds a server's name or version.
    pub fn server_segment<T: std::str::FromStr>(&self, name: &str) -> Answer<T> {
        parse_or_not_found(&self.segment(name))
    }

    pub fn params(&self) -> Params {
        Params::new(
            self.request.query_string().as_bytes(),
            self.registry.settings.max_query_chars,
        )
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.request, name)
    }

    /// False only for a visitor without a token on an open route of a private registry.
    pub fn is_reader(&self) -> bool {
        !self.registry.settings.private || self.request.extensions().contains::<Reader>()
    }

    /// What the bearer token may do. A cookie never counts here, so no other site can write for a visitor.
    pub async fn grant(&self) -> Answer<Grant> {
        let missing = || {
            Problem::new(
                401,
                "Invalid Authorization header format. Expected 'Bearer <token>'",
            )
        };
        let grant = self
            .registry
            .catalog
            .authenticate(bearer(&self.request).ok_or_else(missing)?)
            .await?;
        grant.ok_or_else(|| {
            Problem::new(401, "Invalid or expired Registry JWT token")
                .because("the token is unknown, expired or revoked; log in again")
        })
    }

    /// For an open route: whoever cannot read the registry may still see the names that they may publish.
    /// It takes plain text, because a visitor is refused before the name is parsed.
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
        let refusal = || {
            Problem::new(
                403,
                "This needs an administrator's token, from `mcpdex token create --admin`",
            )
        };
        Some(self.grant().await?)
            .filter(|grant| grant.admin)
            .ok_or_else(refusal)
    }

    /// Counts this request as a write, for a read that makes the registry contact somebody.
    pub fn count_as_write(&self) -> Answer<()> {
        self.registry.limiter.admit(&self.request, Allowance::Write)
    }

    pub fn count_crawl(&self, name: &ServerName) -> Answer<()> {
        self.registry.limiter.admit_crawl(name)
    }

    pub async fn bytes(&mut self) -> Answer<Vec<u8>> {
        let (limit, patience) = (
            self.registry.settings.max_body_bytes,
            self.registry.settings.request_timeout,
        );
        let too_large =
            || Problem::new(413, format!("The body must be smaller than {limit} bytes"));
        if self
            .header("content-length")
            .and_then(|length| length.parse::<usize>().ok())
            >= Some(limit)
        {
            return Err(too_large());
        }
        let read = async {
            let mut body = Vec::new();
            while let Some(chunk) = self.payload.next().await {
                body.extend(chunk.map_err(|error| {
                    Problem::new(400, "The body could not be read").because(error.to_string())
                })?);
                if body.len() >= limit {
                    return Err(too_large());
                }
            }
            Ok(body)
        };
        let late = |_| {
            Problem::new(
                408,
                format!("The body did not arrive within {} s", patience.as_secs()),
            )
        };
        tokio::time::timeout(patience, read).await.map_err(late)?
    }

    pub async fn json(&mut self) -> Answer<Value> {
        let media_type = self.request.content_type().to_ascii_lowercase();
        if !(matches!(media_type.as_str(), "" | "application/json")
            || media_type.ends_with("+json"))
        {
            return Err(Problem::new(
                415,
                "The body must be sent as application/json",
            ));
        }
        let body = self.bytes().await?;
        if body.is_empty() {
            return Err(Problem::new(400, "request body is required"));
        }
        json::parse(&body, self.registry.settings.max_json_depth).map_err(|error| {
            Problem::new(400, "The body is not usable JSON").because(error.to_string())
        })
    }

    /// The body, tidied, if it has this shape.
    pub async fn shaped(&mut self, shape: &Shape) -> Answer<Value> {
        let report = check_shape(&self.json().await?, shape);
        if report.issues.is_empty() {
            Ok(report.document)
        } else {
            Err(Problem::invalid(&report.issues))
        }
    }
}
