//! Who owns a package, and what package registries and GitHub say of a server.

use std::time::Duration;

use crate::support::*;

const NAME: &str = "com.example/tool";

/// Every kind of registry in one. A package's name says how it behaves, and only 1.0.0 exists.
fn registries() -> Mock {
    Mock::new(|request| {
        let (path, origin) = (request.path.as_str(), request.origin());
        let marker = if path.contains("foreign") {
            "com.example/toolbox"
        } else {
            NAME
        };
        let readme = format!("# Hello\n<!-- mcp-name: {marker} -->");
        match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            _ if path.contains("busy") => Reply::empty(429),
            _ if path.contains("broken") => Reply::empty(500),
            _ if path.contains("slow") => Reply::empty(200).after(Duration::from_secs(60)),
            _ if path.contains("missing") || path.contains("2.0.0") => Reply::empty(404),
            ["nuget"] => Reply::json(json!({"resources": [
                {"@type": "ReadmeUriTemplate/6.13.0", "@id": format!("{origin}/readme/{{lower_id}}/{{lower_version}}")},
                {"@type": "PackageBaseAddress/3.0.0", "@id": format!("{origin}/versions/")},
            ]})),
            ["versions", ..] => Reply::json(json!({"versions": ["1.0.0"]})),
            ["readme", ..] => Reply::bytes("text/plain", readme),
            ["api", "v1", "crates", id, _, "readme"] => {
                Reply::json(json!({"url": format!("{origin}/readme/{id}")}))
            }
            ["pypi", ..] => Reply::json(
                json!({"info": {"description": readme, "version": "1.0.0", "yanked": true}}),
            ),
            ["token"] => Reply::json(json!({"token": "pull"})),
            ["v2", ..] if request.header("authorization") != "Bearer pull" => Reply::empty(401)
                .header(
                    "www-authenticate",
                    &format!("Bearer realm=\"{origin}/token\",service=\"s\""),
                ),
            ["v2", _, "manifests", "1.0.0"] => Reply::json(
                json!({"manifests": [{"digest": "arm", "platform": {"os": "linux", "architecture": "arm64"}}, {"digest": "amd", "platform": {"os": "linux", "architecture": "amd64"}}]}),
            ),
            ["v2", _, "manifests", digest] => Reply::json(json!({"config": {"digest": digest}})),
            ["v2", _, "blobs", "amd"] => Reply::json(
                json!({"config": {"Labels": {"io.modelcontextprotocol.server.name": marker}}}),
            ),
            ["npm", _] => Reply::json(
                json!({"dist-tags": {"latest": "3.0.0"}, "readme": "Spots zeppelins", "versions": {"1.0.0": {"mcpName": marker, "deprecated": "Use 3"}}}),
            ),
            _ => Reply::json(json!({"mcpName": marker})),
        }
    })
}

pub fn package(kind: &str, identifier: &str, more: Value) -> Value {
    with(
        json!({"registryType": kind, "identifier": identifier, "version": "1.0.0", "transport": {"type": "stdio"}}),
        more,
    )
}

fn check(registry: &Registry, package: Value) -> Answer {
    registry.send(
        &format!("POST {X}/publish-check"),
        registry.admin(),
        &with(entry(NAME, "1.0.0"), json!({"packages": [package]})),
    )
}

