//! Sorts servers into categories.
//!
//! `table` describes each category. `keywords` scores a server's words against it, and `examples`
//! scores the server's vector. This file adds the two, and picks the best.

mod examples;
mod keywords;
mod table;

pub(crate) use examples::{Affinity, Examples};
use mcpdex_model::Server;
pub use table::{CATEGORIES, Category};

const MAX_CATEGORIES: usize = 2;

/// What one keyword in the description is worth, in the standard deviations of an [`Affinity`].
const KEYWORD_SCORE: f32 = 3.0;
/// One hint in the description is enough, when there is nothing else to go by.
const MIN_SCORE_BY_WORDS: f32 = 1.8;
/// Some category is always the most alike, so it has to stand out.
const MIN_SCORE_WITH_AFFINITY: f32 = 2.2;
/// A second category needs this share of the first one's score.
const MIN_SHARE_OF_BEST: f32 = 0.6;

/// A figure for each category, in the order of [`CATEGORIES`].
type Scores = [f32; CATEGORIES.len()];

pub fn find(slug: &str) -> Option<&'static Category> {
    CATEGORIES.iter().find(|category| category.slug == slug)
}

/// The slugs of a server's categories: those that its publisher chose, or else those that fit it
/// best. A server that has no vector has no affinity, and its words decide alone.
pub(crate) fn categorise(
    server: &Server,
    tools: &[&str],
    affinity: Option<&Affinity>,
) -> Vec<&'static str> {
    let chosen = chosen_by_publisher(server);
    if !chosen.is_empty() {
        return chosen;
    }
    best_fitting(keywords::points(server, tools), affinity)
}

fn chosen_by_publisher(server: &Server) -> Vec<&'static str> {
    server
        .categories
        .iter()
        .filter_map(|slug| find(slug))
        .map(|category| category.slug)
        .take(MAX_CATEGORIES)
        .collect()
}

fn best_fitting(points: Scores, affinity: Option<&Affinity>) -> Vec<&'static str> {
    // Each further keyword adds less.
    let mut scores = points.map(|points| KEYWORD_SCORE * points.sqrt());

    let Some(affinity) = affinity else {
        return best_slugs(&scores, MIN_SCORE_BY_WORDS);
    };
    for (score, alike) in scores.iter_mut().zip(affinity.categories) {
        *score += alike;
    }
    best_slugs(&scores, MIN_SCORE_WITH_AFFINITY.max(affinity.no_subject))
}

fn best_slugs(scores: &Scores, min_score: f32) -> Vec<&'static str> {
    let best = scores.iter().copied().fold(0.0, f32::max);
    let needed = min_score.max(best * MIN_SHARE_OF_BEST);

    let mut indexes: Vec<usize> = (0..scores.len())
        .filter(|&index| scores[index] >= needed)
        .collect();
    indexes.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    indexes.truncate(MAX_CATEGORIES);
    indexes
        .iter()
        .map(|&index| CATEGORIES[index].slug)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures of some categories, by slug.
    type Figures<'a> = &'a [(&'a str, f32)];

    fn scores(figures: Figures) -> Scores {
        std::array::from_fn(|index| {
            let slug = CATEGORIES[index].slug;
            let figure = figures.iter().find(|(named, _)| *named == slug);
            figure.map_or(0.0, |(_, value)| *value)
        })
    }

    #[test]
    fn words_alone_give_the_best_two_categories_with_enough_points() {
        let cases: [(Figures, &[&str]); 6] = [
            (&[], &[]),
            (&[("places", 0.2)], &[]),
            (&[("places", 0.4)], &["places"]),
            (&[("code", 1.0), ("law", 2.0)], &["law", "code"]),
            (&[("code", 1.0), ("law", 3.0)], &["law"]),
            (
                &[("code", 1.0), ("web", 1.0), ("law", 1.0)],
                &["code", "web"],
            ),
        ];
        for (points, expected) in cases {
            assert_eq!(best_fitting(scores(points), None), expected, "{points:?}");
        }
    }

    #[test]
    fn affinity_adds_to_the_words_and_takes_away() {
        let cases: [(Figures, Figures, f32, &[&str]); 5] = [
            (&[], &[("games", 3.0)], 0.0, &["games"]),
            (&[], &[("games", 2.0)], 0.0, &[]),
            (&[("web", 0.4)], &[("web", -1.0)], 0.0, &[]),
            (
                &[("web", 1.0), ("law", 1.0)],
                &[("law", 3.0)],
                0.0,
                &["law"],
            ),
            (&[("media", 0.4)], &[("media", 1.0)], 4.0, &[]),
        ];
        for (points, alike, no_subject, expected) in cases {
            let affinity = Affinity {
                categories: scores(alike),
                no_subject,
            };
            let slugs = best_fitting(scores(points), Some(&affinity));
            assert_eq!(slugs, expected, "{points:?} and {alike:?}");
        }
    }
}
