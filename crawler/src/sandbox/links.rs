//! Rewrites a package registry's listings, so that each link to a file leads through the gateway.
//!
//! A link holds a number in place of the file's URL. So an installer can only ask for a file that
//! a listing has named.

use std::sync::LazyLock;

use mcpdex_model::text::regex;
use parking_lot::Mutex;
use regex::Regex;
use serde_json::Value;
use url::Url;

use super::gateway::GATEWAY_ADDRESS;

static ANCHOR_TAG: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?i)<a\s(?:[^>"]|"[^"]*")*>"#));
static HREF: LazyLock<Regex> = LazyLock::new(|| regex(r#"\shref="([^"]*)""#));
/// The attributes by which pip chooses a version.
static KEPT_ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"\sdata-(requires-python|yanked)="[^"]*""#));

#[derive(Default)]
pub struct FileLinks {
    /// A link's number is its index here.
    targets: Mutex<Vec<Url>>,
}

impl FileLinks {
    /// The real URL of the link that has this number.
    pub fn target(&self, number: &str) -> Option<Url> {
        let index: usize = number.parse().ok()?;
        self.targets.lock().get(index).cloned()
    }

    pub fn rewrite_npm_listing(&self, listing: &mut Value, listing_url: &Url) {
        let Some(Value::Object(versions)) = listing.get_mut("versions") else {
            return;
        };

        for version in versions.values_mut() {
            if let Some(Value::String(tarball)) = version.pointer_mut("/dist/tarball") {
                *tarball = match listing_url.join(tarball) {
                    Ok(url) => self.link_to(url),
                    Err(_) => String::new(),
                };
            }
        }
    }

    /// Keeps only the wheels, because installing anything else runs its code.
    pub fn rewrite_pypi_listing(&self, html: &str, listing_url: &Url) -> String {
        let mut listing = String::from("<!DOCTYPE html>\n");

        for tag in ANCHOR_TAG.find_iter(html) {
            let Some(url) = wheel_url(tag.as_str(), listing_url) else {
                continue;
            };

            let link = self.link_to(url);
            let attributes: String = KEPT_ATTRIBUTE
                .find_iter(tag.as_str())
                .map(|attribute| attribute.as_str())
                .collect();
            listing += &format!("<a href=\"{link}\"{attributes}>wheel</a>\n");
        }
        listing
    }

    /// The link keeps the file's name, from which pip reads the version, and the fragment, which
    /// holds its checksum.
    fn link_to(&self, url: Url) -> String {
        let mut targets = self.targets.lock();
        let number = targets.len();
        let file_name = last_segment(url.path());

        let mut link = format!("http://{GATEWAY_ADDRESS}/files/{number}/{file_name}");
        if let Some(fragment) = url.fragment() {
            link += &format!("#{fragment}");
        }

        targets.push(url);
        link
    }
}

fn wheel_url(anchor_tag: &str, listing_url: &Url) -> Option<Url> {
    let href = HREF.captures(anchor_tag)?[1].replace("&amp;", "&");
    let url = listing_url.join(&href).ok()?;

    url.path().ends_with(".whl").then_some(url)
}

pub fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn npm_tarballs_are_fetched_by_number() {
        let links = FileLinks::default();
        let listing_url = "https://npm.example/weather".parse().unwrap();
        let mut listing = json!({"versions": {
            "1.0.0": {"dist": {"tarball": "/weather/-/weather-1.0.0.tgz"}},
            "2.0.0": {"dist": {"tarball": "https://["}},
        }});

        links.rewrite_npm_listing(&mut listing, &listing_url);

        let tarball = |version| &listing["versions"][version]["dist"]["tarball"];
        assert_eq!(
            tarball("1.0.0"),
            "http://127.0.0.1:4873/files/0/weather-1.0.0.tgz"
        );
        assert_eq!(tarball("2.0.0"), "");
        assert_eq!(
            links.target("0").unwrap().as_str(),
            "https://npm.example/weather/-/weather-1.0.0.tgz"
        );
        assert_eq!(links.target("1"), None);
        assert_eq!(links.target("-1"), None);
    }

    #[test]
    fn pip_is_shown_only_wheels() {
        let links = FileLinks::default();
        let listing_url = "https://pypi.example/simple/six/".parse().unwrap();
        let html = r#"
            <a href="six-1.tar.gz">source</a>
            <a href="six-1.tar.gz#.whl">source in disguise</a>
            <a href="six-1.whl?a&amp;b#sha256=ab" data-requires-python=">=3" rel="x">wheel</a>
        "#;

        let listing = links.rewrite_pypi_listing(html, &listing_url);

        assert_eq!(
            listing,
            "<!DOCTYPE html>\n\
             <a href=\"http://127.0.0.1:4873/files/0/six-1.whl#sha256=ab\" \
             data-requires-python=\">=3\">wheel</a>\n"
        );
        assert_eq!(
            links.target("0").unwrap().as_str(),
            "https://pypi.example/simple/six/six-1.whl?a&b#sha256=ab"
        );
    }
}
