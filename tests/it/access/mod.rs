//! Every route, asked by every kind of caller, answers as `table.txt` says.

mod scene;
mod table;

use std::collections::BTreeSet;

use scene::{Call, Scene};
use table::{Endpoint, Role, Table};

use crate::support::*;

#[test]
fn every_route_has_a_row_and_every_row_a_route() {
    let routes = Endpoint::all().into_iter().map(|endpoint| endpoint.row);
    let routes: BTreeSet<_> = routes.collect();
    let rows = Table::read().routes();

    let without_row = Vec::from_iter(routes.difference(&rows));
    assert!(without_row.is_empty(), "add to table.txt: {without_row:#?}");
    let without_route = Vec::from_iter(rows.difference(&routes));
    assert!(without_route.is_empty(), "not routed: {without_route:#?}");
}

#[test]
fn a_public_registry_follows_the_table() {
    Walk::through(Scene::new("--anonymous"), &Role::ON_PUBLIC);
}

#[test]
fn a_private_registry_follows_the_table() {
    Walk::through(Scene::new("--private"), &Role::ON_PRIVATE);
}

/// It collects faults, so that one run shows them all.
struct Walk {
    scene: Scene,
    /// The most trusted first, so that a cache that kept their answers would give them away.
    roles: &'static [Role],
    faults: Vec<String>,
    shown_to_approver: BTreeSet<String>,
}

impl Walk {
    fn through(scene: Scene, roles: &'static [Role]) {
        let table = Table::read();
        let endpoints = Endpoint::all();
        let mut walk = Self {
            scene,
            roles,
            faults: Vec::new(),
            shown_to_approver: BTreeSet::new(),
        };

        // Reads go first, because writes add to every list.
        let (reads, writes): (Vec<_>, Vec<_>) = endpoints.iter().partition(|it| it.is_read());
        for endpoint in &reads {
            walk.read_about_other_servers(endpoint);
        }
        for endpoint in reads.into_iter().chain(writes) {
            walk.compare(endpoint, &table);
        }
        walk.try_other_methods(&endpoints);

        assert!(walk.faults.is_empty(), "{}", walk.faults.join("\n"));
        // Make sure that there was something to give away.
        assert_eq!(walk.shown_to_approver.len(), walk.scene.secrets.len());
    }

    fn compare(&mut self, endpoint: &Endpoint, table: &Table) {
        let mut call = self.scene.prepare(endpoint);
        let mut for_admin = String::new();

        for &role in self.roles {
            let answer = self.send(role, &call);
            let outcome = outcome_of(&answer);
            if role == Role::Admin {
                for_admin.clone_from(&outcome);
            }
            let expected = match table.cell(&endpoint.row, role) {
                "same" => for_admin.as_str(),
                cell => cell,
            };
            if outcome != expected {
                let text = mcpdex_model::text::one_line(&answer.text, 200);
                self.fault(role, &call, &format!("{outcome}, not {expected}: {text}"));
            }

            if outcome != "yes" {
                self.check_refusal(role, &call, &outcome);
            } else if !endpoint.is_read() {
                call = self.scene.prepare(endpoint);
            }
        }

        let needs_token = !endpoint.is_page && table.cell(&endpoint.row, Role::Visitor) == "401";
        if needs_token {
            let by_cookie = Call {
                is_page: true,
                ..call
            };
            if self.send(Role::Admin, &by_cookie).status != 401 {
                self.fault(Role::Admin, &by_cookie, "a cookie works as a token");
            }
        }
    }

    fn check_refusal(&mut self, role: Role, call: &Call, outcome: &str) {
        if call.method == "GET" {
            let head = Call {
                method: "HEAD".into(),
                ..call.clone()
            };
            if outcome_of(&self.send(role, &head)) != outcome {
                self.fault(role, &head, "it differs from GET");
            }
        } else if self.scene.has_new_changes() {
            self.fault(role, call, "it was refused, but changed something");
        }
    }

    /// The table is about one server and one request. The others must keep their secrets too.
    fn read_about_other_servers(&mut self, endpoint: &Endpoint) {
        for call in self.scene.variants_of(endpoint) {
            for &role in self.roles {
                self.send(role, &call);
            }
        }
    }

    fn try_other_methods(&mut self, endpoints: &[Endpoint]) {
        let patterns: BTreeSet<_> = endpoints.iter().map(|it| &it.pattern).collect();
        for pattern in patterns {
            for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
                let is_it = |it: &Endpoint| it.pattern == *pattern && it.method == method;
                if endpoints.iter().any(is_it) {
                    continue;
                }
                let call = self.scene.plain_call(method, pattern);
                if self.send(Role::Admin, &call).status != 405 {
                    self.fault(Role::Admin, &call, "it answers, but has no route");
                }
            }
        }
    }

    /// Every answer is searched for who asked and why.
    fn send(&mut self, role: Role, call: &Call) -> Answer {
        let answer = self.scene.send(role, call);
        if answer.status >= 500 {
            self.fault(role, call, &format!("it failed with {}", answer.status));
        }

        let whole = format!("{:?} {}", answer.headers, answer.text);
        for secret in self.scene.secrets.clone() {
            if !whole.contains(&secret.text) {
                continue;
            }
            if !secret.is_for(role) {
                self.fault(role, call, &format!("it shows {}", secret.text));
            } else if role == Role::Approver {
                self.shown_to_approver.insert(secret.text);
            }
        }
        answer
    }

    fn fault(&mut self, role: Role, call: &Call, what: &str) {
        let Call { method, path, .. } = call;
        self.faults
            .push(format!("{method} {path} as {role:?}: {what}"));
    }
}

/// In the words of the table.
fn outcome_of(answer: &Answer) -> String {
    match answer.status {
        303 if answer.header("location").starts_with("/sign-in?next=") => "401".into(),
        200..=299 | 303 => "yes".into(),
        status => status.to_string(),
    }
}
