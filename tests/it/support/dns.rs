use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use hickory_server::{
    Server,
    proto::rr::{
        Name, RData, Record, RecordType, RrKey,
        rdata::{A, SOA, TXT},
    },
    store::in_memory::InMemoryZoneHandler,
    zone_handler::{AxfrPolicy, Catalog, ZoneType},
};

use super::RUNTIME;

pub static EMPTY: LazyLock<Dns> = LazyLock::new(Dns::start);

/// A real DNS server that is the authority for every name.
pub struct Dns {
    pub address: String,
    zone: Arc<InMemoryZoneHandler>,
    serial: AtomicU32,
    _server: Server<Catalog>,
}

fn absolute(name: &str) -> Name {
    Name::from_ascii(format!("{name}.")).unwrap()
}

impl Dns {
    pub fn start() -> Self {
        let mut zone: InMemoryZoneHandler =
            InMemoryZoneHandler::empty(Name::root(), ZoneType::Primary, AxfrPolicy::Deny);
        zone.upsert_mut(
            Record::from_rdata(
                Name::root(),
                0,
                RData::SOA(SOA::new(
                    absolute("ns"),
                    absolute("admin"),
                    1,
                    60,
                    60,
                    60,
                    0,
                )),
            ),
            0,
        );
        let (zone, mut catalog) = (Arc::new(zone), Catalog::new());
        catalog.upsert(Name::root().into(), vec![zone.clone()]);
        RUNTIME.block_on(async {
            let (socket, mut server) = (
                tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap(),
                Server::new(catalog),
            );
            let address = socket.local_addr().unwrap().to_string();
            server.register_socket(socket);
            Self {
                address,
                zone,
                serial: 1.into(),
                _server: server,
            }
        })
    }

    fn add(&self, name: &str, data: RData) {
        assert!(RUNTIME.block_on(self.zone.upsert(
            Record::from_rdata(absolute(name), 0, data),
            self.serial.fetch_add(1, Relaxed)
        )));
    }

    pub fn address_of(&self, name: &str, address: &str) {
        self.add(name, RData::A(A(address.parse().unwrap())));
    }

    /// One record, of these strings.
    pub fn txt(&self, name: &str, strings: &[&str]) {
        self.add(
            name,
            RData::TXT(TXT::try_new(strings.iter().map(|text| text.as_bytes())).unwrap()),
        );
    }

    pub fn clear_txt(&self, name: &str) {
        RUNTIME
            .block_on(self.zone.records_mut())
            .remove(&RrKey::new(absolute(name).into(), RecordType::TXT));
    }
}
