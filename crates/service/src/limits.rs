//! Rate limits. They are counted in this process.

use std::{
    hash::Hash,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::atomic::{AtomicUsize, Ordering},
};

use actix_web::HttpRequest;
use governor::{DefaultKeyedRateLimiter, Quota, clock::Clock};
use ipnet::IpNet;
use mcpdex_model::ServerName;

use crate::{Answer, Problem, ServiceSettings};

/// After this many checks, a limit forgets the keys that have been quiet.
const CHECKS_BETWEEN_SWEEPS: usize = 50_000;

/// Reads and writes have separate limits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RequestKind {
    Read,
    Write,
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
        let reads = Quota::per_minute(settings.reads_per_minute);
        let writes = Quota::per_minute(settings.writes_per_minute);
        let crawls = Quota::per_hour(settings.crawls_per_hour);
        Self {
            is_on: settings.rate_limit,
            trusted_proxies: settings.trusted_proxy.clone(),
            reads: Limit::new(reads, "reads a minute from one address"),
            writes: Limit::new(writes, "writes and logins a minute from one address"),
            crawls: Limit::new(crawls, "crawls of one name an hour"),
        }
    }

    pub fn admit(&self, request: &HttpRequest, kind: RequestKind) -> Answer<()> {
        if !self.is_on {
            return Ok(());
        }
        let Some(peer) = request.peer_addr() else {
            return Ok(());
        };

        let client = client_address(request, peer.ip(), &self.trusted_proxies);
        let limit = match kind {
            RequestKind::Read => &self.reads,
            RequestKind::Write => &self.writes,
        };
        limit.admit(&counted_address(client))
    }

    pub fn admit_crawl(&self, name: &ServerName) -> Answer<()> {
        if !self.is_on {
            return Ok(());
        }
        self.crawls.admit(name)
    }
}

/// One quota, which each key has for itself.
struct Limit<K: Hash + Eq + Clone> {
    buckets: DefaultKeyedRateLimiter<K>,
    checks: AtomicUsize,
    refusal: String,
}

impl<K: Hash + Eq + Clone> Limit<K> {
    fn new(quota: Quota, unit: &str) -> Self {
        let size = quota.burst_size();
        Self {
            buckets: DefaultKeyedRateLimiter::keyed(quota),
            checks: AtomicUsize::new(0),
            refusal: format!("The limit is {size} {unit}; wait as long as Retry-After says"),
        }
    }

    fn admit(&self, key: &K) -> Answer<()> {
        let checks = self.checks.fetch_add(1, Ordering::Relaxed);
        if checks.is_multiple_of(CHECKS_BETWEEN_SWEEPS) {
            self.buckets.retain_recent();
        }

        self.buckets.check_key(key).map_err(|not_until| {
            let wait = not_until.wait_time_from(self.buckets.clock().now());
            Problem::new(429, &self.refusal).retry_after(wait)
        })
    }
}

/// The nearest hop that is not a proxy of ours. The client itself may have written the hops before
/// that one into `X-Forwarded-For`.
fn client_address(request: &HttpRequest, peer: IpAddr, proxies: &[IpNet]) -> IpAddr {
    let is_proxy = |address: &IpAddr| proxies.iter().any(|network| network.contains(address));
    let peer = peer.to_canonical();
    if !is_proxy(&peer) {
        return peer;
    }

    let mut hops = Vec::new();
    for line in request.headers().get_all("x-forwarded-for") {
        hops.extend(line.to_str().unwrap_or_default().split(','));
    }
    let mut nearest_first = hops.into_iter().rev().map_while(parse_hop);
    nearest_first.find(|hop| !is_proxy(hop)).unwrap_or(peer)
}

/// Some proxies add the port.
fn parse_hop(hop: &str) -> Option<IpAddr> {
    let hop = hop.trim();
    let address: IpAddr = match hop.parse() {
        Ok(address) => address,
        Err(_) => hop.parse::<SocketAddr>().ok()?.ip(),
    };
    Some(address.to_canonical())
}

/// One IPv6 client has a whole /64 network, so all its addresses count as one.
fn counted_address(client: IpAddr) -> IpAddr {
    const FIRST_64_BITS: u128 = u128::MAX << 64;
    match client {
        IpAddr::V4(_) => client,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & FIRST_64_BITS).into(),
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use actix_web::test::TestRequest;

    use super::*;

    fn address(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    #[test]
    fn only_our_own_proxies_are_believed() {
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        let cases: [(&str, &[&str], &str); 8] = [
            ("192.0.2.1", &["192.0.2.9"], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("10.0.0.1", &["192.0.2.9"], "192.0.2.9"),
            ("::ffff:10.0.0.1", &["192.0.2.9:443"], "192.0.2.9"),
            ("10.0.0.1", &["192.0.2.7, 192.0.2.9, 10.0.0.2"], "192.0.2.9"),
            ("10.0.0.1", &["192.0.2.7", "192.0.2.9"], "192.0.2.9"),
            ("10.0.0.1", &["[2001:db8::1]:443"], "2001:db8::1"),
            ("10.0.0.1", &["192.0.2.7, unknown"], "10.0.0.1"),
        ];

        for (peer, lines, expected) in cases {
            let mut request = TestRequest::default();
            for line in lines {
                request = request.append_header(("x-forwarded-for", *line));
            }
            let client = client_address(&request.to_http_request(), address(peer), &proxies);
            assert_eq!(client, address(expected), "{peer} {lines:?}");
        }
    }

    #[test]
    fn an_ipv6_network_counts_as_one_address() {
        for (client, expected) in [
            ("2001:db8:1:2:3:4:5:6", "2001:db8:1:2::"),
            ("192.0.2.1", "192.0.2.1"),
        ] {
            assert_eq!(counted_address(address(client)), address(expected));
        }
    }

    #[test]
    fn each_key_has_its_own_quota() {
        let limit = Limit::new(Quota::per_hour(NonZeroU32::MIN), "try an hour");
        assert!(limit.admit(&"a").is_ok());
        assert!(limit.admit(&"b").is_ok());

        let refusal = limit.admit(&"a").unwrap_err();
        assert_eq!(refusal.status, 429);
        assert!(refusal.detail.starts_with("The limit is 1 try an hour;"));
    }
}
