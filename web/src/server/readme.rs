//! Chooses the README that a server's page shows.

use mcpdex_model::facts::Facts;

use crate::markdown;

pub struct Readme {
    /// Where it is from, such as "the npm package".
    pub origin: String,
    pub html: String,
}

struct Candidate<'a> {
    origin: String,
    is_publishers: bool,
    text: &'a str,
}

impl Readme {
    pub fn exists_in(facts: &Facts) -> bool {
        !candidates(facts).is_empty()
    }

    /// The first that is known to be the publisher's, or else the first.
    pub fn best_of(facts: &Facts) -> Option<Self> {
        let candidates = candidates(facts);
        let publishers = candidates.iter().find(|readme| readme.is_publishers);
        let best = publishers.or(candidates.first())?;

        let mut origin = best.origin.clone();
        if !best.is_publishers {
            origin += ", which is not shown to be the publisher's";
        }
        Some(Self {
            origin,
            html: markdown::untrusted(best.text),
        })
    }
}

/// The repository's README, and then those of the packages.
fn candidates(facts: &Facts) -> Vec<Candidate<'_>> {
    let mut candidates = Vec::new();
    if let Some(repository) = &facts.repository
        && let Some(text) = &repository.readme
    {
        candidates.push(Candidate {
            origin: "the repository".into(),
            is_publishers: repository.is_publishers,
            text,
        });
    }
    for package in &facts.packages {
        if let Some(text) = &package.readme {
            candidates.push(Candidate {
                origin: format!("the {} package", package.registry_type),
                is_publishers: package.is_publishers,
                text,
            });
        }
    }
    candidates
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_publishers_own_readme_is_preferred() {
        let own = json!({"registryType": "npm", "isPublishers": true, "readme": "a"});
        let other = json!({"registryType": "pypi", "readme": "b"});
        for (facts, expected) in [
            (
                json!({"repository": own, "packages": [own]}),
                Some("the repository"),
            ),
            (
                json!({"repository": other, "packages": [other, own]}),
                Some("the npm package"),
            ),
            (
                json!({"repository": other, "packages": [other]}),
                Some("the repository, which is not shown to be the publisher's"),
            ),
            (json!({"repository": {"isPublishers": true}}), None),
        ] {
            let readme = Readme::best_of(&serde_json::from_value(facts).unwrap());
            assert_eq!(readme.map(|readme| readme.origin).as_deref(), expected);
        }
    }
}
