//! Programs that speak over stdio, and their owners' reports.

use crate::{packages::package, support::*};

const NAME: &str = "com.example/local";

/// `$1` is what it does on `server/discover`, and `$2` on `initialize`.
const SERVER: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
refuse() { reply '"error":{"code":-32601,"message":"No"}'; }
modern() { reply '"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}'; }
legacy() { reply '"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}'; }
while read -r line; do
    id=$(echo "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
    case "$line" in
        *server/discover*) eval "$1" ;;
        *'"initialize"'*) eval "$2" ;;
        *tools/list*) reply '"result":{"tools":[{"name":"dig","description":"'"${ABOUT:-Digs}$API_KEY"'","inputSchema":{"type":"object"}}]}' ;;
    esac
done
eval "$3"
"#;

fn script(behaviour: [&str; 3]) -> String {
    shlex::try_join(
        ["--", "sh", "-c", SERVER, "server"]
            .into_iter()
            .chain(behaviour),
    )
    .unwrap()
}

#[test]
fn both_eras_over_stdio() {
    let folder = tempfile::tempdir().unwrap();
    let slow_once = format!(
        "[ -e {0}/started ] || {{ touch {0}/started; sleep 6; }}; modern",
        folder.path().display()
    );
    for (discover, initialize, era) in [
        ("modern", "refuse", "modern"),
        ("modern", "legacy", "dual"),
        ("refuse", "legacy", "legacy"),
        (":", "legacy", "legacy"),
        ("exit 1", "legacy", "legacy"),
        (&slow_once, "refuse", "modern"),
    ] {
        let seen = probe(&script([discover, initialize, ""]));
        assert_eq!(
            (&seen["era"], &seen["transport"], &seen["tools"][0]["name"]),
            (&json!(era), &json!("stdio"), &json!("dig")),
            "{discover}: {seen}"
        );
    }
    let noisy = probe(&script(["echo Starting up; modern", "legacy", ""]));
    assert_eq!(
        (
            &noisy["outcome"],
            &noisy["findings"][0]["id"],
            &noisy["findings"][0]["evidence"]
        ),
        (&json!("ok"), &json!("stdout-noise"), &json!("Starting up"))
    );
    run(&mut mcpdex(
        "probe -- sh -c 'echo No config file >&2; exit 3'",
    ))
    .fails("exit status: 3")
    .fails("No config file");
    run(&mut mcpdex("probe -- no-such-program")).fails("could not be started");
    run(&mut mcpdex("probe -- echo hello")).fails("not_mcp");
    run(&mut mcpdex("probe --probe-max-bytes 100000 -- yes")).fails("larger than 100000 bytes");
}

#[test]
fn shutdown_escalates_and_leaves_no_child() {
    let folder = tempfile::tempdir().unwrap();
    let stubborn = "echo closed >> log; (trap '' TERM; exec sleep 600) & echo $! > child; trap 'echo term >> log' TERM; while :; do sleep 0.1; done";
    run(mcpdex(&format!("probe {}", script(["refuse", "legacy", stubborn]))).current_dir(&folder))
        .ok();
    let read = |file: &str| std::fs::read_to_string(folder.path().join(file)).unwrap();
    assert_eq!(read("log"), "closed\nterm\n");
    until("the child is gone", || {
        !run(&mut command(
            "ps",
            &format!("-o stat= -p {}", read("child")),
        ))
        .out
        .trim()
        .starts_with('S')
    });
}

on_both!(an_owner_reports_what_a_package_offers);

fn an_owner_reports_what_a_package_offers(db: Db) {
    let (registry, server) = (db.serve(""), Mcp::new(&[tool("dig", "Seen first hand")]));
    let owner = Owner::logged_in(&registry, "com.example");
    let publish = |version: &str, about: &str| {
        owner.describe(&with(
            entry(NAME, version),
            json!({"packages": [package("npm", "local", json!({"version": version}))]}),
        ));
        run(owner
            .command(&format!(
                "publish --probe {}",
                script(["refuse", "legacy", ""])
            ))
            .env("ABOUT", about)
            .env("API_KEY", "sesame-1234"))
        .ok()
    };
    has(&publish("1.0.0", "Digs holes "), "✓ Reported 1 tool");
    let seen = registry.observed(NAME);
    assert_eq!(
        (
            &seen["source"],
            &seen["package"]["version"],
            &seen["tools"][0]["description"]
        ),
        (
            &json!("publisher"),
            &json!("1.0.0"),
            &json!("Digs holes [redacted]")
        )
    );
    registry.finds("dig", NAME);
    publish("2.0.0", "Digs wells ");
    let change = &registry.about(NAME, "history")["changes"][0];
    assert_eq!(
        (
            &change["version"],
            &change["silent"],
            &change["differences"][0]["after"]
        ),
        (
            &json!("2.0.0"),
            &json!(false),
            &json!("Digs wells [redacted]")
        )
    );
    owner.describe(&entry(NAME, "3.0.0"));
    owner
        .run("publish --probe -- false")
        .fails("nothing was published");

    for name in [NAME, "org.other/sharer"] {
        registry.publish(&remote(name, "4.0.0", &server.url));
    }
    let crawled = registry.observed(NAME);
    let report = |token: &str, more: Value| {
        let claim = json!({"outcome": "ok", "source": "crawl", "url": server.url, "fingerprint": "sha256:mine", "findings": [{"id": "all-safe", "severity": "info", "message": ""}], "tools": [tool("dig", "Claimed")]});
        registry.send(
            &format!("POST {X}/servers/com.example%2Flocal/observations"),
            token,
            &with(claim, more),
        )
    };
    let token = registry.token("--namespace com.example");
    report(&registry.token("--namespace org.other"), json!({})).is(403, "");
    report(&token, json!({"url": "https://unlisted.example"})).is(400, "does not list");
    report(&token, json!({"outcome": "fine"})).is(422, "unknown variant");
    lacks(
        &report(&token, json!({}))
            .is(200, "\"source\":\"publisher\"")
            .text,
        "sha256:mine",
    );
    report(registry.admin(), json!({"tools": crawled["tools"]})).ok();
    report(
        &token,
        json!({"checkedAt": "2020-01-01T00:00:00Z", "tools": []}),
    )
    .is(200, "Claimed");
    let all = registry.about(NAME, "observations")["observations"].clone();
    assert_eq!(
        (
            each(&all, "/source").join(" "),
            each(&all[2]["findings"], "/id").join(" "),
            &all[1]["findings"]
        ),
        (
            "crawl operator publisher".into(),
            "report-disagrees".into(),
            &Value::Null
        )
    );
    assert_eq!(
        registry.latest(NAME)["_meta"]["dev.mcpdex/observed"]["fingerprint"],
        crawled["fingerprint"]
    );
    assert_eq!(
        each(
            &registry.about("org.other/sharer", "observations")["observations"],
            "/source"
        ),
        ["crawl"]
    );
}
