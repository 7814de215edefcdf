//! States that the fixture lacks. Each test changes the loaded rows, before the first command
//! migrates them, to what the release writes in that state.

use super::{Upgraded, assert_held_for, assert_includes, member, text};
use crate::support::*;

on_both!(
    an_old_digest_approves_a_member_that_redirects,
    an_old_digest_is_refused_once_the_redirect_has_moved,
    prompts_that_were_never_approved_can_be_reviewed,
    other_tools_at_an_uncrawled_url_cause_a_hold,
    the_same_tools_at_an_uncrawled_url_cause_no_hold,
    deciding_again_changes_nothing,
);

const MOVED: &str = "com.example/moved";
const UNAPPROVED: &str = "com.example/unapproved";

/// The fixture's endpoints are at `https://mcp.example.com`. The same site answers at these two.
const SECOND_ORIGIN: &str = "https://example.com";
const THIRD_ORIGIN: &str = "https://example.com:8443";

struct HeldMember {
    name: &'static str,
    /// The path of its endpoint.
    path: &'static str,
}

/// They are reviewed against their own approval, another version's, and none.
const HELD_MEMBERS: [HeldMember; 3] = [
    HeldMember {
        name: "com.example/changed",
        path: "/changed",
    },
    HeldMember {
        name: MOVED,
        path: "/moved-2",
    },
    HeldMember {
        name: UNAPPROVED,
        path: "/unapproved",
    },
];

impl Upgraded {
    /// Replaces a part of the stored crawl of the endpoint at this path.
    #[track_caller]
    fn alter_crawl(&self, path: &str, from: &str, to: &str) {
        let condition = format!("{} AND body LIKE '%{from}%'", is_crawl_of(path));
        assert_eq!(self.db.count(&format!("observations WHERE {condition}")), 1);

        self.db.sql(&format!(
            "UPDATE observations SET body = REPLACE(body, '{from}', '{to}') WHERE {condition}"
        ));
    }

