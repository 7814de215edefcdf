//! Whether the catalogue takes a new version.

use mcpdex_model::{Namespace, ServerName, Timestamp, Version, collection::is_unlisted, time::DAY};

use crate::{CatalogError, Limits, Result, blocks::Blocks, read::spellings, sql::On};

/// What is stored that can stand in the way of a publish.
#[derive(Default)]
struct Existing {
    blocks: Blocks,
    /// The stored names that equal this one if case is ignored.
    spellings: Vec<ServerName>,
    is_duplicate: bool,
    versions_of_name: usize,
    /// How many names were first published in the namespace during the last day.
    recent_names: usize,
}

#[derive(sqlx::FromRow)]
struct VersionCounts {
    total: i64,
    duplicates: i64,
}

pub(super) async fn check(
    name: &ServerName,
    version: &Version,
    limits: Limits,
    on: On<'_>,
) -> Result<()> {
    let existing = load(name, version, limits, on).await?;
    admit(name, version, &existing, limits)
}

/// The rules, in the order in which their refusals are given.
fn admit(name: &ServerName, version: &Version, existing: &Existing, limits: Limits) -> Result<()> {
    if is_unlisted(name) {
        return Err(CatalogError::Forbidden(format!(
            "The namespace {} is reserved for the servers that a collection adds by their URL or package; choose another name",
            name.namespace()
        )));
    }

    if let Some(reason) = existing.blocks.reason(name, version) {
        return Err(CatalogError::Forbidden(format!(
            "An administrator has blocked publishing this: {reason}"
        )));
    }

    if let Some(other) = existing.spellings.first()
        && !existing.spellings.contains(name)
    {
        return Err(CatalogError::Rejected(format!(
            "this name is already registered as {other}; use that spelling"
        )));
    }

    if existing.is_duplicate {
        return Err(CatalogError::DuplicateVersion);
    }

    let most = limits.versions_per_name;
    if existing.versions_of_name >= most {
        return Err(CatalogError::Rejected(format!(
            "{name} has the maximum number of versions, {most}; ask the operator to raise it"
        )));
    }

    let is_new_name = existing.spellings.is_empty();
    if let Some(most) = limits.new_names_per_day
        && is_new_name
        && existing.recent_names >= most
    {
        return Err(CatalogError::TooManyNames(name.namespace().into(), most));
    }
    Ok(())
}

async fn load(
    name: &ServerName,
    version: &Version,
    limits: Limits,
    mut on: On<'_>,
) -> Result<Existing> {
    let blocks = Blocks::load(on.again()).await?;
    let spellings = spellings(name, on.again()).await?;

    let counts = sql!(
        "SELECT COUNT(*) AS total, COUNT(*) FILTER (WHERE version = ?) AS duplicates
         FROM versions
         WHERE name = ?",
        version,
        name,
    );
    let counts: VersionCounts = counts.one(on.again()).await?;

    // This count walks the whole namespace, so it is made only when the rule needs it.
    let recent_names = if spellings.is_empty() && limits.new_names_per_day.is_some() {
        count_recent_names(&name.namespace(), on).await?
    } else {
        0
    };

    Ok(Existing {
        blocks,
        spellings,
        is_duplicate: counts.duplicates > 0,
        versions_of_name: counts.total.try_into().unwrap_or(0),
        recent_names,
    })
}

async fn count_recent_names(namespace: &Namespace, on: On<'_>) -> Result<usize> {
    // `0` is the character after `/`, so the range holds exactly the namespace's names.
    let query = sql!(
        "SELECT COUNT(*) FROM servers
         WHERE lower_name > ? AND lower_name < ? AND claimed_at > ?",
        format!("{namespace}/"),
        format!("{namespace}0"),
        Timestamp::now() - DAY,
    );
    query.count(on).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::NAME;

    const LIMITS: Limits = Limits {
        asks_per_day: None,
        versions_per_name: 3,
        new_names_per_day: Some(2),
        subjects_per_entry: 16,
    };

    fn answer(existing: &Existing, limits: Limits) -> String {
        let name = NAME.parse().unwrap();
        let version = "1".parse().unwrap();

        match admit(&name, &version, existing, limits) {
            Ok(()) => "admitted".to_owned(),
            Err(refusal) => refusal.to_string(),
        }
    }

    fn spelt(spellings: &[&str]) -> Existing {
        Existing {
            spellings: spellings.iter().map(|name| name.parse().unwrap()).collect(),
            ..Existing::default()
        }
    }

    #[test]
    fn what_refuses_a_publish() {
        let blocked = |version| Existing {
            blocks: Blocks::block(NAME, version),
            is_duplicate: true,
            ..spelt(&[NAME])
        };
        let with_versions = |versions_of_name| Existing {
            versions_of_name,
            ..spelt(&[NAME])
        };
        let after_new_names = |recent_names, spellings| Existing {
            recent_names,
            ..spelt(spellings)
        };

        let cases = [
            (spelt(&[]), "admitted"),
            (spelt(&["com.example/App"]), "registered as com.example/App"),
            // An import can bring both spellings.
            (spelt(&["com.example/App", NAME]), "admitted"),
            (blocked("1"), "blocked publishing this: Spam"),
            (blocked("2"), "duplicate version"),
            (with_versions(2), "admitted"),
            (with_versions(3), "maximum number of versions, 3"),
            (after_new_names(1, &[]), "admitted"),
            (after_new_names(2, &[]), "com.example has had 2 new names"),
            (after_new_names(2, &[NAME]), "admitted"),
        ];
        for (existing, expected) in cases {
            let answer = answer(&existing, LIMITS);
            assert!(answer.contains(expected), "{expected}: {answer}");
        }
    }

    #[test]
    fn the_limit_on_new_names_can_be_lifted() {
        let existing = Existing {
            recent_names: 1000,
            ..Existing::default()
        };
        let limits = Limits {
            new_names_per_day: None,
            ..LIMITS
        };

        assert_eq!(answer(&existing, limits), "admitted");
    }
}
