//! What identifies a server besides its words, and which of those things are its publisher's own.
//!
//! An entry can list anybody's endpoint, package or repository, so listing one proves nothing.

use std::collections::BTreeSet;

use mcpdex_model::{
    Server,
    facts::Facts,
    server::Package,
    trust::{host_of, is_within_domain},
};

use crate::{
    pasted::{self, package_key, python_key, repository_keys, url_key, without_transport},
    vendor::Holder,
};

/// Of remotes, and of packages.
const MAX_SUBJECTS: usize = 32;
/// A shorter name is part of too many others.
const MIN_BYTES_WITHIN_A_NAME: usize = 4;

/// How a server is tied to a key, the weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    Listed,
    /// The package or the repository is called after the publisher. That is a hint, and no proof.
    Namesake,
    Owned,
    /// The key is the server's full name.
    Named,
}

impl Tie {
    pub const ALL: [Self; 4] = [Self::Listed, Self::Namesake, Self::Owned, Self::Named];

    pub fn term(self, key: &str) -> String {
        format!("tie{}:{key}", self as u8)
    }
}

pub struct Identity<'a> {
    server: &'a Server,
    facts: &'a Facts,
    holder: Holder,
}

impl<'a> Identity<'a> {
    pub fn new(server: &'a Server, facts: &'a Facts) -> Self {
        Self {
            server,
            facts,
            holder: Holder::of(&server.name),
        }
    }

    /// The terms that a pasted name, package or URL is looked up in.
    pub fn terms(&self) -> BTreeSet<String> {
        let mut terms = BTreeSet::new();
        let mut add = |tie: Tie, key: &str| {
            if pasted::is_usable(key) {
                terms.insert(tie.term(key));
            }
        };
        add(Tie::Named, &self.server.name.to_ascii_lowercase());

        for remote in self.server.remotes.iter().take(MAX_SUBJECTS) {
            let endpoint = remote.endpoint();
            let key = url_key(&endpoint);
            let tie = if self.owns_endpoint(&endpoint) {
                Tie::Owned
            } else {
                Tie::Listed
            };
            let key_with_variables = url_key(&remote.url);
            for key in [&key, without_transport(&key), &key_with_variables] {
                if !is_plain_word(key) {
                    add(tie, key);
                }
            }
        }
        for package in self.server.packages.iter().take(MAX_SUBJECTS) {
            let key = package_key(&package.identifier);
            let tie = self.tie_to(&key, self.owns_package(package));
            add(tie, &key);
            if package.registry_type == "pypi" {
                add(tie, &python_key(&key));
            }
        }

        for key in self.repository_keys() {
            add(self.tie_to(&key, self.owns_repository()), &key);
        }
        terms
    }

    fn tie_to(&self, key: &str, is_owned: bool) -> Tie {
        if is_owned {
            Tie::Owned
        } else if is_called_after(key, self.holder.name()) {
            Tie::Namesake
        } else {
            Tie::Listed
        }
    }

    /// The repository, and the server's folder in it.
    fn repository_keys(&self) -> Vec<String> {
        let Some(url) = &self.server.repository_url else {
            return Vec::new();
        };
        let key = url_key(url);

        let mut keys = repository_keys(&key);
        if let Some(folder) = &self.server.repository_subfolder {
            let folder = folder.trim_start_matches("./").trim_matches('/');
            keys.push(format!("{key}/{}", folder.to_lowercase()));
        }
        if !is_plain_word(&key) {
            keys.push(key);
        }
        keys
    }

    /// Whether an endpoint or a package of the entry is known to be the publisher's.
    pub fn owns_what_runs(&self) -> bool {
        let mut remotes = self.server.remotes.iter().take(MAX_SUBJECTS);
        let mut packages = self.server.packages.iter().take(MAX_SUBJECTS);
        remotes.any(|remote| self.owns_endpoint(&remote.endpoint()))
            || packages.any(|package| self.owns_package(package))
    }

    pub fn owns_repository(&self) -> bool {
        let Some(url) = &self.server.repository_url else {
            return false;
        };
        let facts = self.facts.repository.as_ref();
        // A repository's home page is its owner's word about who the publisher is.
        let is_confirmed = facts.is_some_and(|facts| facts.is_publishers && facts.url == *url);
        is_confirmed || self.is_in_account(&url_key(url))
    }

    fn owns_endpoint(&self, url: &str) -> bool {
        let Holder::Domain(domain) = &self.holder else {
            return false;
        };
        host_of(url).is_some_and(|host| is_within_domain(&host, domain))
    }

    fn owns_package(&self, package: &Package) -> bool {
        self.facts.packages.iter().any(|facts| {
            facts.is_publishers
                && facts.registry_type == package.registry_type
                && facts.identifier == package.identifier
        })
    }

    fn is_in_account(&self, url_key: &str) -> bool {
        let Holder::Account(account) = &self.holder else {
            return false;
        };
        url_key.starts_with(&format!("github.com/{account}/"))
    }
}

/// The URL `https://weather` must not win first place for that word.
fn is_plain_word(url_key: &str) -> bool {
    !url_key.contains(['.', '/', ':', '{'])
}

/// Whether the scope, the account or else the package in a key has the publisher's name.
fn is_called_after(key: &str, publisher: &str) -> bool {
    let mut segments = key.trim_start_matches('@').split('/');
    let owner = segments.find(|segment| !segment.contains('.'));
    owner.is_some_and(|owner| {
        owner == publisher
            || (publisher.len() >= MIN_BYTES_WITHIN_A_NAME && owner.contains(publisher))
    })
}
