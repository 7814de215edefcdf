//! An observation, as the server's page shows it.

use std::{
    collections::HashSet,
    fmt::{self, Write},
};

use mcpdex_catalog::Preview;
use mcpdex_install::ScopePin;
use mcpdex_model::{
    Observation, Source, Timestamp,
    findings::Finding,
    json::Lenient,
    observation::{Auth, AuthKind, Card, ListKind},
    text::clip,
};
use mcpdex_service::{Answer, Registry, ServerView};

use super::availability::AvailabilityStrip;
use crate::{
    budget::{PageBudget, escaped_len},
    chips::Chip,
    links::web_url,
    tools::ItemList,
    wording,
};

const MAX_SUBJECT_CHARS: usize = 300;
const MAX_PROPERTY_CHARS: usize = 2000;
/// Of the instructions, and of the server card.
const MAX_DOCUMENT_CHARS: usize = 20_000;
/// The same, once the page's budget is too small for more.
const SHORT_DOCUMENT_CHARS: usize = 200;
/// Nobody would paste a setting with more scopes than this.
const MAX_PINNED_SCOPE_BYTES: usize = 4000;

pub struct ShownObservation {
    /// Among the observations of the version, from 0.
    pub position: usize,
    pub is_of_endpoint: bool,
    /// The endpoint or package that was observed.
    pub subject: String,
    pub source: &'static str,
    pub checked_at: Option<Timestamp>,
    pub status: Chip,
    pub detail: String,
    pub properties: Vec<Property>,
    pub scope_pins: Vec<ScopePin>,
    /// There are scopes to pin, but too many for a setting.
    pub has_too_many_scopes: bool,
    pub instructions: Option<String>,
    pub card: Option<ShownCard>,
    pub findings: Vec<Finding>,
    pub lists: Vec<ItemList>,
    pub availability: Option<AvailabilityStrip>,
    is_abridged: bool,
}

/// A row of the table of what was observed.
pub struct Property {
    pub label: &'static str,
    pub value: String,
    is_shortened: bool,
}

pub struct ShownCard {
    pub url: String,
    pub json: String,
}

pub async fn show_all(
    registry: &Registry,
    view: &ServerView,
    budget: &mut PageBudget,
) -> Answer<Vec<ShownObservation>> {
    let mut all = Vec::new();
    let mut fingerprints = HashSet::new();
    for (position, stored) in view.previews.all.iter().enumerate() {
        let observation = &stored.observation;
        let mut shown = ShownObservation::new(&view.server.name, position, stored, budget);

        // Two endpoints of one server mostly offer the same, which is listed only once.
        let is_repeat = match &observation.fingerprint {
            Some(fingerprint) => !fingerprints.insert(fingerprint),
            None => false,
        };
        if !is_repeat {
            for &kind in ListKind::ALL {
                if let Some(extent) = stored.extents.get(&kind) {
                    shown
                        .lists
                        .extend(ItemList::new(observation, kind, extent, budget));
                }
            }
        }

        if observation.source == Source::Crawl {
            let days = registry.catalog.availability(&stored.subject_key).await?;
            shown.availability = AvailabilityStrip::new(&days, Timestamp::now().day());
        }
        all.push(shown);
    }
    Ok(all)
}

impl ShownObservation {
    /// Without its lists and its availability.
    fn new(server_name: &str, position: usize, stored: &Preview, budget: &mut PageBudget) -> Self {
        let observation = &stored.observation;
        let subject = match observation.subject_label() {
            Some(label) => clip(&label, MAX_SUBJECT_CHARS).into_owned(),
            None => "The server as a whole".into(),
        };
        let instructions = observation.instructions.as_ref();
        let card = observation.card.as_ref();
        let scope_pins = scope_pins(server_name, observation);

        Self {
            position,
            is_of_endpoint: observation.url.is_some(),
            subject,
            source: wording::source(observation.source),
            checked_at: observation.checked_at,
            status: Chip::status(&stored.summary),
            detail: detail(stored),
            properties: properties(observation),
            has_too_many_scopes: scope_pins.is_none(),
            scope_pins: scope_pins.unwrap_or_default(),
            instructions: instructions.map(|text| excerpt(text, budget)),
            card: card.map(|card| ShownCard::new(card, budget)),
            findings: observation.findings.clone(),
            lists: Vec::new(),
            availability: None,
            is_abridged: stored.is_abridged,
        }
    }

