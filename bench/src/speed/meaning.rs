//! Measures the making of vectors, and search once they are made.

use std::{fs, time::Instant};

use anyhow::ensure;
use fastrand::Rng;

use super::{paths, reads::describe_p99};
use crate::{
    load::uncached,
    product::{Product, Server},
    table::Column,
};

/// The server must be the first on its catalogue, and have just started.
pub fn measure_making(server: &Server, servers: usize, column: &mut Column) -> anyhow::Result<()> {
    let started = Instant::now();
    let address = &server.address;

    let look_ups = describe_p99(address, |number| {
        uncached(&paths::look_up(number, servers), number)
    })?;
    let queries = describe_queries(server, 2)?;
    let suffix = if server.is_loading()? {
        ""
    } else {
        ", partly after the last vector"
    };
    column.add("A look-up while vectors are made", look_ups + suffix);
    column.add("Distinct queries while vectors are made", queries + suffix);

    let meaning = server.wait_for_vectors()?;
    ensure!(meaning == "ready", "the model could not be loaded");
    let seconds = started.elapsed().as_secs_f64();
    column.add("Making the vectors", format!("{seconds:.0} s"));

    let memory = format!("{:.0} MB", server.process.anonymous_megabytes());
    column.add("Memory after making them (anonymous RSS)", memory);
    Ok(())
}

/// Starts the server again, and returns it once it has its vectors.
pub fn measure_restart(product: &Product, column: &mut Column) -> anyhow::Result<Server> {
    let file = product.path("data/index.vectors");
    let bytes_before = fs::metadata(&file)?.len();

    let started = Instant::now();
    let server = column.add_time("Start with an existing index", || {
        product.serve("--no-worker")
    })?;
    server.wait_for_vectors()?;
    let seconds = started.elapsed().as_secs_f64();

    let new_bytes = fs::metadata(&file)?.len().abs_diff(bytes_before);
    let figure = format!("{seconds:.2} s, {new_bytes} bytes of new vectors");
    column.add("From that start until meaning is ready", figure);
    Ok(server)
}

pub fn measure_search(server: &Server, servers: usize, column: &mut Column) {
    column.add_result("Distinct queries, with facets", describe_queries(server, 3));

    let figure = describe_p99(&server.address, |number| {
        uncached(&paths::server_page(number, servers), number)
    });
    column.add_result("A server's page, in no cache", figure);

    let memory = format!("{:.0} MB", server.process.anonymous_megabytes());
    column.add("Memory after all of that (anonymous RSS)", memory);
}

fn describe_queries(server: &Server, seed: u64) -> anyhow::Result<String> {
    let mut random = Rng::with_seed(seed);
    describe_p99(&server.address, |number| {
        uncached(&paths::text_search(&mut random), number)
    })
}
