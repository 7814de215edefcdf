//! The probe of a URL: connect, read the lists, then look for sign-in metadata and a server card.

use mcpdex_model::{
    Observation, Outcome, Source, Timestamp, findings::Rule, server::template_variables,
    text::one_line,
};
use mcpdex_net::NetError;
use tokio::time::timeout;
use url::Url;

use crate::{
    Probed, Prober, Target,
    budget::Budget,
    card,
    diagnosis::diagnose,
    error::{Failure, RequestError},
    http::Http,
    lists::success_detail,
    sign_in, transport,
};

impl Prober {
    pub async fn probe(&self, target: &Target) -> Probed {
        let mut probed = Probed::new(&target.url);
        if let Some(variable) = template_variables(&target.url).first() {
            probed.record_missing_input(variable);
            return probed;
        }

        let time = self.settings.probe_timeout - self.settings.closing_timeout();
        let budget = Budget::new(&self.pool, time, self.settings.probe_max_bytes);
        match self.resolve(target, &budget).await {
            Ok(http) => examine(&http, target, &mut probed).await,
            Err(error) => probed.record_failure(RequestError::Net(error).at("connecting")),
        }

        probed.starved = budget.was_starved();
        probed.budget = Some(budget);
        probed.observation.conclude();
        probed
    }

    /// Looks up the endpoint's address, which decides where the probe's requests may go.
    async fn resolve<'a>(
        &'a self,
        target: &'a Target,
        budget: &'a Budget,
    ) -> Result<Http<'a>, NetError> {
        let endpoint = Url::parse(&target.url)
            .map_err(|error| NetError::Refused(format!("the URL is malformed ({error})")))?;

        let lookup = self.net.begin_at(&endpoint, target.reach.clone());
        let resolved = timeout(budget.time_left(), lookup).await;
        let (_, reach) = resolved.unwrap_or(Err(NetError::Timeout))?;

        Ok(Http {
            prober: self,
            budget,
            reach,
            endpoint,
            credentials: &target.headers,
        })
    }
}

async fn examine(http: &Http<'_>, target: &Target, probed: &mut Probed) {
    let mut challenge = None;
    match transport::connect_and_list(http, target, probed).await {
        Ok(()) => probed.observation.detail = Some(success_detail(&probed.observation)),
        Err(failure) => {
            challenge = failure.error.challenge();
            probed.record_failure(failure);
        }
    }

    let observation = &mut probed.observation;
    check_declared_transport(target, observation);
    if matches!(observation.outcome, Outcome::Ok | Outcome::AuthRequired) {
        sign_in::discover(http, target, challenge, observation).await;
        observation.card = card::find(http, target, observation).await;
    }
}

fn check_declared_transport(target: &Target, observation: &mut Observation) {
    if let Some(declared) = target.declared
        && let Some(found) = observation.transport
        && declared != found
    {
        let message = format!(
            "The endpoint is declared as {declared} but speaks {found}; change the remote's type."
        );
        let finding = Rule::DeclaredTransportWrong.finding(message);
        observation.findings.push(finding);
    }
}

impl Probed {
    /// The outcome is `ok` until something fails.
    fn new(url: &str) -> Self {
        let mut observation = Observation::new(Outcome::Ok, Source::Crawl);
        observation.url = Some(url.to_owned());
        observation.checked_at = Some(Timestamp::now());
        Self {
            observation,
            retry_after: None,
            fresh_for: None,
            net_error: None,
            starved: false,
            budget: None,
        }
    }

    fn record_missing_input(&mut self, variable: &str) {
        let variable = one_line(variable, 60);
        self.observation.outcome = Outcome::NeedsInput;
        self.observation.detail = Some(format!(
            "The URL needs a value for {{{variable}}}; \
             give it a default that is no secret to have it checked."
        ));
    }

    fn record_failure(&mut self, Failure { step, error }: Failure) {
        let diagnosis = diagnose(&error, self.observation.era);
        self.observation.outcome = diagnosis.outcome;
        self.observation.detail = Some(format!("On {step}, {error}; {}.", diagnosis.advice));

        self.retry_after = error.retry_after();
        if let RequestError::Net(error) = error {
            self.net_error = Some(error);
        }
    }
}
