//! Enums whose variants are fixed words.

/// Declares an enum whose variants are fixed words in JSON, in the database and on the command line.
///
/// ```text
/// string_enum! {
///     /// Whether the light is `on` or `off`.
///     Light {
///         On = "on",
///         Off = "off",
///     }
/// }
/// ```
///
/// The enum gets `ALL`, `as_str`, `Display`, `FromStr`, serde and an OpenAPI schema. Its variants
/// are ordered as they are written. The OpenAPI document shows the doc comment of the enum, but not
/// those of its variants.
#[macro_export]
macro_rules! string_enum {
    (
        $(#[$meta:meta])*
        $name:ident {
            $($(#[$doc:meta])* $variant:ident = $word:tt),+ $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => {
                        let choices = [$($word),+].join(", ");
                        Err(format!("expected one of {choices}, not {word:?}"))
                    }
                }
            }
        }
    };
}
