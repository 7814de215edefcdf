//! `mcpdex namespace`.

use anyhow::Result;
use mcpdex_catalog::CatalogError;
use mcpdex_model::Namespace;
use serde::Serialize;

use super::actor;
use crate::{report::Report, settings::Storage};

#[derive(clap::Subcommand)]
pub enum NamespaceCommand {
    /// Let another GitHub account, which now has the name, publish in a namespace
    Transfer {
        namespace: String,

        /// The account's number, as the refused login shows it
        #[arg(long, value_name = "ID")]
        to_github_id: u64,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TransferOutput {
    namespace: Namespace,
    github_id: u64,
}

impl NamespaceCommand {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        match self {
            Self::Transfer {
                namespace,
                to_github_id,
            } => transfer(storage, &namespace, to_github_id).await,
        }
    }
}

async fn transfer(storage: &Storage, typed_namespace: &str, github_id: u64) -> Result<Report> {
    let catalog = storage.open_existing().await?;
    let namespace: Namespace = typed_namespace
        .parse()
        .map_err(|_| CatalogError::nothing_to_transfer(typed_namespace))?;

    catalog
        .transfer_namespace(&namespace, &github_id.to_string(), actor())
        .await?;

    let text = format!("{namespace} now belongs to GitHub id {github_id}");
    let output = TransferOutput {
        namespace,
        github_id,
    };
    Ok(Report::new(text, output))
}
