//! Markdown as HTML that holds no script, loads nothing and links only to the web.

use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

/// An HTML parser's time grows with the square of the nesting.
const MAX_NESTING: usize = 24;
const MAX_RAW_TAGS: usize = 2000;

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

/// A stranger's text. An image becomes its description, and headings sit below the page's own.
pub fn untrusted(text: &str) -> String {
    static CLEANER: LazyLock<ammonia::Builder> = LazyLock::new(|| {
        let mut cleaner = ammonia::Builder::default();
        cleaner.rm_tags([
            "img", "map", "area", "h1", "h2", "header", "footer", "nav", "aside", "article", "bdo",
        ]);
        cleaner
            .url_schemes(["http", "https"].into())
            .url_relative(ammonia::UrlRelative::Deny)
            .link_rel(Some("nofollow ugc noopener noreferrer"));
        cleaner
            .set_tag_attribute_value("pre", "tabindex", "0")
            .set_tag_attribute_value("table", "tabindex", "0");
        cleaner
    });
    let lower = |level: HeadingLevel| {
        HeadingLevel::try_from(level.max(HeadingLevel::H2) as usize + 1).unwrap_or(HeadingLevel::H6)
    };
    let (mut depth, mut raw_tags, mut html) = (0, 0, String::new());
    let events = parser(text).filter_map(|event| {
        depth += usize::from(matches!(event, Event::Start(_)));
        let is_too_deep = depth > MAX_NESTING;
        depth -= usize::from(matches!(event, Event::End(_)));
        match event {
            Event::Start(_) | Event::End(_) if is_too_deep => None,
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
            Event::Start(Tag::Heading {
                level,
                id,
                classes,
                attrs,
            }) => Some(Event::Start(Tag::Heading {
                level: lower(level),
                id,
                classes,
                attrs,
            })),
            Event::End(TagEnd::Heading(level)) => Some(Event::End(TagEnd::Heading(lower(level)))),
            Event::Html(ref raw) | Event::InlineHtml(ref raw) => {
                raw_tags += raw.matches('<').count();
                (raw_tags <= MAX_RAW_TAGS).then_some(event)
            }
            other => Some(other),
        }
    });
    pulldown_cmark::html::push_html(&mut html, events);
    // Last, since an entity can spell an invisible character too.
    mcpdex_model::text::reveal(&CLEANER.clean(&html).to_string()).into_owned()
}

/// A page of our own manual. Each heading can be linked to, and links to pages that the site lacks become text.
pub fn manual(text: &str) -> String {
    let (mut events, mut is_dropping) = (parser(text).collect::<Vec<_>>(), false);
    for at in 0..events.len() {
        let title = match events.get(at + 1) {
            Some(Event::Text(title) | Event::Code(title)) => title.to_lowercase().replace(' ', "-"),
            _ => String::new(),
        };
        match &mut events[at] {
            Event::Start(Tag::Heading { id, .. }) => *id = Some(title.into()),
            Event::Start(Tag::Link { dest_url, .. })
                if ["crawler.md", "findings.md"].contains(&&**dest_url) =>
            {
                *dest_url = dest_url.replace(".md", "").into()
            }
            event @ Event::Start(Tag::Link { .. }) => {
                (*event, is_dropping) = (Event::Text("".into()), true)
            }
            event @ Event::End(TagEnd::Link) if is_dropping => {
                (*event, is_dropping) = (Event::Text("".into()), false)
            }
            _ => {}
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html.replace("<pre>", "<pre tabindex=\"0\">")
        .replace("<table>", "<table tabindex=\"0\">")
}
