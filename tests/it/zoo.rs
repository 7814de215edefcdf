//! Sixteen servers that are built on the real SDKs.

use std::{
    io::BufRead,
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use crate::support::*;

/// The zoo stops when this process ends, which closes its stdin.
fn members() -> Option<&'static [Value]> {
    static ZOO: LazyLock<(Child, Value)> = LazyLock::new(|| {
        let mut zoo = Command::new(shared("zoo/up").unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut manifest = String::new();
        std::io::BufReader::new(zoo.stdout.as_mut().unwrap())
            .read_line(&mut manifest)
            .unwrap();
        (zoo, serde_json::from_str(&manifest).unwrap())
    });
    shared("zoo/up").and(program("node"))?;
    Some(ZOO.1["servers"].as_array().unwrap())
}

fn header_flags(member: &Value) -> String {
    let headers = member["signed_in"]["headers"].as_object().unwrap();
    headers
        .iter()
        .map(|(name, value)| format!(" --header '{name}: {}'", value.as_str().unwrap()))
        .collect()
}

/// An observation in the manifest's terms.
#[track_caller]
fn assert_matches(seen: &Value, expected: &Value, id: &Value) {
    let (count, auth) = (
        |list: &str| seen[list].as_array().map(Vec::len),
        &seen["auth"],
    );
    let sorted = |mut names: Vec<String>| {
        names.sort();
        names
    };
    let extensions = seen["capabilities"]["extensions"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.clone());
    let found = json!({
        "outcome": seen["outcome"], "transport": seen["transport"], "final_url": seen["finalUrl"], "era": seen["era"],
        "protocol_version": seen["protocolVersion"], "server_name": seen["serverInfo"]["name"],
        "tools": count("tools").map(|_| sorted(each(&seen["tools"], "/name"))),
        "prompts": count("prompts"), "resources": count("resources"), "resource_templates": count("resourceTemplates"),
        "extensions": seen.get("capabilities").map(|_| sorted(extensions.collect())),
        "auth": {
            "kind": auth["kind"], "required": auth["required"], "resource_metadata_url": auth["resourceMetadataUrl"], "resource": auth["resource"],
            "issuer": auth["issuer"], "scopes": auth["scopes"], "challenge_scopes": auth["challengeScopes"], "registration": auth["registration"],
        },
        "card": seen.get("card").map(|card| json!({"url": card["url"], "name": card["name"]})),
    });
    for (key, value) in expected
        .as_object()
        .unwrap()
        .iter()
        .filter(|(key, _)| !matches!(key.as_str(), "protocol_versions" | "tool_pages"))
    {
        assert_eq!(&found[key], value, "{key} of {id}");
    }
}

#[test]
fn every_member_matches_the_manifest() {
    let members = need!(members());
    assert_eq!(members.len(), 16);
    for member in members {
        let url = member["url"].as_str().unwrap();
        assert_matches(&probe(url), &member["expect"], &member["id"]);
        if member["signed_in"].is_object() {
            assert_matches(
                &probe(&format!("{url}{}", header_flags(member))),
                &member["signed_in"]["expect"],
                &member["id"],
            );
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
        owner.describe(&with(
            entry(&name, "1.0.0"),
            json!({"remotes": [{"type": member["transport"], "url": member["url"]}]}),
        ));
        owner.run("publish").ok();
        assert_matches(&registry.observed(&name), &member["expect"], &member["id"]);
        let mut tools = &member["expect"]["tools"];
        if member["expect"]["outcome"] == "auth_required" {
            registry
                .get(&format!("/servers/{name}"))
                .is(200, "only after sign-in");
            has(
                &owner
                    .run(&format!("probe --send{}", header_flags(member)))
                    .ok(),
                "✓ Reported",
            );
            assert_eq!(
                each(
                    &registry.about(&name, "observations")["observations"],
                    "/source"
                ),
                ["crawl", "publisher"]
            );
            registry
                .get(&format!("/servers/{name}"))
                .is(200, "Reported by the publisher");
            tools = &member["signed_in"]["expect"]["tools"];
        }
        let tool = tools[0].as_str().unwrap();
        registry.finds_tool(tool, &name);
    }
}

#[test]
fn credentials_are_in_no_request_to_the_registry() {
    let (members, registry, owner) = (
        need!(members()),
        Mock::new(|_| Reply::json(json!({}))),
        Owner::new(),
    );
    owner
        .run(&format!("login token t --registry {}", registry.url))
        .ok();
    for member in members
        .iter()
        .filter(|member| member["signed_in"].is_object())
    {
        owner.describe(&remote(
            "org.zoo/member",
            "1.0.0",
            member["url"].as_str().unwrap(),
        ));
        owner
            .run(&format!("publish --probe{}", header_flags(member)))
            .ok();
        assert_eq!(
            registry.requests().last().unwrap().json["tools"]
                .as_array()
                .unwrap()
                .len(),
            member["signed_in"]["expect"]["tools"]
                .as_array()
                .unwrap()
                .len()
        );
        for value in member["signed_in"]["headers"].as_object().unwrap().values() {
            lacks(
                &format!("{:?}", registry.requests()),
                value.as_str().unwrap().trim_start_matches("Bearer "),
            );
        }
    }
}
