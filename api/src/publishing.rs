//! Writing entries: publish, edit, change the status, and the checks alone.

use mcpdex_catalog::{CatalogError, Publication, StatusChange, StoredVersion};
use mcpdex_model::{
    ServerJson, ServerName, Status, Version,
    grant::Grant,
    json::Lenient,
    name,
    server::PUBLISHER_META,
    trust::PackageTrust,
    validate::{Issue, Member, Report, SERVER, Severity, Shape, validate},
};
use mcpdex_service::{Answer, Call, Problem, parse_or_not_found};
use serde_json::{Value, json};

use crate::{
    json_text, ok,
    operation::{Operation, list_of, object, of_type, reference},
};

const MAX_PUBLISHER_META_BYTES: usize = 4096;
const PUBLISH_FAILED: &str = "Failed to publish server";
const STATUS: Shape = Shape::Object(
    "StatusChange",
    &[&[
        Member::required("status", Shape::OneOf(&["active", "deprecated", "deleted"])),
        Member::optional("statusMessage", Shape::Text(0, 500)),
    ]],
);

pub fn operations() -> Vec<Operation> {
    let updated = object(&[
        ("updatedCount", of_type("integer")),
        ("servers", list_of("Entry")),
    ]);
    let writes = [
        Operation::new("publish", "POST /publish", publish, "Publish a version")
            .takes(&SERVER)
            .gives_json(reference("Entry")),
        Operation::new(
            "edit",
            "PUT /servers/{name}/versions/{version}",
            edit,
            "Replace a version's document",
        )
        .takes(&SERVER)
        .gives_json(reference("Entry")),
        Operation::new(
            "set-status",
            "PATCH /servers/{name}/versions/{version}/status",
            set_one_status,
            "Change a version's status",
        )
        .takes(&STATUS)
        .gives_json(reference("Entry")),
        Operation::new(
            "set-all-statuses",
            "PATCH /servers/{name}/status",
            set_all_statuses,
            "Change the status of every version",
        )
        .takes(&STATUS)
        .gives_json(updated),
    ];
    let validate = Operation::new(
        "validate",
        "POST /validate",
        validate_only,
        "Check a server.json, with no look-ups",
    )
    .takes(&SERVER)
    .gives_json(object(&[
        ("valid", of_type("boolean")),
        ("issues", list_of("Issue")),
    ]));
    writes
        .into_iter()
        .map(|write| write.needs_token().open())
        .chain([validate.counts_as_read()])
        .collect()
}

pub fn own_operations() -> Vec<Operation> {
    let verdict = object(&[
        ("valid", of_type("boolean")),
        ("issues", list_of("Issue")),
        ("packages", list_of("PackageTrust")),
    ]);
    let summary = "Make every check of a publish, with the same errors, and store nothing";
    vec![
        Operation::new("publish-check", "POST /publish-check", check, summary)
            .takes(&SERVER)
            .gives_json(verdict)
            .needs_token()
            .open(),
    ]
}

/// Says which names the login does cover, and why it may cover fewer than expected.
pub fn forbidden(grant: &Grant, action: &str, held: &[String], server: &str) -> Problem {
    let held = if held.is_empty() {
        "nothing".to_owned()
    } else {
        held.join(", ")
    };
    let detail = format!(
        "You do not have permission to {action} this server. You have permission to {action}: {held}. Attempting to {action}: {server}"
    );
    let conflicts = grant.withheld.iter().filter(|proof| {
        proof
            .namespace
            .eq_ignore_ascii_case(name::namespace(server))
    });
    conflicts
        .map(|proof| proof.conflict())
        .chain(grant.note.clone())
        .fold(Problem::new(403, detail), Problem::because)
}

/// A fault of shape is reported at once, with every other problem beside it.
async fn read_document(call: &mut Call) -> Answer<Report> {
    let report = validate(&call.json().await?, call.registry.policy);
    if report.issues.iter().any(|issue| issue.is_shape()) {
        Err(Problem::invalid(report.errors()))
    } else {
        Ok(report)
    }
}

/// A document of the right shape, and what the rules say about it.
struct Submission {
    document: ServerJson,
    issues: Vec<Issue>,
}

async fn read_submission(call: &mut Call) -> Answer<Submission> {
    let Report { document, issues } = read_document(call).await?;
    let document = ServerJson::read(document).map_err(|why| Problem::new(422, why))?;
    Ok(Submission { document, issues })
}

fn check_rules(issues: &[Issue], failure: &str) -> Answer<()> {
    let errors = issues
        .iter()
        .filter(|issue| issue.severity == Severity::Error);
    let mut problem = Problem::invalid(errors);
    problem.detail =
        format!("{failure}, invalid schema: see errors, or call /validate for the same as issues");
    if problem.errors.is_empty() {
        Ok(())
    } else {
        Err(problem)
    }
}

fn failed(detail: &'static str) -> impl Fn(CatalogError) -> Problem {
    move |error| match error {
        CatalogError::DuplicateVersion | CatalogError::Rejected(_) => {
            Problem::new(400, detail).because(error.to_string())
        }
        other => other.into(),
    }
}

/// As the official registry measures it, which escapes `<`, `>` and `&`.
fn check_publisher_meta(document: &Value) -> Answer<()> {
    let text = document["_meta"][PUBLISHER_META].to_string();
    let size = text.len() + 5 * text.matches(['<', '>', '&']).count();
    if size <= MAX_PUBLISHER_META_BYTES {
        return Ok(());
    }
    let why = format!(
        "_meta.{PUBLISHER_META} extension exceeds 4KB limit ({size} bytes); shorten it to {MAX_PUBLISHER_META_BYTES}"
    );
    Err(Problem::new(400, PUBLISH_FAILED).because(why))
}

