//! A catalogue that release 0.1.0 wrote opens whole, with its approvals, holds and digests.
//!
//! For each database, `tests/fixtures/format-1-holds.*` holds a dump (`.sql`), the release's export
//! (`.jsonl`), and what it was given and what it answered (`.json`). Never edit or regenerate them.
//! These are the members of the collection `approved`, all in `com.example` but the last:
//!
//! | Member | State |
//! | --- | --- |
//! | `crawled` | Served, with tools, prompts, instructions and OAuth |
//! | `reported` | Served, with the same from its owner's report |
//! | `shared-a`, `shared-b`, `shared-c` | Served, on one URL |
//! | `versions` | Served in three versions |
//! | `pinned` | Served in 1.0.0, though 2.0.0 exists |
//! | `unwatched` | Served; its tools are not known |
//! | `shy` | Served; it was approved again after it opted out of crawling |
//! | `changed` | Held for a changed tool, which the collection `second` has approved |
//! | `reverted` | Held for a changed tool, which has changed back |
//! | `moved` | Held in 2.0.0 for another URL; 1.0.0 is served |
//! | `unapproved` | Held, and never approved |
//! | `excluded` | Excluded by a rule |
//! | `org.sample/imported` | Served, with imported tools, prompts, instructions and OAuth |

mod rare_states;

