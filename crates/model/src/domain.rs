//! The domains that can stand behind a namespace.

use crate::{name::reverse_labels, text::one_line, trust::is_within_domain};

// The limits of DNS.
const MAX_DOMAIN_LENGTH: usize = 253;
const MAX_LABEL_LENGTH: usize = 63;

/// An error quotes this much of what was typed, which is enough for any real domain.
const MAX_QUOTED_LENGTH: usize = 260;

/// Many domains end in one of these, and hardly any starts with one.
const COMMON_TOP_LEVELS: [&str; 4] = ["com", "org", "net", "io"];
/// The top-level domains of private networks, which are not on the public list.
const PRIVATE_TOP_LEVELS: [&str; 6] = ["internal", "corp", "home", "lan", "local", "test"];

/// The domain in lower case, or why it cannot prove a namespace.
pub fn parse(typed: &str) -> Result<String, String> {
    let domain = typed.to_ascii_lowercase();

    if let Err(problem) = check(&domain) {
        let quoted = one_line(typed, MAX_QUOTED_LENGTH);
        if let Some(meant) = domain_of_name(&domain) {
            return Err(format!(
                "\"{quoted}\" is not a domain but a server's name, whose domain is {meant}"
            ));
        }
        return Err(format!("\"{quoted}\" {problem}"));
    }
    Ok(domain)
}

fn domain_of_name(text: &str) -> Option<String> {
    let (namespace, _) = text.split_once('/')?;
    let domain = reverse_labels(namespace);
    (looks_like_namespace(namespace) && check(&domain).is_ok()).then_some(domain)
}

fn check(domain: &str) -> Result<(), &'static str> {
    if !is_domain(domain) {
        return Err(
            "is not a domain such as example.com: leave out the scheme, port, path and final dot, \
             and write other alphabets in xn-- form",
        );
    }
    if ends_in_a_number(domain) {
        return Err("is an IP address; a namespace needs a domain");
    }
    if is_within_domain(domain, "github.io") {
        return Err("would stand for a GitHub account's names; use `login github` for those");
    }
    if psl::suffix_str(domain) == Some(domain) {
        return Err(
            "is a public suffix, under which anyone can register; use your own domain below it",
        );
    }
    Ok(())
}

fn is_domain(text: &str) -> bool {
    text.len() <= MAX_DOMAIN_LENGTH && text.contains('.') && text.split('.').all(is_label)
}

fn is_label(label: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';

    (1..=MAX_LABEL_LENGTH).contains(&label.len())
        && label.bytes().all(is_allowed)
        && !label.starts_with('-')
        && !label.ends_with('-')
}

fn ends_in_a_number(domain: &str) -> bool {
    let last_label = domain.rsplit('.').next().unwrap_or(domain);
    last_label.bytes().all(|byte| byte.is_ascii_digit())
}

/// The part of a domain that somebody registered: `example.co.uk` of `api.example.co.uk`.
pub fn registrable(domain: &str) -> &str {
    psl::domain_str(domain).unwrap_or(domain)
}

/// The domains above this one that can be proved, nearest first. A DNS proof of any covers it.
pub fn parents(domain: &str) -> Vec<&str> {
    let shortest = registrable(domain).len();
    domain
        .match_indices('.')
        .map(|(dot, _)| &domain[dot + 1..])
        .filter(|parent| parent.len() >= shortest && check(parent).is_ok())
        .collect()
}

/// Whether the first label is a top-level domain, as a namespace's is.
pub fn starts_with_top_level(dotted: &str) -> bool {
    dotted.split('.').next().is_some_and(is_top_level)
}

/// Guesses whether lower-case labels are in a namespace's order, as in `com.example`.
pub fn looks_like_namespace(dotted: &str) -> bool {
    let first = dotted.split('.').next().unwrap_or_default();
    let last = dotted.rsplit('.').next().unwrap_or_default();

    if is_top_level(last) {
        // Many words are top-level domains, such as the last one of `com.example.team`.
        COMMON_TOP_LEVELS.contains(&first) && !COMMON_TOP_LEVELS.contains(&last)
    } else {
        is_top_level(first)
    }
}

fn is_top_level(label: &str) -> bool {
    let suffix = psl::suffix(label.as_bytes());
    suffix.is_some_and(|suffix| suffix.is_known()) || PRIVATE_TOP_LEVELS.contains(&label)
}

/// The patterns of the names that a proof of this domain covers.
///
/// Whoever controls a domain's DNS controls its subdomains too. Whoever controls its web server
/// may not.
pub fn patterns(domain: &str, with_subdomains: bool) -> Vec<String> {
    let namespace = reverse_labels(domain);

    let mut patterns = vec![format!("{namespace}/*")];
    if with_subdomains {
        patterns.push(format!("{namespace}.*"));
    }
    patterns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_end_at_the_registered_domain() {
        assert_eq!(
            parents("a.b.example.co.uk"),
            ["b.example.co.uk", "example.co.uk"]
        );
        assert!(parents("example.com").is_empty());
        assert!(parents("mine.vercel.app").is_empty());
    }

    #[test]
    fn a_namespace_is_told_from_a_domain() {
        for namespace in [
            "com.example",
            "com.example.team",
            "uk.co.example",
            "io.github.me",
        ] {
            assert!(looks_like_namespace(namespace), "{namespace}");
        }
        for domain in [
            "example.com",
            "io.example.com",
            "dev.example.ai",
            "dev.acme.internal",
        ] {
            assert!(!looks_like_namespace(domain), "{domain}");
        }
    }

    #[test]
    fn only_a_domain_of_ones_own_will_do() {
        assert_eq!(parse("API.Example.co.uk").unwrap(), "api.example.co.uk");

        for (typed, cause) in [
            ("localhost", "not a domain"),
            ("example.com.", "not a domain"),
            ("example.com:443", "not a domain"),
            ("-a.example.com", "not a domain"),
            ("com.example/notes", "whose domain is example.com"),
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
