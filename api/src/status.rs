//! What this process is, and whether it works.

use actix_web::HttpResponse;
use mcpdex_model::grant::LoginMethod;
use mcpdex_service::{Answer, Call};
use serde_json::json;

use crate::{
    fresh, ok,
    operation::{Operation, object, of_type},
};

pub fn official_operations() -> Vec<Operation> {
    let text = of_type("string");
    let health_schema = object(&[
        ("status", text.clone()),
        ("logins", of_type("array")),
        ("github_client_id?", text.clone()),
        ("github_url?", text.clone()),
        ("oidc_issuer?", text.clone()),
        ("oidc_client_id?", text.clone()),
    ]);
    vec![
        Operation::new(
            "health",
            "GET /health",
            health,
            "What a client needs for logging in; it checks nothing",
        )
        .gives_json(health_schema)
        .open(),
        Operation::new(
            "ping",
            "GET /ping",
            async |_| ok(&json!({"pong": true})),
            "Answer",
        )
        .gives_json(object(&[("pong", of_type("boolean"))])),
        Operation::new(
            "version",
            "GET /version",
            version,
            "The release that is running",
        )
        .gives_json(object(&[
            ("version", text.clone()),
            ("git_commit", text.clone()),
            ("build_time", text),
        ])),
    ]
}

pub fn operations() -> Vec<Operation> {
    let status = object(&[("status", of_type("string"))]);
    vec![
        Operation::new(
            "live",
            "GET /livez",
            async |_| fresh(&json!({"status": "ok"})),
            "The process answers",
        )
        .gives_json(status.clone())
        .open(),
        Operation::new("ready", "GET /readyz", ready, "The database answers too")
            .gives_json(status)
            .open(),
        Operation::new("metrics", "GET /metrics", metrics, "Prometheus metrics")
            .gives_as("application/openmetrics-text", of_type("string")),
    ]
}

async fn health(call: Call) -> Answer {
    let logins = &call.registry.verifier.logins;
    let offered: Vec<_> = LoginMethod::ALL
        .iter()
        .filter(|method| call.registry.offers(**method))
        .collect();
    let mut health = json!({"status": "ok", "logins": offered});
    if let Some(id) = &logins.github_client_id {
        (health["github_client_id"], health["github_url"]) = (json!(id), json!(logins.github_url));
    }
    if let Some(issuer) = &logins.oidc_issuer {
        (health["oidc_issuer"], health["oidc_client_id"]) =
            (json!(issuer), json!(logins.oidc_client_id));
    }
    ok(&health)
}

async fn version(_: Call) -> Answer {
    let (commit, time) = (
        option_env!("MCPDEX_GIT_COMMIT"),
        option_env!("MCPDEX_BUILD_TIME"),
    );
    ok(
        &json!({"version": env!("CARGO_PKG_VERSION"), "git_commit": commit.unwrap_or("unknown"), "build_time": time.unwrap_or("unknown")}),
    )
}

async fn ready(call: Call) -> Answer {
    call.registry.catalog.refresh_position().await?;
    fresh(&json!({"status": "ok"}))
}

async fn metrics(call: Call) -> Answer {
    let text = call.registry.metrics_text().await?;
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(HttpResponse::Ok()
        .insert_header(("cache-control", "no-store"))
        .content_type(media_type)
        .body(text))
}
