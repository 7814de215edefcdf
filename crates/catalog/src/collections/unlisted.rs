//! The entries of servers that no registry lists. Each belongs to one collection.
//!
//! They are rows of `versions`, so crawls, holds and allow-lists treat them like any other. Three
//! things keep them from every other reader:
//!
//! - They have no row in `servers`, so no pattern and no search for a name finds them.
//! - Reads of the whole catalogue select from [`crate::versions::LISTED`].
//! - Reads of the whole log leave their changes out, or conceal them.

use mcpdex_model::{
    Official, ServerName, Slug, Status, SubjectKey,
    change::ChangeKind,
    collection::{CollectionSpec, UNLISTED_PREFIX, Unlisted, is_unlisted},
    trust::{Origin, Trust},
};

use crate::{
    Catalog, CatalogError, Result, StoredVersion,
    blocks::Blocks,
    error::parse_text,
    sql::On,
    tx::{NewChange, Tx},
    versions::{self, Dates, Draft},
};

/// Its one version, deleted or not. `None` for a name that is not reserved.
pub(crate) async fn fetch_unlisted(name: &ServerName, on: On<'_>) -> Result<Option<StoredVersion>> {
    if !is_unlisted(name) {
        return Ok(None);
    }
    let query = versions::select().bind(" WHERE name = ", name);
    versions::fetch_first(query, on).await
}

impl Catalog {
    /// The entry of an unlisted server, whether or not its collection serves it. The caller has to
    /// check who asks.
    pub async fn unlisted(&self, name: &ServerName) -> Result<Option<StoredVersion>> {
        fetch_unlisted(name, self.into()).await
    }
}

impl Tx {
    /// Makes or finds the collection's entry for a URL or a package, and queues its crawl. That does
    /// not make it a member, and until it is one, it is crawled only by this call.
    pub async fn add_unlisted(&mut self, slug: &Slug, unlisted: &Unlisted) -> Result<ServerName> {
        let name = unlisted.name_in(slug);
        if !self.has_unlisted(&name, unlisted).await? {
            self.insert_unlisted(slug, unlisted).await?;
        }
        self.ask_for_crawl(&name).await?;
        Ok(name)
    }

    /// Makes the entries that a file needs. Returns what its author should know.
    pub(super) async fn add_unlisted_of(&mut self, spec: &CollectionSpec) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for selector in &spec.servers {
            let Some(unlisted) = selector.unlisted().map_err(CatalogError::Rejected)? else {
                continue;
            };
            let name = unlisted.name_in(&spec.slug);

            match self.has_unlisted(&name, &unlisted).await {
                Ok(true) => {}
                Ok(false) => {
                    self.add_unlisted(&spec.slug, &unlisted).await?;
                    warnings.push(format!(
                        "{unlisted} is shown to all who can read this collection, \
                         which is everybody unless the registry runs with --private"
                    ));
                }
                // One takedown must not stop the rest of the file.
                Err(CatalogError::Forbidden(why)) => warnings.push(why),
                Err(error) => return Err(error),
            }
        }
        Ok(warnings)
    }

    async fn has_unlisted(&mut self, name: &ServerName, wanted: &Unlisted) -> Result<bool> {
        let Some(stored) = fetch_unlisted(name, self.into()).await? else {
            return Ok(false);
        };
        if stored.is_deleted() {
            return Err(CatalogError::Forbidden(format!(
                "an administrator has taken {wanted} down, as {name}"
            )));
        }
        // A name has only a part of the digest, and must never stand for another server.
        if Unlisted::of_entry(&stored.server()).as_ref() != Some(wanted) {
            return Err(CatalogError::Conflict(format!(
                "{wanted} would be named {name}, but another server has that name"
            )));
        }
        Ok(true)
    }

    async fn insert_unlisted(&mut self, slug: &Slug, unlisted: &Unlisted) -> Result<()> {
        let document = unlisted.document(slug).map_err(CatalogError::Rejected)?;
        let name = document.name();
        let version = document.version();
        if let Some(reason) = Blocks::load(&mut *self).await?.reason(name, version) {
            return Err(CatalogError::Forbidden(format!(
                "an administrator has blocked {unlisted}, as {name}: {reason}"
            )));
        }

        let draft = Draft {
            document: &document,
            official: Official {
                status: Status::Active,
                status_changed_at: self.now,
                status_message: None,
                published_at: self.now,
                updated_at: self.now,
                is_latest: false,
            },
            trust: Trust::unverified(Origin::Operator),
            is_new: true,
        };
        self.put_versions(&[draft]).await?;
        self.elect_latest(&[name], Dates::Update).await?;
        self.log(
            NewChange::new(ChangeKind::Imported, name, Some(version)),
            None,
        );
        Ok(())
    }

    /// Deletes an unlisted server with what was observed of it. It does nothing to any other name,
    /// or to one that has been a member, whose hold has to last.
    pub async fn drop_unlisted(&mut self, name: &ServerName) -> Result<()> {
        let as_member = sql!("SELECT 1 FROM members WHERE name = ?", name);
        if !is_unlisted(name) || as_member.exists(&mut *self).await? {
            return Ok(());
        }

        for delete in [
            "DELETE FROM versions WHERE name = ?",
            "DELETE FROM facts WHERE name = ?",
            "DELETE FROM jobs WHERE kind = 'facts' AND target = ?",
            "DELETE FROM timers WHERE kind = 'facts' AND target = ?",
        ] {
            sql!(delete, name).run(&mut *self).await?;
        }
        self.delete_logged_observations(name).await?;

        let subjects = sql!(
            "DELETE FROM subjects WHERE name = ? RETURNING subject",
            name
        );
        for subject in subjects.parsed_column::<SubjectKey>(&mut *self).await? {
            self.forget_subject(name, &subject).await?;
        }
        Ok(())
    }

    /// A crawl stays if another entry lists the URL.
    async fn forget_subject(&mut self, name: &ServerName, subject: &SubjectKey) -> Result<()> {
        let delete = sql!(
            "DELETE FROM observations
             WHERE subject = ?
               AND (owner = ? OR owner = '' AND NOT EXISTS (SELECT 1 FROM subjects WHERE subject = ?))
             RETURNING tool_list",
            subject,
            name,
            subject,
        );
        let lists: Vec<Option<String>> = delete.column(&mut *self).await?;
        let lists = lists.iter().flatten();
        let lists: Vec<_> = lists
            .map(|digest| parse_text(digest))
            .collect::<Result<_>>()?;
        self.delete_lists_if_unused(&lists).await
    }

    /// For a collection whose members are gone.
    pub(super) async fn drop_all_unlisted(&mut self, slug: &Slug) -> Result<()> {
        // `0` is the character after `/`, so the range holds exactly the namespace's names.
        let names = sql!(
            "SELECT name FROM versions WHERE name > ? AND name < ?",
            format!("{UNLISTED_PREFIX}{slug}/"),
            format!("{UNLISTED_PREFIX}{slug}0"),
        );
        for name in names.parsed_column::<ServerName>(&mut *self).await? {
            self.drop_unlisted(&name).await?;
        }
        Ok(())
    }
}
