//! Reading one entry of a server's `skills/list`.

use serde_json::Value;

use crate::json::Lenient;

/// The key in `capabilities.extensions` of a server that has skills.
pub const SKILLS_EXTENSION: &str = "io.modelcontextprotocol/skills";

/// A view of the server's own object. Any member may be missing, or of another type.
#[derive(Clone, Copy)]
pub struct Skill<'a>(pub &'a Value);

impl<'a> Skill<'a> {
    /// It identifies the skill, whose name need not be unique.
    pub fn uri(self) -> &'a str {
        self.0.text("uri")
    }

    /// Its name, or else its URI.
    pub fn name(self) -> &'a str {
        match self.0["frontmatter"].text("name") {
            "" => self.uri(),
            name => name,
        }
    }

    pub fn description(self) -> &'a str {
        self.0["frontmatter"].text("description")
    }

    /// The tools that it asks to use without the user's consent, in any form that it gives them.
    pub fn allowed_tools(self) -> Option<String> {
        match &self.0["frontmatter"]["allowed-tools"] {
            Value::Null => None,
            Value::String(tools) => Some(tools.clone()),
            other => Some(other.to_string()),
        }
    }

    /// `None` if it lists none, as when its content is generated for each reader.
    pub fn files(self) -> Option<&'a Vec<Value>> {
        self.0["resources"].as_array()
    }

    /// Whether a change to its content has to show in the list.
    pub fn is_pinned(self) -> bool {
        let has_digest = |file: &Value| !file.text("digest").is_empty();
        self.files()
            .is_some_and(|files| !files.is_empty() && files.iter().all(has_digest))
    }

    /// The size of its files together, by its own word.
    pub fn bytes(self) -> u64 {
        let sizes = self.0.list("resources").iter();
        sizes
            .filter_map(|file| file["size"].as_u64())
            .fold(0, u64::saturating_add)
    }
}
