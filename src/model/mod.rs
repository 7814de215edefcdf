//! The sentence model that search uses: which one, where it is kept, and `mcpdex model`.

mod hub;

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use mcpdex_embed::Embedder;
use mcpdex_net::{Net, NetSettings};
use serde::Serialize;
use tokio::{runtime::Handle, sync::oneshot, task::spawn_blocking, time::sleep};
use url::Url;

use self::hub::{CachedModel, ModelName};
use crate::{report::Report, settings};

const FIRST_RETRY_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Search")]
pub struct ModelSettings {
    /// For search by meaning: a model of the Hugging Face hub, a folder, or none
    #[arg(
        long,
        env = "MCPDEX_MODEL",
        value_name = "NAME|DIR|none",
        default_value = "Xenova/all-MiniLM-L6-v2",
        value_parser = parse_choice
    )]
    model: Choice,

    /// Where models are downloaded from [default: HF_ENDPOINT, or else https://huggingface.co]
    #[arg(long, env = "MCPDEX_MODEL_HUB", value_name = "URL")]
    model_hub: Option<Url>,
}

#[derive(Debug, Clone, PartialEq)]
enum Choice {
    None,
    Folder(PathBuf),
    Hub(ModelName),
}

fn parse_choice(text: &str) -> Result<Choice, String> {
    let path = PathBuf::from(text);
    if text == "none" {
        Ok(Choice::None)
    } else if let Some(name) = ModelName::parse(text)
        && !path.is_dir()
    {
        Ok(Choice::Hub(name))
    } else if text.is_empty() {
        Err("expected a name such as Xenova/all-MiniLM-L6-v2, a folder, or none".into())
    } else {
        // If it is missing, `serve` says so and goes on without it.
        Ok(Choice::Folder(path))
    }
}

impl ModelSettings {
    /// Gets the model in the background. `None` if it is clear already that there will be none.
    pub fn start_loading(
        &self,
        net: &Net,
        background: &Handle,
    ) -> Option<oneshot::Receiver<Embedder>> {
        let source = self.source(net).unwrap_or_else(|reason| {
            tracing::info!("Search goes by words only: {reason:#}.");
            None
        })?;

        let (sender, receiver) = oneshot::channel();
        background.spawn(async move {
            match source.load().await {
                // The receiver has gone only if the server is stopping.
                Ok(embedder) => drop(sender.send(embedder)),
                Err(reason) => tracing::warn!("Search goes by words only: {reason:#}."),
            }
        });
        Some(receiver)
    }

    fn source(&self, net: &Net) -> Result<Option<Source>> {
        let cached = match &self.model {
            Choice::None => return Ok(None),
            Choice::Folder(folder) => return Ok(Some(Source::Folder(folder.clone()))),
            Choice::Hub(name) => CachedModel::new(name, self.model_hub.clone())?,
        };

        if !net.settings().no_internet {
            Ok(Some(Source::Hub(cached, net.clone())))
        } else if cached.folder.exists() {
            Ok(Some(Source::Cache(cached)))
        } else {
            bail!("the model has not been downloaded; run `mcpdex model fetch`")
        }
    }
}

/// Where `serve` gets its model.
enum Source {
    Folder(PathBuf),
    Cache(CachedModel),
    /// The cache, which is filled or mended if need be.
    Hub(CachedModel, Net),
}

impl Source {
    async fn load(self) -> Result<Embedder> {
        match self {
            Self::Folder(folder) => load_folder(folder).await,
            Self::Cache(cached) => cached.load().await,
            Self::Hub(cached, net) => Ok(keep_trying(&cached, &net).await),
        }
    }
}

async fn keep_trying(cached: &CachedModel, net: &Net) -> Embedder {
    let mut pause = FIRST_RETRY_PAUSE;
    loop {
        match cached.load_or_download(net).await {
            Ok(embedder) => return embedder,
            Err(reason) => tracing::warn!(
                retry_seconds = pause.as_secs(),
                "Search goes by words only for now: {reason:#}."
            ),
        }
        sleep(pause).await;
        pause = LONGEST_RETRY_PAUSE.min(pause * 4);
    }
}

async fn load_folder(folder: PathBuf) -> Result<Embedder> {
    Ok(spawn_blocking(move || Embedder::load(&folder)).await??)
}

#[derive(clap::Subcommand)]
pub enum ModelCommand {
    /// Download the model into your cache, unless it is there and whole
    Fetch(Box<Fetch>),
}

#[derive(clap::Args)]
pub struct Fetch {
    #[command(flatten)]
    model: ModelSettings,

    #[command(flatten)]
    net: NetSettings,
}

#[derive(Serialize)]
struct FetchOutput {
    folder: String,
}

impl ModelCommand {
    pub async fn run(self) -> Result<Report> {
        let Self::Fetch(fetch) = self;
        let Fetch { model, mut net } = *fetch;
        net.desktop = true;

        let folder = match model.model {
            Choice::None => bail!("there is nothing to fetch, since --model is none"),
            Choice::Folder(folder) => {
                load_folder(folder.clone()).await?;
                folder
            }
            Choice::Hub(name) => {
                let cached = CachedModel::new(&name, model.model_hub)?;
                cached.load_or_download(&settings::net(net, None)?).await?;
                cached.folder
            }
        };

        let folder = folder.display().to_string();
        let text = format!("The model is in {folder}");
        Ok(Report::new(text, FetchOutput { folder }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_name_of_the_hub_is_a_folder() {
        assert_eq!(parse_choice("none"), Ok(Choice::None));
        assert!(matches!(parse_choice("a/b-1.5"), Ok(Choice::Hub(_))));

        for text in [
            "src/model",
            "models",
            "./a",
            "../a",
            "/a/b",
            "a/..",
            "a/b?c",
        ] {
            assert_eq!(parse_choice(text), Ok(Choice::Folder(text.into())));
        }
    }
}
