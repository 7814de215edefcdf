//! The values that a statement can take.

use mcpdex_model::{
    Digest, NamePattern, Namespace, ServerName, Slug, SubjectKey, Timestamp, Version,
    lookup::LookupKey,
};

/// It has a type even when it is null, as PostgreSQL requires.
#[derive(Debug, PartialEq)]
pub(crate) enum Argument {
    Integer(Option<i64>),
    Text(Option<String>),
    Flag(Option<bool>),
}

pub(crate) trait IntoArgument {
    fn into_argument(self) -> Argument;
}

impl IntoArgument for Argument {
    fn into_argument(self) -> Argument {
        self
    }
}

/// Implements [`IntoArgument`] for each type, and for an `Option` of it.
macro_rules! arguments {
    ($($from:ty => $variant:ident($convert:expr)),+ $(,)?) => {$(
        impl IntoArgument for $from {
            fn into_argument(self) -> Argument {
                Some(self).into_argument()
            }
        }

        impl IntoArgument for Option<$from> {
            fn into_argument(self) -> Argument {
                Argument::$variant(self.map($convert))
            }
        }
    )+};
}

arguments! {
    i64 => Integer(i64::from),
    usize => Integer(|number| number.try_into().unwrap_or(i64::MAX)),
    Timestamp => Integer(|time| time.0),
    bool => Flag(bool::from),
    &str => Text(|text| without_nul(text.to_owned())),
    &String => Text(|text| without_nul(text.clone())),
    String => Text(without_nul),
}

/// No stored text holds NUL, and PostgreSQL fails on it even in a comparison.
fn without_nul(text: String) -> String {
    if text.contains('\0') {
        text.replace('\0', "\u{fffd}")
    } else {
        text
    }
}

/// These were checked when they were made, and none can hold NUL.
macro_rules! checked_text_arguments {
    ($($from:ty),+) => {
        arguments! {$(
            $from => Text(String::from),
            &$from => Text(|text| text.as_str().to_owned()),
        )+}
    };
}

checked_text_arguments!(
    Digest,
    LookupKey,
    NamePattern,
    Namespace,
    ServerName,
    Slug,
    SubjectKey,
    Version
);
