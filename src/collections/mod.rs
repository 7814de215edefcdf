//! `mcpdex collection`.

pub mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use mcpdex_catalog::{
    Act, ApplyMode, Catalog, CatalogError, ExpectedDigest, Member, MemberFilter, ReviewRange,
    Ruling,
};
use mcpdex_model::{
    Digest, ServerName, Slug, Version,
    audit::Reason,
    collection::{CollectionFile, CollectionSpec},
    diff::Difference,
    request::Verdict,
};
use serde::Serialize;
use serde_json::json;

use crate::{
    Report,
    admin::{Author, reader},
    settings::Storage,
};

#[derive(clap::Subcommand)]
pub enum Collection {
    /// Make a collection what its TOML file says
    Apply {
        file: PathBuf,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        why: Why,
    },
    /// Let a server that is held back in, as it now is
    Approve {
        slug: String,
        name: String,
        /// Refuse unless its facts are still those that had this digest
        #[arg(long)]
        digest: Option<String>,
        #[command(flatten)]
        why: Why,
    },
    /// Leave a server held, and out of the queue until it changes
    Reject {
        #[command(flatten)]
        decision: MemberDecision,
        /// Refuse unless its facts are still those that had this digest
        #[arg(long)]
        digest: Option<String>,
    },
    /// Take a server out of a collection, even if its file selects it
    RemoveServer(MemberDecision),
    /// Print a collection's file, with what approvers have added and removed
    Export { slug: String },
    /// List the requests and holds that wait for a decision, the gravest first
    Queue,
    /// List the collections, or the members of one
    List { slug: Option<String> },
    /// Remove a collection with its approvals
    Remove {
        slug: String,
        #[command(flatten)]
        why: Why,
    },
    /// Show everything that approving a server would accept, the gravest first
    Review { slug: String, name: String },
}

#[derive(clap::Args)]
pub struct Why {
    /// Why; it is shown in the log and in the audit records
    #[arg(long)]
    reason: Option<Reason>,
    #[command(flatten)]
    author: Author,
}

#[derive(clap::Args)]
pub struct MemberDecision {
    slug: String,
    name: String,
    /// Why; it is shown in the log and in the audit records
    #[arg(long)]
    reason: Reason,
    #[command(flatten)]
    author: Author,
}

#[derive(Serialize)]
struct ApprovalJson {
    name: ServerName,
    version: Version,
    digest: Digest,
}

#[derive(Serialize)]
struct CollectionSummary {
    slug: Slug,
    title: String,
    path: String,
    served: usize,
    /// Each as `name@version`.
    held: Vec<String>,
}

#[derive(Serialize)]
struct ReviewJson {
    member: Member,
    differences: Vec<Difference>,
    total: usize,
}

impl Collection {
    pub async fn run(self, storage: &Storage) -> anyhow::Result<Report> {
        match self {
            Self::Apply { file, dry_run, why } => {
                let mode = if dry_run {
                    ApplyMode::DryRun
                } else {
                    ApplyMode::Commit
                };
                let spec = read_file(&file)?;
                apply(&storage.open().await?, spec, mode, &why).await
            }
            Self::Approve {
                slug,
                name,
                digest,
                why,
            } => {
                approve(
                    &storage.open_existing().await?,
                    &slug,
                    &name,
                    digest.as_deref(),
                    &why,
                )
                .await
            }
            Self::List { slug: None } => list_collections(&storage.open_existing().await?).await,
            Self::List { slug: Some(slug) } => {
                list_members(&storage.open_existing().await?, &slug).await
            }
            Self::Reject { decision, digest } => {
                reject(
                    &storage.open_existing().await?,
                    &decision,
                    digest.as_deref(),
                )
                .await
            }
            Self::RemoveServer(decision) => {
                remove_server(&storage.open_existing().await?, &decision).await
            }
            Self::Export { slug } => export(&storage.open_existing().await?, &slug).await,
            Self::Queue => queue(&storage.open_existing().await?).await,
            Self::Remove { slug, why } => {
                remove(&storage.open_existing().await?, &slug, &why).await
            }
            Self::Review { slug, name } => {
                review(&storage.open_existing().await?, &slug, &name).await
            }
        }
    }
}

fn read_file(file: &Path) -> anyhow::Result<CollectionSpec> {
    let bytes =
        std::fs::read(file).with_context(|| format!("{} cannot be read", file.display()))?;
    CollectionFile::parse(&bytes)
        .and_then(CollectionFile::checked)
        .map_err(|why| anyhow!("{}: {why}", file.display()))
}

async fn apply(
    catalog: &Catalog,
    spec: CollectionSpec,
    mode: ApplyMode,
    why: &Why,
) -> anyhow::Result<Report> {
    let act = Act {
        caller: &why.author.caller(),
        reason: why.reason.as_ref(),
    };
    let applied = catalog.apply_collection(spec, act, mode).await?;
    Ok(Report::new(text::applied(&applied, mode), json!(applied)))
}

