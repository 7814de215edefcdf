//! Reads `table.txt`, and the routes that it has to cover.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use mcpdex_service::Route;

use crate::support::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/access/table.txt");

/// In the order of the table's columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Visitor,
    Reader,
    Asker,
    Owner,
    Other,
    Approver,
    Admin,
    Stranger,
    Link,
    Outsider,
}

impl Role {
    const COUNT: usize = Self::Outsider as usize + 1;

    pub const ON_PUBLIC: [Self; 7] = [
        Self::Admin,
        Self::Approver,
        Self::Asker,
        Self::Other,
        Self::Owner,
        Self::Reader,
        Self::Visitor,
    ];

    pub const ON_PRIVATE: [Self; 9] = [
        Self::Admin,
        Self::Approver,
        Self::Asker,
        Self::Other,
        Self::Owner,
        Self::Reader,
        Self::Outsider,
        Self::Link,
        Self::Stranger,
    ];
}

pub struct Table(BTreeMap<String, Vec<String>>);

impl Table {
    pub fn read() -> Self {
        let mut rows = BTreeMap::new();
        for line in fs::read_to_string(FILE).unwrap().lines() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let mut words: Vec<_> = line.split_whitespace().map(String::from).collect();
            let cells = words.split_off(2);
            assert_eq!(cells.len(), Role::COUNT, "{line}");
            assert_eq!(rows.insert(words.join(" "), cells), None, "twice: {line}");
        }
        Self(rows)
    }

    pub fn routes(&self) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }

    pub fn cell(&self, row: &str, role: Role) -> &str {
        match self.0.get(row) {
            Some(cells) => &cells[role as usize],
            None => panic!("table.txt has no row for {row}"),
        }
    }
}

/// A route of the real router.
pub struct Endpoint {
    pub method: String,
    pub pattern: String,
    /// The method and the path of its row in the table.
    pub row: String,
    pub is_page: bool,
}

impl Endpoint {
    /// The binary mounts the same two lists.
    pub fn all() -> Vec<Self> {
        let api = mcpdex_api::routes();
        let pages = mcpdex_web::routes(json!({}));
        let api = api.iter().map(|route| Self::new(route, false));
        let pages = pages.iter().map(|route| Self::new(route, true));
        api.chain(pages).collect()
    }

    fn new(route: &Route, is_page: bool) -> Self {
        let mut path = route.path().replace("/v0/", "/v0.1/");
        if !is_page {
            path = path.replace("/c/{slug}/servers", "/c/{slug}/v0.1/servers");
        }
        let path = match path.strip_prefix(X) {
            Some(rest) => format!("X{rest}"),
            None => path.replace(X, "/X"),
        };

        Self {
            method: route.method().to_string(),
            pattern: route.path().to_owned(),
            row: format!("{} {path}", route.method()),
            is_page,
        }
    }

    pub fn is_read(&self) -> bool {
        self.method == "GET"
    }
}
