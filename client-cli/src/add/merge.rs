//! Decides what a file needs in order to have a server, and checks the result.

use std::path::Path;

use serde_json::{Value, json};

use super::insert;
use crate::{
    config::{ConfigFile, is_server},
    document::{Document, Splice, Syntax},
    launch::Launch,
};

/// The questions that VS Code asks for secrets.
const INPUTS: &str = "inputs";

/// One server's install steps.
pub struct Addition {
    pub key: String,
    pub launch: Launch,
    /// The user chose the key, and so may want a second copy.
    has_own_key: bool,
    section: String,
    server: Value,
    inputs: Vec<Value>,
}

pub enum Merged {
    AlreadyThere { key: String },
    Changed(Vec<Splice>),
}

impl Addition {
    /// `steps` is a whole file with one server, in the syntax of the file at `path`.
    pub fn parse(steps: &str, path: &Path, own_key: Option<&str>) -> Option<Self> {
        let document = Document::parse(steps, Syntax::of(path)).ok()?;
        let mut file = ConfigFile::new(path, document).ok()?;
        let entry = file.servers.pop()?;

        let root = &file.document.root;
        let section = root.members().iter().find(|member| member.key != INPUTS)?;
        let mut server = section.value.get(&entry.key)?.to_value();
        let key = own_key.unwrap_or(&entry.key).to_owned();
        // Goose repeats the key.
        if let Some(name) = server.get_mut("name") {
            *name = json!(key);
        }

        let inputs = root
            .get(INPUTS)
            .map(|inputs| inputs.items())
            .unwrap_or_default();
        Some(Self {
            key,
            launch: entry.launch,
            has_own_key: own_key.is_some(),
            section: section.key.clone(),
            server,
            inputs: inputs.iter().map(|input| input.to_value()).collect(),
        })
    }

    pub fn merge_into(&self, file: &ConfigFile) -> Result<Merged, String> {
        let root = &file.document.root;
        if let Some(key) = self.existing_key(file) {
            return Ok(Merged::AlreadyThere { key });
        }

        let section = root.get(&self.section);
        if section.is_some_and(|section| section.get(&self.key).is_some()) {
            return Err(format!(
                "it has another server or version named `{}`; remove that, or choose a name with --key",
                self.key
            ));
        }
        // A section beside them would hide them from the client.
        let is_bare = |key: &str| root.get(key).is_some_and(is_server);
        if section.is_none() && file.servers.iter().any(|server| is_bare(&server.key)) {
            return Err(format!(
                "its servers are at the top level; first put them in `{}`",
                self.section
            ));
        }

        let before = root.to_value();
        let inputs = self.new_inputs(&before)?;
        let splices = insert::server(
            &file.document,
            &self.section,
            &self.key,
            &self.server,
            &inputs,
        );

        // Whatever the file's layout, it must read back as what it was, and the server.
        let splices = splices.filter(|splices| {
            let after = Document::parse(&file.document.spliced(splices), file.document.syntax);
            after.is_ok_and(|after| Some(after.root.to_value()) == self.expected(before, inputs))
        });
        let unusual = || {
            format!(
                "`{}` has a layout that cannot be extended; add the server by hand",
                self.section
            )
        };
        splices.map(Merged::Changed).ok_or_else(unusual)
    }

    /// The user may have renamed the server, or filled in its placeholders.
    fn existing_key(&self, file: &ConfigFile) -> Option<String> {
        let section = file.document.root.get(&self.section)?;
        if section
            .get(&self.key)
            .is_some_and(|server| server.to_value() == self.server)
        {
            return Some(self.key.clone());
        }

        let subject = self.launch.target.subject()?;
        let same = file
            .servers
            .iter()
            .filter(|server| server.launch.target.subject().as_ref() == Some(&subject));
        let found = same
            .filter(|server| !self.has_own_key || server.key == self.key)
            .min_by_key(|server| server.is_disabled);
        found.map(|server| server.key.clone())
    }

    /// Two servers that shared an input would each get the other's secret.
    fn new_inputs(&self, settings: &Value) -> Result<Vec<Value>, String> {
        let existing = settings[INPUTS]
            .as_array()
            .map(Vec::as_slice)
            .unwrap_or_default();

        let mut inputs = Vec::new();
        for input in &self.inputs {
            match existing.iter().find(|other| other["id"] == input["id"]) {
                None => inputs.push(input.clone()),
                Some(other) if other == input => {}
                Some(_) => {
                    return Err(format!(
                        "it has another input with the id {}; rename that",
                        input["id"]
                    ));
                }
            }
        }
        Ok(inputs)
    }

    fn expected(&self, mut settings: Value, inputs: Vec<Value>) -> Option<Value> {
        let section = &mut settings[&self.section];
        if section.is_null() {
            *section = json!({});
        }
        section
            .as_object_mut()?
            .insert(self.key.clone(), self.server.clone());

        if !inputs.is_empty() {
            let list = settings.as_object_mut()?.entry(INPUTS).or_insert(json!([]));
            list.as_array_mut()?.extend(inputs);
        }
        Some(settings)
    }
}
