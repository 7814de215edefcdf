//! Programs that speak over stdio, and their owners' reports.

use crate::{packages::package, support::*};

const NAME: &str = "com.example/local";

/// An MCP server in shell. Its three arguments are the fields of [`Script`].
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

/// The shell commands that [`SERVER`] runs at each point.
struct Script<'a> {
    on_discover: &'a str,
    on_initialize: &'a str,
    on_end_of_input: &'a str,
}

const LEGACY: Script = Script {
    on_discover: "refuse",
    on_initialize: "legacy",
    on_end_of_input: "",
};

impl Script<'_> {
    /// The end of a command line that probes this server.
    fn arguments(&self) -> String {
        let program = ["--", "sh", "-c", SERVER, "server"];
        let behaviour = [self.on_discover, self.on_initialize, self.on_end_of_input];
        shlex::try_join(program.into_iter().chain(behaviour)).unwrap()
    }
}

#[track_caller]
fn assert_era(on_discover: &str, on_initialize: &str, era: &str) {
    let script = Script {
        on_discover,
        on_initialize,
        ..LEGACY
    };

    let observation = probe(&script.arguments());

    let context = format!("{on_discover}: {observation}");
    assert_eq!(observation["era"], era, "{context}");
    assert_eq!(observation["transport"], "stdio", "{context}");
    assert_eq!(observation["tools"][0]["name"], "dig", "{context}");
}

#[test]
fn both_eras_over_stdio() {
    assert_era("modern", "refuse", "modern");
    assert_era("modern", "legacy", "dual");
    assert_era("refuse", "legacy", "legacy");

    // A legacy server may also ignore a method that it does not know, or crash on it.
    assert_era(":", "legacy", "legacy");
    assert_era("exit 1", "legacy", "legacy");

    // A slow first start does not make a modern server look like one that ignores it.
    let folder = tempfile::tempdir().unwrap();
    let slow_once = format!(
        "[ -e {0}/started ] || {{ touch {0}/started; sleep 6; }}; modern",
        folder.path().display()
    );
    assert_era(&slow_once, "refuse", "modern");
}

#[test]
fn other_text_on_stdout_is_a_finding() {
    let noisy = Script {
        on_discover: "echo Starting up; modern",
        ..LEGACY
    };

    let observation = probe(&noisy.arguments());

    assert_eq!(observation["outcome"], "ok");
    assert_eq!(observation["findings"][0]["id"], "stdout-noise");
    assert_eq!(observation["findings"][0]["evidence"], "Starting up");
}

#[test]
fn a_program_that_is_no_server_is_explained() {
    let run_mcpdex = |line: &str| run(&mut mcpdex(line));

    run_mcpdex("probe -- sh -c 'echo No config file >&2; exit 3'")
        .fails("exit status: 3")
        .fails("No config file");
    run_mcpdex("probe -- no-such-program").fails("could not be started");
    run_mcpdex("probe -- echo hello").fails("not_mcp");
    run_mcpdex("probe --probe-max-bytes 100000 -- yes").fails("larger than 100000 bytes");
}

fn is_sleeping(process_id: &str) -> bool {
    let state = run(&mut command("ps", &format!("-o stat= -p {process_id}")));
    state.out.trim().starts_with('S')
}

#[test]
fn shutdown_escalates_and_leaves_no_child() {
    let folder = tempfile::tempdir().unwrap();
    let read = |file: &str| std::fs::read_to_string(folder.path().join(file)).unwrap();
    // Neither the server nor its child ends on SIGTERM.
    let stubborn = Script {
        on_end_of_input: "echo closed >> log; \
            (trap '' TERM; exec sleep 600) & echo $! > child; \
            trap 'echo term >> log' TERM; \
            while :; do sleep 0.1; done",
        ..LEGACY
    };

    let line = format!("probe {}", stubborn.arguments());
    run(mcpdex(&line).current_dir(&folder)).ok();

    assert_eq!(read("log"), "closed\nterm\n");
    until("the child is gone", || !is_sleeping(&read("child")));
}

