//! Who owns a package, and what package registries and GitHub say of a server.

use std::time::Duration;

use crate::support::*;

const NAME: &str = "com.example/tool";

on_both!(what_others_say);

/// Version 1.0.0 of a package that speaks over stdio, with the members of `more` added or replaced.
pub fn package(kind: &str, identifier: &str, more: Value) -> Value {
    let package = json!({
        "registryType": kind,
        "identifier": identifier,
        "version": "1.0.0",
        "transport": {"type": "stdio"},
    });
    with(package, more)
}

/// Every kind of registry in one. A package's name says how it behaves, and only 1.0.0 exists.
fn package_registries() -> Mock {
    Mock::new(|request| match failure_at(&request.path) {
        Some(failure) => failure,
        None => package_metadata(request),
    })
}

fn failure_at(path: &str) -> Option<Reply> {
    if path.contains("busy") {
        Some(Reply::empty(429))
    } else if path.contains("broken") {
        Some(Reply::empty(500))
    } else if path.contains("slow") {
        Some(Reply::empty(200).after(Duration::from_secs(60)))
    } else if path.contains("missing") || path.contains("2.0.0") {
        Some(Reply::empty(404))
    } else {
        None
    }
}

fn package_metadata(request: &Request) -> Reply {
    let origin = request.origin();
    // A foreign package names another server, whose name starts with ours.
    let server_name = if request.path.contains("foreign") {
        "com.example/toolbox"
    } else {
        NAME
    };
    let readme = format!("# Hello\n<!-- mcp-name: {server_name} -->");

    let segments: Vec<_> = request.path.split('/').skip(1).collect();
    match segments[..] {
        ["nuget"] => Reply::json(nuget_service_index(&origin)),
        ["versions", ..] => Reply::json(json!({"versions": ["1.0.0"]})),
        ["readme", ..] => Reply::bytes("text/plain", readme),
        ["api", "v1", "crates", id, _, "readme"] => {
            Reply::json(json!({"url": format!("{origin}/readme/{id}")}))
        }
        ["pypi", ..] => Reply::json(json!({
            "info": {"description": readme, "version": "1.0.0", "yanked": true},
        })),
        ["token"] => Reply::json(json!({"token": "pull"})),
        ["v2", ..] => image_metadata(request, &segments, server_name),
        ["npm", _] => Reply::json(json!({
            "dist-tags": {"latest": "3.0.0"},
            "readme": "Spots zeppelins",
            "versions": {"1.0.0": {"mcpName": server_name, "deprecated": "Use 3"}},
        })),
        // One version of an npm package.
        _ => Reply::json(json!({"mcpName": server_name})),
    }
}

fn nuget_service_index(origin: &str) -> Value {
    json!({"resources": [
        {
            "@type": "ReadmeUriTemplate/6.13.0",
            "@id": format!("{origin}/readme/{{lower_id}}/{{lower_version}}"),
        },
        {
            "@type": "PackageBaseAddress/3.0.0",
            "@id": format!("{origin}/versions/"),
        },
    ]})
}

/// It wants a token. Each image is built for two platforms, and only the second has the label.
fn image_metadata(request: &Request, segments: &[&str], server_name: &str) -> Reply {
    if request.header("authorization") != "Bearer pull" {
        let challenge = format!("Bearer realm=\"{}/token\",service=\"s\"", request.origin());
        return Reply::empty(401).header("www-authenticate", &challenge);
    }

    Reply::json(match segments {
        ["v2", _, "manifests", "1.0.0"] => json!({"manifests": [
            {"digest": "arm", "platform": {"os": "linux", "architecture": "arm64"}},
            {"digest": "amd", "platform": {"os": "linux", "architecture": "amd64"}},
        ]}),
        ["v2", _, "manifests", digest] => json!({"config": {"digest": digest}}),
        ["v2", _, "blobs", "amd"] => json!({
            "config": {"Labels": {"io.modelcontextprotocol.server.name": server_name}},
        }),
        _ => json!({"mcpName": server_name}),
    })
}

