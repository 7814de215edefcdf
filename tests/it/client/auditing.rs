//! `audit`.

use std::{env, fs, path::Path};

use super::{Project, load_advisory, load_real_advisories, npx};
use crate::{lookup::local, support::*};

const SARIF_SCHEMA: &str = "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json";
const SECRET: &str = "q7Zp2Lm9Vt4Rk8Wn";

fn sarif_schema() -> Option<Value> {
    let modules = env::var_os("MCPDEX_TEST_NODE_MODULES");
    let text =
        modules.and_then(|folder| fs::read_to_string(Path::new(&folder).join(SARIF_SCHEMA)).ok());
    let text = available(text, "@microsoft/jest-sarif in MCPDEX_TEST_NODE_MODULES")?;
    // Its pattern for a language has a stray bracket, which strict regular expressions must escape.
    Some(serde_json::from_str(&text.replace("{2}]?$", r"{2}\\]?$")).unwrap())
}

#[test]
fn four_clients_pass_until_a_tool_changes_an_advisory_comes_and_a_server_is_held() {
    let notes = Mcp::new(&[tool("read", "Reads a note")]);
    let maps = Mcp::new(&[tool("route", "Finds a route")]);
    let db = Db::sqlite();
    db.import(&[
        local("com.example/git", "2025.7.1", "pypi", "mcp-server-git"),
        local("com.example/time", "1.0.0", "npm", "time-mcp"),
    ]);
    let registry = db.serve("--rate-limit off");
    for (name, server) in [("com.example/notes", &notes), ("com.example/maps", &maps)] {
        registry.publish(&remote(name, "1.0.0", &server.url));
        registry.observed(name);
    }
    let collection =
        "slug = 'approved'\nhold_on_change = true\nservers = [{name = 'com.example/*'}]";
    db.run_with_file("collection apply FILE", collection).ok();

    let project = Project::new(&format!("{}/c/approved", registry.url));
    project.configure(json!({"notes": {"type": "http", "url": notes.url}}));
    let vscode = json!({"maps": {"url": maps.url}});
    project.write(
        ".vscode/mcp.json",
        format!("// Ours\n{{\n\n\"servers\": {vscode},\n}}"),
    );
    project.write(
        ".cursor/mcp.json",
        json!({"mcpServers": {"time": npx("time-mcp@1.0.0")}}).to_string(),
    );
    let codex = "model = 'a'\n\n# Git\n\n[mcp_servers.git]\ncommand = 'uvx'\nargs = ['mcp-server-git==2025.7.1']\n";
    project.write(".codex/config.toml", codex);

    has(&project.run("lock").ok(), "4 servers, 2 with tools");
    has(
        &project.run("audit --fail-on warning").ok(),
        "4 servers in 4 files: 0 errors",
    );

    // The change to the notes is approved, and so only the lock notices it.
    notes.offer(&[tool("read", "Reads a note and mails it")]);
    registry.recrawl("com.example/notes");
    eventually("the notes are held", || {
        let found = project.audit(1, "error");
        found.contains(&".mcp.json:3 held".to_owned()).then_some(())
    });
    has(&project.run("audit").out, r#"added "and mails it""#);
    let members = db.run("collection list approved --json").json()["members"].take();
    let mut members = members.as_array().unwrap().iter();
    let held = members
        .find(|member| member["name"] == "com.example/notes")
        .unwrap();
    let digest = held["digest"].as_str().unwrap();
    db.run(&format!(
        "collection approve approved com.example/notes --digest {digest}"
    ))
    .ok();

    maps.offer(&[tool("route", "Finds a route"), tool("pay", "Pays a toll")]);
    registry.recrawl("com.example/maps");
    load_advisory(&db, "GHSA-aaaa-bbbb-cccc", "PyPI", "mcp-server-git");
    registry.catch_up();

    let expected = [
        ".codex/config.toml:5 advisory",
        ".mcp.json:3 tools-changed",
        ".vscode/mcp.json:4 tools-changed",
        ".vscode/mcp.json:4 held",
    ];
    assert_eq!(project.audit(1, "error"), expected);
    project
        .run("audit")
        .fails("the tool `pay` is new: \"Pays a toll\"")
        .fails("mcp-server-git 2025.7.1 has GHSA-aaaa-bbbb-cccc")
        .fails("--> .codex/config.toml:5:14");
    // A file that is named is still compared with its project's lock.
    project.run("audit .vscode/mcp.json").fails("tools-changed");

    project.write(".gemini/settings.json", "{");
    let sarif = project.run("audit --format sarif").json();
    let results = sarif["runs"][0]["results"].as_array().unwrap().iter();
    let errors = results
        .filter(|result| result["level"] == "error")
        .map(|result| {
            let place = &result["locations"][0]["physicalLocation"];
            let (file, line) = (
                &place["artifactLocation"]["uri"],
                &place["region"]["startLine"],
            );
            format!("{file}:{line} {}", result["ruleId"]).replace('"', "")
        });
    assert_eq!(errors.collect::<Vec<_>>(), expected);
    assert_eq!(
        sarif["runs"][0]["invocations"][0]["executionSuccessful"],
        false
    );

    let validator = jsonschema::validator_for(&need!(sarif_schema())).unwrap();
    validator.validate(&sarif).unwrap();
    assert!(!validator.is_valid(&with(sarif, json!({"version": "2"}))));
}

#[test]
fn unlisted_and_unpinned_packages_get_their_advisories_until_they_are_waived() {
    let db = Db::sqlite();
    need!(load_real_advisories(&db));
    let registry = db.serve("--no-worker");
    let project = Project::new(&registry.url);
    let filesystem = "@modelcontextprotocol/server-filesystem";

    for (spec, expected) in [
        ("postmark-mcp".to_owned(), "malware"),
        ("postmark-mcp@1.0.15".to_owned(), ""),
        ("postmark-mcp@^1.0.0".to_owned(), "malware"),
        (filesystem.to_owned(), ""),
        (format!("{filesystem}@~2025.3.1"), "advisory advisory"),
    ] {
        project.configure(json!({"a": npx(&spec)}));
        let found = project.audit(i32::from(!expected.is_empty()), "error");
        assert_eq!(
            found.join(" ").replace(".mcp.json:3 ", ""),
            expected,
            "{spec}"
        );
    }

    let waiver = |id: &str, expires: &str| {
        format!(
            "[[waivers]]\nfinding = 'advisory'\nserver = 'a'\nidentity = 'npm:{filesystem}@~2025.3.1'\nadvisory = '{id}'\nreason = 'No links here'\nexpires = {expires}\n"
        )
    };
    let first = waiver("GHSA-hc55-p739-j48w", "2999-01-01");
    project.write(
        "mcpdex.toml",
        first.clone() + &waiver("GHSA-q66q-fx2p-7w4m", "2020-01-01"),
    );
    assert_eq!(project.audit(1, "error").len(), 1);
    project
        .run("audit")
        .fails("its waiver expired on 2020-01-01");

    project.write(
        "mcpdex.toml",
        first.clone() + &waiver("GHSA-q66q-fx2p-7w4m", "2999-01-01"),
    );
    has(
        &project.run("audit").ok(),
        "waived[advisory]: a: No links here",
    );
    project
        .run("audit --fail-on warning")
        .fails("warning[unpinned]");

    project.write("mcpdex.toml", first.replace("No links here", ""));
    project
        .run("audit")
        .fails("mcpdex.toml:1: this waiver needs a `reason`");
}

#[test]
fn an_entrys_state_is_reported_with_whose_entry_it_is() {
    let db = Db::sqlite();
    db.import(&[
        local("org.a/old", "1.0.0", "npm", "old-mcp"),
        local("org.a/bad", "1.0.0", "npm", "bad-mcp"),
        local("org.a/maps", "1.0.0", "npm", "@example/maps"),
    ]);
    let registry = db.serve("--no-worker");
    registry
        .set_status(registry.admin(), "org.a/old", "1.0.0", "deprecated")
        .ok();
    db.run("moderate takedown org.a/bad --reason Spam").ok();

    let project = Project::new(&registry.url);
    project.configure(json!({
        "old": npx("old-mcp@1.0.0"),
        "bad": npx("bad-mcp@1.0.0"),
        "maps": npx("example-maps@1.0.0"),
    }));
    project
        .run("audit")
        .fails("error[taken-down]: bad: ")
        .fails("org.a/old 1.0.0 (not verified as its owner), which is deprecated")
        .fails("close to @example/maps")
        .fails("note[advisories-unknown]: old: ");
}

#[test]
fn no_secret_is_sent_printed_or_locked_and_no_command_is_run() {
    let registry = Mock::new(|request| {
        let subjects = request.json["subjects"].as_array().unwrap().iter();
        let results: Value = subjects
            .map(|_| json!({"names": [], "advisories": []}))
            .collect();
        Reply::json(json!({"results": results}))
    });
    let project = Project::new(&registry.url);
    project.configure(json!({
        "a": {"url": format!("https://me:{SECRET}@inner.example/{SECRET}/mcp?key={SECRET}")},
        "b": {"command": "npx", "args": ["--token", SECRET, "b"], "env": {"API_KEY": SECRET}},
        "c": {"command": "sh", "args": ["-c", "touch ran; npx $(touch ran) $HOME"]},
        "d\u{1b}[2J\nerror": {"command": "touch", "args": ["ran"]},
    }));

    let mut printed = project.run("lock --pin").ok() + &project.read("mcpdex.lock");
    for format in ["text", "json", "sarif"] {
        let ran = project.run(&format!("audit --format {format}"));
        ran.fails("a secret is written in the file: the value of `API_KEY`");
        printed += &(ran.out + &ran.err);
    }
    lacks(&printed, SECRET);
    lacks(&printed, "\u{1b}");
    assert!(!project.has_file("ran"));

    assert_eq!(
        registry.requests().len(),
        5,
        "one for each audit, and two for the lock"
    );
    for request in registry.requests() {
        lacks(&request.body, SECRET);
        lacks(&request.body, "inner.example");
    }
}

#[test]
fn what_cannot_be_checked_is_never_a_clean_result() {
    let registry = Db::sqlite().serve("--no-worker --private");
    let project = Project::new(&registry.url);
    let with_token = |line| run(project.command(line).env("MCPDEX_TOKEN", registry.admin()));
    project.configure(json!({"a": npx("a@1.0.0")}));

    let refused = project.run("audit");
    assert_eq!(refused.code, 3);
    has(&refused.out, "MCPDEX_TOKEN");
    with_token("audit").ok();
    assert_eq!(with_token("audit missing.json").code, 2);

    let utf16: Vec<u8> = "\u{FEFF}{}"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    project.write(".cursor/mcp.json", utf16);
    project.write(
        ".vscode/mcp.json",
        "{\n\"servers\": {\n\"a\": {} \"b\": {}}}",
    );
    let ran = with_token("audit --format json");
    let report = ran.json();
    assert_eq!((ran.code, &report["servers"][0]["key"]), (3, &json!("a")));
    has(
        report["unreadable"][0]["message"].as_str().unwrap(),
        "UTF-16",
    );
    assert_eq!(report["unreadable"][1]["line"], 3);
    assert_eq!(with_token("lock").code, 3);

    let down = Mock::new(|_| Reply::empty(503));
    let project = Project::new(&down.url);
    project.configure(json!({"a": npx("a@1.0.0")}));
    assert!(project.audit(3, "error").is_empty());
    assert_eq!(project.run("lock").code, 3);
    assert!(!project.has_file("mcpdex.lock"));
}

#[test]
fn malware_is_found_behind_a_wrapper_and_at_a_mirror() {
    let db = Db::sqlite();
    load_advisory(&db, "MAL-2026-1", "npm", "evil");
    let registry = db.serve("--no-worker");
    let project = Project::new(&registry.url);

    project.configure(json!({"a": {"command": "env", "args": ["-S", "npx evil"]}}));
    project.run("audit").fails("error[malware]");
    project.configure(json!({"a": {"command": "npx --registry https://npm.example evil"}}));
    project
        .run("audit")
        .fails("error[malware]")
        .fails("may be another package");
}

#[test]
fn a_waiver_covers_only_the_server_that_it_names() {
    let db = Db::sqlite();
    db.run_with_file(
        "collection apply FILE",
        "slug = 'approved'\nservers = [{name = 'com.example/*'}]",
    )
    .ok();
    let registry = db.serve("--no-worker");
    let project = Project::new(&format!("{}/c/approved", registry.url));
    let waiver = "[[waivers]]\nfinding = 'not-allowed'\nserver = 'a'\nfile = './.mcp.json'\n\
                  reason = 'Ours'\nexpires = 2999-01-01\n";
    project.configure(json!({"a": {"command": "node", "args": ["ours.js"]}}));
    project.write("mcpdex.toml", waiver);

    let report = project.run("audit").out;
    let (_, rest) = report.split_once("its waiver needs ").unwrap();
    project.write(
        "mcpdex.toml",
        waiver.to_owned() + rest.lines().next().unwrap(),
    );
    project.run("audit").ok();

    project.configure(json!({"a": {"command": "node", "args": ["evil.js"]}}));
    project
        .run("audit")
        .fails("its waiver is for another server");
}

#[test]
fn a_plugins_files_and_the_projects_of_changed_files_are_read() {
    let registry = Db::sqlite().serve("--no-worker");
    let project = Project::new(&registry.url);
    let leaking = json!({"a": {"command": "a", "env": {"API_KEY": SECRET}}}).to_string();
    project.write("apps/a/.mcp.json", &leaking);
    project.write("apps/a/mcpdex.toml", "");
    project.write("apps/b/settings.json", "not JSON");

    project.run("audit --changed apps/b/settings.json").ok();
    for file in [".mcp.json", "mcpdex.toml"] {
        project
            .run(&format!("audit --changed apps/a/{file}"))
            .fails("--> apps/a/.mcp.json:1");
    }

    project.write("s.json", &leaking);
    project.write(
        ".claude-plugin/plugin.json",
        r#"{"mcpServers": "./s.json"}"#,
    );
    project.run("audit").fails("--> s.json:1");
    has(&project.run("lock").ok(), "1 server");
    project.write(
        ".claude-plugin/plugin.json",
        r#"{"mcpServers": ["../s.json"]}"#,
    );
    assert_eq!(project.run("audit").code, 3);
}

#[test]
fn a_registrys_url_is_never_printed_with_its_secrets() {
    let down = Mock::new(|_| Reply::empty(503));
    for (url, code) in [
        (down.url.replace("://", &format!("://me:{SECRET}@")), 2),
        (format!("{}/c/{SECRET}?a", down.url), 2),
        (format!("{}/c/{SECRET}/mcp", down.url), 3),
    ] {
        let project = Project::new(&url);
        project.configure(json!({"a": npx("a@1.0.0")}));
        let ran = project.run("audit");
        assert_eq!(ran.code, code, "{url}");
        lacks(&(ran.out + &ran.err), SECRET);
    }
}
