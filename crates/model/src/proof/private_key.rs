//! Makes and reads private keys, and signs with them.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::{Signer, pkcs8::DecodePrivateKey};
use regex::Regex;

use super::{Algorithm, P384_SCALAR_BYTES, PublicKey};
use crate::text::{BYTE_ORDER_MARK, regex};

/// The key that signs a login. It has no `Debug`, so that it cannot end up in a log.
pub enum PrivateKey {
    Ed25519(ed25519_dalek::SigningKey),
    EcdsaP384(p384::ecdsa::SigningKey),
}

impl PrivateKey {
    pub fn generate(algorithm: Algorithm) -> Result<Self, String> {
        let length = match algorithm {
            Algorithm::Ed25519 => ed25519_dalek::SECRET_KEY_LENGTH,
            Algorithm::EcdsaP384 => P384_SCALAR_BYTES,
        };

        let mut bytes = vec![0; length];
        getrandom::fill(&mut bytes)
            .map_err(|error| format!("the system gave no random bytes: {error}"))?;

        Self::from_bytes(&bytes)
    }

    /// Reads hex, or PEM as OpenSSL writes it. The key itself tells the algorithm.
    pub fn parse(text: &str) -> Result<Self, String> {
        static PEM_BLOCK: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"-----BEGIN (?:EC )?PRIVATE KEY-----([A-Za-z0-9+/=\s]+)-----END")
        });

        if let Some(block) = PEM_BLOCK.captures(text) {
            return Self::from_pem_body(&block[1]);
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

        Self::from_hex(text)
    }

    fn from_pem_body(body: &str) -> Result<Self, String> {
        let der = BASE64_STANDARD
            .decode(without_separators(body))
            .map_err(|_| "the PEM block is damaged")?;

        if let Ok(key) = ed25519_dalek::SigningKey::from_pkcs8_der(&der) {
            return Ok(Self::Ed25519(key));
        }
        if let Ok(key) = p384::SecretKey::from_der(&der) {
            return Ok(Self::EcdsaP384(key.into()));
        }
        Err("the PEM key is neither Ed25519 nor ECDSA P-384".into())
    }

    fn from_hex(text: &str) -> Result<Self, String> {
        let bytes = hex::decode(without_separators(text))
            .map_err(|_| "the key is neither hex nor an OpenSSL PEM private key")?;

        match bytes.as_slice() {
            // OpenSSL prints a zero before a scalar whose top bit is set.
            [0, scalar @ ..] if scalar.len() == P384_SCALAR_BYTES => Self::from_bytes(scalar),
            bytes => Self::from_bytes(bytes),
        }
    }

    /// The length tells the algorithm.
    fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        if let Ok(seed) = bytes.try_into() {
            return Ok(Self::Ed25519(ed25519_dalek::SigningKey::from_bytes(seed)));
        }

        if bytes.len() != P384_SCALAR_BYTES {
            let digits = bytes.len() * 2;
            return Err(format!(
                "the key has {digits} hex digits; ed25519 takes 64 and ecdsap384 takes 96"
            ));
        }

        let key =
            p384::ecdsa::SigningKey::from_slice(bytes).map_err(|_| "this is not a P-384 scalar")?;
        Ok(Self::EcdsaP384(key))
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

    /// The signature, in the form that a login sends.
    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        match self {
            Self::Ed25519(key) => key.sign(message).to_bytes().to_vec(),
            Self::EcdsaP384(key) => {
                let signature: p384::ecdsa::Signature = key.sign(message);
                signature.to_bytes().to_vec()
            }
        }
    }
}

/// Removes what editors and OpenSSL put around and between the digits of a key.
fn without_separators(text: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || c == ':' || c == BYTE_ORDER_MARK;
    text.replace(is_separator, "")
}
