//! Gathers what others say about a server: its packages, its repository and its icon.
//!
//! If something cannot be read just now, what is stored about it stays.

mod icon;
mod packages;
mod rate_limit;
mod repository;

use std::time::Duration;

use mcpdex_catalog::{Job, Result, Timer};
use mcpdex_model::{Server, ServerName, facts::Facts, text::clip, time::DAY, trust::Trust};
pub use rate_limit::GitHubRateLimit;

use crate::{
    Worker,
    job::{JobEnd, jitter},
};

const REFRESH_INTERVAL: Duration = DAY;
const MAX_README_CHARS: usize = 100_000;

impl Worker {
    pub(crate) async fn gather_facts(&self, job: &Job) -> Result<JobEnd> {
        let name: ServerName = job.parse_target()?;
        let latest = match self.catalog.unlisted(&name).await? {
            Some(unlisted) => Some(unlisted),
            None => self.catalog.latest(&name).await?,
        };
        let version = match latest {
            Some(version) if !version.is_deleted() => version,
            _ => return Ok(JobEnd::repeat_after(REFRESH_INTERVAL)),
        };
        let server = version.server();
        let trust = version.trust()?;

        let stored = self.catalog.facts(&name).await?;
        let known = stored.map(|stored| stored.facts).unwrap_or_default();
        let facts = self.refresh_facts(&server, &trust, known).await;

        let timer = Timer::after(jitter(self.next_refresh(&server)));
        self.catalog.finish_facts(job, &facts, timer).await?;
        Ok(JobEnd::Stored)
    }

    async fn refresh_facts(&self, server: &Server, trust: &Trust, known: Facts) -> Facts {
        let packages = self.refresh_packages(server, &known.packages).await;

        let mut repository = self.refresh_repository(server, known.repository).await;
        if let Some(repository) = &mut repository {
            repository.is_publishers = repository.belongs_to(server, trust);
        }

        let icon = if server.icons.is_empty() {
            None
        } else {
            let fetched = self.fetch_icon(&server.icons, trust.origin).await;
            fetched.or(known.icon)
        };

        Facts {
            repository,
            packages,
            icon,
        }
    }

    fn next_refresh(&self, server: &Server) -> Duration {
        match self.github_rate_limit.remaining_pause() {
            // Spread over a day, so that the servers that were skipped do not all come due at once.
            Some(pause) if server.repository_url.is_some() => {
                pause + REFRESH_INTERVAL.mul_f64(fastrand::f64())
            }
            _ => REFRESH_INTERVAL,
        }
    }
}

/// A README as it is stored: cut to length, and without NUL, which PostgreSQL cannot hold.
fn clean_readme(text: &str) -> Option<String> {
    let readme = clip(text, MAX_README_CHARS).replace('\0', "");

    if readme.trim().is_empty() {
        None
    } else {
        Some(readme)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_readme_is_cleaned_and_cut() {
        assert_eq!(clean_readme("# Hi\0\n").as_deref(), Some("# Hi\n"));
        assert_eq!(clean_readme(" \0\n"), None);

        let long = clean_readme(&"é".repeat(MAX_README_CHARS + 1)).unwrap();
        assert_eq!(long.chars().count(), MAX_README_CHARS);
    }
}
