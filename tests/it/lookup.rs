//! Which servers list a URL or a package.

use mcpdex_model::Digest;

use crate::{packages::package, support::*};

const URL: &str = "https://mcp.example.com/mcp";

on_both!(
    any_version_is_found_in_any_spelling,
    the_owner_comes_first_however_many_others_list_it,
    a_collection_says_what_it_serves_and_holds,
    deletions_and_takedowns_are_told_apart,
);

/// An entry with one package.
pub fn local(name: &str, version: &str, kind: &str, identifier: &str) -> Value {
    let package = package(kind, identifier, json!({"version": version}));
    with(entry(name, version), json!({"packages": [package]}))
}

pub fn wanted(kind: &str, identifier: &str, version: Option<&str>) -> Value {
    match version {
        Some(version) => {
            json!({"registryType": kind, "identifier": identifier, "version": version})
        }
        None => json!({"registryType": kind, "identifier": identifier}),
    }
}

fn any_version_is_found_in_any_spelling(db: Db) {
    db.import(&[
        remote("com.example/notes", "1.0.0", &format!("{URL}?profile=all")),
        local("com.example/notes", "2.0.0", "pypi", "Notes_Server_Pro"),
        local("com.example/notes", "3.0.0", "pypi", "notes-server-pro"),
    ]);
    let registry = db.serve("--no-worker");

    let subjects = json!([
        {"url": "HTTPS://user:secret@MCP.example.com:443/mcp/#top"},
        {"urlSha256": Digest::of(URL.as_bytes()).hex()},
        wanted("pypi", "notes.server.pro", Some("2.0.0")),
        wanted("pypi", "notes-server-pro", Some("9.0.0")),
        wanted("pypi", "notes-server-pro", None),
        wanted("npm", "notes-server-pro", None),
        {"url": "https://mcp.example.com/MCP"},
    ]);
    let answer = registry
        .send(
            &format!("POST {X}/lookup"),
            "",
            &json!({"subjects": subjects}),
        )
        .ok();

    let results = answer["results"].as_array().unwrap();
    let versions: Vec<_> = results
        .iter()
        .map(|found| found["server"]["version"].as_str())
        .collect();
    let expected = ["1.0.0", "1.0.0", "2.0.0", "3.0.0", "3.0.0"].map(Some);
    assert_eq!(versions, [&expected[..], &[None, None]].concat());
    assert_eq!(results[0]["names"], json!(["com.example/notes"]));
    assert_eq!(results[5], json!({"names": [], "advisories": []}));
    assert_eq!(answer.get("advisoriesAsOf"), None);

    let typo = registry.look_up(wanted("pypi", "notes-sevrer-pro", None));
    assert_eq!(typo["looksLike"]["name"], "com.example/notes");
    db.import(&[local("com.example/maps", "1.0.0", "npm", "@example/maps")]);
    let copy = registry.look_up(wanted("npm", "example-maps", None));
    assert_eq!(copy["looksLike"]["identifier"], "@example/maps");
}

fn the_owner_comes_first_however_many_others_list_it(db: Db) {
    let mut entries = Vec::new();
    for number in 0..100 {
        entries.push(remote(&format!("aa.spam/s{number}"), "1.0.0", URL));
        entries.push(remote("com.example/notes", &format!("1.{number}.0"), URL));
        entries.push(local(
            "aa.spam/pinned",
            &format!("1.{number}.0"),
            "npm",
            "p",
        ));
    }
    entries.push(local("zz.last/p", "1.0.0", "npm", "p"));
    db.import(&entries);
    let registry = db.serve("--no-worker");

    let found = registry.look_up(json!({"url": URL}));
    assert_eq!(found["names"][0], "com.example/notes");
    assert_eq!(found["names"].as_array().unwrap().len(), 20);
    assert_eq!(found["moreNames"], true);
    assert_eq!(found["server"]["version"], "1.99.0");
    assert_eq!(found["server"]["isOwner"], false);

    let found = registry.look_up(wanted("npm", "p", Some("1.77.0")));
    assert_eq!(found["names"], json!(["aa.spam/pinned", "zz.last/p"]));
    assert_eq!(found["server"]["packageVersion"], "1.77.0");
    assert_eq!(found.get("moreNames"), None);
}

