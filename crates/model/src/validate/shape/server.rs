//! The shape of a server.json. Members are stored in the order in which they are listed here.

use super::{Member, Shape};
use crate::{entry::MAX_VERSION_LENGTH, server::PUBLISHER_META};

/// The members of anything that a user fills in.
const INPUT: &[Member] = &[
    Member::optional("description", Shape::TEXT),
    Member::optional("isRequired", Shape::Flag),
    Member::optional(
        "format",
        Shape::OneOf(&["string", "number", "boolean", "filepath"]),
    ),
    Member::optional("value", Shape::Verbatim),
    Member::optional("isSecret", Shape::Flag),
    Member::optional("default", Shape::TEXT),
    Member::optional("placeholder", Shape::TEXT),
    Member::optional("choices", Shape::List(&Shape::TEXT)),
];

const VARIABLES: &[Member] = &[Member::optional(
    "variables",
    Shape::Map(&Shape::Object("Input", &[INPUT])),
)];

/// A header or an environment variable.
const KEY_VALUE: Shape = Shape::Object(
    "KeyValue",
    &[INPUT, VARIABLES, &[Member::required("name", Shape::TEXT)]],
);

const ARGUMENT: Shape = Shape::Object(
    "Argument",
    &[
        INPUT,
        VARIABLES,
        &[
            Member::required("type", Shape::TEXT),
            Member::optional("name", Shape::TEXT),
            Member::optional("valueHint", Shape::Verbatim),
            Member::optional("isRepeated", Shape::Flag),
        ],
    ],
);

/// A remote, or the transport of a package.
const TRANSPORT: Shape = Shape::Object(
    "Transport",
    &[
        &[
            Member::required("type", Shape::TEXT),
            Member::optional("url", Shape::TEXT),
            Member::optional("headers", Shape::List(&KEY_VALUE)),
        ],
        VARIABLES,
    ],
);

const PACKAGE: Shape = Shape::Object(
    "Package",
    &[&[
        Member::required("registryType", Shape::NON_EMPTY),
        Member::optional("registryBaseUrl", Shape::TEXT),
        Member::required("identifier", Shape::NON_EMPTY),
        Member::optional("version", Shape::NON_EMPTY),
        Member::optional("fileSha256", Shape::Sha256),
        Member::optional("runtimeHint", Shape::TEXT),
        Member::required("transport", TRANSPORT),
        Member::optional("runtimeArguments", Shape::List(&ARGUMENT)),
        Member::optional("packageArguments", Shape::List(&ARGUMENT)),
        Member::optional("environmentVariables", Shape::List(&KEY_VALUE)),
    ]],
);

const ICON: Shape = Shape::Object(
    "Icon",
    &[&[
        Member::required("src", Shape::Text(0, 255)),
        Member::optional(
            "mimeType",
            Shape::OneOf(&[
                "image/png",
                "image/jpeg",
                "image/jpg",
                "image/svg+xml",
                "image/webp",
            ]),
        ),
        Member::optional("sizes", Shape::List(&Shape::TEXT)),
        Member::optional("theme", Shape::OneOf(&["light", "dark"])),
    ]],
);

const REPOSITORY: Shape = Shape::Object(
    "Repository",
    &[&[
        Member::optional("url", Shape::TEXT),
        Member::optional("source", Shape::TEXT),
        Member::optional("id", Shape::TEXT),
        Member::optional("subfolder", Shape::TEXT),
    ]],
);

/// A whole server.json.
pub const SERVER: Shape = Shape::Object(
    "ServerJson",
    &[&[
        Member::required("$schema", Shape::NON_EMPTY),
        Member::required("name", Shape::Name),
        Member::required("description", Shape::Text(1, 100)),
        Member::optional("title", Shape::Text(1, 100)),
        Member::optional("repository", REPOSITORY),
        Member::required("version", Shape::Text(1, MAX_VERSION_LENGTH)),
        Member::optional("websiteUrl", Shape::TEXT),
        Member::optional("icons", Shape::List(&ICON)),
        Member::optional("packages", Shape::List(&PACKAGE)),
        Member::optional("remotes", Shape::List(&TRANSPORT)),
        Member::optional(
            "_meta",
            Shape::Object(
                "ServerMeta",
                &[&[Member::optional(PUBLISHER_META, Shape::AnyObject)]],
            ),
        ),
    ]],
);