#[test]
fn each_type_is_checked_at_the_operators_base() {
    let mock = registries();
    let flags = format!(
        "--npm-url {0}/npm --pypi-url {0} --nuget-url {0}/nuget --cargo-url {0} --oci-url {0}",
        mock.url
    );
    let registry = Registry::start(&format!("--no-worker --provider-timeout 2s {flags}"));
    lacks(&registry.log(), "no base URL");
    for (kind, line) in [
        ("npm", "mcpName"),
        ("pypi", "mcp-name: com.example/tool`"),
        ("nuget", "mcp-name: com.example/tool`"),
        ("cargo", "as visible text"),
        ("oci", "LABEL io.modelcontextprotocol"),
    ] {
        let check = |id: &str, version: &str| match kind {
            "oci" => check(
                &registry,
                package(
                    kind,
                    &format!("127.0.0.1:{}/{id}:{version}", mock.port),
                    json!({"version": null}),
                ),
            ),
            _ => check(&registry, package(kind, id, json!({"version": version}))),
        };
        assert_eq!(
            check("own", "1.0.0").ok()["packages"][0]["ownership"],
            "verified",
            "{kind}"
        );
        check("foreign", "1.0.0").is(400, "package 0").is(400, line);
        check("missing", "1.0.0")
            .is(400, "not found")
            .is(400, "status: 404");
        check("own", "2.0.0").is(
            400,
            if kind == "oci" {
                "status: 404"
            } else {
                "the package exists"
            },
        );
        for outage in ["busy", "broken", "slow"] {
            lacks(
                &check(outage, "1.0.0").is(400, "try again later").text,
                "not found",
            );
        }
    }
    check(&registry, package("npm", "@scope/own", json!({}))).ok();
    assert!(
        mock.requests()
            .iter()
            .any(|request| request.path == "/npm/@scope%2Fown/1.0.0")
    );
    let sum = json!("a".repeat(64));
    for (package, why) in [
        (package("npm", "own", json!({"version": null})), "version"),
        (
            package("pypi", "own", json!({"fileSha256": sum})),
            "fileSha256",
        ),
        (package("oci", "acme/own", json!({})), "version"),
        (
            package("mcpb", "https://example.com/a.mcpb", json!({})),
            "fileSha256",
        ),
        (package("gem", "own", json!({})), "gem"),
    ] {
        check(&registry, package).is(400, why);
    }
}

#[test]
fn the_three_levels_and_where_credentials_go() {
    let (own, other) = (registries(), registries());
    let registry = Registry::start(&format!(
        "--no-worker --npm-url {}/npm --package-token npm=sesame",
        own.url
    ));
    has(&registry.log(), "pypi (--pypi-url)");
    let level = |package: Value| {
        let checked = &check(&registry, package).ok()["packages"][0];
        format!("{} {}", checked["ownership"], checked["host"])
    };
    assert_eq!(
        level(package(
            "npm",
            "own",
            json!({"registryBaseUrl": format!("{}/npm/", own.url)})
        )),
        r#""verified" null"#
    );
    assert_eq!(
        level(package("npm", "own", json!({"registryBaseUrl": other.url}))),
        r#""self-attested" "127.0.0.1""#
    );
    let redirected = json!({"runtimeArguments": [{"type": "named", "name": "--registry", "value": "https://npm.example"}]});
    assert_eq!(
        level(package("npm", "own", redirected)),
        r#""self-attested" "npm.example""#
    );
    assert_eq!(
        level(package("pypi", "own", json!({}))),
        r#""unchecked" null"#
    );
    assert!(
        own.requests()
            .iter()
            .all(|request| request.header("authorization") == "Bearer sesame")
    );
    assert_eq!(
        other
            .requests()
            .iter()
            .map(|request| request.header("authorization").to_owned())
            .collect::<Vec<_>>(),
        [""]
    );
    check(
        &Registry::start("--no-worker --require-package-proof"),
        package("pypi", "own", json!({})),
    )
    .is(400, "only packages that it can check");
    check(
        &Registry::start("--no-worker --no-package-check"),
        package("gem", "own", json!({})),
    )
    .is(200, "unchecked");
}

#[test]
fn a_bundle_has_to_exist() {
    let world = World::new(|request| {
        Reply::empty(if request.path.contains("gone") {
            404
        } else {
            302
        })
        .header("location", "/elsewhere")
    });
    let registry = Registry::start(&format!("--no-worker {}", world.flags));
    let bundle = |file: &str| {
        check(
            &registry,
            package(
                "mcpb",
                &format!("https://example.com/{file}.mcpb"),
                json!({"fileSha256": "a".repeat(64)}),
            ),
        )
    };
    bundle("there").is(200, "self-attested");
    bundle("gone").is(400, "status: 404");
    assert!(
        world
            .site
            .requests()
            .iter()
            .all(|request| request.method == "HEAD" && request.path != "/elsewhere")
    );
}

