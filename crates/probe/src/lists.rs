//! Reads a server's tools, prompts, resources, resource templates and skills, page by page.

use std::{collections::HashSet, time::Duration};

use mcpdex_model::{
    Observation,
    findings::{Finding, Rule},
    json::Lenient,
    observation::{ListKind, SKILLS_EXTENSION},
    text::count,
};
use mcpdex_net::NetError;
use serde_json::{Value, json};

use crate::{
    ProbeSettings,
    error::{Failure, RequestError},
    rpc::{Channel, INVALID_PARAMS, METHOD_NOT_FOUND},
};

/// Reads each list that the server's capabilities declare into `observation`.
/// Returns how long the server says that its tools stay fresh.
pub async fn list_all(
    channel: &mut impl Channel,
    limits: &ProbeSettings,
    observation: &mut Observation,
) -> Result<Option<Duration>, Failure> {
    let mut tools_fresh_for = None;
    for &kind in ListKind::ALL {
        let mut list = List::new(kind);
        let result = if is_declared(observation, kind) {
            list.read(channel, limits).await
        } else {
            Ok(())
        };
        list.add_findings(&mut observation.findings);

        if let Err(error) = result {
            observation.findings.extend(list.error_finding(&error));
            match list.after_error(&error) {
                AfterError::KeepAsComplete => {}
                AfterError::KeepAsTruncated => list.is_truncated = true,
                AfterError::LeaveUnknown => continue,
                AfterError::FailProbe => return Err(error.at(method(kind))),
            }
        }

        if kind == ListKind::Tools {
            tools_fresh_for = list.fresh_for;
            observation.tools_checked_at = observation.checked_at;
        }
        list.store(observation);
    }
    Ok(tools_fresh_for)
}

/// The `detail` of an observation whose lists were read.
pub fn success_detail(observation: &Observation) -> String {
    let tools = count(observation.tools.as_ref().map_or(0, Vec::len), "tool");
    let truncation = if observation.truncated.is_empty() {
        ""
    } else {
        ", and a limit or an error cut a list short"
    };
    format!("The server answered and listed {tools}{truncation}.")
}

fn method(kind: ListKind) -> &'static str {
    match kind {
        ListKind::Tools => "tools/list",
        ListKind::Prompts => "prompts/list",
        ListKind::Resources => "resources/list",
        ListKind::ResourceTemplates => "resources/templates/list",
        ListKind::Skills => "skills/list",
    }
}

fn capability(kind: ListKind) -> &'static str {
    match kind {
        ListKind::Tools => "tools",
        ListKind::Prompts => "prompts",
        ListKind::Resources | ListKind::ResourceTemplates => "resources",
        ListKind::Skills => SKILLS_EXTENSION,
    }
}

fn is_declared(observation: &Observation, kind: ListKind) -> bool {
    let Some(capabilities) = &observation.capabilities else {
        return false;
    };
    let declared = match kind {
        ListKind::Skills => &capabilities["extensions"],
        _ => capabilities,
    };
    !declared[capability(kind)].is_null()
}

/// What becomes of a list whose reading ended in an error.
#[derive(Debug, PartialEq)]
enum AfterError {
    KeepAsComplete,
    KeepAsTruncated,
    LeaveUnknown,
    FailProbe,
}

/// One list, as far as it has been read.
struct List {
    kind: ListKind,
    items: Vec<Value>,
    /// The shortest `ttlMs` of any page.
    fresh_for: Option<Duration>,
    /// The cursor for the next page. The first page has none.
    cursor: Option<String>,
    used_cursors: HashSet<String>,
    ids_on_earlier_pages: HashSet<String>,
    is_truncated: bool,
    has_malformed_items: bool,
    has_cursor_loop: bool,
}

