//! A message as Slack's blocks. Only our own links are `mrkdwn`.

use serde_json::{Value, json};

use super::{Link, Message};

pub fn layout(message: &Message) -> Value {
    let mut blocks = vec![plain(&message.headline)];
    for line in &message.lines {
        blocks.push(plain(&line.text));
        if let Some(link) = &line.link {
            blocks.push(json!({"type": "context", "elements": [link_text(link)]}));
        }
    }
    blocks.extend(message.omission().as_deref().map(plain));
    if let Some(link) = &message.link {
        blocks.push(json!({"type": "section", "text": link_text(link)}));
    }

    json!({
        // Notifications show this.
        "text": escape(&message.headline),
        "blocks": blocks,
        "mrkdwn": false,
        "parse": "none",
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

fn plain(text: &str) -> Value {
    json!({
        "type": "section",
        "text": {"type": "plain_text", "text": escape(text), "emoji": false},
    })
}

fn link_text(link: &Link) -> Value {
    let text = format!("<{}|{}>", escape(&link.url), link.label);
    json!({"type": "mrkdwn", "text": text, "verbatim": true})
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
