//! Making a collection what its file says, and removing it.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use mcpdex_holds::Trigger;
use mcpdex_model::{
    ServerName, Slug,
    audit::{AuditAction, AuditRecord},
    change::ChangeKind,
    collection::{CollectionSpec, Selector},
    json,
};
use serde::Serialize;

use super::{Act, Collection, decisions::Decider};
use crate::{
    Catalog, CatalogError, Result,
    advisories::fetch_dates,
    random::random_hex,
    tx::{NewChange, Tx},
};

/// A file with no more names is applied at once, however long that takes.
const NAMES_PER_STEP: usize = 150;
/// A step of a larger file ends early after this time, since publishes wait for it.
const STEP_TIME: Duration = Duration::from_millis(300);
/// Another process that waits for SQLite's lock asks for it every 100 ms.
const PAUSE_BETWEEN_STEPS: Duration = Duration::from_millis(110);

const NO_ADVISORIES: &str = "no advisories are loaded, so `no_advisory_from` keeps nothing out yet; \
    serve with --advisories osv, or run `mcpdex advisories import`";

/// What applying a file does.
#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    /// The collection's base URL, below the registry's.
    pub path: String,
    pub created: bool,
    /// Of the file, as opposed to the servers that it selects.
    pub changed: bool,
    /// Each as `name@version`.
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub held: Vec<String>,
    pub warnings: Vec<String>,
    /// What the file lacks, and stays in because it was approved by request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
    /// What the file selects, and stays out because an approver removed it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub kept_out: Vec<ServerName>,
}

impl Applied {
    /// For the audit record.
    fn summary(&self) -> String {
        let outcome = if self.created { "Created" } else { "Updated" };
        let added = self.added.len();
        let removed = self.removed.len();
        format!("{outcome}, with {added} added and {removed} removed")
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ApplyMode {
    Commit,
    /// Says what would change, and stores nothing.
    DryRun,
}

/// A file that is being applied.
struct Application<'a> {
    act: Act<'a>,
    /// The collection as it is now in force.
    spec: CollectionSpec,
    /// As it was in force when a file was last applied to the end.
    spec_before: Option<CollectionSpec>,
    has_several_steps: bool,
    applied: Applied,
}

impl Catalog {
    /// Makes the collection what `file` says. Only what the file newly selects is approved.
    ///
    /// Many servers are decided in steps, so that other writes get a turn. If it is cut off, applying
    /// the file again goes on from there.
    pub async fn apply_collection(
        &self,
        file: CollectionSpec,
        act: Act<'_>,
        mode: ApplyMode,
    ) -> Result<Applied> {
        let mut tx = self.begin().await?;
        let (mut application, names) = tx.begin_applying(&file, act).await?;
        let mut left = tx.apply_step(&mut application, &names).await?;

        if application.has_several_steps {
            tx.begin_steps(&application).await?;
        }
        while !left.is_empty() {
            end_step(tx, mode).await?;
            tokio::time::sleep(PAUSE_BETWEEN_STEPS).await;
            tx = self.begin().await?;
            tx.resume_applying(&file, &mut application, mode).await?;
            left = tx.apply_step(&mut application, left).await?;
        }

        tx.finish_applying(&application).await?;
        if application.has_several_steps {
            tx.touch_latecomers(&application.spec, &names).await?;
        }
        end_step(tx, mode).await?;
        if mode == ApplyMode::Commit {
            // Each step has queued too few crawls to do this itself.
            self.analyze_queue_after(names.len() as u64).await;
        }
        Ok(application.applied)
    }

