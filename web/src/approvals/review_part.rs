//! A long review comes in parts. Only the last part has the button that approves.

use mcpdex_catalog::{ExpectedDigest, ReviewRange};
use mcpdex_model::diff::Difference;
use mcpdex_service::{Answer, FromQuery, Params, Problem};

use super::form::TypedReason;
use crate::{budget::PageBudget, differences::DifferenceList, links::Href};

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
}

impl FromQuery for ReviewParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            after: params.number("after", 0..=u32::MAX as usize).unwrap_or(0),
            digest: params.text("digest"),
            reason: TypedReason::from_query(params)?,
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

    pub fn range(&self) -> ReviewRange {
        ReviewRange {
            offset: self.after,
            max_length: PART_LENGTH,
            max_bytes: PART_BYTES,
            digest: ExpectedDigest::from_typed(self.digest.as_deref()),
        }
    }

    /// `path` and `digest` are the review's, and `total` counts the differences in all its parts.
    pub fn part(
        &self,
        path: &str,
        digest: &str,
        differences: &[Difference],
        total: usize,
    ) -> Answer<ReviewPart> {
        if self.after > 0 && differences.is_empty() {
            let detail = "This review has fewer differences; start at its first page";
            return Err(Problem::new(404, detail));
        }

        let last = self.after + differences.len();
        let next = Href::to(path)
            .param("after", &last.to_string())
            .param("digest", digest)
            .param("reason", &self.reason.0);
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