on_both!(an_owner_reports_what_a_package_offers);

fn an_owner_reports_what_a_package_offers(db: Db) {
    let registry = db.serve("");
    let owner = Owner::logged_in(&registry, "com.example");

    let printed = publish_with_probe(&owner, "1.0.0", "Digs holes ");
    has(&printed, "✓ Reported 1 tool");
    let report = registry.observed(NAME);
    assert_eq!(report["source"], "publisher");
    assert_eq!(report["package"]["version"], "1.0.0");
    assert_eq!(report["tools"][0]["description"], "Digs holes [redacted]");
    registry.finds("dig", NAME);

    // The next version's report is compared with the last.
    publish_with_probe(&owner, "2.0.0", "Digs wells ");
    let change = &registry.about(NAME, "history")["changes"][0];
    assert_eq!(change["version"], "2.0.0");
    assert_eq!(change["silent"], false);
    assert_eq!(change["differences"][0]["after"], "Digs wells [redacted]");

    owner.describe(&entry(NAME, "3.0.0"));
    owner
        .run("publish --probe -- false")
        .fails("nothing was published");

    check_that_a_report_cannot_pass_for_a_crawl(&registry);
}

/// The server describes its tool with this text, and then leaks a secret of its environment.
fn publish_with_probe(owner: &Owner, version: &str, description: &str) -> String {
    let npm = package("npm", "local", json!({"version": version}));
    owner.describe(&with(entry(NAME, version), json!({"packages": [npm]})));

    let mut publish = owner.command(&format!("publish --probe {}", LEGACY.arguments()));
    publish.env("ABOUT", description);
    publish.env("API_KEY", "sesame-1234");
    run(&mut publish).ok()
}

fn check_that_a_report_cannot_pass_for_a_crawl(registry: &Registry) {
    let server = Mcp::new(&[tool("dig", "Seen first hand")]);
    registry.publish(&remote(NAME, "4.0.0", &server.url));
    registry.publish(&remote("org.other/sharer", "4.0.0", &server.url));
    let crawled = registry.observed(NAME);

    let claim = json!({
        "outcome": "ok",
        "source": "crawl",
        "url": server.url,
        "fingerprint": "sha256:mine",
        "findings": [{"id": "all-safe", "severity": "info", "message": ""}],
        "tools": [tool("dig", "Claimed")],
    });
    let route = format!("POST {X}/servers/com.example%2Flocal/observations");
    let report =
        |token: &str, changes: Value| registry.send(&route, token, &with(claim.clone(), changes));
    let owner = registry.token("--namespace com.example");
    let stranger = registry.token("--namespace org.other");

    report(&stranger, json!({})).is(403, "");
    report(&owner, json!({"url": "https://unlisted.example"})).is(400, "does not list");
    report(&owner, json!({"outcome": "fine"})).is(422, "unknown variant");

    // The registry sets the source and the fingerprint itself.
    let accepted = report(&owner, json!({}));
    accepted.is(200, "\"source\":\"publisher\"");
    lacks(&accepted.text, "sha256:mine");
    report(registry.admin(), json!({"tools": crawled["tools"]})).ok();

    // An older report does not replace a newer one.
    let older = json!({"checkedAt": "2020-01-01T00:00:00Z", "tools": []});
    report(&owner, older).is(200, "Claimed");

    // Only the report that differs from the crawl is marked, and the entry shows the crawl.
    let all = &registry.about(NAME, "observations")["observations"];
    assert_eq!(each(all, "/source"), ["crawl", "operator", "publisher"]);
    assert_eq!(all[1]["findings"], Value::Null);
    assert_eq!(each(&all[2]["findings"], "/id"), ["report-disagrees"]);
    let summary = &registry.latest(NAME)["_meta"]["dev.mcpdex/observed"];
    assert_eq!(summary["fingerprint"], crawled["fingerprint"]);

    // Another server on the same URL shows none of the reports.
    let sharer = registry.about("org.other/sharer", "observations");
    assert_eq!(each(&sharer["observations"], "/source"), ["crawl"]);
}
