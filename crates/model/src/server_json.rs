//! A server.json on its way into the catalogue.

use serde_json::Value;

use crate::{Server, ServerName, Version, VersionId};

/// A server.json with a checked name and version. It is read once, and then handed on.
///
/// The fields are private, so that they always agree with one another.
#[derive(Debug, Clone)]
pub struct ServerJson {
    id: VersionId,
    value: Value,
    server: Server,
}

impl ServerJson {
    /// Checks only the name and the version. The rules for publishing are in [`crate::validate`].
    pub fn read(value: Value) -> Result<Self, String> {
        let id = VersionId {
            name: parse_member(&value, "name")?,
            version: parse_member(&value, "version")?,
        };
        let server = Server::read(&value);

        Ok(Self { id, value, server })
    }

    pub fn id(&self) -> &VersionId {
        &self.id
    }

    pub fn name(&self) -> &ServerName {
        &self.id.name
    }

    pub fn version(&self) -> &Version {
        &self.id.version
    }

    /// The whole document, as it is stored and served.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The members that the registry understands.
    pub fn server(&self) -> &Server {
        &self.server
    }
}

fn parse_member<T>(document: &Value, key: &str) -> Result<T, String>
where
    T: std::str::FromStr<Err = String>,
{
    let Some(text) = document[key].as_str() else {
        return Err(format!("the server needs a `{key}` that is a string"));
    };

    text.parse().map_err(|problem| format!("{key}: {problem}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_name_and_the_version_must_be_right() {
        let value = json!({"name": "com.example/x", "version": "", "remotes": 7});
        let document = ServerJson::read(value.clone()).unwrap();

        assert_eq!(document.id().to_string(), "com.example/x@");
        assert_eq!(document.value(), &value);
        assert!(document.server().remotes.is_empty());
    }

    #[test]
    fn an_error_names_the_member() {
        let cases = [
            (json!({"version": "1"}), "the server needs a `name`"),
            (json!({"name": "x", "version": "1"}), "name: "),
            (
                json!({"name": "a/b", "version": 1}),
                "the server needs a `version`",
            ),
            (json!({"name": "a/b", "version": "1\0"}), "version: "),
        ];
        for (value, start) in cases {
            let error = ServerJson::read(value).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
