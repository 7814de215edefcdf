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
        rr::{RData, RecordType},
    },
};
use tokio::time::timeout;

use crate::NetError;

const LOOKUP_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Dns(TokioResolver);

impl Dns {
    pub fn new(server: Option<SocketAddr>) -> Result<Self, NetError> {
        let unusable = |error| {
            NetError::Setup(format!(
                "the system's DNS settings are unusable ({error}); name a resolver with --dns"
            ))
        };
        let mut builder = match server {
            Some(server) => {
                let mut config = NameServerConfig::udp_and_tcp(server.ip());
                config
                    .connections
                    .iter_mut()
                    .for_each(|connection| connection.port = server.port());
                Resolver::builder_with_config(
                    ResolverConfig::from_name_servers(vec![config]),
                    TokioRuntimeProvider::default(),
                )
            }
            None => Resolver::builder_tokio().map_err(unusable)?,
        };
        let options = builder.options_mut();
        options.timeout = Duration::from_secs(2);
        options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
        // An owner who has just added a record should not have to wait for us.
        options.negative_max_ttl = Some(Duration::ZERO);
        Ok(Self(builder.build().map_err(unusable)?))
    }

    pub async fn addresses(&self, host: &str) -> Result<Vec<IpAddr>, NetError> {
        match timeout(LOOKUP_LIMIT, self.0.lookup_ip(host)).await {
            Ok(Ok(found)) => Ok(found.iter().collect()),
            Ok(Err(error)) if error.is_no_records_found() => {
                Err(NetError::NoSuchHost(host.to_owned()))
            }
            _ => Err(NetError::Dns(host.to_owned())),
        }
    }

    pub async fn txt(&self, name: &str) -> Result<Vec<String>, NetError> {
        let absolute = format!("{name}.");
        self.0
            .clear_lookup_cache(absolute.as_str(), RecordType::TXT);
        let joined = |data: &RData| match data {
            RData::TXT(txt) => Some(String::from_utf8_lossy(&txt.txt_data.concat()).into_owned()),
            _ => None,
        };
        match timeout(LOOKUP_LIMIT, self.0.txt_lookup(absolute)).await {
            Ok(Ok(found)) => Ok(found
                .answers()
                .iter()
                .filter_map(|record| joined(&record.data))
                .collect()),
            Ok(Err(error)) if error.is_no_records_found() => Ok(Vec::new()),
            _ => Err(NetError::Dns(name.to_owned())),
        }
    }

    /// Whether the resolver replies at all, even with a refusal.
    pub async fn answers(&self) -> bool {
        self.0.clear_lookup_cache(".", RecordType::SOA);
        match timeout(LOOKUP_LIMIT, self.0.lookup(".", RecordType::SOA)).await {
            Ok(Ok(_) | Err(LookupError::Dns(DnsError::NoRecordsFound(_)))) => true,
            // A failure to resolve the root means that the resolver itself is cut off.
            Ok(Err(LookupError::Dns(DnsError::ResponseCode(code)))) => {
                code != ResponseCode::ServFail
            }
            _ => false,
        }
    }
}
