//! The style sheet, the script and the icon. They are part of the binary.

use std::sync::LazyLock;

use actix_web::{HttpResponse, http::header};
use mcpdex_model::json;
use mcpdex_service::{Answer, Path, Problem};
use serde::Deserialize;

const STAMP_LENGTH: usize = 10;
const KEEP_FOR_A_YEAR: &str = "public, max-age=31536000, immutable";

struct Asset {
    name: &'static str,
    media_type: &'static str,
    text: &'static str,
}

const ASSETS: [Asset; 3] = [
    Asset {
        name: "site.css",
        media_type: "text/css; charset=utf-8",
        text: include_str!("../assets/site.css"),
    },
    Asset {
        name: "site.js",
        media_type: "text/javascript; charset=utf-8",
        text: include_str!("../assets/site.js"),
    },
    Asset {
        name: "icon.svg",
        media_type: "image/svg+xml",
        text: include_str!("../assets/icon.svg"),
    },
];

/// Changes whenever an asset does. It is in each asset's URL, so browsers may keep them for good.
pub fn stamp() -> &'static str {
    static DIGEST: LazyLock<String> = LazyLock::new(|| {
        let all_text = ASSETS.map(|asset| asset.text).concat();
        json::sha256(all_text.as_bytes())
    });
    &DIGEST.trim_start_matches("sha256:")[..STAMP_LENGTH]
}

#[derive(Deserialize)]
pub struct AssetPath {
    file: String,
}

pub async fn file(Path(path): Path<AssetPath>) -> Answer {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == path.file) else {
        return Err(Problem::new(404, "There is no such file"));
    };
    Ok(HttpResponse::Ok()
        .content_type(asset.media_type)
        .insert_header((header::CACHE_CONTROL, KEEP_FOR_A_YEAR))
        .body(asset.text))
}
