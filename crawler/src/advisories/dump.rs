//! Loading the records of a ZIP, a folder or one file, a batch at a time.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File},
    io::{self, Read},
    mem,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::read::DeflateDecoder;
use mcpdex_advisories::{Ecosystem, Record};
use mcpdex_catalog::Catalog;
use mcpdex_model::{Timestamp, text::one_line};
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipArchive};
use tokio::{sync::mpsc, task::spawn_blocking};

pub(super) const MAX_RECORD_BYTES: usize = 8 << 20;
/// Other writes get a turn between batches.
const RECORDS_PER_BATCH: usize = 2000;
const MAX_NAMED_FAILURES: usize = 20;

/// What loading a dump did.
#[derive(Debug, Default)]
pub struct Loaded {
    pub records: usize,
    /// The records that were new, revised or withdrawn.
    pub changed: usize,
    /// How many files could not be read. What they had stored before stays.
    pub failed: usize,
    /// The first of those, each with its name and the cause.
    pub failures: Vec<String>,
    pub ecosystems: BTreeSet<Ecosystem>,
    /// The last time that any record was modified.
    pub newest: Option<Timestamp>,
    /// Of every record, and of every file that failed.
    pub(super) ids: HashSet<Box<str>>,
}

/// Reads on a thread of its own, while the last batch is stored.
struct Reader {
    loaded: Loaded,
    batch: Vec<Record>,
    batches: mpsc::Sender<Vec<Record>>,
}

/// Stores every record that can be read. It fails if there is none.
pub async fn load(catalog: &Catalog, path: PathBuf) -> Result<Loaded> {
    let (sender, mut batches) = mpsc::channel(1);
    let reading = spawn_blocking(move || {
        let mut reader = Reader {
            loaded: Loaded::default(),
            batch: Vec::new(),
            batches: sender,
        };
        reader.read_path(&path)?;
        reader.send_batch()?;
        anyhow::Ok(reader.loaded)
    });

    let mut changed = 0;
    while let Some(batch) = batches.recv().await {
        changed += catalog.store_advisories(batch).await?;
    }

    let loaded = reading.await??;
    if loaded.records == 0 {
        match loaded.failures.first() {
            Some(failure) => bail!("it holds no record that can be read: {failure}"),
            None => bail!("it holds no .json files"),
        }
    }
    Ok(Loaded { changed, ..loaded })
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(wanted))
}

/// macOS puts a file such as `._GHSA-….json` beside each file that it archives.
fn is_record(path: &Path) -> bool {
    has_extension(path, "json") && !is_hidden(path)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

impl Reader {
    fn read_path(&mut self, path: &Path) -> Result<()> {
        if fs::metadata(path)?.is_dir() {
            self.read_folder(path)
        } else if has_extension(path, "json") {
            self.take(path, File::open(path).and_then(read_limited))
        } else {
            self.read_zip(path)
        }
    }

    /// It follows no link to a folder, which could lead in a circle.
    fn read_folder(&mut self, folder: &Path) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            let is_wanted =
                entry.file_type()?.is_dir() || has_extension(&path, "zip") || is_record(&path);
            if is_wanted && !is_hidden(&path) {
                self.read_path(&path)
                    .with_context(|| path.display().to_string())?;
            }
        }
        Ok(())
    }

    fn read_zip(&mut self, path: &Path) -> Result<()> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let archive = ZipArchive::from_file(File::open(path)?, &mut buffer)
            .map_err(|error| anyhow!("it is not a whole ZIP file ({error})"))?;

        let mut found = 0;
        let mut entries = archive.entries(&mut buffer);
        while let Some(header) = entries.next_entry()? {
            found += 1;
            let name = String::from_utf8_lossy(header.file_path().as_bytes()).into_owned();
            if !is_record(Path::new(&name)) {
                continue;
            }

            let entry = archive.get_entry(header.wayfinder())?;
            let bytes = match header.compression_method() {
                CompressionMethod::STORE => read_limited(entry.verifying_reader(entry.reader())),
                CompressionMethod::DEFLATE => {
                    read_limited(entry.verifying_reader(DeflateDecoder::new(entry.reader())))
                }
                other => Err(io::Error::other(format!(
                    "it is compressed with {other}, not Deflate"
                ))),
            };
            self.take(Path::new(&name), bytes)?;
        }

        ensure!(
            found >= archive.entries_hint(),
            "the ZIP file's directory is damaged"
        );
        Ok(())
    }

    fn take(&mut self, file: &Path, bytes: io::Result<Vec<u8>>) -> Result<()> {
        let bytes = bytes.map_err(|error| error.to_string());
        match bytes.and_then(|bytes| Record::parse(&bytes)) {
            Ok(record) => {
                self.loaded.count(&record);
                self.batch.push(record);
            }
            Err(why) => self.loaded.count_failure(file, &why),
        }

        if self.batch.len() == RECORDS_PER_BATCH {
            self.send_batch()?;
        }
        Ok(())
    }

    fn send_batch(&mut self) -> Result<()> {
        let sent = self.batches.blocking_send(mem::take(&mut self.batch));
        sent.map_err(|_| anyhow!("the records could not be stored"))
    }
}

impl Loaded {
    fn count(&mut self, record: &Record) {
        self.records += 1;
        self.ecosystems.extend(record.sole_ecosystem());
        self.ids.insert(record.id.as_str().into());
        // A date in the future would make the copy look current for ever.
        self.newest = self.newest.max(Some(record.modified.min(Timestamp::now())));
    }

    fn count_failure(&mut self, file: &Path, why: &str) {
        self.failed += 1;
        if let Some(id) = file.file_stem() {
            self.ids.insert(id.to_string_lossy().into());
        }
        if self.failures.len() < MAX_NAMED_FAILURES {
            self.failures
                .push(one_line(&format!("{}: {why}", file.display()), 500));
        }
    }
}

fn read_limited(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source
        .take(MAX_RECORD_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_RECORD_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than {} MB",
            MAX_RECORD_BYTES >> 20
        )));
    }
    Ok(bytes)
}
