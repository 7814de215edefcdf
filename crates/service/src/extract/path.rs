//! The `{variables}` of a route's path.
//!
//! Some clients sit behind proxies that encode a path a second time. The official registry serves
//! them by decoding twice, and so do we.

use std::{
    future::{Ready, ready},
    str::FromStr,
};

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use percent_encoding::percent_decode_str;
use serde::{
    Deserialize,
    de::{self, DeserializeOwned, value::MapDeserializer},
};

use crate::{Answer, Problem};

/// The path's variables, as a struct with a field for each one that the handler needs.
///
/// No server has an ill-formed name, so a value that its field refuses is "Server not found".
pub struct Path<T>(pub T);

impl<T: DeserializeOwned> FromRequest for Path<T> {
    type Error = Problem;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let variables = request
            .match_info()
            .iter()
            .map(|(name, encoded)| (name, decode_variable(name, encoded)));
        let parsed = T::deserialize(MapDeserializer::<_, de::value::Error>::new(variables));
        ready(parsed.map(Self).map_err(|_| Problem::server_not_found()))
    }
}

/// The `{version}` of a path.
///
/// A version may itself hold a percent sign. So `a%2520b` is either the version `a%20b`, or the
/// version `a b` from behind a proxy, and only a look-up can tell which.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct VersionSegment(String);

impl VersionSegment {
    /// The versions to look for, in order: decoded once, and then decoded twice if that differs.
    pub fn spellings<T: FromStr>(&self) -> Vec<T> {
        let decoded_once = &self.0;
        let decoded_twice = decode(decoded_once);

        let mut spellings = Vec::new();
        spellings.extend(decoded_once.parse().ok());
        if decoded_twice != *decoded_once {
            spellings.extend(decoded_twice.parse().ok());
        }
        spellings
    }
}

/// One variable as plain text, for a check that must come before the path is parsed.
pub fn path_segment(request: &HttpRequest, name: &str) -> Option<String> {
    let encoded = request.match_info().get(name)?;
    Some(decode_variable(name, encoded))
}

/// Parses a server's name or version. No server has one that is ill-formed, so that is a 404.
pub fn parse_or_not_found<T: FromStr>(text: &str) -> Answer<T> {
    text.parse().map_err(|_| Problem::server_not_found())
}

fn decode_variable(name: &str, encoded: &str) -> String {
    let decoded_once = decode(encoded);
    if name == "version" {
        // `VersionSegment` does the second decoding.
        return decoded_once;
    }
    decode(&decoded_once)
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use mcpdex_model::Version;

    use super::*;

    #[test]
    fn a_name_is_decoded_twice() {
        for encoded in ["a%2Fb", "a%2fb", "a%252Fb"] {
            assert_eq!(decode_variable("name", encoded), "a/b");
        }
    }

    #[test]
    fn a_version_is_tried_as_decoded_once_first() {
        let cases: [(&str, &[&str]); 5] = [
            ("1.0.0", &["1.0.0"]),
            ("1%2Bb", &["1+b"]),
            ("1%252Bb", &["1%2Bb", "1+b"]),
            ("100%25", &["100%"]),
            // No version holds a NUL.
            ("a%2500b", &["a%00b"]),
        ];
        for (encoded, expected) in cases {
            let segment = VersionSegment(decode_variable("version", encoded));
            assert_eq!(segment.spellings::<Version>(), expected, "{encoded}");
        }
    }
}
