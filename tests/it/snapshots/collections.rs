//! Collections and holds: over HTTP, on the website and at the command line.

use super::{
    sample::{APPROVED, PUBLIC_URL, Sample, Tokens, first_notes_tools},
    transcript::{Transcript, request},
};
use crate::support::{Value, entry, json, remote};

#[test]
fn collections() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    as_a_registry(&mut log);
    log.get_each(
        &sample.partners_path(),
        &["/servers", "/managed-settings.json"],
    );
    apply_over_http(&mut log, sample.tokens);
    remove_over_http(&mut log, sample.tokens);
    commands(&mut log, &sample);
    log.check("collections");
}

fn as_a_registry(log: &mut Transcript) {
    log.heading("A collection as a registry");
    for prefix in ["/c/approved/v0.1", "/c/approved/v0", "/c/approved"] {
        log.get_each(
            prefix,
            &[
                "/servers",
                "/servers/com.example%2Fweather/versions",
                "/servers/com.example%2Fweather/versions/latest",
            ],
        );
    }
    log.get_each(
        "/c/",
        &[
            "approved/v0.1/servers?search=route",
            "approved/v0.1/servers?limit=1",
            "approved/v0.1/servers?limit=0",
            "approved/v0.1/servers?updated_since=2020-06-01T00:00:00Z&limit=1",
            "approved/v0.1/servers/com.example%2Fnotes/versions",
            "approved/v0.1/servers/com.example%2Fnotes/versions/latest",
            "approved/v0.1/servers/com.example%2Fnotes/versions/1.1.0?include_deleted=true",
            "approved/v0.1/servers/com.example%2FWeather/versions/latest",
            "approved/v0.1/servers/no-slash/versions/%5E1",
            "approved/v0.1/health",
            "approved/managed-settings.json",
            "approved/kiro.json",
            "approved~wrong/servers",
            "absent/v0.1/servers?limit=0",
            "absent/v0.1/servers/no-slash/versions",
            "absent/kiro.json",
            "absent/openapi.yaml",
            "absent",
            "Not%20A%20Slug/servers",
            "partners/kiro.json",
            "partners",
            "partners?q=forecast",
            "partners?page=0",
        ],
    );
    log.get("/collections");
    log.send_for_head(request("GET /c/approved/openapi.yaml"));
}

fn apply_over_http(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Applying over HTTP");
    let list = || request("GET /X/collections");
    log.send(list());
    log.send(list().token(&tokens.owner));
    log.send(list().token(&tokens.admin));

    let put = |ending: &str| request(&format!("PUT /X/collections/{ending}")).token(&tokens.admin);
    let team = json!({"slug": "team", "servers": [{"name": "org.sample/kit"}, {"name": "org.absent/app"}]});
    log.send(request("PUT /X/collections/team?dry_run=maybe").body("text/plain", "{"));
    log.send(put("team?dry_run=maybe").body("text/plain", "{"));
    log.send_bad_bodies(|| put("team"));
    log.send(put("team").body("application/toml", "slug = "));
    log.send(put("team").body("text/x-toml", "slug = 'team'\nexlude = []"));
    log.send(put("team").json(&json!({"slug": "team", "servers": [{"name": "a b"}]})));
    log.send(put("Not%20One").json(&json!({"slug": "Not One"})));
    for ending in ["other", "Not%20One", "team?dry_run=true", "team", "team"] {
        log.send(put(ending).json(&team));
    }
    log.send(put("team").body("application/toml", "slug = 'team'\naccess = 'link'"));
}

fn remove_over_http(log: &mut Transcript, tokens: &Tokens) {
    log.heading("Removing over HTTP");
    let delete = |slug: &str| request(&format!("DELETE /X/collections/{slug}"));
    log.send(delete("Not%20One"));
    log.send(delete("team").token(&tokens.owner));
    for slug in ["team", "team", "Not%20One"] {
        log.send(delete(slug).token(&tokens.admin));
    }
}

