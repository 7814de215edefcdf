//! Curating collections and moderating, and a collection's exports for managed clients.

use actix_web::HttpMessage;
use mcpdex_catalog::{
    Applied, ApplyMode, CatalogError, Collection, ExpectedDigest, ListFilter, MemberFilter,
    Moderation, ModerationTarget,
};
use mcpdex_model::{
    Server, ServerName, VersionSelector,
    collection::{CollectionFile, CollectionSpec},
    json::Lenient,
    validate::{Member, Shape},
};
use mcpdex_service::{Answer, Call, Problem, parse_or_not_found};
use serde_json::{Value, json};

use crate::{
    cursor, fresh, ok,
    operation::{Operation, list_of, object, of_type, reference},
};

const APPROVAL: Shape = Shape::Object(
    "Approval",
    &[&[
        Member::required("name", Shape::Name),
        Member::optional("digest", Shape::NON_EMPTY),
    ]],
);
const ACT: Shape = Shape::Object(
    "Act",
    &[&[
        Member::required(
            "action",
            Shape::OneOf(&["takedown", "block", "restore", "erase", "successor"]),
        ),
        Member::required("target", Shape::NON_EMPTY),
        Member::optional("version", Shape::NON_EMPTY),
        Member::optional("reason", Shape::Text(1, 500)),
        Member::optional("successor", Shape::Name),
    ]],
);

pub fn admin_operations() -> Vec<Operation> {
    let text = of_type("string");
    [
        Operation::new(
            "collections",
            "GET /collections",
            list,
            "List the collections",
        )
        .gives_json(object(&[("collections", list_of("Collection"))])),
        Operation::new(
            "members",
            "GET /collections/{slug}",
            members,
            "A collection's members, those that are held first",
        )
        .with_cursor()
        .gives_json(object(&[
            ("collection", reference("Collection")),
            ("members", list_of("Member")),
            ("nextCursor?", text.clone()),
        ])),
        Operation::new(
            "apply",
            "PUT /collections/{slug}",
            apply,
            "Apply a collection's file, sent as JSON or as application/toml",
        )
        .query("dry_run", "boolean", "Only say what would change.")
        .takes_type::<CollectionSpec>()
        .gives::<Applied>(),
        Operation::new(
            "remove",
            "DELETE /collections/{slug}",
            remove,
            "Remove a collection",
        )
        .gives_json(object(&[("removed", text.clone())])),
        Operation::new(
            "approve",
            "POST /collections/{slug}/approve",
            approve,
            "Approve a server; 409 if its facts no longer have this digest",
        )
        .takes(&APPROVAL)
        .gives_json(object(&[
            ("name", text.clone()),
            ("version", text.clone()),
            ("digest", text),
        ])),
        Operation::new(
            "moderate",
            "POST /moderation",
            moderate,
            "Take down, block, restore, erase, or name a successor",
        )
        .takes(&ACT)
        .gives_json(object(&[("versions", of_type("integer"))])),
    ]
    .map(Operation::needs_token)
    .into()
}

pub fn exports() -> Vec<Operation> {
    [
        Operation::new(
            "managed-settings",
            "GET /managed-settings.json",
            managed_settings,
            "The allow-list for Copilot's and Claude Code's managed settings",
        )
        .gives_json(object(&[("allowedMcpServers", of_type("array"))])),
        Operation::new(
            "kiro",
            "GET /kiro.json",
            kiro,
            "The registry file for Kiro and Amazon Q",
        )
        .gives_json(object(&[("servers", of_type("array"))])),
    ]
    .map(Operation::in_collection)
    .into()
}

fn describe(call: &Call, collection: &Collection) -> Value {
    json!({"url": format!("{}/c/{}", call.registry.site.base, collection.key()), "spec": collection.spec})
}

async fn list(call: Call) -> Answer {
    call.admin().await?;
    let collections = call.registry.catalog.collections().await?;
    fresh(
        &json!({"collections": collections.iter().map(|collection| describe(&call, collection)).collect::<Value>()}),
    )
}

