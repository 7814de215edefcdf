//! A server's page. Each fact on it says where it came from.

mod seen;
mod standing;

use actix_web::HttpResponse;
use askama::Template;
use base64::{Engine, prelude::BASE64_STANDARD};
use mcpdex_catalog::StoredVersion;
use mcpdex_install::{CLIENTS, Client, Install};
use mcpdex_model::{
    Server, ServerName, Status, Timestamp, VersionSelector, facts::Facts, name, text::one_line,
    trust::Trust,
};
use mcpdex_search::category::{self, Category};
use mcpdex_service::{Answer, Call, Problem, ServerView, parse_or_not_found};
use seen::Seen;
use standing::Statement;

use crate::{
    history::Event,
    markdown,
    page::{Layout, html, web_url, with_query},
    wording::{self, Chip, chip},
};

const EVENTS_SHOWN: usize = 5;
const VERSIONS_SHOWN: usize = 12;

#[derive(Template)]
#[template(path = "server.html")]
struct ServerPage {
    layout: Layout,
    /// Of this page, with the prefix.
    path: String,
    server: Server,
    version: StoredVersion,
    trust: Trust,
    chips: Vec<Chip>,
    categories: Vec<&'static Category>,
    links: Vec<(&'static str, String)>,
    statements: Vec<Statement>,
    install: Install,
    /// Each client's title and link, and whether it is the chosen one.
    clients: Vec<(&'static str, String, bool)>,
    seen: Vec<Seen>,
    why_unknown: Option<String>,
    facts: Facts,
    facts_at: Option<Timestamp>,
    /// Where it is from, and its HTML.
    readme: Option<(String, String)>,
    versions: Vec<StoredVersion>,
    events: Vec<Event>,
    badge: String,
}

fn name_of(call: &Call) -> Answer<ServerName> {
    let name = format!("{}/{}", call.segment("namespace"), call.segment("short"));
    parse_or_not_found(&name)
}

/// The latest version of the server that the path names.
pub async fn latest_view(call: &Call) -> Answer<ServerView> {
    call.registry
        .view(&name_of(call)?, &VersionSelector::Latest)
        .await
}

pub async fn show(call: Call) -> Answer {
    let (registry, params) = (&call.registry, call.params());
    let (catalog, asked_version) = (&registry.catalog, params.text("version"));
    let (Ok(asked_name), Ok(selector)) = (name_of(&call), params.version()) else {
        return Err(never_listed(&call));
    };
    let view = match registry.view(&asked_name, &selector).await {
        Err(problem) if problem.status == 404 => {
            return Err(gone(&call, &asked_name, &selector).await?);
        }
        other => other?,
    };
    let name = view.version.name.clone();
    let (path, page_url) = (
        format!("{}/servers/{name}", registry.site.prefix),
        registry.site.server_page(&name),
    );
    let client = params
        .text("client")
        .and_then(|id| Client::find(&id))
        .unwrap_or(CLIENTS[0]);
    let client_link = |other: &Client| {
        (
            other.title,
            with_query(
                &path,
                [
                    ("version", asked_version.as_deref().unwrap_or_default()),
                    ("client", other.id),
                ],
            ),
            other.id == client.id,
        )
    };
    let (facts, facts_at) = catalog
        .facts(&name)
        .await?
        .map_or((Facts::default(), None), |stored| {
            (stored.facts, Some(stored.checked_at))
        });
    let mut seen = Vec::new();
    for (at, stored) in view.stored_observations.iter().enumerate() {
        seen.push(Seen::new(
            &view,
            at,
            &catalog.availability(&stored.subject_key).await?,
        ));
    }
    let tools = view
        .stored_observations
        .iter()
        .flat_map(|seen| seen.observation.tools.iter().flatten());
    let links = [
        ("Website", &view.server.website_url),
        ("Repository", &view.server.repository_url),
    ];
    html(&ServerPage {
        layout: Layout {
            description: one_line(&view.server.description, 200),
            feed: format!("/servers/{name}/feed.atom"),
            ..Layout::new(&call, one_line(view.server.display_title(), 120))
        },
        chips: chips(&view),
        categories: category::categorise(&view.server, tools)
            .into_iter()
            .filter_map(category::find)
            .collect(),
        links: links
            .into_iter()
            .filter_map(|(text, url)| Some((text, web_url(url.as_ref()?)?)))
            .collect(),
        statements: standing::statements(&view),
        install: mcpdex_install::steps(&view.installable(), &[client]),
        clients: CLIENTS.iter().map(client_link).collect(),
        why_unknown: why_unknown(&call, &view).await?,
        readme: readme(&facts),
        versions: catalog.undeleted_versions(&name, VERSIONS_SHOWN).await?,
        events: catalog
            .history(&name, None, EVENTS_SHOWN)
            .await?
            .iter()
            .map(|change| Event::new(change, 8))
            .collect(),
        badge: format!("[![mcpdex]({page_url}/badge.svg)]({page_url})"),
        path,
        seen,
        facts,
        facts_at,
        server: view.server,
        version: view.version,
        trust: view.trust,
    })
}

fn never_listed(call: &Call) -> Problem {
    let detail = match call.params().text("version") {
        Some(_) => "No server of that name has that version",
        None => "No server has that name",
    };
    Problem::new(404, detail)
}

async fn gone(call: &Call, name: &ServerName, version: &VersionSelector) -> Answer<Problem> {
    let Some(deleted) = call.registry.catalog.find(name, version).await? else {
        return Ok(never_listed(call));
    };
    let (who, when) = (
        if deleted.taken_down {
            "taken down by an administrator"
        } else {
            "deleted"
        },
        deleted.official.status_changed_at.date(),
    );
    let why = deleted
        .official
        .status_message
        .map(|message| format!(": {message}"))
        .unwrap_or_default();
    Ok(Problem::new(
        404,
        format!("{} was {who} on {when}{why}", deleted.name),
    ))
}

fn chips(view: &ServerView) -> Vec<Chip> {
    let mut chips = vec![if view.trust.is_verified() {
        chip("Verified namespace", "accent")
    } else {
        chip("Not verified here", "plain")
    }];
    if let Some(main) = view.main() {
        chips.extend(
            main.observation
                .url
                .as_ref()
                .map(|_| wording::outcome(main.summary.outcome)),
        );
        chips.extend(
            (main.observation.outcome != main.summary.outcome)
                .then(|| chip("The last check failed", "warn")),
        );
        chips.extend(
            main.summary
                .auth
                .map(|kind| chip(wording::sign_in(kind), "plain")),
        );
        chips.extend(main.summary.era.map(|era| chip(wording::era(era), "plain")));
        chips.extend(
            main.summary
                .tool_count
                .map(|tools| chip(mcpdex_model::text::count(tools, "tool"), "plain")),
        );
    }
    let mut rules = view
        .stored_observations
        .iter()
        .flat_map(|seen| &seen.observation.findings)
        .filter_map(|finding| finding.rule());
    chips.extend(
        rules
            .any(|rule| rule.is_safety())
            .then(|| chip("Safety warning", "warn")),
    );
    chips
}

async fn why_unknown(call: &Call, view: &ServerView) -> Answer<Option<String>> {
    if view
        .stored_observations
        .iter()
        .any(|seen| seen.observation.tools.is_some())
    {
        return Ok(None);
    }
    let server = &view.server;
    let host = server
        .remotes
        .first()
        .and_then(|remote| mcpdex_model::trust::host_of(&remote.endpoint()))
        .unwrap_or_default();
    let report = "Its publisher can report them with the command mcpdex-publisher probe --send.";
    Ok(Some(
        match view.main().map(|seen| seen.observation.outcome) {
            Some(mcpdex_model::Outcome::AuthRequired) => {
                format!(
                    "The server lists them only after sign-in, and our crawler has no account. {report}"
                )
            }
            Some(_) => "No check has got as far as listing them; the status below says why.".into(),
            None if server.remotes.is_empty() && server.packages.is_empty() => {
                "The entry names no endpoint or package to look at.".into()
            }
            None if server.remotes.is_empty() => {
                format!(
                    "The server runs on your own machine, and this registry has not run it. {report}"
                )
            }
            None if server.crawl_opt_out
                || call.registry.catalog.host_records(&host).await?.no_crawl =>
            {
                "Its owner has asked us not to crawl it.".into()
            }
            None => "This registry has not crawled it so far.".into(),
        },
    ))
}

fn readme(facts: &Facts) -> Option<(String, String)> {
    let whose = |is_publishers| {
        if is_publishers {
            ""
        } else {
            ", which is not shown to be the publisher's"
        }
    };
    let repository = facts.repository.iter().map(|facts| {
        (
            facts.is_publishers,
            format!("the repository{}", whose(facts.is_publishers)),
            &facts.readme,
        )
    });
    let packages = facts.packages.iter().map(|facts| {
        (
            facts.is_publishers,
            format!(
                "the {} package{}",
                facts.registry_type,
                whose(facts.is_publishers)
            ),
            &facts.readme,
        )
    });
    let (_, place, text) = repository
        .chain(packages)
        .filter(|(.., text)| text.is_some())
        .min_by_key(|(is_publishers, ..)| !is_publishers)?;
    Some((place, markdown::untrusted(text.as_ref()?)))
}

pub async fn icon(call: Call) -> Answer {
    let name = latest_view(&call).await?.version.name;
    let icon = call
        .registry
        .catalog
        .facts(&name)
        .await?
        .and_then(|stored| stored.facts.icon)
        .ok_or_else(|| Problem::new(404, "It has no icon"))?;
    Ok(HttpResponse::Ok()
        .content_type(icon.media_type)
        .body(BASE64_STANDARD.decode(icon.base64).unwrap_or_default()))
}

impl ServerPage {
    fn initial(&self) -> String {
        self.server
            .display_title()
            .chars()
            .find(|c| c.is_alphanumeric())
            .unwrap_or('?')
            .to_uppercase()
            .collect()
    }

    fn is_deprecated(&self) -> bool {
        self.version.official.status == Status::Deprecated
    }

    fn namespace(&self) -> &str {
        name::namespace(&self.server.name)
    }

    fn api_path(&self) -> String {
        format!("/servers/{}", name::url_segment(&self.server.name))
    }
}
