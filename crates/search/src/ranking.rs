//! Puts the matches of a query in order, and picks one page of them.

use std::cmp::Ordering;

use tantivy::DocAddress;

use crate::{Query, Sort, snapshot::Row};

/// This many results of one publisher keep their scores. Each further one keeps less.
const UNDAMPED_PER_OWNER: usize = 3;
/// How many matches are damped at first, for each one that is wanted.
const FIRST_DEPTH_FACTOR: usize = 4;
/// How many times deeper each further attempt goes.
const DEPTH_GROWTH: usize = 8;

#[derive(Clone)]
pub struct Match<'a> {
    pub score: f32,
    pub address: DocAddress,
    pub row: &'a Row,
}

pub fn page<'a>(mut matches: Vec<Match<'a>>, query: &Query) -> Vec<Match<'a>> {
    let wanted = query.offset.saturating_add(query.limit);
    if query.sort == Sort::Relevance {
        matches = most_relevant(matches, wanted);
    } else {
        keep_first(&mut matches, wanted, |a, b| compare(query.sort, a, b));
    }
    matches.split_off(query.offset.min(matches.len()))
}

/// `Less` means that `a` comes first.
fn compare(sort: Sort, a: &Match, b: &Match) -> Ordering {
    let newest_first = || b.row.published.cmp(&a.row.published);
    let order = match sort {
        Sort::Relevance => b.score.total_cmp(&a.score).then_with(newest_first),
        Sort::Newest => b.row.first_published.cmp(&a.row.first_published),
        Sort::Changed => b.row.changed.cmp(&a.row.changed),
        Sort::Name => Ordering::Equal,
        Sort::Title => a.row.title.cmp(&b.row.title),
    };
    order.then_with(|| a.row.name.cmp(&b.row.name))
}

fn by_relevance(a: &Match, b: &Match) -> Ordering {
    compare(Sort::Relevance, a, b)
}

/// The best `wanted` matches after damping, in order.
///
/// Damping all matches would mean sorting them all, so only the best few are damped. Damping never
/// raises a score. So the result is right once its last score is as high as any that was left out.
fn most_relevant(mut matches: Vec<Match<'_>>, wanted: usize) -> Vec<Match<'_>> {
    let mut depth = wanted.saturating_mul(FIRST_DEPTH_FACTOR);
    while depth < matches.len() {
        let (best, next_best, _rest) = matches.select_nth_unstable_by(depth, by_relevance);
        let best = best_after_damping(best.to_vec(), wanted);

        let is_settled = best.last().is_none_or(|last| last.score >= next_best.score);
        if is_settled {
            return best;
        }
        depth = depth.saturating_mul(DEPTH_GROWTH);
    }
    best_after_damping(matches, wanted)
}

/// Lowers the scores of each publisher's later results, so that no publisher fills a page.
fn best_after_damping(mut matches: Vec<Match<'_>>, wanted: usize) -> Vec<Match<'_>> {
    matches.sort_unstable_by(|a, b| {
        let by_owner = a.row.owner.cmp(&b.row.owner);
        by_owner.then_with(|| by_relevance(a, b))
    });
    for of_one_owner in matches.chunk_by_mut(|a, b| a.row.owner == b.row.owner) {
        let damped = of_one_owner.iter_mut().skip(UNDAMPED_PER_OWNER);
        for (divisor, found) in (2_u32..).zip(damped) {
            found.score /= divisor as f32;
        }
    }

    keep_first(&mut matches, wanted, by_relevance);
    matches
}

/// Like sorting and then truncating to `count`, but it sorts only what is kept.
pub fn keep_first<T>(items: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> Ordering) {
    if items.len() > count {
        items.select_nth_unstable_by(count, &order);
        items.truncate(count);
    }
    items.sort_unstable_by(order);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a0` to `a49` are one publisher's, and score 100 down to 51. `b` is another's, and scores 49.
    fn page_of_crowded_results(offset: usize, limit: usize) -> Vec<String> {
        let row = |short_name: &str, owner| Row {
            name: format!("com.example/{short_name}").parse().unwrap(),
            owner,
            title: short_name.into(),
            first_published: 0,
            published: 0,
            changed: 0,
        };
        let mut rows: Vec<Row> = (0..50).map(|n| row(&format!("a{n}"), 1)).collect();
        rows.push(row("b", 2));

        let scores = (51..=100).rev().chain([49]);
        let matches = rows.iter().zip(scores).map(|(row, score)| Match {
            score: score as f32,
            address: DocAddress::new(0, 0),
            row,
        });
        let query = Query {
            offset,
            ..Query::new("", limit)
        };
        page(matches.collect(), &query)
            .iter()
            .map(|found| mcpdex_model::name::short(&found.row.name).to_owned())
            .collect()
    }

    #[test]
    fn one_publisher_cannot_fill_a_page() {
        assert_eq!(page_of_crowded_results(0, 5), ["a0", "a1", "a2", "b", "a3"]);
    }

    #[test]
    fn short_pages_add_up_to_a_long_one() {
        let short_pages: Vec<String> = (0..60)
            .flat_map(|offset| page_of_crowded_results(offset, 1))
            .collect();
        assert_eq!(short_pages, page_of_crowded_results(0, 60));
    }
}
