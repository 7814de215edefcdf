//! The JSON routes: the official registry's API, our own beside it, and the `/mcp` endpoint.
//!
//! `routes` lists them all. A handler describes itself with `#[utoipa::path]`, and `openapi` puts
//! those descriptions together. The doc comments of handlers, and of the structs that they take and
//! give, appear in that document.

mod access;
mod audit;
mod auth;
mod collections;
mod cursor;
mod decisions;
mod deprecation;
mod editing;
mod entries;
mod exports;
mod feed;
mod install;
mod json_text;
mod list_page;
mod list_query;
mod lookup;
mod mcp;
mod moderation;
mod observations;
mod openapi;
mod owners;
mod paths;
mod publishing;
mod requests;
mod review;
mod routes;
mod search;
mod servers;
mod status;
mod streaming;
mod submission;
mod webhooks;

pub use openapi::document as openapi;
pub use routes::routes;
