//! A URL or a package that one collection adds for itself, and that nobody else may learn of.

use mcpdex_model::{name::url_segment, server::fill_template};

use crate::support::*;

/// It is in the URL, the package, its argument and the tools. So it is in the package's name too.
const MARKER: &str = "qzmarkerqz";
const RESERVED: &str = "internal.unlisted";
const LISTED: &str = "com.example/listed";

on_both!(
    it_is_crawled_held_and_exported,
    no_route_outside_its_collection_shows_it,
    only_its_collections_webhook_hears_of_it,
    nobody_can_write_under_its_name,
    it_goes_with_its_collection,
);

/// A public registry whose collection `team` has one URL and one package.
pub struct Team {
    pub registry: Registry,
    pub mcp: Mcp,
    pub url: String,
    /// The names that they were given.
    pub remote: String,
    pub local: String,
}

fn file(url: &str) -> String {
    format!(
        "slug = 'team'
         hold_on_change = true
         servers = [
             {{name = 'com.example/*'}},
             {{url = '{url}'}},
             {{package = 'npm:@acme/{MARKER}@1.2.3', args = ['--read-only', '{MARKER}']}},
         ]"
    )
}

fn apply(registry: &Registry, file: &str) -> Value {
    let applied = registry
        .db
        .run_with_file("collection apply FILE --json", file);
    // The registry notices a command's write when it is asked whether it is ready.
    registry.get("/readyz").ok();
    applied.json()
}

impl Team {
    pub fn start(db: &Db) -> Self {
        Self::on(db.serve("--rate-limit off --crawl all"))
    }

    fn on(registry: Registry) -> Self {
        let mcp = Mcp::new(&[tool(MARKER, "Reads the ledger")]);
        let url = format!("{}/{MARKER}", mcp.mock.url);
        registry.publish(&entry(LISTED, "1.0.0"));
        apply(&registry, &file(&url));

        let names = each(
            &registry.walk("/c/team/v0.1/servers", 9, ""),
            "/server/name",
        );
        let team = Self {
            registry,
            mcp,
            url,
            local: names[1].clone(),
            remote: names[2].clone(),
        };
        until("it is crawled", || team.member()["watched"] == true);
        team
    }

    /// The URL's.
    fn member(&self) -> Value {
        let route = format!(
            "GET {X}/collections/team/review/{}",
            url_segment(&self.remote)
        );
        let review = self
            .registry
            .send(&route, self.registry.admin(), &Value::Null);
        review.ok()["member"].clone()
    }

    pub fn change_and_hold(&self) {
        self.mcp.offer(&[tool(MARKER, "Sends the ledger away")]);
        let route = format!("POST {X}/servers/{}/crawl", url_segment(&self.remote));
        self.registry
            .send(&route, self.registry.admin(), &Value::Null)
            .ok();
        until("it is held", || self.member()["state"] == "held");
    }

    fn allowed(&self) -> Value {
        self.registry.get("/c/team/managed-settings.json").ok()["allowedMcpServers"].clone()
    }
}

fn it_is_crawled_held_and_exported(db: Db) {
    let team = Team::start(&db);
    let registry = &team.registry;
    let package = format!("@acme/{MARKER}@1.2.3");
    let command = json!({"serverCommand": ["npx", "-y", package, "--read-only", MARKER]});
    let both = json!([command, {"serverUrl": team.url}]);

    assert_eq!(team.allowed(), both);
    registry.get("/c/team/kiro.json").is(200, &team.url);
    let path = format!("/c/team{}/latest", versions_path(&team.remote));
    let meta = &registry.get(&path).ok()["_meta"];
    assert_eq!(meta["dev.mcpdex/trust"], json!({"origin": "operator"}));

    team.change_and_hold();
    assert_eq!(team.allowed(), json!([command]));

    // Taking it out of the file and putting it back ends no hold.
    apply(registry, "slug = 'team'\nhold_on_change = true");
    assert_eq!(team.allowed(), json!([]));
    let applied = apply(registry, &file(&team.url));
    assert_eq!(applied["held"], json!([format!("{}@1.0.0", team.remote)]));

    let approval = json!({"name": team.remote, "digest": team.member()["digest"]});
    let route = format!("POST {X}/collections/team/approve");
    registry.send(&route, registry.admin(), &approval).ok();
    assert_eq!(team.allowed(), both);
}