async fn check_packages(
    call: &Call,
    document: &ServerJson,
    grant: &Grant,
    failure: &str,
) -> Answer<Vec<PackageTrust>> {
    let checked = call
        .registry
        .verifier
        .check_packages(document.server(), grant)
        .await;
    checked.map_err(|why| Problem::new(400, failure).because(why))
}

async fn prepare(call: &mut Call) -> Answer<(Grant, Submission, Vec<PackageTrust>)> {
    let grant = call.grant().await?;
    let submission = read_submission(call).await?;
    let document = &submission.document;
    let name = document.name();
    if !grant.may_publish(name) {
        return Err(forbidden(&grant, "publish", &grant.publish, name));
    }
    check_rules(&submission.issues, PUBLISH_FAILED)?;
    check_publisher_meta(document.value())?;
    // First, so that publishing again asks no package registry and does not depend on one.
    call.registry
        .catalog
        .check_publish(name, document.version())
        .await
        .map_err(failed(PUBLISH_FAILED))?;
    let packages = check_packages(call, document, &grant, PUBLISH_FAILED).await?;
    Ok((grant, submission, packages))
}

async fn publish(mut call: Call) -> Answer {
    let (grant, submission, packages) = prepare(&mut call).await?;
    let publication = Publication {
        document: &submission.document,
        by: &grant,
        packages,
    };
    json_text(
        call.registry
            .catalog
            .publish(publication)
            .await
            .map_err(failed(PUBLISH_FAILED))?
            .entry_json(),
    )
}

async fn check(mut call: Call) -> Answer {
    let (_, submission, packages) = prepare(&mut call).await?;
    ok(&json!({"valid": true, "issues": submission.issues, "packages": packages}))
}

async fn validate_only(mut call: Call) -> Answer {
    let report = read_document(&mut call).await?;
    ok(&json!({"valid": report.is_valid(), "issues": report.issues}))
}

/// The stored spelling of the path's name.
async fn existing_name(call: &Call, grant: &Grant) -> Answer<ServerName> {
    let name = call.segment("name");
    if !grant.may_edit(&name) {
        call.check_may_see(&name).await?;
    }
    call.registry
        .catalog
        .resolve(&parse_or_not_found(&name)?)
        .await?
        .ok_or_else(Problem::server_not_found)
}

async fn edit(mut call: Call) -> Answer {
    const FAILED: &str = "Failed to edit server";
    let grant = call.grant().await?;
    let Submission { document, issues } = read_submission(&mut call).await?;
    let catalog = &call.registry.catalog;
    let name = existing_name(&call, &grant).await?;
    let version: Version = call.server_segment("version")?;
    catalog
        .version(&name, &version)
        .await?
        .filter(|stored| !stored.is_deleted())
        .ok_or_else(Problem::server_not_found)?;
    if !grant.may_edit(&name) {
        return Err(forbidden(&grant, "edit", &grant.edit, &name));
    }
    if *document.name() != name {
        return Err(Problem::new(
            400,
            "Cannot rename server: the body's name must be the path's",
        ));
    }
    if *document.version() != version {
        return Err(Problem::new(
            400,
            "Version in request body must match URL path parameter",
        ));
    }
    check_rules(&issues, FAILED)?;
    let packages = check_packages(&call, &document, &grant, FAILED).await?;
    json_text(
        catalog
            .edit(Publication {
                document: &document,
                by: &grant,
                packages,
            })
            .await
            .map_err(failed(FAILED))?
            .entry_json(),
    )
}

async fn set_status(call: &mut Call, version: Option<String>) -> Answer<Vec<StoredVersion>> {
    let grant = call.grant().await?;
    let body = call.json().await?;
    let tidy = mcpdex_model::validate::check_shape(&body, &STATUS);
    let Some(status) = tidy
        .document
        .text("status")
        .parse::<Status>()
        .ok()
        .filter(|_| tidy.issues.is_empty())
    else {
        return Err(Problem::invalid(&tidy.issues));
    };
    let (catalog, name) = (&call.registry.catalog, existing_name(call, &grant).await?);
    let version: Option<Version> = version.as_deref().map(parse_or_not_found).transpose()?;
    if let Some(version) = &version {
        catalog
            .version(&name, version)
            .await?
            .ok_or_else(Problem::server_not_found)?;
    }
    if !grant.may_publish(&name) && !grant.may_edit(&name) {
        return Err(forbidden(&grant, "publish", &grant.publish, &name));
    }
    let message = tidy.document["statusMessage"].as_str();
    if status == Status::Active && (message.is_some() || body["statusMessage"].is_string()) {
        return Err(Problem::new(
            400,
            "statusMessage cannot be provided when setting status to active",
        ));
    }
    Ok(catalog
        .set_status(
            &name,
            version.as_ref(),
            StatusChange {
                status,
                message,
                by: &grant,
            },
        )
        .await?)
}

async fn set_one_status(mut call: Call) -> Answer {
    let version = call.segment("version");
    json_text(StoredVersion::entries_json(
        "",
        &set_status(&mut call, Some(version)).await?,
        "",
    ))
}

async fn set_all_statuses(mut call: Call) -> Answer {
    let rows = set_status(&mut call, None).await?;
    json_text(StoredVersion::entries_json(
        &format!(r#"{{"updatedCount":{},"servers":["#, rows.len()),
        &rows,
        "]}",
    ))
}
