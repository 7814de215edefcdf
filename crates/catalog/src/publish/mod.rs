//! Publishing a version, and editing one.

mod admission;

use mcpdex_model::{
    Namespace, Official, ServerJson, ServerName, Status, Timestamp, Version,
    change::{ChangeKind, Detail},
    grant::Grant,
    trust::{Origin, PackageTrust, Publisher, Trust},
};

use crate::{
    Catalog, CatalogError, Result, StoredVersion,
    error::parse_text,
    tx::{NewChange, Tx},
    versions::{Dates, Draft, fetch_one},
};

/// A valid document, from someone who may write its name.
pub struct Publication<'a> {
    pub document: &'a ServerJson,
    pub by: &'a Grant,
    pub packages: Vec<PackageTrust>,
}

impl Catalog {
    /// Fails as a publish would because of what is stored, and stores nothing.
    pub async fn check_publish(&self, name: &ServerName, version: &Version) -> Result<()> {
        admission::check(name, version, self.limits, self.into()).await
    }

    pub async fn publish(&self, publication: Publication<'_>) -> Result<StoredVersion> {
        let document = publication.document.clone();
        let by = publication.by.clone();
        let packages = publication.packages;

        self.commit_promptly(move |tx| {
            Box::pin(async move { tx.publish(&document, &by, packages).await })
        })
        .await
    }

    /// Replaces the document of a version that is not deleted.
    pub async fn edit(&self, publication: Publication<'_>) -> Result<StoredVersion> {
        let document = publication.document;
        let by = publication.by;

        let mut tx = self.begin().await?;
        tx.check_login(by, document.name()).await?;
        let before = match fetch_one(document.name(), document.version(), &mut tx).await? {
            Some(stored) if !stored.is_deleted() => stored,
            _ => return Err(CatalogError::NotFound),
        };

        // The version keeps the publisher and the proof that it was published with.
        let mut trust = before.trust()?;
        trust.packages = publication.packages;
        let namespace = trust.namespace.take().map(|namespace| namespace.name);
        tx.update_trust(&mut trust, namespace.as_ref(), document.server())
            .await?;

        let draft = Draft {
            document,
            official: Official {
                updated_at: tx.now,
                ..before.official
            },
            trust,
            is_new: false,
        };
        let stored = tx.store_version(draft, ChangeKind::Edited, by).await?;
        tx.commit().await?;
        Ok(stored)
    }
}

impl Tx {
    async fn publish(
        &mut self,
        document: &ServerJson,
        by: &Grant,
        packages: Vec<PackageTrust>,
    ) -> Result<StoredVersion> {
        let name = document.name();
        self.check_login(by, name).await?;
        admission::check(name, document.version(), self.catalog.limits, self.into()).await?;
        self.claim_name(name).await?;

        let mut trust = Trust {
            publisher: Some(publisher(by, name)),
            packages,
            ..Trust::unverified(Origin::Published)
        };
        let namespace = proved_namespace(by, name)?;
        self.update_trust(&mut trust, namespace.as_ref(), document.server())
            .await?;

        let draft = Draft {
            document,
            official: newly_published(self.now),
            trust,
            is_new: true,
        };
        self.store_version(draft, ChangeKind::Published, by).await
    }

    /// Records that the name is published here. From then on, no mirror may touch it.
    async fn claim_name(&mut self, name: &ServerName) -> Result<()> {
        let claim = sql!(
            "INSERT INTO servers (name, lower_name, since, claimed_at) VALUES (?, ?, ?, ?)
             ON CONFLICT (name) DO UPDATE
             SET claimed_at = COALESCE(servers.claimed_at, excluded.claimed_at)",
            name,
            name.to_ascii_lowercase(),
            self.now,
            self.now,
        );
        claim.run(self).await?;
        Ok(())
    }

    /// Stores the version, logs the change, and queues a crawl if it is the latest.
    async fn store_version(
        &mut self,
        draft: Draft<'_>,
        kind: ChangeKind,
        by: &Grant,
    ) -> Result<StoredVersion> {
        let name = draft.document.name();
        let version = draft.document.version();

        self.put_versions(&[draft]).await?;
        self.elect_latest(&[name], Dates::Update).await?;
        self.log(
            NewChange::new(kind, name, Some(version)),
            Some(&Detail::by(by.actor())),
        );

        let stored = fetch_one(name, version, &mut *self).await?;
        let stored = stored.ok_or(CatalogError::NotFound)?;
        if stored.official.is_latest {
            self.ask_for_crawl(name).await?;
        }
        Ok(stored)
    }
}

fn newly_published(now: Timestamp) -> Official {
    Official {
        status: Status::Active,
        status_changed_at: now,
        status_message: None,
        published_at: now,
        updated_at: now,
        is_latest: false,
    }
}

fn publisher(by: &Grant, name: &ServerName) -> Publisher {
    Publisher {
        method: by.method,
        subject: by.subject.clone(),
        key: by.proof_for(name).and_then(|proof| proof.key.clone()),
        new_key_since: None,
    }
}

/// The namespace whose proof covers the name. An operator's token has none.
fn proved_namespace(by: &Grant, name: &ServerName) -> Result<Option<Namespace>> {
    match by.proof_for(name) {
        Some(proof) => Ok(Some(parse_text(&proof.namespace)?)),
        None => Ok(None),
    }
}
