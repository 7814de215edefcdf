#![expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "this is where the guarded client is made"
)]

use std::{
    net::{IpAddr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::{
    Certificate, Client, Method,
    dns::{Addrs, Name, Resolve, Resolving},
};
use tokio::{net::TcpStream, time::timeout};
use url::{Host, Url};

use crate::{NetError, NetSettings, Reach, Request, address::is_public, dns::Dns, guard::Zone};

const CONNECT_LIMIT: Duration = Duration::from_secs(8);

/// Cheap to clone.
#[derive(Clone)]
pub struct Net(Arc<Shared>);

struct Shared {
    settings: Arc<NetSettings>,
    user_agent: String,
    extra_roots: Vec<Certificate>,
    // Made on first use, so that a machine without resolv.conf or root certificates can still serve.
    dns: OnceLock<Result<Dns, NetError>>,
    clients: [OnceLock<Result<Client, NetError>>; 4],
}

impl Net {
    pub fn new(settings: NetSettings, user_agent: String) -> Result<Self, NetError> {
        let mut extra_roots = Vec::new();
        if let Some(path) = &settings.ca_cert {
            let unusable =
                |why: String| NetError::Setup(format!("--ca-cert {}: {why}", path.display()));
            let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
            extra_roots = Certificate::from_pem_bundle(&pem).unwrap_or_default();
            if extra_roots.is_empty() {
                return Err(unusable("the file holds no PEM certificate".into()));
            }
        }
        if settings
            .proxy
            .as_ref()
            .is_some_and(|proxy| !matches!(proxy.scheme(), "http" | "https"))
        {
            return Err(NetError::Setup(
                "--proxy: expected a URL such as http://proxy.example:3128".into(),
            ));
        }
        let settings = Arc::new(settings);
        Ok(Self(Arc::new(Shared {
            settings,
            user_agent,
            extra_roots,
            dns: OnceLock::new(),
            clients: Default::default(),
        })))
    }

    pub fn settings(&self) -> &NetSettings {
        &self.0.settings
    }

    pub fn request(&self, method: Method, url: Url, reach: &Reach) -> Request {
        Request::new(self.clone(), method, url, reach.clone())
    }

    pub fn get(&self, url: Url, reach: &Reach) -> Request {
        self.request(Method::GET, url, reach)
    }

    /// The TXT records at a name, each with its strings joined. Empty means definitely none.
    pub async fn txt(&self, name: &str) -> Result<Vec<String>, NetError> {
        self.dns()?.txt(name).await
    }

    /// Where a series of requests starts, and the reach of the rest: what begins in public stays there.
    pub async fn begin_at(&self, url: &Url, reach: Reach) -> Result<(IpAddr, Reach), NetError> {
        let addresses = self.addresses(url, reach.zone(url)?).await?;
        let in_public = addresses.iter().copied().any(is_public);
        let first = addresses
            .into_iter()
            .min()
            .ok_or_else(|| NetError::NoSuchHost(url.to_string()))?;
        Ok((
            first,
            if in_public {
                reach.without_allowed_networks()
            } else {
                reach
            },
        ))
    }

    /// Whether our resolver replies.
    pub async fn resolver_works(&self) -> bool {
        match self.dns() {
            Ok(dns) => dns.answers().await,
            Err(_) => false,
        }
    }

    /// Whether our proxy, if there is one, takes connections.
    pub async fn proxy_works(&self) -> bool {
        let Some(proxy) = &self.settings().proxy else {
            return true;
        };
        let address = format!(
            "{}:{}",
            proxy.host_str().unwrap_or_default(),
            proxy.port_or_known_default().unwrap_or(80)
        );
        matches!(
            timeout(CONNECT_LIMIT, TcpStream::connect(address)).await,
            Ok(Ok(_))
        )
    }

    /// The client for one hop. The check is made here too because the client's own resolver sees
    /// neither address literals nor names that go to a proxy.
    pub(crate) async fn client_for(&self, url: &Url, reach: &Reach) -> Result<&Client, NetError> {
        let zone = reach.zone(url)?;
        if zone != Zone::Anywhere || self.settings().no_internet {
            self.addresses(url, zone).await?;
        }
        self.0.clients[zone as usize]
            .get_or_init(|| self.build_client(zone))
            .as_ref()
            .map_err(Clone::clone)
    }

    fn dns(&self) -> Result<&Dns, NetError> {
        self.0
            .dns
            .get_or_init(|| Dns::new(self.settings().dns))
            .as_ref()
            .map_err(Clone::clone)
    }

    async fn addresses(&self, url: &Url, zone: Zone) -> Result<Vec<IpAddr>, NetError> {
        let addresses = match url.host() {
            Some(Host::Domain(name)) => self.dns()?.addresses(name).await?,
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            None => Vec::new(),
        };
        zone.filter(
            url.host_str().unwrap_or_default(),
            addresses,
            self.settings(),
        )
    }

    fn build_client(&self, zone: Zone) -> Result<Client, NetError> {
        let settings = &self.0.settings;
        let builder = Client::builder()
            .user_agent(&self.0.user_agent)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_LIMIT)
            .pool_idle_timeout(Duration::from_secs(1))
            .tls_certs_merge(self.0.extra_roots.iter().cloned());
        let builder = match &settings.proxy {
            Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy.clone())?),
            None if zone == Zone::Anywhere
                && settings.desktop
                && !settings.no_internet
                && settings.dns.is_none() =>
            {
                builder
            }
            None => builder.no_proxy().dns_resolver(ZoneResolver {
                dns: self.dns().cloned(),
                zone,
                settings: settings.clone(),
            }),
        };
        Ok(builder.build()?)
    }
}

/// Filters at the moment of connecting, so that a DNS answer cannot change after it was checked.
#[derive(Clone)]
struct ZoneResolver {
    dns: Result<Dns, NetError>,
    zone: Zone,
    settings: Arc<NetSettings>,
}

impl Resolve for ZoneResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let Self {
            dns,
            zone,
            settings,
        } = self.clone();
        Box::pin(async move {
            let addresses = zone.filter(
                name.as_str(),
                dns?.addresses(name.as_str()).await?,
                &settings,
            )?;
            Ok(Box::new(
                addresses
                    .into_iter()
                    .map(|address| SocketAddr::new(address, 0)),
            ) as Addrs)
        })
    }
}