#[test]
fn a_record_of_the_host_makes_its_owner_first() {
    let server = Mcp::new(&[tool("read", "Reads")]);
    let dns = Dns::start();
    dns.address_of("mcp.example.com", "127.0.0.1");
    dns.txt("_mcpdex.mcp.example.com", &["name=org.owner/notes"]);
    let url = format!("http://mcp.example.com:{}/mcp", server.mock.port);

    let registry = Registry::start(&format!("--dns {}", dns.address));
    for name in ["aa.stranger/notes", "org.owner/notes"] {
        registry.publish(&remote(name, "1.0.0", &url));
    }
    registry.observed("org.owner/notes");

    let found = eventually("the owner is verified", || {
        Some(registry.look_up(json!({"url": url})))
            .filter(|found| found["server"]["isOwner"] == true)
    });
    assert_eq!(
        found["names"],
        json!(["org.owner/notes", "aa.stranger/notes"])
    );
    assert_eq!(found["server"]["outcome"], "ok");
    assert_eq!(found["server"]["observed"]["toolCount"], 1);
}

fn a_collection_says_what_it_serves_and_holds(db: Db) {
    db.import(&[
        local("com.example/notes", "1.0.0", "npm", "notes"),
        remote("org.other/maps", "1.0.0", URL),
    ]);
    let file = "slug = 'approved'\nhold_on_change = true\naccess = 'public'
        servers = [{name = 'com.example/*'}, {url = 'https://own.example/mcp'}]";
    db.run_with_file("collection apply FILE", file).ok();
    db.import(&[local("com.example/notes", "2.0.0", "npm", "notes")]);
    let registry = db.serve("--no-worker --private");

    let subjects = json!([
        wanted("npm", "notes", Some("1.0.0")),
        wanted("npm", "notes", Some("2.0.0")),
        wanted("npm", "notes", Some("3.0.0")),
        wanted("npm", "notes", None),
        {"url": URL},
        {"url": "https://own.example/mcp"},
    ]);
    let placements = |path: &str, token: &str, body: Value| {
        let answer = registry
            .send(&format!("POST {path}/lookup"), token, &body)
            .ok();
        each(&answer["results"], "/placement").join(" ")
    };
    let in_collection = format!("/c/approved{X}");
    let plain = json!({"subjects": subjects});
    let naming_it = json!({"subjects": subjects, "collection": "approved"});

    let for_readers = "served held absent held absent served";
    assert_eq!(
        placements(X, registry.admin(), naming_it.clone()),
        for_readers
    );
    assert_eq!(
        placements(&in_collection, registry.admin(), plain.clone()),
        for_readers
    );
    // A visitor learns nothing of what is not served.
    assert_eq!(
        placements(&in_collection, "", plain),
        "served absent absent served absent served"
    );
    registry
        .send(&format!("POST {X}/lookup"), "", &naming_it)
        .is(401, "private");

    let unlisted = registry.look_up(json!({"url": "https://own.example/mcp"}));
    assert_eq!(unlisted, json!({"names": [], "advisories": []}));
}

fn deletions_and_takedowns_are_told_apart(db: Db) {
    let registry = db.serve("--no-worker");
    let look_up = || registry.look_up(json!({"url": URL}));
    for name in ["org.a/spam", "org.b/notes"] {
        registry.publish(&remote(name, "1.0.0", URL));
    }

    db.run("moderate takedown org.a/spam --reason Spam").ok();
    assert_eq!(look_up()["server"]["name"], "org.b/notes");

    registry
        .set_status(registry.admin(), "org.b/notes", "1.0.0", "deleted")
        .ok();
    let found = look_up();
    assert_eq!(found["names"], json!([]));
    assert_eq!(found["server"]["takenDown"], true);
    assert_eq!(found["server"]["statusMessage"], "Spam");
}

#[test]
fn a_bad_request_names_its_fault() {
    let registry = Registry::start("--no-worker");
    let send = |body: Value| registry.send(&format!("POST {X}/lookup"), "", &body);
    let good = json!({"url": URL});

    send(json!({"subjects": vec![&good; 200]})).is(200, "");
    send(json!({"subjects": vec![&good; 201]})).is(400, "at most 200");
    send(json!({"subjects": [good, {"identifier": "a"}]})).is(400, "subjects[1]: give a `url`");
    send(json!({"subjects": [{"urlSha256": "12"}]})).is(400, "64 hexadecimal digits");
    send(json!({"subjects": [], "collection": "none"})).is(404, "Collection not found");
    send(json!({"subjects": [wanted("npm", "a\0b", Some("\0"))]})).is(422, "NUL");
}
