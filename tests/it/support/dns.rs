//! A real DNS server on loopback, which is the authority for every name.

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
use tokio::net::UdpSocket;

use super::RUNTIME;

/// No answer may be cached, so that a test's change shows at once.
const TTL: u32 = 0;

/// A server that knows no name. Commands use it unless a test gives them another.
pub static EMPTY: LazyLock<Dns> = LazyLock::new(Dns::start);

pub struct Dns {
    pub address: String,
    zone: Arc<InMemoryZoneHandler>,
    serial: AtomicU32,
    _server: Server<Catalog>,
}

impl Dns {
    pub fn start() -> Self {
        let zone = Arc::new(root_zone());
        let mut catalog = Catalog::new();
        catalog.upsert(Name::root().into(), vec![zone.clone()]);

        RUNTIME.block_on(async {
            let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
            let address = socket.local_addr().unwrap().to_string();
            let mut server = Server::new(catalog);
            server.register_socket(socket);
            Self {
                address,
                zone,
                serial: AtomicU32::new(1),
                _server: server,
            }
        })
    }

    /// Adds an A record.
    pub fn address_of(&self, name: &str, address: &str) {
        self.add(name, RData::A(A(address.parse().unwrap())));
    }

    /// Adds one TXT record, which is made of these strings.
    pub fn txt(&self, name: &str, strings: &[&str]) {
        let data = TXT::try_new(strings.iter().map(|text| text.as_bytes())).unwrap();
        self.add(name, RData::TXT(data));
    }

    /// Removes all TXT records of the name.
    pub fn clear_txt(&self, name: &str) {
        let key = RrKey::new(absolute(name).into(), RecordType::TXT);
        RUNTIME.block_on(self.zone.records_mut()).remove(&key);
    }

    fn add(&self, name: &str, data: RData) {
        let record = Record::from_rdata(absolute(name), TTL, data);
        let serial = self.serial.fetch_add(1, Relaxed);
        let was_added = RUNTIME.block_on(self.zone.upsert(record, serial));
        assert!(was_added, "the zone refused a record for {name}");
    }
}

/// It has only the SOA record, which every zone needs.
fn root_zone() -> InMemoryZoneHandler {
    let mut zone = InMemoryZoneHandler::empty(Name::root(), ZoneType::Primary, AxfrPolicy::Deny);
    let soa = SOA::new(absolute("ns"), absolute("admin"), 1, 60, 60, 60, TTL);
    zone.upsert_mut(Record::from_rdata(Name::root(), TTL, RData::SOA(soa)), 0);
    zone
}

fn absolute(name: &str) -> Name {
    Name::from_ascii(format!("{name}.")).unwrap()
}
