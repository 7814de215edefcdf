//! The lines of a compact export that state an observation or a list of tools for later entries.
//!
//! Any later line may refer to them, so they wait in a temporary file and not in memory.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
};

use mcpdex_model::{
    Entry,
    entry::{OBSERVATION_IDS_META, OBSERVATIONS_META},
    json,
};
use serde_json::Value;

use super::batch::SizedEntry;

/// An id is any JSON value, and is kept as its text.
#[derive(Default)]
pub struct Statements {
    spool: Spool,
    lists: HashMap<String, Span>,
    observations: HashMap<String, StatedObservation>,
    /// The name of the last entry, and the observations that its versions have brought so far.
    name: Value,
    brought: HashSet<String>,
}

#[derive(Clone, Copy)]
struct StatedObservation {
    observation: Span,
    list: Option<Span>,
}

pub fn is_statement(line: &Value) -> bool {
    let has_id = line.get("observationId").is_some() || line.get("toolListId").is_some();
    has_id && line.get("name").is_none() && line.get("server").is_none()
}

impl Statements {
    pub fn add(&mut self, line: &Value) -> Result<(), String> {
        let list_id = line.get("toolListId").map(Value::to_string);
        let Some(id) = line.get("observationId").map(Value::to_string) else {
            let span = self.spool.write(object_in(line, "toolList")?)?;
            self.lists.insert(list_id.unwrap_or_default(), span);
            return Ok(());
        };

        self.observations.remove(&id);
        self.brought.remove(&id);
        let list = match list_id {
            Some(list_id) => Some(find(&self.lists, "tool list", &list_id)?),
            None => None,
        };
        let observation = self.spool.write(object_in(line, "observation")?)?;
        self.observations
            .insert(id, StatedObservation { observation, list });
        Ok(())
    }

    /// Reads an entry of `bytes` bytes, with the observations that it refers to. The versions of a
    /// name share those, so only the first that refers to one brings it.
    pub fn read_entry(&mut self, mut value: Value, mut bytes: usize) -> Result<SizedEntry, String> {
        let ids = value["_meta"][OBSERVATION_IDS_META].as_array();
        let Some(ids) = ids.filter(|_| value["server"].is_object()) else {
            let entry = Entry::read(value)?;
            return Ok(SizedEntry { entry, bytes });
        };

        if self.name != value["server"]["name"] {
            self.name = value["server"]["name"].clone();
            self.brought.clear();
        }
        let mut new_ids = Vec::new();
        let mut seen = HashSet::new();
        for id in ids.iter().map(Value::to_string) {
            if !self.brought.contains(&id) && seen.insert(id.clone()) {
                new_ids.push(id);
            }
        }

        let mut observations = Vec::new();
        for id in &new_ids {
            let stated = find(&self.observations, "observation", id)?;
            bytes += stated.observation.length + stated.list.map_or(0, |list| list.length);
            observations.push(self.load(stated)?);
        }
        value["_meta"][OBSERVATIONS_META] = observations.into();

        let entry = Entry::read(value)?;
        self.brought.extend(new_ids);
        Ok(SizedEntry { entry, bytes })
    }

    fn load(&mut self, stated: StatedObservation) -> Result<Value, String> {
        let mut observation = self.spool.read(stated.observation)?;
        if let Some(span) = stated.list {
            let mut list = self.spool.read(span)?;
            for member in ["instructions", "tools"] {
                observation[member] = list[member].take();
            }
        }
        Ok(observation)
    }
}

fn object_in<'a>(line: &'a Value, member: &str) -> Result<&'a Value, String> {
    let object = line.get(member).filter(|value| value.is_object());
    object.ok_or_else(|| format!("`{member}` must be a JSON object"))
}

fn find<T: Copy>(stated: &HashMap<String, T>, what: &str, id: &str) -> Result<T, String> {
    stated.get(id).copied().ok_or_else(|| {
        format!(
            "no earlier line states the {what} {id}; import a compact export whole and in order"
        )
    })
}

#[derive(Clone, Copy)]
struct Span {
    start: u64,
    length: usize,
}

/// The file is made when it is first needed.
#[derive(Default)]
struct Spool(Option<File>);

impl Spool {
    fn write(&mut self, value: &Value) -> Result<Span, String> {
        self.append(json::to_string(value).as_bytes())
            .map_err(explain)
    }

    fn read(&mut self, span: Span) -> Result<Value, String> {
        let bytes = self.bytes_at(span).map_err(explain)?;
        serde_json::from_slice(&bytes).map_err(|error| explain(error.into()))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<Span> {
        let file = self.file()?;
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;

        let length = bytes.len();
        Ok(Span { start, length })
    }

    fn bytes_at(&mut self, span: Span) -> io::Result<Vec<u8>> {
        let file = self.file()?;
        let mut bytes = vec![0; span.length];
        file.seek(SeekFrom::Start(span.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = match self.0.take() {
            Some(file) => file,
            None => tempfile::tempfile()?,
        };
        Ok(self.0.insert(file))
    }
}

fn explain(error: io::Error) -> String {
    format!("a temporary file failed ({error}); set TMPDIR to a folder with room")
}
