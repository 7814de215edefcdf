//! Sixteen servers that are built on the real SDKs.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use crate::support::*;

/// What the manifest expects, but an observation is not compared with.
const NOT_COMPARED: [&str; 2] = ["protocol_versions", "tool_pages"];

/// The running servers. They stop when this process ends, which closes their stdin.
struct Zoo {
    _process: Child,
    manifest: Value,
}

impl Zoo {
    /// `None` if it does not start. The first start installs packages, which needs a network.
    fn start() -> Option<Self> {
        let mut process = Command::new(shared("zoo/up").unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();

        let mut first_line = String::new();
        let mut stdout = BufReader::new(process.stdout.as_mut().unwrap());
        stdout.read_line(&mut first_line).unwrap();
        if first_line.is_empty() {
            process.wait().unwrap();
            return None;
        }
        Some(Self {
            _process: process,
            manifest: serde_json::from_str(&first_line).unwrap(),
        })
    }
}

/// What the manifest says of each server. All tests share one zoo.
fn members() -> Option<&'static [Value]> {
    static ZOO: LazyLock<Option<Zoo>> = LazyLock::new(Zoo::start);
    shared("zoo/up")?;
    program("node")?;
    let zoo = available(
        ZOO.as_ref(),
        "the zoo's packages, or a network to install them",
    )?;
    Some(zoo.manifest["servers"].as_array().unwrap())
}

fn has_sign_in(member: &Value) -> bool {
    member["signed_in"].is_object()
}

/// The flags that sign a probe in, each with a space before it.
fn header_flags(member: &Value) -> String {
    let headers = member["signed_in"]["headers"].as_object().unwrap();
    headers
        .iter()
        .map(|(name, value)| format!(" --header '{name}: {}'", value.as_str().unwrap()))
        .collect()
}

#[track_caller]
fn assert_matches(observation: &Value, expected: &Value, id: &Value) {
    let found = in_the_manifests_terms(observation);
    for (key, value) in expected.as_object().unwrap() {
        if !NOT_COMPARED.contains(&key.as_str()) {
            assert_eq!(&found[key], value, "{key} of {id}");
        }
    }
}

fn in_the_manifests_terms(observation: &Value) -> Value {
    let count = |list: &str| observation[list].as_array().map(Vec::len);
    let auth = &observation["auth"];
    let card = observation
        .get("card")
        .map(|card| json!({"url": card["url"], "name": card["name"]}));

    json!({
        "outcome": observation["outcome"],
        "transport": observation["transport"],
        "final_url": observation["finalUrl"],
        "era": observation["era"],
        "protocol_version": observation["protocolVersion"],
        "server_name": observation["serverInfo"]["name"],
        "tools": sorted_tool_names(observation),
        "prompts": count("prompts"),
        "resources": count("resources"),
        "resource_templates": count("resourceTemplates"),
        "extensions": observation.get("capabilities").map(sorted_extensions),
        "auth": {
            "kind": auth["kind"],
            "required": auth["required"],
            "resource_metadata_url": auth["resourceMetadataUrl"],
            "resource": auth["resource"],
            "issuer": auth["issuer"],
            "scopes": auth["scopes"],
            "challenge_scopes": auth["challengeScopes"],
            "registration": auth["registration"],
        },
        "card": card,
    })
}

/// `None` if no tools were listed.
fn sorted_tool_names(observation: &Value) -> Option<Vec<String>> {
    let tools = &observation["tools"];
    if !tools.is_array() {
        return None;
    }
    let mut names = each(tools, "/name");
    names.sort();
    Some(names)
}

fn sorted_extensions(capabilities: &Value) -> Vec<String> {
    let Some(extensions) = capabilities["extensions"].as_object() else {
        return Vec::new();
    };
    let mut names: Vec<_> = extensions.keys().cloned().collect();
    names.sort();
    names
}

#[test]
fn every_member_matches_the_manifest() {
    let members = need!(members());
    assert_eq!(members.len(), 16);

    for member in members {
        let url = member["url"].as_str().unwrap();
        assert_matches(&probe(url), &member["expect"], &member["id"]);

        if has_sign_in(member) {
            let observation = probe(&format!("{url}{}", header_flags(member)));
            assert_matches(&observation, &member["signed_in"]["expect"], &member["id"]);
        }
    }
}

#[test]
fn members_are_crawled_found_and_reported() {
    let members = need!(members());
    let registry = Registry::start("");
    let owner = Owner::logged_in(&registry, "org.zoo");

    for member in members {
        let name = format!("org.zoo/{}", member["id"].as_str().unwrap());
        let remotes = json!({"remotes": [{"type": member["transport"], "url": member["url"]}]});
        owner.describe(&with(entry(&name, "1.0.0"), remotes));
        owner.run("publish").ok();
        assert_matches(&registry.observed(&name), &member["expect"], &member["id"]);

        let tools = if member["expect"]["outcome"] == "auth_required" {
            report_signed_in(&registry, &owner, &name, member);
            &member["signed_in"]["expect"]["tools"]
        } else {
            &member["expect"]["tools"]
        };
        registry.finds_tool(tools[0].as_str().unwrap(), &name);
    }
}

/// The crawler cannot see the tools of this member, so its owner reports them.
fn report_signed_in(registry: &Registry, owner: &Owner, name: &str, member: &Value) {
    let page = format!("/servers/{name}");
    registry.get(&page).is(200, "only after sign-in");

    let report = format!("probe --send{}", header_flags(member));
    has(&owner.run(&report).ok(), "✓ Reported");

    let observations = &registry.about(name, "observations")["observations"];
    assert_eq!(each(observations, "/source"), ["crawl", "publisher"]);
    registry.get(&page).is(200, "Reported by the publisher");
}

#[test]
fn credentials_are_in_no_request_to_the_registry() {
    let members = need!(members());
    let registry = Mock::new(|_| Reply::json(json!({})));
    let owner = Owner::new();
    owner
        .run(&format!("login token t --registry {}", registry.url))
        .ok();

    for member in members.iter().filter(|member| has_sign_in(member)) {
        let url = member["url"].as_str().unwrap();
        owner.describe(&remote("org.zoo/member", "1.0.0", url));
        owner
            .run(&format!("publish --probe{}", header_flags(member)))
            .ok();

        // The report has all the tools, so the probe did sign in.
        let signed_in = &member["signed_in"];
        let requests = registry.requests();
        let reported_tools = requests.last().unwrap().json["tools"].as_array().unwrap();
        let expected_tools = signed_in["expect"]["tools"].as_array().unwrap();
        assert_eq!(reported_tools.len(), expected_tools.len());

        let everything_sent = format!("{requests:?}");
        for header in signed_in["headers"].as_object().unwrap().values() {
            let secret = header.as_str().unwrap().trim_start_matches("Bearer ");
            lacks(&everything_sent, secret);
        }
    }
}