    /// Whether a row is shortened, or any other text ends with the ellipsis of a cut.
    pub fn is_shortened(&self) -> bool {
        let card = self.card.iter().map(|card| &card.json);
        let mut texts = card.chain(&self.instructions).chain([&self.detail]);
        self.is_abridged
            || self.properties.iter().any(|row| row.is_shortened)
            || texts.any(|text| text.ends_with('…'))
    }
}

/// The start of a document. It ends with an ellipsis if it is not all of it.
fn excerpt(text: &str, budget: &mut PageBudget) -> String {
    let long = clip(text, MAX_DOCUMENT_CHARS);
    if budget.try_spend(escaped_len(&long)) {
        return long.into_owned();
    }
    clip(text, SHORT_DOCUMENT_CHARS).into_owned()
}

fn detail(stored: &Preview) -> String {
    let detail = stored.observation.detail.as_deref().unwrap_or_default();
    let detail = clip(detail, MAX_PROPERTY_CHARS);
    let is_confirmed = stored.observation.outcome == stored.summary.outcome;
    if is_confirmed {
        return detail.into_owned();
    }
    format!("The last check failed, and will be repeated before the status changes. {detail}")
}

/// They pin the scopes that the server asked for, or else all that it offers. `None` if those
/// are too many.
fn scope_pins(server_name: &str, observation: &Observation) -> Option<Vec<ScopePin>> {
    let (Some(url), Some(auth)) = (&observation.url, &observation.auth) else {
        return Some(Vec::new());
    };
    let scopes = if auth.challenge_scopes.is_empty() {
        &auth.scopes
    } else {
        &auth.challenge_scopes
    };

    let scope_bytes: usize = scopes.iter().map(|scope| scope.len() + 1).sum();
    if scope_bytes > MAX_PINNED_SCOPE_BYTES {
        return None;
    }
    Some(ScopePin::for_clients(server_name, url, scopes))
}

impl ShownCard {
    fn new(card: &Card, budget: &mut PageBudget) -> Self {
        let mut json = BoundedText::default();
        // An error only means that the rest is not needed.
        let _ = write!(json, "{:#}", card.document);
        Self {
            url: clip(&card.url, MAX_PROPERTY_CHARS).into_owned(),
            json: excerpt(&json.0, budget),
        }
    }
}

/// Stops the writing once it has more than is shown. Indenting can make JSON 60 times as long.
#[derive(Default)]
struct BoundedText(String);

impl Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() > MAX_DOCUMENT_CHARS * char::MAX.len_utf8() {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[derive(Default)]
struct Properties(Vec<Property>);

impl Properties {
    /// A blank value gets no row.
    fn add(&mut self, label: &'static str, value: &str) {
        if !value.trim().is_empty() {
            let shown = clip(value, MAX_PROPERTY_CHARS).into_owned();
            self.0.push(Property {
                label,
                is_shortened: shown != value,
                value: shown,
            });
        }
    }

    /// A long list ends after a whole scope, as half of one could read as another.
    fn add_scopes(&mut self, label: &'static str, scopes: &[String]) {
        let mut chars = 0;
        let fits = |scope: &&String| {
            chars += scope.chars().count() + 1;
            chars <= MAX_PROPERTY_CHARS
        };
        let shown = scopes.iter().take_while(fits).count();
        let list = scopes[..shown].join(" ");
        if shown == scopes.len() {
            return self.add(label, &list);
        }

        let total = wording::number(&scopes.len());
        self.0.push(Property {
            label,
            value: format!("{list} … ({shown} of {total} are shown)"),
            is_shortened: true,
        });
    }

