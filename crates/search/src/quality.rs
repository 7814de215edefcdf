//! A factor that a server's score is multiplied by. It stays near 1, so it only settles near ties.

use mcpdex_model::{Outcome, Status, facts::Facts};

const ALIVE: f64 = 1.05;
const DOWN: f64 = 0.85;
const VERIFIED: f64 = 1.05;
const DEPRECATED: f64 = 0.8;
const ARCHIVED: f64 = 0.9;
const BONUS_PER_TENFOLD_STARS: f64 = 0.02;

pub struct QualitySignals<'a> {
    pub outcome: Option<Outcome>,
    pub is_verified: bool,
    pub status: Status,
    pub facts: &'a Facts,
}

impl QualitySignals<'_> {
    pub fn factor(&self) -> f64 {
        let mut factor = 1.0;
        if self.outcome.is_some_and(|outcome| outcome.is_alive()) {
            factor *= ALIVE;
        }
        if self.outcome.is_some_and(|outcome| outcome.is_down()) {
            factor *= DOWN;
        }
        if self.is_verified {
            factor *= VERIFIED;
        }
        if self.status == Status::Deprecated {
            factor *= DEPRECATED;
        }

        // Anyone can name a popular repository, so only the publisher's own counts.
        if let Some(repository) = &self.facts.repository
            && repository.is_publishers
        {
            if repository.archived {
                factor *= ARCHIVED;
            }
            factor *= 1.0 + BONUS_PER_TENFOLD_STARS * (1.0 + repository.stars as f64).log10();
        }
        factor
    }
}
