//! Categories, from word lists that anyone can read and correct.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use mcpdex_model::{Server, json::Lenient, name};
use serde_json::Value;

use crate::analysis::{stem, words};

pub struct Category {
    pub slug: &'static str,
    pub title: &'static str,
    words: &'static str,
}

const fn category(slug: &'static str, title: &'static str, words: &'static str) -> Category {
    Category { slug, title, words }
}

pub const CATEGORIES: &[Category] = &[
    category(
        "code",
        "Code and repositories",
        "git github gitlab bitbucket code codebase repository refactor lint linter debugger debugging compiler ide sdk npm maven xcode typescript dependency openapi lsp pytest",
    ),
    category(
        "cloud",
        "Cloud and operations",
        "aws azure gcp kubernetes k8s docker terraform helm deploy devops infrastructure cloudflare vercel grafana prometheus datadog sentry observability incident dns ssh jenkins uptime",
    ),
    category(
        "databases",
        "Databases",
        "database sql postgres postgresql mysql sqlite mongodb redis snowflake bigquery clickhouse duckdb supabase elasticsearch neo4j dynamodb qdrant mariadb",
    ),
    category(
        "analytics",
        "Data and analytics",
        "analytics dataset dashboard chart statistics visualization etl dbt tableau csv jupyter census",
    ),
    category(
        "web",
        "Web search and browsing",
        "browser scrape scraper crawl crawler playwright puppeteer selenium chrome serp duckduckgo tavily brave webpage firefox screenshot",
    ),
    category(
        "files",
        "Files and documents",
        "filesystem pdf docx excel spreadsheet powerpoint pptx markdown ocr dropbox folder epub",
    ),
    category(
        "knowledge",
        "Knowledge and memory",
        "memory knowledge rag wiki wikipedia obsidian notion confluence documentation docs embeddings notes",
    ),
    category(
        "productivity",
        "Tasks and calendars",
        "calendar todo todoist jira asana trello clickup kanban reminder meeting productivity airtable timesheet",
    ),
    category(
        "communication",
        "Mail and messaging",
        "email gmail outlook imap smtp slack discord telegram whatsapp sms twilio inbox messaging",
    ),
    category(
        "social",
        "Social media and news",
        "twitter tweet reddit linkedin instagram facebook bluesky tiktok mastodon social news rss blog wordpress",
    ),
    category(
        "finance",
        "Finance and payments",
        "finance financial stock trading payment invoice bank stripe tax forex currency bookkeeping ticker expense",
    ),
    category(
        "crypto",
        "Crypto",
        "crypto cryptocurrency blockchain bitcoin ethereum solana defi nft wallet onchain web3 evm",
    ),
    category(
        "business",
        "Sales and commerce",
        "crm salesforce hubspot shopify ecommerce commerce seo advertising ads campaign sales erp zendesk shopping recruiting",
    ),
    category(
        "media",
        "Images, audio and design",
        "image video audio music speech voice youtube spotify figma photo transcription tts ffmpeg blender svg diagram icon podcast",
    ),
    category(
        "ai",
        "AI models",
        "openai gemini ollama huggingface inference reasoning thinking mistral perplexity finetuning",
    ),
    category(
        "security",
        "Security",
        "security vulnerability cve malware threat pentest compliance phishing osint encryption firewall sbom",
    ),
    category(
        "science",
        "Science and health",
        "arxiv pubmed scientific academic paper clinical medical health biomedical genome protein chemistry math physics drug nasa",
    ),
    category(
        "places",
        "Maps, travel and weather",
        "weather forecast geocode geospatial gis travel flight hotel transit airbnb restaurant openstreetmap railway",
    ),
    category(
        "law",
        "Law and government",
        "legal law legislation court statute regulation government patent parliament congress",
    ),
    category(
        "devices",
        "Devices and desktop",
        "iot android ios macos desktop bluetooth arduino robot printer homeassistant mqtt clipboard terminal",
    ),
    category(
        "games",
        "Games and sport",
        "game chess unity godot minecraft steam sport football nba soccer pokemon anime movie",
    ),
];

const MAX_CATEGORIES: usize = 2;

pub fn find(slug: &str) -> Option<&'static Category> {
    CATEGORIES.iter().find(|category| category.slug == slug)
}

/// The publisher's choice, if it names a category. Otherwise a word scores 2 in the name or title and
/// 1 in the description, the share of tools whose names hold one scores up to 3, and 1 is enough.
pub fn categorise<'a>(
    server: &Server,
    tools: impl Iterator<Item = &'a Value>,
) -> Vec<&'static str> {
    static BY_STEM: LazyLock<HashMap<String, usize>> = LazyLock::new(|| {
        CATEGORIES
            .iter()
            .enumerate()
            .flat_map(|(at, category)| category.words.split(' ').map(move |word| (stem(word), at)))
            .collect()
    });
    let chosen: Vec<_> = server
        .categories
        .iter()
        .filter_map(|slug| find(slug))
        .map(|category| category.slug)
        .take(MAX_CATEGORIES)
        .collect();
    if !chosen.is_empty() {
        return chosen;
    }
    let mut scores = vec![0.0_f32; CATEGORIES.len()];
    let mut count = |text: &str, points: f32| {
        // A server that calls itself secure is not about security, though the two share a stem.
        let topical = words(text)
            .into_iter()
            .filter(|word| !matches!(word.text.as_str(), "secure" | "securely" | "secured"));
        let stems: HashSet<_> = topical.map(|word| stem(&word.text)).collect();
        stems
            .iter()
            .filter_map(|stem| BY_STEM.get(stem))
            .for_each(|at| scores[*at] += points);
    };
    count(
        &format!("{} {}", name::short(&server.name), server.display_title()),
        2.0,
    );
    count(&server.description, 1.0);
    let tools: Vec<_> = tools.collect();
    tools
        .iter()
        .for_each(|tool| count(tool.text("name"), 3.0 / tools.len() as f32));

    let best = scores.iter().copied().fold(0.0, f32::max);
    let mut ranked: Vec<_> = CATEGORIES
        .iter()
        .zip(scores)
        .filter(|(_, score)| *score >= (best / 2.0).max(1.0))
        .collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
        .into_iter()
        .take(MAX_CATEGORIES)
        .map(|(category, _)| category.slug)
        .collect()
}
