//! The only way out: an HTTP client that checks every address it connects to, and DNS.

mod address;
mod client;
mod dns;
mod error;
mod guard;
mod request;
mod settings;

pub use client::Net;
pub use error::NetError;
pub use guard::Reach;
pub use request::{Request, Response};
pub use reqwest::{Method, StatusCode, header};
pub use settings::{NetSettings, parse_network};
