//! What publishers and administrators do to versions: publish, edit, change the status.

use mcpdex_model::{
    Namespace, Official, ServerJson, ServerName, Status, Timestamp, Version,
    change::{ChangeKind, Detail},
    grant::Grant,
    name,
    time::DAY,
    trust::{Origin, PackageTrust, Publisher, Trust},
};

use crate::{
    Catalog, CatalogError, Result, StoredVersion,
    error::parse_text,
    sql::On,
    tx::{NewChange, Tx},
    versions::{Draft, fetch, fetch_one, select},
};

/// A valid document, from someone who may write its name.
pub struct Publication<'a> {
    pub document: &'a ServerJson,
    pub by: &'a Grant,
    pub packages: Vec<PackageTrust>,
}

pub struct StatusChange<'a> {
    pub status: Status,
    pub message: Option<&'a str>,
    pub by: &'a Grant,
}

impl Catalog {
    /// Whether a publish would be refused by what is stored.
    pub async fn check_publish(&self, name: &ServerName, version: &Version) -> Result<()> {
        self.check_room(name, version, self.into()).await
    }

    async fn check_room(&self, name: &ServerName, version: &Version, mut on: On<'_>) -> Result<()> {
        if let Some(block) = crate::moderation::blocks(on.again())
            .await?
            .iter()
            .find(|block| block.covers(name, version))
        {
            return Err(CatalogError::Forbidden(format!(
                "An administrator has blocked publishing this: {}",
                block.reason
            )));
        }
        let lower_name = name.to_ascii_lowercase();
        let spellings: Vec<String> = sql!(
            "SELECT name FROM servers WHERE lower_name = $1",
            &lower_name
        )
        .column(on.again())
        .await?;
        if let Some(other) = spellings
            .first()
            .filter(|_| !spellings.iter().any(|spelling| spelling == name.as_str()))
        {
            return Err(CatalogError::Rejected(format!(
                "this name is already registered as {other}; use that spelling"
            )));
        }
        if sql!(
            "SELECT COUNT(*) FROM versions WHERE name = $1 AND version = $2",
            name,
            version
        )
        .count(on.again())
        .await?
            > 0
        {
            return Err(CatalogError::DuplicateVersion);
        }
        let limit = self.limits.versions_per_name;
        if sql!("SELECT COUNT(*) FROM versions WHERE name = $1", name)
            .count(on.again())
            .await?
            >= limit
        {
            return Err(CatalogError::Rejected(format!(
                "{name} has the maximum number of versions, {limit}; ask the operator to raise it"
            )));
        }
        if let Some(limit) = self
            .limits
            .new_names_per_day
            .filter(|_| spellings.is_empty())
        {
            let namespace = name::namespace(&lower_name);
            // `0` is the character after `/`.
            let recent = sql!(
                "SELECT COUNT(*) FROM servers WHERE lower_name > $1 AND lower_name < $2 AND claimed_at > $3",
                format!("{namespace}/"),
                format!("{namespace}0"),
                Timestamp::now() - DAY,
            );
            if recent.count(on).await? >= limit {
                return Err(CatalogError::TooManyNames(namespace.to_owned(), limit));
            }
        }
        Ok(())
    }

    pub async fn publish(
        &self,
        Publication {
            document,
            by,
            packages,
        }: Publication<'_>,
    ) -> Result<StoredVersion> {
        let (name, version) = (document.name(), document.version());
        let mut tx = self.begin().await?;
        self.check_room(name, version, (&mut tx).into()).await?;
        let claim = sql!(
            "INSERT INTO servers (name, lower_name, since, claimed_at) VALUES ($1, $2, $3, $3)
             ON CONFLICT (name) DO UPDATE SET claimed_at = COALESCE(servers.claimed_at, $3)",
            name,
            name.to_ascii_lowercase(),
            tx.now,
        );
        claim.run(&mut tx).await?;
        let official = Official {
            status: Status::Active,
            status_changed_at: tx.now,
            status_message: None,
            published_at: tx.now,
            updated_at: tx.now,
            is_latest: false,
        };
        let proof = by.proof_for(name);
        let publisher = Publisher {
            method: by.method,
            subject: by.subject.clone(),
            key: proof.and_then(|proof| proof.key.clone()),
            new_key_since: None,
        };
        let mut trust = Trust {
            publisher: Some(publisher),
            packages,
            ..Trust::unverified(Origin::Published)
        };
        let namespace: Option<Namespace> = proof
            .map(|proof| parse_text(&proof.namespace))
            .transpose()?;
        tx.update_trust(&mut trust, namespace.as_ref(), document.server())
            .await?;
        tx.store_and_log(ChangeKind::Published, document, official, trust, by)
            .await
    }

