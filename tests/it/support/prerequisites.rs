//! What some tests need from the machine. Without it they are skipped, and say so.

use std::{
    env,
    io::Write,
    path::{Path, PathBuf},
};

/// Passes `found` on. If it is `None`, the test is reported as skipped, or fails where
/// `MCPDEX_TEST_REQUIRE` is set, as it is in CI.
pub fn available<T>(found: Option<T>, what: &str) -> Option<T> {
    if found.is_none() {
        let may_skip = env::var_os("MCPDEX_TEST_REQUIRE").is_none();
        assert!(may_skip, "this test needs {what}");
        skipped(what);
    }
    found
}

pub fn skipped(what: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or_default();
    let line = format!("SKIPPED {test}: it needs {what}\n");

    // The harness would hide what `eprintln!` prints in a test that passes.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// A file of the reference data, which is not part of this repository.
pub fn shared(path: &str) -> Option<PathBuf> {
    let root = match env::var_os("MCPDEX_TEST_SHARED") {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared"),
    };
    let file = root.join(path);
    let found = file.exists().then_some(file);
    available(found, &format!("{path} under MCPDEX_TEST_SHARED"))
}

/// The folder of the default sentence model, as `mcpdex model fetch` prints it.
pub fn model_folder() -> Option<PathBuf> {
    const VARIABLE: &str = "MCPDEX_TEST_MODEL";
    available(env::var_os(VARIABLE).map(PathBuf::from), VARIABLE)
}

/// A program on the `PATH`.
pub fn program(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap();
    let found = env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .find(|file| file.exists());
    available(found, name)
}
