//! Categories, from word lists that anyone can read and correct.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use mcpdex_model::{Server, json::Lenient, name};
use serde_json::Value;

use crate::analysis::{stem, words};

const MAX_CATEGORIES: usize = 2;

/// What a keyword scores in the name or title.
const HEADING_POINTS: f32 = 2.0;
const DESCRIPTION_POINTS: f32 = 1.0;
/// What a keyword scores if it is in the name of every tool. Fewer tools score their share.
const TOOL_POINTS: f32 = 3.0;
const MIN_POINTS: f32 = 1.0;

/// A server that calls itself secure is not about security, though the words share a stem.
const MISLEADING_WORDS: [&str; 3] = ["secure", "securely", "secured"];

pub struct Category {
    pub slug: &'static str,
    pub title: &'static str,
    /// Separated by spaces.
    keywords: &'static str,
}

pub const CATEGORIES: &[Category] = &[
    Category {
        slug: "code",
        title: "Code and repositories",
        keywords: "git github gitlab bitbucket code codebase repository refactor lint linter \
            debugger debugging compiler ide sdk npm maven xcode typescript dependency \
            openapi lsp pytest",
    },
    Category {
        slug: "cloud",
        title: "Cloud and operations",
        keywords: "aws azure gcp kubernetes k8s docker terraform helm deploy devops \
            infrastructure cloudflare vercel grafana prometheus datadog sentry \
            observability incident dns ssh jenkins uptime",
    },
    Category {
        slug: "databases",
        title: "Databases",
        keywords: "database sql postgres postgresql mysql sqlite mongodb redis snowflake bigquery \
            clickhouse duckdb supabase elasticsearch neo4j dynamodb qdrant mariadb",
    },
    Category {
        slug: "analytics",
        title: "Data and analytics",
        keywords: "analytics dataset dashboard chart statistics visualization etl dbt tableau csv \
            jupyter census",
    },
    Category {
        slug: "web",
        title: "Web search and browsing",
        keywords: "browser scrape scraper crawl crawler playwright puppeteer selenium chrome serp \
            duckduckgo tavily brave webpage firefox screenshot",
    },
    Category {
        slug: "files",
        title: "Files and documents",
        keywords: "filesystem pdf docx excel spreadsheet powerpoint pptx markdown ocr dropbox \
            folder epub",
    },
    Category {
        slug: "knowledge",
        title: "Knowledge and memory",
        keywords: "memory knowledge rag wiki wikipedia obsidian notion confluence documentation \
            docs embeddings notes",
    },
    Category {
        slug: "productivity",
        title: "Tasks and calendars",
        keywords: "calendar todo todoist jira asana trello clickup kanban reminder meeting \
            productivity airtable timesheet",
    },
    Category {
        slug: "communication",
        title: "Mail and messaging",
        keywords: "email gmail outlook imap smtp slack discord telegram whatsapp sms twilio inbox \
            messaging",
    },
    Category {
        slug: "social",
        title: "Social media and news",
        keywords: "twitter tweet reddit linkedin instagram facebook bluesky tiktok mastodon \
            social news rss blog wordpress",
    },
    Category {
        slug: "finance",
        title: "Finance and payments",
        keywords: "finance financial stock trading payment invoice bank stripe tax forex currency \
            bookkeeping ticker expense",
    },
    Category {
        slug: "crypto",
        title: "Crypto",
        keywords: "crypto cryptocurrency blockchain bitcoin ethereum solana defi nft wallet \
            onchain web3 evm",
    },
    Category {
        slug: "business",
        title: "Sales and commerce",
        keywords: "crm salesforce hubspot shopify ecommerce commerce seo advertising ads campaign \
            sales erp zendesk shopping recruiting",
    },
    Category {
        slug: "media",
        title: "Images, audio and design",
        keywords: "image video audio music speech voice youtube spotify figma photo transcription \
            tts ffmpeg blender svg diagram icon podcast",
    },
    Category {
        slug: "ai",
        title: "AI models",
        keywords: "openai gemini ollama huggingface inference reasoning thinking mistral \
            perplexity finetuning",
    },
    Category {
        slug: "security",
        title: "Security",
        keywords: "security vulnerability cve malware threat pentest compliance phishing osint \
            encryption firewall sbom",
    },
    Category {
        slug: "science",
        title: "Science and health",
        keywords: "arxiv pubmed scientific academic paper clinical medical health biomedical \
            genome protein chemistry math physics drug nasa",
    },
    Category {
        slug: "places",
        title: "Maps, travel and weather",
        keywords: "weather forecast geocode geospatial gis travel flight hotel transit airbnb \
            restaurant openstreetmap railway",
    },
    Category {
        slug: "law",
        title: "Law and government",
        keywords: "legal law legislation court statute regulation government patent parliament \
            congress",
    },
    Category {
        slug: "devices",
        title: "Devices and desktop",
        keywords: "iot android ios macos desktop bluetooth arduino robot printer homeassistant \
            mqtt clipboard terminal",
    },
    Category {
        slug: "games",
        title: "Games and sport",
        keywords: "game chess unity godot minecraft steam sport football nba soccer pokemon anime \
            movie",
    },
];

