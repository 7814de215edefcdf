//! Instants, at the microsecond precision that the official registry serves.

use std::{fmt, ops, str::FromStr, time::Duration};

use chrono::{DateTime, Datelike, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);
pub const WEEK: Duration = Duration::from_secs(7 * 86_400);

const MICROS_PER_SECOND: i64 = 1_000_000;

/// A hundred years. A longer duration is taken for a mistake.
const MAX_DURATION: Duration = DAY.saturating_mul(36_500);

/// The years that RFC 3339 can write.
const RFC_3339_YEARS: ops::RangeInclusive<i32> = 0..=9999;

/// An RFC 3339 time in UTC, such as `2026-01-31T12:00:00Z`.
// The number is microseconds since 1970.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn now() -> Self {
        Self(Utc::now().timestamp_micros())
    }

    /// The start of a day, counted as [`Self::day`] does.
    pub fn from_day(day: i64) -> Self {
        Self(day * micros(DAY))
    }

    /// Whole days since 1970.
    pub fn day(self) -> i64 {
        self.0.div_euclid(micros(DAY))
    }

    /// Whole seconds since 1970.
    pub fn seconds(self) -> i64 {
        self.0.div_euclid(MICROS_PER_SECOND)
    }

    /// The same time without its fraction of a second.
    pub fn whole_seconds(self) -> Self {
        Self(self.seconds() * MICROS_PER_SECOND)
    }

    /// The time since `earlier`, or zero if that is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        let elapsed = self.0.saturating_sub(earlier.0);
        Duration::from_micros(elapsed.try_into().unwrap_or(0))
    }

    /// Such as `2026-01-31`.
    pub fn date(self) -> String {
        self.utc().format("%Y-%m-%d").to_string()
    }

    /// Such as `2026-01-31 12:00`.
    pub fn date_and_minute(self) -> String {
        self.utc().format("%Y-%m-%d %H:%M").to_string()
    }

    /// Reads the form that HTTP headers use.
    pub fn from_http_date(text: &str) -> Option<Self> {
        let time = DateTime::parse_from_rfc2822(text).ok()?;
        Some(Self(time.timestamp_micros()))
    }

    /// The fraction is written without trailing zeros, and left out if it is zero.
    fn rfc_3339(self) -> String {
        let mut text = self.utc().to_rfc3339_opts(SecondsFormat::Micros, true);
        let length = text
            .trim_end_matches(['Z', '0'])
            .trim_end_matches('.')
            .len();
        text.truncate(length);
        text.push('Z');
        text
    }

    fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_micros(self.0).unwrap_or_default()
    }
}

/// A day in UTC, written as `2026-01-31`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Day {
    pub start: Timestamp,
}

impl FromStr for Day {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match format!("{text}T00:00:00Z").parse() {
            Ok(start) => Ok(Self { start }),
            Err(_) => Err("expected a day such as 2026-01-31".into()),
        }
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.start.date())
    }
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

impl ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }
}

impl ops::Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros(duration)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rfc_3339())
    }
}

impl FromStr for Timestamp {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("{text:?} is not an RFC 3339 time such as 2026-01-31T12:00:00Z");
        let time = DateTime::parse_from_rfc3339(text).map_err(|_| invalid())?;

        // An offset can push a time out of the years that can be written in UTC.
        if !RFC_3339_YEARS.contains(&time.to_utc().year()) {
            return Err(invalid());
        }
        Ok(Self(time.timestamp_micros()))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.rfc_3339())
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(de::Error::custom)
    }
}

/// Reads `250ms`, `90s`, `15m`, `6h` or `7d`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let invalid = || format!("{text:?} is not a duration such as 30s, 15m, 6h or 7d");

    let digits = text.trim_end_matches(char::is_alphabetic);
    let count: u32 = digits.parse().map_err(|_| invalid())?;
    let unit = match &text[digits.len()..] {
        "ms" => Duration::from_millis(1),
        "" | "s" => Duration::from_secs(1),
        "m" => MINUTE,
        "h" => HOUR,
        "d" => DAY,
        _ => return Err(invalid()),
    };

    let duration = unit * count;
    if duration > MAX_DURATION {
        return Err(invalid());
    }
    Ok(duration)
}

/// The wait that a `Retry-After` header asks for, in seconds or as a date.
pub fn parse_retry_after(value: &str) -> Option<Duration> {
    let value = value.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }

    let date = Timestamp::from_http_date(value)?;
    Some(date.since(Timestamp::now()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_utc_without_trailing_zeros() {
        for (given, written) in [
            ("2025-12-15T03:42:35.642811Z", "2025-12-15T03:42:35.642811Z"),
            ("2025-12-15T03:42:30.640000999Z", "2025-12-15T03:42:30.64Z"),
            ("2025-12-15T04:40:00+01:00", "2025-12-15T03:40:00Z"),
        ] {
            assert_eq!(given.parse::<Timestamp>().unwrap().to_string(), written);
        }

        for bad in [
            "2025-12-15",
            "2025-12-15T03:42:35",
            "9999-12-31T23:59:59-10:00",
        ] {
            assert!(bad.parse::<Timestamp>().is_err(), "{bad}");
        }
    }

    #[test]
    fn durations_have_units() {
        assert_eq!(parse_duration("6h"), Ok(HOUR * 6));
        assert_eq!(parse_duration("60"), Ok(MINUTE));
        assert!(parse_duration("1 fortnight").is_err());
    }
}
