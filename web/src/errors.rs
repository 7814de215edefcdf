//! Errors as pages.

use actix_web::{HttpRequest, ResponseError, http::header};
use askama::Template;
use mcpdex_model::text::clip;
use mcpdex_search::Query;
use mcpdex_service::{Answer, Problem, registry_of};

use crate::{
    page::{Layout, html},
    server_list::{ServerRow, search_rows},
};

const MAX_SUGGESTIONS: usize = 5;
const MAX_SUGGESTION_QUERY_CHARS: usize = 100;

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    layout: Layout,
    detail: String,
    is_rate_limited: bool,
    suggestions: Vec<ServerRow>,
}

/// Shows the problem as a page, with the status and headers that it would have as JSON.
pub async fn show(request: HttpRequest, problem: Problem) -> Answer {
    let layout = Layout::of(&request)?.titled(&problem.title);
    // Within a collection, a suggestion would lead to a server that may not be approved.
    let is_in_collection = layout.path.starts_with("/c/");
    let suggestions = if problem.status == 404 && layout.is_reader && !is_in_collection {
        servers_like_path(&request).await?
    } else {
        Vec::new()
    };
    let mut response = html(&ErrorPage {
        layout,
        detail: problem.to_string(),
        is_rate_limited: problem.status == 429,
        suggestions,
    })?;

    let as_json = problem.error_response();
    *response.status_mut() = as_json.status();
    for (name, value) in as_json.headers() {
        if name != header::CONTENT_TYPE {
            response.headers_mut().insert(name.clone(), value.clone());
        }
    }
    Ok(response)
}

/// The servers that a search for the name in the path finds.
async fn servers_like_path(request: &HttpRequest) -> Answer<Vec<ServerRow>> {
    let last_segment = request.path().rsplit('/').next().unwrap_or_default();
    let name = request.match_info().get("short").unwrap_or(last_segment);
    let text = clip(name, MAX_SUGGESTION_QUERY_CHARS);
    search_rows(registry_of(request)?, Query::new(&text, MAX_SUGGESTIONS)).await
}

/// Answers a path that has no route. A program gets JSON, and a person gets a page.
pub async fn not_found(request: HttpRequest) -> Answer {
    let is_from_program = is_api_path(request.path()) || !request.method().is_safe();
    if is_from_program {
        return Err(Problem::new(
            404,
            "Endpoint not found. /docs lists the routes; a server is at \
             /v0.1/servers/com.example%2Fname/versions/latest",
        ));
    }
    show(request, Problem::new(404, "There is no page here")).await
}

fn is_api_path(path: &str) -> bool {
    path.split('/')
        .any(|segment| matches!(segment, "v0" | "v0.1" | ".well-known"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_of_the_api_is_known_by_a_whole_segment() {
        for path in ["/v0/x", "/c/team/v0.1/x", "/.well-known/x"] {
            assert!(is_api_path(path), "{path}");
        }
        for path in ["/", "/v0.2/x", "/servers/com.example/v0-tools"] {
            assert!(!is_api_path(path), "{path}");
        }
    }
}