fn what_others_say(db: Db) {
    const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x10\x08\x06\0\0\0";
    let (packages, github) = (
        registries(),
        Mock::new(|request| {
            match request.path.as_str() {
        "/icon.svg" => Reply::bytes("image/png", "<svg xmlns='http://www.w3.org/2000/svg'><script/></svg>"),
        "/icon.png" => Reply::bytes("text/html", PNG),
        "/repos/acme/limited" => Reply::empty(403).header("retry-after", "600"),
        _ if request.header("if-none-match") == "\"1\"" => Reply::empty(304),
        "/repos/acme/app" => Reply::json(json!({"stargazers_count": 4321, "license": {"spdx_id": "MIT"}, "archived": true, "owner": {"login": "acme"}})).header("etag", "\"1\""),
        _ => Reply::bytes("text/plain", "# Finds narwhals\n<script>alert(1)</script>\n\n![x](https://tracker.example/x.png) [a](javascript:alert(1)) &#x202e;").header("etag", "\"1\""),
    }
        }),
    );
    let listing = |name: &str, repository: &str| {
        with(
            entry(name, "1.0.0"),
            json!({"repository": {"url": format!("https://github.com/acme/{repository}"), "source": "github"}}),
        )
    };
    let icons = ["svg", "png"].map(|kind| json!({"src": format!("{}/icon.{kind}", github.url)}));
    db.import(&[
        with(listing("io.github.acme/app", "app"), json!({"icons": icons})),
        listing("org.other/copy", "app"),
        with(
            entry(NAME, "1.0.0"),
            json!({"packages": [package("npm", "own", json!({})), package("pypi", "own", json!({}))]}),
        ),
    ]);
    let registry = db.serve(&format!(
        "--crawl all --github-token sesame --github-api-url {} --npm-url {1}/npm --pypi-url {1}",
        github.url, packages.url
    ));
    registry.finds("narwhals", "io.github.acme/app");
    registry.finds("zeppelins", NAME);
    until("the copy's page has its repository", || {
        registry
            .get("/servers/org.other/copy")
            .text
            .contains("not shown to be the publisher")
    });
    assert_eq!(registry.search("narwhals")["total"], 1);
    let page = registry.get("/servers/io.github.acme/app");
    page.is(200, "4321")
        .is(200, "archived")
        .is(200, "<h3>Finds narwhals</h3>")
        .is(200, "[U+202E]");
    [
        "alert(1)",
        "tracker.example",
        "not shown to be the publisher",
    ]
    .iter()
    .for_each(|part| lacks(&page.text, part));
    assert_eq!(
        registry
            .get("/servers/io.github.acme/app/icon")
            .is(200, "IHDR")
            .header("content-type"),
        "image/png"
    );
    registry
        .get(&format!("/servers/{NAME}"))
        .is(200, "deprecated: Use 3")
        .is(200, "as yanked")
        .is(200, "own 3.0.0");

    let refresh = || {
        registry
            .send(
                &format!("POST {X}/servers/io.github.acme%2Fapp/crawl"),
                registry.admin(),
                &Value::Null,
            )
            .ok()
    };
    let count = |holds: fn(&Request) -> bool| {
        github
            .requests()
            .iter()
            .filter(|request| holds(request))
            .count()
    };
    refresh();
    until("conditional requests", || {
        count(|request| request.header("if-none-match") == "\"1\"") == 2
    });
    assert_eq!(
        count(|request| request.path.starts_with("/repos")
            != (request.header("authorization") == "Bearer sesame")),
        0
    );
    registry.publish(&listing("org.other/limited", "limited"));
    until("the rate limit is met", || {
        count(|request| request.path.ends_with("limited")) == 1
    });
    until("the queue is empty", || {
        registry
            .get("/metrics")
            .text
            .contains("depth{kind=\"facts\"} 0")
    });
    let (asked, icons) = (
        count(|request| request.path.starts_with("/repos")),
        count(|request| request.path == "/icon.png"),
    );
    refresh();
    until("the icon is fetched again", || {
        count(|request| request.path == "/icon.png") > icons
    });
    assert_eq!(count(|request| request.path.starts_with("/repos")), asked);
    registry.get("/servers/io.github.acme/app").is(200, "4321");
}

on_both!(what_others_say);
