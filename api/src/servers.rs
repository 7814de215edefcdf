//! Reading entries, from the whole catalogue or from one collection.

use mcpdex_catalog::{ListFilter, StoredVersion};
use mcpdex_model::{ServerName, Slug, Timestamp, VersionSelector};
use mcpdex_service::{Answer, Call, Problem, parse_or_not_found};

use crate::{
    cursor, json_text,
    listing::ListQuery,
    operation::{Operation, reference},
};

pub fn operations() -> Vec<Operation> {
    let with_deleted = |operation: Operation| {
        operation.query("include_deleted", "boolean", "Show deleted versions too.")
    };
    [
        Operation::new(
            "list-servers",
            "GET /servers",
            list,
            "List versions, by name and then version",
        )
        .with_cursor()
        .query(
            "search",
            "string",
            "Part of a name, or any text. The best matches come first. `q` is an alias.",
        )
        .query("version", "string", "`latest`, or an exact version.")
        .query(
            "updated_since",
            "string",
            "An RFC 3339 time. Only what was written here since, deletions included.",
        )
        .gives_json(reference("List")),
        Operation::new(
            "list-versions",
            "GET /servers/{name}/versions",
            versions,
            "List a server's versions, newest first",
        )
        .gives_json(reference("List"))
        .open(),
        Operation::new(
            "get-version",
            "GET /servers/{name}/versions/{version}",
            version,
            "Get one version",
        )
        .gives_json(reference("Entry"))
        .open(),
    ]
    .map(with_deleted)
    .into()
}

async fn collection_of(call: &Call) -> Answer<Option<Slug>> {
    match call.request.match_info().get("slug") {
        Some(_) => Ok(Some(call.collection().await?.spec.slug)),
        None => Ok(None),
    }
}

fn list_answer(rows: &[StoredVersion], next: Option<String>) -> Answer {
    let next = next
        .map(|cursor| format!(r#""nextCursor":"{cursor}","#))
        .unwrap_or_default();
    let metadata = format!(r#"],"metadata":{{{next}"count":{}}}}}"#, rows.len());
    json_text(StoredVersion::entries_json(
        r#"{"servers":["#,
        rows,
        &metadata,
    ))
}

async fn list(call: Call) -> Answer {
    let collection = collection_of(&call).await?;
    let mut params = call.params();
    let (limit, include_deleted) = (
        cursor::page_size(&call, &mut params),
        params.flag("include_deleted"),
    );
    let (search, version) = (
        params.search_text().filter(|text| !text.trim().is_empty()),
        params.text("version"),
    );
    let (since, cursor) = (params.text("updated_since"), params.text("cursor"));
    params.finish()?;
    // An offset's plus that was not escaped arrives as a space.
    let since = since
        .map(|time| time.replace(' ', "+").parse::<Timestamp>())
        .transpose();
    let since = since.map_err(|problem| {
        Problem::new(
            400,
            "Invalid updated_since format: expected an RFC3339 timestamp",
        )
        .because(problem)
    })?;
    if since.is_some() && include_deleted == Some(false) {
        return Err(Problem::new(
            400,
            "Cannot set include_deleted=false when using updated_since: a sync must see deletions",
        ));
    }
    let carried: Option<ListQuery> = cursor::decode(cursor)?;
    if carried
        .as_ref()
        .is_some_and(|carried| search.is_some() && carried.search != search)
    {
        return Err(Problem::new(
            400,
            "The cursor belongs to another search; leave it out to start again",
        ));
    }
    let Ok(version) = version.map(VersionSelector::try_from).transpose() else {
        // No entry has an ill-formed version.
        return list_answer(&[], None);
    };
    let carried = carried.unwrap_or_default();
    let listing = ListQuery {
        search: search.or(carried.search),
        version: version.or(carried.version),
        include_deleted: since.is_some() || include_deleted.unwrap_or(carried.include_deleted),
        updated_since: since.or(carried.updated_since),
        ..carried
    };
    let (rows, next) = listing.page(&call.registry, collection, limit).await?;
    list_answer(&rows, next.as_ref().map(cursor::encode))
}

/// What a look-up may see. In a collection the name has to be exact.
async fn scope(call: &Call) -> Answer<(ServerName, ListFilter)> {
    let (name, collection) = (call.segment("name"), collection_of(call).await?);
    if collection.is_none() {
        call.check_may_see(&name).await?;
    }
    let mut params = call.params();
    let include_deleted = params.flag("include_deleted").unwrap_or(false);
    params.finish()?;
    let name: ServerName = parse_or_not_found(&name)?;
    Ok((
        name.clone(),
        ListFilter {
            include_deleted,
            collection,
            names: Some(vec![name]),
            ..ListFilter::default()
        },
    ))
}

async fn versions(call: Call) -> Answer {
    let (catalog, (name, mut filter)) = (&call.registry.catalog, scope(&call).await?);
    if filter.collection.is_none() {
        filter.names = Some(catalog.resolve(&name).await?.into_iter().collect());
    }
    let mut rows = catalog.list(&filter, None, usize::MAX).await?;
    rows.reverse();
    rows.sort_by_key(|row| std::cmp::Reverse(row.official.published_at));
    if rows.is_empty() {
        Err(Problem::server_not_found())
    } else {
        list_answer(&rows, None)
    }
}

async fn version(call: Call) -> Answer {
    let catalog = &call.registry.catalog;
    let (name, filter) = scope(&call).await?;
    let version: VersionSelector = call.server_segment("version")?;
    let found = match filter.collection {
        Some(_) => catalog
            .list(
                &ListFilter {
                    version: Some(version),
                    ..filter
                },
                None,
                1,
            )
            .await?
            .pop(),
        None => catalog
            .find(&name, &version)
            .await?
            .filter(|found| filter.include_deleted || !found.is_deleted()),
    };
    json_text(found.ok_or_else(Problem::server_not_found)?.entry_json())
}
