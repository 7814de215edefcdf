//! Random text for ids and secrets.

use crate::{CatalogError, Result};

/// Twice as many hex digits as `bytes`, from the system's secure generator.
pub(crate) fn random_hex(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| {
        CatalogError::Unusable(format!("the system gave no random bytes: {error}"))
    })?;
    Ok(hex::encode(random))
}
