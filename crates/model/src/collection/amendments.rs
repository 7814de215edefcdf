//! What approvers have added to a collection or removed from it, beside its file.

use serde::{Deserialize, Serialize};

use super::{CollectionSpec, Selector};
use crate::{NamePattern, ServerName};

/// They outlast the file, so that applying it from git never undoes a decision by accident.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Amendments {
    /// The servers that were approved by request.
    added: Vec<Selector>,
    removed: Vec<ServerName>,
    /// Those removals that the file now excludes too. They count again when it no longer does.
    removed_and_excluded: Vec<ServerName>,
}

impl Amendments {
    /// The collection as it is in force, and as `collection export` prints it.
    pub fn over(&self, mut file: CollectionSpec) -> CollectionSpec {
        let missing: Vec<Selector> = self.missing_from(&file).cloned().collect();
        let kept_out = self.kept_out_of(&file);

        file.servers.extend(missing);
        file.exclude
            .extend(kept_out.into_iter().map(NamePattern::from));
        file
    }

    /// The servers that were approved by request, and that the file does not list by name.
    pub fn missing_from<'a>(
        &'a self,
        file: &'a CollectionSpec,
    ) -> impl Iterator<Item = &'a Selector> {
        self.added
            .iter()
            .filter(|added| file.exact_selector(&added.name).is_none())
    }

    pub fn add(&mut self, selector: Selector) {
        self.removed.retain(|name| selector.name != name.as_str());
        self.added.retain(|added| added.name != selector.name);
        self.added.push(selector);
    }

    pub fn remove(&mut self, name: &ServerName) {
        self.added.retain(|added| added.name != name.as_str());
        if !self.has_removed(name) {
            self.removed.push(name.clone());
        }
    }

    /// Drops its selector, which has its URL or package. It does not keep the name out.
    pub fn erase(&mut self, name: &ServerName) {
        self.added.retain(|added| added.name != name.as_str());
    }

    /// The servers that were removed, and that the file still selects.
    pub fn kept_out_of(&self, file: &CollectionSpec) -> Vec<ServerName> {
        let removed = self.removed.iter();
        let selected = removed.filter(|name| file.selector_for(name).is_some());
        selected.cloned().collect()
    }

    pub fn has_removed(&self, name: &str) -> bool {
        self.removed.iter().any(|removed| removed == name)
    }

    /// What remains of them when this file is applied.
    pub fn after_applying(mut self, file: &CollectionSpec) -> Self {
        self.added.retain(|added| !file.excludes(&added.name));

        // If a later file left the name out, an older pin would come back, and count as approved.
        for added in &mut self.added {
            if let Some(listed) = file.exact_selector(&added.name) {
                *added = listed.clone();
            }
        }

        // No file ends a removal, or else an older one would let the server in unread.
        let removals = self.removed.into_iter().chain(self.removed_and_excluded);
        (self.removed_and_excluded, self.removed) = removals.partition(|name| file.excludes(name));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collection::CollectionFile;

    const NAME: &str = "com.example/a";

    fn file(lines: &str) -> CollectionSpec {
        let file = CollectionFile::parse(format!("slug = 'list'\n{lines}").as_bytes());
        file.unwrap().checked().unwrap()
    }

    fn with_request_approved() -> Amendments {
        let mut amendments = Amendments::default();
        let mut pinned = file("servers = [{name = 'com.example/a', version = '1'}]");
        amendments.add(pinned.servers.remove(0));
        amendments
    }

    /// Applies each file in turn, and says what is selected at the end.
    fn selected_after(mut amendments: Amendments, files: &[&str]) -> String {
        let mut in_force = file("");
        for lines in files {
            amendments = amendments.after_applying(&file(lines));
            in_force = amendments.over(file(lines));
        }
        match in_force.selector_for(NAME) {
            Some(selector) => selector.version.clone().unwrap_or("latest".into()),
            None => "nothing".into(),
        }
    }

    const LISTS: &str = "servers = [{name = 'com.example/a'}]";
    const MATCHES: &str = "servers = [{name = 'com.example/*'}]";
    const EXCLUDES: &str = "exclude = ['com.example/*']";

    #[test]
    fn only_an_exclusion_drops_what_was_approved_by_request() {
        let cases: [(&[&str], &str); 6] = [
            (&[""], "1"),
            (&[MATCHES], "1"),
            (&[LISTS], "latest"),
            (&[LISTS, ""], "latest"),
            (&[EXCLUDES], "nothing"),
            (&[EXCLUDES, ""], "nothing"),
        ];
        for (files, expected) in cases {
            let selected = selected_after(with_request_approved(), files);
            assert_eq!(selected, expected, "{files:?}");
        }
    }

    #[test]
    fn a_removal_outlasts_every_file() {
        let mut amendments = with_request_approved();
        amendments.remove(&NAME.parse().unwrap());

        let cases: [(&[&str], &str); 5] = [
            (&[""], "nothing"),
            (&[LISTS, LISTS], "nothing"),
            (&[MATCHES], "nothing"),
            (&[EXCLUDES, LISTS], "nothing"),
            (&["", LISTS], "nothing"),
        ];
        for (files, expected) in cases {
            let selected = selected_after(amendments.clone(), files);
            assert_eq!(selected, expected, "{files:?}");
        }
    }

    #[test]
    fn applying_the_export_changes_nothing() {
        let mut amendments = with_request_approved();
        amendments.remove(&"com.example/b".parse().unwrap());
        let in_force = amendments.over(file(MATCHES));

        let exported = CollectionFile::parse(in_force.to_toml().unwrap().as_bytes());
        let exported = exported.unwrap().checked().unwrap();
        assert_eq!(
            amendments.after_applying(&exported).over(exported),
            in_force
        );
    }
}
