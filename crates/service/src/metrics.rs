//! Prometheus metrics.
//!
//! Those of requests have the official registry's names, so that its dashboards work.

use std::{sync::Arc, time::Duration};

use actix_web::http::Method;
use mcpdex_catalog::{JobKind, Queue};
use mcpdex_model::Timestamp;
use mcpdex_search::{Facet, Query};
use prometheus_client::{
    encoding::{EncodeLabelSet, text::encode},
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
};

use crate::{Answer, Problem, Registry};

/// In seconds.
const DURATION_BUCKETS: [f64; 8] = [0.001, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0];
const KNOWN_METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

#[derive(Debug, Clone, Hash, PartialEq, Eq, EncodeLabelSet)]
struct Labels {
    method: &'static str,
    path: Arc<str>,
    status_code: u16,
}

pub struct RequestMetrics {
    requests: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
}

impl Default for RequestMetrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            errors: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(DURATION_BUCKETS)),
        }
    }
}

impl RequestMetrics {
    pub fn count(&self, method: &Method, route: Arc<str>, status_code: u16, elapsed: Duration) {
        let labels = Labels {
            method: method_label(method),
            path: route,
            status_code,
        };

        self.requests.get_or_create(&labels).inc();
        let seconds = elapsed.as_secs_f64();
        self.durations.get_or_create(&labels).observe(seconds);
        if status_code >= 400 {
            self.errors.get_or_create(&labels).inc();
        }
    }

    fn add_to(&self, scrape: &mut Scrape) {
        scrape.metrics.register(
            "mcp_registry_http_requests",
            "Requests",
            self.requests.clone(),
        );
        scrape.metrics.register(
            "mcp_registry_http_errors",
            "Answers of 400 and above",
            self.errors.clone(),
        );
        scrape.metrics.register(
            "mcp_registry_http_request_duration",
            "Seconds to answer",
            self.durations.clone(),
        );
    }
}

/// A client can invent any number of methods, and each label takes memory.
fn method_label(method: &Method) -> &'static str {
    let known = KNOWN_METHODS.into_iter().find(|known| method == *known);
    known.unwrap_or("other")
}

/// The metrics of one answer, in the order in which they are added.
#[derive(Default)]
struct Scrape {
    metrics: prometheus_client::registry::Registry,
}

/// Gauges that differ in the value of one label.
struct Gauges {
    label: &'static str,
    family: Family<Vec<(&'static str, String)>, Gauge>,
}

impl Scrape {
    fn gauges(&mut self, name: &str, help: &str, label: &'static str) -> Gauges {
        let family = Family::default();
        self.metrics.register(name, help, family.clone());
        Gauges { label, family }
    }

    fn gauge(&mut self, name: &str, help: &str, number: i64) {
        let family = self.gauges(name, help, "").family;
        family.get_or_create(&Vec::new()).set(number);
    }
}

impl Gauges {
    fn set(&self, value: &str, number: i64) {
        // The library does not escape the value of a label.
        let labels = vec![(self.label, value.replace(['"', '\\', '\n'], "_"))];
        self.family.get_or_create(&labels).set(number);
    }
}

impl Registry {
    /// In the OpenMetrics text format. Without the database, the series that need it are left out.
    pub async fn metrics_text(&self) -> Answer<String> {
        let mut scrape = Scrape::default();
        self.metrics.add_to(&mut scrape);
        self.add_queues(&mut scrape).await;
        self.add_log(&mut scrape);
        self.add_servers(&mut scrape).await?;
        self.add_mirrors(&mut scrape).await;

        let mut text = String::new();
        encode(&mut text, &scrape.metrics)
            .map_err(|_| Problem::new(500, "The metrics could not be written"))?;
        Ok(text)
    }

    async fn add_queues(&self, scrape: &mut Scrape) {
        let queues = self.catalog.queues().await;
        let is_up = i64::from(queues.is_ok());
        scrape.gauge(
            "mcp_registry_service_up",
            "Whether the database answers",
            is_up,
        );

        let depths = scrape.gauges("mcpdex_queue_depth", "Jobs that are due", "kind");
        let ages = scrape.gauges(
            "mcpdex_queue_age_seconds",
            "How long the oldest due job has waited",
            "kind",
        );
        let Ok(queues) = queues else {
            return;
        };
        for kind in JobKind::ALL {
            let queue = queues.iter().find(|queue| queue.kind == kind.as_str());
            depths.set(kind.as_str(), queue.map_or(0, |queue| queue.due));
            ages.set(kind.as_str(), queue.map_or(0, queue_age));
        }
    }

    fn add_log(&self, scrape: &mut Scrape) {
        let seq = self.catalog.seq();
        let lag = seq - self.search.seq();
        scrape.gauge("mcpdex_log_position", "The number of the last change", seq);
        scrape.gauge(
            "mcpdex_index_lag",
            "Changes that search has yet to see",
            lag,
        );
    }

    async fn add_servers(&self, scrape: &mut Scrape) -> Answer<()> {
        let mut everything = self.search.run(Query::new("", 0)).await?;
        let total = everything.total as i64;
        scrape.gauge("mcpdex_servers", "Servers that are listed", total);

        let help = "Servers by their settled outcome";
        let outcomes = scrape.gauges("mcpdex_outcomes", help, "outcome");
        for (outcome, count) in everything
            .facets
            .remove(&Facet::Outcome)
            .unwrap_or_default()
        {
            outcomes.set(&outcome, count as i64);
        }
        Ok(())
    }

    async fn add_mirrors(&self, scrape: &mut Scrape) {
        let help = "Time since a pull was completed";
        let ages = scrape.gauges("mcpdex_mirror_age_seconds", help, "source");
        for mirror in self.catalog.mirrors().await.unwrap_or_default() {
            if let Some(synced_at) = mirror.state.synced_at {
                ages.set(&mirror.source, seconds_since(synced_at));
            }
        }
    }
}

fn queue_age(queue: &Queue) -> i64 {
    seconds_since(Timestamp(queue.oldest))
}

fn seconds_since(time: Timestamp) -> i64 {
    Timestamp::now().seconds() - time.seconds()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invented_methods_share_one_label() {
        assert_eq!(method_label(&Method::PATCH), "PATCH");
        assert_eq!(method_label(&"BREW".parse().unwrap()), "other");
    }

    #[test]
    fn the_value_of_a_label_cannot_break_its_line() {
        let mut scrape = Scrape::default();
        scrape.gauges("age", "An age", "source").set("a\"b\nc\\", 7);

        let mut text = String::new();
        encode(&mut text, &scrape.metrics).unwrap();
        assert!(text.contains("age{source=\"a_b_c_\"} 7\n"), "{text}");
    }
}
