//! Logins: a proof in, a token for one hour out.

use mcpdex_model::{
    Timestamp,
    grant::{ANONYMOUS_NAMESPACE, Grant, LoginMethod},
    json::Lenient,
    time::HOUR,
    validate::{Member, Shape},
};
use mcpdex_service::{Answer, Call, Problem};
use mcpdex_verify::DomainLogin;
use serde_json::json;

use crate::{
    fresh,
    operation::{Operation, object, of_type},
};

const DOMAIN_PROOF: Shape = Shape::Object(
    "DomainProof",
    &[&[
        Member::required("domain", Shape::TEXT),
        Member::required("timestamp", Shape::TEXT),
        Member::required("signed_timestamp", Shape::TEXT),
        Member::optional("audience", Shape::TEXT),
    ]],
);
const GITHUB_TOKEN: Shape = Shape::Object(
    "GithubToken",
    &[&[Member::required("github_token", Shape::TEXT)]],
);
const OIDC_TOKEN: Shape = Shape::Object(
    "OidcToken",
    &[&[Member::required("oidc_token", Shape::TEXT)]],
);

pub fn operations() -> Vec<Operation> {
    let login = |(method, shape, summary): (LoginMethod, Option<&'static Shape>, &str)| {
        let token = object(&[
            ("registry_token", of_type("string")),
            ("expires_at", of_type("integer")),
            ("namespaces", of_type("array")),
            ("notes", of_type("array")),
        ]);
        let operation = Operation::new(
            &format!("login-{method}"),
            &format!("POST /auth/{method}"),
            move |call| log_in(call, method, shape),
            summary,
        );
        shape
            .into_iter()
            .fold(operation.gives_json(token).open(), Operation::takes)
    };
    [
        (
            LoginMethod::Dns,
            Some(&DOMAIN_PROOF),
            "Log in with a key that a domain's TXT records hold",
        ),
        (
            LoginMethod::Http,
            Some(&DOMAIN_PROOF),
            "Log in with a key that a domain's well-known file holds",
        ),
        (
            LoginMethod::GithubToken,
            Some(&GITHUB_TOKEN),
            "Log in with a GitHub access token",
        ),
        (
            LoginMethod::GithubOidc,
            Some(&OIDC_TOKEN),
            "Log in from GitHub Actions",
        ),
        (
            LoginMethod::Oidc,
            Some(&OIDC_TOKEN),
            "Log in with an ID token of the operator's issuer",
        ),
        (
            LoginMethod::Anonymous,
            None,
            "Log in anonymously, where the operator allows it",
        ),
    ]
    .map(login)
    .into()
}

async fn log_in(mut call: Call, method: LoginMethod, shape: Option<&Shape>) -> Answer {
    if !call.registry.offers(method) {
        let flag = match method {
            LoginMethod::Anonymous => "--anonymous",
            LoginMethod::Oidc => "--oidc-issuer",
            _ => "--logins",
        };
        return Err(Problem::new(
            404,
            format!(
                "The login method `{method}` is not enabled here; the operator turns it on with {flag}"
            ),
        ));
    }
    let body = match shape {
        Some(shape) => call.shaped(shape).await?,
        None => json!({}),
    };
    let (verifier, catalog) = (&call.registry.verifier, &call.registry.catalog);
    let proved = match method {
        LoginMethod::Dns | LoginMethod::Http => {
            let (domain, timestamp, signature) = (
                body.text("domain"),
                body.text("timestamp"),
                body.text("signed_timestamp"),
            );
            verifier
                .domain_login(DomainLogin {
                    method,
                    domain,
                    timestamp,
                    signature,
                    audience: body["audience"].as_str(),
                })
                .await
        }
        LoginMethod::GithubToken => verifier.github_login(body.text("github_token")).await,
        LoginMethod::GithubOidc => verifier.github_actions_login(body.text("oidc_token")).await,
        LoginMethod::Oidc => verifier.oidc_login(body.text("oidc_token")).await,
        LoginMethod::Anonymous | LoginMethod::Token => {
            let names = vec![format!("{ANONYMOUS_NAMESPACE}/*")];
            Ok(Grant {
                publish: names.clone(),
                edit: names,
                ..Grant::new(LoginMethod::Anonymous, "anonymous")
            })
        }
    };
    let refused =
        |why: String| Problem::new(401, format!("Login by `{method}` failed")).because(why);
    let mut grant = proved.map_err(refused)?;
    catalog.accept_proofs(&mut grant).await?;
    if let Some(withheld) = grant.withheld.first().filter(|_| grant.proofs.is_empty()) {
        return Err(refused(withheld.conflict()));
    }
    let notes: Vec<_> = grant
        .withheld
        .iter()
        .map(|proof| proof.conflict())
        .chain(grant.note.clone())
        .collect();
    let namespaces = grant.publish.clone();
    let token = catalog.issue_token(grant, "login", Some(HOUR)).await?;
    let expires_at = token.expires_at.map(Timestamp::seconds);
    fresh(
        &json!({"registry_token": token.secret, "expires_at": expires_at, "namespaces": namespaces, "notes": notes}),
    )
}