use std::{fs, path::Path, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use mcpdex_model::{Timestamp, observation::SKILLS_EXTENSION, time::DAY};
use parking_lot::Mutex;
use regex::{Captures, Regex};

use crate::support::*;

on_both!(
    only_the_first_sight_of_skills_holds_nothing,
    old_versions_can_be_looked_up,
    the_data_opens_whole,
    a_new_review_changes_nothing,
    old_digests_approve,
    old_acts_are_in_the_audit_records,
    old_tokens_and_webhooks_work,
    a_changed_tool_shows_the_approved_text,
    approved_prompts_instructions_and_scopes_still_count,
);

const NEW_TEXT: &str = "Changed after the upgrade";

/// Moves the fixture's times to yesterday, because crawled tools go stale after a week.
struct TimeShift {
    /// The day on which the fixture was written.
    from: Timestamp,
    to: Timestamp,
}

impl TimeShift {
    fn to_yesterday(date: &str) -> Self {
        Self {
            from: format!("{date}T00:00:00Z").parse().unwrap(),
            to: Timestamp::from_day((Timestamp::now() - DAY).day()),
        }
    }

    /// Times are RFC 3339 text in JSON, and microseconds in columns.
    fn apply(&self, text: &str) -> String {
        let microseconds = Regex::new(r"\b\d{16}\b").unwrap();
        let shift = |found: &Captures| {
            let time: i64 = found[0].parse().unwrap();
            (time - self.from.0 + self.to.0).to_string()
        };
        let text = text.replace(&self.from.date(), &self.to.date());
        microseconds.replace_all(&text, shift).into()
    }
}

/// The fixture in a database, with the servers that it was crawled from.
struct Upgraded {
    db: Db,
    /// What the release was given, and what it answered.
    release: Value,
    export: String,
    /// By path, the result that an MCP server gives for each method, or its `redirectsTo`.
    mcp_servers: Arc<Mutex<Value>>,
    world: World,
}

impl Upgraded {
    /// Loads the dump as it is. The first command migrates it.
    fn load(db: Db) -> Self {
        let original: Value = serde_json::from_str(&read_fixture(&db, "json")).unwrap();
        let shift = TimeShift::to_yesterday(text(&original["date"]));
        let read = |extension| shift.apply(&read_fixture(&db, extension));

        fs::create_dir_all(db.path("data")).unwrap();
        db.sql(&read("sql"));

        let release: Value = serde_json::from_str(&read("json")).unwrap();
        let mcp_servers = Arc::new(Mutex::new(release["mcpServers"].clone()));
        Self {
            export: read("jsonl"),
            world: start_world(&release, mcp_servers.clone()),
            db,
            release,
            mcp_servers,
        }
    }

    fn serve(&self) -> Registry {
        self.db
            .serve("--no-worker --public-url https://registry.example")
    }

    /// Crawls every endpoint, and sends webhooks.
    fn crawl(&self) {
        let network = &self.world.flags;
        self.db
            .run(&format!("worker --once --recrawl-interval 0s {network}"))
            .ok();
    }

    /// Changes a value in what the MCP server at this path answers.
    fn change(&self, path: &str, pointer: &str) {
        let mut servers = self.mcp_servers.lock();
        *servers[path].pointer_mut(pointer).unwrap() = json!(NEW_TEXT);
    }

    fn change_first_tool(&self, path: &str) {
        self.change(path, "/tools~1list/tools/0/description");
    }

    /// Makes the MCP server at this path redirect to the same path at another origin.
    fn redirect(&self, path: &str, origin: &str) {
        self.mcp_servers.lock()[path]["redirectsTo"] = json!(format!("{origin}{path}"));
    }

    /// This decides every name again.
    fn apply_the_same_files(&self) {
        for file in self.release["collectionFiles"]
            .as_object()
            .unwrap()
            .values()
        {
            let applied = self.db.run_with_file("collection apply FILE", text(file));
            has(&applied.ok(), "Nothing to change");
        }
    }

    fn send_report(&self, report: &Value) {
        let route = format!("POST {X}/servers/com.example%2Freported/observations");
        let token = text(&self.release["ownerToken"]);
        self.serve().send(&route, token, report).ok();
    }

    fn members(&self, slug: &str) -> Value {
        let listed = self.db.run(&format!("collection list {slug} --json"));
        listed.json()["members"].take()
    }

    #[track_caller]
    fn assert_members_are_unchanged(&self) {
        for (slug, expected) in self.release["members"].as_object().unwrap() {
            assert_includes(&self.members(slug), expected, slug);
        }
    }
}

fn read_fixture(db: &Db, extension: &str) -> String {
    let kind = if db.url.is_some() {
        "postgres"
    } else {
        "sqlite"
    };
    let file = format!("tests/fixtures/format-1-holds.{kind}.{extension}");
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap()
}

fn start_world(release: &Value, mcp_servers: Arc<Mutex<Value>>) -> World {
    let documents = release["documents"].clone();
    let world = World::new(move |request| {
        if request.path == "/hook" {
            return Reply::empty(204);
        }
        if let Some(document) = documents.get(&request.path) {
            return Reply::json(document.clone());
        }
        answer_mcp(request, &mcp_servers.lock()[&request.path])
    });
    for (name, record) in release["txtRecords"].as_object().unwrap() {
        world.dns.txt(name, &[text(record)]);
    }
    world
}

fn answer_mcp(request: &Request, results: &Value) -> Reply {
    if request.method != "POST" || results.is_null() {
        return Reply::empty(404);
    }
    let is_declared_host = request.header("host") == "mcp.example.com";
    if is_declared_host && let Some(location) = results["redirectsTo"].as_str() {
        return Reply::empty(307).header("location", location);
    }
    if request.json["id"].is_null() {
        return Reply::empty(202);
    }
    match results.get(request.rpc()) {
        Some(result) => request.result(result.clone()),
        None => request.error(-32601),
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[track_caller]
fn member<'a>(members: &'a Value, name: &str) -> &'a Value {
    let mut members = members.as_array().unwrap().iter();
    members.find(|member| member["name"] == name).unwrap()
}

/// Compares all that the release gave. Objects may have gained members since.
#[track_caller]
fn assert_includes(actual: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(members) => {
            for (key, expected) in members {
                let place = format!("{place}/{key}");
                // Categories are not stored, and the release chose them by a worse rule.
                if place.ends_with("/categories") || place.ends_with("/facets/category") {
                    continue;
                }

                if key == "pending" {
                    assert_still_pending(&actual[key], expected, &place);
                } else if place.contains("kiro.json") && key == "headers" && *expected == json!([])
                {
                    // The release gave Kiro an empty list, which was a fault.
                    assert_eq!(actual.get(key), None, "at {place}");
                } else {
                    assert_includes(&actual[key], expected, &place);
                }
            }
        }
        Value::Array(items) => {
            let length = actual.as_array().map(Vec::len);
            assert_eq!(length, Some(items.len()), "at {place}: {actual}");
            for (index, expected) in items.iter().enumerate() {
                assert_includes(&actual[index], expected, &format!("{place}/{index}"));
            }
        }
        _ => assert_eq!(actual, expected, "at {place}"),
    }
}

/// `pending` is worked out for each answer, so its time moves, and it may show more than it did.
#[track_caller]
fn assert_still_pending(actual: &Value, expected: &Value, place: &str) {
    let causes = each(&actual["causes"], "");
    for cause in each(&expected["causes"], "") {
        assert!(causes.contains(&cause), "at {place}: {actual}");
    }
    for difference in expected["differences"].as_array().unwrap() {
        let found = difference_of_kind(actual, text(&difference["kind"]));
        assert_includes(found, difference, place);
    }
}