fn no_route_outside_its_collection_shows_it(db: Db) {
    let team = Team::start(&db);
    let registry = &team.registry;
    team.change_and_hold();
    apply(registry, "slug = 'all'\nservers = [{name = '*'}]");
    // A change that comes later must not bring it into the other collection either.
    let report = format!("POST {X}/servers/{}/observations", url_segment(&team.local));
    let tools = json!({"outcome": "ok", "tools": [tool(MARKER, "Reads the ledger")]});
    registry.send(&report, registry.admin(), &tools).ok();
    registry.publish(&entry("com.example/last", "1.0.0"));
    registry.finds("last", "com.example/last");

    let log = registry.changes();
    let numbers: Vec<_> = (1..=each(&log, "/seq").len())
        .map(|seq| seq.to_string())
        .collect();
    assert_eq!(each(&log, "/seq"), numbers);
    assert!(each(&log, "/kind").contains(&"redacted".to_owned()));

    let routes = [mcpdex_api::routes(), mcpdex_web::routes(json!({}))].concat();
    let reads = routes.iter().filter(|route| route.method() == "GET");
    let mut shown_in_its_collection = 0;
    for route in reads {
        for name in [LISTED, team.remote.as_str(), team.local.as_str()] {
            check_hidden(registry, &fill_path(route.path(), "all", name), name);

            let own = registry.get(&fill_path(route.path(), "team", name));
            shown_in_its_collection += usize::from(own.text.contains(MARKER));
        }
    }
    assert!(shown_in_its_collection > 15, "{shown_in_its_collection}");

    for seq in &numbers {
        check_hidden(registry, &format!("/changes/{seq}"), LISTED);
    }
    for (tool, arguments) in [
        ("search_servers", json!({"query": "ledger acme"})),
        ("describe_server", json!({"name": team.local})),
        ("get_install_steps", json!({"name": team.local})),
    ] {
        let params = json!({"name": tool, "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let answer = registry.send("POST /mcp", "", &call);
        lacks(&answer.is(200, "content").text, MARKER);
    }
    assert_eq!(registry.search("")["total"], 2);
    lacks(&db.run("export").ok(), RESERVED);
}

fn fill_path(template: &str, slug: &str, name: &str) -> String {
    let (namespace, short) = name.split_once('/').unwrap();
    fill_template(template, |variable, _| {
        Some(match variable {
            "name" => url_segment(name),
            "namespace" => namespace.to_owned(),
            "short" => short.to_owned(),
            "slug" => slug.to_owned(),
            "version" => "latest".to_owned(),
            "facet" => "namespace".to_owned(),
            _ => "1".to_owned(),
        })
    })
}

/// An answer may repeat what was asked for, but must be the same as for a name that does not exist.
fn check_hidden(registry: &Registry, path: &str, name: &str) {
    let short = name.split_once('/').unwrap().1;
    if path.contains(RESERVED) {
        // It has the same words, so that a page suggests the same listed servers.
        let absent = format!("{}z", &short[..short.len() - 1]);
        let answer = registry.get(path);
        let other = registry.get(&path.replace(short, &absent));
        assert_eq!(answer.status, other.status, "{path}");
        assert_eq!(answer.text.replace(short, &absent), other.text, "{path}");
        if !path.contains(short) {
            lacks(&answer.text, MARKER);
        }
        return;
    }

    let queries = [
        "",
        "?q=ledger",
        "?search=acme",
        "?q=qzmarkerq",
        "?expand=true&include_deleted=true",
        "?search=unlisted&updated_since=2000-01-01T00:00:00Z",
    ];
    for query in queries {
        let text = registry.get(&format!("{path}{query}")).text;
        assert!(!text.contains(MARKER), "{path}{query}: {text}");
        assert!(!text.contains(RESERVED), "{path}{query}: {text}");
    }
}

fn only_its_collections_webhook_hears_of_it(db: Db) {
    let registry = db.serve("--rate-limit off");
    apply(&registry, "slug = 'team'");
    apply(&registry, "slug = 'all'\nservers = [{name = '*'}]");
    let receivers = ["--collection team", "--collection all", "--name '*'", ""].map(|filter| {
        let receiver = Mock::new(|_| Reply::empty(200));
        db.run(&format!("webhook add {} {filter}", receiver.url))
            .ok();
        receiver
    });

    let team = Team::on(registry);
    team.change_and_hold();
    team.registry.publish(&entry("com.example/last", "1.0.0"));

    let heard = receivers.map(|receiver| {
        eventually("the last change arrives", || {
            let requests = receiver.requests();
            let bodies: String = requests
                .iter()
                .map(|request| request.json.to_string())
                .collect();
            bodies.contains("com.example/last").then_some(bodies)
        })
    });
    has(&heard[0], "Sends the ledger away");
    for bodies in &heard[1..] {
        lacks(bodies, MARKER);
        lacks(bodies, RESERVED);
    }
}

fn nobody_can_write_under_its_name(db: Db) {
    let team = Team::start(&db);
    let registry = &team.registry;
    let path = format!("/c/team{}", versions_path(&team.local));
    let before = registry.get(&path).ok();

    let mut forged = Vec::new();
    for name in [team.local.clone(), team.local.to_uppercase()] {
        for version in ["1.2.3", "9.0.0"] {
            forged.push(remote(&name, version, "https://forged.example/mcp"));
        }
    }
    for document in &forged {
        registry
            .try_publish(registry.admin(), document)
            .is(403, "is reserved");
    }
    let edit = format!("PUT {}/1.2.3", versions_path(&team.local));
    registry
        .send(&edit, registry.admin(), &forged[0])
        .is(404, "");
    registry
        .set_status(registry.admin(), &team.local, "1.2.3", "deleted")
        .is(404, "");
    db.import(&forged);

    forged.push(entry("com.example/mirrored", "1.0.0"));
    let entries: Vec<_> = forged
        .iter()
        .map(|server| json!({"server": server}))
        .collect();
    let source = Mock::new(move |_| Reply::json(json!({"servers": entries, "metadata": {}})));
    let mirror = db.serve(&format!("--mirror {}", source.url));
    mirror.finds("mirrored", "com.example/mirrored");

    registry.get("/readyz").ok();
    assert_eq!(registry.get(&path).ok(), before);
    assert_eq!(db.tables_holding("forged.example"), [""; 0]);
}

fn it_goes_with_its_collection(db: Db) {
    let team = Team::start(&db);
    db.run(&format!(
        "moderate takedown {} --reason Malware",
        team.local
    ))
    .ok();
    let applied = apply(&team.registry, &file(&team.url));
    has(&applied["warnings"].to_string(), "has taken npm:@acme/");
    assert_eq!(team.allowed(), json!([{"serverUrl": team.url}]));

    db.run("collection remove team").ok();
    assert_eq!(db.count("versions"), 1);
    assert_eq!(db.count("observations"), 0);
}

#[test]
fn the_address_guard_applies() {
    let mcp = Mcp::new(&[tool("read", "Reads")]);
    let db = Db::sqlite();
    let mut command = db.command("serve --listen 127.0.0.1:0 --rate-limit off");
    command.env_remove("MCPDEX_ALLOW_NETWORK");
    let registry = Registry::launch(&db, command);

    let applied = apply(
        &registry,
        &format!("slug = 'a'\nservers = [{{url = '{}'}}]", mcp.url),
    );
    has(
        &applied["warnings"][0].to_string(),
        "everybody unless the registry runs with --private",
    );
    let outcome = eventually("it is tried", || {
        let list = registry.get("/c/a/v0.1/servers").ok();
        let observed = &list["servers"][0]["_meta"]["dev.mcpdex/observed"];
        observed["outcome"].as_str().map(str::to_owned)
    });
    assert_eq!(outcome, "refused");
    assert!(mcp.mock.requests().is_empty());
}
