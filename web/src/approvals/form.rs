//! What the forms have in common: a reason, and the two ways in which sending one ends.

use actix_web::{
    HttpResponse,
    http::{StatusCode, header},
};
use askama::Template;
use mcpdex_catalog::{ExpectedDigest, Ruling};
use mcpdex_model::{
    audit::{Caller, Reason},
    request::Verdict,
};
use mcpdex_service::{Answer, FromQuery, Params, Problem};

use crate::page::{Layout, html};

pub const FACTS_HAVE_MOVED: &str = "the server has changed since you opened this review. It is shown below as it is now; \
     read it, and decide again";

/// The field `reason`, as it was typed.
#[derive(Default)]
pub struct TypedReason(pub String);

impl FromQuery for TypedReason {
    fn from_query(params: &mut Params) -> Answer<Self> {
        // A browser counts a line break as one character, but sends it as two.
        let text = params.text("reason").unwrap_or_default();
        Ok(Self(text.trim().replace("\r\n", "\n")))
    }
}

impl TypedReason {
    pub fn checked(&self) -> Answer<Reason> {
        self.0.parse().map_err(|why: String| Problem::new(422, why))
    }
}

/// An approver's answer to a review.
pub struct Decision {
    verdict: Verdict,
    /// That of the review which was on the screen.
    digest: String,
    pub reason: TypedReason,
}

impl FromQuery for Decision {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let incomplete = || Problem::new(422, "The form needs a `decision` and a `digest`");
        Ok(Self {
            verdict: params.word("decision").ok_or_else(incomplete)?,
            digest: params.text("digest").ok_or_else(incomplete)?,
            reason: TypedReason::from_query(params)?,
        })
    }
}

impl Decision {
    pub fn ruling<'a>(&self, caller: &'a Caller, reason: &'a Reason) -> Ruling<'a> {
        Ruling {
            verdict: self.verdict,
            digest: ExpectedDigest::from_typed(Some(&self.digest)),
            caller,
            reason,
        }
    }

    pub fn is_about(&self, digest: &str) -> bool {
        self.digest == digest
    }
}

/// Why a form did nothing.
pub struct Refusal {
    status: StatusCode,
    pub why: String,
}

impl Refusal {
    /// A failure of the registry itself is passed on, to be shown as any other.
    pub fn of(problem: Problem) -> Answer<Self> {
        match StatusCode::from_u16(problem.status) {
            Ok(status) if status.is_client_error() => Ok(Self {
                status,
                why: problem.to_string(),
            }),
            _ => Err(problem),
        }
    }

    pub fn conflict(why: impl Into<String>) -> Self {
        Self {
            status: StatusCode::CONFLICT,
            why: why.into(),
        }
    }
}

/// The page, with the status of its refusal if it has one.
pub fn form_page(page: &impl Template, refusal: Option<&Refusal>) -> Answer {
    let mut response = html(page)?;
    if let Some(refusal) = refusal {
        *response.status_mut() = refusal.status;
    }
    Ok(response)
}

/// So that loading the result again does not send the form again.
pub fn go_to(layout: &Layout, path: &str) -> HttpResponse {
    HttpResponse::SeeOther()
        .insert_header((header::LOCATION, format!("{}{path}", layout.root)))
        .finish()
}
