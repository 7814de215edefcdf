//! Facts are read only for a server's latest version, so not all of them hold for an older one.

use mcpdex_model::{
    facts::{Facts, PackageFacts},
    server::Package,
};

/// Removes what is not known to be true of the version that lists the packages `older`.
pub fn narrow_to_older(facts: &mut Facts, older: &[Package], latest: &[Package]) {
    if let Some(repository) = &mut facts.repository {
        repository.readme = None;
    }

    facts.packages.retain(|known| find(older, known).is_some());
    for known in &mut facts.packages {
        let release = |packages| find(packages, known).map(|package| &package.version);
        if release(older) != release(latest) {
            known.withdrawn = None;
            known.readme = None;
        }
    }
}

fn find<'a>(packages: &'a [Package], known: &PackageFacts) -> Option<&'a Package> {
    packages.iter().find(|package| {
        package.registry_type == known.registry_type && package.identifier == known.identifier
    })
}

#[cfg(test)]
mod tests {
    use mcpdex_model::Server;
    use serde_json::json;

    use super::*;

    fn packages(identifier: &str, version: &str) -> Vec<Package> {
        let package = json!({"registryType": "npm", "identifier": identifier, "version": version});
        Server::read(&json!({"packages": [package]})).packages
    }

    #[test]
    fn a_deprecation_and_a_readme_stay_with_the_release_that_they_were_read_for() {
        let known =
            json!({"registryType": "npm", "identifier": "a", "withdrawn": "x", "readme": "y"});
        let stored = json!({"repository": {"readme": "z"}, "packages": [known]});

        for (older, expected) in [
            (packages("a", "2"), Some(true)),
            (packages("a", "1"), Some(false)),
            (packages("b", "2"), None),
        ] {
            let mut facts: Facts = serde_json::from_value(stored.clone()).unwrap();
            narrow_to_older(&mut facts, &older, &packages("a", "2"));

            let package = facts.packages.first();
            assert_eq!(package.map(|known| known.withdrawn.is_some()), expected);
            assert_eq!(package.map(|known| known.readme.is_some()), expected);
            assert_eq!(facts.repository.unwrap().readme, None);
        }
    }
}