impl List {
    fn new(kind: ListKind) -> Self {
        Self {
            kind,
            items: Vec::new(),
            fresh_for: None,
            cursor: None,
            used_cursors: HashSet::new(),
            ids_on_earlier_pages: HashSet::new(),
            is_truncated: false,
            has_malformed_items: false,
            has_cursor_loop: false,
        }
    }

    async fn read(
        &mut self,
        channel: &mut impl Channel,
        limits: &ProbeSettings,
    ) -> Result<(), RequestError> {
        let mut may_restart = true;
        for _ in 0..limits.probe_max_pages {
            let params = match &self.cursor {
                Some(cursor) => json!({"cursor": cursor}),
                None => json!({}),
            };
            let mut page = match channel.call(method(self.kind), params).await {
                Ok(page) => page,
                Err(error) if self.is_past_the_end(&error) => return Ok(()),
                Err(error) if may_restart && self.is_cursor_rejected(&error) => {
                    may_restart = false;
                    *self = Self::new(self.kind);
                    continue;
                }
                Err(error) => return Err(error),
            };

            let items = take_items(&mut page, self.kind)?;
            self.note_ttl(&page);
            self.add_items(items, limits.probe_max_items);
            if self.is_truncated || !self.advance(&page) {
                return Ok(());
            }
        }

        self.is_truncated = true;
        Ok(())
    }

    /// Older servers end a list with an empty cursor, and refuse it when it comes back.
    fn is_past_the_end(&self, error: &RequestError) -> bool {
        self.cursor.as_deref() == Some("") && error.rpc().is_some()
    }

    fn is_cursor_rejected(&self, error: &RequestError) -> bool {
        self.cursor.is_some() && error.rpc_code() == Some(INVALID_PARAMS)
    }

    fn note_ttl(&mut self, page: &Value) {
        let ttl = Duration::from_millis(page["ttlMs"].as_u64().unwrap_or(0));
        self.fresh_for = Some(self.fresh_for.unwrap_or(ttl).min(ttl));
    }

    /// Pages may overlap, so an item from an earlier page is dropped. Two items with one name on
    /// the same page are the server's mistake, and both are kept.
    fn add_items(&mut self, items: Vec<Value>, max_items: usize) {
        let id_member = self.kind.id_member();
        let page_start = self.items.len();

        for item in items {
            let Some(id) = item[id_member].as_str() else {
                self.has_malformed_items = true;
                continue;
            };
            if self.ids_on_earlier_pages.contains(id) {
                continue;
            }
            if self.items.len() == max_items {
                self.is_truncated = true;
                return;
            }
            self.items.push(item);
        }

        let added = &self.items[page_start..];
        let ids = added.iter().map(|item| item.text(id_member).to_owned());
        self.ids_on_earlier_pages.extend(ids);
    }

    /// Moves the cursor past `page`. Returns whether there is another page to read.
    fn advance(&mut self, page: &Value) -> bool {
        let Some(next) = page["nextCursor"].as_str() else {
            return false;
        };

        let is_new = self.used_cursors.insert(next.to_owned());
        if is_new {
            self.cursor = Some(next.to_owned());
        } else {
            self.has_cursor_loop = true;
        }
        is_new
    }

    fn add_findings(&self, findings: &mut Vec<Finding>) {
        let method = method(self.kind);
        if self.has_malformed_items {
            let id = self.kind.id_member();
            let message = format!("{method} returned items without a {id}, which were skipped.");
            findings.push(Rule::MalformedItem.finding(message));
        }
        if self.has_cursor_loop {
            let message =
                format!("{method} repeats its nextCursor; leave it out on the last page.");
            findings.push(Rule::CursorLoop.finding(message));
        }
    }

