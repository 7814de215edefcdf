//! Shows that the registry did not connect to an address that is forbidden to it.

use std::net::{SocketAddr, TcpListener, TcpStream};

use super::until;

/// A listener on loopback, but outside the network that the tests allow.
pub struct Tripwire {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Tripwire {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.1.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        Self { listener, address }
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        assert!(
            !self.has_connection(),
            "the forbidden listener got a connection"
        );

        // Make sure that it would have noticed one.
        let _own_connection = TcpStream::connect(self.address).unwrap();
        until("the listener notices a connection of our own", || {
            self.has_connection()
        });
    }

    fn has_connection(&self) -> bool {
        self.listener.accept().is_ok()
    }
}
