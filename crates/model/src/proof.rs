//! Keys, records and signatures that prove control of a domain.

use std::{fmt, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::{Signer, Verifier, pkcs8::DecodePrivateKey};
use regex::Regex;

use crate::{string_enum, text::regex};

pub const WELL_KNOWN_PATH: &str = "/.well-known/mcp-registry-auth";
const P384_SCALAR: usize = 48;

string_enum!(Algorithm { Ed25519 = "ed25519", EcdsaP384 = "ecdsap384" });

/// What a login signs so that it is good at one registry, for one domain.
pub fn bound_message(timestamp: &str, audience: &str, domain: &str) -> String {
    format!("{timestamp}\n{audience}\n{domain}")
}

/// Displays as its proof record.
#[derive(Debug, Clone, PartialEq)]
pub enum PublicKey {
    Ed25519(ed25519_dalek::VerifyingKey),
    EcdsaP384(p384::ecdsa::VerifyingKey),
}

impl PublicKey {
    /// Every record in `text`: its key, or why it cannot be used.
    pub fn find_all(text: &str) -> Vec<Result<Self, String>> {
        static RECORD: LazyLock<Regex> =
            LazyLock::new(|| regex(r"v=MCPv1;\s*k=([^;]+);\s*p=([A-Za-z0-9+/=]+)"));
        let read = |record: regex::Captures| Self::from_base64(record[1].parse()?, &record[2]);
        RECORD.captures_iter(text).map(read).collect()
    }

    pub fn from_base64(algorithm: Algorithm, key: &str) -> Result<Self, String> {
        let bytes = BASE64_STANDARD
            .decode(key)
            .map_err(|_| "the key is not padded base64")?;
        let (key, expected) = match algorithm {
            Algorithm::Ed25519 => (
                bytes.as_slice().try_into().ok().map(Self::Ed25519),
                "32 raw bytes",
            ),
            Algorithm::EcdsaP384 => {
                let point = p384::ecdsa::VerifyingKey::from_sec1_bytes(&bytes).ok();
                (
                    point
                        .filter(|_| bytes.len() == P384_SCALAR + 1)
                        .map(Self::EcdsaP384),
                    "a compressed point of 49 bytes",
                )
            }
        };
        key.ok_or_else(|| {
            format!(
                "an {algorithm} key is {expected}, and these {} bytes are not one",
                bytes.len()
            )
        })
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        match self {
            Self::Ed25519(key) => ed25519_dalek::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify_strict(message, &signature).is_ok()),
            Self::EcdsaP384(key) => {
                p384_readings(signature).any(|signature| key.verify(message, &signature).is_ok())
            }
        }
    }
}

/// Older official CLIs drop the leading zeros of r and s, so a short signature has several readings.
fn p384_readings(bytes: &[u8]) -> impl Iterator<Item = p384::ecdsa::Signature> {
    let missing = (2 * P384_SCALAR)
        .checked_sub(bytes.len())
        .filter(|missing| *missing <= 2);
    missing.into_iter().flat_map(move |missing| {
        (0..=missing).filter_map(move |from_r| {
            let (r, s) = bytes.split_at(P384_SCALAR - from_r);
            p384::ecdsa::Signature::from_slice(
                &[&vec![0; from_r], r, &vec![0; missing - from_r], s].concat(),
            )
            .ok()
        })
    })
}

/// The wire form of a signature that another program made: ECDSA signers mostly write DER.
pub fn wire_signature(signature: Vec<u8>) -> Vec<u8> {
    p384::ecdsa::Signature::from_der(&signature)
        .map_or(signature, |parsed| parsed.to_bytes().to_vec())
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (algorithm, key) = match self {
            Self::Ed25519(key) => (Algorithm::Ed25519, BASE64_STANDARD.encode(key.as_bytes())),
            Self::EcdsaP384(key) => (
                Algorithm::EcdsaP384,
                BASE64_STANDARD.encode(key.to_sec1_point(true).as_bytes()),
            ),
        };
        write!(f, "v=MCPv1; k={algorithm}; p={key}")
    }
}

pub enum PrivateKey {
    Ed25519(ed25519_dalek::SigningKey),
    EcdsaP384(p384::ecdsa::SigningKey),
}

impl PrivateKey {
    pub fn generate(algorithm: Algorithm) -> Result<Self, String> {
        let mut bytes = vec![
            0;
            if algorithm == Algorithm::Ed25519 {
                32
            } else {
                P384_SCALAR
            }
        ];
        getrandom::fill(&mut bytes)
            .map_err(|error| format!("the system gave no random bytes: {error}"))?;
        Self::from_bytes(&bytes)
    }

