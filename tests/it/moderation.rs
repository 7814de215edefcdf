use crate::support::*;

const NAME: &str = "com.example/app";

on_both!(takedowns_blocks_and_successors, erased_text_is_nowhere);

fn takedowns_blocks_and_successors(db: Db) {
    let registry = db.serve("--no-worker");
    let owner = registry.token("--namespace com.example");
    for (name, version) in [
        (NAME, "1.0.0"),
        (NAME, "2.0.0"),
        ("com.example/next", "1"),
        ("com.examples/other", "1"),
    ] {
        registry.publish(&entry(name, version));
    }
    let act =
        |token: &str, body: Value| registry.send(&format!("POST {X}/moderation"), token, &body);
    let rows = |line: &str| {
        run(db
            .command(&format!("moderate {line}"))
            .env("USER", "operator1"))
        .ok();
        registry.get("/readyz").ok();
        registry.rows("/v0.1/servers", "version=latest").join(" ")
    };
    act(&owner, json!({"action": "block", "target": "com.example"})).is(403, "");
    act(
        registry.admin(),
        json!({"action": "takedown", "target": NAME}),
    )
    .is(400, "needs a reason");
    assert_eq!(
        rows("takedown COM.example/app --version 2.0.0 --reason Malware"),
        "com.example/app@1.0.0 com.example/next@1 com.examples/other@1"
    );
    registry
        .set_status(&owner, NAME, "2.0.0", "active")
        .is(403, "only an administrator");
    registry.publish(&entry("com.example/next", "2"));
    registry
        .set_status(&owner, "com.example/next", "2", "deleted")
        .ok();
    assert_eq!(
        rows("takedown com.example --reason Spam"),
        "com.examples/other@1"
    );
    registry
        .get(&format!("/servers/{NAME}"))
        .is(404, "taken down by an administrator")
        .is(404, "Malware");
    registry
        .set_status(&owner, "com.example/next", "2", "active")
        .is(403, "only an administrator");
    registry
        .try_publish(&owner, &entry("com.example/again", "1"))
        .is(403, "Spam");
    assert_eq!(
        rows("restore com.example"),
        "com.example/app@1.0.0 com.example/next@1 com.examples/other@1"
    );
    act(
        registry.admin(),
        json!({"action": "block", "target": "com.example", "reason": "Under review"}),
    )
    .ok();
    registry
        .try_publish(&owner, &entry(NAME, "3.0.0"))
        .is(403, "Under review");
    rows("successor com.example/app com.example/next");
    registry
        .get(&format!("/servers/{NAME}"))
        .is(200, "Go to its successor, com.example/next");
    assert_eq!(
        registry.latest(NAME)["_meta"][OFFICIAL]["status"],
        "deprecated"
    );

    let changes = registry.changes();
    let acts = each(&changes, "/kind")
        .into_iter()
        .zip(each(&changes, "/actor"))
        .filter(|(kind, _)| !matches!(kind.as_str(), "status" | "published" | "refreshed"));
    let acts: Vec<_> = acts
        .map(|(kind, actor)| {
            format!(
                "{kind} {}",
                actor.trim_end_matches(|c: char| actor.starts_with("token") && c != ':')
            )
        })
        .collect();
    assert_eq!(
        acts,
        [
            "taken_down cli:operator1",
            "taken_down cli:operator1",
            "restored cli:operator1",
            "blocked token:",
            "successor cli:operator1"
        ]
    );
}

fn files_holding(folder: &std::path::Path, text: &str) -> usize {
    let holds = |path: std::path::PathBuf| match std::fs::read(&path) {
        Ok(bytes) => usize::from(String::from_utf8_lossy(&bytes).contains(text)),
        Err(_) => files_holding(&path, text),
    };
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| holds(entry.path()))
        .sum()
}

fn erased_text_is_nowhere(db: Db) {
    const UNLAWFUL: &str = "qzunlawfulqz";
    let (registry, server) = (db.serve(""), Mcp::new(&[tool("say", UNLAWFUL)]));
    let listed = with(
        remote(NAME, "1", &server.url),
        json!({"description": UNLAWFUL}),
    );
    registry.publish(&listed);
    registry.publish(&entry("com.example/innocent", "1"));
    registry.observed(NAME);
    db.run_with_file(
        "collection apply FILE",
        "slug = 'all'\nhold_on_change = true\nservers = [{name = 'com.example'}]",
    )
    .ok();
    server.offer(&[tool("say", &format!("{UNLAWFUL} again"))]);
    registry.recrawl(NAME);
    registry
        .send(
            &format!("PATCH {}/1/status", versions_path(NAME)),
            registry.admin(),
            &json!({"status": "deprecated", "statusMessage": UNLAWFUL}),
        )
        .ok();
    registry.finds(UNLAWFUL, NAME);
    assert!(files_holding(&db.path("data/index"), UNLAWFUL) > 0);

    db.run(&format!("moderate erase {NAME} --reason 'Court order'"))
        .ok();
    db.import(&[
        json!({"server": listed, "_meta": {"dev.mcpdex/observations": [{"outcome": "ok", "instructions": UNLAWFUL}]}}),
    ]);
    until("the index is rebuilt", || {
        registry.search(UNLAWFUL)["total"] == 0 && registry.search("innocent")["total"] == 1
    });
    let everything = [
        db.run("export").ok(),
        registry.changes().to_string(),
        registry
            .get("/c/all/v0.1/servers?include_deleted=true")
            .text,
        registry.get("/feed.atom").text,
    ]
    .concat();
    lacks(&everything, UNLAWFUL);
    has(&everything, "Court order");
    assert_eq!(files_holding(&db.path("data"), UNLAWFUL), 0);
}
