//! The domains that can stand behind a namespace.

use crate::{name::reverse_labels, text::one_line};

/// The domain in lower case, or why it cannot prove a namespace.
pub fn parse(typed: &str) -> Result<String, String> {
    let domain = typed.to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b == b'-')
            && !label.starts_with('-')
            && !label.ends_with('-')
    };
    let problem = if domain.len() > 253 || !domain.contains('.') || !domain.split('.').all(is_label)
    {
        "is not a domain such as example.com: leave out the scheme, port, path and final dot, and write other alphabets in xn-- form"
    } else if domain
        .rsplit('.')
        .next()
        .is_some_and(|last| last.bytes().all(|b| b.is_ascii_digit()))
    {
        "is an IP address; a namespace needs a domain"
    } else if crate::trust::is_within_domain(&domain, "github.io") {
        "would stand for a GitHub account's names; use `login github` for those"
    } else if psl::suffix_str(&domain) == Some(&domain) {
        "is a public suffix, under which anyone can register; use your own domain below it"
    } else {
        return Ok(domain);
    };
    Err(format!("\"{}\" {problem}", one_line(typed, 260)))
}

/// The part of a domain that somebody registered.
pub fn registrable(domain: &str) -> &str {
    psl::domain_str(domain).unwrap_or(domain)
}

/// The names that a proof covers. DNS speaks for the subdomains too; a web server does not.
pub fn patterns(domain: &str, with_subdomains: bool) -> Vec<String> {
    let namespace = reverse_labels(domain);
    let subdomains = with_subdomains.then(|| format!("{namespace}.*"));
    [format!("{namespace}/*")]
        .into_iter()
        .chain(subdomains)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_domain_of_ones_own_will_do() {
        assert_eq!(parse("API.Example.co.uk").unwrap(), "api.example.co.uk");
        for (typed, cause) in [
            ("localhost", "not a domain"),
            ("example.com.", "not a domain"),
            ("example.com:443", "not a domain"),
            ("-a.example.com", "not a domain"),
            ("10.0.0.1", "IP address"),
            ("co.uk", "public suffix"),
            ("vercel.app", "public suffix"),
            ("GitHub.io", "GitHub"),
            ("a.b.github.io", "GitHub"),
        ] {
            assert!(parse(typed).unwrap_err().contains(cause), "{typed}");
        }
    }
}
