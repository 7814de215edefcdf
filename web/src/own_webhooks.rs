//! The forms for an owner's webhooks. The page of their servers shows them.

use actix_web::{HttpResponse, http::header, web::Data};
use askama::Template;
use mcpdex_model::webhook::WebhookFormat;
use mcpdex_service::{Answer, Form, FromQuery, Params, Path, Registry, SignedIn, WantedWebhook};
use serde::Deserialize;

use crate::page::{Layout, html};

/// What came of adding or testing one.
#[derive(Template)]
#[template(path = "own_webhook_result.html")]
struct ResultPage {
    layout: Layout,
    id: String,
    outcome: Outcome,
}

enum Outcome {
    Added { secret: Option<String> },
    Delivered,
    NotDelivered { why: String },
}

pub struct AddForm(WantedWebhook);

impl FromQuery for AddForm {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let names = params.text("names").unwrap_or_default().replace(',', " ");
        Ok(Self(WantedWebhook {
            url: params.text("url").unwrap_or_default(),
            format: params.word::<WebhookFormat>("format"),
            names: names.split_whitespace().map(str::to_owned).collect(),
            kinds: Vec::new(),
        }))
    }
}

#[derive(Deserialize)]
pub struct WebhookPath {
    id: String,
}

pub async fn add(
    registry: Data<Registry>,
    layout: Layout,
    SignedIn(grant): SignedIn,
    Form(AddForm(wanted)): Form<AddForm>,
) -> Answer {
    let added = registry.add_own_webhook(&grant, wanted).await?;
    html(&ResultPage {
        layout: layout.titled("The webhook was added"),
        id: added.id,
        outcome: Outcome::Added {
            secret: added.secret,
        },
    })
}

pub async fn send_test(
    registry: Data<Registry>,
    layout: Layout,
    SignedIn(grant): SignedIn,
    Path(path): Path<WebhookPath>,
) -> Answer {
    let (title, outcome) = match registry.test_own_webhook(&grant, &path.id).await? {
        None => ("The test was delivered", Outcome::Delivered),
        Some(why) => ("The test was not delivered", Outcome::NotDelivered { why }),
    };
    html(&ResultPage {
        layout: layout.titled(title),
        id: path.id,
        outcome,
    })
}

pub async fn remove(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    Path(path): Path<WebhookPath>,
) -> Answer {
    registry.remove_own_webhook(&grant, &path.id).await?;

    let location = format!("{}/account/servers#webhooks", registry.site.prefix);
    Ok(HttpResponse::SeeOther()
        .insert_header((header::LOCATION, location))
        .finish())
}
