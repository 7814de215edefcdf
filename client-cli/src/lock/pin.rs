//! `lock --pin`: writes exact versions into the configuration.

use mcpdex_model::lookup::LookupResult;

use super::{
    index::{self, Indexes},
    say,
};
use crate::{
    audit::is_affected,
    config::ConfigFile,
    document::{Document, Splice, shown_path, write_text},
    launch::{Package, PackageType, Wanted},
    registry::Registry,
};

struct Choice {
    version: String,
    /// Where the version comes from.
    source: String,
}

/// No file is written until every version has been asked for.
pub async fn pin_all(
    files: &[ConfigFile],
    registry: &Registry,
    indexes: &Indexes,
) -> anyhow::Result<()> {
    let answers = registry
        .look_up(files.iter().flat_map(ConfigFile::subjects).collect())
        .await?;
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
                .filter(|package| package.exact_version().is_none())
            {
                let answer = answers.get(&package.subject()).cloned().unwrap_or_default();
                let choice = match indexes.url_of(package) {
                    Some(url) => from_index(index::resolve(registry, &url, package).await?),
                    None => from_registry(package, &answer),
                };

                let pinned = choice.and_then(|choice| {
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
        write_text(path, &text)?;
    }
    for line in lines {
        say(&line);
    }
    Ok(())
}

fn from_index(version: Option<String>) -> Result<Choice, String> {
    Ok(Choice {
        version: version.ok_or("the package index has no version that fits")?,
        source: "the package index".into(),
    })
}

fn from_registry(package: &Package, answer: &LookupResult) -> Result<Choice, String> {
    let server = answer
        .server
        .as_ref()
        .filter(|server| answer.names.contains(&server.name));
    if let Some(server) = server
        && let Some(version) = &server.package_version
        && package.kind != PackageType::Oci
        && package.wanted.admits(package.kind, version) == Some(true)
    {
        let remark = if server.is_owner {
            ""
        } else {
            ", which is not verified as its owner"
        };
        return Ok(Choice {
            version: version.clone(),
            source: format!("the entry {}{remark}", server.name),
        });
    }

    let way_out = match package.kind {
        PackageType::Oci => return Err("add the image's digest yourself".into()),
        PackageType::Npm => "name an index with --npm-url",
        PackageType::Pypi => "name an index with --pypi-url",
        PackageType::Nuget => "write one yourself",
    };
    Err(format!(
        "the registry lists no version that fits; {way_out}"
    ))
}

/// An entry can be out of date, and a pin must not hold a server at a version with a known fix.
fn check(package: &Package, version: &str, answer: &LookupResult) -> Result<(), String> {
    if Wanted::parse(package.kind, version) != Wanted::Exact(version.to_owned()) {
        return Err("the version that was found is not an exact one".into());
    }

    let mut applying = answer
        .advisories
        .iter()
        .filter(|advisory| is_affected(package, advisory, version));
    match applying.find(|advisory| advisory.is_malware() || advisory.fixed.is_some()) {
        Some(advisory) => Err(format!("{version} was found, but it has {advisory}")),
        None => Ok(()),
    }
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
        let document =
            Document::parse(&file.document.spliced(splices), file.document.syntax).ok()?;
        let file = ConfigFile::new(&file.path, document).ok()?;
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