/// Asks whether a server with this package could be published.
fn check(registry: &Registry, package: Value) -> Answer {
    let document = with(entry(NAME, "1.0.0"), json!({"packages": [package]}));
    let route = format!("POST {X}/publish-check");
    registry.send(&route, registry.admin(), &document)
}

/// A version of a package on the mock. An image has its host and its version in its identifier.
fn package_on(mock: &Mock, kind: &str, id: &str, version: &str) -> Value {
    if kind == "oci" {
        let image = format!("127.0.0.1:{}/{id}:{version}", mock.port);
        package(kind, &image, json!({"version": null}))
    } else {
        package(kind, id, json!({"version": version}))
    }
}

#[test]
fn each_type_is_checked_at_the_operators_base() {
    let mock = package_registries();
    let bases = format!(
        "--npm-url {0}/npm --pypi-url {0} --nuget-url {0}/nuget --cargo-url {0} --oci-url {0}",
        mock.url
    );
    let registry = Registry::start(&format!("--no-worker --provider-timeout 2s {bases}"));
    lacks(&registry.log(), "no base URL");

    for (kind, advice) in [
        ("npm", "mcpName"),
        ("pypi", "mcp-name: com.example/tool`"),
        ("nuget", "mcp-name: com.example/tool`"),
        ("cargo", "as visible text"),
        ("oci", "LABEL io.modelcontextprotocol"),
    ] {
        check_package_type(&registry, &mock, kind, advice);
    }

    // The slash in a scoped name is escaped.
    check(&registry, package("npm", "@scope/own", json!({}))).ok();
    let requests = mock.requests();
    let is_escaped = |request: &Request| request.path == "/npm/@scope%2Fown/1.0.0";
    assert!(requests.iter().any(is_escaped));

    check_malformed_packages(&registry);
}

/// `advice` is part of what the owner is told when a package does not name the server.
fn check_package_type(registry: &Registry, mock: &Mock, kind: &str, advice: &str) {
    let check_version =
        |id: &str, version: &str| check(registry, package_on(mock, kind, id, version));

    let own = check_version("own", "1.0.0").ok();
    assert_eq!(own["packages"][0]["ownership"], "verified", "{kind}");

    check_version("foreign", "1.0.0")
        .is(400, "package 0")
        .is(400, advice);
    check_version("missing", "1.0.0")
        .is(400, "not found")
        .is(400, "status: 404");
    let no_such_version = match kind {
        "oci" => "status: 404",
        _ => "the package exists",
    };
    check_version("own", "2.0.0").is(400, no_such_version);

    for outage in ["busy", "broken", "slow"] {
        let answer = check_version(outage, "1.0.0");
        answer.is(400, "try again later");
        lacks(&answer.text, "not found");
    }
}

fn check_malformed_packages(registry: &Registry) {
    let without_version = package("npm", "own", json!({"version": null}));
    check(registry, without_version).is(400, "version");

    let needless_hash = package("pypi", "own", json!({"fileSha256": "a".repeat(64)}));
    check(registry, needless_hash).is(400, "fileSha256");

    let needless_version = package("oci", "acme/own", json!({}));
    check(registry, needless_version).is(400, "version");

    let without_hash = package("mcpb", "https://example.com/a.mcpb", json!({}));
    check(registry, without_hash).is(400, "fileSha256");

    let unknown_type = package("gem", "own", json!({}));
    check(registry, unknown_type).is(400, "gem");
}

/// Checks how far the package's ownership is proved, and which other host it comes from, if any.
#[track_caller]
fn assert_ownership(registry: &Registry, package: Value, level: &str, host: Option<&str>) {
    let checked = &check(registry, package).ok()["packages"][0];
    assert_eq!(checked["ownership"], level);
    assert_eq!(checked["host"], json!(host));
}

