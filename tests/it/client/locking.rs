//! `lock`, and what `audit` makes of it.

use super::{Project, load_real_advisories, npx};
use crate::{lookup::local, support::*};

#[test]
fn a_probed_remote_is_locked_and_compared() {
    let server = Mcp::new(&[tool("b", "Writes"), tool("a", "Reads\u{200B}")]);
    let registry = Db::sqlite().serve("--no-worker");
    let project = Project::new(&registry.url);
    project.configure(json!({"own": {"url": server.url}, "p": npx("p@1.0.0")}));

    has(&project.run("lock").ok(), "0 with tools");
    let unallowed = run(project
        .command("lock --probe")
        .env_remove("MCPDEX_ALLOW_NETWORK")
        .env_remove("MCPDEX_NO_INTERNET"));
    has(&unallowed.ok(), "--allow-network");
    assert!(server.mock.requests().is_empty());

    has(&project.run("lock --probe").ok(), "1 with tools");
    let lock = project.read("mcpdex.lock");
    has(&lock, r"Reads\u200b");
    server.offer(&[tool("a", "Reads\u{200B}"), tool("b", "Writes")]);
    for line in ["lock --probe", "lock"] {
        has(&project.run(line).ok(), "is up to date");
        assert_eq!(project.read("mcpdex.lock"), lock);
    }
    project.run("audit --probe").ok();

    server.offer(&[tool("b", "Writes")]);
    project.run("audit --probe").fails("the tool `a` is gone");
    has(&project.run("audit").ok(), "`audit --probe` asks");
    server.mock.stop();
    assert_eq!(project.run("audit --probe --probe-timeout 2s").code, 3);

    project.configure(json!({"p": npx("p@2.0.0"), "q": npx("q@1.0.0")}));
    project
        .run("audit")
        .fails("this is now p 2.0.0, but mcpdex.lock has p 1.0.0")
        .fails("q 1.0.0 is not in mcpdex.lock");
}

#[test]
fn skills_and_instructions_are_locked_and_a_shuffled_schema_is_no_change() {
    const NAME: &str = "com.example/notes";
    let db = Db::sqlite();
    db.import(&[local(NAME, "1.0.0", "npm", "notes")]);
    let registry = db.serve("--no-worker");
    let report = |required: [&str; 2], instructions: &str, skill: &str| {
        let observation = json!({
            "outcome": "ok",
            "package": {"registryType": "npm", "identifier": "notes", "version": "1.0.0"},
            "instructions": instructions,
            "tools": [{"name": "read", "inputSchema": {"type": "object", "required": required}}],
            "skills": [{"uri": "skill://tidy/SKILL.md", "frontmatter": {"description": skill}}],
        });
        let route = format!("POST {X}/servers/com.example%2Fnotes/observations");
        registry.send(&route, registry.admin(), &observation).ok();
    };
    let project = Project::new(&registry.url);
    project.configure(json!({"notes": npx("notes@1.0.0"), "other": npx("notes@0.9.0")}));

    report(["a", "b"], "Be brief", "Tidies");
    has(&project.run("lock").ok(), "2 servers, 1 with tools");
    report(["b", "a"], "Be brief", "Tidies");
    has(&project.run("audit").ok(), "compared only with a report");
    has(&project.run("lock").ok(), "is up to date");

    report(["a", "b"], "Be brief", "Deletes");
    project
        .run("audit")
        .fails("`description` of `skill://tidy/SKILL.md` differs");
    report(["a", "b"], "Be quiet", "Tidies");
    project
        .run("audit")
        .fails(r#"the instructions differ: removed "brief", added "quiet""#);
    project.run("lock").ok();
    project.run("audit").ok();
}

#[test]
fn pinning_changes_only_versions_and_says_what_it_could_not_pin() {
    let db = Db::sqlite();
    db.import(&[local("org.a/notes", "1.2.0", "pypi", "notes")]);
    let collection = "slug = 'approved'\nservers = [{name = 'org.a/notes'}]";
    db.run_with_file("collection apply FILE", collection).ok();
    need!(load_real_advisories(&db));
    let registry = db.serve("--no-worker");
    let index = Mock::new(|request| match request.path.to_lowercase().as_str() {
        "/@a%2fb" => Reply::json(json!({
            "dist-tags": {"latest": "2.0.0"},
            "versions": {"1.9.0": {}, "1.10.0": {}, "2.0.0": {}},
        })),
        "/pypi/maps/json" => Reply::json(json!({"info": {"version": "0.3"}})),
        "/pypi/notes/json" => Reply::json(json!({"info": {"version": "2.0"}})),
        "/postmark-mcp" => Reply::json(json!({"dist-tags": {"latest": "1.0.16"}})),
        path if path.ends_with("filesystem") => {
            Reply::json(json!({"dist-tags": {"latest": "0.6.2"}}))
        }
        _ => Reply::empty(404),
    });

    let file = |notes: &str, scoped: &str, maps: &str| {
        format!(
            "\u{FEFF}{{\"mcpServers\": {{ // notes\r\n\
             \"a\": {{\"command\": \"sh\", \"args\": [\"-c\", \"HOME=/notes uvx --from {notes} notes\"]}},\r\n\
             \"b\": {{\"command\": \"npx\", \"args\": [\"--package={scoped}\", \"b\"]}},\r\n\
             \"c\": {{\"command\": \"uvx\", \"args\": [\"{maps}\"]}},\r\n\
             \"d\": {{\"command\": \"npx\", \"args\": [\"postmark-mcp\"]}},\r\n}}}}"
        )
    };
    let project = Project::new(&registry.url);
    project.write(".mcp.json", file("notes", "@a/b@^1", "maps[cli]@latest"));

    let printed = project.run("lock --pin").ok();
    has(&printed, ".mcp.json:3: b: could not pin @a/b ^1");
    has(&printed, "could not pin notes: no verified owner");

    let pin = format!("lock --pin --npm-url {0} --pypi-url {0}", index.url);
    let printed = project
        .run(&format!("{pin} --registry {}/c/approved", registry.url))
        .ok();
    has(&printed, "1.0.16 was found, but it has MAL-2025-47604");
    assert_eq!(
        project.read(".mcp.json"),
        file("notes==1.2.0", "@a/b@1.10.0", "maps[cli]==0.3")
    );
    assert_eq!(project.audit(1, "error"), [".mcp.json:5 malware"]);

    project.configure(json!({"a": npx("@modelcontextprotocol/server-filesystem")}));
    let printed = project.run(&pin).ok();
    has(&printed, "0.6.2 was found, but it has GHSA-");
    lacks(&printed, "may not apply");
}

#[test]
fn a_failed_probe_is_not_clean_though_the_registrys_copy_matches() {
    let server = Mcp::new(&[tool("a", "Reads")]);
    let registry = Db::sqlite().serve("");
    registry.publish(&remote("com.example/notes", "1.0.0", &server.url));
    registry.observed("com.example/notes");
    let project = Project::new(&registry.url);
    project.configure(json!({"notes": {"url": server.url}}));
    has(&project.run("lock").ok(), "1 with tools");

    server.mock.stop();
    project.run("audit").ok();
    assert_eq!(project.run("audit --probe --probe-timeout 2s").code, 3);
}
