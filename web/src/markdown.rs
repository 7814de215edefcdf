//! Turns Markdown into HTML that holds no script, loads nothing and links only to the web.

use std::sync::LazyLock;

use mcpdex_model::text::reveal;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd, html::push_html};

/// The time that an HTML parser takes grows with the square of the nesting. These two bound it.
const MAX_NESTING: usize = 24;
const MAX_RAW_TAGS: usize = 2000;

/// These would load something, pass for part of the page's own frame, or turn text around.
const FORBIDDEN_TAGS: [&str; 11] = [
    "img", "map", "area", "h1", "h2", "header", "footer", "nav", "aside", "article", "bdo",
];

/// The files of the manual that are also pages of the site.
const MANUAL_PAGES: [&str; 2] = ["crawler.md", "findings.md"];

static SANITIZER: LazyLock<ammonia::Builder> = LazyLock::new(|| {
    let mut sanitizer = ammonia::Builder::default();
    sanitizer
        .rm_tags(FORBIDDEN_TAGS)
        .url_schemes(["http", "https"].into())
        .url_relative(ammonia::UrlRelative::Deny)
        .link_rel(Some("nofollow ugc noopener noreferrer"))
        // What scrolls must be reachable by keyboard.
        .set_tag_attribute_value("pre", "tabindex", "0")
        .set_tag_attribute_value("table", "tabindex", "0");
    sanitizer
});

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

/// A stranger's text. An image becomes its description, and headings sit below the page's own.
pub fn untrusted(text: &str) -> String {
    let mut limits = NestingLimits::default();
    let events = parser(text)
        .filter(|event| limits.admit(event) && !is_image_tag(event))
        .map(lower_heading);

    let mut html = String::new();
    push_html(&mut html, events);
    let sanitized = SANITIZER.clean(&html).to_string();
    // This comes last, since an entity can spell an invisible character too.
    reveal(&sanitized).into_owned()
}

#[derive(Default)]
struct NestingLimits {
    depth: usize,
    raw_tags: usize,
}

impl NestingLimits {
    /// Whether the event is within the limits. It must be called for each event, in order.
    fn admit(&mut self, event: &Event) -> bool {
        match event {
            Event::Start(_) => {
                self.depth += 1;
                self.depth <= MAX_NESTING
            }
            Event::End(_) => {
                let was_admitted = self.depth <= MAX_NESTING;
                self.depth -= 1;
                was_admitted
            }
            Event::Html(raw) | Event::InlineHtml(raw) => {
                self.raw_tags += raw.matches('<').count();
                self.raw_tags <= MAX_RAW_TAGS
            }
            _ => true,
        }
    }
}

fn is_image_tag(event: &Event) -> bool {
    matches!(
        event,
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image)
    )
}

/// The page itself uses the first two levels.
fn lower_heading(mut event: Event<'_>) -> Event<'_> {
    if let Event::Start(Tag::Heading { level, .. }) | Event::End(TagEnd::Heading(level)) =
        &mut event
    {
        *level = match *level {
            HeadingLevel::H1 | HeadingLevel::H2 => HeadingLevel::H3,
            HeadingLevel::H3 => HeadingLevel::H4,
            HeadingLevel::H4 => HeadingLevel::H5,
            HeadingLevel::H5 | HeadingLevel::H6 => HeadingLevel::H6,
        };
    }
    event
}

/// A page of our own manual. Each heading can be linked to.
pub fn manual(text: &str) -> String {
    let mut events = keep_links_to_site(parser(text));
    add_heading_ids(&mut events);

    let mut html = String::new();
    push_html(&mut html, events.into_iter());
    html.replace("<pre>", "<pre tabindex=\"0\">")
        .replace("<table>", "<table tabindex=\"0\">")
}

/// A link to one of [`MANUAL_PAGES`] is pointed at the site's page. Any other becomes plain text.
fn keep_links_to_site(events: Parser<'_>) -> Vec<Event<'_>> {
    let mut kept = Vec::new();
    let mut is_link_kept = false;
    for mut event in events {
        if let Event::Start(Tag::Link { dest_url, .. }) = &mut event {
            is_link_kept = MANUAL_PAGES.contains(&&**dest_url);
            *dest_url = dest_url.replace(".md", "").into();
        }

        let is_link_tag = matches!(
            event,
            Event::Start(Tag::Link { .. }) | Event::End(TagEnd::Link)
        );
        if is_link_kept || !is_link_tag {
            kept.push(event);
        }
    }
    kept
}

fn add_heading_ids(events: &mut [Event]) {
    for at in 1..events.len() {
        if let [
            Event::Start(Tag::Heading { id, .. }),
            Event::Text(title) | Event::Code(title),
        ] = &mut events[at - 1..=at]
        {
            *id = Some(title.to_lowercase().replace(' ', "-").into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strangers_text_cannot_run_or_load_anything() {
        let rel = r#"rel="nofollow ugc noopener noreferrer""#;
        for (text, expected) in [
            ("a<script>b()</script>", "<p>a</p>".to_owned()),
            ("![a cat](https://e.example/c.png)", "<p>a cat</p>".into()),
            ("a<img src=x onerror=b()>", "<p>a</p>".into()),
            ("a&#x202e;b", "<p>a[U+202E]b</p>".into()),
            ("[a](javascript:b)", format!("<p><a {rel}>a</a></p>")),
            ("[a](/sign-out)", format!("<p><a {rel}>a</a></p>")),
            (
                "[a](https://e.example)",
                format!(r#"<p><a href="https://e.example" {rel}>a</a></p>"#),
            ),
        ] {
            assert_eq!(untrusted(text).trim(), expected, "{text}");
        }
    }

    #[test]
    fn a_strangers_headings_sit_below_the_pages_own() {
        for (text, expected) in [
            ("# a", "<h3>a</h3>"),
            ("## a", "<h3>a</h3>"),
            ("### a", "<h4>a</h4>"),
            ("###### a", "<h6>a</h6>"),
            ("<h1>a</h1>", "a"),
        ] {
            assert_eq!(untrusted(text).trim(), expected, "{text}");
        }
    }

    #[test]
    fn deep_nesting_is_flattened_and_its_text_is_kept() {
        let quotes = untrusted(&format!("{} deep", ">".repeat(100)));
        assert_eq!(quotes.matches("<blockquote>").count(), MAX_NESTING);
        assert!(quotes.contains("deep"));

        let tags = untrusted(&"a<span>".repeat(MAX_RAW_TAGS + 5));
        assert_eq!(tags.matches("<span>").count(), MAX_RAW_TAGS);
    }

    #[test]
    fn the_manual_has_anchors_and_no_dead_links() {
        for (text, expected) in [
            ("## Opting out", r#"<h2 id="opting-out">Opting out</h2>"#),
            ("## `a-b`", r#"<h2 id="a-b"><code>a-b</code></h2>"#),
            (
                "[a](api.md) [b](findings.md)",
                r#"<p>a <a href="findings">b</a></p>"#,
            ),
        ] {
            assert_eq!(manual(text).trim(), expected, "{text}");
        }
    }
}
