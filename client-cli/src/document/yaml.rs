//! YAML, without aliases.

use mcpdex_model::json::DEFAULT_MAX_DEPTH;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span};
use serde_json::Value;

use super::{Content, Member, Node, SyntaxError, number};

/// All events of a file are in memory at once.
const MAX_BYTES: usize = 1 << 20;

pub fn parse(text: &str) -> Result<Option<Node>, SyntaxError> {
    if text.len() > MAX_BYTES {
        let message = "it is larger than 1 MiB".into();
        return Err(SyntaxError { offset: 0, message });
    }

    let mut reader = Reader {
        events: Vec::new().into_iter(),
        offsets: text.char_indices().map(|(offset, _)| offset).collect(),
        length: text.len(),
    };
    let events: Result<Vec<_>, _> = Parser::new_from_str(text).collect();
    let mut events = events.map_err(|error| reader.error(error.marker(), error.info()))?;
    events.retain(|(event, _)| {
        use Event::{DocumentEnd, DocumentStart, StreamStart};
        !matches!(event, StreamStart | DocumentStart(_) | DocumentEnd)
    });
    reader.events = events.into_iter();

    let root = reader.next_node(0)?;
    if let Some(second) = reader.next_node(0)? {
        return Err(SyntaxError {
            offset: second.span.start,
            message: "it has a second document".into(),
        });
    }
    Ok(root.filter(|root| root.scalar() != Some(&Value::Null)))
}

struct Reader<'a> {
    events: std::vec::IntoIter<(Event<'a>, Span)>,
    /// Where each character starts.
    offsets: Vec<usize>,
    length: usize,
}

impl Reader<'_> {
    /// `None` at the end of a list, an object or the file.
    fn next_node(&mut self, depth: usize) -> Result<Option<Node>, SyntaxError> {
        let Some((event, marks)) = self.events.next() else {
            return Ok(None);
        };
        if depth > DEFAULT_MAX_DEPTH {
            return Err(self.error(&marks.start, "it is nested too deeply"));
        }

        let span = self.offset(&marks.start)..self.offset(&marks.end);
        let content = match event {
            Event::Scalar(text, ScalarStyle::Plain, ..) => Content::Scalar(plain_scalar(&text)),
            Event::Scalar(text, ..) => Content::Scalar(text.into_owned().into()),
            Event::SequenceStart(..) => {
                let mut items = Vec::new();
                while let Some(item) = self.next_node(depth + 1)? {
                    items.push(item);
                }
                Content::List(items)
            }
            Event::MappingStart(..) => return Ok(Some(Node::object(span, self.members(depth)?))),
            Event::Alias(_) => {
                return Err(self.error(&marks.start, "aliases are not read; write the value out"));
            }
            _ => return Ok(None),
        };
        Ok(Some(Node { span, content }))
    }

    fn members(&mut self, depth: usize) -> Result<Vec<Member>, SyntaxError> {
        let mut members = Vec::new();
        while let Some(key) = self.next_node(depth + 1)?
            && let Some(value) = self.next_node(depth + 1)?
        {
            members.push(Member {
                key: key
                    .as_str()
                    .map_or_else(|| key.to_value().to_string(), str::to_owned),
                key_start: key.span.start,
                value,
            });
        }
        Ok(members)
    }

    fn offset(&self, marker: &Marker) -> usize {
        let offset = self.offsets.get(marker.index());
        offset.copied().unwrap_or(self.length)
    }

    fn error(&self, marker: &Marker, message: &str) -> SyntaxError {
        SyntaxError {
            offset: self.offset(marker),
            message: message.to_owned(),
        }
    }
}

fn plain_scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" => Value::Null,
        "true" => true.into(),
        "false" => false.into(),
        other => number(other),
    }
}
