//! Errors as the official registry words them: `application/problem+json`.

use std::{fmt, time::Duration};

use actix_web::{HttpResponse, ResponseError, http::StatusCode};
use mcpdex_catalog::CatalogError;
use mcpdex_model::{json, validate::Issue};
use mcpdex_search::SearchError;
use serde::Serialize;
use utoipa::ToSchema;

/// How long a client should wait while the database is lost.
const DATABASE_RETRY: Duration = Duration::from_secs(4);

/// What a handler returns.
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
    #[serde(skip)]
    location: Option<Box<str>>,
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
        let location = format!("body.{}", issue.path);
        Self {
            message: issue.message.clone(),
            // An issue with the whole body has an empty path.
            location: Some(location.trim_end_matches('.').to_owned()),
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
            location: None,
        }
    }

    /// Lets an extractor send a browser elsewhere.
    pub(crate) fn see_other(location: String, detail: &str) -> Self {
        Self {
            location: Some(location.into()),
            ..Self::new(303, detail)
        }
    }

    /// A 422 that lists what is wrong with the request.
    pub fn invalid(errors: impl IntoIterator<Item = impl Into<Cause>>) -> Self {
        Self {
            errors: errors.into_iter().map(Into::into).collect(),
            ..Self::new(422, "validation failed")
        }
    }

    /// A 422 for a JSON body that serde refuses.
    pub fn unreadable_body(error: serde_json::Error) -> Self {
        Self::invalid([Cause {
            message: error.to_string(),
            location: Some("body".into()),
            value: None,
        }])
    }

    /// Adds a cause.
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

    fn unavailable(detail: &str, error: &CatalogError) -> Self {
        tracing::error!(%error, "The database could not be used.");
        Self::new(503, detail).retry_after(DATABASE_RETRY)
    }

    /// The cause goes to the log, and never to the client.
    fn internal(error: &dyn fmt::Display) -> Self {
        tracing::error!(%error, "A request failed.");
        Self::new(500, "The registry failed; its log has the cause")
    }
}

impl From<CatalogError> for Problem {
    fn from(error: CatalogError) -> Self {
        match &error {
            CatalogError::NotFound | CatalogError::NoSuchRequest(_) => {
                Self::new(404, error.to_string())
            }
            CatalogError::DuplicateVersion | CatalogError::Rejected(_) => {
                Self::new(400, error.to_string())
            }
            CatalogError::Forbidden(_) => Self::new(403, error.to_string()),
            CatalogError::Conflict(_) => Self::new(409, error.to_string()),
            CatalogError::TooManyNames(..) | CatalogError::OverLimit(_) => {
                Self::new(429, error.to_string()).retry_after(mcpdex_model::time::HOUR)
            }
            CatalogError::DiskFull => {
                let detail =
                    "The registry's disk is full, so nothing was stored; tell its operator";
                Self::unavailable(detail, &error)
            }
            CatalogError::Database(_) => {
                let detail = "The registry's database is not available; try again shortly";
                Self::unavailable(detail, &error)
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
        for cause in &self.errors {
            match &cause.location {
                Some(location) => write!(f, "; {location}: {}", cause.message)?,
                None => write!(f, "; {}", cause.message)?,
            }
        }
        Ok(())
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
        if let Some(location) = self.location.as_deref() {
            response.insert_header(("location", location));
        }
        if let Some(wait) = self.retry_after {
            // Rounded up, so that a client that obeys is never too early.
            response.insert_header(("retry-after", wait.as_secs() + 1));
        }
        response
            .content_type("application/problem+json")
            .body(json::to_string(self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_of_the_catalogue_has_its_status() {
        let why = || "why".to_owned();
        for (error, status) in [
            (CatalogError::NotFound, 404),
            (CatalogError::DuplicateVersion, 400),
            (CatalogError::Rejected(why()), 400),
            (CatalogError::Forbidden(why()), 403),
            (CatalogError::Conflict(why()), 409),
            (CatalogError::DiskFull, 503),
            (CatalogError::Unreadable(why()), 500),
        ] {
            assert_eq!(Problem::from(error).status, status);
        }
    }

    #[test]
    fn an_internal_cause_never_reaches_the_client() {
        let problem = Problem::from(CatalogError::Unreadable("sesame".into()));
        assert!(!json::to_string(&problem).contains("sesame"));
    }

    #[test]
    fn a_wait_is_rounded_up() {
        let problem = Problem::new(429, "").retry_after(Duration::from_millis(1500));
        let response = problem.error_response();
        assert_eq!(response.headers().get("retry-after").unwrap(), "2");
    }
}
