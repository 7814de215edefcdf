//! `lock --pin`: writes exact versions into the configuration.

use std::path::Path;

use mcpdex_advisories::Verdict;
use mcpdex_model::lookup::{LookupResult, PackageIdentity, SubjectPlacement};

use super::index::{self, Indexes};
use crate::{
    audit::verdict_for,
    config::ConfigFile,
    document::{Owner, Splice, shown_path, write_text},
    launch::{Package, PackageType, Wanted},
    output::say,
    registry::{Registry, entry_path, packages_of},
};

struct Choice {
    version: String,
    /// Where the version comes from.
    source: String,
}

/// No file is written until every version has been asked for.
pub async fn pin_all(
    folder: &Path,
    files: &[ConfigFile],
    registry: &Registry,
    indexes: &Indexes,
) -> anyhow::Result<()> {
    let answers = registry
        .look_up(files.iter().flat_map(ConfigFile::subjects).collect())
        .await?;
    let owner = Owner::Project(folder);
    let mut new_texts = Vec::new();
    let mut lines = Vec::new();

    for file in files {
        let mut splices = Vec::new();
        for server in file.enabled_servers() {
            let place = format!(
                "{}:{}: {}",
                shown_path(&file.path),
                server.position.line,
                server.key
            );

            for package in server
                .launch
                .packages()
                .filter(|package| package.exact_version().is_none() && !package.is_name_only)
            {
                let answer = answers.get(&package.subject()).cloned().unwrap_or_default();
                let choice = choose(package, &answer, registry, indexes).await?;

                let pinned = choice.and_then(|choice| {
                    owner.may_write(&file.path)?;
                    check(package, &choice.version, &answer)?;
                    splices.push(splice(file, package, &choice.version, &splices)?);
                    Ok(choice)
                });
                lines.push(match pinned {
                    Ok(Choice { version, source }) => {
                        format!("{place}: pinned {package} to {version}, from {source}")
                    }
                    Err(why) => format!("{place}: could not pin {package}: {why}"),
                });
            }
        }
        if !splices.is_empty() {
            new_texts.push((&file.path, file.document.spliced(&splices)));
        }
    }

    for (path, text) in new_texts {
        write_text(path, &text, owner)?;
    }
    for line in lines {
        say(&line);
    }
    Ok(())
}

/// The inner error says why no version was found.
async fn choose(
    package: &Package,
    answer: &LookupResult,
    registry: &Registry,
    indexes: &Indexes,
) -> anyhow::Result<Result<Choice, String>> {
    if package.kind == PackageType::Oci {
        return Ok(Err("add the image's digest yourself".into()));
    }
    // A collection refuses any other version than the one that it serves.
    if let Some(version) = served_version(package, answer, registry).await? {
        if package.wanted.admits(package.kind, &version) == Some(false) {
            return Ok(Err(format!(
                "the collection serves {version}, which does not fit"
            )));
        }
        let source = "the collection".into();
        return Ok(Ok(Choice { version, source }));
    }

    Ok(match indexes.url_of(package) {
        Some(url) => from_index(index::resolve(registry, &url, package).await?),
        None => from_owner(package, answer),
    })
}

async fn served_version(
    package: &Package,
    answer: &LookupResult,
    registry: &Registry,
) -> anyhow::Result<Option<String>> {
    let (Some(placement), Some(name)) = (answer.placement, answer.names.first()) else {
        return Ok(None);
    };
    if placement == SubjectPlacement::Served {
        let server = answer.server.as_ref();
        return Ok(server.and_then(|server| server.package_version.clone()));
    }

    // The answer is about a newer version, which the collection does not serve yet.
    let entry = registry.get(&entry_path(name, "latest")).await?;
    let own = PackageIdentity::new(package.kind.as_str(), &package.identifier, None);
    let mut listed = packages_of(&entry).into_iter();
    let found = listed.find(|listed| listed.key == own.key);
    Ok(found.and_then(|listed| listed.version))
}

fn from_index(version: Option<String>) -> Result<Choice, String> {
    Ok(Choice {
        version: version.ok_or("the package index has no version that fits")?,
        source: "the package index".into(),
    })
}

/// Anybody can list a package at an old version, so only its owner's entry counts.
fn from_owner(package: &Package, answer: &LookupResult) -> Result<Choice, String> {
    if let Some(server) = &answer.server
        && server.is_owner
        && answer.names.contains(&server.name)
        && let Some(version) = &server.package_version
        && package.wanted.admits(package.kind, version) == Some(true)
    {
        return Ok(Choice {
            version: version.clone(),
            source: format!("its owner's entry {}", server.name),
        });
    }

    let way_out = match package.kind {
        PackageType::Npm if package.index.is_none() => "name an index with --npm-url",
        PackageType::Pypi if package.index.is_none() => "name an index with --pypi-url",
        _ => "write one yourself",
    };
    Err(format!(
        "no verified owner lists a version that fits; {way_out}"
    ))
}

/// An entry can be out of date, and a pin must not hold a server at a version with a known fix.
fn check(package: &Package, version: &str, answer: &LookupResult) -> Result<(), String> {
    if Wanted::parse(package.kind, version) != Wanted::Exact(version.to_owned()) {
        return Err("the version that was found is not an exact one".into());
    }

    // The answer is about every version, so its own `uncertain` says nothing of this one.
    let advisories = answer.advisories.iter();
    for advisory in advisories.filter(|advisory| advisory.is_malware() || advisory.fixed.is_some())
    {
        let verb = match verdict_for(package, advisory, Some(version)) {
            Verdict::Unaffected => continue,
            Verdict::Unknown => "may have",
            Verdict::Affected => "has",
        };
        return Err(format!(
            "{version} was found, but it {verb} {} ({}): {}",
            advisory.id,
            advisory.severity.in_words(),
            advisory.summary
        ));
    }
    Ok(())
}

/// The spec can be one word of a longer value. So each place that it stands in is tried, until the
/// file reads back with one more package pinned.
fn splice(
    file: &ConfigFile,
    package: &Package,
    version: &str,
    earlier: &[Splice],
) -> Result<Splice, String> {
    const MAX_PLACES: usize = 8;

    let pinned_count = |splices: &[Splice]| {
        let file = file.after(splices).ok()?;
        let packages = file
            .servers
            .iter()
            .flat_map(|server| server.launch.packages());
        let is_pinned = |other: &&Package| {
            other.identifier == package.identifier && other.exact_version() == Some(version)
        };
        Some(packages.filter(is_pinned).count())
    };
    let expected = pinned_count(earlier).map(|count| count + 1);

    let spec = &package.spec;
    let value = file
        .document
        .text
        .get(spec.span.clone())
        .unwrap_or_default();
    for (offset, _) in value.match_indices(&spec.text).take(MAX_PLACES) {
        let start = spec.span.start + offset;
        let range = start..start + spec.text.len();
        if earlier
            .iter()
            .any(|other| other.range.start < range.end && range.start < other.range.end)
        {
            continue;
        }

        let splice = Splice {
            range,
            text: package.pinned_to(version),
        };
        if expected.is_some()
            && pinned_count(&[earlier, std::slice::from_ref(&splice)].concat()) == expected
        {
            return Ok(splice);
        }
    }
    Err(format!(
        "its place in the file is unclear; write version {version} yourself"
    ))
}
