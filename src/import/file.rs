//! Opens a file to import, and recognises its format by its first bytes.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
};

use anyhow::{Context, Result, ensure};
use flate2::bufread::MultiGzDecoder;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

pub type Input = Box<dyn BufRead + Send>;

/// The path `-` is standard input. A gzipped file is unpacked as it is read.
pub fn open(path: &str) -> Result<Input> {
    let unreadable = || format!("{path} cannot be read");

    let mut input = open_unpacked(path).with_context(unreadable)?;
    let start = input.fill_buf().with_context(unreadable)?;
    check_format(path, start)?;

    Ok(input)
}

fn open_unpacked(path: &str) -> io::Result<Input> {
    let mut input: Input = if path == "-" {
        Box::new(BufReader::new(io::stdin()))
    } else {
        Box::new(BufReader::new(File::open(path)?))
    };

    if input.fill_buf()?.starts_with(GZIP_MAGIC) {
        input = Box::new(BufReader::new(MultiGzDecoder::new(input)));
    }
    Ok(input)
}

fn check_format(path: &str, start: &[u8]) -> Result<()> {
    ensure!(
        !start.starts_with(ZIP_MAGIC),
        "{path} is a zip archive; unpack it first"
    );

    // In UTF-16, every other byte of ASCII text is zero.
    let is_utf16 = start.iter().take(4).any(|byte| *byte == 0);
    ensure!(
        !is_utf16,
        "{path} seems to be UTF-16 (\"Unicode\" on Windows); save it as UTF-8"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zip_and_utf16_are_named_as_such() {
        let cases: [(&[u8], &str); 3] = [
            (b"PK\x03\x04\0\0", "zip archive"),
            (b"\xff\xfe{\0", "UTF-16"),
            (b"\0{\0}", "UTF-16"),
        ];

        for (start, expected) in cases {
            let error = check_format("file", start).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
        assert!(check_format("file", b"{}").is_ok());
        assert!(check_format("file", b"").is_ok());
    }
}
