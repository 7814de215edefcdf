//! Reads and writes proof records, and checks signatures with their keys.

use std::{fmt, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::Verifier;
use regex::Regex;

use super::{Algorithm, P384_SCALAR_BYTES};
use crate::text::regex;

/// A sign byte, and one coordinate.
const P384_COMPRESSED_POINT_BYTES: usize = 1 + P384_SCALAR_BYTES;

/// A P-384 signature may lack this many leading zeros. See [`verifies_p384`].
const MAX_DROPPED_ZEROS: usize = 2;

/// The key in a proof record. It prints as that record.
#[derive(Debug, Clone, PartialEq)]
pub enum PublicKey {
    Ed25519(ed25519_dalek::VerifyingKey),
    EcdsaP384(p384::ecdsa::VerifyingKey),
}

impl PublicKey {
    /// For every record in `text`, its key or the reason why it cannot be used.
    pub fn find_all(text: &str) -> Vec<Result<Self, String>> {
        static RECORD: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"v=MCPv1;\s*k=(?<algorithm>[^;]+);\s*p=(?<key>[A-Za-z0-9+/=]+)")
        });

        RECORD
            .captures_iter(text)
            .map(|record| Self::from_base64(record["algorithm"].parse()?, &record["key"]))
            .collect()
    }

    pub fn from_base64(algorithm: Algorithm, key: &str) -> Result<Self, String> {
        let bytes = BASE64_STANDARD
            .decode(key)
            .map_err(|_| "the key is not padded base64")?;

        if let Some(key) = Self::from_bytes(algorithm, &bytes) {
            return Ok(key);
        }

        let expected = match algorithm {
            Algorithm::Ed25519 => "32 raw bytes",
            Algorithm::EcdsaP384 => "a compressed point of 49 bytes",
        };
        let length = bytes.len();
        Err(format!(
            "an {algorithm} key is {expected}, and these {length} bytes are not one"
        ))
    }

    fn from_bytes(algorithm: Algorithm, bytes: &[u8]) -> Option<Self> {
        match algorithm {
            Algorithm::Ed25519 => {
                let key = ed25519_dalek::VerifyingKey::try_from(bytes).ok()?;
                Some(Self::Ed25519(key))
            }
            Algorithm::EcdsaP384 => {
                if bytes.len() != P384_COMPRESSED_POINT_BYTES {
                    return None;
                }
                let key = p384::ecdsa::VerifyingKey::from_sec1_bytes(bytes).ok()?;
                Some(Self::EcdsaP384(key))
            }
        }
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        match self {
            Self::Ed25519(key) => ed25519_dalek::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify_strict(message, &signature).is_ok()),
            Self::EcdsaP384(key) => verifies_p384(key, message, signature),
        }
    }

    fn algorithm(&self) -> Algorithm {
        match self {
            Self::Ed25519(_) => Algorithm::Ed25519,
            Self::EcdsaP384(_) => Algorithm::EcdsaP384,
        }
    }

    fn to_base64(&self) -> String {
        match self {
            Self::Ed25519(key) => BASE64_STANDARD.encode(key.as_bytes()),
            Self::EcdsaP384(key) => {
                let compressed_point = key.to_sec1_point(true);
                BASE64_STANDARD.encode(compressed_point.as_bytes())
            }
        }
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v=MCPv1; k={}; p={}", self.algorithm(), self.to_base64())
    }
}

/// Older official CLIs drop the leading zeros of `r` and `s`. A short signature does not say which
/// half lost them, so this tries every way to put them back.
fn verifies_p384(key: &p384::ecdsa::VerifyingKey, message: &[u8], signature: &[u8]) -> bool {
    let Some(dropped_zeros) = (2 * P384_SCALAR_BYTES).checked_sub(signature.len()) else {
        return false;
    };
    if dropped_zeros > MAX_DROPPED_ZEROS {
        return false;
    }

    (0..=dropped_zeros).any(|dropped_from_r| {
        let (r, s) = signature.split_at(P384_SCALAR_BYTES - dropped_from_r);
        let padded = [pad_scalar(r), pad_scalar(s)].concat();

        p384::ecdsa::Signature::from_slice(&padded)
            .is_ok_and(|signature| key.verify(message, &signature).is_ok())
    })
}

/// Adds leading zeros. The scalar must not be longer than the result.
fn pad_scalar(scalar: &[u8]) -> [u8; P384_SCALAR_BYTES] {
    let mut padded = [0; P384_SCALAR_BYTES];
    padded[P384_SCALAR_BYTES - scalar.len()..].copy_from_slice(scalar);
    padded
}
