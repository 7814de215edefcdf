//! A server's icon. We keep a copy, so that pages never load a stranger's URL.

use base64::{Engine, prelude::BASE64_STANDARD};
use imagesize::ImageType;
use mcpdex_model::{facts::Icon, trust::Origin};
use mcpdex_net::StatusCode;
use url::Url;

use crate::Worker;

const MAX_URLS_TRIED: usize = 4;
const MAX_BYTES: usize = 200 << 10;
/// Of the width, and of the height.
const MAX_PIXELS: usize = 1024;

impl Worker {
    /// The first icon that is a small raster image.
    pub(super) async fn fetch_icon(&self, urls: &[String], origin: Origin) -> Option<Icon> {
        let urls = urls.iter().filter_map(|url| Url::parse(url).ok());

        for url in urls.take(MAX_URLS_TRIED) {
            if let Some(bytes) = self.download_image(url, origin).await
                && let Some(icon) = read_icon(&bytes)
            {
                return Some(icon);
            }
        }
        None
    }

    async fn download_image(&self, url: Url, origin: Origin) -> Option<Vec<u8>> {
        let reach = self.reach_for([origin]);
        let request = self.net.get(url, &reach).header("accept", "image/*");

        let response = request.send().await.ok()?;
        if response.status() != StatusCode::OK {
            return None;
        }
        response.bytes(MAX_BYTES).await.ok()
    }
}

/// The bytes decide the type, whatever the server calls it. SVG is left out: it can hold a script.
fn read_icon(bytes: &[u8]) -> Option<Icon> {
    let media_type = match imagesize::image_type(bytes).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Webp => "image/webp",
        _ => return None,
    };

    let size = imagesize::blob_size(bytes).ok()?;
    if size.width > MAX_PIXELS || size.height > MAX_PIXELS {
        return None;
    }

    Some(Icon {
        media_type: media_type.into(),
        base64: BASE64_STANDARD.encode(bytes),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn png_header(width: u32, height: u32) -> Vec<u8> {
        let mut bytes = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR".to_vec();
        bytes.extend(width.to_be_bytes());
        bytes.extend(height.to_be_bytes());
        bytes
    }

    #[test]
    fn only_a_small_raster_image_is_an_icon() {
        let cases = [
            (png_header(1024, 1024), Some("image/png")),
            (png_header(1025, 1), None),
            (png_header(1, 1025), None),
            (b"<svg><script>alert(1)</script></svg>".to_vec(), None),
            (b"GIF89a\x01\0\x01\0\0\0\0\0".to_vec(), None),
            (Vec::new(), None),
        ];

        for (bytes, expected) in cases {
            let media_type = read_icon(&bytes).map(|icon| icon.media_type);
            assert_eq!(media_type.as_deref(), expected, "{bytes:?}");
        }
    }
}
