//! The paths that the workloads ask for. Most are made from the number of the request.

use fastrand::Rng;
use mcpdex_model::name::url_segment;

use crate::{catalogue, words::words};

/// A prime, so that steps of this size visit every item before any is repeated.
const STRIDE: usize = 7919;

/// An index below `count`. Numbers in a row give indexes that lie far apart.
pub fn scattered(number: usize, count: usize) -> usize {
    number * STRIDE % count
}

pub fn server_name(number: usize, servers: usize) -> String {
    catalogue::name(scattered(number, servers))
}

pub fn look_up(number: usize, servers: usize) -> String {
    let name = url_segment(&server_name(number, servers));
    format!("/v0.1/servers/{name}/versions/latest")
}

pub fn server_page(number: usize, servers: usize) -> String {
    format!("/servers/{}", server_name(number, servers))
}

/// A search for seven characters from the middle of a name.
pub fn substring_search(number: usize, servers: usize) -> String {
    let name = server_name(number, servers);
    format!("/v0.1/servers?search={}", &name[11..18])
}

/// A full-text search. One in ten is as long as a sentence.
pub fn text_search(random: &mut Rng) -> String {
    let is_long = random.u8(..10) == 0;
    let word_count = if is_long { 10..20 } else { 1..5 };

    let query = words(random, word_count, "+");
    format!("/v0.1/x/dev.mcpdex/search?q={query}")
}