    /// Replaces the document of a version that is not deleted.
    pub async fn edit(
        &self,
        Publication {
            document,
            by,
            packages,
        }: Publication<'_>,
    ) -> Result<StoredVersion> {
        let mut tx = self.begin().await?;
        let stored = fetch_one(document.name(), document.version(), &mut tx).await?;
        let stored = stored
            .filter(|stored| !stored.is_deleted())
            .ok_or(CatalogError::NotFound)?;
        let mut trust = Trust {
            packages,
            ..stored.trust()?
        };
        let proof = trust.namespace.take().map(|namespace| namespace.name);
        tx.update_trust(&mut trust, proof.as_ref(), document.server())
            .await?;
        let official = Official {
            updated_at: tx.now,
            ..stored.official
        };
        tx.store_and_log(ChangeKind::Edited, document, official, trust, by)
            .await
    }

    /// Changes one version, or with `None` all of them. Returns them afterwards, newest first.
    pub async fn set_status(
        &self,
        name: &ServerName,
        version: Option<&Version>,
        change: StatusChange<'_>,
    ) -> Result<Vec<StoredVersion>> {
        let chosen = || {
            let of_name = select().bind(" WHERE name = ", name);
            version
                .into_iter()
                .fold(of_name, |query, version| {
                    query.bind(" AND version = ", version)
                })
                .push(" ORDER BY published_at DESC")
        };
        let mut tx = self.begin().await?;
        let mut versions = fetch(chosen(), &mut tx).await?;
        if versions.is_empty() {
            return Err(CatalogError::NotFound);
        }
        let takes_down = change.by.admin && change.status == Status::Deleted;
        versions.retain(|stored| {
            let official = &stored.official;
            official.status != change.status
                || official.status_message.as_deref() != change.message
                || (takes_down && !stored.taken_down)
        });
        if versions.is_empty() {
            return Err(CatalogError::Rejected(
                "No changes to apply: status and message are already set to the provided values"
                    .into(),
            ));
        }
        let blocks = crate::moderation::blocks((&mut tx).into()).await?;
        let is_down = |stored: &StoredVersion| {
            stored.taken_down
                || blocks
                    .iter()
                    .any(|block| block.is_takedown && block.covers(name, &stored.version))
        };
        versions.retain(|stored| change.by.admin || !is_down(stored));
        if versions.is_empty() {
            return Err(CatalogError::Forbidden(
                "An administrator deleted this, and only an administrator can change its status"
                    .into(),
            ));
        }
        let detail = Detail {
            status: Some(change.status),
            message: change.message.map(str::to_owned),
            ..Detail::by(change.by.actor())
        };
        for stored in &versions {
            tx.write_status(stored, takes_down, &detail).await?;
        }
        tx.elect_latest(&[name], true).await?;
        let versions = fetch(chosen(), &mut tx).await?;
        tx.commit().await?;
        Ok(versions)
    }
}

impl Tx {
    /// Gives a version the status and message of `detail`. [`Tx::elect_latest`] has to follow.
    pub async fn write_status(
        &mut self,
        stored: &StoredVersion,
        taken_down: bool,
        detail: &Detail,
    ) -> Result<()> {
        let status = detail.status.unwrap_or(stored.official.status);
        let changed_at = if stored.official.status == status {
            stored.official.status_changed_at
        } else {
            self.now
        };
        let update = sql!(
            "UPDATE versions SET status = $3, status_message = $4, taken_down = $5, status_changed_at = $6, updated_at = $7, written_at = $7
             WHERE name = $1 AND version = $2",
            &stored.name, &stored.version, status.as_str(), detail.message.as_ref(), taken_down, changed_at, self.now,
        );
        update.run(&mut *self).await?;
        self.log(
            NewChange::new(ChangeKind::Status, &stored.name, Some(&stored.version)),
            Some(detail),
        );
        Ok(())
    }

    async fn store_and_log(
        mut self,
        kind: ChangeKind,
        document: &ServerJson,
        official: Official,
        trust: Trust,
        by: &Grant,
    ) -> Result<StoredVersion> {
        let (name, version, is_new) = (
            document.name(),
            document.version(),
            kind == ChangeKind::Published,
        );
        self.put_versions(&[Draft {
            document,
            official,
            trust,
            is_new,
        }])
        .await?;
        self.elect_latest(&[name], true).await?;
        self.log(
            NewChange::new(kind, name, Some(version)),
            Some(&Detail::by(by.actor())),
        );
        let stored = fetch_one(name, version, &mut self)
            .await?
            .ok_or(CatalogError::NotFound)?;
        if stored.official.is_latest {
            self.ask_for_crawl(name).await?;
        }
        self.commit().await?;
        Ok(stored)
    }
}
