//! A message as an Adaptive Card. All text is in `TextRun`s, which read no Markdown.

use serde_json::{Value, json};

use super::{Line, Link, Message};

pub fn layout(message: &Message) -> Value {
    let headline = json!({"type": "TextRun", "text": message.headline, "weight": "Bolder"});

    let mut body = vec![paragraph(vec![headline])];
    body.extend(message.lines.iter().map(line));
    body.extend(message.omission().map(|text| paragraph(vec![run(&text)])));
    let actions: Vec<Value> = message.link.iter().map(open).collect();

    json!({
        "type": "message",
        "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": {
                "type": "AdaptiveCard",
                "version": "1.2",
                "body": body,
                "actions": actions,
            },
        }],
    })
}

fn line(line: &Line) -> Value {
    let mut runs = vec![run(&line.text)];
    if let Some(link) = &line.link {
        runs.push(run(" "));
        runs.push(json!({
            "type": "TextRun",
            "text": link.label,
            "color": "Accent",
            "selectAction": open(link),
        }));
    }
    paragraph(runs)
}

fn paragraph(runs: Vec<Value>) -> Value {
    json!({"type": "RichTextBlock", "inlines": runs})
}

fn run(text: &str) -> Value {
    json!({"type": "TextRun", "text": text})
}

fn open(link: &Link) -> Value {
    json!({"type": "Action.OpenUrl", "title": link.label, "url": link.url})
}
