//! Telling the versions that list a subject, and the log, what was newly seen of it.

use std::collections::BTreeMap;

use mcpdex_model::{
    ServerName, Subject, Timestamp, VersionId,
    change::{ChangeKind, Detail},
};

use crate::{
    Result,
    tx::{NewChange, Tx},
    versions::IdRow,
};

pub(crate) struct ObservedChange {
    pub subject: Subject,
    pub owner: Option<ServerName>,
    pub kind: ChangeKind,
    pub detail: Detail,
    /// When the tools were seen before this.
    pub last_look: Option<Timestamp>,
}

#[derive(sqlx::FromRow)]
struct Lister {
    /// Which of the news concerns it.
    number: i64,
    #[sqlx(flatten, try_from = "IdRow")]
    id: VersionId,
    published_at: i64,
}

impl Tx {
    /// Updates every version that lists a subject, and logs one change for each of their names.
    pub async fn announce(&mut self, news: &[ObservedChange]) -> Result<()> {
        if news.is_empty() {
            return Ok(());
        }
        let listers = self.listers(news).await?;
        self.refresh_observed(&listers.iter().map(|lister| &lister.id).collect::<Vec<_>>())
            .await?;
        for listers in listers.chunk_by(|a, b| a.number == b.number) {
            let ObservedChange {
                subject,
                owner,
                kind,
                detail,
                last_look,
            } = &news[listers[0].number as usize];
            let topic = format!(
                "{} {} {kind}",
                subject.key(),
                owner.as_deref().unwrap_or_default()
            );
            let detail =
                (*kind != ChangeKind::Refreshed).then(|| self.add_detail(Some(&topic), detail));
            if !matches!(kind, ChangeKind::Refreshed | ChangeKind::Observed) {
                self.grown_topics.insert(topic);
            }
            let newest: BTreeMap<_, _> = listers
                .iter()
                .map(|lister| (&lister.id.name, lister))
                .collect();
            for Lister {
                id, published_at, ..
            } in newest.into_values()
            {
                let was_there =
                    last_look.is_some_and(|last_look| Timestamp(*published_at) <= last_look);
                let silent = (*kind == ChangeKind::Changed).then_some(was_there);
                self.log_sharing(
                    NewChange {
                        silent,
                        ..NewChange::new(*kind, &id.name, Some(&id.version))
                    },
                    detail,
                );
            }
        }
        Ok(())
    }

    /// In the order of the news, and then oldest first.
    async fn listers(&mut self, news: &[ObservedChange]) -> Result<Vec<Lister>> {
        let rows =
            news.iter()
                .enumerate()
                .map(|(number, ObservedChange { subject, owner, .. })| {
                    let whole_version = if let Subject::Entry(version) = subject {
                        Some(version)
                    } else {
                        None
                    };
                    row![number, subject.key(), owner.as_ref(), whole_version]
                });
        let query = sql!("WITH news (number, subject, owner, version) AS (").values(rows).push(
            ") SELECT n.number, v.name, v.version, v.published_at FROM news n CROSS JOIN subjects s CROSS JOIN versions v
               WHERE s.subject = n.subject AND COALESCE(n.owner = s.name, TRUE) AND v.name = s.name AND v.version = s.version
             UNION ALL SELECT n.number, v.name, v.version, v.published_at FROM news n CROSS JOIN versions v
               WHERE v.name = n.owner AND v.version = n.version
             ORDER BY 1, 4",
        );
        query.all(self).await
    }
}
