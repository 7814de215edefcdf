//! The form of a JSON body, written as a table. One walk over it reports faults and tidies the body.

mod check;
mod server;
mod suggestion;

pub use check::check_shape;
pub use server::SERVER;

/// What a JSON value must look like.
#[derive(Debug)]
pub enum Shape {
    /// A string with a minimum and a maximum length, in characters.
    Text(usize, usize),
    /// A string that counts as present even when it is empty.
    Verbatim,
    /// A [`crate::ServerName`].
    Name,
    /// 64 hexadecimal digits in lower case.
    Sha256,
    /// One of these strings.
    OneOf(&'static [&'static str]),
    /// A boolean.
    Flag,
    /// An array whose items have this shape.
    List(&'static Shape),
    /// An object with any keys, whose values have this shape.
    Map(&'static Shape),
    /// An object with a title, and with these members and no others.
    /// The members come in groups, so that several objects can share a group.
    Object(&'static str, &'static [&'static [Member]]),
    /// An object with any content.
    AnyObject,
}

impl Shape {
    pub const TEXT: Self = Self::Text(0, usize::MAX);
    pub const NON_EMPTY: Self = Self::Text(1, usize::MAX);

    /// The JSON type of the values that have this shape.
    fn json_type(&self) -> &'static str {
        match self {
            Self::Text(..) | Self::Verbatim | Self::Name | Self::Sha256 | Self::OneOf(_) => {
                "string"
            }
            Self::Flag => "boolean",
            Self::List(_) => "array",
            Self::Map(_) | Self::Object(..) | Self::AnyObject => "object",
        }
    }
}

/// One member of a [`Shape::Object`].
#[derive(Debug)]
pub struct Member {
    pub name: &'static str,
    pub required: bool,
    pub shape: Shape,
}

impl Member {
    pub const fn required(name: &'static str, shape: Shape) -> Self {
        Self {
            name,
            required: true,
            shape,
        }
    }

    pub const fn optional(name: &'static str, shape: Shape) -> Self {
        Self {
            name,
            required: false,
            shape,
        }
    }

    /// Case is ignored, as it is by the official registry.
    fn is_named(&self, key: &str) -> bool {
        key.eq_ignore_ascii_case(self.name)
    }
}

/// The members of a [`Shape::Object`], in their order.
fn all_members<'a>(groups: &'a [&'a [Member]]) -> impl Iterator<Item = &'a Member> {
    groups.iter().copied().flatten()
}
