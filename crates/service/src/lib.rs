//! What the API and the website share: routing, access control, limits, the cache, the view of a server.

mod cache;
mod call;
mod connection;
mod extract;
mod gate;
mod handler;
mod limits;
mod metrics;
mod problem;
mod route;
mod router;
mod settings;
mod site;
mod view;

use actix_web::HttpRequest;
pub use call::{Call, Endpoint};
pub use connection::watch_connection;
pub use extract::{
    Admin, Audience, Body, Form, FromQuery, Json, Params, Path, Principal, Query,
    RequestedCollection, TOKEN_COOKIE, VersionSegment, header_text, parse_or_not_found,
    path_segment, read_bytes, read_json, registry_of,
};
pub use gate::gate;
pub use handler::Handler;
use mcpdex_catalog::Catalog;
use mcpdex_model::{ServerName, Timestamp, grant::LoginMethod, validate::Policy};
use mcpdex_search::Search;
use mcpdex_verify::Verifier;
pub use problem::{Answer, Cause, Problem};
pub use route::Route;
pub use router::Router;
pub use settings::ServiceSettings;
pub use site::Site;
pub use view::{SearchResult, ServerView};

pub struct Registry {
    pub catalog: Catalog,
    pub search: Search,
    pub verifier: Verifier,
    pub settings: ServiceSettings,
    pub site: Site,
    pub policy: Policy,
    pub router: Router,
    pub started_at: Timestamp,
    limiter: limits::Limiter,
    cache: cache::Cache,
    metrics: metrics::Metrics,
}

/// What a [`Registry`] is made of.
pub struct Parts {
    pub catalog: Catalog,
    pub search: Search,
    pub verifier: Verifier,
    pub settings: ServiceSettings,
    pub site: Site,
    pub policy: Policy,
    pub router: Router,
}

impl Registry {
    /// Counts a read against the limit on writes too, because it makes the registry contact somebody.
    pub fn count_as_write(&self, request: &HttpRequest) -> Answer<()> {
        self.limiter.admit(request, limits::RequestKind::Write)
    }

    /// Counts a crawl that the owner of this name asks for.
    pub fn count_crawl(&self, name: &ServerName) -> Answer<()> {
        self.limiter.admit_crawl(name)
    }

    pub fn offers(&self, method: LoginMethod) -> bool {
        match method {
            LoginMethod::Anonymous => self.settings.anonymous,
            LoginMethod::Oidc if self.verifier.logins.oidc_issuer.is_none() => false,
            _ => self.settings.logins.contains(&method),
        }
    }
    pub fn new(
        Parts {
            catalog,
            search,
            verifier,
            settings,
            site,
            policy,
            router,
        }: Parts,
    ) -> Self {
        Self {
            limiter: limits::Limiter::new(&settings),
            cache: cache::Cache::new(settings.cache_bytes),
            metrics: metrics::Metrics::default(),
            started_at: Timestamp::now(),
            catalog,
            search,
            verifier,
            settings,
            site,
            policy,
            router,
        }
    }
}