#[track_caller]
fn difference_of_kind<'a>(hold: &'a Value, kind: &str) -> &'a Value {
    let mut differences = hold["differences"].as_array().into_iter().flatten();
    let found = differences.find(|difference| difference["kind"] == kind);
    found.unwrap_or_else(|| panic!("no difference of the kind {kind} in {hold}"))
}

/// Checks that the member is held for one difference, which leads from `before` to [`NEW_TEXT`].
#[track_caller]
fn assert_held_for(members: &Value, name: &str, before: &str) {
    let member = member(members, name);
    assert_eq!(member["state"], "held", "{member}");
    let expected = json!([{"before": before, "after": NEW_TEXT}]);
    assert_includes(&member["hold"]["differences"], &expected, name);
}

fn old_acts_are_in_the_audit_records(db: Db) {
    let db = Upgraded::load(db).db;
    let records =
        |action| db.run(&format!("audit --json --action {action}")).json()["records"].clone();

    let approvals = records("approved");
    let logged = db.count("changes WHERE kind = 'approved'");
    assert_eq!(approvals.as_array().unwrap().len(), logged);
    has(text(&approvals[0]["digest"]), "sha256:");
    has(text(&approvals[0]["actor"]["id"]), ":");
    assert!(each(&records("applied"), "/collection").contains(&"second".to_owned()));

    let queue = db.run("collection queue --json").json();
    assert!(each(&queue["items"], "/name").contains(&"com.example/changed".to_owned()));
}

fn the_data_opens_whole(db: Db) {
    let upgraded = Upgraded::load(db);
    let release = &upgraded.release;

    assert_eq!(upgraded.db.run("export").ok(), upgraded.export);
    upgraded.assert_members_are_unchanged();
    for (line, expected) in release["commands"].as_object().unwrap() {
        assert_includes(&upgraded.db.run(line).json(), expected, line);
    }

    let registry = upgraded.serve();
    let token = text(&release["adminToken"]);
    for group in ["routes", "cursors"] {
        for (path, expected) in release[group].as_object().unwrap() {
            let answer = registry.send(&format!("GET {path}"), token, &Value::Null);
            assert_includes(&answer.ok(), expected, path);
        }
    }
}

fn a_new_review_changes_nothing(db: Db) {
    let upgraded = Upgraded::load(db);
    let release = &upgraded.release;
    let count_holds = || upgraded.db.count("changes WHERE kind = 'held'");
    let holds_of_the_release = count_holds();

    upgraded.apply_the_same_files();
    upgraded.assert_members_are_unchanged();

    upgraded.crawl();
    upgraded.send_report(&release["report"]);
    upgraded.assert_members_are_unchanged();
    assert!(upgraded.world.site.calls("tools/list") > 0);
    assert_eq!(count_holds(), holds_of_the_release);

    let members = upgraded.members("approved");
    assert!(member(&members, "com.example/reverted")["pending"].is_null());
    let versions = upgraded
        .serve()
        .rows("/c/approved/v0.1/servers", "search=com.example/versions");
    assert_eq!(versions.len(), 3);
}

fn old_digests_approve(db: Db) {
    let upgraded = Upgraded::load(db);
    let shown = &upgraded.release["members"]["approved"];
    let approve = |name: &str, digest_of: &str| {
        let digest = text(&member(shown, digest_of)["digest"]);
        upgraded.db.run(&format!(
            "collection approve approved {name} --digest {digest}"
        ))
    };

    approve("com.example/changed", "com.example/reverted").fails("have moved");
    for short_name in ["changed", "reverted", "moved", "unapproved"] {
        let name = format!("com.example/{short_name}");
        approve(&name, &name).ok();
    }

    upgraded.crawl();
    let states = each(&upgraded.members("approved"), "/state");
    assert_eq!(states[0], "excluded");
    assert_eq!(states[1..], ["served"; 14]);
}

fn old_tokens_and_webhooks_work(db: Db) {
    let upgraded = Upgraded::load(db);
    let registry = upgraded.serve();
    let token = text(&upgraded.release["ownerToken"]);

    registry
        .try_publish(token, &entry("org.other/app", "1"))
        .is(403, "com.example/*");
    registry
        .try_publish(token, &entry("com.example/unseen", "1"))
        .ok();
    upgraded.crawl();

    let mut deliveries = upgraded.world.site.requests();
    deliveries.retain(|request| request.path == "/hook");
    assert_eq!(deliveries.len(), 1);
    assert_eq!(deliveries[0].json["data"]["name"], "com.example/unseen");
    assert_eq!(
        deliveries[0].header("webhook-signature"),
        signature(&deliveries[0], text(&upgraded.release["webhookSecret"]))
    );
}

