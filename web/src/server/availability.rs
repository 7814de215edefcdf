//! The strip that shows on which days an endpoint was up.

use mcpdex_catalog::{AVAILABILITY_DAYS, DailyAvailability};
use mcpdex_model::{Timestamp, text::count};

use crate::chips::Tone;

/// A bar and the gap after it, in the units of the `viewBox` in `status.html`.
const DAY_WIDTH: i64 = 4;

pub struct AvailabilityStrip {
    pub summary: String,
    /// One for each day that had a check.
    pub bars: Vec<DayBar>,
}

pub struct DayBar {
    pub x: i64,
    pub tone: Tone,
    pub label: String,
}

impl AvailabilityStrip {
    /// `None` if there was no check. The strip ends with `today`.
    pub fn new(days: &[DailyAvailability], today: i64) -> Option<Self> {
        if days.is_empty() {
            return None;
        }
        let first_day = today - AVAILABILITY_DAYS + 1;
        Some(Self {
            summary: summary(days),
            bars: days.iter().map(|day| DayBar::new(day, first_day)).collect(),
        })
    }
}

fn summary(days: &[DailyAvailability]) -> String {
    let mut checks = 0;
    let mut up = 0;
    let mut total_latency_ms = 0;
    for day in days {
        checks += day.checks;
        up += day.up;
        total_latency_ms += day.latency_ms.unwrap_or(0) * day.up;
    }

    let checks = count(checks as usize, "check");
    let summary = format!("Up at {up} of {checks} in the last {AVAILABILITY_DAYS} days");
    match total_latency_ms.checked_div(up) {
        Some(mean) => format!("{summary}, answering in {mean} ms on average"),
        None => summary,
    }
}

impl DayBar {
    fn new(day: &DailyAvailability, first_day: i64) -> Self {
        let tone = if day.up == day.checks {
            Tone::Good
        } else if day.up == 0 {
            Tone::Bad
        } else {
            Tone::Warn
        };
        let date = Timestamp::from_day(day.day).date();

        Self {
            x: (day.day - first_day) * DAY_WIDTH,
            tone,
            label: format!("{date}: up at {} of {}", day.up, day.checks),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_checks(day: i64, up: i64, latency_ms: Option<i64>) -> DailyAvailability {
        DailyAvailability {
            day,
            checks: 2,
            up,
            latency_ms,
        }
    }

    #[test]
    fn each_day_has_a_bar_and_latency_is_weighted_by_checks() {
        let days = [
            two_checks(0, 2, Some(100)),
            two_checks(1, 1, Some(400)),
            two_checks(89, 0, None),
        ];
        let strip = AvailabilityStrip::new(&days, 89).unwrap();

        assert_eq!(
            strip.summary,
            "Up at 3 of 6 checks in the last 90 days, answering in 200 ms on average"
        );
        let bars: Vec<_> = strip.bars.iter().map(|bar| (bar.x, bar.tone)).collect();
        assert_eq!(bars, [(0, Tone::Good), (4, Tone::Warn), (356, Tone::Bad)]);
        assert_eq!(strip.bars[1].label, "1970-01-02: up at 1 of 2");
    }

    #[test]
    fn an_endpoint_that_was_never_up_has_no_latency() {
        assert_eq!(
            summary(&[two_checks(0, 0, None)]),
            "Up at 0 of 2 checks in the last 90 days"
        );
    }
}
