//! The course of one probe of a URL: find the era and transport, list, then look for sign-in and a card.

use std::time::Duration;

use mcpdex_model::{
    Observation, Outcome, Source, Timestamp,
    findings::Rule,
    observation::{Era, TransportKind},
    server::template_variables,
    text::{count, one_line},
};
use mcpdex_net::NetError;
use serde_json::json;
use url::Url;

use crate::{
    Probed, Prober, Target,
    budget::Budget,
    card,
    fault::Fault,
    http::Http,
    listing::{Failure, list_all},
    old_sse::OldSse,
    rpc::{self, Channel, DISCOVER, INITIALIZE},
    sign_in,
    streamable::Streamable,
};

pub async fn probe(prober: &Prober, target: &Target) -> Probed {
    let mut observation = Observation::new(Outcome::Ok, Source::Crawl);
    observation.url = Some(target.url.clone());
    observation.checked_at = Some(Timestamp::now());
    let mut probed = Probed {
        observation,
        retry_after: None,
        fresh_for: None,
        net_error: None,
        starved: false,
    };
    let settings = &prober.settings;
    let closing_time = settings.probe_timeout / 15;
    let budget = Budget::new(
        &prober.pool,
        settings.probe_timeout - closing_time,
        settings.probe_max_bytes,
    );

    if let Some(variable) = template_variables(&target.url).first() {
        let variable = one_line(variable, 60);
        probed.observation.outcome = Outcome::NeedsInput;
        probed.observation.detail = Some(format!(
            "The URL needs a value for {{{variable}}}; give it a default that is no secret to have it checked."
        ));
        return probed;
    }
    let start = async {
        let endpoint = Url::parse(&target.url)
            .map_err(|error| NetError::Refused(format!("the URL is malformed ({error})")))?;
        let (_, reach) = prober.net.begin_at(&endpoint, target.reach.clone()).await?;
        Ok(Http {
            prober,
            budget: &budget,
            reach,
            endpoint,
            credentials: &target.headers,
        })
    };
    match tokio::time::timeout(budget.time_left(), start)
        .await
        .unwrap_or(Err(NetError::Timeout))
    {
        Ok(http) => {
            Course {
                http: &http,
                target,
                closing_time,
                probed: &mut probed,
            }
            .run()
            .await
        }
        Err(error) => probed.fail(("connecting", error.into())),
    }
    probed.starved = budget.was_starved();
    probed.observation.conclude();
    probed
}

impl Probed {
    fn fail(&mut self, (step, fault): Failure) {
        let (outcome, detail) = fault.verdict(step, self.observation.era.is_some());
        (self.observation.outcome, self.observation.detail) = (outcome, Some(detail));
        self.retry_after = fault.retry_after();
        if let Fault::Net(error) = fault {
            self.net_error = Some(error);
        }
    }
}

pub fn success_detail(observation: &Observation) -> String {
    let tools = count(observation.tools.as_ref().map_or(0, Vec::len), "tool");
    let cut = if observation.truncated.is_empty() {
        ""
    } else {
        ", and a limit or an error cut a list short"
    };
    format!("The server answered and listed {tools}{cut}.")
}

struct Course<'a> {
    http: &'a Http<'a>,
    target: &'a Target,
    closing_time: Duration,
    probed: &'a mut Probed,
}

