//! Cursors, which say where the next page of a list starts.
//!
//! A cursor is a short checksum and then JSON in base64url, so that it survives a client that does
//! not escape it. The checksum only notices damage: anyone can make a cursor by hand.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mcpdex_model::json;
use mcpdex_service::{Answer, FromQuery, Params, Problem, ServiceSettings};
use serde::{Serialize, de::DeserializeOwned};
use utoipa::IntoParams;

const DEFAULT_PAGE_SIZE: usize = 30;
const CHECKSUM_LENGTH: usize = 6;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageParams {
    /// The size of a page.
    #[param(required = false, minimum = 1, maximum = 100, default = 30)]
    pub limit: usize,
    /// The `nextCursor` of the page before. It carries that request's filters.
    pub cursor: Option<String>,
}

impl FromQuery for PageParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            limit: params.page_size(DEFAULT_PAGE_SIZE),
            cursor: params.text("cursor"),
        })
    }
}

/// What a cursor can carry.
pub trait CursorState: DeserializeOwned {
    /// Applies the checks that the same values would meet as plain parameters.
    fn checked(self, settings: &ServiceSettings) -> Answer<Self>;
}

/// An offset in a list.
impl CursorState for u32 {
    fn checked(self, _: &ServiceSettings) -> Answer<Self> {
        Ok(self)
    }
}

/// A position in the change log.
impl CursorState for i64 {
    fn checked(self, _: &ServiceSettings) -> Answer<Self> {
        Ok(self)
    }
}

pub fn encode(state: &impl Serialize) -> String {
    let text = json::to_string(state);
    checksum(text.as_bytes()) + &BASE64_URL_SAFE_NO_PAD.encode(text)
}

pub fn decode<T: CursorState>(
    cursor: Option<String>,
    settings: &ServiceSettings,
) -> Answer<Option<T>> {
    let Some(cursor) = cursor else {
        return Ok(None);
    };
    let state: T = unpack(&cursor).ok_or_else(damaged)?;
    state.checked(settings).map(Some)
}

/// The gate refuses a URL that holds a NUL, so no cursor of ours carries one.
pub fn check_no_nul(text: &str) -> Answer<()> {
    if text.contains('\0') {
        return Err(damaged());
    }
    Ok(())
}

fn unpack<T: DeserializeOwned>(cursor: &str) -> Option<T> {
    let (sum, packed) = cursor.split_at_checked(CHECKSUM_LENGTH)?;
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(packed).ok()?;
    if checksum(&bytes) != sum {
        return None;
    }
    serde_json::from_slice(&bytes).ok()
}

fn checksum(bytes: &[u8]) -> String {
    let digest = json::sha256(bytes);
    digest["sha256:".len()..][..CHECKSUM_LENGTH].to_owned()
}

fn damaged() -> Problem {
    Problem::new(
        400,
        "The cursor is damaged, or is from another route; pass nextCursor on unchanged, or start again",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_state_survives_and_any_damage_is_noticed() {
        let is_url_safe = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        let mut random = fastrand::Rng::with_seed(7);

        for _ in 0..500 {
            let text: String = (0..random.usize(..40)).map(|_| random.char(..)).collect();
            let state = (text, random.i64(..));

            let mut cursor = encode(&state);
            assert!(cursor.bytes().all(is_url_safe));
            assert_eq!(unpack(&cursor), Some(state));

            cursor.remove(random.usize(..cursor.len()));
            assert_eq!(unpack::<(String, i64)>(&cursor), None);
        }
    }
}
