//! How a client reaches a server: by starting a program, or by connecting to a URL.

use mcpdex_model::string_enum;

use crate::text::Text;

/// Each client's steps repeat the whole launch, and no shell or link takes much more than this.
const MAX_LAUNCH_BYTES: usize = 32 * 1024;

pub enum Launch {
    Local(LocalLaunch),
    Remote(RemoteLaunch),
}

/// A program that the client starts, and talks to over stdio.
pub struct LocalLaunch {
    pub program: String,
    pub args: Vec<Text>,
    pub env: Vec<NamedValue>,
}

/// A URL that the client connects to.
pub struct RemoteLaunch {
    pub url: Text,
    pub transport: RemoteTransport,
    pub headers: Vec<NamedValue>,
}

string_enum! {
    /// How MCP is carried over HTTP. `sse` is the older way.
    RemoteTransport {
        StreamableHttp = "streamable-http",
        Sse = "sse",
    }
}

/// A header or an environment variable.
#[derive(Clone)]
pub struct NamedValue {
    pub name: String,
    pub value: Text,
}

impl Launch {
    pub fn is_sse(&self) -> bool {
        match self {
            Self::Local(_) => false,
            Self::Remote(remote) => remote.transport == RemoteTransport::Sse,
        }
    }

    /// Every value that came from the entry.
    pub fn texts(&self) -> Vec<&Text> {
        match self {
            Self::Local(local) => local.texts(),
            Self::Remote(remote) => remote.texts(),
        }
    }
}

impl LocalLaunch {
    /// Fails, with the reason for the user, if the launch must not be offered.
    pub fn check(&self) -> Result<(), String> {
        check_texts(&self.texts())
    }

    /// The arguments, with `<ID>` for each placeholder.
    pub fn arg_strings(&self) -> Vec<String> {
        self.args.iter().map(Text::to_string).collect()
    }

    /// The program and then its arguments.
    pub fn words(&self) -> Vec<String> {
        let mut words = vec![self.program.clone()];
        words.extend(self.arg_strings());
        words
    }

    pub fn texts(&self) -> Vec<&Text> {
        let values = self.env.iter().map(|variable| &variable.value);
        self.args.iter().chain(values).collect()
    }
}

impl RemoteLaunch {
    /// Fails, with the reason for the user, if the launch must not be offered.
    pub fn check(&self) -> Result<(), String> {
        check_texts(&self.texts())?;

        let url = self.url.to_string();
        let is_http = url.starts_with("https://") || url.starts_with("http://");
        let starts_with_placeholder = url.starts_with('<');
        if is_http || starts_with_placeholder {
            Ok(())
        } else {
            Err("The entry's URL is not http or https.".to_owned())
        }
    }

    pub fn is_plain_http(&self) -> bool {
        self.url.to_string().starts_with("http://")
    }

    /// The names of the headers, as a list for a sentence.
    pub fn header_names(&self) -> String {
        let names: Vec<&str> = self
            .headers
            .iter()
            .map(|header| header.name.as_str())
            .collect();
        names.join(", ")
    }

    fn texts(&self) -> Vec<&Text> {
        let values = self.headers.iter().map(|header| &header.value);
        [&self.url].into_iter().chain(values).collect()
    }
}

fn check_texts(texts: &[&Text]) -> Result<(), String> {
    let size: usize = texts.iter().map(|text| text.estimated_size()).sum();
    if size > MAX_LAUNCH_BYTES {
        return Err("The entry's command or URL is too long for any client.".to_owned());
    }

    if !texts.iter().all(|text| text.is_printable()) {
        return Err(
            "The entry has control or invisible characters where a command would carry them."
                .to_owned(),
        );
    }

    Ok(())
}
