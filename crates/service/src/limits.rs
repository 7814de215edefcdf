//! Rate limits, counted in this process.

use std::{
    hash::Hash,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use actix_web::HttpRequest;
use governor::{DefaultKeyedRateLimiter, Quota, clock::Clock};
use ipnet::IpNet;
use mcpdex_model::ServerName;

use crate::{Answer, Problem, ServiceSettings};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RequestKind {
    Read,
    Write,
}

struct Limit<K: Hash + Eq + Clone> {
    buckets: DefaultKeyedRateLimiter<K>,
    checks: AtomicUsize,
    refusal: String,
}

impl<K: Hash + Eq + Clone> Limit<K> {
    fn new(quota: Quota, what: &str) -> Self {
        let refusal = format!(
            "The limit is {} {what}; wait as long as Retry-After says",
            quota.burst_size()
        );
        Self {
            buckets: DefaultKeyedRateLimiter::keyed(quota),
            checks: 0.into(),
            refusal,
        }
    }

    fn admit(&self, key: &K) -> Answer<()> {
        if self.checks.fetch_add(1, Relaxed).is_multiple_of(50_000) {
            self.buckets.retain_recent();
        }
        let wait = |until: governor::NotUntil<_>| until.wait_time_from(self.buckets.clock().now());
        self.buckets
            .check_key(key)
            .map_err(|until| Problem::new(429, &self.refusal).retry_after(wait(until)))
    }
}

pub struct Limiter {
    is_on: bool,
    trusted_proxies: Vec<IpNet>,
    reads: Limit<IpAddr>,
    writes: Limit<IpAddr>,
    crawls: Limit<ServerName>,
}

impl Limiter {
    pub fn new(settings: &ServiceSettings) -> Self {
        Self {
            is_on: settings.rate_limit,
            trusted_proxies: settings.trusted_proxy.clone(),
            reads: Limit::new(
                Quota::per_minute(settings.reads_per_minute),
                "reads a minute from one address",
            ),
            writes: Limit::new(
                Quota::per_minute(settings.writes_per_minute),
                "writes and logins a minute from one address",
            ),
            crawls: Limit::new(
                Quota::per_hour(settings.crawls_per_hour),
                "crawls of one name an hour",
            ),
        }
    }

    pub fn admit(&self, request: &HttpRequest, allowance: RequestKind) -> Answer<()> {
        let Some(peer) = request.peer_addr().filter(|_| self.is_on) else {
            return Ok(());
        };
        let client = match self.client(request, peer.ip().to_canonical()) {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        match allowance {
            RequestKind::Read => self.reads.admit(&client),
            RequestKind::Write => self.writes.admit(&client),
        }
    }

    pub fn admit_crawl(&self, name: &ServerName) -> Answer<()> {
        if self.is_on {
            self.crawls.admit(name)
        } else {
            Ok(())
        }
    }

    /// The nearest hop that is no proxy of ours. Whatever stands before it, the client wrote itself.
    fn client(&self, request: &HttpRequest, peer: IpAddr) -> IpAddr {
        let is_proxy = |address: &IpAddr| {
            self.trusted_proxies
                .iter()
                .any(|network| network.contains(address))
        };
        if !is_proxy(&peer) {
            return peer;
        }
        let lines = request
            .headers()
            .get_all("x-forwarded-for")
            .map(|line| line.to_str().unwrap_or_default());
        let hops: Vec<_> = lines
            .flat_map(|line| line.split(','))
            .map(str::trim)
            .collect();
        let address = |hop: &&str| {
            hop.parse().ok().or_else(|| {
                hop.parse::<SocketAddr>()
                    .ok()
                    .map(|with_port| with_port.ip())
            })
        };
        hops.iter()
            .rev()
            .map_while(address)
            .map(|hop: IpAddr| hop.to_canonical())
            .find(|hop| !is_proxy(hop))
            .unwrap_or(peer)
    }
}
