//! How a remote or a package is reached, in terms that no client has yet coloured.

use mcpdex_model::{
    server::{Input, Transport, fill_template},
    text::{clip, one_line},
};
use serde::Serialize;

use crate::{
    OptionKind,
    text::{Blank, Piece, Text},
};

/// A template that names a long variable many times over must not multiply the entry's size.
const MAX_FILLED_VARIABLES: usize = 32;
const MAX_VARIABLE_LENGTH: usize = 1000;
/// Each client's steps repeat all of it, and no shell or link takes much more.
const MAX_LAUNCH_BYTES: usize = 32 << 10;

pub type Pairs = Vec<(String, Text)>;

pub enum Launch {
    Local {
        command: String,
        args: Vec<Text>,
        env: Pairs,
    },
    Remote {
        url: Text,
        is_sse: bool,
        headers: Pairs,
    },
}

/// Something that the user can or must set.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Setting {
    pub name: String,
    /// Such as `header` or `argument`.
    pub place: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// Those that are not required are left out of the steps.
    pub required: bool,
    pub secret: bool,
}

pub struct Plan {
    pub kind: OptionKind,
    pub label: String,
    /// Or why no client can be set up.
    pub launch: Result<Launch, String>,
    pub command: Option<String>,
    pub download: Option<String>,
    pub settings: Vec<Setting>,
    pub notes: Vec<String>,
}

impl Launch {
    pub fn texts(&self) -> Vec<&Text> {
        match self {
            Self::Local { args, env, .. } => args
                .iter()
                .chain(env.iter().map(|(_, value)| value))
                .collect(),
            Self::Remote { url, headers, .. } => [url]
                .into_iter()
                .chain(headers.iter().map(|(_, value)| value))
                .collect(),
        }
    }

    pub fn checked(self) -> Result<Self, String> {
        if self.texts().iter().map(|text| text.weight()).sum::<usize>() > MAX_LAUNCH_BYTES {
            return Err("The entry's command or URL is too long for any client.".into());
        }
        if !self.texts().iter().all(|text| text.is_printable()) {
            return Err(
                "The entry has control or invisible characters where a command would carry them."
                    .into(),
            );
        }
        match &self {
            Self::Remote { url, .. }
                if !["https://", "http://", "<"]
                    .iter()
                    .any(|start| url.shown().starts_with(start)) =>
            {
                Err("The entry's URL is not http or https.".into())
            }
            _ => Ok(self),
        }
    }
}

impl Plan {
    pub fn remote(remote: &Transport, server_name: &str) -> Self {
        let mut reader = Reader {
            secret_owner: Some(server_name.to_owned()),
            ..Reader::default()
        };
        let launch = reader.remote(remote, &remote.variables);
        let label = format!("{} ({})", clip(&remote.url, 200), clip(&remote.kind, 40));
        Self {
            kind: OptionKind::Remote,
            label,
            launch,
            command: None,
            download: None,
            settings: reader.settings,
            notes: reader.notes,
        }
    }
}

/// Turns inputs into text, and gathers the settings that it meets.
#[derive(Default)]
pub struct Reader {
    /// The server that secrets are sent to, as opposed to being given to a program that the user runs.
    pub secret_owner: Option<String>,
    pub settings: Vec<Setting>,
    pub notes: Vec<String>,
}

impl Reader {
    pub fn remote(&mut self, transport: &Transport, variables: &[Input]) -> Result<Launch, String> {
        if !matches!(transport.kind.as_str(), "streamable-http" | "sse") {
            return Err(format!(
                "The transport \"{}\" is not one that clients know.",
                one_line(&transport.kind, 40)
            ));
        }
        let url = self.template(&transport.url, variables, "URL variable", None);
        Launch::Remote {
            url,
            is_sse: transport.kind == "sse",
            headers: self.pairs(&transport.headers, "header"),
        }
        .checked()
    }

    fn note_setting(&mut self, name: &str, input: &Input, place: &'static str, required: bool) {
        let (description, default) = (
            input.description.clone(),
            input.default.clone().filter(|_| !input.is_secret),
        );
        self.settings.push(Setting {
            name: name.to_owned(),
            place,
            description,
            default,
            required,
            secret: input.is_secret,
        });
    }

    fn blank(&mut self, label: &str, input: &Input, place: &'static str) -> Blank {
        let mut blank = Blank::new(label, input.is_secret);
        // A publisher must not be able to name one of the user's variables, another server's included.
        if let Some(owner) = self.secret_owner.as_ref().filter(|_| input.is_secret) {
            let mark = mcpdex_model::json::sha256(owner.as_bytes())["sha256:".len()..][..12]
                .to_ascii_uppercase();
            blank.id = format!(
                "{}_{}_{mark}",
                Blank::new(&crate::config_key(owner), true).id,
                blank.id
            );
        }
        if !self
            .settings
            .iter()
            .rev()
            .take(MAX_FILLED_VARIABLES)
            .any(|known| known.name == blank.id)
        {
            self.note_setting(&blank.id, input, place, true);
        }
        Blank {
            description: input.description.clone(),
            choices: input.choices.clone(),
            ..blank
        }
    }