    /// The release recorded a redirect, but it held nothing for one and left it out of the digest.
    fn add_redirect(&self, path: &str) {
        self.alter_crawl(
            path,
            &format!(r#""finalUrl":"https://mcp.example.com{path}""#),
            &format!(r#""finalUrl":"{SECOND_ORIGIN}{path}""#),
        );
        self.redirect(path, SECOND_ORIGIN);
    }

    /// No other member has this prompt. Lists are stored by digest, so a shared one would be there.
    fn add_prompt_to_unapproved(&self) {
        self.alter_crawl(
            "/unapproved",
            r#""capabilities":{"tools":{}},"prompts":[]"#,
            concat!(
                r#""capabilities":{"tools":{},"prompts":{}},"#,
                r#""prompts":[{"name":"greet","description":"Greets a guest"}]"#,
            ),
        );
    }

    /// As if `moved` 2.0.0 was approved just after its publish, before its new URL was crawled.
    /// The release then stored an approval with no tools, although that of 1.0.0 had some.
    fn approve_moved_before_its_crawl(&self) {
        let owner = &self.release["txtRecords"]["example.com"];
        let approval = json!({
            "packages": null,
            "remotes": [{"type": "streamable-http", "url": "https://mcp.example.com/moved-2"}],
            "owners": [owner],
            "lapsed": false,
            "listings": [],
            "may_hide": false,
        });
        let crawl = is_crawl_of("/moved-2");
        let first = format!("name = '{MOVED}' AND version = '1.0.0'");
        let second = format!("name = '{MOVED}' AND version = '2.0.0'");

        // The approval writes both members at the same time, because it moves `is_latest`.
        self.db.sql(&format!(
            "DELETE FROM observations WHERE {crawl};
             DELETE FROM tool_lists WHERE body LIKE '%Reads from moved-2%';
             UPDATE versions SET observed = NULL WHERE {second};
             UPDATE members
             SET served = TRUE, was_served = TRUE, is_latest = TRUE, written_at = written_at + 1,
                 hold = NULL, approval = '{approval}'
             WHERE {second};
             UPDATE members
             SET is_latest = FALSE, written_at = (SELECT written_at FROM members WHERE {second})
             WHERE {first}"
        ));
    }

    fn member(&self, name: &str) -> Value {
        member(&self.members("approved"), name).clone()
    }

    fn old_digest(&self, name: &str) -> &str {
        text(&member(&self.release["members"]["approved"], name)["digest"])
    }

    fn approve(&self, name: &str, digest: &str) -> Ran {
        let line = format!("collection approve approved {name} --digest {digest}");
        self.db.run(&line)
    }

    /// The members of both collections, without `pending`, whose time is that of the answer.
    fn all_members(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for slug in ["approved", "second"] {
            all.extend_from_slice(self.members(slug).as_array().unwrap());
        }
        for member in &mut all {
            member["pending"] = Value::Null;
        }
        all
    }

    /// The versions of `moved` that clients get.
    fn served_versions_of_moved(&self) -> Vec<String> {
        let path = "/c/approved/v0.1/servers/com.example%2Fmoved/versions";
        let versions = self.serve().get(path).ok();
        each(&versions["servers"], "/server/version")
    }
}

/// A condition on the table `observations`.
fn is_crawl_of(path: &str) -> String {
    format!(r#"body LIKE '%"url":"https://mcp.example.com{path}"%'"#)
}

fn load_with_held_members_that_redirect(db: Db) -> Upgraded {
    let upgraded = Upgraded::load(db);
    for held in HELD_MEMBERS {
        upgraded.add_redirect(held.path);
    }
    upgraded
}

fn an_old_digest_approves_a_member_that_redirects(db: Db) {
    let upgraded = load_with_held_members_that_redirect(db);
    upgraded.assert_members_are_unchanged();

    // A crawl that meets the same redirect changes no digest either.
    upgraded.crawl();
    upgraded.assert_members_are_unchanged();

    for HeldMember { name, .. } in HELD_MEMBERS {
        let caveats = upgraded.member(name)["caveats"].to_string();
        has(&caveats, &format!("redirected to {SECOND_ORIGIN}."));
        upgraded.approve(name, upgraded.old_digest(name)).ok();
    }

    // The redirect was approved with the rest.
    upgraded.crawl();
    for HeldMember { name, .. } in HELD_MEMBERS {
        assert_eq!(upgraded.member(name)["state"], "served", "{name}");
    }
}

fn an_old_digest_is_refused_once_the_redirect_has_moved(db: Db) {
    let upgraded = load_with_held_members_that_redirect(db);

    for held in HELD_MEMBERS {
        upgraded.redirect(held.path, THIRD_ORIGIN);
    }
    upgraded.crawl();

    for HeldMember { name, .. } in HELD_MEMBERS {
        let refused = upgraded.approve(name, upgraded.old_digest(name));
        refused.fails("have moved");

        let member = upgraded.member(name);
        assert_eq!(member["state"], "held", "{name}");
        has(&member["caveats"].to_string(), THIRD_ORIGIN);
        upgraded.approve(name, text(&member["digest"])).ok();
    }
}

fn prompts_that_were_never_approved_can_be_reviewed(db: Db) {
    let upgraded = Upgraded::load(db);
    upgraded.add_prompt_to_unapproved();

    // This is the first command, so nothing but the upgrade can have stored the prompts for it.
    let line = format!("collection review approved {UNAPPROVED} --json");
    let review = upgraded.db.run(&line).json();

    let mut items = each(&review["differences"], "/item");
    items.sort();
    assert_eq!(items, ["greet", "list", "read"], "{review}");
    has(&review["differences"].to_string(), "Greets a guest");

    let digest = text(&review["member"]["digest"]);
    upgraded.approve(UNAPPROVED, digest).ok();
}

fn other_tools_at_an_uncrawled_url_cause_a_hold(db: Db) {
    let upgraded = Upgraded::load(db);
    upgraded.approve_moved_before_its_crawl();
    let expected = json!({"version": "2.0.0", "state": "served", "watched": false});
    assert_includes(&upgraded.member(MOVED), &expected, MOVED);

    upgraded.change_first_tool("/moved-2");
    upgraded.crawl();

    // The tools are compared with those of 1.0.0, which is still served.
    assert_held_for(&upgraded.members("approved"), MOVED, "Reads from moved");
    assert_eq!(upgraded.served_versions_of_moved(), ["1.0.0"]);
}

fn the_same_tools_at_an_uncrawled_url_cause_no_hold(db: Db) {
    let upgraded = Upgraded::load(db);
    upgraded.approve_moved_before_its_crawl();

    let approved_server = upgraded.release["mcpServers"]["/moved"].clone();
    upgraded.mcp_servers.lock()["/moved-2"] = approved_server;
    upgraded.crawl();

    let expected = json!({"version": "2.0.0", "state": "served", "watched": true});
    assert_includes(&upgraded.member(MOVED), &expected, MOVED);
}

fn deciding_again_changes_nothing(db: Db) {
    let upgraded = Upgraded::load(db);
    // The first two are served, and the others are held.
    for path in ["/shared", "/versions", "/changed", "/unapproved"] {
        upgraded.add_redirect(path);
    }
    upgraded.add_prompt_to_unapproved();
    upgraded.approve_moved_before_its_crawl();
    let logged_by_the_release = upgraded.db.count("changes");
    let after_the_upgrade = upgraded.all_members();

    upgraded.apply_the_same_files();

    assert_eq!(upgraded.all_members(), after_the_upgrade);
    assert_eq!(upgraded.db.count("changes"), logged_by_the_release);

    // A redirect is not in the release's digest, so these are still the ones that it showed.
    for name in ["com.example/shared-a", "com.example/versions"] {
        let expected = json!({"state": "served", "digest": upgraded.old_digest(name)});
        assert_includes(&upgraded.member(name), &expected, name);
    }
}
