//! Cursors are base64url, so that they survive a client that does not escape them.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mcpdex_model::json;
use mcpdex_service::{Answer, Call, Params, Problem};
use serde::{Serialize, de::DeserializeOwned};

pub const DEFAULT_PAGE_SIZE: usize = 30;
const CHECKSUM_LENGTH: usize = 6;

pub fn page_size(call: &Call, params: &mut Params) -> usize {
    let max = call.registry.settings.max_page_size;
    params
        .number("limit", 1..=max)
        .unwrap_or(DEFAULT_PAGE_SIZE.min(max))
}

fn checksum(bytes: &[u8]) -> String {
    json::sha256(bytes)["sha256:".len()..][..CHECKSUM_LENGTH].to_owned()
}

pub fn encode(state: &impl Serialize) -> String {
    let text = json::to_string(state);
    checksum(text.as_bytes()) + &BASE64_URL_SAFE_NO_PAD.encode(text)
}

pub fn decode<T: DeserializeOwned>(cursor: Option<String>) -> Answer<Option<T>> {
    let read = |cursor: &str| {
        let (sum, packed) = cursor.split_at_checked(CHECKSUM_LENGTH)?;
        serde_json::from_slice(
            &BASE64_URL_SAFE_NO_PAD
                .decode(packed)
                .ok()
                .filter(|bytes| checksum(bytes) == sum)?,
        )
        .ok()
    };
    let damaged = || {
        Problem::new(
            400,
            "The cursor is damaged, or is from another route; pass nextCursor on unchanged, or start again",
        )
    };
    cursor
        .map(|cursor| read(&cursor).ok_or_else(damaged))
        .transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_state_survives_and_any_damage_is_noticed() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let state = (
                (0..random.usize(..40))
                    .map(|_| random.char(..))
                    .collect::<String>(),
                random.i64(..),
            );
            let cursor = encode(&state);
            assert!(
                cursor
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
            );
            assert_eq!(decode(Some(cursor.clone())).unwrap(), Some(state));
            let mut damaged = cursor;
            damaged.remove(random.usize(..damaged.len()));
            assert_eq!(
                decode::<(String, i64)>(Some(damaged)).unwrap_err().status,
                400
            );
        }
    }
}
