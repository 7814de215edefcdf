//! Gathers what others say about a server. What cannot be read just now stays as it was.

mod packages;
mod repository;

use base64::{Engine, prelude::BASE64_STANDARD};
use imagesize::ImageType;
use mcpdex_catalog::{Job, Result, Timer};
use mcpdex_model::{ServerName, facts::Icon, time::DAY, trust::Origin};
pub use repository::Pause;

use crate::{Worker, jitter, worker::Next};

const MAX_README_CHARS: usize = 100_000;
const MAX_ICON_BYTES: usize = 200 << 10;
const MAX_ICON_PIXELS: usize = 1024;

fn readme(text: &str) -> Option<String> {
    Some(mcpdex_model::text::clip(text, MAX_README_CHARS).replace('\0', ""))
        .filter(|text| !text.trim().is_empty())
}

impl Worker {
    pub(crate) async fn gather_facts(&self, job: &Job) -> Result<Next> {
        let name: ServerName = job.parse_target()?;
        let Some(version) = self
            .catalog
            .latest(&name)
            .await?
            .filter(|version| !version.is_deleted())
        else {
            return Ok(Next::Finish(Some(Timer::after(DAY))));
        };
        let (server, trust) = (version.server(), version.trust()?);
        let mut facts = self
            .catalog
            .facts(&name)
            .await?
            .map(|stored| stored.facts)
            .unwrap_or_default();
        facts.packages = self.package_facts(&server, &facts.packages).await;
        let known = facts
            .repository
            .take()
            .filter(|known| Some(&known.url) == server.repository_url.as_ref());
        facts.repository = self
            .repository_facts(&server, known.as_ref())
            .await
            .unwrap_or(known);
        if let Some(repository) = &mut facts.repository {
            repository.is_publishers = repository.belongs_to(&server, &trust);
        }
        facts.icon = self
            .icon(&server.icons, trust.origin)
            .await
            .or(facts.icon.filter(|_| !server.icons.is_empty()));
        let wait = self
            .github_pause
            .remaining()
            .filter(|_| server.repository_url.is_some())
            .map_or(DAY, |pause| pause + DAY.mul_f64(fastrand::f64()));
        self.catalog
            .finish_facts(job, &facts, Timer::after(jitter(wait)))
            .await
            .map(|()| Next::Done)
    }

    /// The first that is a small raster image, by its bytes. SVG can hold script.
    async fn icon(&self, urls: &[String], origin: Origin) -> Option<Icon> {
        for url in urls.iter().filter_map(|url| url.parse().ok()).take(4) {
            let Ok(response) = self
                .net
                .get(url, &self.reach_for([origin]))
                .header("accept", "image/*")
                .send()
                .await
            else {
                continue;
            };
            let is_found = response.status() == 200;
            let Some(bytes) = response
                .bytes(MAX_ICON_BYTES)
                .await
                .ok()
                .filter(|_| is_found)
            else {
                continue;
            };
            let media_type = match imagesize::image_type(&bytes) {
                Ok(ImageType::Png) => "image/png",
                Ok(ImageType::Jpeg) => "image/jpeg",
                Ok(ImageType::Webp) => "image/webp",
                _ => continue,
            };
            if imagesize::blob_size(&bytes)
                .is_ok_and(|size| size.width.max(size.height) <= MAX_ICON_PIXELS)
            {
                return Some(Icon {
                    media_type: media_type.into(),
                    base64: BASE64_STANDARD.encode(bytes),
                });
            }
        }
        None
    }
}
