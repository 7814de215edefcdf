//! Downloads a model from the Hugging Face hub into the user's cache.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use mcpdex_embed::{Embedder, TOKENIZER_FILE, WEIGHTS_FILE};
use mcpdex_net::{Net, Reach};
use tempfile::TempDir;
use url::Url;

use super::load_folder;

const DEFAULT_HUB: &str = "https://huggingface.co";
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(900);
const MAX_FILE_BYTES: usize = 500_000_000;
const STAGING_PREFIX: &str = ".download-";
/// No download takes this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// It holds the digest of the files as they were downloaded. Damaged weights often still load.
const DIGEST_FILE: &str = "digest";

/// Such as `Xenova/all-MiniLM-L6-v2`. It is safe in a path and in a URL.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelName(String);

impl ModelName {
    pub fn parse(text: &str) -> Option<Self> {
        let is_part = |part: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            part.starts_with(|c: char| c.is_ascii_alphanumeric()) && part.chars().all(is_allowed)
        };
        let (owner, model) = text.split_once('/')?;
        (is_part(owner) && is_part(model)).then(|| Self(text.to_owned()))
    }
}

/// A model's place in the cache. Its folder is either whole or absent.
pub struct CachedModel {
    name: String,
    hub: Url,
    /// The folder of all models.
    cache: PathBuf,
    pub folder: PathBuf,
}

impl CachedModel {
    pub fn new(name: &ModelName, hub: Option<Url>) -> Result<Self> {
        let cache = cache_folder()?.join("mcpdex").join("models");
        Ok(Self {
            name: name.0.clone(),
            hub: hub.map_or_else(default_hub, Ok)?,
            folder: cache.join(name.0.replace('/', "--")),
            cache,
        })
    }

    pub async fn load(&self) -> Result<Embedder> {
        let advice = "the cached model is damaged, and `mcpdex model fetch` would replace it";
        let embedder = load_folder(self.folder.clone()).await.context(advice)?;

        let digest = fs::read(self.folder.join(DIGEST_FILE)).context(advice)?;
        ensure!(digest == embedder.digest().as_bytes(), advice);
        Ok(embedder)
    }

    pub async fn load_or_download(&self, net: &Net) -> Result<Embedder> {
        // What cannot be removed only takes up room.
        let _ = self.remove_abandoned_downloads();

        if let Ok(embedder) = self.load().await {
            return Ok(embedder);
        }

        tracing::info!("Downloading the model {}.", self.name);
        let downloaded = self.download(net).await;
        downloaded.with_context(|| format!("the model {} could not be downloaded", self.name))
    }

    /// The files get their place only once they have been loaded.
    async fn download(&self, net: &Net) -> Result<Embedder> {
        let staging = fs::create_dir_all(&self.cache)
            .and_then(|()| TempDir::with_prefix_in(STAGING_PREFIX, &self.cache))
            .with_context(|| format!("cannot write to {}", self.cache.display()))?;
        let new_folder = staging.path().join("new");

        for file in [TOKENIZER_FILE, WEIGHTS_FILE] {
            let saved = self.save(net, file, &new_folder.join(file)).await;
            saved.context(file)?;
        }
        let embedder = load_folder(new_folder.clone()).await?;
        fs::write(new_folder.join(DIGEST_FILE), embedder.digest())?;

        // This fails if there is no old one. If there is, it is removed along with `staging`.
        let _ = fs::rename(&self.folder, staging.path().join("old"));
        match fs::rename(new_folder, &self.folder) {
            Err(error) if !self.folder.exists() => Err(error.into()),
            // Another process may have been quicker.
            _ => Ok(embedder),
        }
    }

    /// A process that is killed leaves its staging folder behind.
    fn remove_abandoned_downloads(&self) -> Result<()> {
        for entry in fs::read_dir(&self.cache)? {
            let entry = entry?;
            let is_staging = entry
                .file_name()
                .to_string_lossy()
                .starts_with(STAGING_PREFIX);
            if is_staging && entry.metadata()?.modified()?.elapsed()? > ABANDONED_AFTER {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }

    async fn save(&self, net: &Net, file: &str, path: &Path) -> Result<()> {
        let hub = self.hub.as_str().trim_end_matches('/');
        let url = Url::parse(&format!("{hub}/{}/resolve/main/{file}", self.name))?;

        let request = net.get(url, &Reach::operator(&self.hub));
        let response = request.timeout(DOWNLOAD_TIMEOUT).send().await?;
        let status = response.status();
        ensure!(status.is_success(), "the hub answered {status}");

        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut output = fs::File::create(path)?;
        let mut body = Box::pin(response.stream());
        let mut length = 0;
        while let Some(chunk) = body.try_next().await? {
            length += chunk.len();
            ensure!(
                length <= MAX_FILE_BYTES,
                "it has over {MAX_FILE_BYTES} bytes"
            );
            output.write_all(&chunk)?;
        }
        Ok(output.sync_all()?)
    }
}

fn default_hub() -> Result<Url> {
    let endpoint = env::var("HF_ENDPOINT").ok().filter(|url| !url.is_empty());
    let hub = Url::parse(endpoint.as_deref().unwrap_or(DEFAULT_HUB));
    hub.context("HF_ENDPOINT is not a URL such as https://hub.example")
}

fn cache_folder() -> Result<PathBuf> {
    let folder_in = |variable: &str| {
        let folder = env::var_os(variable).map(PathBuf::from);
        folder.filter(|folder| folder.is_absolute())
    };
    folder_in("XDG_CACHE_HOME")
        .or_else(|| Some(folder_in("HOME")?.join(".cache")))
        .context("there is no folder to keep the model in; set HOME or XDG_CACHE_HOME")
}
