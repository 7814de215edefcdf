//! Drops slow clients. actix-web itself times only the first request of a connection, and no reader.

use std::{
    any::Any,
    cell::Cell,
    net::Shutdown,
    rc::Rc,
    time::{Duration, Instant},
};

use actix_web::{HttpRequest, dev::Extensions, rt};
use socket2::{SockRef, Socket};

/// actix-web's wait for the first byte of another request.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

struct Connection {
    socket: Socket,
    /// `None` while a request is being answered.
    idle_since: Cell<Option<Instant>>,
}

/// For `HttpServer::on_connect`.
pub fn watch_connection(stream: &dyn Any, data: &mut Extensions, request_timeout: Duration) {
    let Some(Ok(socket)) = stream
        .downcast_ref::<rt::net::TcpStream>()
        .map(|stream| SockRef::from(stream).try_clone())
    else {
        return;
    };
    #[cfg(target_os = "linux")]
    let _ = socket.set_tcp_user_timeout(Some(Duration::from_secs(30)));
    let connection = Rc::new(Connection {
        socket,
        idle_since: Some(Instant::now()).into(),
    });
    let (watched, patience) = (Rc::downgrade(&connection), KEEP_ALIVE + request_timeout);
    data.insert(connection);
    rt::spawn(async move {
        loop {
            rt::time::sleep(patience / 4).await;
            let Some(connection) = watched.upgrade() else {
                return;
            };
            if connection
                .idle_since
                .get()
                .is_some_and(|since| since.elapsed() > patience)
            {
                // A long answer that is still being sent goes on to its end.
                let _ = connection.socket.shutdown(Shutdown::Read);
                return;
            }
        }
    });
}

pub(crate) fn set_idle(request: &HttpRequest, since: Option<Instant>) {
    if let Some(connection) = request.conn_data::<Rc<Connection>>() {
        connection.idle_since.set(since);
    }
}
