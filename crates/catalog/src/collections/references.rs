//! Seeing to it that the lists and comparisons that a name's members refer to are stored.

use std::collections::{BTreeSet, HashSet};

use mcpdex_holds::{Approval, ListChange, ListRef, Member, Review, VersionFacts, last_approval};
use mcpdex_model::{Digest, ServerName, Slug, VersionId};

use super::{
    facts::FactsLoader,
    member_rows::{self, members_of},
};
use crate::{Result, tx::Tx};

/// What the members of one name refer to.
#[derive(Default)]
struct References {
    lists: Vec<ListRef>,
    comparisons: Vec<ListChange>,
}

/// Deletes nothing until the end, because another name may be about to refer to it.
#[derive(Default)]
pub(super) struct ReferenceKeeper {
    released: Vec<Digest>,
}

impl References {
    /// With the candidate's facts, they include all that its review shows.
    fn of(members: &[Member], candidate: Option<&VersionFacts>) -> Self {
        let mut references = Self::default();
        for member in members {
            if let Some(approval) = member.clearance.approval() {
                references.lists.extend(approval.lists().cloned());
            }
            if let Some(hold) = member.clearance.hold() {
                references
                    .comparisons
                    .extend(hold.departure.list_changes.iter().cloned());
            }
        }

        if let Some(candidate) = candidate {
            let review = Review::new(&candidate.facts, last_approval(members, &candidate.version));
            let pending = review.departure.unwrap_or_default().list_changes;
            for change in pending.iter().chain(&review.new_lists) {
                references.lists.push(change.after.clone());
            }
            references.comparisons.extend(pending);
        }
        references
    }

    fn digests(&self) -> BTreeSet<Digest> {
        let lists = self.lists.iter().map(|list| list.stored_as.clone());
        lists
            .chain(self.comparisons.iter().map(ListChange::key))
            .collect()
    }
}

impl ReferenceKeeper {
    pub async fn keep(
        &mut self,
        tx: &mut Tx,
        facts: &mut FactsLoader,
        slug: &Slug,
        name: &ServerName,
        members: &[Member],
        candidate: Option<&VersionFacts>,
    ) -> Result<()> {
        let references = References::of(members, candidate);
        let wanted = references.digests();
        let retained = tx.retained(slug, name).await?;

        for list in &references.lists {
            if !retained.contains(&list.stored_as) {
                store_if_needed(tx, facts, list).await?;
            }
        }
        for change in &references.comparisons {
            if !retained.contains(&change.key()) {
                store_if_needed(tx, facts, &change.after).await?;
                tx.request_comparison(change).await?;
            }
        }

        let added: Vec<Digest> = wanted.difference(&retained).cloned().collect();
        let released: Vec<Digest> = retained.difference(&wanted).cloned().collect();
        tx.retain(slug, name, &added).await?;
        tx.stop_retaining(slug, name, &released).await?;
        self.released.extend(released);
        Ok(())
    }

    pub async fn delete_released(self, tx: &mut Tx) -> Result<()> {
        tx.delete_comparisons_if_unused(&self.released).await?;
        tx.delete_lists_if_unused(&self.released).await
    }
}

/// Tools are stored when they are observed, but the other lists only when they are referred to.
async fn store_if_needed(tx: &mut Tx, facts: &mut FactsLoader, list: &ListRef) -> Result<()> {
    if let Some(text) = facts.take_unstored(&list.stored_as, tx.into()).await? {
        tx.insert_list(&list.stored_as, &text).await?;
    }
    Ok(())
}

impl Tx {
    /// Takes erased text out of a name's approvals and holds, in every collection. What loses its
    /// approval is held. The caller has to delete what is unused afterwards.
    pub async fn erase_approvals(
        &mut self,
        name: &ServerName,
        erased_versions: &HashSet<&VersionId>,
        erased_lists: &BTreeSet<Digest>,
    ) -> Result<()> {
        let slugs = sql!("SELECT DISTINCT slug FROM members WHERE name = ?", name);
        for slug in slugs.parsed_column::<Slug>(&mut *self).await? {
            let mut members = member_rows::fetch(&slug, name, self.into()).await?;
            let is_erased = |member: &Member| {
                erased_versions.contains(&VersionId {
                    name: name.clone(),
                    version: member.version.clone(),
                })
            };

            // Another version's approval may have carried these lists over.
            let mut erased_lists = erased_lists.clone();
            for stored in members.iter().filter(|stored| is_erased(&stored.member)) {
                erased_lists.extend(approved_lists(&stored.member));
            }

            for stored in &mut members {
                let member = &mut stored.member;
                if is_erased(member) || !approved_lists(member).is_disjoint(&erased_lists) {
                    member.clearance.erase_approval(self.now);
                } else {
                    // A hold can quote any version of the name.
                    member.clearance.erase_differences(self.now);
                }
            }
            self.put_members(&slug, name, &members.iter().collect::<Vec<_>>())
                .await?;

            let wanted = References::of(&members_of(&members), None).digests();
            let retained = self.retained(&slug, name).await?;
            let released: Vec<Digest> = retained.difference(&wanted).cloned().collect();
            self.stop_retaining(&slug, name, &released).await?;
        }
        Ok(())
    }
}

/// An empty list has no text to erase.
fn approved_lists(member: &Member) -> BTreeSet<Digest> {
    let lists = member
        .clearance
        .approval()
        .into_iter()
        .flat_map(Approval::lists);
    lists
        .filter(|list| list.length > 0)
        .map(|list| list.stored_as.clone())
        .collect()
}
