//! Errors as the official registry words them: `application/problem+json`.

use std::{fmt, time::Duration};

use actix_web::{HttpResponse, ResponseError, http::StatusCode};
use mcpdex_catalog::CatalogError;
use mcpdex_model::{json, validate::Issue};
use mcpdex_search::SearchError;
use serde::Serialize;
use utoipa::ToSchema;

pub type Answer<T = HttpResponse> = Result<T, Problem>;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Problem {
    pub title: String,
    pub status: u16,
    pub detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Cause>,
    #[serde(skip)]
    retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Cause {
    pub message: String,
    /// Such as `query.limit` or `body.packages[0].version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<serde_json::Value>,
}

impl From<&Issue> for Cause {
    fn from(issue: &Issue) -> Self {
        let location = format!("body.{}", issue.path)
            .trim_end_matches('.')
            .to_owned();
        Self {
            message: issue.message.clone(),
            location: Some(location),
            value: None,
        }
    }
}

impl Problem {
    pub fn new(status: u16, detail: impl Into<String>) -> Self {
        let title = StatusCode::from_u16(status)
            .ok()
            .and_then(|status| status.canonical_reason())
            .unwrap_or_default();
        Self {
            title: title.into(),
            status,
            detail: detail.into(),
            errors: Vec::new(),
            retry_after: None,
        }
    }

    pub fn invalid(errors: impl IntoIterator<Item = impl Into<Cause>>) -> Self {
        Self {
            errors: errors.into_iter().map(Into::into).collect(),
            ..Self::new(422, "validation failed")
        }
    }

    pub fn because(mut self, message: impl Into<String>) -> Self {
        self.errors.push(Cause {
            message: message.into(),
            location: None,
            value: None,
        });
        self
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Self {
            retry_after: Some(wait),
            ..self
        }
    }

    pub fn server_not_found() -> Self {
        CatalogError::NotFound.into()
    }

    fn internal(error: &dyn fmt::Display) -> Self {
        tracing::error!(%error, "A request failed.");
        Self::new(500, "The registry failed; its log has the cause")
    }
}

impl From<CatalogError> for Problem {
    fn from(error: CatalogError) -> Self {
        let unavailable = |detail: &str| {
            tracing::error!(%error, "The database could not be used.");
            Self::new(503, detail).retry_after(Duration::from_secs(4))
        };
        match &error {
            CatalogError::NotFound => Self::new(404, error.to_string()),
            CatalogError::DuplicateVersion | CatalogError::Rejected(_) => {
                Self::new(400, error.to_string())
            }
            CatalogError::Forbidden(_) => Self::new(403, error.to_string()),
            CatalogError::Conflict(_) => Self::new(409, error.to_string()),
            CatalogError::TooManyNames(..) => {
                Self::new(429, error.to_string()).retry_after(mcpdex_model::time::HOUR)
            }
            CatalogError::DiskFull => {
                unavailable("The registry's disk is full, so nothing was stored; tell its operator")
            }
            CatalogError::Database(_) => {
                unavailable("The registry's database is not available; try again shortly")
            }
            CatalogError::Unusable(_)
            | CatalogError::Unreadable(_)
            | CatalogError::Statement(_) => Self::internal(&error),
        }
    }
}

impl From<SearchError> for Problem {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::Catalog(error) => error.into(),
            other => Self::internal(&other),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)?;
        self.errors
            .iter()
            .try_for_each(|cause| match &cause.location {
                Some(location) => write!(f, "; {location}: {}", cause.message),
                None => write!(f, "; {}", cause.message),
            })
    }
}

impl std::error::Error for Problem {}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        if self.status == 401 {
            response.insert_header(("www-authenticate", "Bearer realm=\"mcpdex\""));
        }
        if let Some(wait) = self.retry_after {
            response.insert_header(("retry-after", wait.as_secs() + 1));
        }
        response
            .content_type("application/problem+json")
            .body(json::to_string(self))
    }
}
