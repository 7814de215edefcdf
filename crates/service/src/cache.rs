//! Answers that are ready to send, with their ETags and their compressed forms.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use actix_web::{
    HttpRequest, HttpResponse,
    body::BoxBody,
    http::{
        StatusCode,
        header::{self, HeaderMap, HeaderValue},
    },
    web::Bytes,
};
use mcpdex_catalog::{Freshness, Moment, NameSlot};
use parking_lot::Mutex;

use crate::{gzip, header_text};

/// The times of checks and the figures of availability change without an entry in the log. So an
/// answer expires even if the log stands still.
const LIFETIME: Duration = Duration::from_secs(60);
const MIN_BYTES_TO_COMPRESS: usize = 1024;
/// A guess at the memory that an answer takes beside its key and its body.
const OVERHEAD_BYTES: usize = 2048;
/// The cache sizes its tables by this guess.
const EXPECTED_ANSWERS: usize = 256;

/// How far the catalogue and the index had got when an answer was begun.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Stamp {
    pub catalog: Moment,
    pub index_generation: i64,
}

pub struct PreparedAnswer {
    /// The pattern of the route that made it.
    pub route: Arc<str>,
    pub stamp: Stamp,
    /// The one server that it depends on, if it depends on nothing else.
    pub server: Option<NameSlot>,
    made_at: Instant,
    headers: HeaderMap,
    etag: String,
    body: Bytes,
    /// It is made when a client first asks for it.
    gzipped: OnceLock<Option<Bytes>>,
}

impl PreparedAnswer {
    pub fn new(route: Arc<str>, stamp: Stamp, mut headers: HeaderMap, body: Bytes) -> Self {
        let etag = format!("\"{:.24}\"", blake3::hash(&body).to_hex().as_str());
        // The tag is weak, because the compressed form has the same one.
        if let Ok(weak) = HeaderValue::from_str(&format!("W/{etag}")) {
            headers.insert(header::ETAG, weak);
        }
        headers.insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));

        Self {
            route,
            stamp,
            server: None,
            made_at: Instant::now(),
            headers,
            etag,
            body,
            gzipped: OnceLock::new(),
        }
    }

    pub fn respond(&self, request: &HttpRequest) -> HttpResponse {
        if self.is_known_to(request) {
            return self.head(StatusCode::NOT_MODIFIED);
        }

        let mut response = self.head(StatusCode::OK);
        let mut body = &self.body;
        if self.body.len() >= MIN_BYTES_TO_COMPRESS
            && gzip::is_accepted_by(request)
            && let Some(gzipped) = self.gzipped.get_or_init(|| gzip::compress(&self.body))
        {
            let gzip = HeaderValue::from_static("gzip");
            response
                .headers_mut()
                .insert(header::CONTENT_ENCODING, gzip);
            body = gzipped;
        }
        response.set_body(BoxBody::new(body.clone()))
    }

    fn is_known_to(&self, request: &HttpRequest) -> bool {
        header_text(request, "if-none-match")
            .is_some_and(|tags| tags == "*" || tags.contains(&self.etag))
    }

    fn head(&self, status: StatusCode) -> HttpResponse {
        let mut response = HttpResponse::new(status);
        for (name, value) in &self.headers {
            response.headers_mut().append(name.clone(), value.clone());
        }
        response
    }
}

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<String, Arc<PreparedAnswer>> for BySize {
    fn weight(&self, key: &String, answer: &Arc<PreparedAnswer>) -> u64 {
        // The compressed form adds about a quarter.
        (OVERHEAD_BYTES + key.len() + answer.body.len() * 5 / 4) as u64
    }
}

type Answers = quick_cache::sync::Cache<String, Arc<PreparedAnswer>, BySize>;

