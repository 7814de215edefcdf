//! The short identity of an endpoint, a package or a version.

use crate::{Digest, digest::is_lower_hex, text_type::text_type};

const HEX_DIGITS: usize = 32;

/// Stands for a [`crate::Subject`] in the database, where a URL could be too long for an index.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubjectKey(String);

text_type!(SubjectKey);

impl SubjectKey {
    pub(crate) fn of(identity: &str) -> Self {
        let digest = Digest::of(identity.as_bytes());
        Self(digest.hex()[..HEX_DIGITS].to_owned())
    }

    fn check(text: &str) -> Result<(), String> {
        if is_lower_hex(text, HEX_DIGITS) {
            Ok(())
        } else {
            Err(format!("{text:?} is not the key of a subject"))
        }
    }
}
