//! Logins: a proof comes in, and a token for one hour goes out.
//!
//! A method that is turned off is a 404 whatever the body holds. So each handler takes its body as
//! an `Answer`, and looks at it second.

use actix_web::web::Data;
use mcpdex_model::{
    Timestamp,
    grant::{ANONYMOUS_NAMESPACE, Grant, LoginMethod, NamespaceProof},
    time::HOUR,
};
use mcpdex_service::{Answer, Json, Problem, Registry};
use mcpdex_verify::{Credential, DomainLogin, LoginError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DomainProof {
    domain: String,
    /// The time now, in RFC 3339.
    timestamp: String,
    /// The signature, in hex.
    signed_timestamp: String,
    /// The registry that the proof is bound to, if it is bound to one.
    audience: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GithubToken {
    github_token: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OidcToken {
    oidc_token: String,
}

#[derive(Serialize, ToSchema)]
pub struct Login {
    /// Send it as `Authorization: Bearer TOKEN`.
    registry_token: String,
    /// In seconds since 1970.
    #[schema(value_type = i64)]
    expires_at: Option<i64>,
    /// Patterns of the names that it may publish.
    namespaces: Vec<String>,
    /// Why it may cover fewer names than expected.
    notes: Vec<String>,
}

/// Log in with a key that a domain's TXT records hold
#[utoipa::path(
    post,
    path = "/auth/dns",
    operation_id = "login-dns",
    responses((status = 200, body = Login))
)]
pub async fn dns(registry: Data<Registry>, body: Answer<Json<DomainProof>>) -> Answer<Json<Login>> {
    log_in_by_domain(&registry, LoginMethod::Dns, body).await
}

/// Log in with a key that a domain's well-known file holds
#[utoipa::path(
    post,
    path = "/auth/http",
    operation_id = "login-http",
    responses((status = 200, body = Login))
)]
pub async fn http(
    registry: Data<Registry>,
    body: Answer<Json<DomainProof>>,
) -> Answer<Json<Login>> {
    log_in_by_domain(&registry, LoginMethod::Http, body).await
}

/// Log in with a GitHub access token
#[utoipa::path(
    post,
    path = "/auth/github-at",
    operation_id = "login-github-at",
    responses((status = 200, body = Login))
)]
pub async fn github_token(
    registry: Data<Registry>,
    body: Answer<Json<GithubToken>>,
) -> Answer<Json<Login>> {
    let method = LoginMethod::GithubToken;
    check_offered(&registry, method)?;

    let Json(body) = body?;
    let credential = Credential::GithubToken(&body.github_token);
    log_in(&registry, method, credential).await
}

/// Log in from GitHub Actions
#[utoipa::path(
    post,
    path = "/auth/github-oidc",
    operation_id = "login-github-oidc",
    responses((status = 200, body = Login))
)]
pub async fn github_actions(
    registry: Data<Registry>,
    body: Answer<Json<OidcToken>>,
) -> Answer<Json<Login>> {
    let method = LoginMethod::GithubOidc;
    check_offered(&registry, method)?;

    let Json(body) = body?;
    let credential = Credential::GithubActions(&body.oidc_token);
    log_in(&registry, method, credential).await
}

/// Log in with an ID token of the operator's issuer
#[utoipa::path(
    post,
    path = "/auth/oidc",
    operation_id = "login-oidc",
    responses((status = 200, body = Login))
)]
pub async fn oidc(registry: Data<Registry>, body: Answer<Json<OidcToken>>) -> Answer<Json<Login>> {
    let method = LoginMethod::Oidc;
    check_offered(&registry, method)?;

    let Json(body) = body?;
    log_in(&registry, method, Credential::Oidc(&body.oidc_token)).await
}

/// Log in anonymously, where the operator allows it
#[utoipa::path(
    post,
    path = "/auth/none",
    operation_id = "login-none",
    responses((status = 200, body = Login))
)]
pub async fn anonymous(registry: Data<Registry>) -> Answer<Json<Login>> {
    let method = LoginMethod::Anonymous;
    check_offered(&registry, method)?;

    let names = vec![format!("{ANONYMOUS_NAMESPACE}/*")];
    let grant = Grant {
        publish: names.clone(),
        edit: names,
        ..Grant::new(method, "anonymous")
    };
    issue_token(&registry, method, grant).await
}

fn check_offered(registry: &Registry, method: LoginMethod) -> Answer<()> {
    if registry.offers(method) {
        return Ok(());
    }

    let flag = match method {
        LoginMethod::Anonymous => "--anonymous",
        LoginMethod::Oidc => "--oidc-issuer",
        _ => "--logins",
    };
    let detail = format!(
        "The login method `{method}` is not enabled here; the operator turns it on with {flag}"
    );
    Err(Problem::new(404, detail))
}

async fn log_in_by_domain(
    registry: &Registry,
    method: LoginMethod,
    body: Answer<Json<DomainProof>>,
) -> Answer<Json<Login>> {
    check_offered(registry, method)?;

    let Json(proof) = body?;
    let login = DomainLogin {
        method,
        domain: &proof.domain,
        timestamp: &proof.timestamp,
        signature: &proof.signed_timestamp,
        audience: proof.audience.as_deref(),
    };
    log_in(registry, method, Credential::Domain(login)).await
}

async fn log_in(
    registry: &Registry,
    method: LoginMethod,
    credential: Credential<'_>,
) -> Answer<Json<Login>> {
    match registry.verifier.log_in(credential).await {
        Ok(grant) => issue_token(registry, method, grant).await,
        Err(error) => Err(login_failed(method, error)),
    }
}

async fn issue_token(
    registry: &Registry,
    method: LoginMethod,
    mut grant: Grant,
) -> Answer<Json<Login>> {
    let catalog = &registry.catalog;
    catalog.accept_proofs(&mut grant).await?;
    if let Some(withheld) = grant.withheld.first()
        && grant.proofs.is_empty()
    {
        let refusal = LoginError::Refused(withheld.conflict());
        return Err(login_failed(method, refusal));
    }

    let namespaces = grant.publish.clone();
    let conflicts = grant.withheld.iter().map(NamespaceProof::conflict);
    let notes = conflicts.chain(grant.note.clone()).collect();

    let token = catalog.issue_token(grant, "login", Some(HOUR)).await?;
    Ok(Json(Login {
        registry_token: token.secret,
        expires_at: token.expires_at.map(Timestamp::seconds),
        namespaces,
        notes,
    }))
}

/// An outage of GitHub or of an issuer says nothing about the credential, so it is not a 401.
fn login_failed(method: LoginMethod, error: LoginError) -> Problem {
    let detail = format!("Login by `{method}` failed");
    match error {
        LoginError::Refused(why) => Problem::new(401, detail).because(why),
        LoginError::Outage {
            message,
            retry_after,
        } => Problem::new(503, detail)
            .because(message)
            .retry_after(retry_after),
    }
}
