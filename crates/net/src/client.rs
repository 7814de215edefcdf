//! The guarded HTTP client.

#![expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "this is where the guarded client is made"
)]

use std::{
    net::{IpAddr, SocketAddr},
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::{
    Certificate, Client, Method, Proxy,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use tokio::{net::TcpStream, time::timeout};
use url::{Host, Url};

use crate::{NetError, NetSettings, Reach, Request, address::is_public, dns::Dns, guard::Zone};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// Makes requests and DNS look-ups. Cheap to clone.
#[derive(Clone)]
pub struct Net {
    shared: Arc<Shared>,
}

/// The resolver and the clients are made on first use, so that a machine without resolv.conf or
/// root certificates can still serve.
struct Shared {
    settings: Arc<NetSettings>,
    user_agent: String,
    extra_roots: Vec<Certificate>,
    dns: OnceLock<Result<Dns, NetError>>,
    /// One client for each zone.
    clients: [OnceLock<Result<Client, NetError>>; Zone::COUNT],
}

impl Net {
    pub fn new(settings: NetSettings, user_agent: String) -> Result<Self, NetError> {
        let extra_roots = match &settings.ca_cert {
            Some(path) => read_certificates(path)?,
            None => Vec::new(),
        };
        if let Some(proxy) = &settings.proxy
            && !matches!(proxy.scheme(), "http" | "https")
        {
            let message = "--proxy: expected a URL such as http://proxy.example:3128";
            return Err(NetError::Setup(message.into()));
        }

        let shared = Arc::new(Shared {
            settings: Arc::new(settings),
            user_agent,
            extra_roots,
            dns: OnceLock::new(),
            clients: Default::default(),
        });
        Ok(Self { shared })
    }

    pub fn settings(&self) -> &NetSettings {
        &self.shared.settings
    }

    pub fn request(&self, method: Method, url: Url, reach: &Reach) -> Request {
        Request::new(self.clone(), method, url, reach.clone())
    }

    pub fn get(&self, url: Url, reach: &Reach) -> Request {
        self.request(Method::GET, url, reach)
    }

    /// The TXT records at a name, each with its strings joined. An empty list means that there are
    /// certainly none.
    pub async fn txt(&self, name: &str) -> Result<Vec<String>, NetError> {
        self.dns()?.txt(name).await
    }

    /// Resolves the URL at which a series of requests starts. Returns its lowest address, and the
    /// reach for the whole series: a public server may not lead us into the allowed networks.
    pub async fn begin_at(&self, url: &Url, reach: Reach) -> Result<(IpAddr, Reach), NetError> {
        let addresses = self.permitted_addresses(url, reach.zone(url)?).await?;
        let Some(&lowest) = addresses.iter().min() else {
            return Err(NetError::NoSuchHost(url.to_string()));
        };

        if addresses.into_iter().any(is_public) {
            Ok((lowest, reach.without_allowed_networks()))
        } else {
            Ok((lowest, reach))
        }
    }

    /// Whether our resolver replies.
    pub async fn resolver_works(&self) -> bool {
        match self.dns() {
            Ok(dns) => dns.works().await,
            Err(_) => false,
        }
    }

    /// Whether our proxy takes connections. True if we use none.
    pub async fn proxy_works(&self) -> bool {
        let Some(proxy) = &self.settings().proxy else {
            return true;
        };
        let host = proxy.host_str().unwrap_or_default();
        let port = proxy.port_or_known_default().unwrap_or(80);

        let connecting = TcpStream::connect(format!("{host}:{port}"));
        matches!(timeout(CONNECT_TIMEOUT, connecting).await, Ok(Ok(_)))
    }

    /// The client for one request to `url`, if `reach` allows that request.
    pub(crate) async fn client_for(&self, url: &Url, reach: &Reach) -> Result<&Client, NetError> {
        let zone = reach.zone(url)?;

        // The client's resolver checks addresses too. But it never sees an address that is written
        // in the URL, nor a name that goes to a proxy.
        if zone.is_restricted(self.settings()) {
            self.permitted_addresses(url, zone).await?;
        }

        let client = self.shared.clients[zone as usize].get_or_init(|| self.build_client(zone));
        client.as_ref().map_err(NetError::clone)
    }

    fn dns(&self) -> Result<&Dns, NetError> {
        let dns = self
            .shared
            .dns
            .get_or_init(|| Dns::new(self.settings().dns));
        dns.as_ref().map_err(NetError::clone)
    }

    async fn permitted_addresses(&self, url: &Url, zone: Zone) -> Result<Vec<IpAddr>, NetError> {
        let addresses = match url.host() {
            Some(Host::Domain(name)) => self.dns()?.addresses(name).await?,
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            None => Vec::new(),
        };

        let host = url.host_str().unwrap_or_default();
        zone.filter(host, addresses, self.settings())
    }

    fn build_client(&self, zone: Zone) -> Result<Client, NetError> {
        let settings = &self.shared.settings;
        let mut builder = Client::builder()
            .user_agent(&self.shared.user_agent)
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tls_certs_merge(self.shared.extra_roots.iter().cloned());

        let uses_system_network =
            settings.desktop && settings.dns.is_none() && !zone.is_restricted(settings);
        if let Some(proxy) = &settings.proxy {
            builder = builder.proxy(Proxy::all(proxy.clone())?);
        } else if !uses_system_network {
            builder = builder.no_proxy().dns_resolver(ZoneResolver {
                dns: self.dns().cloned(),
                zone,
                settings: settings.clone(),
            });
        }
        Ok(builder.build()?)
    }
}

fn read_certificates(path: &Path) -> Result<Vec<Certificate>, NetError> {
    let unusable = |why: &str| NetError::Setup(format!("--ca-cert {}: {why}", path.display()));
    let pem = std::fs::read(path).map_err(|error| unusable(&error.to_string()))?;

    match Certificate::from_pem_bundle(&pem) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(unusable("the file holds no PEM certificate")),
    }
}

/// Checks addresses at the moment of connecting, so that a DNS answer cannot change between the
/// check and the connection.
#[derive(Clone)]
struct ZoneResolver {
    dns: Result<Dns, NetError>,
    zone: Zone,
    settings: Arc<NetSettings>,
}

impl ZoneResolver {
    async fn lookup(self, host: &str) -> Result<Addrs, NetError> {
        let found = self.dns?.addresses(host).await?;
        let permitted = self.zone.filter(host, found, &self.settings)?;

        // The client puts the URL's port in place of port 0.
        let with_port = |address| SocketAddr::new(address, 0);
        Ok(Box::new(permitted.into_iter().map(with_port)))
    }
}

impl Resolve for ZoneResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move { Ok(resolver.lookup(name.as_str()).await?) })
    }
}
