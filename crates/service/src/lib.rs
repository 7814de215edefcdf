//! What the API and the website share.
//!
//! A request first meets the [`gate`], which applies limits and access control, and may answer from
//! the cache. Otherwise the [`Router`] finds its [`Route`]. The route's handler takes extractors
//! such as [`Principal`] and [`Query`], and returns an [`Answer`].

mod body_copy;
mod cache;
mod connection;
mod cookie;
mod cross_site;
mod entry_cache;
mod extract;
mod gate;
mod gzip;
mod handler;
mod limits;
mod metrics;
mod own_webhooks;
mod problem;
mod proxied_path;
mod registry;
mod route;
mod router;
mod served;
mod served_search;
mod settings;
mod site;
mod view;

pub use connection::{lengthen_queue, watch_connection};
pub use cookie::Cookie;
pub use entry_cache::{EntryCache, PackedEntry};
pub use extract::{
    Admin, Approver, Audience, Body, Form, FromQuery, Json, MAX_FILTERS, Params, Path, Principal,
    Query, RequestedCollection, SignedIn, VersionSegment, Viewer, check_search_text, header_text,
    parse_or_not_found, path_segment, read_bytes, read_json, registry_of, session_id,
    sign_in_location,
};
pub use gate::gate;
pub use handler::Handler;
pub use own_webhooks::{OwnWebhook, WantedWebhook, may_have_webhooks};
pub use problem::{Answer, Cause, Problem};
pub use registry::{Parts, Registry};
pub use route::{Description, Route};
pub use router::Router;
pub use served::Absence;
pub use served_search::{ServedQuery, ServedResults};
pub use settings::{DemoAccount, ServiceSettings};
pub use site::Site;
pub use view::{SearchResult, ServerView, attach_advisories, mark_down, require_keys};
