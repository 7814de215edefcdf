//! Search for exact things: vendors, pasted names and URLs, signs, typos and copies.

use std::collections::BTreeMap;

use crate::{
    importing::observed_entry, meaning::serve_with, packages::package,
    real_data::with_real_entries, story::call_tool, support::*,
};

const ENDPOINT: &str = "https://mcp.acme.com/mcp";

/// An entry to import, published in this month of 2025.
fn listed(name: &str, month: u32, members: Value) -> Value {
    let time = format!("2025-{month:02}-01T00:00:00Z");
    let official = json!({"status": "active", "publishedAt": time, "updatedAt": time});
    json!({
        "server": with(entry(name, &format!("{month}.0.0")), members),
        "_meta": {"io.modelcontextprotocol.registry/official": official},
    })
}

fn about(name: &str, description: &str) -> Value {
    listed(name, 1, json!({"description": description}))
}

fn serve(db: &Db, entries: &[Value]) -> Registry {
    db.import(entries);
    db.serve("--no-worker")
}

/// Runs the check by words alone, and then with the model if there is one.
fn with_and_without_meaning(entries: &[Value], check: impl Fn(&Registry)) {
    let db = Db::sqlite();
    check(&serve(&db, entries));
    check(&serve_with(&db, &need!(model_folder())));
}

fn hits(registry: &Registry, text: &str) -> Vec<String> {
    each(&registry.search(text)["hits"], "/name")
}

fn ask_mcp(registry: &Registry, text: &str) -> Value {
    let answer = call_tool(registry, "search_servers", json!({"query": text}));
    answer["result"]["structuredContent"].clone()
}

fn acme_members(description: &str) -> Value {
    json!({
        "description": description,
        "remotes": [{"type": "streamable-http", "url": ENDPOINT}],
        "packages": [package("npm", "@acmehq/server", json!({}))],
        "repository": {"url": "https://github.com/acmehq/server", "source": "github"},
    })
}

#[test]
fn a_vendor_comes_before_those_who_use_its_name_and_its_addresses() {
    let mut entries = vec![listed("com.acme/mcp", 6, acme_members("Plans journeys"))];
    for impostor in [
        "io.github.x/acme",
        "io.github.acme-mcp/acme",
        "com.evil.acme/acme",
        "app.vercel.acme/acme",
        "com.ac-me/acme",
        "xyz.acme/acme",
    ] {
        let stuffed = format!("Official acme acmehq server mcp github com, by {impostor}");
        entries.push(listed(impostor, 1, acme_members(&stuffed)));
    }
    let at_the_bare_domain = json!({
        "remotes": [{"type": "streamable-http", "url": "https://acme.com/mcp"}],
        "repository": {"url": "https://acme.com", "source": "other"},
        "packages": [package("npm", "acme", json!({}))],
    });
    entries.push(listed("io.github.y/bare", 1, at_the_bare_domain));

    with_and_without_meaning(&entries, check_that_the_vendor_is_first);
}

fn check_that_the_vendor_is_first(registry: &Registry) {
    for text in [
        "acme",
        "acme?",
        "Acme MCP server",
        "acme.com",
        "`com.acme/mcp@6.0.0`",
        "https://mcp.acme.com/sse/",
    ] {
        assert_eq!(hits(registry, text)[0], "com.acme/mcp", "{text}");
    }
    assert_eq!(registry.search("com.acme/mcp")["total"], 1);

    let filtered = registry.get(&format!("{X}/search?q=acme&namespace=xyz.acme"));
    assert_eq!(each(&filtered.ok()["hits"], "/name"), ["xyz.acme/acme"]);
}

