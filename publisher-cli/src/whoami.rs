//! `whoami`: whom the registry takes the login for.

use mcpdex_model::{json::Lenient, text::one_line};
use mcpdex_net::Method;
use serde_json::{Value, json};

use crate::{
    context::Context,
    registry::{OWN_PATH, Registry},
    report::{MAX_LINE_CHARS, Report, joined},
};

pub async fn print(context: &Context) -> anyhow::Result<Report> {
    let registry = Registry::choose(context)?;
    let path = format!("{OWN_PATH}/whoami");
    let identity = registry.send_logged_in(Method::GET, &path, None).await?;

    let mut report = Report::success(describe(&identity), identity);
    report.add_member("registry", json!(registry.url));
    Ok(report)
}

fn describe(identity: &Value) -> String {
    let patterns = identity.list("publish");
    let names = if identity.flag("admin") {
        "every name, as an administrator".to_owned()
    } else if patterns.is_empty() {
        "no names".to_owned()
    } else {
        joined(patterns)
    };

    let name = one_line(identity.text("name"), MAX_LINE_CHARS);
    let id = one_line(identity.text("id"), MAX_LINE_CHARS);
    let mut lines = vec![
        format!("Logged in as {name} ({id})"),
        format!("May publish: {names}"),
    ];
    for note in identity.list("notes").iter().filter_map(Value::as_str) {
        lines.push(format!("Note: {}", one_line(note, MAX_LINE_CHARS)));
    }
    lines.join("\n")
}
