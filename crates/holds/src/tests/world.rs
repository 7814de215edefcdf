//! One server in one collection, in memory. It plays the part of `catalog`.

use std::time::Duration;

use mcpdex_model::{
    Observation, Outcome, Source, Timestamp, Version,
    advisory::AdvisoryCounts,
    collection::Rules,
    observation::{self, Auth, AuthKind, ListKind, PackageRef},
};
use serde_json::{Value, json};

use crate::*;

/// A remote if it is one word, such as `a`; a package if it has a version, such as `p@1`; and the
/// whole server if it is `*`.
pub fn subject(short: &str) -> OfferSubject {
    match short.split_once('@') {
        None if short == "*" => OfferSubject::Server,
        None => OfferSubject::Url(format!("https://{short}.example/mcp")),
        Some((identifier, version)) => OfferSubject::Package(PackageRef {
            registry_type: "npm".into(),
            identifier: identifier.into(),
            version: Some(version.into()),
        }),
    }
}

/// A list with one item for each word.
pub fn list(kind: ItemKind, words: &str) -> ListRef {
    let items: Vec<Value> = words
        .split_whitespace()
        .map(|name| json!({"name": name}))
        .collect();
    match kind {
        ItemKind::Prompts => ListRef::of_prompts(None, &items),
        ItemKind::Skills => ListRef::of_skills(&items),
        ItemKind::Instructions => ListRef::of_instructions(Some(words)).unwrap(),
        ItemKind::Tools => {
            let fingerprint = observation::fingerprint(None, &items);
            ListRef {
                kind,
                stored_as: fingerprint.clone(),
                comparison_digest: fingerprint.clone(),
                fingerprint,
                length: items.len(),
                is_cut_short: false,
            }
        }
    }
}

/// What a crawl or a report says.
#[derive(Debug, Clone, Default)]
pub struct Said {
    pub tools: Option<String>,
    pub prompts: Option<String>,
    pub skills: Option<String>,
    /// Only for an observation without tools.
    pub instructions: Option<String>,
    pub cut_short: Option<ListKind>,
    pub do_prompts_fail: bool,
    pub issuer: Option<String>,
    pub redirects_to: Option<String>,
}

pub fn tools(words: &str) -> Said {
    Said {
        tools: Some(words.into()),
        ..Said::default()
    }
}

struct Entry {
    version: Version,
    subjects: Vec<OfferSubject>,
    is_opted_out: bool,
    is_deleted: bool,
}

struct Stored {
    subject: OfferSubject,
    /// Set for a report on a whole version.
    version: Option<Version>,
    source: Source,
    said: Said,
    listed_at: Timestamp,
}

pub struct World {
    pub now: Timestamp,
    pub members: Vec<Member>,
    pub events: Vec<Event>,
    pub owners: Vec<String>,
    pub is_proof_lapsed: bool,
    pub is_selected: bool,
    pub hold_on_change: bool,
    pub rules: Rules,
    pub advisories: AdvisoryCounts,
    pub pin: Option<usize>,
    entries: Vec<Entry>,
    observations: Vec<Stored>,
}

impl World {
    pub fn new() -> Self {
        Self {
            now: Timestamp(0),
            members: Vec::new(),
            events: Vec::new(),
            owners: vec!["first key".into()],
            is_proof_lapsed: false,
            is_selected: true,
            hold_on_change: true,
            rules: Rules::default(),
            advisories: AdvisoryCounts::default(),
            pin: None,
            entries: Vec::new(),
            observations: Vec::new(),
        }
    }

    /// Versions are numbered from 1, in the order in which they are published.
    pub fn version_count(&self) -> usize {
        self.entries.len()
    }

    pub fn publish(&mut self, subjects: &str) -> &mut Self {
        self.publish_entry(subjects, false)
    }

    pub fn publish_opted_out(&mut self, subjects: &str) -> &mut Self {
        self.publish_entry(subjects, true)
    }

    fn publish_entry(&mut self, subjects: &str, is_opted_out: bool) -> &mut Self {
        self.entries.push(Entry {
            version: (self.entries.len() + 1).to_string().parse().unwrap(),
            subjects: subjects.split_whitespace().map(subject).collect(),
            is_opted_out,
            is_deleted: false,
        });
        self.decide(Trigger::Change)
    }

    pub fn set_deleted(&mut self, version: usize, is_deleted: bool) -> &mut Self {
        self.entries[version - 1].is_deleted = is_deleted;
        self.decide(Trigger::Change)
    }

    pub fn crawl(&mut self, short: &str, said: Said) -> &mut Self {
        self.observe(short, Source::Crawl, said)
    }

    pub fn report(&mut self, short: &str, said: Said) -> &mut Self {
        self.observe(short, Source::Publisher, said)
    }

    /// As in the catalogue, what an observation does not say is kept from the one before.
    fn observe(&mut self, short: &str, source: Source, mut said: Said) -> &mut Self {
        let subject = subject(short);
        let newest = self.entries.last().map(|entry| entry.version.clone());
        let version = newest.filter(|_| subject == OfferSubject::Server);
        let mut listed_at = self.now;

        let is_replaced = |stored: &mut Stored| {
            stored.subject == subject && stored.version == version && stored.source == source
        };
        for earlier in self.observations.extract_if(.., is_replaced) {
            if said.tools.is_none() {
                listed_at = earlier.listed_at;
            }
            said.tools = said.tools.or(earlier.said.tools);
            said.prompts = said.prompts.or(earlier.said.prompts);
            said.skills = said.skills.or(earlier.said.skills);
            said.issuer = said.issuer.or(earlier.said.issuer);
        }

        self.observations.push(Stored {
            subject,
            version,
            source,
            said,
            listed_at,
        });
        self.observations.sort_by_key(|stored| stored.source);
        self.decide(Trigger::Change)
    }

