//! Finds out which transport and which era an endpoint speaks, and reads its lists over them.

use std::time::Duration;

use mcpdex_model::{
    Observation, Outcome,
    findings::Rule,
    observation::{Era, TransportKind},
};
use serde_json::Value;
use url::Url;

use crate::{
    Probed, Target,
    error::{Failure, RequestError},
    http::Http,
    lists::list_all,
    old_sse::OldSse,
    rpc::{self, Channel, MODERN_ERRORS, Protocol},
    streamable::Streamable,
};

const INSECURE_REDIRECT: &str = "A redirect points at plain http, which clients refuse; \
    have the server trust X-Forwarded-Proto.";

/// Tries the likelier transport first, and then the other one if the error suggests it.
pub async fn connect_and_list(
    http: &Http<'_>,
    target: &Target,
    probed: &mut Probed,
) -> Result<(), Failure> {
    let mut client = Client {
        http,
        target,
        probed,
    };

    let transport = client.likelier_transport();
    let Err(first) = client.attempt(transport).await else {
        return Ok(());
    };
    if client.was_greeted() || !suggests_other_transport(transport, &first.error) {
        return Err(first);
    }

    let Err(second) = client.attempt(transport.other()).await else {
        return Ok(());
    };
    if client.was_greeted() || second_explains_more(&first.error, &second.error) {
        Err(second)
    } else {
        Err(first)
    }
}

/// The transports that a URL can have.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Transport {
    Streamable,
    OldSse,
}

impl Transport {
    fn other(self) -> Self {
        match self {
            Self::Streamable => Self::OldSse,
            Self::OldSse => Self::Streamable,
        }
    }

    fn kind(self) -> TransportKind {
        match self {
            Self::Streamable => TransportKind::StreamableHttp,
            Self::OldSse => TransportKind::Sse,
        }
    }
}

/// Talks to the server, and writes what it learns into `probed`.
struct Client<'a> {
    http: &'a Http<'a>,
    target: &'a Target,
    probed: &'a mut Probed,
}

impl Client<'_> {
    /// The last observation, if this probe may rely on it.
    fn trusted_earlier(&self) -> Option<&Observation> {
        let earlier = self.target.earlier.as_ref()?;
        let is_trusted = self.target.routine && earlier.outcome == Outcome::Ok;
        is_trusted.then_some(earlier)
    }

    fn trusted_era(&self) -> Option<Era> {
        self.trusted_earlier()?.era
    }

    fn likelier_transport(&self) -> Transport {
        let known = self.trusted_earlier().and_then(|earlier| earlier.transport);
        match known.or(self.target.declared) {
            Some(TransportKind::Sse) => Transport::OldSse,
            _ => Transport::Streamable,
        }
    }

    fn was_greeted(&self) -> bool {
        self.probed.observation.era.is_some()
    }

    async fn attempt(&mut self, transport: Transport) -> Result<(), Failure> {
        let result = match transport {
            Transport::Streamable => self.attempt_streamable().await,
            Transport::OldSse => self.attempt_old_sse().await,
        };

        // Behind sign-in, all that we can tell is which kind of request got the challenge.
        if let Err(failure) = &result
            && failure.error.wants_sign_in()
        {
            self.probed
                .observation
                .transport
                .get_or_insert(transport.kind());
        }
        result
    }

    async fn attempt_old_sse(&mut self) -> Result<(), Failure> {
        let opened = OldSse::open(self.http).await;
        let mut channel = opened.map_err(|error| error.at("opening the event stream"))?;
        self.record_contact(&channel.url, channel.latency);

        // Clients open this URL with a GET, so it does not matter where it sent an earlier POST.
        let findings = &mut self.probed.observation.findings;
        findings.retain(|finding| finding.rule() != Some(Rule::PostRedirected));

        let result = match self.greet_as_legacy(&mut channel).await {
            Ok(()) => self.list(&mut channel, Transport::OldSse).await,
            Err(failure) => Err(failure),
        };
        let findings = channel.poster.into_findings();
        self.probed.observation.findings.extend(findings);
        result
    }

    async fn attempt_streamable(&mut self) -> Result<(), Failure> {
        let mut channel = Streamable::new(self.http, self.http.endpoint.clone());
        let result = match self.greet(&mut channel).await {
            Ok(()) => self.list(&mut channel, Transport::Streamable).await,
            Err(failure) => Err(failure),
        };
        channel.close().await;

        if let Some(latency) = channel.latency {
            self.record_contact(&channel.url, latency);
        }
        let findings = channel.poster.into_findings();
        self.probed.observation.findings.extend(findings);
        if channel.was_upgraded {
            let finding = Rule::InsecureRedirect.finding(INSECURE_REDIRECT);
            self.probed.observation.findings.push(finding);
        }

        if result.is_ok() && channel.protocol == Protocol::Modern {
            self.probed.observation.era = Some(self.modern_or_dual(channel.url).await);
        }
        result
    }

    /// Tries the modern greeting first, unless the server is known to be a legacy one.
    async fn greet(&mut self, channel: &mut Streamable<'_>) -> Result<(), Failure> {
        if self.trusted_era() == Some(Era::Legacy) {
            match self.greet_as_legacy(channel).await {
                // The server may have been upgraded.
                Err(failure) if !failure.error.is_final() => channel.close().await,
                result => return result,
            }
        }

        // Some legacy servers never answer `server/discover`.
        channel.protocol = Protocol::Modern;
        channel.request_timeout = self.http.prober.settings.silence_timeout();
        let discovered = rpc::discover(channel).await?;
        channel.request_timeout = Duration::MAX;

        let Some(greeting) = discovered else {
            channel.protocol = Protocol::Legacy;
            return self.greet_as_legacy(channel).await;
        };
        let era = self.presumed_modern_era();
        rpc::record_greeting(&mut self.probed.observation, &greeting, era);
        Ok(())
    }

    async fn greet_as_legacy(&mut self, channel: &mut impl Channel) -> Result<(), Failure> {
        let greeting = rpc::handshake(channel).await?;
        rpc::record_greeting(&mut self.probed.observation, &greeting, Era::Legacy);
        Ok(())
    }

    /// A server that was dual stays dual until a handshake says otherwise.
    fn presumed_modern_era(&self) -> Era {
        match &self.target.earlier {
            Some(earlier) if earlier.era == Some(Era::Dual) => Era::Dual,
            _ => Era::Modern,
        }
    }

    /// A dual server does not advertise its legacy revisions, so we have to try `initialize`.
    async fn modern_or_dual(&self, url: Url) -> Era {
        let presumed = self.presumed_modern_era();
        if self.trusted_era() == Some(presumed) {
            return presumed;
        }

        let mut channel = Streamable::new(self.http, url);
        channel.request_timeout = self.http.optional_request_timeout();
        let answer = rpc::initialize(&mut channel).await;
        channel.close().await;
        era_after_initialize(&answer).unwrap_or(presumed)
    }

    async fn list(
        &mut self,
        channel: &mut impl Channel,
        transport: Transport,
    ) -> Result<(), Failure> {
        let limits = &self.http.prober.settings;
        let observation = &mut self.probed.observation;
        observation.transport = Some(transport.kind());
        self.probed.fresh_for = list_all(channel, limits, observation).await?;
        Ok(())
    }

    fn record_contact(&mut self, final_url: &Url, latency: Duration) {
        let observation = &mut self.probed.observation;
        observation.final_url = Some(final_url.to_string());
        observation.latency_ms = latency.as_millis().try_into().ok();
    }
}

