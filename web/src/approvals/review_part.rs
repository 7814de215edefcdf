//! A long review comes in parts. Only the last part has the button that approves.
//!
//! So the link to the next part has a seal, which fits only one session. Otherwise anyone could send
//! an approver straight to the last part, which has the mildest differences.

use mcpdex_catalog::{ExpectedDigest, ReviewRange};
use mcpdex_model::{Digest, diff::Difference, json};
use mcpdex_service::{Answer, FromQuery, Params, Problem};

use super::form::TypedReason;
use crate::{budget::PageBudget, differences::DifferenceList, links::Href, page::Layout};

const PART_LENGTH: usize = 200;
const PART_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct ReviewParams {
    /// How many differences the parts before have shown.
    after: usize,
    /// The digest on the parts before.
    digest: Option<String>,
    /// What a refused form had. It goes along to the last part.
    pub reason: TypedReason,
    seal: Option<String>,
}

impl FromQuery for ReviewParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            after: params.number("after", 0..=u32::MAX as usize).unwrap_or(0),
            digest: params.text("digest"),
            reason: TypedReason::from_query(params)?,
            seal: params.text("seal"),
        })
    }
}

impl ReviewParams {
    /// The first part, after a form was refused.
    pub fn keeping(reason: &TypedReason) -> Self {
        Self {
            reason: TypedReason(reason.0.clone()),
            ..Self::default()
        }
    }

    /// Whether the link skips differences or fills in a reason, and was not made for this session.
    pub fn is_from_elsewhere(&self, layout: &Layout) -> bool {
        if self.after == 0 && self.reason.0.is_empty() {
            return false;
        }
        let digest = self.digest.as_deref().unwrap_or_default();
        let (Some(given), Some(expected)) = (&self.seal, self.seal_for(layout, digest, self.after))
        else {
            return true;
        };
        // Digests are compared, so that timing tells nothing.
        Digest::of(given.as_bytes()) != Digest::of(expected.as_bytes())
    }

    /// `None` without a session.
    fn seal_for(&self, layout: &Layout, digest: &str, after: usize) -> Option<Digest> {
        let key = layout.link_key.as_ref()?;
        let sealed = json::to_string(&(key, &layout.path, digest, after, &self.reason.0));
        Some(Digest::of(sealed.as_bytes()))
    }

    pub fn range(&self) -> ReviewRange {
        ReviewRange {
            offset: self.after,
            max_length: PART_LENGTH,
            max_bytes: PART_BYTES,
            digest: ExpectedDigest::from_typed(self.digest.as_deref()),
            max_list_bytes: None,
        }
    }

    /// `digest` is the review's, and `total` counts the differences in all its parts.
    pub fn part(
        &self,
        layout: &Layout,
        digest: &str,
        differences: &[Difference],
        total: usize,
    ) -> Answer<ReviewPart> {
        if self.after > 0 && differences.is_empty() {
            let detail = "This review has fewer differences; start at its first page";
            return Err(Problem::new(404, detail));
        }

        let last = self.after + differences.len();
        // A page for somebody who has not signed in is cached and shared, so it has no seal.
        let seal = layout
            .caller
            .as_ref()
            .and(self.seal_for(layout, digest, last));
        let next = Href::to(&layout.path)
            .param("after", &last.to_string())
            .param("digest", digest)
            .param("reason", &self.reason.0)
            .param("seal", seal.as_deref().unwrap_or_default());
        Ok(ReviewPart {
            differences: DifferenceList::first(differences, PART_LENGTH, &mut PageBudget::new()),
            first: self.after + 1,
            last,
            total,
            next: (last < total).then(|| next.into()),
            digest: digest.to_owned(),
        })
    }
}

pub struct ReviewPart {
    pub differences: DifferenceList,
    /// The numbers of its first and its last difference, counted from 1.
    pub first: usize,
    pub last: usize,
    pub total: usize,
    pub next: Option<String>,
    pub digest: String,
}

impl ReviewPart {
    pub fn is_whole(&self) -> bool {
        self.first == 1 && self.next.is_none()
    }
}
