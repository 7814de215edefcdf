//! What is indexed for one server.

use std::collections::HashSet;

use mcpdex_catalog::{StoredObservation, StoredVersion};
use mcpdex_model::{
    Status, Version, facts::Facts, json::Lenient, name, observation::Observed, text::clip,
};
use tantivy::{
    TantivyDocument,
    schema::{
        FAST, Field, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions,
    },
};

use crate::{
    analysis::{squash, stem, stems, words},
    category::categorise,
    facet,
};

/// Raise it with any change to the fields or the analysis: an index of another format is rebuilt.
pub const FORMAT: u32 = 1;
const MAX_TOOL_TEXT: usize = 2000;
const MAX_README_TEXT: usize = 20_000;

#[derive(Clone, Copy)]
pub struct Fields {
    pub name: Field,
    /// The name in lower case, and the squashed short name and title.
    pub exact: Field,
    pub exact_tool: Field,
    /// Stems of the name, title, description and tools together.
    pub all: Field,
    pub heading: Field,
    pub description: Field,
    pub tool_names: Field,
    pub parameters: Field,
    pub readme: Field,
    /// The words of `all` as they were written, for completing and correcting a query.
    pub spelling: Field,
    pub facets: Field,
    pub quality: Field,
    pub published: Field,
    pub changed: Field,
    /// A [`Stored`], as JSON.
    pub stored: Field,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Stored {
    pub version: Version,
    pub title: String,
    pub description: String,
    pub categories: Vec<String>,
    /// Each tool's name, the stems of that name, and the stems of the rest of it.
    pub tools: Vec<(String, String, String)>,
}

/// Everything that a document is made from.
pub struct Material {
    pub version: StoredVersion,
    pub stored_observations: Vec<StoredObservation>,
    pub facts: Facts,
}

impl Fields {
    pub fn with_schema() -> (Self, Schema) {
        let mut schema = Schema::builder();
        let analysed = |option| {
            TextOptions::default().set_indexing_options(
                TextFieldIndexing::default()
                    .set_tokenizer("whitespace")
                    .set_index_option(option),
            )
        };
        let mut text = |name| schema.add_text_field(name, analysed(IndexRecordOption::WithFreqs));
        let [all, heading, description, tool_names, parameters, readme] = [
            "all",
            "heading",
            "description",
            "tool_names",
            "parameters",
            "readme",
        ]
        .map(&mut text);
        let fields = Self {
            all,
            heading,
            description,
            tool_names,
            parameters,
            readme,
            spelling: schema.add_text_field("spelling", analysed(IndexRecordOption::Basic)),
            name: schema.add_text_field("name", STRING | FAST),
            exact: schema.add_text_field("exact", STRING),
            exact_tool: schema.add_text_field("exact_tool", STRING),
            facets: schema.add_text_field("facets", STRING | FAST),
            quality: schema.add_f64_field("quality", FAST),
            published: schema.add_i64_field("published", FAST),
            changed: schema.add_i64_field("changed", FAST),
            stored: schema.add_text_field("stored", STORED),
        };
        (fields, schema.build())
    }