/// Whether a server that failed like this before any greeting may speak the other transport.
fn suggests_other_transport(tried: Transport, error: &RequestError) -> bool {
    if error.is_final() {
        return false;
    }
    if tried == Transport::OldSse {
        return true;
    }

    let is_modern_server = error
        .rpc_code()
        .is_some_and(|code| MODERN_ERRORS.contains(&code));
    let is_odd_answer = matches!(error, RequestError::NotRpc(_) | RequestError::OldTransport);
    let rejects_post = matches!(error.status(), Some(400 | 404 | 405));
    !is_modern_server && (is_odd_answer || rejects_post)
}

/// When both transports fail, the error of the attempt that got further is the one to report.
fn second_explains_more(first: &RequestError, second: &RequestError) -> bool {
    let is_violation = |error: &RequestError| matches!(error, RequestError::Violation(_));
    let first_was_wrong_transport = matches!(first, RequestError::OldTransport);
    let only_second_spoke_mcp = is_violation(second) && !is_violation(first);
    second.is_final() || first_was_wrong_transport || only_second_spoke_mcp
}

/// The era of a modern server that answered `initialize` like this. `None` if the answer says
/// nothing about that.
fn era_after_initialize(answer: &Result<Value, RequestError>) -> Option<Era> {
    match answer {
        Ok(greeting) if rpc::is_legacy_greeting(greeting) => Some(Era::Dual),
        Err(RequestError::Net(_)) => None,
        Err(error) if error.is_final() || error.is_server_error() => None,
        _ => Some(Era::Modern),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(status: u16) -> RequestError {
        RequestError::of_status(status)
    }

    #[test]
    fn the_other_transport_is_tried_only_when_it_may_help() {
        use Transport::*;

        for (tried, error, expected) in [
            (Streamable, status(404), true),
            (Streamable, status(405), true),
            (Streamable, RequestError::NotRpc("empty"), true),
            (Streamable, RequestError::OldTransport, true),
            (Streamable, status(500), false),
            (Streamable, status(401), false),
            (Streamable, RequestError::TIMEOUT, false),
            (OldSse, RequestError::TIMEOUT, true),
            (OldSse, status(500), true),
            (OldSse, status(429), false),
        ] {
            let is_tried = suggests_other_transport(tried, &error);
            assert_eq!(is_tried, expected, "{tried:?} {error}");
        }
    }

    #[test]
    fn the_attempt_that_got_further_is_reported() {
        let violation = || RequestError::violation("odd");
        for (first, second, reports_second) in [
            (status(404), status(405), false),
            (status(404), status(401), true),
            (status(404), violation(), true),
            (violation(), violation(), false),
            (RequestError::OldTransport, status(500), true),
        ] {
            let is_second = second_explains_more(&first, &second);
            assert_eq!(is_second, reports_second, "{first}; {second}");
        }
    }

    #[test]
    fn only_a_clear_answer_to_initialize_settles_the_era() {
        let greeting = |revision| Ok(json!({"protocolVersion": revision}));
        for (answer, expected) in [
            (greeting("2025-06-18"), Some(Era::Dual)),
            (greeting(rpc::MODERN_REVISION), Some(Era::Modern)),
            (Err(status(400)), Some(Era::Modern)),
            (Err(status(429)), None),
            (Err(status(502)), None),
            (Err(RequestError::TIMEOUT), None),
        ] {
            assert_eq!(era_after_initialize(&answer), expected, "{answer:?}");
        }
    }
}
