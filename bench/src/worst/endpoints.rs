//! MCP servers on loopback, with lists as large as a crawl takes, which change when told to.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use mcpdex_model::observation::SKILLS_EXTENSION;
use serde_json::{Value, json};

use super::entries;
use crate::mock_servers::{self, greeting, reply};

/// Which lists are large. One probe cannot read all three at this size.
#[derive(Clone, Copy)]
pub enum Large {
    Tools,
    PromptsAndSkills,
}

pub struct Endpoints {
    base_url: String,
    lists: Arc<Mutex<Lists>>,
}

struct Lists {
    large: Large,
    max_items: usize,
    /// In round 0 there is one small tool. Each later round has other texts, and one item less.
    round: usize,
    /// The results of this round, by variant and method.
    results: HashMap<(u64, String), String>,
}

impl Endpoints {
    pub fn start(large: Large, max_items: usize) -> anyhow::Result<Self> {
        let lists = Arc::new(Mutex::new(Lists {
            large,
            max_items,
            round: 0,
            results: HashMap::new(),
        }));

        let served = lists.clone();
        let base_url = mock_servers::start(move |request, body| {
            let message: Value = serde_json::from_slice(body).unwrap_or_default();
            let variant = request.path().split('/').nth(1).unwrap_or_default();
            let variant = variant.parse().unwrap_or(0);
            reply(&message, |method| lock(&served).result(variant, method))
        })?;
        Ok(Self { base_url, lists })
    }

    /// URLs of the same variant have the same lists.
    pub fn url(&self, variant: usize, number: usize) -> String {
        format!("{}/{variant}/{number}", self.base_url)
    }

    pub fn next_round(&self) {
        let mut lists = lock(&self.lists);
        lists.round += 1;
        lists.results.clear();
    }

    /// It tells which round a crawl has seen.
    pub fn tool_count(&self) -> usize {
        lock(&self.lists).item_count()
    }
}

fn lock(lists: &Mutex<Lists>) -> MutexGuard<'_, Lists> {
    lists.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lists {
    fn item_count(&self) -> usize {
        match self.round {
            0 => 1,
            round => self.max_items + 1 - round,
        }
    }

    fn result(&mut self, variant: u64, method: &str) -> Option<String> {
        let key = (variant, method.to_owned());
        if !self.results.contains_key(&key) {
            let result = self.make_result(variant, method)?;
            self.results.insert(key.clone(), result);
        }
        self.results.get(&key).cloned()
    }

    fn make_result(&self, variant: u64, method: &str) -> Option<String> {
        let count = self.item_count();
        let seed = variant * 1000 + self.round as u64;

        let (member, list) = match (method, self.large) {
            ("initialize", Large::Tools) => return Some(greeting(&json!({"tools": {}}))),
            ("initialize", Large::PromptsAndSkills) => {
                let all = json!({"tools": {}, "prompts": {}, "extensions": {SKILLS_EXTENSION: {}}});
                return Some(greeting(&all));
            }
            ("tools/list", Large::Tools) => ("tools", entries::large_tools(count, seed)),
            ("tools/list", Large::PromptsAndSkills) => ("tools", entries::small_tools(count)),
            ("prompts/list", _) => ("prompts", entries::large_prompts(count, seed)),
            ("skills/list", _) => ("skills", entries::large_skills(count, seed)),
            _ => return None,
        };
        Some(format!(r#"{{"{member}":{list}}}"#))
    }
}
