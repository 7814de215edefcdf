//! Pages that explain how to publish, and what the crawler does and finds.

use actix_web::web::Data;
use askama::Template;
use mcpdex_model::grant::LoginMethod;
use mcpdex_service::{Answer, Registry};

use crate::{
    markdown,
    page::{Layout, html},
};

#[derive(Template)]
#[template(path = "publish.html")]
struct PublishPage {
    layout: Layout,
    logins: Vec<LoginGuide>,
}

/// One way to log in.
struct LoginGuide {
    title: &'static str,
    /// Which names it allows, and what to prepare.
    about: &'static str,
    commands: String,
}

#[derive(Template)]
#[template(path = "manual.html")]
struct ManualPage {
    layout: Layout,
    html: String,
}

pub async fn publish(registry: Data<Registry>, layout: Layout) -> Answer {
    // The operator can always make a token.
    let logins = LoginMethod::ALL
        .iter()
        .filter(|&&method| method == LoginMethod::Token || registry.offers(method))
        .map(|&method| login_guide(&registry, method))
        .collect();

    html(&PublishPage {
        layout: layout.titled("Publish a server"),
        logins,
    })
}

fn login_guide(registry: &Registry, method: LoginMethod) -> LoginGuide {
    let url = mcpdex_install::shell([&registry.site.base]);
    let login = |arguments: &str| format!("mcpdex-publisher login {arguments} --registry {url}");
    let keygen = "mcpdex-publisher keygen --domain example.com";

    match method {
        LoginMethod::Dns => LoginGuide {
            title: "A domain, by DNS",
            about: "For com.example/* and its subdomains. \
                Add the record that keygen prints before you log in.",
            commands: format!("{keygen}\n{}", login("dns --domain example.com")),
        },
        LoginMethod::Http => LoginGuide {
            title: "A domain, by its website",
            about: "For com.example/*. Serve the file that keygen prints before you log in.",
            commands: format!("{keygen}\n{}", login("http --domain example.com")),
        },
        LoginMethod::GithubToken => LoginGuide {
            title: "GitHub",
            about: "For io.github.<you>/* and the organisations that you own.",
            commands: login(github_arguments(registry)),
        },
        LoginMethod::GithubOidc => LoginGuide {
            title: "GitHub Actions",
            about: "For the repository's owner, in a job with id-token: write.",
            commands: login("github-oidc"),
        },
        LoginMethod::Oidc => LoginGuide {
            title: "Single sign-on",
            about: "For the names that your account maps to.",
            commands: login("oidc"),
        },
        LoginMethod::Anonymous => LoginGuide {
            title: "Anonymously",
            about: "For io.modelcontextprotocol.anonymous/*, where anyone can change anything.",
            commands: login("none"),
        },
        LoginMethod::Token => LoginGuide {
            title: "A token from the operator",
            about: "For the names that it was made for. The command asks for the token.",
            commands: login("token"),
        },
    }
}

/// Logging in through the browser needs a client ID. Without one, the user brings a token.
fn github_arguments(registry: &Registry) -> &'static str {
    match registry.verifier.logins.github_client_id {
        Some(_) => "github",
        None => "github --token \"$GITHUB_TOKEN\"",
    }
}

pub async fn crawler(layout: Layout) -> Answer {
    html(&ManualPage {
        layout: layout.titled("The crawler"),
        html: markdown::manual(include_str!("../../docs/crawler.md")),
    })
}

pub async fn findings(layout: Layout) -> Answer {
    html(&ManualPage {
        layout: layout.titled("Findings"),
        html: markdown::manual(include_str!("../../docs/findings.md")),
    })
}
