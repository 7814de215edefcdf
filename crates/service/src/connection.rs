//! Drops slow clients.
//!
//! actix-web has a time limit only for the first request of a connection, and none for a client
//! that stops reading its answer.

use std::{
    any::Any,
    cell::Cell,
    io,
    net::{Shutdown, TcpListener},
    rc::{Rc, Weak},
    time::{Duration, Instant},
};

use actix_web::{HttpRequest, dev::Extensions, rt};
use socket2::{SockRef, Socket};

/// How long actix-web waits for the first byte of another request.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// The kernel closes a connection whose client has taken none of our data for this long.
#[cfg(target_os = "linux")]
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// The standard library lets only 128 clients wait to be accepted.
const WAITING_CLIENTS: i32 = 2048;

struct Connection {
    socket: Socket,
    /// `None` while a request is being answered.
    idle_since: Cell<Option<Instant>>,
}

pub fn lengthen_queue(listener: &TcpListener) -> io::Result<()> {
    SockRef::from(listener).listen(WAITING_CLIENTS)
}

/// For `HttpServer::on_connect`.
pub fn watch_connection(stream: &dyn Any, data: &mut Extensions, request_timeout: Duration) {
    let Some(stream) = stream.downcast_ref::<rt::net::TcpStream>() else {
        return;
    };
    let Ok(socket) = SockRef::from(stream).try_clone() else {
        return;
    };
    // This fails only if the connection is closed already.
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(SEND_TIMEOUT)).ok();

    let connection = Rc::new(Connection {
        socket,
        idle_since: Cell::new(Some(Instant::now())),
    });
    let idle_timeout = KEEP_ALIVE + request_timeout;
    rt::spawn(close_when_idle(Rc::downgrade(&connection), idle_timeout));
    data.insert(connection);
}

async fn close_when_idle(connection: Weak<Connection>, timeout: Duration) {
    loop {
        rt::time::sleep(timeout / 4).await;
        let Some(connection) = connection.upgrade() else {
            return;
        };

        let idle_since = connection.idle_since.get();
        if idle_since.is_some_and(|since| since.elapsed() > timeout) {
            // Only reading stops, so a long answer that is still being sent goes on to its end.
            connection.socket.shutdown(Shutdown::Read).ok();
            return;
        }
    }
}

/// `None` marks the request's connection as busy.
pub(crate) fn set_idle(request: &HttpRequest, since: Option<Instant>) {
    if let Some(connection) = request.conn_data::<Rc<Connection>>() {
        connection.idle_since.set(since);
    }
}