    pub async fn remove_collection(&self, slug: &Slug, act: Act<'_>) -> Result<()> {
        let mut tx = self.begin().await?;
        let removed = sql!("DELETE FROM collections WHERE slug = ?", slug)
            .run(&mut tx)
            .await?;
        if removed == 0 {
            return Err(CatalogError::no_such_collection(slug));
        }

        sql!("DELETE FROM members WHERE slug = ?", slug)
            .run(&mut tx)
            .await?;
        sql!("DELETE FROM retained WHERE kept_by = ?", slug)
            .run(&mut tx)
            .await?;
        sql!("DELETE FROM requests WHERE slug = ?", slug)
            .run(&mut tx)
            .await?;
        tx.orphan_audit(slug).await?;
        tx.drop_all_unlisted(slug).await?;
        tx.delete_all_unused().await?;
        tx.log_collection(ChangeKind::CollectionRemoved, slug, act);
        tx.audit(act.record(&tx, AuditAction::Deleted, slug));
        tx.commit().await
    }
}

/// A dry run rolls each step back.
async fn end_step(tx: Tx, mode: ApplyMode) -> Result<()> {
    match mode {
        ApplyMode::Commit => tx.commit().await,
        ApplyMode::DryRun => Ok(()),
    }
}

fn label(selector: &Selector) -> String {
    let label = selector.url_or_package().unwrap_or(&selector.name);
    label.to_owned()
}

/// Applying the same file again approves nothing.
fn trigger_for(
    name: &ServerName,
    before: Option<&CollectionSpec>,
    now: &CollectionSpec,
) -> Trigger {
    let Some(before) = before.filter(|before| before.hold_on_change) else {
        return Trigger::AddedToFile;
    };

    match (before.selector_for(name), now.selector_for(name)) {
        (Some(before), Some(now)) if before.version == now.version => Trigger::Change,
        _ => Trigger::AddedToFile,
    }
}

impl Tx {
    /// Stores the file. Returns the names that have to be decided, in order.
    async fn begin_applying<'a>(
        &mut self,
        file: &CollectionSpec,
        act: Act<'a>,
    ) -> Result<(Application<'a>, Vec<ServerName>)> {
        let slug = &file.slug;
        let before = super::fetch_one(slug, self.into()).await?;
        let spec_before = match &before {
            Some(before) if before.is_unfinished => self.spec_before_unfinished(slug).await?,
            Some(before) => Some(before.spec.clone()),
            None => None,
        };

        let collection = self.store_collection(file, before.as_ref()).await?;
        let spec = &collection.spec;
        let has_changed =
            spec_before.as_ref() != Some(spec) || before.is_none_or(|before| before.spec != *spec);
        if has_changed {
            self.log_collection(ChangeKind::CollectionApplied, slug, act);
        }

        let mut warnings = self.add_unlisted_of(spec).await?;
        let selection = self.select(spec).await?;
        warnings.extend(selection.warnings);
        if spec.rules.no_advisory_from.is_some() && fetch_dates(self.into()).await?.is_empty() {
            warnings.push(NO_ADVISORIES.into());
        }
        let mut names = selection.names;
        names.extend(self.member_names(slug).await?);
        // What the file drops goes first, so that it does not stay served if the rest is cut off.
        let mut names: Vec<ServerName> = names.into_iter().collect();
        names.sort_by_cached_key(|name| spec.selector_for(name).is_some());

        let applied = Applied {
            path: format!("/c/{}", collection.key()),
            created: spec_before.is_none(),
            changed: has_changed,
            warnings,
            kept: collection.beyond_file.iter().map(label).collect(),
            kept_out: collection.amendments.kept_out_of(file),
            ..Applied::default()
        };
        let application = Application {
            act,
            spec: collection.spec,
            spec_before,
            has_several_steps: names.len() > NAMES_PER_STEP,
            applied,
        };
        Ok((application, names))
    }

    async fn begin_steps(&mut self, application: &Application<'_>) -> Result<()> {
        let slug = &application.spec.slug;
        self.mark_unfinished(slug, application.spec_before.as_ref())
            .await?;

        if application.applied.changed {
            self.audit(AuditRecord {
                note: Some("Began, in steps. Another record follows the last step".into()),
                ..application.act.record(self, AuditAction::Applied, slug)
            });
        }
        Ok(())
    }

    /// Has the commit decide the servers that were first published between the steps.
    async fn touch_latecomers(
        &mut self,
        spec: &CollectionSpec,
        decided: &[ServerName],
    ) -> Result<()> {
        let mut names = self.select(spec).await?.names;
        for name in decided {
            names.remove(name);
        }
        self.touched.extend(names.iter().map(ServerName::to_string));
        Ok(())
    }

    /// Takes in what approvers have done since the last step.
    async fn resume_applying(
        &mut self,
        file: &CollectionSpec,
        application: &mut Application<'_>,
        mode: ApplyMode,
    ) -> Result<()> {
        if mode == ApplyMode::DryRun {
            self.add_unlisted_of(&application.spec).await?;
            return Ok(());
        }

        let is_still_ours = sql!(
            "SELECT 1 FROM collections WHERE slug = ? AND spec = ?",
            &file.slug,
            json::to_string(file)
        );
        if !is_still_ours.exists(&mut *self).await? {
            return Err(CatalogError::Conflict(format!(
                "{} was removed or given another file meanwhile; apply this one again if it should count",
                file.slug
            )));
        }
        application.spec = self.existing_collection(&file.slug).await?.spec;
        Ok(())
    }

