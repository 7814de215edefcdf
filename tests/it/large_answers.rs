//! Reads stay small in memory, however much a stranger has stored, and their answers stay complete.

use std::collections::HashSet;

use crate::support::*;

const NAME: &str = "com.example/large";
const OWN_PATH: &str = "/v0.1/x/dev.mcpdex/servers/com.example%2Flarge";
const MB: usize = 1 << 20;

on_both!(
    a_long_list_of_versions_is_streamed,
    a_page_of_huge_entries_ends_early,
    huge_observations_are_streamed,
    a_short_allow_list_of_huge_entries_is_streamed,
);

/// A document that is at least this long, with a URL of its own.
fn padded(name: &str, version: &str, bytes: usize) -> Value {
    let url = format!("https://large.example/{version}");
    let padding = json!({"websiteUrl": format!("https://large.example/{}", "x".repeat(bytes))});
    with(remote(name, version, &url), padding)
}

fn is_streamed(answer: &Answer) -> bool {
    answer.header("content-length").is_empty() && answer.header("etag").is_empty()
}

fn apply_collection(registry: &Registry) {
    let collection = json!({"slug": "all", "servers": [{"name": "com.example/*"}]});
    let route = format!("PUT {X}/collections/all");
    registry.send(&route, registry.admin(), &collection).ok();
}

/// The most memory that the registry has held so far. Only Linux tells.
fn peak_bytes(registry: &Registry) -> Option<usize> {
    let path = format!("/proc/{}/status", registry.process.0.id());
    let status = std::fs::read_to_string(path).ok()?;
    let line = status.lines().find(|line| line.starts_with("VmHWM:"))?;
    let kilobytes: usize = line.split_whitespace().nth(1)?.parse().ok()?;
    Some(kilobytes << 10)
}

#[test]
fn eight_lists_of_ten_thousand_versions_take_little_memory() {
    let db = Db::sqlite();
    let versions = (0..10_000).map(|number| padded(NAME, &format!("1.0.{number}"), 1500));
    db.import(&versions.collect::<Vec<_>>());
    let registry = db.serve("--no-worker");
    registry.finds("large", NAME);
    let before = need!(available(peak_bytes(&registry), "Linux"));

    let route = format!("GET {}{}", registry.url, versions_path(NAME));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let list = fetch(&route, &[], "").unwrap().ok();
                assert_eq!(list["metadata"]["count"], 10_000);
            });
        }
    });

    let growth = peak_bytes(&registry).unwrap() - before;
    assert!(growth < 64 * MB, "{} MB", growth / MB);
}

fn a_long_list_of_versions_is_streamed(db: Db) {
    // Many share a date, one in ten is deleted, and some are too long for the query of a list.
    let mut entries = Vec::new();
    let mut dated = Vec::new();
    for number in 0..330 {
        let version = format!("1.0.{number}");
        let date = format!("2020-01-{:02}T00:00:00Z", 1 + number % 7);
        let status = if number % 10 == 9 {
            "deleted"
        } else {
            "active"
        };
        let bytes = if number % 4 == 0 { 20_000 } else { 10 };
        entries.push(json!({
            "server": padded(NAME, &version, bytes),
            "_meta": {OFFICIAL: {"status": status, "publishedAt": date}},
        }));
        if status == "active" {
            dated.push((date, version));
        }
    }
    dated.sort();
    let newest_first: Vec<_> = dated
        .into_iter()
        .rev()
        .map(|(_, version)| version)
        .collect();
    entries.push(entry("com.example/small", "1"));
    db.import(&entries);
    let registry = db.serve("--no-worker");
    apply_collection(&registry);

    for prefix in ["", "/c/all"] {
        let answer = registry.get(&format!("{prefix}{}", versions_path(NAME)));
        assert!(is_streamed(&answer));
        let list = answer.ok();
        assert_eq!(each(&list["servers"], "/server/version"), newest_first);
        assert_eq!(list["metadata"], json!({"count": newest_first.len()}));
    }
    let with_deleted = registry.get(&format!("{}?include_deleted=true", versions_path(NAME)));
    assert_eq!(with_deleted.ok()["metadata"]["count"], 330);

    let small = registry.get(&versions_path("com.example/small"));
    assert!(small.header("etag").starts_with("W/"));

    let allowed = registry.get("/c/all/managed-settings.json").ok();
    let urls = each(&allowed["allowedMcpServers"], "/serverUrl");
    assert_eq!(urls.len(), newest_first.len());
    assert_eq!(urls.iter().collect::<HashSet<_>>().len(), urls.len());
    assert_export_is_complete(&registry);
    assert_is_gzipped_on_request(&registry, &versions_path(NAME));
}

