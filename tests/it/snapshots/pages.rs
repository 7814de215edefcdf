//! The website. A collection's page is recorded with the collections.

use super::{
    layout::markup,
    sample::{PUBLIC_URL, Sample, domain_record},
    transcript::{Transcript, request},
};

#[test]
fn pages() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    frame(&mut log);
    browsing(&mut log);
    servers(&mut log);
    guides(&mut log);
    log.check("pages");
}

fn frame(log: &mut Transcript) {
    log.heading("What surrounds the main content");
    let page = log
        .send_for_head(request("GET /servers/com.example/notes"))
        .text;
    let start = page.find("<main").unwrap();
    let end = page.find("</main>").unwrap();
    log.note(&markup(&page[..start]));
    log.note(&markup(&page[end..]));
}

fn browsing(log: &mut Transcript) {
    log.heading("Browsing");
    log.get_each(
        "/",
        &[
            "",
            "search",
            "search?q=forecast",
            "search?kind=remote&auth=oauth&auth=none&sort=name",
            "search?q=%3Czeppelin%3E",
            "search?page=2",
            "search?page=0&sort=best",
            "categories",
            "categories/databases",
            "categories/absent",
            "namespaces",
            "namespaces/com.example",
            "servers/com.example",
            "namespaces/org.absent",
            "namespaces/not%20one",
            "stats",
            "nowhere",
        ],
    );
}

fn servers(log: &mut Transcript) {
    log.heading("Servers");
    log.get_each(
        "/servers/",
        &[
            "com.example/notes",
            "com.example/notes?version=1.0.0&client=cursor",
            "com.example/weather",
            "com.example/weather?client=junk&version=",
            "com.example/weather?version=3.0.0",
            "com.example/weather?version=%5E1",
            "org.sample/maps",
            "org.sample/sly",
            "org.sample/keyed",
            "org.sample/kit",
            "com.example/gone",
            "com.example/NOTES",
            "com.example%2Fnotes",
            "com.example/note",
            "not%20a/name",
        ],
    );
}

fn guides(log: &mut Transcript) {
    log.heading("Guides");
    log.get("/publish");
    log.get_each(
        "/verify",
        &[
            "",
            "?domain=not+a+domain",
            "?name=com.example/notes&key=junk",
            "?domain=mcp.example.com&check=1",
        ],
    );
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("domain", "example.com")
        .append_pair("key", &domain_record())
        .append_pair("check", "1")
        .finish();
    log.send(request("POST /verify").body("application/x-www-form-urlencoded", &form));

    log.heading("Pages that show the docs or the OpenAPI document");
    for path in ["/docs", "/crawler", "/findings"] {
        log.send_for_head(request(&format!("GET {path}")));
    }
}

#[test]
fn feeds() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    log.heading("History pages");
    log.get_each("/changes", &["", "?before=3", "?before=0"]);
    log.get_each(
        "/servers/",
        &[
            "com.example/notes/history",
            "com.example/gone/history",
            "com.example/absent/history",
        ],
    );

    log.heading("Feeds, badges and files");
    log.get_each(
        "/",
        &[
            "feed.atom",
            "servers/com.example/notes/feed.atom",
            "servers/com.example/absent/feed.atom",
            "servers/com.example/notes/badge.svg",
            "servers/org.sample/kit/badge.svg",
            "servers/com.example/absent/badge.svg",
            "servers/com.example/notes/icon",
            "servers/com.example/absent/icon",
            "sitemap.xml",
            "sitemap.xml?part=1",
            "sitemap.xml?part=0",
            "robots.txt",
            "assets/absent.css",
        ],
    );
    for file in ["site.css", "site.js", "icon.svg"] {
        log.send_for_head(request(&format!("GET /assets/{file}")));
    }
    log.check("feeds");
}
