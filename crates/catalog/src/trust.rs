//! Keeping the trust block of each version in step with its namespace and its hosts' records.

use std::collections::BTreeSet;

use mcpdex_model::{
    Namespace, Server, ServerName, Subject, Timestamp,
    change::ChangeKind,
    json,
    trust::{
        EndpointOwnership, EndpointTrust, HostRecords, NamespaceTrust, Origin, Trust, host_of,
        is_within_domain,
    },
};

use crate::{
    Catalog, Result, namespaces,
    sql::{On, Sql},
    tx::{NewChange, Tx},
    versions,
};

pub(crate) async fn host_records(host: &str, on: On<'_>) -> Result<HostRecords> {
    Ok(sql!("SELECT body FROM host_records WHERE host = $1", host)
        .json(on)
        .await?
        .unwrap_or_default())
}

impl Catalog {
    pub async fn host_records(&self, host: &str) -> Result<HostRecords> {
        host_records(host, self.into()).await
    }

    pub async fn set_host_records(&self, host: &str, records: &HostRecords) -> Result<()> {
        let known = self.host_records(host).await?;
        if known == *records {
            return Ok(());
        }
        let mut tx = self.begin().await?;
        let upsert = "INSERT INTO host_records (host, body) VALUES ($1, $2) ON CONFLICT (host) DO UPDATE SET body = $2";
        sql!(upsert, host, json::to_string(records))
            .run(&mut tx)
            .await?;
        let on_host = versions::select().bind(
            " WHERE origin = 'published' AND name IN (SELECT name FROM subjects WHERE host = ",
            host,
        );
        let mut names = tx.refresh_trust(on_host.push(")")).await?;
        if known.no_crawl != records.no_crawl {
            names.extend(
                sql!("SELECT DISTINCT name FROM subjects WHERE host = $1", host)
                    .parsed_column::<ServerName>(&mut tx)
                    .await?,
            );
        }
        for name in names {
            tx.log(NewChange::new(ChangeKind::Refreshed, &name, None), None);
        }
        tx.commit().await
    }
}

impl Tx {
    /// Works out the parts of `trust` that can change after a publish.
    pub async fn update_trust(
        &mut self,
        trust: &mut Trust,
        proof: Option<&Namespace>,
        server: &Server,
    ) -> Result<()> {
        if trust.origin != Origin::Published {
            return Ok(());
        }
        if let Some(name) = proof {
            let known = namespaces::fetch(name, (&mut *self).into()).await?;
            trust.namespace = known.map(|known| NamespaceTrust {
                name: name.to_owned(),
                status: known.status,
                since: known.since,
            });
        }
        if let Some(publisher) = trust
            .publisher
            .as_mut()
            .filter(|publisher| publisher.key.is_some())
        {
            let query = sql!(
                "SELECT new_since FROM namespace_keys WHERE namespace = $1 AND record = $2",
                proof,
                publisher.key.as_ref()
            );
            publisher.new_key_since = query
                .value::<Option<i64>>(&mut *self)
                .await?
                .flatten()
                .map(Timestamp);
        }
        trust.endpoints.clear();
        for subject in self.catalog.watched_subjects(server) {
            let Subject::Url(url) = subject else { continue };
            let host = host_of(&url).unwrap_or_default();
            let ownership = if trust
                .proved_domain()
                .is_some_and(|domain| is_within_domain(&host, domain))
            {
                EndpointOwnership::Domain
            } else if host_records(&host, (&mut *self).into())
                .await?
                .vouches_for(&server.name)
            {
                EndpointOwnership::Record
            } else {
                EndpointOwnership::Unproved
            };
            trust.endpoints.push(EndpointTrust { url, ownership });
        }
        Ok(())
    }

    /// Updates the versions that the query selects, and returns the names whose trust changed.
    pub async fn refresh_trust(&mut self, query: Sql) -> Result<BTreeSet<ServerName>> {
        let mut changed = BTreeSet::new();
        for version in versions::fetch(query, &mut *self).await? {
            let before = version.trust()?;
            let mut trust = before.clone();
            self.update_trust(
                &mut trust,
                before.namespace.as_ref().map(|namespace| &namespace.name),
                &version.server(),
            )
            .await?;
            if trust != before {
                let update = "UPDATE versions SET trust = $3 WHERE name = $1 AND version = $2";
                sql!(
                    update,
                    &version.name,
                    &version.version,
                    json::to_string(&trust)
                )
                .run(&mut *self)
                .await?;
                changed.insert(version.name);
            }
        }
        Ok(changed)
    }
}
