//! The commands of `mcpdex`. Those for collections are recorded with the collections.

use std::fs;

use super::{
    sample::{NOTES_URL, Sample},
    transcript::Transcript,
};
use crate::support::{Db, entry};

#[test]
fn help() {
    let db = Db::sqlite();
    let mut log = Transcript::default();

    log.mcpdex_each(&db, &["--version", "--help", "serve --help", "absent"]);
    for command in [
        "worker",
        "probe",
        "import",
        "export",
        "token",
        "token create",
        "token list",
        "token revoke",
        "collection",
        "collection apply",
        "collection approve",
        "collection list",
        "collection remove",
        "webhook",
        "webhook add",
        "webhook list",
        "webhook test",
        "webhook resume",
        "webhook remove",
        "moderate",
        "namespace",
        "namespace transfer",
        "model",
        "model fetch",
        "backup",
        "copy",
        "renew-epoch",
        "config",
    ] {
        log.mcpdex(&db, &format!("{command} --help"));
    }
    log.check("help");
}

#[test]
fn commands() {
    let sample = Sample::serve("");
    let mut log = sample.transcript();

    settings(&mut log);
    imports(&mut log, &sample);
    probes(&mut log, &sample);
    tokens(&mut log, &sample);
    webhooks(&mut log, &sample.db);
    moderation(&mut log, &sample.db);
    copies(&mut log, &sample.db);
    log.check("commands");
}

fn settings(log: &mut Transcript) {
    log.heading("Settings, and a folder with no catalogue");
    log.mcpdex_each(
        &Db::sqlite(),
        &[
            "config --private --github-token secret --mirror https://user:secret@mirror.example/path",
            "export",
            "token list --json",
            "export --log '=,='",
            "export --database-url mysql://db.example",
            "serve --private --anonymous",
            "serve --public-url ftp://registry.example",
            "serve --request-timeout soon",
            "serve --logins magic",
            "serve --allow-network everything",
            "worker --crawl some",
            "worker --schedule never",
        ],
    );
}

fn imports(log: &mut Transcript, sample: &Sample) {
    log.heading("Import and export");
    let db = Db::sqlite();
    let one = entry("org.sample/one", "1");
    let bad_name = entry("no-slash", "1");
    fs::write(db.path("one.json"), format!("{one:#}")).unwrap();
    fs::write(
        db.path("mixed.jsonl"),
        format!("{one}\n{{\n{bad_name}\n5\n"),
    )
    .unwrap();
    fs::write(db.path("empty.jsonl"), "").unwrap();
    log.mcpdex_each(
        &db,
        &[
            "import absent.jsonl",
            "import empty.jsonl",
            "import one.json",
            "import mixed.jsonl",
            "import mixed.jsonl --json",
            "export",
            "collection list",
            &format!("import {}", sample.registry.url),
            &format!("import {}/c/absent", sample.registry.url),
        ],
    );

    let export = log.mcpdex(&sample.db, "export").ok();
    fs::write(sample.db.path("all.jsonl"), export).unwrap();
    log.mcpdex(&sample.db, "import all.jsonl");
}

fn probes(log: &mut Transcript, sample: &Sample) {
    log.heading("Probes");
    let network = &sample.outside.world.flags;
    for target in [
        NOTES_URL,
        &format!("{NOTES_URL} --json"),
        "https://mcp.example.com/locked",
        "https://mcp.example.com/absent",
        &format!("{NOTES_URL} -H junk"),
        "not-a-url",
        "-- ./absent",
    ] {
        log.mcpdex(&sample.db, &format!("probe {network} {target}"));
    }
    log.mcpdex(&sample.db, "probe");
}

fn tokens(log: &mut Transcript, sample: &Sample) {
    log.heading("Tokens");
    log.mcpdex_each(
        &sample.db,
        &[
            "token create",
            "token create --admin --read",
            "token create --namespace 'not one'",
            "token create --read --expires-in soon",
            "token create --namespace org.one --namespace 'org.two/app-*' --label ci",
            "token create --read --expires-in 1h --json",
            "token list",
            &format!("token revoke {}", sample.tokens.stranger),
            &format!("token revoke {} --json", sample.tokens.reader),
            "token revoke absent",
            "token list --json",
        ],
    );
}

fn webhooks(log: &mut Transcript, db: &Db) {
    log.heading("Webhooks");
    let add = "webhook add https://hooks.example/secret --kind held,changed --name com.example --collection absent --json";
    let id = log.mcpdex(db, add).json()["id"].clone();
    log.mcpdex_each(
        db,
        &[
            "webhook list",
            "webhook list --json",
            &format!("webhook remove {id}"),
            "webhook remove absent",
            "webhook add https://hooks.example",
            "webhook add ftp://hooks.example",
            "webhook add https://hooks.example --kind junk",
        ],
    );
}

fn moderation(log: &mut Transcript, db: &Db) {
    log.heading("Moderation and namespaces");
    log.mcpdex_each(
        db,
        &[
            "moderate burn org.sample/sly",
            "moderate takedown 'not a name' --reason Spam",
            "moderate takedown org.sample/sly 1",
            "moderate takedown org.sample/sly --version 9 --reason Spam",
            "moderate takedown org.sample/sly --reason Spam",
            "moderate restore org.sample/sly --json",
            "moderate block org.spam --reason Spam",
            "moderate successor org.sample/kit",
            "moderate successor org.sample/kit no-slash",
            "moderate successor org.sample/kit org.sample/maps",
            "moderate erase org.sample/keyed",
            "moderate erase 'org.sample/*' --reason Asked",
            "moderate erase org.sample/keyed --reason Asked",
            "namespace transfer io.github.alice --to-github-id 7",
            "namespace transfer com.example --to-github-id 7",
            "namespace transfer 'not one' --to-github-id 7",
            "namespace transfer io.github.alice --to-github-id alice",
        ],
    );
}

fn copies(log: &mut Transcript, db: &Db) {
    log.heading("Copies");
    log.mcpdex_each(
        db,
        &[
            "backup saved.db",
            "backup saved.db",
            "backup other.db --json",
            "backup absent/saved.db",
            "copy --to junk",
            "renew-epoch",
        ],
    );
}
