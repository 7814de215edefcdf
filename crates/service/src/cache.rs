//! Answers that are ready to send, with their ETags and compressed forms.

use std::{
    io::Write,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use actix_web::{
    HttpRequest, HttpResponse,
    http::{
        StatusCode,
        header::{self, AcceptEncoding, Encoding, Header, HeaderMap, HeaderValue},
    },
    web::Bytes,
};
use flate2::{Compression, write::GzEncoder};
use parking_lot::Mutex;

use crate::header_text;

/// Check times and availability change outside the log.
const LIFETIME: Duration = Duration::from_secs(60);
const WORTH_COMPRESSING: usize = 1024;

/// The positions of the catalogue and of the index when an answer was begun.
pub type Stamp = (i64, i64);

pub struct Ready {
    /// The route that made it.
    pub route: Arc<str>,
    stamp: Stamp,
    made_at: Instant,
    headers: HeaderMap,
    etag: String,
    body: Bytes,
    gzipped: OnceLock<Option<Bytes>>,
}

impl Ready {
    pub fn new(route: Arc<str>, stamp: Stamp, mut headers: HeaderMap, body: Bytes) -> Self {
        let etag = format!("\"{:.24}\"", blake3::hash(&body).to_hex().as_str());
        // Weak, because the compressed form shares it.
        if let Ok(weak) = HeaderValue::from_str(&format!("W/{etag}")) {
            headers.insert(header::ETAG, weak);
        }
        headers.insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        Self {
            route,
            stamp,
            made_at: Instant::now(),
            headers,
            etag,
            body,
            gzipped: OnceLock::new(),
        }
    }

    pub fn respond(&self, request: &HttpRequest) -> HttpResponse {
        let is_known = header_text(request, "if-none-match")
            .is_some_and(|tags| tags == "*" || tags.contains(&self.etag));
        let mut response = HttpResponse::new(if is_known {
            StatusCode::NOT_MODIFIED
        } else {
            StatusCode::OK
        });
        for (name, value) in &self.headers {
            response.headers_mut().append(name.clone(), value.clone());
        }
        if is_known {
            return response;
        }
        let gzipped = (self.body.len() >= WORTH_COMPRESSING && takes_gzip(request))
            .then(|| self.gzipped())
            .flatten();
        if gzipped.is_some() {
            response
                .headers_mut()
                .insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        response
            .set_body(gzipped.unwrap_or(&self.body).clone())
            .map_into_boxed_body()
    }

    fn gzipped(&self) -> Option<&Bytes> {
        let compress = || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
            encoder
                .write_all(&self.body)
                .and_then(|()| encoder.finish())
                .ok()
                .map(Bytes::from)
        };
        self.gzipped.get_or_init(compress).as_ref()
    }
}

fn takes_gzip(request: &HttpRequest) -> bool {
    let offered = [Encoding::gzip(), Encoding::identity()];
    request.headers().contains_key(header::ACCEPT_ENCODING)
        && AcceptEncoding::parse(request)
            .is_ok_and(|accepted| accepted.negotiate(offered.iter()) == Some(Encoding::gzip()))
}

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<String, Arc<Ready>> for BySize {
    fn weight(&self, key: &String, ready: &Arc<Ready>) -> u64 {
        (2048 + key.len() + ready.body.len() * 5 / 4) as u64
    }
}

pub struct Cache {
    answers: quick_cache::sync::Cache<String, Arc<Ready>, BySize>,
    last_stamp: Mutex<Stamp>,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        Self {
            answers: quick_cache::sync::Cache::with_weighter(256, bytes, BySize),
            last_stamp: Mutex::default(),
        }
    }

    pub fn get(&self, key: &str, stamp: Stamp) -> Option<Arc<Ready>> {
        self.answers
            .get(key)
            .filter(|ready| ready.stamp == stamp && ready.made_at.elapsed() < LIFETIME)
    }

    pub fn put(&self, key: String, ready: Arc<Ready>) {
        // Under a stream of writes it would otherwise fill up with answers that can never be sent again.
        if std::mem::replace(&mut *self.last_stamp.lock(), ready.stamp) != ready.stamp {
            self.answers.clear();
        }
        self.answers.insert(key, ready);
    }
}
