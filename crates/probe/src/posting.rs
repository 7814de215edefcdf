//! Sends POST requests, and notes the answers that a probe gets past but clients do not.

use mcpdex_model::{
    findings::{Finding, Rule},
    text::one_line,
};
use mcpdex_net::{NetError, Request, Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::{error::RequestError, http::Http, rpc::INITIALIZED};

const MAX_TARGET_LENGTH: usize = 300;

/// Posts the messages of one connection. It keeps the first finding of each rule.
#[derive(Default)]
pub struct Poster {
    redirect: Option<Finding>,
    refusal: Option<Finding>,
}

impl Poster {
    pub async fn post(&mut self, request: Request) -> Result<Response, NetError> {
        let note_redirect = |status, target: &Url| {
            if self.redirect.is_none() {
                self.redirect = redirect_finding(status, target);
            }
        };
        request.send_watching_redirects(note_redirect).await
    }

    /// Posts a message that needs no reply. The probe goes on, whatever comes of it.
    pub async fn notify(&mut self, http: &Http<'_>, request: Request, message: &Value) {
        let request = request.timeout(http.optional_request_timeout());
        let Ok(response) = self.post(request.json(message)).await else {
            return;
        };

        if message["method"] == INITIALIZED
            && self.refusal.is_none()
            && let Err(error) = http.require_success(response).await
        {
            self.refusal = refusal_finding(&error);
        }
    }

    pub fn into_findings(self) -> impl Iterator<Item = Finding> {
        self.redirect.into_iter().chain(self.refusal)
    }
}

/// `None` for the redirects after which clients repeat a POST.
fn redirect_finding(status: StatusCode, target: &Url) -> Option<Finding> {
    if !matches!(status.as_u16(), 301..=303) {
        return None;
    }

    // The rest of the URL may hold a secret, and often differs on each request.
    let place = format!("{}{}", target.origin().ascii_serialization(), target.path());
    let place = one_line(&place, MAX_TARGET_LENGTH);
    Some(Rule::PostRedirected.finding(format!(
        "A POST is answered with HTTP {status}, to {place} (most clients then send a GET \
         without the message, and fail); list the endpoint's final URL, or redirect with 308."
    )))
}

/// `None` if the error is about sign-in, payment or load, and not about the notification.
fn refusal_finding(error: &RequestError) -> Option<Finding> {
    if !matches!(error.status()?, 400 | 404..=406 | 409..=428) {
        return None;
    }

    let rpc_error = match error.rpc_code() {
        Some(code) => format!(" with JSON-RPC error {code}"),
        None => String::new(),
    };
    Some(Rule::InitializedRefused.finding(format!(
        "On {INITIALIZED}, {error}{rpc_error}, which stops strict clients from connecting; \
         answer a message that has no id with 202 and no body."
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_that_loses_the_message_is_named_without_secrets() {
        let target = "https://me:sesame@a.example/mcp?key=sesame#sesame";
        let finding =
            |status: u16| redirect_finding(status.try_into().unwrap(), &target.parse().unwrap());

        for status in [301, 302, 303] {
            let message = finding(status).unwrap().message;
            assert!(message.contains(&format!("HTTP {status}")), "{message}");
            assert!(message.contains(" https://a.example/mcp "), "{message}");
            assert!(!message.contains("sesame"), "{message}");
        }
        assert_eq!(finding(307), None);
        assert_eq!(finding(308), None);
    }

    #[test]
    fn only_a_refusal_of_the_notification_itself_is_a_finding() {
        let finding = |status| refusal_finding(&RequestError::of_status(status));

        for status in [400, 404, 405, 422] {
            assert!(finding(status).is_some(), "{status}");
        }
        for status in [401, 402, 403, 408, 429, 503] {
            assert_eq!(finding(status), None, "{status}");
        }
    }
}
