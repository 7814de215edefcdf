//! Lists that come in numbered pages.

use mcpdex_service::{Answer, FromQuery, Params};

use crate::wording::number;

/// The page that `page` asks for, counted from 1. Anything but a positive number is the first.
pub fn requested_page(params: &Params) -> usize {
    page_number(&params.text("page").unwrap_or_default())
}

/// The query of a list that has no other parameter.
pub struct PageNumber(pub usize);

impl FromQuery for PageNumber {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self(requested_page(params)))
    }
}

fn page_number(text: &str) -> usize {
    match text.parse::<usize>() {
        Ok(number) => number.max(1),
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => usize::MAX,
        Err(_) => 1,
    }
}

/// How many items come before a page.
pub fn offset_of(page: usize, page_size: usize) -> usize {
    page.saturating_sub(1).saturating_mul(page_size)
}

/// Where a page is in its list. `parts::pager` shows it.
pub struct Pager {
    /// Such as "21–40 of 631". A list of one page has none.
    pub range: Option<String>,
    pub page: usize,
    pub pages: usize,
    pub previous: Option<String>,
    pub next: Option<String>,
}

impl Pager {
    /// A request for a page past the end gets the last one.
    pub fn new(
        requested: usize,
        page_size: usize,
        total: usize,
        href: impl Fn(usize) -> String,
    ) -> Self {
        let pages = total.div_ceil(page_size).max(1);
        let page = requested.clamp(1, pages);
        let first = offset_of(page, page_size) + 1;
        let last = total.min(page * page_size);

        Self {
            range: (pages > 1)
                .then(|| format!("{}–{} of {}", number(&first), number(&last), number(&total))),
            page,
            pages,
            previous: (page > 1).then(|| href(page - 1)),
            next: (page < pages).then(|| href(page + 1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_names_a_page() {
        for (text, expected) in [
            ("", 1),
            ("0", 1),
            ("-3", 1),
            ("x", 1),
            ("7", 7),
            ("99999999999999999999999", usize::MAX),
        ] {
            assert_eq!(page_number(text), expected, "{text}");
        }
    }

    #[test]
    fn paging_stops_at_both_ends() {
        for (requested, total, range, previous, next) in [
            (1, 0, None, None, None),
            (2, 20, None, None, None),
            (1, 41, Some("1–20 of 41"), None, Some("2")),
            (2, 41, Some("21–40 of 41"), Some("1"), Some("3")),
            (usize::MAX, 41, Some("41–41 of 41"), Some("2"), None),
        ] {
            let pager = Pager::new(requested, 20, total, |page| page.to_string());
            assert_eq!(pager.range.as_deref(), range);
            assert_eq!(pager.previous.as_deref(), previous);
            assert_eq!(pager.next.as_deref(), next);
        }
    }
}
