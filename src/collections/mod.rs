//! `mcpdex collection`.

mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use mcpdex_catalog::{
    ApplyMode, Catalog, CatalogError, ExpectedDigest, Member, MemberFilter, ReviewRange,
};
use mcpdex_model::{
    Digest, ServerName, Slug, Version,
    collection::{CollectionFile, CollectionSpec},
    diff::Difference,
};
use serde::Serialize;
use serde_json::json;

use crate::{Report, admin::actor, settings::Storage};

#[derive(clap::Subcommand)]
pub enum Collection {
    /// Make a collection what its TOML file says
    Apply {
        file: PathBuf,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Let a server that is held back in, as it now is
    Approve {
        slug: String,
        name: String,
        /// Refuse unless its facts are still those that had this digest
        #[arg(long)]
        digest: Option<String>,
    },
    /// List the collections, or the members of one
    List { slug: Option<String> },
    /// Remove a collection with its approvals
    Remove { slug: String },
    /// Show everything that approving a server would accept, the gravest first
    Review { slug: String, name: String },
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
            Self::Apply { file, dry_run } => {
                let mode = if dry_run {
                    ApplyMode::DryRun
                } else {
                    ApplyMode::Commit
                };
                let spec = read_file(&file)?;
                apply(&storage.open().await?, spec, mode).await
            }
            Self::Approve { slug, name, digest } => {
                approve(
                    &storage.open_existing().await?,
                    &slug,
                    &name,
                    digest.as_deref(),
                )
                .await
            }
            Self::List { slug: None } => list_collections(&storage.open_existing().await?).await,
            Self::List { slug: Some(slug) } => {
                list_members(&storage.open_existing().await?, &slug).await
            }
            Self::Remove { slug } => remove(&storage.open_existing().await?, &slug).await,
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

async fn apply(catalog: &Catalog, spec: CollectionSpec, mode: ApplyMode) -> anyhow::Result<Report> {
    let applied = catalog.apply_collection(spec, &actor(), mode).await?;
    Ok(Report::new(text::applied(&applied, mode), json!(applied)))
}

async fn approve(
    catalog: &Catalog,
    slug: &str,
    name: &str,
    digest: Option<&str>,
) -> anyhow::Result<Report> {
    let slug = parse_slug(slug)?;
    let name = parse_name(&slug, name)?;
    let expected = ExpectedDigest::from_typed(digest);

    let approved = catalog.approve(&slug, &name, &expected, &actor()).await?;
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

async fn remove(catalog: &Catalog, slug: &str) -> anyhow::Result<Report> {
    catalog
        .remove_collection(&parse_slug(slug)?, &actor())
        .await?;
    Ok(Report::new(
        format!("Removed {slug}"),
        json!({"removed": slug}),
    ))
}

async fn list_collections(catalog: &Catalog) -> anyhow::Result<Report> {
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
    let spec = find(catalog, slug).await?;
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
    let spec = find(catalog, slug).await?;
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

async fn find(catalog: &Catalog, slug: &str) -> anyhow::Result<CollectionSpec> {
    let found = match slug.parse() {
        Ok(slug) => catalog.collection(&slug).await?,
        Err(_) => None,
    };
    let collection = found.with_context(|| {
        format!("there is no collection {slug:?}; `mcpdex collection list` shows them")
    })?;
    Ok(collection.spec)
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