    pub fn document(
        &self,
        Material {
            version,
            stored_observations,
            facts,
        }: &Material,
    ) -> TantivyDocument {
        let (server, observed) = (version.server(), version.observed());
        let mut named = HashSet::new();
        let tools = stored_observations
            .iter()
            .flat_map(|seen| seen.observation.tools.iter().flatten());
        let tools: Vec<_> = tools
            .filter(|tool| named.insert(tool.text("name")))
            .collect();
        let mut document = TantivyDocument::new();
        let mut spellings = HashSet::new();
        let mut index = |document: &mut TantivyDocument, fields: &[Field], text: &str| {
            let words = words(&clip(text, MAX_TOOL_TEXT));
            let stems = words
                .iter()
                .map(|word| stem(&word.text))
                .collect::<Vec<_>>()
                .join(" ");
            fields
                .iter()
                .for_each(|field| document.add_text(*field, &stems));
            spellings.extend(words.into_iter().map(|word| word.text));
            stems
        };

        // The first labels of a namespace say where it was proved, not what the server is.
        let namespace = name::namespace(&server.name);
        let owner = namespace
            .strip_prefix("io.github.")
            .or(namespace.split_once('.').map(|(_, rest)| rest))
            .unwrap_or(namespace);
        let heading = format!(
            "{owner} {} {}",
            name::short(&server.name),
            server.title.as_deref().unwrap_or_default()
        );
        index(&mut document, &[self.all, self.heading], &heading);
        index(
            &mut document,
            &[self.all, self.description],
            &server.description,
        );
        let mut stored_tools = Vec::new();
        for tool in &tools {
            let name = clip(tool.text("name"), 200).into_owned();
            let name_stems = index(&mut document, &[self.all, self.tool_names], &name);
            let about = index(
                &mut document,
                &[self.all],
                &format!("{} {}", tool.text("title"), tool.text("description")),
            );
            let parameters = tool["inputSchema"]["properties"]
                .as_object()
                .into_iter()
                .flatten();
            let parameters: String = parameters
                .flat_map(|(name, schema)| [name, " ", schema.text("description"), " "])
                .collect();
            let parameters = index(&mut document, &[self.parameters], &parameters);
            let rest: std::collections::BTreeSet<_> =
                about.split(' ').chain(parameters.split(' ')).collect();
            document.add_text(self.exact_tool, squash(&name));
            stored_tools.push((
                name,
                name_stems,
                rest.into_iter().collect::<Vec<_>>().join(" "),
            ));
        }
        document.add_text(
            self.spelling,
            spellings.into_iter().collect::<Vec<_>>().join(" "),
        );
        document.add_text(
            self.readme,
            stems(&clip(
                facts.publishers_readme().unwrap_or_default(),
                MAX_README_TEXT,
            ))
            .join(" "),
        );

        document.add_text(self.name, &server.name);
        for exact in [
            server.name.to_ascii_lowercase(),
            squash(name::short(&server.name)),
            squash(server.display_title()),
        ] {
            document.add_text(self.exact, exact);
        }
        let verified = version.trust().is_ok_and(|trust| trust.is_verified());
        let categories = categorise(&server, tools.iter().copied());
        for term in facet::terms(
            &server,
            observed.as_ref(),
            stored_observations,
            &categories,
            verified,
        ) {
            document.add_text(self.facets, term);
        }
        let published = version.official.published_at;
        document.add_f64(
            self.quality,
            quality(version, observed.as_ref(), facts, verified),
        );
        document.add_i64(self.published, published.0);
        document.add_i64(
            self.changed,
            stored_observations
                .iter()
                .map(|seen| seen.summary.changed_at)
                .fold(version.official.updated_at, Ord::max)
                .0,
        );
        let stored = Stored {
            title: clip(server.display_title(), 200).into_owned(),
            description: clip(&server.description, 500).into_owned(),
            version: version.version.clone(),
            categories: categories.into_iter().map(str::to_owned).collect(),
            tools: stored_tools,
        };
        document.add_text(self.stored, mcpdex_model::json::to_string(&stored));
        document
    }
}

/// A factor near one, so that it settles near ties and no more.
fn quality(
    version: &StoredVersion,
    observed: Option<&Observed>,
    facts: &Facts,
    verified: bool,
) -> f64 {
    let own_repository = facts
        .repository
        .as_ref()
        .filter(|repository| repository.is_publishers);
    let factors = [
        (
            observed.is_some_and(|observed| observed.outcome.is_alive()),
            1.05,
        ),
        (
            observed.is_some_and(|observed| observed.outcome.is_down()),
            0.85,
        ),
        (verified, 1.05),
        (version.official.status == Status::Deprecated, 0.8),
        (
            own_repository.is_some_and(|repository| repository.archived),
            0.9,
        ),
    ];
    let stars = own_repository.map_or(0, |repository| repository.stars) as f64;
    factors
        .iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, factor)| factor)
        .product::<f64>()
        * (1.0 + 0.02 * (1.0 + stars).log10())
}