async fn members(call: Call) -> Answer {
    call.admin().await?;
    let mut params = call.params();
    let (limit, cursor) = (cursor::page_size(&call, &mut params), params.text("cursor"));
    params.finish()?;
    let (collection, offset) = (
        call.collection().await?,
        cursor::decode::<u32>(cursor)?.unwrap_or(0) as usize,
    );
    let mut members = call
        .registry
        .catalog
        .members(&collection.spec, MemberFilter::All, offset, limit + 1)
        .await?;
    let has_more = members.len() > limit;
    members.truncate(limit);
    let mut answer = json!({"collection": describe(&call, &collection), "members": members});
    if has_more {
        answer["nextCursor"] = cursor::encode(&(offset + limit)).into();
    }
    fresh(&answer)
}

async fn apply(mut call: Call) -> Answer {
    let actor = call.admin().await?.actor();
    let mut params = call.params();
    let mode = match params.flag("dry_run") {
        Some(true) => ApplyMode::DryRun,
        _ => ApplyMode::Commit,
    };
    params.finish()?;
    let file = match call.request.content_type().ends_with("toml") {
        true => CollectionFile::parse(&call.bytes().await?),
        false => serde_json::from_value(call.json().await?).map_err(|error| error.to_string()),
    };
    let file =
        file.map_err(|why| Problem::new(422, "The body is not a collection").because(why))?;
    if file.slug != call.segment("slug") {
        return Err(Problem::new(400, "The body's slug must be the path's"));
    }
    let spec = file.checked().map_err(CatalogError::Rejected)?;
    ok(&call
        .registry
        .catalog
        .apply_collection(spec, &actor, mode)
        .await?)
}

async fn remove(call: Call) -> Answer {
    let actor = call.admin().await?.actor();
    let slug = call.collection().await?.spec.slug;
    call.registry
        .catalog
        .remove_collection(&slug, &actor)
        .await?;
    ok(&json!({"removed": slug}))
}

async fn approve(mut call: Call) -> Answer {
    let actor = call.admin().await?.actor();
    let body = call.shaped(&APPROVAL).await?;
    let slug = call.collection().await?.spec.slug;
    let name: ServerName = parse_or_not_found(body.text("name"))?;
    let expected = ExpectedDigest::from_typed(body["digest"].as_str());
    let approved = call
        .registry
        .catalog
        .approve(&slug, &name, &expected, &actor)
        .await?;
    ok(&json!({"name": name, "version": approved.version, "digest": approved.digest}))
}

async fn moderate(mut call: Call) -> Answer {
    let actor = call.admin().await?.actor();
    let body = call.shaped(&ACT).await?;
    let successor: Option<ServerName> = body["successor"]
        .as_str()
        .map(parse_or_not_found)
        .transpose()?;
    let moderation = Moderation {
        action: body
            .text("action")
            .parse()
            .map_err(|problem: String| Problem::new(422, problem))?,
        target: &ModerationTarget::from_typed(body.text("target"))?,
        version: body["version"].as_str(),
        reason: body["reason"].as_str(),
        successor: successor.as_ref(),
        actor: &actor,
    };
    ok(&json!({"versions": call.registry.catalog.moderate(moderation).await?}))
}

async fn served(call: &Call, version: Option<VersionSelector>) -> Answer<Vec<Server>> {
    let filter = ListFilter {
        collection: Some(call.collection().await?.spec.slug),
        version,
        ..ListFilter::default()
    };
    Ok(call
        .registry
        .catalog
        .list(&filter, None, usize::MAX)
        .await?
        .iter()
        .map(|version| version.server())
        .collect())
}

async fn managed_settings(call: Call) -> Answer {
    let mut seen = std::collections::HashSet::new();
    let mut allowed: Vec<_> = served(&call, None)
        .await?
        .iter()
        .flat_map(mcpdex_install::allowed_mcp_servers)
        .collect();
    allowed.retain(|item| seen.insert(item.to_string()));
    ok(&json!({"allowedMcpServers": allowed}))
}

async fn kiro(call: Call) -> Answer {
    ok(
        &json!({"servers": served(&call, Some(VersionSelector::Latest)).await?.iter().filter_map(mcpdex_install::kiro_server).collect::<Value>()}),
    )
}
