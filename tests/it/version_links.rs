//! A link to a version leads to that version, whatever signs it holds.

use mcpdex_model::name::url_segment;

use crate::support::*;

const NAME: &str = "com.example/odd";
const PAGE: &str = "/servers/com.example/odd";

#[test]
fn versions_that_look_encoded_are_reached_from_pages() {
    let versions = ["a%20b", "a+b", "a%2Bb", "a%00b", "100%", "a&b#c"];
    let registry = Registry::start("--no-worker");
    for (number, version) in versions.iter().enumerate() {
        let server = remote(NAME, version, "https://odd.example/mcp");
        let description = format!("Release number {number}");
        registry.publish(&with(server, json!({"description": description})));
    }

    let latest = registry.get(PAGE);
    for (number, version) in versions.iter().enumerate() {
        let link = format!("{PAGE}?version={}", url_segment(version));
        latest.is(200, &format!("href=\"{link}\""));

        // The tabs of the install steps stay on the version.
        registry
            .get(&link)
            .is(200, &format!("Release number {number}"))
            .is(200, &format!("href=\"{link}&#38;client=cursor#install\""));
    }
}

#[test]
fn a_collection_links_to_the_version_that_it_serves() {
    let registry = Registry::start("--no-worker");
    registry.publish(&entry(NAME, "a%20b"));
    registry.finds("odd", NAME);
    let file = "slug = 'c'\ntitle = 'C'\nservers = [{name = 'com.example'}]";
    registry
        .db
        .run_with_file("collection apply FILE", file)
        .ok();

    let page = format!("/c/c{PAGE}");
    registry.get("/c/c").is(200, &format!("href=\"{page}\""));
    registry
        .get(&page)
        .is(200, &format!("href=\"{PAGE}?version=a%2520b\""));
}
