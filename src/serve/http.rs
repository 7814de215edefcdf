//! Puts the API and the website into one web server.

use std::{io, net::TcpListener};

use actix_web::{App, HttpServer, dev::Server, middleware::from_fn, web::Data};
use mcpdex_service::{Registry, Router, ServiceSettings, Site};
use tokio_util::sync::CancellationToken;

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

    let timeout = settings.request_timeout;
    let server = HttpServer::new(app)
        .client_request_timeout(timeout)
        .tcp_nodelay(true)
        .on_connect(move |stream, data| mcpdex_service::watch_connection(stream, data, timeout))
        .shutdown_timeout(SHUTDOWN_SECONDS)
        .shutdown_signal(stop.cancelled_owned())
        .listen(listener)?;
    Ok(server.run())
}
