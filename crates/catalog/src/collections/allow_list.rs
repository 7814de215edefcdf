//! What a collection may put into the allow-list of a managed client.

use mcpdex_model::{
    Server, Subject, SubjectKey,
    collection::{CollectionSpec, Rules},
};

use crate::{Catalog, Result, StoredVersion, sql::On};

impl Catalog {
    /// The entry without the remotes and packages that are past the limit of `--max-subjects`.
    /// Nobody observes those, so no hold and no rule would ever apply to them.
    pub async fn allowed_part(
        &self,
        spec: &CollectionSpec,
        version: &StoredVersion,
    ) -> Result<Server> {
        let declared = version.server();
        let part = self.part_if_limited(spec, version, &declared).await?;
        Ok(part.unwrap_or(declared))
    }

    /// Like [`Catalog::allowed_part`], but `None` if the collection allows all that is `declared`.
    pub async fn part_if_limited(
        &self,
        spec: &CollectionSpec,
        version: &StoredVersion,
        declared: &Server,
    ) -> Result<Option<Server>> {
        let checks_its_members = spec.hold_on_change || spec.rules != Rules::default();
        if !checks_its_members || is_within_any_limit(declared) {
            return Ok(None);
        }

        let watched = watched_subjects(version, declared, self.into()).await?;
        let mut server = declared.clone();
        server
            .remotes
            .retain(|remote| watched.contains(&Subject::Url(remote.endpoint())));
        server
            .packages
            .retain(|package| watched.contains(&Subject::Package(package.reference())));
        Ok(Some(server))
    }
}

/// No limit cuts off the first remote or the first package, and most entries have no second.
fn is_within_any_limit(server: &Server) -> bool {
    server.remotes.len() <= 1 && server.packages.len() <= 1
}

/// The table decides, because the limit may have been another when the version was stored.
pub(super) async fn watched_subjects(
    version: &StoredVersion,
    server: &Server,
    on: On<'_>,
) -> Result<Vec<Subject>> {
    let mut subjects = server.subjects();
    if is_within_any_limit(server) {
        return Ok(subjects);
    }

    let query = sql!(
        "SELECT subject FROM subjects WHERE name = ? AND version = ?",
        &version.name,
        &version.version,
    );
    let keys: Vec<SubjectKey> = query.parsed_column(on).await?;
    subjects.retain(|subject| keys.contains(&subject.key()));
    Ok(subjects)
}
