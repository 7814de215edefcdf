//! The one list of routes. They are mounted from it, and the gate guards them by it.

use std::sync::Arc;

use actix_web::{
    HttpRequest, HttpResponse, ResponseError,
    http::{
        Method,
        header::{ALLOW, HeaderValue},
    },
    web,
};

use crate::{Answer, Problem, Route, proxied_path::NamePatterns};

pub struct Router {
    /// In order: a request goes to the first path that matches.
    resources: Vec<Arc<Resource>>,
    fallback: Arc<Route>,
    pub(crate) name_patterns: NamePatterns,
}

/// The routes that share a path.
struct Resource {
    path: String,
    routes: Vec<Route>,
}

impl Router {
    /// `fallback` answers every other path, by any method. It is always closed and never cached.
    pub fn new(routes: Vec<Route>, fallback: Route) -> Self {
        let mut resources: Vec<Resource> = Vec::new();
        for route in routes {
            match resources.iter_mut().find(|known| known.path == route.path) {
                Some(resource) => resource.routes.push(route),
                None => resources.push(Resource {
                    path: route.path.clone(),
                    routes: vec![route],
                }),
            }
        }

        Self {
            name_patterns: NamePatterns::new(resources.iter().map(|known| known.path.as_str())),
            resources: resources.into_iter().map(Arc::new).collect(),
            fallback: Arc::new(fallback),
        }
    }

    pub fn mount(&self, config: &mut web::ServiceConfig) {
        for resource in &self.resources {
            let service = web::resource(&resource.path);
            let resource = resource.clone();
            config.service(service.to(move |request, payload: web::Payload| {
                resource.clone().answer(request, payload)
            }));
        }

        let fallback = self.fallback.clone();
        config.default_service(web::to(move |request, payload: web::Payload| {
            let fallback = fallback.clone();
            async move { fallback.run(request, payload.into_inner()).await }
        }));
    }

    /// The route that a request goes to. This matches patterns, so a cached answer must not wait
    /// for it.
    pub(crate) fn route_of(&self, request: &HttpRequest) -> Option<&Route> {
        self.find(&request.match_pattern()?, request.method())
    }

    pub(crate) fn find(&self, pattern: &str, method: &Method) -> Option<&Route> {
        let resource = self.resources.iter().find(|known| known.path == pattern)?;
        resource.route_for(method)
    }
}

impl Resource {
    fn route_for(&self, method: &Method) -> Option<&Route> {
        self.routes.iter().find(|route| route.takes(method))
    }

    async fn answer(self: Arc<Self>, request: HttpRequest, payload: web::Payload) -> Answer {
        match self.route_for(request.method()) {
            Some(route) => route.run(request, payload.into_inner()).await,
            None => Ok(self.method_not_allowed()),
        }
    }

    fn method_not_allowed(&self) -> HttpResponse {
        let mut methods = Vec::new();
        for route in &self.routes {
            methods.push(route.method.as_str());
            if route.method == Method::GET {
                methods.push("HEAD");
            }
        }
        methods.push("OPTIONS");
        let allowed = methods.join(", ");

        let mut response = Problem::new(405, format!("This path takes {allowed}")).error_response();
        if let Ok(allowed) = HeaderValue::from_str(&allowed) {
            response.headers_mut().insert(ALLOW, allowed);
        }
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        limits::RequestKind,
        route::{Access, Caching},
    };

    async fn handler() -> Answer {
        Ok(HttpResponse::Ok().finish())
    }

    fn router() -> Router {
        let routes = vec![
            Route::get("/a", handler).open().cached(),
            Route::post("/b", handler).counts_as_read(),
            Route::post("/a", handler),
        ];
        Router::new(routes, Route::get("", handler))
    }

    #[test]
    fn marks_belong_to_one_method_of_a_path() {
        let router = router();

        let head = router.find("/a", &Method::HEAD).unwrap();
        assert_eq!(head.access, Access::Open);
        assert_eq!(head.caching, Caching::Cached);
        assert_eq!(head.counts_as, RequestKind::Read);

        let post = router.find("/a", &Method::POST).unwrap();
        assert_eq!(post.access, Access::Closed);
        assert_eq!(post.caching, Caching::ClientOnly);
        assert_eq!(post.counts_as, RequestKind::Write);

        let marked = router.find("/b", &Method::POST).unwrap();
        assert_eq!(marked.counts_as, RequestKind::Read);

        assert!(router.find("/b", &Method::GET).is_none());
        assert!(router.find("", &Method::GET).is_none());
    }

    #[test]
    fn a_refused_method_is_told_the_others() {
        let response = router().resources[0].method_not_allowed();
        assert_eq!(response.status(), 405);
        let allowed = response.headers().get(ALLOW).unwrap();
        assert_eq!(allowed, "GET, HEAD, POST, OPTIONS");
    }
}
