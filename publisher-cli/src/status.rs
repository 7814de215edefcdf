use anyhow::{bail, ensure};
use mcpdex_model::{json::Lenient, text::count};
use mcpdex_net::Method;
use serde_json::json;

use crate::{
    Context, Report,
    registry::{server_path, version_path},
};

#[derive(clap::Args)]
pub struct Status {
    /// active, deprecated or deleted
    #[arg(long)]
    status: mcpdex_model::Status,
    /// Why, for those who use the server
    #[arg(long)]
    message: Option<String>,
    /// Change every version
    #[arg(long, conflicts_with = "version")]
    all_versions: bool,
    /// Do not ask before changing every version
    #[arg(long, short)]
    yes: bool,
    name: String,
    #[arg(required_unless_present = "all_versions")]
    version: Option<String>,
}

impl Status {
    pub async fn run(self, context: &Context) -> anyhow::Result<Report> {
        let (registry, status, name) = (context.registry()?, self.status, &self.name);
        let mut body = json!({"status": status});
        if let Some(message) = self.message.filter(|message| !message.is_empty()) {
            body["statusMessage"] = message.into();
        }
        if let Some(version) = &self.version {
            // Dots would be resolved within the URL, into the route that changes every version.
            ensure!(
                !matches!(version.as_str(), "" | "." | ".." | "latest"),
                "name an exact version, or use --all-versions"
            );
            let answer = registry
                .send_logged_in(
                    Method::PATCH,
                    &format!("{}/status", version_path(name, version)),
                    Some(&body),
                )
                .await?;
            return Ok(Report::new(
                format!("✓ {name} version {version} is now {status}"),
                answer,
            ));
        }
        let server = format!("/v0{}", server_path(name));
        if !self.yes {
            let versions = registry
                .send_logged_in(
                    Method::GET,
                    &format!("{server}/versions?include_deleted=true"),
                    None,
                )
                .await?;
            eprint!(
                "Make {} of {name} {status}? [y/N] ",
                count(versions.list("servers").len(), "version")
            );
            let Some(reply) = std::io::stdin().lines().next().transpose()? else {
                bail!("nobody answered; add --yes")
            };
            ensure!(
                matches!(reply.trim().to_lowercase().as_str(), "y" | "yes"),
                "nothing was changed"
            );
        }
        let answer = registry
            .send_logged_in(Method::PATCH, &format!("{server}/status"), Some(&body))
            .await?;
        Ok(Report::new(
            format!(
                "✓ Made {} of {name} {status}",
                count(answer.list("servers").len(), "version")
            ),
            answer,
        ))
    }
}
