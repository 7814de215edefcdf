//! Puts the API and the website into one web server.

use std::{io, net::TcpListener, num::NonZeroUsize, thread};

use actix_web::{App, HttpServer, dev::Server, middleware::from_fn, web::Data};
use mcpdex_service::{Registry, Router, ServiceSettings, Site};
use tokio_util::sync::CancellationToken;

use super::open_files;

/// How long the requests that are running may take after a signal to stop.
const SHUTDOWN_SECONDS: u64 = 20;

pub fn router(site: &Site) -> Router {
    let openapi = mcpdex_api::openapi(&site.base);
    let mut routes = mcpdex_api::routes();
    routes.extend(mcpdex_web::routes(openapi));

    Router::new(routes, mcpdex_web::fallback())
}

/// The server answers requests while it is awaited, until `stop`.
pub fn server(
    listener: TcpListener,
    registry: Registry,
    settings: &ServiceSettings,
    stop: CancellationToken,
) -> io::Result<Server> {
    let registry = Data::new(registry);
    let app = move || {
        App::new()
            .app_data(registry.clone())
            .wrap(from_fn(mcpdex_service::gate))
            .configure(|config| registry.router.mount(config))
    };

    // Further clients wait in the kernel's queue, where they take no file descriptor.
    let connections = open_files::max_connections(open_files::raise_limit());
    let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    mcpdex_service::lengthen_queue(&listener)?;

    let timeout = settings.request_timeout;
    let server = HttpServer::new(app)
        .max_connections((connections / threads).max(1))
        .client_request_timeout(timeout)
        .tcp_nodelay(true)
        .on_connect(move |stream, data| mcpdex_service::watch_connection(stream, data, timeout))
        .shutdown_timeout(SHUTDOWN_SECONDS)
        .shutdown_signal(stop.cancelled_owned())
        .listen(listener)?;
    Ok(server.run())
}