    /// The finding for an error, if the error is the server's mistake.
    fn error_finding(&self, error: &RequestError) -> Option<Finding> {
        let method = method(self.kind);
        if error.rpc_code() == Some(METHOD_NOT_FOUND) {
            // Templates have no capability of their own, so a server with resources need not know
            // the method.
            if self.kind == ListKind::ResourceTemplates {
                return None;
            }
            let capability = capability(self.kind);
            let message = format!("The server declares {capability} but does not know {method}.");
            return Some(Rule::ListFailed.finding(message));
        }

        let hit_our_limit = matches!(
            error,
            RequestError::TooLarge(_) | RequestError::Net(NetError::Timeout)
        );
        if hit_our_limit || self.is_turned_away(error) {
            return None;
        }
        Some(Rule::ListFailed.finding(format!("On {method}, {error}.")))
    }

    fn after_error(&self, error: &RequestError) -> AfterError {
        if error.rpc_code() == Some(METHOD_NOT_FOUND) {
            AfterError::KeepAsComplete
        } else if self.is_turned_away(error) {
            AfterError::FailProbe
        } else if !self.items.is_empty() {
            AfterError::KeepAsTruncated
        } else if self.kind == ListKind::Tools {
            AfterError::FailProbe
        } else {
            AfterError::LeaveUnknown
        }
    }

    /// Whether the server asks for fewer requests, or for sign-in before it lists its tools.
    fn is_turned_away(&self, error: &RequestError) -> bool {
        error.is_rate_limit() || (self.kind == ListKind::Tools && error.wants_sign_in())
    }

    fn store(self, observation: &mut Observation) {
        if self.is_truncated {
            observation.truncated.push(self.kind);
        }
        *observation.list_mut(self.kind) = Some(self.items);
    }
}

fn take_items(page: &mut Value, kind: ListKind) -> Result<Vec<Value>, RequestError> {
    // Legacy results have no `resultType`.
    if !matches!(page.text("resultType"), "" | "complete") {
        let what = "the result was not of the type \"complete\"";
        return Err(RequestError::violation(what));
    }

    match page[kind.as_str()].take() {
        Value::Array(items) => Ok(items),
        _ => Err(RequestError::Violation(format!(
            "the result had no list of {kind}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(names: &[&str]) -> Vec<Value> {
        names.iter().map(|name| json!({"name": name})).collect()
    }

    #[test]
    fn an_error_costs_as_little_as_it_can() {
        use AfterError::*;
        use ListKind::*;

        let status = RequestError::of_status;
        let unknown = || RequestError::of_code(METHOD_NOT_FOUND);
        for (kind, items_read, error, expected, has_finding) in [
            (Tools, 0, unknown(), KeepAsComplete, true),
            (ResourceTemplates, 0, unknown(), KeepAsComplete, false),
            (Tools, 0, status(500), FailProbe, true),
            (Tools, 1, status(500), KeepAsTruncated, true),
            (Tools, 1, RequestError::TIMEOUT, KeepAsTruncated, false),
            (Tools, 1, status(401), FailProbe, false),
            (Prompts, 0, status(401), LeaveUnknown, true),
            (Prompts, 1, status(429), FailProbe, false),
        ] {
            let mut list = List::new(kind);
            list.items = vec![json!({}); items_read];

            let case = format!("{kind} {items_read} {error}");
            assert_eq!(list.after_error(&error), expected, "{case}");
            assert_eq!(list.error_finding(&error).is_some(), has_finding, "{case}");
        }
    }

    #[test]
    fn only_repeats_from_earlier_pages_are_dropped() {
        let mut list = List::new(ListKind::Tools);
        list.add_items(named(&["a", "a"]), 10);
        list.add_items(named(&["a", "b"]), 10);
        assert_eq!(list.items, named(&["a", "a", "b"]));
    }

    #[test]
    fn a_list_is_truncated_only_when_an_item_does_not_fit() {
        let mut list = List::new(ListKind::Tools);
        list.add_items(named(&["a", "b"]), 2);
        assert!(!list.is_truncated);

        list.add_items(named(&["c"]), 2);
        assert!(list.is_truncated);
        assert_eq!(list.items, named(&["a", "b"]));
    }
}