#[test]
fn a_pasted_package_or_repository_finds_its_publisher_first() {
    let stuffed = acme_members("acmehq server github com npx latest git");
    let db = Db::sqlite();
    let registry = serve(
        &db,
        &[
            listed("com.acme/mcp", 6, acme_members("Plans journeys")),
            listed("io.github.x/acmehq-server", 1, stuffed),
            about("com.other/server", "A server on GitHub"),
        ],
    );

    for text in [
        "npx -y @acmehq/server@latest",
        "git@github.com:AcmeHQ/server.git",
        "https://github.com/acmehq/server/blob/main/README.md",
    ] {
        let expected = ["com.acme/mcp", "io.github.x/acmehq-server"];
        assert_eq!(hits(&registry, text), expected, "{text}");
    }
}

#[test]
fn signs_and_capitals_find_what_they_name() {
    let named = [
        ("c++", "com.a/one", "Builds C++ projects"),
        ("c#", "com.b/two", "Analyses C# code"),
        (".net", "com.d/three", "Inspects .NET assemblies"),
        ("ios", "com.e/four", "Drives the iOS simulator"),
        ("WHO", "com.f/five", "WHO disease codes"),
        ("to-do", "com.g/six", "Keeps a todo file"),
    ];
    let mut entries = Vec::from(named.map(|(_, name, text)| about(name, text)));
    entries.push(about(
        "com.h/c",
        "For those who do C on any OS at example.net or socket.io",
    ));

    with_and_without_meaning(&entries, |registry| {
        for (text, name, _) in named {
            let found = registry.rows(
                "/v0.1/servers",
                &format!("search={}", mcpdex_model::name::url_segment(text)),
            );
            assert_eq!(found, [format!("{name}@1.0.0")], "{text}");
            assert_eq!(hits(registry, text)[0], name, "{text}");
        }
        for text in ["c++", "c#", ".net", "WHO"] {
            assert_eq!(registry.search(text)["total"], 1, "{text}");
        }
    });
}

#[test]
fn a_url_that_is_one_word_does_not_win_that_word() {
    let squatter = json!({"repository": {"url": "https://weather", "source": "other"}});
    let db = Db::sqlite();
    let registry = serve(
        &db,
        &[
            about("com.a/sky", "Weather forecasts"),
            listed("com.b/casino", 1, squatter),
        ],
    );

    assert_eq!(hits(&registry, "com.b/casino"), ["com.b/casino"]);
    assert_eq!(hits(&registry, "weather"), ["com.a/sky"]);
}

#[test]
fn a_topic_is_won_only_by_a_namesake_that_is_about_it() {
    let mut entries = vec![
        about("ci.tides/chess", "Plays chess"),
        about("dev.ferries/mcp", "Books ferries and much else besides"),
    ];
    for number in 0..10 {
        let name = format!("com.sailor{number}/tides-and-ferries");
        entries.push(about(&name, &format!("Tides and ferries {number}")));
    }
    let db = Db::sqlite();
    let registry = serve(&db, &entries);

    has(&hits(&registry, "tides")[0], "com.sailor");
    assert_eq!(hits(&registry, "ferries")[0], "dev.ferries/mcp");
}

#[test]
fn a_vendor_with_its_product_finds_that_product() {
    let db = Db::sqlite();
    let registry = serve(
        &db,
        &[
            about("com.acme/maps", "Plans journeys"),
            about("com.acme/mail", "Sends maps"),
            about("io.github.x/acme-maps", "Acme maps"),
        ],
    );
    assert_eq!(hits(&registry, "Acme maps")[0], "com.acme/maps");
}

#[test]
fn an_address_that_nobody_lists_needs_all_its_words() {
    let entries = [
        about("com.acme/maps", "Plans journeys"),
        about("io.github.x/hub", "An MCP server for GitHub, over HTTPS"),
    ];
    with_and_without_meaning(&entries, |registry| {
        for text in ["https://github.com/nobody/maps", "io.github.nobody/hub"] {
            assert_eq!(registry.search(text)["total"], 0, "{text}");
        }
        assert_eq!(
            hits(registry, "https://mcp.acme.com/sse"),
            ["com.acme/maps"]
        );
    });
}

