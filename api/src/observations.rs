//! What was seen of a server, how that changed, and what its owner adds.

use mcpdex_model::{Observation, Source, grant::Grant, observation::ListKind};
use mcpdex_service::{Answer, Call, Cause, Problem, ServerView};
use serde_json::json;

use crate::{
    cursor, fresh, ok,
    operation::{Operation, list_of, object, of_type, reference},
    publishing::forbidden,
};

/// As many as a crawl keeps by default.
const MAX_REPORTED_ITEMS: usize = 5000;

pub fn operations() -> Vec<Operation> {
    let of_version =
        |operation: Operation| operation.query("version", "string", "The default is the latest.");
    vec![
        of_version(Operation::new(
            "observations",
            "GET /servers/{name}/observations",
            observations,
            "The latest observation of each endpoint or package, by source",
        ))
        .gives_json(object(&[("observations", list_of("Observation"))])),
        of_version(Operation::new(
            "report",
            "POST /servers/{name}/observations",
            report,
            "Report an observation, as the owner or an administrator",
        ))
        .takes_type::<Observation>()
        .gives_json(reference("Observation"))
        .needs_token()
        .open(),
        Operation::new(
            "history",
            "GET /servers/{name}/history",
            history,
            "What happened to a server, newest first",
        )
        .with_cursor()
        .gives_json(object(&[
            ("changes", list_of("Change")),
            ("nextCursor?", of_type("string")),
        ])),
        Operation::new(
            "crawl",
            "POST /servers/{name}/crawl",
            crawl,
            "Ask for a crawl of the server's endpoints",
        )
        .gives_json(object(&[("queued", of_type("integer"))]))
        .needs_token()
        .open(),
    ]
}

async fn view(call: &Call) -> Answer<ServerView> {
    let name = call.server_segment("name")?;
    let version = call.params().version()?;
    call.registry.view(&name, &version).await
}

async fn owner(call: &Call) -> Answer<Grant> {
    let (grant, name) = (call.grant().await?, call.segment("name"));
    if grant.may_publish(&name) {
        Ok(grant)
    } else {
        Err(forbidden(&grant, "publish", &grant.publish, &name))
    }
}

async fn observations(call: Call) -> Answer {
    fresh(&json!({"observations": view(&call).await?.observations()}))
}

async fn history(call: Call) -> Answer {
    let mut params = call.params();
    let (limit, cursor) = (cursor::page_size(&call, &mut params), params.text("cursor"));
    params.finish()?;
    let name = view(&call).await?.version.name;
    let mut changes = call
        .registry
        .catalog
        .history(&name, cursor::decode(cursor)?, limit + 1)
        .await?;
    let has_more = changes.len() > limit;
    changes.truncate(limit);
    let mut answer = json!({"changes": changes});
    if let Some(last) = changes.last().filter(|_| has_more) {
        answer["nextCursor"] = cursor::encode(&last.seq).into();
    }
    ok(&answer)
}

async fn crawl(call: Call) -> Answer {
    owner(&call).await?;
    let name = view(&call).await?.version.name;
    call.count_crawl(&name)?;
    ok(&json!({"queued": call.registry.catalog.ask_for_crawl(&name).await?}))
}

async fn report(mut call: Call) -> Answer {
    let grant = owner(&call).await?;
    let unreadable = |error: serde_json::Error| {
        Problem::invalid([Cause {
            message: error.to_string(),
            location: Some("body".into()),
            value: None,
        }])
    };
    let mut seen: Observation =
        serde_json::from_value(mcpdex_model::json::without_nul(call.json().await?))
            .map_err(unreadable)?;
    seen.source = if grant.admin {
        Source::Operator
    } else {
        Source::Publisher
    };
    // A report cannot put words of its own into the registry's findings.
    seen.findings.clear();
    seen.detail = seen
        .detail
        .map(|detail| mcpdex_model::text::one_line(&detail, 1000));
    for &kind in ListKind::ALL {
        let Some(items) = seen.list_mut(kind) else {
            continue;
        };
        items.retain(|item| item[kind.id_member()].is_string());
        if items.len() > MAX_REPORTED_ITEMS {
            items.truncate(MAX_REPORTED_ITEMS);
            seen.truncated.push(kind);
        }
    }
    seen.truncated.sort();
    seen.truncated.dedup();
    ok(&call
        .registry
        .catalog
        .report(&view(&call).await?.version, seen)
        .await?)
}
