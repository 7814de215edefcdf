//! Tells the name of one of a package's programs from an argument. An entry has no member for it.

/// Whether `word` looks like a program of the package, as `notes-server` does for `notes-mcp`.
/// A subcommand, such as `serve` or `mcp`, does not.
pub fn is_named_alike(package_name: &str, word: &str) -> bool {
    let is_plain = word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    let word = normalized(word);
    let has_same_start = normalized(package_name).split('-').next() == word.split('-').next();

    is_plain && has_same_start && word != "mcp"
}

/// The name as PyPI compares it: it tells neither cases apart, nor `-`, `_` and `.`.
pub fn normalized(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}
