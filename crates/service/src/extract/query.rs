//! The parameters of a query string.
//!
//! As in the official registry, an empty value counts as absent, the first of a repeated name
//! counts, unknown names are ignored, and every fault is reported in one answer. serde stops at the
//! first fault and cannot see the operator's limits, so a struct says how it is read in
//! [`FromQuery`].

use std::{
    future::{Ready, ready},
    ops::RangeInclusive,
    str::FromStr,
};

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use mcpdex_model::{VersionSelector, text::clip};
use mcpdex_search::{Facet, Query as SearchQuery, Sort};

use super::{parse_or_not_found, registry_of};
use crate::{Answer, Cause, Problem, ServiceSettings};

/// Further filters of a search are ignored.
pub const MAX_FILTERS: usize = 100;
/// How much of a refused value is quoted in the answer.
const QUOTED_CHARS: usize = 200;

/// A struct of query parameters.
pub trait FromQuery: Sized {
    /// A value that `params` refuses reads as `None`, and makes the answer a 422 whatever this
    /// returns. The faults are listed in the order in which the parameters are read.
    fn from_query(params: &mut Params) -> Answer<Self>;
}

/// The request's query string, as a struct.
pub struct Query<T>(pub T);

impl<T: FromQuery> FromRequest for Query<T> {
    type Error = Problem;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let query = request.query_string().as_bytes();
        let parsed = registry_of(request)
            .and_then(|registry| Params::parse(query, (&registry.settings).into()).read_as());
        ready(parsed.map(Self))
    }
}

/// The operator's limits on parameters.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    max_query_chars: usize,
    max_page_size: usize,
}

impl From<&ServiceSettings> for Limits {
    fn from(settings: &ServiceSettings) -> Self {
        Self {
            max_query_chars: settings.max_query_chars,
            max_page_size: settings.max_page_size,
        }
    }
}

struct Param {
    name: String,
    value: String,
}

/// Reads parameters by name, and gathers their faults.
pub struct Params {
    sent: Vec<Param>,
    limits: Limits,
    faults: Vec<Cause>,
}

impl Params {
    pub(crate) fn parse(query: &[u8], limits: Limits) -> Self {
        let sent = url::form_urlencoded::parse(query)
            .into_owned()
            .map(|(name, value)| Param { name, value })
            .filter(|param| !param.value.is_empty())
            .collect();
        Self {
            sent,
            limits,
            faults: Vec::new(),
        }
    }

    pub(crate) fn read_as<T: FromQuery>(mut self) -> Answer<T> {
        let parsed = T::from_query(&mut self);
        if self.faults.is_empty() {
            parsed
        } else {
            Err(Problem::invalid(self.faults))
        }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let param = self.sent.iter().find(|param| param.name == name)?;
        Some(param.value.clone())
    }

    /// One of the words of a `string_enum!`, or any other type that explains its refusal.
    pub fn word<T: FromStr<Err = String>>(&mut self, name: &str) -> Option<T> {
        self.read(name, str::parse)
    }

    /// Every value of a parameter that can be repeated, or can list its values with commas.
    pub fn list<T>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Vec<T> {
        let sent = self.sent.iter().filter(|param| param.name == name);
        let texts = sent.flat_map(|param| param.value.split(','));

        let mut values = Vec::new();
        for text in texts {
            if values.len() == MAX_FILTERS {
                let message = format!("expected at most {MAX_FILTERS} values");
                self.faults.push(fault(name, text, message));
                break;
            }
            match parse(text) {
                Ok(value) => values.push(value),
                Err(message) => {
                    self.faults.push(fault(name, text, message));
                    break;
                }
            }
        }
        values
    }

    /// A text that is no longer than a search may be.
    pub fn short_text(&mut self, name: &str) -> Option<String> {
        let max_chars = self.limits.max_query_chars;
        self.read(name, |text| parse_search_text(text, max_chars))
    }

    pub fn number(&mut self, name: &str, range: RangeInclusive<usize>) -> Option<usize> {
        self.read(name, |text| parse_number(text, range))
    }

    pub fn flag(&mut self, name: &str) -> Option<bool> {
        self.read(name, parse_flag)
    }

    /// `limit`, or else `default`. Neither is ever above the operator's largest page.
    pub fn page_size(&mut self, default: usize) -> usize {
        let max = self.limits.max_page_size;
        self.number("limit", 1..=max).unwrap_or(default.min(max))
    }

    /// The `version` of the one server that is asked for. The default is the latest.
    pub fn version(&self) -> Answer<VersionSelector> {
        match self.text("version") {
            Some(text) => parse_or_not_found(&text),
            None => Ok(VersionSelector::Latest),
        }
    }

    /// `search`, or its alias `q`.
    pub fn search_text(&mut self) -> Option<String> {
        let has_search = self.sent.iter().any(|param| param.name == "search");
        let name = if has_search { "search" } else { "q" };
        let max_chars = self.limits.max_query_chars;
        self.read(name, |text| parse_search_text(text, max_chars))
    }