fn assert_is_gzipped_on_request(registry: &Registry, path: &str) {
    let client = reqwest::Client::builder()
        .no_proxy()
        .no_gzip()
        .tls_certs_only([]);
    let request = client
        .build()
        .unwrap()
        .get(format!("{}{path}", registry.url));
    let gzipped = RUNTIME.block_on(async {
        let response = request
            .header("accept-encoding", "gzip")
            .send()
            .await
            .unwrap();
        assert_eq!(response.headers()["content-encoding"], "gzip");
        response.bytes().await.unwrap()
    });

    let unpacked = std::io::read_to_string(flate2::read::GzDecoder::new(&gzipped[..])).unwrap();
    assert!(unpacked == registry.get(path).text);
}

fn assert_export_is_complete(registry: &Registry) {
    let served = registry.get(&format!("{X}/export")).text;
    let (_position, entries) = served.split_once('\n').unwrap();
    assert!(entries == registry.db.run("export").ok());
}

fn a_page_of_huge_entries_ends_early(db: Db) {
    let names: Vec<_> = (0..8).map(|number| format!("{NAME}{number}")).collect();
    let entries: Vec<_> = names
        .iter()
        .map(|name| padded(name, "1", 900_000))
        .collect();
    db.import(&entries);
    let registry = db.serve("--no-worker");
    registry.finds("large7", &names[7]);

    for query in [
        "",
        "search=large",
        "search=large&version=latest",
        "search=arg",
    ] {
        let first = registry.get(&format!("/v0.1/servers?limit=100&{query}"));
        assert!(first.text.len() < 3 * MB, "{query}");

        let all = registry.walk("/v0.1/servers", 100, query);
        let mut walked = each(&all, "/server/name");
        walked.sort();
        assert_eq!(walked, names, "{query}");
        assert!(all[0]["server"]["websiteUrl"].as_str().unwrap().len() > 900_000);
    }
}

fn long_tools(count: usize, round: usize) -> Vec<Value> {
    let description = format!("{round} {}", "x".repeat(9000));
    let tools = (0..count).map(|number| tool(&format!("tool{number}"), &description));
    tools.collect()
}

fn report(registry: &Registry, observation: &Value) {
    let route = format!("POST {OWN_PATH}/observations");
    registry.send(&route, registry.admin(), observation).ok();
}

fn huge_observations_are_streamed(db: Db) {
    let urls = ["a", "b", "c"].map(|path| format!("https://large.example/{path}"));
    let headers = json!([{"name": "X-Key", "isSecret": true}]);
    let remotes = urls
        .each_ref()
        .map(|url| json!({"type": "sse", "url": url, "headers": headers}));
    let registry = db.serve("--no-worker");
    registry.publish(&with(entry(NAME, "1"), json!({"remotes": remotes})));
    for (round, url) in urls.iter().enumerate() {
        let observation = json!({
            "outcome": "ok",
            "url": url,
            "instructions": "Be brief",
            "auth": {"kind": "api_key", "required": round == 1},
            "tools": long_tools(40, round),
            "prompts": long_tools(10, round),
        });
        report(&registry, &observation);
    }

    let answer = registry.get(&format!("{OWN_PATH}/observations"));
    assert!(is_streamed(&answer));
    let observations = &answer.ok()["observations"];
    assert_eq!(each(observations, "/url"), urls);
    assert!(observations[2]["tools"] == json!(long_tools(40, 2)));
    assert_export_is_complete(&registry);

    let page = registry.get(&format!("{X}/changes?expand=true")).ok();
    assert!(page["changes"][0]["entry"]["_meta"]["dev.mcpdex/observations"] == *observations);

    let steps = registry.about(NAME, "install?client=generic");
    let needs_key = each(&steps["options"], "/settings/0/required");
    assert_eq!(needs_key, ["false", "true", "false"]);

    let params = json!({"name": "describe_server", "arguments": {"name": NAME}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let reply = registry.send("POST /mcp", "", &call).ok();
    let observed = &reply["result"]["structuredContent"]["observed"];
    assert_eq!(observed["toolCount"], 40);
    assert_eq!(observed["tools"][39]["name"], "tool39");
}

fn a_short_allow_list_of_huge_entries_is_streamed(db: Db) {
    let registry = db.serve("--no-worker");
    apply_collection(&registry);

    for (servers, streams) in [(2, false), (8, true)] {
        let entries = (0..servers)
            .map(|number| padded(&format!("{NAME}-{number}"), &format!("{number}"), MB / 2));
        db.import(&entries.collect::<Vec<_>>());
        registry.catch_up();

        for (file, list, length) in [
            ("managed-settings.json", "allowedMcpServers", servers),
            ("kiro.json", "servers", servers),
            ("left-out.json", "leftOut", 0),
        ] {
            let answer = registry.get(&format!("/c/all/{file}"));
            assert_eq!(is_streamed(&answer), streams, "{file}");
            assert_eq!(
                answer.ok()[list].as_array().unwrap().len(),
                length,
                "{file}"
            );
        }
    }

    until("it is cached", || {
        !is_streamed(&registry.get("/c/all/kiro.json"))
    });
    assert_eq!(
        registry.get("/c/all/kiro.json").ok()["servers"]
            .as_array()
            .unwrap()
            .len(),
        8
    );
}
