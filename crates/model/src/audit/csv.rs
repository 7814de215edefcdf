//! Audit records as CSV (RFC 4180). Strangers wrote some of the text, and a spreadsheet runs a cell
//! that looks like a formula.

use super::AuditRecord;
use crate::text::one_line;

pub const CSV_HEADER: &str =
    "at,action,actor,actor_name,collection,name,version,subject,reason,note,request,digest\r\n";

/// Some spreadsheets take the full-width forms too.
const FORMULA_STARTS: &[char] = &['=', '+', '-', '@', '＝', '＋', '－', '＠'];

impl AuditRecord {
    /// With its line break. The columns are those of [`CSV_HEADER`].
    pub fn csv_line(&self) -> String {
        let at = self.at.to_string();
        let columns = [
            Some(at.as_str()),
            Some(self.action.as_str()),
            Some(self.actor.id.as_str()),
            self.actor.name.as_deref(),
            self.collection.as_deref(),
            self.name.as_deref(),
            self.version.as_deref(),
            self.subject.as_deref(),
            self.reason.as_deref(),
            self.note.as_deref(),
            self.request.as_deref(),
            self.digest.as_deref(),
        ];
        let cells = columns.map(|text| cell(text.unwrap_or_default()));
        cells.join(",") + "\r\n"
    }
}

/// Where the list separator is a semicolon, Excel starts a new cell at each one, quoted or not.
fn cell(text: &str) -> String {
    let line = one_line(text, usize::MAX);
    let parts: Vec<String> = line.split(';').map(as_text).collect();
    format!("\"{}\"", parts.join(";").replace('"', "\"\""))
}

fn as_text(part: &str) -> String {
    let is_formula = part
        .trim_start_matches([' ', '"'])
        .starts_with(FORMULA_STARTS);
    if is_formula {
        format!("'{part}")
    } else {
        part.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_can_be_a_formula_or_end_its_row() {
        for (text, expected) in [
            ("For the a-b team, x=1", r#""For the a-b team, x=1""#),
            ("=1+1", r#""'=1+1""#),
            ("\t\r @SUM(A1)", r#""'@SUM(A1)""#),
            ("-2", r#""'-2""#),
            ("＋2", r#""'＋2""#),
            ("a\",=1", r#""a"",=1""#),
            ("a;=1; \"+1", r#""a;'=1;' ""+1""#),
            ("a\r\n=1", r#""a =1""#),
            ("\u{200b}=1", r#""[U+200B]=1""#),
        ] {
            assert_eq!(cell(text), expected);
        }
    }
}