    /// The sort, the text and the filters of a search.
    pub fn search(&mut self, limit: usize) -> SearchQuery {
        let sort = self.word("sort").unwrap_or(Sort::Relevance);
        let text = self.search_text().unwrap_or_default();

        SearchQuery {
            filters: self.filters(),
            sort,
            ..SearchQuery::new(&text, limit)
        }
    }

    /// The parameters that name a facet, each with its value.
    pub fn filters(&self) -> Vec<(Facet, String)> {
        let mut filters = Vec::new();
        for param in &self.sent {
            if let Ok(facet) = param.name.parse::<Facet>() {
                filters.push((facet, param.value.clone()));
            }
        }
        filters.truncate(MAX_FILTERS);
        filters
    }

    fn read<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let text = self.text(name)?;
        match parse(&text) {
            Ok(value) => Some(value),
            Err(message) => {
                self.faults.push(fault(name, &text, message));
                None
            }
        }
    }
}

/// The check of [`Params::search_text`], for a text that came inside the parameter `name`.
pub fn check_search_text(text: &str, name: &str, settings: &ServiceSettings) -> Answer<()> {
    match parse_search_text(text, settings.max_query_chars) {
        Ok(_) => Ok(()),
        Err(message) => Err(Problem::invalid([fault(name, text, message)])),
    }
}

fn fault(name: &str, value: &str, message: String) -> Cause {
    Cause {
        message,
        location: Some(format!("query.{name}")),
        value: Some(clip(value, QUOTED_CHARS).into()),
    }
}

fn parse_number(text: &str, range: RangeInclusive<usize>) -> Result<usize, String> {
    let number: i64 = text.parse().map_err(|_| "invalid integer")?;
    let too_small = || format!("expected number >= {}", range.start());

    let number = usize::try_from(number).map_err(|_| too_small())?;
    if number > *range.end() {
        return Err(format!("expected number <= {}", range.end()));
    }
    if number < *range.start() {
        return Err(too_small());
    }
    Ok(number)
}

/// The spellings are those that Go accepts, in which the official registry is written.
fn parse_flag(text: &str) -> Result<bool, String> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Ok(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Ok(false),
        _ => Err("invalid boolean".into()),
    }
}

fn parse_search_text(text: &str, max_chars: usize) -> Result<String, String> {
    if text.chars().count() > max_chars {
        return Err(format!("expected length <= {max_chars}"));
    }
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq)]
    struct Example {
        limit: usize,
        deleted: Option<bool>,
        search: Option<String>,
    }

    impl FromQuery for Example {
        fn from_query(params: &mut Params) -> Answer<Self> {
            Ok(Self {
                limit: params.page_size(30),
                deleted: params.flag("deleted"),
                search: params.search_text(),
            })
        }
    }

    fn params(query: &str) -> Params {
        let limits = Limits {
            max_query_chars: 3,
            max_page_size: 20,
        };
        Params::parse(query.as_bytes(), limits)
    }

    #[test]
    fn the_first_value_that_is_not_empty_counts() {
        let query = "limit=&limit=2&limit=junk&deleted=T&q=abc&search=%C3%A9%C3%A9&other=1";
        let expected = Example {
            limit: 2,
            deleted: Some(true),
            search: Some("éé".into()),
        };
        assert_eq!(params(query).read_as::<Example>().unwrap(), expected);
    }

    #[test]
    fn the_default_page_size_obeys_the_limit_too() {
        assert_eq!(params("").page_size(30), 20);
        assert_eq!(params("").page_size(5), 5);
    }

    #[test]
    fn every_fault_is_reported_in_the_order_of_reading() {
        let problem = params("q=abcd&deleted=maybe&limit=21")
            .read_as::<Example>()
            .unwrap_err();
        assert_eq!(problem.status, 422);
        assert_eq!(
            problem.to_string(),
            "validation failed; query.limit: expected number <= 20; \
             query.deleted: invalid boolean; query.q: expected length <= 3"
        );
    }

    #[test]
    fn a_number_must_be_whole_and_in_its_range() {
        for (text, expected) in [
            ("1", Ok(1)),
            ("+9", Ok(9)),
            ("0", Err("expected number >= 1")),
            ("-1", Err("expected number >= 1")),
            ("10", Err("expected number <= 9")),
            ("1.5", Err("invalid integer")),
            ("99999999999999999999", Err("invalid integer")),
        ] {
            assert_eq!(parse_number(text, 1..=9), expected.map_err(String::from));
        }
    }

    #[test]
    fn filters_repeat_up_to_a_limit() {
        let query = params("kind=remote&other=1&era=modern&kind=local").search(10);
        let expected = [
            (Facet::Kind, "remote".to_owned()),
            (Facet::Era, "modern".to_owned()),
            (Facet::Kind, "local".to_owned()),
        ];
        assert_eq!(query.filters, expected);

        let many = "kind=remote&".repeat(MAX_FILTERS + 1);
        assert_eq!(params(&many).search(10).filters.len(), MAX_FILTERS);
    }
}
