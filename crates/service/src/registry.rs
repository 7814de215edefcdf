//! The running registry: all that a handler can reach.

use std::sync::Arc;

use actix_web::HttpRequest;
use mcpdex_catalog::Catalog;
use mcpdex_model::{ServerName, Timestamp, grant::LoginMethod, validate::Policy};
use mcpdex_net::Net;
use mcpdex_search::Search;
use mcpdex_verify::{Provider, Verifier};

use crate::{
    Answer, EntryCache, Router, ServiceSettings, Site,
    cache::Cache,
    limits::{Limiter, RequestKind},
    metrics::RequestMetrics,
};

pub struct Registry {
    pub catalog: Catalog,
    pub search: Search,
    pub verifier: Verifier,
    pub settings: ServiceSettings,
    pub site: Site,
    pub policy: Policy,
    pub router: Router,
    pub started_at: Timestamp,
    pub entry_cache: Arc<EntryCache>,
    pub(crate) net: Net,
    pub(crate) limiter: Limiter,
    pub(crate) cache: Cache,
    pub(crate) metrics: RequestMetrics,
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
    pub net: Net,
}

impl Registry {
    pub fn new(parts: Parts) -> Self {
        Self {
            limiter: Limiter::new(&parts.settings),
            cache: Cache::new(parts.settings.cache_bytes),
            metrics: RequestMetrics::default(),
            started_at: Timestamp::now(),
            entry_cache: Arc::new(EntryCache::new(
                parts.catalog.clone(),
                parts.settings.entry_cache_bytes,
            )),
            catalog: parts.catalog,
            search: parts.search,
            verifier: parts.verifier,
            settings: parts.settings,
            site: parts.site,
            policy: parts.policy,
            router: parts.router,
            net: parts.net,
        }
    }

    /// Whether a publisher can log in by this method here.
    pub fn offers(&self, method: LoginMethod) -> bool {
        let is_listed = self.settings.logins.contains(&method);
        match method {
            LoginMethod::Anonymous => self.settings.anonymous,
            LoginMethod::Oidc => is_listed && self.verifier.logins.oidc_issuer.is_some(),
            _ => is_listed,
        }
    }

    /// Whether a browser can sign in through this provider here.
    pub fn offers_sign_in(&self, provider: Provider) -> bool {
        self.offers(provider.login_method()) && provider.is_set_up(&self.verifier.logins)
    }

    /// Counts a read as a write too, because it makes the registry contact somebody.
    pub fn count_as_write(&self, request: &HttpRequest) -> Answer<()> {
        self.limiter.admit(request, RequestKind::Write)
    }

    /// Counts one more read, for a request that holds several.
    pub fn admit_read(&self, request: &HttpRequest) -> Answer<()> {
        self.limiter.admit(request, RequestKind::Read)
    }

    /// Counts a crawl that the owner of this name asks for.
    pub fn count_crawl(&self, name: &ServerName) -> Answer<()> {
        self.limiter.admit_crawl(name)
    }
}
