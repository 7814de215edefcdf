//! Signing in to the website.

mod github;
mod oidc;
mod sessions;
