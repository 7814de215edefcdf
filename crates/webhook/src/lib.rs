//! What a webhook delivers, and how one delivery is made. The worker decides when.
//!
//! [`chat`] puts changes into words for Slack and Teams, and has no I/O. [`Sender`] posts a change,
//! a burst of changes or a notice.

pub mod chat;
mod send;
mod shorten;
mod signature;

pub use send::{Failure, Notice, Sender};
pub use signature::new_secret;