    pub fn wait(&mut self, time: Duration) -> &mut Self {
        self.now = self.now + time;
        self.decide(Trigger::Change)
    }

    pub fn approve(&mut self) -> &mut Self {
        self.decide(Trigger::Approval)
    }

    pub fn change(&mut self, change: impl FnOnce(&mut Self)) -> &mut Self {
        change(self);
        self.decide(Trigger::Change)
    }

    pub fn decide(&mut self, trigger: Trigger) -> &mut Self {
        self.now = self.now + Duration::from_secs(1);
        let policy = Policy {
            is_selected: self.is_selected,
            hold_on_change: self.hold_on_change,
            rules: &self.rules,
        };
        let decision = decide(policy, &self.members, &self.versions(), trigger, self.now);

        self.members = decision.members;
        self.events.extend(decision.events);
        self
    }

    /// Those that the collection could serve, the candidate last.
    pub fn versions(&self) -> Vec<VersionFacts> {
        let entries = match self.pin {
            Some(pin) => &self.entries[pin - 1..pin],
            None => &self.entries[..],
        };
        let undeleted = entries.iter().filter(|entry| !entry.is_deleted);
        undeleted
            .map(|entry| VersionFacts {
                version: entry.version.clone(),
                facts: self.facts(entry),
            })
            .collect()
    }

    fn facts(&self, entry: &Entry) -> Facts {
        let is_url = |subject: &&OfferSubject| matches!(subject, OfferSubject::Url(_));
        let (remotes, packages): (Vec<_>, Vec<_>) = entry.subjects.iter().partition(is_url);

        let opted_out = remotes.iter().filter(|_| entry.is_opted_out);
        let opted_out = opted_out
            .map(|subject| OfferSubject::clone(subject))
            .collect();

        let mut offers = Vec::new();
        for subject in entry.subjects.iter().chain([&OfferSubject::Server]) {
            for stored in &self.observations {
                let is_of_entry = stored
                    .version
                    .as_ref()
                    .is_none_or(|own| *own == entry.version);
                if stored.subject == *subject && is_of_entry {
                    offers.push(self.offer(stored, entry));
                }
            }
        }

        Facts {
            packages: json!(packages),
            remotes: json!(remotes),
            owners: self.owners.clone(),
            is_proof_lapsed: self.is_proof_lapsed,
            subjects: entry.subjects.clone(),
            subjects_past_limit: 0,
            opted_out,
            offers,
            advisories: self.advisories.clone(),
        }
    }

    fn offer(&self, stored: &Stored, entry: &Entry) -> Offer {
        let said = &stored.said;
        let mut observation = Observation::new(Outcome::Ok, stored.source);
        match &stored.subject {
            OfferSubject::Url(url) => observation.url = Some(url.clone()),
            OfferSubject::Package(package) => observation.package = Some(package.clone()),
            OfferSubject::Server => {}
        }
        let redirect = said
            .redirects_to
            .as_ref()
            .map(|short| subject(short).to_string());
        observation.final_url = redirect.or(observation.url.clone());
        observation.tools_checked_at = said.tools.as_ref().map(|_| stored.listed_at);
        observation.truncated.extend(said.cut_short);
        if said.do_prompts_fail {
            observation.failed_lists.push(ListKind::Prompts);
        }
        observation.auth = said.issuer.as_ref().map(|issuer| Auth {
            issuer: Some(issuer.clone()),
            ..Auth::new(AuthKind::OAuth, false)
        });

        let input = OfferInput {
            subject: stored.subject.clone(),
            observation: &observation,
            tools: said
                .tools
                .as_ref()
                .map(|words| list(ItemKind::Tools, words)),
            prompts: said
                .prompts
                .as_ref()
                .map(|words| list(ItemKind::Prompts, words)),
            instructions: ListRef::of_instructions(
                said.instructions
                    .as_deref()
                    .filter(|_| said.tools.is_none()),
            ),
            skills: said
                .skills
                .as_ref()
                .map(|words| list(ItemKind::Skills, words)),
            settled_outcome: Outcome::Ok,
            is_opted_out: entry.is_opted_out,
        };
        Offer::new(input, self.now)
    }

    pub fn review(&self) -> Option<Review> {
        let candidate = self.versions().pop()?;
        let last = last_approval(&self.members, &candidate.version);
        Some(Review::new(&candidate.facts, last))
    }

    pub fn is_served(&self, version: &Version) -> bool {
        self.members
            .iter()
            .any(|member| member.version == *version && member.state == State::Served)
    }

    /// Each active version with its state, and the causes of its hold.
    pub fn summary(&self) -> String {
        let mut parts = Vec::new();
        for member in &self.members {
            let version = &member.version;
            match (member.state, member.clearance.hold()) {
                (State::Inactive, _) => {}
                (State::Held, Some(hold)) => {
                    let causes = hold.departure.causes_in_words().join(" + ");
                    parts.push(format!("{version} held: {causes}"));
                }
                (state, _) => parts.push(format!("{version} {state:?}").to_lowercase()),
            }
        }
        parts
            .join(", ")
            .replace("https://", "")
            .replace(".example/mcp", "")
    }
}
