//! Keeps other sites from posting our forms in a visitor's name.
//!
//! A browser says where a request comes from, and a page cannot change that. So a form needs no
//! hidden field of its own.

use actix_web::HttpRequest;

use crate::{Answer, Problem, Site, header_text};

pub(crate) fn refuse_other_sites(request: &HttpRequest, site: &Site) -> Answer<()> {
    if is_from_another_site(request, site) {
        let detail = "This form was sent from another site, so nothing was done; \
                      open the page on this site and send it from there";
        return Err(Problem::new(403, detail));
    }
    Ok(())
}

fn is_from_another_site(request: &HttpRequest, site: &Site) -> bool {
    // A sibling under the same domain counts as another site.
    if let Some(relation) = request.headers().get("sec-fetch-site") {
        return relation != "same-origin" && relation != "none";
    }

    // Over plain HTTP, a browser sends only this. A program sends neither.
    let Some(origin) = request.headers().get("origin") else {
        return false;
    };
    let origin = origin.to_str().unwrap_or_default();
    let is_public_url = origin == site.origin();
    let is_other_name_of_ours = !site.is_https()
        && header_text(request, "host").is_some_and(|host| origin == format!("http://{host}"));
    !is_public_url && !is_other_name_of_ours
}

#[cfg(test)]
mod tests {
    use actix_web::test::TestRequest;

    use super::*;

    #[test]
    fn only_our_own_pages_and_programs_pass() {
        const HTTPS: &str = "https://mcp.example";
        const HTTP: &str = "http://127.0.0.1:8080";

        for (public_url, name, value, is_refused) in [
            (HTTPS, "accept", "*/*", false),
            (HTTPS, "sec-fetch-site", "same-origin", false),
            (HTTPS, "sec-fetch-site", "none", false),
            (HTTPS, "sec-fetch-site", "same-site", true),
            (HTTPS, "sec-fetch-site", "cross-site", true),
            (HTTPS, "origin", "https://mcp.example", false),
            (HTTPS, "origin", "http://mcp.example", true),
            (HTTPS, "origin", "https://mcp.example.other.example", true),
            (HTTPS, "origin", "null", true),
            (HTTP, "origin", "http://mcp.example", false),
            (HTTP, "origin", "http://mcp.example:81", true),
        ] {
            let request = TestRequest::post()
                .insert_header(("host", "mcp.example"))
                .insert_header((name, value))
                .to_http_request();
            let site = Site::new(&public_url.parse().unwrap());
            assert_eq!(is_from_another_site(&request, &site), is_refused, "{value}");
        }
    }
}