async fn approve(
    catalog: &Catalog,
    slug: &str,
    name: &str,
    digest: Option<&str>,
    why: &Why,
) -> anyhow::Result<Report> {
    let slug = parse_slug(slug)?;
    let name = parse_name(&slug, name)?;
    let expected = ExpectedDigest::from_typed(digest);
    let act = Act {
        caller: &why.author.caller(),
        reason: why.reason.as_ref(),
    };

    let approved = catalog.approve(&slug, &name, &expected, act).await?;
    let text = format!(
        "Approved {name}@{} in {slug} ({})",
        approved.version, approved.digest
    );
    let json = ApprovalJson {
        name,
        version: approved.version,
        digest: approved.digest,
    };
    Ok(Report::new(text, json!(json)))
}

async fn reject(
    catalog: &Catalog,
    decision: &MemberDecision,
    digest: Option<&str>,
) -> anyhow::Result<Report> {
    let slug = parse_slug(&decision.slug)?;
    let name = parse_name(&slug, &decision.name)?;
    let ruling = Ruling {
        verdict: Verdict::Reject,
        digest: ExpectedDigest::from_typed(digest),
        caller: &decision.author.caller(),
        reason: &decision.reason,
    };

    let rejected = catalog.decide_hold(&slug, &name, &ruling).await?;
    let text = format!(
        "Rejected {name}@{} in {slug}; it stays held",
        rejected.version
    );
    let json = ApprovalJson {
        name,
        version: rejected.version,
        digest: rejected.digest,
    };
    Ok(Report::new(text, json))
}

async fn remove_server(catalog: &Catalog, decision: &MemberDecision) -> anyhow::Result<Report> {
    let slug = parse_slug(&decision.slug)?;
    let name = parse_name(&slug, &decision.name)?;
    let caller = decision.author.caller();

    catalog
        .remove_member(&slug, &name, &caller, &decision.reason)
        .await?;
    let text = format!("Removed {name} from {slug}");
    Ok(Report::new(text, json!({"removed": name})))
}

async fn export(catalog: &Catalog, slug: &str) -> anyhow::Result<Report> {
    let spec = find_collection(catalog, slug).await?.spec;
    let file = spec.to_toml().map_err(|why| anyhow!(why))?;
    Ok(Report::of_file(file, spec))
}

async fn queue(catalog: &Catalog) -> anyhow::Result<Report> {
    let items = catalog
        .approval_queue(&reader(), 0, usize::MAX)
        .await?
        .items;
    Ok(Report::new(text::queue(&items), json!({"items": items})))
}

async fn remove(catalog: &Catalog, slug: &str, why: &Why) -> anyhow::Result<Report> {
    let act = Act {
        caller: &why.author.caller(),
        reason: why.reason.as_ref(),
    };
    catalog.remove_collection(&parse_slug(slug)?, act).await?;
    Ok(Report::new(
        format!("Removed {slug}"),
        json!({"removed": slug}),
    ))
}

async fn warn_of_unfinished(catalog: &Catalog) -> anyhow::Result<()> {
    for slug in catalog.unfinished_collections().await? {
        eprintln!(
            "The file of {slug} is only partly applied. Unless that is still running, apply it again."
        );
    }
    Ok(())
}

async fn list_collections(catalog: &Catalog) -> anyhow::Result<Report> {
    warn_of_unfinished(catalog).await?;
    let mut summaries = Vec::new();
    for collection in catalog.collections().await? {
        summaries.push(CollectionSummary {
            path: format!("/c/{}", collection.key()),
            served: catalog.served_names(&collection.spec.slug).await?.len(),
            held: catalog.held(&collection.spec).await?,
            slug: collection.spec.slug,
            title: collection.spec.title,
        });
    }
    Ok(Report::new(
        text::collections(&summaries),
        json!({"collections": summaries}),
    ))
}

async fn list_members(catalog: &Catalog, slug: &str) -> anyhow::Result<Report> {
    warn_of_unfinished(catalog).await?;
    let spec = find_collection(catalog, slug).await?.spec;
    let members = catalog
        .members(&spec, MemberFilter::All, 0, usize::MAX)
        .await?;

    let text: String = members
        .iter()
        .map(|member| text::member(&spec, member))
        .collect();
    Ok(Report::new(text, json!({"members": members})))
}

async fn review(catalog: &Catalog, slug: &str, name: &str) -> anyhow::Result<Report> {
    let spec = find_collection(catalog, slug).await?.spec;
    let name = parse_name(&spec.slug, name)?;
    let review = catalog.review(&spec, &name, &ReviewRange::ALL).await?;
    let review = review.ok_or_else(|| CatalogError::no_such_member(slug, &name))?;

    let text = text::review(&spec, &review);
    let json = ReviewJson {
        member: review.member,
        differences: review.differences,
        total: review.total,
    };
    Ok(Report::new(text, json!(json)))
}

pub async fn find_collection(
    catalog: &Catalog,
    slug: &str,
) -> anyhow::Result<mcpdex_catalog::Collection> {
    let found = match slug.parse() {
        Ok(slug) => catalog.collection(&slug).await?,
        Err(_) => None,
    };
    found.with_context(|| {
        format!("there is no collection {slug:?}; `mcpdex collection list` shows them")
    })
}

fn parse_slug(typed: &str) -> Result<Slug, CatalogError> {
    typed
        .parse()
        .map_err(|_| CatalogError::no_such_collection(typed))
}

fn parse_name(slug: &Slug, typed: &str) -> Result<ServerName, CatalogError> {
    typed
        .parse()
        .map_err(|_| CatalogError::no_such_member(slug, typed))
}
