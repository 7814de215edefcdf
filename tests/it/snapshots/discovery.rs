//! Search, and install steps.

use super::sample::{PUBLIC_URL, Sample};

#[test]
fn search() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    log.heading("Searches");
    log.get_each(
        "/X/search",
        &[
            "",
            "?q=weather",
            "?search=weather&q=notes",
            "?q=weather&q=notes&sort=&kind=",
            "?q=find_route",
            "?q=forcast",
            "?q=%22(*",
            "?q=zeppelin",
            "?kind=local&sort=name",
            "?auth=oauth&auth=none&kind=remote&sort=newest",
            "?namespace=org.sample&sort=changed&limit=1",
            "?kind=unknown",
        ],
    );

    log.heading("Cursors and errors");
    let cursor = log.get_cursor("/X/search?q=sample&kind=remote&sort=name&limit=1");
    log.get_each(
        "/X/search?",
        &[
            &format!("cursor={cursor}&q=ignored&limit=1"),
            &format!("cursor={cursor}&sort=best"),
            "cursor=junk",
            &format!("q={}&sort=best&limit=0&cursor=junk", "z".repeat(1001)),
        ],
    );
    log.check("search");
}

#[test]
fn install_steps() {
    let sample = Sample::serve(PUBLIC_URL);
    let mut log = sample.transcript();

    log.heading("Every client");
    log.get_each(
        "/X/servers/",
        &[
            "com.example%2Fnotes/install",
            "com.example%2Fweather/install",
            "org.sample%2Fkeyed/install",
            "org.sample%2Fkit/install",
        ],
    );

    log.heading("One client, and errors");
    log.get_each(
        "/X/servers/",
        &[
            "org.sample%2Fmaps/install?client=generic&client=junk",
            "com.example%2Fnotes/install?client=generic&version=1.0.0",
            "com.example%2Fnotes/install?client=junk",
            "com.example%2Fnotes/install?version=9",
            "com.example%2Fgone/install",
            "no-slash/install?client=junk",
        ],
    );
    log.check("install");
}
