//! The fixed words that an observation uses.

use crate::string_enum;

string_enum! {
    /// How an attempt to talk to a server ended.
    ///
    /// - `ok`: it answered, and listed its tools.
    /// - `auth_required`: it wants sign-in before it lists them.
    /// - `payment_required`: it answered 402.
    /// - `rate_limited`: it answered 429, or 503 with `Retry-After`.
    /// - `blocked`: it is behind a bot wall, or answered 403 without a challenge.
    /// - `not_mcp`: something else is at that URL.
    /// - `protocol_error`: it speaks MCP wrongly, or went past a limit.
    /// - `unreachable`: DNS, TLS or the connection failed, time ran out, or it answered 5xx.
    /// - `refused`: the registry did not contact it, because its URL is not public https.
    /// - `needs_input`: a variable of its URL has no default, or its package needs real settings.
    Outcome {
        Ok = "ok",
        AuthRequired = "auth_required",
        PaymentRequired = "payment_required",
        RateLimited = "rate_limited",
        Blocked = "blocked",
        NotMcp = "not_mcp",
        ProtocolError = "protocol_error",
        Unreachable = "unreachable",
        Refused = "refused",
        NeedsInput = "needs_input",
    }
}

impl Outcome {
    /// Whether an MCP server answered, even if it did not let us in.
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Ok | Self::AuthRequired | Self::PaymentRequired)
    }

    /// Whether this counts against the server. An outcome that is neither alive nor down says
    /// nothing about its health.
    pub fn is_down(self) -> bool {
        matches!(self, Self::NotMcp | Self::ProtocolError | Self::Unreachable)
    }
}

string_enum! {
    /// Who made an observation. From the most trusted to the least:
    ///
    /// - `crawl`: the registry, by connecting to a remote.
    /// - `sandbox`: the registry, by running a package.
    /// - `operator`: an administrator, in a report.
    /// - `publisher`: the server's owner, in a report.
    /// - `import`: it came with an imported entry.
    Source {
        Crawl = "crawl",
        Sandbox = "sandbox",
        Operator = "operator",
        Publisher = "publisher",
        Import = "import",
    }
}

impl Source {
    /// Whether the registry made the observation itself, as opposed to being told.
    pub fn is_first_hand(self) -> bool {
        matches!(self, Self::Crawl | Self::Sandbox)
    }
}

string_enum! {
    /// Which revisions of MCP a server speaks: those before 2026-07-28 (`legacy`), those from that
    /// date on (`modern`), or both (`dual`).
    Era {
        Legacy = "legacy",
        Modern = "modern",
        Dual = "dual",
    }
}

string_enum! {
    /// How a client and a server exchange messages. `sse` is the older HTTP+SSE transport.
    TransportKind {
        StreamableHttp = "streamable-http",
        Sse = "sse",
        Stdio = "stdio",
    }
}

string_enum! {
    /// One of the lists that a server offers.
    ListKind {
        Tools = "tools",
        Prompts = "prompts",
        Resources = "resources",
        ResourceTemplates = "resourceTemplates",
        Skills = "skills",
    }
}

impl ListKind {
    /// The lists beside the tools that a collection holds a server for.
    pub const WATCHED_BESIDE_TOOLS: [Self; 2] = [Self::Prompts, Self::Skills];

    /// The member that tells one item of the list from another.
    pub fn id_member(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources | Self::Skills => "uri",
            Self::ResourceTemplates => "uriTemplate",
        }
    }
}
