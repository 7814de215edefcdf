//! Keys, records and signatures that prove control of a domain.
//!
//! The owner of a domain publishes a public key in a *proof record*, such as
//! `v=MCPv1; k=ed25519; p=<base64>`. To log in, they sign a timestamp with the private key.

mod private_key;
mod public_key;

pub use private_key::PrivateKey;
pub use public_key::PublicKey;

use crate::string_enum;

/// Where a web server offers its proof record.
pub const WELL_KNOWN_PATH: &str = "/.well-known/mcp-registry-auth";

/// The size of a P-384 private key, and of each half (`r` and `s`) of a signature.
const P384_SCALAR_BYTES: usize = 48;

string_enum! {
    /// The signature algorithm of a key.
    Algorithm {
        Ed25519 = "ed25519",
        EcdsaP384 = "ecdsap384",
    }
}

/// What a login signs so that it is good at one registry only, and for one domain.
pub fn bound_message(timestamp: &str, audience: &str, domain: &str) -> String {
    format!("{timestamp}\n{audience}\n{domain}")
}

/// Turns a signature that another program made into the form that a login sends.
///
/// Most ECDSA signers write DER, and a login sends `r` followed by `s`.
pub fn wire_signature(signature: Vec<u8>) -> Vec<u8> {
    match p384::ecdsa::Signature::from_der(&signature) {
        Ok(parsed) => parsed.to_bytes().to_vec(),
        Err(_) => signature,
    }
}

#[cfg(test)]
mod tests;