    /// Decides the first of the names, and returns those that are left.
    async fn apply_step<'n>(
        &mut self,
        application: &mut Application<'_>,
        names: &'n [ServerName],
    ) -> Result<&'n [ServerName]> {
        let Application {
            act,
            spec,
            spec_before,
            has_several_steps,
            applied,
        } = application;
        let step = &names[..names.len().min(NAMES_PER_STEP)];
        let served_before = self.served_labels(&spec.slug, step).await?;

        let started = Instant::now();
        let mut decided = 0;
        let mut decider = Decider::new(self, Some(*act));
        for name in step {
            let trigger = trigger_for(name, spec_before.as_ref(), spec);
            decider.decide(spec, name, trigger).await?;
            decided += 1;
            if *has_several_steps && started.elapsed() > STEP_TIME {
                break;
            }
        }
        decider.finish().await?;
        // A first look can count as approved, so it must not wait for the schedule.
        self.enqueue_members(&spec.slug, &step[..decided]).await?;

        let served = self.served_labels(&spec.slug, step).await?;
        applied
            .added
            .extend(served.difference(&served_before).cloned());
        applied
            .removed
            .extend(served_before.difference(&served).cloned());
        if spec.hold_on_change {
            let held = sql!(
                "SELECT name || '@' || version FROM members
                 WHERE slug = ? AND is_candidate AND hold IS NOT NULL",
                &spec.slug,
            );
            let held = held
                .bind_list(" AND name IN ", &step[..decided])
                .push(" ORDER BY name");
            applied.held.extend(held.column::<String>(self).await?);
        }
        Ok(&names[decided..])
    }

    async fn finish_applying(&mut self, application: &Application<'_>) -> Result<()> {
        let Application {
            act, spec, applied, ..
        } = application;
        self.mark_finished(&spec.slug).await?;
        if !applied.changed {
            return Ok(());
        }

        // Whoever read the collection after the first step has to read it again.
        if application.has_several_steps {
            self.log_collection(ChangeKind::CollectionApplied, &spec.slug, *act);
        }
        self.audit(AuditRecord {
            note: Some(applied.summary()),
            ..act.record(self, AuditAction::Applied, &spec.slug)
        });
        Ok(())
    }

    async fn store_collection(
        &mut self,
        spec: &CollectionSpec,
        before: Option<&Collection>,
    ) -> Result<Collection> {
        // A link that was withdrawn must not come back to life.
        let secret = match before {
            Some(before) if before.spec.access == spec.access => before.secret.clone(),
            _ => random_hex(16)?,
        };

        let amendments = before.map(|before| before.amendments.clone());
        let amendments = amendments.unwrap_or_default().after_applying(spec);

        let upsert = sql!(
            "INSERT INTO collections (slug, spec, amendments, secret) VALUES (?, ?, ?, ?)
             ON CONFLICT (slug) DO UPDATE
             SET spec = excluded.spec, amendments = excluded.amendments, secret = excluded.secret",
            &spec.slug,
            json::to_string(spec),
            json::to_string(&amendments),
            &secret,
        );
        upsert.run(self).await?;
        Ok(Collection::new(spec.clone(), amendments, secret))
    }

    fn log_collection(&mut self, kind: ChangeKind, slug: &Slug, act: Act<'_>) {
        self.log(NewChange::new(kind, slug, None), Some(&act.detail(slug)));
    }

    /// The highest served version of each name, as `name@version`.
    async fn served_labels(
        &mut self,
        slug: &Slug,
        names: &[ServerName],
    ) -> Result<BTreeSet<String>> {
        let query = sql!(
            "SELECT name || '@' || version FROM members WHERE slug = ? AND served AND is_latest",
            slug
        );
        let labels = query.bind_list(" AND name IN ", names).column(self).await?;
        Ok(labels.into_iter().collect())
    }

    async fn member_names(&mut self, slug: &Slug) -> Result<Vec<ServerName>> {
        sql!("SELECT DISTINCT name FROM members WHERE slug = ?", slug)
            .parsed_column(self)
            .await
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::collection::CollectionFile;

    use super::*;

    fn spec(lines: &str) -> CollectionSpec {
        let file = CollectionFile::parse(format!("slug = 'list'\n{lines}").as_bytes());
        file.unwrap().checked().unwrap()
    }

    #[test]
    fn a_file_approves_only_what_it_newly_selects() {
        let now = spec("hold_on_change = true\nservers = [{name = 'com.example/a'}]");
        let cases = [
            (
                "hold_on_change = true\nservers = [{name = 'com.example/a'}]",
                Trigger::Change,
            ),
            (
                "hold_on_change = true\nservers = [{name = 'com.example/*'}]",
                Trigger::Change,
            ),
            ("hold_on_change = true", Trigger::AddedToFile),
            ("servers = [{name = 'com.example/a'}]", Trigger::AddedToFile),
            (
                "hold_on_change = true\nservers = [{name = 'com.example/a', version = '1'}]",
                Trigger::AddedToFile,
            ),
        ];

        let name = "com.example/a".parse().unwrap();
        assert_eq!(trigger_for(&name, None, &now), Trigger::AddedToFile);
        for (before, expected) in cases {
            assert_eq!(
                trigger_for(&name, Some(&spec(before)), &now),
                expected,
                "{before}"
            );
        }
    }
}
