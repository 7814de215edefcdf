//! Converting the approvals of format 1, each of which held a copy of its lists.
//!
//! It needs digests that SQL cannot compute, so it follows migration 2 instead of being part of it.
//! Each batch commits by itself. If the process ends early, the next one to open goes on.

use std::collections::HashMap;

use mcpdex_holds::{
    ListRef, Member, Review, VersionFacts,
    format_1::{self, CopiedApproval, Unconverted},
    last_approval,
};
use mcpdex_model::{Digest, Observation, ServerName, Slug, Timestamp, Version, json};

use super::{
    facts::FactsLoader,
    member_rows::{self, members_of},
    references::ReferenceKeeper,
};
use crate::{
    Catalog, Result,
    tool_lists::{self, ItemList},
    tx::Tx,
    versions,
};

const NAMES_IN_A_BATCH: usize = 50;

#[derive(sqlx::FromRow)]
struct NameToConvert {
    #[sqlx(try_from = "String")]
    slug: Slug,
    #[sqlx(try_from = "String")]
    name: ServerName,
}

#[derive(sqlx::FromRow)]
struct CopiedRow {
    #[sqlx(try_from = "String")]
    version: Version,
    written_at: i64,
    is_held: bool,
    copied_approval: String,
}

struct Converter<'a> {
    tx: &'a mut Tx,
    facts: FactsLoader,
    /// By the digest of their text, because many approvals can be copies of one list.
    stored_tools: HashMap<Digest, ListRef>,
}

impl Catalog {
    pub(crate) async fn convert_copied_approvals(&self) -> Result<()> {
        loop {
            let query = sql!("SELECT DISTINCT slug, name FROM members WHERE needs_converting");
            let batch: Vec<NameToConvert> = query.limit(NAMES_IN_A_BATCH).all(self).await?;
            if batch.is_empty() {
                return Ok(());
            }

            let mut tx = self.begin().await?;
            let facts = FactsLoader::new(tx.now);
            let mut converter = Converter {
                tx: &mut tx,
                facts,
                stored_tools: HashMap::new(),
            };
            for NameToConvert { slug, name } in &batch {
                converter.convert_name(slug, name).await?;
            }
            tx.commit().await?;
        }
    }
}

impl Converter<'_> {
    /// Nothing is decided here, so what was served or held stays so.
    async fn convert_name(&mut self, slug: &Slug, name: &ServerName) -> Result<()> {
        self.convert_approvals(slug, name).await?;

        let stored = member_rows::fetch(slug, name, self.tx.into()).await?;
        let members = members_of(&stored);
        let mut candidate = None;
        if let Some(stored) = stored.iter().find(|stored| stored.is_candidate) {
            let current = self.load(name, &stored.member.version).await?;
            self.preserve_digest(slug, name, &members, &current).await?;
            candidate = Some(current);
        }
        ReferenceKeeper::default()
            .keep(
                self.tx,
                &mut self.facts,
                slug,
                name,
                &members,
                candidate.as_ref(),
            )
            .await?;

        let done = sql!(
            "UPDATE members SET needs_converting = FALSE WHERE slug = ? AND name = ?",
            slug,
            name
        );
        done.run(&mut *self.tx).await?;
        Ok(())
    }

    async fn convert_approvals(&mut self, slug: &Slug, name: &ServerName) -> Result<()> {
        let query = sql!(
            "SELECT version, written_at, hold IS NOT NULL AS is_held, copied_approval
             FROM members WHERE slug = ? AND name = ? AND copied_approval IS NOT NULL",
            slug,
            name,
        );
        let rows: Vec<CopiedRow> = query.all(&mut *self.tx).await?;
        let mut unconverted = Vec::new();
        for row in &rows {
            unconverted.push(self.read_approval(name, row).await?);
        }

        for (row, approval) in rows.iter().zip(format_1::convert(&unconverted)) {
            let update = sql!(
                "UPDATE members SET approved = ?, copied_approval = NULL
                 WHERE slug = ? AND name = ? AND version = ?",
                json::to_string(&approval),
                slug,
                name,
                &row.version,
            );
            update.run(&mut *self.tx).await?;
        }
        Ok(())
    }

    async fn read_approval(&mut self, name: &ServerName, row: &CopiedRow) -> Result<Unconverted> {
        let mut approval: CopiedApproval = serde_json::from_str(&row.copied_approval)?;
        let mut lists = Vec::new();
        for observation in &mut approval.observations {
            lists.push(self.store_lists(observation).await?);
        }

        Ok(Unconverted {
            approval,
            lists,
            facts: self.load(name, &row.version).await?.facts,
            is_held: row.is_held,
            at: Timestamp(row.written_at),
        })
    }

    /// So that a digest that was shown before the upgrade still approves the same facts.
    async fn preserve_digest(
        &mut self,
        slug: &Slug,
        name: &ServerName,
        members: &[Member],
        candidate: &VersionFacts,
    ) -> Result<()> {
        let review = Review::new(&candidate.facts, last_approval(members, &candidate.version));
        if review.digest == review.base_digest {
            return Ok(());
        }

        let update = sql!(
            "UPDATE members SET digest_at_upgrade = ? WHERE slug = ? AND name = ? AND version = ?",
            review.digest,
            slug,
            name,
            &candidate.version,
        );
        update.run(&mut *self.tx).await?;
        Ok(())
    }

    async fn store_lists(&mut self, observation: &mut Observation) -> Result<Vec<ListRef>> {
        let instructions = observation.instructions.clone();
        let mut stored = Vec::new();

        if let Some(prompts) = observation.prompts.take() {
            let list = ListRef::of_prompts(instructions.as_deref(), &prompts);
            self.tx
                .insert_list(&list.stored_as, &ItemList::of_prompts(prompts))
                .await?;
            stored.push(list);
        }
        if let Some(list) = ListRef::of_instructions(instructions.as_deref()) {
            let text = ItemList::of_instructions(instructions.unwrap_or_default());
            self.tx.insert_list(&list.stored_as, &text).await?;
            stored.push(list);
        }
        if let Some(tools) = ItemList::take_tools_from(observation) {
            stored.push(self.store_tools(&tools).await?);
        }
        Ok(stored)
    }

    async fn store_tools(&mut self, list: &ItemList) -> Result<ListRef> {
        let text_digest = Digest::of(json::to_string(list).as_bytes());
        if let Some(reference) = self.stored_tools.get(&text_digest) {
            return Ok(reference.clone());
        }

        let fingerprint = list.fingerprint();
        let digest = list.digest(Some(&fingerprint));
        self.tx.insert_list(&digest, list).await?;
        let summary = list.summary(digest, fingerprint);
        tool_lists::insert_summary(&summary, self.tx.into()).await?;

        self.stored_tools
            .insert(text_digest, summary.reference.clone());
        Ok(summary.reference)
    }

    async fn load(&mut self, name: &ServerName, version: &Version) -> Result<VersionFacts> {
        let facts = match versions::fetch_one(name, version, &mut *self.tx).await? {
            Some(stored) => self.facts.load(&stored, self.tx.into()).await?,
            None => Default::default(),
        };
        Ok(VersionFacts {
            version: version.clone(),
            facts,
        })
    }
}
