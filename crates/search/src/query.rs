//! What a caller asks of the index, and what it gets back.

use std::collections::BTreeMap;

use mcpdex_model::{ServerName, Version, string_enum};
use serde::{Deserialize, Serialize};

use crate::{Condition, Facet, Meaning};

string_enum!(Sort {
    Relevance = "relevance",
    /// By when a server's first version was published.
    Newest = "newest",
    Changed = "changed",
    Name = "name",
    /// By the title that a hit shows, ignoring case.
    Title = "title",
});

/// Cursors hold a query as JSON, so its members must keep their form.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Query {
    /// Any text. Empty text matches every server.
    pub text: String,
    /// Each is a facet and a value. A server must have one of the values of every facet named.
    pub filters: Vec<(Facet, String)>,
    pub sort: Sort,
    pub offset: usize,
    pub limit: usize,
    /// Only these names can match.
    #[serde(skip)]
    pub within: Option<Vec<ServerName>>,
    /// Every server with one of the words matches, and meaning is not used.
    #[serde(skip)]
    pub any_word: bool,
}

impl Query {
    pub fn new(text: &str, limit: usize) -> Self {
        Self {
            text: text.to_owned(),
            filters: Vec::new(),
            sort: Sort::Relevance,
            offset: 0,
            limit,
            within: None,
            any_word: false,
        }
    }
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    #[schema(value_type = String)]
    pub name: ServerName,
    #[schema(value_type = String)]
    pub version: Version,
    /// The entry's title, or else the part of its name after the slash.
    pub title: String,
    pub description: String,
    /// The best match first.
    pub matched_tools: Vec<String>,
    /// The names of the skills that matched, likewise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub matched_skills: Vec<String>,
    pub categories: Vec<String>,
    #[serde(flatten)]
    pub condition: Condition,
    /// The first 20 of the identical servers that are folded under this one.
    #[schema(value_type = Vec<String>)]
    pub copies: Vec<ServerName>,
    /// How many are folded under it.
    pub copy_count: usize,
}

#[derive(Debug, Clone)]
pub struct Results {
    pub hits: Vec<Hit>,
    /// How many servers match, on all pages.
    pub total: usize,
    /// The most common values of each facet among all matches, with their counts.
    pub facets: BTreeMap<Facet, Vec<(String, usize)>>,
    /// How many of `total` are copies, which are named under a hit and are not hits themselves.
    pub folded: usize,
    /// The query's text with its typos corrected, if it seems to have any.
    pub did_you_mean: Option<String>,
    pub meaning: Meaning,
}

impl Results {
    /// How many hits there are, on all pages.
    pub fn hit_count(&self) -> usize {
        self.total - self.folded
    }
}

/// One page of the values that a facet has among a query's matches.
#[derive(Debug, Clone)]
pub struct FacetValues {
    /// Each with its count, the most common first.
    pub values: Vec<(String, usize)>,
    /// How many values there are, on all pages.
    pub total: usize,
}

/// Its order is that of [`Sort::Title`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TitledName {
    /// In lower case.
    pub title: String,
    pub name: ServerName,
}

/// Names that the index holds. Some may repeat, or be deleted.
#[derive(Debug, Clone)]
pub struct IndexedNames {
    pub names: Vec<ServerName>,
    /// The last change that they reflect.
    pub seq: i64,
}
