//! `search` and `add`.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use super::{Project, load_real_advisories, npx};
use crate::{lookup::local, support::*};

const NAME: &str = "com.example/notes";

fn registry() -> Registry {
    let mut notes = local(NAME, "1.2.0", "npm", "notes");
    notes["packages"][0]["environmentVariables"] =
        json!([{"name": "NOTES_KEY", "isSecret": true, "isRequired": true}]);

    let db = Db::sqlite();
    db.import(&[
        notes,
        local("org.other/mail", "1.0.16", "npm", "postmark-mcp"),
    ]);
    db.serve("--no-worker --rate-limit off")
}

#[test]
fn each_client_gets_the_server_once_and_an_audit_finds_it() {
    let registry = registry();
    registry.finds("notes", NAME);
    has(&Project::new(&registry.url).run("search notes").ok(), NAME);

    let in_project =
        "claude-code vscode cursor codex gemini windsurf zed opencode copilot-cli kiro";
    let for_user = "claude-desktop vscode cursor codex gemini windsurf zed cline goose pi opencode copilot-cli kiro";
    for (clients, flag) in [(in_project, ""), (for_user, "--user")] {
        for client in clients.split(' ') {
            let project = Project::new(&registry.url);
            let add = format!("add {NAME} --client {client} {flag}");
            has(&project.run(&add).ok(), "Added");
            has(&project.run(&add).ok(), "already has");

            let report = project.run(&format!("audit --format json --fail-on warning {flag}"));
            assert_eq!(
                report.json()["servers"][0]["listed"],
                json!([NAME]),
                "{add}"
            );
            report.ok();
        }
    }
}

#[test]
fn every_other_byte_stays_and_so_do_a_link_and_its_mode() {
    let registry = registry();
    let project = Project::new(&registry.url);
    let before = "\u{FEFF}// Ours\r\n{\r\n\t\"servers\": {\r\n\t\t\"old\": {\"url\": \"https://a.example/?private\"} // why\r\n\t},\r\n}";
    project.write(".vscode/real.json", before);
    let real = project.folder.path().join(".vscode/real.json");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, real.with_file_name("mcp.json")).unwrap();

    let diff = project
        .run(&format!("add {NAME} --client vscode --dry-run"))
        .ok();
    has(&diff, "+\t\t\t\t\"notes@1.2.0\"");
    lacks(&diff, "private");
    assert_eq!(project.read(".vscode/real.json"), before);

    lacks(
        &project.run(&format!("add {NAME} --client vscode")).ok(),
        "With .mcp.json",
    );
    let after = project.read(".vscode/real.json");
    has(&after, "\"NOTES_KEY\": \"${input:NOTES_KEY}\"\r\n");
    has(&after, "\"password\": true");
    let mut remaining = after.chars();
    assert!(
        before.chars().all(|old| remaining.any(|new| new == old)),
        "{after}"
    );
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_refusal_writes_nothing_and_says_why() {
    let registry = registry();
    need!(load_real_advisories(&registry.db));
    let collection = "slug = 'approved'\nservers = [{name = 'com.example/*'}]";
    registry
        .db
        .run_with_file("collection apply FILE", collection)
        .ok();
    let project = Project::new(&registry.url);
    let add = |rest: &str| project.run(&format!("add --client claude-code {rest}"));
    let approved = format!("--registry {}/c/approved", registry.url);

    add("org.other/mail").fails("malware");
    add("org.other/none").fails("does not list");
    add(&format!("org.other/mail {approved}"))
        .fails("does not serve org.other/mail; it is reported as malware");
    add(&format!("org.other/none {approved}")).fails("ask for it");
    let mistyped = add(&format!("{NAME} {approved}x"));
    has(&mistyped.err, "no registry or collection");
    assert_eq!(add(&format!("{NAME} --key=")).code, 2);
    add(&format!("{NAME} --user")).fails("claude mcp add --scope user notes");
    assert_eq!(project.run(&format!("add {NAME} --client goose")).code, 2);
    assert!(!project.has_file(".mcp.json"));
    has(&project.run(&format!("search notes {approved}")).ok(), NAME);

    for (text, why) in [
        ("{\n\"mcpServers\": {".to_owned(), ".mcp.json:2: "),
        (json!({"bare": npx("a")}).to_string(), "at the top level"),
        (
            json!({"mcpServers": {"notes": npx("a")}}).to_string(),
            "--key",
        ),
    ] {
        project.write(".mcp.json", &text);
        add(NAME).fails(why);
        assert_eq!(project.read(".mcp.json"), text);
    }
    add(&format!("{NAME} --key mine {approved}")).ok();
    project
        .run(&format!("audit {approved}"))
        .fails("error[not-allowed]: notes: ");
}

#[test]
fn a_package_of_another_index_is_that_server_only_at_that_index() {
    let mut notes = local(NAME, "1.2.0", "npm", "notes");
    notes["packages"][0]["registryBaseUrl"] = json!("https://npm.example");
    let db = Db::sqlite();
    db.import(&[notes]);
    let registry = db.serve("--no-worker");
    let project = Project::new(&registry.url);
    let audited = || project.run("audit --format json").json()["servers"][0].take();

    project
        .run(&format!("add {NAME} --client claude-code"))
        .ok();
    project.run("lock").ok();
    project.run("audit").ok();
    assert_eq!(audited()["listed"], json!([NAME]));
    assert_eq!(
        audited()["identity"]["registryBaseUrl"],
        "https://npm.example"
    );

    project.write(
        ".mcp.json",
        project
            .read(".mcp.json")
            .replace("npm.example", "other.example"),
    );
    assert_eq!(audited()["identity"], Value::Null);
    project.run("audit").fails("not-locked");
}

#[test]
fn a_link_out_of_the_project_is_not_written_through() {
    let registry = registry();
    let project = Project::new(&registry.url);
    let outside = Project::new(&registry.url);
    outside.configure(json!({"a": npx("a")}));
    let before = outside.read(".mcp.json");
    let from = project.folder.path();
    let to = outside.folder.path();
    symlink(to.join(".mcp.json"), from.join(".mcp.json")).unwrap();
    symlink(to, from.join(".cursor")).unwrap();

    for client in ["claude-code", "cursor"] {
        project
            .run(&format!("add {NAME} --client {client}"))
            .fails("out of the project");
    }
    let index = Mock::new(|_| Reply::json(json!({"dist-tags": {"latest": "1.0.0"}})));
    has(
        &project
            .run(&format!("lock --pin --npm-url {}", index.url))
            .ok(),
        "out of the project",
    );
    assert_eq!(outside.read(".mcp.json"), before);
    assert!(!outside.has_file("mcp.json"));

    project
        .run(&format!("add {NAME} --client cursor --user"))
        .ok();
    let mode = to.join("mcp.json").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_disabled_entry_and_a_site_that_is_no_registry_are_named() {
    let registry = registry();
    let project = Project::new(&registry.url);
    let disabled = with(npx("notes@1.2.0"), json!({"disabled": true}));
    project.write(
        ".kiro/settings/mcp.json",
        json!({"mcpServers": {"old": disabled}}).to_string(),
    );
    let add = format!("add {NAME} --client kiro");
    project.run(&add).fails("`old`, but it is disabled");

    let site = Mock::new(|_| Reply::json(json!({})));
    for line in ["search notes", &add] {
        let ran = Project::new(&site.url).run(line);
        has(&ran.err, "check --registry");
        assert_eq!(ran.code, 3);
    }
}
