//! What a server offers a model, and where that is learnt.

use mcpdex_model::{
    Observation, Outcome, Source,
    diff::{self, Difference},
    json::{Lenient, canonical},
    lookup::{ListingServer, LookupResult},
    observation::{ListKind, Observed, fingerprint, without_meta},
};
use mcpdex_net::Reach;
use mcpdex_probe::{ProbeSettings, Prober};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{launch::Target, registry::Registry};

/// How many servers are asked for their tools at once.
pub const AT_ONCE: usize = 4;

/// Items and their keys are sorted, so the same offer always reads the same.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offer {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    pub tools: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<Value>,
}

#[derive(clap::Args)]
pub struct ProbeFlags {
    /// Connect to each remote for its tools, without credentials. No command is ever run
    #[arg(long)]
    probe: bool,

    #[command(flatten)]
    limits: ProbeSettings,
}

/// Learns what servers offer now.
pub struct Observer<'a> {
    registry: &'a Registry,
    prober: Option<Prober>,
}

#[derive(Default)]
pub struct Current {
    pub tools: Tools,
    /// The tools come from the server itself.
    pub is_probed: bool,
    /// How a probe ended that listed no tools.
    pub failed_probe: Option<Outcome>,
}

#[derive(Default)]
pub enum Tools {
    #[default]
    Unknown,
    /// The registry's digests are those of the lock.
    AsLocked,
    Seen(Box<Observation>),
}

impl Offer {
    pub fn of(observation: &Observation) -> Self {
        Self {
            instructions: observation
                .instructions
                .clone()
                .filter(|text| !text.is_empty()),
            tools: sorted(observation, ListKind::Tools),
            skills: sorted(observation, ListKind::Skills),
        }
    }

    /// The gravest first.
    pub fn differences(&self, now: &Observation) -> Vec<Difference> {
        let before = Observation {
            instructions: self.instructions.clone(),
            tools: Some(self.tools.clone()),
            skills: Some(self.skills.clone()),
            ..Observation::new(Outcome::Ok, Source::Import)
        };
        let mut differences = diff::between(&before, now);
        diff::sort_gravest_first(&mut differences);
        differences
    }

    fn is_summed_up_by(&self, observed: &Observed) -> bool {
        let skills = (!self.skills.is_empty()).then(|| diff::skills_digest(&self.skills));
        let tools = fingerprint(self.instructions.as_deref(), &self.tools);
        observed.fingerprint == Some(tools) && observed.skills_digest == skills
    }
}

fn sorted(observation: &Observation, kind: ListKind) -> Vec<Value> {
    let mut items: Vec<Value> = Vec::new();
    for item in observation.list(kind).into_iter().flatten() {
        let with_sorted_keys = serde_json::from_slice(&canonical(&without_meta(item)));
        items.push(with_sorted_keys.unwrap_or_else(|_| item.clone()));
    }
    items.sort_by_cached_key(|item| (item.text(kind.id_member()).to_owned(), item.to_string()));
    items
}

/// The entry whose observation is of this URL, or of a version that this spec could resolve to.
pub fn observed_listing<'a>(
    target: &Target,
    answer: &'a LookupResult,
) -> Option<&'a ListingServer> {
    let server = answer
        .server
        .as_ref()
        .filter(|server| server.observed.is_some())?;
    let version = server.package_version.as_deref().unwrap_or_default();

    let applies = target
        .package()
        .is_none_or(|package| package.wanted.admits(package.kind, version) == Some(true));
    applies.then_some(server)
}

impl<'a> Observer<'a> {
    pub fn new(registry: &'a Registry, flags: &ProbeFlags) -> Self {
        let prober = || Prober::new(registry.net.clone(), flags.limits.clone());
        Self {
            registry,
            prober: flags.probe.then(prober),
        }
    }

    /// Asks the server itself if it may, and then the registry.
    pub async fn current(
        &self,
        target: &Target,
        answer: Option<&LookupResult>,
        locked: Option<&Offer>,
    ) -> anyhow::Result<Current> {
        let mut current = Current::default();

        if let (Some(prober), Target::Url(endpoint)) = (&self.prober, target) {
            // A pull request can put any URL in the file, so private addresses need allowing.
            let target = mcpdex_probe::Target::new(endpoint.address.as_str(), Reach::stranger());
            let observation = prober.probe(&target).await.observation;
            if observation.tools.is_some() {
                current.tools = Tools::Seen(Box::new(observation));
                current.is_probed = true;
                return Ok(current);
            }
            current.failed_probe = Some(observation.outcome);
        }

        if let Some(server) = answer.and_then(|answer| observed_listing(target, answer)) {
            let both = locked.zip(server.observed.as_ref());
            current.tools =
                if both.is_some_and(|(locked, observed)| locked.is_summed_up_by(observed)) {
                    Tools::AsLocked
                } else {
                    Tools::Seen(Box::new(self.registry.observation(server).await?))
                };
        }
        Ok(current)
    }
}

/// Why a probe listed no tools, as a clause.
pub fn probe_failure(outcome: Outcome) -> String {
    match outcome {
        Outcome::Refused => {
            "its address is not public HTTPS, and --allow-network does not name it".into()
        }
        Outcome::AuthRequired => "it wants a sign-in".into(),
        other => format!("the probe ended as `{other}`"),
    }
}
