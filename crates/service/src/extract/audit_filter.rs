//! The filters of the audit records, which the API and the page share.

use mcpdex_catalog::AuditFilter;

use super::{FromQuery, Params};
use crate::Answer;

impl FromQuery for AuditFilter {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            collection: params.word("collection"),
            action: params.word("action"),
            actor: params.short_text("actor"),
            server: params.short_text("server"),
            from: params.word("from"),
            to: params.word("to"),
        })
    }
}
