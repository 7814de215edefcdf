//! The parameters of a query string. An empty value counts as absent, and unknown names are ignored.

use std::{ops::RangeInclusive, str::FromStr};

use mcpdex_model::{VersionSelector, text::clip};
use mcpdex_search::{Facet, Query, Sort};

use crate::{Answer, Cause, Problem, parse_or_not_found};

/// Faults are gathered, so that [`Params::finish`] reports them together.
pub struct Params {
    pairs: Vec<(String, String)>,
    max_chars: usize,
    faults: Vec<Cause>,
}

impl Params {
    pub fn new(query: &[u8], max_chars: usize) -> Self {
        let pairs = url::form_urlencoded::parse(query)
            .into_owned()
            .filter(|(_, value)| !value.is_empty())
            .collect();
        Self {
            pairs,
            max_chars,
            faults: Vec::new(),
        }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.pairs
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.clone())
    }

    fn read<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let text = self.text(name)?;
        let fault = |message| Cause {
            message,
            location: Some(format!("query.{name}")),
            value: Some(clip(&text, 200).into()),
        };
        parse(&text)
            .map_err(|message| self.faults.push(fault(message)))
            .ok()
    }

    pub fn word<T: FromStr<Err = String>>(&mut self, name: &str) -> Option<T> {
        self.read(name, str::parse)
    }

    pub fn number(&mut self, name: &str, range: RangeInclusive<usize>) -> Option<usize> {
        self.read(name, |text| {
            match text.parse::<i64>().map(usize::try_from) {
                Err(_) => Err("invalid integer".into()),
                Ok(Ok(number)) if range.contains(&number) => Ok(number),
                Ok(Ok(number)) if number > *range.end() => {
                    Err(format!("expected number <= {}", range.end()))
                }
                Ok(_) => Err(format!("expected number >= {}", range.start())),
            }
        })
    }

    pub fn flag(&mut self, name: &str) -> Option<bool> {
        self.read(name, |text| match text {
            "true" | "True" | "TRUE" | "t" | "T" | "1" => Ok(true),
            "false" | "False" | "FALSE" | "f" | "F" | "0" => Ok(false),
            _ => Err("invalid boolean".into()),
        })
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
        let (name, max) = (
            if self.text("search").is_some() {
                "search"
            } else {
                "q"
            },
            self.max_chars,
        );
        self.read(name, |text| match text.chars().count() > max {
            true => Err(format!("expected length <= {max}")),
            false => Ok(text.to_owned()),
        })
    }

    /// The text, filters and sort of a search.
    pub fn search(&mut self, limit: usize) -> Query {
        let filter =
            |(key, value): &(String, String)| Some((key.parse::<Facet>().ok()?, value.clone()));
        Query {
            filters: self.pairs.iter().filter_map(filter).take(100).collect(),
            sort: self.word("sort").unwrap_or(Sort::Relevance),
            ..Query::new(&self.search_text().unwrap_or_default(), limit)
        }
    }

    pub fn finish(self) -> Answer<()> {
        if self.faults.is_empty() {
            Ok(())
        } else {
            Err(Problem::invalid(self.faults))
        }
    }
}
