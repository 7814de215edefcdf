//! Search by meaning, what counts as a match, and similar servers.

use std::{fs, path::Path};

use crate::support::*;

on_both!(meaning_follows_the_change_log);

const SERVERS: [(&str, &str); 9] = [
    ("com.a/sky", "Weather forecasts for any city"),
    ("com.b/storm", "Weather forecasts and warnings for sailors"),
    (
        "com.c/counsel",
        "Legal advice from attorneys, and court cases",
    ),
    ("com.d/tables", "Query a PostgreSQL database"),
    ("com.e/birds", "A database of bird songs"),
    ("com.f/tracks", "Query train timetables"),
    ("com.g/helm", "Manages Kubernetes clusters"),
    ("com.h/paint", "Edits each layer of an image"),
    ("com.i/tenki", "東京の天気予報を取得します"),
];

fn described(name: &str, version: &str, description: &str) -> Value {
    with(entry(name, version), json!({"description": description}))
}

fn import_servers(db: &Db) {
    db.import(&SERVERS.map(|(name, description)| described(name, "1", description)));
}

/// Returns once every server has its vector.
pub fn serve_with(db: &Db, model: &Path) -> Registry {
    let registry = db.serve(&format!("--no-worker --model '{}'", model.display()));
    until("meaning is ready", || meaning(&registry) == "ready");
    registry
}

pub fn meaning(registry: &Registry) -> String {
    registry.search("")["meaning"].as_str().unwrap().to_owned()
}

fn names(registry: &Registry, text: &str) -> Vec<String> {
    each(&registry.search(text)["hits"], "/name")
}

fn similar_section(registry: &Registry, name: &str) -> String {
    let page = registry.get(&format!("/servers/{name}")).text;
    let (_, from_section) = page.split_once("id=\"similar\"").unwrap_or_default();
    from_section.split("</section>").next().unwrap().to_owned()
}

/// What holds both with a model and without one.
fn check_counts_and_similar_servers(registry: &Registry) {
    let found = registry.search("query my postgres database");
    assert_eq!(each(&found["hits"], "/name"), ["com.d/tables"]);
    assert_eq!(found["total"], 1);
    assert_eq!(found["facets"]["namespace"], json!({"com.d": 1}));

    for rest in ["sort=name", "namespace=com.d&namespace=com.e"] {
        let path = format!("{X}/search?q=query+my+postgres+database&{rest}");
        assert_eq!(registry.get(&path).ok()["total"], 1, "{rest}");
    }
    // A filter that removes the best match does not promote the others.
    let path = format!("{X}/search?q=query+my+postgres+database&namespace=com.e");
    assert_eq!(registry.get(&path).ok()["total"], 0);

    for nonsense in ["xqzvw plorf", "asdfghjkl", "😀", "สวัสดี", "the"] {
        assert_eq!(registry.search(nonsense)["total"], 0, "{nonsense}");
    }
    assert_eq!(names(registry, "k8s"), ["com.g/helm"]);

    // The official parameter still takes any one word.
    let official = registry.rows("/v0.1/servers", "search=postgres+database");
    assert_eq!(official, ["com.d/tables@1", "com.e/birds@1"]);

    let similar = similar_section(registry, "com.a/sky");
    has(&similar, "com.b/storm");
    lacks(&similar, "com.a/sky");
    lacks(&similar, "com.d/tables");
}

#[test]
fn without_a_model_search_goes_by_words_and_says_so() {
    let db = Db::sqlite();
    import_servers(&db);
    let registry = db.serve("--no-worker");

    assert_eq!(meaning(&registry), "off");
    registry.get("/search?q=rain").is(200, "matches words only");
    check_counts_and_similar_servers(&registry);
}

#[test]
fn a_server_is_found_by_words_that_it_does_not_have() {
    let model = need!(model_folder());
    let db = Db::sqlite();
    import_servers(&db);
    let registry = serve_with(&db, &model);

    assert_eq!(names(&registry, "lawyer"), ["com.c/counsel"]);
    assert_eq!(names(&registry, "kuberentes"), ["com.g/helm"]);
    has(
        &names(&registry, "will it rain tomorrow").join(" "),
        "com.a/sky",
    );
    let official = registry.rows("/v0.1/servers", "search=lawyer");
    lacks(&official.join(" "), "com.c/counsel");

    let page = registry.get("/search?q=lawyer").text;
    has(&page, "com.c/counsel");
    lacks(&page, "words only");
    lacks(&page, "Did you mean");
    assert_eq!(registry.search("zzqx mcp server")["total"], 0);
    check_counts_and_similar_servers(&registry);
}

fn meaning_follows_the_change_log(db: Db) {
    const NAME: &str = "com.z/new";
    let model = need!(model_folder());
    let registry = serve_with(&db, &model);

    registry.publish(&described(NAME, "1", "Recipes for cooking dinner"));
    registry.finds("food", NAME);

    registry.publish(&described(NAME, "2", "Plays songs and albums"));
    registry.finds("music", NAME);
    assert_eq!(registry.search("food")["total"], 0);

    for version in ["1", "2"] {
        let deleted = registry.set_status(registry.admin(), NAME, version, "deleted");
        deleted.ok();
    }
    until("it is gone", || registry.search("music")["total"] == 0);
}

#[test]
fn vectors_outlive_a_restart_and_the_index_and_are_made_again_if_lost() {
    let model = need!(model_folder());
    let db = Db::sqlite();
    import_servers(&db);
    let vectors = db.path("data/index.vectors");
    let last_written = || fs::metadata(&vectors).unwrap().modified().unwrap();
    let check = || {
        let registry = serve_with(&db, &model);
        assert_eq!(names(&registry, "lawyer"), ["com.c/counsel"]);
    };

    check();
    let made_at = last_written();
    check();
    fs::remove_dir_all(db.path("data/index")).unwrap();
    check();
    assert_eq!(last_written(), made_at);

    fs::write(&vectors, "damaged").unwrap();
    check();
}

#[test]
fn the_vector_of_an_erased_server_is_dropped() {
    let model = need!(model_folder());
    let db = Db::sqlite();
    import_servers(&db);
    let vectors = db.path("data/index.vectors");
    let size = || fs::metadata(&vectors).unwrap().len();
    let erase = |name| {
        db.run(&format!("moderate erase {name} --reason Order"))
            .ok()
    };

    let registry = serve_with(&db, &model);
    let size_at_first = size();
    erase("com.a/sky");
    until("the file is tidied", || size() < size_at_first);
    drop(registry);

    // The index is gone, so nothing tells the next process of this erasure.
    let size_before_restart = size();
    erase("com.b/storm");
    fs::remove_dir_all(db.path("data/index")).unwrap();
    let registry = serve_with(&db, &model);
    until("the file is tidied", || size() < size_before_restart);
    drop(registry);

    erase("com.c/counsel");
    let _without_a_model = db.serve("--no-worker");
    assert!(!vectors.exists());
}
