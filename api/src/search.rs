//! Search by what a server does, and install steps.

use mcpdex_install::{CLIENTS, Client, Install};
use mcpdex_search::{Facet, Query};
use mcpdex_service::{Answer, Call, Problem};
use serde_json::{Map, Value, json};

use crate::{
    cursor, ok,
    operation::{Operation, list_of, object, of_type},
};

pub fn operations() -> Vec<Operation> {
    let results = object(&[
        ("hits", list_of("Hit")),
        ("total", of_type("integer")),
        ("facets", of_type("object")),
        ("nextCursor?", of_type("string")),
    ]);
    let search = Operation::new(
        "search",
        "GET /search",
        search,
        "Search names, descriptions and tools",
    )
    .query("q", "string", "Any text. Without it, every server matches.")
    .query(
        "sort",
        "string",
        "`relevance`, `newest`, `changed` or `name`.",
    )
    .with_cursor()
    .gives_json(results);
    let filter = "A filter; repeat it for alternatives. `facets` in the answer counts its values.";
    vec![
        Facet::ALL.iter().fold(search, |search, facet| {
            search.query(facet.as_str(), "string", filter)
        }),
        Operation::new(
            "install",
            "GET /servers/{name}/install",
            install,
            "Install steps for every client",
        )
        .query("version", "string", "The default is the latest.")
        .query("client", "string", "One client's id, for its steps alone.")
        .gives::<Install>(),
    ]
}

async fn search(call: Call) -> Answer {
    let mut params = call.params();
    let (limit, cursor) = (cursor::page_size(&call, &mut params), params.text("cursor"));
    let asked = params.search(limit);
    params.finish()?;
    let query =
        cursor::decode::<Query>(cursor)?.map_or(asked, |carried| Query { limit, ..carried });
    let results = call.registry.search.run(query.clone()).await?;
    let counts = |values: Vec<(String, usize)>| {
        values
            .into_iter()
            .map(|(value, count)| (value, count.into()))
            .collect::<Map<_, _>>()
    };
    let facets: Map<_, _> = results
        .facets
        .into_iter()
        .map(|(facet, values)| (facet.to_string(), Value::from(counts(values))))
        .collect();
    let mut answer = json!({"hits": results.hits, "total": results.total, "facets": facets});
    let offset = query.offset.saturating_add(limit);
    if offset < results.total {
        answer["nextCursor"] = cursor::encode(&Query { offset, ..query }).into();
    }
    ok(&answer)
}

pub fn clients(id: Option<&str>) -> Answer<Vec<Client>> {
    let Some(id) = id else {
        return Ok(CLIENTS.to_vec());
    };
    let known = || {
        CLIENTS
            .iter()
            .map(|client| client.id)
            .collect::<Vec<_>>()
            .join(", ")
    };
    Ok(vec![Client::find(id).ok_or_else(|| {
        Problem::new(400, format!("The client must be one of {}", known()))
    })?])
}

async fn install(call: Call) -> Answer {
    let params = call.params();
    let name = call.server_segment("name")?;
    let view = call.registry.view(&name, &params.version()?).await?;
    ok(&mcpdex_install::steps(
        &view.installable(),
        &clients(params.text("client").as_deref())?,
    ))
}
