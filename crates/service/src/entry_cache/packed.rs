//! An entry's JSON in a third of the room. Unpacking one takes about a microsecond.

use std::sync::Arc;

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};

/// What most entries have in common. Packed entries are never stored, so this may change.
const DICTIONARY: &str = concat!(
    r#"{"server":{"$schema":"https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json","#,
    r#""name":"io.github.","description":"MCP server for ","title":"","version":"1.0.0","#,
    r#""repository":{"url":"https://github.com/","source":"github","subfolder":""},"#,
    r#""websiteUrl":"https://docs.","icons":[{"src":"https://","mimeType":"image/png"}],"#,
    r#""packages":[{"registryType":"npm","identifier":"","version":"","runtimeHint":"npx","#,
    r#""transport":{"type":"stdio"},"environmentVariables":[{"name":"_API_KEY","description":"","#,
    r#""format":"string","isRequired":true,"isSecret":true},{"name":""}]}],"#,
    r#""remotes":[{"type":"streamable-http","url":"https:///mcp","#,
    r#""headers":[{"name":"Authorization","description":"","isRequired":true,"isSecret":true}]}]},"#,
    r#""_meta":{"io.modelcontextprotocol.registry/official":{"status":"active","statusChangedAt":"20"#,
    r#"Z","publishedAt":"20Z","updatedAt":"20Z","isLatest":true},"dev.mcpdex/trust":{"origin":"mirror"}"#,
    r#"Z","isLatest":false},"dev.mcpdex/trust":{"origin":"import"},"#,
    r#""dev.mcpdex/observed":{"outcome":"ok","era":"legacy","auth":"none","toolCount":,"#,
    r#""fingerprint":"sha256:","changedAt":"20Z","subject":"https://","source":"crawl"}}}"#,
    r#""outcome":"auth_required","auth":"oauth","outcome":"unreachable","#,
);

/// Cheap to clone.
#[derive(Clone)]
pub struct PackedEntry(Arc<[u8]>);

impl PackedEntry {
    pub(super) fn of(json: &str) -> Self {
        Self(compress_prepend_size_with_dict(json.as_bytes(), DICTIONARY.as_bytes()).into())
    }

    pub(super) fn packed_bytes(&self) -> usize {
        self.0.len()
    }

    pub fn to_json(&self) -> Vec<u8> {
        decompress_size_prepended_with_dict(&self.0, DICTIONARY.as_bytes())
            .unwrap_or_else(|error| panic!("what we packed cannot be unpacked: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was() {
        let long = "日本語 ".repeat(5000);
        for text in ["", "{}", DICTIONARY, &DICTIONARY[100..], &long] {
            assert_eq!(PackedEntry::of(text).to_json(), text.as_bytes());
        }
    }
}
