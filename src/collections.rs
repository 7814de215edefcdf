//! `mcpdex collection`.

use std::{fmt::Write, path::PathBuf};

use anyhow::{Context, anyhow};
use mcpdex_catalog::{
    Applied, ApplyMode, Approved, Catalog, CatalogError, ExpectedDigest, Member, MemberFilter,
    MemberState,
};
use mcpdex_model::{
    ServerName, Slug,
    collection::{CollectionFile, CollectionSpec},
    text::{count, one_line},
};
use serde_json::{Value, json};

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
}

impl Collection {
    pub async fn run(self, storage: &Storage) -> anyhow::Result<Report> {
        match self {
            Self::Apply { file, dry_run } => {
                let bytes = std::fs::read(&file)
                    .with_context(|| format!("{} cannot be read", file.display()))?;
                let spec = CollectionFile::parse(&bytes)
                    .and_then(CollectionFile::checked)
                    .map_err(|why| anyhow!("{}: {why}", file.display()))?;
                let mode = if dry_run {
                    ApplyMode::DryRun
                } else {
                    ApplyMode::Commit
                };
                let applied = storage
                    .open()
                    .await?
                    .apply_collection(spec, &actor(), mode)
                    .await?;
                Ok(Report::new(describe(&applied, dry_run), json!(applied)))
            }
            Self::Approve { slug, name, digest } => {
                let catalog = storage.open_existing().await?;
                let slug = parse_slug(&slug)?;
                let name: ServerName = name
                    .parse()
                    .map_err(|_| CatalogError::no_such_member(&slug, &name))?;
                let expected = ExpectedDigest::from_typed(digest.as_deref());
                let Approved { version, digest } =
                    catalog.approve(&slug, &name, &expected, &actor()).await?;
                Ok(Report::new(
                    format!("Approved {name}@{version} in {slug} ({digest})"),
                    json!({"name": name, "version": version, "digest": digest}),
                ))
            }
            Self::List { slug: None } => list(&storage.open_existing().await?).await,
            Self::List { slug: Some(slug) } => {
                let catalog = storage.open_existing().await?;
                let found = match slug.parse() {
                    Ok(slug) => catalog.collection(&slug).await?,
                    Err(_) => None,
                };
                let collection = found.with_context(|| {
                    format!("there is no collection {slug:?}; `mcpdex collection list` shows them")
                })?;
                let members = catalog
                    .members(&collection.spec, MemberFilter::All, 0, usize::MAX)
                    .await?;
                Ok(Report::new(
                    members
                        .iter()
                        .map(|member| member_lines(&collection.spec, member))
                        .collect::<String>(),
                    json!({"members": members}),
                ))
            }
            Self::Remove { slug } => {
                let catalog = storage.open_existing().await?;
                catalog
                    .remove_collection(&parse_slug(&slug)?, &actor())
                    .await?;
                Ok(Report::new(
                    format!("Removed {slug}"),
                    json!({"removed": slug}),
                ))
            }
        }
    }
}

fn parse_slug(typed: &str) -> Result<Slug, CatalogError> {
    typed
        .parse()
        .map_err(|_| CatalogError::no_such_collection(typed))
}

fn describe(applied: &Applied, dry_run: bool) -> String {
    let mut text = String::new();
    for (mark, items) in [
        ("+", &applied.added),
        ("-", &applied.removed),
        ("held:", &applied.held),
        ("warning:", &applied.warnings),
    ] {
        text.extend(
            items
                .iter()
                .map(|item| format!("{mark} {}\n", one_line(item, 600))),
        );
    }
    let is_same = !applied.changed && applied.added.is_empty() && applied.removed.is_empty();
    text + &match (dry_run, applied.created) {
        _ if is_same => format!("Nothing to change in {}", applied.path),
        (true, _) => "This was a dry run; nothing was changed".to_owned(),
        (_, true) => format!("Created {}", applied.path),
        (_, false) => format!("Updated {}", applied.path),
    }
}

async fn list(catalog: &Catalog) -> anyhow::Result<Report> {
    let (mut text, mut all) = (String::new(), Vec::<Value>::new());
    for collection in catalog.collections().await? {
        let (spec, path) = (&collection.spec, format!("/c/{}", collection.key()));
        let (served, held) = (
            catalog.served_names(&spec.slug).await?.len(),
            catalog.held(spec).await?,
        );
        writeln!(
            text,
            "{:<20} {} served, {} held  {path}",
            spec.slug,
            count(served, "server"),
            held.len()
        )?;
        all.push(json!({"slug": spec.slug, "title": spec.title, "path": path, "served": served, "held": held}));
    }
    Ok(Report::new(
        if all.is_empty() {
            "There are no collections; `mcpdex collection apply FILE` makes one".into()
        } else {
            text
        },
        json!({"collections": all}),
    ))
}

fn member_lines(spec: &CollectionSpec, member: &Member) -> String {
    let mut notes: Vec<String> = member
        .hold
        .iter()
        .flat_map(|hold| hold.causes.clone())
        .chain(member.objection.clone())
        .collect();
    for difference in member
        .pending
        .iter()
        .flat_map(|pending| &pending.differences)
    {
        let place = [&difference.item, &difference.member]
            .map(|part| part.as_deref().unwrap_or_default())
            .join(" ");
        notes.push(format!(
            "{} {}: {} -> {}",
            difference.kind,
            place.trim(),
            difference.before,
            difference.after
        ));
    }
    notes.extend(
        member
            .served_version
            .iter()
            .filter(|served| **served != member.version)
            .map(|served| format!("version {served} is still served")),
    );
    notes.extend(
        (spec.hold_on_change && !member.watched)
            .then(|| "not watched: its tools are not known".to_owned()),
    );
    notes.extend(
        member
            .mutable_packages
            .iter()
            .map(|package| format!("{package} is a mutable reference")),
    );
    if member.state == MemberState::Held {
        notes.push(mcpdex_install::shell([
            "mcpdex",
            "collection",
            "approve",
            &spec.slug,
            &member.name,
            "--digest",
            &member.digest,
        ]));
    }
    let notes: String = notes
        .iter()
        .map(|note| format!("         {}\n", one_line(note, 4000)))
        .collect();
    format!(
        "{:<8} {}@{}\n{notes}",
        member.state,
        member.name,
        one_line(&member.version, 255)
    )
}
