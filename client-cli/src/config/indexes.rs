//! Gives an identity to each package whose own index the registry confirms.

use mcpdex_cli::Refusal;
use mcpdex_model::{Server, lookup::ListingServer};

use super::ConfigFile;
use crate::{
    launch::{Indexed, Launch},
    registry::{Registry, entry_path},
};

/// It makes no request unless a file chooses an index.
pub async fn confirm_indexes<'a>(
    files: impl Iterator<Item = &'a mut ConfigFile>,
    registry: &Registry,
) -> anyhow::Result<()> {
    let servers = files
        .flat_map(|file| &mut file.servers)
        .filter(|server| !server.is_disabled);
    let launches: Vec<&mut Launch> = servers.map(|server| &mut server.launch).collect();

    let indexed = launches.iter().filter_map(|launch| launch.indexed.as_ref());
    let subjects = indexed.map(|indexed| indexed.package().subject()).collect();
    let answers = registry.look_up(subjects).await?;

    for launch in launches {
        let Some(indexed) = &launch.indexed else {
            continue;
        };
        let answer = answers.get(&indexed.package().subject());
        let is_confirmed = match answer.and_then(|answer| answer.server.as_ref()) {
            Some(listing) => is_confirmed_by(listing, indexed, registry).await?,
            None => false,
        };
        if let Some(indexed) = launch.indexed.take().filter(|_| is_confirmed) {
            launch.confirm(indexed);
        }
    }
    Ok(())
}

async fn is_confirmed_by(
    listing: &ListingServer,
    indexed: &Indexed,
    registry: &Registry,
) -> anyhow::Result<bool> {
    match registry
        .get(&entry_path(&listing.name, &listing.version))
        .await
    {
        Ok(entry) => Ok(indexed.is_listed_by(&Server::read(&entry["server"]))),
        Err(error) if Refusal::status_of(&error) == Some(404) => Ok(false),
        Err(error) => Err(error),
    }
}
