//! Whose namespace a server is in, and which vendors a query names. There is no list of vendors.

use mcpdex_model::{domain, name};

const GITHUB_PREFIX: &str = "io.github.";
/// Anyone may publish here, so it is nobody's.
const ANONYMOUS_NAMESPACE: &str = "io.modelcontextprotocol.anonymous";
/// A vendor keeps these subdomains for itself. Any other may be a customer's.
const SERVICE_LABELS: [&str; 3] = ["api", "mcp", "www"];
/// People add these to a vendor's name without changing what they ask for.
const FILLER_WORDS: [&str; 6] = ["the", "official", "mcp", "server", "servers", "for"];

/// What a publisher had to control to get a namespace. It is in lower case.
#[derive(Debug, PartialEq)]
pub enum Holder {
    Account(String),
    Domain(String),
}

/// How well a namespace shows that it is a vendor's, the weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Subdomain,
    /// A GitHub account, or a domain with an ending other than `.com`.
    Name,
    /// A known name is still for sale under many endings, but hardly ever under this one.
    DotCom,
}

impl Claim {
    pub const ALL: [Self; 3] = [Self::Subdomain, Self::Name, Self::DotCom];

    /// The term that the servers with this claim to a vendor's name are indexed under.
    pub fn term(self, vendor: &str) -> String {
        format!("vendor{}:{vendor}", self as u8)
    }
}

impl Holder {
    pub fn of(server_name: &str) -> Self {
        let namespace = name::namespace(server_name).to_ascii_lowercase();
        match namespace.strip_prefix(GITHUB_PREFIX) {
            Some(account) => Self::Account(account.to_owned()),
            None => Self::Domain(name::reverse_labels(&namespace)),
        }
    }

    /// The account, or the label that was registered: `acme` of `api.acme.co.uk`.
    pub fn name(&self) -> &str {
        match self {
            Self::Account(account) => account,
            Self::Domain(host) => domain::registrable(host).split('.').next().unwrap_or(host),
        }
    }
}

/// The terms under which a server is its vendor's own: the vendor's name, and its domain.
pub fn terms(server_name: &str) -> Vec<String> {
    if name::namespace(server_name).eq_ignore_ascii_case(ANONYMOUS_NAMESPACE) {
        return Vec::new();
    }
    match Holder::of(server_name) {
        Holder::Account(account) => vec![Claim::Name.term(&account)],
        Holder::Domain(host) => domain_terms(&host),
    }
}

fn domain_terms(host: &str) -> Vec<String> {
    let registered = domain::registrable(host);
    let Some((vendor, ending)) = registered.split_once('.') else {
        return Vec::new();
    };
    // Under a host's own ending, such as `pages.dev`, anyone can have any name for nothing.
    let suffix = psl::suffix(registered.as_bytes());
    if suffix.is_some_and(|suffix| suffix.typ() == Some(psl::Type::Private)) {
        return Vec::new();
    }

    let subdomain = host.strip_suffix(registered).unwrap_or_default();
    let mut labels = subdomain.split_terminator('.');
    let claim = if !labels.all(|label| SERVICE_LABELS.contains(&label)) {
        Claim::Subdomain
    } else if ending == "com" {
        Claim::DotCom
    } else {
        Claim::Name
    };
    vec![claim.term(vendor), claim.term(registered)]
}

/// The words of a query that could be part of a vendor's name, in lower case.
pub fn name_words(text: &str) -> Vec<String> {
    let lower = text.to_lowercase().replace('’', "'");
    lower
        .split(|c: char| c.is_whitespace() || c == '-' || c == '_')
        .map(|word| word.trim_matches(['"', '\'', ',', '?', '!']))
        .map(|word| word.trim_end_matches('.').trim_end_matches("'s"))
        .filter(|word| !word.is_empty() && !FILLER_WORDS.contains(word))
        .map(str::to_owned)
        .collect()
}

/// The ways to write these words as one name. `New Relic` is `newrelic` or `new-relic`, but
/// `notion` is never `no-tion`.
pub fn spellings(words: &[String]) -> Vec<String> {
    let mut spellings = vec![words.concat(), words.join("-")];
    spellings.dedup();
    spellings
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(query: &str, server: &str) -> Option<Claim> {
        let indexed = terms(server);
        let asked = spellings(&name_words(query));
        Claim::ALL.into_iter().find(|claim| {
            let mut terms = asked.iter().map(|vendor| claim.term(vendor));
            terms.any(|term| indexed.contains(&term))
        })
    }

    #[test]
    fn a_vendor_is_known_by_its_domain_or_account() {
        for (query, server, expected) in [
            ("Acme", "com.acme/mcp", Claim::DotCom),
            ("acme.com", "com.acme.mcp/x", Claim::DotCom),
            ("Acme's official MCP server", "com.acme/x", Claim::DotCom),
            ("acme", "uk.co.acme/x", Claim::Name),
            ("acme labs", "io.github.AcmeLabs/x", Claim::Name),
            ("acme labs", "dev.acme-labs/x", Claim::Name),
            ("github", "io.github.github/x", Claim::Name),
            ("acme", "com.acme.customer/x", Claim::Subdomain),
        ] {
            assert_eq!(claim(query, server), Some(expected), "{query} {server}");
        }
    }

    #[test]
    fn a_look_alike_is_no_vendor() {
        for (query, server) in [
            ("acme", "io.github.x/acme"),
            ("acme", "io.github.x.acme/mcp"),
            ("acme", "io.github.acme-mcp/acme"),
            ("acme", "com.evil.acme/mcp"),
            ("acme", "com.ac-me/mcp"),
            ("acme", "app.vercel.acme/mcp"),
            ("acme", "io.gitlab.acme/mcp"),
            ("vercel", "app.vercel.acme/mcp"),
            ("github", "io.github.x/github"),
            (
                "modelcontextprotocol",
                "io.modelcontextprotocol.anonymous/x",
            ),
        ] {
            assert_eq!(claim(query, server), None, "{query} {server}");
        }
    }
}
