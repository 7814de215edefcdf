//! Findings about a package's version: its advisories, and whether it is pinned.

use mcpdex_advisories::{Verdict, verdict};
use mcpdex_model::{advisory::Advisory, lookup::LookupResult, text::count};

use crate::{
    finding::{Finding, Rule},
    launch::{Package, PackageType, Wanted},
};

/// How an advisory bears on what a spec could resolve to.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Exposure {
    Clear,
    /// The spec allows affected versions, but a fresh install gets the fix.
    OnlyIfStale,
    Possible,
    Certain,
}

/// `answer` is `None` if the registry could not be asked.
pub fn findings(package: &Package, answer: Option<&LookupResult>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut stale = Vec::new();

    for advisory in answer.iter().flat_map(|answer| &answer.advisories) {
        match exposure(package, advisory) {
            Exposure::Clear => {}
            Exposure::OnlyIfStale => stale.push(advisory),
            Exposure::Possible => findings.push(advisory_finding(package, advisory, false)),
            Exposure::Certain => findings.push(advisory_finding(package, advisory, true)),
        }
    }

    if package.exact_version().is_none() && !package.is_name_only {
        findings.push(unpinned(package, &stale));
    }
    if let Some(omitted) = answer.and_then(|answer| answer.omitted_advisories) {
        let message =
            format!("{package} may have {omitted} more advisories, which the registry left out");
        findings.push(
            Rule::Advisory
                .finding(message)
                .with_help("Pin its newest version."),
        );
    }
    if answer.is_some_and(|answer| answer.advisories_as_of.is_none()) {
        findings.push(Rule::AdvisoriesUnknown.finding(format!(
            "{package} was not checked: the registry has no advisories for {} packages",
            package.kind
        )));
    }
    findings
}

fn advisory_finding(package: &Package, advisory: &Advisory, is_certain: bool) -> Finding {
    let rule = if advisory.is_malware() {
        Rule::Malware
    } else {
        Rule::Advisory
    };
    let verb = match (package.exact_version(), is_certain) {
        (Some(_), true) => "has",
        (Some(_), false) => "may have",
        (None, true) => "resolves to a version that has",
        (None, false) => "could resolve to a version that has",
    };
    let Advisory { id, summary, .. } = advisory;
    let severity = advisory.severity.in_words();

    let mut details = vec![advisory.url.clone()];
    if package.is_name_only || package.index.is_some() {
        details.push(
            "the command does not name the public index, so this may be another package of that name".into(),
        );
    }
    let finding = Finding {
        advisory: advisory.ids().cloned().collect(),
        details,
        ..rule.finding(format!("{package} {verb} {id} ({severity}): {summary}"))
    };
    match &advisory.fixed {
        _ if advisory.is_malware() => finding,
        Some(fixed) => finding.with_help(format!("Use version {fixed} or later.")),
        None if is_certain => finding.with_help(
            "It names no fix for this version. Try a newer one, or waive this in mcpdex.toml.",
        ),
        None => finding.with_help("Write an exact version, so that this can be decided."),
    }
}

fn unpinned(package: &Package, stale: &[&Advisory]) -> Finding {
    if package.kind == PackageType::Oci {
        return Rule::Unpinned
            .finding(format!(
                "{package} has no digest, so its content can change"
            ))
            .with_help("Add the image's digest, as in `@sha256:…`.");
    }

    let message = format!("{package} has no exact version, so each start can run other code");
    let mut finding = Rule::Unpinned.finding(message);
    if !stale.is_empty() {
        let ids: Vec<&str> = stale.iter().map(|advisory| advisory.id.as_str()).collect();
        finding.details.push(format!(
            "a cached older version could have {}: {}",
            count(ids.len(), "known flaw"),
            ids.join(", ")
        ));
    }
    finding
}

/// Whether an advisory from a look-up without a version applies to `version`, or may.
fn is_affected(package: &Package, advisory: &Advisory, version: &str) -> bool {
    verdict_for(package, advisory, Some(version)) != Verdict::Unaffected
}

pub fn verdict_for(package: &Package, advisory: &Advisory, version: Option<&str>) -> Verdict {
    match (package.kind.ecosystem(), &advisory.affected) {
        (Some(ecosystem), Some(affected)) => verdict(ecosystem, affected, version),
        _ => Verdict::Unknown,
    }
}

