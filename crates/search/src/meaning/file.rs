//! The vectors on disk. They outlive the index, which is much quicker to make again.
//!
//! The file holds the model's digest, and then records of one size: a key, a vector and a checksum.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use super::{Packed, VectorKey};

const KEY_BYTES: usize = size_of::<VectorKey>();
const CHECKSUM_BYTES: usize = 4;

pub struct VectorFile {
    path: PathBuf,
    digest: String,
    dimensions: usize,
    file: File,
    /// Where each sound record starts.
    offsets: HashMap<VectorKey, u64>,
    /// Where the last whole record ends.
    end: u64,
}

impl VectorFile {
    /// Another model's file is emptied, and damaged records are passed over.
    pub fn open(path: &Path, digest: &str, dimensions: usize) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        let mut file = options.open(path)?;

        let mut header = vec![0; digest.len()];
        if file.read_exact(&mut header).is_err() || header != digest.as_bytes() {
            file.set_len(0)?;
            file.rewind()?;
            file.write_all(digest.as_bytes())?;
        }

        let mut opened = Self {
            path: path.to_owned(),
            digest: digest.to_owned(),
            dimensions,
            file,
            offsets: HashMap::new(),
            end: digest.len() as u64,
        };
        opened.find_records()?;
        Ok(opened)
    }

    fn find_records(&mut self) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let mut record = self.blank_record();
        let mut reader = BufReader::new(&self.file);

        while self.end + record.len() as u64 <= length {
            reader.read_exact(&mut record)?;
            if let Some(key) = key_if_sound(&record) {
                self.offsets.insert(key, self.end);
            }
            self.end += record.len() as u64;
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.offsets.len()
    }

    /// A vector that cannot be read counts as missing, so it is made again.
    pub fn get(&mut self, key: VectorKey) -> Option<Packed> {
        let offset = *self.offsets.get(&key)?;
        let record = self.record_at(offset).ok()?;

        let bytes = record[KEY_BYTES..][..self.dimensions].iter();
        let packed = Packed(bytes.map(|byte| byte.cast_signed()).collect());
        (key_if_sound(&record) == Some(key)).then_some(packed)
    }

    /// The file is not synced. What a crash loses is made again.
    pub fn add(&mut self, key: VectorKey, vector: &Packed) -> io::Result<()> {
        let mut record = key.to_le_bytes().to_vec();
        record.extend(vector.0.iter().map(|value| value.cast_unsigned()));
        record.extend(checksum(&record));

        self.file.seek(SeekFrom::Start(self.end))?;
        self.file.write_all(&record)?;
        self.offsets.insert(key, self.end);
        self.end += record.len() as u64;
        Ok(())
    }

    /// Rewrites the file with only these keys, if it has any others.
    pub fn retain(&mut self, keys: &HashSet<VectorKey>) -> io::Result<()> {
        if self.offsets.keys().all(|key| keys.contains(key)) {
            return Ok(());
        }

        let new_path = self.path.with_added_extension("new");
        let mut writer = BufWriter::new(File::create(&new_path)?);
        writer.write_all(self.digest.as_bytes())?;
        for key in keys {
            if let Some(&offset) = self.offsets.get(key) {
                writer.write_all(&self.record_at(offset)?)?;
            }
        }
        writer.into_inner()?.sync_all()?;

        fs::rename(new_path, &self.path)?;
        *self = Self::open(&self.path, &self.digest, self.dimensions)?;
        Ok(())
    }

    fn record_at(&mut self, offset: u64) -> io::Result<Vec<u8>> {
        let mut record = self.blank_record();
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(&mut record)?;
        Ok(record)
    }

    fn blank_record(&self) -> Vec<u8> {
        vec![0; KEY_BYTES + self.dimensions + CHECKSUM_BYTES]
    }
}

fn key_if_sound(record: &[u8]) -> Option<VectorKey> {
    let (content, stored_checksum) = record.split_last_chunk::<CHECKSUM_BYTES>()?;
    let key = VectorKey::from_le_bytes(*content.first_chunk()?);
    (checksum(content) == *stored_checksum).then_some(key)
}

fn checksum(content: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32fast::hash(content).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn vector(key: VectorKey) -> Packed {
        Packed(vec![key as i8, -1])
    }

    fn open(folder: &TempDir, digest: &str) -> VectorFile {
        VectorFile::open(&folder.path().join("vectors"), digest, 2).unwrap()
    }

    /// It has the keys 1, 2 and 3.
    fn filled_folder() -> TempDir {
        let folder = TempDir::new().unwrap();
        let mut file = open(&folder, "model");
        for key in 1..=3 {
            file.add(key, &vector(key)).unwrap();
        }
        folder
    }

    fn keys_in(mut file: VectorFile) -> Vec<VectorKey> {
        let keys = (0..10).filter(|&key| file.get(key) == Some(vector(key)));
        keys.collect()
    }

    #[test]
    fn vectors_are_kept_for_their_own_model_only() {
        let folder = filled_folder();
        assert_eq!(keys_in(open(&folder, "model")), [1, 2, 3]);
        assert_eq!(open(&folder, "other").count(), 0);
    }

    #[test]
    fn damage_costs_only_the_records_that_it_touches() {
        let folder = filled_folder();
        let path = folder.path().join("vectors");
        let mut bytes = fs::read(&path).unwrap();
        bytes["model".len() + KEY_BYTES] ^= 1;
        bytes.pop();
        fs::write(path, bytes).unwrap();

        open(&folder, "model").add(4, &vector(4)).unwrap();

        assert_eq!(keys_in(open(&folder, "model")), [2, 4]);
    }

    #[test]
    fn unused_vectors_can_be_dropped() {
        let folder = filled_folder();
        let mut file = open(&folder, "model");

        file.retain(&HashSet::from([3, 9])).unwrap();
        file.add(4, &vector(4)).unwrap();

        assert_eq!(keys_in(file), [3, 4]);
        assert_eq!(keys_in(open(&folder, "model")), [3, 4]);
    }
}
