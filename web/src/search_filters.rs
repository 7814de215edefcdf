//! The filters beside search results. The count beside a link is the count behind it.

use mcpdex_search::{Facet, Query, Results, Sort};
use mcpdex_service::{Answer, Registry};

use crate::{links::Href, wording};

/// Categories are a fixed list, and are all shown.
const MAX_VALUES_PER_FACET: usize = 10;

/// The most common values of one facet.
pub struct FilterGroup {
    pub title: &'static str,
    pub choices: Vec<FilterChoice>,
    /// The page of all values, if some are left out.
    pub more_href: Option<String>,
}

pub struct FilterChoice {
    pub text: String,
    /// Turns an active value off. Any other value takes the place of its group's active ones.
    pub href: String,
    /// How many servers `href` leads to. `None` for an active value.
    pub count: Option<usize>,
    /// Accepts this value as well as its group's active ones, if there are any.
    pub add_href: Option<String>,
}

/// A search, and the page that it is made on.
#[derive(Clone)]
pub struct SearchLink<'a> {
    pub path: &'a str,
    pub search: Query,
}

impl SearchLink<'_> {
    pub fn href(&self, page: usize) -> String {
        let mut href = Href::to(self.path).param("q", &self.search.text);
        for (facet, value) in &self.search.filters {
            href = href.param(facet.as_str(), value);
        }
        if self.search.sort != Sort::Relevance {
            href = href.param("sort", self.search.sort.as_str());
        }
        href.page(page).into()
    }

    pub fn with(&self, facet: Facet, value: &str) -> Self {
        let mut link = self.clone();
        link.search.filters.push((facet, value.to_owned()));
        link
    }

    pub fn without_facet(&self, facet: Facet) -> Self {
        let mut link = self.clone();
        link.search.filters.retain(|(other, _)| *other != facet);
        link
    }

    pub fn active_filters(&self) -> Vec<FilterChoice> {
        let filters = self.search.filters.iter();
        filters
            .map(|(facet, value)| self.active_choice(*facet, value))
            .collect()
    }

    fn active_values(&self, facet: Facet) -> Vec<&str> {
        let of_facet = self
            .search
            .filters
            .iter()
            .filter(|(other, _)| *other == facet);
        of_facet.map(|(_, value)| value.as_str()).collect()
    }

    fn active_choice(&self, facet: Facet, value: &str) -> FilterChoice {
        let filter = (facet, value.to_owned());
        let mut link = self.clone();
        link.search.filters.retain(|other| *other != filter);

        FilterChoice {
            text: wording::facet_value(facet, value),
            href: link.href(1),
            count: None,
            add_href: None,
        }
    }

    /// `values` were counted without the facet's own filters.
    fn choices(&self, facet: Facet, values: &[(String, usize)]) -> Vec<FilterChoice> {
        let active = self.active_values(facet);
        let others = self.without_facet(facet);

        let mut choices = Vec::new();
        for (value, count) in values {
            if active.contains(&value.as_str()) {
                choices.push(self.active_choice(facet, value));
                continue;
            }
            choices.push(FilterChoice {
                text: wording::facet_value(facet, value),
                href: others.with(facet, value).href(1),
                count: Some(*count),
                add_href: (!active.is_empty()).then(|| self.with(facet, value).href(1)),
            });
        }
        choices
    }
}

/// Spells each filter as the index does, and drops repeats.
pub fn normalise(search: &mut Query) {
    for (facet, value) in std::mem::take(&mut search.filters) {
        let filter = (facet, facet.normalise(&value));
        if !search.filters.contains(&filter) {
            search.filters.push(filter);
        }
    }
}

/// The path of the page that lists every value of a facet.
pub fn values_path(facet: Facet) -> String {
    format!("/search/{facet}")
}

/// `whole` is `current` with the page's fixed filter, which is not offered as a choice. `found`
/// is what it matches.
pub async fn groups(
    registry: &Registry,
    current: &SearchLink<'_>,
    whole: &SearchLink<'_>,
    found: &Results,
) -> Answer<Vec<FilterGroup>> {
    let mut groups = Vec::new();
    for &facet in Facet::ALL {
        let others = whole.without_facet(facet).search;
        let values = if !current.active_values(facet).is_empty() {
            count_values(registry, facet, &others).await?
        } else if whole.active_values(facet).is_empty() {
            found.facets.get(&facet).cloned().unwrap_or_default()
        } else {
            Vec::new()
        };
        if values.is_empty() {
            continue;
        }

        let shown = match facet {
            Facet::Category => values.len(),
            _ => values.len().min(MAX_VALUES_PER_FACET),
        };
        let all_values = SearchLink {
            path: &values_path(facet),
            search: others,
        };
        groups.push(FilterGroup {
            title: wording::facet(facet),
            choices: current.choices(facet, &values[..shown]),
            more_href: (shown < values.len()).then(|| all_values.href(1)),
        });
    }
    Ok(groups)
}

async fn count_values(
    registry: &Registry,
    facet: Facet,
    search: &Query,
) -> Answer<Vec<(String, usize)>> {
    let query = Query {
        sort: Sort::Newest,
        offset: 0,
        limit: 0,
        ..search.clone()
    };
    let mut found = registry.search.run(query).await?;
    Ok(found.facets.remove(&facet).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remote_maps() -> SearchLink<'static> {
        let search = Query {
            filters: vec![(Facet::Kind, "remote".into())],
            sort: Sort::Name,
            ..Query::new("maps", 20)
        };
        let path = "/search";
        SearchLink { path, search }
    }

    #[test]
    fn paging_keeps_the_search() {
        assert_eq!(
            remote_maps().href(3),
            "/search?q=maps&kind=remote&sort=name&page=3"
        );
    }

    #[test]
    fn only_the_link_that_leads_to_a_count_has_it() {
        let values = [("remote".into(), 5), ("local".into(), 3)];
        let choices = remote_maps().choices(Facet::Kind, &values);

        assert_eq!(choices[0].href, "/search?q=maps&sort=name");
        assert_eq!(choices[0].count, None);
        assert_eq!(choices[1].href, "/search?q=maps&kind=local&sort=name");
        assert_eq!(choices[1].count, Some(3));
        assert_eq!(
            choices[1].add_href.as_deref(),
            Some("/search?q=maps&kind=remote&kind=local&sort=name")
        );
    }
}
