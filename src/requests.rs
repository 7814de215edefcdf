//! `mcpdex request`.

use anyhow::{Result, anyhow};
use mcpdex_catalog::{
    Catalog, ExpectedDigest, OfferSummary, RequestReview, RequestedServer, ReviewRange, Ruling,
};
use mcpdex_install::shell;
use mcpdex_model::{
    audit::{AuditRecord, Reason},
    request::{Request, RequestState, Verdict, Wanted},
    text::count,
    trust::Trust,
};
use serde_json::json;

use crate::{
    Report,
    admin::{Author, reader},
    collections::{
        find_collection,
        text::{advisories, difference, finding, whole_line},
    },
    settings::Storage,
};

#[derive(clap::Subcommand)]
pub enum RequestCommand {
    /// Ask a collection for a server
    Add {
        slug: String,
        /// A name, a URL, or a package such as npm:@scope/server@1.2.3
        server: String,
        /// Why it is needed; only the collection's approvers see this
        #[arg(long)]
        reason: Reason,
        #[command(flatten)]
        author: Author,
        /// What a package is started with
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// List a collection's requests, the open ones first
    List {
        slug: String,
        /// open, approved or rejected
        #[arg(long)]
        state: Option<RequestState>,
    },
    /// Show who asked and why, and everything that approving would let in
    Review { slug: String, id: String },
    /// Let the server in, as its review showed it
    Approve {
        #[command(flatten)]
        decision: Decision,
        /// The digest of the review
        #[arg(long)]
        digest: String,
    },
    /// Refuse the request
    Reject {
        #[command(flatten)]
        decision: Decision,
        /// Refuse to, unless its facts are still those that had this digest
        #[arg(long)]
        digest: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Decision {
    slug: String,
    id: String,
    /// Why; it is shown to those who asked, and in the log
    #[arg(long)]
    reason: Reason,
    #[command(flatten)]
    author: Author,
}

impl RequestCommand {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        let catalog = storage.open_existing().await?;
        match self {
            Self::Add {
                slug,
                server,
                reason,
                author,
                args,
            } => {
                let wanted = Wanted::from_typed(&server, &args).map_err(|why| anyhow!(why))?;
                let slug = find_collection(&catalog, &slug).await?.spec.slug;
                let caller = author.caller();
                let request = catalog.ask(&slug, &wanted, &caller, &reason).await?;
                Ok(Report::new(summary(&request), request))
            }
            Self::List { slug, state } => list(&catalog, &slug, state).await,
            Self::Review { slug, id } => review(&catalog, &slug, &id).await,
            Self::Approve { decision, digest } => {
                decision
                    .make(&catalog, Verdict::Approve, Some(digest))
                    .await
            }
            Self::Reject { decision, digest } => {
                decision.make(&catalog, Verdict::Reject, digest).await
            }
        }
    }
}

impl Decision {
    async fn make(
        self,
        catalog: &Catalog,
        verdict: Verdict,
        digest: Option<String>,
    ) -> Result<Report> {
        let slug = find_collection(catalog, &self.slug).await?.spec.slug;
        let ruling = Ruling {
            verdict,
            digest: ExpectedDigest::from_typed(digest.as_deref()),
            caller: &self.author.caller(),
            reason: &self.reason,
        };
        let request = catalog.decide_request(&slug, &self.id, &ruling).await?;
        Ok(Report::new(summary(&request), request))
    }
}

async fn list(catalog: &Catalog, slug: &str, state: Option<RequestState>) -> Result<Report> {
    let collection = find_collection(catalog, slug).await?;
    let requests = catalog
        .requests(&collection, &reader(), state, 0, usize::MAX)
        .await?;

    let text: String = if requests.is_empty() {
        "There are no such requests".into()
    } else {
        requests.iter().map(summary).collect()
    };
    Ok(Report::new(text, json!({"requests": requests})))
}

async fn review(catalog: &Catalog, slug: &str, id: &str) -> Result<Report> {
    let collection = find_collection(catalog, slug).await?;
    let review = catalog
        .review_request(&collection, id, &reader(), &ReviewRange::ALL)
        .await?;

    let json = json!({
        "request": review.request,
        "server": review.server,
        "differences": review.differences,
        "total": review.total,
    });
    Ok(Report::new(review_text(&review), json))
}

fn summary(request: &Request) -> String {
    let mut lines = Vec::new();
    for ask in &request.asks {
        lines.push(format!("{} asks: {}", ask.by.label(), ask.reason));
    }
    let omitted = request.ask_count.saturating_sub(request.asks.len());
    if omitted > 0 {
        lines.push(format!("its review has {}", count(omitted, "more ask")));
    }
    if let Some(decision) = &request.decision {
        let by = decision.by.as_ref().map_or("the registry", |by| by.label());
        lines.push(format!("{} by {by}: {}", request.state, decision.reason));
    }

    let label = whole_line(request.label());
    let lines: Vec<String> = lines.iter().map(|line| whole_line(line)).collect();
    format!(
        "{:<8} {} {label}\n{}",
        request.state,
        request.id,
        indented(&lines)
    )
}

fn review_text(review: &RequestReview) -> String {
    let request = &review.request;
    let mut lines = Vec::new();
    if let Some(server) = &review.server {
        lines.extend(server_lines(server));
        lines.extend(review.differences.iter().map(difference));
        if server.obstacle.is_none() {
            lines.extend(approve_command(request));
        }
    } else if request.state == RequestState::Open {
        lines.push("the server has been deleted, so the request can only be rejected".into());
    }
    summary(request) + &indented(&lines)
}

fn server_lines(server: &RequestedServer) -> Vec<String> {
    let mut lines = vec![publisher(&server.trust)];
    lines.extend(server.last_decision.as_ref().map(earlier_decision));
    lines.extend(server.owners.iter().map(|owner| format!("owner: {owner}")));
    lines.extend(server.offers.iter().map(offer));
    lines.extend(server.advisories.iter().flat_map(advisories));
    lines.extend(server.findings.iter().map(finding));
    lines.extend(server.caveats.clone());
    for package in &server.mutable_packages {
        lines.push(format!("{package} is a mutable reference"));
    }
    if let Some(objection) = &server.objection {
        lines.push(format!("a rule would keep it out: {objection}"));
    }
    if let Some(obstacle) = &server.obstacle {
        lines.push(format!("it cannot be approved: {obstacle}"));
    }

    let mut lines: Vec<String> = lines.iter().map(|line| whole_line(line)).collect();
    // JSON has no line breaks, and shows every space.
    lines.insert(0, format!("entry: {}", server.document));
    lines
}

fn earlier_decision(decision: &AuditRecord) -> String {
    let who = decision.actor.label();
    let line = format!("earlier, it was {} by {who}", decision.action);
    match &decision.reason {
        Some(reason) => format!("{line}: {reason}"),
        None => line,
    }
}

fn publisher(trust: &Trust) -> String {
    let proof = match &trust.namespace {
        Some(namespace) => format!("the proof of {} is {}", namespace.name, namespace.status),
        None => "no namespace was proved".to_owned(),
    };
    match &trust.publisher {
        Some(login) => format!("published by {}:{}; {proof}", login.method, login.subject),
        None => format!("origin: {}; {proof}", trust.origin),
    }
}

fn offer(offer: &OfferSummary) -> String {
    let mut parts = vec![offer.outcome.to_string()];
    parts.extend(offer.tool_count.map(|tools| count(tools, "tool")));
    parts.extend(offer.auth.map(|kind| format!("sign-in: {kind}")));
    parts.extend(
        offer
            .issuer
            .as_ref()
            .map(|issuer| format!("issuer: {issuer}")),
    );
    if !offer.scopes.is_empty() {
        parts.push(format!("scopes: {}", offer.scopes.join(" ")));
    }
    format!("{} ({}): {}", offer.subject, offer.source, parts.join(", "))
}

/// It ends in `--reason`, so that it cannot be run until the approver has added theirs.
fn approve_command(request: &Request) -> Option<String> {
    let digest = request.digest.as_ref()?;
    Some(shell([
        "mcpdex",
        "request",
        "approve",
        &request.collection,
        &request.id,
        "--digest",
        digest,
        "--reason",
    ]))
}

fn indented(lines: &[String]) -> String {
    let lines = lines.iter().map(|line| format!("         {line}\n"));
    lines.collect()
}
