//! Showing a value without the secrets in it.

use url::Url;

/// For a value that is a secret as a whole. Only the origin of a URL is shown.
pub fn secret(value: &str) -> String {
    match parse_url(value) {
        Some(url) => origin_only(&url),
        None => "(hidden)".into(),
    }
}

/// For a value that is public, unless it is a URL with a user name or a password.
pub fn credentials(value: &str) -> String {
    match parse_url(value) {
        Some(url) if !url.username().is_empty() || url.password().is_some() => origin_only(&url),
        _ => value.into(),
    }
}

fn parse_url(value: &str) -> Option<Url> {
    Url::parse(value).ok().filter(Url::has_host)
}

fn origin_only(url: &Url) -> String {
    let scheme = url.scheme();
    // In `--mirror-token https://host=TOKEN`, the token parses as part of the host.
    let host = url.host_str().unwrap_or_default();
    let host = host.split('=').next().unwrap_or_default();

    match url.port() {
        Some(port) => format!("{scheme}://{host}:{port}/…"),
        None => format!("{scheme}://{host}/…"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_keeps_only_the_origin_of_a_url() {
        let cases = [
            ("sesame", "(hidden)"),
            ("user:sesame", "(hidden)"),
            ("https://hooks.example/sesame", "https://hooks.example/…"),
            ("https://a.example=sesame", "https://a.example/…"),
            ("postgres://u:sesame@db:5432/x", "postgres://db:5432/…"),
        ];

        for (value, expected) in cases {
            assert_eq!(secret(value), expected);
        }
    }

    #[test]
    fn a_public_value_loses_only_its_credentials() {
        let cases = [
            ("./data", "./data"),
            ("https://npm.example/path", "https://npm.example/path"),
            ("https://sesame@npm.example/path", "https://npm.example/…"),
            ("https://:sesame@npm.example/path", "https://npm.example/…"),
        ];

        for (value, expected) in cases {
            assert_eq!(credentials(value), expected);
        }
    }
}