impl Course<'_> {
    async fn run(mut self) {
        let failure = self.converse().await.err();
        let challenge = failure.as_ref().and_then(|(_, fault)| fault.challenge());
        match failure {
            Some(failure) => self.probed.fail(failure),
            None => self.probed.observation.detail = Some(success_detail(&self.probed.observation)),
        }
        let seen = &mut self.probed.observation;
        if let Some((declared, found)) = self
            .target
            .declared
            .zip(seen.transport)
            .filter(|(declared, found)| declared != found)
        {
            let message = format!(
                "The endpoint is declared as {declared} but speaks {found}; change the remote's type."
            );
            seen.findings
                .push(Rule::DeclaredTransportWrong.finding(message));
        }
        if matches!(seen.outcome, Outcome::Ok | Outcome::AuthRequired) {
            sign_in::discover(self.http, self.target, challenge, seen).await;
            let earlier = self
                .target
                .earlier
                .as_ref()
                .and_then(|earlier| earlier.card.as_ref());
            seen.card = if self.target.routine {
                earlier.cloned()
            } else {
                card::find(self.http, seen, earlier).await
            };
        }
    }

    fn known(&self) -> Option<&Observation> {
        self.target
            .earlier
            .as_ref()
            .filter(|earlier| self.target.routine && earlier.outcome == Outcome::Ok)
    }

    async fn converse(&mut self) -> Result<(), Failure> {
        let old_first = self
            .known()
            .and_then(|known| known.transport)
            .or(self.target.declared)
            == Some(TransportKind::Sse);
        let first = match if old_first {
            self.over_old_sse().await
        } else {
            self.over_streamable().await
        } {
            Ok(()) => return Ok(()),
            Err(failure) => failure,
        };
        let may_be_the_other = match &first.1 {
            _ if self.probed.observation.era.is_some() || first.1.is_final() => false,
            _ if old_first => true,
            fault if matches!(fault.code(), Some(-32022..=-32020)) => false,
            fault => {
                matches!(fault, Fault::NotRpc(_) | Fault::OldTransport)
                    || matches!(fault.status(), Some(400 | 404 | 405))
            }
        };
        if !may_be_the_other {
            self.note_guarded_transport(&first, old_first);
            return Err(first);
        }
        let Err(second) = (if old_first {
            self.over_streamable().await
        } else {
            self.over_old_sse().await
        }) else {
            return Ok(());
        };
        self.note_guarded_transport(&second, !old_first);
        // Whichever attempt got further explains the failure better.
        let got_further = self.probed.observation.era.is_some()
            || second.1.is_final()
            || (matches!(second.1, Fault::Violation(_)) && !matches!(first.1, Fault::Violation(_)))
            || matches!(first.1, Fault::OldTransport);
        Err(if got_further { second } else { first })
    }

    /// Behind sign-in, all that can be said is which kind of request drew the challenge.
    fn note_guarded_transport(&mut self, (_, fault): &Failure, is_old: bool) {
        if fault.challenge().is_some() {
            self.probed.observation.transport.get_or_insert(if is_old {
                TransportKind::Sse
            } else {
                TransportKind::StreamableHttp
            });
        }
    }

    async fn over_streamable(&mut self) -> Result<(), Failure> {
        let mut channel = Streamable::new(self.http, self.http.endpoint.clone());
        let mut result = self.greet(&mut channel).await;
        if result.is_ok() {
            result = self.list(&mut channel, TransportKind::StreamableHttp).await;
        }
        channel.close(self.closing_time).await;
        self.note_route(&channel.url, channel.latency);
        if channel.was_upgraded {
            let message = "A redirect points at plain http, which clients refuse; have the server trust X-Forwarded-Proto.";
            self.probed
                .observation
                .findings
                .push(Rule::InsecureRedirect.finding(message));
        }
        if result.is_ok() && channel.modern {
            self.probed.observation.era = Some(self.modern_or_dual(channel.url).await);
        }
        result
    }

    async fn greet(&mut self, channel: &mut Streamable<'_>) -> Result<(), Failure> {
        if self
            .known()
            .is_some_and(|known| known.era == Some(Era::Legacy))
        {
            match self.shake_hands(channel).await {
                Err((_, fault)) if !fault.is_final() => channel.close(self.closing_time).await,
                settled => return settled,
            }
        }
        // Silence is one of the ways in which a legacy server takes this request.
        (channel.modern, channel.patience) = (true, self.http.prober.settings.probe_timeout / 3);
        let answer = channel.call(DISCOVER, json!({})).await;
        channel.patience = Duration::MAX;
        let Some(greeting) = rpc::read_discovery(answer).map_err(|fault| (DISCOVER, fault))? else {
            channel.modern = false;
            return self.shake_hands(channel).await;
        };
        // Until a handshake says otherwise, a server that was dual stays so.
        let was_dual = self
            .target
            .earlier
            .as_ref()
            .is_some_and(|earlier| earlier.era == Some(Era::Dual));
        rpc::record_greeting(
            &mut self.probed.observation,
            &greeting,
            if was_dual { Era::Dual } else { Era::Modern },
        );
        Ok(())
    }

    async fn shake_hands(&mut self, channel: &mut impl Channel) -> Result<(), Failure> {
        let greeting = rpc::handshake(channel)
            .await
            .map_err(|fault| (INITIALIZE, fault))?;
        rpc::record_greeting(&mut self.probed.observation, &greeting, Era::Legacy);
        Ok(())
    }

    /// A dual-era server does not advertise its legacy revisions, so it has to be asked.
    async fn modern_or_dual(&self, url: Url) -> Era {
        let so_far = self.probed.observation.era.unwrap_or(Era::Modern);
        if self.known().is_some_and(|known| known.era == Some(so_far)) {
            return so_far;
        }
        let mut channel = Streamable::new(self.http, url);
        channel.patience = self.http.side_time();
        let answer = rpc::initialize(&mut channel).await;
        channel.close(self.closing_time).await;
        match answer {
            Ok(greeting) if greeting["protocolVersion"] != rpc::MODERN_REVISION => Era::Dual,
            Err(fault)
                if matches!(fault, Fault::Net(_))
                    || fault.is_final()
                    || fault.status() >= Some(500) =>
            {
                so_far
            }
            _ => Era::Modern,
        }
    }

    async fn over_old_sse(&mut self) -> Result<(), Failure> {
        let mut channel = OldSse::open(self.http)
            .await
            .map_err(|fault| ("opening the event stream", fault))?;
        self.note_route(&channel.url, Some(channel.latency));
        self.shake_hands(&mut channel).await?;
        self.list(&mut channel, TransportKind::Sse).await
    }

    async fn list(
        &mut self,
        channel: &mut impl Channel,
        transport: TransportKind,
    ) -> Result<(), Failure> {
        self.probed.observation.transport = Some(transport);
        self.probed.fresh_for = list_all(
            channel,
            &self.http.prober.settings,
            &mut self.probed.observation,
        )
        .await?;
        Ok(())
    }

    fn note_route(&mut self, final_url: &Url, latency: Option<Duration>) {
        if let Some(latency) = latency {
            self.probed.observation.final_url = Some(final_url.to_string());
            self.probed.observation.latency_ms = latency.as_millis().try_into().ok();
        }
    }
}
