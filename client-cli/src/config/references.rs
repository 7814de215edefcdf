//! A plugin's manifest may name the files that hold its servers.

use std::{
    collections::HashSet,
    path::{Component, Path, PathBuf},
};

use super::ConfigFile;
use crate::document::{Document, Node, Unreadable};

/// Reads each file, and each file that one of them names.
pub fn read_all(paths: &[PathBuf]) -> Vec<Result<ConfigFile, Unreadable>> {
    let mut files: Vec<_> = paths.iter().map(|path| ConfigFile::read(path)).collect();
    let named: Vec<_> = files.iter().flatten().flat_map(named_files).collect();

    let mut seen: HashSet<PathBuf> = paths.iter().cloned().collect();
    for path in named {
        match path {
            Ok(path) if seen.insert(path.clone()) => {
                let file = Document::read(&path)
                    .and_then(|document| ConfigFile::with_layout(&path, document, true));
                files.push(file.map_err(|fault| fault.at(&path)));
            }
            Ok(_) => {}
            Err(fault) => files.push(Err(fault)),
        }
    }
    files
}

fn named_files(file: &ConfigFile) -> Vec<Result<PathBuf, Unreadable>> {
    let Some(section) = file.document.root.get("mcpServers") else {
        return Vec::new();
    };

    let resolve = |node: &Node| {
        let path = in_plugin(&file.path, node.as_str()?);
        Some(path.ok_or_else(|| {
            let message = "`mcpServers` names something other than a JSON file within a plugin";
            file.document.fault(node.span.start, message).at(&file.path)
        }))
    };
    let nodes = std::iter::once(section).chain(section.items());
    nodes.filter_map(resolve).collect()
}

fn in_plugin(manifest: &Path, name: &str) -> Option<PathBuf> {
    let folder = manifest.parent()?;
    if !folder.ends_with(".claude-plugin") || !name.ends_with(".json") {
        return None;
    }

    let mut path = folder.parent()?.to_owned();
    for part in Path::new(name.trim_start_matches("${CLAUDE_PLUGIN_ROOT}/")).components() {
        match part {
            Component::Normal(part) => path.push(part),
            Component::CurDir => {}
            _ => return None,
        }
    }
    Some(path)
}