pub struct Cache {
    /// Any change ends all of these.
    of_anything: Answers,
    last_stamp: Mutex<Stamp>,
    of_one_server: Answers,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let quarter = bytes / 4;
        Self {
            of_anything: Answers::with_weighter(EXPECTED_ANSWERS, bytes - quarter, BySize),
            last_stamp: Mutex::default(),
            of_one_server: Answers::with_weighter(EXPECTED_ANSWERS, quarter, BySize),
        }
    }

    pub fn get(&self, key: &str, now: Stamp, freshness: &Freshness) -> Option<Arc<PreparedAnswer>> {
        let answer = self
            .of_one_server
            .get(key)
            .or_else(|| self.of_anything.get(key))?;
        let is_current = match answer.server {
            Some(server) => freshness.is_untouched_since(server, answer.stamp.catalog),
            None => answer.stamp == now,
        };
        (is_current && answer.made_at.elapsed() < LIFETIME).then_some(answer)
    }

    /// `now` tells whether a write has come while the answer was made.
    pub fn put(&self, key: String, answer: Arc<PreparedAnswer>, now: Stamp) {
        if answer.server.is_some() {
            return self.of_one_server.insert(key, answer);
        }
        if answer.stamp != now {
            return;
        }

        // An answer with an older stamp can never be sent again. Under a stream of writes, such
        // answers would fill the cache.
        let last_stamp = std::mem::replace(&mut *self.last_stamp.lock(), answer.stamp);
        if last_stamp != answer.stamp {
            self.of_anything.clear();
        }
        self.of_anything.insert(key, answer);
    }
}

#[cfg(test)]
mod tests {
    use actix_web::test::TestRequest;

    use super::*;

    fn stamp(index_generation: i64) -> Stamp {
        Stamp {
            catalog: Moment::default(),
            index_generation,
        }
    }

    fn answer(stamp: Stamp, bytes: usize) -> Arc<PreparedAnswer> {
        let body = Bytes::from("x".repeat(bytes));
        let answer = PreparedAnswer::new("/".into(), stamp, HeaderMap::new(), body);
        Arc::new(answer)
    }

    fn respond(answer: &PreparedAnswer, name: &str, value: &str) -> HttpResponse {
        let request = TestRequest::default().insert_header((name, value));
        answer.respond(&request.to_http_request())
    }

    #[test]
    fn an_answer_is_stale_once_the_index_moves() {
        let cache = Cache::new(32 << 20);
        let has = |key, generation| {
            cache
                .get(key, stamp(generation), &Freshness::default())
                .is_some()
        };
        cache.put("/a".into(), answer(stamp(1), 1), stamp(1));
        cache.put("/late".into(), answer(stamp(0), 1), stamp(1));

        assert!(has("/a", 1));
        assert!(!has("/a", 2));
        assert!(!has("/b", 1));
        assert!(!has("/late", 0));
    }

    #[test]
    fn a_newer_answer_clears_the_stale_ones() {
        let cache = Cache::new(32 << 20);
        cache.put("/a".into(), answer(stamp(1), 1), stamp(1));
        cache.put("/b".into(), answer(stamp(1), 1), stamp(1));
        assert_eq!(cache.of_anything.len(), 2);

        cache.put("/c".into(), answer(stamp(2), 1), stamp(2));
        assert_eq!(cache.of_anything.len(), 1);
    }

    #[test]
    fn a_client_that_has_the_answer_gets_304() {
        let answer = answer(Stamp::default(), 1);
        let among_others = format!("\"other\", W/{}", answer.etag);

        for (tags, status) in [(&*among_others, 304), ("*", 304), ("\"other\"", 200)] {
            assert_eq!(respond(&answer, "if-none-match", tags).status(), status);
        }
    }

    #[test]
    fn only_a_long_answer_is_compressed_and_only_on_request() {
        for (bytes, accepted, is_gzipped) in [
            (MIN_BYTES_TO_COMPRESS, "br, gzip", true),
            (MIN_BYTES_TO_COMPRESS, "gzip;q=0", false),
            (MIN_BYTES_TO_COMPRESS, "br", false),
            (MIN_BYTES_TO_COMPRESS - 1, "gzip", false),
        ] {
            let response = respond(
                &answer(Stamp::default(), bytes),
                "accept-encoding",
                accepted,
            );
            let has_encoding = response.headers().contains_key(header::CONTENT_ENCODING);
            assert_eq!(has_encoding, is_gzipped, "{bytes} bytes, {accepted}");
        }
    }
}
