//! The fields of the index. Raise `document::FORMAT` with any change here, even to their order.

use mcpdex_model::Version;
use serde::{Deserialize, Serialize, Serializer};
use tantivy::schema::{
    FAST, Field, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions,
};

use crate::Condition;

#[derive(Clone, Copy)]
pub struct Fields {
    /// The stems of the heading, the description and the tools together.
    pub all: Field,
    /// The stems of the name and title.
    pub heading: Field,
    pub description: Field,
    pub tool_names: Field,
    pub parameters: Field,
    pub readme: Field,
    /// The words before stemming, for completing and correcting a query.
    pub spelling: Field,
    pub name: Field,
    /// The name in lower case, the squashed short name and the squashed title.
    pub exact: Field,
    /// The squashed name of each tool.
    pub exact_tool: Field,
    /// The terms of `identity` and `vendor`.
    pub identity: Field,
    /// This and the next four are the members of a `copies::Likeness`.
    pub content_hash: Field,
    pub repository_hash: Field,
    pub owns_what_runs: Field,
    pub owns_repository: Field,
    pub is_deprecated: Field,
    pub facets: Field,
    pub quality: Field,
    /// The title in lower case, for sorting.
    pub title: Field,
    pub first_published: Field,
    pub published: Field,
    pub changed: Field,
    /// What the model reads of the server.
    pub vector_text: Field,
    /// It is absent if that text had no vector when the server was indexed.
    pub vector_key: Field,
    /// A [`StoredHit`], as JSON.
    pub stored: Field,
}

pub struct IndexSchema {
    pub schema: Schema,
    pub fields: Fields,
}

pub fn index_schema() -> IndexSchema {
    let scored = || split_at_spaces(IndexRecordOption::WithFreqs);
    let unscored = || split_at_spaces(IndexRecordOption::Basic);

    let mut builder = Schema::builder();
    let fields = Fields {
        all: builder.add_text_field("all", scored()),
        heading: builder.add_text_field("heading", scored()),
        description: builder.add_text_field("description", scored()),
        tool_names: builder.add_text_field("tool_names", scored()),
        parameters: builder.add_text_field("parameters", scored()),
        readme: builder.add_text_field("readme", scored()),
        spelling: builder.add_text_field("spelling", unscored()),
        name: builder.add_text_field("name", STRING | FAST),
        exact: builder.add_text_field("exact", STRING),
        exact_tool: builder.add_text_field("exact_tool", STRING),
        identity: builder.add_text_field("identity", STRING),
        content_hash: builder.add_u64_field("content_hash", FAST),
        repository_hash: builder.add_u64_field("repository_hash", FAST),
        owns_what_runs: builder.add_bool_field("owns_what_runs", FAST),
        owns_repository: builder.add_bool_field("owns_repository", FAST),
        is_deprecated: builder.add_bool_field("is_deprecated", FAST),
        facets: builder.add_text_field("facets", STRING | FAST),
        quality: builder.add_f64_field("quality", FAST),
        title: builder.add_text_field("title", FAST),
        first_published: builder.add_i64_field("first_published", FAST),
        published: builder.add_i64_field("published", FAST),
        changed: builder.add_i64_field("changed", FAST),
        vector_text: builder.add_text_field("vector_text", STORED),
        vector_key: builder.add_u64_field("vector_key", FAST),
        stored: builder.add_text_field("stored", STORED),
    };
    IndexSchema {
        schema: builder.build(),
        fields,
    }
}

/// `analysis` has prepared the text, so the index only has to split it.
fn split_at_spaces(record: IndexRecordOption) -> TextOptions {
    let indexing = TextFieldIndexing::default()
        .set_tokenizer("whitespace")
        .set_index_option(record);
    TextOptions::default().set_indexing_options(indexing)
}

/// What is kept of a server in order to show it as a hit.
#[derive(Serialize, Deserialize)]
pub struct StoredHit<Tool = StoredTool> {
    pub version: Version,
    pub title: String,
    pub description: String,
    pub categories: Vec<String>,
    pub condition: Condition,
    pub tools: Vec<Tool>,
    pub skills: Vec<Tool>,
}

/// What is kept of a tool or a skill in order to say whether it matched.
#[derive(Deserialize)]
pub struct StoredTool {
    pub name: String,
    pub name_stems: String,
    /// The stems of its title, description and parameters, each once.
    pub other_stems: String,
}

/// Writes an array, which is shorter than an object. The derived `Deserialize` reads that too.
impl Serialize for StoredTool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [&self.name, &self.name_stems, &self.other_stems].serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_stored_as_an_array() {
        let stored = r#"["get_files","get file","list path"]"#;
        let tool: StoredTool = serde_json::from_str(stored).unwrap();

        assert_eq!(tool.name_stems, "get file");
        assert_eq!(serde_json::to_string(&tool).unwrap(), stored);
    }
}
