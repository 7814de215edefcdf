//! The built binaries, driven as users drive them. Only the outside world is faked, and all of it is on loopback.
#![allow(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests talk to their own listeners"
)]

/// Runs a test that takes a [`support::Db`] on SQLite and on PostgreSQL.
macro_rules! on_both {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn sqlite() {
                super::$name(crate::support::Db::sqlite());
            }

            #[test]
            fn postgres() {
                super::$name(need!(crate::support::Db::postgres()));
            }
        }
    )+};
}

/// Ends a test whose prerequisite is missing; [`support::available`] has said so.
macro_rules! need {
    ($prerequisite:expr) => {
        match $prerequisite {
            Some(found) => found,
            None => return,
        }
    };
}

mod access;
mod advisories;
mod api;
mod approvals;
mod browser;
mod browsing;
mod categories;
mod client;
mod collections;
mod costs;
mod crawling;
mod database_errors;
mod exact_search;
mod exporting;
mod faults;
mod finding_changes;
mod follower;
mod holds;
mod hostile;
mod importing;
mod install;
mod large_answers;
mod large_changes;
mod large_pages;
mod launches;
mod limits;
mod local_servers;
mod logins;
mod lookup;
mod lost_proofs;
mod meaning;
mod mirror;
mod model;
mod moderation;
mod openapi;
mod outages;
mod own_webhooks;
mod owned_servers;
mod owners;
mod packages;
mod pages;
mod private;
mod protocols;
mod proxies;
mod publisher;
mod queue;
mod quirks;
mod real_data;
mod receivers;
mod requests;
mod sandbox;
mod search;
mod server_page;
mod sign_in;
mod skills;
mod snapshots;
mod story;
mod successors;
mod support;
mod unlisted;
mod upgrade;
mod version_links;
mod zoo;
