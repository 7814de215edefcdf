//! Everything once, then every change: what a marketplace follows.

use actix_web::{HttpResponse, web::Bytes};
use futures_util::{StreamExt, stream};
use mcpdex_catalog::Catalog;
use mcpdex_model::{ServerName, VersionSelector, change::Change, json::to_string};
use mcpdex_service::{Answer, Call, Problem};
use serde_json::{Value, json};

use crate::{
    fresh,
    operation::{Operation, list_of, object, of_type},
};

/// A page of changes ends early once it is this large.
const PAGE_BYTES: usize = 4 << 20;

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::new("changes", "GET /changes", changes, "The change log, oldest first; 410 for another epoch")
            .query("after", "integer", "The `next` of the last answer, or the `seq` of an export.")
            .query("epoch", "string", "The epoch that came with that number.")
            .query("expand", "boolean", "Add `entry` to each change of a server: the version as an export has it now.")
            .paged()
            .gives_json(object(&[
                ("changes", list_of("Change")),
                ("next", of_type("integer")),
                ("epoch", of_type("string")),
            ])),
        Operation::new(
            "export",
            "GET /export",
            export,
            "JSON Lines: {epoch, seq} to follow the log from, then every entry with its observations",
        )
        .gives_as("application/x-ndjson", json!({})),
    ]
}

async fn changes(call: Call) -> Answer {
    let (mut params, catalog) = (call.params(), &call.registry.catalog);
    let max = call.registry.settings.max_page_size;
    let (after, limit) = (
        params.number("after", 0..=i64::MAX as usize).unwrap_or(0) as i64,
        params.number("limit", 1..=max).unwrap_or(max),
    );
    let (epoch, expand) = (params.text("epoch"), params.flag("expand").unwrap_or(false));
    params.finish()?;
    let head = catalog.refresh_position().await?;
    if epoch.is_some_and(|epoch| epoch != head.epoch) || after > head.seq {
        return Err(Problem::new(
            410,
            "That position is not in this log, which may have been restored since; start again from the export",
        ));
    }
    let (mut page, mut next, mut bytes) = (Vec::new(), after, 0);
    for change in catalog.changes_after(after, limit).await? {
        let mut item = json!(change);
        if expand && let Some(entry) = entry_of(catalog, &change).await? {
            bytes += entry.len();
            item["entry"] = serde_json::from_str::<Value>(&entry).unwrap_or_default();
        }
        page.push(item);
        next = change.seq;
        if bytes > PAGE_BYTES {
            break;
        }
    }
    fresh(&json!({"changes": page, "next": next, "epoch": head.epoch}))
}

async fn entry_of(catalog: &Catalog, change: &Change) -> Answer<Option<String>> {
    let selector = match &change.version {
        Some(version) => version.parse(),
        None => Ok(VersionSelector::Latest),
    };
    // Some changes are about a namespace, a pattern or a collection.
    let (Ok(name), Ok(selector)) = (change.name.parse::<ServerName>(), selector) else {
        return Ok(None);
    };
    let Some(version) = catalog.find(&name, &selector).await? else {
        return Ok(None);
    };

    let observations = catalog.observations(&version).await?;
    Ok(Some(version.export_json(&observations)))
}

/// The position is taken first, so a write during the export is at worst seen twice.
async fn export(call: Call) -> Answer {
    let position = call.registry.catalog.refresh_position().await?;
    let pages = stream::try_unfold(
        (call.registry.catalog.clone(), None),
        async |(catalog, mut after)| {
            let lines = catalog.export_page(&mut after).await?;
            Ok::<_, Problem>((!lines.is_empty()).then(|| (Bytes::from(lines), (catalog, after))))
        },
    );
    let first_line = Bytes::from(to_string(&position) + "\n");
    Ok(HttpResponse::Ok()
        .content_type("application/x-ndjson")
        .insert_header(("mcpdex-epoch", position.epoch))
        .insert_header(("mcpdex-seq", position.seq))
        .streaming(stream::iter([Ok(first_line)]).chain(pages)))
}