fn exposure(package: &Package, advisory: &Advisory) -> Exposure {
    match &package.wanted {
        Wanted::Exact(_) if advisory.uncertain => Exposure::Possible,
        Wanted::Exact(_) => Exposure::Certain,
        Wanted::Newest => match verdict_for(package, advisory, None) {
            Verdict::Affected => Exposure::Certain,
            Verdict::Unknown if advisory.fixed.is_none() => Exposure::Possible,
            Verdict::Unknown | Verdict::Unaffected => Exposure::OnlyIfStale,
        },
        Wanted::Range(range) => {
            exposure_of_range(package, range, advisory).unwrap_or(Exposure::Possible)
        }
        Wanted::Tag(_) => Exposure::Possible,
    }
}

/// Two intervals overlap only if the start of one is in the other, so only starts are tried.
/// `None` if the range or the advisory cannot be compared.
fn exposure_of_range(package: &Package, range: &str, advisory: &Advisory) -> Option<Exposure> {
    let ecosystem = package.kind.ecosystem()?;
    let affected = advisory.affected.as_ref()?;
    let admits = |version: &str| package.wanted.admits(package.kind, version);

    let mut starts = possible_starts(range);
    starts.extend(affected.versions.iter().cloned());
    for bounds in &affected.ranges {
        // A range admits no pre-release, but may admit the release after it.
        starts.extend(
            bounds
                .introduced
                .iter()
                .flat_map(|bound| possible_starts(bound)),
        );
    }

    let mut exposed = Vec::new();
    for start in starts {
        if admits(&start)? && is_affected(package, advisory, &start) {
            exposed.push(start);
        }
    }
    if exposed.is_empty() {
        return Some(Exposure::Clear);
    }

    let is_way_out = |fix: &String| {
        let is_later = |start: &String| {
            ecosystem
                .compare(fix, start)
                .is_some_and(|order| order.is_gt())
        };
        admits(fix) == Some(true)
            && !is_affected(package, advisory, fix)
            && exposed.iter().all(is_later)
    };
    let mut fixes = affected
        .ranges
        .iter()
        .filter_map(|bounds| bounds.fixed.as_ref());
    Some(if fixes.any(is_way_out) {
        Exposure::OnlyIfStale
    } else {
        Exposure::Possible
    })
}

/// The lowest version of all, each version that the text names, and those just after it.
fn possible_starts(text: &str) -> Vec<String> {
    let mut starts = vec!["0.0.0".to_owned()];
    for bound in text.split(|c: char| !c.is_ascii_digit() && c != '.') {
        let mut numbers = bound
            .split('.')
            .map_while(|number| number.parse::<u32>().ok())
            .map(u64::from);
        let Some(major) = numbers.next() else {
            continue;
        };
        let minor = numbers.next().unwrap_or(0);
        let patch = numbers.next().unwrap_or(0);

        starts.push(format!("{major}.{minor}.{patch}"));
        starts.push(format!("{major}.{minor}.{}", patch + 1));
        starts.push(format!("{major}.{}.0", minor + 1));
        starts.push(format!("{}.0.0", major + 1));
    }
    starts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::launch::Word;

    #[test]
    fn a_spec_is_judged_by_what_it_could_resolve_to() {
        use Exposure::{Certain, Clear, OnlyIfStale, Possible};

        let fixed = json!({"ranges": [{"introduced": "1.2.0", "fixed": "1.4.0"}]});
        let open = json!({"ranges": [{"introduced": "1.2.0"}]});
        let listed = json!({"versions": ["1.2.5"]});

        for (spec, affected, expected) in [
            ("a", &fixed, OnlyIfStale),
            ("a@latest", &open, Certain),
            ("a", &listed, Possible),
            ("a@^1.0.0", &fixed, OnlyIfStale),
            ("a@~1.3.0", &fixed, Possible),
            ("a@>1.2.0 <1.3.0", &fixed, Possible),
            ("a@^1.4.0", &fixed, Clear),
            ("a@1.1", &open, Clear),
            ("a@2", &open, Possible),
            ("a@1.2", &listed, Possible),
            ("a@beta", &fixed, Possible),
        ] {
            let text = spec.to_owned();
            let package = Package::parse(PackageType::Npm, &Word { text, span: 0..0 }).unwrap();
            let advisory = json!({
                "id": "A", "aliases": [], "severity": "high", "summary": "", "url": "",
                "affected": affected,
            });
            let advisory = serde_json::from_value(advisory).unwrap();
            assert_eq!(exposure(&package, &advisory), expected, "{spec} {affected}");
        }
    }
}