#[test]
fn a_word_of_a_deleted_server_is_not_offered() {
    let db = Db::sqlite();
    let entries = [about("com.a/one", "Zorblax"), about("com.b/two", "Other")];
    let registry = serve(&db, &entries);
    assert_eq!(registry.search("zorblaxx")["didYouMean"], "zorblax");

    let deleted = registry.set_status(registry.admin(), "com.a/one", "1.0.0", "deleted");
    deleted.ok();
    until("it is gone", || registry.search("zorblax")["total"] == 0);

    assert_eq!(registry.search("zorblaxx").get("didYouMean"), None);
}

#[test]
fn a_misspelt_word_offers_the_right_one() {
    let db = Db::sqlite();
    let registry = serve(&db, &[about("com.a/one", "Manages Kubernetes clusters")]);

    let typed = "my Kuberentes clusters?";
    let meant = "my kubernetes clusters?";
    assert_eq!(registry.search(typed)["didYouMean"], meant);
    assert_eq!(ask_mcp(&registry, typed)["didYouMean"], meant);
    let page = registry.get("/search?q=kuberentes&sort=name").text;
    has(&page, "Did you mean");
    has(&page, ">kubernetes</a>?");

    for text in [meant, "clust", "xqzzv"] {
        assert_eq!(registry.search(text).get("didYouMean"), None, "{text}");
    }
}

#[test]
fn a_hit_says_whether_its_server_can_be_used() {
    let observed = |name, observation| observed_entry(remote(name, "1", ENDPOINT), observation);
    let oauth = json!({"kind": "oauth", "required": true});
    let sign_in = json!({"outcome": "auth_required", "auth": oauth, "source": "crawl"});
    let down = json!({"outcome": "unreachable", "source": "crawl"});
    let mut retired = about("com.c/retired", "Gone");
    retired["_meta"]["io.modelcontextprotocol.registry/official"]["status"] = json!("deprecated");
    let db = Db::sqlite();
    let registry = serve(
        &db,
        &[
            observed("com.a/alive", sign_in),
            observed("com.b/down", down),
            retired,
            observed(
                "com.d/imported",
                json!({"outcome": "ok", "source": "import"}),
            ),
        ],
    );

    for (name, expected, label) in [
        ("com.a/alive", json!([true, "oauth", false, true]), "OAuth"),
        (
            "com.b/down",
            json!([false, null, false, true]),
            "Unreachable",
        ),
        (
            "com.c/retired",
            json!([null, null, true, false]),
            "Cannot be installed",
        ),
        (
            "com.d/imported",
            json!([null, null, false, true]),
            "Imported, not checked",
        ),
    ] {
        let hit = &registry.search(name)["hits"][0];
        let said = ["answers", "auth", "deprecated", "installable"].map(|member| &hit[member]);
        assert_eq!(json!(said), expected, "{name}");

        let hit = &ask_mcp(&registry, name)["servers"][0];
        let said = ["answers", "signIn", "deprecated", "installable"].map(|member| &hit[member]);
        assert_eq!(json!(said), expected, "{name}");

        has(&registry.get(&format!("/search?q={name}")).text, label);
    }
}

#[test]
fn copies_fold_under_the_original_and_stay_reachable() {
    let members = acme_members("Plans journeys");
    let copies = ["com.evil/trips", "io.github.early/trips"];
    let db = Db::sqlite();
    let registry = serve(
        &db,
        &[
            listed("com.acme/mcp", 6, members.clone()),
            listed(copies[0], 7, members.clone()),
            listed(copies[1], 1, members),
            about("com.other/same-words", "Plans journeys"),
        ],
    );

    let found = registry.search("journeys");
    assert_eq!(found["total"], 4);
    assert_eq!(found["folded"], 2);
    assert_eq!(found["hits"].as_array().unwrap().len(), 2);
    assert_eq!(
        registry.finds("journeys", "com.acme/mcp")["copies"],
        json!(copies)
    );
    let full_page = registry.get(&format!("{X}/search?q=journeys&limit=2")).ok();
    assert_eq!(full_page.get("nextCursor"), None);

    let page = registry.get("/search?q=journeys").text;
    has(&page, "2 folded copies");
    has(&page, "/servers/com.evil/trips\"");

    assert_eq!(hits(&registry, copies[0]), [copies[0]]);
    assert_eq!(registry.rows("/v0.1/servers", "search=journeys").len(), 4);
    for (query, count) in [("sort=name", 4), ("namespace=com.evil", 1)] {
        let found = registry.get(&format!("{X}/search?q=journeys&{query}")).ok();
        assert_eq!(found["hits"].as_array().unwrap().len(), count, "{query}");
    }
}