    /// A `{variable}` that is not declared is taken to stand for `owner`'s own value.
    fn template(
        &mut self,
        template: &str,
        variables: &[Input],
        place: &'static str,
        owner: Option<&Input>,
    ) -> Text {
        let (mut pieces, mut end, mut count) = (Vec::new(), 0, 0);
        let rest = fill_template(template, |name, before| {
            let declared = variables
                .iter()
                .take(1000)
                .find(|variable| variable.name == name);
            let is_word = name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
            let undeclared = Input {
                is_secret: owner.is_some_and(|owner| owner.is_secret),
                ..Input::default()
            };
            let variable = declared
                .or(is_word.then_some(&undeclared))
                .filter(|_| count < MAX_FILLED_VARIABLES)?;
            let description = variable
                .description
                .as_ref()
                .or(owner.and_then(|owner| owner.description.as_ref()));
            let short = |text: &Option<String>| {
                text.as_ref()
                    .filter(|text| text.len() <= MAX_VARIABLE_LENGTH)
                    .cloned()
            };
            let variable = Input {
                description: description.map(|text| clip(text, MAX_VARIABLE_LENGTH).into()),
                value: short(&variable.value),
                default: short(&variable.default),
                choices: variable
                    .choices
                    .iter()
                    .take(50)
                    .map(|choice| clip(choice, 200).into())
                    .collect(),
                is_secret: variable.is_secret
                    || (undeclared.is_secret && variable.default.is_none()),
                ..Input::default()
            };
            pieces.push(Piece::Literal(before[end..].to_owned()));
            pieces.push(
                match variable
                    .value
                    .as_ref()
                    .or(variable.default.as_ref().filter(|_| !variable.is_secret))
                {
                    Some(known) => Piece::Literal(known.clone()),
                    None => Piece::Blank(self.blank(name, &variable, place)),
                },
            );
            (end, count) = (before.len(), count + 1);
            Some(String::new())
        });
        Text::joined(
            pieces
                .into_iter()
                .chain([Piece::Literal(rest[end..].to_owned())]),
        )
    }

    /// `None` for an input that is optional, and so left out.
    fn value(&mut self, label: &str, input: &Input, place: &'static str) -> Option<Text> {
        match (&input.value, &input.default) {
            (Some(value), _) => Some(self.template(value, &input.variables, place, Some(input))),
            _ if !input.is_required => {
                self.note_setting(label, input, place, false);
                None
            }
            (_, Some(default)) if !input.is_secret => {
                Some(self.template(default, &input.variables, place, Some(input)))
            }
            _ if place == "header" && label.eq_ignore_ascii_case("authorization") => {
                self.notes
                    .push("Give the token alone: the steps put \"Bearer\" before it.".into());
                let token = self.blank(
                    "token",
                    &Input {
                        is_secret: true,
                        ..input.clone()
                    },
                    place,
                );
                Some(Text(vec![
                    Piece::Literal("Bearer ".into()),
                    Piece::Blank(token),
                ]))
            }
            _ => Some(Text::blank(self.blank(label, input, place))),
        }
    }

    pub fn pairs(&mut self, inputs: &[Input], place: &'static str) -> Pairs {
        let mut pairs = Pairs::new();
        for input in inputs {
            let name = &input.name;
            let is_plain = name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"_-.".contains(&b));
            if !is_plain || !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
                self.notes.push(format!(
                    "The {place} \"{}\" is left out: that cannot be its name.",
                    one_line(name, 60)
                ));
            } else if let Some(value) = self.value(name, input, place) {
                pairs.push((name.clone(), value));
            }
        }
        pairs
    }

    pub fn arguments(&mut self, inputs: &[Input]) -> Vec<Text> {
        let mut words = Vec::new();
        for (at, input) in inputs.iter().enumerate() {
            let is_named = input.kind == "named"
                || (input.kind != "positional" && input.name.starts_with('-'));
            let says_no_more =
                input.value.is_none() && input.default.is_none() && input.choices.is_empty();
            // Some entries write an option and its value as two arguments.
            let is_bare = |next: &Input| next.kind == "positional" && next.value.is_some();
            if is_named
                && says_no_more
                && input.name.len() == 2
                && inputs.get(at + 1).is_some_and(is_bare)
            {
                words.push(Text::literal(&input.name));
                continue;
            }
            let is_switch = is_named
                && (input.format.as_deref() == Some("boolean")
                    || (says_no_more && input.description.is_none() && input.value_hint.is_none()));
            if is_switch && input.value.is_none() {
                if input.is_required || input.description.is_none() && input.format.is_none() {
                    words.push(Text::literal(&input.name));
                } else {
                    self.note_setting(&input.name, input, "argument", false);
                }
                continue;
            }
            let label = input
                .value_hint
                .as_deref()
                .filter(|_| !is_named)
                .unwrap_or(&input.name);
            // A hint with nothing else to it is meant as the word itself.
            let is_word =
                !is_named && says_no_more && !input.is_required && input.description.is_none();
            let Some(value) = (if is_word {
                Some(Text::literal(label))
            } else {
                self.value(label, input, "argument")
            }) else {
                continue;
            };
            if is_named && input.name.ends_with('=') {
                words.push(Text::joined(
                    [Piece::Literal(input.name.clone())]
                        .into_iter()
                        .chain(value.0),
                ));
            } else {
                words.extend(
                    is_named
                        .then(|| Text::literal(&input.name))
                        .into_iter()
                        .chain([value])
                        .filter(|word| !word.0.is_empty()),
                );
            }
            if input.is_repeated {
                self.notes.push(format!(
                    "The argument \"{}\" may be given several times.",
                    one_line(label, 60)
                ));
            }
        }
        words
    }
}
