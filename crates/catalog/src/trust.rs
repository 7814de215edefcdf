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

/// What the host's TXT records said at the last crawl.
pub(crate) async fn host_records(host: &str, on: On<'_>) -> Result<HostRecords> {
    let query = sql!("SELECT body FROM host_records WHERE host = ?", host);
    Ok(query.json(on).await?.unwrap_or_default())
}

impl Catalog {
    pub async fn host_records(&self, host: &str) -> Result<HostRecords> {
        host_records(host, self.into()).await
    }

    /// Stores what a host's TXT records say now, and logs a change for each name that it affects.
    pub async fn set_host_records(&self, host: &str, records: &HostRecords) -> Result<()> {
        // They seldom change, so most crawls need no write.
        if self.host_records(host).await? == *records {
            return Ok(());
        }

        // They are read again under the lock, because another crawl may have stored others since.
        let mut tx = self.begin().await?;
        let before = host_records(host, (&mut tx).into()).await?;
        tx.put_host_records(host, records).await?;

        let published_on_host = versions::select().append(sql!(
            " WHERE origin = 'published' AND name IN (SELECT name FROM subjects WHERE host = ?)",
            host,
        ));
        let mut names = tx.refresh_trust(published_on_host).await?;

        // An opt-out changes no trust, but pages show it and collections act on it.
        if before.no_crawl != records.no_crawl {
            let on_host = sql!("SELECT DISTINCT name FROM subjects WHERE host = ?", host);
            names.extend(on_host.parsed_column::<ServerName>(&mut tx).await?);
        }

        for name in names {
            tx.log(NewChange::new(ChangeKind::Refreshed, &name, None), None);
        }
        tx.commit().await
    }
}

impl Tx {
    async fn put_host_records(&mut self, host: &str, records: &HostRecords) -> Result<()> {
        let upsert = sql!(
            "INSERT INTO host_records (host, body) VALUES (?, ?)
             ON CONFLICT (host) DO UPDATE SET body = excluded.body",
            host,
            json::to_string(records),
        );
        upsert.run(self).await?;
        Ok(())
    }

    /// Updates the versions that the query selects, and returns the names whose trust changed.
    pub async fn refresh_trust(&mut self, query: Sql) -> Result<BTreeSet<ServerName>> {
        let mut changed = BTreeSet::new();

        for stored in versions::fetch(query, &mut *self).await? {
            let before = stored.trust()?;
            let namespace = before.namespace.as_ref().map(|namespace| &namespace.name);
            let mut after = before.clone();
            self.update_trust(&mut after, namespace, &stored.server())
                .await?;
            if after == before {
                continue;
            }

            let update = sql!(
                "UPDATE versions SET trust = ? WHERE name = ? AND version = ?",
                json::to_string(&after),
                &stored.name,
                &stored.version,
            );
            update.run(&mut *self).await?;
            self.rank_owners(&stored, &after).await?;
            changed.insert(stored.name);
        }
        Ok(changed)
    }

    /// Works out the parts of `trust` that can change after a publish. `proved` is the namespace
    /// that the publisher proved, if any.
    pub async fn update_trust(
        &mut self,
        trust: &mut Trust,
        proved: Option<&Namespace>,
        server: &Server,
    ) -> Result<()> {
        if trust.origin != Origin::Published {
            return Ok(());
        }

        if let Some(namespace) = proved {
            trust.namespace = self.namespace_trust(namespace).await?;
        }
        if let Some(publisher) = &mut trust.publisher
            && let Some(key) = &publisher.key
        {
            publisher.new_key_since = self.key_new_since(proved, key).await?;
        }
        trust.endpoints = self.endpoint_trust(server, trust.proved_domain()).await?;
        Ok(())
    }

    async fn namespace_trust(&mut self, namespace: &Namespace) -> Result<Option<NamespaceTrust>> {
        let stored = namespaces::fetch(namespace, self.into()).await?;

        Ok(stored.map(|stored| NamespaceTrust {
            name: namespace.clone(),
            status: stored.status,
            since: stored.since,
        }))
    }

    async fn key_new_since(
        &mut self,
        namespace: Option<&Namespace>,
        record: &str,
    ) -> Result<Option<Timestamp>> {
        let query = sql!(
            "SELECT new_since FROM namespace_keys WHERE namespace = ? AND record = ?",
            namespace,
            record,
        );

        let new_since: Option<Option<i64>> = query.value(self).await?;
        Ok(new_since.flatten().map(Timestamp))
    }

    async fn endpoint_trust(
        &mut self,
        server: &Server,
        proved_domain: Option<&str>,
    ) -> Result<Vec<EndpointTrust>> {
        let mut endpoints = Vec::new();
        for subject in self.catalog.watched_subjects(server) {
            if let Subject::Url(url) = subject {
                let host = host_of(&url).unwrap_or_default();
                let ownership = self.ownership(&host, server, proved_domain).await?;
                endpoints.push(EndpointTrust { url, ownership });
            }
        }
        Ok(endpoints)
    }

    async fn ownership(
        &mut self,
        host: &str,
        server: &Server,
        proved_domain: Option<&str>,
    ) -> Result<EndpointOwnership> {
        if proved_domain.is_some_and(|domain| is_within_domain(host, domain)) {
            return Ok(EndpointOwnership::Domain);
        }

        let records = host_records(host, self.into()).await?;
        if records.vouches_for(&server.name) {
            Ok(EndpointOwnership::Record)
        } else {
            Ok(EndpointOwnership::Unproved)
        }
    }
}
