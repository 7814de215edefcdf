//! What is indexed for one server.

use std::sync::Arc;

use foldhash::{HashSet, HashSetExt};
use mcpdex_catalog::{Preview, StoredVersion};
use mcpdex_model::{Server, Timestamp, facts::Facts, json, name, observation::Skill, text::clip};
use tantivy::{TantivyDocument, schema::Field};

use crate::{
    Condition, Facet,
    analysis::{joined_stems, squash, words},
    category::categorise,
    copies::Likeness,
    facet::FacetTerms,
    identity::Identity,
    meaning::{self, Model},
    quality::QualitySignals,
    schema::{Fields, StoredHit, StoredTool},
    tool_terms::{Analysed, MAX_NAME_BYTES, MAX_TEXT_BYTES, ToolTerms},
    vendor,
};

/// Raise it with any change to the fields or the analysis. An index of another format is rebuilt.
pub const FORMAT: u32 = 7;

const MAX_README_CHARS: usize = 20_000;
const MAX_TOOL_NAME_CHARS: usize = 200;
const MAX_SKILLS: usize = 200;
const MAX_STORED_TITLE_CHARS: usize = 200;
const MAX_STORED_DESCRIPTION_CHARS: usize = 500;

/// Everything that a server's document is made from.
pub struct DocumentSource {
    pub version: StoredVersion,
    pub observations: Vec<Preview>,
    /// The lists of those observations, each once.
    pub tool_lists: Vec<Arc<Vec<ToolTerms>>>,
    pub facts: Facts,
    /// When the server's first version was published.
    pub first_published: Timestamp,
}

impl DocumentSource {
    pub fn to_document(&self, fields: &Fields, model: Option<&Model>) -> TantivyDocument {
        let server = self.version.server();
        let terms = self.distinct_tools();
        let tools: Vec<&str> = terms.iter().map(|tool| tool.name.as_str()).collect();
        let vector_text = meaning::text::of_server(&server, &tools);
        let stored_vector = model.and_then(|model| model.stored_vector(&vector_text));
        let affinity = model
            .zip(stored_vector.as_ref())
            .and_then(|(model, stored)| model.category_examples.affinity(&stored.vector));
        let categories = categorise(&server, &tools, affinity.as_ref());
        let condition = Condition::of(&self.version, &server);

        let mut builder = DocumentBuilder::new(fields);
        builder.add_names(&server);
        builder.add_identity(&server, &tools, &self.facts, condition.deprecated);
        builder.add_stems(&[fields.all, fields.heading], &heading(&server));
        builder.add_stems(&[fields.all, fields.description], &server.description);
        let stored_tools = terms.iter().map(|tool| builder.add_tool(tool)).collect();
        let skills = self
            .distinct_skills()
            .map(|skill| builder.add_skill(skill))
            .collect();
        builder.add_readme(self.facts.publishers_readme().unwrap_or_default());
        builder.add_facets_and_sort_keys(self, &server, &categories);

        builder.document.add_text(fields.vector_text, vector_text);
        if let Some(stored) = &stored_vector {
            builder.document.add_u64(fields.vector_key, stored.key);
        }

        builder.finish(&StoredHit {
            version: self.version.version.clone(),
            title: clip(server.display_title(), MAX_STORED_TITLE_CHARS).into_owned(),
            description: clip(&server.description, MAX_STORED_DESCRIPTION_CHARS).into_owned(),
            categories: categories.into_iter().map(str::to_owned).collect(),
            condition,
            tools: stored_tools,
            skills,
        })
    }

    /// The tools of all observations. Of those that share a name, the first is taken.
    fn distinct_tools(&self) -> Vec<&ToolTerms> {
        let mut names = HashSet::new();
        let mut name_bytes = 0;
        let mut tools = Vec::new();
        for tool in self.tool_lists.iter().flat_map(|list| list.iter()) {
            if name_bytes <= MAX_NAME_BYTES && names.insert(&tool.name) {
                name_bytes += tool.name.len();
                tools.push(tool);
            }
        }
        tools
    }

    fn distinct_skills(&self) -> impl Iterator<Item = Skill<'_>> {
        let mut uris = HashSet::new();
        self.observations
            .iter()
            .flat_map(|stored| stored.observation.skills.iter().flatten().map(Skill))
            .filter(move |skill| uris.insert(skill.uri()))
            .take(MAX_SKILLS)
    }

    /// When the entry or any of its observations last changed.
    fn changed_at(&self) -> Timestamp {
        self.observations
            .iter()
            .map(|stored| stored.summary.changed_at)
            .fold(self.version.official.updated_at, Ord::max)
    }
}

struct DocumentBuilder<'a> {
    fields: &'a Fields,
    document: TantivyDocument,
    /// Every word that was added as a stem, as it was written, and a space after each.
    spellings: String,
    /// Of the descriptions and parameters of tools so far.
    tool_text_bytes: usize,
}

impl<'a> DocumentBuilder<'a> {
    fn new(fields: &'a Fields) -> Self {
        Self {
            fields,
            document: TantivyDocument::new(),
            spellings: String::new(),
            tool_text_bytes: 0,
        }
    }

