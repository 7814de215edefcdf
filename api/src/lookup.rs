//! Which servers list a URL or a package, and what is known against it.

use actix_web::{HttpRequest, web::Data};
use mcpdex_catalog::LookupScope;
use mcpdex_model::lookup::{LookupRequest, LookupResults, LookupSubject, MAX_SUBJECTS, Wanted};
use mcpdex_service::{Answer, Audience, Json, Problem, Registry, RequestedCollection};

use crate::access::Scope;

/// Find the servers that list each URL or package, and each package's advisories
#[utoipa::path(
    post,
    path = "/lookup",
    operation_id = "lookup",
    request_body = LookupRequest,
    responses((status = 200, body = LookupResults))
)]
pub async fn lookup(
    registry: Data<Registry>,
    request: HttpRequest,
    scope: Scope,
    Json(asked): Json<LookupRequest>,
) -> Answer<Json<LookupResults>> {
    let subjects = check_subjects(&asked.subjects)?;

    let collection = match (&scope.collection, &asked.collection) {
        (Some(slug), Some(other)) if slug != other.as_str() => {
            let detail = format!("This is the collection {slug}; leave `collection` out");
            return Err(Problem::new(400, detail));
        }
        (Some(_), _) => Some(RequestedCollection::of(&request).await?.0),
        (None, Some(key)) => Some(RequestedCollection::with_key(&request, key).await?.0),
        (None, None) => None,
    };

    let scope = match (&collection, Audience::of(&request)) {
        (None, _) => LookupScope::Catalogue,
        (Some(collection), Audience::Reader) => LookupScope::Members(&collection.spec),
        (Some(collection), Audience::Visitor) => LookupScope::Served(&collection.spec),
    };
    Ok(Json(registry.catalog.look_up(&subjects, scope).await?))
}

fn check_subjects(subjects: &[LookupSubject]) -> Answer<Vec<Wanted>> {
    if subjects.len() > MAX_SUBJECTS {
        let detail = format!("Send at most {MAX_SUBJECTS} subjects in one request");
        return Err(Problem::new(400, detail));
    }

    let mut checked = Vec::new();
    for (index, subject) in subjects.iter().enumerate() {
        let wanted = subject.checked();
        checked.push(wanted.map_err(|why| Problem::new(400, format!("subjects[{index}]: {why}")))?);
    }
    Ok(checked)
}