#[test]
fn the_three_levels_and_where_credentials_go() {
    let operators = package_registries();
    let other = package_registries();
    let registry = Registry::start(&format!(
        "--no-worker --npm-url {}/npm --package-token npm=sesame",
        operators.url
    ));
    has(&registry.log(), "pypi (--pypi-url)");
    let npm = |more: Value| package("npm", "own", more);

    let at_operators = npm(json!({"registryBaseUrl": format!("{}/npm/", operators.url)}));
    assert_ownership(&registry, at_operators, "verified", None);

    let at_other = npm(json!({"registryBaseUrl": other.url}));
    assert_ownership(&registry, at_other, "self-attested", Some("127.0.0.1"));

    let argument = json!({"type": "named", "name": "--registry", "value": "https://npm.example"});
    let redirected = npm(json!({"runtimeArguments": [argument]}));
    assert_ownership(&registry, redirected, "self-attested", Some("npm.example"));

    let without_base = package("pypi", "own", json!({}));
    assert_ownership(&registry, without_base, "unchecked", None);

    // The token goes to the operator's package registry, and to no other.
    for request in operators.requests() {
        assert_eq!(request.header("authorization"), "Bearer sesame");
    }
    let requests_to_other = other.requests();
    assert_eq!(requests_to_other.len(), 1);
    assert_eq!(requests_to_other[0].header("authorization"), "");
}

#[test]
fn the_operator_can_require_a_proof() {
    let registry = Registry::start("--no-worker --require-package-proof");

    check(&registry, package("pypi", "own", json!({}))).is(400, "only packages that it can check");
}

#[test]
fn the_operator_can_turn_the_check_off() {
    let registry = Registry::start("--no-worker --no-package-check");

    check(&registry, package("gem", "own", json!({}))).is(200, "unchecked");
}

fn bundle(file: &str) -> Value {
    let url = format!("https://example.com/{file}.mcpb");
    package("mcpb", &url, json!({"fileSha256": "a".repeat(64)}))
}

#[test]
fn a_bundle_has_to_exist() {
    let world = World::new(|request| {
        let is_gone = request.path.contains("gone");
        let status = if is_gone { 404 } else { 302 };
        Reply::empty(status).header("location", "/elsewhere")
    });
    let registry = Registry::start(&format!("--no-worker {}", world.flags));

    check(&registry, bundle("there")).is(200, "self-attested");
    check(&registry, bundle("gone")).is(400, "status: 404");

    // Nothing is downloaded, and the redirect is not followed.
    for request in world.site.requests() {
        assert_eq!(request.method, "HEAD");
        assert_ne!(request.path, "/elsewhere");
    }
}

const ETAG: &str = "\"1\"";

/// GitHub's API, and two icons that each claim the wrong media type.
fn github_and_icons(request: &Request) -> Reply {
    const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x10\x08\x06\0\0\0";
    const SVG: &str = "<svg xmlns='http://www.w3.org/2000/svg'><script/></svg>";

    match request.path.as_str() {
        "/icon.svg" => Reply::bytes("image/png", SVG),
        "/icon.png" => Reply::bytes("text/html", PNG),
        "/repos/acme/limited" => Reply::empty(403).header("retry-after", "600"),
        _ => repository_or_readme(request),
    }
}

fn repository_or_readme(request: &Request) -> Reply {
    const HOSTILE_README: &str = "\
        # Finds narwhals\n\
        <script>alert(1)</script>\n\n\
        ![x](https://tracker.example/x.png) [a](javascript:alert(1)) &#x202e;";

    if is_conditional(request) {
        return Reply::empty(304);
    }
    let reply = match request.path.as_str() {
        "/repos/acme/app" => Reply::json(json!({
            "stargazers_count": 4321,
            "license": {"spdx_id": "MIT"},
            "archived": true,
            "owner": {"login": "acme"},
        })),
        _ => Reply::bytes("text/plain", HOSTILE_README),
    };
    reply.header("etag", ETAG)
}

fn is_conditional(request: &Request) -> bool {
    request.header("if-none-match") == ETAG
}

fn is_for_the_api(request: &Request) -> bool {
    request.path.starts_with("/repos")
}

fn is_for_the_icon(request: &Request) -> bool {
    request.path == "/icon.png"
}

fn count_requests(mock: &Mock, condition: fn(&Request) -> bool) -> usize {
    mock.requests().into_iter().filter(condition).count()
}