    fn add_sign_in(&mut self, auth: &Auth) {
        self.add("Sign-in", &sign_in(auth));
        self.add("Issuer", auth.issuer.as_deref().unwrap_or_default());
        self.add_scopes("Scopes offered", &auth.scopes);
        self.add_scopes("Scopes asked for", &auth.challenge_scopes);
        if auth.issuer.is_some() {
            self.add("Clients register", &registration(auth));
        }
    }
}

fn properties(observation: &Observation) -> Vec<Property> {
    let mut properties = Properties::default();
    properties.add("Protocol", &protocol(observation));
    if let Some(info) = &observation.server_info {
        let name_and_version = format!("{} {}", info.text("name"), info.text("version"));
        properties.add("Calls itself", &name_and_version);
    }
    if let Some(target) = redirect_target(observation) {
        properties.add("Redirects to", target);
    }
    properties.add("Capabilities", &capabilities(observation).join(", "));
    properties.add("Extensions", &observation.extensions().join(", "));
    if let Some(auth) = &observation.auth {
        properties.add_sign_in(auth);
    }
    properties.0
}

fn protocol(observation: &Observation) -> String {
    let mut parts = Vec::new();
    parts.extend(observation.era.map(wording::era));
    parts.extend(observation.protocol_version.as_deref());
    parts.extend(observation.transport.map(|transport| transport.as_str()));
    parts.join(" · ")
}

/// The final URL, unless it is only the normal form of the one that was asked.
fn redirect_target(observation: &Observation) -> Option<&str> {
    let asked = observation.url.as_deref().and_then(web_url);
    if observation.final_url == asked {
        return None;
    }
    observation.final_url.as_deref()
}

/// Without `extensions`, which have a row of their own.
fn capabilities(observation: &Observation) -> Vec<&str> {
    let capabilities = observation.capabilities.as_ref();
    let Some(capabilities) = capabilities.and_then(|value| value.as_object()) else {
        return Vec::new();
    };
    let names = capabilities.keys().map(String::as_str);
    names.filter(|&name| name != "extensions").collect()
}

fn sign_in(auth: &Auth) -> String {
    let kind = wording::sign_in(auth.kind);
    if auth.kind == AuthKind::None {
        format!("{kind} for listing; a tool may still ask for one")
    } else if auth.required {
        format!("{kind}, needed for listing")
    } else {
        format!("{kind}, offered but not needed for listing")
    }
}

fn registration(auth: &Auth) -> String {
    if auth.registration.is_empty() {
        return "by hand".into();
    }
    auth.registration.join(", ").to_uppercase()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_what_is_known_gets_a_row() {
        let cases: [(Value, &[&str]); 6] = [
            (json!({"serverInfo": {}, "capabilities": 1}), &[]),
            (
                json!({"url": "https://A.example", "finalUrl": "https://a.example/"}),
                &[],
            ),
            (
                json!({"url": "https://a.example/", "finalUrl": "https://b.example/"}),
                &["Redirects to: https://b.example/"],
            ),
            (
                json!({"era": "dual", "transport": "sse"}),
                &["Protocol: Modern and legacy · sse"],
            ),
            (
                json!({"capabilities": {"tools": {}, "extensions": {"a/b": {}}}}),
                &["Capabilities: tools", "Extensions: a/b"],
            ),
            (
                json!({"auth": {"kind": "oauth", "required": true, "issuer": "i"}}),
                &[
                    "Sign-in: OAuth, needed for listing",
                    "Issuer: i",
                    "Clients register: by hand",
                ],
            ),
        ];
        for (mut members, expected) in cases {
            members["outcome"] = json!("ok");
            let rows: Vec<String> = properties(&serde_json::from_value(members).unwrap())
                .iter()
                .map(|row| format!("{}: {}", row.label, row.value))
                .collect();
            assert_eq!(rows, expected);
        }
    }

    #[test]
    fn a_long_card_is_cut_visibly() {
        let card = json!({"url": "https://a.example/card", "document": vec![0; 100_000]});
        let shown = ShownCard::new(
            &serde_json::from_value(card).unwrap(),
            &mut PageBudget::new(),
        );

        assert_eq!(shown.json.chars().count(), MAX_DOCUMENT_CHARS);
        assert!(shown.json.starts_with("[\n  0,") && shown.json.ends_with('…'));
    }
}
