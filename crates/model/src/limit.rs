//! The values of flags for limits at which nothing would work if they were zero.

use std::time::Duration;

use crate::time::parse_duration;

pub fn parse_limit(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(0) | Err(_) => Err("expected a whole number of at least 1".into()),
        Ok(limit) => Ok(limit),
    }
}

pub fn parse_time_limit(text: &str) -> Result<Duration, String> {
    let limit = parse_duration(text)?;
    if limit.is_zero() {
        return Err("expected a time longer than 0".into());
    }
    Ok(limit)
}
