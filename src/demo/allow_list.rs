//! The demo's collection, with requests that wait and the accounts that ask and decide.

use anyhow::{Context, Error, Result};
use mcpdex_catalog::{Act, ApplyMode, Catalog};
use mcpdex_model::{
    audit::{Actor, Caller},
    collection::CollectionFile,
    grant::{Grant, LoginMethod},
    request::Wanted,
};
use mcpdex_service::DemoAccount;

const REQUESTER: &str = "Sample requester";
const APPROVER: &str = "Sample approver";

const FILE: &str = r#"
slug = "sample"
title = "Sample allow-list"
description = "What a company lets its people use. A server that changes leaves the list until it is approved again."
hold_on_change = true
approvers = ["token:Sample approver"]
servers = [
    { name = "example.sample/weather" },
    { name = "example.sample/notes" },
    { name = "example.sample/pdf" },
]
"#;

/// Each with its reason.
const REQUESTS: [(&str, &str); 3] = [
    ("example.sample/calendar", "To find times for interviews."),
    (
        "example.sample/issues",
        "To sort the support team's backlog.",
    ),
    (
        "example.sample/calculator",
        "To check the sums in expense reports.",
    ),
];

pub async fn open(catalog: &Catalog) -> Result<Vec<DemoAccount>> {
    let file = CollectionFile::parse(FILE.as_bytes()).and_then(CollectionFile::checked);
    let spec = file.map_err(Error::msg)?;
    let slug = spec.slug.clone();
    let operator = Caller::operator(Actor {
        id: "cli:demo".into(),
        name: Some("Sample operator".into()),
    });
    let act = Act {
        caller: &operator,
        reason: None,
    };
    catalog
        .apply_collection(spec, act, ApplyMode::Commit)
        .await?;

    let requester = account(catalog, REQUESTER).await?;
    let grant = catalog.authenticate(&requester.token).await?;
    let caller = Caller::of(&grant.context("the demo's new token does not work")?);
    for (name, reason) in REQUESTS {
        let wanted = Wanted::Name(name.parse().map_err(Error::msg)?);
        let reason = reason.parse().map_err(Error::msg)?;
        catalog.ask(&slug, &wanted, &caller, &reason).await?;
    }

    Ok(vec![requester, account(catalog, APPROVER).await?])
}

/// Its token may publish nothing.
async fn account(catalog: &Catalog, label: &'static str) -> Result<DemoAccount> {
    let grant = Grant::new(LoginMethod::Token, "");
    let issued = catalog.issue_token(grant, label, None).await?;
    Ok(DemoAccount {
        label,
        token: issued.secret,
    })
}
