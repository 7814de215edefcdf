//! The style sheet, the script and the icon, which are part of the binary.

use std::sync::LazyLock;

use actix_web::HttpResponse;
use mcpdex_service::{Answer, Call, Problem};

const FILES: [(&str, &str, &str); 3] = [
    (
        "site.css",
        "text/css; charset=utf-8",
        include_str!("../assets/site.css"),
    ),
    (
        "site.js",
        "text/javascript; charset=utf-8",
        include_str!("../assets/site.js"),
    ),
    (
        "icon.svg",
        "image/svg+xml",
        include_str!("../assets/icon.svg"),
    ),
];

/// It is part of each file's URL, so that browsers may keep them for good.
pub fn stamp() -> &'static str {
    static DIGEST: LazyLock<String> = LazyLock::new(|| {
        mcpdex_model::json::sha256(FILES.map(|(.., text)| text).concat().as_bytes())
    });
    &DIGEST["sha256:".len()..][..10]
}

pub fn file(call: &Call) -> Answer {
    let wanted = call.segment("file");
    let (_, media_type, text) = FILES
        .into_iter()
        .find(|(name, ..)| *name == wanted)
        .ok_or_else(|| Problem::new(404, "There is no such file"))?;
    Ok(HttpResponse::Ok()
        .content_type(media_type)
        .insert_header(("cache-control", "public, max-age=31536000, immutable"))
        .body(text))
}
