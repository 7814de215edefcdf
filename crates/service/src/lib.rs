//! What the API and the website share: routing, access control, limits, the cache, the view of a server.

mod cache;
mod call;
mod connection;
mod gate;
mod limits;
mod metrics;
mod problem;
mod query;
mod router;
mod settings;
mod site;
mod view;

pub use call::{Call, TOKEN_COOKIE, parse_or_not_found};
pub use connection::watch_connection;
pub use gate::gate;
use mcpdex_catalog::Catalog;
use mcpdex_model::{Timestamp, grant::LoginMethod, validate::Policy};
use mcpdex_search::Search;
use mcpdex_verify::Verifier;
pub use problem::{Answer, Cause, Problem};
pub use query::Params;
pub use router::{Access, Endpoint, Router};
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
