//! DNS look-ups, which tell "there is no record" from "there was no answer".

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use hickory_resolver::{
    Resolver, TokioResolver,
    config::{LookupIpStrategy, NameServerConfig, ResolverConfig},
    net::{DnsError, NetError as LookupError, runtime::TokioRuntimeProvider},
    proto::{
        op::ResponseCode,
        rr::{RData, Record, RecordType},
    },
};
use tokio::time::timeout;

use crate::NetError;

/// The time for one query.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
/// The time for a whole look-up, with its retries.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
const ROOT: &str = ".";

#[derive(Clone)]
pub(crate) struct Dns {
    resolver: TokioResolver,
}

impl Dns {
    /// Uses the resolver at `server`, or else the system's.
    pub fn new(server: Option<SocketAddr>) -> Result<Self, NetError> {
        let unusable = |error| {
            NetError::Setup(format!(
                "the system's DNS settings are unusable ({error}); name a resolver with --dns"
            ))
        };
        let mut builder = match server {
            Some(server) => {
                Resolver::builder_with_config(config_for(server), TokioRuntimeProvider::default())
            }
            None => Resolver::builder_tokio().map_err(unusable)?,
        };

        let options = builder.options_mut();
        options.timeout = QUERY_TIMEOUT;
        options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
        // An owner who has just added a record should not have to wait for our cache.
        options.negative_max_ttl = Some(Duration::ZERO);

        let resolver = builder.build().map_err(unusable)?;
        Ok(Self { resolver })
    }

    pub async fn addresses(&self, host: &str) -> Result<Vec<IpAddr>, NetError> {
        match timeout(LOOKUP_TIMEOUT, self.resolver.lookup_ip(host)).await {
            Ok(Ok(found)) => Ok(found.iter().collect()),
            Ok(Err(error)) if error.is_no_records_found() => {
                Err(NetError::NoSuchHost(host.to_owned()))
            }
            _ => Err(NetError::Dns(host.to_owned())),
        }
    }

    /// Never answers from our cache, because these records are proofs.
    pub async fn txt(&self, name: &str) -> Result<Vec<String>, NetError> {
        // The final dot keeps the system's search domains from being appended.
        let absolute = format!("{name}.");
        self.resolver
            .clear_lookup_cache(absolute.as_str(), RecordType::TXT);

        match timeout(LOOKUP_TIMEOUT, self.resolver.txt_lookup(absolute)).await {
            Ok(Ok(found)) => Ok(found.answers().iter().filter_map(record_text).collect()),
            Ok(Err(error)) if error.is_no_records_found() => Ok(Vec::new()),
            _ => Err(NetError::Dns(name.to_owned())),
        }
    }

    /// Whether the resolver replies to a question about the DNS root. A refusal counts as a reply.
    pub async fn works(&self) -> bool {
        self.resolver.clear_lookup_cache(ROOT, RecordType::SOA);
        let lookup = self.resolver.lookup(ROOT, RecordType::SOA);
        let Ok(answer) = timeout(LOOKUP_TIMEOUT, lookup).await else {
            return false;
        };

        match answer {
            Ok(_) | Err(LookupError::Dns(DnsError::NoRecordsFound(_))) => true,
            // A failure to resolve the root means that the resolver itself is cut off.
            Err(LookupError::Dns(DnsError::ResponseCode(code))) => code != ResponseCode::ServFail,
            Err(_) => false,
        }
    }
}

fn config_for(server: SocketAddr) -> ResolverConfig {
    let mut name_server = NameServerConfig::udp_and_tcp(server.ip());
    for connection in &mut name_server.connections {
        connection.port = server.port();
    }
    ResolverConfig::from_name_servers(vec![name_server])
}

/// The strings of a TXT record, joined. `None` for any other type of record.
fn record_text(record: &Record) -> Option<String> {
    let RData::TXT(txt) = &record.data else {
        return None;
    };
    Some(String::from_utf8_lossy(&txt.txt_data.concat()).into_owned())
}