    fn add_names(&mut self, server: &Server) {
        self.document.add_text(self.fields.name, &server.name);
        for exact in [
            server.name.to_ascii_lowercase(),
            squash(name::short(&server.name)),
            squash(server.display_title()),
        ] {
            self.document.add_text(self.fields.exact, exact);
        }
    }

    fn add_identity(
        &mut self,
        server: &Server,
        tools: &[&str],
        facts: &Facts,
        is_deprecated: bool,
    ) {
        let identity = Identity::new(server, facts);
        let mut terms = identity.terms();
        // A vendor that has withdrawn a server does not want it first.
        if !is_deprecated {
            terms.extend(vendor::terms(&server.name));
        }
        for term in terms {
            self.document.add_text(self.fields.identity, term);
        }

        let likeness = Likeness::new(server, tools, &identity, is_deprecated);
        likeness.add_to(&mut self.document, self.fields);
    }

    /// Adds the stems of a text to each of the fields, and returns them.
    fn add_stems(&mut self, fields: &[Field], text: &str) -> String {
        let analysed = Analysed::of(text);
        self.add_analysed(fields, &analysed);
        analysed.stems
    }

    fn add_analysed(&mut self, fields: &[Field], analysed: &Analysed) {
        for &field in fields {
            self.document.add_text(field, &analysed.stems);
        }
        self.spellings.extend([analysed.spellings.as_str(), " "]);
    }

    fn add_tool(&mut self, tool: &ToolTerms) -> StoredTool {
        let fields = self.fields;
        self.document
            .add_text(fields.exact_tool, &tool.squashed_name);
        self.add_analysed(&[fields.all, fields.tool_names], &tool.of_name);

        let with_text = self.tool_text_bytes <= MAX_TEXT_BYTES;
        if with_text {
            self.tool_text_bytes += tool.text_bytes;
            self.add_analysed(&[fields.all], &tool.about);
            self.add_analysed(&[fields.parameters], &tool.parameters);
        }
        tool.to_stored(with_text)
    }

    fn add_skill(&mut self, skill: Skill<'_>) -> StoredTool {
        let fields = self.fields;
        let name = clip(skill.name(), MAX_TOOL_NAME_CHARS).into_owned();
        StoredTool {
            name_stems: self.add_stems(&[fields.all, fields.tool_names], &name),
            other_stems: self.add_stems(&[fields.all], skill.description()),
            name,
        }
    }

    fn add_readme(&mut self, readme: &str) {
        let stems = joined_stems(&words(&clip(readme, MAX_README_CHARS)));
        self.document.add_text(self.fields.readme, stems);
    }

    fn add_facets_and_sort_keys(
        &mut self,
        source: &DocumentSource,
        server: &Server,
        categories: &[&str],
    ) {
        let observed = source.version.observed();
        let official = &source.version.official;
        let trust = source.version.trust();
        let is_verified = trust.is_ok_and(|trust| trust.is_verified());

        let mut terms = FacetTerms::default();
        terms.add_declared(server);
        terms.add_extensions(&source.observations);
        terms.add(Facet::Verified, if is_verified { "true" } else { "false" });
        if let Some(observed) = &observed {
            terms.add_observed(observed);
        }
        for slug in categories {
            terms.add(Facet::Category, slug);
        }

        let signals = QualitySignals {
            outcome: observed.map(|observed| observed.outcome),
            is_verified,
            status: official.status,
            facts: &source.facts,
        };
        let document = &mut self.document;
        for term in terms.into_sorted() {
            document.add_text(self.fields.facets, term);
        }
        document.add_f64(self.fields.quality, signals.factor());
        let title = clip(server.display_title().trim(), MAX_STORED_TITLE_CHARS);
        document.add_text(self.fields.title, title.to_lowercase());
        document.add_i64(self.fields.first_published, source.first_published.0);
        document.add_i64(self.fields.published, official.published_at.0);
        document.add_i64(self.fields.changed, source.changed_at().0);
    }

    fn finish(mut self, hit: &StoredHit) -> TantivyDocument {
        let distinct: HashSet<&str> = self.spellings.split_ascii_whitespace().collect();
        let spellings = Vec::from_iter(distinct).join(" ");
        self.document.add_text(self.fields.spelling, spellings);
        self.document
            .add_text(self.fields.stored, json::to_string(hit));
        self.document
    }
}

fn heading(server: &Server) -> String {
    let owner = owner_of(name::namespace(&server.name));
    let short_name = name::short(&server.name);
    let title = server.title.as_deref().unwrap_or_default();
    format!("{owner} {short_name} {title}")
}

/// Drops the `com.` or `io.github.` of a namespace, which says nothing about the server.
fn owner_of(namespace: &str) -> &str {
    if let Some(account) = namespace.strip_prefix("io.github.") {
        return account;
    }
    match namespace.split_once('.') {
        Some((_top_level_domain, rest)) => rest,
        None => namespace,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_owner_of_a_namespace_is_indexed() {
        for (namespace, owner) in [
            ("io.github.alice", "alice"),
            ("com.example.maps", "example.maps"),
            ("local", "local"),
        ] {
            assert_eq!(owner_of(namespace), owner);
        }
    }
}
