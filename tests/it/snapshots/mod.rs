//! Transcripts of what the registry answers and what its commands print, one for each area.
//!
//! They are kept in `recorded/`. After an intended change, run the tests with `INSTA_UPDATE=always`
//! and read the difference before you commit it.

mod access;
mod collections;
mod commands;
mod discovery;
mod layout;
mod mask;
mod mcp;
mod observations;
mod pages;
mod publisher;
mod publishing;
pub mod sample;
mod servers;
mod transcript;
