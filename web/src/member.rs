//! A member of a collection, as the collection's page and the member's review show it.

use mcpdex_catalog::{Member, MemberState};
use mcpdex_model::{Slug, collection::is_unlisted};

use crate::{chips::Chip, links::version_page};

pub struct ShownMember {
    pub member: Member,
    pub review_href: String,
    /// Only a held member has one.
    pub approve_command: Option<String>,
    /// Safety findings that were left out for lack of room.
    pub omitted_findings: usize,
}

impl ShownMember {
    pub fn new(slug: &Slug, member: Member) -> Self {
        let is_held = member.state == MemberState::Held;
        Self {
            review_href: format!("/c/{slug}/review/{}", member.name),
            approve_command: is_held.then(|| approve_command(slug, &member)),
            omitted_findings: 0,
            member,
        }
    }

    pub fn keep_findings(&mut self, limit: usize) {
        let findings = &mut self.member.findings;
        self.omitted_findings = findings.len().saturating_sub(limit);
        findings.truncate(limit);
    }

    /// An unlisted server has no page in the whole registry, so its review stands in for one.
    pub fn href(&self) -> String {
        if is_unlisted(&self.member.name) {
            return self.review_href.clone();
        }
        version_page(&self.member.name, &self.member.version)
    }

    pub fn advisories(&self) -> Option<Chip> {
        let packages = self.member.advisories.iter();
        let all = packages.flat_map(|package| &package.advisories);
        Chip::advisories(&all.map(|advisory| advisory.severity).collect())
    }

    pub fn is_served(&self) -> bool {
        self.member.state == MemberState::Served
    }

    /// The causes as they are now, if they are no longer those of the hold.
    pub fn new_causes(&self) -> Option<String> {
        let hold = self.member.hold.as_ref()?;
        let pending = self.member.pending.as_ref()?;
        (pending.causes != hold.causes).then(|| pending.causes.join("; "))
    }
}

fn approve_command(slug: &Slug, member: &Member) -> String {
    mcpdex_install::shell([
        "mcpdex",
        "collection",
        "approve",
        slug,
        &member.name,
        "--digest",
        &member.digest,
    ])
}
