//! SHA-256 digests, as they are shown and stored.

use sha2::{Digest as _, Sha256};
use utoipa::ToSchema;

use crate::text_type::text_type;

const PREFIX: &str = "sha256:";
pub(crate) const SHA256_HEX_DIGITS: usize = 64;

/// `sha256:` and 64 hexadecimal digits in lower case.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
pub struct Digest(String);

text_type!(Digest);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let hash = Sha256::digest(bytes);
        Self(format!("{PREFIX}{}", hex::encode(hash)))
    }

    /// The digits alone.
    pub fn hex(&self) -> &str {
        &self.0[PREFIX.len()..]
    }

    fn check(text: &str) -> Result<(), String> {
        let digits = text.strip_prefix(PREFIX).unwrap_or_default();

        if is_lower_hex(digits, SHA256_HEX_DIGITS) {
            Ok(())
        } else {
            Err(format!(
                "expected a digest: {PREFIX} and {SHA256_HEX_DIGITS} hexadecimal digits in lower case"
            ))
        }
    }
}

/// Whether the text is exactly `length` hexadecimal digits in lower case.
pub(crate) fn is_lower_hex(text: &str, length: usize) -> bool {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.len() == length && text.bytes().all(is_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_reads_back_and_nothing_else_does() {
        let digest = Digest::of(b"abc");
        assert!(digest.hex().starts_with("ba7816bf8f01cfea"));
        assert_eq!(digest.parse::<Digest>().unwrap(), digest);

        for bad in ["", "sha256:old", digest.hex(), &digest.to_uppercase()] {
            assert!(bad.parse::<Digest>().is_err(), "{bad}");
        }
    }
}
