//! Signing in to the website.

mod browser;
mod github;
mod oidc;
mod sessions;
