//! A collection as it was written, before its slug and its names are checked.
//!
//! These structs have the same names as the checked ones, because serde's errors quote the name.

use std::collections::HashSet;

use serde::Deserialize;

use super::{
    Approver, CollectionAccess, Rules, Unlisted, collection_of, default_access, is_unlisted,
};
use crate::{NamePattern, Slug, version::looks_like_range};

/// A collection as it was written. Its names are plain text, so that an error can say which is wrong.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CollectionSpec {
    pub slug: String,
    #[serde(default)]
    title: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    hold_on_change: bool,
    #[serde(default = "default_access")]
    access: CollectionAccess,
    #[serde(default)]
    approvers: Vec<Approver>,
    #[serde(default)]
    servers: Vec<Selector>,
    #[serde(default)]
    exclude: Vec<String>,
    #[serde(default)]
    rules: Rules,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Selector {
    name: Option<String>,
    version: Option<String>,
    url: Option<String>,
    package: Option<String>,
    #[serde(default)]
    args: Vec<String>,
}

impl CollectionSpec {
    /// Reads the file as TOML. The error shows the line.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes)
            .map_err(|_| "the file is not UTF-8; save it as UTF-8, not as UTF-16 or \"Unicode\"")?;
        toml::from_str(text).map_err(|error| error.to_string())
    }

    /// Checks the slug and the names, and spells a bare namespace out as a pattern.
    pub fn checked(self) -> Result<super::CollectionSpec, String> {
        let slug: Slug = self
            .slug
            .parse()
            .map_err(|problem| format!("slug: {problem}"))?;
        let title = if self.title.is_empty() {
            self.slug
        } else {
            self.title
        };

        Ok(super::CollectionSpec {
            servers: check_selectors(&slug, self.servers)?,
            slug,
            title,
            description: self.description,
            hold_on_change: self.hold_on_change,
            access: self.access,
            approvers: self.approvers,
            exclude: check_exclusions(&self.exclude)?,
            rules: self.rules,
        })
    }
}

fn check_selectors(slug: &Slug, written: Vec<Selector>) -> Result<Vec<super::Selector>, String> {
    let mut selectors = Vec::new();
    let mut listed = HashSet::new();

    for (index, selector) in written.into_iter().enumerate() {
        let selector = selector
            .checked(slug)
            .map_err(|problem| format!("servers[{index}]: {problem}"))?;
        if !listed.insert(selector.name.clone()) {
            let unlisted = selector.url.as_deref().or(selector.package.as_deref());
            let written = unlisted.unwrap_or(&selector.name);
            return Err(format!(
                "servers[{index}]: {written} is listed twice; keep one"
            ));
        }
        selectors.push(selector);
    }

    Ok(selectors)
}

fn check_exclusions(written: &[String]) -> Result<Vec<NamePattern>, String> {
    let mut patterns = Vec::new();

    for typed in written {
        let pattern = NamePattern::from_typed(typed.trim())
            .map_err(|problem| format!("exclude: {problem}"))?;
        patterns.push(pattern);
    }

    Ok(patterns)
}

impl Selector {
    fn checked(self, slug: &Slug) -> Result<super::Selector, String> {
        match Unlisted::from_keys(self.url.as_deref(), self.package.as_deref(), &self.args)? {
            Some(unlisted) => self.checked_unlisted(slug, &unlisted),
            None => self.checked_name(slug),
        }
    }

    fn checked_unlisted(self, slug: &Slug, unlisted: &Unlisted) -> Result<super::Selector, String> {
        let selector = super::Selector::of_unlisted(slug, unlisted);

        // The API answers with the name that it gave, and its answer can be applied again.
        if self.name.is_some_and(|name| selector.name != name.as_str()) {
            return Err("it has both a `name` and a `url` or `package`; keep one".into());
        }
        if self.version.is_some() {
            return Err("`version` goes with a `name`; a package ends in its version, as in npm:server@1.2.3".into());
        }
        Ok(selector)
    }

    fn checked_name(self, slug: &Slug) -> Result<super::Selector, String> {
        let typed = self.name.ok_or("give a `name`, a `url` or a `package`")?;
        let name = NamePattern::from_typed(typed.trim())?;
        if is_unlisted(&name) && collection_of(&name) != Some(slug.as_str()) {
            return Err(format!(
                "{name} belongs to another collection; give its `url` or `package` instead"
            ));
        }

        if let Some(pin) = &self.version {
            if name.is_wildcard() {
                return Err("a version can be pinned for one name, not for a pattern".into());
            }
            if pin == "latest" || looks_like_range(pin) {
                return Err(
                    "pin an exact version, or leave `version` out to follow the latest".into(),
                );
            }
        }

        Ok(super::Selector::of_name(name, self.version))
    }
}
