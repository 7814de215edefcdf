//! Asks GitHub Actions for an ID token that proves which repository's job this is.

use anyhow::Context as _;
use mcpdex_model::{json::Lenient, name::url_segment};
use mcpdex_net::Method;

use super::environment_variable;
use crate::{
    context::{JsonResponse, fetch_json},
    registry::Registry,
};

const NOT_IN_ACTIONS: &str =
    "this works only in GitHub Actions, in a job with `permissions: id-token: write`";

/// The token's audience is this registry, so no other registry accepts it.
pub async fn id_token(registry: &Registry<'_>) -> anyhow::Result<String> {
    let endpoint = environment_variable("ACTIONS_ID_TOKEN_REQUEST_URL").context(NOT_IN_ACTIONS)?;
    let bearer = environment_variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN").context(NOT_IN_ACTIONS)?;

    let separator = if endpoint.contains('?') { '&' } else { '?' };
    let audience = url_segment(&registry.origin());
    let url = format!("{endpoint}{separator}audience={audience}");

    let request = registry.context.request(Method::GET, &url)?;
    let JsonResponse { status, body } = fetch_json(request.bearer(Some(&bearer)))
        .await
        .context("GitHub Actions could not be asked")?;

    body.some_text("value")
        .with_context(|| format!("GitHub Actions answered {status} and gave no token"))
}