fn commands(log: &mut Transcript, sample: &Sample) {
    log.heading("Commands");
    let write = |file: &str, text: &str| std::fs::write(sample.db.path(file), text).unwrap();
    write(
        "team.toml",
        "slug = 'team'\nservers = [{name = 'org.sample/k*'}]",
    );
    write(
        "less.toml",
        "slug = 'team'\nservers = [{name = 'org.sample/kit'}, {name = 'org.Sample/maps'}]",
    );
    write(
        "range.toml",
        "slug = 'team'\nservers = [{name = 'org.sample/kit', version = '^1'}]",
    );
    write("slug.toml", "slug = 'Not One'");
    log.mcpdex_each(
        &sample.db,
        &[
            "collection apply absent.toml",
            "collection apply range.toml",
            "collection apply slug.toml",
            "collection apply team.toml --dry-run",
            "collection apply team.toml",
            "collection apply team.toml",
            "collection apply less.toml",
            "collection apply less.toml --json",
            "collection list",
            "collection list --json",
            "collection list team",
            "collection list absent",
            "collection list 'Not One'",
            "collection approve team org.sample/kit",
            "collection remove team",
            "collection remove team --json",
            "collection remove 'Not One'",
        ],
    );
}

#[test]
fn holds() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    members_route(&mut log, sample.tokens);
    log.heading("One member is held for a changed tool, and one is excluded");
    log.mcpdex(&sample.db, "collection list approved --json");
    show_members(&mut log, &sample);
    std::fs::write(sample.db.path("approved.toml"), APPROVED).unwrap();
    log.mcpdex(&sample.db, "collection apply approved.toml");

    log.heading("The tool changes back");
    let owner = &sample.tokens.owner;
    sample
        .outside
        .crawl_notes(&sample.registry, owner, first_notes_tools());
    show_members(&mut log, &sample);
    approve_over_http(&mut log, &sample);

    log.heading("A new version has another URL, and a new name matches");
    let moved = remote(
        "com.example/notes",
        "2.0.0",
        "https://mcp.example.com/moved",
    );
    for server in [moved, entry("com.example/later", "1")] {
        sample.registry.try_publish(owner, &server).ok();
    }
    show_members(&mut log, &sample);
    approve_by_command(&mut log, &sample);
    log.check("holds");
}

fn show_members(log: &mut Transcript, sample: &Sample) {
    log.mcpdex(&sample.db, "collection list approved");
    log.get("/c/approved");
}

fn members_route(log: &mut Transcript, tokens: &Tokens) {
    log.heading("The members route");
    let get = |ending: &str| request(&format!("GET /X/collections/{ending}"));
    log.send(get("absent?limit=0"));
    log.send(get("approved").token(&tokens.reader));

    let page = log.send(get("approved?limit=2").token(&tokens.admin)).ok();
    let cursor = page["nextCursor"].as_str().unwrap();
    for ending in [
        &format!("approved?cursor={cursor}"),
        "approved?cursor=junk",
        "absent?limit=0",
        "absent?cursor=junk",
        "Not%20One",
    ] {
        log.send(get(ending).token(&tokens.admin));
    }
}

fn digest_of(sample: &Sample, name: &str) -> Value {
    let listed = sample.db.run("collection list approved --json").json();
    let mut members = listed["members"].as_array().unwrap().iter();
    members.find(|member| member["name"] == name).unwrap()["digest"].clone()
}

fn approve_over_http(log: &mut Transcript, sample: &Sample) {
    log.heading("Approving over HTTP");
    let post = |slug: &str| request(&format!("POST /X/collections/{slug}/approve"));
    let admin = &sample.tokens.admin;
    let name = "com.example/notes";

    log.send(post("absent").body("text/plain", "{"));
    log.send(
        post("absent")
            .token(&sample.tokens.owner)
            .body("text/plain", "{"),
    );
    log.send_bad_bodies(|| post("absent").token(admin));
    for slug in ["absent", "Not%20One", "partners"] {
        log.send(post(slug).token(admin).json(&json!({"name": name})));
    }
    for body in [
        json!({"name": "no-slash", "digest": 5, "extra": 1}),
        json!({"name": "org.sample/kit"}),
        json!({"name": name, "digest": "junk"}),
        json!({"name": name, "digest": digest_of(sample, name)}),
        json!({"name": name, "digest": null}),
    ] {
        log.send(post("approved").token(admin).json(&body));
    }
}

fn approve_by_command(log: &mut Transcript, sample: &Sample) {
    log.heading("Approving at the command line");
    let digest = digest_of(sample, "com.example/notes");
    log.mcpdex_each(
        &sample.db,
        &[
            "collection approve absent com.example/notes",
            "collection approve approved no-slash",
            "collection approve approved com.example/notes --digest junk",
            &format!("collection approve approved com.example/notes --digest {digest}"),
            "collection approve approved com.example/later --json",
            "collection list approved",
        ],
    );
    sample.refresh();
    log.get("/c/approved/managed-settings.json");
    log.get("/X/servers/com.example%2Flater/history");
}
