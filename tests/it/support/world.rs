//! The domain `example.com` on loopback: its DNS, and its HTTPS site.
//!
//! The site is behind a proxy that sends every connection to it, so no test needs port 443.

use std::{net::SocketAddr, sync::Arc};

use rcgen::{CertifiedKey, KeyPair};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer},
};

use super::{Dns, Mock, RUNTIME, Reply, Request};

const HOSTS: [&str; 2] = ["example.com", "mcp.example.com"];

pub struct World {
    pub dns: Dns,
    pub site: Mock,
    /// The flags that make a command use this DNS server and this proxy, and trust the site.
    pub flags: String,
    _certificate_file: NamedTempFile,
}

impl World {
    /// The handler answers for `example.com` and `mcp.example.com`.
    pub fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let dns = Dns::start();
        for host in HOSTS {
            dns.address_of(host, "127.0.0.1");
        }

        let identity = rcgen::generate_simple_self_signed(HOSTS.map(String::from)).unwrap();
        let certificate_file = NamedTempFile::new().unwrap();
        std::fs::write(&certificate_file, identity.cert.pem()).unwrap();

        let site = Mock::at("127.0.0.1:0", Some(tls_acceptor(&identity)), handler);
        let proxy = start_proxy(site.port);
        let flags = format!(
            "--dns {} --ca-cert {} --proxy http://{proxy}",
            dns.address,
            certificate_file.path().display(),
        );
        Self {
            dns,
            site,
            flags,
            _certificate_file: certificate_file,
        }
    }
}

fn tls_acceptor(identity: &CertifiedKey<KeyPair>) -> TlsAcceptor {
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key.into())
        .unwrap();
    TlsAcceptor::from(Arc::new(config))
}

fn start_proxy(site_port: u16) -> SocketAddr {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    RUNTIME.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(tunnel(client, site_port));
        }
    });
    address
}

/// Accepts a `CONNECT` to any host, and joins the client to the site.
async fn tunnel(client: TcpStream, site_port: u16) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    loop {
        let mut line = String::new();
        client.read_line(&mut line).await?;
        let is_end_of_headers = line.trim().is_empty();
        if is_end_of_headers {
            break;
        }
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;

    let mut site = TcpStream::connect(("127.0.0.1", site_port)).await?;
    tokio::io::copy_bidirectional(&mut client, &mut site).await?;
    Ok(())
}
