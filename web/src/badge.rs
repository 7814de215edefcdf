//! A server's badge. It holds none of the publisher's words.

use actix_web::{HttpResponse, http::header, web::Data};
use mcpdex_model::{Status, observation::Observed, text::count};
use mcpdex_service::{Answer, Path, Registry};
use shields::{BadgeStyle, builder::Badge};

use crate::{server::ServerPath, wording};

const GREEN: &str = "#0b6b62";
const AMBER: &str = "#8a5a00";
const RED: &str = "#b3261e";
const GREY: &str = "#5b6470";

pub async fn show(registry: Data<Registry>, Path(path): Path<ServerPath>) -> Answer {
    let version = path.latest_version(&registry).await?;
    let message = message(version.official.status, version.observed().as_ref());

    let svg = Badge::style(BadgeStyle::Flat)
        .label("mcpdex")
        .message(&message.text)
        .message_color(message.colour)
        .build();
    Ok(HttpResponse::Ok()
        .content_type("image/svg+xml")
        .insert_header((header::CONTENT_SECURITY_POLICY, "default-src 'none'"))
        .body(svg))
}

/// The right half of a badge.
#[derive(Debug, PartialEq)]
struct Message {
    text: String,
    colour: &'static str,
}

impl Message {
    fn new(text: &str, colour: &'static str) -> Self {
        let text = text.to_lowercase();
        Self { text, colour }
    }
}

/// Bad news comes first.
fn message(status: Status, observed: Option<&Observed>) -> Message {
    if status == Status::Deprecated {
        return Message::new("deprecated", AMBER);
    }
    if let Some(observed) = observed {
        let outcome = wording::outcome(observed.outcome);
        if observed.outcome.is_down() {
            return Message::new(outcome, RED);
        }
        if let Some(tools) = observed.tool_count {
            return Message::new(&count(tools, "tool"), GREEN);
        }
        if observed.outcome.is_alive() {
            return Message::new(outcome, GREEN);
        }
    }
    Message::new("listed", GREY)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_badge_gives_the_most_important_fact() {
        for (status, outcome, tools, text, colour) in [
            (Status::Deprecated, "ok", Some(2), "deprecated", AMBER),
            (Status::Active, "unreachable", Some(2), "unreachable", RED),
            (Status::Active, "rate_limited", Some(1), "1 tool", GREEN),
            (Status::Active, "ok", None, "answers", GREEN),
            (Status::Active, "blocked", None, "listed", GREY),
        ] {
            let observed = serde_json::from_value(json!({
                "outcome": outcome,
                "toolCount": tools,
                "changedAt": "2026-01-01T00:00:00Z",
                "source": "crawl",
            }));
            let actual = message(status, Some(&observed.unwrap()));
            assert_eq!(actual, Message::new(text, colour));
        }
        assert_eq!(message(Status::Active, None).text, "listed");
    }
}
