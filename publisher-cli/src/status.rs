//! `status`: deprecates, deletes or restores versions.

use anyhow::{bail, ensure};
use mcpdex_model::{json::Lenient, text::count};
use mcpdex_net::Method;
use serde_json::{Value, json};

use crate::{
    context::Context,
    registry::{Registry, deprecation_path, server_path, version_path},
    report::Report,
};

#[derive(clap::Args)]
pub struct Status {
    /// active, deprecated or deleted
    #[arg(long)]
    status: mcpdex_model::Status,

    /// Why, for those who use the server
    #[arg(long)]
    message: Option<String>,

    /// With deprecated: the listed server that replaces it
    #[arg(long, value_name = "NAME")]
    successor: Option<String>,

    /// Change every version
    #[arg(long, conflicts_with = "version")]
    all_versions: bool,

    /// Do not ask before changing every version
    #[arg(long, short)]
    yes: bool,

    // The name and the version go to the registry as typed. It answers 404 for any that it lacks.
    name: String,

    #[arg(required_unless_present = "all_versions")]
    version: Option<String>,
}

impl Status {
    pub async fn run(self, context: &Context) -> anyhow::Result<Report> {
        ensure!(
            self.successor.is_none() || self.status == mcpdex_model::Status::Deprecated,
            "--successor needs --status deprecated"
        );
        let registry = Registry::choose(context)?;

        match &self.version {
            Some(version) => self.change_one(&registry, version).await,
            None => self.change_all(&registry).await,
        }
    }

    async fn change_one(&self, registry: &Registry<'_>, version: &str) -> anyhow::Result<Report> {
        // In a URL, `..` would lead to the route that changes every version.
        let is_exact = !matches!(version, "" | "." | ".." | "latest");
        ensure!(is_exact, "name an exact version, or use --all-versions");

        let path = version_path(&self.name, version);
        let answer = self.send_change(registry, &path).await?;

        let text = format!("✓ {} version {version} is now {}", self.name, self.status);
        Ok(Report::success(text, answer))
    }

    async fn change_all(&self, registry: &Registry<'_>) -> anyhow::Result<Report> {
        if !self.yes {
            self.confirm(registry).await?;
        }

        let answer = self.send_change(registry, &server_path(&self.name)).await?;

        let versions = count_versions(&answer);
        let text = format!("✓ Made {versions} of {} {}", self.name, self.status);
        Ok(Report::success(text, answer))
    }

    /// Fails unless the user agrees to change every version.
    async fn confirm(&self, registry: &Registry<'_>) -> anyhow::Result<()> {
        let path = format!("{}/versions?include_deleted=true", server_path(&self.name));
        let answer = registry.send_logged_in(Method::GET, &path, None).await?;

        let versions = count_versions(&answer);
        eprint!("Make {versions} of {} {}? [y/N] ", self.name, self.status);
        let Some(reply) = std::io::stdin().lines().next() else {
            bail!("nobody answered; add --yes");
        };

        let agrees = matches!(reply?.trim().to_lowercase().as_str(), "y" | "yes");
        ensure!(agrees, "nothing was changed");
        Ok(())
    }

    /// `target_path` is the path of one version, or of the whole server.
    async fn send_change(
        &self,
        registry: &Registry<'_>,
        target_path: &str,
    ) -> anyhow::Result<Value> {
        let mut body = json!({});
        if let Some(message) = &self.message
            && !message.is_empty()
        {
            body["statusMessage"] = json!(message);
        }

        // The official routes take no successor.
        if let Some(successor) = &self.successor {
            body["successor"] = json!(successor);
            if let Some(version) = &self.version {
                body["version"] = json!(version);
            }
            let path = deprecation_path(&self.name);
            return registry
                .send_logged_in(Method::POST, &path, Some(&body))
                .await;
        }

        body["status"] = json!(self.status);
        let path = format!("{target_path}/status");
        registry
            .send_logged_in(Method::PATCH, &path, Some(&body))
            .await
    }
}

/// `2 versions`, for an answer that lists two.
fn count_versions(answer: &Value) -> String {
    count(answer.list("servers").len(), "version")
}
