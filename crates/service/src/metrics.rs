//! Prometheus metrics. Those of requests have the official registry's names, so its dashboards work.

use std::{sync::Arc, time::Duration};

use actix_web::http::Method;
use mcpdex_catalog::{JobKind, Queue};
use mcpdex_model::Timestamp;
use mcpdex_search::{Facet, Query};
use prometheus_client::{
    encoding::{EncodeLabelSet, text::encode},
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
};

use crate::{Answer, Registry};

#[derive(Debug, Clone, Hash, PartialEq, Eq, EncodeLabelSet)]
struct Labels {
    method: &'static str,
    path: Arc<str>,
    status_code: u16,
}

pub struct Metrics {
    requests: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        let histogram = || Histogram::new([0.001, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0]);
        Self {
            requests: Family::default(),
            errors: Family::default(),
            durations: Family::new_with_constructor(histogram),
        }
    }
}

impl Metrics {
    pub fn count(&self, method: &Method, path: Arc<str>, status_code: u16, elapsed: Duration) {
        // A client can invent any number of methods.
        let known = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
            .into_iter()
            .find(|known| method == *known);
        let labels = Labels {
            method: known.unwrap_or("other"),
            path,
            status_code,
        };
        self.requests.get_or_create(&labels).inc();
        self.durations
            .get_or_create(&labels)
            .observe(elapsed.as_secs_f64());
        if status_code >= 400 {
            self.errors.get_or_create(&labels).inc();
        }
    }
}

impl Registry {
    /// In the OpenMetrics text format. Without the database, the series that need it are left out.
    pub async fn metrics_text(&self) -> Answer<String> {
        let mut all = prometheus_client::registry::Registry::default();
        all.register(
            "mcp_registry_http_requests",
            "Requests",
            self.metrics.requests.clone(),
        );
        all.register(
            "mcp_registry_http_errors",
            "Answers of 400 and above",
            self.metrics.errors.clone(),
        );
        all.register(
            "mcp_registry_http_request_duration",
            "Seconds to answer",
            self.metrics.durations.clone(),
        );
        let mut gauge =
            |name: &str, help: &str, label: &'static str, values: Vec<(String, i64)>| {
                let family = Family::<Vec<(&str, String)>, Gauge>::default();
                for (value, number) in values {
                    let labels = [(label, value.replace(['"', '\\', '\n'], "_"))]
                        .into_iter()
                        .filter(|_| !label.is_empty())
                        .collect();
                    family.get_or_create(&labels).set(number);
                }
                all.register(name, help, family);
            };
        let one = |number: i64| vec![(String::new(), number)];
        let age = |since: Timestamp| Timestamp::now().seconds() - since.seconds();

        let queues = self.catalog.queues().await;
        gauge(
            "mcp_registry_service_up",
            "Whether the database answers",
            "",
            one(queues.is_ok().into()),
        );
        let by_kind = |figure: &dyn Fn(&Queue) -> i64| {
            let Ok(queues) = &queues else {
                return Vec::new();
            };
            let of = |kind: &JobKind| {
                queues
                    .iter()
                    .find(|queue| queue.kind == kind.as_str())
                    .map_or(0, figure)
            };
            JobKind::ALL
                .iter()
                .map(|kind| (kind.to_string(), of(kind)))
                .collect()
        };
        gauge(
            "mcpdex_queue_depth",
            "Jobs that are due",
            "kind",
            by_kind(&|queue| queue.due),
        );
        let ages = by_kind(&|queue| age(Timestamp(queue.oldest)));
        gauge(
            "mcpdex_queue_age_seconds",
            "How long the oldest due job has waited",
            "kind",
            ages,
        );
        gauge(
            "mcpdex_log_position",
            "The number of the last change",
            "",
            one(self.catalog.seq()),
        );
        gauge(
            "mcpdex_index_lag",
            "Changes that search has yet to see",
            "",
            one(self.catalog.seq() - self.search.seq()),
        );
        let mut results = self.search.run(Query::new("", 0)).await?;
        gauge(
            "mcpdex_servers",
            "Servers that are listed",
            "",
            one(results.total as i64),
        );
        let outcomes = results.facets.remove(&Facet::Outcome).unwrap_or_default();
        let outcomes = outcomes
            .into_iter()
            .map(|(outcome, count)| (outcome, count as i64))
            .collect();
        gauge(
            "mcpdex_outcomes",
            "Servers by their settled outcome",
            "outcome",
            outcomes,
        );
        let mirrors = self.catalog.mirrors().await.unwrap_or_default();
        let mirrors = mirrors
            .into_iter()
            .filter_map(|mirror| Some((mirror.source, age(mirror.state.synced_at?))))
            .collect();
        gauge(
            "mcpdex_mirror_age_seconds",
            "Time since a pull was completed",
            "source",
            mirrors,
        );

        let mut text = String::new();
        encode(&mut text, &all)
            .map_err(|_| crate::Problem::new(500, "The metrics could not be written"))?;
        Ok(text)
    }
}