/// For each keyword's stem, the index of its category in [`CATEGORIES`].
static CATEGORY_OF_STEM: LazyLock<HashMap<String, usize>> = LazyLock::new(|| {
    let mut category_of_stem = HashMap::new();
    for (index, category) in CATEGORIES.iter().enumerate() {
        for keyword in category.keywords.split(' ') {
            category_of_stem.insert(stem(keyword), index);
        }
    }
    category_of_stem
});

pub fn find(slug: &str) -> Option<&'static Category> {
    CATEGORIES.iter().find(|category| category.slug == slug)
}

/// The slugs of a server's categories: those that its publisher chose, or else those whose
/// keywords it uses most.
pub fn categorise<'a>(
    server: &Server,
    tools: impl Iterator<Item = &'a Value>,
) -> Vec<&'static str> {
    let chosen = chosen_by_publisher(server);
    if !chosen.is_empty() {
        return chosen;
    }

    let mut scores = Scores::default();
    let heading = format!("{} {}", name::short(&server.name), server.display_title());
    scores.add(&heading, HEADING_POINTS);
    scores.add(&server.description, DESCRIPTION_POINTS);

    let tools: Vec<&Value> = tools.collect();
    for tool in &tools {
        scores.add(tool.text("name"), TOOL_POINTS / tools.len() as f32);
    }
    scores.best_slugs()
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

/// The points of each category, in the order of [`CATEGORIES`].
#[derive(Default)]
struct Scores([f32; CATEGORIES.len()]);

impl Scores {
    /// Gives points for each keyword in the text. A repeated keyword counts once.
    fn add(&mut self, text: &str, points: f32) {
        let stems: HashSet<String> = words(text)
            .iter()
            .filter(|word| !MISLEADING_WORDS.contains(&word.text.as_str()))
            .map(|word| stem(&word.text))
            .collect();

        for stem in &stems {
            if let Some(&index) = CATEGORY_OF_STEM.get(stem) {
                self.0[index] += points;
            }
        }
    }

    /// A category needs [`MIN_POINTS`], and half the points of the best one.
    fn best_slugs(&self) -> Vec<&'static str> {
        let scores = &self.0;
        let best = scores.iter().copied().fold(0.0, f32::max);
        let needed = (best / 2.0).max(MIN_POINTS);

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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_two_categories_with_enough_points_are_chosen() {
        let cases: [(&str, &[&str]); 5] = [
            ("nothing in particular", &[]),
            ("a secure weather service", &["places"]),
            ("git, postgres and mysql", &["databases", "code"]),
            ("git, postgres, mysql and redis", &["databases"]),
            ("git, aws and chess", &["code", "cloud"]),
        ];
        for (description, expected) in cases {
            let mut scores = Scores::default();
            scores.add(description, DESCRIPTION_POINTS);
            assert_eq!(scores.best_slugs(), expected, "{description}");
        }
    }
}