/// A document that names a repository of the GitHub account `acme`.
fn with_repository(name: &str, repository: &str) -> Value {
    let url = format!("https://github.com/acme/{repository}");
    let members = json!({"repository": {"url": url, "source": "github"}});
    with(entry(name, "1.0.0"), members)
}

fn what_others_say(db: Db) {
    let registries = package_registries();
    let github = Mock::new(github_and_icons);
    let icons = ["svg", "png"].map(|kind| json!({"src": format!("{}/icon.{kind}", github.url)}));
    let app = with_repository("io.github.acme/app", "app");
    let packages = ["npm", "pypi"].map(|kind| package(kind, "own", json!({})));
    db.import(&[
        with(app, json!({"icons": icons})),
        with_repository("org.other/copy", "app"),
        with(entry(NAME, "1.0.0"), json!({"packages": packages})),
    ]);

    let registry = db.serve(&format!(
        "--crawl all --github-token sesame --github-api-url {} --npm-url {1}/npm --pypi-url {1}",
        github.url, registries.url
    ));

    // A README can be searched, but not under a name that only points at the repository.
    registry.finds("narwhals", "io.github.acme/app");
    registry.finds("zeppelins", NAME);

    // A mention in a README is no match once some server is about that word.
    let about_zeppelins = json!({"description": "Books zeppelins"});
    registry.publish(&with(entry("org.other/airships", "1"), about_zeppelins));
    let found = || each(&registry.search("zeppelins")["hits"], "/name");
    until("only it matches", || found() == ["org.other/airships"]);

    until("the copy's page has its repository", || {
        let page = registry.get("/servers/org.other/copy");
        page.text.contains("not shown to be the publisher")
    });
    assert_eq!(registry.search("narwhals")["total"], 1);

    check_the_pages(&registry);
    check_manners_towards_github(&registry, &github);
}

fn check_the_pages(registry: &Registry) {
    let page = registry.get("/servers/io.github.acme/app");
    page.is(200, "4321")
        .is(200, "archived")
        .is(200, "<h3>Finds narwhals</h3>")
        .is(200, "[U+202E]");
    lacks(&page.text, "alert(1)");
    lacks(&page.text, "tracker.example");
    lacks(&page.text, "not shown to be the publisher");

    // The bytes decide what an icon is, so the SVG is refused and the PNG is served.
    let icon = registry.get("/servers/io.github.acme/app/icon");
    icon.is(200, "IHDR");
    assert_eq!(icon.header("content-type"), "image/png");

    registry
        .get(&format!("/servers/{NAME}"))
        .is(200, "deprecated: Use 3")
        .is(200, "as yanked")
        .is(200, "own 3.0.0");
}

fn check_manners_towards_github(registry: &Registry, github: &Mock) {
    let route = format!("POST {X}/servers/io.github.acme%2Fapp/crawl");
    let refresh = || registry.send(&route, registry.admin(), &Value::Null).ok();

    refresh();
    until("conditional requests", || {
        count_requests(github, is_conditional) == 2
    });

    // The token goes to the API, and to nothing else.
    for request in github.requests() {
        let has_token = request.header("authorization") == "Bearer sesame";
        assert_eq!(has_token, is_for_the_api(&request), "{}", request.path);
    }

    registry.publish(&with_repository("org.other/limited", "limited"));
    until("the rate limit is met", || {
        count_requests(github, |request| request.path.ends_with("limited")) == 1
    });
    until("the queue is empty", || {
        let metrics = registry.get("/metrics");
        metrics.text.contains("depth{kind=\"facts\"} 0")
    });

    // While the limit lasts, a refresh leaves the API alone and keeps what it said before.
    let api_requests = count_requests(github, is_for_the_api);
    let icon_requests = count_requests(github, is_for_the_icon);
    refresh();
    until("the icon is fetched again", || {
        count_requests(github, is_for_the_icon) > icon_requests
    });
    assert_eq!(count_requests(github, is_for_the_api), api_requests);
    registry.get("/servers/io.github.acme/app").is(200, "4321");
}
