//! Telling that one package's name could be a slip of the hand for another's.

use super::LookupKey;

/// Among shorter names, many unrelated ones differ by one letter.
const MIN_LETTERS_FOR_A_TYPO: usize = 10;
/// Nobody types a longer name by hand.
const MAX_NAME_BYTES: usize = 64;

/// A package's name with only its letters and digits. Skeletons are ordered by their length first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skeleton {
    length: usize,
    letters: Box<[u8]>,
    pub key: LookupKey,
}

impl Skeleton {
    /// `None` for a URL, and for a type of package whose names are not typed by hand.
    pub fn of(key: LookupKey) -> Option<Self> {
        let is_typed = matches!(key.registry_type(), "npm" | "pypi" | "nuget");
        if !is_typed || key.identifier().len() > MAX_NAME_BYTES {
            return None;
        }
        let letters = key.identifier().bytes().filter(u8::is_ascii_alphanumeric);
        let letters: Box<[u8]> = letters.map(|byte| byte.to_ascii_lowercase()).collect();
        Some(Self {
            length: letters.len(),
            letters,
            key,
        })
    }

    /// Every skeleton that this one could look like is within these bounds.
    pub fn neighbours(&self) -> std::ops::Range<Self> {
        let first_of_length = |length| Self {
            length,
            letters: Box::default(),
            key: self.key.clone(),
        };
        first_of_length(self.length.saturating_sub(1))..first_of_length(self.length + 2)
    }

    /// The two differ only in punctuation, or by one typo.
    pub fn looks_like(&self, other: &Self) -> bool {
        let is_long = self.length >= MIN_LETTERS_FOR_A_TYPO;
        let is_near = self.letters == other.letters
            || (is_long && is_one_typo(&self.letters, &other.letters));

        is_near
            && self.key != other.key
            && self.key.registry_type() == other.key.registry_type()
            && !self.shares_scope_with(other)
    }

    /// Only its owner can publish in an npm scope.
    fn shares_scope_with(&self, other: &Self) -> bool {
        match (self.key.split_once('/'), other.key.split_once('/')) {
            (Some((own, _)), Some((theirs, _))) => own == theirs,
            _ => false,
        }
    }
}

/// One letter is added, dropped or replaced, or two neighbours are swapped.
fn is_one_typo(mut a: &[u8], mut b: &[u8]) -> bool {
    while !a.is_empty() && a.first() == b.first() {
        a = &a[1..];
        b = &b[1..];
    }
    while !a.is_empty() && a.last() == b.last() {
        a = &a[..a.len() - 1];
        b = &b[..b.len() - 1];
    }

    match (a, b) {
        ([] | [_], [] | [_]) => true,
        ([a1, a2], [b1, b2]) => a1 == b2 && a2 == b1,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn looks_like(typed: &str, listed: &str) -> bool {
        let typed = Skeleton::of(typed.parse().unwrap()).unwrap();
        let listed = Skeleton::of(listed.parse().unwrap()).unwrap();
        typed.looks_like(&listed) && typed.neighbours().contains(&listed)
    }

    #[test]
    fn a_typo_or_other_punctuation_looks_alike() {
        for typed in [
            "npm:@acme/wether-mcp",
            "npm:@acne/weather-mcp",
            "npm:@amce/weather-mcp",
            "npm:@acmee/weather-mcp",
            "npm:acme-weather-mcp",
        ] {
            let is_own_scope = typed.starts_with("npm:@acme/");
            assert_eq!(
                looks_like(typed, "npm:@acme/weather-mcp"),
                !is_own_scope,
                "{typed}"
            );
        }
    }

    #[test]
    fn other_names_do_not() {
        assert!(!looks_like("npm:aws-mcp", "npm:aps-mcp"));
        assert!(!looks_like("npm:weather-server", "pypi:weather-server"));
        assert!(!looks_like("npm:weather-server", "npm:leather-serves"));
    }
}