    /// Reads hex, or PEM as OpenSSL writes it. The key itself tells the algorithm.
    pub fn parse(text: &str) -> Result<Self, String> {
        static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"-----BEGIN (?:EC )?PRIVATE KEY-----([A-Za-z0-9+/=\s]+)-----END")
        });
        let squeezed = |text: &str| {
            text.replace(
                |c: char| c.is_whitespace() || c == ':' || c == '\u{feff}',
                "",
            )
        };
        if let Some(block) = BLOCK.captures(text) {
            let der = BASE64_STANDARD
                .decode(squeezed(&block[1]))
                .map_err(|_| "the PEM block is damaged")?;
            let p384 = || p384::SecretKey::from_der(&der).map(|key| Self::EcdsaP384(key.into()));
            return (ed25519_dalek::SigningKey::from_pkcs8_der(&der).map(Self::Ed25519))
                .or_else(|_| p384())
                .map_err(|_| "the PEM key is neither Ed25519 nor ECDSA P-384".into());
        }
        if text.contains("ENCRYPTED") {
            return Err(
                "the PEM key is encrypted; decrypt it with `openssl pkey`, or use --sign-command"
                    .into(),
            );
        }
        if text.contains("PUBLIC KEY") || text.contains("v=MCPv1") {
            return Err("this is a public key; give the private key".into());
        }
        let bytes = hex::decode(squeezed(text))
            .map_err(|_| "the key is neither hex nor an OpenSSL PEM private key")?;
        // OpenSSL prints a zero before a scalar whose top bit is set.
        Self::from_bytes(
            bytes
                .strip_prefix(&[0])
                .filter(|rest| rest.len() == P384_SCALAR)
                .unwrap_or(&bytes),
        )
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        match bytes.try_into() {
            Ok(seed) => Ok(Self::Ed25519(ed25519_dalek::SigningKey::from_bytes(seed))),
            Err(_) if bytes.len() == P384_SCALAR => p384::ecdsa::SigningKey::from_slice(bytes)
                .map(Self::EcdsaP384)
                .map_err(|_| "this is not a P-384 scalar".into()),
            Err(_) => Err(format!(
                "the key has {} hex digits; ed25519 takes 64 and ecdsap384 takes 96",
                bytes.len() * 2
            )),
        }
    }

    pub fn algorithm(&self) -> Algorithm {
        match self {
            Self::Ed25519(_) => Algorithm::Ed25519,
            Self::EcdsaP384(_) => Algorithm::EcdsaP384,
        }
    }

    pub fn to_hex(&self) -> String {
        match self {
            Self::Ed25519(key) => hex::encode(key.to_bytes()),
            Self::EcdsaP384(key) => hex::encode(key.to_bytes()),
        }
    }

    pub fn public(&self) -> PublicKey {
        match self {
            Self::Ed25519(key) => PublicKey::Ed25519(key.verifying_key()),
            Self::EcdsaP384(key) => PublicKey::EcdsaP384(*key.verifying_key()),
        }
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        match self {
            Self::Ed25519(key) => key.sign(message).to_bytes().to_vec(),
            Self::EcdsaP384(key) => Signer::<p384::ecdsa::Signature>::sign(key, message)
                .to_bytes()
                .to_vec(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ED25519: &str = "v=MCPv1; k=ed25519; p=iojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w=";
    const P384: &str = "v=MCPv1; k=ecdsap384; p=AkPjryoNuQhnUJdod2UPQm0hV6ReEN5kb/hXGYsibfDUsiQ0COA7pxHZw0xRyzREEw==";

    #[test]
    fn the_official_clis_signatures_verify() {
        let plain = "4d406adaad8831d78c52c01fcd524fe5c87c43b6a7c195ab5af0044f12bcd1e5280004b672ec097a9e63c0a1eb876862b81867e160d0ce3f8d683607dfcd0704";
        let high_s = "43741bfaced7cb0c7d8b50fd858d4d136b15f9ccb2e1574bf6ca3d39b4b0f1966f809ccf4ba9007576a2f973a9ed70d6ad51b0fe3cc08fe31e1c2632e8a5269d1a328bf00ca2fad63dc771bf7cc7d850dfeedc37f0548a89f8242485a69ca248";
        let short = "41d95fd44c3ba5880991813be440eed425421f5e095b2400ee266d2d0228eda361814805dbf9fa3b4fcecac5432055978219bec2f5fc5df3f0823dc59eb9f09011bc3a548cf0db21eeb8cd3d54283e60717ef82a53f8ca9c42c815a9d818ba";
        for (record, message, signature) in [
            (ED25519, "2026-12-25T17:07:40Z", plain),
            (P384, "2026-12-25T17:07:40Z", high_s),
            (P384, "2026-12-25T17:07:50Z", short),
        ] {
            let (key, signature) = (
                PublicKey::find_all(record).remove(0).unwrap(),
                hex::decode(signature).unwrap(),
            );
            assert!(key.verifies(message.as_bytes(), &signature), "{record}");
            assert!(!key.verifies(b"2026-12-25T17:07:41Z", &signature));
            assert!(!key.verifies(message.as_bytes(), &signature[..3]));
        }
    }

    #[test]
    fn a_private_key_gives_the_official_clis_record() {
        for (length, record) in [(32, ED25519), (48, P384)] {
            let key = PrivateKey::parse(&format!("\u{feff}{}\r\n", "01".repeat(length))).unwrap();
            assert_eq!(key.public().to_string(), record);
            assert!(key.public().verifies(b"m", &key.sign(b"m")));
        }
    }

    #[test]
    fn records_are_found_anywhere_and_judged_one_by_one() {
        let found = PublicKey::find_all(&format!(
            "v=MCPv1; k=rsa; p=AAAA\nnote {} v=MCPv1;k=ed25519;p=AAAA",
            ED25519.replace(' ', "")
        ));
        assert_eq!(
            found.iter().map(Result::is_ok).collect::<Vec<_>>(),
            [false, true, false]
        );
    }
}
