//! What is indexed of a list of tools. It is worked out once for all the servers that share the list.

use std::collections::HashSet;

use mcpdex_model::{json::Lenient, text::clip};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    analysis::{joined_stems, squash, words},
    schema::StoredTool,
};

const MAX_NAME_CHARS: usize = 200;
/// How much is indexed of any one text.
pub const MAX_TEXT_CHARS: usize = 2000;
/// Of the names of one server's tools together. The later tools are not indexed.
pub const MAX_NAME_BYTES: usize = 80 << 10;
/// Of their descriptions and parameters. The later tools are found by their names alone.
pub const MAX_TEXT_BYTES: usize = 200 << 10;
/// Of a longer tool, only the name is read.
const MAX_TOOL_BYTES: usize = 256 << 10;

/// The stems of a text, and its words as they were written. Each has spaces between them.
#[derive(Default)]
pub struct Analysed {
    pub stems: String,
    pub spellings: String,
}

pub struct ToolTerms {
    pub name: String,
    pub squashed_name: String,
    pub of_name: Analysed,
    pub about: Analysed,
    pub parameters: Analysed,
    /// Of the description and the parameters, before they were analysed.
    pub text_bytes: usize,
}

#[derive(Deserialize)]
struct ToolList<'a> {
    #[serde(borrow)]
    tools: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Named {
    name: Value,
}

impl Analysed {
    pub fn of(text: &str) -> Self {
        let words = words(&clip(text, MAX_TEXT_CHARS));
        Self {
            stems: joined_stems(&words),
            spellings: Vec::from_iter(words.iter().map(|word| word.text.as_str())).join(" "),
        }
    }
}

/// The tools of a list's JSON, within the limits. Of those that share a name, the first is taken.
pub fn of_list(json: &str) -> serde_json::Result<Vec<ToolTerms>> {
    let list: ToolList = serde_json::from_str(json)?;
    let mut names = HashSet::new();
    let mut all = Vec::new();
    let mut name_bytes = 0;
    let mut text_bytes = 0;

    for json in list.tools.iter().map(|tool| tool.get()) {
        if name_bytes > MAX_NAME_BYTES {
            break;
        }
        let terms = if text_bytes > MAX_TEXT_BYTES || json.len() > MAX_TOOL_BYTES {
            let named: Named = serde_json::from_str(json).unwrap_or_default();
            ToolTerms::of_name(named.name.as_str().unwrap_or_default())
        } else {
            ToolTerms::of(&serde_json::from_str(json)?)
        };

        if names.insert(terms.name.clone()) {
            name_bytes += terms.name.len();
            text_bytes += terms.text_bytes;
            all.push(terms);
        }
    }
    Ok(all)
}

impl ToolTerms {
    fn of_name(name: &str) -> Self {
        let name = clip(name, MAX_NAME_CHARS).into_owned();
        Self {
            squashed_name: squash(&name),
            of_name: Analysed::of(&name),
            about: Analysed::default(),
            parameters: Analysed::default(),
            text_bytes: 0,
            name,
        }
    }

    fn of(tool: &Value) -> Self {
        let about = format!("{} {}", tool.text("title"), tool.text("description"));
        let about = clip(&about, MAX_TEXT_CHARS);
        let parameters = parameter_text(tool);
        let parameters = clip(&parameters, MAX_TEXT_CHARS);

        Self {
            about: Analysed::of(&about),
            parameters: Analysed::of(&parameters),
            text_bytes: about.len() + parameters.len(),
            ..Self::of_name(tool.text("name"))
        }
    }

    /// `with_text` says whether more than its name is indexed.
    pub fn to_stored(&self, with_text: bool) -> StoredTool {
        let mut other_stems = Vec::new();
        if with_text {
            other_stems.extend(self.about.stems.split(' '));
            other_stems.extend(self.parameters.stems.split(' '));
            other_stems.sort_unstable();
            other_stems.dedup();
        }
        StoredTool {
            name: self.name.clone(),
            name_stems: self.of_name.stems.clone(),
            other_stems: other_stems.join(" "),
        }
    }
}

/// The names and descriptions of a tool's parameters.
fn parameter_text(tool: &Value) -> String {
    let Some(parameters) = tool["inputSchema"]["properties"].as_object() else {
        return String::new();
    };
    parameters
        .iter()
        .flat_map(|(name, schema)| [name, " ", schema.text("description"), " "])
        .collect()
}
