//! A domain's owner as the registry sees them: DNS, and a TLS server behind a proxy, so that no test needs port 443.

use std::sync::Arc;

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer},
};

use super::{Dns, Mock, RUNTIME, Reply, Request};

pub struct World {
    pub dns: Dns,
    pub site: Mock,
    /// The flags that lead a registry here.
    pub flags: String,
    _authority: tempfile::NamedTempFile,
}

impl World {
    /// The site serves `example.com` and `mcp.example.com`.
    pub fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let hosts = ["example.com", "mcp.example.com"];
        let certified = rcgen::generate_simple_self_signed(hosts.map(String::from)).unwrap();
        let key = PrivatePkcs8KeyDer::from(certified.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(
            tokio_rustls::rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certified.cert.der().clone()], key.into())
        .unwrap();
        let (site, dns) = (
            Mock::at(
                "127.0.0.1:0",
                Some(TlsAcceptor::from(Arc::new(config))),
                handler,
            ),
            Dns::start(),
        );
        hosts
            .iter()
            .for_each(|host| dns.address_of(host, "127.0.0.1"));
        let authority = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&authority, certified.cert.pem()).unwrap();

        let (proxy, port) = (
            RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap(),
            site.port,
        );
        let flags = format!(
            "--dns {} --ca-cert {} --proxy http://{}",
            dns.address,
            authority.path().display(),
            proxy.local_addr().unwrap()
        );
        RUNTIME.spawn(async move {
            while let Ok((client, _)) = proxy.accept().await {
                tokio::spawn(tunnel(BufReader::new(client), port));
            }
        });
        Self {
            dns,
            site,
            flags,
            _authority: authority,
        }
    }
}

async fn tunnel(mut client: BufReader<TcpStream>, port: u16) -> std::io::Result<()> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::io::copy_bidirectional(
        &mut client,
        &mut TcpStream::connect(("127.0.0.1", port)).await?,
    )
    .await
    .map(drop)
}
