//! Reads the four lists, page by page.

use std::{collections::HashSet, time::Duration};

use mcpdex_model::{Observation, findings::Rule, json::Lenient, observation::ListKind};
use mcpdex_net::NetError;
use serde_json::{Value, json};

use crate::{
    ProbeSettings,
    fault::Fault,
    rpc::{Channel, METHOD_NOT_FOUND},
};

/// The method that failed, and how.
pub type Failure = (&'static str, Fault);

#[derive(Default)]
struct List {
    items: Vec<Value>,
    cut_short: bool,
    skipped: usize,
    cursor_looped: bool,
    fresh_for: Option<Duration>,
}

/// Lists what the server's capabilities declare. Returns for how long the tools are said to stay fresh.
pub async fn list_all(
    channel: &mut impl Channel,
    limits: &ProbeSettings,
    seen: &mut Observation,
) -> Result<Option<Duration>, Failure> {
    let mut fresh_for = None;
    for (kind, capability, method) in [
        (ListKind::Tools, "tools", "tools/list"),
        (ListKind::Prompts, "prompts", "prompts/list"),
        (ListKind::Resources, "resources", "resources/list"),
        (
            ListKind::ResourceTemplates,
            "resources",
            "resources/templates/list",
        ),
    ] {
        let mut list = List::default();
        let is_declared = seen
            .capabilities
            .as_ref()
            .is_some_and(|capabilities| !capabilities[capability].is_null());
        let fault = if is_declared {
            list.read(channel, limits, kind, method).await.err()
        } else {
            None
        };
        let mut note = |rule: Rule, message: String| seen.findings.push(rule.finding(message));
        if list.skipped > 0 {
            note(
                Rule::MalformedItem,
                format!(
                    "{method} returned items without a {}, which were skipped.",
                    kind.id_member()
                ),
            );
        }
        if list.cursor_looped {
            note(
                Rule::CursorLoop,
                format!("{method} repeats its nextCursor; leave it out on the last page."),
            );
        }
        match fault {
            None => {}
            // Templates have no capability of their own, so a server with resources need not know the method.
            Some(fault)
                if fault.code() == Some(METHOD_NOT_FOUND)
                    && kind == ListKind::ResourceTemplates => {}
            Some(fault) if fault.code() == Some(METHOD_NOT_FOUND) => {
                note(
                    Rule::ListFailed,
                    format!("The server declares {capability} but does not know {method}."),
                );
            }
            Some(fault)
                if fault.is_throttling()
                    || (kind == ListKind::Tools && fault.challenge().is_some()) =>
            {
                return Err((method, fault));
            }
            Some(fault) => {
                let hit_a_limit =
                    matches!(fault, Fault::TooLarge(_) | Fault::Net(NetError::Timeout));
                if !hit_a_limit {
                    note(Rule::ListFailed, format!("On {method}, {fault}."));
                }
                if !list.items.is_empty() {
                    list.cut_short = true;
                } else if kind == ListKind::Tools {
                    return Err((method, fault));
                } else {
                    continue;
                }
            }
        }
        if kind == ListKind::Tools {
            fresh_for = list.fresh_for;
            seen.tools_checked_at = seen.checked_at;
        }
        if list.cut_short {
            seen.truncated.push(kind);
        }
        *seen.list_mut(kind) = Some(list.items);
    }
    Ok(fresh_for)
}

impl List {
    async fn read(
        &mut self,
        channel: &mut impl Channel,
        limits: &ProbeSettings,
        kind: ListKind,
        method: &str,
    ) -> Result<(), Fault> {
        let (mut cursor, mut cursors, mut on_earlier_pages) =
            (None::<String>, HashSet::new(), HashSet::new());
        let mut restarted = false;
        for _ in 0..limits.probe_max_pages {
            let params = cursor
                .as_ref()
                .map_or(json!({}), |cursor| json!({"cursor": cursor}));
            let mut page = match channel.call(method, params).await {
                Ok(page) => page,
                // Older servers end a list with an empty cursor, and refuse it when it comes back.
                Err(fault) if fault.rpc().is_some() && cursor.as_deref() == Some("") => {
                    return Ok(());
                }
                Err(fault) if fault.code() == Some(-32602) && cursor.is_some() && !restarted => {
                    (restarted, cursor, cursors, on_earlier_pages) =
                        (true, None, HashSet::new(), HashSet::new());
                    *self = Self::default();
                    continue;
                }
                Err(fault) => return Err(fault),
            };
            if !matches!(page.text("resultType"), "" | "complete") {
                return Err(Fault::Violation(
                    "the result was not of the type \"complete\"".into(),
                ));
            }
            let Value::Array(items) = page[kind.as_str()].take() else {
                return Err(Fault::Violation(format!(
                    "the result had no list of {kind}"
                )));
            };
            let ttl = Duration::from_millis(page["ttlMs"].as_u64().unwrap_or(0));
            self.fresh_for = Some(self.fresh_for.map_or(ttl, |shortest| shortest.min(ttl)));
            let page_start = self.items.len();
            for item in items {
                match item[kind.id_member()].as_str() {
                    None => self.skipped += 1,
                    // Pages may overlap. Namesakes within one page are the server's fault, and are kept.
                    Some(id) if on_earlier_pages.contains(id) => {}
                    Some(_) if self.items.len() == limits.probe_max_items => {
                        self.cut_short = true;
                        return Ok(());
                    }
                    Some(_) => self.items.push(item),
                }
            }
            on_earlier_pages.extend(
                self.items[page_start..]
                    .iter()
                    .map(|item| item.text(kind.id_member()).to_owned()),
            );
            let Some(next) = page["nextCursor"].as_str() else {
                return Ok(());
            };
            if !cursors.insert(next.to_owned()) {
                self.cursor_looped = true;
                return Ok(());
            }
            cursor = Some(next.to_owned());
        }
        self.cut_short = true;
        Ok(())
    }
}
