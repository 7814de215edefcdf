//! The page of whoever has signed in: who the registry takes them for.

use askama::Template;
use mcpdex_model::grant::{Grant, LoginMethod, NamespaceProof};
use mcpdex_service::{Answer, SignedIn};

use crate::page::{Layout, html};

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage {
    layout: Layout,
    grant: Grant,
    method: &'static str,
    /// How a collection's `approvers` can name this person or token.
    approver_name: Option<String>,
    /// Why they may publish fewer names than they expect.
    notes: Vec<String>,
}

pub async fn show(layout: Layout, SignedIn(grant): SignedIn) -> Answer {
    let conflicts = grant.withheld.iter().map(NamespaceProof::conflict);
    html(&AccountPage {
        layout: layout.titled("Your account"),
        method: method_in_words(grant.method),
        approver_name: approver_name(&grant),
        notes: conflicts.chain(grant.note.clone()).collect(),
        grant,
    })
}

fn approver_name(grant: &Grant) -> Option<String> {
    match grant.method {
        LoginMethod::Token => grant.name.as_ref().map(|label| format!("token:{label}")),
        _ => grant.user_id().map(|id| format!("user:{id}")),
    }
}

fn method_in_words(method: LoginMethod) -> &'static str {
    match method {
        LoginMethod::Dns | LoginMethod::Http => "The key of your domain",
        LoginMethod::GithubToken => "GitHub",
        LoginMethod::GithubOidc => "A GitHub Actions job",
        LoginMethod::Oidc => "Your company account",
        LoginMethod::Anonymous => "An anonymous login",
        LoginMethod::Token => "A token from the operator",
    }
}
