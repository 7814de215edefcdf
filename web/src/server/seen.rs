//! One observation, as the server's page shows it.

use mcpdex_catalog::{AVAILABILITY_DAYS, DailyAvailability};
use mcpdex_install::Config;
use mcpdex_model::{
    Observation, Timestamp,
    findings::Finding,
    json::Lenient,
    observation::{AuthKind, ListKind},
    text::{clip, count},
};
use mcpdex_service::ServerView;

use crate::{
    tools::{self, Item, MAX_SHOWN},
    wording::{self, Chip},
};

pub struct Seen {
    pub subject: String,
    pub source: &'static str,
    pub checked_at: Option<Timestamp>,
    pub status: Chip,
    pub detail: String,
    pub facts: Vec<(&'static str, String)>,
    pub pins: Vec<(&'static str, Config)>,
    pub instructions: Option<String>,
    pub card: Option<(String, String)>,
    pub findings: Vec<Finding>,
    pub lists: Vec<List>,
    pub strip: Option<Strip>,
}

pub struct List {
    pub title: &'static str,
    pub is_tools: bool,
    pub length: usize,
    pub is_cut_short: bool,
    pub tokens: usize,
    pub listed_at: Option<Timestamp>,
    pub items: Vec<Item>,
}

pub struct Strip {
    pub summary: String,
    /// The position, tone and label of each day that had a check.
    pub days: Vec<(i64, &'static str, String)>,
}

impl Seen {
    pub fn new(view: &ServerView, at: usize, days: &[DailyAvailability]) -> Self {
        let (stored, earlier) = (
            &view.stored_observations[at],
            &view.stored_observations[..at],
        );
        let seen = &stored.observation;
        let mut detail = seen.detail.clone().unwrap_or_default();
        if seen.outcome != stored.summary.outcome {
            detail = format!(
                "The last check failed, and will be repeated before the status changes. {detail}"
            );
        }
        // Two endpoints of one server mostly offer the same.
        let is_repeat = seen.fingerprint.is_some()
            && earlier
                .iter()
                .any(|other| other.observation.fingerprint == seen.fingerprint);
        let list = |(&kind, title): (&ListKind, &'static str)| {
            let is_tools = kind == ListKind::Tools;
            let items = seen
                .list(kind)
                .filter(|items| !is_repeat && (is_tools || !items.is_empty()))?;
            Some(List {
                title,
                is_tools,
                length: items.len(),
                is_cut_short: seen.truncated.contains(&kind),
                tokens: items.iter().map(tools::tokens).sum(),
                listed_at: seen.tools_checked_at.or(seen.checked_at),
                items: items
                    .iter()
                    .take(MAX_SHOWN)
                    .map(|item| Item::new(item, kind.id_member()))
                    .collect(),
            })
        };
        let scopes = seen.auth.as_ref().map(|auth| {
            if auth.challenge_scopes.is_empty() {
                &auth.scopes
            } else {
                &auth.challenge_scopes
            }
        });
        let pins = seen
            .url
            .as_ref()
            .zip(scopes)
            .map(|(url, scopes)| mcpdex_install::scope_pins(&view.server.name, url, scopes));
        Self {
            subject: seen
                .subject_label()
                .map_or("The server as a whole".into(), |label| {
                    clip(&label, 300).into()
                }),
            source: wording::source(seen.source),
            checked_at: seen.checked_at,
            status: wording::outcome(stored.summary.outcome),
            detail,
            facts: facts(seen),
            pins: pins.unwrap_or_default(),
            instructions: seen
                .instructions
                .as_ref()
                .map(|text| clip(text, 20_000).into()),
            card: seen.card.as_ref().map(|card| {
                (
                    card.url.clone(),
                    clip(&format!("{:#}", card.document), 20_000).into(),
                )
            }),
            findings: seen.findings.clone(),
            lists: ListKind::ALL
                .iter()
                .zip(["Tools", "Prompts", "Resources", "Resource templates"])
                .filter_map(list)
                .collect(),
            strip: (!days.is_empty() && seen.source == mcpdex_model::Source::Crawl)
                .then(|| Strip::new(days)),
        }
    }
}

fn facts(seen: &Observation) -> Vec<(&'static str, String)> {
    let protocol = [
        seen.era.map(|era| wording::era(era).to_owned()),
        seen.protocol_version.clone(),
        seen.transport.map(|kind| kind.to_string()),
    ];
    let capabilities = seen
        .capabilities
        .iter()
        .filter_map(|all| all.as_object())
        .flatten()
        .map(|(name, _)| name.as_str());
    let mut facts = vec![
        (
            "Protocol",
            protocol
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" · "),
        ),
        (
            "Calls itself",
            seen.server_info
                .as_ref()
                .map(|info| format!("{} {}", info.text("name"), info.text("version")))
                .unwrap_or_default(),
        ),
        (
            "Redirects to",
            seen.final_url
                .clone()
                .filter(|url| {
                    seen.url.as_deref().and_then(crate::page::web_url).as_ref() != Some(url)
                })
                .unwrap_or_default(),
        ),
        (
            "Capabilities",
            capabilities
                .filter(|name| *name != "extensions")
                .collect::<Vec<_>>()
                .join(", "),
        ),
        ("Extensions", seen.extensions().join(", ")),
    ];
    if let Some(auth) = &seen.auth {
        let need = match (auth.kind, auth.required) {
            (AuthKind::None, _) => " for listing; a tool may still ask for one",
            (_, true) => ", needed for listing",
            (_, false) => ", offered but not needed for listing",
        };
        let registration = if auth.registration.is_empty() {
            "by hand".into()
        } else {
            auth.registration.join(", ").to_uppercase()
        };
        facts.extend([
            ("Sign-in", format!("{}{need}", wording::sign_in(auth.kind))),
            ("Issuer", auth.issuer.clone().unwrap_or_default()),
            ("Scopes offered", auth.scopes.join(" ")),
            ("Scopes asked for", auth.challenge_scopes.join(" ")),
            (
                "Clients register",
                auth.issuer
                    .as_ref()
                    .map(|_| registration)
                    .unwrap_or_default(),
            ),
        ]);
    }
    facts
        .into_iter()
        .filter(|(_, value)| !value.trim().is_empty())
        .map(|(label, value)| (label, clip(&value, 2000).into()))
        .collect()
}

impl Strip {
    fn new(days: &[DailyAvailability]) -> Self {
        let first = Timestamp::now().day() - AVAILABILITY_DAYS + 1;
        let (checks, up): (i64, i64) = (
            days.iter().map(|day| day.checks).sum(),
            days.iter().map(|day| day.up).sum(),
        );
        let total_latency: i64 = days
            .iter()
            .map(|day| day.latency_ms.unwrap_or(0) * day.up)
            .sum();
        let latency = total_latency
            .checked_div(up)
            .map(|mean| format!(", answering in {mean} ms on average"))
            .unwrap_or_default();
        let bar = |day: &DailyAvailability| {
            let tone = if day.up == day.checks {
                "good"
            } else if day.up == 0 {
                "bad"
            } else {
                "warn"
            };
            (
                (day.day - first) * 4,
                tone,
                format!(
                    "{}: up at {} of {}",
                    Timestamp::from_day(day.day).date(),
                    day.up,
                    day.checks
                ),
            )
        };
        let summary = format!(
            "Up at {up} of {} in the last {AVAILABILITY_DAYS} days{latency}",
            count(checks as usize, "check")
        );
        Self {
            summary,
            days: days.iter().map(bar).collect(),
        }
    }
}
