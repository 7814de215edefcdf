//! The name of a collection.

use utoipa::ToSchema;

use crate::text_type::text_type;

const MAX_LENGTH: usize = 64;

/// What follows `/c/` in a collection's URL: lower-case letters, digits and hyphens.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
pub struct Slug(String);

text_type!(Slug);

impl Slug {
    fn check(text: &str) -> Result<(), String> {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        let has_usable_length = (1..=MAX_LENGTH).contains(&text.len());

        if has_usable_length && text.bytes().all(is_allowed) {
            Ok(())
        } else {
            Err(format!(
                "{text:?} must be 1 to {MAX_LENGTH} lower-case letters, digits and hyphens"
            ))
        }
    }
}