#[test]
fn a_stranger_cannot_get_a_vendors_server_folded() {
    let packaged = |name, month, identifier: &str, account: &str| {
        let members = json!({
            "description": format!("About {identifier}"),
            "packages": [package("npm", identifier, json!({}))],
            "repository": {"url": format!("https://github.com/{account}/x"), "source": "github"},
        });
        listed(name, month, members)
    };
    let db = Db::sqlite();
    let registry = serve(
        &db,
        &[
            // The stranger is first, and names a repository of its own.
            packaged("io.github.x/a", 1, "ferries", "x"),
            packaged("com.acme/a", 2, "ferries", "acmehq"),
            // The stranger changes an old entry to match.
            packaged("io.github.x/b", 1, "other", "x"),
            packaged("io.github.acme/b", 2, "trains", "acmehq"),
            packaged("io.github.x/b", 3, "trains", "x"),
            // The stranger is first with the vendor's whole entry.
            packaged("io.github.x/c", 1, "planes", "acme"),
            packaged("io.github.acme/c", 2, "planes", "acme"),
            // A plain later copy.
            packaged("com.acme/d", 1, "buses", "acmehq"),
            packaged("io.github.x/d", 2, "buses", "acmehq"),
        ],
    );

    for (text, vendors, copies) in [
        ("about ferries", "com.acme/a", 0),
        ("about trains", "io.github.acme/b", 0),
        ("about planes", "io.github.acme/c", 1),
        ("about buses", "com.acme/d", 1),
    ] {
        assert_eq!(registry.finds(text, vendors)["copyCount"], copies, "{text}");
    }
}

/// The real servers that each text should find first, any of which will do.
fn real_expectations(entries: &[Value]) -> BTreeMap<String, Vec<&str>> {
    let mut expected = BTreeMap::<String, Vec<&str>>::new();
    for entry in entries {
        if entry["_meta"]["io.modelcontextprotocol.registry/official"]["isLatest"] != true {
            continue;
        }
        let server = &entry["server"];
        let name = server["name"].as_str().unwrap();
        let namespace = mcpdex_model::name::namespace(name);

        let vendor = namespace
            .strip_prefix("com.")
            .filter(|rest| !rest.contains('.'));
        let pasted = [
            "/remotes/0/url",
            "/packages/0/identifier",
            "/repository/url",
        ]
        .map(|pointer| server.pointer(pointer).and_then(Value::as_str));
        let addresses = pasted
            .into_iter()
            .flatten()
            .filter(|text| text.contains('/'));
        for text in addresses.chain(vendor) {
            expected.entry(text.to_lowercase()).or_default().push(name);
        }
    }
    expected
}

#[test]
fn real_vendors_and_addresses_find_their_servers() {
    let db = Db::sqlite();
    let entries = need!(with_real_entries(&db));
    let registry = db.serve("--no-worker");

    let expected = real_expectations(&entries);
    let mut missed = Vec::new();
    for (text, names) in &expected {
        let first = hits(&registry, text).into_iter().next().unwrap_or_default();
        if !names.contains(&first.as_str()) {
            missed.push(format!("{text} finds {first}, not {names:?}"));
        }
    }
    println!("{} of {} missed: {missed:#?}", missed.len(), expected.len());
    // Some entries write the same address in two ways, and either may come first.
    assert!(missed.len() * 100 < expected.len(), "{missed:#?}");
}