fn signature(delivery: &Request, secret: &str) -> String {
    use aws_lc_rs::hmac;

    let key = BASE64_STANDARD
        .decode(secret.trim_start_matches("whsec_"))
        .unwrap();
    let id = delivery.header("webhook-id");
    let time = delivery.header("webhook-timestamp");
    let message = format!("{id}.{time}.{}", delivery.body);
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), message.as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}

fn a_changed_tool_shows_the_approved_text(db: Db) {
    let upgraded = Upgraded::load(db);
    for path in [
        "/crawled",
        "/shared",
        "/versions",
        "/pinned",
        "/shy",
        "/changed",
        "/moved",
    ] {
        upgraded.change_first_tool(path);
    }
    upgraded.world.dns.clear_txt("_mcpdex.example.com");
    upgraded.crawl();

    let mut report = upgraded.release["report"].clone();
    report["tools"][0]["description"] = json!(NEW_TEXT);
    upgraded.send_report(&report);
    let mut import = upgraded.release["import"].clone();
    import["_meta"]["dev.mcpdex/observations"][0]["tools"][0]["description"] = json!(NEW_TEXT);
    upgraded.db.import(&[import]);

    let members = upgraded.members("approved");
    assert_held_for(&members, "com.example/crawled", "Reads a note");
    assert_held_for(&members, "com.example/reported", "Reads a file");
    assert_held_for(&members, "org.sample/imported", "Reads a map");
    assert_held_for(&members, "com.example/versions", "Reads from versions");
    assert_held_for(&members, "com.example/pinned", "Reads from pinned");
    assert_held_for(&members, "com.example/shy", "Reads from shy");
    for name in [
        "com.example/shared-a",
        "com.example/shared-b",
        "com.example/shared-c",
    ] {
        assert_held_for(&members, name, "Reads from shared");
    }

    // The two collections approved different tools of this server.
    let pending = &member(&members, "com.example/changed")["pending"];
    assert_eq!(
        difference_of_kind(pending, "description")["before"],
        "Reads from changed"
    );
    assert_held_for(
        &upgraded.members("second"),
        "com.example/changed",
        "Reads everything",
    );

    let served = upgraded.serve().rows("/c/approved/v0.1/servers", "");
    assert_eq!(served, ["com.example/unwatched@1.0.0"]);
}

fn approved_prompts_instructions_and_scopes_still_count(db: Db) {
    let upgraded = Upgraded::load(db);

    upgraded.change("/crawled", "/initialize/instructions");
    upgraded.crawl();
    let mut report = upgraded.release["report"].clone();
    report["prompts"][0]["description"] = json!(NEW_TEXT);
    upgraded.send_report(&report);
    let mut import = upgraded.release["import"].clone();
    import["_meta"]["dev.mcpdex/observations"][0]["auth"]["scopes"] = json!(["everything"]);
    upgraded.db.import(&[import]);

    let members = upgraded.members("approved");
    assert_held_for(&members, "com.example/crawled", "Search before you read.");
    let before = |name| each(&member(&members, name)["hold"]["differences"], "/before").join("\n");
    has(&before("com.example/reported"), "Tidies a folder");
    has(&before("org.sample/imported"), "maps");
}

fn only_the_first_sight_of_skills_holds_nothing(db: Db) {
    let upgraded = Upgraded::load(db);
    {
        let server = &mut upgraded.mcp_servers.lock()["/crawled"];
        server["initialize"]["capabilities"]["extensions"] = json!({SKILLS_EXTENSION: {}});
        server["skills/list"] = json!({"skills": [crate::skills::skill("notes", json!([]))]});
    }
    upgraded.crawl();
    assert_eq!(upgraded.world.site.calls("skills/list"), 1);
    let members = upgraded.members("approved");
    assert_eq!(member(&members, "com.example/crawled")["state"], "served");

    upgraded.change("/crawled", "/skills~1list/skills/0/frontmatter/description");
    upgraded.crawl();
    assert_held_for(
        &upgraded.members("approved"),
        "com.example/crawled",
        "Helps",
    );
}

fn old_versions_can_be_looked_up(db: Db) {
    let upgraded = Upgraded::load(db);
    let found = upgraded
        .serve()
        .look_up(json!({"url": "https://MCP.example.com/crawled/"}));
    assert_eq!(found["names"], json!(["com.example/crawled"]));
    assert_eq!(
        upgraded
            .db
            .count("subjects WHERE COALESCE(lookup_key, '') = ''"),
        0
    );
}
