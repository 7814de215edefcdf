//! A browser without script: it keeps cookies and posts forms, and follows no redirect by itself.

use std::collections::BTreeMap;

use url::form_urlencoded;

use super::{Answer, Registry, fetch};

#[derive(Clone)]
pub struct Visitor {
    /// The URL that paths are under.
    pub site: String,
    pub cookies: BTreeMap<String, String>,
}

impl Visitor {
    pub fn of(registry: &Registry) -> Self {
        Self {
            site: registry.url.clone(),
            cookies: BTreeMap::new(),
        }
    }

    /// One who has signed in with this token.
    #[track_caller]
    pub fn with_token(registry: &Registry, token: &str) -> Self {
        let mut visitor = Self::of(registry);
        visitor.post("/sign-in", &[("token", token)]).is(303, "");
        visitor
    }

    /// `target` is a path of the site, or a whole URL.
    pub fn get(&mut self, target: &str) -> Answer {
        self.send("GET", target, &[], String::new())
    }

    pub fn post(&mut self, target: &str, fields: &[(&str, &str)]) -> Answer {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        let headers = [
            ("content-type", "application/x-www-form-urlencoded"),
            ("sec-fetch-site", "same-origin"),
        ];
        self.send("POST", target, &headers, body)
    }

    pub fn send(
        &mut self,
        method: &str,
        target: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Answer {
        let pairs = self.cookies.iter();
        let pairs: Vec<_> = pairs
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let cookies = pairs.join("; ");
        let headers = [headers, &[("accept", "text/html"), ("cookie", &cookies)]].concat();

        let site = if target.starts_with('/') {
            &self.site
        } else {
            ""
        };
        let answer = fetch(&format!("{method} {site}{target}"), &headers, body).unwrap();
        for header in answer.headers.get_all("set-cookie") {
            self.store(header.to_str().unwrap());
        }
        answer
    }

    fn store(&mut self, set_cookie: &str) {
        let (pair, _) = set_cookie.split_once(';').unwrap();
        match pair.split_once('=').unwrap() {
            (name, "") => self.cookies.remove(name),
            (name, value) => self.cookies.insert(name.to_owned(), value.to_owned()),
        };
    }

    pub fn is_signed_in(&mut self) -> bool {
        self.get("/account").status == 200
    }
}
