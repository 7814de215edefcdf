//! Getting the sentence model, from a hub on loopback.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{meaning::meaning, support::*};

const FILES: &str = "/Xenova/all-MiniLM-L6-v2/resolve/main/";
const WEIGHTS: &str = "onnx/model_quantized.onnx";

/// It uses the default model, a cache of the test's own, and this hub.
fn command_with(db: &Db, hub: &Mock, line: &str) -> Command {
    let mut command = db.command(line);
    command
        .env_remove("MCPDEX_MODEL")
        .env("XDG_CACHE_HOME", db.path("cache"))
        .env("HF_ENDPOINT", &hub.url);
    command
}

fn fetch_model(db: &Db, hub: &Mock) -> Ran {
    run(&mut command_with(db, hub, "model fetch --json"))
}

fn serve_offline(db: &Db, hub: &Mock) -> Registry {
    let line = "serve --listen 127.0.0.1:0 --no-worker";
    Registry::launch(db, command_with(db, hub, line))
}

/// Like the real one, it redirects to the files.
fn hub_of(model: &Path) -> Mock {
    let model = model.to_owned();
    Mock::new(move |request| match request.path.strip_prefix(FILES) {
        Some(file) => Reply::empty(302).header("location", &format!("/{file}")),
        None => {
            let content = fs::read(model.join(&request.path[1..])).unwrap();
            Reply::bytes("application/octet-stream", content)
        }
    })
}

#[test]
fn a_broken_download_leaves_nothing() {
    type Case = (fn() -> Reply, &'static str);
    let cases: [Case; 3] = [
        (|| Reply::empty(404), "the hub answered 404"),
        (|| Reply::bytes("text/html", "<p>Sign in"), "cannot be used"),
        (
            || Reply::bytes("text/plain", "{").header("content-length", "999"),
            "could not be downloaded",
        ),
    ];
    for (reply, message) in cases {
        let db = Db::sqlite();
        let hub = Mock::new(move |_| reply());

        fetch_model(&db, &hub).fails(message);

        let left = fs::read_dir(db.path("cache/mcpdex/models")).unwrap();
        assert_eq!(left.count(), 0, "{message}");
    }
}

#[test]
fn damaged_weights_that_still_run_are_refused() {
    let model = need!(model_folder());
    let db = Db::sqlite();
    let hub = Mock::new(move |request| {
        let file = request.path.strip_prefix(FILES).unwrap();
        let mut content = fs::read(model.join(file)).unwrap();
        if file.ends_with(".onnx") {
            content[1_000_000..5_000_000].fill(0);
        }
        Reply::bytes("application/octet-stream", content)
    });

    fetch_model(&db, &hub).fails("cannot tell related texts from unrelated ones");
}

#[test]
fn with_no_internet_serve_downloads_nothing() {
    let db = Db::sqlite();
    let hub = Mock::new(|_| Reply::empty(404));
    let registry = serve_offline(&db, &hub);

    assert_eq!(meaning(&registry), "off");
    has(&registry.log(), "mcpdex model fetch");
    assert!(hub.requests().is_empty());
}

#[test]
fn a_folder_without_a_model_leaves_search_by_words() {
    let db = Db::sqlite();
    db.import(&[entry("com.a/tides", "1")]);
    let registry = db.serve("--no-worker --model ./absent");

    until("meaning is off", || meaning(&registry) == "off");
    has(&registry.log(), "tokenizer.json cannot be used");
    registry.finds("tides", "com.a/tides");
}

#[test]
fn a_fetched_model_is_used_until_it_is_damaged_and_is_then_fetched_again() {
    let hub = hub_of(&need!(model_folder()));
    let db = Db::sqlite();
    let fetched = fetch_model(&db, &hub).json();
    let weights = PathBuf::from(fetched["folder"].as_str().unwrap()).join(WEIGHTS);

    let requests = hub.requests().len();
    fetch_model(&db, &hub).ok();
    let registry = serve_offline(&db, &hub);
    until("meaning is ready", || meaning(&registry) == "ready");
    assert_eq!(hub.requests().len(), requests);
    drop(registry);

    let whole = fs::read(&weights).unwrap();
    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 1;
    fs::write(&weights, damaged).unwrap();
    let registry = serve_offline(&db, &hub);
    until("meaning is off", || meaning(&registry) == "off");
    has(&registry.log(), "the cached model is damaged");

    fetch_model(&db, &hub).ok();
    assert!(fs::read(&weights).unwrap() == whole);
}

#[test]
fn serve_downloads_the_model_and_goes_by_words_until_it_has_it() {
    let model = need!(model_folder());
    let db = Db::sqlite();
    db.import(&[entry("com.a/tides", "1")]);
    let serve_online = |hub: &Mock| {
        let mut command = command_with(&db, hub, "serve --listen 127.0.0.1:0 --no-worker");
        command.env_remove("MCPDEX_NO_INTERNET");
        Registry::launch(&db, command)
    };

    let failing_hub = Mock::new(|_| Reply::empty(503));
    let registry = serve_online(&failing_hub);
    until("it tries again", || failing_hub.requests().len() > 1);
    assert_eq!(meaning(&registry), "loading");
    registry.finds("tides", "com.a/tides");
    registry.get("/search?q=tides").is(200, "still loading");
    drop(registry);

    let hub = hub_of(&model);
    let registry = serve_online(&hub);
    until("meaning is ready", || meaning(&registry) == "ready");
}
