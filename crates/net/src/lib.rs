//! All outgoing traffic goes through this crate: DNS look-ups, and an HTTP client that checks every
//! address before it connects.
//!
//! Each request has a [`Reach`], which says who chose its URL and so where it may lead.

mod address;
mod client;
mod dns;
mod error;
mod guard;
mod redirect;
mod request;
mod response;
mod settings;

pub use client::Net;
pub use error::NetError;
pub use guard::Reach;
pub use request::Request;
pub use reqwest::{Method, StatusCode, header};
pub use response::Response;
pub use settings::{NetSettings, parse_network};
