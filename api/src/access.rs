//! Extractors that check what the caller may do with the server in the path.
//!
//! They read its name as plain text, because a caller is refused before the name is parsed.

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use futures_util::future::LocalBoxFuture;
use mcpdex_model::{Slug, grant::Grant, name};
use mcpdex_service::{Answer, Audience, Principal, Problem, RequestedCollection, path_segment};

/// Makes an extractor of a type that has `async fn of(&HttpRequest) -> Answer<Self>`.
macro_rules! extractor {
    ($name:ident) => {
        impl FromRequest for $name {
            type Error = Problem;
            type Future = LocalBoxFuture<'static, Answer<Self>>;

            fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
                let request = request.clone();
                Box::pin(async move { Self::of(&request).await })
            }
        }
    };
}

/// A caller who may publish the server: its owner, or an administrator.
pub struct Owner(pub Principal);

extractor!(Owner);

impl Owner {
    async fn of(request: &HttpRequest) -> Answer<Self> {
        let principal = Principal::of(request).await?;
        let name = path_segment(request, "name").unwrap_or_default();
        if !principal.may_publish(&name) {
            return Err(may_not_publish(&principal, &name));
        }
        Ok(Self(principal))
    }
}

/// The entries that a read may see: those of the path's collection, or else the whole catalogue.
pub struct Scope {
    pub collection: Option<Slug>,
}

extractor!(Scope);

impl Scope {
    async fn of(request: &HttpRequest) -> Answer<Self> {
        if request.match_info().get("slug").is_some() {
            let RequestedCollection(collection) = RequestedCollection::of(request).await?;
            return Ok(Self {
                collection: Some(collection.spec.slug),
            });
        }

        check_visitor(request, Grant::may_publish).await?;
        Ok(Self { collection: None })
    }
}

/// The caller may learn whether the server exists, on the way to changing it.
pub struct MayLookUp;

extractor!(MayLookUp);

impl MayLookUp {
    async fn of(request: &HttpRequest) -> Answer<Self> {
        check_visitor(request, may_change_status).await?;
        Ok(Self)
    }
}

pub fn may_change_status(grant: &Grant, name: &str) -> bool {
    grant.may_publish(name) || grant.may_edit(name)
}

/// Whoever cannot read a private registry sees only the names that their login covers.
async fn check_visitor(request: &HttpRequest, covers: fn(&Grant, &str) -> bool) -> Answer<()> {
    if Audience::of(request).is_reader() {
        return Ok(());
    }

    let principal = Principal::of(request).await?;
    let name = path_segment(request, "name");
    if name.is_some_and(|name| covers(&principal, &name)) {
        return Ok(());
    }
    Err(Problem::new(
        403,
        "This registry is private, and this login opens only the names that it may publish",
    ))
}

pub fn may_not_publish(grant: &Grant, server: &str) -> Problem {
    forbidden(grant, "publish", &grant.publish, server)
}

pub fn may_not_edit(grant: &Grant, server: &str) -> Problem {
    forbidden(grant, "edit", &grant.edit, server)
}

/// Says which names the login does cover, and why it may cover fewer than its holder expects.
fn forbidden(grant: &Grant, action: &str, patterns: &[String], server: &str) -> Problem {
    let covered = if patterns.is_empty() {
        "nothing".to_owned()
    } else {
        patterns.join(", ")
    };
    let detail = format!(
        "You do not have permission to {action} this server. \
         You have permission to {action}: {covered}. Attempting to {action}: {server}"
    );

    let mut problem = Problem::new(403, detail);
    let namespace = name::namespace(server);
    for proof in &grant.withheld {
        if proof.namespace.eq_ignore_ascii_case(namespace) {
            problem = problem.because(proof.conflict());
        }
    }
    if let Some(note) = &grant.note {
        problem = problem.because(note);
    }
    problem
}
