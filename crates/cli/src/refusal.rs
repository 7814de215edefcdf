//! The error for a registry's answer other than success.

use std::fmt;

use mcpdex_model::{json::Lenient, text::one_line};
use serde_json::Value;

const MAX_MESSAGE_LENGTH: usize = 2000;
const MAX_LOCATION_LENGTH: usize = 200;

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    /// The body: a `detail`, and `errors` that each have a `message` and perhaps a `location`.
    pub problem: Value,
}

impl Refusal {
    /// The refusal in `error`. `None` if the request failed in another way.
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref()
    }

    pub fn status_of(error: &anyhow::Error) -> Option<u16> {
        Self::of(error).map(|refusal| refusal.status)
    }

    pub fn is_duplicate_version(&self) -> bool {
        self.mentions("duplicate version")
    }

    /// Whether a package's own registry does not show the package, as happens just after a release.
    pub fn is_package_not_found(&self) -> bool {
        self.mentions("not found") && self.mentions("status: 404")
    }

    fn mentions(&self, words: &str) -> bool {
        let errors = self.problem.list("errors");
        errors
            .iter()
            .any(|error| error.text("message").contains(words))
    }
}

impl std::error::Error for Refusal {}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = match self.problem.text("detail") {
            "" => "that is not how a registry answers; check --registry",
            detail => detail,
        };
        let detail = one_line(detail, MAX_MESSAGE_LENGTH);
        write!(f, "the registry answered {}: {detail}", self.status)?;

        for error in self.problem.list("errors") {
            write!(f, "\n  ")?;
            if let Some(location) = error.some_text("location") {
                let member = location.trim_start_matches("body.");
                write!(f, "{}: ", one_line(member, MAX_LOCATION_LENGTH))?;
            }
            write!(f, "{}", one_line(error.text("message"), MAX_MESSAGE_LENGTH))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_error_is_one_line_that_cannot_drive_a_terminal() {
        let errors = json!([
            {"location": "body.name", "message": "too\nlong"},
            {"message": "\u{1b}[2J"},
        ]);
        let refusal = Refusal {
            status: 422,
            problem: json!({"detail": "Not valid", "errors": errors}),
        };

        assert_eq!(
            refusal.to_string(),
            "the registry answered 422: Not valid\n  name: too long\n  [U+001B][2J"
        );
    }
}
